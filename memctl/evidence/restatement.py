"""Telling that two lines say the same, where that is plain from their words. Other duplicates are for the review."""

import re
from functools import lru_cache

from memctl.base.text import normalise, vocabulary
from memctl.language.words import words

# Signs tell C from C++ and 5% from $5, and a capital tells "vitamin A" from an article.
_MARKS = re.compile(r"[+#%$€£<>=]|(?<!\w)-(?=\w)|(?<= )A\b")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
# All that differs between "I have a dog" and "The user has a dog".
_FILLER = vocabulary("a an the i my user am is are do does has have")


def is_restatement(one: str, other: str) -> bool:
    """Whether two lines say the same, a final "s" and "I" or "the user" aside. In doubt, they do not."""
    return restatement_key(one) == restatement_key(other)


@lru_cache(maxsize=50_000)
def restatement_key(line: str) -> tuple[str, ...]:
    """Return what all restatements of a line share. Order counts: "tea to coffee" has the words of its opposite."""
    marked = _MARKS.sub(lambda mark: f" mark{mark[0].encode().hex()} ", _THOUSANDS.sub("", line))
    # Only the "s" of agreement goes: a stemmer would take "lived" for "lives", and "university" for "universe".
    said = (word.removesuffix("s") if len(word) > 3 else word for word in words(marked) if word not in _FILLER)
    return tuple(said) or (normalise(line),)
