"""Shortening what was said to a line that reads as prose."""

import re
from itertools import groupby

from memctl.base.text import one_line, shorten
from memctl.language.markup import without_code
from memctl.language.words import sentences

LEADS_TO = " → "
BRIEF_REQUEST, BRIEF_OUTCOME = 100, 170  # In characters.
_WORDS_OF_A_REQUEST = 4  # Fewer are mostly a go-ahead, such as "yes, commit".
_MARKUP = r"(?m)^\s*(?:#+|[-*+>]|\d+[.)])\s+|\*\*"


def prose(text: str) -> str:
    """Flatten Markdown to one line of sentences, without its code, tables and rules."""
    lines = (line.strip() for line in re.sub(_MARKUP, "", without_code(text[:4000])).split("\n"))
    said = [line for line, _ in groupby(lines) if line.strip("-=_") and line[0] != "|" and "───" not in line]
    return one_line(" ".join([*(line if line[-1] in ".:!?,;。" else f"{line}." for line in said[:-1]), *said[-1:]]))


def opening(text: str, limit: int) -> str:
    """Take the whole sentences that fit or, if those are less than half of the limit, cut the text."""
    kept = ""
    for sentence in sentences(text[: 2 * limit]):
        if len(kept) + len(sentence) >= limit:
            return kept if 2 * len(kept) >= limit else shorten(text, limit)
        kept = f"{kept} {sentence}".lstrip()
    return kept


def listed(items: list[str], most: int, separator: str) -> str:
    """Join the first few items, and count the rest."""
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join(items[:most] + more)


def stands_alone(request: str) -> bool:
    """Say whether a user's message means something by itself, unlike a go-ahead."""
    return len(request.split(maxsplit=_WORDS_OF_A_REQUEST)) >= _WORDS_OF_A_REQUEST or (
        len(request) > 8 and not request.isascii()
    )


def exchange(request: str, outcome: str) -> str:
    """Tell in one line what was asked and what came of it. Either may be empty."""
    return LEADS_TO.join(filter(None, [shorten(request, BRIEF_REQUEST), opening(outcome, BRIEF_OUTCOME)]))
