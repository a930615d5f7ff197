"""Lines with `(when: …)` and `(before: …)`, from the file to each agent."""

import json
import subprocess
import sys

import pytest
from scenes import MEMORY, append, configure

from memctl import Memory

CHANGELOG = "Update the changelog"
FULL_SUITE = "Run the full suite first"


@pytest.fixture
def lines(memctl):
    memctl("remember", CHANGELOG, "--when", "/release, npm publish", "--when", "db/migrations/")
    memctl("remember", FULL_SUITE, "--before", "git push")
    memctl("remember", "Lunch is at noon")


def test_a_trigger_is_written_at_the_end_of_its_line(lines, workspace):
    assert f"- {CHANGELOG} (when: /release, npm publish, db/migrations/)\n" in (workspace / MEMORY).read_text()


def test_a_trigger_for_a_known_line_is_added_to_it_and_outlives_a_correction(memctl, workspace):
    memctl("remember", "Staging is on port 6543")
    memctl("remember", "Staging is on port 6543", "--when", "psql")
    memctl("remember", "Staging is on port 7000", "--replaces", "port 6543")

    assert (workspace / MEMORY).read_text().count("Staging") == 1
    assert "- Staging is on port 7000 (when: psql)\n" in (workspace / MEMORY).read_text()


@pytest.mark.parametrize("term", ["", "smile :)", "((deep))"])
def test_a_trigger_that_would_not_be_read_back_is_refused(memctl, term):
    result = memctl("remember", CHANGELOG, "--when", term)
    assert (result.code, "trigger" in result.err) == (2, True)


def test_a_briefing_leaves_such_lines_to_their_moment_and_a_pipe_gets_them_last(lines, memctl, chat):
    briefing, piped = chat().start(), memctl("pack").out

    assert "Lunch" in briefing and CHANGELOG not in briefing and FULL_SUITE not in briefing
    assert piped.index("Lunch") < piped.index(CHANGELOG)
    memctl("pin", CHANGELOG)
    assert CHANGELOG in chat().start()


@pytest.mark.parametrize(
    "act",
    [
        lambda one: one.ask("/release 2.1"),
        lambda one: one.run("cd cli && NPM publish --tag next"),
        lambda one: one.read("db/migrations/0007.sql"),
        lambda one: one.run("cat db/migrations/0007.sql"),
        lambda one: one.fail("make ship", "ok\n" * 90 + "error: \x1b[31mnpm publish was refused\n" + "ok\n" * 90),
        lambda one: one.run("npm publish; echo " + "." * 8000),
    ],
)
def test_a_line_comes_once_at_its_moment(lines, chat, act):
    one = chat()
    assert CHANGELOG in act(one)
    assert act(one) == ""
    one.start("compact")
    assert CHANGELOG in act(one)


@pytest.mark.parametrize(
    "act",
    [
        lambda one: one.run("npm publisher"),
        lambda one: one.run("cat notes.txt", "to ship it, run npm publish"),
        lambda one: one.run("git commit -F - <<EOF\nPrepare npm publish\nEOF"),
        lambda one: one.run('git commit -am "Explain npm publish"'),
        lambda one: one.ask("see branch __/__ now" + "\n" * 8000),
        lambda one: one.read("docs/migrations.md"),
        lambda one: one.ask("<task-notification>npm publish is done</task-notification>"),
    ],
)
def test_other_moments_bring_nothing(lines, chat, act):
    assert act(chat()) == ""


def test_a_call_is_turned_back_once_in_each_chat_and_subagent(lines, memctl, chat):
    one = chat()
    refusal = one.before("git push origin main")

    assert refusal["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert FULL_SUITE in refusal["hookSpecificOutput"]["permissionDecisionReason"]
    assert FULL_SUITE in refusal["systemMessage"]
    one.ask("go on")
    assert one.before("git push origin main") == {}
    assert "deny" in str(one.before("git push", agent_id="a1"))
    assert "to subagent a1 for a tool call in kiln (a trigger, which turned" in memctl("log", "--given").out


@pytest.mark.parametrize("call", ["git -C api push", "git.exe \\\n  push", "sh -c 'git push'"])
def test_a_mention_is_not_the_call_and_does_not_use_up_its_turn(lines, chat, call):
    one = chat()
    assert one.before('grep -rn "git push" docs') == {}
    assert "deny" in str(one.before(call))
    one.start("clear")
    assert "deny" in str(one.before(call))


def test_only_the_users_own_line_turns_a_call_back(memctl, chat):
    with Memory.open() as memory:
        memory.remember(f"{FULL_SUITE} (before: git push)", by="agent")

    reply = chat().before("git push")
    assert FULL_SUITE in reply["hookSpecificOutput"]["additionalContext"]
    assert "permissionDecision" not in reply["hookSpecificOutput"] and "systemMessage" not in reply
    memctl("pin", FULL_SUITE)
    assert "deny" in str(chat().before("git push"))


def test_a_hand_edit_counts_from_the_next_prompt(workspace, chat):
    one = chat()
    one.start()
    append(workspace / MEMORY, f"- {FULL_SUITE} (Before: `git push`).\r\n")
    one.ask("ok")
    assert "deny" in str(one.before("git push"))


def test_another_projects_line_never_comes(memctl, chat):
    memctl("remember", CHANGELOG, "--when", "npm publish", "--before", "git push", "--project", "shop")

    assert (chat().run("npm publish"), chat().before("git push")) == ("", {})
    assert CHANGELOG in chat("/srv/shop").run("npm publish")


def test_a_budget_of_zero_moves_the_lines_to_the_briefing(lines, workspace, chat):
    configure(workspace, tool_budget=0)
    one = chat()

    assert CHANGELOG in one.start()
    assert (one.run("npm publish"), one.before("git push")) == ("", {})


def test_the_budget_caps_all_of_a_chats_calls(memctl, workspace, chat):
    configure(workspace, tool_budget=70)
    for number in range(4):
        memctl("remember", f"Step {number} of the deploy needs the key in the blue tin", "--when", f"step{number}")
    one = chat()

    assert [bool(one.run(f"step{number}")) for number in range(4)] == [True, False, False, False]


def test_gemini_is_refused_and_told_in_its_own_forms(lines, memctl, chat):
    one, call = chat(agent=["gemini"], timestamp="1"), {"tool_name": "run_shell_command"}
    publish = call | {"tool_input": {"command": "npm publish"}}

    assert one.send("BeforeTool", **call, tool_input={"command": "git push"})["decision"] == "deny"
    assert one.send("BeforeTool", **publish) == {}
    assert CHANGELOG in one.context("AfterTool", **publish, tool_response={"llmContent": "Output: done"})
    task = one.send("BeforeTool", tool_name="invoke_agent", tool_input={"prompt": "Fix it"})
    assert task["hookSpecificOutput"]["tool_input"]["prompt"].startswith("Fix it\n\n<memory>")


def test_codex_names_its_files_in_a_patch(lines, chat):
    patch = "*** Begin Patch\n*** Add File: db/migrations/0008.sql\n+-- git push\n*** End Patch"
    assert CHANGELOG in chat(agent=["codex"]).context(
        "PreToolUse", tool_name="apply_patch", tool_input={"command": patch}
    )


@pytest.mark.parametrize("named", [["copilot"], ["claude"], []])
def test_copilot_is_known_by_its_payload_and_answered_in_its_own_form(lines, memctl, chat, named):
    def send(command):
        event = {"sessionId": "c", "timestamp": 1, "cwd": "/srv/kiln", "toolName": "bash"}
        return memctl("hook", *named, stdin=json.dumps(event | {"toolArgs": {"command": command}})).json

    assert send("git push")["permissionDecision"] == "deny"
    assert CHANGELOG in send("npm publish")["additionalContext"]


@pytest.mark.parametrize(
    "fields",
    [
        {"hook_event_name": "PostToolBatch"},
        {"tool_name": None, "tool_input": ["npm publish"]},
        {"tool_input": {"command": 7, "file_path": "\0"}, "cwd": None},
        {"tool_input": {"command": "x " * 500_000}, "tool_response": {"stdout": "error: y\n" * 500_000}},
        {"tool_input": {"command": "npm publish"}, "cursor_version": "3"},
    ],
    ids=range(5),
)
def test_an_odd_event_brings_nothing(lines, memctl, fields):
    event = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": "/srv/kiln", "tool_name": "Bash"} | fields
    result = memctl("hook", stdin=json.dumps(event))
    assert (result.code, result.out, result.err) == (0, "", "")


def test_a_damaged_table_brings_nothing_until_the_next_prompt(lines, workspace, chat):
    (workspace / ".memctl/index.sqlite").write_bytes(b"torn" * 5000)
    one = chat()

    assert one.run("npm publish") == ""
    one.ask("ok")
    assert CHANGELOG in one.run("npm publish")


def hook_process(command):
    event = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": "/srv/kiln", "tool_name": "Bash"}
    arguments = [sys.executable, "-X", "importtime", "-m", "memctl", "hook", "claude"]
    process = subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    process.stdin.write(json.dumps(event | {"tool_input": {"command": command}}))
    process.stdin.close()
    process.stdin = None
    return process


def test_calls_made_side_by_side_get_a_line_once_and_then_load_almost_nothing(lines):
    replies = [process.communicate()[0] for process in [hook_process("npm publish") for _ in range(3)]]
    assert sum(CHANGELOG in reply for reply in replies) == 1

    for command in ("npm publish", "ls"):
        loaded = {line.rpartition("|")[2].strip() for line in hook_process(command).communicate()[1].splitlines()}
        assert "memctl.cues" in loaded
        assert not loaded & {"typing", "dataclasses", "logging", "memctl.store", "memctl.workspace"}
