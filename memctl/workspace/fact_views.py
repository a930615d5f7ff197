"""Facts as reports show them."""

from typing import TypedDict

from memctl.records.facts import Fact, FactStatus
from memctl.records.types import Actor, Evidence
from memctl.workspace.change import Change


class FactView(TypedDict):
    id: str
    text: str
    file: str
    section: str
    status: FactStatus
    kind: str
    importance: int
    tags: list[str]
    project: str | None
    pinned: bool
    by: Actor
    since: str  # Between these times it held.
    until: str | None  # When it was replaced or deleted: `Fact.ended`, and not `Fact.until`. The key is released.
    evidence: list[Evidence]


class FactsChanged(TypedDict):
    change: str | None  # None if nothing had to change, or in a dry run.
    added: list[FactView]
    removed: list[FactView]


def view(fact: Fact) -> FactView:
    """Describe a fact for a report."""
    return {
        "id": fact.id,
        "text": fact.text,
        "file": fact.file,
        "section": fact.section,
        "status": fact.status,
        "kind": fact.kind,
        "importance": fact.importance,
        "tags": fact.tags,
        "project": fact.project,
        "pinned": fact.pinned,
        "by": fact.by,
        "since": fact.spans[-1][0],
        "until": fact.ended,
        "evidence": fact.evidence,
    }


def facts_changed(change: Change) -> FactsChanged:
    """List the facts that a change added and removed, for a report."""
    return {
        "change": change.committed_id,
        "added": [view(fact) for fact in change.added()],
        "removed": [view(fact) for fact in change.removed()],
    }
