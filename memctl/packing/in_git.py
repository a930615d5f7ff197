"""What git shows of a chat's work by now. Where it cannot be asked, or is slow, a pack says only what the chat did."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from memctl.index.scope import Scope
from memctl.projects import Projects
from memctl.records.types import Commit
from memctl.repository import RepositoryError, UserRepository, without_request_number
from memctl.repository.branches import Branches, BranchState
from memctl.repository.gone_files import GoneFiles
from memctl.store import Store

Answer = TypeVar("Answer")

_SECONDS, _DEPTH = 1.0, 300


class InGit:
    """Answers for one project. Each question starts git only when it is asked."""

    def __init__(self, top: str | None) -> None:
        self._repository = UserRepository(top, seconds=_SECONDS) if top else None
        self._gone = GoneFiles(self._repository, _DEPTH) if self._repository else None
        self._reverted: dict[float, list[tuple[str, str]]] = {}

    def state(self, branch: str, commits: list[Commit], since: float) -> BranchState | None:
        """Say whether a branch is over, given the commits that chats made on it since a time."""

        def ask(branches: Branches) -> BranchState:
            state = branches.state(branch, had_commits=bool(commits))
            has_landed = state == "deleted" and commits and commits[-1]["subject"] in branches.landed(since)
            return "merged" if has_landed else state

        return self.ask(ask) if branch else None

    def is_reverted(self, commit: Commit, since: float) -> bool:
        """Say whether a commit was reverted. One that was rebased first is known by its subject."""
        if since not in self._reverted:
            self._reverted[since] = self.ask(lambda branches: branches.reverted(since)) or []
        own = without_request_number(commit["subject"])
        return any(hash.startswith(commit["hash"]) or subject == own for hash, subject in self._reverted[since])

    def uncommitted(self, branch: str, changed: Iterable[str]) -> list[str]:
        """List the uncommitted files, those that a chat changed first, if its branch is checked out."""

        def ask(branches: Branches) -> list[str]:
            return branches.repository.uncommitted() if branch in ("", branches.current) else []

        found = self.ask(ask) or []
        folders = tuple(path for path in found if path.endswith("/"))  # git names a new folder, and not its files.
        own = [path for path in changed if path in found or path.startswith(folders)]
        return own + [path for path in found if not any(one == path or one.startswith(path) for one in own)]

    def gone_files(self, text: str) -> list[str]:
        """List the files that a text names, and that have been deleted."""
        return self._gone.named_in(text) if self._gone else []

    def ask(self, question: Callable[[Branches], Answer]) -> Answer | None:
        """Put any question about the branches. After one failure no more are put, so that waits do not add up."""
        if self._branches:
            with suppress(RepositoryError):
                return question(self._branches)
        self._branches = None
        return None

    @cached_property
    def _branches(self) -> Branches | None:
        with suppress(RepositoryError):
            return Branches(self._repository) if self._repository else None
        return None


class Repositories:
    """Finds each project's working tree: the reader's own, or else the main one on this machine."""

    def __init__(self, store: Store, scope: Scope) -> None:
        self._store, self._scope = store, scope
        self._found: dict[str | None, InGit] = {}

    def of(self, project: str | None) -> InGit:
        """Open a project's repository. A pack as of an earlier day has none, since git shows today."""
        if project not in self._found:
            own = self._scope.top if self._scope.owns(project) else None
            is_asked = project and not self._scope.as_of
            self._found[project] = InGit(
                own or Projects(self._store).main_checkout(project or "") if is_asked else None
            )
        return self._found[project]
