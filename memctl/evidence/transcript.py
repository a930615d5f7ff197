"""A chat as a model reads it: who said what on which day, with one line for what the tools did in each turn."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memctl.base.text import shorten
from memctl.evidence.quotes import spoken
from memctl.records.times import day_of
from memctl.records.types import Message
from memctl.records.work import Run, Turn, main_steps, turns_of

# A turn with more remarks between its tool calls than this is narrating, and only the longer ones explain anything.
_FEW_REMARKS, _SHORTEST_EXPLANATION = 3, 160
_MOST_RUNS, _MOST_PATHS, _MOST_OTHER_TOOLS = 6, 8, 2
_TOOL_CHARACTERS = 200


class Speech(NamedTuple):
    """What is shown of one message, or of all a turn's tool messages."""

    message: Message
    text: str


def transcript_of(messages: list[Message]) -> list[Speech]:
    """Return the lines of a chat, in order."""
    return [line for turn in turns_of(messages) for line in _turn_lines(turn) if line.text.strip()]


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


def _turn_lines(turn: Turn) -> Iterator[Speech]:
    tools = [place for place, message in enumerate(turn.messages) if message["role"] == "tool"]
    last_tool = tools[-1] if tools else -1
    is_narrated = sum(message["role"] == "assistant" for message in turn.messages[: last_tool + 1]) > _FEW_REMARKS
    for place, message in enumerate(turn.messages):
        if place == last_tool:
            yield Speech(message, "; ".join(_work_done(turn)))
        elif message["role"] == "user":
            yield Speech(message, spoken(message))
        elif message["role"] == "assistant":
            is_narration = is_narrated and place < last_tool and len(message["text"]) < _SHORTEST_EXPLANATION
            if not is_narration:
                yield Speech(message, spoken(message))


def _work_done(turn: Turn) -> Iterator[str]:
    if turn.changed:
        yield "changed " + shorten(", ".join(turn.changed[:_MOST_PATHS]), 2 * _TOOL_CHARACTERS)
    yield from list(dict.fromkeys(filter(None, map(_run_outcome, turn.runs))))[-_MOST_RUNS:]
    unknown = turn.other_tool_messages
    yield from (shorten(message["text"][:2000], _TOOL_CHARACTERS) for message in unknown[-_MOST_OTHER_TOOLS:])


def _run_outcome(run: Run) -> str:
    if not (steps := main_steps(run.command)):
        return ""
    command = f"ran `{shorten(' && '.join(steps), _TOOL_CHARACTERS)}`"
    return f"{command}, which failed: {shorten(' '.join(run.errors), _TOOL_CHARACTERS)}" if run.failed else command
