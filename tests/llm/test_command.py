"""The command back end, with small programs standing in for the agents' CLIs."""

import json
import os
import shlex
import sys

import pytest
from filelock import FileLock

from memctl.base.model_markup import INTERNAL_CALL
from memctl.llm import BadReply, Outage, TooLong, open_model

REPORT = """
named = [open(word).read() for word in sys.argv[1:] if word.endswith(".toml")]
print(json.dumps([sys.argv[1:], sys.stdin.read(), os.listdir(), os.environ["MEMCTL_INTERNAL"], named]))
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a Python program on the PATH and make a command line that names it the model."""

    def install(command, source):
        path = tmp_path / "bin" / shlex.split(command)[0]
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{source}")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{path.parent}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("MEMCTL_MODEL_COMMAND", command)
        return open_model(None)

    return install


def test_the_program_gets_a_marked_prompt_in_an_empty_folder_and_no_shell(program):
    model = program("agent '$HOME; ls' *", REPORT)

    arguments, prompt, files, internal, _ = json.loads(model.ask_text("Be brief.", "Héllo"))

    assert (arguments, files, internal) == (["$HOME; ls", "*"], [], "1")
    assert prompt == f"{INTERNAL_CALL}\n\nBe brief.\n\nHéllo\n"
    assert (model.spent["calls"], model.spent["cost"]) == (1, None)


@pytest.mark.parametrize(
    ("command", "flag"),
    [("claude", "--tools"), ("claude -p", "--tools"), ("codex exec", "--ephemeral"), ("llm", "-n")],
)
def test_a_bare_agent_gets_its_tools_turned_off(program, command, flag):
    assert flag in json.loads(program(command, REPORT).ask_text("a", "b"))[0]


def test_codex_is_run_with_no_mcp_server(program, home):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text('[mcp_servers.mail]\ncommand = "mail-server"\n')

    arguments = json.loads(program("codex", REPORT).ask_text("a", "b"))[0]

    assert {"mcp_servers.memctl.enabled=false", "mcp_servers.mail.enabled=false"} <= set(arguments)
    assert arguments[-1] == "-"


def test_a_model_that_starts_the_mcp_server_anyway_is_offered_no_tool(program, workspace):
    script = f"""
import asyncio, site
site.main()
from mcp import ClientSession, StdioServerParameters, stdio_client
async def tools():
    # The client passes on few of its variables.
    server = StdioServerParameters(command=sys.executable, args=["-m", "memctl", "-w", {str(workspace)!r}, "mcp"])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print("tools:", [tool.name for tool in (await session.list_tools()).tools])
asyncio.run(tools())
"""
    assert program("agent --model own", script).ask_text("a", "b") == "tools: []"


def test_gemini_gets_a_policy_that_denies_every_tool(program):
    [policy] = json.loads(program("gemini", REPORT).ask_text("a", "b"))[4]
    assert 'toolName = "*"\ndecision = "deny"' in policy


def test_a_fuller_command_is_left_as_written(program):
    assert json.loads(program("claude -p --model haiku", REPORT).ask_text("a", "b"))[0] == ["-p", "--model", "haiku"]


@pytest.mark.parametrize(
    ("source", "failure", "words"),
    [
        ("sys.exit(sys.stdin.read() + 'Please log in')", Outage, "code 1: Please log in$"),
        ("print('Prompt is too long'); sys.exit(1)", TooLong, "too long"),
        ("print('API Error: The safeguards flagged this.\\n\\nMessage ID: m1'); sys.exit(1)", BadReply, "flagged"),
        ("sys.exit('warning: old\\nERROR: It ran out of room in the window.\\ntokens used\\n0')", TooLong, "room"),
        ("sys.exit('ERROR: Incomplete response returned, reason: max_output_tokens')", TooLong, "Incomplete"),
        ("""sys.exit('ERROR: {\\n  "error": {\\n    "message": "No such model"\\n  }\\n}')""", Outage, "such model"),
        ("sys.exit('The input token count (20) exceeds the maximum (10).\\n  at run (a.js)\\n}')", TooLong, "count"),
        ("sys.exit(sys.stdin.read() + 'it broke')", Outage, "code 1: it broke$"),
        ("pass", BadReply, "empty"),
        ("while True: print('y' * 100_000)", TooLong, "more than"),
    ],
)
def test_a_program_that_fails_is_reported_without_the_prompt(program, source, failure, words):
    with pytest.raises(failure, match=words):
        program("agent", source).ask_text("a", "user: Error: the prompt is too long")


@pytest.mark.parametrize(
    ("notice", "advice"),
    [
        ("Usage limit reached. Try again at 15:00.", "limit has reset"),
        ("You've hit your weekly limit · resets 3pm", "limit has reset"),
        ("Not logged in · Please run /login", "log in"),
        ("[API Error: 503 Service Unavailable]", "later"),
        ('{"error": {"message": "no such model"}}', "by hand"),
        ("Error: connect ECONNREFUSED", "by hand"),
    ],
)
def test_an_error_printed_with_exit_0_is_no_reply(program, notice, advice):
    with pytest.raises(Outage) as failure:
        program("agent", f"print({notice!r})").ask_text("Summarise.", "tool: Error: the build failed")
    assert advice in failure.value.fix


@pytest.mark.parametrize(
    "summary", ["Unauthorized calls were fixed.", "Build error: no module.", "A module named x was overloaded."]
)
def test_a_summary_may_tell_of_errors(program, summary):
    chat = "user: I get 401 Unauthorized, and a build error: no module named x"
    assert program("agent", f"print({summary!r})").ask_text("Summarise.", chat) == summary


@pytest.mark.parametrize("command", ["claude", "claude -p --model haiku", "gemini", "my-wrapper"])
def test_no_program_gets_a_file_mention_and_quotes_come_back_as_they_were(program, tmp_path, command):
    said = '@~/notes/prod.env and (@/etc/hosts), 見て@"my file" or a@../b, says ana@example.com.'
    source = f"""
prompt = sys.stdin.read()
open({str(tmp_path / "seen")!r}, "w").write(prompt + os.environ["CLAUDE_CODE_DISABLE_ATTACHMENTS"])
print(json.dumps(prompt.splitlines()[-1:]))"""

    assert json.loads(program(command, source).ask_text("Quote it.", said)) == [said]
    seen = (tmp_path / "seen").read_text()
    assert (seen.count("@"), "ana@example.com" in seen) == ((0, False) if command == "gemini" else (1, True))


@pytest.mark.parametrize("command", ["gemini", "llm -m small"])
def test_a_reply_that_a_program_cut_off_in_silence_is_noticed(program, command):
    with pytest.raises(TooLong, match="cut off"):
        program(command, "print('The user decided not to')").ask_text("a", "b")
    closes = "print('- Ana rows\\n' + sys.stdin.read().split('with the line ')[1].splitlines()[0])"
    assert program(command, closes).ask_text("a", "b") == "- Ana rows"


def test_what_an_agent_adds_to_a_prompt_counts_against_the_caps(program):
    model = program("codex", "print('OK')")
    model.check()
    assert model.spent["tokens"] > 5000


def test_a_timeout_kills_the_programs_children_too(program, monkeypatch, tmp_path):
    held = tmp_path / "held"
    monkeypatch.setenv("MEMCTL_MODEL_TIMEOUT", "1")
    child = f"import fcntl; file = open({str(held)!r}, 'w'); fcntl.flock(file, fcntl.LOCK_EX)"

    with pytest.raises(Outage, match="did not answer"):
        program("agent", f"if not os.fork(): {child}\ntime.sleep(60)").ask_text("a", "b")

    assert held.exists()
    with FileLock(held, timeout=5) as lock:
        assert lock.is_locked
