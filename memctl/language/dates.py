"""Dates in English prose: the days that a query asks about, and what "yesterday" meant when it was said.

The grammar is written here because dateparser reads "we" as Wednesday and a port number as a year.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from memctl.language.lexicon import MONTHS, NUMBER_WORDS, ONES, TENS, WEEKDAYS

_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
_MONTH_NAMES = (*MONTHS, "sept", *_MONTH_NUMBERS)
_SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NAMED_DAYS = {
    "the day before yesterday": -2,
    "day before yesterday": -2,
    "the day after tomorrow": 2,
    "day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
}
_STEPS = {"last": -1, "this": 0, "next": 1}
_VAGUE_COUNTS = {"couple": 2, "few": 3}
_DAYS_IN = {"minute": 0, "hour": 0, "day": 1, "week": 7, "month": 30, "year": 365}
_YEARS_BACK, _MOST_PERIODS = 10, 40

# The patterns are compiled on first use: that takes longer than a search, and most texts have no date.
MONTH_PATTERN = "|".join(_MONTH_NAMES)
_YEAR, _DAY, _UNIT = r"(?:19|20)\d\d", r"[0-3]?\d", "|".join(_DAYS_IN)
_BELOW_100 = rf"(?:{'|'.join(TENS)})[- ](?:{'|'.join(ONES)})|{'|'.join(NUMBER_WORDS)}"
_COUNT = (
    rf"(?<!\d[.,])\d{{1,4}}|(?:a|{'|'.join(ONES)}) hundred(?:(?: and)? (?:{_BELOW_100}))?|{_BELOW_100}"
    r"|an?|couple(?: of)?|few"
)
_RELATIVE = (
    rf"(?P<named_day>{'|'.join(_NAMED_DAYS)})"
    rf"|(?P<count>{_COUNT}) (?P<count_unit>{_UNIT})s? ago"
    rf"|(?:last|past) (?P<run>{_COUNT}) (?P<run_unit>{_UNIT})s?"
    rf"|(?P<step>last|this|next|past|on) (?P<unit>weekend|week|month|year|{'|'.join(WEEKDAYS)})"
)
_ABSOLUTE = (
    rf"(?P<iso>{_YEAR}[-/][01]\d(?:[-/][0-3]\d)?)"
    r"|(?P<lead>(?:last|this|in|of|during|since|before|after|until|from|between|and|to|early|late|mid)[ -])?"
    rf"(?:(?P<day_first>{_DAY})(?:st|nd|rd|th)? (?:of )?)?(?P<month>{MONTH_PATTERN}|{'|'.join(_SEASON_STARTS)})\b\.?"
    rf"(?: (?P<day>{_DAY})(?:st|nd|rd|th)?\b)?(?:(?:, ?| of | )(?P<year>{_YEAR}))?"
    rf"|(?P<only_year>{_YEAR})"
)
_IN_QUERY = rf"\b(?:{_ABSOLUTE}|{_RELATIVE})\b"
# Code is matched only to be passed over. So is a word that is part of a path, a call or a possessive.
_IN_MESSAGE = rf"(?s:```.*?(?:```|\Z))|`[^`\n]*`|(?<![\w./$=@#-])(?ai:{_RELATIVE})(?![\w/=('’-]|\.\w)"
_QUERY_HINTS = {*_MONTH_NAMES, *WEEKDAYS, *_SEASON_STARTS, *(name.split()[-1] for name in _NAMED_DAYS)}
_QUERY_HINTS |= {"ago", "last", "past", "week", "weekend", "month", "year"}
_DATE_WORDS = {*_QUERY_HINTS, *NUMBER_WORDS, *_VAGUE_COUNTS}
_MESSAGE_HINT = r"day|tonight|tomorrow|last|this|next|ago"
# "The week before 9 June" is near that day, and not all time up to it.
_ONE_SIDE = r"(?P<near>(?:day|night|week|weekend|month)s? )?\b(?P<side>before|after) \Z"
# "The last month" is a span, "my last year at school" is not last year, and "2 or 3 days ago" is no one day.
_NOT_A_DATE_AFTER = r"(?i)\b(?:the|my|our|your|his|her|their|its|that|or|to|half|hundred|thousand|\w+ty) $"
_ALREADY_RESOLVED = r" \((?:week(?:end)? of )?\d{4}"


class Period(NamedTuple):
    """A run of days, with both ends included."""

    first: date
    last: date

    def days_from(self, day: date) -> int:
        """Count the days from the period to `day`: negative before it, and 0 inside it."""
        return (day - self.first).days if day < self.first else max(0, (day - self.last).days)


def periods_in(text: str, words: Iterable[str], today: date) -> list[Period]:
    """Find the periods that a query asks about, given its text and its words in lower case.

    A query looks back: "on Friday" is the last one, and a date with no year is that date in each recent year.
    """
    if not any(word in _QUERY_HINTS or (len(word) == 4 and word.isdigit()) for word in words):
        return []
    periods: list[Period] = []
    previous: list[Period] = []
    end = 0
    for found in re.finditer(_IN_QUERY, text):
        before = text[end : found.start()] + (found["lead"] or "")
        current: list[Period] = []
        with suppress(ValueError, OverflowError):  # It is off the calendar.
            current = _periods_asked(found, today)
            if before.strip() in ("and", "to", "until", "through", "-") and previous:
                periods += _spans(previous, current)
            elif before.endswith("since ") and current:
                periods.append(Period(current[0].first, max(today, current[0].last)))
            elif current and (beside := re.search(_ONE_SIDE, before)) and not beside["near"]:
                current = [_all_time(beside["side"], current[0])]
        periods += current
        previous, end = current, found.end()
    return periods[:_MOST_PERIODS]


def without_periods(text: str, today: date) -> str:
    """Take out of a query in lower case the words that gave its periods. Digits alone may name something else too."""

    def gap(found: re.Match[str]) -> str:
        with suppress(ValueError, OverflowError):  # It is off the calendar.
            if not (found["iso"] or found["only_year"]) and _periods_asked(found, today):
                return " "
        return found[0]

    return re.sub(rf"(?<![\w./-]){_IN_QUERY}(?![/-]|\.\w)", gap, text)


def is_date_word(word: str) -> bool:
    """Say whether a word in lower case can be part of a date, as "three", "days" and "March" can."""
    return word[0].isdigit() or word in _DATE_WORDS or word.removesuffix("s") in _DAYS_IN


def resolve_dates(text: str, at: str) -> str:
    """Add the absolute date after each relative one that has a single reading: "yesterday (2023-05-07)".

    `at` is the time at which the text was said, in RFC 3339. Its day is the local one.
    """

    def annotate(found: re.Match[str]) -> str:
        before = text[max(0, found.start() - 12) : found.start()]
        is_plain_day = found["named_day"] and not found[0].lower().startswith("last")
        is_resolved = re.compile(_ALREADY_RESOLVED).match(text, found.end())
        if is_resolved or (not is_plain_day and re.search(_NOT_A_DATE_AFTER, before)):
            return found[0]
        with suppress(ValueError, OverflowError):  # It is off the calendar.
            if label := _date_meant(found, datetime.fromisoformat(at).astimezone().date()):
                return f"{found[0]} ({label})"
        return found[0]

    return re.sub(_IN_MESSAGE, annotate, text) if re.search(_MESSAGE_HINT, text.lower()) else text


def _periods_asked(found: re.Match[str], today: date) -> list[Period]:
    if found["iso"]:
        return _on_calendar(*map(int, re.split("[-/]", found["iso"])))
    if found["month"]:
        return _month_or_season(found, today)
    if found["only_year"]:
        return [_shifted(date(int(found["only_year"]), 1, 1), "year", 0)]
    if found["named_day"]:
        days = _NAMED_DAYS[found["named_day"]]
        return [_shifted(today, "day", days)] if days <= 0 else []
    if found["count"]:
        length = _DAYS_IN[found["count_unit"]]
        day, slack = today - timedelta(_number(found["count"]) * length), timedelta(length // 2)
        return [Period(day - slack, day + slack)]
    if found["run"]:
        return [Period(today - timedelta(_number(found["run"]) * _DAYS_IN[found["run_unit"]]), today)]
    return [] if found["step"] == "next" else [_most_recent(found["step"], found["unit"], today)]


def _month_or_season(found: re.Match[str], today: date) -> list[Period]:
    name, day, lead = found["month"], found["day"] or found["day_first"], (found["lead"] or "").strip(" -")
    # Alone, "may", "march" and "fall" are more often verbs, and "Jan" a name.
    is_only_a_month = name in MONTHS and name not in ("march", "may")
    if not (day or found["year"] or lead not in ("", "and", "to") or is_only_a_month):
        return []
    month = _SEASON_STARTS.get(name) or _MONTH_NUMBERS[name[:3]]
    years = [int(found["year"])] if found["year"] else range(today.year, today.year - _YEARS_BACK, -1)
    periods = [period for year in years for period in _on_calendar(year, month, int(day or 0))]
    if name in _SEASON_STARTS:
        periods = [Period(first, first + timedelta(91)) for first, _ in periods]
    if found["year"]:
        return periods
    if lead == "last":
        return [period for period in periods if period.last < today][:1]
    return periods[:1] if lead == "this" else [period for period in periods if period.first <= today]


def _most_recent(step: str, unit: str, today: date) -> Period:
    if unit in WEEKDAYS or unit == "weekend":
        days_back = (today.weekday() - WEEKDAYS.index("sunday" if unit == "weekend" else unit)) % 7
        day = today - timedelta(7 if step == "last" and not days_back else days_back)
        return _shifted(day, "weekend" if unit == "weekend" else "day", 0)
    if step == "past":
        return Period(today - timedelta(_DAYS_IN[unit]), today)
    return _shifted(today, unit, _STEPS.get(step, 0))


def _spans(starts: list[Period], ends: list[Period]) -> Iterator[Period]:
    for end in ends:
        if earlier := [start.first for start in starts if start.first <= end.last]:
            yield Period(max(earlier), end.last)


def _all_time(side: str, period: Period) -> Period:
    if side == "before":
        return Period(date.min, period.first - timedelta(1))
    return Period(period.last + timedelta(1), date.max)


def _date_meant(found: re.Match[str], today: date) -> str | None:
    """Write out a relative date, unless it can be read in more than one way."""
    part = {name: text.lower() for name, text in found.groupdict("").items()}
    if part["named_day"]:
        return _label(today, "day", _NAMED_DAYS[part["named_day"]])
    if part["count"] and part["count"].split()[0] not in _VAGUE_COUNTS and _DAYS_IN[part["count_unit"]]:
        return _label(today, part["count_unit"], -_number(part["count"]))
    if part["step"] not in _STEPS:
        return None
    unit, steps = part["unit"], _STEPS[part["step"]]
    if unit in WEEKDAYS:
        # "Last Friday" is the nearest one to some people and last week's to others, so both must agree.
        days = 7 * steps - today.weekday() + WEEKDAYS.index(unit)
        return _label(today, "day", days) if abs(days) <= 7 and (steps or days >= 0) else None
    return None if (unit, steps) == ("weekend", 1) else _label(today, unit, steps)


def _label(today: date, unit: str, steps: int) -> str:
    first = _shifted(today, unit, steps).first.isoformat()
    return {"day": first, "month": first[:7], "year": first[:4]}.get(unit, f"{unit} of {first}")


def _shifted(today: date, unit: str, steps: int) -> Period:
    """Return the calendar day, week, weekend, month or year that is `steps` of them from today's."""
    if unit == "year":
        return Period(date(today.year + steps, 1, 1), date(today.year + steps, 12, 31))
    if unit == "month":
        year, month = divmod(12 * today.year + today.month - 1 + steps, 12)
        first = date(year, month + 1, 1)
        return Period(first, (first + timedelta(31)).replace(day=1) - timedelta(1))
    if unit == "day":
        return Period(today + timedelta(steps), today + timedelta(steps))
    monday = today + timedelta(7 * steps - today.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))


def _on_calendar(year: int, month: int, day: int = 0) -> list[Period]:
    """Return that day, or with none that month. The list is empty for a date that does not exist."""
    try:
        return [_shifted(date(year, month, day or 1), "day" if day else "month", 0)]
    except (ValueError, OverflowError):
        return []


def _number(count: str) -> int:
    if count.isdecimal():
        return int(count)
    total = 0
    for word in re.split("[- ]", count):
        total = (total or 1) * 100 if word == "hundred" else total + (NUMBER_WORDS | _VAGUE_COUNTS).get(word, 0)
    return total or 1  # "A week ago."
