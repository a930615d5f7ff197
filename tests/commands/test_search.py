"""Finding things: any text is a query, and the best match comes first."""

import json
from datetime import date
from importlib.util import find_spec

import pytest
from scenes import MEMORY, days_ago, say

from memctl.language.dates import periods_in
from memctl.ranking import candidates
from memctl.ranking.terms import WORD

OTHERS = [f"Row {n} of the orchard was pruned and mulched." for n in range(12)]
FOUND_BY = {
    "user name": "Call getUserName before the redirect.",
    "maxRetryCount": "Set max_retry_count to five.",
    "src/auth/login.py": "The bug is in src/auth/login.py near the top.",
    "ECONNREFUSED 127.0.0.1:5432": "It fails with ECONNREFUSED 127.0.0.1:5432 at start.",
    "cafe zurich": "We met at a café in Zürich.",
    "lodz strasse": "Łódź has a long Straße.",
    "ελλαδα": "Πάμε στην Ελλάδα.",
    "C++": "I use C++ daily.",
    "C#": "I use C# daily.",
    "北京": "我下个月要去北京出差。",
    "ラーメン": "昨日は札幌でラーメンを食べました。",
    "서울": "저는 서울에서 살고 있습니다.",
    "what did I buy": "I bought a bicycle.",
    "postgres": "We moved to PostgreSQL.",
    "to be or not to be": "To be or not to be.",
}


def texts(memctl, *args):
    return [hit["text"] for hit in memctl("search", "--json", *args).json]


def test_names_from_code_accents_and_unspaced_scripts_are_found(memctl):
    say(*OTHERS, "Login to src with auth, py.", *FOUND_BY.values())

    assert {query: texts(memctl, query)[0] for query in FOUND_BY} == FOUND_BY


def test_any_text_is_a_query(memctl):
    say("Cats AND dogs, or so they say.")
    odd = [
        '"',
        "AND",
        "NEAR(a b)",
        "*",
        "-x",
        "col:umn",
        "🙂",
        "a\0b",
        "\udcff",
        "^$",
        "नमस्ते",
        "é" * 50_000,
        "31 February",
    ]
    page = " ".join(f"word{n} in May {1900 + n % 150}" for n in range(20_000))

    assert [memctl(job, "--", query).code for job in ("search", "pack") for query in odd] == [0] * 2 * len(odd)
    assert "Cats" in memctl("search", "-", stdin=f"{page} dogs").out
    assert memctl("search", "zebra").out == ""


def test_filters_narrow_by_day_and_tag(memctl):
    for month in (1, 2, 3):
        say(f"Invoice {month} is paid.", at=f"2025-0{month}-15T10:00:00+00:00")
    memctl("remember", "An invoice is due in 30 days", "--tag", "money")

    assert texts(memctl, "invoice", "--since", "2025-02-15", "--until", "2025-02-15") == ["Invoice 2 is paid."]
    assert texts(memctl, "invoice", "--tag", "Money") == ["An invoice is due in 30 days"]
    assert texts(memctl, "invoice")[0] == "An invoice is due in 30 days"


def test_a_deleted_line_is_no_longer_a_fact(memctl, workspace):
    memctl("remember", "The boiler is serviced in May")
    (workspace / MEMORY).write_text("# Memory\n\n## Boiler\n\n- Made in 2011\n")

    assert texts(memctl, "boiler") == ["Made in 2011"]


def test_a_date_in_the_query_picks_the_day(memctl):
    for ago in (1, 14, 60):
        say(f"I cooked dish {chr(65 + ago % 26)}x for the family.", at=days_ago(ago))

    assert "dish Ox" in texts(memctl, "what did I cook two weeks ago?")[0]
    assert "dish Bx" in memctl("pack", "what happened yesterday?", "--budget", 35).out


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [
        ("on 8 May, 2023", "2023-05-08", "2023-05-08"),
        ("Oct. 3rd 2022", "2022-10-03", "2022-10-03"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("last March", "2025-03-01", "2025-03-31"),
        ("last June", "2024-06-01", "2024-06-30"),
        ("in December", "2024-12-01", "2024-12-31"),
        ("last week", "2025-06-09", "2025-06-15"),
        ("last Friday", "2025-06-13", "2025-06-13"),
        ("last month", "2025-05-01", "2025-05-31"),
        ("3 days ago", "2025-06-15", "2025-06-15"),
        ("the past two weeks", "2025-06-04", "2025-06-18"),
        ("since April", "2025-04-01", "2025-06-18"),
        ("between January and March 2024", "2024-01-01", "2024-03-31"),
    ],
)
def test_dates_are_read_as_a_person_means_them(query, first, last):
    periods = periods_in(query.lower(), WORD.findall(query.lower()), date(2025, 6, 18))

    assert (date.fromisoformat(first), date.fromisoformat(last)) in periods


def test_before_and_after_mean_all_of_that_side(memctl):
    for year in (2023, 2024, 2025):
        say(f"For dinner we ate dish {year - 2020}.", at=f"{year}-06-01T10:00:00+00:00")
    assert "dish 3" in texts(memctl, "dinner before March 2024")[0]
    assert "dish 5" in texts(memctl, "dinner after 2024")[0]


def test_may_and_march_alone_are_verbs():
    assert periods_in("may we march on", ["may", "we", "march", "on"], date(2025, 6, 18)) == []


def test_a_correction_is_packed_before_what_it_corrects(memctl):
    say(*OTHERS, at=days_ago(90))
    say("My dentist appointment with Dr Okafor is on the 4th.", at=days_ago(30))
    say("Dr Okafor moved it to the 9th.", "The dentist has a fish tank.", at=days_ago(20))

    assert "9th" in memctl("pack", "when is my dentist appointment with Okafor?", "--budget", 40).out


def test_a_standing_instruction_comes_with_its_subject(memctl):
    say("Always give prices in euros.", at=days_ago(90))
    say(*(f"The prices at shop {n} went up by {n} percent." for n in range(30)), at=days_ago(5))

    assert "in euros" in memctl("pack", "compare the shop prices", "--budget", 150).out


def test_what_is_said_twice_is_packed_once(memctl):
    for ago in range(1, 5):
        say("The backup finished without errors.", f"Unrelated remark {ago}.", at=days_ago(ago))

    assert memctl("pack", "backup", "--budget", 100).out.count("backup finished") == 1


def test_pruning_still_finds_by_the_rare_term_and_ranks_by_the_common(memctl, monkeypatch):
    chats = [[{"role": "user", "content": f"The orchard report, part {n}."}] for n in range(30)]
    chats += [[{"role": "user", "content": f"Quince {what} is ready."}] for what in ("jam", "orchard", "tart")]
    memctl("consolidate", "--no-llm", "-", stdin="\n".join(json.dumps({"messages": chat}) for chat in chats))
    monkeypatch.setattr(candidates, "READ_WHOLE", 5)

    assert texts(memctl, "quince orchard")[0] == "Quince orchard is ready."
    assert len(texts(memctl, "orchard")) == 5


@pytest.mark.skipif(not find_spec("fastembed"), reason="the semantic extra is not installed")
def test_semantic_search_finds_by_meaning(memctl, monkeypatch):
    say(*OTHERS, "My puppy chewed up the sofa.")
    assert texts(memctl, "dog damaged furniture") == []
    monkeypatch.setenv("MEMCTL_SEMANTIC", "1")

    result = memctl("search", "dog damaged furniture", "--json")

    if "did not load" in result.err:
        pytest.skip("the embedding model cannot be downloaded here")
    assert result.json[0]["text"] == "My puppy chewed up the sofa."


def test_a_model_that_does_not_load_leaves_search_by_words(memctl, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMCTL_SEMANTIC", "1")
    monkeypatch.setenv("MEMCTL_SEMANTIC_MODEL", str(tmp_path))

    stored = memctl("remember", "The sofa is green")

    assert (stored.code, "warning:" in stored.err) == (0, True)
    assert texts(memctl, "sofa") == ["The sofa is green"]


def test_a_fact_is_the_first_hit_for_its_own_text(memctl):
    fact = "Ana sold the red kayak in May 2023"
    memctl("remember", fact)
    said = [f"Did I say I sold the red kayak in May 2023, on day {n}?" for n in range(12)]
    chat = [{"role": "user", "name": "Ana", "content": text, "timestamp": "2023-05-08T10:00:00Z"} for text in said]
    memctl("consolidate", "-", stdin=json.dumps(chat))

    assert memctl("search", fact, "--json").json[0]["text"] == fact


def test_a_range_that_ends_before_it_starts_is_refused(memctl):
    assert memctl("search", "kayak", "--since", "2026-09-01", "--until", "2026-01-01").code == 2
