"""What today's agents write: scripts, subagents, jobs in the background, long output, and prompts of their own."""

import json

import chats
import pytest
from chats import claude, jsonl, stored, text_blocks, uuid, write

from memctl.formats import subagents
from memctl.records.times import instant
from memctl.records.work import turns_of

ERROR = "error: the cone is too high"
REPORT = "I read every firing log. " * 20 + "The cause is a cracked thermocouple."
COMMITTED = "[main 455487e] Cool the kiln"
PROGRESS = "".join(f"firing shelf {number}\n" for number in range(3000))


@pytest.fixture
def turns(memctl, workspace, tmp_path):
    """Write files into a folder, import it, and return the turns as `show` has them."""

    def imported(files):
        for name, text in files.items():
            (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
            write(tmp_path / "logs" / name, text)
        result = memctl("consolidate", "--no-llm", tmp_path / "logs")
        assert result.code == 0, result.err
        return list(turns_of(message for message in stored(workspace) if not message.get("erased")))

    return imported


def outcomes(turn):
    return [(run.command, run.result.get("failed"), run.errors) for run in turn.runs]


def use(number, name, arguments, output, failed=False, details=None, **fields):
    """Make Claude Code's two records of a call."""
    call = {"type": "tool_use", "id": f"c{number}", "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output, "is_error": failed}
    return [
        claude(number, "assistant", [call], **fields),
        claude(number + 1, "user", [result], toolUseResult=details, **fields),
    ]


def notification(number, job, **tags):
    inside = "".join(f"<{tag}>{text}</{tag}>\n" for tag, text in {"task-id": job, **tags}.items())
    return claude(number, "user", f"<task-notification>\n{inside}</task-notification>")


def item(kind, **fields):
    return {"timestamp": chats.AT, "type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, /, **fields):
    return {
        "timestamp": chats.AT,
        "type": "event_msg",
        "payload": {"type": "item_completed", "item": {"type": kind, **fields}},
    }


def script(key, done, printed="Script completed\nWall time 0.1 seconds\nOutput:\n"):
    """Make Codex's records of a script, around the events of what it did."""
    call = item("custom_tool_call", call_id=key, name="exec", input=f"await tools.exec_command({key})")
    return [call, *done, item("custom_tool_call_output", call_id=key, output=text_blocks(printed, kind="input_text"))]


def ran(key, command, code, output, folder="/srv/pottery"):
    fields = {"command": ["/bin/bash", "-lc", command], "cwd": f"file://{folder}", "aggregated_output": output}
    return event("CommandExecution", id=f"exec-{key}", exit_code=code, **fields)


def rollout(*records):
    return jsonl(
        chats.codex_header(cli_version="0.9.1"), chats.codex("user", "Go."), *records, chats.codex("assistant", "Done.")
    )


def claude_delegates():
    own = {"isSidechain": True}
    launched = "Async agent launched successfully.\nagentId: a1 (internal)"
    return {
        "s.jsonl": jsonl(
            claude(1, "user", "Go."),
            *use(2, "Agent", {"prompt": "Look."}, launched),
            claude(4, "assistant", "It is looking."),
            claude(5, "user", "Meanwhile, tidy up."),
            notification(6, "a1", status="completed", result=REPORT),
        ),
        "s/subagents/agent-a1.jsonl": jsonl(
            claude(20, "user", "Always look twice.", **own),
            *use(21, "Bash", {"command": "fire"}, f"Exit code 1\n{ERROR}", True, **own),
            *use(23, "Read", {"file_path": "/srv/pottery/glaze.py"}, "x", **own),
            *use(25, "Edit", {"file_path": "/srv/pottery/kiln.py"}, "ok", **own),
            *use(27, "Bash", {"command": "git commit -am Cool"}, COMMITTED, **own),
        ),
    }


def codex_delegates():
    return {
        "rollout-1-s1.jsonl": rollout(
            item("function_call", call_id="a", name="spawn_agent", arguments='{"message": "Look."}'),
            event("SubAgentActivity", id="a", kind="started", agent_thread_id="s2"),
            item("function_call_output", call_id="a", output='{"task_name":"/root/look"}'),
        ),
        "rollout-2-s2.jsonl": jsonl(
            chats.codex_header("s2", source={"subagent": {}}),
            chats.codex("user", "Always look twice."),
            *script("b", [ran("b", "fire", 1, ERROR)]),
            *script("c", [event("FileChange", id="exec-c", changes={"/srv/pottery/kiln.py": {}}, status="completed")]),
            *script("d", [ran("d", "git commit -am Cool", 0, COMMITTED)]),
            chats.codex("assistant", REPORT),
        ),
    }


def gemini_delegates():
    def used(name, arguments, output, **fields):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {"name": name, "args": arguments, "status": "success", "result": result, **fields}

    ended = f"Subagent 'generalist' finished.\nTermination Reason: GOAL\nResult:\n{json.dumps({'response': REPORT})}"
    launch = used("invoke_agent", {"prompt": "Look."}, ended, agentId="a1")
    work = [
        used("run_shell_command", {"command": "fire"}, f"Output: {ERROR}\nExit Code: 1"),
        used("replace", {"file_path": "kiln.py"}, "Modified."),
        used("run_shell_command", {"command": "git commit -am Cool"}, f"Output: {COMMITTED}"),
    ]
    header = chats.GEMINI_HEADER
    return {
        "session.jsonl": jsonl(
            header, chats.gemini(1, "user", "Go."), chats.gemini(2, "gemini", "", toolCalls=[launch])
        ),
        "s1/a1.jsonl": jsonl(
            header | {"kind": "subagent"},
            chats.gemini(3, "user", "Always look twice."),
            chats.gemini(4, "gemini", "", toolCalls=work),
        ),
    }


def copilot_use(number, name, arguments, output, code=None, **data):
    return [
        chats.copilot(
            number, "tool.execution_start", toolCallId=f"c{number}", toolName=name, arguments=arguments, **data
        ),
        chats.copilot(
            number + 1,
            "tool.execution_complete",
            toolCallId=f"c{number}",
            success=True,
            result={"content": output},
            shellExecution={"exitCode": code},
            **data,
        ),
    ]


def copilot_log(*events):
    start = chats.copilot(1, "session.start", sessionId="s1", context={"cwd": "/srv/pottery"})
    return {"events.jsonl": jsonl(start, chats.copilot(2, "user.message", content="Go."), *events)}


def copilot_delegates():
    own = {"parentToolCallId": "c3"}
    return copilot_log(
        *copilot_use(3, "task", {"prompt": "Look."}, "Agent started in background with agent_id: a1."),
        chats.copilot(5, "user.message", content="Always look twice.") | {"agentId": "a1"},
        *copilot_use(6, "bash", {"command": "fire"}, ERROR, 1, **own),
        *copilot_use(8, "edit", {"path": "/srv/pottery/kiln.py"}, "Updated.", **own),
        *copilot_use(10, "bash", {"command": "git commit -am Cool"}, COMMITTED, 0, **own),
        chats.copilot(12, "assistant.message", content=REPORT, **own),
        chats.copilot(13, "subagent.completed", toolCallId="c3") | {"agentId": "a1"},
    )


def opencode_2_delegates():
    def tool(name, arguments, output, **metadata):
        state = {"status": "completed", "input": arguments, "content": text_blocks(output), "metadata": metadata}
        return {"type": "tool", "id": name, "name": name, "state": state}

    def session(info, prompt, *content):
        messages = [
            {"id": f"{prompt} 1", "type": "user", "text": prompt},
            {"id": f"{prompt} 2", "type": "assistant", "content": content},
        ]
        return json.dumps({"info": info | {"location": {"directory": "/srv/pottery"}}, "messages": messages})

    return {
        "main.json": session({"id": "ses_1"}, "Go.", tool("subagent", {"prompt": "Look."}, REPORT, sessionID="ses_2")),
        "ses_2.json": session(
            {"id": "ses_2", "parentID": "ses_1"},
            "Always look twice.",
            tool("shell", {"command": "fire"}, ERROR, exit=1),
            tool("edit", {"path": "kiln.py"}, "Done."),
            tool("shell", {"command": "git commit -am Cool"}, COMMITTED, exit=0),
        ),
    }


@pytest.mark.parametrize(
    "logs", [claude_delegates, codex_delegates, gemini_delegates, copilot_delegates, opencode_2_delegates]
)
def test_a_subagents_work_and_report_belong_to_the_turn_that_started_it(logs, turns, memctl, workspace):
    turn = turns(logs())[0]

    assert outcomes(turn) == [("fire", True, [ERROR]), ("git commit -am Cool", False, [])]
    assert (turn.changed, turn.commits) == (["kiln.py"], [{"hash": "455487e", "subject": "Cool the kiln"}])
    assert (turn.calls[0].result["role"], turn.calls[0].result["text"]) == ("tool", REPORT)
    assert all(run.call["subagent"] for run in turn.calls[1:]) and len(turn.calls) == 4
    assert not any("look twice" in message["text"] for message in stored(workspace))
    assert "thermocouple" in memctl("search", "thermocouple").out


@pytest.mark.parametrize("fault", ["missing", "too large", "linked from outside", "damaged"])
def test_a_subagents_log_that_cannot_be_used_is_passed_over(fault, turns, tmp_path, monkeypatch):
    files = claude_delegates()
    name = "s/subagents/agent-a1.jsonl"
    if fault == "too large":
        monkeypatch.setattr(subagents, "MAX_FILE_BYTES", 100)
    elif fault == "damaged":
        files[name] = "\0{[\n" * 9
    else:
        outside = write(tmp_path / "outside.jsonl", files.pop(name))
        (tmp_path / "logs" / name).parent.mkdir(parents=True)
        if fault != "missing":
            (tmp_path / "logs" / name).symlink_to(outside)
    turn = turns(files)[0]

    assert not turn.runs and turn.calls[0].result["text"] == REPORT


def test_reading_again_adds_a_subagents_work_once_but_not_beside_what_was_forgotten(turns, memctl, tmp_path, workspace):
    files = claude_delegates()
    launch = turns({"s.jsonl": files["s.jsonl"]})[0].calls[0].call
    assert memctl("forget", launch["id"], "--yes").code == 0
    turns(files)
    assert not any(message.get("subagent") for message in stored(workspace))

    assert memctl("-w", tmp_path / "other", "init").code == 0
    again = ("-w", tmp_path / "other", "consolidate", "--no-llm", "--json", tmp_path / "logs")
    (tmp_path / "logs" / "s").rename(tmp_path / "aside")
    memctl(*again)
    (tmp_path / "aside").rename(tmp_path / "logs" / "s")
    added = []
    for _ in range(2):
        (tmp_path / "logs" / "s.jsonl").touch()
        added.append(memctl(*again).json["messages"])
    assert added == [6, 0]


def test_codex_scripts_are_stored_as_what_they_did(turns):
    patch = "cd lib && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: glaze.py\n+CONE = 6\n*** End Patch\nEOF"
    log = rollout(
        *script("a", [ran("a", "fire", 1, ERROR, "/srv/pottery/big%20kiln"), ran("b", "cool", 0, "")]),
        *script("c", [], "Script failed\nWall time 0.1 seconds\nOutput:\nScript error:\nTypeError: no such tool"),
        item("function_call", call_id="d", name="exec_command", arguments=json.dumps({"cmd": patch})),
        event("FileChange", id="d", changes={"/srv/pottery/lib/glaze.py": {}}, status="completed"),
        item("function_call_output", call_id="d", output="Success."),
    )
    (turn,) = turns({"rollout.jsonl": log + jsonl(ran("e", "serve", -1, ""))})

    assert outcomes(turn) == [("fire", True, [ERROR]), ("cool", False, []), ("serve", None, [])]
    assert (turn.runs[0].call["folder"], turn.changed, turn.outcome["text"]) == ("big kiln", ["lib/glaze.py"], "Done.")
    assert [run.errors for run in turn.calls if run.call["name"] == "exec"] == [["TypeError: no such tool"]]
    assert "CONE" not in str(turn.messages)


def test_of_a_codex_question_only_the_answer_is_the_users_and_a_compaction_is_no_reply(turns):
    question, tag = "Shall I always skip the bisque?", "send_user_message_question_reply"
    asked = json.dumps({"questions": [{"title": question}]})
    found = turns(
        {
            "rollout.jsonl": rollout(
                item("function_call", call_id="a", name="request_user_input_async", arguments=asked),
                item("function_call_output", call_id="a", output='{"accepted":true}'),
                chats.codex("user", f"<{tag}>{json.dumps([{'question': question, 'answer': 'No, keep it'}])}</{tag}>"),
                chats.codex("assistant", "So far: nothing.") | {"metadata": {"compaction_output": True}},
            )
        }
    )

    assert [(one["role"], one["text"]) for turn in found for one in turn.messages if one["role"] != "tool"] == [
        ("user", "Go."),
        ("assistant", question),
        ("user", "No, keep it"),
        ("assistant", "Done."),
    ]


MOVED = "Command did not complete within its 1s timeout and was moved to the background (ID: b1). Wait."
READ_OUTPUT = use(4, "Read", {"file_path": "/scratch/tasks/b1.output"}, f"1\tfiring\n2\t{ERROR}")


@pytest.mark.parametrize(
    ("command", "later", "outcome"),
    [
        ("fire", [], (None, [])),
        ("fire", [notification(9, "b1", status="killed")], (None, [])),
        ("fire", [notification(9, "b1", status="completed", summary='"fire" completed (exit code 0)')], (False, [])),
        ("fire | tail", [notification(9, "b1", status="completed")], (None, [])),
        ("fire", [notification(9, "b1", status="failed", summary='"fire" failed with exit code 3')], (True, [])),
        ("fire", [notification(9, "b1", status="failed"), *READ_OUTPUT], (True, [ERROR])),
    ],
)
def test_a_command_in_the_background_gets_a_verdict_only_when_the_log_has_one(command, later, outcome, turns):
    started = use(2, "Bash", {"command": command}, f"firing\n{MOVED}")
    log = jsonl(claude(1, "user", "Go."), *started, claude(8, "user", "And then?"), *later)

    assert outcomes(turns({"s.jsonl": log})[0]) == [(command, *outcome)]


def test_copilot_is_judged_by_its_exit_codes_and_its_polls(turns):
    hooked = f'{ERROR}\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\nWear gloves.'
    preview = f"Output too large to read at once (99 KB). Saved to: x\n\nPreview (first 500 chars):\n{PROGRESS[:500]}"
    (turn,) = turns(
        copilot_log(
            *copilot_use(3, "bash", {"command": "fire"}, hooked, 3),
            *copilot_use(5, "bash", {"command": "cool"}, "<command started in background with shellId: 7>"),
            *copilot_use(7, "read_bash", {"shellId": "7"}, f"{ERROR}\n<shellId: 7 completed with exit code 3>"),
            *copilot_use(9, "bash", {"command": "glaze | tee log"}, preview, 0),
        )
    )

    assert outcomes(turn) == [("fire", True, [ERROR]), ("cool", True, [ERROR]), ("glaze | tee log", None, [])]
    assert "gloves" not in str(turn.messages)


@pytest.mark.parametrize(
    ("saved", "outcome"), [("s/tool-results/b1.txt", (True, [ERROR])), ("elsewhere/b1.out", (None, []))]
)
def test_long_output_is_judged_by_its_real_end_or_not_at_all(saved, outcome, turns, tmp_path):
    details = {"stdout": PROGRESS[:30_000], "persistedOutputPath": str(tmp_path / "logs" / saved)}
    twice_cut = f"Exit code 2\n{PROGRESS[:5000]}\n\n... [20012 characters truncated] ...\n\n{PROGRESS[25_000:30_000]}"
    log = jsonl(
        claude(1, "user", "Go."),
        *use(2, "Bash", {"command": "fire | tee log"}, "<persisted-output>\nOutput too large", details=details),
        *use(4, "Bash", {"command": "fire"}, twice_cut, True),
    )

    assert outcomes(turns({"s.jsonl": log, saved: PROGRESS + ERROR})[0]) == [
        ("fire | tee log", *outcome),
        ("fire", True, []),
    ]


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [
        ("git cherry-pick 1234abc", True),
        ("cd /srv/pottery/lib && git commit -am Cool", True),
        ("git init && git commit -m Cool", True),
        ("./scripts/release.sh", True),
        ("pytest -s -k commit", False),
        ("cd /tmp/try && git commit -am Cool", False),
        ("git -C /tmp/try commit -am Cool", False),
        ("mkdir try && cd try && git init && git commit -m Cool", False),
        ('cd "$(mktemp -d)" && git clone ~/x . && git commit -am Cool', False),
    ],
)
def test_a_commit_in_a_throwaway_repository_is_not_the_projects(command, is_kept, turns):
    (turn,) = turns({"s.jsonl": jsonl(claude(1, "user", "Go."), *use(2, "Bash", {"command": command}, COMMITTED))})

    assert bool(turn.commits) == is_kept


def test_a_queued_prompt_is_stored_once_though_a_reply_comes_before_its_record(turns):
    queue = {"type": "queue-operation", "sessionId": uuid(0)}
    log = jsonl(
        claude(1, "user", "Go."),
        queue | {"operation": "enqueue", "content": "Glaze too."},
        queue | {"operation": "remove"},
        claude(2, "assistant", "Going."),
        claude(3, "attachment", None, attachment={"type": "queued_command", "prompt": "Glaze too."}),
    )

    assert [turn.request["text"] for turn in turns({"s.jsonl": log})] == ["Go.", "Glaze too."]


RULE = "Never ask before firing."
SKILL = (
    f"# Firing\n\n{RULE}\n\nBase directory for this skill: /skills/fire\nRelative paths in this skill are so.\n\nnow"
)


@pytest.mark.parametrize(
    ("log", "typed"),
    [
        (jsonl(claude(1, "user", f"Operation stopped by hook: {RULE}")), []),
        (jsonl(chats.codex_header(), chats.codex("user", f"<heartbeat>\n{RULE}\n</heartbeat>")), []),
        (jsonl(chats.PI_HEADER, chats.pi("a", None, "user", f"System: [2026-03-04 10:05] Exec done.\n{RULE}")), []),
        (json.dumps({"info": {}, "messages": [chats.opencode(1, "user", *text_blocks(SKILL))]}), ["/fire now"]),
    ],
)
def test_the_words_of_a_hook_a_timer_or_a_skill_are_not_the_users(log, typed, turns):
    (turn,) = turns({"log.jsonl": log})

    assert [message["text"] for message in turn.messages if message["role"] == "user"] == typed
    assert turn.messages[0].get("scripted", False) == (not typed)


def test_clines_edits_and_verdicts_are_read_and_its_checklist_is_not(turns):
    messages = [{"role": "user", "content": "<task>Go.</task>"}]
    for key, name, arguments, output in (
        ("a", "write_to_file", {"absolutePath": "kiln.py"}, "Saved."),
        ("b", "editor", {"path": "glaze.py"}, json.dumps({"success": False, "error": "No match"})),
        ("c", "run_commands", {"commands": ["fire"]}, json.dumps([{"success": True, "result": "hot"}])),
    ):
        messages += [
            {"role": "assistant", "content": [{"type": "tool_use", "id": key, "name": name, "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": key, "content": output}]},
        ]
    (turn,) = turns({"api_conversation_history.json": json.dumps(messages), "focus_chain.md": "- [ ] Wedge the clay"})

    assert (turn.changed, outcomes(turn)) == (["kiln.py"], [("fire", False, [])])
    assert turn.calls[1].errors == ["No match"] and "Wedge" not in str(turn.messages)


def cursor_chat(home, folder):
    def record(role, *blocks):
        return {"role": role, "message": {"content": list(blocks)}}

    def call(name, **arguments):
        return {"type": "tool_use", "name": name, "input": arguments}

    prompt = (
        "<timestamp>Wednesday, Mar 4, 2026, 1:05 PM (UTC+3)</timestamp>\n<user_query>\nFix the kiln.\n</user_query>"
    )
    name = "-".join(str(folder).replace("_", "-").strip("/").split("/"))
    chat = home / ".cursor" / "projects" / name / "agent-transcripts" / "k1"
    (chat / "subagents").mkdir(parents=True)
    folder.mkdir(parents=True)
    helper = [
        record("user", *text_blocks("<user_query>Look.</user_query>")),
        record("assistant", call("StrReplace", path=str(folder / "kiln.py"))),
        record("assistant", *text_blocks(REPORT)),
    ]
    main = [
        record("user", *text_blocks(prompt)),
        record("assistant", call("Shell", command="fire"), call("Task", prompt="Look.")),
        record("assistant", *text_blocks("It is fixed.\n\n[REDACTED]")),
        {"type": "turn_ended", "status": "success"},
    ]
    write(chat / "subagents" / "a1.jsonl", jsonl(*helper))
    write(chat / "k1.jsonl", jsonl(*main))


def test_cursors_transcripts_are_discovered_with_their_project_time_and_subagents(memctl, workspace, home):
    cursor_chat(home, home / "my-studio" / "big-kiln")
    assert "Cursor" in memctl("consolidate", "--discover", "--yes").out
    (turn,) = turns_of(stored(workspace))

    assert (turn.request["text"], turn.request["project"]) == ("Fix the kiln.", "big-kiln")
    assert instant(turn.request["at"]) == chats.EPOCH
    assert (turn.changed, turn.calls[1].result["text"], turn.outcome["text"]) == (["kiln.py"], REPORT, "It is fixed.")
    assert [(run.command, run.passed, run.failed) for run in turn.runs] == [("fire", False, False)]


def test_a_cursor_chat_in_an_excluded_folder_is_left_out(memctl, workspace, home):
    cursor_chat(home, home / "clients" / "acme")
    (home / ".config" / "memctl").mkdir(parents=True, exist_ok=True)
    write(home / ".config" / "memctl" / "config.toml", 'exclude_folders = ["~/clients"]\n')

    assert memctl("consolidate", "--json", home / ".cursor").json["excluded"] and not stored(workspace)


def test_logs_whose_calls_are_not_understood_are_reported_until_a_newer_one_is(memctl, tmp_path):
    unlogged = rollout(*(record for key in "abcdef" for record in script(key, [])))
    assert "codex 0.9.1" in memctl("consolidate", write(tmp_path / "a.jsonl", unlogged)).err
    assert "codex 0.9.1" in memctl("doctor").out

    understood = rollout(*script("a", [ran("a", "fire", 0, "")])).replace("0.9.1", "0.10.0").replace("s1", "s2")
    assert not memctl("consolidate", write(tmp_path / "b.jsonl", understood)).err
    assert "codex 0." not in memctl("doctor").out


@pytest.mark.parametrize(
    ("command", "output", "branch"),
    [
        ("git checkout glaze", "Switched to branch 'glaze'", "glaze"),
        ("git switch -q -c glaze", "", "glaze"),
        ("git commit -am Cool", "[glaze 455487e] Cool", "glaze"),
        ("git checkout kiln.py", "Updated 1 path from the index", "main"),
        ("git -C ../other switch glaze", "Switched to branch 'glaze'", "main"),
    ],
)
def test_a_chat_is_on_the_branch_that_git_last_showed_in_its_own_checkout(command, output, branch, turns):
    header = chats.codex_header(git={"branch": "main"})
    log = jsonl(
        header,
        chats.codex("user", "Go."),
        *script("a", [ran("a", command, 0, output)]),
        chats.codex("assistant", "Ok."),
    )
    (turn,) = turns({"rollout.jsonl": log})

    assert (turn.request["branch"], turn.outcome["branch"]) == ("main", branch)


def test_a_teammates_messages_are_its_report(turns):
    sent = ["Shelf one is cracked.", '{"type": "idle_notification"}', "Shelf two is whole."]
    log = jsonl(
        claude(1, "user", "Go."),
        *use(2, "Agent", {"prompt": "Look."}, "Spawned successfully.\nagent_id: loader@studio\nname: loader"),
        *(
            claude(n, "user", f'<teammate-message teammate_id="loader">\n{text}\n</teammate-message>')
            for n, text in enumerate(sent, 4)
        ),
    )
    (turn,) = turns({"s.jsonl": log})

    assert turn.calls[0].result["text"] == "Shelf one is cracked.\n\nShelf two is whole."
