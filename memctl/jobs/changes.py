"""The changes that were made, read from the ledger."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypedDict

from memctl.jobs.lookup import one_id
from memctl.jobs.store import Store
from memctl.records.fold import fold
from memctl.records.shapes import Actor, Event
from memctl.workspace.git import Repository
from memctl.workspace.ledger import read_events

_SHOWN_OPS = ("add", "supersede", "retract", "evict", "restore", "pin", "unpin", "refuse")


class LoggedEvent(TypedDict):
    op: str
    id: str | None
    text: str
    reason: str | None


class LoggedChange(TypedDict):
    id: str
    at: str
    job: str
    by: Actor
    summary: str
    undone: bool
    events: list[LoggedEvent]


@dataclass
class Past:
    """One change: the event that sums it up, and the others."""

    head: Event
    events: list[Event]

    @property
    def id(self) -> str:
        return self.head["change"]


def past_changes(events: list[Event]) -> list[Past]:
    """Oldest first. Changes that left the state alone share a `seq`, and keep the order in which they were written."""
    by_change = defaultdict(list)
    for event in events:
        by_change[event["change"]].append(event)
    heads = sorted({e["id"]: e for e in events if e["op"] == "change"}.values(), key=lambda head: head.get("seq", 0))
    return [Past(head, sorted(by_change[head["change"]], key=lambda event: event.get("n", 0))) for head in heads]


def find_change(store: Store, changes: list[Past], wanted: str) -> Past:
    """By its id, or by the hash of its commit, whose message names the id."""
    by_id = {change.id: change for change in changes}
    if not any(id.startswith(wanted) for id in by_id):
        repository = Repository(store.workspace.root)
        message = repository.ask("log", "-1", "--format=%B", "--end-of-options", wanted, "--") or ""
        wanted = next((word for word in message.split() if word in by_id), wanted)
    return by_id[one_id(wanted, by_id, see="memctl log")]


def log(store: Store, change: str | None = None, *, limit: int = 20) -> list[LoggedChange]:
    """Newest first."""
    events, _ = read_events(store.workspace, with_log=True)
    state, changes = fold(events), past_changes(events)

    def logged(event: Event) -> LoggedEvent:
        fact = state.facts.get(event["target"])
        text = event.get("text", fact.text if fact else "")
        return {"op": event["op"], "id": event["target"] or None, "text": text, "reason": event.get("reason")}

    return [
        {
            "id": past.id,
            "at": past.head["at"],
            "job": past.head.get("job", ""),
            "by": past.head["by"],
            "summary": past.head.get("summary", ""),
            "undone": past.id in state.undone,
            "events": [logged(event) for event in past.events if event["op"] in _SHOWN_OPS],
        }
        for past in ([find_change(store, changes, change)] if change else changes[::-1][:limit])
    ]
