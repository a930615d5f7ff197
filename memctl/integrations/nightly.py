"""The nightly run: sync, consolidate, dream, sync. It is started every hour, and goes ahead once a day."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import TypedDict

from memctl.base.paths import expanded
from memctl.base.text import vocabulary
from memctl.integrations.program import memctl_command
from memctl.workspace.git import Repository
from memctl.workspace.layout import Workspace
from memctl.workspace.runs import IN_NIGHTLY_RUN, Nightly, read_nightly, save_nightly
from memctl.workspace.settings import load_user_config
from memctl.workspace.transaction import Locked, lock

# A laptop that has just woken often has no network yet; a broken key should not be tried all day.
TRIES_A_DAY = 3
_GRACE = timedelta(hours=1)  # The timer wakes once an hour.
_LOGIN = vocabulary(
    """
    HOME USER LOGNAME PATH SHELL TMPDIR LANG TZ SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS SECURITYSESSIONID
    CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME
    """
)


class NightlyStep(TypedDict):
    command: str
    exit_code: int


class NightlyReport(TypedDict):
    steps: list[NightlyStep]  # Empty when the run was not due, or another was under way.


def run_nightly(
    workspace: Workspace,
    clock: Callable[[], datetime],
    at: time,
    *,
    if_due: bool,
    quiet: bool = False,
    has_login: bool = False,
) -> NightlyReport:
    """A step that fails does not stop the others: being offline is no reason not to dream.

    `has_login` says that the run was started from the user's own session.
    """
    try:
        with lock(workspace, "nightly.lock", timeout=0):
            record, now = read_nightly(workspace), clock()
            if not _within(record.attempted, at, now):
                record.tries, record.lacked_login = 0, False
            # Cron would fail to log in again, so the tries that are left are kept for a chat's hook.
            if if_due and (not _is_due(record, at, now) or (record.lacked_login and not has_login)):
                return {"steps": []}
            record.attempted, record.tries, record.running = now.timestamp(), record.tries + 1, True
            record.at = f"{at:%H:%M}" if if_due else record.at
            save_nightly(workspace, record)
            ran = [_run(workspace, command, quiet, watch=if_due) for command in nightly_commands(workspace)]
            steps = [step for step, _ in ran]
            _note_outcome(workspace, steps, lacked_login=any(lacked for _, lacked in ran))
            return {"steps": steps}
    except Locked:
        return {"steps": []}


def is_overdue(workspace: Workspace, now: datetime) -> bool:
    """Say whether a chat's hook should start the run: a schedule is set, but has missed it or could not log in."""
    record = read_nightly(workspace)
    at = due_time(record)
    if not record.scheduled or _within(record.succeeded, at, now):
        return False
    if _within(record.attempted, at, now):
        return record.lacked_login and record.tries < TRIES_A_DAY
    return _last_due(at, now).timestamp() > record.scheduled and now - _last_due(at, now) > _GRACE


def due_time(record: Nightly) -> time:
    """Read the time of day at which the run falls due."""
    with suppress(ValueError):
        return time.fromisoformat(record.at)
    return time.fromisoformat(Nightly.at)


def login_environment() -> dict[str, str]:
    """Pick the variables that a login needs. An agent's API keys are not among them, or the run would spend those."""
    return {name: value for name, value in os.environ.items() if name in _LOGIN or name.startswith(("XDG_", "LC_"))}


def nightly_commands(workspace: Workspace) -> list[str]:
    """List the steps of the run, as they would be typed."""
    shared = (shlex.join(["pack", "--into", str(expanded(file))]) for file in load_user_config().pack_into)
    sync = ["sync"] if Repository(workspace.root).remotes() else []
    return [*sync, "consolidate", "dream", *sync, *shared]


def _is_due(record: Nightly, at: time, now: datetime) -> bool:
    return not _within(record.succeeded, at, now) and record.tries < TRIES_A_DAY


def _within(moment: float, at: time, now: datetime) -> bool:
    """Say whether a moment lies between the run's last due time and now. One in the future is from a wrong clock."""
    return _last_due(at, now).timestamp() <= moment <= now.timestamp()


def _last_due(at: time, now: datetime) -> datetime:
    due = datetime.combine(now.date(), at, now.tzinfo)
    return due - timedelta(days=1) if due > now else due


def _run(workspace: Workspace, command: str, quiet: bool, *, watch: bool) -> tuple[NightlyStep, bool]:
    """Run the very command that the user would type. With `watch`, also say whether it failed to log in."""
    from memctl.llm.failures import kind_of

    finished = subprocess.run(
        memctl_command(workspace.root, *shlex.split(command)),
        env=os.environ | {IN_NIGHTLY_RUN: "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL if quiet else None,
        stderr=subprocess.PIPE if watch else None,
    )
    said = (finished.stderr or b"").decode(errors="replace")
    sys.stderr.write(said)
    lacked_login = bool(finished.returncode) and "login" in map(kind_of, said.splitlines())
    return {"command": command, "exit_code": finished.returncode}, lacked_login


def _note_outcome(workspace: Workspace, steps: list[NightlyStep], *, lacked_login: bool) -> None:
    # The second sync makes up for a first that failed.
    codes = {step["command"]: step["exit_code"] for step in steps}
    record = read_nightly(workspace)
    record.running, record.failed_step = False, next((command for command, code in codes.items() if code), "")
    record.lacked_login = lacked_login and bool(record.failed_step)
    if not record.failed_step:
        record.succeeded = record.attempted
    save_nightly(workspace, record)
