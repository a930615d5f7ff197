"""Reading passages and cached notes out of the tables."""

import json
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from memctl.index.passages import BODY, SECTION
from memctl.index.schema import FACT, LISTED, column, get_meta, listed
from memctl.records.facts import SOUL, USER, Fact


class Passage(NamedTuple):
    key: int
    id: str  # Of its record.
    kind: str  # Of its thread.
    thread: str  # For a message, the id of its conversation.
    at: str
    project: str | None
    role: str | None
    name: str | None
    label_tokens: int | None  # Of the speaker's label.
    part: int
    parts: int  # Of its record's text. Attachments come after those.
    form: str
    text: str
    tokens: int  # Of a space, its plain form and a newline.
    quoted_tokens: int  # Of a space, its escaped form in quotes and a newline.
    cut: bool = False

    @property
    def handle(self) -> str:
        """Unlike its key, this outlives the index."""
        return f"{self.id}:{self.part}"

    @property
    def is_text(self) -> bool:
        return self.form not in (SECTION, BODY)


class Note(NamedTuple):
    kind: str
    file: str
    working: bool
    place: int
    fact: Fact | None

    @property
    def is_shown_by_file(self) -> bool:
        return self.working or self.file in (USER, SOUL)  # `--as-of` also shows the lines that have left them.


_PASSAGES = """select p.key, r.id, t.kind, t.name, r.at, r.project, s.role, s.name, s.tokens,
    p.key - r.key, r.text_parts, p.form, p.text, p.tokens, p.quoted_tokens, 0 from {}
    cross join threads t on t.n = r.thread left join speakers s on s.n = r.speaker"""
_BY_KEY = _PASSAGES.format("passages p cross join records r on r.n = p.record")
_BY_RECORD = _PASSAGES.format("records r cross join passages p on p.key between r.key and r.key + r.parts - 1")


def passages_at(db: sqlite3.Connection, keys: Iterable[int]) -> list[Passage]:
    return list(map(Passage._make, db.execute(f"{_BY_KEY} where p.key in {LISTED}", (listed(keys),))))


def passages_of(db: sqlite3.Connection, ids: Iterable[str]) -> dict[str, list[Passage]]:
    """Each record's passages in order, and the records in the order given."""
    found: dict[str, list[Passage]] = {record_id: [] for record_id in ids}
    for row in db.execute(f"{_BY_RECORD} where r.id in {LISTED} and r.live order by p.key", (listed(found),)):
        passage = Passage._make(row)
        # In mid-refresh a row may be there both as a note and from the archive.
        if passage.part == len(found[passage.id]):
            found[passage.id].append(passage)
    return {record_id: passages for record_id, passages in found.items() if passages}


def read_notes(db: sqlite3.Connection, condition: str, *parameters: object) -> dict[str, Note]:
    """The notes that meet a condition, by id and in the order of their files."""
    notes = {}
    query = f"select id, kind, working, place, value from notes where {condition} order by place, id"
    for note_id, kind, working, place, text in db.execute(query, parameters):
        value = json.loads(text)
        notes[note_id] = Note(kind, value.get("file", ""), working, place, Fact(**value) if kind == FACT else None)
    return notes


def companions(db: sqlite3.Connection, ids: Iterable[str], limit: int) -> list[str]:
    """What is most often used together with these."""
    query = f"""select other from companions where id in {LISTED} and other not in {LISTED}
        group by other order by sum(times) desc, other limit ?"""
    given = listed(ids)
    return column(db, query, given, given, limit)


def latest_records(db: sqlite3.Connection, kinds: Iterable[str], scope: tuple[str, list[str]], limit: int) -> list[str]:
    """The ids of the newest records in threads of these kinds, newest first. A digest stands in for its sources."""
    newest = f"""select n, name, latest from threads t where kind = ? and size and {scope[0]}
        and not exists (select 1 from sources s join entries e on e.record = s.entry
                        where s.id = t.name and period not null)
        order by latest desc, name limit ?"""
    threads = [row for kind in kinds for row in db.execute(newest, (kind, *scope[1], limit))]
    ids: list[str] = []
    for thread, _, _ in sorted(threads, key=lambda row: (-row[2], row[1])):
        ids += column(db, "select id from records where thread = ? and parts order by n desc limit ?", thread, limit)
        if len(ids) >= limit:
            break
    return ids[:limit]


def ids_in(db: sqlite3.Connection, conversation: str | None) -> list[str]:
    return column(db, "select id from records where thread = (select n from threads where name = ?)", conversation)


def withdrawn(db: sqlite3.Connection) -> list[str]:
    """The messages on which the lines rested that the user has deleted."""
    return list(json.loads(get_meta(db, "withdrawn") or "[]"))


def covering(db: sqlite3.Connection, ids: Iterable[str]) -> dict[str, list[str]]:
    """The sources of those of these records that are entries."""
    query = f"select r.id, e.sources from records r join entries e on e.record = r.n where r.id in {LISTED}"
    return {entry: json.loads(sources) for entry, sources in db.execute(query, (listed(ids),))}
