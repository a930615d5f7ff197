"""After a turn, the hook reads only the end of a long log. It must store what a whole reading would."""

import json

import pytest

from memctl.formats import claude_code
from memctl.ingest import importing
from memctl.integrations import background
from tests.agent_log import AgentLog


@pytest.fixture
def log(memctl, tmp_path, monkeypatch):
    """A log of two turns that has been stored."""
    monkeypatch.setattr(importing, "BOOKMARK_FROM_BYTES", 0)
    log = AgentLog(tmp_path).ask("glaze the bowls").edit("glaze.py").say("They are glazed.")
    log.ask("fire them to cone six").run("just fire", "done").say("They are fired.")
    memctl("consolidate", "--no-llm", log.path)
    return log


@pytest.fixture
def stop(workspace, monkeypatch):
    """Store a log as the hook does, and give the number of records that were read."""
    add, read = claude_code._Session.add, []
    monkeypatch.setattr(claude_code._Session, "add", lambda self, record: read.append(add(self, record)))

    def store(log):
        read.clear()
        background._store(str(workspace), str(log.path))
        return len(read)

    return store


def found(memctl, word):
    return word in memctl("search", word).out


def is_complete(memctl, log):
    report = memctl("consolidate", "--no-llm", "--json", log.path).json
    return (report["messages"], report["updated"]) == (0, 0)


def test_only_the_last_turn_is_read_again(memctl, log, stop):
    assert stop(log.ask("pack the crate").say("It is packed.")) == 6
    assert stop(log.ask("label the crate").say("It is labelled.")) == 4
    assert found(memctl, "labelled") and is_complete(memctl, log)


def test_a_rewind_to_before_the_bookmark_reads_the_whole_log(memctl, log, stop):
    log.last = json.loads(log.path.read_text().splitlines()[3])["uuid"]
    stop(log.ask("leave them to dry instead").say("They are drying."))
    assert found(memctl, "drying") and not found(memctl, "fired") and is_complete(memctl, log)


def test_a_log_that_was_written_anew_is_read_whole(memctl, log, stop):
    log.path.unlink()
    log.last = None
    for number in range(8):
        log.ask(f"wedge batch{number} of the clay").say("Wedged.")
    assert stop(log) == 16
    assert found(memctl, "batch0")


def test_a_step_into_a_scratch_folder_keeps_the_project(memctl, log, stop):
    log.cwd = "/tmp/scratch"
    stop(log.ask("try it in a scratch folder").say("Tried."))
    stop(log.ask("and once more with slip").say("Tried with slip."))
    assert "slip" in memctl("search", "slip", "--project", "kiln").out and is_complete(memctl, log)


def test_a_damaged_line_is_named_by_its_place_in_the_whole_log(memctl, log, stop, workspace):
    with log.path.open("a") as file:
        file.write("{torn\n")
    stop(log.ask("pack the crate").say("It is packed."))
    assert found(memctl, "crate")
    assert "line 9" in memctl("consolidate", "--no-llm", log.path).err


def test_tasks_and_jobs_from_before_the_bookmark_are_followed(memctl, log, stop):
    log._use("TaskCreate", {"subject": "Wedge the clay"}, "Task #1 created")
    log._use("TaskCreate", {"subject": "Sweep the floor"}, "Task #2 created")
    log.run("just cool", "Command running in background with ID: b1.").say("Planned.")
    stop(log.ask("what comes first?").say("The clay."))
    stop(log.ask("do that one")._use("TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated").say("Done."))
    assert is_complete(memctl, log) and "Sweep the floor" in memctl("pack", "--project", "kiln").out

    stop(log.ask("how is the kiln?").say("Cooling."))
    stop(log.ask("<task-notification><task-id>b1</task-id><status>failed</status></task-notification>").say("Oh."))
    assert is_complete(memctl, log)
