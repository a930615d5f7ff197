"""What a job works with: the workspace, its index, the clock, and the one way to write."""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Generic, NamedTuple, Self, TypeVar

from memctl.index import Index
from memctl.records import times
from memctl.workspace.documents import reading_problem
from memctl.workspace.layout import JOURNAL, Location, Workspace

if TYPE_CHECKING:
    from memctl.records.types import Message
    from memctl.workspace.change import Change
    from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Plan = Callable[["Snapshot", "Change"], Result]
Progress = Callable[[str, int, int | None], None]


class Written(NamedTuple, Generic[Result]):
    """A change, and what its plan returned."""

    change: "Change"
    result: Result


class Store:
    """A workspace with its index and a clock. In a dry run, changes are planned and then dropped."""

    def __init__(
        self, workspace: Workspace, *, dry_run: bool = False, clock: Callable[[], datetime] = times.now
    ) -> None:
        self.workspace, self.dry_run, self.now = workspace, dry_run, clock
        self.progress: Progress = lambda label, done, total: None
        self._preview: Snapshot | None = None

    @classmethod
    def open(cls, location: Location = None, *, dry_run: bool = False) -> Self:
        workspace = Workspace.open(location)
        if not dry_run and workspace.local(JOURNAL).exists():
            from memctl.workspace.transaction import finish_interrupted

            finish_interrupted(workspace)
        return cls(workspace, dry_run=dry_run)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if index := self.__dict__.pop("index", None):
            index.close()

    @cached_property
    def index(self) -> Index:
        if problem := reading_problem(self.workspace):
            log.warning("%s", problem)
        return Index.open(self.workspace)

    def snapshot(self) -> "Snapshot":
        """The workspace as it stands or, in a dry run, as it would stand after the changes so far."""
        from memctl.workspace.snapshot import read_snapshot

        snapshot = self._preview or read_snapshot(self.workspace, self.now(), projects=self.index.project_names())
        if self.dry_run:
            self._preview = snapshot
        return snapshot

    def write(self, job: str, plan: Plan[Result]) -> Written[Result]:
        """Make one change. `plan` runs under the lock, on the files as they are then, so it must not call a model."""
        if self.dry_run:
            return self._planned(job, plan, self.snapshot())
        from memctl.workspace.transaction import transaction

        with transaction(self.workspace) as writer:
            self.index.refresh()
            snapshot = writer.commit_external_changes(self.now(), self.index.damage(), self.index.project_names())
            self.index.refresh()
            written = self._planned(job, plan, snapshot)
            writer.commit(snapshot, written.change)
        self.index.refresh()
        return written

    def add_messages(self, messages: "list[Message]") -> "list[Message]":
        """Store messages in one change, and return those that were new."""
        return self.write("consolidate", lambda _, change: change.messages.extend(messages)).change.messages

    def _planned(self, job: str, plan: Plan[Result], snapshot: "Snapshot") -> Written[Result]:
        from memctl.workspace.change import Change

        change = Change(job, self.now(), snapshot.state)
        result = plan(snapshot, change)
        known = self.index.known([record["id"] for record in (*change.messages, *change.entries)])
        change.messages = list({new["id"]: new for new in change.messages if new["id"] not in known}.values())
        change.entries = list({new["id"]: new for new in change.entries if new["id"] not in known}.values())
        return Written(change, result)
