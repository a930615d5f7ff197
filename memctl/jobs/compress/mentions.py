"""The file paths, identifiers and errors in a text."""

import re
from functools import lru_cache
from itertools import islice
from typing import Literal

from memctl.text import shorten

Kind = Literal["file", "identifier"]

_LONGEST_NAME = 160
_RUN = re.compile(r"[\w./~@\\-]+(?:://?[\w./~@-]+|:\\[\w.\\-]+)?")
_FILE = re.compile(r"(?:.*[/\\][\w.-]*|[\w.-]{2,})\.[a-z][a-z0-9]{0,4}|[.~]{0,2}/[\w.-]+/[\w.].*|[^/]+/.+/.*")
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]|^--[a-z]{2}|^[A-Z]{2,}-\d")
_ERROR = re.compile(
    r"\w(?:Error|Exception)\b:|\b(?:error|Error|fatal|panic)[:\[]|\b(?:ERROR|FAIL|FAILED|ENOENT|EACCES)\b"
    r"|No such file|command not found|Permission denied"
)
_ERROR_HINTS = ("rror", "xception", "ERROR", "FAIL", "fatal", "panic", "No such", "not found", "denied", "ENOENT")


def names_in(text: str) -> list[str]:
    """Each path and identifier once, in order."""
    runs = (run.rstrip(".-\\") for run in dict.fromkeys(_RUN.findall(text)) if not (run.isalpha() and run.islower()))
    return [name for name in dict.fromkeys(runs) if kind_of(name)]


@lru_cache(maxsize=100_000)
def kind_of(name: str) -> Kind | None:
    if not 3 < len(name) <= _LONGEST_NAME:
        return None
    if _FILE.fullmatch(name) and not name.replace("/", "").isdigit():
        return "file"
    return "identifier" if name[0] != "/" and _IDENTIFIER.search(name) else None


def errors_in(text: str, most: int = 2) -> list[str]:
    if not any(hint in text for hint in _ERROR_HINTS):
        return []
    lines = (line for line in text.split("\n") if _ERROR.search(line, 0, 400))
    return [shorten(line[:400], 160) for line in islice(lines, most)]
