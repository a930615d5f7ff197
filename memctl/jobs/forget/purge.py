"""Rewriting git's history without what was forgotten.

git-filter-repo discards uncommitted edits and removes remotes, so it works on a mirror, never on the workspace.
"""

import json
import os
import shutil
import subprocess
import sys
from typing import Any

from memctl.errors import MemctlError
from memctl.jobs.forget.matching import Needle
from memctl.jobs.forget.scrub import Scrubber
from memctl.records.ids import new_change_id
from memctl.workspace.git import IDENTITY, Repository
from memctl.workspace.layout import Workspace

_TRAILER = "Purge: "


def check_purgeable(repository: Repository) -> None:
    if repository.ask("rev-parse", "--verify", "--quiet", "refs/stash"):
        raise MemctlError(
            f"{repository.root} has stashed changes, which a purge would lose.",
            fix=f"Apply or drop them first: {repository.command('stash', 'list')}",
        )


def purge(workspace: Workspace, repository: Repository, erased: list[str], text: str) -> None:
    """Call with the write lock held. If it is interrupted, the history is either all old or all new."""
    mirror = workspace.local("purge.git")
    shutil.rmtree(mirror, ignore_errors=True)
    try:
        orders = {"root": str(workspace.root), "erased": erased, "text": text}
        _filter_in_a_child(str(mirror), orders)
        repository.run("fetch", "--quiet", "--atomic", "--update-head-ok", "--no-tags", str(mirror), "+refs/*:refs/*")
    finally:
        shutil.rmtree(mirror, ignore_errors=True)
    repository.stage_head(list(repository.tree("HEAD")))
    prune(repository)


def prune(repository: Repository) -> None:
    """Delete every object that no branch reaches."""
    repository.run("reflog", "expire", "--expire=now", "--all")
    repository.run("-c", "gc.cruftPacks=false", "gc", "--quiet", "--prune=now")


def purges_in(repository: Repository, commit: str | None) -> set[str]:
    """The purges that a history has been through. One that lacks a purge may still hold what it removed."""
    messages = repository.run("log", "--format=%B", f"--grep=^{_TRAILER}", commit) if commit else ""
    return {line.removeprefix(_TRAILER) for line in messages.split("\n") if line.startswith(_TRAILER)}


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
    return "".join(f"{_TRAILER}{purge}\n" for purge in sorted(purges))


def _filter_in_a_child(mirror: str, orders: dict[str, Any]) -> None:
    # The library changes the working directory's repository and exits on errors. What to remove goes by stdin,
    # where no other user can see it.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = [sys.executable, "-P", "-m", __name__, mirror]
    done = subprocess.run(command, input=json.dumps(orders), text=True, capture_output=True, env=environment)
    if done.returncode:
        raise MemctlError(
            f"git's history could not be rewritten: {done.stderr.strip().rpartition(chr(10))[2]}",
            fix="The files are clean, and the history is as it was. Run the same command again.",
        )


def _filter_mirror(mirror: str, orders: dict[str, Any]) -> None:
    import git_filter_repo

    def git(*args: str) -> str:
        return subprocess.run(["git", *IDENTITY, *args], check=True, text=True, stdout=subprocess.PIPE).stdout.strip()

    git("clone", "--quiet", "--mirror", "--no-local", "--template=", orders["root"], mirror)
    os.chdir(mirror)
    scrubber = Scrubber(erased := set(orders["erased"]), erased, Needle(orders["text"]))
    blobs: dict[tuple[bytes, bytes], Any] = {}

    def rewrite(name: bytes, mode: bytes, blob: bytes, store: Any) -> tuple[bytes, bytes | None, Any]:
        if not mode.startswith(b"100") or not name.endswith((b".md", b".jsonl")):
            return name, mode, blob
        if (name, blob) not in blobs:
            after = scrubber.file(os.fsdecode(name), before := store.get_contents_by_identifier(blob))
            blobs[name, blob] = blob if after == before else store.insert_file_with_contents(after or b"")
        return name, mode, blobs[name, blob]

    def reword(message: bytes) -> bytes:  # Ours hold no remembered text, but other programs commit here too.
        lines = message.decode(errors="replace").split("\n")
        return "\n".join(
            line for line in lines if line.startswith(_TRAILER) or not scrubber.needle.is_in(line)
        ).encode()

    options = git_filter_repo.FilteringOptions.parse_args(["--force", "--partial", "--quiet", "--prune-empty=never"])
    git_filter_repo.RepoFilter(options, file_info_callback=rewrite, message_callback=reword).run()
    message = f"forget: purged the history\n\n{purge_trailers({new_change_id()})}"
    git("update-ref", "HEAD", git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", message))


if __name__ == "__main__":
    _filter_mirror(sys.argv[1], json.load(sys.stdin))
