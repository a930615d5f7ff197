"""Finding the git repository around a folder.

The hook does this before every prompt, so it reads git's files itself. Only `first_commit` runs git.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

_REMOTE = re.compile(r'^[ \t]*\[remote "([^"\n]+)"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*"?([^"\n]+)', re.M | re.I)
_SUBMODULE_PATH = re.compile(r'^[ \t]*path[ \t]*=[ \t]*"?([^"\n]+)', re.M)
# git's two forms: scheme://user@host:port/path, and scp's user@host:path. A single letter before a colon is a drive.
_ADDRESS = re.compile(r"[\w+.-]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/([^?#]+)|(?:[^/]*@)?([^/:\\@]{2,}):(?!//)([^?#]+)")
_GIT_SECONDS = 1.5
_EMPTY_TREES = ("4b825dc642cb6eb9", "6ef19b41225c5369")  # With SHA-1 and with SHA-256.


class Checkout(NamedTuple):
    """A working tree, and the repository that it belongs to."""

    top: str
    main: str  # The same for all its worktrees: the main checkout, or the folder of a bare repository.
    remote: str  # As `remote_key` gives it, or the `main` of the local repository that it was cloned from.


def find_checkout(folder: str) -> Checkout | None:
    """Find the working tree that a folder is in. The folder itself need not exist any more."""
    try:
        if not Path(folder).is_absolute():
            return None
        path, home = Path(os.path.realpath(folder)), Path(os.path.realpath(Path.home()))
        for top in (path, *path.parents):
            if top == home:  # Dotfiles are often a repository, and not a project.
                return None
            if found := _repository_at(top):
                return Checkout(str(top), str(found[0]), _remote_of(*found))
    except (OSError, ValueError):
        pass
    return None


def branch_at(folder: str) -> str | None:
    """Read the branch that is checked out around a folder. A detached head, or one in a reftable, gives none."""
    if not (checkout := find_checkout(folder)):
        return None
    git = Path(checkout.top, ".git")
    try:
        if git.is_file():
            git = git.parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
        head = os.fsdecode((git / "HEAD").read_bytes()).strip()
    except (OSError, ValueError):
        return None
    branch = head.removeprefix("ref: refs/heads/")
    return branch if branch not in (head, ".invalid") else None


def superprojects(folder: str) -> list[str]:
    """List the working trees that hold a folder's repository as a submodule, the nearest first."""
    inner = find_checkout(folder)
    outer = inner and find_checkout(str(Path(inner.top).parent))
    if not inner or not outer or inner.top == outer.top:
        return []
    try:
        paths = _SUBMODULE_PATH.findall(os.fsdecode(Path(outer.top, ".gitmodules").read_bytes()))
    except OSError:
        return []
    is_listed = any(Path(outer.top, path.strip()) == Path(inner.top) for path in paths)
    return [outer.top, *superprojects(outer.top)] if is_listed else []


def remote_key(url: str) -> str:
    """Reduce a remote's URL to `host/path`, which is the same over SSH and HTTPS. A local path gives nothing."""
    if not (found := _ADDRESS.match(url.strip())):
        return ""
    host, path = filter(None, found.groups())
    return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"


def first_commit(checkout: Checkout) -> str:
    """Identify a repository by its history. One with no commit, or too many to walk in time, gives nothing."""
    from memctl.repository import RepositoryError, UserRepository

    repository = UserRepository(checkout.top, seconds=_GIT_SECONDS)
    try:
        root = repository.git("rev-list", "--max-parents=0", "--first-parent", "--format=%T", "HEAD", "--")
        _, commit, tree = root.split()
        # Empty commits that a script made in the same second are equal, so such a one counts only with its folder.
        return f"{commit} {Path(checkout.main).stat().st_ino}" if tree.startswith(_EMPTY_TREES) else commit
    except (OSError, ValueError, RepositoryError):
        return ""


def _repository_at(top: Path) -> tuple[Path, Path] | None:
    """Find the main folder and the shared git folder of a repository that starts here. See gitrepository-layout(5)."""
    git = top / ".git"
    if git.is_dir():
        return top, git
    if not git.is_file():
        return (top, top) if (top / "HEAD").is_file() and (top / "objects").is_dir() and top.name[:1] != "." else None
    git = Path(os.path.realpath(top / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()))
    if git.parent.name != "worktrees":  # A submodule, or the folder around a bare repository.
        return top, git
    shared = git.parent.parent
    return shared.parent if shared.name.startswith(".") else shared, shared


def _remote_of(main: Path, git: Path, *, follow: bool = True) -> str:
    try:
        remotes = dict(_REMOTE.findall(os.fsdecode((git / "config").read_bytes())))
    except OSError:
        return ""
    url = remotes.get("origin", next(iter(remotes.values()), "")).strip()
    if not url or (key := remote_key(url)) or not follow:
        return url and key
    path = Path(os.path.realpath(main / url.removeprefix("file://")))
    found = _repository_at(path.parent if path.name.startswith(".") else path)
    return (_remote_of(*found, follow=False) or str(found[0])) if found else ""
