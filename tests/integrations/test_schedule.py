"""schedule, against a `crontab` program that keeps its table in a scratch file."""

import os
import plistlib
import subprocess
import sys
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pytest
from scenes import days_ago, proposing, say, update

from memctl.integrations import background, launchd, nightly
from memctl.integrations.schedule import schedule_problem
from memctl.workspace.layout import Workspace
from memctl.workspace.runs import Nightly, nightly_problem, read_nightly, save_nightly

THEIRS = (
    'MAILTO=\nSHELL = /bin/bash\n\n# my backup\n0  4\t* * *   backup "a # b" 50\\%\n'
    "~ 3 * * 7 odd\n@reboot x%input\nLAST=1\n"
)
NIGHT = datetime(2026, 3, 10, 3, 17, tzinfo=UTC)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    table, program = tmp_path / "table", tmp_path / "cron bin" / "crontab"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\nif [ "$1" != -l ]; then cp "$1" {table}; elif [ -e {table} ]; then cat {table};\n'
        "else echo no crontab for you >&2; exit 1; fi\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return table


@pytest.fixture
def night(workspace, monkeypatch):
    """Wake the timer some hours after NIGHT, with steps that only succeed or fail. Gives the steps that ran."""

    def wake(hours, failing=()):
        monkeypatch.setattr(nightly, "memctl_command", lambda root, step: ["false" if step in failing else "true"])
        now = NIGHT + timedelta(hours=hours)
        report = nightly.run_nightly(Workspace.open(workspace), lambda: now, time(3, 17), if_due=True)
        return [step["command"] for step in report["steps"]]

    return wake


def test_other_lines_stay_byte_for_byte(memctl, workspace, table):
    table.write_text(THEIRS)

    memctl("schedule")
    line = memctl("schedule", "--at", "2:30", "--json").json["line"]
    assert table.read_text() == f"{THEIRS}{line}\n"
    assert line.startswith("30 * * * * ")
    assert memctl("schedule", "--show", "--json").json["line"] == line

    memctl("schedule", "--remove")
    assert table.read_text() == THEIRS


def test_each_workspace_has_its_own_line(memctl, workspace, table, tmp_path):
    other = str(tmp_path / "other")
    memctl("-w", other, "init")
    memctl("schedule")
    memctl("-w", other, "schedule")

    memctl("schedule", "--remove")

    [line] = table.read_text().splitlines()
    assert other in line


@pytest.mark.parametrize("flags", [["--dry-run"], ["--print"], ["--show"], ["--remove"]])
def test_looking_installs_nothing(memctl, workspace, table, flags):
    assert memctl("schedule", *flags).code == 0
    assert not table.exists()


@pytest.mark.parametrize("flags", [["--at", "25:00"], ["--show", "--run"], ["systemd"], ["--if-due"]])
def test_flags_that_make_no_sense_are_refused(memctl, workspace, table, flags):
    assert memctl("schedule", *flags).code == 2
    assert not table.exists()


def test_the_line_works_in_a_bare_environment_with_an_awkward_path(memctl, tmp_path):
    root = tmp_path / "it's 100% $mine # here"
    memctl("-w", str(root), "init")
    (root / "inbox").mkdir(exist_ok=True)
    (root / "inbox" / "chat.json").write_text('[{"role": "user", "content": "Please remember that my name is Ana."}]')
    command = memctl("-w", str(root), "schedule", "--print").out.split(maxsplit=5)[5]
    assert "%" not in command.replace("\\%", "")

    def cron():
        shell = ["/bin/sh", "-c", command.replace("\\%", "%")]
        run = subprocess.run(shell, env={"HOME": os.environ["HOME"]}, capture_output=True, text=True)
        return run.returncode, run.stdout, run.stderr

    assert cron()[::2] == (0, "")
    assert "Ana" in memctl("-w", str(root), "search", "name").out
    assert memctl("-w", str(root), "schedule", "--show", "--json").json["last_success"]
    assert cron() == (0, "", "")


def test_a_run_with_nothing_to_do_is_silent(memctl, workspace, capfd):
    result = memctl("schedule", "--run")
    assert (result.code, result.out, result.err, *capfd.readouterr()) == (0, "", "", "", "")


def test_no_key_is_written_and_what_cron_cannot_see_is_named(memctl, workspace, model, table):
    assert "MEMCTL_MODEL" in memctl("schedule").err
    assert model.environment["OPENAI_API_KEY"] not in table.read_text()


def test_a_path_cannot_add_a_line(memctl, tmp_path, table):
    root = str(tmp_path / "a\n* * * * * b")
    memctl("-w", root, "init")
    assert memctl("-w", root, "schedule").code == 1
    assert not table.exists()


def test_systemd_and_launchd_get_the_path_in_their_own_spelling(memctl, tmp_path):
    root = tmp_path / '5% "$x" & y'
    memctl("-w", str(root), "init")

    units = memctl("-w", str(root), "schedule", "--print", "systemd").out
    job = plistlib.loads(memctl("-w", str(root), "schedule", "--print", "launchd").out.encode())

    assert f'"{tmp_path}/5%% \\"$$x\\" & y"' in units
    assert str(root) in job["ProgramArguments"]


def test_it_runs_once_a_day_and_catches_up_after_sleep(night):
    assert [hours for hours in (0, 1, 23, 31, 32, 48) if night(hours)] == [0, 31, 48]


def test_a_clock_that_was_ahead_does_not_stop_it(night):
    assert night(24 * 365)
    assert night(0)


def test_sync_is_a_step_only_with_a_remote(night, workspace, tmp_path):
    assert night(0) == ["consolidate", "dream"]
    subprocess.run(["git", "-C", workspace, "remote", "add", "origin", tmp_path / "remote"], check=True)
    assert night(24, failing=["sync"]) == ["sync", "consolidate", "dream", "sync"]


def test_a_failing_run_is_tried_three_times_and_reported_until_it_succeeds(night, workspace):
    assert [hours for hours in range(6) if night(hours, failing=["dream"])] == [0, 1, 2]
    assert "failed at dream" in nightly_problem(Workspace.open(workspace), NIGHT)

    night(24)

    assert nightly_problem(Workspace.open(workspace), NIGHT) is None


def test_a_schedule_that_never_starts_is_reported(memctl, workspace):
    memctl("schedule")
    opened, now = Workspace.open(workspace), datetime.now(UTC)

    assert nightly_problem(opened, now) is None
    assert "has not started" in nightly_problem(opened, now + timedelta(days=4))


def test_a_line_that_is_gone_or_whose_program_is_gone_is_reported(memctl, workspace, table):
    opened = Workspace.open(workspace)
    assert schedule_problem(opened) is None
    memctl("schedule")
    assert schedule_problem(opened) is None

    table.write_text(table.read_text().replace(sys.executable, "/gone/python"))
    assert "/gone/python" in schedule_problem(opened)
    table.write_text("# " + table.read_text())
    assert "no longer" in schedule_problem(opened)


def scheduled(workspace):
    opened = Workspace.open(workspace)
    save_nightly(opened, Nightly(scheduled=(NIGHT - timedelta(hours=5)).timestamp()))
    return opened


def test_a_run_is_overdue_once_the_timer_has_had_its_chance(workspace, night):
    assert not nightly.is_overdue(Workspace.open(workspace), NIGHT + timedelta(hours=6))
    opened = scheduled(workspace)
    assert [nightly.is_overdue(opened, NIGHT + timedelta(hours=hours)) for hours in (-1, 0.5, 6)] == [
        False,
        False,
        True,
    ]
    night(6)
    assert not nightly.is_overdue(opened, NIGHT + timedelta(hours=7))


def test_after_a_failed_login_the_other_tries_are_left_to_a_chat(workspace, monkeypatch):
    opened = scheduled(workspace)
    monkeypatch.setattr(nightly, "memctl_command", lambda *_: ["sh", "-c", "echo Not logged in >&2; exit 1"])

    def wake(hours, **options):
        now = NIGHT + timedelta(hours=hours)
        ran = nightly.run_nightly(opened, lambda: now, time(3, 17), if_due=True, **options)["steps"]
        return bool(ran), nightly.is_overdue(opened, now)

    assert [wake(0), wake(1)] == [(True, True), (False, True)]
    assert [wake(hours, has_login=True) for hours in (6, 7, 8)] == [(True, True), (True, False), (False, False)]


def test_a_chat_starts_an_overdue_run_without_the_agents_keys(workspace, tmp_path, monkeypatch):
    scheduled(workspace)
    started = []
    monkeypatch.setattr(background, "now", lambda: NIGHT + timedelta(hours=6))
    monkeypatch.setattr(background, "_start", lambda _, task, environment=None: started.append((task, environment)))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the agent's")
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))

    background._main(str(workspace), "store")

    [(task, environment)] = started
    assert (task, "SSH_AUTH_SOCK" in environment, "ANTHROPIC_API_KEY" in environment) == ("nightly", True, False)
    background._main(str(workspace), task)
    assert read_nightly(Workspace.open(workspace)).succeeded


def test_the_line_carries_a_moved_login(memctl, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "/srv/codex")
    assert " CODEX_HOME=/srv/codex " in memctl("schedule", "--json").json["line"]


def test_on_macos_a_launchd_agent_takes_the_place_of_the_line(memctl, table, tmp_path, monkeypatch):
    (launchctl := tmp_path / "cron bin" / "launchctl").write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/asked\n')
    launchctl.chmod(0o755)
    monkeypatch.setattr(launchd, "is_used", lambda: True)

    agent = Path(memctl("schedule", "--at", "2:30", "--json").json["line"])
    assert plistlib.loads(agent.read_bytes())["StartCalendarInterval"] == {"Minute": 30}
    assert not table.exists()
    assert not memctl("schedule", "--at", "2:30", "--json").json["changed"]

    memctl("schedule", "--remove")
    assert not agent.exists()
    assert (tmp_path / "asked").read_text().split() == ["bootout", "bootstrap", "bootout"]


def test_something_that_waits_for_review_is_no_failed_run(memctl, workspace, model):
    memctl("remember", "Staging listens on port 6543", "--pin")
    say("Staging listens on port 7000", at=days_ago(-1))
    correction = update("Staging listens on port 6543", "Staging listens on port 7000", "port 7000")
    model.answer = proposing(correction)

    assert memctl("schedule", "--run").code == 0
    assert "port 7000" in memctl("dream", "--review").out
