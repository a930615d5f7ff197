"""The part of the memory that a reader may be shown.

Every item has one audience: its project or, if it has none, everywhere. Every way out of memory asks `Scope.shows`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Self

from memctl.base.errors import UsageError
from memctl.index.passages import DocumentRow, Passage
from memctl.index.schema import FACT, PROSE, SKILL
from memctl.records.facts import Fact
from memctl.records.times import Day, day_of, parse_day


@dataclass(frozen=True)
class Scope:
    """Where a reader is, and the filters of its search or pack. Being in no project is a scope of its own."""

    project: str | None = None
    since: date | None = None
    until: date | None = None
    as_of: date | None = None
    tags: tuple[str, ...] = ()  # Only facts have tags. Any one of these will do.
    own_chats: tuple[str, ...] = ()  # The reader has their words already: its own chat, and one it was forked from.
    branch: str | None = None
    top: str | None = None  # The reader's working tree.
    parents: tuple[str, ...] = ()  # For a submodule, the projects around it.
    aliases: Mapping[str, str] = field(default_factory=dict, compare=False)  # For names that are not from the index.
    every_project: bool = False  # Only for a person who asks, and names no project.

    @classmethod
    def of(cls, project: str | None, since: Day, until: Day, as_of: Day, tags: Iterable[str] | None) -> Self:
        """Make a scope from filters as a person gives them, who sees every project unless they name one."""
        days = parse_day(since, "--since"), parse_day(until, "--until"), parse_day(as_of, "--as-of")
        if days[0] and days[1] and days[0] > days[1]:
            raise UsageError(f"--since {days[0]} is after --until {days[1]}.", fix="Swap them.")
        return cls(project, *days, tuple(tags or ()), every_project=not project)

    @property
    def last_day(self) -> date | None:
        return min(filter(None, (self.until, self.as_of)), default=None)

    def shows(self, project: str | None, kind: str = FACT) -> bool:
        """Say whether an item of a project, or of none, may be shown here. `kind` is its kind of thread.

        A submodule is also shown its parents' facts, notes and skills, but not their chats.
        """
        if not project or self.owns(project):
            return True
        return kind in (FACT, PROSE, SKILL) and self._key(project) in map(str.casefold, self.parents)

    def owns(self, project: str | None) -> bool:
        """Say whether a project is the reader's own. A chat of no project needs a query to be shown in one."""
        return self.every_project or project == self.project or self._key(project) == (self.project or "").casefold()

    def _key(self, project: str | None) -> str:
        name = (project or "").casefold()
        return next((to.casefold() for alias, to in self.aliases.items() if alias.casefold() == name), name)

    def admits(self, passage: Passage, row: DocumentRow | None) -> bool:
        """Say whether a passage passes every filter."""
        fact = row.fact if row else None
        tagged = not self.tags or bool(fact and {*map(str.casefold, self.tags)} & {*map(str.casefold, fact.tags)})
        if passage.kind in (PROSE, SKILL):
            return tagged and not (self.since or self.until) and self.shows(passage.project, passage.kind)
        day = passage.day
        in_time = (not self.since or day >= str(self.since)) and (not self.until or day <= str(self.until))
        return tagged and in_time and self.knows(passage, row)

    def knows(self, passage: Passage, row: DocumentRow | None) -> bool:
        """Say whether a passage passes the filters that also bind the working set: project and `as_of`."""
        if not self.shows(passage.project, passage.kind):
            return False
        if not self.as_of:
            return passage.thread not in self.own_chats
        said = row.fact.spans[0][0] if row and row.fact and row.fact.spans else passage.at
        return day_of(said) <= self.as_of and passage.thread not in self.own_chats

    def holds(self, fact: Fact) -> bool:
        """Say whether a fact is true now or, with `as_of`, was at the end of that day."""
        if not self.as_of:
            return fact.status in ("live", "evicted")
        day = self.as_of
        return any(day_of(start) <= day and (not end or day < day_of(end)) for start, end in fact.spans)


EVERYTHING = Scope(every_project=True)
