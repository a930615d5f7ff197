"""A message's content, as a string or as the blocks that most formats share: speech, attachments and tool traffic."""

import base64
import json
import re
import struct
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from memctl.formats.chat import RawMessage, ToolCall, ToolResult
from memctl.formats.fields import Json, first, items, mapping, string
from memctl.formats.noise import without_injected
from memctl.records.types import Media, Role

MediaKind = Literal["image", "audio", "video", "data"]

_KINDS: dict[MediaKind, re.Pattern[str]] = {
    "audio": re.compile(r"audio|voice|\.(?:mp3|wav|m4a|ogg|opus|flac)$"),
    "video": re.compile(r"video|\.(?:mp4|mov|webm|mkv|avi)$"),
    "image": re.compile(r"image|\.(?:png|jpe?g|gif|webp|heic|bmp|svg)$"),
}
_TYPE_KEYS = ("kind", "type", "content_type", "file_kind", "mime", "mimeType", "mime_type", "media_type")
_NESTED = ("source", "image_url", "video_url", "audio_url", "input_audio", "audio", "file", "inlineData", "fileData")
_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80})(?:;[\w=-]{1,40}){0,3}?;base64,([A-Za-z0-9+/=]{16,})")
_PNG_START = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]{21}")


def describe(attachment: Json | str) -> Media:
    """Describe an attachment, given as a content block of any format or as a file's name."""
    fields = {"url": attachment} if isinstance(attachment, str) else dict(attachment)
    for key in _NESTED:
        inner = fields.get(key)
        fields = ({"url": inner} if isinstance(inner, str) else mapping(inner)) | fields
    address = string(first(fields, "url", "path", "fileUri"))
    inline = _DATA_URL.match(address[:300])
    name = string(first(fields, "file_name", "filename", "name"))
    if not name and not address.startswith("data:"):
        name = re.split(r"[/\\]", address.partition("?")[0])[-1]
    types = [string(fields.get(key)) for key in _TYPE_KEYS] + [inline[1] if inline else ""]
    media: Media = {"kind": _kind(" ".join(types).lower(), name.lower())}
    if caption := string(first(fields, "caption", "alt", "description", "title", "topic")) or name:
        media["caption"] = caption
    if transcript := string(fields.get("transcript")):
        media["transcript"] = transcript
    _measure(media, _png_size(inline[2] if inline else string(fields.get("data"))) | fields)
    return media


def extract_inline(text: str) -> tuple[str, list[Media]]:
    """The text without its base64 data, and what that data was."""
    if ";base64," not in text:
        return text, []
    return _DATA_URL.sub(r"data:\1", text), [describe(found[0]) for found in _DATA_URL.finditer(text)]


def _kind(types: str, name: str) -> MediaKind:
    for hint in (types, name[name.rfind(".") :]):
        for kind, pattern in _KINDS.items():
            if pattern.search(hint):
                return kind
    return "data"


def _measure(media: Media, fields: Json) -> None:
    if width := _amount(fields.get("width")):
        media["width"] = int(width)
    if height := _amount(fields.get("height")):
        media["height"] = int(height)
    if scenes := _amount(fields.get("scenes")):
        media["scenes"] = int(scenes)
    if seconds := _amount(first(fields, "seconds", "duration", "duration_seconds")):
        media["seconds"] = seconds


def _amount(value: object) -> float:
    return value if isinstance(value, int | float) and 0 < value < 1e9 else 0


def _png_size(data: str) -> Json:
    if not (start := _PNG_START.match(data)):
        return {}
    width, height = struct.unpack(">II", base64.b64decode(start[0])[16:])
    return {"width": width, "height": height}


# Far more than is stored, so that a secret is seen whole before the text is shortened.
_TOOL_TEXT_READ = 2000
_TEXTS = {"", "text", "input_text", "output_text", "refusal", "audio_transcription", "voice_note"}
_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use", "toolCall", "function_call", "custom_tool_call"}
_RESULTS = ("tool_result", "_call_output")
_MEDIA = ("image", "audio", "video", "document", "file")


def split_content(
    role: Role,
    content: object,
    time: datetime | None = None,
    own_id: str = "",
    *,
    typed: Callable[[str], str] = str,
    whole: bool = False,
) -> list[RawMessage]:
    """Divide a message's content into speech, tool calls and results.

    `typed` takes out of each text what the host put there. Tool traffic is cut unless it is wanted `whole`.
    """
    if isinstance(content, str) and role != "tool":
        return [RawMessage(role, typed(content), time, own_id)]
    blocks = _as_blocks(content)
    text, media = _speech(blocks, typed)
    results = [result(block, whole) for block in blocks if is_result(block)]
    said = [RawMessage(role, _cut(text, whole) if role == "tool" else text, media=media)] if text or media else []
    if said and role == "tool":
        said[0].tool = ToolResult(text)
    calls = [call(block, whole) for block in blocks if is_call(block)]
    for number, turn in enumerate(results + calls):
        turn.part = f"tool {number}"
    for turn in (turns := results + said + calls):
        turn.time, turn.id = time, own_id
    return turns


def is_call(block: Json) -> bool:
    """Say whether a content block is a tool call."""
    return string(block.get("type")) in _CALLS


def is_result(block: Json) -> bool:
    """Say whether a content block is a tool's result."""
    return string(block.get("type")).endswith(_RESULTS)


def call(block: Json, whole: bool = False) -> RawMessage:
    """Make the message for a tool call."""
    name, arguments = string(block.get("name")), first(block, "input", "arguments", "args")
    text = f"{name}({_cut(_as_text(arguments), whole)})"
    return RawMessage("tool", text, name=name, call=string(first(block, "call_id", "id")), tool=ToolCall(arguments))


def result(block: Json, whole: bool = False) -> RawMessage:
    """Make the message for a tool's result."""
    content = first(block, "content", "output")
    text, media = _speech(_as_blocks(content), str)
    text = text if text or media else _as_text(content)
    # Anthropic's form marks every failure. The others have no such mark.
    failed = block.get("is_error", False if block.get("type") == "tool_result" else None)
    tool = ToolResult(text, failed if isinstance(failed, bool) else None)
    call_id = string(first(block, "tool_use_id", "call_id"))
    return RawMessage("tool", _cut(text, whole), media=media, call=call_id, tool=tool)


def exchange(
    name: object, arguments: object, outcome: Json, time: datetime | None, own_id: str, part: str
) -> list[RawMessage]:
    """Make a call and its result, where a format keeps the two together. `outcome` has `content` and `is_error`."""
    turns = [call({"name": name, "input": arguments}), result(outcome)]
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
