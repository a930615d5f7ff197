"""Which purges a history has been through. Each purge leaves a commit with a trailer that names it."""

import os
from hashlib import sha256

from memctl.workspace.git import PastCommit, Repository

TRAILER, _TOOK = "Purge: ", "Took: "


def purges_in(repository: Repository, commit: str | None) -> set[str]:
    """List the purges that a history has been through. A history that lacks one may still hold what it removed."""
    return _trailers(repository, commit, TRAILER)


def purge_trailers(purges: set[str]) -> str:
    """Format the trailers that name these purges."""
    return "".join(f"{TRAILER}{purge}\n" for purge in sorted(purges))


def common_commit(repository: Repository, ours: str, theirs: str) -> str | None:
    """Find the merge base. A purge changes every hash, so across one it is the last change that both sides have."""
    our_purges, their_purges = purges_in(repository, ours), purges_in(repository, theirs)
    if our_purges == their_purges:
        return repository.merge_base(ours, theirs)

    # Take it from the side that was not purged, so that what the purge removed shows as a deletion.
    whole, purged = (ours, theirs) if their_purges - our_purges else (theirs, ours)
    shared = set(map(_fingerprint, repository.log(purged))) | _trailers(repository, purged, _TOOK)
    return next((commit.id for commit in repository.log(whole) if _fingerprint(commit) in shared), None)


def took_trailer(repository: Repository, theirs: str) -> str:
    """Format a trailer that says their commit was merged. Across a purge it cannot become a parent."""
    return f"{_TOOK}{_fingerprint(repository.log(theirs, limit=1)[0])}\n"


def _fingerprint(commit: PastCommit) -> str:
    """Identify a commit by its time and message, which a purge leaves alone."""
    return sha256(os.fsencode(f"{commit.time} {commit.message}")).hexdigest()[:20]


def _trailers(repository: Repository, tip: str | None, name: str) -> set[str]:
    commits = repository.log(tip, containing=name) if tip else []
    lines = (line for commit in commits for line in commit.message.split("\n"))
    return {line.removeprefix(name) for line in lines if line.startswith(name)}
