"""Putting right the lines that dream kept, when the messages that they quote are corrected."""

from collections.abc import Mapping

from memctl.base.text import normalise
from memctl.records.facts import MEMORY, Fact
from memctl.records.types import Amendment
from memctl.workspace.change import Change


def correct_lines(change: Change, amendments: Mapping[str, Amendment], still_said: str) -> None:
    """Have dream's lines follow their messages to another project, and end those that rest on nothing now."""
    for fact in change.state.lines("live", "evicted") if amendments else []:
        changes = [amendments.get(item["id"], {}) for item in fact.evidence]
        if fact.protected or fact.by == "user" or not changes or not all(changes):
            continue
        is_quoted = any(normalise(item["quote"]) in still_said for item in fact.evidence)
        is_unfounded = all(one.get("role", "user") != "user" or (_is_retired(one) and not is_quoted) for one in changes)
        if is_unfounded and fact.provisional and not fact.pinned:
            was_true = any(one.get("status") == "outdated" for one in changes)
            _end(change, fact, None if was_true else fact.spans[-1][0])
        elif fact.file == MEMORY and (project := changes[0].get("project")) is not None:
            change.move(fact.id, project, project or None)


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
