"""Taking in the facts of another tool's memory or rules, and noting which files to follow."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict

from memctl.base.errors import MemctlError, UsageError
from memctl.base.paths import expanded, hyphenated, readable
from memctl.base.text import normalise, plural, shorten
from memctl.commands.facts import LONGEST_TEXT, check_importance, safe_line
from memctl.commands.facts.following import Labels, ReadFile, follow
from memctl.formats.instruction_files import instructed_folder, loading_agents
from memctl.formats.memory_files import Item, MemoryFile, auto_memory_folder, memory_paths, read_content, read_memory
from memctl.ingest.exclusions import Exclusions, excluded
from memctl.ingest.find_files import agent_homes
from memctl.projects import Projects
from memctl.records.facts import DOCUMENTS
from memctl.repository import UserRepository
from memctl.repository.branches import Branches
from memctl.store import Store
from memctl.workspace import local_state
from memctl.workspace.change import Change
from memctl.workspace.checkouts import Checkout, find_checkout
from memctl.workspace.fact_views import FactView, view
from memctl.workspace.jsonl import decode
from memctl.workspace.settings import load_user_config
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

MAX_ITEMS = 10_000
_FOLLOWED = "followed.jsonl"
_OTHER_HOMES = {"copilot": ".copilot", "opencode": ".config/opencode"}
_OTHER_HOMES |= {name: f".{name}" for name in ("hermes", "openclaw", "nanobot")}


class RememberedFiles(TypedDict):
    """The result of `remember --file`."""

    change: str | None
    added: list[FactView]
    retired: list[FactView]  # What the files no longer say.
    known: int  # Items that are in memory, or that were deleted, corrected or forgotten since an earlier run.


@dataclass
class GivenPath:
    """A file or a folder that the user has named on this machine, with the options of that command."""

    path: str
    project: str | None = None
    tags: list[str] = field(default_factory=list)
    importance: int | None = None
    pin: bool = False
    digests: dict[str, list[str]] = field(default_factory=dict)  # By file, as `digests` gave them.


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
    """Add a fact for each item of a file, or of the files in a folder, and retire those that they no longer have."""
    check_importance(importance)
    path, reader = _real(expanded(given)), FileReader(store)
    if any((store.workspace.root / name).resolve().is_relative_to(path.resolve()) for name in DOCUMENTS):
        raise UsageError(f"{readable(path)} is this workspace's own memory.", fix="Name another tool's file.")
    before = {expanded(file) for one in load_given(store) for file in one.digests}
    contents = dict.fromkeys(sorted(file for file in before if file.is_relative_to(path) and not file.exists()), b"")
    if not path.exists() and not contents:
        raise MemctlError(f"{readable(path)} does not exist.", fix="Correct the path.")
    contents |= {file: read_content(file) for file in (memory_paths(path) if path.exists() else [])}
    files = [reader.place(file, content, project) for file, content in contents.items()]
    reader.check_is_allowed(path, files)
    if not (may_be_empty or any(read.file.items for read in files) or before & contents.keys()):
        raise MemctlError(
            f"{readable(path)} holds no items to remember.",
            fix="Give Markdown with list items or paragraphs, or mem0's JSON. For chats, use `memctl consolidate`.",
        )

    def plan(snapshot: Snapshot, change: Change) -> int:
        change.repositories = Projects(store).repositories()
        known = sum(follow(change, read, Labels(tags, importance, pin)) for read in files)
        change.summary = f"{plural(len(change.added()), 'fact')} from {plural(len(files), 'file')}"
        return known

    change, known = store.write("remember", plan)
    seen = {}
    for file in (read.file.path for read in files if read.file.is_followed):
        lasting = expanded(_lasting(file))
        # A file that only a worktree has is noted as empty, or the next run would take it for deleted.
        content = contents[file] if lasting.exists() else b""
        seen[readable(lasting)] = digests(content, reader.place(lasting, b"", project))
    if seen:
        note_given(store, [GivenPath(_lasting(path), project, list(map(safe_line, tags)), importance, pin, seen)])
    added, retired = list(map(view, change.added())), list(map(view, change.removed()))
    return {"change": change.committed_id, "added": added, "retired": retired, "known": known}


def load_given(store: Store) -> list[GivenPath]:
    """List the paths that are followed on this machine."""
    rows = local_state.load_rows(store.workspace, _FOLLOWED, GivenPath)
    return list({(row.path, row.project): row for row in rows}.values())


def note_given(store: Store, given: list[GivenPath]) -> None:
    """Note paths to follow, or what has now been read from them."""
    if not store.dry_run and (changed := [one for one in given if one not in load_given(store)]):
        local_state.append_rows(store.workspace, _FOLLOWED, changed)


def digest(content: bytes, read: ReadFile) -> str:
    """Hash all that a file's facts depend on."""
    return sha256(content + repr((read.project, read.agents)).encode()).hexdigest()[:16]


def digests(content: bytes, read: ReadFile) -> list[str]:
    """Hash a file as it was read, and as the default branch has it."""
    committed = None
    with suppress(MemctlError):
        if checkout := checkout_of(read.file.path):
            committed = Branches(UserRepository(checkout.top)).default_content(read.file.path)
    return [digest(content, read), digest(content if committed is None else committed, read)]


def checkout_of(path: Path) -> Checkout | None:
    """Find the working tree that a file is in. An agent's own folder is the user's, even if it is kept in git."""
    checkout = None if _agent_of(path) else find_checkout(str(path if path.is_dir() else path.parent))
    return checkout if checkout and path.is_relative_to(checkout.top) else None


def _lasting(path: Path) -> str:
    """Write a path as it is in the main checkout, since a worktree is soon removed."""
    checkout = checkout_of(path)
    has_main = checkout and (Path(checkout.main) / ".git").exists()
    return readable(checkout.main / path.relative_to(checkout.top) if checkout and has_main else path)


def _real(path: Path) -> Path:
    """Make a path absolute and, in a repository, free of linked folders, as git's own paths are."""
    path = Path(os.path.normpath(path.absolute()))
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return real if checkout_of(real) and not _agent_of(path) else path


def _agent_of(path: Path) -> str:
    """Name the agent in whose own folder a file lies."""
    homes = agent_homes() | {agent: Path.home() / name for agent, name in _OTHER_HOMES.items()}
    return next((agent for agent, home in homes.items() if path.is_relative_to(home)), "")


class FileReader:
    """Reads files, and finds where each belongs."""

    def __init__(self, store: Store) -> None:
        self._store, self._projects = store, Projects(store)

    def place(self, path: Path, content: bytes, project: str | None) -> ReadFile:
        """Read a file's content. `project` is the one that the user gave, if any."""
        file = read_memory(path, content)
        file, own = file._replace(items=_short_enough(file)), self._project_of(file)
        if (notes := auto_memory_folder(path)) and file.items and not project and own == _unknown_project(notes):
            log.warning(
                "The folder that %s is about is gone, so its notes go under the project %s.", readable(path), own
            )
        name, folder, agents = readable(path), instructed_folder(path), []
        checkout, below = checkout_of(path), ""
        if agent := _agent_of(path):
            # Of its own memory, Claude Code loads only the index.
            names = ["MEMORY.md"] if auto_memory_folder(path) else ["copilot-instructions.md"]
            agents = [agent] if folder or path.name in names else []
        elif (top := Path(checkout.top) if checkout else folder) and path.is_relative_to(top):
            below = folder.relative_to(top).as_posix() if folder and top in folder.parents else ""
            if (project or own) == own:
                name, agents = path.relative_to(top).as_posix(), loading_agents(path, top)
        saved = datetime.fromtimestamp(path.stat().st_mtime).astimezone() if path.exists() else self._store.now()
        return ReadFile(file, project or own, safe_line(name), below, agents, saved)

    def check_is_allowed(self, path: Path, files: list[ReadFile]) -> None:
        """Raise if a path is excluded, or has too many items."""
        if (count := sum(len(read.file.items) for read in files)) > MAX_ITEMS:
            raise MemctlError(f"{readable(path)} has {count:,} items, and the limit is {MAX_ITEMS:,}.", fix="Split it.")
        exclusions = Exclusions(load_user_config(), self._projects)
        for read in files:
            if exclusions.covers(str(read.file.path)) or exclusions.names(read.project or ""):
                raise excluded(readable(path))
        for logs in {notes.parent for read in files if (notes := auto_memory_folder(read.file.path))}:
            folder = _working_folder(logs, self._projects)
            if exclusions.has_folder(folder) if folder else exclusions.may_have(logs.name):
                raise excluded(readable(path))

    def _project_of(self, file: MemoryFile) -> str | None:
        projects = self._projects
        if file.is_about_user or file.path.parent.resolve() == self._store.workspace.root:
            return None
        if memory := auto_memory_folder(file.path):
            folder = _working_folder(memory.parent, projects)
            return projects.of_folder(folder) if folder else _unknown_project(memory)
        if _agent_of(file.path):
            return None
        # An agent reads its instructions from the folder that it works in, whether or not that is a repository.
        if instructed := instructed_folder(file.path):
            return projects.of_folder(str(instructed))
        return projects.of_repository(file.path.parent)


def _short_enough(file: MemoryFile) -> list[Item]:
    for item in (item for item in file.items if len(item.text) > LONGEST_TEXT):
        advice = "Import such text as notes, with `memctl consolidate`."
        log.warning("%s: too long for a fact, and left out: %s %s", readable(file.path), shorten(item.text, 60), advice)
    return [item for item in file.items if len(item.text) <= LONGEST_TEXT and normalise(item.text)]


def _working_folder(logs: Path, projects: Projects) -> str | None:
    """Find the folder that Claude Code named one of its own after, with a hyphen for every other character."""
    named = (place.top for place in projects.remembered() if hyphenated(place.top) == logs.name)
    on_disk = map(str, _folders_named(Path(logs.anchor), logs.name))
    return next(chain(_folders_in_logs(logs), named, on_disk), None)


def _unknown_project(notes: Path) -> str:
    """Name a project of its own for notes on a folder that cannot be found."""
    return notes.parent.name.strip("-") or "root"


def _folders_in_logs(logs: Path) -> Iterator[str]:
    for path in sorted(logs.glob("*.jsonl")):
        with path.open("rb") as file:
            records = (decode(line) or {} for line in islice(file, 50))
            yield from (record["cwd"] for record in records if isinstance(record.get("cwd"), str))


def _folders_named(parent: Path, name: str) -> Iterator[Path]:
    with suppress(OSError):
        for child in sorted(parent.iterdir()):
            own = hyphenated(str(child))
            if own == name and child.is_dir():
                yield child
            elif name.startswith(f"{own}-"):
                yield from _folders_named(child, name)
