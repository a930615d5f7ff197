"""Reading again the files that `remember --file` was given, when `consolidate` runs.

A checkout may be a stranger's pull request, so a file that git tracks is read from the default branch.
"""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from memctl.base.errors import MemctlError
from memctl.base.paths import expanded, readable
from memctl.commands.facts.following import Labels, ReadFile, follow, is_from
from memctl.commands.facts.from_files import FileReader, GivenPath, checkout_of, digest, digests, load_given, note_given
from memctl.formats.instruction_files import instructed_folder
from memctl.formats.memory_files import auto_memory_folder, memory_paths, read_content
from memctl.records.fold import State
from memctl.repository import UserRepository
from memctl.repository.branches import Branches
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.runs import IN_NIGHTLY_RUN
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)


def follow_files(store: Store) -> tuple[int, int]:
    """Bring the facts of the followed files up to date, and count the lines that were added and retired.

    A person's run also takes uncommitted edits, if the default branch is checked out.
    """
    state, reader = store.snapshot().state, FileReader(store)
    unattended = bool(os.environ.get(IN_NIGHTLY_RUN))
    changed: list[tuple[GivenPath, list[ReadFile]]] = []
    for given in _followed(store, state):
        try:
            if files := list(_changed_files(reader, given, state, unattended)):
                changed.append((given, files))
        except (MemctlError, OSError) as error:
            log.warning("%s was not read again, and its facts stay as they were. %s", given.path, error)
    if not changed:
        return 0, 0

    def plan(snapshot: Snapshot, change: Change) -> None:
        for given, files in changed:
            for read in files:
                follow(change, read, Labels(given.tags, given.importance, given.pin))
        change.summary = "followed files" if change.events else ""

    change = store.write("remember", plan).change
    note_given(store, [given for given, _ in changed])
    return len(change.added()), len(change.removed())


def _followed(store: Store, state: State) -> list[GivenPath]:
    """List what was given on this machine, and the agents' files that release 0.2.0 read, which kept no such list."""
    found = load_given(store)
    roots = [expanded(given.path) for given in found]
    older: dict[tuple[str, str | None], GivenPath] = {}
    for fact in state.lines("live", "evicted"):
        if fact.source and fact.files is None:
            given = older.setdefault((fact.source, fact.project), GivenPath(fact.source, fact.project, fact.tags))
            given.tags = [tag for tag in given.tags if tag in fact.tags]
    for given in older.values():
        path = expanded(given.path)
        is_agents = instructed_folder(path) or auto_memory_folder(path)
        if is_agents and path.is_file() and not any(map(path.is_relative_to, roots)):
            found.append(given)
    return found


def _changed_files(reader: FileReader, given: GivenPath, state: State, unattended: bool) -> Iterator[ReadFile]:
    """Read the files of a path that are not as they were last time, and note in `given` what they are now."""
    root = expanded(given.path)
    before = [reader.place(expanded(path), b"", given.project) for path in given.digests or [given.path]]
    lines = [fact for fact in state.lines("live", "evicted", "superseded") if fact.source or fact.files]
    # Whoever has deleted or forgotten all of a file's lines wants no more of them.
    if not any(fact.source == read.source or is_from(fact, read) for read in before for fact in lines):
        return
    for path in sorted({*map(expanded, given.digests), *(memory_paths(root) if root.exists() else [])}):
        on_disk = read_content(path) if path.is_file() else b""
        if (content := _trusted_content(path, on_disk, unattended)) is None:
            continue
        # Only a changed file is parsed, or its warnings would come with every run.
        place, seen = reader.place(path, b"", given.project), given.digests.get(readable(path), [])
        now = digest(content, place)
        # An edit that the user had us read stands for as long as it and the default branch stay as they were.
        if now not in seen[:1] and seen != [digest(on_disk, place), now]:
            read = reader.place(path, content, given.project)
            reader.check_is_allowed(path, [read])
            given.digests[readable(path)] = digests(content, place)
            yield read


def _trusted_content(path: Path, on_disk: bytes, unattended: bool) -> bytes | None:
    """Choose the content that the user stands behind: empty for a deleted file, and None if there is no telling."""
    if not (checkout := checkout_of(path)):
        # Its whole folder may only have moved, and a file of any other name may have been a passing copy.
        is_deleted = path.parent.is_dir() and (instructed_folder(path) or auto_memory_folder(path))
        return on_disk if path.exists() or is_deleted else None
    repository = UserRepository(checkout.top)
    branches = Branches(repository)
    if branches.is_on_default and not unattended:
        return on_disk
    if (content := branches.default_content(path)) is not None:
        return content
    is_own = path.parent.resolve() == path.parent and not repository.has_committed(str(path))
    return on_disk if is_own else None
