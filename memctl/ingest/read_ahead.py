"""Parsing and redacting many logs in a second process, while the first stores and indexes them.

It is only a shortcut: a file that it fails on, or that has changed since, is read again in the usual way.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO, NamedTuple

from memctl.formats.chat import Chat, Source
from memctl.formats.registry import read_chats
from memctl.index.freshness import fingerprint
from memctl.ingest.clean import tidy

LEAST_BYTES = 20_000_000  # With less to read, starting a process costs more than it saves.
_LARGEST_FILE, _MOST_AHEAD = 50_000_000, 64


class Parsed(NamedTuple):
    """One file's chats, and what was noticed while it was read."""

    fingerprint: str
    source: Source
    chats: list[Chat]


class ReadAhead:
    """Hands out the second process's results, in the order of its files."""

    def __init__(self, paths: list[str], results: IO[bytes] | None) -> None:
        self._waiting, self._results = dict.fromkeys(paths), results

    def take(self, path: str) -> Parsed | None:
        """Return a file's chats, if they were read from it as it is now."""
        while self._results and path in self._waiting:
            self._waiting.pop(first := next(iter(self._waiting)))
            try:
                # The pipe comes from our own child.
                parsed = pickle.load(self._results)
            except (EOFError, pickle.UnpicklingError):
                self._results = None
                return None
            if first == path and parsed and parsed[0] == fingerprint(path):
                return Parsed(*parsed)
        return None


@contextmanager
def read_ahead(sources: list[Source], format: str | None) -> Iterator[ReadAhead]:
    """Start reading those of these files that are logs, if they are many and there is a second core."""
    sizes = {str(one.path): (one, _size(one)) for one in sources if one.suffix == ".jsonl"}
    logs = {path: one for path, (one, size) in sizes.items() if 0 < size <= _LARGEST_FILE}
    if len(logs) < 2 or sum(sizes[path][1] for path in logs) < LEAST_BYTES or (os.cpu_count() or 1) < 2:
        yield ReadAhead([], None)
        return
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdin
        try:
            with suppress(BrokenPipeError), child.stdin:
                pickle.dump((list(logs.values()), format), child.stdin)
            yield ReadAhead(list(logs), child.stdout)
        finally:
            child.kill()


def _size(source: Source) -> int:
    with suppress(OSError):
        return source.path.stat().st_size if source.path else 0
    return 0


def _parse(source: Source, format: str | None) -> tuple[str, Source, list[Chat]] | None:
    with suppress(Exception), Path(source.path or "").open("rb") as data:
        before, chats = fingerprint(str(source.path)), list(read_chats(data, source, format))
        for chat in chats:
            chat.tidied = tidy(chat.messages)
        return before, source, chats
    return None


def _send(results: "Queue[bytes]") -> None:
    try:
        while result := results.get():
            sys.stdout.buffer.write(result)
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)  # If the first process has died, nobody would empty the queue.


def _main() -> None:
    sources, format = pickle.load(sys.stdin.buffer)
    results: Queue[bytes] = Queue(_MOST_AHEAD)  # A pipe alone would stop this process whenever the other indexes.
    Thread(target=_send, args=[results]).start()
    try:
        for source in sources:
            results.put(pickle.dumps(_parse(source, format)))
    finally:
        results.put(b"")


if __name__ == "__main__":
    gc.set_threshold(200_000)  # As in the first process.
    _main()
