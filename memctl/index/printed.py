"""The two forms in which stored text is printed. The index counts the tokens of both, so that a pack need not."""

import json
import re
from collections.abc import Callable
from functools import cache, lru_cache

from memctl.text import shorten
from memctl.tokens import count_tokens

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


def count_forms(text: str, encoding: str) -> tuple[int, int]:
    """The tokens of each form as it stands on a line, after a space."""
    bare, inside = plain(text), escaped(text)
    words = bare.split(" ")
    if bare != inside or len(words) < 2 or "" in words or not bare.isprintable():
        return count_tokens(f" {bare}\n", encoding), count_tokens(f' "{inside}"\n', encoding)
    # No token reaches across a lone space, and words recur, so looking each one up beats encoding the line.
    count, first, last = _word_counter(encoding), words[0], words[-1]
    middle = sum(map(count, words[1:-1]))
    return count(first) + middle + count(f"{last}\n"), count(f'"{first}') + middle + count(f'{last}"\n')


@cache
def _word_counter(encoding: str) -> Callable[[str], int]:
    return lru_cache(maxsize=50_000)(lambda word: count_tokens(f" {word}", encoding))


@lru_cache(maxsize=256)
def safe_name(name: str) -> str:
    return shorten(_NOT_IN_NAMES.sub(" ", name).strip(" .'@/-_"), _NAME_LENGTH)


def speaker_label(role: str, name: str) -> str:
    """Only a user goes by name alone, so that no tool can pass for one."""
    if not name:
        return role.capitalize()
    return name if role == "user" else f"{role.capitalize()} ({name})"
