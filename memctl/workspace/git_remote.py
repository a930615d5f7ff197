"""The git remote: finding it, fetching from it and pushing to it."""

import os
import sys
from pathlib import Path

from memctl.base.errors import MemctlError, UsageError
from memctl.base.redaction import redact
from memctl.workspace.git import GitCommand, GitError, GitRunner, Repository

_FETCHED = "refs/memctl/fetched"
_TIMEOUT_SECONDS = 900
_CONFIG = ["protocol.ext.allow=never", "fetch.fsckObjects=true"]  # An ext:: address would run a program.


class Remote(GitRunner):
    """A remote, by its name or address; or, with none, the repository's own."""

    def __init__(self, repository: Repository, wanted: str | None) -> None:
        super().__init__(repository.root)
        self._repository = repository
        self._names = repository.remotes()
        self._address = self._choose(wanted)
        self.label, self.was_named = redact(self._address), bool(wanted)
        self._branch = repository.branch()
        if not sys.stdin or not sys.stdin.isatty():
            self._git.update_environment(GIT_TERMINAL_PROMPT=os.environ.get("GIT_TERMINAL_PROMPT", "0"))

    def fetch(self) -> str | None:
        """Fetch the remote's commit. None while it is empty."""
        listing = self._contact(self._git(c=_CONFIG).ls_remote, "--symref", "--", self._address)
        rows = [row.split("\t") for row in listing.splitlines()]
        branches = [name for _, name in rows if name.startswith("refs/heads/")]
        if not branches:
            return None
        if self._branch not in branches:  # nanobot calls it master, and we call it main.
            links = {name: value.removeprefix("ref: ") for value, name in rows if value.startswith("ref: ")}
            self._branch = links.get("HEAD", branches[0])
        options = ("--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules")
        self._contact(self._git(c=_CONFIG).fetch, *options, "--", self._address, f"+{self._branch}:{_FETCHED}")
        return self._repository.resolve(_FETCHED)

    def push(self, commit: str, expected: str | None) -> bool:
        """Push, replacing the remote's history if ours is purged. False if the remote is no longer at `expected`."""
        lease = f"--force-with-lease={self._branch}:{expected or ''}"
        try:
            self._contact(self._git(c=_CONFIG).push, "--quiet", lease, "--", self._address, f"{commit}:{self._branch}")
        except MemctlError:
            if self.fetch() == expected:
                raise
            return False
        return True

    def forget_fetch(self) -> None:
        """Drop the refs that keep the remote's old commits alive here."""
        self._repository.delete_refs(_FETCHED, "refs/remotes")

    def save(self) -> None:
        """The first remote that works becomes the default."""
        if not self._names:
            self._repository.add_remote("origin", self._address)

    def _choose(self, wanted: str | None) -> str:
        if wanted:
            is_folder = wanted not in self._names and Path(wanted).expanduser().exists()
            return str(Path(wanted).expanduser().resolve()) if is_folder else wanted
        if not self._names:
            raise UsageError("This workspace has no remote yet.", fix="Name a private git repository: memctl sync URL")
        return "origin" if "origin" in self._names else self._names[0]

    def _contact(self, command: GitCommand, *args: str) -> str:
        from git.exc import UnsafeProtocolError

        try:
            return self._run(command, *args, kill_after_timeout=None if os.name == "nt" else _TIMEOUT_SECONDS)
        except UnsafeProtocolError:
            reason = "this kind of address is not allowed"
        except GitError as error:
            reason = error.reason.partition("\n")[0] or "no answer"
        raise MemctlError(
            f"Cannot sync with {self.label}: {redact(reason)}",
            fix="Check the network, the address and your access, then sync again. Nothing is lost.",
        )
