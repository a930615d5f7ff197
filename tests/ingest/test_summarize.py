import pytest
from hypothesis import given
from hypothesis import strategies as st

from memctl.ingest.summarize import digest, extractive_summary
from memctl.language.dates import resolve_dates

MONDAY = "2023-05-08T12:00:00+00:00"


def said(text, role="user", **extra):
    return {"id": "m1", "conversation": "t", "at": MONDAY, "role": role, "text": text, "source": "test", **extra}


def test_an_account_keeps_news_and_drops_greetings_code_and_tool_output():
    messages = [
        said("Hi Ben! How are you? I signed the lease in Porto yesterday.", name="Ana"),
        said("Thanks! That sounds great.", name="Ben"),
        said("total 48 Makefile README.md was changed yesterday", "tool"),
        said("Sure, I fixed the retry loop in `client.py`.\n```python\nretries = Limit(3)\n```", "assistant"),
    ]
    assert extractive_summary(messages).split("\n") == [
        "- Ana: I signed the lease in Porto yesterday (2023-05-07).",
        "- Assistant: I fixed the retry loop in `client.py`.",
    ]


def test_the_users_words_come_before_the_assistants_when_room_is_short():
    messages = [said("I moved the Billing service to Go.", "assistant"), said("I moved the Search service to Rust.")]
    assert extractive_summary(messages, 60) == "- User: I moved the Search service to Rust."


def test_an_undated_message_keeps_its_relative_dates():
    assert (
        extractive_summary([said("I adopted a cat yesterday.", undated=True)]) == "- User: I adopted a cat yesterday."
    )


def test_only_a_chunk_without_speech_has_no_account():
    assert extractive_summary([said("exit 0", "tool"), said("Be brief.", "system"), said(" ")]) == ""


@given(st.lists(st.text("ab. \n`#好?", min_size=1).filter(str.strip), min_size=1), st.integers(20, 200))
def test_any_speech_gets_an_account_within_the_limit(texts, limit):
    assert 0 < len(extractive_summary([said(text) for text in texts], limit)) <= limit


def test_a_digest_draws_on_every_entry():
    busy = "\n".join(f"- Ana: I visited {city} with my sister in 2021." for city in ("Oslo", "Rome", "Lima"))
    entries = [{"content": busy}, {"content": "[RAW] We decided to deploy on Tuesdays."}, {"content": ""}]
    lines = digest(entries, 100).split("\n")
    assert lines[0].startswith("- Ana: I visited")
    assert lines[1:] == ["- We decided to deploy on Tuesdays."]


@pytest.mark.parametrize(
    ("words", "date"),
    [
        ("Yesterday", "2023-05-07"),
        ("the day after tomorrow", "2023-05-10"),
        ("three days ago", "2023-05-05"),
        ("last Friday", "2023-05-05"),
        ("last week", "week of 2023-05-01"),
        ("last weekend", "weekend of 2023-05-06"),
        ("last month", "2023-04"),
        ("5 months ago", "2022-12"),
        ("next year", "2024"),
    ],
)
def test_a_relative_date_gains_its_absolute_one_once(words, date):
    resolved = resolve_dates(f"It was {words}.", MONDAY)
    assert resolved == f"It was {words} ({date})."
    assert resolve_dates(resolved, "2030-01-01T00:00:00+00:00") == resolved


@pytest.mark.parametrize(
    "text",
    [
        "next Friday",
        "over the last month",
        "my last year at school",
        "2 or 3 days ago",
        "2 or 3 days ago",
        "call `today` or date.today() in notes/today.md",
        "today's paper",
    ],
)
def test_an_ambiguous_date_or_code_is_left_alone(text):
    assert resolve_dates(text, MONDAY) == text
