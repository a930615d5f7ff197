"""A turn in brief, from which recaps of chats are written without reading their messages."""

import re
from collections.abc import Iterator
from typing import TypedDict

from memctl.base.text import clean, one_line, shorten
from memctl.language.prose import opening, prose, stands_alone
from memctl.language.rules import is_correction, is_reversal
from memctl.lessons.pitfalls import was_given_up
from memctl.records.types import Commit
from memctl.records.work import Run, Turn, command_names, main_steps

_REQUEST, _OUTCOME, _ERROR, _SHORT = 200, 420, 200, 100  # In characters.
_TRIVIAL_EXCHANGE = 80
_MOST_FAILURES = 2
_STILL_WRONG = r"(?i)\b(?:still|didn.?t (?:work|help|fix)|not work\w*|made it worse|broke|actually|instead)\b"
_OPENS_A_REQUEST = r"(?i)\b(?:pr|mr) (?:create|new)\b|create_?(?:pull|merge)_?request"
_REQUEST_ADDRESS = r"https://[\w./-]{1,200}/(?:pull|pulls|pull-requests|merge_requests)/\d+"
_PROPOSES = r"(?i)\?|\b(?:could|would|suggest|propose|recommend|options?|either)\b"
_OPENS_AS_JSON = r'\s*(?:```\w*|<\w+>)?[\s\[]*\{\s*"'


class TurnSummary(TypedDict):
    """What was asked in a turn, and what came of it."""

    request: str
    is_request: bool  # It means something by itself, unlike a go-ahead.
    corrects: bool  # The request turns down what was done before.
    reverts: bool
    proposes: bool  # The closing reply leaves something for the user to decide.
    outcome: str | None  # The opening of the closing reply. None if the turn was cut short.
    is_cut_short: bool  # It has no closing reply, or the user interrupted that.
    is_for_a_program: bool  # It called no tool and replied in JSON. Not every log says that a script asked.
    changed: list[str]
    commits: list[Commit]
    todos: list[str] | None  # Those left open, if the turn touched the list.
    done: list[str]  # The other steps of that list.
    pull_requests: list[str]  # The addresses of those that it opened.
    agent: str
    failing: list[str] | None  # The commands that it left failing, with their errors. None if it ran none.


def summary_of(turn: Turn) -> TurnSummary:
    """Sum up a turn."""
    has_run = any(main_steps(run.command) for run in turn.runs)
    request = shorten(prose(turn.request["text"]), _REQUEST) if turn.request else ""
    outcome = opening(prose(turn.outcome["text"]), _OUTCOME) if turn.outcome else None
    reverts = is_reversal(f"{request} {(outcome or '')[:_SHORT]}")
    plans = [message for message in turn.messages if "todos" in message and not message.get("subagent")]
    return TurnSummary(
        request=request,
        is_request=turn.request is not None and stands_alone(turn.request["text"]),
        corrects=reverts or is_correction(request) or bool(re.search(_STILL_WRONG, request)),
        reverts=reverts,
        proposes=turn.outcome is not None and bool(re.search(_PROPOSES, turn.outcome["text"])),
        outcome=outcome,
        is_cut_short=turn.outcome is None or turn.messages[-1]["text"].startswith("[Request interrupted"),
        is_for_a_program=bool(turn.outcome and not turn.calls and re.match(_OPENS_AS_JSON, turn.outcome["text"])),
        changed=[one_line(clean(path)) for path in turn.changed],
        commits=[Commit(hash=one["hash"][:8], subject=shorten(one["subject"], _SHORT)) for one in turn.commits],
        todos=None if turn.todos is None else [shorten(todo, _SHORT) for todo in turn.todos],
        done=[shorten(step, _SHORT) for step in plans[-1].get("done", [])] if plans else [],
        pull_requests=list(dict.fromkeys(_pull_requests(turn))),
        agent=turn.messages[-1].get("agent", ""),
        failing=[_failure(run) for run in _still_failing(turn)[-_MOST_FAILURES:]] if has_run else None,
    )


def texts_of(summary: TurnSummary) -> Iterator[str]:
    """List the texts of a summary that a recap prints."""
    yield from (summary["request"], summary["outcome"] or "", *summary["changed"])
    yield from (text for commit in summary["commits"] for text in (commit["hash"], commit["subject"]))
    yield from (*(summary["todos"] or []), *summary["done"], *(summary["failing"] or []), *summary["pull_requests"])


def has_substance(turn: Turn, summary: TurnSummary) -> bool:
    """Say whether a turn did or found something, or asked something that got more than a word in reply."""
    said = sum(len(message["text"]) for message in turn.messages)
    is_over_at_once = turn.outcome is not None and len(turn.messages) == 2 and said < _TRIVIAL_EXCHANGE
    has_done = turn.changed or turn.commits or summary["failing"]
    return bool(has_done or (summary["is_request"] and not is_over_at_once and not summary["is_for_a_program"]))


def _pull_requests(turn: Turn) -> Iterator[str]:
    for run in turn.calls:
        if run.result and not run.failed and re.search(_OPENS_A_REQUEST, run.command or run.call.get("name", "")):
            yield from re.findall(_REQUEST_ADDRESS, run.result["text"])[-1:]


def _still_failing(turn: Turn) -> list[Run]:
    """Find the failed commands, less those that passed afterwards or gave way to one that did."""
    runs = turn.runs
    latest = {name: run for run in runs if run.failed or run.passed for name in command_names(run.command)}
    return [
        run
        for place, run in enumerate(turn.calls)
        if run.failed and any(latest[name] is run for name in command_names(run.command))
        if all(latest[name].failed for name in command_names(run.command))
        if not was_given_up(run, turn.calls[place + 1 :])
    ]


def _failure(run: Run) -> str:
    command = shorten(" && ".join(main_steps(run.command)), _SHORT)
    return ": ".join(filter(None, [command, shorten("; ".join(map(one_line, run.errors)), _ERROR)]))
