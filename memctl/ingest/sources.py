"""Which workspaces each of the user's `sources` feeds, so that a work and a personal account do not mix."""

import json
import logging
from pathlib import Path

import msgspec

from memctl.base.errors import MemctlError
from memctl.base.paths import expanded, readable
from memctl.store import Store
from memctl.workspace.layout import SETTINGS, default_root
from memctl.workspace.settings import config_folder, load_user_config, save_user_config

log = logging.getLogger(__name__)


def sources_of(store: Store) -> list[str]:
    """List a workspace's sources. One that has none yet goes to the default workspace or, with none, to this one."""
    root, fed, sources = str(store.workspace.root), _read(), load_user_config().sources
    is_default = default_root() == store.workspace.root or not _is_workspace(default_root())
    if is_default and (new := [source for source in sources if _key(source) not in fed]):
        fed = _feed(store, new)
    for source in sources:
        if not any(map(_is_workspace, map(Path, fed.get(_key(source), [])))):
            advice = f"To read it into this one, run `memctl consolidate --discover`, or name it in {_path()}."
            log.warning("The source %s feeds no workspace. %s", source, advice)
    return [source for source in sources if root in fed.get(_key(source), [])]


def add_sources(store: Store, paths: list[str]) -> None:
    """Have a workspace read these paths when `consolidate` is given none."""
    _feed(store, paths)
    save_user_config(sources=list(dict.fromkeys([*load_user_config().sources, *paths])))


def _feed(store: Store, sources: list[str]) -> dict[str, list[str]]:
    fed = _read()
    for key in map(_key, sources):
        fed[key] = list(dict.fromkeys([*fed.get(key, []), str(store.workspace.root)]))
    if not store.dry_run:
        config_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        _path().write_text(json.dumps(fed, indent=2) + "\n", encoding="utf-8")
    return fed


def _read() -> dict[str, list[str]]:
    try:
        return msgspec.json.decode(_path().read_text(encoding="utf-8-sig"), type=dict[str, list[str]])
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MemctlError(
            f"{_path()} cannot be read: {error}.", fix="It gives each source a list of workspaces. Correct it."
        ) from error


def _path() -> Path:
    return config_folder() / "sources.json"


def _key(source: str) -> str:
    return readable(expanded(source))


def _is_workspace(root: Path) -> bool:
    return (root / SETTINGS).is_file()
