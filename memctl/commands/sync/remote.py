"""The git remote: finding it, fetching from it and pushing to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memctl.base.errors import MemctlError, UsageError
from memctl.base.redaction import redact
from memctl.workspace.git import GitError, Repository
from memctl.workspace.git_remote import GitRemote

_FETCHED = "refs/memctl/fetched"


class Remote:
    def __init__(self, repository: Repository, wanted: str | None) -> None:
        self._repository = repository
        self._names = repository.remotes()
        self._address = self._choose(wanted)
        self.label, self.was_named = redact(self._address), bool(wanted)
        self._branch = repository.branch()
        self._remote = GitRemote(repository.root, self._address)

    def fetch(self) -> str | None:
        """The remote's commit, or None while it is empty."""
        with self._explaining_failure():
            branches = self._remote.branches()
            if not branches.commits:
                return None
            if self._branch not in branches.commits:  # nanobot calls it master, and we call it main.
                self._branch = branches.default or next(iter(branches.commits))
            self._remote.fetch(self._branch, _FETCHED)
        return self._repository.resolve(_FETCHED)

    def push(self, commit: str, expected: str | None) -> bool:
        """Push, replacing the remote's history if ours is purged. False if the remote has moved since the fetch."""
        try:
            with self._explaining_failure():
                self._remote.push(commit, self._branch, expected)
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

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except GitError as error:
            reason = error.reason.partition("\n")[0] or "no answer"
            raise MemctlError(
                f"Cannot sync with {self.label}: {redact(reason)}",
                fix="Check the network, the address and your access, then sync again. Nothing is lost.",
            ) from None
