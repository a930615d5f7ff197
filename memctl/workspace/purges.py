"""Which purges a history has been through. Each leaves a commit with a trailer that names it."""

import os
import time
from hashlib import sha256

from memctl.workspace.git import Repository

TRAILER, _TOOK = "Purge: ", "Took: "
_PATIENCE_SECONDS = 60


def prune(repository: Repository) -> None:
    """Delete every object that no branch reaches."""
    repository.run("reflog", "expire", "--expire=now", "--all")
    collect = ("-c", "gc.cruftPacks=false", "gc", "--quiet", "--prune=now")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # git refuses while another gc runs, such as one that outlived a killed purge.
    while (repository.folder / "gc.pid").exists() and time.monotonic() < deadline:
        if repository.ask(*collect) is not None:
            return
        time.sleep(0.2)
    repository.run(*collect)


def purges_in(repository: Repository, commit: str | None) -> set[str]:
    """The purges that a history has been through. One that lacks a purge may still hold what it removed."""
    return _trailers(repository, commit, TRAILER)


def common_commit(repository: Repository, ours: str, theirs: str) -> str | None:
    """The merge base. A purge changes every hash, so across one it is the last change that both have made."""
    our_purges, their_purges = purges_in(repository, ours), purges_in(repository, theirs)
    if our_purges == their_purges:
        return repository.ask("merge-base", ours, theirs)

    # Take it from the side that was not purged, so that what the purge removed shows as a deletion.
    whole, purged = (ours, theirs) if their_purges - our_purges else (theirs, ours)
    shared = _commits(repository, purged).keys() | _trailers(repository, purged, _TOOK)
    return next((commit for mark, commit in _commits(repository, whole).items() if mark in shared), None)


def took_trailer(repository: Repository, theirs: str) -> str:
    """Across a purge their commit cannot become a parent, so this notes that it has been merged."""
    return f"{_TOOK}{next(iter(_commits(repository, theirs, '-1')))}\n"


def _commits(repository: Repository, tip: str, *options: str) -> dict[str, str]:
    """Newest first, each under a mark that a purge does not change."""
    rows = repository.run("log", "-z", "--topo-order", "--format=%H %at %B", *options, tip).split("\0")
    parts = (row.partition(" ") for row in rows if row)
    return {sha256(os.fsencode(rest)).hexdigest()[:20]: commit for commit, _, rest in parts}


def _trailers(repository: Repository, commit: str | None, name: str) -> set[str]:
    messages = repository.run("log", "--format=%B", f"--grep=^{name}", commit) if commit else ""
    return {line.removeprefix(name) for line in messages.split("\n") if line.startswith(name)}


def purge_trailers(purges: set[str]) -> str:
    return "".join(f"{TRAILER}{purge}\n" for purge in sorted(purges))
