"""The message that stands in for what was cut."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from memctl.base.redaction import redact
from memctl.base.text import clean
from memctl.compression.extractive import ASKED, FILES, IDENTIFIERS, Notes
from memctl.compression.messages import ListItem
from memctl.compression.shrinking import LONGEST_ID_IN_TOKENS
from memctl.compression.tasks import HEADING, render_tasks
from memctl.compression.tokens import Count, message_tokens
from memctl.formats.fields import Json
from memctl.formats.noise import SUMMARY
from memctl.formats.todos import Todo
from memctl.language.words import wrap
from memctl.records.ids import short
from memctl.workspace.templates import template

if TYPE_CHECKING:
    from memctl.llm import Model

Summarizer = Literal["smart", "extractive", "hybrid"]

_SAVED = re.compile(r"^Saved as (m\w+)(?: to (m\w+))?; .*", re.M)
_MODELS_SHARE = 0.6
_SEAM_TOKENS = 3

_ROUNDS = 5
_TOOL_CHARACTERS = 1500
_WORDS_PER_TOKEN = 0.55
_WRAPPING_TOKENS = 40


@dataclass
class Material:
    """What a summary is made from."""

    cut: list[ListItem]
    kept_text: str
    ids: list[str]
    tasks: list[Todo]

    @property
    def earlier(self) -> str:
        """What earlier summaries say, less their frames."""
        bodies = (
            item.speech.removeprefix(SUMMARY).partition(f"\n{HEADING}\n")[0] for item in self.cut if item.is_summary
        )
        return _SAVED.sub("", "\n".join(bodies)).strip()

    @property
    def new(self) -> list[ListItem]:
        """The cut messages that are not earlier summaries."""
        return [item for item in self.cut if not item.is_summary]


def frame_tokens(items: list[ListItem], tasks: list[Todo], saves: bool, count: Count) -> int:
    """Count what a summary costs before its body: the heading, the ids and the open tasks."""
    ids = [LONGEST_ID_IN_TOKENS, LONGEST_ID_IN_TOKENS.replace("1", "2")] if saves or _earlier_ids(items) else []
    return message_tokens(_message(ids, "", tasks), count) + _SEAM_TOKENS


def summary_message(material: Material, body: str) -> Json:
    """Put the heading, the ids and the open tasks around a body."""
    return _message(_earlier_ids(material.cut) + material.ids, body, material.tasks)


def extractive_body(material: Material, room: int, count: Count) -> str:
    """Summarise in `room` tokens with no model."""
    return Notes(material.earlier, material.new, material.kept_text).render(room, count)


def written_body(material: Material, summarizer: Summarizer, model: "Model", room: int, count: Count) -> str:
    """Have the model write the summary. `hybrid` adds the user's own words, and the names that the model left out."""

    share = 1 if summarizer == "smart" else _MODELS_SHARE
    story = _narrate(model, material.earlier, material.new, int(room * share), count)
    if summarizer == "smart":
        return story
    notes = Notes(material.earlier, material.new, f"{material.kept_text}\n{story}")
    return f"{story}\n{notes.render(room - count(story) - 1, count, (ASKED, FILES, IDENTIFIERS))}".strip()


def _earlier_ids(items: list[ListItem]) -> list[str]:
    return [id for item in items if item.is_summary for pair in _SAVED.findall(item.speech) for id in pair if id]


def _message(ids: list[str], body: str, tasks: list[Todo]) -> Json:
    ends = " to ".join(dict.fromkeys(map(short, ids[:1] + ids[-1:])))
    saved = f"Saved as {ends}; use `memctl show ID` or `memctl search`." if ids else ""
    return {"role": "user", "content": "\n".join(filter(None, [SUMMARY, saved, body, render_tasks(tasks)]))}


def _narrate(model: "Model", earlier: str, cut: list[ListItem], room: int, count: Count) -> str:
    """Have the model read the conversation in pieces that fit its window, each folded into the summary so far.

    Each time that a piece or a reply proves too long, both are halved. Raises a ModelError.
    """
    from memctl.llm import TooLong

    lines = [line for item in cut for line in _lines(item)]
    space = model.room
    for _ in range(_ROUNDS - 1):
        try:
            return _fold(model, earlier, lines, min(room, space // 3), space, count)
        except TooLong:
            space //= 2
    return _fold(model, earlier, lines, min(room, space // 3), space, count)


def _fit(text: str, room: int, count: Count) -> str:
    """Cut a text to the room that there is, at the end of a line or a word."""
    while text and (tokens := count(text)) > room:
        head = text[: max(0, len(text) * room // tokens - 2)]
        text = head.rpartition("\n")[0] if "\n" in head[len(head) // 2 :] else head.rpartition(" ")[0] or head
    return text


def _fold(model: "Model", summary: str, lines: list[str], room: int, space: int, count: Count) -> str:
    from memctl.evidence.summaries import checked_summary

    system = template("compress.md", words=max(10, int(room * _WORDS_PER_TOKEN)))
    # An earlier summary may be longer than this one can be; then it is read like the rest.
    if count(summary) > room:
        summary, lines = "", [f"earlier summary: {line}" for line in summary.split("\n")] + lines
    for piece in _pieces(lines, max(50, space - room - count(system) - _WRAPPING_TOKENS), count):
        reply = model.ask_text(system, f"Summary so far:\n{summary or '(none)'}\n\nConversation:\n{piece}")
        reply = checked_summary(reply, f"{summary}\n{piece}".replace("\\n", "\n"))
        summary = _fit(reply.replace(SUMMARY, "").replace(HEADING, "Tasks:").strip(), room, count)
    return summary


def _lines(item: ListItem) -> Iterator[str]:
    """One line for each part, as a JSON string, so that no tool's output can pass for the user's words."""
    parts = [("tool error" if result.is_error else "tool result", result.text) for result in item.results]
    parts += [(item.role, item.speech)] if item.speech else []
    parts += [("tool call", f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}") for call in item.calls]
    for label, text in parts:
        # Before it is cut or escaped, either of which could hide a secret's shape.
        text = redact(clean(text))
        if label.startswith("tool") and len(text) > _TOOL_CHARACTERS:
            text = f"{text[: _TOOL_CHARACTERS // 2]} … {text[-_TOOL_CHARACTERS // 2 :]}"
        yield f"{label}: {json.dumps(text, ensure_ascii=False)}"


def _pieces(lines: list[str], size: int, count: Count) -> Iterator[str]:
    piece: list[str] = []
    used = 0
    for line, tokens in (part for whole in lines for part in _within(whole, size, count)):
        if piece and used + tokens > size:
            yield "\n".join(piece)
            piece, used = [], 0
        piece.append(line)
        used += tokens
    if piece:
        yield "\n".join(piece)


def _within(line: str, size: int, count: Count) -> Iterator[tuple[str, int]]:
    if (tokens := count(line) + 1) <= size:
        yield line, tokens
        return
    label, _, text = line.partition(": ")
    step = max(1, len(text) * size // (2 * tokens))
    for part in wrap(text, step):
        yield from _within(f"{label}: {part}", size, count)
