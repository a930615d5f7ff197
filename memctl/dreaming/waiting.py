"""What waits for the user's decision, and the deciding."""

from typing import TypedDict

from memctl.records.events import Event
from memctl.records.fold import State
from memctl.records.lookup import one_id
from memctl.records.types import Evidence
from memctl.workspace.change import Change


class WaitingLine(TypedDict):
    """A line that would be added or removed."""

    id: str
    text: str
    file: str
    project: str | None


class Waiting(TypedDict):
    """One thing to decide."""

    id: str  # Names this one after --accept or undo.
    hold: str  # Names all that one run left.
    at: str
    reason: str
    add: list[WaitingLine]
    remove: list[WaitingLine]
    evidence: list[Evidence]


def describe(hold: Event, state: State) -> Waiting:
    """Say what accepting a hold would do, and on what evidence."""
    events = state.still_held(hold)
    evidence = {(item["id"], item["quote"]): item for event in events for item in event.get("evidence", [])}
    return {
        "id": hold["id"],
        "hold": hold["target"],
        "at": hold["at"],
        "reason": hold.get("reason", "a dream held back this removal"),
        "add": [_line(event, state) for event in events if event["op"] in ("add", "restore")],
        "remove": [_line(event, state) for event in events if event["op"] not in ("add", "restore")],
        "evidence": list(evidence.values()),
    }


def accept(wanted: str, change: Change) -> None:
    """Make the held edits that still apply. A pinned line hands its pin to the line that replaces it."""
    id, state = _named(wanted, change.state), change.state
    for hold in state.holds_named(id):
        for event in state.still_held(hold):
            was_pinned = event["op"] == "supersede" and state.facts[event["target"]].pinned
            # The wording is still a model's, so the line does not become one that the user wrote.
            change.apply({"by": "model", **event} if event["op"] == "add" else event)
            if was_pinned and "successor" in event:
                change.set_pinned(event["successor"], True)
    change.accept(id)


def decline(wanted: str, change: Change) -> None:
    """Close a hold and make none of its edits."""
    change.mark_undone(_named(wanted, change.state))


def _named(wanted: str, state: State) -> str:
    return one_id(wanted, state.hold_names(), see="memctl dream --review")


def _line(event: Event, state: State) -> WaitingLine:
    if event["op"] == "add":
        return {"id": event["target"], "text": event["text"], "file": event["file"], "project": event.get("project")}
    fact = state.facts[event["target"]]
    return {"id": fact.id, "text": fact.text, "file": fact.file, "project": fact.project}
