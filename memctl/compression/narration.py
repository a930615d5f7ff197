"""The model's summary. A conversation larger than its window is read in pieces, each folded into the summary so far."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from memctl.base.redaction import redact
from memctl.base.text import clean
from memctl.compression.messages import Item
from memctl.compression.tasks import HEADING
from memctl.compression.tokens import Count
from memctl.formats.noise import SUMMARY
from memctl.language.words import wrap
from memctl.workspace.templates import template

if TYPE_CHECKING:
    from memctl.llm import Model

ROUNDS = 5
_TOOL_CHARACTERS = 1500
_WORDS_PER_TOKEN = 0.55
_WRAPPING_TOKENS = 40


def narrate(model: "Model", earlier: str, cut: list[Item], room: int, count: Count) -> str:
    """Raises a ModelError. Each time that a piece or a reply proves too long, both are halved."""
    from memctl.llm import TooLong

    lines = [line for item in cut for line in _lines(item)]
    space = model.room
    for _ in range(ROUNDS - 1):
        try:
            return _fold(model, earlier, lines, min(room, space // 3), space, count)
        except TooLong:
            space //= 2
    return _fold(model, earlier, lines, min(room, space // 3), space, count)


def fit(text: str, room: int, count: Count) -> str:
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
        summary = fit(reply.replace(SUMMARY, "").replace(HEADING, "Tasks:").strip(), room, count)
    return summary


def _lines(item: Item) -> Iterator[str]:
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
