"""The nightly run's place in the user's crontab or, on macOS, among their launchd agents."""

import logging
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, time
from itertools import dropwhile
from typing import Any, TypedDict

import crontab

from memctl.base.errors import MemctlError
from memctl.integrations import launchd
from memctl.integrations.program import missing_part
from memctl.integrations.timers import Timer, timer_name
from memctl.llm.keys import keys_path
from memctl.records.times import stamp
from memctl.workspace.layout import Workspace
from memctl.workspace.runs import Nightly, nightly_problem, read_nightly, save_nightly
from memctl.workspace.settings import config_path, load_user_config

log = logging.getLogger(__name__)


class Schedule(TypedDict):
    line: str | None
    changed: bool
    last_attempt: str | None
    last_success: str | None
    problem: str | None


class _Crontab(crontab.CronTab):  # type: ignore[misc]
    """Keeps lines as text. The library would respace other jobs, and drop or disable what it does not understand."""

    lines: list[str]

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def render(self, errors: bool = False) -> str:
        return "\n".join(self.lines)


def install(workspace: Workspace, now: datetime, at: time, *, dry_run: bool = False) -> Schedule:
    """Add the nightly run, or change its time."""
    timer = Timer.of(workspace.root, at)
    if launchd.is_used():
        line = str(launchd.agent_file(timer.name))
        changed = launchd.set_agent(timer.name, timer.launchd(), dry_run=dry_run)
    else:
        line = timer.cron()
        changed = _set_line(workspace, line, dry_run)
    _warn_about_what_cron_lacks()
    if not dry_run:
        save_nightly(workspace, replace(read_nightly(workspace), scheduled=now.timestamp(), at=f"{at:%H:%M}"))
    return _report(workspace, now, line, changed)


def remove(workspace: Workspace, now: datetime, *, dry_run: bool = False) -> Schedule:
    """Take the nightly run out."""
    if launchd.is_used():
        changed = launchd.set_agent(timer_name(workspace.root), None, dry_run=dry_run)
    else:
        changed = _set_line(workspace, None, dry_run)
    if not dry_run:
        save_nightly(workspace, Nightly())
    return _report(workspace, now, None, changed)


def show(workspace: Workspace, now: datetime) -> Schedule:
    """Report the installed schedule, and how the run last went."""
    line = installed_line(workspace)
    report = _report(workspace, now, line, changed=False)
    report["problem"] = schedule_problem(workspace) or report["problem"]
    return report


def installed_line(workspace: Workspace) -> str | None:
    """Find our line in the crontab, unless it is commented out, or the path of our launchd agent."""
    if launchd.is_used():
        agent = launchd.agent_file(timer_name(workspace.root))
        return str(agent) if agent.exists() else None
    if not shutil.which("crontab"):
        return None
    with _open_crontab() as table:
        return next((line for line in table.lines if _is_ours(line, workspace) and line.lstrip()[0] != "#"), None)


def scheduler_name() -> str:
    """Name the place where the schedule is kept, for a message."""
    return "launchd agents" if launchd.is_used() else "crontab"


def schedule_problem(workspace: Workspace) -> str | None:
    """Say what is wrong with the schedule. Having none is no problem, unless one was installed and has gone."""
    line = installed_line(workspace)
    if not line:
        gone = read_nightly(workspace).scheduled
        return f"The nightly run is no longer in the {scheduler_name()}. Put it back: memctl schedule" if gone else None
    with suppress(ValueError):  # The user has edited the line past our reading of it.
        words = shlex.split(line.replace("\\%", "%"), comments=True)
        command = launchd.command_of(timer_name(workspace.root)) or list(
            dropwhile(lambda word: "=" in word, words[words.index("env") + 1 :])
        )
        if missing := missing_part(command):
            return f"The nightly run starts {missing}, which is gone. Mend it: memctl schedule"
    return None


@contextmanager
def _open_crontab() -> Iterator[_Crontab]:
    fix = "Install cron or get leave to use it, or use another scheduler: memctl schedule --print systemd (or launchd)"
    if not (program := shutil.which("crontab")):
        raise MemctlError("This machine has no `crontab` program.", fix=fix)
    crontab.CRON_COMMAND = shlex.quote(program)
    try:
        yield _Crontab(user=True)
    except (OSError, UnicodeDecodeError) as error:
        raise MemctlError(f"The crontab cannot be used: {str(error).strip()}", fix=fix) from error


def _set_line(workspace: Workspace, line: str | None, dry_run: bool) -> bool:
    with _open_crontab() as table:
        if [old for old in table.lines if _is_ours(old, workspace)] == ([line] if line else []):
            return False
        others = [old for old in table.lines if not _is_ours(old, workspace)]
        # The last item is what follows the final line break.
        table.lines = [*(others if others[-1] else others[:-1]), *([line] if line else []), ""]
        if not dry_run:
            table.write()
        return True


def _is_ours(line: str, workspace: Workspace) -> bool:
    return line.rstrip().endswith(f"# {timer_name(workspace.root)}")


def _warn_about_what_cron_lacks() -> None:
    config = load_user_config()
    names = ("MEMCTL_MODEL", "MEMCTL_MODEL_COMMAND", "MEMCTL_API_BASE", "MEMCTL_CONTEXT_WINDOW")
    if unseen := [name for name in names if os.environ.get(name)]:
        log.warning("Cron does not see %s. The nightly run uses only %s.", ", ".join(unseen), config_path())
    if config.model and not config.api_base and not config.model.startswith("ollama") and not keys_path().exists():
        log.warning("Cron does not see your shell's keys. Put NAME=value in %s, and chmod 600 it.", keys_path())


def _report(workspace: Workspace, now: datetime, line: str | None, changed: bool) -> Schedule:
    record = read_nightly(workspace)
    return {
        "line": line,
        "changed": changed,
        "last_attempt": _stamp(record.attempted),
        "last_success": _stamp(record.succeeded),
        "problem": nightly_problem(workspace, now),
    }


def _stamp(seconds: float) -> str | None:
    return stamp(datetime.fromtimestamp(seconds)) if seconds else None
