"""The changes that were made, read from the ledger."""

from collections import defaultdict
from dataclasses import dataclass

from memctl.records.events import Event
from memctl.records.lookup import one_id
from memctl.store import Store
from memctl.workspace.git import Repository


@dataclass
class RecordedChange:
    """One change: the event that sums it up, and the others."""

    head: Event
    events: list[Event]

    @property
    def id(self) -> str:
        return self.head["change"]

    @property
    def job(self) -> str:
        return self.head.get("job", "")


def recorded_changes(events: list[Event]) -> list[RecordedChange]:
    """Oldest first. Changes that left the state alone share a `seq`, and keep the order in which they were written."""
    by_change = defaultdict(list)
    for event in events:
        by_change[event["change"]].append(event)
    heads = sorted({e["id"]: e for e in events if e["op"] == "change"}.values(), key=lambda head: head.get("seq", 0))
    return [
        RecordedChange(head, sorted(by_change[head["change"]], key=lambda event: event.get("n", 0))) for head in heads
    ]


def find_change(store: Store, changes: list[RecordedChange], wanted: str) -> RecordedChange:
    """Find a change by its id, or by the hash of its commit, whose message names the id."""
    by_id = {change.id: change for change in changes}
    if not any(id.startswith(wanted) for id in by_id):
        message = Repository(store.workspace.root).messages(wanted, 1)
        wanted = next((word for word in message.split() if word in by_id), wanted)
    return by_id[one_id(wanted, by_id, see="memctl log")]
