"""Descriptions that stand in for attachments. The bytes are never kept."""

import base64
import re
import struct
from typing import Literal

from memctl.formats.fields import Json, first, mapping, string
from memctl.records.shapes import Media

Kind = Literal["image", "audio", "video", "data"]

_KINDS: dict[Kind, re.Pattern[str]] = {
    "audio": re.compile(r"audio|voice|\.(?:mp3|wav|m4a|ogg|opus|flac)$"),
    "video": re.compile(r"video|\.(?:mp4|mov|webm|mkv|avi)$"),
    "image": re.compile(r"image|\.(?:png|jpe?g|gif|webp|heic|bmp|svg)$"),
}
_TYPE_KEYS = ("kind", "type", "content_type", "file_kind", "mime", "mimeType", "mime_type", "media_type")
_NESTED = ("source", "image_url", "video_url", "audio_url", "input_audio", "audio", "file", "inlineData", "fileData")
_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80})(?:;[\w=-]{1,40}){0,3}?;base64,([A-Za-z0-9+/=]{16,})")
_PNG_START = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]{21}")


def describe(attachment: Json | str) -> Media:
    """From a content block or an attachment of any of the formats, or from a file's name."""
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


def _kind(types: str, name: str) -> Kind:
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
