"""Reading files, folders, zips and stdin into the transcripts. One that cannot be read never stops the others."""

import io
import json
import logging
import os
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import date, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from memctl import __version__
from memctl.base.errors import MemctlError, UsageError
from memctl.base.paths import expanded, readable
from memctl.base.redaction import redact
from memctl.base.text import clean
from memctl.base.workers import in_order, workers
from memctl.formats.chat import Bookmark, Chat, NeedsWholeLog, NotATranscript, Source
from memctl.formats.registry import FORMATS, format_named, read_chats
from memctl.ingest.batches import STDIN_SOURCE, Batches
from memctl.ingest.clean import tidy
from memctl.ingest.exclusions import Exclusions
from memctl.ingest.find_files import File, Walk, members
from memctl.ingest.reports import ImportReport
from memctl.ingest.seen_files import SeenFiles
from memctl.ingest.sources import sources_of
from memctl.ingest.unknown_tools import UnknownTools
from memctl.projects import Projects
from memctl.records.times import parse_day
from memctl.store import Store
from memctl.workspace.layout import INBOX
from memctl.workspace.settings import config_path, load_user_config

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

log = logging.getLogger(__name__)

STDIN = "-"
_MOST_LINES_NAMED = 10
_LONGEST_ORIGIN = 80
BOOKMARK_FROM_BYTES = 200_000
WORKERS_FROM_BYTES = 8_000_000  # With less to read, starting processes costs more than it saves.
_LARGEST_FOR_A_WORKER = 50_000_000  # It holds all of a file's chats at once.
# All but the first and the last come from a damaged zip.
_UNREADABLE = (
    OSError,
    EOFError,
    UnicodeError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    NotImplementedError,
    RecursionError,
)


class _Parsed(NamedTuple):
    """One file's chats, what was noticed while it was read, and its size and times before that."""

    chats: list[Chat]
    source: Source
    status: os.stat_result


def import_chats(
    store: Store,
    paths: Sequence[str | os.PathLike[str]] = (),
    *,
    format: str | None = None,
    since: date | str | None = None,
    project: str | None = None,
    folders: Sequence[str] = (),
    ends_only: bool = False,
) -> ImportReport:
    """Store the messages that are new. With no paths, those in inbox/ and in the user's configured sources.

    `folders` are where the chats were held, as a hook was told: some logs do not say.
    `ends_only` reads a long log from its last prompt that was read before, where its format allows that.
    """
    report = Importer(store, format, since, project, folders).run(paths, ends_only=ends_only)
    problems = report["problems"]
    if paths and problems and not report["files"] and not report["unchanged_files"]:
        raise MemctlError("\n".join(problems), fix="Nothing was imported.")
    return report


class Importer:
    """One run of reading. `project` is given to all its chats, in place of their own."""

    def __init__(
        self,
        store: Store,
        format: str | None = None,
        since: date | str | None = None,
        project: str | None = None,
        folders: Sequence[str] = (),
    ) -> None:
        self._store, self._config, self._project, self._folders = store, load_user_config(), project, folders
        projects = Projects(store)
        self._format = format_named(format) if format else None
        self._exclusions = Exclusions(self._config, projects)
        self._seen = SeenFiles(store, f"{__version__} {FORMATS} {self._exclusions.fingerprint}")
        self._report = ImportReport(
            messages=0, conversations=0, known=0, updated=0, excluded=0, skipped_records=0,
            files=0, unchanged_files=0, other_files=0, formats={}, problems=[],
        )  # fmt: skip
        self._problems, self._unknown_tools = self._report["problems"], UnknownTools()
        first_day = parse_day(since, "--since")
        self.batches = Batches(store, self._report, projects, self._exclusions, first_day, self._remember_files)

    def run(self, paths: Sequence[str | os.PathLike[str]], *, ends_only: bool = False) -> ImportReport:
        """Read files, folders and stdin or, with no paths, the inbox and the user's sources."""
        walk = Walk(self._store.workspace, self._exclusions, self._problems)
        roots = [expanded(path) for path in paths if path != STDIN] if paths else self._configured()
        files = [file for root in roots for file in walk.files(root)]
        if STDIN in paths:
            self._read(sys.stdin.buffer, Source(STDIN_SOURCE), self._store.now())
        changed = [file for file in files if not self._is_unchanged(file)]
        self._report["unchanged_files"] += len(files) - len(changed)
        is_large = not ends_only and sum(map(_size, changed)) >= WORKERS_FROM_BYTES
        with workers() if is_large else nullcontext():
            ahead = in_order(partial(_parse, format=self._format), changed if is_large else [])
            for done, file in enumerate(changed):
                self._store.progress("Reading files", done, len(changed))
                self._import(file, next(ahead, None), ends_only)
            self.batches.commit()
        self._unknown_tools.report(self._store)
        return self._report

    def run_on_messages(self, messages: Sequence[Mapping[str, Any]], conversation: str | None) -> ImportReport:
        """Read a list of messages, as if it were a JSON file."""
        try:
            data = json.dumps({"id": conversation, "messages": list(messages)} if conversation else list(messages))
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"`messages` cannot be written as JSON: {error}.", fix="Give plain dictionaries."
            ) from None
        self._format = self._format or "messages"
        for _, chat in self._chats(io.BytesIO(data.encode()), Source("messages")):
            chat.id = conversation or chat.id
            self._add(chat, "python", self._store.now())
        self.batches.commit()
        if self._problems and not self._report["files"]:
            raise MemctlError("\n".join(self._problems), fix="Nothing was imported.")
        return self._report

    def _configured(self) -> list[Path]:
        inbox = self._store.workspace.path(INBOX)
        roots = ([inbox] if inbox.is_dir() else []) + self._store.workspace.daily_notes()
        for source in sources_of(self._store):
            if (path := expanded(source)).is_absolute() and path.exists():
                roots.append(path)
            else:
                cause = "does not exist" if path.is_absolute() else "is not a full path"
                self._problems.append(f"The source {source} {cause}. Correct `sources` in {config_path()}.")
        return roots

    def _remember_files(self) -> None:
        self._seen.save(self.batches.last_id)

    def _key(self, file: File) -> str:
        return f"{file} {self._format} {self._project}"

    def _is_unchanged(self, file: File) -> bool:
        with suppress(OSError):
            return self._seen.has(self._key(file), os.stat(file.path))  # noqa: PTH116 - A Path would double its cost.
        return False

    def _import(self, file: File, parsed: _Parsed | None, ends_only: bool) -> None:
        try:
            status = parsed.status if parsed else Path(file.path).stat()
            data = Path(file.path).open("rb")  # noqa: SIM115 - Only its own errors are this file's fault.
        except OSError as error:
            self._problems.append(
                f"Cannot read {readable(file.path)}: {error.strerror}. Check the path and its permissions."
            )
            return
        with data:
            if ends_only and (bookmark := self._seen.bookmark(self._key(file), data)):
                with suppress(NeedsWholeLog):
                    self._read_file(file, data, status, bookmark, None)
                    return
            self._read_file(file, data, status, None, parsed)

    def _read_file(
        self, file: File, data: IO[bytes], status: os.stat_result, bookmark: Bookmark | None, parsed: _Parsed | None
    ) -> None:
        """Read a file from a bookmark or from its start. Only the latter counts as having seen it."""
        before, excluded = (len(self._problems), self.batches.too_early), self._report["excluded"]
        key, source = self._key(file), parsed.source if parsed else _source_of(file)
        source.read_from, is_file = bookmark, stat.S_ISREG(status.st_mode)
        start = data.seek(bookmark.place if bookmark else 0) if is_file else 0
        self._read(data, source, datetime.fromtimestamp(max(status.st_mtime, 0)), parsed.chats if parsed else None)
        if not is_file or before != (len(self._problems), self.batches.too_early):
            return
        if not bookmark:
            self._seen.add(key, status)
        # An exclusion may rest on any part of a chat, so an excluded one is always read whole.
        if source.bookmark and status.st_size > BOOKMARK_FROM_BYTES and excluded == self._report["excluded"]:
            self._seen.add_bookmark(key, data, start, source.bookmark)

    def _read(self, data: IO[bytes], source: Source, saved: datetime, parsed: list[Chat] | None = None) -> None:
        for part, chat in self._chats(data, source, parsed):
            self._add(chat, _origin(part.name), saved)

    def _add(self, chat: Chat, origin: str, saved: datetime) -> None:
        if not self._exclusions.names(chat.project):  # Else another name would let an excluded chat in.
            chat.project = self._project or chat.project
        for folder in self._folders:
            chat.worked_in(folder)
        self._unknown_tools.count(chat)
        self.batches.add(chat, origin, saved)

    def _chats(
        self, data: IO[bytes], source: Source, parsed: list[Chat] | None = None
    ) -> Iterator[tuple[Source, Chat]]:
        """Yield a file's chats. The caller stores them, so its errors are never taken for faults of the file."""
        buffered = cast(io.BufferedReader, data if hasattr(data, "peek") else io.BufferedReader(cast(Any, data)))
        has_speech = False
        try:
            if source.suffix == ".zip" or (source.named and buffered.peek(4).startswith(b"PK\x03\x04")):
                yield from self._unzipped(buffered, source)
                return
            if source.suffix == ".zst" and source.path:  # Codex can pack its older logs.
                buffered, source.path = io.BufferedReader(zstd.open(buffered)), source.path.with_suffix("")
            for chat in read_chats(buffered, source, self._format) if parsed is None else parsed:
                has_speech = has_speech or any(turn.text.strip() for turn in chat.messages if turn.role != "tool")
                yield source, chat
        except NotATranscript as error:
            self._report["other_files"] += not source.named
            self._problems += [error.with_fix] if source.named else []
        except MemctlError as error:
            self._problems.append(error.with_fix)
            self._report["files"] += has_speech
        except _UNREADABLE as error:
            self._problems.append(f"Cannot read {source.name}: {error}. Copy or download it again.")
            self._report["files"] += has_speech
        else:
            self._account_for(source, has_speech)

    def _unzipped(self, data: IO[bytes], source: Source) -> Iterator[tuple[Source, Chat]]:
        if not data.seekable():
            raise MemctlError(f"{source.name} is a zip, which cannot be read from a pipe.", fix="Give its path.")
        before = (self._report["files"], len(self._problems))
        with zipfile.ZipFile(data) as archive:
            for member in members(archive, source.name):
                # A zip that was only met in a folder may be anything, so its text files are not taken for notes.
                inner = Source(f"{source.name}/{member.filename}", Path(member.filename), False, not source.named)
                with archive.open(member) as stream:
                    yield from self._chats(stream, inner)
        if before == (self._report["files"], len(self._problems)):
            raise NotATranscript(
                f"{source.name} holds no conversations.", fix="Give the zip that holds conversations.json."
            )

    def _account_for(self, source: Source, has_speech: bool) -> None:
        if damage := source.damage:
            more = len(damage) - _MOST_LINES_NAMED
            named = damage if more < 2 else [*damage[: _MOST_LINES_NAMED - 1], f"{more:,} more, then {damage[-1]}"]
            self._problems += [f"{line}. Mend or remove it, and import the file again." for line in named]
        if has_speech or not damage:
            self._report["files"] += 1
            self._report["formats"][source.format] = self._report["formats"].get(source.format, 0) + 1
            self._report["skipped_records"] += source.skipped
        for doubt in source.doubts.values():
            log.warning("%s", doubt)
        if not (has_speech or damage or source.left_out):
            log.warning("%s holds no messages (read as %s).", source.name, source.format)


def _parse(file: File, format: str | None) -> _Parsed | None:
    """Read and redact a log ahead of its turn. Any other file, and one with a fault to report, is left until then."""
    source = _source_of(file)
    if source.suffix != ".jsonl" or not 0 < _size(file) <= _LARGEST_FOR_A_WORKER:
        return None
    with suppress(MemctlError, *_UNREADABLE), Path(file.path).open("rb") as data:
        status, chats = os.fstat(data.fileno()), list(read_chats(data, source, format))
        for chat in chats:
            chat.tidied = tidy(chat.messages)
        return _Parsed(chats, source, status)
    return None


def _size(file: File) -> int:
    with suppress(OSError):
        return Path(file.path).stat().st_size
    return 0


def _source_of(file: File) -> Source:
    return Source(readable(file.path), Path(file.path), file.named, file.logs_only, file.by_agent)


@lru_cache(maxsize=1)
def _origin(name: str) -> str:
    """Name a file for its messages' `source`. Every message carries this, so a long path keeps only its end."""
    parts = redact(clean(name)).split("/")
    return "/".join(parts if len(name) <= _LONGEST_ORIGIN or len(parts) <= 3 else ["…", *parts[-2:]])
