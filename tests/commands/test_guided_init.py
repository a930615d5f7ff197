"""`init` on a terminal. The tests answer its questions in order, and stand in for `claude` and `crontab`."""

import shutil
from pathlib import Path

import pytest
import typer
from agent_log import AgentLog
from conftest import git, run_memctl

from memctl.cli import output
from memctl.workspace.settings import load_user_config


@pytest.fixture
def machine(home, tmp_path, monkeypatch):
    """A home with three chats of Claude Code in one repository, which is the current folder."""
    (tools := tmp_path / "bin").mkdir()
    table = tmp_path / "table"
    scripts = {
        "claude": f"cat >> '{tmp_path}/sent'; echo OK",
        "crontab": f"""if [ "$1" = -l ]; then cat '{table}' 2>/dev/null; else cp "$1" '{table}'; fi; exit 0""",
    }
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    for name in ("git", "cat", "cp"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    git(tmp_path, "init", "--quiet", "kiln")
    monkeypatch.chdir(tmp_path / "kiln")
    (logs := home / ".claude/projects/kiln").mkdir(parents=True)
    for day, task in enumerate(("price the firings by shelf", "add a waiting list for slots", "fix the calendar zone")):
        log = AgentLog(logs, days_ago=day + 1)
        log.cwd = str(Path.cwd())
        log.ask(task).run("gh pr diff --stat", "unknown flag: --stat", failed=True).run(
            "gh pr diff --name-only", "a.py"
        )
        log.say("Done.").ask("no, don't push to main, open a draft pull request").say("I opened a draft.")
    return tmp_path


@pytest.fixture
def init(machine, monkeypatch):
    def run(*answers):
        """An answer is True, False, None for Enter, or an exception to raise."""
        left, asked = list(answers), []

        def confirm(question, default):
            asked.append(question.split()[0])
            if isinstance(answer := left.pop(0), BaseException):
                raise answer
            return default if answer is None else answer

        monkeypatch.setattr(output, "can_ask", lambda: True)
        monkeypatch.setattr(typer, "confirm", confirm)
        result = run_memctl("init")
        assert not left
        return result, asked

    return run


def is_connected():
    return (Path.home() / ".claude/settings.json").exists()


def test_four_answers_set_it_all_up_and_a_second_run_asks_nothing(init, machine):
    result, asked = init(True, True, True, True)
    assert (result.code, asked) == (0, ["Store", "Use", "Connect", "Schedule"])
    assert load_user_config().model_command == "claude" and is_connected()
    assert "schedule --run" in (machine / "table").read_text()
    assert "Anthropic" in result.out and "waiting list" not in (machine / "sent").read_text()
    briefing, _, recurring = " ".join(result.out.split()).partition("</memory>")
    assert "price the firings by shelf" in briefing
    assert "`gh pr diff --stat` failed in 3 chats" in recurring and "draft pull request" in recurring
    assert init()[0].code == run_memctl("doctor").code == 0


def test_no_changes_nothing_outside_the_workspace(init, machine, home):
    assert init(False, False, False, False)[0].code == 0
    assert run_memctl("status", "--json").json["messages"] == 0
    assert not any(path.exists() for path in (machine / "sent", machine / "table", home / ".config/memctl"))
    assert not is_connected()


def test_enter_alone_sends_nothing_to_a_model(init, machine):
    init(None, None, None, None)
    assert is_connected() and not load_user_config().model_command and not (machine / "sent").exists()


def test_an_interrupted_run_goes_on_where_it_stopped(init):
    assert init(True, True, typer.Abort())[0].code == 130
    assert run_memctl("status", "--json").json["conversations"] == 3
    assert init(True, True)[1] == ["Connect", "Schedule"]


def test_a_model_that_does_not_answer_is_not_saved_and_the_other_steps_go_on(init, machine):
    (machine / "bin/claude").write_text("#!/bin/sh\necho 'Not logged in' >&2; exit 1\n")
    result, _ = init(True, True, True, True)
    assert result.code == 3 and "Not logged in" in result.err
    assert is_connected() and not load_user_config().model_command


def test_an_agent_that_uses_another_workspace_is_left_to_it(init, machine):
    run_memctl("-w", machine / "other", "init")
    run_memctl("-w", machine / "other", "connect", "claude")
    result, asked = init(False, False, False)
    assert "Connect" not in asked and "claude (connected to another workspace)" in result.out


def test_without_a_terminal_it_only_makes_the_workspace(machine, home):
    result = run_memctl("init", stdin="y\n" * 4)
    assert result.code == 0 and "Next: memctl consolidate" in result.out
    assert run_memctl("status", "--json").json["messages"] == 0 and not is_connected()
