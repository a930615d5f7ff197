"""Reverting a change."""

import pytest
from conftest import git
from scenes import (
    MEMORY,
    append,
    delete_line,
    dream_with,
    learn,
    lines,
    say,
    update,
)

import memctl as api

PORT, NEW_PORT, TEA = "Staging listens on port 6543", "Staging listens on port 7000", "Tea is in the cupboard"
LATER = "2026-04-01T10:00:00+00:00"


def correct(model, old=PORT, new=NEW_PORT, at=LATER):
    say(new, at=at)
    return dream_with(model, update(old, new, new)).json["changes"][0]


def test_undoing_a_return_to_an_earlier_value_restores_the_one_between(memctl, workspace, model):
    learn(model, PORT)
    correct(model)
    correct(model, NEW_PORT, PORT, at="2026-05-01T10:00:00+00:00")
    memctl("undo")
    assert lines(workspace) == [NEW_PORT]
    assert f"- {PORT}" in memctl("pack", "--as-of", "2026-03-15").out


@pytest.mark.parametrize("gone", ["apples", "bikes", "chess"])
def test_an_undone_deletion_puts_the_line_back_in_its_place(memctl, workspace, gone):
    append(workspace / MEMORY, "- apples\n- bikes\n- chess\n")
    memctl("remember", "dates")
    delete_line(workspace, gone)
    memctl("remember", "eggs")
    memctl("undo", git(workspace, "rev-parse", "HEAD~"))
    assert lines(workspace) == ["apples", "bikes", "chess", "dates", "eggs"]


def test_undo_reverts_one_change_and_keeps_later_ones_and_hand_edits(memctl, workspace, model):
    learn(model, PORT)
    change = correct(model)
    commit = git(workspace, "rev-parse", "HEAD")
    memctl("remember", TEA)
    append(workspace / MEMORY, "- Typed by hand\n")

    assert memctl("undo", commit, "--json").json["undid"] == change
    assert sorted(lines(workspace)) == [PORT, TEA, "Typed by hand"]
    assert memctl("undo", change).code == 1
    correct(model, at="2026-05-01T10:00:00+00:00")
    assert NEW_PORT not in lines(workspace)


def test_a_bare_undo_steps_back_and_an_undo_can_be_undone(memctl, workspace):
    memctl("remember", PORT)
    memctl("remember", TEA)
    append(workspace / MEMORY, "- Typed by hand\n")
    memctl("undo")
    undo = memctl("undo", "--json").json["change"]
    assert lines(workspace) == ["Typed by hand"]
    assert memctl("undo").code == 1
    memctl("undo", undo)
    assert sorted(lines(workspace)) == [PORT, "Typed by hand"]


def test_undoing_a_correction_that_was_itself_corrected_leaves_the_latest(memctl, workspace, model):
    learn(model, PORT)
    first = correct(model)
    correct(model, NEW_PORT, "Staging listens on port 8000", at="2026-05-01T10:00:00+00:00")
    assert memctl("undo", first).code == 0
    assert lines(workspace) == ["Staging listens on port 8000"]


def test_undo_reverts_pins_and_importance(memctl):
    memctl("remember", PORT)
    memctl("remember", PORT, "--pin", "--importance", 9)
    memctl("undo")
    fact = memctl("why", PORT, "--json").json["fact"]
    assert (fact["status"], fact["pinned"], fact["importance"]) == ("live", False, 5)


def test_undo_and_redo_put_each_line_back_in_its_place(memctl, workspace, model):
    learn(model, PORT, TEA)
    change = correct(model)
    undo = memctl("undo", "--json").json["change"]
    assert lines(workspace) == [PORT, TEA]
    memctl("undo", undo)
    assert lines(workspace) == [NEW_PORT, TEA]
    assert memctl("undo", "--json").json["undid"] == change and lines(workspace) == [PORT, TEA]


def test_undo_keeps_a_line_that_the_user_has_since_remembered(memctl, workspace, model):
    [change] = learn(model, PORT, TEA)["changes"]
    memctl("remember", PORT)
    memctl("undo", change)
    assert lines(workspace) == [PORT]


def test_a_bare_undo_points_to_a_later_hand_edit(memctl, workspace):
    memctl("remember", "The gate is green")
    delete_line(workspace, "The gate is green")

    result = memctl("undo")

    assert memctl("undo", result.err.split()[-1]).code == 0 and lines(workspace) == ["The gate is green"]


@pytest.mark.parametrize(
    "again", [{"tag": "personal"}, {"importance": 9}, {"project": None, "tag": ()}, {"by": "user"}], ids=str
)
def test_undo_takes_back_all_that_saying_a_fact_again_changed(workspace, again):
    first = {"tag": "office", "project": "shop", "by": "agent" if "by" in again else "user"}

    def described():
        fact = api.why(TEA)["fact"]
        return [fact[key] for key in ("status", "tags", "importance", "project", "by")]

    api.remember(TEA, **first)
    before = described()
    api.remember(TEA, **first | again)
    after = described()
    undo = api.undo()
    assert described() == before != after

    redo = api.undo(undo["change"])
    assert described() == after
    api.undo(redo["change"])
    api.undo()
    assert lines(workspace) == []
