"""Pull, merge and push through any git remote. The lock is never held while the network is in use."""

from typing import TypedDict

from memctl.base.errors import MemctlError
from memctl.base.text import plural
from memctl.commands.sync.merge import Merge
from memctl.commands.sync.naming import agree_on_names
from memctl.commands.sync.unsent import UNSENT, clean_commit, has_forgotten_since, squash
from memctl.index import Counts
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.git_locks import clear_after_crashes, using_git
from memctl.workspace.git_remote import Remote
from memctl.workspace.layout import SETTINGS
from memctl.workspace.purges import purge_trailers, purges_in, took_trailer
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.transaction import transaction

_ATTEMPTS = 5


class SyncReport(TypedDict):
    remote: str
    messages: int  # Received.
    entries: int
    facts_added: int
    facts_removed: int
    pushed: bool
    replaced_history: bool  # The push took the place of the remote's commits, after a purge.
    first_upload: Counts | None


def sync(store: Store, remote: str | None = None, *, push: bool = True) -> SyncReport:
    """Fetch from the remote, merge, and push."""
    repository = Repository(store.workspace.root)
    repository.ensure()
    clear_after_crashes(store.workspace, repository)
    with using_git(store.workspace):
        return _exchange(store, repository, Remote(repository, remote), push)


def _exchange(store: Store, repository: Repository, other: Remote, push: bool) -> SyncReport:
    report = SyncReport(
        remote=other.label,
        messages=0,
        entries=0,
        facts_added=0,
        facts_removed=0,
        pushed=False,
        replaced_history=False,
        first_upload=None,
    )
    for _ in range(_ATTEMPTS):
        theirs = other.fetch()
        if not theirs and not push:
            raise MemctlError(f"{other.label} is empty.", fix="Run `memctl sync URL` on the first machine, then join.")
        is_new = not theirs or not repository.tree(theirs, SETTINGS)
        if theirs and is_new and not other.was_named:  # It may be the origin of a project that `init` was run in.
            raise MemctlError(
                f"{other.label} holds something other than a workspace, and would get all of your memory.",
                fix=f"Use an empty private repository. If this one is meant, name it: memctl sync {other.label}",
            )
        clean = clean_commit(repository, theirs)
        was_purged = _pull(store, repository, theirs, report)
        ours = _commit_to_push(store, clean, theirs) if push and not store.dry_run else repository.head() or ""
        report["pushed"] = (
            push and ours != theirs and not (store.dry_run and theirs and repository.is_ancestor(ours, theirs))
        )
        report["first_upload"] = store.index.counts() if is_new else None
        report["replaced_history"] = was_purged and bool(purges_in(repository, ours) - purges_in(repository, theirs))
        if store.dry_run:
            return report
        if not report["pushed"] or other.push(ours, theirs):
            other.save()
            _clean_up(store, other, was_purged)
            return report
    raise MemctlError(f"{other.label} keeps changing.", fix="Sync again in a moment. Nothing is lost.")


def _pull(store: Store, repository: Repository, theirs: str | None, report: SyncReport) -> bool:
    """Merge their commit. Returns whether one side has been through a purge that the other has not."""
    our_purges, their_purges = purges_in(repository, repository.head()), purges_in(repository, theirs)
    was_purged = bool(theirs) and our_purges != their_purges

    def plan(snapshot: Snapshot, change: Change) -> None:
        if not theirs or repository.is_ancestor(theirs, "HEAD"):
            return
        merge = Merge(store, repository, theirs, snapshot, change)
        merge.plan()
        messages, entries = merge.new_messages, len(merge.new_entries)
        # A history that lacks a purge must not become part of one that has it.
        change.merged = None if was_purged else theirs
        change.trailers = took_trailer(repository, theirs) if was_purged else ""
        change.summary = f"received {plural(messages, 'message')} and {plural(entries, 'entry')}"
        report["messages"] += messages
        report["entries"] += entries
        report["facts_added"] += len(change.added())
        report["facts_removed"] += len(change.removed())

    if theirs and not repository.is_ancestor(theirs, "HEAD"):
        agree_on_names(store, repository, theirs)
    store.write("sync", plan)
    if theirs and their_purges - our_purges and not store.dry_run:
        _abandon_history(store, [] if our_purges - their_purges else [theirs], our_purges | their_purges)
    return was_purged


def _commit_to_push(store: Store, clean: str | None, theirs: str | None) -> str:
    with transaction(store.workspace) as writer:
        repository = writer.repository
        # After a purge elsewhere, our history is gone already.
        is_ours = not purges_in(repository, theirs) - purges_in(repository, clean)
        if is_ours and repository.head() != theirs and has_forgotten_since(repository, clean):
            squash(repository, clean, theirs)
        return repository.head() or ""


def _abandon_history(store: Store, parents: list[str], purges: set[str]) -> None:
    """Keep our files, on top of their purged history or, when each side has purged, of none."""
    with transaction(store.workspace) as writer:
        message = f"sync: left a history that was purged elsewhere\n\n{purge_trailers(purges)}"
        writer.repository.set_ref("HEAD", writer.repository.commit_tree("HEAD", parents, message))
        writer.repository.delete_refs(UNSENT)


def _clean_up(store: Store, other: Remote, was_purged: bool) -> None:
    with transaction(store.workspace) as writer:
        if was_purged:
            other.forget_fetch()
            writer.repository.prune()
        else:
            writer.repository.tidy()
