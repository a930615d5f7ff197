import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import days_ago, say

from memctl.language.dates import periods_in, resolve_dates

WEDNESDAY = date(2025, 6, 18)


def asked(query, today=WEDNESDAY):
    return periods_in(query.lower(), re.findall(r"\w+", query.lower()), today)


@pytest.mark.parametrize(
    ("words", "day"),
    [
        ("yesterday", "2025-06-17"),
        ("the day before yesterday", "2025-06-16"),
        ("fifteen days ago", "2025-06-03"),
        ("twenty-two days ago", "2025-05-27"),
        ("Twenty two days ago", "2025-05-27"),
        ("a hundred and five days ago", "2025-03-05"),
        ("1000 days ago", "2022-09-22"),
        ("this afternoon", "2025-06-18"),
        ("last Friday", "2025-06-13"),
    ],
)
def test_queries_and_messages_read_a_day_alike(words, day):
    assert asked(f"lunch {words}") == [(date.fromisoformat(day),) * 2]
    assert resolve_dates(words, "2025-06-18T10:00:00+00:00") == f"{words} ({day})"


@pytest.mark.parametrize("words", ["a few days ago", "1.5 years ago", "an hour ago", "the past week", "on Friday"])
def test_a_vague_date_is_not_written_out(words):
    assert resolve_dates(words, "2025-06-18T10:00:00+00:00") == words


@pytest.mark.parametrize("query", ["what is due tomorrow", "next week", "1.5 years ago", "port 5432"])
def test_a_query_names_no_period_that_it_did_not_mean(query):
    assert asked(query) == []


def test_a_count_in_words_finds_its_day(memctl):
    for ago in (2, 22, 40):
        say(f"For lunch I had dish {chr(65 + ago % 26)}x.", at=days_ago(ago))

    assert "dish Wx" in memctl("search", "lunch twenty-two days ago", "--json").json[0]["text"]


@given(
    st.sampled_from(["", "since ", "before ", "after ", "June to "]),
    st.sampled_from(
        ["last week", "yesterday", "9999 years ago", "last 5 months", "this winter", "next year", "in May"]
    ),
    st.sampled_from([date.min, date(5, 1, 1), date.max]),
)
def test_dates_off_the_calendar_are_passed_over(lead, words, today):
    assert all(first <= last for first, last in asked(lead + words, today))
    assert resolve_dates(words, f"{today}T00:00:00+00:00").startswith(words)


def test_a_search_as_of_the_first_day_of_the_calendar_finds_nothing(memctl):
    memctl("remember", "We had lunch at noon")
    result = memctl("search", "lunch last week", "--as-of", "0001-01-01", "--json")
    assert (result.code, result.json) == (0, [])
