"""Reading the user's own git repository. Nothing is written, and no hook, filter or configured program is run.

Names and paths may come from stored chats, so each one follows `--end-of-options` or `--`, or goes through stdin.
"""

import os
import re
import subprocess
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.base.paths import readable
from memctl.base.text import clean, shorten

_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "log.showSignature=false", "log.follow=false")
# With no protocol allowed, a partial clone cannot start ssh or a credential helper to fetch what it lacks.
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
_USERS_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_LOG = ("log", "-z", "--encoding=UTF-8", "--format=%x00%x00%H %at %P%n%an%n%ae%n%B")
_FILES = ("--name-only", "--root", "--no-renames", "--no-ext-diff", "--no-textconv")


class RepositoryError(MemctlError):
    """git could not answer."""


class UserCommit(NamedTuple):
    """A commit. Its author's time survives a rebase, as its hash does not."""

    hash: str
    time: int  # The author's, in seconds since 1970.
    parents: list[str]
    author: tuple[str, str]  # The name and the address.
    message: str
    files: list[str]  # Empty unless they were asked for, and for a merge.

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Blame(NamedTuple):
    """Where a line comes from."""

    hash: str  # Empty if the line is not committed.
    path: str  # The file's name in that commit.
    is_older: bool  # The search stopped at that commit, and the line may be older.


class UserRepository:
    """One working tree. `seconds` is how long each git command may take."""

    def __init__(self, top: str | Path, *, seconds: float = 60) -> None:
        self.top, self._seconds = Path(top), seconds

    def git(self, *args: str, stdin: str = "", settings: Iterable[str] = (), allowed: int = 0) -> str:
        """Run a command that only reads. `allowed` is an exit code by which it says that it found nothing."""
        # When a git hook runs memctl, git's variables name the hook's repository.
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _USERS_SETTINGS
        }
        options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", "-C", str(self.top), *options, *args],
                input=os.fsencode(stdin),
                capture_output=True,
                env=inherited | _ENVIRONMENT,
                timeout=self._seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise self._error(f"it took over {self._seconds:g} seconds") from None
        except (OSError, ValueError) as error:
            raise self._error(str(error)) from None
        if done.returncode not in (0, allowed):
            raise self._error(os.fsdecode(done.stderr).removeprefix("fatal: "))
        return os.fsdecode(done.stdout)

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """Find the hash of each of these names that is a commit's."""
        asked = [name for name in names if re.fullmatch(r"[^\s\0:]+", name)]
        lines = "".join(f"{name}^{{commit}}\n" for name in asked)
        answers = self.git("cat-file", "--batch-check=%(objectname)", stdin=lines).splitlines()
        return {name: answer for name, answer in zip(asked, answers, strict=True) if " " not in answer}

    def commit(self, hash: str) -> UserCommit:
        """Read a commit with its files."""
        return self.log([hash], limit=1, with_files=True)[0]

    def log(
        self,
        revisions: Iterable[str],
        *,
        paths: Iterable[str] = (),
        since: float | None = None,
        limit: int | None = None,
        with_files: bool = False,
    ) -> list[UserCommit]:
        """List commits, newest first. `since` goes by when they were committed, and is what keeps this quick."""
        options = [*_since(since), *([f"--max-count={limit}"] if limit else []), *(_FILES if with_files else ())]
        output = self.git(*_LOG, *options, "--end-of-options", *revisions, "--", *map(_literal, paths))
        return [_commit(record) for record in re.split(r"\0{2,}(?=[0-9a-f]{40,64} \d)", output)[1:]]

    def blame(self, path: str, line: int, *, since: float | None = None) -> Blame:
        """Find the commit that last changed a line of a file, as that is in the working tree."""
        options = ["--porcelain", "--root", "--no-textconv", "--no-ignore-revs-file", "-w", f"-L{line},{line}"]
        output = self.git("blame", *options, *_since(since), "--", path, settings=self._without_filters)
        hash, *header = output.partition("\n\t")[0].split("\n")
        name = next(one.removeprefix("filename ") for one in header if one.startswith("filename "))
        hash = hash.split()[0]
        return Blame(hash if hash.strip("0") else "", path if name.startswith('"') else name, "boundary" in header)

    def has_committed(self, path: str) -> bool:
        """Say whether the last commit has a file or a folder."""
        return bool(self.resolve(["HEAD"]) and self.git("ls-tree", "HEAD", "--", _literal(path)))

    def content(self, commit: str, path: str) -> bytes | None:
        """Read a file of a commit, through links that stay inside it. None if it has no such file."""
        answer = self.git("cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{path}\n")
        header, _, content = answer.partition("\n")
        return os.fsencode(content[:-1]) if header.split()[1:2] == ["blob"] else None

    def is_users(self, commit: UserCommit) -> bool:
        """Say whether a commit's author has the name or the address that git is set up with, if it has any."""
        return not self._user or not self._user.isdisjoint(map(str.casefold, commit.author))

    def is_cut_off(self, commit: UserCommit) -> bool:
        """Say whether a shallow clone lacks a commit's parents, so that it seems to have written every file."""
        return not commit.parents and "\nparent " in self.git("cat-file", "commit", commit.hash).partition("\n\n")[0]

    def uncommitted(self) -> list[str]:
        """List the files that are changed, staged or new, and not ignored."""
        options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal")
        return [entry[3:] for entry in self.git("status", *options, settings=self._without_filters).split("\0")[:-1]]

    def tracked(self) -> list[str]:
        """List the files that git tracks."""
        return self.git("ls-files", "-z").split("\0")[:-1]

    def deleted(self, depth: int) -> list[str]:
        """List the files that the last so many commits deleted or renamed."""
        commits = self.git("rev-list", f"--max-count={depth}", "HEAD", "--")
        options = ("--stdin", "-r", "-z", "--no-commit-id", "--diff-filter=D", *_FILES)
        return self.git("diff-tree", *options, stdin=commits).split("\0")[:-1]

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Pick out the paths that git ignores."""
        asked = "".join(f"./{path}\0" for path in paths)
        found = self.git("check-ignore", "-z", "--stdin", stdin=asked, allowed=1)
        return {path.removeprefix("./") for path in found.split("\0")[:-1]}

    @cached_property
    def _user(self) -> set[str]:
        found = self.git("config", "-z", "--get-regexp", r"^(user|author)\.(name|email)$", allowed=1)
        return {setting.partition("\n")[2].casefold() for setting in found.split("\0")[:-1]}

    @cached_property
    def _without_filters(self) -> list[str]:
        """Settings that turn off the filters through which git would pass a file of the working tree."""
        keys = self.git("config", "-z", "--name-only", "--get-regexp", r"^filter\.", allowed=1).split("\0")[:-1]
        if any("=" in key for key in keys):
            raise self._error("a filter with = in its name cannot be turned off")
        return [f"{key}=" for key in keys]

    def _error(self, reason: str) -> RepositoryError:
        cause = f"git cannot read {readable(self.top)}: {shorten(clean(reason), 200).rstrip('.')}."
        return RepositoryError(cause, fix="Check that `git status` works there.")


def without_request_number(subject: str) -> str:
    """Take off the number of a pull request, which a forge adds to the subject when it squashes."""
    return re.sub(r" \([#!]\d+\)\Z", "", subject)


def _since(time: float | None) -> list[str]:
    return [f"--max-age={max(0, int(time))}"] if time else []


def _literal(path: str) -> str:
    return f":(literal){path}"


def _commit(record: str) -> UserCommit:
    header, name, address, rest = record.split("\n", 3)
    message, *files = rest.split("\0")
    hash, time, *parents = header.split()
    files = [file.removeprefix("\n") for file in files if file]
    return UserCommit(hash, int(time), parents, (name, address), message.strip(), files)
