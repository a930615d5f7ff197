"""What a dream did, or in a dry run would do."""

from typing import TypedDict

from memctl.dreaming.waiting import Waiting, describe
from memctl.llm import Spent
from memctl.records.fold import State
from memctl.workspace.change import Change
from memctl.workspace.fact_views import FactView, view


class Removed(FactView):
    """A line that left its file, and why."""

    reason: str


class RefusedEdit(TypedDict):
    """A proposal that code or the review turned down."""

    text: str
    reason: str


class DreamReport(TypedDict):
    """The result of `dream`."""

    changes: list[str]  # One id for each commit.
    dreamed: int
    pending: int
    set_aside: list[str]
    added: list[FactView]
    removed: list[Removed]
    refused: list[RefusedEdit]
    held: list[FactView]  # The lines whose removal waits.
    waiting: list[Waiting]  # All that this run has left for the user to decide.
    hold: str | None  # Names all of that after --accept or undo.
    spent: Spent | None
    stopped: str | None  # Why it ended early, when that is no fault: a cap, or another dream.
    problems: list[str]


def empty_report() -> DreamReport:
    """Make the report of a dream that has done nothing yet."""
    return {
        "changes": [],
        "dreamed": 0,
        "pending": 0,
        "set_aside": [],
        "added": [],
        "removed": [],
        "refused": [],
        "held": [],
        "waiting": [],
        "hold": None,
        "spent": None,
        "stopped": None,
        "problems": [],
    }


def note_holds(report: DreamReport, state: State, hold: str) -> None:
    """Add to the report what a run's holds have left waiting."""
    report["waiting"] = [describe(one, state) for one in state.waiting() if one["target"] == hold]
    lines = dict.fromkeys(line["id"] for one in report["waiting"] for line in one["remove"])
    report["held"] = [view(state.facts[id]) for id in lines]
    report["hold"] = hold if report["waiting"] and report["changes"] else None


def note_change(report: DreamReport, change: Change) -> None:
    """Add what one change did to the report."""
    endings = {event["target"]: event for event in change.events if event["op"] in ("evict", "supersede")}
    report["changes"] += filter(None, [change.committed_id])
    report["added"] += map(view, change.added())
    for fact in change.removed():
        ending = endings[fact.id]
        reason = ending.get("reason", "it was corrected")
        report["removed"].append({**view(fact), "evidence": ending.get("evidence", []), "reason": reason})
    for event in change.events:
        if "old_body" in event and (skill := view(change.state.facts[event["target"]])) not in report["added"]:
            report["added"].append(skill)
        report["dreamed"] += len(event["ids"]) if event["op"] == "dreamed" else 0
        if event["op"] == "refuse":
            report["refused"].append({"text": event.get("text", ""), "reason": event["reason"]})
