"""Recaps of an agent's chats: where the last one stopped, what the others did, and which commands work."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from datetime import date
from itertools import islice
from typing import NamedTuple

from memctl.base.text import clean, one_line, plural, shorten, vocabulary
from memctl.index import Index
from memctl.index.passages import CODE, PASSED, SECTION, TEXT, Passage, count_forms, safe_name
from memctl.index.reading import ChatHead, IndexReader
from memctl.index.schema import RECAP
from memctl.index.scope import Scope
from memctl.ingest.work_log import BRIEF_OUTCOME, BRIEF_REQUEST, LEADS_TO, is_request
from memctl.language.dates import Period
from memctl.language.prose import listed, opening, prose
from memctl.language.rules import is_direction
from memctl.language.words import sentences
from memctl.records.ids import make_id, short
from memctl.records.types import Message
from memctl.records.work import Run, Turn, command_names, main_steps, turns_of

Recap = tuple[Passage, list[Passage]]  # A heading, and the lines under it.

_REQUEST, _OUTCOME, _ERROR = 200, 420, 200  # In characters.
_CHATS_IN_A_BRIEFING, _CHATS_OF_A_PERIOD, _MOST_IN_FULL = 9, 40, 2
_EMPTY_CHATS = 10  # How many chats with nothing in them may be passed over.
_ENOUGH_OF_AN_ENDING = 120
_LATER_REQUESTS, _MOST_PATHS, _MOST_COMMITS, _MOST_FAILURES, _MOST_TODOS = 4, 8, 3, 2, 8
_RECENT_CHATS, _MOST_COMMANDS, _LONGEST_COMMAND = 30, 10, 70
_MOST_DIRECTIONS, _PARTS_OF_A_TYPED_MESSAGE = 20, 5  # Longer messages are mostly pasted.
_TRIVIAL_EXCHANGE = 80  # Characters.
# Every agent knows these, so they say nothing about a project.
_EVERYDAY = vocabulary("cp curl git kill ln mv open pkill rm rmdir sed")


class _Chat(NamedTuple):
    head: ChatHead
    turns: list[Turn]

    @property
    def messages(self) -> Iterator[Message]:
        return (message for turn in self.turns for message in turn.messages)


class Recaps:
    """Writes recaps as passages, so that they are packed like any other."""

    def __init__(self, index: Index, reader: IndexReader, scope: Scope) -> None:
        self._index, self._reader, self._scope = index, reader, scope
        self._written: list[str] = []

    def of_latest(self) -> Iterator[Recap]:
        """Recap the last chat at length, and those before it in a line each."""
        chats = self._chats(self._scope, _CHATS_IN_A_BRIEFING)
        yield from (self._in_full(chat, "Last time") for chat in islice(chats, 1))
        yield from (self._in_brief(chat, "Before that") for chat in chats)

    def of_time(self, periods: list[Period]) -> Iterator[Recap]:
        """Recap the chats of some days or, if no days are named, the last one."""
        if not periods:
            yield from (self._in_full(chat, "Last time") for chat in self._chats(self._scope, 1))
            return
        scope = self._scope
        since = max(filter(None, [scope.since, min(period.first for period in periods)]))
        until = min(filter(None, [scope.until, max(period.last for period in periods)]))
        chats = list(self._chats(replace(scope, since=since, until=until), _CHATS_OF_A_PERIOD))
        for chat in chats:
            yield self._in_full(chat, "Work") if len(chats) <= _MOST_IN_FULL else self._in_brief(chat, "Chats")

    def of_commands(self) -> Iterator[Recap]:
        """List the project's commands that passed, those of the most chats first."""
        heads = self._recent_heads()
        runs: Counter[str] = Counter()
        chats: dict[str, set[str]] = {}
        for passage in self._reader.commands(head.id for head in heads):
            if self._scope.admits(passage, None) and not passage.ended:
                for step in _reusable_steps(passage.text, self._scope.project or ""):
                    runs[step] += 1
                    if passage.form == PASSED:
                        chats.setdefault(step, set()).add(passage.thread)
        ranked = sorted(chats, key=lambda step: (-len(chats[step]), -runs[step], step))
        # Of the variants of one command, the commonest will do.
        distinct = {frozenset(command_names(step)): step for step in reversed(ranked)}.values()
        if chosen := [step for step in ranked if step in distinct][:_MOST_COMMANDS]:
            head = heads[0]._replace(id=make_id("p", "commands"))
            yield self._recap(head, "Commands that work here", [f"- {step}" for step in chosen], TEXT)

    def of_directions(self, quoted: Container[str]) -> Iterator[Recap]:
        """Quote how the user steered the project's recent work, newest first, less the messages in `quoted`."""
        heads = self._recent_heads()
        lines = {
            said: f"- {passage.day} {said}"
            for passage in self._reader.follow_ups(head.id for head in heads)
            if self._scope.admits(passage, None) and not passage.ended and passage.id not in quoted
            if (said := _direction(passage)) and not any(said in text for text in self._written)
        }
        if lines:
            head = heads[0]._replace(id=make_id("p", "directions"))
            yield self._recap(head, "What the user said along the way", list(lines.values())[:_MOST_DIRECTIONS], TEXT)

    def of_waiting(self, today: date) -> Iterator[Recap]:
        """Say in one line that changes wait for the user, if any do."""
        if (count := self._reader.waiting()) and not self._scope.as_of:
            head = ChatHead(make_id("p", "waiting"), f"{today}T00:00:00+00:00", f"{today} 00:00", None, None)
            line = f"- {plural(count, 'change')} to this memory. The user can decide with: memctl dream --review"
            yield self._recap(head, "Waiting for the user", [line], TEXT)

    def _recent_heads(self) -> list[ChatHead]:
        return self._reader.chats(self._scope, _RECENT_CHATS, of_agents=True) if self._scope.project else []

    def _chats(self, scope: Scope, limit: int) -> Iterator[_Chat]:
        heads = self._reader.chats(scope, limit + _EMPTY_CHATS, of_agents=True)
        return islice(filter(_has_substance, (self._load(head, scope) for head in heads)), limit)

    def _load(self, head: ChatHead, scope: Scope) -> _Chat:
        """Read the part of a chat that is in scope, without the sentences that are no longer true."""
        ended, admitted = self._reader.ended_texts(head.id), self._reader.admitted_ids(head.id, scope)
        messages = [message for message in self._index.conversation(head.id) if message["id"] in admitted]
        for message in messages:
            for text in ended.get(message["id"], []):
                message["text"] = clean(message["text"]).replace(text.strip(), "")
        return _Chat(head, list(turns_of(messages)))

    def _in_full(self, chat: _Chat, label: str) -> Recap:
        head = chat.head
        branch = next((one["branch"] for one in reversed(list(chat.messages)) if one.get("branch")), "")
        when = ", ".join(filter(None, [head.local_time[:10], safe_name(branch)]))
        place = " in ".join(filter(None, [label, safe_name(head.project or "")]))
        return self._recap(head, f"{place}: {when} ({short(head.id)})", list(_details(chat)) or ["-"], TEXT)

    def _in_brief(self, chat: _Chat, title: str) -> Recap:
        head = chat.head
        where = f" {safe_name(head.project)}:" if head.project and not self._scope.project else ""
        return self._recap(
            head, title, [f"- {head.local_time[:10]}{where} {_summary(chat)} ({short(head.id)})"], "brief"
        )

    def _recap(self, head: ChatHead, title: str, lines: list[str], form: str) -> Recap:
        def passage(part: int, form: str, text: str) -> Passage:
            self._written.append(text)
            counts = count_forms(text, self._index.workspace.settings.encoding)
            source = (head.id, RECAP, title, head.at, head.local_time, head.project, None, None, None)
            return Passage(len(self._written), *source, part, len(lines), form, text, *counts)

        texts = [lines[0], *(f"\n{line}" for line in lines[1:])]
        return passage(len(lines), SECTION, title), [passage(part, form, text) for part, text in enumerate(texts)]


def _has_substance(chat: _Chat) -> bool:
    """Say whether a chat did something, or asked something that got more than a word in reply."""
    return any(turn.changed or turn.commits or (is_request(turn) and not _is_over_at_once(turn)) for turn in chat.turns)


def _is_over_at_once(turn: Turn) -> bool:
    said = sum(len(message["text"]) for message in turn.messages)
    return turn.outcome is not None and len(turn.messages) == 2 and said < _TRIVIAL_EXCHANGE


def _direction(passage: Passage) -> str:
    """Find the sentences of a typed message that say how the user wants things to be."""
    if passage.form == CODE or passage.parts > _PARTS_OF_A_TYPED_MESSAGE or not is_direction(passage.text):
        return ""
    said = prose(passage.text)
    return said if len(said) <= _REQUEST else shorten(" ".join(filter(is_direction, sentences(said))), _REQUEST)


def _details(chat: _Chat) -> Iterator[str]:
    turns = chat.turns
    asked = _requests(turns)
    todos = next((turn.todos for turn in reversed(turns) if turn.todos is not None), [])
    commits = [commit for turn in turns for commit in turn.commits][-_MOST_COMMITS:]
    lines = [
        *(("Asked", shorten(_request_of(turn), _REQUEST)) for turn in asked[:1]),
        *(("Then", _later_step(turn, is_last=turn is turns[-1])) for turn in asked[1:][-_LATER_REQUESTS:]),
        ("Changed", listed(_changed(turns), _MOST_PATHS, ", ")),
        *(("Committed", f"{commit['hash'][:8]} {shorten(commit['subject'], BRIEF_REQUEST)}") for commit in commits),
        *(("Failing", _failure(run)) for run in _still_failing(turns)[-_MOST_FAILURES:]),
        ("To do", listed([shorten(todo, BRIEF_REQUEST) for todo in todos], _MOST_TODOS, "; ")),
        ("Ended", _ending(turns)),
    ]
    return (f"{label}: {one_line(text)}" for label, text in lines if text)


def _changed(turns: list[Turn]) -> list[str]:
    """List the changed paths in order or, if not all will be shown, the latest first."""
    paths = [path for turn in turns for path in turn.changed]
    return list(dict.fromkeys(paths if len(set(paths)) <= _MOST_PATHS else reversed(paths)))


def _requests(turns: list[Turn]) -> list[Turn]:
    """List the turn of the first request, and the later ones that led to a change."""
    typed = [turn for turn in turns if turn.request]
    asked = [turn for turn in typed if is_request(turn) or (turn is typed[0] and turn.changed)] or typed
    return asked[:1] + [turn for turn in asked[1:] if turn.changed or not turn.outcome]


def _request_of(turn: Turn) -> str:
    return prose(turn.request["text"]) if turn.request else ""


def _later_step(turn: Turn, *, is_last: bool) -> str:
    """Give a request with what came of it. The last turn's outcome has a line of its own."""
    outcome = opening(prose(turn.outcome["text"]), BRIEF_OUTCOME) if turn.outcome and not is_last else ""
    return LEADS_TO.join(filter(None, [shorten(_request_of(turn), BRIEF_REQUEST if outcome else _REQUEST), outcome]))


def _summary(chat: _Chat) -> str:
    """Sum a chat up as its request, and what came of the turn that did the most."""
    request = shorten(next(map(_request_of, _requests(chat.turns)), chat.head.title or ""), BRIEF_REQUEST)
    answered = [turn for turn in chat.turns if turn.outcome]
    main = max(answered, key=lambda turn: (len(turn.changed), bool(turn.runs)), default=None)
    subjects = "; ".join(dict.fromkeys(commit["subject"] for turn in chat.turns for commit in turn.commits))
    outcome = subjects or (prose(main.outcome["text"]) if main and main.outcome else "")
    return LEADS_TO.join(filter(None, [request, opening(outcome, BRIEF_OUTCOME)]))


def _ending(turns: list[Turn]) -> str:
    """Quote the last reply and, if that is only a sign-off, the one before it too."""
    replies = [prose(turn.outcome["text"]) for turn in turns[-2:] if turn.outcome]
    if replies and len(replies[-1]) >= _ENOUGH_OF_AN_ENDING:
        del replies[:-1]
    interrupted = [] if turns[-1].outcome else ["(The last turn has no closing reply.)"]
    return " ".join([*(opening(reply, _OUTCOME) for reply in replies), *interrupted] if replies else [])


def _still_failing(turns: list[Turn]) -> list[Run]:
    """Find the failed commands of the last turn that ran any, less those that passed afterwards."""
    runs = next((turn.runs for turn in reversed(turns) if any(main_steps(run.command) for run in turn.runs)), [])
    latest = {name: run for run in runs if run.failed or run.passed for name in command_names(run.command)}
    failing = [run for run in runs if run.failed and any(latest[name] is run for name in command_names(run.command))]
    return [run for run in failing if all(latest[name].failed for name in command_names(run.command))]


def _failure(run: Run) -> str:
    command = shorten(" && ".join(main_steps(run.command)), BRIEF_REQUEST)
    return ": ".join(filter(None, [command, shorten("; ".join(map(one_line, run.errors)), _ERROR)]))


def _reusable_steps(command: str, project: str) -> Iterator[str]:
    """Find a command's steps that could be typed again as they are, each with the folder that it needs."""
    moved = re.match(r"cd (\S+) *(?:&&|;)", command)
    folder = f"{moved[1]}/".rpartition(f"/{project}/")[2].strip("/\"'") if moved else ""
    if "\n" in command:
        return
    if moved and moved[1].startswith(("/", "~")) and project not in moved[1].split("/"):
        folder = moved[1]
    for step in main_steps(command):
        if len(step) <= _LONGEST_COMMAND and step.split()[0] not in _EVERYDAY and not re.search(r"[$\"'<>]", step):
            yield f"cd {folder} && {step}" if folder else step
