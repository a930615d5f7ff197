"""One pack, from the query to the report."""

import logging
from datetime import date
from typing import TYPE_CHECKING

from memctl.base.text import plural, shorten
from memctl.index.passages import Passage
from memctl.index.reading import IndexReader
from memctl.index.schema import PROSE, SKILL
from memctl.index.scope import EVERYTHING, Scope
from memctl.packing.budget import PackBudget, Size
from memctl.packing.options import Pack, PackedItem, PackOptions, Priority
from memctl.packing.order import by_value_per_token
from memctl.packing.render import PackItem
from memctl.packing.select import Selector
from memctl.ranking.match import Match
from memctl.ranking.query import Query, parse
from memctl.ranking.rank import rank
from memctl.ranking.relevance import useful_matches
from memctl.records.ids import short
from memctl.records.lookup import one_id
from memctl.store import Store
from memctl.workspace.activity import note

if TYPE_CHECKING:
    from memctl.llm import Model
    from memctl.packing.recap import Recaps

log = logging.getLogger(__name__)

_LEAST_DEPTH, _LEAST_DEPTH_OF_CLEAR_ANSWERS, _TOKENS_PER_CANDIDATE = 200, 80, 20
_SUMMARY_SHARE, _LONGEST_SUMMARY = 0.25, 280
_WORKING_SHARE, _WORKING_SHARE_BESIDE_RECAPS, _EARLIER_CHATS_SHARE = 1 / 3, 0.7, 0.25
_MISSES_REPORTED, _PREVIEW = 10, 120
_DEFAULTS = PackOptions()


def pack(
    store: Store,
    query: str = "",
    options: PackOptions = _DEFAULTS,
    scope: Scope = EVERYTHING,
    *,
    summarize_with: "Model | None" = None,
) -> Pack:
    """Make a pack or, with no query, a briefing. A model is called only to summarize what matched and did not fit."""
    job = _Job(store, query, options, scope)
    selector = store.index.read(job.fill)
    problems: list[str] = []
    if summarize_with and any(claim == "query" for claim, _ in selector.missed.values()):
        selector, problems = _summarized(job, selector, summarize_with)
    if not store.dry_run:
        note(store.workspace, "matched", job.matched_facts(selector), store.now())
    _warn_of_losses(selector, briefing=not query.strip())
    return _report(selector, problems)


class _Job:
    """One request for a pack. It is filled again if a summary needs room."""

    def __init__(self, store: Store, query: str, options: PackOptions, scope: Scope) -> None:
        self.store, self.query, self.options, self.scope = store, query, options, scope
        self.budget = store.workspace.settings.pack_budget if options.budget is None else options.budget
        self.today: date = scope.as_of or store.now().date()
        self.included = [one_id(prefix, store.index.resolve(prefix.lower())) for prefix in options.include]
        self.matches: list[Match] = []

    def fill(self, reader: IndexReader, *, for_summary: bool = False, summary: str | None = None) -> Selector:
        """Select the pack's contents."""
        budget = PackBudget(self.budget, self.options, mixes_projects=self.scope.every_project)
        selector = Selector(reader, budget, self.scope, self.options, self.today)
        if not self.query.strip():
            self._brief(reader, selector)
            return selector
        query = parse(self.query, self.today)
        recaps = list(self._recaps(reader).of_time(query.periods)) if query.is_about_time else []
        self.matches = [] if recaps and self.options.only_relevant else self._rank(reader, query)
        selector.add_working_set(self.included, self.matches, _WORKING_SHARE)
        selector.add_recaps(recaps, "query")
        spare = selector.share(min(_SUMMARY_SHARE, _LONGEST_SUMMARY / max(1, self.budget))) if for_summary else Size()
        selector.add_matches(self.matches, spare)
        if summary:
            selector.add_summary(summary)
        elif not for_summary and not self.options.only_relevant:
            selector.add_companions()
            selector.add_background()
        return selector

    def matched_facts(self, selector: Selector) -> list[str]:
        """List the packed facts that the query matched. Merely being packed must not strengthen a fact."""
        found = (match.passage.id for match in self.matches if match.strong and match.row and match.row.fact)
        return [fact for fact in dict.fromkeys(found) if fact in selector.budget.placed]

    def _brief(self, reader: IndexReader, selector: Selector) -> None:
        """Add the rules and facts, where the work stopped, and what came before. A project's briefing stops there."""
        if self.options.only_relevant:
            selector.add_working_set(self.included, [], 0)
            return
        recaps = self._recaps(reader)
        chats = [] if self.options.facts_only else list(recaps.of_latest())
        if chats:
            selector.add_working_set(self.included, [], _WORKING_SHARE_BESIDE_RECAPS)
            selector.add_recaps(chats[:1], "recent")
        selector.add_working_set(self.included, [], 1)
        selector.add_recaps(recaps.of_waiting(self.today), "recent")
        selector.add_companions()
        if chats:
            selector.add_hot_facts(spare=selector.share(_EARLIER_CHATS_SHARE))
            selector.add_recaps([*recaps.of_commands(), *chats[1:], *recaps.of_directions(selector.quoted())], "recent")
        selector.add_background(history=not self.scope.project)

    def _recaps(self, reader: IndexReader) -> "Recaps":
        from memctl.packing.recap import Recaps

        return Recaps(self.store.index, reader, self.scope)

    def _rank(self, reader: IndexReader, query: Query) -> list[Match]:
        least = _LEAST_DEPTH_OF_CLEAR_ANSWERS if self.options.only_relevant else _LEAST_DEPTH
        depth = max(least, self.budget // _TOKENS_PER_CANDIDATE) + min(least, len(self.options.exclude) // 4)
        ranking = rank(reader, query, self.scope, self.today, depth, self.store.index.embedding_model)
        matches = ranking.matches
        if self.options.only_relevant:
            matches = useful_matches(ranking, self.scope, self.options.exclude)
        return by_value_per_token(reader, matches, ranking.matches, self.scope)


def _summarized(job: _Job, plain: Selector, model: "Model") -> tuple[Selector, list[str]]:
    from memctl.llm import ModelError
    from memctl.packing.summary import summarize

    trial = job.store.index.read(lambda reader: job.fill(reader, for_summary=True))
    try:
        summary = summarize(job.store, model, job.query, trial.left_over(job.matches), trial.budget.room.tokens)
    except ModelError as error:
        return plain, [f"The pack has no summary. {error.with_fix}"]
    if not summary:
        return plain, []
    return job.store.index.read(lambda reader: job.fill(reader, for_summary=True, summary=summary)), []


def _warn_of_losses(selector: Selector, *, briefing: bool) -> None:
    placed = selector.budget.placed
    # The query may have brought in what the working set's share had no room for.
    claims = [claim for key, (claim, _) in selector.missed.items() if key not in placed or placed[key].claim == claim]
    if count := claims.count("pinned"):
        log.warning("The budget is too small for %s.", plural(count, "pinned or included item"))
    if count := claims.count("working"):
        share = "the budget" if briefing else "its third of the budget"
        log.warning("The working set is larger than %s: %s left out.", share, plural(count, "item"))


def _report(selector: Selector, problems: list[str]) -> Pack:
    budget = selector.budget
    missed = {key: miss for key, miss in selector.missed.items() if key not in budget.placed}
    text = budget.render([short(key) for key in missed], len(missed))
    items, keys = [], []
    for placed in budget.placed.values():
        pieces = placed.pieces()
        cut = any(piece.starts_late or piece.stops_short for piece in pieces)
        items.append(_described(placed.item, placed.claim, placed.score, placed.tokens, pieces[0].passage, cut))
        keys += [piece.passage.handle for piece in pieces]
    near = [
        _described(
            candidate.item,
            claim,
            candidate.score,
            sum(part.tokens for part in candidate.passages),
            candidate.passages[0],
            False,
        )
        for claim, candidate in list(missed.values())[:_MISSES_REPORTED]
    ]
    return Pack(
        text=text.text, budget=budget.budget, tokens=text.tokens, items=items, missed=near, keys=keys, problems=problems
    )


def _described(
    item: PackItem, claim: Priority, score: float | None, tokens: int, shown: Passage, cut: bool
) -> PackedItem:
    return PackedItem(
        id=shown.id,
        kind=item.kind,
        claim=claim,
        tier=_tier(item, claim),
        day=None if shown.kind in (PROSE, SKILL) else shown.day,
        score=score and round(score, 2),
        tokens=tokens,
        cut=cut,
        text=shorten(shown.text, _PREVIEW),
    )


def _tier(item: PackItem, claim: Priority) -> str:
    if not item.row:
        return "warm" if claim == "recent" else "cold"
    if item.row.fact and item.row.fact.status != "live":
        return "cold"
    return "working" if item.row.working else "hot" if claim == "hot" else "warm"
