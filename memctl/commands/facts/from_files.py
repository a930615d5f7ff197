"""Taking in the facts of another tool's memory or rules. Reading the same file again adds nothing."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict

from memctl.base.errors import MemctlError, UsageError
from memctl.base.paths import expanded, readable
from memctl.base.text import normalise, plural, shorten
from memctl.commands.facts import LONGEST_TEXT, check_importance, safe_line
from memctl.formats.memory_files import Item, MemoryFile, auto_memory_folder, read_memory
from memctl.ingest.exclusions import Exclusions
from memctl.projects import Projects
from memctl.records.facts import DOCUMENTS, MEMORY
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.times import stamp
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.fact_views import FactView, view
from memctl.workspace.jsonl import decode
from memctl.workspace.markdown import UNDER
from memctl.workspace.settings import config_path, load_user_config
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

MAX_ITEMS = 10_000
# An agent reads these from the folder that it works in, whether or not that is a repository.
_PROJECT_RULES = re.compile(
    r"(?i)/(?:(?:\.claude/)?CLAUDE(?:\.local)?\.md|AGENTS\.md|GEMINI\.md|\.cursorrules|\.(?:cursor|claude)/rules/.*)\Z"
)
_AGENTS_HOMES = (".claude", ".codex", ".gemini", ".hermes", ".openclaw", ".nanobot")


class RememberedFiles(TypedDict):
    """The result of `remember --file`."""

    change: str | None
    added: list[FactView]
    known: int  # Items that are in memory, or that were deleted, corrected or forgotten since an earlier run.


def remember_files(
    store: Store,
    given: str | os.PathLike[str],
    *,
    tags: Sequence[str] = (),
    importance: int | None = None,
    pin: bool = False,
    project: str | None = None,
    may_be_empty: bool = False,
) -> RememberedFiles:
    """Add a fact for each item of a file, or of the files in a folder."""
    check_importance(importance)
    path, projects = Path(os.path.normpath(expanded(given).absolute())), Projects(store)
    files = [(file, project or _project_of(file, store, projects)) for file in _read(store, path, may_be_empty)]
    _check_is_allowed(path, [name for _, name in files if name], projects)

    def plan(snapshot: Snapshot, change: Change) -> int:
        known = 0
        for file, name in files:
            saved = min(datetime.fromtimestamp(file.path.stat().st_mtime).astimezone(), change.at)
            for item in file.items:
                text = change.state.line_for_project(MEMORY, item.text.strip(), name)
                if _is_known(text, change.state):
                    known += 1
                    continue
                change.add(
                    id := fact_id(MEMORY, text),
                    MEMORY,
                    text,
                    "agent" if file.by_agent else "user",
                    section=UNDER.join(filter(None, [name, safe_line(item.section)])),
                    project=name,
                    tags=[safe for tag in (*item.tags, *tags) if (safe := safe_line(tag))],
                    importance=importance,
                    said=stamp(min(item.said.astimezone(), change.at) if item.said else saved),
                    source=safe_line(readable(file.path)),
                )
                if pin:
                    change.set_pinned(id, True)
        change.summary = f"{plural(len(change.added()), 'fact')} from {plural(len(files), 'file')}"
        return known

    change, known = store.write("remember", plan)
    return {"change": change.committed_id, "added": list(map(view, change.added())), "known": known}


def _read(store: Store, path: Path, may_be_empty: bool) -> list[MemoryFile]:
    if not path.exists():
        raise MemctlError(f"{readable(path)} does not exist.", fix="Correct the path.")
    if any((store.workspace.root / name).resolve().is_relative_to(path.resolve()) for name in DOCUMENTS):
        raise UsageError(f"{readable(path)} is this workspace's own memory.", fix="Name another tool's file.")
    files = [file._replace(items=_short_enough(file)) for file in read_memory(path)]
    if (count := sum(len(file.items) for file in files)) > MAX_ITEMS:
        raise MemctlError(f"{readable(path)} has {count:,} items, and the limit is {MAX_ITEMS:,}.", fix="Split it.")
    if not count and not may_be_empty:
        raise MemctlError(
            f"{readable(path)} holds no items to remember.",
            fix="Give Markdown with list items or paragraphs, or mem0's JSON. For chats, use `memctl consolidate`.",
        )
    return [file for file in files if file.items]


def _short_enough(file: MemoryFile) -> list[Item]:
    for item in (item for item in file.items if len(item.text) > LONGEST_TEXT):
        advice = "Import such text as notes, with `memctl consolidate`."
        log.warning("%s: too long for a fact, and left out: %s %s", readable(file.path), shorten(item.text, 60), advice)
    return [item for item in file.items if len(item.text) <= LONGEST_TEXT and normalise(item.text)]


def _is_known(text: str, state: State) -> bool:
    return any(id in state.facts or id in state.erased for id in (fact_id(name, text) for name in DOCUMENTS))


def _check_is_allowed(path: Path, names: list[str], projects: Projects) -> None:
    exclusions = Exclusions(load_user_config(), projects)
    if exclusions.covers(str(path)) or any(map(exclusions.names, names)):
        raise MemctlError(
            f"{readable(path)} belongs to a folder or project that is excluded.",
            fix=f"To store it, take that out of {config_path()}.",
        )


def _project_of(file: MemoryFile, store: Store, projects: Projects) -> str | None:
    if file.is_about_user or file.path.parent.resolve() == store.workspace.root:
        return None
    if memory := auto_memory_folder(file.path):
        if folder := _working_folder(memory.parent, projects):
            return projects.of_folder(folder)
        log.warning("The project of %s is not known. To give it one, use --project.", readable(file.path))
        return None
    if any(file.path.is_relative_to(Path.home() / name) for name in _AGENTS_HOMES):
        return None
    if rules := _PROJECT_RULES.search(file.path.as_posix()):
        return projects.of_folder(file.path.as_posix()[: rules.start()])
    return projects.of_repository(file.path.parent)


def _working_folder(logs: Path, projects: Projects) -> str | None:
    """Find the folder that Claude Code named one of its own after, with a hyphen for every other character."""
    named = (place.top for place in projects.remembered() if _as_name(place.top) == logs.name)
    on_disk = map(str, _folders_named(Path(logs.anchor), logs.name))
    return next(chain(_folders_in_logs(logs), named, on_disk), None)


def _as_name(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", folder)


def _folders_in_logs(logs: Path) -> Iterator[str]:
    for path in sorted(logs.glob("*.jsonl")):
        with path.open("rb") as file:
            records = (decode(line) or {} for line in islice(file, 50))
            yield from (record["cwd"] for record in records if isinstance(record.get("cwd"), str))


def _folders_named(parent: Path, name: str) -> Iterator[Path]:
    with suppress(OSError):
        for child in sorted(parent.iterdir()):
            own = _as_name(str(child))
            if own == name and child.is_dir():
                yield child
            elif name.startswith(f"{own}-"):
                yield from _folders_named(child, name)
