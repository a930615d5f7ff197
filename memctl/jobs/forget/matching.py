"""Recognising the text to forget, however it is cased, spaced or quoted."""

import json
import re
from collections.abc import Iterator
from typing import Any

from memctl.text import normalise

# Shorter text must be a whole word, or "Ann" would take every "planning" with it.
_DISTINCTIVE_LENGTH = 8
_WORDS_SAID = ("text", "content", "quote", "body", "caption", "transcript", "name", "reason", "project")


class Needle:
    def __init__(self, text: str) -> None:
        key = normalise(text)
        # A torn line of JSON holds its text escaped.
        forms = "|".join(map(re.escape, {key, normalise(json.dumps(text))}))
        is_short = len(key) < _DISTINCTIVE_LENGTH and key.isascii()
        self._pattern = re.compile(rf"(?<![a-z0-9])(?:{forms})s?(?![a-z0-9])" if is_short else forms) if key else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def is_in(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(normalise(text)))

    def is_in_record(self, record: Any) -> bool:
        return bool(self) and any(map(self.is_in, _words_of(record)))


def _words_of(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _words_of(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from [item] if key in _WORDS_SAID and isinstance(item, str) else _words_of(item)
