"""The only writer: lock, finish any interrupted journal, commit what others changed, then commit the change."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

from filelock import FileLock, Timeout

from memctl.base.errors import MemctlError
from memctl.base.text import plural
from memctl.records.facts import DOCUMENTS
from memctl.workspace import history, journal, jsonl, legacy
from memctl.workspace.change import HAND_EDITS, Change
from memctl.workspace.git import Repository, passed_to_git
from memctl.workspace.git_locks import clear_after_crashes, using_git
from memctl.workspace.jsonl import Damage
from memctl.workspace.layout import (
    CURSOR,
    DREAM_CURSOR,
    HISTORY,
    RECORD_FOLDERS,
    SET_ASIDE,
    SETTINGS,
    SKILLS,
    Workspace,
)
from memctl.workspace.reverts import removed_events, revert_pins
from memctl.workspace.skills import skill_files
from memctl.workspace.snapshot import Snapshot, read_snapshot
from memctl.workspace.steps import steps_for

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 120.0
PURGE_LOCK = "purge.lock"


class Locked(MemctlError):
    """Another memctl holds the lock."""


@contextmanager
def lock(workspace: Workspace, name: str, timeout: float) -> Iterator[int]:
    """Hold a named lock, and yield its descriptor. It is freed when its holders die, so it is never stale."""
    descriptors: list[int] = []
    held = FileLock(workspace.local(name), on_acquired=descriptors.append)
    try:
        held.acquire(timeout=timeout, poll_interval=0.02)
    except Timeout as error:
        raise Locked(
            f"Another memctl is writing to {workspace.root}.", fix="Try again when it has finished."
        ) from error
    try:
        yield descriptors[0]
    finally:
        held.release()


@contextmanager
def transaction(workspace: Workspace, timeout: float = TIMEOUT_SECONDS) -> Iterator["Transaction"]:
    """Take the write lock, and finish any change that was interrupted."""
    try:
        with ExitStack() as held:
            while not _took_write_lock(held, workspace, timeout):
                log.warning("Waiting for `forget --purge` to finish.")
            yield Transaction(workspace)
    except OSError as error:
        raise MemctlError(
            f"Cannot write {error.filename or workspace.root}: {error.strerror}.",
            fix="Free some space or correct the permissions, then run the command again. "
            "A change that had begun will be finished first.",
        ) from error


def _took_write_lock(held: ExitStack, workspace: Workspace, timeout: float) -> bool:
    """Take the lock, or raise Locked. False if a purge has it, which may take longer than any other writer."""
    try:
        descriptor = held.enter_context(lock(workspace, "write.lock", timeout))
    except Locked:
        if not (timeout and _is_held(workspace, PURGE_LOCK)):
            raise
        return False
    # If memctl is killed its git runs on, and may move the branch or prune the next writer's objects. So it holds the
    # lock too.
    held.enter_context(passed_to_git(descriptor))
    return True


def _is_held(workspace: Workspace, name: str) -> bool:
    with suppress(Locked), lock(workspace, name, 0):
        return False
    return True


def finish_interrupted(workspace: Workspace) -> None:
    """Finish an interrupted change if that is possible now. A reader neither waits nor fails for it."""
    with suppress(MemctlError), transaction(workspace, timeout=0):
        pass


def repack(workspace: Workspace, timeout: float = TIMEOUT_SECONDS) -> None:
    """Repack git's loose objects, if there are many."""
    # Under the write lock, or a purge could find its old objects packed again.
    with transaction(workspace, timeout) as writer, using_git(workspace):
        writer.repository.tidy()


class Transaction:
    """Commits changes. Make one with `transaction`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.repository = Repository(workspace.root)
        self.repository.ensure()
        clear_after_crashes(workspace, self.repository)
        if journal.recover(workspace, self.repository):
            log.warning("Finished a change that had been interrupted.")
        self.repository.check_writable()

    def commit_external_changes(
        self, now: datetime, damage: Iterable[Damage] = (), projects: Iterable[str] = ()
    ) -> Snapshot:
        """Commit what others have done, so that the next commit holds our change alone."""
        head = self.repository.head()
        reverted = removed_events(self.repository, head) if head else {}
        events = [event for found in reverted.values() for event in found]
        snapshot = read_snapshot(self.workspace, now, projects=projects, reverted=events, is_locked=True)
        edits = snapshot.hand_edits
        edits.reverted = reverted
        revert_pins(events, edits)
        edits.adopted = self.edited_files(snapshot)
        edits.summary = f"{plural(len(edits.events), 'line')} changed by hand" if edits.events else "changed by hand"
        self.commit(snapshot, edits)
        intake = Change("adopt", now, snapshot.state, by="foreign")
        archive_foreign_rows(self.workspace, snapshot, intake, damage)
        self.commit(snapshot, intake)
        snapshot.foreign = []
        return snapshot

    def commit(self, snapshot: Snapshot, change: Change) -> None:
        """Write a change to the files and to git, unless it is empty."""
        if not change:
            return
        summary = change.describe()
        if not change.merged:  # A merge that recorded itself would give the other machine something to merge.
            change.close(summary)
        steps = list(steps_for(self.workspace, self.repository, snapshot, change))
        message = f"{change.job}: {summary}\n\nChange: {change.id}\n{change.trailers}"
        by_user = change.job == HAND_EDITS
        journal.run(
            self.workspace,
            self.repository,
            {"change": change.id, "message": message, "by_user": by_user, "merged": change.merged, "steps": steps},
        )
        change.committed_id = change.id

    def edited_files(self, snapshot: Snapshot) -> list[str]:
        """List our files that differ from their last commit. A blank document may be in the middle of a save."""
        workspace = self.workspace
        committed = self.repository.tree("HEAD", SETTINGS, SKILLS, *DOCUMENTS)
        skills = [path for path, blob in committed.items() if path.startswith(SKILLS) and blob.is_file]
        names = {
            SETTINGS,
            *(name for name, text in snapshot.documents.items() if text and name not in snapshot.unreadable),
            *(name for name in skills if not (workspace.root / name).exists()),
            *skill_files(workspace).kept,
        }

        def is_committed(name: str) -> bool:
            blob, exists = committed.get(name), workspace.path(name).is_file()
            if not blob or not exists:
                return not blob and not exists
            if name.startswith(SKILLS) and blob.mode != self.repository.mode(name):
                return False
            return blob.holds(workspace.read(name)) or blob.holds(journal.content_to_commit(workspace, name) or b"")

        edited = sorted(name for name in names if name.isprintable() and not is_committed(name))
        if SETTINGS not in committed:  # The repository is new, or was deleted.
            edited += [name for folder in RECORD_FOLDERS for name in workspace.files(folder)]
            edited += [name for name in (HISTORY, CURSOR, DREAM_CURSOR) if snapshot.rows and not snapshot.needs_scrub]
        return edited


def archive_foreign_rows(
    workspace: Workspace, snapshot: Snapshot, change: Change, damage: Iterable[Damage] = ()
) -> None:
    """Plan to archive other programs' rows, and to move damaged lines out of the way."""
    change.entries += snapshot.foreign
    if snapshot.needs_scrub:
        change.adopted.append(HISTORY)
    if legacy.needs_migration(workspace):
        entries = [history.foreign_entry(row, change.at) for row in legacy.migrate(workspace, change)]
        migrated = {entry["id"]: entry for entry in entries}
        change.entries += migrated.values()
        change.mark_entries("dreamed", list(migrated))
    set_aside(workspace, {found.path for found in [*snapshot.damage, *damage]}, change)


def set_aside(workspace: Workspace, paths: set[str], change: Change) -> None:
    """Plan to mend the damaged lines of these files, and to set aside what cannot be mended."""
    for path in sorted(paths):
        rows = history.salvage(workspace) if path == HISTORY else {}
        for number, line, record in jsonl.scan(path, workspace.read(path)):
            if record is None:
                found = change.dropped_lines.setdefault(path, {})[line] = rows.get(line) or jsonl.salvage(path, line)
                kept = f"Kept the {plural(len(found.records), 'record')} in it." if found.records else ""
                moved = "" if found.is_all else f"It is set aside in {SET_ASIDE}/."
                log.warning("%s. %s", Damage(path, number), f"{kept} {moved}".strip())
