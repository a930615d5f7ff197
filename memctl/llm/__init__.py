"""Asking a model, through litellm or another program, within the spending caps.

The choice of model comes from a flag, the environment or the user's config file, and never from a workspace.
"""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from memctl.base.errors import UsageError
from memctl.llm.backend import Backend, BadReply, CapReached, ModelError, Outage, TooLong
from memctl.llm.command import Command, find_program, split_command
from memctl.llm.model import Model
from memctl.llm.presets import PRESETS, preset_for
from memctl.llm.provider import Provider
from memctl.llm.spending import Meter, Spent, spent_today
from memctl.workspace.layout import Workspace
from memctl.workspace.settings import config_path, load_user_config, save_user_config

__all__ = [
    "BadReply",
    "CapReached",
    "Model",
    "ModelError",
    "Outage",
    "Spent",
    "TooLong",
    "open_model",
    "set_up_model",
    "spent_today",
    "try_command",
]

log = logging.getLogger(__name__)


class ChosenModel(TypedDict):
    model: str
    config: str


def open_model(workspace: Workspace | None, name: str | None = None, no_llm: bool = False) -> Model | None:
    """The model that the user has chosen, if any. Without a workspace, the default caps hold and nothing is logged."""
    if name and no_llm:
        raise UsageError("--model and --no-llm contradict each other.", fix="Give one of them.")
    if no_llm:
        return None
    config = load_user_config()
    backend: Backend
    if config.model_command and not name:
        backend = Command(config)
    elif chosen := name or config.model:
        backend = Provider(chosen, config)
    else:
        return None
    return Model(backend, Meter(workspace, backend.name))


def set_up_model(name: str | None, command: str | None, dry_run: bool = False) -> ChosenModel:
    """Write the choice to the user's config file, with any endpoint and window in the environment, which cron lacks."""
    if bool(name) == bool(command):
        raise UsageError("A model is either a name or a command.", fix="Give one of --model and --model-command.")
    if command:
        _check_command(split_command(command))
    config = load_user_config()
    beside = {
        key: getattr(config, key) for key in ("api_base", "context_window") if os.environ.get(f"MEMCTL_{key.upper()}")
    }
    if name and config.api_base and "api_base" not in beside:
        log.warning("%s sets `api_base`, so calls to %s go there. Remove it if they should not.", config_path(), name)
    if not dry_run:
        save_user_config(model=name or None, model_command=command or None, **beside)
    return {"model": name or command or "", "config": str(config_path())}


def try_command(command: str) -> None:
    """Make one tiny call to a program that is not the model yet, and raise a ModelError unless it answers."""
    backend = Command(replace(load_user_config(), model_command=command))
    Model(backend, Meter(None, backend.name)).check()


def _check_command(words: list[str]) -> None:
    find_program(words[0])
    agent = Path(words[0]).stem
    if agent in PRESETS and agent != "llm" and not preset_for(words):
        log.warning("This command is run as written, with no flags added. `%s` alone gets its tools turned off.", agent)
