"""Keeping the index in step with the transcripts and the archive, reading only what is new."""

import json
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby
from typing import Any, cast
from zlib import crc32

from memctl.base.text import clean, one_line
from memctl.index.chats import turn_parts
from memctl.index.corrections import as_shown, in_its_project, read_corrections
from memctl.index.freshness import fingerprint, record_at
from memctl.index.hints import turns_to_note
from memctl.index.passages import Part, split, word_counts
from memctl.index.schema import CHAT, DIGEST, ENTRY, EXTRACT, LISTED, SUMMARY, column, listed
from memctl.index.threads import RecordLine, ThreadWriter
from memctl.records.types import Message
from memctl.records.work import Turn, turns_of
from memctl.workspace.jsonl import scan
from memctl.workspace.layout import TRANSCRIPTS, Workspace


class RecordFiles:
    """Reads record files into the index, inside the caller's transaction."""

    def __init__(self, db: sqlite3.Connection, workspace: Workspace, threads: ThreadWriter) -> None:
        self._db, self._workspace, self._threads = db, workspace, threads

    def read(self, name: str) -> int:
        """Read what is new in a file, and return how many bytes that was."""
        db = self._db
        stat, data = fingerprint(f"{self._workspace.root}/{name}"), self._workspace.read(name)
        db.execute("insert or ignore into files values (null, ?, '', 0, 0)", (name,))
        file, done, crc = db.execute("select n, size, crc from files where name = ?", (name,)).fetchone()
        if len(data) < done or crc32(data[:done]) != crc:
            self._drop(file)
            done = 0
        lines, end = self._new_lines(name, file, data, done)
        self._erase(file, [line.record["id"] for line in lines if line.record.get("erased") is True])
        self._add(name, [line for line in lines if line.record.get("erased") is not True])
        db.execute("update files set stat = ?, size = ?, crc = ? where n = ?", (stat, end, crc32(data[:end]), file))
        if not stat:
            db.execute("delete from files where n = ?", (file,))
        return int(end - done)

    def rewrite_dirty(self) -> Iterator[int]:
        """Write each dirty thread as a fresh index would have it, and yield its size in bytes."""
        for thread in column(self._db, "select thread from dirty"):
            lines = self._reread(thread)
            self._unlink_entries(thread)
            if lines:
                self._threads.clear(thread)
                self._append(thread, lines)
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

    def _add(self, name: str, lines: list[RecordLine]) -> None:
        db, ids = self._db, [line.record["id"] for line in lines]
        doubled = column(db, f"select 1 from records where id in {LISTED} and file limit 1", listed(ids))
        firsts = [line.record.get("whole_of", line.record["id"]) for line in lines]
        erased = set(column(db, f"select id from tombstones where id in {LISTED}", listed(ids + firsts)))
        lines = [line._replace(live=erased.isdisjoint(own)) for line, *own in zip(lines, ids, firsts, strict=True)]
        for (thread_name, kind), group in groupby(lines, key=lambda line: _thread_of(name, line.record)):
            thread = self._threads.number(thread_name, kind)
            db.execute(
                "insert or ignore into dirty select n from threads where n = ? and last_file > ?", (thread, name)
            )
            db.execute("update threads set last_file = max(coalesce(last_file, ''), ?) where n = ?", (name, thread))
            new = list(group)
            if kind == CHAT and self._changes_earlier_passages(thread, new):
                db.execute("insert or ignore into dirty values (?)", (thread,))
            if kind == CHAT and column(db, "select 1 from dirty where thread = ?", thread):
                self._threads.append(thread, new)  # Only their places matter, until the thread is written again.
            else:
                self._append(thread, new)
        if doubled or len(set(ids)) < len(ids):
            repeated = f"select id from records where id in {LISTED} and file group by id having count(*) > 1"
            self._mark_dirty(column(db, repeated, listed(ids)))

    def _append(self, thread: int, lines: list[RecordLine]) -> None:
        if column(self._db, "select kind from threads where n = ?", thread) == [CHAT]:
            self._threads.append(thread, self._with_passages(thread, lines))
            return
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

    def _with_passages(self, thread: int, lines: list[RecordLine]) -> list[RecordLine]:
        """Give a conversation's new lines the passages of the messages as they are shown."""
        db, ids = self._db, [line.record["id"] for line in lines]
        corrections, covered = read_corrections(db, ids), self._covered(ids)
        messages = as_shown([cast(Message, line.record) for line in lines if line.live], corrections)
        is_work = any("action" in message for message in messages)
        db.execute("update threads set is_work = is_work or ? where n = ?", (is_work, thread))
        is_work = column(db, "select is_work from threads where n = ?", thread)[0]
        shown, noted = {}, dict[str, Turn]()
        for turn in turns_of(messages):
            cut = turn_parts(turn, corrections, is_work=is_work)
            for message, parts in zip(turn.messages, cut, strict=True):
                shown[message["id"]] = (message, parts, is_work and message is turn.messages[0])
            if is_work or any("project" in message for message in turn.messages):
                noted |= {one.messages[0]["id"]: one for one in turns_to_note(turn, cut)}
        found, places = [], {id: place for place, id in enumerate(shown)}
        for id, line in sorted(zip(ids, lines, strict=True), key=lambda pair: places.get(pair[0], len(places))):
            if line.live and id in shown:
                message, parts, starts_turn = shown.pop(id)
                line = line._replace(record=message, parts=parts, covered=id in covered, starts_turn=starts_turn)
                found.append(line._replace(noted=noted.get(id)))
            else:
                found.append(line._replace(shown=False))
        return found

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
