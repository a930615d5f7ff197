"""Ids: a type letter and 80 bits of hash. What is hashed is part of the workspace format."""

import os
import re
from hashlib import sha256

from memctl.base.text import normalise

MESSAGE, ENTRY, FACT, EVENT, CHANGE, CONVERSATION = "m", "e", "f", "v", "c", "t"
HINT = "h"  # It is derived by the index, and is no record.
SHOWN_LENGTH = 9
_ID_OR_PREFIX = re.compile(r"[mefvct][0-9a-f]{4,20}")


def make_id(letter: str, *parts: str) -> str:
    """Hash the parts into an id that starts with the letter."""
    return letter + sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:20]


def fact_id(file: str, text: str) -> str:
    """Make a fact's id, which is the same on every machine and wherever in its file the line stands."""
    return make_id(FACT, file, normalise(text))


def new_change_id() -> str:
    """Make a random id for a change."""
    return CHANGE + os.urandom(10).hex()


def looks_like_id(text: str) -> bool:
    """Say whether a text could be an id, or the start of one."""
    return _ID_OR_PREFIX.fullmatch(text) is not None


def short(record_id: str) -> str:
    """Cut an id to the length that is shown."""
    return record_id[:SHOWN_LENGTH]
