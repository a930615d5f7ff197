"""Recaps of an agent's chats: where one stopped, and what others did."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from memctl.base.text import shorten
from memctl.index.passages import TEXT, safe_name
from memctl.index.reading import ChatHead, IndexReader, NotedTurn
from memctl.index.scope import Scope
from memctl.language.prose import BRIEF_OUTCOME, BRIEF_REQUEST, LEADS_TO, listed, opening
from memctl.packing.sections import Section, section
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.language.dates import Period
    from memctl.lessons.summary import TurnSummary

_CHATS_OF_A_PERIOD, _MOST_IN_FULL = 40, 2
_ENOUGH_OF_AN_ENDING = 120  # Characters.
_LATER_REQUESTS, _MOST_PATHS, _MOST_COMMITS, _MOST_TODOS = 3, 8, 3, 8
_TRUNKS = ("main", "master", "trunk", "develop")


class _Chat(NamedTuple):
    head: ChatHead
    noted: list[NotedTurn]

    @property
    def turns(self) -> "list[TurnSummary]":
        return [turn.summary for turn in self.noted]


class Recaps:
    """Writes recaps as sections of a pack."""

    def __init__(self, reader: IndexReader, scope: Scope) -> None:
        self._reader, self._scope = reader, scope
        self._places = count()

    def of_own(self, conversation: str) -> Iterator[Section]:
        """Recap a chat to itself, after it has lost its earlier turns."""
        for head in self._reader.noted_chats(replace(self._scope, own_chats=()), 1, only=conversation):
            yield self._in_full(self._load(head), "This chat so far")

    def of_latest(self, earlier: int) -> Iterator[Section]:
        """Recap where the reader's branch was left, and so many other chats in a line each.

        A reader on no branch gets the latest chat at length. On a branch that has had no chat, it gets it in a line.
        """
        branch = self._scope.branch
        last = self._reader.noted_chats(self._scope, 1, branch=branch)
        for chat in map(self._load, last):
            if branch and branch not in _TRUNKS:  # A chat may have gone on to other work on other branches.
                chat = chat._replace(noted=[turn for turn in chat.noted if turn.branch in (branch, "")])
            yield self._in_full(chat, "Last time")
        others = (head for head in self._reader.noted_chats(self._scope, earlier + 1) if head.id not in _ids(last))
        title = "Other recent chats" if last else "Recent chats, on other branches"
        yield from (
            self._in_brief(self._load(head), title) for head in list(others)[: earlier if last else earlier + 1]
        )

    def of_time(self, periods: "list[Period]") -> Iterator[Section]:
        """Recap the chats of some days or, if no days are named, the last one."""
        if not periods:
            heads = self._reader.noted_chats(self._scope, 1, branch=self._scope.branch)
            for head in heads or self._reader.noted_chats(self._scope, 1):
                yield self._in_full(self._load(head), "Last time")
            return
        since = max(filter(None, [self._scope.since, min(period.first for period in periods)]))
        until = min(filter(None, [self._scope.until, max(period.last for period in periods)]))
        scope = replace(self._scope, since=since, until=until)
        heads = self._reader.noted_chats(scope, _CHATS_OF_A_PERIOD)
        for chat in (_Chat(head, self._reader.noted_turns(head.id, scope)) for head in heads):
            yield self._in_full(chat, "Work") if len(heads) <= _MOST_IN_FULL else self._in_brief(chat, "Chats")

    def _load(self, head: ChatHead) -> _Chat:
        return _Chat(head, self._reader.noted_turns(head.id, self._scope))

    def _in_full(self, chat: _Chat, label: str) -> Section:
        head = chat.head
        branch = next((turn.branch for turn in reversed(chat.noted) if turn.branch), "")
        when = ", ".join(filter(None, [head.local_time[:10], safe_name(branch)]))
        place = " in ".join(filter(None, [label, safe_name(head.project or "")]))
        return self._section(chat, f"{place}: {when} ({short(head.id)})", list(_details(chat.turns)) or ["-"], TEXT)

    def _in_brief(self, chat: _Chat, title: str) -> Section:
        head = chat.head
        where = f" {safe_name(head.project)}:" if head.project and not self._scope.project else ""
        line = f"- {head.local_time[:10]}{where} {_in_a_line(chat)} ({short(head.id)})"
        return self._section(chat, title, [line], "brief")

    def _section(self, chat: _Chat, title: str, lines: list[str], form: str) -> Section:
        counts = {word: tokens for turn in chat.noted for word, tokens in turn.word_counts.items()}
        return section(chat.head, next(self._places), title, lines, form, counts)


def _ids(heads: Iterable[ChatHead]) -> set[str]:
    return {head.id for head in heads}


def _details(turns: "list[TurnSummary]") -> Iterator[str]:
    asked = _requests(turns)
    todos = next((turn["todos"] for turn in reversed(turns) if turn["todos"] is not None), [])
    failing = next((turn["failing"] for turn in reversed(turns) if turn["failing"] is not None), [])
    commits = [commit for turn in turns for commit in turn["commits"]][-_MOST_COMMITS:]
    lines = [
        *(("Asked", turn["request"]) for turn in asked[:1]),
        *(("Then", _later_step(turn, is_last=turn is turns[-1])) for turn in asked[1:][-_LATER_REQUESTS:]),
        ("Changed", listed(_changed(turns), _MOST_PATHS, ", ")),
        *(("Committed", f"{commit['hash']} {commit['subject']}") for commit in commits),
        *(("Failing", failure) for failure in failing),
        ("To do", listed(todos, _MOST_TODOS, "; ")),
        ("Ended", _ending(turns)),
    ]
    return (f"{label}: {text}" for label, text in lines if text)


def _changed(turns: "list[TurnSummary]") -> list[str]:
    """List the changed paths in order or, if not all will be shown, the latest first."""
    paths = [path for turn in turns for path in turn["changed"]]
    return list(dict.fromkeys(paths if len(set(paths)) <= _MOST_PATHS else reversed(paths)))


def _requests(turns: "list[TurnSummary]") -> "list[TurnSummary]":
    """List the turn of the first request, and the later ones that led to a change."""
    typed = [turn for turn in turns if turn["request"]]
    asked = [turn for turn in typed if turn["is_request"] or (turn is typed[0] and turn["changed"])] or typed
    return asked[:1] + [turn for turn in asked[1:] if turn["changed"] or turn["outcome"] is None]


def _later_step(turn: "TurnSummary", *, is_last: bool) -> str:
    """Give a request with what came of it. The last turn's outcome has a line of its own."""
    if is_last or not turn["outcome"]:
        return turn["request"]
    return shorten(turn["request"], BRIEF_REQUEST) + LEADS_TO + opening(turn["outcome"], BRIEF_OUTCOME)


def _in_a_line(chat: _Chat) -> str:
    """Sum a chat up as its request, and what came of the turn that did the most."""
    turns = chat.turns
    request = shorten(next((turn["request"] for turn in _requests(turns)), chat.head.title or ""), BRIEF_REQUEST)
    answered = [turn for turn in turns if turn["outcome"]]
    main = max(answered, key=lambda turn: (len(turn["changed"]), turn["failing"] is not None), default=None)
    subjects = "; ".join(dict.fromkeys(commit["subject"] for turn in turns for commit in turn["commits"]))
    outcome = subjects or (main and main["outcome"]) or ""
    return LEADS_TO.join(filter(None, [request, opening(outcome, BRIEF_OUTCOME)]))


def _ending(turns: "list[TurnSummary]") -> str:
    """Quote the last reply and, if that is only a sign-off, the one before it too."""
    replies = [turn["outcome"] for turn in turns[-2:] if turn["outcome"]]
    if replies and len(replies[-1]) >= _ENOUGH_OF_AN_ENDING:
        del replies[:-1]
    interrupted = ["(The last turn has no closing reply.)"] if turns and turns[-1]["outcome"] is None else []
    return " ".join([*replies, *interrupted] if replies else [])
