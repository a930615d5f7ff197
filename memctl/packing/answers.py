"""Giving one or two turns that answer a prompt, in whole sentences, and always with how the matter was settled."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate, groupby, pairwise, takewhile
from typing import TYPE_CHECKING

from memctl.index.passages import CODE, COMMANDS, COMMIT, Passage
from memctl.index.reading import IndexReader, NotedTurn
from memctl.index.schema import CHAT
from memctl.index.scope import Scope
from memctl.language.lexicon import STOP_WORDS
from memctl.language.prompts import names_it
from memctl.language.stems import root
from memctl.packing.budget import Size
from memctl.packing.select import Selector

if TYPE_CHECKING:
    from memctl.ranking.match import Match
    from memctl.ranking.query import Query

_BEHIND = 5.0  # How far the score of a second turn may be behind that of the first.
_SPREAD = 7.0  # And that of a passage behind its turn's best.
_SHARE_FOR_A_QUESTION, _SHARE_FOR_A_TASK = 0.2, 0.25  # Of the prompt's IDF, in one passage.
_AFTER_AN_ERROR = ("fix", "after_error", "outcome_of_error")
_MOST_REFERENCES, _MOST_MENTIONS = 3, 300
_TURNS_TO_SETTLE = 3
_SENTENCE_END = r"[.!?:。！？][\"')”*`]*\Z"


def add_answers(
    reader: IndexReader, selector: Selector, query: "Query", matches: "list[Match]", scope: Scope, spare: Size
) -> None:
    """Add the lines that match, and the best of the turns. The matches come in the order of their value."""
    turns = _Turns(reader, scope)
    found: dict[int, tuple[NotedTurn, list[Match]]] = {}
    others = []
    for match in matches:
        if not (turn := turns.holding(match.passage)):
            others.append(match)
        elif _tells_something(query, match) and not turn.summary["is_for_a_program"]:
            found.setdefault(turn.keys.start, (turn, []))[1].append(match)
    answering = (one for one in found.values() if any(_is_about(query, match) for match in one[1]))
    ranked = sorted(answering, key=lambda one: -_score(one[1]))
    # An entry repeats the facts that came from it, and the project's own turns answer better than other chats.
    dreamed = {match.row.fact.entry for match in others if match.row and match.row.fact}
    others = [one for one in others if one.passage.id not in dreamed and not (ranked and one.passage.kind == CHAT)]
    selector.add_matches(others, spare, cut=False)
    close = [one for one in ranked if _score(one[1]) >= _score(ranked[0][1]) - _BEHIND]
    # Of the others, a later turn that corrects the agent comes first, since it may overturn the best.
    close[1:] = sorted(close[1:], key=lambda one: not (one[0].summary["corrects"] and one[0].time > close[0][0].time))
    given: set[int] = set()
    for turn, own in close[:2]:
        best = max(own, key=lambda match: match.score).passage
        if selector.add_together(turns.with_outcome(turn, best), _score(own)):
            given |= {match.passage.key for match in own if match.score >= _score(own) - _SPREAD}
            asked = turn.summary["request"]
            if turn.summary["is_request"] and not query.is_repeated_by(asked, re.findall(r"\w+", asked.lower())):
                selector.add_together(turns.whole(turns.ends(turn)[:1]), None)
    for match in matches:
        if match.passage.key in given:
            selector.add_together(turns.whole([match.passage]), match.score)


def add_named(reader: IndexReader, selector: Selector, references: Collection[str], scope: Scope) -> None:
    """Add the turns that first and last told of each pull request, ticket, commit or branch."""
    turns = _Turns(reader, scope)
    for reference in list(references)[:_MOST_REFERENCES]:
        if not (word := max(re.findall(r"[^\W_]+", reference), key=len, default="")):
            continue
        passages = reader.passages_at(reader.postings(f'"{word}"', scope, _MOST_MENTIONS)).values()
        told = (one for one in passages if (one.closing or one.form == COMMIT) and names_it(one.text, reference))
        mentions = sorted((one for one in told if scope.admits(one, None)), key=lambda one: (one.local_time, one.key))
        # Within a reply, the first mention says what it is.
        latest = [one for one in mentions if one.id == mentions[-1].id]
        for passage in [*latest[:1], *mentions[:1]]:
            if (turn := turns.holding(passage)) and selector.add_together(turns.with_outcome(turn, passage), None):
                selector.add_together(turns.whole(turns.ends(turns.asking(turn, passage.thread))[:1]), None)


def _is_about(query: "Query", match: "Match") -> bool:
    """Say whether a passage is itself on the prompt's subject. A long turn has most words somewhere, by chance."""
    signals = match.signals
    if not match.passage.is_work:
        return True
    share = max(signals.get(name, 0) for name in ("passage_terms", *_AFTER_AN_ERROR))
    is_marked = signals.get("work_pairs") or signals.get("names_file") or signals.get("closing_of_edit")
    least = _SHARE_FOR_A_QUESTION if query.intent.is_question else _SHARE_FOR_A_TASK
    return share >= least / (2 if is_marked else 1) or ("meaning" in signals and match.direct and not share)


def _tells_something(query: "Query", match: "Match") -> bool:
    """Leave out an agent's remarks between its calls, and the commands that only happen to be in the turn."""
    signals, passage = match.signals, match.passage
    if any(map(signals.get, _AFTER_AN_ERROR)):
        return True
    if passage.form in COMMANDS:
        return match.direct and (query.intent.asks_how or signals.get("passage_terms", 0) >= _SHARE_FOR_A_TASK)
    return not signals.get("narration") or signals.get("passage_terms", 0) >= _SHARE_FOR_A_TASK


def _score(matches: "list[Match]") -> float:
    return max(match.score for match in matches)


class _Turns:
    """The turns of the conversations that matched, read as they are needed."""

    def __init__(self, reader: IndexReader, scope: Scope) -> None:
        self._reader, self._scope = reader, scope
        self._of_chat: dict[str, list[NotedTurn]] = {}

    def holding(self, passage: Passage) -> NotedTurn | None:
        if passage.kind != CHAT:
            return None
        if passage.thread not in self._of_chat:
            self._of_chat[passage.thread] = self._reader.noted_turns(passage.thread, self._scope, with_counts=False)
        turns = self._of_chat[passage.thread]
        place = bisect_right(turns, passage.key, key=lambda turn: turn.keys.start)
        return turns[place - 1] if place else None

    def with_outcome(self, turn: NotedTurn, passage: Passage) -> list[Passage]:
        """List what must come with a passage: the opening of its turn's closing reply, and what settled the matter."""
        settled = [one for later in self._settling(turn, passage.thread) for one in self.ends(later)]
        return self.whole([*settled, *self.ends(turn)[-1:], passage])

    def asking(self, turn: NotedTurn, chat: str) -> NotedTurn:
        """Find the request that a turn's work was for. Its own may be no more than "open a pull request"."""
        before = [other for other in self._of_chat[chat] if other.keys.start <= turn.keys.start]
        on_branch = takewhile(lambda other: other.branch == turn.branch, reversed(before))
        return [turn, *(other for other in on_branch if other.summary["is_request"])][-1]

    def _settling(self, turn: NotedTurn, chat: str) -> Iterator[NotedTurn]:
        """Find the later turns that decided on what a turn proposed, or that corrected or reverted what it did."""
        later = [other for other in self._of_chat[chat] if other.keys.start > turn.keys.start]
        following: list[NotedTurn] = []
        for before, other in pairwise([turn, *later[:_TURNS_TO_SETTLE]]):
            if not (other.summary["corrects"] or _is_open(before)):
                break
            following.append(other)
        said = [other for other in following if other.summary["corrects"] or other.summary["is_request"]]
        # The first answer that was not just more talk, and the last correction that changed anything.
        yield from [other for other in said if not _is_open(other)][:1] or said[-1:]
        yield from [other for other in said[1:] if other.summary["corrects"] and other.summary["changed"]][-1:]
        changed = {path for one in (turn, *following) for path in one.summary["changed"]}
        reverting = self._reader.reverting_turns(turn.time, self._scope)
        undoing = (other for other in reverting if not changed.isdisjoint(other.summary["changed"]))
        # In another chat, the same file may have been put back for another reason.
        own = {other.keys.start for other in later}
        yield from [other for other in undoing if other.keys.start in own or _subject(other) & _subject(turn)][-1:]

    def ends(self, turn: NotedTurn) -> list[Passage]:
        """Read the opening of a turn's request, and of its closing reply."""
        passages = self._reader.passages_at(turn.ends).values()
        return [passage for passage in passages if self._scope.admits(passage, None)]

    def whole(self, passages: list[Passage]) -> list[Passage]:
        """Add to each passage of speech the rest of the sentences that it begins or ends in."""
        messages = self._reader.passages_of(one.id for one in passages if one.role != "tool" and one.parts > 1)
        found = {passage.key: passage for passage in passages}
        for parts in messages.values():
            numbers = accumulate((_ends_a_sentence(*pair) for pair in pairwise(parts)), initial=0)
            for _, group in groupby(zip(numbers, parts, strict=True), key=lambda pair: pair[0]):
                sentence = [part for _, part in group]
                if any(part.key in found for part in sentence):
                    found |= {part.key: part for part in sentence}
        return list(found.values())


def _subject(turn: NotedTurn) -> set[str]:
    said = re.findall(r"\w{4,}", f"{turn.summary['request']} {turn.summary['outcome'] or ''}".lower())
    return {root(word) for word in said if word not in STOP_WORDS}


def _is_open(turn: NotedTurn) -> bool:
    """Say whether a turn only talked, so that the user's answer to it decides."""
    return not (turn.summary["changed"] or turn.summary["commits"]) and turn.summary["proposes"]


def _ends_a_sentence(passage: Passage, following: Passage) -> bool:
    is_new_line = following.text.lstrip(" \t").startswith("\n") or CODE in (passage.form, following.form)
    return is_new_line or following.part >= following.parts or bool(re.search(_SENTENCE_END, passage.text.rstrip()))
