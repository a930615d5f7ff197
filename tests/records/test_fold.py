"""Events from two machines, of which neither knew the other's."""

import pytest

from memctl.records.fold import fold

ADD = {"op": "add", "file": "memory/MEMORY.md", "text": "The gate is green"}


def facts_after(*events):
    head = {"at": "2026-03-01T10:00:00+00:00", "target": "f1", "by": "model"}
    return fold(head | {"id": f"v{n}", "change": f"c{n}", "seq": n} | one for n, one in enumerate(events)).facts


def test_an_erased_fact_comes_back_only_from_someone_who_knew_that_it_was_erased():
    erase = {"op": "erase", "ids": ["f1"]}
    assert facts_after(ADD, erase, ADD) == {}
    assert facts_after(ADD, erase, ADD | {"again": True})["f1"].status == "live"


@pytest.mark.parametrize("claim", [{"op": "pin"}, ADD | {"protected": True}], ids=["pinned", "written by hand"])
def test_a_fact_that_the_user_has_claimed_is_not_evicted(claim):
    assert facts_after(ADD, {"op": "evict"})["f1"].status == "evicted"
    assert facts_after(ADD, claim, {"op": "evict"})["f1"].status == "live"
