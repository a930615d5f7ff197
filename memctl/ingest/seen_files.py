"""The files that have been read whole, so that an unchanged one costs a `stat`. Losing this list loses nothing."""

import json
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

from memctl.formats.chat import Bookmark
from memctl.formats.json_stream import MAX_RECORD
from memctl.records.ids import make_id
from memctl.store import Store
from memctl.workspace import local_state
from memctl.workspace.jsonl import decode
from memctl.workspace.layout import Workspace

_NAME = "imported.json"


class SeenFiles:
    """Each file's size and times, by a hash of its path."""

    def __init__(self, store: Store, terms: str) -> None:
        """Load the list. `terms` is whatever else decides what comes of a file, so a change in it empties the list."""
        self._store, self._terms = store, make_id("", terms)
        self._seen = local_state.load_table(store.workspace, _NAME)
        self._is_changed = False
        # After a `git reset` or a restore from backup, files that were read hold messages that are no longer stored.
        last_stored = self._seen.get("last", "")
        if self._seen.get("terms") != self._terms or (last_stored and not store.index.known([last_stored])):
            self._seen = {}

    def has(self, key: str, status: os.stat_result) -> bool:
        """Say whether a file was read as it is now."""
        return self._seen.get(make_id("", key)) == _signature(status)

    def add(self, key: str, status: os.stat_result) -> None:
        """Note that a file has been read."""
        self._seen[make_id("", key)] = _signature(status)
        self._is_changed = True

    def bookmark(self, key: str, data: IO[bytes]) -> Bookmark | None:
        """Find where a log was last read up to, if the same record is still there."""
        with suppress(ValueError, TypeError, OSError):
            found = Bookmark(*json.loads(self._seen.get(make_id("b", key), "")))
            data.seek(found.place)
            return found if (decode(data.readline(MAX_RECORD)) or {}).get("uuid") == found.record else None
        return None

    def add_bookmark(self, key: str, data: IO[bytes], start: int, bookmark: Bookmark) -> None:
        """Note where to go on in a log. The bookmark's line is counted from the byte `start`."""
        data.seek(start)
        place = start + sum(map(len, islice(data, bookmark.place - 1)))
        self._seen[make_id("b", key)] = json.dumps(bookmark._replace(place=place))
        self._is_changed = True

    def save(self, last_stored: str | None) -> None:
        """Write the list. Call this only once the messages of every file that was added are committed."""
        if last_stored:
            self._seen["last"] = last_stored
        if self._is_changed and not self._store.dry_run:
            local_state.save(self._store.workspace, _NAME, self._seen | {"terms": self._terms})
            self._is_changed = False


def was_read(workspace: Workspace, path: Path) -> bool:
    """Say whether a file has nothing new, or is gone, without opening the index."""
    with suppress(OSError, ValueError):
        return _signature(path.stat()) in local_state.load_table(workspace, _NAME).values()
    return True


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
