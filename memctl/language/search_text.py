"""Text as the full-text table sees it. SQLite then splits it into words, and stems the English ones."""

import re
import unicodedata
from functools import lru_cache

from memctl.language.stems import OTHER_SCRIPTS, stem_by_script

# The patterns that few texts need are compiled on first use, since the per-prompt hook imports this module.
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_IDENTIFIER = r"\b(?=[A-Za-z0-9]{0,59}?[a-z][A-Z])[A-Za-z][A-Za-z0-9]{2,60}\b"
_HUMP = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
_LANGUAGE = r"\b([CcFf])(\+\+|#)(?!\w)"
_HASH = re.compile(r"[0-9a-f]{8,}")
_SHORT_HASH, _LONGEST_HASH = 7, 64
# SQLite takes the accents off Latin letters only, and not the strokes.
_PLAIN_LETTERS = str.maketrans(dict(zip("łŁøØđĐıάέήίόύώёЁßæœ", [*"lLoOdDiαεηιουωеЕ", "ss", "ae", "oe"], strict=True)))
# Marks that writers may leave out: Hebrew points, Arabic vowels, and the selectors that follow an emoji.
_OPTIONAL_MARKS = (
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u20e3\ufe00-\ufe0f]"
)
# Scripts written without spaces, or with particles joined on: Thai, Hangul, kana and Han.
UNSPACED = "[\u0e01-\u0e5b\u1100-\u11ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff]+"


def searchable(text: str) -> str:
    """Add the parts of camelCase names and the short form of hashes, and prepare the scripts that SQLite cannot."""
    if _CAMEL_CASE.search(text):
        text = re.sub(_IDENTIFIER, lambda name: _with_parts(name[0]), text)
    if "++" in text or "#" in text:
        text = re.sub(_LANGUAGE, lambda found: f"{found[1]} {found[1]}{'sharp' if found[2] == '#' else 'pp'}", text)
    text = _HASH.sub(_with_short_hash, text)
    if text.isascii() or not any(map(_needs_preparing, set(text))):
        return text
    text = re.sub(_OPTIONAL_MARKS, "", unicodedata.normalize("NFKC", text)).translate(_PLAIN_LETTERS)
    return re.sub(UNSPACED, _spaced, re.sub(OTHER_SCRIPTS, lambda word: stem_by_script(word[0].lower()), text))


@lru_cache(maxsize=4096)
def _needs_preparing(letter: str) -> bool:
    """Say whether a character is more than a sign, such as a dash or an arrow, which needs no pattern compiled."""
    is_sign = unicodedata.category(letter)[0] in "PS" and unicodedata.is_normalized("NFKC", letter)
    return not (letter.isascii() or is_sign)


@lru_cache(maxsize=4096)
def _with_parts(name: str) -> str:
    return f"{name} {re.sub(_HUMP, ' ', name)}"


def _with_short_hash(found: re.Match[str]) -> str:
    run, around = (
        found[0],
        found.string[found.start() - 1 : found.start()] + found.string[found.end() : found.end() + 1],
    )
    is_hash = len(run) <= _LONGEST_HASH and not (run.isdigit() or run.isalpha() or any(map(str.isalnum, around)))
    return f"{run} {run[:_SHORT_HASH]}" if is_hash else run


def _spaced(found: re.Match[str]) -> str:
    """Spell a run of unspaced text as its single characters and its pairs."""
    run = found[0]
    return f" {' '.join(run)} {' '.join(map(str.__add__, run, run[1:]))} "
