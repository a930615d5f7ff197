"""Removing things for good, from the files and from git."""

import json
import subprocess
import threading
import time
from typing import get_type_hints, is_typeddict

import pytest
from agent_log import AgentLog
from conftest import git
from scenes import (
    MEMORY,
    USER,
    append,
    commits,
    dream_with,
    files_holding,
    honest,
    is_in_git,
    learn,
    lines,
    records,
    rows,
    say,
    update,
    write_chat,
)

from memctl.commands.forget import forget
from memctl.commands.forget.scrub import Needle
from memctl.records import events, types
from memctl.store import Store
from memctl.workspace.layout import Workspace
from memctl.workspace.transaction import PURGE_LOCK, Locked, lock, transaction

PORT, NEW_PORT, TEA = "Staging listens on port 6543", "Staging listens on port 7000", "Tea is in the cupboard"
SECRET = "The spare key is under the zebrawood planter"
LATER = "2026-04-01T10:00:00+00:00"


def correct(model, old=PORT, new=NEW_PORT, at=LATER):
    say(new, at=at)
    return dream_with(model, update(old, new, new)).json["changes"][0]


@pytest.fixture
def secret_chat(memctl, workspace, model):
    """The secret, in every place that it can get to."""
    chat = write_chat(SECRET, TEA)
    model.answer = honest
    memctl("consolidate", chat)
    memctl("dream")
    learn(model, SECRET.lower(), at=LATER)
    memctl("compact-history", "--keep", 1, "--no-llm")
    append(workspace / USER, "\nThe key? Try the\nZebrawood   planter.\n\nOther prose.\n")
    append(workspace / "memory/history.jsonl", json.dumps({"cursor": 9, "timestamp": "x", "content": SECRET}) + "\n")
    append(workspace / "memory/history.jsonl", '{"cursor": 10, "content": "zebrawood planter, tor')
    memctl("remember", PORT)
    assert {name.split("/")[-2] for name in files_holding(workspace, "zebrawood") if "/" in name} >= {
        *(".memctl", "memory", "archive", "ledger", "set-aside", "2026-03")
    }
    return chat


def test_forget_reaches_every_file_and_nothing_else(memctl, workspace, secret_chat):
    result = memctl("forget", "zebrawood planter", "--yes")

    assert result.code == 0 and secret_chat.name in result.out and "--purge" in result.out
    assert files_holding(workspace, "zebrawood") == []
    assert lines(workspace) == [TEA, PORT] and "Other prose." in (workspace / USER).read_text()
    assert any(record.keys() == {"id", "erased"} for record in records(workspace, "transcripts"))
    secret_chat.touch()
    assert [memctl(*args).code for args in (["consolidate", secret_chat], ["dream"], ["doctor"])] == [0, 0, 0]
    assert files_holding(workspace, "zebrawood") == []
    assert {hit["kind"] for hit in memctl("search", "tea cupboard", "--json").json} >= {"message", "fact"}
    assert memctl("undo").code == 1


def test_purge_clears_git_and_keeps_remotes_and_uncommitted_files(memctl, workspace, secret_chat):
    git(workspace, "remote", "add", "origin", "../elsewhere")
    (workspace / "notes.txt").write_text("committed")
    git(workspace, "add", "notes.txt")
    git(workspace, "commit", "-m", "note on the zebrawood planter")
    git(workspace, "tag", "before")
    (workspace / "notes.txt").write_text("uncommitted")
    memctl("forget", "zebrawood planter", "--yes")
    assert is_in_git(workspace, "zebrawood")

    result = memctl("forget", "zebrawood planter", "--purge", "--yes")

    assert result.code == 0 and "clones" in result.out
    assert not is_in_git(workspace, "zebrawood") and is_in_git(workspace, TEA)
    assert (git(workspace, "remote"), git(workspace, "status", "--porcelain")) == ("origin", "M notes.txt")
    assert memctl("doctor").code == 0


def test_forget_asks_first_and_a_dry_run_changes_nothing(memctl, workspace):
    memctl("remember", SECRET)
    before = commits(workspace)
    unasked, dry = memctl("forget", "zebrawood"), memctl("forget", "zebrawood", "--dry-run")
    assert (unasked.code, dry.code) == (2, 0) and SECRET in unasked.err and SECRET in dry.out
    assert (commits(workspace), lines(workspace)) == (before, [SECRET])


def test_forget_by_fact_conversation_and_project(memctl, workspace, model):
    learn(model, PORT, project="shop")
    learn(model, TEA, "The kettle is new")
    learn(model, SECRET, "The gate is green")
    memctl("forget", "--project", "shop", "--yes")
    memctl("forget", "--conversation", memctl("why", TEA, "--json").json["messages"][0]["id"], "--yes")
    memctl("forget", memctl("why", SECRET, "--json").json["fact"]["id"][:9], "--yes")
    assert lines(workspace) == ["The gate is green"]
    assert [files_holding(workspace, word) for word in ("6543", "kettle", "zebrawood")] == [[], [], []]


def test_forgetting_a_correction_does_not_bring_back_what_it_corrected(memctl, workspace, model):
    learn(model, PORT)
    correct(model)
    memctl("forget", "port 7000", "--yes")
    memctl("remember", TEA)
    assert (lines(workspace), files_holding(workspace, "port 7000")) == ([TEA], [])


def test_a_short_word_is_forgotten_only_whole_and_can_be_remembered_again(memctl, workspace):
    for text in ("Ann's bike is red", "Planning is on Monday"):
        memctl("remember", text)
    memctl("forget", "ann", "--yes")
    assert lines(workspace) == ["Planning is on Monday"]
    memctl("remember", "Ann's bike is red")
    memctl("forget", "monday", "--yes")
    assert lines(workspace) == ["Ann's bike is red"]


@pytest.mark.parametrize(
    ("command", "call"), [("consolidate", "## Chat"), ("dream", "## Chat"), ("dream", "# New facts")]
)
def test_what_is_forgotten_while_the_model_thinks_does_not_come_back(memctl, workspace, model, command, call):
    chat = (say if command == "dream" else write_chat)(SECRET, TEA)
    reworded = {"facts": [{"text": f"As was said, {SECRET}", "quote": TEA}, {"text": TEA, "quote": TEA}]}

    def answer(system, user):
        if "zebrawood" not in user:
            return honest(system, user)
        if call in user:
            with Store.open() as store:
                forget(store, "zebrawood")
        return reworded if '{"facts"' in system else honest(system, user)

    model.answer = answer
    memctl(command, *[chat] * (command == "consolidate"))
    assert files_holding(workspace, "zebrawood") == []
    memctl("dream")
    assert (lines(workspace), files_holding(workspace, "zebrawood")) == ([TEA], [])


@pytest.mark.parametrize("text", [f"- {SECRET}\n", f"{SECRET}\n"])
def test_forget_may_take_all_that_a_file_holds(memctl, workspace, text):
    (workspace / USER).write_text(text)
    memctl("forget", "zebrawood", "--yes")
    assert files_holding(workspace, "zebrawood") == []


def test_forget_asks_about_what_is_not_committed_yet_too(memctl, workspace):
    append(workspace / "memory/history.jsonl", json.dumps({"cursor": 1, "timestamp": "", "content": SECRET}) + "\n")
    append(workspace / MEMORY, f"\n- {TEA}\n")
    for wanted in ("zebrawood", memctl("why", TEA, "--json").json["fact"]["id"]):
        assert memctl("forget", wanted).code == 2
    assert (len(rows(workspace)), lines(workspace)) == (1, [TEA])


def test_one_forget_does_not_reach_into_the_next(memctl, workspace):
    append(workspace / USER, "\n## Health\n\n```\n14 Alder Road\nLeeds\n```\n")
    for text in ("health", "14 Alder Road Leeds"):
        memctl("forget", text, "--yes")
    (workspace / USER).write_text(retyped := "## Health\n\nFine.\n\n```\nmake test\n```\n")
    memctl("forget", "no such words", "--yes")
    assert (workspace / USER).read_text() == retyped


def test_forgetting_a_fact_takes_every_time_that_it_was_said(memctl, workspace, model):
    [fact] = learn(model, SECRET)["added"]
    learn(model, SECRET, at=LATER)
    memctl("forget", fact["id"], "--yes")
    assert files_holding(workspace, "zebrawood") == []


@pytest.mark.parametrize("how", [["--project", "Zebrawood"], ["zebrawood"]])
def test_forgetting_a_project_takes_its_name(memctl, workspace, model, how):
    learn(model, PORT, project="zebrawood")
    memctl("forget", *how, "--yes")
    assert files_holding(workspace, "zebrawood") == []


def test_a_forgotten_conversation_can_be_purged_later(memctl, workspace):
    say(SECRET)
    command = ["forget", "--conversation", records(workspace, "transcripts")[0]["id"], "--yes"]
    assert [memctl(*command).code, memctl(*command, "--purge").code] == [0, 0]
    assert not is_in_git(workspace, "zebrawood")


def test_a_preview_of_forget_names_the_facts_that_only_share_a_message(memctl):
    say("My name is Ana. I am allergic to peanuts.")
    memctl("dream")
    [name] = memctl("pin", "name is Ana", "--json").json["ids"]
    assert memctl("forget", "peanuts", "--dry-run").err.endswith(f"same messages: {name[:9]} (pinned)\n")


def test_a_purge_clears_the_index_of_text_that_was_deleted_by_hand(memctl, workspace):
    before = (workspace / USER).read_text()
    append(workspace / USER, "\nProse on zebrawood.\n")
    memctl("remember", TEA)
    (workspace / USER).write_text(before)
    memctl("forget", "zebrawood", "--yes", "--purge")
    assert files_holding(workspace, "zebrawood") == [] and TEA in memctl("pack").out


def test_forget_takes_a_name_out_of_a_source_and_points_to_a_skills_folder(memctl, workspace):
    memctl("consolidate", write_chat(TEA).rename("zebrawood.jsonl"))
    (workspace / "skills/zebrawood-care").mkdir(parents=True)
    (workspace / "skills/zebrawood-care/SKILL.md").write_text("Oil it.\n")
    assert "skills/zebrawood-care" in memctl("forget", "zebrawood", "--yes").err
    assert files_holding(workspace / "memory", "zebrawood") == [] and TEA in memctl("search", "tea").out


def holds_anywhere(workspace, text):
    return text.encode() in subprocess.check_output(
        ["git", "-C", workspace, "cat-file", "--batch-all-objects", "--batch"]
    )


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_purge_rewrites_every_ref_and_keeps_the_rest(memctl, tmp_path, monkeypatch, object_format):
    root = tmp_path / "hashed"
    monkeypatch.setenv("GIT_DEFAULT_HASH", object_format)
    monkeypatch.setenv("MEMCTL_WORKSPACE", str(root))
    memctl("init")
    script = root / "skills" / "öffnen tür" / "run.sh"
    script.parent.mkdir(parents=True)
    script.write_text("echo start\necho zebra-991\n")
    (script.parent / "SKILL.md").write_text("---\nname: door\ndescription: Open the door\n---\nRun it.\n")
    memctl("remember", "The vault code is zebra-991")
    identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
    git(root, *identity, "tag", "-a", "before", "-m", "A tag\n\nzebra-991")
    git(root, "branch", "side")
    memctl("remember", "The kiln is electric")
    commits = int(git(root, "rev-list", "--count", "side"))

    memctl("forget", "zebra-991", "--yes", "--purge")

    assert not holds_anywhere(root, "zebra-991")
    assert holds_anywhere(root, "echo start")
    assert int(git(root, "rev-list", "--count", "side")) == commits
    assert git(root, "rev-parse", "before^{commit}") == git(root, "rev-parse", "side")
    assert git(root, "merge-base", "side", "main") == git(root, "rev-parse", "side")
    assert not git(root, "status", "--porcelain").strip()


def test_a_writer_outwaits_a_purge(workspace):
    opened, taken = Workspace.open(workspace), threading.Event()

    def purge():
        with transaction(opened), lock(opened, PURGE_LOCK, 1):
            taken.set()
            time.sleep(0.5)

    threading.Thread(target=purge).start()
    taken.wait()
    with pytest.raises(Locked), transaction(opened, timeout=0):
        pass
    with transaction(opened, timeout=0.05) as writer:
        assert writer.repository.head()


def test_a_git_that_is_too_old_is_named_before_anything_is_touched(memctl, workspace, monkeypatch):
    memctl("remember", "The vault code is zebra-991")
    monkeypatch.setattr("memctl.workspace.git.OLDEST_GIT", (99, 0))

    assert "needs 99.0 or later" in memctl("forget", "zebra-991", "--yes", "--purge").err
    assert "needs 99.0 or later" in memctl("doctor", "--no-llm").out
    assert "zebra-991" in (workspace / "memory/MEMORY.md").read_text()


@pytest.mark.parametrize("key", ["errors", "todos", "paths", "commits", "branch", "title", "folder"])
def test_forget_finds_a_text_that_only_the_details_of_work_hold(memctl, workspace, tmp_path, key):
    log = AgentLog(tmp_path).ask("tidy up the glaze tables").run("ls").say("Tidied.")
    memctl("consolidate", "--no-llm", log.path)
    [path] = (workspace / "memory/transcripts").rglob("*.jsonl")
    first, *others = records(workspace, "transcripts")
    values = {"commits": [{"hash": "5d2c9e1", "subject": SECRET}], "branch": SECRET, "title": SECRET, "folder": SECRET}
    path.write_text("".join(json.dumps(one) + "\n" for one in [first | {key: values.get(key, [SECRET])}, *others]))
    git(workspace, "commit", "-am", "Give the first message that detail")

    memctl("forget", "zebrawood planter", "--yes")
    assert files_holding(workspace, "zebrawood") == [] and files_holding(workspace, "Tidied.")


def test_forget_searches_every_stored_key_that_holds_free_text():
    ids = {"id", "ids", "call", "conversation", "precedes", "whole_of", "sources", "change", "target", "successor"}
    ids |= {"entry", "hash", "session", "at", "said", "until", "period", "kind", "agent", "job", "file"}
    handled_apart = {"source", "repository", "section", "tags", "summary"}  # They are blanked, or hold only counts.
    handled_apart |= {"path", "agents", "heading"}
    shapes = [shape for module in (types, events) for shape in vars(module).values() if is_typeddict(shape)]
    texts = {key for shape in shapes for key, kind in get_type_hints(shape).items() if kind in (str, list[str])}
    assert {key for key in texts if not Needle(SECRET).is_in_record({key: SECRET})} <= ids | handled_apart


def test_a_forgotten_project_leaves_its_name_nowhere(memctl, workspace, tmp_path):
    git(tmp_path, "init", "-q", portal := tmp_path / "portal")
    git(portal, "remote", "add", "origin", "https://example.com/zorblax/zorblax-portal.git")
    log = AgentLog(tmp_path)
    log.cwd = str(portal)
    memctl("consolidate", log.ask("Wire the takeover feed in").say("I wired the takeover feed in feeds.py.").path)
    memctl("remember", "Feeds refresh hourly", "--project", portal)
    memctl("remember", TEA, "--project", "kitchen")
    memctl("pack", "--into", portal / "AGENTS.md")
    memctl(
        "hook",
        stdin=json.dumps(
            {
                "hook_event_name": "UserPromptSubmit",
                "session_id": "s",
                "cwd": log.cwd,
                "prompt": "how did we wire the takeover feed?",
            }
        ),
    )
    path = workspace / MEMORY
    path.write_text(path.read_text().replace("## zorblax-portal\n", "## zorblax-portal\n\nThe day rate is 940.\n"))
    append(workspace / "memctl.toml", 'project_aliases = { zorblax-old = "zorblax-portal", pantry = "kitchen" }')

    assert memctl("forget", "--project", "zorblax-portal", "--purge", "--yes").code == 0

    for text in ("zorblax", "day rate", str(portal)):
        assert not files_holding(workspace, text)
        assert not is_in_git(workspace, text)
    assert TEA in memctl("pack", "--project", "pantry").out
