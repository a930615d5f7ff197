"""What code can tell about a model's sentence without understanding it, in any language.

A number, path or name that occurs nowhere in the source was probably invented, and so was a sentence that shares
almost no words with it. Both are only grounds for doubt. Whether a sentence is true is for the review to say.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

from memctl.language.lexicon import COMMON_ABBREVIATIONS
from memctl.language.stems import root

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENT = re.compile("[\u0300-\u036f]")
_TOKEN = re.compile(rf"[^\W{_UNSPACED}]+(?:[./@-][^\W{_UNSPACED}]+)*")
_PATH = re.compile(r"[_@]|[a-z]{2}\.[a-z]{2}|/[^/.]*[/.][a-z]")
_SENTENCE_START = re.compile(r"(?:^|[.!?:;。！？：¿¡|])[^\w.!?:;。！？：¿¡|\n]*(?=\w)", re.M)
_NUMBER = re.compile(r"\d+(?:[.,]\d+|[ \u00a0\u202f]\d{3}\b)*")
_CLOCK = re.compile(r"(?<![\d:])\d\d?:\d\d(?!\d)")
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![\d]|[.,]\d)")
_DATE = re.compile(r"(?<![\d.])(?:(?:19|20)\d\d(?:[-/]\d\d?){1,2}|\d\d?[./]\d\d?[./](?:19|20)\d\d)(?!\d)")
_UNIT = re.compile(r"(?<=\d) ?[^\W\d_]{1,3}\b")
_NAME_OF_SEVERAL_WORDS = re.compile(r"\b[A-Z][a-z]++(?: [A-Z][a-z]++){1,4}")
_BEFORE_A_DATE = re.compile(r",? (?:\d\d?\w{0,2},? )?(?:19|20)\d\d\b")

_LONG_WORD = 4  # Shorter words are mostly grammar.
# A number up to this may have been spelled out, or be a day that the model worked out.
_SMALL_NUMBER = 31
_NEARBY_YEARS = 10
# Where more of the longer words inside sentences have capitals, as in German, a capital does not mark a name.
_MOST_CAPITALS = 0.15
_FEWEST_WORDS_TO_TELL = 8


class SourceText:
    """Some text that a model has read, and the tests of whether its own words come from there."""

    def __init__(self, text: str) -> None:
        self._text = text

    def has_path(self, path: str) -> bool:
        """Whether the path, address or identifier occurs, letter for letter."""
        return _folded(path) in self._folded

    def has_word(self, word: str) -> bool:
        """Whether the word occurs whole, in the same letter case."""
        return re.search(rf"\b{re.escape(word)}\b", self._text) is not None

    def has_name(self, name: str) -> bool:
        """Whether the name occurs, inflected, shortened or as initials: Postgres, PostgreSQL; TS, TypeScript."""
        word, capitals = _folded(name), _folded("".join(filter(str.isupper, name)))
        if word in self._words or word.removesuffix("s") in self._words:
            return True
        if name.removesuffix("s").isupper():
            return capitals in self._initials
        is_shortened = any(word[:length] in self._words for length in range(3, len(word)))
        is_inflected = len(word) >= _LONG_WORD and word[: max(_LONG_WORD, len(word) - 2)] in self._folded
        return is_shortened or is_inflected or (len(capitals) > 1 and capitals in self._words)

    def has_number(self, number: str) -> bool:
        """Whether the number occurs in any grouping, scaled (5k for 5,000), or in a script's own numerals."""
        digits = _digits(number)
        if digits in self._numbers or (_YEAR.fullmatch(number) and re.search(f"['’]{number[2:]}", self._text)):
            return True
        if digits.endswith("000") and digits.rstrip("0") in {known.rstrip("0") for known in self._numbers}:
            return True
        return bool(self._numerals) and set(digits) <= self._numerals | {"0"}

    def shared(self, wanted: set[str]) -> set[str]:
        """Return those of another text's `terms` that occur here, also as a word of three letters: "use", "uses"."""
        return {term for term in wanted if term in self._terms or term[:3] in self._words or term in self._numbers}

    def share_of(self, text: str) -> float:
        """Return the share of another text's terms that occur here, which is 1 if it has none."""
        own = terms(text)
        return len(self.shared(own)) / len(own) if own else 1.0

    @cached_property
    def capitalises_nouns(self) -> bool:
        """Whether its properly written lines have so many capitals that one does not mark a name."""
        lines = "\n".join(line for line in self._text.split("\n") if line[:1].isupper())
        inner = [word for word in _inner_words(lines) if word.isalpha() and len(word) >= _LONG_WORD]
        return len(inner) >= _FEWEST_WORDS_TO_TELL and sum(map(str.istitle, inner)) > _MOST_CAPITALS * len(inner)

    @cached_property
    def _folded(self) -> str:
        return _folded(self._text)

    @cached_property
    def _terms(self) -> set[str]:
        return terms(self._text)

    @cached_property
    def _words(self) -> set[str]:
        return set(_WORD.findall(self._folded))

    @cached_property
    def _initials(self) -> str:
        """The first letters of capitalised words and of their parts. Other words break the run."""
        words = _WORD.findall(self._text)
        return _folded("".join("".join(filter(str.isupper, word)) or " " for word in words))

    @cached_property
    def _numbers(self) -> set[str]:
        """Each number, each of its parts, and each leading part of a version."""
        found = set()
        for number in set(_NUMBER.findall(self._folded)):
            parts = re.split(r"\D", number)[:8]
            found |= {_digits(number), *map(_digits, parts), *(_digits(".".join(parts[:n])) for n in (2, 3))}
        return found

    @cached_property
    def _numerals(self) -> set[str]:
        """The first digit of each numeral that is also a letter, such as 五 and 百."""
        values = (unicodedata.numeric(letter, 0) for letter in set(self._text) if letter.isalpha())
        return {str(int(value))[0] for value in values if value}


def invented_detail(text: str, sources: list[SourceText], *, quotes: str | None = None, year: int = 0) -> str | None:
    """Describe the first path, number or name of the text that is in none of the sources. The chat comes first.

    Dates near `year` pass, since a model is asked to work them out. A small number passes too, unless the quotes
    have a number that the text does not use, which it may have replaced. With no quotes, every number counts.
    """
    for path in paths(text):
        if not any(source.has_path(path) for source in sources):
            return f"the name {path!r}"
    own = SourceText(text)
    may_replace = quotes is None or not (_YEAR.search(text) or all(map(own.has_number, _NUMBER.findall(quotes))))
    for number in _stated_numbers(text, year):
        is_small = number.isdecimal() and len(number) <= 2 and int(number) <= _SMALL_NUMBER
        if (may_replace or not is_small) and not any(source.has_number(number) for source in sources):
            return f"the number {number!r}"
    for name in names(_NAME_OF_SEVERAL_WORDS.sub(lambda name: _unless_abbreviated(name[0], sources), text)):
        is_noun = sources[0].capitalises_nouns if name.istitle() else _is_common_abbreviation(name, text)
        if not is_noun and not any(source.has_name(name) for source in sources):
            return f"the name {name!r}"
    return None


def terms(text: str) -> set[str]:
    """Return what a text is compared by: the root of each longer word, and its numbers other than dates.

    The last word counts however short it is, since grammar seldom ends a sentence and "vim" may. Scripts without
    spaces give pairs of characters.
    """
    folded = _folded(text)
    found, words = set(map(_digits, _NUMBER.findall(_DATE.sub(" ", folded)))), _WORD.findall(folded)
    last = words[-1] if words and folded.rstrip(".!`\n ").endswith(words[-1]) else ""
    for word in words:
        if _IS_UNSPACED.match(word):
            found |= {word[start : start + 2] for start in range(max(1, len(word) - 1))}
        elif len(word) >= _LONG_WORD or (len(word) > 1 and word == last):
            found.add(root(word))
    return found


def names(text: str) -> list[str]:
    """The words with a capital that opening a sentence does not explain. Months and units are left out."""
    text = _UNIT.sub("", unicodedata.normalize("NFKC", text))
    starts = {start.end() for start in _SENTENCE_START.finditer(text)}
    return [
        word[0]
        for word in _WORD.finditer(text)
        if len(word[0]) > 1
        and any(map(str.isupper, word[0][1:] if word.start() in starts else word[0]))
        and not _BEFORE_A_DATE.match(text, word.end())
    ]


def paths(text: str) -> list[str]:
    """The paths, addresses and identifiers in a text."""
    return [token for token in _TOKEN.findall(text) if _PATH.search(token.casefold())]


def details(text: str) -> set[str]:
    """The names and numbers of a text, in a form for comparing."""
    return {*map(_folded, names(text)), *map(_digits, _NUMBER.findall(text))}


def _is_common_abbreviation(word: str, text: str) -> bool:
    """Tell "the UI", "an ORM" and "PRs" from a name such as "MIT", which cannot be counted."""
    stem = word.removesuffix("s")
    is_counted = stem != word or re.search(rf"\b(?i:an?|any|each|every) {word}\b(?! [^\W\d])", text)
    return stem.isupper() and bool(stem.lower() in COMMON_ABBREVIATIONS or is_counted)


def _unless_abbreviated(name: str, sources: list[SourceText]) -> str:
    """Drop a name that a source gives by its initials: New York City, NYC."""
    initials = "".join(word[0] for word in name.split())
    return "" if any(source.has_word(initials) for source in sources) else name


def _stated_numbers(text: str, year: int) -> Iterator[str]:
    """The numbers of a text, less its days, its times of day and the years near `year`."""
    text = _DATE.sub(lambda date: f" {_YEAR.findall(re.sub('[./]', ' ', date[0]))[0]} ", _folded(text))
    text = _CLOCK.sub(" ", text)
    for number in _NUMBER.findall(text):
        if not (_YEAR.fullmatch(number) and abs(int(number) - year) <= _NEARBY_YEARS):
            yield number


def _inner_words(text: str) -> list[str]:
    starts = {start.end() for start in _SENTENCE_START.finditer(text)}
    return [token[0] for token in _TOKEN.finditer(text) if token.start() not in starts]


def _digits(number: str) -> str:
    """The same for 1,230, 1.230 and 1230, and for 5 and 5.00."""
    digits = (str(unicodedata.decimal(digit)) for digit in re.sub(r"[.,]00?$", "", number) if digit.isdecimal())
    return "".join(digits).lstrip("0") or "0"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()))
