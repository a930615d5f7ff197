"""Listing the changes that were made, and what the hooks gave."""

from functools import partial
from typing import TypedDict

from memctl.base.text import shorten
from memctl.commands.changes import find_change, recorded_changes
from memctl.index.reading import IndexReader
from memctl.index.scope import EVERYTHING
from memctl.records.events import Event, Op, traits_of
from memctl.records.fold import fold
from memctl.records.ids import CONVERSATION
from memctl.records.types import Actor
from memctl.store import Store
from memctl.workspace.activity import given_recently
from memctl.workspace.ledger import read_events


class LoggedEvent(TypedDict):
    op: Op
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


class GivenItem(TypedDict):
    """One thing that a chat was given. Its text is empty if it has been forgotten since."""

    id: str
    text: str


class GivenToChat(TypedDict):
    """What a hook gave to a chat at one moment."""

    at: str
    conversation: str
    project: str | None
    kind: str  # "briefing", "prompt" or "tool".
    cause: str
    subagent: str | None
    timed_out: bool
    tokens: int
    items: list[GivenItem]


def given(store: Store, *, limit: int = 20) -> list[GivenToChat]:
    """List what the hooks gave on this machine, newest first."""
    return [
        GivenToChat(
            at=one.at,
            conversation=one.conversation,
            project=one.project,
            kind=one.kind,
            cause=one.cause,
            subagent=one.subagent,
            timed_out=one.timed_out,
            tokens=one.tokens,
            items=store.index.read(partial(_given_items, one.ids)),
        )
        for one in given_recently(store.workspace)[:limit]
    ]


def _given_items(ids: list[str], reader: IndexReader) -> list[GivenItem]:
    texts = {id: passages[0].text for id, passages in reader.passages_of(ids).items()}
    texts |= {id: reader.opening(id) for id in ids if id.startswith(CONVERSATION)}
    texts |= {hint.id: hint.text.removeprefix("- ") for hint in reader.hints(ids, EVERYTHING)}
    # Our own remarks are made for one pack, and are not stored anywhere.
    return [{"id": id, "text": shorten(texts.get(id, ""), 200)} for id in ids if id in texts or id[0] != "p"]


def log(store: Store, change: str | None = None, *, limit: int | None = 20) -> list[LoggedChange]:
    """List the changes, newest first, or just the one that is named."""
    events, _ = read_events(store.workspace, with_log=True)
    state, changes = fold(events), recorded_changes(events)
    undone = state.undone

    def logged(event: Event) -> LoggedEvent:
        fact = state.facts.get(event["target"])
        text = event.get("text", fact.text if fact else "")
        return {"op": event["op"], "id": event["target"] or None, "text": text, "reason": event.get("reason")}

    return [
        {
            "id": past.id,
            "at": past.head["at"],
            "job": past.job,
            "by": past.head["by"],
            "summary": past.head.get("summary", ""),
            "undone": past.id in undone,
            "events": [logged(event) for event in past.events if traits_of(event["op"]).log_verb],
        }
        for past in ([find_change(store, changes, change)] if change else changes[::-1][:limit])
    ]
