"""Putting right the lines that dream kept with no model, when the messages that they quote are corrected."""

from collections.abc import Mapping
from dataclasses import replace

from memctl.base.text import normalise
from memctl.records.facts import Fact
from memctl.records.types import Amendment
from memctl.workspace.change import Change


def end_unfounded_lines(change: Change, amendments: Mapping[str, Amendment], still_said: str) -> list[Fact]:
    """End the lines whose words were not the user's, or are gone from a note. Return those that only change project."""
    moved = []
    for fact in change.state.lines("live", "evicted") if amendments else []:
        if not fact.provisional or fact.pinned or fact.protected or fact.by == "user":
            continue
        changes = [amendments.get(item["id"], {}) for item in fact.evidence]
        if not changes or not all(changes):
            continue
        is_quoted = any(normalise(item["quote"]) in still_said for item in fact.evidence)
        if all(one.get("role", "user") != "user" or (_is_retired(one) and not is_quoted) for one in changes):
            was_true = any(one.get("status") == "outdated" for one in changes)
            _end(change, fact, None if was_true else fact.spans[-1][0])
        elif fact.project and fact.status == "live" and "project" in changes[0]:
            moved.append(replace(fact, project=changes[0]["project"] or None, said=fact.spans[-1][0]))
            change.supersede(fact.id, "model", successor=None, said=fact.spans[-1][0])
    return moved


def restate(change: Change, facts: list[Fact]) -> None:
    """Add lines again, each under its new project."""
    for fact in facts:
        change.add(
            fact.id,
            fact.file,
            fact.text,
            fact.by,
            said=fact.said,
            section=fact.project,
            project=fact.project,
            kind=fact.kind,
            importance=fact.importance,
            evidence=fact.evidence,
            entry=fact.entry or "",
            provisional=True,
        )


def _is_retired(amendment: Amendment) -> bool:
    return amendment.get("status", "current") != "current"


def _end(change: Change, fact: Fact, said: str | None) -> None:
    """End a line. If it never held, what it had displaced comes back."""
    change.supersede(fact.id, "model", successor=None, said=said)
    for earlier in change.state.lines("superseded") if said else []:
        amended = [change.state.amendments.get(item["id"], {}) for item in earlier.evidence]
        is_sound = not any(_is_retired(one) or one.get("role", "user") != "user" for one in amended)
        if earlier.successor == fact.id and is_sound:
            change.restore(earlier.id, "model", reason="What replaced it was not the user's word.")
