"""The two forms in which stored text is printed. The index counts the tokens of both, so that a pack need not."""

import json
import re
from functools import lru_cache

from memctl.text import shorten

CONTINUED = "| "
# The second branch is a tag that the next passage may complete.
_WRAPPER = re.compile(r"<(?=\s*/?\s*(?:memory|vm:context)\b|[\s/\w:]{0,12}\Z)", re.I)
_LINE_BREAKS = re.compile(r"\n(?:[^\S\n]*\n)*")
_NOT_IN_NAMES = re.compile(r"[^\w .'@/-]")
_NAME_LENGTH = 40
_quote = json.JSONEncoder(ensure_ascii=False).encode


def plain(text: str) -> str:
    """For Markdown. Later lines are marked, so that none can pass for a heading or another speaker's."""
    body = text.rstrip().lstrip("\n") if "\n" in text else text.strip()
    if "<" in body:
        body = _WRAPPER.sub("&lt;", body)
    return _LINE_BREAKS.sub("\n" + CONTINUED, body) if "\n" in body else body


def escaped(text: str) -> str:
    """The inside of a JSON string."""
    return _quote(text)[1:-1] if "<" not in text else "\\u003c".join(_quote(p)[1:-1] for p in _WRAPPER.split(text))


@lru_cache(maxsize=256)
def safe_name(name: str) -> str:
    return shorten(_NOT_IN_NAMES.sub(" ", name).strip(" .'@/-_"), _NAME_LENGTH)


def speaker_label(role: str, name: str) -> str:
    """Only a user goes by name alone, so that no tool can pass for one."""
    if not name:
        return role.capitalize()
    return name if role == "user" else f"{role.capitalize()} ({name})"
