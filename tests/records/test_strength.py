"""Strength, tiers, pressure, eviction and return."""

from datetime import date, datetime, timedelta

import pytest
from scenes import MEMORY, add, append, configure, honest, learn, lines, reasons

from memctl.commands.search import search
from memctl.dreaming import dream
from memctl.records.facts import Fact, strength
from memctl.store import Store
from memctl.workspace.layout import Workspace

SHELVES = [f"Shelf {n} holds the spare parts for engine {n}" for n in range(10, 40)]


def dream_in(days):
    with Store(Workspace.open(), clock=lambda: datetime.now().astimezone() + timedelta(days=days)) as store:
        dream(store, None)


@pytest.mark.parametrize(
    ("details", "idle", "expected"),
    [
        ({}, 0, 0.2 + 0.2),
        ({}, 30, 0.2 + 0.1),
        ({}, 90, 0.2 * 0.81 + 0.025),
        ({"protected": True}, 90, 0.2 + 0.025),
        ({"importance": 10, "attention": 1.0, "uses": 50}, 0, 1.0),
    ],
)
def test_strength_follows_its_formula(details, idle, expected):
    fact = Fact("f", MEMORY, "A fact", "2026-01-01T00:00:00+00:00", "2026-01-01T00:00:00+00:00", **details)
    assert strength(fact, date(2026, 1, 1) + timedelta(days=idle)) == pytest.approx(expected)


def test_pressure_evicts_the_weakest_and_loses_nothing(memctl, workspace, model):
    learn(model, *SHELVES)
    kept = ["Always wear gloves", "Typed by hand"]
    memctl("remember", kept[0])
    append(workspace / MEMORY, f"- {kept[1]}\n")
    memctl("used", memctl("why", SHELVES[7], "--json").json["fact"]["id"])
    configure(workspace, memory_budget=300)
    assert "of its budget" in memctl("status", "--json").json["warnings"][0]

    assert memctl("dream", "--no-llm").code == 0

    report, left = memctl("status", "--json").json, lines(workspace)
    assert 0.4 < report["pressure"] <= 0.5 and report["tiers"]["cold"] == 32 - len(left)
    assert {*kept, SHELVES[7]} <= set(left)
    gone = next(shelf for shelf in SHELVES if shelf not in left)
    [hit] = [hit for hit in memctl("search", gone, "--json").json if hit["text"] == gone and hit["kind"] == "fact"]
    assert hit["status"] == "evicted"
    for _ in range(3):
        memctl("used", hit["id"])
    assert gone not in lines(workspace)
    memctl("show", hit["id"])
    memctl("dream", "--no-llm")
    assert gone in lines(workspace)


def test_a_model_may_merge_lines_if_nothing_is_lost_or_invented(memctl, workspace, model):
    pair = ["The blue van is parked in Leeds", "The blue van is insured until June"]
    learn(model, *pair, *SHELVES[:4])
    configure(workspace, memory_budget=90)
    merges = [
        add("The blue van is parked in Paris and insured until June", pair),
        add(SHELVES[0], SHELVES[:2]),
        add("The blue van is parked in Leeds and insured until June", pair),
    ]
    model.answer = lambda system, user: {"edits": merges} if "grown too long" in system else honest(system, user)
    result = memctl("dream", "--json")
    assert "Paris" in reasons(result) and len(result.json["refused"]) == 2
    assert not set(pair) & set(lines(workspace))
    assert len(memctl("why", merges[2]["text"], "--json").json["messages"]) == 2


def test_an_unused_fact_fades_but_evergreen_and_matched_ones_stay(memctl, workspace):
    memctl("remember", "The lift was serviced", "--importance", 1)
    memctl("remember", "The boiler was serviced", "--importance", 5)
    memctl("remember", "Never use the lift in a fire", "--importance", 1)
    dream_in(89)
    assert len(lines(workspace)) == 3
    dream_in(91)
    assert lines(workspace) == ["The boiler was serviced", "Never use the lift in a fire"]
    with Store(Workspace.open(), clock=lambda: datetime.now().astimezone() + timedelta(days=500)) as store:
        search(store, "boiler")
    dream_in(600)
    assert len(lines(workspace)) == 2
    dream_in(1200)
    assert lines(workspace) == ["Never use the lift in a fire"]


def test_pinning_an_evicted_fact_brings_it_back(memctl, workspace):
    memctl("remember", "The lift was serviced", "--importance", 1)
    dream_in(91)
    memctl("pin", "lift")
    dream_in(999)
    assert lines(workspace) == ["The lift was serviced"]
