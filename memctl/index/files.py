"""Keeping the index in step with the transcripts and the archive, reading only what is new."""

import json
import sqlite3
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple, cast
from zlib import crc32

from memctl.base.text import clean, one_line
from memctl.base.workers import in_order
from memctl.index.chats import turn_parts
from memctl.index.corrections import Correction, as_shown, in_its_project, read_corrections
from memctl.index.freshness import fingerprint, record_at
from memctl.index.hints import turns_to_note
from memctl.index.passages import Part, split, word_counts
from memctl.index.schema import CHAT, DIGEST, ENTRY, EXTRACT, LISTED, SUMMARY, column, listed
from memctl.index.threads import RecordLine, ThreadWriter, measured
from memctl.records.types import Message
from memctl.records.work import Turn, turns_of
from memctl.workspace.jsonl import scan
from memctl.workspace.layout import TRANSCRIPTS, Workspace


class ChatLines(NamedTuple):
    """A chat's new lines, with all that is needed to cut them into passages in another process."""

    lines: list[RecordLine]
    messages: list[Message]  # As they are shown.
    corrections: Mapping[str, Correction]
    covered: set[str]
    is_work: bool
    encoding: str


def with_passages(chat: ChatLines) -> list[RecordLine]:
    """Give a chat's lines the passages of its messages as they are shown, measured."""
    shown, noted = {}, dict[str, Turn]()
    for turn in turns_of(chat.messages):
        cut = turn_parts(turn, chat.corrections, is_work=chat.is_work)
        for message, parts in zip(turn.messages, cut, strict=True):
            shown[message["id"]] = (message, parts, chat.is_work and message is turn.messages[0])
        if chat.is_work or any("project" in message for message in turn.messages):
            noted |= {one.messages[0]["id"]: one for one in turns_to_note(turn, cut)}
    found, places = [], {id: place for place, id in enumerate(shown)}
    for line in sorted(chat.lines, key=lambda line: places.get(line.record["id"], len(places))):
        if line.live and (id := line.record["id"]) in shown:
            message, parts, starts_turn = shown.pop(id)
            line = line._replace(
                record=message, parts=parts, covered=id in chat.covered, starts_turn=starts_turn, noted=noted.get(id)
            )
            found.append(measured(line, chat.encoding))
        else:
            found.append(line._replace(shown=False))
    return found


class RecordFiles:
    """Reads record files into the index, inside the caller's transaction."""

    def __init__(self, db: sqlite3.Connection, workspace: Workspace, threads: ThreadWriter) -> None:
        self._db, self._workspace, self._threads = db, workspace, threads
        # A chat may lie in several files, so its lines are gathered first, and it is written once.
        self._waiting: defaultdict[int, list[RecordLine]] = defaultdict(list)

    def read(self, name: str) -> int:
        """Read what is new in a file, and return how many bytes that was. Call `flush` afterwards."""
        db = self._db
        if not name.startswith(TRANSCRIPTS):
            self.flush()  # Entries are linked to the messages that they were made from.
        stat, data = fingerprint(f"{self._workspace.root}/{name}"), self._workspace.read(name)
        db.execute("insert or ignore into files values (null, ?, '', 0, 0)", (name,))
        file, done, crc = db.execute("select n, size, crc from files where name = ?", (name,)).fetchone()
        if len(data) < done or crc32(data[:done]) != crc:
            self._drop(file)
            done = 0
        lines, end = self._new_lines(name, file, data, done)
        self._erase(file, [line.record["id"] for line in lines if line.record.get("erased") is True])
        self._gather(name, [line for line in lines if line.record.get("erased") is not True])
        db.execute("update files set stat = ?, size = ?, crc = ? where n = ?", (stat, end, crc32(data[:end]), file))
        if not stat:
            db.execute("delete from files where n = ?", (file,))
        return int(end - done)

    def flush(self) -> None:
        """Write the lines that were read."""
        waiting, self._waiting = self._waiting, defaultdict(list)
        if not (ids := [line.record["id"] for lines in waiting.values() for line in lines]):
            return
        doubled = column(self._db, f"select 1 from records where id in {LISTED} and file limit 1", listed(ids))
        self._append((thread, lines) for thread, lines in map(self._to_append, waiting.items()) if lines)
        if doubled or len(set(ids)) < len(ids):
            repeated = f"select id from records where id in {LISTED} and file group by id having count(*) > 1"
            self._mark_dirty(column(self._db, repeated, listed(ids)))

    def rewrite_dirty(self) -> Iterator[int]:
        """Write each dirty thread as a fresh index would have it, and yield its size in bytes."""
        for thread in column(self._db, "select thread from dirty"):
            lines = self._reread(thread)
            self._unlink_entries(thread)
            if lines:
                self._threads.clear(thread)
                self._append([(thread, lines)])
            else:
                self._threads.remove(thread)
            self._db.execute("delete from dirty where thread = ?", (thread,))
            yield sum(line.length for line in lines)

    def _new_lines(self, name: str, file: int, data: bytes, done: int) -> tuple[list[RecordLine], int]:
        """Parse the records after byte `done`, and say where to go on next time. A torn last line is read again."""
        done += len(BOM_UTF8) if data.startswith(BOM_UTF8, done) else 0
        before = data.count(b"\n", 0, done)
        starts = list(accumulate((len(line) + 1 for line in data[done:].split(b"\n")), initial=done))
        self._db.execute("delete from damage where file = ? and line > ?", (file, before))
        lines, end = [], len(data)
        for number, raw, record in scan(name, data[done:]):
            if record is not None:
                lines.append(RecordLine(record, [], file, starts[number - 1], len(raw)))
                continue
            self._db.execute("insert into damage values (?, ?)", (file, before + number))
            end = starts[number - 1] if number == len(starts) - 1 else end
        return lines, end

    def _gather(self, name: str, lines: list[RecordLine]) -> None:
        db = self._db
        for (thread_name, kind), group in groupby(lines, key=lambda line: _thread_of(name, line.record)):
            thread = self._threads.number(thread_name, kind)
            db.execute(
                "insert or ignore into dirty select n from threads where n = ? and last_file > ?", (thread, name)
            )
            db.execute("update threads set last_file = max(coalesce(last_file, ''), ?) where n = ?", (name, thread))
            self._waiting[thread] += group

    def _to_append(self, waiting: tuple[int, list[RecordLine]]) -> tuple[int, list[RecordLine]]:
        """Mark the erased among a thread's new lines. Those of a chat that must be written again are only placed."""
        db, (thread, lines) = self._db, waiting
        own = [(line.record["id"], line.record.get("whole_of", line.record["id"])) for line in lines]
        if erased := set(column(db, f"select id from tombstones where id in {LISTED}", listed(set(chain(*own))))):
            lines = [line._replace(live=erased.isdisjoint(ids)) for line, ids in zip(lines, own, strict=True)]
        if not self._is_chat(thread):
            return thread, lines
        if self._changes_earlier_passages(thread, lines):
            db.execute("insert or ignore into dirty values (?)", (thread,))
        if column(db, "select 1 from dirty where thread = ?", thread):
            self._threads.append(thread, lines)
            return thread, []
        return thread, lines

    def _is_chat(self, thread: int) -> bool:
        return column(self._db, "select kind from threads where n = ?", thread) == [CHAT]

    def _append(self, threads: Iterable[tuple[int, list[RecordLine]]]) -> None:
        chats = {}
        for thread, lines in threads:
            if self._is_chat(thread):
                chats[thread] = self._chat_lines(thread, lines)
            else:
                self._append_entries(thread, lines)
        for thread, lines in zip(chats, in_order(with_passages, chats.values()), strict=True):
            self._threads.append(thread, lines)

    def _append_entries(self, thread: int, lines: list[RecordLine]) -> None:
        amended = read_corrections(self._db, (line.record["id"] for line in lines))
        lines = [line._replace(record=in_its_project(line.record, amended)) for line in lines]
        lines = [
            line._replace(parts=[Part(*part) for part in split(line.record["content"])])
            if line.live
            else line._replace(shown=False)
            for line in lines
        ]
        for n, line in enumerate(lines, self._threads.append(thread, lines)):
            if line.live:
                self._link_entry(n, line.record)

    def _chat_lines(self, thread: int, lines: list[RecordLine]) -> ChatLines:
        """Look up all that the index knows which bears on a chat's new lines."""
        db, ids = self._db, [line.record["id"] for line in lines]
        corrections = read_corrections(db, ids)
        messages = as_shown([cast(Message, line.record) for line in lines if line.live], corrections)
        is_work = any("action" in message for message in messages)
        db.execute("update threads set is_work = is_work or ? where n = ?", (is_work, thread))
        is_work = column(db, "select is_work from threads where n = ?", thread)[0]
        return ChatLines(lines, messages, corrections, self._covered(ids), is_work, self._workspace.settings.encoding)

    def _changes_earlier_passages(self, thread: int, lines: list[RecordLine]) -> bool:
        """Say whether these lines cannot just be appended to a conversation, since they bear on what is in it."""
        size, is_work = self._db.execute("select size, is_work from threads where n = ?", (thread,)).fetchone()
        records = [line.record for line in lines]
        if any("whole_of" in line.record or "precedes" in line.record or not line.live for line in lines):
            return True
        if not size:
            return False
        if read_corrections(self._db, (record["id"] for record in records)):
            return True
        if not is_work and any("action" in record for record in records):
            return True
        # A turn is written as a whole, if it is an agent's or a project's or if part of it has been corrected.
        corrected = "select 1 from records join corrections using (id) where thread = ? limit 1"
        return records[0]["role"] != "user" and bool(
            is_work or "project" in records[0] or column(self._db, corrected, thread)
        )

    def _covered(self, ids: list[str]) -> set[str]:
        # A digest or a summary is not dreamed, so its sources still need an entry.
        query = f"select id from sources join entries on record = entry where id in {LISTED} and method != 'digest'"
        return set(column(self._db, query, listed(ids)))

    def _link_entry(self, n: int, entry: Mapping[str, Any]) -> None:
        db, sources = self._db, listed(source for source in entry["sources"] if isinstance(source, str))
        db.execute("insert or ignore into sources select value, ? from json_each(?)", (n, sources))
        if entry["method"] != "digest":
            db.execute(f"update records set covered = 1 where id in {LISTED}", (sources,))
        counted = sources if entry["sources"] else listed([entry["id"]])
        tokens = column(db, f"select total(tokens) from records where id in {LISTED} and live and file", counted)[0]
        period = str(entry["period"]) if entry.get("period") else None
        row = (n, entry["method"], period, "facts" in entry, tokens, sources, self._outcome(entry))
        db.execute("insert into entries values (?, ?, ?, ?, ?, ?, ?)", row)

    def _outcome(self, entry: Mapping[str, Any]) -> str | None:
        if not entry.get("outcome"):
            return None
        texts = [one_line(clean(entry.get(key) or "")) for key in ("outcome", "open")]
        return json.dumps([*texts, word_counts(" ".join(texts), self._workspace.settings.encoding)])

    def _unlink_entries(self, thread: int) -> None:
        for n in column(self._db, "select n from records join entries on record = n where thread = ?", thread):
            self._unlink_entry(n)

    def _unlink_entry(self, n: int) -> None:
        db = self._db
        sources = column(db, "select sources from entries where record = ?", n)[0]
        db.execute(f"delete from sources where id in {LISTED} and entry = ?", (sources, n))
        db.execute("delete from entries where record = ?", (n,))
        bare = set(json.loads(sources)) - self._covered(json.loads(sources))
        db.execute(f"update records set covered = 0 where id in {LISTED} and speaker and shown", (listed(bare),))

    def _erase(self, file: int, ids: list[str]) -> None:
        if ids:
            self._db.executemany("insert or ignore into tombstones values (?, ?)", [(erased, file) for erased in ids])
            self._mark_dirty(ids)

    def _drop(self, file: int) -> None:
        db = self._db
        self._mark_dirty(
            column(db, "select id from records where file = ?1 union select id from tombstones where file = ?1", file)
        )
        for n in column(db, "select n from records join entries on record = n where file = ?", file):
            self._unlink_entry(n)
        for table in ("records", "tombstones", "damage"):
            db.execute(f"delete from {table} where file = ?", (file,))

    def _mark_dirty(self, ids: list[str]) -> None:
        query = f"insert or ignore into dirty select thread from records where {{}} in {LISTED} and file"
        for name in ("id", "whole_of"):
            self._db.execute(query.format(name), (listed(ids),))

    def _reread(self, thread: int) -> list[RecordLine]:
        rows = self._db.execute(
            """select f.name, r.file, r.start, r.length, r.id,
                not exists (select 1 from tombstones where id in (r.id, r.whole_of))
                and not exists (select 1 from records other join files g on g.n = other.file
                                where other.id = r.id and (g.name, other.start) < (f.name, r.start))
            from records r join files f on f.n = r.file where r.thread = ? order by f.name, r.start""",
            (thread,),
        ).fetchall()
        lines = []
        for name, group in groupby(rows, key=lambda row: row[0]):
            data = self._workspace.read(name)
            for _, file, start, length, record_id, live in group:
                record = record_at(name, data[start : start + length], record_id)
                lines.append(RecordLine(record, [], file, start, length, live))
        return lines


def entry_kind(entry: Mapping[str, Any]) -> str:
    """Choose the kind of an entry's thread."""
    if entry["method"] == "digest":
        return DIGEST if entry.get("period") else SUMMARY
    return EXTRACT if entry["method"] in ("extract", "raw") and entry["sources"] else ENTRY


def _thread_of(name: str, record: Mapping[str, Any]) -> tuple[str, str]:
    return (record["conversation"], CHAT) if name.startswith(TRANSCRIPTS) else (record["id"], entry_kind(record))
