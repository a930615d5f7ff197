"""Writing a thread's records as passages, and taking them out again."""

import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from memctl.base.text import clean
from memctl.base.tokens import count_tokens
from memctl.index.hints import turn_notes
from memctl.index.passages import Part, count_forms, safe_name, speaker_label
from memctl.index.schema import PLACE_BITS, UNSEARCHED, column, get_meta, set_meta
from memctl.language.search_text import searchable
from memctl.records.times import instant
from memctl.records.work import Turn
from memctl.workspace.settings import Settings

_ROLES = ("user", "assistant", "tool", "system")


class RecordLine(NamedTuple):
    """A record, its passages, and where it is in which file."""

    record: Mapping[str, Any]
    parts: list[Part]
    file: int | None = None
    start: int = 0
    length: int = 0
    live: bool = True  # It is not erased, and is not a second copy.
    shown: bool = True  # It is live, was not replaced, and is not a later version of another.
    covered: bool = True
    starts_turn: bool = False  # Only in a coding agent's conversation.
    noted: Turn | None = None  # The turn that it begins, if recaps and hints are made from that.
    # These two are filled in by `measured`.
    measures: list[tuple[int, int, str]] | None = None  # For each part, the tokens of its two forms, and its words.
    notes: tuple[object, ...] = ()


def measured(line: RecordLine, encoding: str) -> RecordLine:
    """Count a line's passages, and note its turn. This is the slow part of writing it, and needs no database."""
    if line.measures is not None:
        return line
    labels = _labels(line.record)
    measures = [(*count_forms(part.text, encoding), searchable(f"{labels} {part.text}")) for part in line.parts]
    return line._replace(measures=measures, notes=turn_notes(line.noted, encoding) if line.noted else ())


class ThreadWriter:
    """Writes to the tables of records, passages and words. Call `flush` before the transaction ends."""

    def __init__(self, db: sqlite3.Connection, settings: Settings) -> None:
        self._db, self._encoding = db, settings.encoding
        self._aliases = {alias.casefold(): name for alias, name in settings.project_aliases.items()}
        self._speakers: dict[tuple[str, str], int] = {}
        # FTS5 is much faster when it is given many rows at once, in the order of their keys.
        self._words: list[tuple[int, str]] = []

    def number(self, name: str, kind: str) -> int:
        """Look up a thread's number, and create the thread if it is new."""
        self._db.execute("insert or ignore into threads (name, kind) values (?, ?)", (name, kind))
        return int(column(self._db, "select n from threads where name = ?", name)[0])

    def append(self, thread: int, lines: list[RecordLine]) -> int:
        """Add records to the end of a thread. They are numbered on from the number that this returns."""
        kind, size = self._db.execute("select kind, size from threads where n = ?", (thread,)).fetchone()
        first = int(column(self._db, "select coalesce(max(n), 0) + 1 from records")[0])
        key = (thread << PLACE_BITS) + size
        records, passages = [], []
        turns: list[list[int]] = []
        lines = [measured(line, self._encoding) for line in lines]
        for n, line in enumerate(lines, first):
            labels, rows = _labels(line.record), list[tuple[Any, ...]]()
            for place, (part, (*counts, words)) in enumerate(zip(line.parts, line.measures or [], strict=True), key):
                rows.append((place, n, *part[:-1], *counts, labels))
                if kind not in UNSEARCHED:
                    self._words.append((place, words))
            own, tokens = sum(not part.is_extra for part in line.parts), sum(row[-3] for row in rows)
            records.append((n, *self._describe(thread, line), key, own, len(rows), tokens))
            if line.starts_turn:
                turns.append([key, 0])
            if turns:
                turns[-1][1] += len(rows)
            passages += rows
            key += len(rows)
        self._db.executemany(f"insert into records values ({', '.join('?' * 17)})", records)
        self._db.executemany(f"insert into passages values ({', '.join('?' * 11)})", passages)
        self._note_turns(thread, lines, records)
        self._db.executemany("insert into turns values (?, ?)", [turn for turn in turns if turn[1]])
        sources = {line.record.get("source") for line in lines if line.live} - {None}
        self._db.executemany("insert or ignore into origins values (?, ?)", [(thread, source) for source in sources])
        known = {(thread, line.record.get("repository"), line.record.get("project")) for line in lines if line.shown}
        self._db.executemany("insert or ignore into repositories values (?, ?, ?)", sorted(filter(all, known)))
        self._extend(thread, len(passages), [line.record for line in lines if line.shown])
        return first

    def clear(self, thread: int) -> None:
        """Remove a thread's records and passages."""
        self.flush()
        db, keys = self._db, (thread << PLACE_BITS, (thread + 1 << PLACE_BITS) - 1)
        if column(db, "select kind from threads where n = ?", thread)[0] not in UNSEARCHED:
            rows = db.execute("select key, labels || ' ' || text from passages where key between ? and ?", keys)
            removed = [(key, searchable(text)) for key, text in rows]
            db.executemany("insert into words (words, rowid, text) values ('delete', ?, ?)", removed)
            self._count(-len(removed))
        for table in ("passages", "vectors", "turns"):
            db.execute(f"delete from {table} where key between ? and ?", keys)
        stale = "insert or ignore into stale_projects select project from turn_notes where thread = ? and project != ''"
        db.execute(stale, (thread,))
        for table in ("records", "origins", "repositories", "turn_notes"):
            db.execute(f"delete from {table} where thread = ?", (thread,))
        db.execute(
            """update threads set (size, first_day, last_day, latest, title, title_tokens, is_mixed, is_work) =
            (0, null, null, null, null, null, 0, 0) where n = ?""",
            (thread,),
        )

    def remove(self, thread: int) -> None:
        """Remove a thread altogether."""
        self.clear(thread)
        self._db.execute("delete from threads where n = ?", (thread,))

    def flush(self) -> None:
        """Write the words of the passages that were appended."""
        if self._words:
            self._db.executemany("insert into words (rowid, text) values (?, ?)", sorted(self._words))
            self._count(len(self._words))
            self._words = []

    def _note_turns(self, thread: int, lines: list[RecordLine], records: list[tuple[Any, ...]]) -> None:
        keys = {row[1]: range(row[-4], row[-4] + row[-2]) for row in records if row[-2]}
        for line, row in zip(lines, records, strict=True):
            if turn := line.noted:
                project, start = self._project(turn.messages[0]) or "", row[-4]
                end = max((keys[one["id"]].stop for one in turn.messages if one["id"] in keys), default=start)
                closing = keys[turn.outcome["id"]].start if turn.outcome and turn.outcome["id"] in keys else None
                values = (row[0], thread, project, start, end - start, closing, *line.notes)
                self._db.execute(f"insert into turn_notes values ({', '.join('?' * len(values))})", values)
                self._db.execute("insert or ignore into stale_projects select ?1 where ?1 != ''", (project,))

    def _count(self, added: int) -> None:
        set_meta(self._db, "passages", (get_meta(self._db, "passages") or 0) + added)

    def _describe(self, thread: int, line: RecordLine) -> tuple[object, ...]:
        record = line.record
        where, state = (thread, line.file, line.start, line.length), (line.live, line.shown, line.covered)
        who = self._speaker(record), self._project(record)
        return (record["id"], record.get("whole_of"), *where, *state, record["at"], *who)

    def _speaker(self, record: Mapping[str, Any]) -> int | None:
        if "conversation" not in record:
            return None
        given = (str(record.get("role")), str(record.get("name") or ""))
        if given not in self._speakers:
            who = (given[0] if given[0] in _ROLES else "system", safe_name(given[1]))
            tokens = count_tokens(f"{speaker_label(*who)}:", self._encoding)
            self._db.execute("insert or ignore into speakers values (null, ?, ?, ?)", (*who, tokens))
            self._speakers[given] = column(self._db, "select n from speakers where role = ? and name = ?", *who)[0]
        return self._speakers[given]

    def _project(self, record: Mapping[str, Any]) -> str | None:
        name = clean(record.get("project") or "")
        return self._aliases.get(name.casefold(), name) or None

    def _extend(self, thread: int, passages: int, records: list[Mapping[str, Any]]) -> None:
        if not records:
            return
        times, projects = [record["at"] for record in records], set(map(self._project, records))
        days, is_mixed = (min(times)[:10], max(times)[:10]), len(projects) > 1
        self._db.execute(
            """update threads set size = size + ?2, first_day = min(coalesce(first_day, ?3), ?3),
            last_day = max(coalesce(last_day, ?4), ?4), latest = max(coalesce(latest, ?5), ?5),
            is_mixed = is_mixed or ?7 or (latest not null and project is not ?6),
            project = case when latest is null or project = ?6 then ?6 end where n = ?1""",
            (thread, passages, *days, max(map(instant, times)), None if is_mixed else projects.pop(), is_mixed),
        )
        if title := next((safe_name(record["title"]) for record in reversed(records) if record.get("title")), ""):
            tokens = count_tokens(f" {title}\n", self._encoding)
            self._db.execute("update threads set title = ?, title_tokens = ? where n = ?", (title, tokens, thread))


def _labels(record: Mapping[str, Any]) -> str:
    """The words that find a passage without being in its text: the user's name, and a note's title."""
    name = safe_name(str(record.get("name") or "")) if record.get("role") == "user" else ""
    return f"{name} {clean(record['title'])}".strip() if "title" in record else name
