"""Deciding whether a query's matches are worth giving unasked. The per-prompt hook is silent unless they are."""

import math
from collections.abc import Collection, Iterable
from functools import reduce
from operator import or_

from memctl.index import passages as forms
from memctl.index.schema import FACT, PROSE, SKILL
from memctl.index.scope import Scope
from memctl.language.lexicon import STOP_WORDS
from memctl.ranking.match import Match, Ranking
from memctl.ranking.terms import Signals
from memctl.ranking.weights import RELEVANCE

_JUDGED = 30  # The best matches, by which the whole ranking is judged.
_SPREAD = 7.0  # How far behind the best score a passage of work may be.
_ALMOST_WHOLE = 0.8  # Of the query's IDF.
_MOST_TERMS, _MOST_RARITY = 4, 3.0
_GO_AHEAD = 6  # Tokens.
_BESIDE, _NEARBY = (-1, 0, 1), tuple(range(-6, 7))


def useful_matches(ranking: Ranking, scope: Scope, given: Collection[str] = ()) -> list[Match]:
    """Keep the matches that are probably useful, which is often none. `given` has the handles that the chat has."""
    own = own_matches(ranking, scope)
    if own and own[0].passage.is_work and own[0].passage.handle in given:
        own = []  # The chat has the best answer already, and the rest of the ranking would only be worse.
    kept = [match for match in ranking.matches if _stands_alone(match, ranking, scope)]
    if own and (log_odds(relevance_signals(ranking, own)) > 0 or _is_close_in_meaning(own, ranking)):
        least = own[0].score - _SPREAD
        kept += [one for one in own if (_is_worth_giving(one, least) if one.passage.is_work else one.strong)]
    return sorted(kept, key=lambda match: -match.score)


def own_matches(ranking: Ranking, scope: Scope) -> list[Match]:
    """List what was said in the scope's own project, less earlier copies of the same request."""
    said = (match for match in ranking.matches if match.passage.kind not in (FACT, PROSE, SKILL))
    return [one for one in said if scope.owns(one.passage.project) and not _repeats(one, ranking)]


def relevance_signals(ranking: Ranking, matches: list[Match]) -> Signals:
    """Describe a query and its best matches, in terms that mean the same in a workspace of any size."""
    found, intent, best = ranking.candidates, ranking.query.intent, matches[:_JUDGED]
    beside = [_terms_around(match, ranking, _BESIDE) for match in best]
    shares = [_share(_terms_around(match, ranking, _NEARBY), ranking) for match in best]
    anywhere = reduce(or_, (_terms_around(match, ranking, _BESIDE) for match in matches))

    def highest(*names: str) -> float:
        return min(1, max(match.signals.get(name, 0) for match in best for name in names))

    return {
        "base": 1,
        "share_in_passage": max(_share(mask, ranking) for mask in beside),
        "share_in_turn": max(*shares, highest("turn_terms")),
        "share_anywhere": _share(anywhere, ranking),
        "terms": math.log(min(_MOST_TERMS, max(1, *(mask.bit_count() for mask in beside)))),
        "rarity": min(_MOST_RARITY, max(map(found.idf.__getitem__, beside)) / math.log(found.size + 2)),
        "phrase": highest("pairs", "work_pairs"),
        "identifier": any(name in one.text_terms.lower for one in best for name in ranking.query.identifiers),
        "known_error": highest("fix", "after_error", "outcome_of_error"),
        "question": intent.is_question,
        "asks_past": intent.asks_past or intent.asks_resume,
        "points_at_chat": intent.points_at_chat,
        "is_reply": intent.is_reply,
        "subject": math.log1p(min(_MOST_TERMS, sum(word not in STOP_WORDS for word in ranking.query.words))),
    }


def log_odds(signals: Signals) -> float:
    """Weigh a ranking's signals. Above zero, it is worth giving."""
    return sum(RELEVANCE[name][0] * value for name, value in signals.items())


def _stands_alone(match: Match, ranking: Ranking, scope: Scope) -> bool:
    """Judge a fact, or a chat from outside the project, by itself."""
    is_question = ranking.query.intent.is_question
    if match.passage.kind in (FACT, PROSE, SKILL):
        terms = _terms_around(match, ranking, (0,)).bit_count()
        return match.strong and (terms != 1 or is_question or bool(ranking.query.identifiers))
    if scope.owns(match.passage.project) or not is_question or _repeats(match, ranking):
        return False
    if ranking.query.intent.points_at_chat and not ranking.query.intent.asks_past:
        return False
    mask = _terms_around(match, ranking, (-1, 0) if match.passage.role == "assistant" else (0,))
    return mask.bit_count() > 1 and _share(mask, ranking) >= _ALMOST_WHOLE


def _is_close_in_meaning(matches: list[Match], ranking: Ranking) -> bool:
    if not (ranking.query.intent.is_question and "meaning" in matches[0].signals):
        return False
    from memctl.ranking.semantic import Similarity

    return any(Similarity.is_close(match.signals) for match in matches[:_JUDGED])


def _is_worth_giving(match: Match, least: float) -> bool:
    is_traffic = match.passage.form in (forms.OUTPUT, forms.READ)
    # "commit" or "yes" is a request, but it tells nothing by itself.
    is_go_ahead = match.passage.role == "user" and match.passage.tokens <= _GO_AHEAD and not match.direct
    return match.score >= least and not (is_traffic or is_go_ahead) and not match.signals.get("failed_attempt")


def _repeats(match: Match, ranking: Ranking) -> bool:
    """Say whether a match is the same request again. A statement with a question's words may well answer it."""
    passage, query = match.passage, ranking.query
    if passage.role != "user" or passage.form == forms.RULE:
        return False
    return query.is_repeated_by(passage.text, match.text_terms.words)


def _terms_around(match: Match, ranking: Ranking, steps: Iterable[int]) -> int:
    found, key = ranking.candidates, match.passage.key
    return reduce(or_, (found.masks.get(key + step, 0) for step in steps)) & found.exact


def _share(mask: int, ranking: Ranking) -> float:
    return min(1, ranking.candidates.idf[mask] / (ranking.candidates.query_idf or 1))
