"""The order in which matches are offered to a pack: the most evidence per token first."""

import math
from collections.abc import Iterator

from memctl.base.text import normalise
from memctl.index.reading import IndexReader
from memctl.index.scope import Scope
from memctl.language import lexicon
from memctl.ranking.match import Match
from memctl.ranking.terms import PassageTerms
from memctl.records.times import instant

_LENGTH_PENALTY = 0.7  # At 1, the order would be by odds per token.
_LEADERS = 5  # The best matches, whose corrections and sources are fetched.
_SAME_SUBJECT, _SOURCE_BEHIND, _NUDGE = 0.4, 2.0, 0.01
_NEARLY_THE_SAME, _LOOK_BACK = 0.8, 3


def by_value_per_token(reader: IndexReader, matches: list[Match], ranking: list[Match], scope: Scope) -> list[Match]:
    """Order `matches`, and add the corrections and sources of the best. A correction may be anywhere in `ranking`."""
    by_key = {found.passage.key: found for found in matches}
    value = {key: found.score - _LENGTH_PENALTY * math.log(found.passage.tokens) for key, found in by_key.items()}
    for leader in matches[:_LEADERS]:
        led = value[leader.passage.key]
        for later in _corrections(leader, ranking):
            by_key[later.passage.key] = later
            value[later.passage.key] = max(value.get(later.passage.key, led), led + _NUDGE)
        for source in _sources(reader, leader, scope):
            by_key.setdefault(source.passage.key, source)
            value[source.passage.key] = max(value.get(source.passage.key, -math.inf), led - _SOURCE_BEHIND)
    return _without_repeats([by_key[key] for key in sorted(value, key=lambda key: -value[key])])


def _corrections(leader: Match, ranking: list[Match]) -> list[Match]:
    """Find the latest statement on the same subject which says that something has changed."""
    if leader.passage.role not in ("user", None) or leader.passage.is_work:
        return []
    later = [
        found
        for found in ranking
        if found.direct
        and found.passage.role == "user"
        and leader.passage.name in (found.passage.name, None)
        and not lexicon.CORRECTIONS.isdisjoint(found.text_terms.words)
        and _is_after(found, leader)
        and _is_same_subject(found.text_terms, leader.text_terms)
    ]
    return sorted(later, key=lambda found: instant(found.passage.at))[-1:]


def _is_same_subject(one: PassageTerms, other: PassageTerms) -> bool:
    shared = len(one.topics.keys() & other.topics.keys())
    return shared >= max(2, _SAME_SUBJECT * min(len(one.topics), len(other.topics)))


def _is_after(one: Match, other: Match) -> bool:
    if one.passage.thread == other.passage.thread:
        return one.passage.key > other.passage.key
    return instant(one.passage.at) > instant(other.passage.at)


def _sources(reader: IndexReader, leader: Match, scope: Scope) -> Iterator[Match]:
    """Find the passages that a fact quotes."""
    if not (leader.row and leader.row.fact and scope.holds(leader.row.fact)):
        return
    quotes = {evidence["id"]: normalise(evidence["quote"]) for evidence in leader.row.fact.evidence}
    for source, passages in reader.passages_of(quotes).items():
        passage = next((one for one in passages if quotes[source] in normalise(one.text)), passages[0])
        if scope.admits(passage, None):
            score = leader.score - _SOURCE_BEHIND
            yield Match(passage, None, score, leader.direct, leader.strong, {}, PassageTerms(passage.text))


def _without_repeats(matches: list[Match]) -> list[Match]:
    """Drop exact repeats, and move near repeats to the end, since they may differ in the one word that matters."""
    said = set()
    fresh: list[Match] = []
    waiting: list[Match] = []
    for found in matches:
        words = (found.passage.name or "", *found.text_terms.words)
        if words in said and found.passage.is_text and not (found.row and found.row.fact):
            continue
        said.add(words)
        alike = sum(_overlap(found.text_terms, other.text_terms) >= _NEARLY_THE_SAME for other in fresh[-_LOOK_BACK:])
        (waiting if alike > 1 else fresh).append(found)
    return fresh + waiting


def _overlap(one: PassageTerms, other: PassageTerms) -> float:
    return len(one.topics.keys() & other.topics.keys()) / max(len(one.topics), len(other.topics), 1)
