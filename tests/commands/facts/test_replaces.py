"""remember --replaces."""

import pytest
from scenes import commits, lines

from memctl.api import Memory

OLD, NEW = "Staging listens on port 6543", "Staging listens on port 7000"


def test_the_new_line_takes_the_place_of_the_old_and_why_shows_both(memctl, workspace):
    memctl("remember", OLD, "--project", "kiln", "--pin")
    new = memctl("remember", NEW, "--replaces", "port 6543", "--json").json

    assert (new["project"], new["pinned"], new["replaced"]["text"]) == ("kiln", True, OLD)
    assert lines(workspace) == [NEW]
    assert OLD in memctl("why", "port 7000").out


def test_a_plain_remember_points_out_the_older_version(memctl, workspace):
    memctl("remember", OLD)
    memctl("remember", "The kiln is electric")
    assert [fact["text"] for fact in memctl("remember", NEW, "--json").json["similar"]] == [OLD]
    assert len(lines(workspace)) == 3


@pytest.mark.parametrize("wanted", ["port 1", "listens"])
def test_none_or_several_matches_write_nothing(memctl, workspace, wanted):
    memctl("remember", OLD)
    memctl("remember", "Production listens on port 443")
    before = commits(workspace)
    assert memctl("remember", NEW, "--replaces", wanted).code == 1
    assert commits(workspace) == before


def test_an_agent_replaces_its_own_line_but_must_wait_with_the_users(memctl, workspace):
    memctl("remember", OLD)
    with Memory.open(workspace) as memory:
        memory.remember("The cache holds 5 entries", by="agent")
        assert memory.remember("The cache holds 9 entries", replaces="5 entries", by="agent")["replaced"]
        assert memory.remember(NEW, replaces=OLD, by="agent")["waiting"]

    assert OLD in lines(workspace) and "The cache holds 5 entries" not in lines(workspace)
    assert NEW in memctl("dream", "--review").out
