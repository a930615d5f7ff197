"""Estimating what a message costs."""

from collections.abc import Callable, Iterator
from typing import Any

from memctl.base.errors import MemctlError
from memctl.formats.content import describe
from memctl.formats.fields import Json

Count = Callable[[str], int]

MESSAGE_TOKENS = 4
MEDIA_TOKENS = 1600
DEEPEST = 100
_LARGEST_CLAUDE_IMAGE = 4784
_PIXELS_PER_TOKEN = 750
_FILE_CHARACTERS_PER_TOKEN = 40
# Encrypted text is charged as the text inside it: three bytes in four characters, and about four bytes in a token.
_ENCRYPTED_CHARACTERS_PER_TOKEN = 5
_IMAGES = ("image_url", "input_image", "computer_screenshot", "image_generation_call")
_FILES = ("document", "file", "input_file", "input_audio")
_ENCRYPTED_BLOCKS = ("redacted_thinking", "reasoning.encrypted")
_ENCRYPTED_KEYS = ("encrypted_content", "thought_signature", "thought_signatures", "thoughtSignature")
_FREE_KEYS = ("role", "type", "signature")


def message_tokens(message: object, count: Count) -> int:
    """Count all of a message's text, unknown keys included, with an allowance for attachments and framing."""
    parts = list(_charged(message, 0))
    text = "\n".join(part for part in parts if isinstance(part, str))
    return MESSAGE_TOKENS + count(text) + sum(part for part in parts if isinstance(part, int))


def strings(value: object, keys: bool = False) -> Iterator[str]:
    """Yield every string in a JSON value, in order."""
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict):
            waiting += reversed([*value.values(), *(value if keys else ())])
        elif isinstance(value, list):
            waiting += reversed(value)


def _charged(value: Any, depth: int, is_data: bool = False) -> Iterator[str | int]:
    """Yield texts to count, and ready counts. Inside a tool's arguments all is data, whatever its keys are called."""
    if depth > DEEPEST:
        raise MemctlError(f"A message is nested more than {DEEPEST} levels deep.", fix="Flatten it.")
    if isinstance(value, list):
        for inner in value:
            yield from _charged(inner, depth + 1, is_data)
    elif not isinstance(value, dict):
        yield "" if value is None else str(value)
    elif not is_data and (tokens := _binary_tokens(value)) is not None:
        yield tokens
    else:
        yield MESSAGE_TOKENS * bool(depth)
        for key, inner in value.items():
            if not is_data and key in _ENCRYPTED_KEYS:
                yield _length(inner) // _ENCRYPTED_CHARACTERS_PER_TOKEN
            elif is_data or key not in _FREE_KEYS:
                yield f'"{key}":' * is_data
                yield from _charged(inner, depth + 1, is_data or key in ("input", "tools"))


def _binary_tokens(block: Json) -> int | None:
    """Estimate the cost of an image, a file or an encrypted block. None for a block of text."""
    kind = block.get("type")
    if kind == "image":
        size = describe(block)
        tokens = size.get("width", 0) * size.get("height", 0) // _PIXELS_PER_TOKEN
        return min(max(MEDIA_TOKENS, tokens), _LARGEST_CLAUDE_IMAGE) if "width" in size else _LARGEST_CLAUDE_IMAGE
    if kind in _IMAGES:
        return MEDIA_TOKENS
    if kind in _FILES and "text" not in strings(block.get("source")):
        return max(MEDIA_TOKENS, _length(block) // _FILE_CHARACTERS_PER_TOKEN)
    return _length(block) // _ENCRYPTED_CHARACTERS_PER_TOKEN if kind in _ENCRYPTED_BLOCKS else None


def _length(value: object) -> int:
    return sum(map(len, strings(value)))
