"""One pack, from the query to the report."""

from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from memctl.index.reading import IndexReader
from memctl.index.schema import CHAT
from memctl.index.scope import EVERYTHING, Scope
from memctl.packing.budget import PackBudget, Size
from memctl.packing.options import Pack, PackOptions
from memctl.packing.report import report, warn_of_losses
from memctl.packing.select import Selector
from memctl.records.lookup import one_id
from memctl.store import Store
from memctl.workspace.activity import note

if TYPE_CHECKING:
    from memctl.index.passages import Passage
    from memctl.llm import Model
    from memctl.packing.in_git import Repositories
    from memctl.packing.sections import Section
    from memctl.ranking.match import Match
    from memctl.ranking.query import Query

_LEAST_DEPTH, _LEAST_DEPTH_OF_CLEAR_ANSWERS, _TOKENS_PER_CANDIDATE = 200, 80, 20
_SUMMARY_SHARE, _LONGEST_SUMMARY = 0.25, 280
_WORKING_SHARE = 1 / 3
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
    warn_of_losses(selector, briefing=not query.strip())
    return report(selector) | {"problems": problems}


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
        if not self.options.only_relevant:
            selector.gone_files = lambda fact: self._repositories.of(fact.project).gone_files(fact.text)
        selector.add_lines(self.options.triggered)
        if self.options.references:
            from memctl.packing.answers import add_named

            add_named(reader, selector, self.options.references, self.scope)
        # A briefing needs no ranking, and a query mostly no recap, so each is imported only where it is used.
        if not self.query.strip():
            from memctl.packing.briefing import brief

            brief(reader, selector, self.scope, self.options, self.included, self.today, self._repositories)
            return selector
        from memctl.ranking.query import parse

        query = parse(self.query, self.today)
        recaps = self._recaps(reader, query) if query.is_about_time else []
        if query.is_about_time and (recaps or query.periods):  # It has no word to search for.
            query = query._replace(terms=[], literals=[])
        matches = [] if recaps and self.options.only_relevant else self._rank(reader, query)
        # The recaps stand for the agents' work, and for the entries about it.
        self.matches = [match for match in matches if not recaps or match.row or _is_talk(match.passage)]
        selector.add_working_set(self.included, self.matches, _WORKING_SHARE)
        selector.add_sections(recaps, "query")
        spare = selector.share(min(_SUMMARY_SHARE, _LONGEST_SUMMARY / max(1, self.budget))) if for_summary else Size()
        if self.options.only_relevant:
            from memctl.packing.answers import add_answers

            add_answers(reader, selector, query, self.matches, self.scope, spare)
        else:
            selector.add_matches(self.matches, spare)
        if summary:
            selector.add_summary(summary)
        elif not for_summary and not self.options.only_relevant:
            selector.add_companions()
            selector.add_background(history=not recaps)
            selector.add_triggered()
        return selector

    def matched_facts(self, selector: Selector) -> list[str]:
        """List the packed facts that the query matched. Merely being packed must not strengthen a fact."""
        found = (match.passage.id for match in self.matches if match.strong and match.row and match.row.fact)
        return [fact for fact in dict.fromkeys([*self.options.triggered, *found]) if fact in selector.budget.placed]

    @cached_property
    def _repositories(self) -> "Repositories":
        from memctl.packing.in_git import Repositories

        return Repositories(self.store, self.scope)

    def _recaps(self, reader: IndexReader, query: "Query") -> "list[Section]":
        from memctl.packing.recap import Recaps
        from memctl.packing.standup import standup

        if query.periods:
            return list(standup(reader, self.scope, query.periods, self._repositories))
        return list(Recaps(reader, self.scope, self._repositories).of_last(query.words))

    def _rank(self, reader: IndexReader, query: "Query") -> "list[Match]":
        from memctl.packing.order import by_value_per_token
        from memctl.ranking.rank import rank
        from memctl.ranking.relevance import useful_matches

        least = _LEAST_DEPTH_OF_CLEAR_ANSWERS if self.options.only_relevant else _LEAST_DEPTH
        depth = max(least, self.budget // _TOKENS_PER_CANDIDATE) + min(least, len(self.options.exclude) // 4)
        ranking = rank(reader, query, self.scope, self.today, depth, self.store.index.embedding_model)
        matches = ranking.matches
        if self.options.only_relevant:
            matches = useful_matches(ranking, self.scope, self.options.exclude)
        return by_value_per_token(reader, matches, ranking.matches, self.scope)


def _is_talk(passage: "Passage") -> bool:
    return passage.kind == CHAT and not passage.is_work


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
