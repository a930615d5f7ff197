"""A fact as the events have left it, how much it matters on a given day, and the tiers that label it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, TypedDict

from memctl.language.rules import is_standing
from memctl.records.times import day_of, instant
from memctl.records.types import Actor, Evidence

MEMORY, USER, SOUL = "memory/MEMORY.md", "USER.md", "SOUL.md"
DOCUMENTS = (SOUL, USER, MEMORY)
DEFAULT_IMPORTANCE = 5
REPLACED_MESSAGE = "message"  # The kind of a fact that only stands for a message which `remember` replaced.
PERSONAL = "personal"  # A tag.
KINDS = ("identity", "preference", "configuration", "decision", "event", "fact")

_NESTED = re.compile(r"\n\s*(?:[-*+] |\d+[.)] |<!--|```|~~~)")

FactStatus = Literal["live", "evicted", "superseded", "retracted"]


class FollowedFile(TypedDict, total=False):
    """A file that has a fact, and is read again when it changes."""

    path: str  # Within the project, where it lies in that.
    project: str  # Empty if it holds everywhere.
    heading: str  # A hash of the one that the fact stands under there.
    agents: list[str]  # Those that load the file themselves.


@dataclass
class Fact:
    id: str
    file: str
    text: str
    said: str  # When it was last said.
    active: str  # When it was added, or last used or matched by a query.
    by: Actor = "user"
    change: str = ""
    section: str = ""
    kind: str = "fact"
    importance: int = DEFAULT_IMPORTANCE
    tags: list[str] = field(default_factory=list)
    project: str | None = None
    evidence: list[Evidence] = field(default_factory=list)
    repeats: list[Evidence] = field(default_factory=list)  # The latest words with which it was said again.
    entry: str | None = None
    source: str | None = None  # The file that it was read from.
    files: list[FollowedFile] | None = None  # Those that have it now. None if no file was ever followed for it.
    body: str | None = None  # Only a skill has one.
    until: str | None = None  # The last day on which it holds, if it was said to end.
    status: FactStatus = "live"
    spans: list[tuple[str, str | None]] = field(default_factory=list)  # From when until when it held.
    successor: str | None = None
    rival_successors: list[str] = field(default_factory=list)  # Other machines' corrections of it.
    pinned: bool = False
    protected: bool = False  # Written by hand, or found by `init`.
    provisional: bool = False  # Kept by a rule, until a model has dreamed its entry.
    uses: int = 0
    uses_while_evicted: int = 0
    attention: float = 0.0
    repository: str | None = None  # What other machines know its project by.

    @property
    def is_skill(self) -> bool:
        return self.body is not None

    @property
    def head(self) -> str:
        """Its own words, without the sub-items, comments and code that the user has nested under them."""
        return head_of(self.text)

    @property
    def is_retired(self) -> bool:
        """It ended only because its files no longer have it, so it returns when they do."""
        return self.status == "superseded" and self.files == [] and bool(self.source) and not self.successor

    @property
    def is_instruction(self) -> bool:
        """It is a line of the user's own followed file, and not an agent's note."""
        return bool(self.files) and self.by == "user"

    @property
    def ended(self) -> str | None:
        return self.spans[-1][1] if self.spans else None


Tier = Literal["working", "hot", "warm", "cold"]

HOT_FACTS = 100
_DECAY_DAYS, _DECAY = 30, 0.9
_RECENCY_HALF_LIFE_DAYS = 30
_FADED_AFTER_DAYS = 90
_USES_TO_RETURN = 3
EVERGREEN_IMPORTANCE = 8
_EVERGREEN_KINDS = {"identity", "preference", "configuration"}


def head_of(text: str) -> str:
    """Cut a line's text before what is nested under it."""
    return _NESTED.split(text, maxsplit=1)[0].rstrip()


def is_loaded_by(fact: Fact, agent: str, project: str | None) -> bool:
    """Say whether an agent that works in a project reads a file with this fact by itself."""
    projects = ("", (project or "").casefold())
    return any(
        agent in one.get("agents", []) and one.get("project", "").casefold() in projects for one in fact.files or []
    )


def is_evergreen(fact: Fact) -> bool:
    """Say whether a fact is too important or too lasting to fade."""
    if fact.by == "agent" and not fact.evidence:  # An agent may be repeating what a web page told it.
        return False
    if fact.importance >= EVERGREEN_IMPORTANCE or fact.kind in _EVERGREEN_KINDS:
        return True
    # A rule may be in bold and, in an instruction file, may be the lead-in of a list.
    lead_in = fact.section.rpartition("> ")[2] if fact.is_instruction else ""
    return any(is_standing(text.replace("*", "")) for text in (fact.text, lead_in) if text)


def is_working(fact: Fact) -> bool:
    """Whether it belongs in every pack (of its project, if it has one)."""
    return fact.status == "live" and (fact.pinned or fact.file != MEMORY or is_evergreen(fact))


def is_personal(fact: Fact) -> bool:
    """Whether it is about the user, and so is never written into a file that is shared."""
    return fact.file != MEMORY or fact.kind == "identity" or PERSONAL in map(str.casefold, fact.tags)


def is_evictable(fact: Fact) -> bool:
    """Say whether dream may take a fact out of its file to make room."""
    return fact.status == "live" and not (fact.protected or fact.is_instruction or is_working(fact))


def is_due_back(fact: Fact) -> bool:
    """Say whether an evicted fact has been used often enough to return."""
    return fact.status == "evicted" and not fact.provisional and fact.uses_while_evicted > _USES_TO_RETURN


def has_expired(fact: Fact, today: date) -> bool:
    """Whether the last day on which it was said to hold is over. A pin keeps it."""
    return fact.until is not None and fact.until < today.isoformat() and not fact.pinned


def has_faded(fact: Fact, today: date) -> bool:
    """Say whether a fact has been idle for so long that it is evicted."""
    return is_evictable(fact) and importance_on(fact, today) <= 1 and idle_days(fact, today) >= _FADED_AFTER_DAYS


def idle_days(fact: Fact, today: date) -> int:
    """Count the days since a fact was added, used or matched."""
    return max(0, (today - day_of(fact.active)).days)


def importance_on(fact: Fact, today: date) -> float:
    """Work out a fact's importance on a day, after its decay."""
    if fact.protected or is_working(fact):
        return fact.importance
    periods = max(0, idle_days(fact, today) - _DECAY_DAYS) / _DECAY_DAYS
    return max(1.0, float(fact.importance * _DECAY**periods))


def strength(fact: Fact, today: date) -> float:
    """Rate a fact from 0 to 1 by its importance, attention, recency and uses."""
    recency = float(0.5 ** (idle_days(fact, today) / _RECENCY_HALF_LIFE_DAYS))
    return 0.4 * importance_on(fact, today) / 10 + 0.3 * fact.attention + 0.2 * recency + 0.1 * min(1, fact.uses / 10)


def strongest_first(facts: Iterable[Fact], today: date) -> list[Fact]:
    """Sort facts by their strength."""
    return sorted(facts, key=lambda fact: (-strength(fact, today), -instant(fact.said), fact.id))


def tiers(facts: list[Fact], today: date) -> dict[str, Tier]:
    """The tier of each fact, by id."""
    labels: dict[str, Tier] = {fact.id: "working" if is_working(fact) else "cold" for fact in facts}
    others = [fact for fact in facts if fact.status == "live" and labels[fact.id] != "working"]
    for rank, fact in enumerate(strongest_first(others, today)):
        labels[fact.id] = "hot" if rank < HOT_FACTS else "warm"
    return labels
