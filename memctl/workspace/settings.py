"""Settings.

The workspace's settings travel with it. The user's, which can run a command or send a key, never do.
"""

import logging
import os
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from memctl.base.errors import MemctlError
from memctl.base.tokens import ENCODINGS
from memctl.base.type_check import has_type

log = logging.getLogger(__name__)

FORMAT = 1


@dataclass(frozen=True)
class Settings:
    """memctl.toml in the workspace."""

    format: int = FORMAT
    pack_budget: int = 4000
    briefing_budget: int = 2000
    prompt_budget: int = 600
    tool_budget: int = 1200
    project_aliases: dict[str, str] = field(default_factory=dict)  # Another name of a project, and the one to use.
    encoding: str = ENCODINGS[0]
    memory_budget: int = 8000
    history_rows: int = 1000
    dream_batch: int = 20
    line_ages: bool = True
    max_calls_per_run: int = 200
    max_tokens_per_run: int = 2_000_000
    max_cost_per_run: float = 2.0
    max_calls_per_day: int = 500
    max_tokens_per_day: int = 5_000_000
    max_cost_per_day: float = 5.0


@dataclass(frozen=True)
class UserConfig:
    """config.toml in the user's config folder. An empty string or a zero means "not set"."""

    model: str = ""
    api_base: str = ""
    model_command: str = ""
    context_window: int = 0
    model_timeout: float = 180.0
    semantic: bool = False
    semantic_model: str = "Xenova/all-MiniLM-L6-v2"
    sources: list[str] = field(default_factory=list)
    exclude_folders: list[str] = field(default_factory=list)
    exclude_projects: list[str] = field(default_factory=list)
    pack_into: list[str] = field(default_factory=list)


_ENVIRONMENT = ("model", "api_base", "model_command", "context_window", "model_timeout", "semantic", "semantic_model")
_SWITCHES = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_KIND_NAMES: dict[object, str] = {
    bool: "true or false",
    int: "a whole number, 0 or more",
    float: "a number, 0 or more",
    str: "text",
    list[str]: "a list of texts",
    dict[str, str]: 'a table such as { old-name = "name" }',
}


def config_folder() -> Path:
    """Find the folder of the user's own settings, keys and prompts."""
    return (folder_in("XDG_CONFIG_HOME") or Path.home() / ".config") / "memctl"


def config_path() -> Path:
    """Find the user's config file."""
    return config_folder() / "config.toml"


def load_settings(path: Path) -> Settings:
    """Read and check a workspace's memctl.toml."""
    values = _read_toml(path)
    if isinstance(found := values.get("format"), int) and found > FORMAT:
        raise MemctlError(
            f"{path} has format {found}, and this memctl reads formats up to {FORMAT}.", fix="Upgrade memctl."
        )
    for key in sorted(values.keys() & {option.name for option in fields(UserConfig)}):
        log.warning(
            "%s: `%s` is ignored, because a workspace can come from elsewhere. Set it in %s.", path, key, config_path()
        )
        del values[key]
    settings = Settings(**_checked(values, Settings, str(path)))
    if settings.encoding not in ENCODINGS:
        raise MemctlError(f"{path}: unknown encoding {settings.encoding!r}.", fix=f"Use {' or '.join(ENCODINGS)}.")
    for key in ("format", "pack_budget", "memory_budget", "history_rows", "dream_batch"):
        if not getattr(settings, key):
            raise MemctlError(f"{path}: `{key}` is 0.", fix="Set it to 1 or more, or remove the line.")
    return settings


def load_user_config() -> UserConfig:
    """Read the user's config file, with MEMCTL_* variables on top."""
    path = config_path()
    config = UserConfig(**_checked(_read_toml(path), UserConfig, str(path)))
    overrides = {
        key: _from_environment(name, type(getattr(UserConfig(), key)))
        for key in _ENVIRONMENT
        if os.environ.get(name := f"MEMCTL_{key.upper()}")
    }
    if overrides.keys() & {"model", "model_command"}:
        config = replace(config, model="", model_command="")
    return replace(config, **overrides)


def save_user_config(**values: Any) -> None:
    """Set keys in the config file, or with None remove them, keeping the user's comments."""
    import tomlkit

    path = config_path()
    _read_toml(path)
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    for key, value in values.items():
        if value is None:
            document.pop(key, None)
        else:
            document[key] = value
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomlkit.dumps(document), encoding="utf-8")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError as error:
        raise MemctlError(f"{path} is not UTF-8 text.", fix="Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MemctlError(f"{path} is not valid TOML: {error}.", fix="Correct that line.") from error
    return {key.lower().replace("-", "_"): value for key, value in values.items()}


def _checked(values: dict[str, Any], shape: type[Settings | UserConfig], where: str) -> dict[str, Any]:
    kinds = {option.name: option.type for option in fields(shape)}
    for key, value in values.items():
        if key not in kinds:
            raise MemctlError(
                f"{where}: unknown setting `{key}`.", fix=f"Remove it, or use one of: {', '.join(kinds)}."
            )
        if not _is_valid(value, kinds[key]):
            raise MemctlError(f"{where}: `{key}` cannot be {value!r}.", fix=f"Set it to {_KIND_NAMES[kinds[key]]}.")
    return values


def _is_valid(value: Any, kind: Any) -> bool:
    return has_type(value, kind) and (kind not in (int, float) or value >= 0)


def folder_in(variable: str) -> Path | None:
    """Read a folder from an environment variable, if it is set."""
    return Path(value).expanduser() if (value := os.environ.get(variable)) else None


def _from_environment(name: str, kind: type) -> Any:
    raw = os.environ[name].strip()
    try:
        value = _SWITCHES[raw.lower()] if kind is bool else kind(raw)
    except (KeyError, ValueError):
        value = None
    if not _is_valid(value, kind):
        raise MemctlError(f"{name} cannot be {raw!r}.", fix=f"Set it to {_KIND_NAMES[kind]}.")
    return value
