"""Choosing what goes into a pack, in order of priority."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from memctl.base.text import normalise
from memctl.index.passages import MEDIA, SECTION, DocumentRow, Passage
from memctl.index.reading import IndexReader, StoredHint
from memctl.index.schema import CHAT, DIGEST, ENTRY, EXTRACT, FACT, PROSE, RECAP, SKILL
from memctl.index.scope import Scope
from memctl.language.stems import root
from memctl.language.triggers import split_triggers
from memctl.language.words import is_content, words
from memctl.packing.budget import SMALLEST_CUT, PackBudget, Size
from memctl.packing.costs import shortened
from memctl.packing.options import PackOptions, Priority
from memctl.packing.render import PackItem
from memctl.packing.sections import Section
from memctl.records.facts import (
    EVERGREEN_IMPORTANCE,
    HOT_FACTS,
    Fact,
    has_expired,
    is_loaded_by,
    is_personal,
    is_working,
    strongest_first,
)
from memctl.records.times import instant

if TYPE_CHECKING:
    from memctl.ranking.match import Match

_COMPANIONS, _SKILLS_SHARE, _RECENT_SHARE = 5, 0.1, 0.4
_SMALLEST_ITEM = 8  # With fewer tokens left than this, the pack is full.
_BATCH, _MOST_RECENT = 64, 20_000
_NOTHING = Size()


class Candidate(NamedTuple):
    """Passages of one record that would like a place."""

    item: PackItem
    passages: list[Passage]
    score: float | None = None


class Selector:
    """Offers records to a pack's budget, and remembers those that did not fit."""

    def __init__(
        self, reader: IndexReader, budget: PackBudget, scope: Scope, options: PackOptions, today: date
    ) -> None:
        self._reader, self.budget, self._scope, self._options, self._today = reader, budget, scope, options, today
        self._excluded = frozenset(options.exclude)
        self.gone_files: Callable[[Fact], list[str]] = lambda fact: []  # Set where git may be asked.
        self.missed: dict[str, tuple[Priority, Candidate]] = {}

    def add_working_set(
        self, included: list[str], matches: "list[Match]", share: float, *, learned: bool = True
    ) -> None:
        """Add the pinned and included items, and then the working set, until they take a share of the pack.

        Without `learned`, it leaves out what `add_learned` adds.
        """
        working = {} if self._options.only_relevant else self._reader.working_set()
        rows = {key: row for key, row in working.items() if self._holds(row) and not row.waits_for_trigger}
        pinned = [key for key, row in rows.items() if row.fact and row.fact.pinned]
        self._take([*self._records(pinned, looser=True), *self._records(included, checked=False)], "pinned", cut=True)
        relevance = {match.passage.id: match.score for match in reversed(matches)}
        facts = strongest_first((row.fact for row in rows.values() if row.fact), self._today)
        ids = [key for key, row in rows.items() if not row.fact]
        ids += [fact.id for fact in facts if learned or not _is_learned(fact)]
        ids.sort(key=lambda key: -relevance.get(key, 0))
        spare = self.budget.room.minus(self.share(share))
        self._take(self._records(ids, looser=True), "working", Size(*(max(0, part) for part in spare)))

    @cached_property
    def _other_lines(self) -> dict[str, DocumentRow]:
        return self._reader.other_rows(FACT, PROSE)

    def add_learned(self, spare: Size) -> None:
        """Add the strongest of a project's lines that a model wrote, whatever their tier."""
        rows = self._reader.working_set() | self._other_lines
        facts = (row.fact for row in rows.values() if row.fact and _is_in_its_file(row) and not row.waits_for_trigger)
        strongest = strongest_first(filter(_is_learned, facts), self._today)
        for candidate in self._records(fact.id for fact in strongest):
            is_always_given = candidate.item.row and candidate.item.row.fact and is_working(candidate.item.row.fact)
            self._take([candidate], "working" if is_always_given else "hot", spare)

    def add_matches(self, matches: "list[Match]", spare: Size = _NOTHING, *, cut: bool = True) -> None:
        """Add what matches the query, leaving `spare` free."""
        self._take(self._matching(matches), "query", spare, cut=cut)

    def add_companions(self) -> None:
        """Add what has often been used together with what is packed."""
        wanted = [key for key, placed in self.budget.placed.items() if placed.claim in ("pinned", "query")]
        self._take(self._records(self._reader.companions(wanted, _COMPANIONS)), "companion")

    def add_summary(self, entry: str) -> None:
        """Add a stored summary of what did not fit."""
        self._take(self._records([entry], checked=False), "summary", cut=True)

    def add_sections(
        self, sections: Iterable[Section], claim: Priority, spare: Size = _NOTHING, *, cut: bool = True
    ) -> None:
        """Add recaps or hints, line by line, for as long as they fit."""
        candidates = (Candidate(PackItem(lines[0], None, heading), lines) for heading, lines in sections)
        self._take(candidates, claim, spare, cut=cut, in_a_row=cut)

    def add_lines(self, ids: Iterable[str]) -> None:
        """Add the lines that a moment has triggered, without the triggers, which have done their job."""
        for candidate in self._records(dict.fromkeys(ids), looser=True):
            *first, last = candidate.passages
            said = last._replace(text=split_triggers(last.text)[0])
            self._take([candidate._replace(passages=[*first, said])], "query")

    def add_triggered(self) -> None:
        """Add the lines that have a trigger, unless the reader's hooks will bring them."""
        if not self._options.has_tool_hooks:
            rows = self._reader.working_set() | self._other_lines
            waiting = (id for id, row in rows.items() if row.waits_for_trigger and _is_in_its_file(row))
            self._take(self._records(waiting), "hot")

    def add_together(self, passages: list[Passage], score: float | None) -> bool:
        """Add all of some passages of chats, less those that the reader has had, or else none."""
        new = (one for one in passages if self._is_current(one) and not self._repeats(one))
        return self.budget.add_all([(PackItem(one, None, None), one) for one in new], "query", score)

    def add_hot_facts(self, spare: Size) -> None:
        """Add the strongest facts that are outside the working set."""
        self._take(self._records(self._hot_facts()), "hot", spare)

    def add_background(self, *, history: bool = True) -> None:
        """Add hot facts, recent history and skills. Each first leaves room for those after it, then takes the rest."""
        if self._is_full():
            return
        room = self.budget.room
        facts, recent = self._hot_facts(), self._recent() if history else []
        skills = list(self._reader.other_rows(SKILL))
        for shares in ((_RECENT_SHARE + _SKILLS_SHARE, _SKILLS_SHARE), (0, 0)):
            for_history, for_skills = (Size(*(int(part * share) for part in room)) for share in shares)
            self._take(self._records(facts), "hot", for_history)
            own = (one for one in self._records(recent) if self._scope.owns(one.item.first.project))
            self._take(_distinct(own), "recent", for_skills, in_a_row=True)
            self._take(self._records(skills), "skill")

    def left_over(self, matches: "list[Match]") -> list[Passage]:
        """List what matched the query and is not packed, best first."""
        direct = [match for match in matches if match.direct and match.passage.kind not in (PROSE, SKILL)]
        current = (match.passage for match in direct if self._holds(match.row) and self._is_current(match.passage))
        left = [passage for passage in current if passage.is_text and not self.budget.has(passage)]
        outdated = self._reader.outdated_entries(passage.id for passage in left if passage.kind != CHAT)
        return [passage for passage in left if passage.id not in outdated]

    def has_said(self, hint: StoredHint) -> bool:
        """Say whether the reader has had a hint, or a line that rests on the same words."""
        if hint.id in self._had:
            return True
        return any(_covers(fact, hint) for fact in self._known_facts())

    def share(self, fraction: float) -> Size:
        """Work out a fraction of the pack's limits."""
        return Size(*(int(part * fraction) for part in self.budget.limit))

    @cached_property
    def _had(self) -> dict[str, DocumentRow | None]:
        """The records that earlier packs gave to the reader."""
        ids = [handle.rpartition(":")[0] for handle in self._excluded]
        return {**dict.fromkeys(ids), **self._reader.rows(ids)}

    def _known_facts(self) -> list[Fact]:
        rows = [*self._had.values(), *(placed.item.row for placed in self.budget.placed.values())]
        return [row.fact for row in rows if row and row.fact]

    def _repeats(self, passage: Passage) -> bool:
        """Say whether the reader has a passage, or a fact that says no less."""
        if self.budget.has(passage) or passage.handle in self._excluded:
            return True
        text = normalise(passage.text)
        return passage.role == "user" and any(text in normalise(fact.text) for fact in self._known_facts())

    def _hot_facts(self) -> list[str]:
        rows = {id: row for id, row in self._other_lines.items() if not row.waits_for_trigger}
        facts = [row.fact for row in rows.values() if row.fact and self._holds(row)]
        hot = strongest_first((fact for fact in facts if self._scope.as_of or fact.status == "live"), self._today)
        admitted = (candidate.item.first.id for candidate in self._records(fact.id for fact in hot))
        return [*islice(admitted, HOT_FACTS), *(key for key, row in rows.items() if not row.fact)]

    def _recent(self) -> list[str]:
        """List the newest entries, or messages if there are none, less those that repeat a packed or deleted line."""
        limit = min(_MOST_RECENT, 10 + self.budget.room.tokens // 20)
        ids = self._reader.latest_records((ENTRY, EXTRACT, DIGEST), self._scope, limit)
        sources = self._reader.sources_of(ids)
        outdated = self._reader.outdated_entries(ids)
        recapped = {placed.item.first.id for placed in self.budget.placed.values() if placed.item.first.kind == RECAP}
        chats = (*recapped, *self._scope.own_chats)
        told = {*self.budget.placed, *(message for chat in chats for message in self._reader.ids_in(chat))}
        fresh = [entry for entry in ids if entry not in outdated and told.isdisjoint(sources.get(entry, ()))]
        return fresh if ids else self._reader.latest_records((CHAT,), self._scope, limit)

    def _holds(self, row: DocumentRow | None) -> bool:
        """Say whether a row is true, and is not in a file that the reader loads. A fact may be past its last day."""
        if not row or not row.fact:
            return not (row and row.procedure and self._scope.as_of)
        if (
            self._options.agent
            and not row.fact.pinned
            and is_loaded_by(row.fact, self._options.agent, self._scope.project)
        ):
            return False
        return self._scope.holds(row.fact) and not has_expired(row.fact, self._today) and not row.unfilled

    def _procedure_of(self, row: DocumentRow | None) -> str:
        """Find the numbered list to pack in place of a step. It has no tags and no time, so filters get the step."""
        is_filtered = self._scope.tags or self._scope.since or self._scope.last_day
        return row.procedure if row and not is_filtered and self._holds(row) else ""

    def _is_current(self, passage: Passage) -> bool:
        """Say whether a passage is still true or, with `as_of`, was on that day."""
        as_of = self._scope.as_of
        return not passage.ended or bool(as_of and as_of < datetime.fromisoformat(passage.ended).astimezone().date())

    def _successor(self, match: "Match") -> str | None:
        """Find the line that now stands in place of a matched fact that was corrected."""
        fact, seen = match.row.fact if match.row else None, set()
        while fact and fact.successor and fact.id not in seen and not self._scope.holds(fact):
            seen.add(fact.id)
            row = self._reader.rows([fact.successor]).get(fact.successor)
            fact = row.fact if row else None
        return fact.id if fact and match.strong else None

    def _matching(self, matches: "list[Match]") -> Iterator[Candidate]:
        """Turn matches into candidates. A message is packed passage by passage, and anything else whole."""
        successors = {match.passage.id: self._successor(match) for match in matches if not self._holds(match.row)}
        successors |= {match.passage.id: steps for match in matches if (steps := self._procedure_of(match.row))}
        others = [match.passage.id for match in matches if match.passage.kind != CHAT]
        outdated = set() if self._scope.as_of else self._reader.outdated_entries(others)
        wanted = (id for other in others if (id := successors.get(other, other)) and id not in outdated)
        whole = {candidate.item.first.id: candidate for candidate in self._records(wanted)}
        for match in matches:
            passage = match.passage
            if passage.id in successors:
                if successor := whole.get(successors[passage.id] or ""):
                    yield successor._replace(score=match.score)
            elif not self._is_current(passage):
                continue
            elif passage.kind == CHAT or (
                passage.id in whole and len(whole[passage.id].passages) > 2 and passage.is_text
            ):
                item = whole[passage.id].item if passage.id in whole else PackItem(passage, None, None)
                yield Candidate(item, [passage], match.score)
            elif passage.id in whole:
                yield whole[passage.id]._replace(score=match.score)

    def _records(self, ids: Iterable[str], *, looser: bool = False, checked: bool = True) -> Iterator[Candidate]:
        """Read whole records, a few at a time, since most are never needed."""
        admits, pending = self._scope.knows if looser else self._scope.admits, iter(ids)
        while batch := list(islice(pending, _BATCH)):
            rows = self._reader.rows(batch)
            if any(map(self._procedure_of, rows.values())):
                rows = self._reader.rows(batch := [self._procedure_of(rows.get(id)) or id for id in batch])
            for key, passages in self._reader.passages_of(batch).items():
                row = rows.get(key)
                shown = [one for one in passages if one.is_text and (not checked or self._is_current(one))]
                if shown and (not checked or (admits(shown[0], row) and self._holds(row))):
                    section = next((passage for passage in passages if passage.form == SECTION), None)
                    gone = self.gone_files(row.fact) if row and row.fact else []
                    yield Candidate(PackItem(shown[0], row, section, ", ".join(gone)), shown)

    def _take(
        self,
        candidates: Iterable[Candidate],
        claim: Priority,
        spare: Size = _NOTHING,
        *,
        cut: bool = False,
        in_a_row: bool = False,
    ) -> None:
        for candidate in filter(self._is_wanted, candidates):
            if not self._place(candidate, claim, spare, cut):
                self.missed.setdefault(candidate.item.first.id, (claim, candidate))
                if in_a_row and self.budget.room.minus(spare).tokens < 4 * SMALLEST_CUT:
                    return

    def _is_wanted(self, candidate: Candidate) -> bool:
        """Apply `facts_only`, which with a project also leaves out what is personal or belongs to none."""
        row, project = candidate.item.row, self._scope.project
        if not self._options.facts_only:
            return True
        if not row or not (row.fact or row.procedure):
            return False
        return not project or bool(candidate.item.first.project and not (row.fact and is_personal(row.fact)))

    def _place(self, candidate: Candidate, claim: Priority, spare: Size, cut: bool) -> bool:
        for passage in self._capped(candidate):
            if self.budget.has(passage) or passage.handle in self._excluded:
                continue
            placing = (candidate.item, passage, claim, candidate.score, spare)
            if not self.budget.add(*placing):
                if cut:
                    self.budget.add_cut(*placing)
                return False
        return True

    def _capped(self, candidate: Candidate) -> Iterator[Passage]:
        """Cut a candidate's passages to the length that one item may have."""
        if (left := self._options.max_item_chars) is None:
            yield from candidate.passages
            return
        placed = self.budget.placed.get(candidate.item.first.id)
        left -= (
            sum(len(passage.text) for passage in placed.passages.values() if passage.form not in MEDIA) if placed else 0
        )
        for passage in candidate.passages:
            if passage.form in MEDIA or len(passage.text) <= left:
                left -= len(passage.text) * (passage.form not in MEDIA)
                yield passage
            elif left > 1:
                yield shortened(passage, left - 1)
                left = 0

    def _is_full(self) -> bool:
        return min(self.budget.room) < _SMALLEST_ITEM


def _is_learned(fact: Fact) -> bool:
    """Say whether a line is one of the many that dream draws from a project's chats, and no harm comes without it."""
    return fact.by == "model" and bool(fact.project) and fact.importance < EVERGREEN_IMPORTANCE and not fact.pinned


@lru_cache(maxsize=1000)
def _roots_of(text: str) -> set[str]:
    """Collect the roots of a text's words. Loading a stemmer would take a fifth of a briefing's time."""
    return {root(word) for word in words(text) if is_content(word)}


def _covers(fact: Fact, hint: StoredHint) -> bool:
    """Say whether a line rests on one of a pitfall's failures, or says what a hint quotes."""
    quotes = [normalise(one["quote"]) for one in (*fact.evidence, *fact.repeats) if one["id"] in hint.sources]
    if hint.kind in ("pitfall", "command"):
        return hint.kind == "pitfall" and bool(quotes)
    sentence = normalise(hint.text.partition('"')[2].rpartition('"')[0])
    # A habit is asked for in much the same words each time. What was said after the line may be a change of mind.
    if instant(hint.at) <= instant(fact.said) and set() < _roots_of(sentence) <= _roots_of(fact.text):
        return True
    # A few words of a long sentence may leave out another direction that it gives.
    return any(sentence in quote or (quote in sentence and 2 * len(quote) >= len(sentence)) for quote in quotes)


def _is_in_its_file(row: DocumentRow) -> bool:
    return not row.fact or row.fact.status == "live"


def _distinct(candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """Drop repeated entries, which two runs of one prompt leave. A message may repeat, as "ok" does."""
    first: dict[str, str] = {}
    for candidate in candidates:
        head, text = candidate.item.first, "".join(passage.text for passage in candidate.passages)
        if head.kind == CHAT or first.setdefault(text, head.id) == head.id:
            yield candidate
