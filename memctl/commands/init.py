"""Create a workspace, or adopt the files of one that nanobot or a person began. Nothing is overwritten."""

import logging
import shutil
from pathlib import Path
from typing import TypedDict

from memctl.base.errors import MemctlError
from memctl.base.text import plural
from memctl.commands.discover import follow_top_level_memory
from memctl.commands.sync import sync
from memctl.index.scope import Scope
from memctl.ingest.consolidate import consolidate
from memctl.language.prose import listed
from memctl.language.rules import is_correction, is_standing
from memctl.records import times
from memctl.records.facts import DOCUMENTS
from memctl.store import Store
from memctl.workspace import history
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.layout import DREAM_CURSOR, INBOX, LEDGER, SETTINGS, Location, Workspace, locate
from memctl.workspace.legacy import LEGACY
from memctl.workspace.settings import Settings
from memctl.workspace.snapshot import Snapshot, read_snapshot
from memctl.workspace.templates import template
from memctl.workspace.transaction import archive_foreign_rows, transaction

log = logging.getLogger(__name__)

_MOST_RECURRING = 3


class InitReport(TypedDict):
    workspace: str
    created: list[str]
    facts: int  # Adopted from the files that were there.
    entries: int
    model: str | None  # If one was saved.


class Recurring(TypedDict):
    """A mistake of an agent's, or a direction of the user's, that several chats of a project had."""

    kind: str  # "pitfall" or "direction".
    project: str
    text: str  # As a briefing has it, with the number of chats.


def init(location: Location, *, clone: str | None, dry_run: bool) -> InitReport:
    """Create, adopt or join a workspace. Also read the MEMORY.md and daily notes that OpenClaw keeps there."""
    root = locate(location)
    report = _clone(root, clone, dry_run) if clone else _set_up(root, dry_run)
    if not dry_run:
        with Store(_workspace_at(root)) as store:
            report["facts"] += follow_top_level_memory(store)
            if notes := store.workspace.daily_notes():
                report["entries"] += consolidate(store, notes)["entries"]
    return report


def recurring(store: Store) -> list[Recurring]:
    """List the few pitfalls, and the few directions, that came up in the most chats, in any project."""
    scopes = [Scope(one.project) for one in store.index.projects() if one.project]
    hints = store.index.read(lambda reader: [hint for scope in scopes for hint in reader.briefed_hints(scope)])
    repeated = [hint for hint in hints if len(hint.chats) > 1]
    # A correction that had to be repeated tells more than a request that is simply made often.
    repeated.sort(key=lambda hint: (hint.kind == "direction" and not _corrects(hint.text), -len(hint.chats)))
    return [
        Recurring(kind=kind, project=hint.project, text=hint.text)
        for kind in ("pitfall", "direction")
        for hint in [hint for hint in repeated if hint.kind == kind][:_MOST_RECURRING]
    ]


def _corrects(quoted: str) -> bool:
    said = quoted.partition('"')[2]
    return is_correction(said) or is_standing(said)


def _clone(root: Path, remote: str, dry_run: bool) -> InitReport:
    """Join the workspace at a remote. Files that are here already are merged with it."""
    if dry_run:
        return {"workspace": str(root), "created": [], "facts": 0, "entries": 0, "model": None}
    is_new = not root.exists()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with Store(_workspace_at(root)) as store:
            received = sync(store, remote, push=False)
    except MemctlError:
        if is_new:
            shutil.rmtree(root)
        raise
    return _set_up(root, dry_run=False) | {"facts": received["facts_added"], "entries": received["entries"]}


def _set_up(root: Path, dry_run: bool) -> InitReport:
    if root.exists() and not root.is_dir():
        raise MemctlError(f"{root} is a file, not a folder.", fix="Name a folder with -w.")
    workspace = _workspace_at(root)
    if (root / ".git").is_dir() and not (root / SETTINGS).exists():
        _warn_if_in_use(root)
    if not (root / SETTINGS).exists():
        _name_other_files(workspace)
    if dry_run:
        return _report(workspace, _plan(workspace)[1])
    with transaction(workspace) as writer:
        workspace.path(INBOX).mkdir(exist_ok=True)
        if workspace.path(SETTINGS).exists() and workspace.files(LEDGER):
            writer.commit_external_changes(times.now())
        snapshot, change = _plan(workspace)
        change.adopted += [name for name in writer.edited_files(snapshot) if name not in change.rewrites]
        writer.commit(snapshot, change)
    return _report(workspace, change)


def _warn_if_in_use(root: Path) -> None:
    repository = Repository(root)
    if repository.head() and not repository.tree("HEAD", *DOCUMENTS):
        log.warning(
            "%s is the repository of something else. Your chats will be committed to it, and go wherever it is pushed."
            " For a workspace apart from it, name another folder with -w.",
            root,
        )


def _name_other_files(workspace: Workspace) -> None:
    """Say which of the Markdown files that are there already will be read in another way, or not at all."""
    root, memory, notes = workspace.root, workspace.top_level_memory(), workspace.daily_notes()
    if theirs := (["MEMORY.md"] if memory else []) + ([plural(len(notes), "daily note")] if notes else []):
        log.warning(
            "Reading %s as an agent's word, now and at each `memctl consolidate`. memctl never writes there.",
            " and ".join(theirs),
        )
    read = {memory, *notes, *(root / name for name in (*DOCUMENTS, LEGACY))}
    others = sorted(str(path.relative_to(root)) for path in {*root.glob("*.md"), *root.glob("memory/**/*.md")} - read)
    if others:
        log.warning("Not read: %s. To take one in: memctl remember --file PATH", listed(others, 10, ", "))


def _workspace_at(root: Path) -> Workspace:
    """Open the workspace in a folder, with the default settings if it is not set up yet."""
    return Workspace.open(root) if (root / SETTINGS).exists() else Workspace(root, Settings())


def _plan(workspace: Workspace) -> tuple[Snapshot, Change]:
    snapshot = read_snapshot(workspace, times.now(), adopting=True)
    change = snapshot.hand_edits
    change.job = "init"
    for name in (*DOCUMENTS, SETTINGS):
        has_facts = any(fact.file == name for fact in snapshot.state.lines("live"))
        if not workspace.path(name).exists() and not has_facts:
            change.rewrite(name, template(Path(name).name).encode(), before=b"")
    cursor, new = history.read_cursor(workspace, DREAM_CURSOR), {entry["id"] for entry in snapshot.foreign}
    if dreamed := [id for row in snapshot.rows if row["cursor"] <= cursor and (id := history.entry_id(row)) in new]:
        change.mark_entries("dreamed", dreamed, "foreign")
    archive_foreign_rows(workspace, snapshot, change)
    change.summary = f"adopted {plural(len(change.added()), 'fact')} and {plural(len(change.entries), 'entry')}"
    return snapshot, change


def _report(workspace: Workspace, change: Change) -> InitReport:
    return {
        "workspace": str(workspace.root),
        "created": list(change.rewrites),
        "facts": len(change.added()),
        "entries": len(change.entries),
        "model": None,
    }
