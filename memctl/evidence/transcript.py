"""A chat as a model reads it: who said what on which day and, in brief, what the tools did."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memctl.base.text import one_line, shorten
from memctl.evidence.pitfalls import ways_out
from memctl.evidence.quotes import spoken
from memctl.language.markup import without_code
from memctl.language.prose import listed
from memctl.lessons.shell import name_of, quoted
from memctl.records.times import day_of
from memctl.records.types import Message
from memctl.records.work import Run, Turn, main_steps, turns_of

# The characters kept of a message in a coding agent's chat, two thirds of them from its start. A longer message of the
# user's is mostly a paste, and the agent's replies are mostly about code that can be read again.
_OF_A_REQUEST, _OF_A_SCRIPT, _OF_A_REPLY, _OF_A_REMARK = 1800, 300, 840, 240
_MOST_RUNS, _MOST_FAILURES, _MOST_PATHS, _MOST_OTHER_TOOLS = 6, 4, 6, 2
_TOOL_CHARACTERS = 160
# A turn's commits are given by their subjects.
_COMMITTING = ("git add", "git commit")


class Speech(NamedTuple):
    """What is shown of one message, or of several of a turn's tool messages."""

    message: Message
    text: str


def transcript_of(messages: list[Message]) -> list[Speech]:
    """Return the lines of a chat, in order. Nothing that people say is cut, unless it is a coding agent's chat."""
    is_work = any(message.keys() & {"action", "branch", "scripted"} for message in messages)
    told: set[str] = set()
    lines = (line for turn in turns_of(messages) for line in _turn_lines(turn, told, is_work=is_work))
    return [line for line in lines if line.text.strip()]


def render_chat(number: int, lines: Iterable[Speech | None]) -> str:
    """Lay out a chat under its number and project. None stands for lines that are left out.

    A message's later lines are indented, so that no text can pass for another speaker's.
    """
    rows, day, project = [], None, ""
    for line in lines:
        if line is None:
            rows.append("...")
            continue
        message = line.message
        project = project or message.get("project", "")
        if not message.get("undated") and day != (day := day_of(message["at"])):
            rows.append(f"{day:%A %Y-%m-%d}")
        name = f" {shorten(message['name'], 40)}" if message.get("name") and message["role"] != "tool" else ""
        rows.append(f"[{message['role']}{name}] " + "\n  ".join(filter(str.strip, line.text.strip().splitlines())))
    heading = f"## Chat {number}, in the project {shorten(project, 80)}" if project else f"## Chat {number}"
    return "\n".join([heading, *rows])


def _turn_lines(turn: Turn, told: set[str], *, is_work: bool) -> Iterator[Speech]:
    """Lay out a turn. `told` has what the chat's tools have done so far, so that a poll or a retry is shown once."""
    failures = _failures(turn, told)
    last_tool, last_reply = (
        next((message for message in reversed(turn.messages) if message["role"] == role), None)
        for role in ("tool", "assistant")
    )
    follows_failure = False
    for message in turn.messages:
        if message["role"] == "tool":
            done = _work_done(turn, told) if message is last_tool else []
            yield Speech(message, "; ".join(filter(None, [failures.get(message["id"]), *done])))
            follows_failure |= message["id"] in failures
        elif message["role"] == "user":
            limit = _OF_A_SCRIPT if message.get("scripted") else _OF_A_REQUEST
            yield Speech(message, _abridged(message, limit) if is_work else spoken(message))
        elif message["role"] == "assistant" and not is_work:
            yield Speech(message, spoken(message))
        elif message["role"] == "assistant" and (message is last_reply or follows_failure):
            yield Speech(message, _abridged(message, _OF_A_REPLY if message is last_reply else _OF_A_REMARK))
            follows_failure = False


def _abridged(message: Message, limit: int) -> str:
    """Keep the start and the end of a message, without its code and tables."""
    lines = without_code(spoken(message), "\n[code]\n").split("\n")
    text = "\n".join(one_line(line) for line in lines if any(map(str.isalnum, line)) and not line.startswith("|"))
    return text if len(text) <= limit else f"{text[: 2 * limit // 3]} […] {text[-limit // 3 :]}"


def _failures(turn: Turn, told: set[str]) -> dict[str, str]:
    """Describe a turn's failures and refusals, by the ids of their results. Those with a way out are all shown."""
    solved = {
        one.result["id"]: f"ran `{one.step}`, which failed: {shorten(one.error, _TOOL_CHARACTERS)}. "
        f"Then this passed: `{one.then}`"
        for one in ways_out(turn)
    }
    others = {run.result["id"]: _failure(run) for run in turn.calls if run.result and run.result["id"] not in solved}
    unsolved = [item for item in others.items() if item[1]][:_MOST_FAILURES]
    return {id: text for id, text in [*solved.items(), *unsolved] if _is_new(text, told)}


def _failure(run: Run) -> str:
    call = quoted(" && ".join(main_steps(run.command)) or run.command or run.call["text"], "")
    if run.stopped == "user":
        return f"the user stopped {call}"
    if run.failed and run.errors and run.call.get("action") not in ("edit", "read"):
        return f"ran {call}, which failed: {shorten(' '.join(run.errors), _TOOL_CHARACTERS)}"
    return ""


def _work_done(turn: Turn, told: set[str]) -> Iterator[str]:
    if turn.changed:
        yield "changed " + listed([shorten(path, _TOOL_CHARACTERS) for path in turn.changed], _MOST_PATHS, ", ")
    steps = (step for run in turn.runs if not (run.failed or run.stopped) for step in main_steps(run.command))
    latest = {name_of(step): quoted(step, "") for step in steps if not step.startswith(_COMMITTING)}
    if commands := [command for command in list(latest.values())[-_MOST_RUNS:] if _is_new(command, told)]:
        yield "ran " + ", ".join(commands)
    yield from (f"committed: {shorten(commit['subject'], _TOOL_CHARACTERS)}" for commit in turn.commits)
    others = turn.other_tool_messages
    if tools := [name for one in others if "call" in one and (name := one.get("name")) and _is_new(name, told)]:
        yield "used " + listed(tools, _MOST_RUNS, ", ")
    unlinked = [] if turn.calls else others  # A plain chat's log does not say which tool was called.
    yield from (shorten(message["text"][:2000], _TOOL_CHARACTERS) for message in unlinked[-_MOST_OTHER_TOOLS:])


def _is_new(text: str, told: set[str]) -> bool:
    is_new = text not in told
    told.add(text)
    return is_new
