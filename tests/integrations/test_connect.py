"""connect, against settings files in a scratch home."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from memctl.integrations.connect import connected_agents

THEIR_HOOK = {"matcher": "startup", "hooks": [{"type": "command", "command": "echo memctl hook"}]}
THEIR_SETTINGS = {"theme": "été", "hooks": {"SessionStart": [THEIR_HOOK]}, "mcpServers": {"other": {"command": "x"}}}
HOOK_FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


def put(name, content):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(name):
    return json.loads((Path.home() / name).read_bytes())


@pytest.mark.parametrize("agent", HOOK_FILES)
def test_connecting_and_removing_keeps_everything_else(memctl, workspace, agent):
    original = json.dumps(THEIR_SETTINGS, indent=4, ensure_ascii=False).replace("\n", "\r\n") + "\r\n"
    path = put(HOOK_FILES[agent], original)

    assert memctl("connect", agent).code == 0
    settings = read(HOOK_FILES[agent])
    assert len(settings["hooks"]) == {"claude": 9, "codex": 7, "gemini": 5}[agent]
    assert settings["hooks"]["SessionStart"][0] == THEIR_HOOK
    assert list(connected_agents(workspace)) == [agent]
    assert memctl("connect", agent, "--json").json["files"] == []

    assert memctl("connect", agent, "--remove").code == 0
    assert path.read_bytes() == original.encode()
    assert connected_agents(workspace) == {}


def test_copilot_gets_a_hooks_file_of_its_own_and_keeps_its_other_servers(memctl, workspace):
    original = json.dumps({"mcpServers": {"other": {"command": "x"}}}, indent=2) + "\n"
    servers = put(".copilot/mcp-config.json", original)

    assert memctl("connect", "copilot").code == 0
    hooks = read(".copilot/hooks/memctl.json")
    assert hooks["version"] == 1 and {"sessionStart", "preToolUse", "subagentStart", "agentStop"} < set(hooks["hooks"])
    assert read(".copilot/mcp-config.json")["mcpServers"]["memctl"]["tools"] == ["*"]
    assert list(connected_agents(workspace)) == ["copilot"]
    assert memctl("connect", "copilot", "--json").json["files"] == []

    assert memctl("connect", "copilot", "--remove").code == 0
    assert servers.read_text() == original and not (Path.home() / ".copilot/hooks/memctl.json").exists()


def test_a_hook_whose_python_is_gone_does_not_make_copilot_deny_the_call(memctl):
    memctl("connect", "copilot")
    command = read(".copilot/hooks/memctl.json")["hooks"]["preToolUse"][0]["bash"]
    assert sys.executable in command
    assert subprocess.run(["sh", "-c", command.replace(sys.executable, "/gone/python")]).returncode == 0


def test_each_agent_gets_its_own_events_units_and_server_file(memctl, workspace):
    for agent in HOOK_FILES:
        memctl("connect", agent)

    assert read(".claude/settings.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["timeout"] == 15
    assert read(".gemini/settings.json")["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] == 15_000
    servers = [
        read(".claude.json")["mcpServers"],
        read(".gemini/settings.json")["mcpServers"],
        tomllib.loads((Path.home() / ".codex/config.toml").read_text())["mcp_servers"],
    ]
    assert [server["memctl"]["args"][-5:] for server in servers] == [
        ["-w", str(workspace), "mcp", "--project", "."]
    ] * 3


@pytest.mark.parametrize(
    "servers",
    [
        "",
        '[mcp_servers.a]\ncommand = "x"\n\n[tui]\nanimations = false\n',
        '[mcp_servers.a]\ncommand = "x"\n[tui]\nanimations = false\n[mcp_servers.b]\ncommand = "y"',
        'mcp_servers.a.command = "x"\nprofile = "p"\n',
    ],
)
def test_codex_keeps_the_comments_in_its_config(memctl, workspace, servers):
    original = '# mine\nmodel = "m"  # why\n' + servers
    path = put(".codex/config.toml", original)

    memctl("connect", "codex")
    connected, before = tomllib.loads(path.read_text()), tomllib.loads(original)
    assert set(connected["mcp_servers"].pop("memctl")) == {"command", "args"}
    assert connected == {"mcp_servers": {}} | before
    memctl("connect", "codex", "--remove")

    assert path.read_text().split() == original.split()


def test_toml_that_cannot_be_edited_safely_is_refused(memctl, workspace):
    path = put(".codex/config.toml", 'mcp_servers = {a = {command = "x"}}')
    assert "[mcp_servers.NAME]" in memctl("connect", "codex").err
    assert list(path.parent.iterdir()) == [path]


def test_what_the_user_added_to_our_server_stays(memctl, workspace):
    path = put(".codex/config.toml", '[mcp_servers.memctl]\ncommand = "old"\n[mcp_servers.memctl.env]\nA = "1"\n')

    memctl("connect", "codex")

    server = tomllib.loads(path.read_text())["mcp_servers"]["memctl"]
    assert (server["command"], server["args"][-3], server["env"]) == (sys.executable, "mcp", {"A": "1"})


def test_a_dry_run_writes_nothing(memctl, workspace):
    assert len(memctl("connect", "claude", "--dry-run", "--json").json["files"]) == 2
    assert not list(Path.home().glob(".claude*"))


@pytest.mark.parametrize("content", ["// mine\n{}", "[]", '{"mcpServers": []}', b"\xff\xfe{\x00}\x00"])
def test_a_file_that_cannot_be_read_stops_every_write(memctl, workspace, content):
    path = put(".claude.json", content)
    before = path.read_bytes()

    result = memctl("connect", "claude")

    assert (result.code, str(path) in result.err) == (1, True)
    assert path.read_bytes() == before
    assert not (Path.home() / ".claude").exists()


def test_a_linked_private_file_stays_linked_and_private(memctl, workspace):
    target = put("dotfiles/claude.json", b"\xef\xbb\xbf{}")
    target.chmod(0o600)
    (Path.home() / ".claude.json").symlink_to(target)

    memctl("connect", "claude")

    assert "memctl" in read("dotfiles/claude.json")["mcpServers"]
    assert target.stat().st_mode & 0o777 == 0o600


def test_an_agents_own_folder_variable_is_followed(memctl, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "elsewhere"))
    memctl("connect", "claude")
    assert {path.name for path in (tmp_path / "elsewhere").iterdir()} == {".claude.json", "settings.json"}


def test_a_hook_whose_program_has_moved_is_reported_and_replaced(memctl, workspace):
    memctl("connect", "claude")
    path = Path.home() / HOOK_FILES["claude"]
    path.write_text(path.read_text().replace(sys.executable, "/gone/python"))
    assert "/gone/python" in connected_agents(workspace)["claude"]

    memctl("connect", "claude")

    assert connected_agents(workspace) == {"claude": None}
    assert len(read(HOOK_FILES["claude"])["hooks"]["Stop"]) == 1


def test_the_hook_command_survives_a_shell_and_ignores_the_projects_python_files(memctl, tmp_path):
    root = tmp_path / "it's $HOME 100%"
    memctl("-w", str(root), "init")
    memctl("-w", str(root), "remember", "Deploys are frozen on Fridays")
    command = memctl("-w", str(root), "connect", "claude", "--json").json["hook"]
    (tmp_path / "json.py").write_text("raise SystemExit(2)")

    event = '{"hook_event_name": "SessionStart"}'
    run = subprocess.run(command, shell=True, cwd=tmp_path, input=event, capture_output=True, text=True)

    assert str(root) in shlex.split(command)
    assert (run.returncode, "frozen on Fridays" in run.stdout) == (0, True)


def test_doctor_says_when_the_agent_has_all_hooks_off(memctl, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"disableAllHooks": true}')
    memctl("connect", "claude")
    result = memctl("doctor", "--no-llm")
    assert result.code == 1 and "disableAllHooks" in result.out


def test_claude_code_does_not_wait_for_a_turn_to_be_stored(memctl):
    memctl("connect", "claude")
    settings = read(".claude/settings.json")
    assert "async" not in settings["hooks"].pop("SessionEnd")[0]["hooks"][0]
    assert settings["hooks"]["Stop"][0]["hooks"][0].pop("async") is True


def test_doctor_knows_that_codex_skips_a_hook_that_is_not_trusted(memctl):
    memctl("connect", "codex")
    assert "run /hooks" in memctl("doctor", "--no-llm").out

    folder = Path.home() / ".codex"
    with (folder / "config.toml").open("a") as config:
        for event in [re.sub(r"\B(?=[A-Z])", "_", name).lower() for name in read(".codex/hooks.json")["hooks"]]:
            config.write(f'\n[hooks.state."{folder}/hooks.json:{event}:0:0"]\ntrusted_hash = "sha256:0"\n')
    assert memctl("doctor", "--no-llm").code == 0
