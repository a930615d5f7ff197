"""The repository's branches: which is the default, and which are over."""

import re
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from memctl.repository import UserCommit, UserRepository, without_request_number

BranchState = Literal["open", "merged", "deleted"]

_USUAL_DEFAULTS = ("main", "master", "trunk")
_MOST_COMMITS, _MOST_OWN_COMMITS = 2000, 100


class _Ref(NamedTuple):
    name: str
    hash: str
    upstream: str
    target: str  # Of a symbolic one.
    mark: str  # "*" if it is checked out here.


class Branches:
    """Answers from one listing of the refs, and asks git for more only about a branch that may be over."""

    def __init__(self, repository: UserRepository) -> None:
        self.repository = repository
        self._commits_since: dict[float, list[UserCommit]] = {}
        fields = "%(refname)%00%(objectname)%00%(upstream)%00%(symref)%00%(HEAD)"
        listing = repository.git("for-each-ref", f"--format={fields}", "refs/heads", "refs/remotes")
        self._refs = [_Ref(*line.split("\0")) for line in listing.split("\n")[:-1]]

    @cached_property
    def current(self) -> str:
        """The branch that is checked out, which has no ref before its first commit. Empty for a detached head."""
        name = next((ref.name for ref in self._refs if ref.mark == "*"), "")
        return _branch_of(name or self.repository.git("symbolic-ref", "--quiet", "HEAD", allowed=1).strip())

    @cached_property
    def default(self) -> str:
        """The branch that the remote names, or else one of the usual names, or else the only one."""
        heads = sorted((ref for ref in self._refs if ref.target), key=lambda ref: "/origin/" not in ref.name)
        names = {_branch_of(ref.name) for ref in self._refs if not ref.target}
        wanted = [*(_branch_of(ref.target) for ref in heads), *_USUAL_DEFAULTS, *(names if len(names) == 1 else ())]
        return next((name for name in wanted if name in names), "")

    @property
    def is_on_default(self) -> bool:
        """Whether the default branch is checked out, as it is before the first commit."""
        return bool(self.current) and (not self._refs or self.current == self.default)

    def default_content(self, path: Path) -> bytes | None:
        """Read a file as the default branch has it: the local one, unless origin's has all its commits."""
        if not self._default_tips:
            return None
        local, remote = self._default_tips[0], self._default_tips[-1]
        is_ahead = local == remote or self.repository.log([local, f"^{remote}"], limit=1)
        return self.repository.content(local if is_ahead else remote, path.relative_to(self.repository.top).as_posix())

    def state(self, name: str, *, had_commits: bool = False) -> BranchState:
        """Say whether a branch is over. `had_commits` is what a chat showed, for when git's own log has expired."""
        if name in ("", "HEAD", self.current, self.default) or not self.default:
            return "open"
        if not (ref := self._ref(name)):
            return "deleted"
        if ref.upstream and all(other.name != ref.upstream for other in self._refs):
            return "merged"
        if own := self.own_commits(name):
            # A rebase keeps each commit's subject, and a squash lists them.
            landed = self.landed(min(commit.time for commit in own))
            return "merged" if all(commit.subject in landed for commit in own if len(commit.parents) < 2) else "open"
        return "merged" if had_commits or self._was_committed_to(ref) else "open"

    def own_commits(self, name: str) -> list[UserCommit]:
        """List a branch's latest commits that the default branch lacks."""
        ref, others = self._ref(name), [f"^{tip}" for tip in self._default_tips]
        return self.repository.log([ref.hash, *others], limit=_MOST_OWN_COMMITS) if ref else []

    def default_commits(self, since: float) -> list[UserCommit]:
        """List the default branch's commits since a time, newest first."""
        if since not in self._commits_since:
            tips = self._default_tips
            self._commits_since[since] = self.repository.log(tips, since=since, limit=_MOST_COMMITS) if tips else []
        return self._commits_since[since]

    def landed(self, since: float) -> set[str]:
        """List the subjects that the default branch has been given since a time, those inside a squash too."""
        lines = (line for commit in self.default_commits(since) for line in commit.message.split("\n"))
        subjects = {line.strip().removeprefix("* ") for line in lines if line.strip()}
        return subjects | set(map(without_request_number, subjects))  # The number may be the author's own.

    def reverted(self, since: float) -> list[tuple[str, str]]:
        """List the hash and subject of each commit that was reverted since a time, here or on the default branch."""
        tips = [*self._default_tips, *(ref.hash for ref in self._refs if ref.mark == "*")]
        found: list[tuple[str, str]] = []
        later: set[str] = set()  # A subject that was committed again no longer identifies the reverted commit.
        for commit in self.repository.log(tips, since=since, limit=_MOST_COMMITS) if tips else []:
            own = without_request_number(commit.subject)
            if any(commit.hash.startswith(hash) if hash else own == subject for hash, subject in found):
                continue  # A revert may be reverted too.
            subject = _reverted_subject(own)
            hashes = re.findall(r"This reverts commit ([0-9a-f]{7,64})", commit.message) or [""] * bool(subject)
            found += [(hash, "" if subject in later else subject) for hash in hashes]
            later.add(own)
        return found

    def _ref(self, name: str) -> _Ref | None:
        return next((ref for ref in self._refs if _branch_of(ref.name) == name and not ref.target), None)

    def _was_committed_to(self, ref: _Ref) -> bool:
        """Tell a branch that was merged from one that was only just made, as the default branch has all of both."""
        moves = self.repository.git("log", "--walk-reflogs", "--format=%gs", "--end-of-options", ref.name, "--")
        if re.search(r"(?m)^(?:commit|cherry-pick|revert|am)\b", moves):
            return True
        merges = self.default_commits(self.repository.log([ref.hash], limit=1)[0].time)
        return any(ref.hash in commit.parents[1:] for commit in merges)

    @cached_property
    def _default_tips(self) -> list[str]:
        """Another remote may be a stranger's fork, so only the local branch and origin's count."""
        names = (f"refs/heads/{self.default}", f"refs/remotes/origin/{self.default}")
        return list(dict.fromkeys(ref.hash for ref in self._refs if ref.name in names))


def _reverted_subject(subject: str) -> str:
    """Read from a revert's subject that of the commit which it undoes. git calls a revert of a revert "Reapply"."""
    if not (found := re.fullmatch(r'(Revert|Reapply) "(.*)"', subject)):
        return ""
    return without_request_number(found[2]) if found[1] == "Revert" else f'Revert "{found[2]}"'


def _branch_of(ref: str) -> str:
    return re.sub(r"^refs/(?:heads|remotes/[^/]+)/", "", ref)
