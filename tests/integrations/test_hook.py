"""The hook, fed the events that agents send."""

import json
import re
import subprocess
import sys
import threading
import uuid

import pytest

from memctl.integrations import chat_hook as hook
from memctl.integrations.background import _store, store_in_background
from memctl.integrations.connect import connected_agents
from memctl.workspace.layout import Workspace
from memctl.workspace.runs import Nightly, save_nightly

FACT = "The staging database listens on port 6543"
QUESTION = "Which port does the staging database use?"


@pytest.fixture
def background(monkeypatch):
    """Store in this process, so that a test need not wait for another. Gives the transcripts that were asked for."""
    asked = []

    def store(workspace, transcript="", timeout=0):
        asked.append(transcript)
        _store(str(workspace.root), transcript)

    monkeypatch.setattr(hook, "store_in_background", store)
    return asked


@pytest.fixture
def fire(memctl, background, monkeypatch):
    """Send an event, and give the context that the hook adds."""
    monkeypatch.setattr(hook, "TIMEOUT_SECONDS", 60)

    def send(name, session="one", **fields):
        event = {"hook_event_name": name, "session_id": session, "transcript_path": None, "cwd": "/", **fields}
        result = memctl("hook", stdin=json.dumps(event))
        assert (result.code, result.err) == (0, "")
        if not result.out:
            return ""
        context = result.json["hookSpecificOutput"]["additionalContext"]
        assert result.json["hookSpecificOutput"] == {"hookEventName": name, "additionalContext": context}
        assert ("systemMessage" in result.json) == (
            "<memory>" in context and name == "SessionStart"
        ) or "timestamp" in fields
        return context

    return send


def say(path, session, text):
    record = {"type": "user", "sessionId": session, "uuid": str(uuid.uuid4()), "timestamp": "2026-03-01T10:00:00Z"}
    with path.open("a") as file:
        file.write(json.dumps({**record, "message": {"role": "user", "content": text}}) + "\n")
    return str(path)


@pytest.mark.parametrize("name", ["UserPromptSubmit", "BeforeAgent"])
def test_a_prompt_gets_what_is_relevant_once_in_each_chat(memctl, fire, name):
    memctl("remember", FACT)
    memctl("remember", "Lunch is at noon")

    context = fire(name, prompt=QUESTION)

    assert FACT in context
    assert "Lunch" not in context
    assert fire(name, prompt=QUESTION) == ""
    assert FACT in fire(name, session="two", prompt=QUESTION)


@pytest.mark.parametrize("prompt", ["Write a haiku about autumn", "ok", "", f"<hook_context>{FACT}</hook_context>hi"])
def test_a_prompt_gets_nothing_when_nothing_is_relevant(memctl, fire, prompt):
    memctl("remember", FACT)
    assert fire("UserPromptSubmit", prompt=prompt) == ""


def test_a_long_prompt_gets_a_fact_that_it_names_in_part(memctl, fire):
    memctl("remember", "The staging database listens on port 6543")
    assert "6543" in fire("UserPromptSubmit", prompt="Write a migration script that connects to the staging database")


def test_the_briefing_is_given_again_only_when_the_chat_has_lost_it(memctl, fire):
    memctl("remember", FACT)

    assert FACT in fire("SessionStart", source="startup")
    assert fire("UserPromptSubmit", prompt=QUESTION) == ""
    assert fire("SessionStart", source="resume") == ""
    assert FACT in fire("SessionStart", source="compact")


def test_a_chat_gets_only_its_own_projects_facts(memctl, fire, tmp_path):
    memctl("remember", FACT, "--project", "shop")
    for project in ("shop", "blog"):
        (tmp_path / project / ".git").mkdir(parents=True)

    assert fire("UserPromptSubmit", prompt=QUESTION, cwd=str(tmp_path / "blog")) == ""
    assert FACT in fire("UserPromptSubmit", session="two", prompt=QUESTION, cwd=str(tmp_path / "shop" / "src"))


def test_context_stays_under_the_agents_limit(workspace, fire):
    lines = (f"- {'Информационная безопасность организации ' * 4}{number} {'=' * 200}\n" for number in range(100))
    (workspace / "USER.md").write_text("".join(lines), encoding="utf-8")
    assert 5000 < len(fire("SessionStart").encode()) < 10_000


def test_a_turn_is_stored_with_no_model_and_not_handed_back_to_its_own_chat(memctl, fire, model, tmp_path):
    transcript = say(tmp_path / "chat.jsonl", "one", FACT)

    assert fire("Stop", transcript_path=transcript) == ""

    assert not model.requests
    assert fire("UserPromptSubmit", prompt=QUESTION) == ""
    assert FACT in fire("UserPromptSubmit", session="two", prompt=QUESTION)


def test_the_next_start_catches_up_on_a_turn_that_never_ended(memctl, fire, tmp_path):
    fire("UserPromptSubmit", prompt="hello", transcript_path=str(tmp_path / "chat.jsonl"))
    say(tmp_path / "chat.jsonl", "one", FACT)

    fire("SessionStart", session="two", transcript_path=str(tmp_path / "not yet.jsonl"))

    assert FACT in memctl("search", "staging").out


def test_the_user_is_told_how_much_was_added_and_from_when(memctl, fire, tmp_path):
    fire("Stop", transcript_path=say(tmp_path / "chat.jsonl", "one", FACT))
    event = {"hook_event_name": "SessionStart", "session_id": "two"}

    notice = memctl("hook", stdin=json.dumps(event)).json["systemMessage"]

    assert re.fullmatch(r"memctl added about \d\d tokens of memory from 2026-03-0[12]\.", notice)


@pytest.mark.parametrize(("setting", "given"), [("briefing_budget", [False, True]), ("prompt_budget", [True, False])])
def test_a_budget_of_zero_turns_one_hook_off_while_storing_goes_on(memctl, fire, workspace, tmp_path, setting, given):
    memctl("remember", FACT)
    with (workspace / "memctl.toml").open("a") as settings:
        settings.write(f"\n{setting} = 0\n")

    contexts = [fire("SessionStart"), fire("UserPromptSubmit", session="two", prompt=QUESTION)]
    fire("Stop", transcript_path=say(tmp_path / "chat.jsonl", "one", "The kiln is fired on Thursdays"))

    assert [FACT in context for context in contexts] == given
    assert "Thursdays" in memctl("search", "kiln").out


def test_the_notes_on_a_chat_hold_no_text(memctl, fire, workspace):
    memctl("remember", FACT)
    fire("UserPromptSubmit", session="../../out", prompt=QUESTION)

    [notes] = (workspace / ".memctl" / "chats").iterdir()
    assert "staging" not in notes.read_text()


def test_the_briefing_says_when_the_nightly_run_or_storing_fails(memctl, fire, workspace, tmp_path):
    save_nightly(Workspace.open(workspace), Nightly(attempted=1.7e9, failed_step="dream"))
    transcript = say(tmp_path / "chat.jsonl", "one", FACT)
    (workspace / ".git" / "MERGE_HEAD").touch()
    fire("Stop", transcript_path=transcript)
    (workspace / ".git" / "MERGE_HEAD").unlink()
    memctl("connect", "claude")
    assert "could not be stored" in connected_agents(workspace)["claude"]

    context = fire("SessionStart", session="two")

    assert "failed at dream" in context
    assert "could not be stored" in context
    assert "could not be stored" not in fire("SessionStart", session="three")


def test_a_slow_pack_is_given_up_on_and_the_index_left_to_the_background(memctl, fire, background, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(hook, "TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(hook, "answer", lambda *_: released.wait())

    assert fire("UserPromptSubmit", prompt=QUESTION) == ""
    assert background == [""]
    released.set()
    assert "(the hook ran out of time)" in memctl("log", "--given").out
    assert "ran out of time" in memctl("doctor", "--no-llm").out


def test_a_briefing_that_ran_out_of_time_comes_with_the_next_prompt(memctl, fire, monkeypatch):
    memctl("remember", FACT)
    released = threading.Event()
    with monkeypatch.context() as busy:
        busy.setattr(hook, "TIMEOUT_SECONDS", 0.01)
        busy.setattr(hook, "answer", lambda *_: released.wait())
        assert fire("SessionStart", source="startup") == ""
    released.set()

    event = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": "hello"}
    assert FACT in memctl("hook", stdin=json.dumps(event)).out
    assert fire("UserPromptSubmit", prompt="hello") == ""


def test_our_own_model_calls_do_not_fire_it(memctl, fire, background, monkeypatch):
    memctl("remember", FACT)
    monkeypatch.setenv("MEMCTL_INTERNAL", "1")
    assert (fire("SessionStart"), background) == ("", [])


@pytest.mark.parametrize(
    "stdin",
    [b"", b"[]", b"\xff", b"[" * 100_000, b'{"hook_event_name": 1}', b'{"hook_event_name": "Stop", "cwd": []}'],
    ids=range(6),
)
def test_bad_input_adds_nothing_and_exits_0(memctl, stdin):
    result = memctl("hook", "--unknown", stdin=stdin)
    assert (result.code, result.out) == (0, "")


def test_a_missing_workspace_is_named_and_exits_0(memctl, tmp_path):
    result = memctl("-w", tmp_path / "gone", "hook", stdin='{"hook_event_name": "SessionStart"}')
    assert (result.code, result.out, "not a memctl workspace" in result.err) == (0, "", True)


def test_the_real_storing_process_commits_the_turn(memctl, workspace, tmp_path):
    store_in_background(Workspace.open(workspace), say(tmp_path / "chat.jsonl", "one", FACT), timeout=60)
    assert FACT in memctl("search", "staging").out


def test_a_prompt_imports_no_heavy_library(memctl):
    memctl("remember", FACT)
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": QUESTION})
    command = [sys.executable, "-X", "importtime", "-m", "memctl", "hook"]

    run = subprocess.run(command, input=event, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert FACT in run.stdout
    assert not imported & {"typer", "pydantic", "litellm", "tiktoken", "git", "rich", "filelock", "subprocess"}


def test_gemini_is_briefed_again_after_it_resumes_or_compacts_a_chat(memctl, fire, tmp_path):
    memctl("remember", FACT, "--pin")
    log = tmp_path / "session.jsonl"
    log.write_text("")
    gemini = {"timestamp": "2026-03-01T10:00:00Z", "transcript_path": str(log)}
    assert FACT in fire("SessionStart", source="startup", **gemini)
    assert FACT in fire("SessionStart", source="resume", **gemini)
    assert not fire("BeforeAgent", prompt="carry on", **gemini)

    log.write_text(json.dumps({"result": {"output": 'if "<state_snapshot>" in line:'}}) + "\n")
    assert not fire("BeforeAgent", prompt="that was a file which it read", **gemini)
    log.write_text(
        log.read_text()
        + json.dumps({"$set": {"messages": [{"content": "<state_snapshot>...</state_snapshot>"}]}})
        + "\n"
    )
    assert FACT in fire("BeforeAgent", prompt="carry on", **gemini)
    assert not fire("BeforeAgent", prompt="carry on", **gemini)


def test_giving_up_on_a_semantic_pack_exits_before_its_thread_can_abort_the_process(fire, monkeypatch):
    released, codes = threading.Event(), []
    monkeypatch.setenv("MEMCTL_SEMANTIC", "1")
    monkeypatch.setattr(hook, "TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(hook, "store_in_background", lambda *_: None)
    monkeypatch.setattr(hook, "answer", lambda *_: released.wait())
    monkeypatch.setattr(hook.os, "_exit", codes.append)

    fire("UserPromptSubmit", prompt=QUESTION)
    released.set()
    assert codes == [0]
