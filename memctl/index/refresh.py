"""Bringing the index up to date, in transactions small enough that memory stays bounded and a kill loses little."""

import sqlite3
from collections.abc import Iterable

from memctl.index.documents import write_document_rows
from memctl.index.files import RecordFiles
from memctl.index.freshness import fingerprint, signature
from memctl.index.hints import write_hints
from memctl.index.schema import column, get_meta, set_meta
from memctl.index.threads import ThreadWriter
from memctl.workspace.git import Repository
from memctl.workspace.layout import ARCHIVE, TRANSCRIPTS, Workspace

_BYTES_PER_TRANSACTION = 8_000_000
MANY_FILES = 2000  # From here on, asking git what changed is quicker than looking at each file.


def refresh(db: sqlite3.Connection, workspace: Workspace, *, rescan: bool) -> None:
    """Read what has changed in the workspace. `rescan` looks at every record file instead of asking git."""
    # Taken first, so that a change made while we read leaves the index stale.
    seen = signature(workspace)
    threads = ThreadWriter(db, workspace.settings)
    files = RecordFiles(db, workspace, threads)
    with db:
        db.execute("begin immediate")
        write_document_rows(db, workspace, threads)
        committed = None if rescan else _committed_since(db, workspace, seen)
        changed = _changed(db, workspace) if committed is None else committed
        _in_batches(db, files, threads, map(files.read, changed))
        files.flush()
        _in_batches(db, files, threads, files.rewrite_dirty())
        write_document_rows(db, workspace, threads)  # Again only if those records brought a new project.
        threads.flush()
        write_hints(db, workspace.settings.encoding)
        set_meta(db, "signature", seen)


def _changed(db: sqlite3.Connection, workspace: Workspace) -> list[str]:
    """List the files that changed: those that are gone, then transcripts, then the entries made from them."""
    known = dict(db.execute("select name, stat from files"))
    names = workspace.files(TRANSCRIPTS) + workspace.files(ARCHIVE)
    changed = [name for name in names if known.pop(name, None) != fingerprint(f"{workspace.root}/{name}")]
    return [*known, *changed]


def _committed_since(db: sqlite3.Connection, workspace: Workspace, seen: str) -> list[str] | None:
    """List the record files committed since the last refresh. None if there are few files, or git cannot tell."""
    commits = [found.partition("\n")[0] for found in (get_meta(db, "signature") or "", seen)]
    if not all(map(str.isalnum, commits)) or not column(db, "select 1 from files limit 1 offset ?", MANY_FILES):
        return None
    listing = Repository(workspace.root).changed_paths(commits[0], commits[1], TRANSCRIPTS, ARCHIVE)
    if listing is None:
        return None
    names = (name for name in listing if name.endswith(".jsonl"))
    return sorted(names, key=lambda name: (name.startswith(ARCHIVE), name))


def _in_batches(db: sqlite3.Connection, files: RecordFiles, threads: ThreadWriter, steps: Iterable[int]) -> None:
    written = 0
    for size in steps:
        written += size
        if written > _BYTES_PER_TRANSACTION:
            files.flush()
            threads.flush()
            db.execute("commit")
            db.execute("begin immediate")
            written = 0
