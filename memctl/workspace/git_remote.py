"""The git commands that reach another repository."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from memctl.workspace.git import GitCommand, GitError, GitRunner

_TIMEOUT_SECONDS = 900
_CONFIG = ["protocol.ext.allow=never", "fetch.fsckObjects=true"]  # An ext:: address would run a program.


class Branches(NamedTuple):
    """What a remote holds."""

    commits: dict[str, str]  # By the branch's full name, such as refs/heads/main.
    default: str | None


class GitRemote(GitRunner):
    """A remote, by its name or address. Each method raises GitError if it cannot be reached."""

    def __init__(self, root: Path, address: str) -> None:
        super().__init__(root)
        self._address = address
        if not sys.stdin or not sys.stdin.isatty():
            self._git.update_environment(GIT_TERMINAL_PROMPT=os.environ.get("GIT_TERMINAL_PROMPT", "0"))

    def branches(self) -> Branches:
        """List the remote's branches."""
        from git.exc import UnsafeProtocolError

        try:
            listing = self._contact(self._git(c=_CONFIG).ls_remote, "--symref", "--", self._address)
        except UnsafeProtocolError:
            raise GitError("ls-remote", self.root, "this kind of address is not allowed") from None
        rows = [row.split("\t") for row in listing.splitlines()]
        links = {name: value.removeprefix("ref: ") for value, name in rows if value.startswith("ref: ")}
        return Branches({name: value for value, name in rows if name.startswith("refs/heads/")}, links.get("HEAD"))

    def fetch(self, branch: str, into: str) -> None:
        """Fetch one branch into a local ref, whatever that ref held."""
        options = ("--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules")
        self._contact(self._git(c=_CONFIG).fetch, *options, "--", self._address, f"+{branch}:{into}")

    def push(self, commit: str, branch: str, expected: str | None) -> None:
        """Point the remote's branch at a commit, provided that it is still at `expected`."""
        lease = f"--force-with-lease={branch}:{expected or ''}"
        self._contact(self._git(c=_CONFIG).push, "--quiet", lease, "--", self._address, f"{commit}:{branch}")

    def _contact(self, command: GitCommand, *args: str) -> str:
        return self._run(command, *args, kill_after_timeout=None if os.name == "nt" else _TIMEOUT_SECONDS)
