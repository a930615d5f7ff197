"""Bringing the index up to date, in transactions small enough that memory stays bounded and a kill loses little."""

import sqlite3
from collections.abc import Iterable

from memctl.index.files import Files, changed_files
from memctl.index.freshness import signature
from memctl.index.notes import write_notes
from memctl.index.schema import store
from memctl.index.threads import Threads
from memctl.workspace.layout import Workspace

_BYTES_PER_TRANSACTION = 8_000_000


def refresh(db: sqlite3.Connection, workspace: Workspace) -> None:
    # Taken first, so that a change made while we read leaves the index stale.
    seen = signature(workspace)
    threads = Threads(db, workspace.settings.encoding)
    files = Files(db, workspace, threads)
    with db:
        db.execute("begin immediate")
        write_notes(db, workspace, threads)
        _in_batches(db, threads, map(files.read, changed_files(db, workspace)))
        _in_batches(db, threads, files.rewrite_dirty())
        threads.flush()
        store(db, "signature", seen)


def _in_batches(db: sqlite3.Connection, threads: Threads, steps: Iterable[int]) -> None:
    written = 0
    for size in steps:
        written += size
        if written > _BYTES_PER_TRANSACTION:
            threads.flush()
            db.execute("commit")
            db.execute("begin immediate")
            written = 0
