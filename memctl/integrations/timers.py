"""The hourly job that starts the nightly run, spelled for cron, systemd and launchd."""

import os
import plistlib
import shlex
import shutil
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from typing import Self

from memctl.base.errors import MemctlError, UsageError
from memctl.integrations.program import memctl_command
from memctl.llm.command import split_command
from memctl.llm.presets import PRESETS
from memctl.records.ids import make_id
from memctl.workspace.settings import load_user_config

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_CRON_LONGEST_COMMAND = 998
# Where the user's settings and logins are, if they were moved.
_PLACES = ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "SSH_AUTH_SOCK")


@dataclass(frozen=True)
class Timer:
    name: str
    minute: int
    command: list[str]
    environment: dict[str, str]

    @classmethod
    def of(cls, root: Path, at: time) -> Self:
        command = memctl_command(root, "schedule", "--run", "--if-due", "--at", f"{at:%H:%M}")
        environment = {"PATH": _needed_path()} | {name: os.environ[name] for name in _PLACES if os.environ.get(name)}
        for word in (*command, *environment.values()):
            # Crons disagree about backslashes, and none has a way to write a line break.
            if "\\" in word or not word.isprintable():
                raise MemctlError(
                    f"{word!r} holds a backslash or a control character, which a schedule cannot.",
                    fix="Rename that folder.",
                )
        return cls(timer_name(root), at.minute, command, environment)

    def written_for(self, scheduler: str) -> str:
        """Write the timer for the scheduler of this name."""
        writers = {"cron": self.cron, "systemd": self.systemd, "launchd": self.launchd}
        if scheduler not in writers:
            raise UsageError(f"There is no scheduler {scheduler!r}.", fix=f"Name one of {', '.join(writers)}.")
        return writers[scheduler]()

    def cron(self) -> str:
        from crontab import CronItem

        command = shlex.join(["env", *self._assignments(), *self.command])
        job = CronItem(command, comment=self.name)
        job.minute.on(self.minute)
        line = str(job.render())
        if len(line.encode()) > _CRON_LONGEST_COMMAND:
            raise MemctlError("The paths make the line too long for cron.", fix="Use: memctl schedule --print systemd")
        return line

    def systemd(self) -> str:
        command = " ".join(_systemd_word(word).replace("$", "$$") for word in self.command)
        return (
            f"# ~/.config/systemd/user/{self.name}.service\n"
            "[Unit]\nDescription=memctl's nightly run\n\n"
            f"[Service]\nType=oneshot\nEnvironment={' '.join(map(_systemd_word, self._assignments()))}\n"
            f"ExecStart={command}\n\n"
            f"# ~/.config/systemd/user/{self.name}.timer\n"
            f"# Then: systemctl --user enable --now {self.name}.timer\n"
            f"[Timer]\nOnCalendar=*:{self.minute:02}\nPersistent=true\n\n"
            "[Install]\nWantedBy=timers.target"
        )

    def launchd(self) -> str:
        job = {
            "Label": self.name,
            "ProgramArguments": self.command,
            "EnvironmentVariables": self.environment,
            "StartCalendarInterval": {"Minute": self.minute},
        }
        return plistlib.dumps(job).decode().rstrip()

    def _assignments(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.environment.items()]


def timer_name(root: Path) -> str:
    """One for each workspace."""
    return make_id("memctl-", str(root))[:15]


def _needed_path() -> str:
    """The folders of the programs that the run may start. The user's whole PATH can be too long for cron."""
    command = load_user_config().model_command
    programs = [*(split_command(command)[:1] if command else []), "git", "ssh", "node", *PRESETS]
    needed = {str(Path(found).parent) for program in programs if (found := shutil.which(program))}
    folders = [str(Path(folder)) for folder in os.get_exec_path() if Path(folder).is_absolute()]
    return os.pathsep.join(dict.fromkeys([*(folder for folder in folders if folder in needed), *_SYSTEM_PATH]))


def _systemd_word(word: str) -> str:
    return '"' + word.replace('"', '\\"').replace("%", "%%") + '"'
