"""The numbers in a text, in one spelling: "two" is 2, and 1,230 is 1230."""

import re
import unicodedata
from decimal import Decimal

from memctl.language.words import CJK

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_FROM_TWO = (
    "second third fourth fifth sixth seventh eighth ninth tenth",
    "zwei drei vier fünf sechs sieben acht neun zehn",
    "dos tres cuatro cinco seis siete ocho nueve diez",
    "deux trois quatre cinq six sept huit neuf dix",
    "два три четыре пять шесть семь восемь девять десять",
)
NUMBER_WORDS = {
    **{word: value for listing in _FROM_TWO for value, word in enumerate(listing.split(), 2) if word != "sept"},
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "twice": 2,
    "dozen": 12,
}
_SCALES = {"hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9}
_CJK_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "两": 2, "兩": 2}
_CJK_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10_000}

_SPELLED = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[- ](?=(?:{'|'.join(_SMALL.split()[1:10])})\b))?({'|'.join(NUMBER_WORDS)})\b"
)
_SCALED = re.compile(r"(?:(?<![\d.])(\d{1,9}(?:\.\d{1,9})?) ?|\ba (?!k))(hundred|thousand|k|million|billion)\b")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:(?:,\d{3}){1,6}|(?:\.\d{3}){1,6})(?![\d]|,\d)")
_CLOCK = re.compile(r"\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b")
_CJK_NUMBER = re.compile(f"[{''.join(_CJK_DIGITS)}{''.join(_CJK_SCALES)}]{{1,12}}")
_NUMBER = re.compile(rf"(\d+(?:\.\d+)*)(?=[ -]?([{CJK}]|[^\W\d]*))")


def numbers(text: str) -> list[tuple[str, str]]:
    """Each number with the word after it, which is often what it counts."""
    return [(_plain(number), counted) for number, counted in _NUMBER.findall(in_digits(text))]


def in_digits(text: str) -> str:
    """The text in lower case, with each number as plain digits."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _GROUPED.sub(lambda found: re.sub(r"\D", "", found[0]), text)
    text = _CJK_NUMBER.sub(_from_cjk, _SPELLED.sub(_from_words, text))
    return _CLOCK.sub(_from_clock, _SCALED.sub(_from_scale, text)).replace(":00", "")


def _plain(number: str) -> str:
    return re.sub(r"^0+(?=\d)|\.00?$", "", number)


def _from_words(found: re.Match[str]) -> str:
    return str(NUMBER_WORDS.get(found[1], 0) + NUMBER_WORDS[found[2]])


def _from_scale(found: re.Match[str]) -> str:
    return str(int(Decimal(found[1] or 1) * _SCALES[found[2]]))


def _from_clock(found: re.Match[str]) -> str:
    return f"{int(found[1]) % 12 + 12 * (found[3] == 'p')}:{found[2] or '00'}"


def _from_cjk(found: re.Match[str]) -> str:
    total = digit = 0
    for character in found[0]:
        if character == "万":
            total, digit = (total + digit or 1) * _CJK_SCALES[character], 0
        elif character in _CJK_SCALES:
            total, digit = total + (digit or 1) * _CJK_SCALES[character], 0
        else:
            digit = 10 * digit + _CJK_DIGITS[character]
    return f" {total + digit}"
