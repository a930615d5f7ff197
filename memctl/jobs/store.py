"""What a job works with: the workspace, its index, the clock, and the one way to write."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Self

from memctl.index import Index
from memctl.records import times
from memctl.workspace.layout import JOURNAL, Location, Workspace

if TYPE_CHECKING:
    from memctl.workspace.change import Change
    from memctl.workspace.snapshot import Snapshot

Plan = Callable[["Snapshot", "Change"], None]
Progress = Callable[[str, int, int | None], None]


class Store:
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
        return Index.open(self.workspace)

    def snapshot(self) -> "Snapshot":
        """The workspace as it stands or, in a dry run, as it would stand after the changes so far."""
        from memctl.workspace.snapshot import read_snapshot

        snapshot = self._preview or read_snapshot(self.workspace, self.now())
        if self.dry_run:
            self._preview = snapshot
        return snapshot

    def write(self, job: str, plan: Plan) -> "Change":
        """Make one change. `plan` runs under the lock, on the files as they are then, so it must not call a model."""
        if self.dry_run:
            return self._planned(job, plan, self.snapshot())
        from memctl.workspace.transaction import transaction

        with transaction(self.workspace) as writer:
            self.index.refresh()
            snapshot = writer.settle(self.now(), self.index.damage())
            self.index.refresh()
            change = self._planned(job, plan, snapshot)
            writer.commit(snapshot, change)
        self.index.refresh()
        return change

    def _planned(self, job: str, plan: Plan, snapshot: "Snapshot") -> "Change":
        from memctl.workspace.change import Change

        change = Change(job, self.now(), snapshot.state)
        plan(snapshot, change)
        known = self.index.known([record["id"] for record in (*change.messages, *change.entries)])
        change.messages = list({new["id"]: new for new in change.messages if new["id"] not in known}.values())
        change.entries = list({new["id"]: new for new in change.entries if new["id"] not in known}.values())
        return change
