"""Recaps of an agent's chats: where one stopped, and what others did."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from memctl.base.text import clean, one_line
from memctl.index.passages import TEXT, safe_name
from memctl.index.reading import ChatHead, IndexReader, NotedOutcome, NotedTurn
from memctl.index.scope import Scope
from memctl.language.prompts import AGENT_WORDS
from memctl.language.prose import exchange, listed
from memctl.packing.in_git import InGit, Repositories
from memctl.packing.sections import Section, section
from memctl.records.ids import short
from memctl.records.types import Commit

if TYPE_CHECKING:
    from memctl.lessons.summary import TurnSummary

_CHATS_SEARCHED = 20  # For one of an agent that is named.
_ENOUGH_OF_AN_ENDING = 120  # Characters.
_LATER_REQUESTS, _MOST_PATHS, _MOST_COMMITS, _MOST_TODOS = 4, 8, 3, 8
_WEEK = 7 * 86400  # A turn's time is that of its end, and its commits are older.
_OVER = {"merged": "This branch has been merged", "deleted": "This branch has been deleted"}
_REVERTED = "(since reverted) "
_TRUNKS = ("main", "master", "trunk", "develop")


class RecappedChat(NamedTuple):
    """A chat, or the part of it that is recapped."""

    head: ChatHead
    noted: list[NotedTurn]
    told: NotedOutcome | None = None  # By a model that has read up to its last turn.

    @property
    def turns(self) -> "list[TurnSummary]":
        return [turn.summary for turn in self.noted]

    @property
    def branch(self) -> str:
        return next((turn.branch for turn in reversed(self.noted) if turn.branch), "")

    @property
    def since(self) -> float:
        """A time before all its commits."""
        return min((turn.time for turn in self.noted), default=0) - _WEEK

    def over(self, git: InGit) -> str:
        """Say "merged" or "deleted" if the branch that it ended on is. A trunk that was renamed is neither."""
        if self.branch in _TRUNKS:
            return ""
        commits = [one for turn in self.noted if turn.branch == self.branch for one in turn.summary["commits"]]
        state = git.state(self.branch, commits, self.since)
        return state if state and state != "open" else ""


class Recaps:
    """Writes recaps as sections of a pack."""

    def __init__(self, reader: IndexReader, scope: Scope, repositories: Repositories) -> None:
        self._reader, self._scope, self._repositories = reader, scope, repositories
        self._places = count()

    def of_own(self, conversation: str) -> Iterator[Section]:
        """Recap a chat to itself, after it has lost its earlier turns."""
        for head in self._reader.noted_chats(replace(self._scope, own_chats=()), 1, only=conversation):
            yield self._in_full(self._load(head), "This chat so far", is_own=True)

    def of_latest(self, earlier: int) -> Iterator[Section]:
        """Recap where the reader's branch was left, and so many other chats in a line each.

        A reader on no branch gets the latest chat at length. On a branch that has had no chat, it gets it in a line.
        """
        branch = self._scope.branch
        last = self._reader.noted_chats(self._scope, 1, branch=branch)
        for chat in map(self._load, last):
            if branch and branch not in _TRUNKS:  # A chat may have gone on to other work on other branches.
                own = [turn for turn in chat.noted if turn.branch in (branch, "")]
                chat = RecappedChat(chat.head, own, chat.told if own[-1:] == chat.noted[-1:] else None)
            yield self._in_full(chat, "Last time")
        others = (head for head in self._reader.noted_chats(self._scope, earlier + 1) if head.id not in _ids(last))
        title = "Other recent chats" if last else "Recent chats, on other branches"
        yield from (
            self._in_brief(self._load(head), title) for head in list(others)[: earlier if last else earlier + 1]
        )

    def of_last(self, words: list[str]) -> Iterator[Section]:
        """Recap the branch's last chat, or else the project's. If the words name an agent, it is that agent's."""
        for branch in dict.fromkeys([self._scope.branch, None]):
            heads = self._reader.noted_chats(self._scope, _CHATS_SEARCHED, branch=branch)
            if named := [word for word in words if word in AGENT_WORDS]:
                own = (one for one in heads if self._load(one).turns[-1]["agent"].startswith(named[0]))
                heads = list(islice(own, 1)) or ([] if branch else heads)
            if heads:
                yield self._in_full(self._load(heads[0]), "Last time")
                return

    def _load(self, head: ChatHead) -> RecappedChat:
        noted = self._reader.noted_turns(head.id, self._scope)
        return RecappedChat(head, noted, self._reader.outcome_of(head, noted[-1].time) if noted else None)

    def _in_full(self, chat: RecappedChat, label: str, *, is_own: bool = False) -> Section:
        head = chat.head
        when = ", ".join(filter(None, [head.local_time[:10], safe_name(chat.branch)]))
        place = " in ".join(filter(None, [label, safe_name(head.project or "")]))
        found = details(chat, self._repositories.of(head.project))
        lines = [f"{label}: {text}" for label, text in found if not (is_own and label == "Cut short")]
        return self._section(chat, f"{place}: {when} ({short(head.id)})", lines or ["-"], TEXT)

    def _in_brief(self, chat: RecappedChat, title: str) -> Section:
        head, git = chat.head, self._repositories.of(chat.head.project)
        where = f" {safe_name(head.project)}:" if head.project and not self._scope.project else ""
        made = dict.fromkeys(subject_of(one, git, chat.since) for turn in chat.turns for one in turn["commits"])
        over = f"{safe_name(chat.branch)} {over}, " if (over := chat.over(git)) else ""
        # A commit that was taken back comes first, so that its mark is not cut off.
        outcome = "; ".join(sorted(made, key=lambda subject: not subject.startswith(_REVERTED)))
        opened = [url.rpartition("/")[2] for turn in chat.turns for url in turn["pull_requests"]][-_MOST_COMMITS:]
        notes = "".join(f"#{number}, " for number in opened) + over
        story = in_a_line(chat, outcome)
        if chat.told and _REVERTED not in outcome:
            story = chat.told.outcome + f" Open: {chat.told.open}" * bool(chat.told.open and not over)
        line = f"- {head.local_time[:10]}{where} {story} ({notes}{short(head.id)})"
        return self._section(chat, title, [line], "brief")

    def _section(self, chat: RecappedChat, title: str, lines: list[str], form: str) -> Section:
        counts = {word: tokens for turn in chat.noted for word, tokens in turn.word_counts.items()}
        counts |= chat.told.word_counts if chat.told else {}
        return section(chat.head, next(self._places), title, lines, form, counts)


def _ids(heads: Iterable[ChatHead]) -> set[str]:
    return {head.id for head in heads}


def details(chat: RecappedChat, git: InGit) -> list[tuple[str, str]]:
    """Say where a chat stopped, as labels and texts. What git shows to be over is not given as open."""
    turns, over = chat.turns, chat.over(git)
    asked, told = _requests(turns), chat.told
    later = [] if told else asked[1:][-_LATER_REQUESTS:]
    plan = None if over else next((turn for turn in reversed(turns) if turn["todos"] is not None), None)
    failing = [] if over else next((turn["failing"] for turn in reversed(turns) if turn["failing"] is not None), [])
    commits = [commit for turn in turns for commit in turn["commits"]][-_MOST_COMMITS:]
    changed, is_cut_short = _changed(turns), bool(turns and turns[-1]["is_cut_short"] and not over)
    uncommitted = git.uncommitted(chat.branch, changed) if changed or is_cut_short else []
    if not is_cut_short:  # Whatever else is uncommitted is not this chat's doing.
        uncommitted = [path for path in uncommitted if path in changed]
    lines = [
        ("Over", _OVER.get(over, "")),
        *(("Asked", turn["request"]) for turn in asked[:1]),
        *(("Then", _later_step(turn, is_last=turn is turns[-1])) for turn in later),
        ("Cut short", "The chat stopped in mid-turn, unless it is still running" * is_cut_short),
        ("Changed", listed([path for path in changed if path not in uncommitted], _MOST_PATHS, ", ")),
        ("Uncommitted", listed([one_line(clean(path)) for path in uncommitted], _MOST_PATHS, ", ")),
        *(("Committed", f"{commit['hash']} {subject_of(commit, git, chat.since)}") for commit in commits),
        ("Opened", ", ".join([url for turn in turns for url in turn["pull_requests"]][-_MOST_COMMITS:])),
        *(("Failing", failure) for failure in failing),
        ("Done", listed(plan["done"], _MOST_TODOS, "; ") if plan else ""),
        ("To do", listed(plan["todos"] or [], _MOST_TODOS, "; ") if plan else ""),
        ("Outcome", told.outcome) if told else ("Ended", _ending(turns)),
        ("Open", told.open if told and not over else ""),
    ]
    return [(label, text) for label, text in lines if text]


def subject_of(commit: Commit, git: InGit, since: float) -> str:
    """Give a commit's subject, with a mark if it has been reverted."""
    return _REVERTED * git.is_reverted(commit, since) + commit["subject"]


def _changed(turns: "list[TurnSummary]") -> list[str]:
    """List the changed paths in order or, if not all will be shown, the latest first."""
    paths = [path for turn in turns for path in turn["changed"]]
    # Files outside the repository are mostly the agent's own notes and scratch files.
    paths = [path for path in paths if not path.startswith(("/", "~"))] or paths
    return list(dict.fromkeys(paths if len(set(paths)) <= _MOST_PATHS else reversed(paths)))


def _requests(turns: "list[TurnSummary]") -> "list[TurnSummary]":
    """List the turn of the first request, and the later ones that led to a change."""
    # A request that was interrupted is often sent again.
    typed = [
        turn for turn, after in zip_longest(turns, turns[1:]) if turn["request"] not in ("", after and after["request"])
    ]
    asked = [turn for turn in typed if turn["is_request"] or (turn is typed[0] and turn["changed"])] or typed
    return asked[:1] + [turn for turn in asked[1:] if turn["changed"] or turn["outcome"] is None]


def _later_step(turn: "TurnSummary", *, is_last: bool) -> str:
    """Give a request with what came of it. The last turn's outcome has a line of its own."""
    if is_last or not turn["outcome"]:
        return turn["request"]
    return exchange(turn["request"], turn["outcome"])


def in_a_line(chat: RecappedChat, subjects: str = "") -> str:
    """Sum a chat up as its request, and its commits' subjects or else what came of the turn that did the most."""
    turns = chat.turns
    request = next((turn["request"] for turn in _requests(turns)), chat.head.title or "")
    answered = [turn for turn in turns if turn["outcome"]]
    main = max(answered, key=lambda turn: (len(turn["changed"]), turn["failing"] is not None), default=None)
    outcome = subjects or (main and main["outcome"]) or ""
    return exchange(request, outcome)


def _ending(turns: "list[TurnSummary]") -> str:
    """Quote the last reply and, if that is only a sign-off, the one before it too."""
    replies = [turn["outcome"] for turn in turns[-2:] if turn["outcome"]]
    if replies and len(replies[-1]) >= _ENOUGH_OF_AN_ENDING:
        del replies[:-1]
    return " ".join(replies)
