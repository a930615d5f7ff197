"""Shrinking a live conversation without breaking it or losing it."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from memctl.compression.options import Options
from memctl.compression.run import Compression, CompressReport
from memctl.llm import open_model
from memctl.workspace.layout import SETTINGS, Location, Workspace, locate
from memctl.workspace.settings import Settings

__all__ = ["CompressReport", "compress"]

log = logging.getLogger(__name__)


def compress(
    messages: Sequence[Mapping[str, Any]] | Mapping[str, Any],
    budget: int | None = None,
    *,
    target: int | None = None,
    ratio: float | None = None,
    need: int = 0,
    keep_recent: int = 20_000,
    strategy: str = "auto",
    summarizer: str = "auto",
    protect: Sequence[str] = (),
    pin: Sequence[int] = (),
    tasks: Sequence[object] | None = None,
    save: bool = True,
    model: str | None = None,
    no_llm: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> CompressReport:
    """Bring OpenAI or Anthropic messages, or a request body with them, within a budget of tokens.

    The shorter list is the result's "messages"; the input is never changed. If the model fails, the list is still
    good and "problems" says why. Raises MemctlError when what must be kept does not fit. The workspace is optional:
    without one, what is cut is not saved.
    """
    options = Options(budget, target, ratio, need, keep_recent, strategy, summarizer, protect, pin, tasks)
    root = locate(workspace)
    found = Workspace.open(root) if (root / SETTINGS).is_file() else None
    chosen = open_model(found, model, no_llm)
    run = Compression(messages, options, chosen, (found.settings if found else Settings()).encoding)
    if run.report["fits"]:
        return run.report
    if save and not found and (workspace or os.environ.get("MEMCTL_WORKSPACE")):
        log.warning("%s is not a memctl workspace, so what is cut is not saved. Create one with `init`.", root)
    if options.summarizer in ("smart", "hybrid") and not chosen and not no_llm:
        log.warning("No model is set, so the summary is extractive. To set one: memctl init --model NAME")
    run.compress(found if save else None, dry_run)
    return run.report
