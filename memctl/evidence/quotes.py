"""Finding a model's quotes in the original messages."""

import re
from collections.abc import Sequence
from functools import lru_cache

from memctl.base.text import normalise
from memctl.evidence.doubts import terms
from memctl.records.types import Evidence, Message

_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")
# Fewer letters would be found in almost any message. Wide scripts say as much in a third as many.
_SHORTEST_QUOTE_BYTES = 8


def find_quotes(quotes: str | Sequence[str], sources: list[Message], text: str = "") -> list[Evidence] | None:
    """Return where each quote was said, or None if one was not.

    Of several places the user's words come first, then the answer to another of the quotes, then the one that has
    most in common with `text`, then the latest.
    """
    found: list[Evidence] = []
    wanted = terms(text)
    for quote in [quotes] if isinstance(quotes, str) else dict.fromkeys(quotes):
        places = [position for position, message in enumerate(sources) if _says(message, quote)]
        if not places:
            return None
        cited = {item["id"] for item in found}
        best = max(places, key=lambda position: _rank(position, wanted, cited, sources))
        found.append({"id": sources[best]["id"], "quote": quote.strip()})
    return found or None


def spoken(message: Message) -> str:
    """Return a message's text with the descriptions of its attachments."""
    described = (f"{item.get('caption', '')} {item.get('transcript', '')}" for item in message.get("media", []))
    return "\n".join([message["text"], *described])


@lru_cache(maxsize=4096)
def squeezed(text: str) -> str:
    """Return the form in which a quote is looked for: without case, spacing, quote marks or Markdown's bold."""
    return normalise(text.replace("…", "...").replace("**", "")).replace(" ", "")


def _says(message: Message, quote: str) -> bool:
    said = spoken(message)
    text, wanted = squeezed(said), squeezed(quote)
    if not wanted:
        return False
    if wanted not in text:
        return _has_in_order(text, [part for part in map(squeezed, _ELLIPSIS.split(quote)) if part])
    if _is_distinctive(wanted) or wanted == text:
        return True
    # A short quote is a whole word that opens a reply ("yes", "好"), or a name or number somewhere in it.
    word = re.escape(normalise(quote))
    if re.match(rf"{word}(?:[^\w\s]|$)" if len(wanted) == 1 else rf"{word}(?!\w)", normalise(said)):
        return True
    return len(wanted) > 3 and " " not in quote.strip() and bool(re.search(rf"(?<!\w){word}(?!\w)", normalise(said)))


def _has_in_order(text: str, parts: list[str]) -> bool:
    """Whether the text has each part of a quote from which the model left words out."""
    position = 0
    for part in parts:
        if not _is_distinctive(part) or (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return bool(parts)


def _is_distinctive(quote: str) -> bool:
    return len(quote.encode(errors="replace")) >= _SHORTEST_QUOTE_BYTES


def _rank(position: int, wanted: set[str], cited: set[str], sources: list[Message]) -> tuple[int, ...]:
    message, before = sources[position], sources[max(0, position - 1)]
    in_common = len(wanted & terms(message["text"][:2000])), len(wanted & terms(before["text"][-400:]))
    return message["role"] == "user", message["role"] != "tool", before["id"] in cited, *in_common, position
