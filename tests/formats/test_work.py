"""Every agent's tools are described in the same terms. In each log a test fails, and a file is read and edited."""

import json

import chats
import pytest
from agent_log import AgentLog
from chats import claude, jsonl, said, stored, text_blocks, write
from scenes import records

from memctl.records.work import turns_of

ERROR = "ValueError: too hot"
OUTPUT = f"collecting\n{ERROR}"
PATH = "/srv/pottery/kiln.py"
PATCH = "*** Begin Patch\n*** Update File: kiln.py\n*** End Patch"


def anthropic(steps):
    for number, (name, arguments, output, failed) in enumerate(steps):
        yield "assistant", [{"type": "tool_use", "id": f"c{number}", "name": name, "input": arguments}]
        yield "user", [{"type": "tool_result", "tool_use_id": f"c{number}", "content": output, "is_error": failed}]


def claude_code():
    steps = [
        ("Bash", {"command": "pytest"}, f"Exit code 1\n{OUTPUT}", True),
        ("Edit", {"file_path": PATH}, "ok", False),
    ]
    return jsonl(*(claude(n, *message) for n, message in enumerate([("user", "Go."), *anthropic(steps)], 1)))


def codex():
    items = [
        {"type": "function_call", "call_id": "a", "name": "exec_command", "arguments": '{"cmd": "pytest"}'},
        {"type": "function_call_output", "call_id": "a", "output": f"Process exited with code 1\nOutput:\n{OUTPUT}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": PATCH},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Success."},
    ]
    return jsonl(
        chats.codex_header(), chats.codex("user", "Go."), *({"type": "response_item", "payload": i} for i in items)
    )


def gemini():
    def used(name, arguments, output):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {"name": name, "args": arguments, "status": "success", "result": result}

    calls = [
        used("run_shell_command", {"command": "pytest"}, f"Output: {OUTPUT}\nExit Code: 1"),
        used("replace", {"file_path": "kiln.py"}, "Modified."),
    ]
    return jsonl(chats.GEMINI_HEADER, chats.gemini(1, "user", "Go."), chats.gemini(2, "gemini", "", toolCalls=calls))


def opencode():
    ran = {"input": {"command": "pytest"}, "output": OUTPUT, "metadata": {"exit": 1}}
    edited = {"input": {"filePath": PATH}, "output": "Done."}
    parts = [{"type": "tool", "tool": tool, "state": state} for tool, state in (("bash", ran), ("edit", edited))]
    messages = [chats.opencode(1, "user", *text_blocks("Go.")), chats.opencode(2, "assistant", *parts)]
    return json.dumps({"info": {"id": "s1", "directory": "/srv/pottery"}, "messages": messages})


def pi():
    messages = [{"role": "user", "content": "Go."}]
    for name, arguments, output in (("bash", {"command": "pytest"}, OUTPUT), ("edit", {"path": PATH}, "Done.")):
        messages += [
            {"role": "assistant", "content": [{"type": "toolCall", "id": name, "name": name, "arguments": arguments}]},
            {"role": "toolResult", "toolCallId": name, "content": text_blocks(output), "isError": name == "bash"},
        ]
    return jsonl(chats.PI_HEADER, *({"type": "message", "message": message} for message in messages))


def copilot_cli():
    requests = [
        {"toolCallId": "a", "name": "bash", "arguments": {"command": "pytest"}},
        {"toolCallId": "b", "name": "edit", "arguments": {"path": PATH}},
    ]
    output = {"content": f"{OUTPUT}\n<exited with exit code 1>"}
    return jsonl(
        chats.copilot(1, "session.start", sessionId="s1", context={"cwd": "/srv/pottery"}),
        chats.copilot(2, "user.message", content="Go."),
        chats.copilot(3, "assistant.message", content="", toolRequests=requests),
        chats.copilot(4, "tool.execution_start", toolCallId="a", toolName="bash", arguments={"command": "pytest"}),
        chats.copilot(5, "tool.execution_complete", toolCallId="a", success=True, result=output),
        chats.copilot(6, "tool.execution_complete", toolCallId="b", success=True, result={"content": "Updated."}),
    )


def cline_xml():
    details = "<environment_details>\n# Current Working Directory (/srv/pottery) Files\n</environment_details>"
    return json.dumps(
        said(
            text_blocks("<task>Go.</task>", details),
            "Testing.\n\n<execute_command>\n<command>pytest</command>\n</execute_command>",
            text_blocks("[execute_command for 'pytest'] Result:", f"Command executed.\nOutput:\n{OUTPUT}", details),
            "<write_to_file>\n<path>glaze.py</path>\n<content><path>x</path></content>\n</write_to_file>",
            text_blocks("[write_to_file for 'glaze.py'] Result:", "The user denied this operation."),
            f"<replace_in_file>\n<path>{PATH}</path>\n</replace_in_file>",
            "[replace_in_file for 'kiln.py'] Result:\nThe content was successfully saved.",
        )
    )


def cline_session():
    steps = [
        ("run_commands", {"commands": ["pytest"]}, json.dumps([{"result": OUTPUT, "success": False}]), False),
        ("editor", {"path": "kiln.py"}, [{"result": "Edited.", "success": True}], False),
    ]
    messages = [("user", '<user_input mode="act">Go.</user_input>'), *anthropic(steps)]
    listed = [{"role": role, "content": content} for role, content in messages]
    return json.dumps({"version": 1, "agent": "lead", "sessionId": "s1", "messages": listed})


def openai_list(with_ids=True):
    messages = said("Go.")
    for name, arguments, output in (("bash", {"command": "pytest"}, OUTPUT), ("write_file", {"path": "kiln.py"}, "ok")):
        call = {"name": name, "arguments": json.dumps(arguments)}
        asked = {"tool_calls": [{"id": name, "function": call}]} if with_ids else {"function_call": call}
        answer = {"role": "tool", "tool_call_id": name} if with_ids else {"role": "function", "name": name}
        messages += [{"role": "assistant", "content": None} | asked, answer | {"content": output}]
    return jsonl(*messages)


def list_without_ids():
    return openai_list(with_ids=False)


def specstory():
    def used(kind, name, body):
        summary = f"<details>\n<summary>Tool use: **{name}**</summary>"
        return f'<tool-use data-tool-type="{kind}" data-tool-name="{name}">{summary}\n{body}\n</details></tool-use>\n'

    ran = used("shell", "Bash", f"Run the tests\n\n`pytest`\n\n```text\n{OUTPUT}\n```")
    return f"_**User**_\n\nGo.\n\n---\n\n_**Agent**_\n\n{ran}\n{used('write', 'Edit', '`kiln.py`')}"


def claude_export():
    ran = f"⏺ Bash(pytest)\n  ⎿  Error: Exit code 1\n     {ERROR}\n     … +2 lines (ctrl+o to expand)"
    refused = "⏺ Write(glaze.py)\n  ⎿  User rejected write to glaze.py"
    return f"❯ Go.\n\n{ran}\n\n{refused}\n\n⏺ Update(kiln.py)\n  ⎿  Updated kiln.py with 1 addition"


@pytest.fixture
def work(memctl, workspace, tmp_path):
    """Import a log, and return its first turn as it was stored."""

    def imported(log):
        assert memctl("consolidate", write(tmp_path / "log.txt", log)).code == 0
        return next(turns_of(stored(workspace)))

    return imported


@pytest.mark.parametrize(
    "log",
    [
        claude_code,
        codex,
        gemini,
        opencode,
        pi,
        copilot_cli,
        cline_xml,
        cline_session,
        openai_list,
        list_without_ids,
        specstory,
        claude_export,
    ],
)
def test_a_failed_command_and_an_edit_are_stored_alike_for_every_agent(log, work):
    turn = work(log())

    assert turn.request["text"] == "Go."
    assert [(run.command, run.failed, run.errors) for run in turn.runs] == [("pytest", True, [ERROR])]
    assert turn.changed == ["kiln.py"]


def test_aider_reports_edits_commands_and_commits_and_keeps_its_closing_reply(work):
    reported = "> Applied edit to kiln.py  \n> Commit 455487e fix: Cool the kiln  \n> Running pytest  "
    turn = work(f"# aider chat started at 2026-03-04 10:05:00\n\n#### Go.  \n\nCooled it.\n\n{reported}\n")

    assert (turn.changed, [run.command for run in turn.runs]) == (["kiln.py"], ["pytest"])
    assert turn.commits == [{"hash": "455487e", "subject": "fix: Cool the kiln"}]
    assert turn.outcome["text"] == "Cooled it."


def test_copilot_chat_names_commands_and_files_without_their_results(work):
    turn = work(
        "ana: Go.\n\nGitHub Copilot: Ok.\n\nRan terminal command: pytest\n\nCreated [](file:///c%3A/kiln.py)\n\nDone."
    )

    assert [(run.command, run.passed, run.failed) for run in turn.runs] == [("pytest", False, False)]
    assert (turn.changed, turn.outcome["text"]) == (["c:/kiln.py"], "Done.")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (
            "TodoWrite",
            {"todos": [{"content": "Fire", "status": "completed"}, {"content": "Glaze", "status": "pending"}]},
        ),
        ("update_plan", {"plan": [{"step": "Fire", "status": "completed"}, {"step": "Glaze", "status": "pending"}]}),
        ("update_todo", {"todos": "- [x] Fire\n- [ ] Glaze"}),
        ("TaskCreate", {"subject": "Glaze"}),
    ],
)
def test_open_todos_and_commits_are_kept(name, arguments, work):
    steps = [(name, arguments, "ok", False), ("Bash", {"command": "git commit -am Cool"}, "[main 455487e] Cool", False)]
    turn = work(jsonl(*said("Go."), *({"role": role, "content": content} for role, content in anthropic(steps))))

    assert (turn.todos, turn.commits) == (["Glaze"], [{"hash": "455487e", "subject": "Cool"}])
    assert turn.runs[0].passed


def steps_log(*steps, **more):
    turns = [("user", "Go."), *anthropic(steps)]
    return jsonl(*(claude(n, *message) | more for n, message in enumerate(turns, 1)))


@pytest.mark.parametrize("command", ["pytest -k status", "env CI=1 pytest", "cargo test list", "gh pr view 7"])
def test_an_exit_code_is_believed_whatever_the_command_looks_like(command, work):
    (run,) = work(steps_log(("Bash", {"command": command}, f"Exit code 1\n{OUTPUT}", True))).runs

    assert run.failed and ERROR in run.errors


def test_a_search_that_exits_with_1_has_failed_but_the_text_that_it_showed_is_no_error(work):
    (run,) = work(steps_log(("Bash", {"command": "cat a.py; grep x b.py"}, f"Exit code 1\n{OUTPUT}", True))).runs

    assert (run.failed, run.errors) == (True, [])


def test_a_wrong_flag_is_the_error_and_the_usage_after_it_is_not(work):
    output = "Exit code 1\nunknown flag: --wide\n\nUsage: gh pr diff\n" + "".join(f"  --flag{n}\n" for n in range(9))

    assert work(steps_log(("Bash", {"command": "gh pr diff --wide"}, output, True))).runs[0].errors == [
        "unknown flag: --wide"
    ]


def test_a_call_of_any_tool_failed_passed_or_was_stopped(work):
    turn = work(
        steps_log(
            ("mcp__tracker__file", {"parent": "K-1"}, "parent must be a UUID", True),
            ("mcp__tracker__file", {"parent": "0b1e"}, "Filed.", False),
            ("Edit", {"file_path": PATH}, "The user doesn't want to proceed with this tool use.", True),
            ("Bash", {"command": "make"}, "Exit code 137\n[Request interrupted by user for tool use]", True),
            ("Grep", {"pattern": "x"}, "<tool_use_error>Sibling tool call errored</tool_use_error>", True),
        )
    )

    assert [(run.failed, run.passed, run.stopped, run.errors) for run in turn.calls] == [
        (True, False, "", ["parent must be a UUID"]),
        (False, True, "", []),
        (False, False, "user", []),
        (False, False, "user", []),
        (False, False, "agent", []),
    ]
    assert not turn.changed


def test_a_command_is_stored_whole_with_the_folder_in_which_it_began(work):
    command = "export GLAZE=test && cd db && make load"
    turn = work(
        steps_log(("Bash", {"command": command, "workdir": "web"}, "", False), ("Bash", {"command": "ls"}, "", False))
    )

    assert [(run.command, run.call.get("folder")) for run in turn.runs] == [(command, "web"), ("ls", None)]


@pytest.mark.parametrize(("entrypoint", "scripted"), [("cli", None), ("sdk-cli", True), ("sdk-py", True)])
def test_a_chat_that_a_script_started_is_marked(entrypoint, scripted, work):
    turn = work(steps_log(("Bash", {"command": "ls"}, "", False), entrypoint=entrypoint))

    assert {message.get("scripted") for message in turn.messages} == {scripted}


def test_secrets_in_paths_and_to_dos_are_redacted(memctl, workspace, tmp_path):
    token = "ghp_" + "a1B2c3" * 6
    log = AgentLog(tmp_path).ask("rotate it").edit(f"keys/{token}.txt").plan([], [f"Revoke {token}"])
    memctl("consolidate", "--no-llm", log.path)
    kept = [
        line for one in records(workspace, "transcripts") for key in ("paths", "todos") for line in one.get(key, [])
    ]
    assert kept == ["keys/[REDACTED].txt", "Revoke [REDACTED]"]
