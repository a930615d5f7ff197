"""A fact, as the events have left it."""

import re
from dataclasses import dataclass, field
from typing import Literal

from memctl.records.shapes import Actor, Evidence

MEMORY, USER, SOUL = "memory/MEMORY.md", "USER.md", "SOUL.md"
DOCUMENTS = (SOUL, USER, MEMORY)
DEFAULT_IMPORTANCE = 5
KINDS = ("identity", "preference", "configuration", "decision", "event", "fact")

_NESTED = re.compile(r"\n\s*(?:[-*+] |\d+[.)] |<!--|```|~~~)")

Status = Literal["live", "evicted", "superseded", "retracted"]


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
    entry: str | None = None
    body: str | None = None  # Only a skill has one.
    status: Status = "live"
    spans: list[tuple[str, str | None]] = field(default_factory=list)  # From when until when it held.
    successor: str | None = None
    rival_successors: list[str] = field(default_factory=list)  # Other machines' corrections of it.
    pinned: bool = False
    protected: bool = False  # Written by hand, or found by `init`.
    provisional: bool = False  # Kept by a rule, until a model has dreamed its entry.
    uses: int = 0
    uses_while_evicted: int = 0
    attention: float = 0.0

    @property
    def is_skill(self) -> bool:
        return self.body is not None

    @property
    def head(self) -> str:
        """Its own words, without the sub-items, comments and code that the user has nested under them."""
        return _NESTED.split(self.text, maxsplit=1)[0].rstrip()

    @property
    def ended(self) -> str | None:
        return self.spans[-1][1] if self.spans else None
