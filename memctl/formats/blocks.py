"""A message's content, as a string or as the blocks that most formats share, turned into speech and tool traffic."""

import json
from collections.abc import Callable
from datetime import datetime

from memctl.formats.chat import Turn
from memctl.formats.fields import Json, first, items, mapping, string
from memctl.formats.media import describe
from memctl.formats.noise import without_injected
from memctl.records.shapes import Media, Role

# Far more than is stored, so that a secret is seen whole before the text is shortened.
_TOOL_TEXT_READ = 2000
_TEXTS = {"", "text", "input_text", "output_text", "refusal", "audio_transcription", "voice_note"}
_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use", "toolCall", "function_call", "custom_tool_call"}
_RESULTS = ("tool_result", "_call_output")
_MEDIA = ("image", "audio", "video", "document", "file")


def turns_of(
    role: Role,
    content: object,
    time: datetime | None = None,
    own_id: str = "",
    *,
    typed: Callable[[str], str] = str,
    whole: bool = False,
) -> list[Turn]:
    """`typed` takes out of each text part what the host put there. Tool traffic is cut unless it is wanted `whole`."""
    if isinstance(content, str) and role != "tool":
        return [Turn(role, typed(content), time, own_id)]
    blocks = _as_blocks(content)
    text, media = _speech(blocks, typed)
    results = [result(block, whole) for block in blocks if is_result(block)]
    said = [Turn(role, _cut(text, whole) if role == "tool" else text, media=media)] if text or media else []
    calls = [call(block, whole) for block in blocks if is_call(block)]
    for number, turn in enumerate(results + calls):
        turn.part = f"tool {number}"
    for turn in (turns := results + said + calls):
        turn.time, turn.id = time, own_id
    return turns


def is_call(block: Json) -> bool:
    return string(block.get("type")) in _CALLS


def is_result(block: Json) -> bool:
    return string(block.get("type")).endswith(_RESULTS)


def call(block: Json, whole: bool = False) -> Turn:
    name, arguments = string(block.get("name")), first(block, "input", "arguments", "args")
    text = f"{name}({_cut(_as_text(arguments), whole)})"
    return Turn("tool", text, name=name, call=string(first(block, "call_id", "id")))


def result(block: Json, whole: bool = False) -> Turn:
    content = first(block, "content", "output")
    text, media = _speech(_as_blocks(content), str)
    text = _cut(text if text or media else _as_text(content), whole)
    return Turn("tool", text, media=media, call=string(first(block, "tool_use_id", "call_id")))


def exchange(
    name: object, arguments: object, output: object, time: datetime | None, own_id: str, part: str
) -> list[Turn]:
    """A call and its result, where a format keeps the two together."""
    turns = [call({"name": name, "input": arguments}), result({"content": output})]
    for turn, side in zip(turns, ("call", "result"), strict=True):
        turn.time, turn.id, turn.part, turn.call = time, own_id, f"{side} {part}", f"{own_id} {part}"
    return turns


def _as_blocks(content: object) -> list[Json]:
    parts = [content] if isinstance(content, str | dict) else items(content)
    return [{"text": part} if isinstance(part, str) else mapping(part) for part in parts]


def _speech(blocks: list[Json], typed: Callable[[str], str]) -> tuple[str, list[Media]]:
    texts, media = [], []
    for block in blocks:
        kind = string(first(block, "type", "content_type"))
        if "inlineData" in block or "fileData" in block or (kind not in _TEXTS and any(map(kind.__contains__, _MEDIA))):
            media.append(describe(block))
        elif kind in _TEXTS and not block.get("thought"):
            texts.append(typed(string(first(block, "text", "refusal"))).strip("\n"))
    return "\n\n".join(filter(None, texts)), media


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str) if value else ""


def _cut(text: str, whole: bool) -> str:
    return text if whole else without_injected(text)[:_TOOL_TEXT_READ]
