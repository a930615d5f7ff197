"""Which purges a history has been through. Each leaves a commit with a trailer that names it."""

import time

from memctl.workspace.git import Repository

TRAILER = "Purge: "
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
    messages = repository.run("log", "--format=%B", f"--grep=^{TRAILER}", commit) if commit else ""
    return {line.removeprefix(TRAILER) for line in messages.split("\n") if line.startswith(TRAILER)}


def common_commit(repository: Repository, ours: str, theirs: str) -> str | None:
    """The merge base. A purge changes every hash, so across one it is the last change that both have made."""
    our_purges, their_purges = purges_in(repository, ours), purges_in(repository, theirs)
    if our_purges == their_purges:
        return repository.ask("merge-base", ours, theirs)

    def commits(tip: str) -> dict[str, str]:
        rows = repository.run("log", "-z", "--topo-order", "--format=%H %at %B", tip).split("\0")
        return {rest: commit for commit, _, rest in (row.partition(" ") for row in rows if row)}

    # Take it from the side that was not purged, so that what the purge removed shows as a deletion.
    whole, purged = map(commits, (ours, theirs) if their_purges - our_purges else (theirs, ours))
    return next((commit for change, commit in whole.items() if change in purged), None)


def purge_trailers(purges: set[str]) -> str:
    return "".join(f"{TRAILER}{purge}\n" for purge in sorted(purges))
