"""history.jsonl and its two cursors: a view of the recent entries, shared with nanobot and other writers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import TypedDict

from memctl.base.redaction import redact
from memctl.base.text import clean
from memctl.records import ids
from memctl.records.times import stamp
from memctl.records.types import Entry
from memctl.workspace import files, jsonl
from memctl.workspace.jsonl import Record
from memctl.workspace.layout import CURSOR, DREAM_CURSOR, HISTORY, Workspace

_OUR_ID = re.compile(r"e[0-9a-f]{20}")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0*)?")
_START_OF_SPAN = re.compile(r"\[?(\d{4}-\d\d-\d\d)(?:[ T,]+(\d\d?:\d\d))?")
_NOTHING = jsonl.Salvage([], is_all=False)

_Line = tuple[bytes, Record | None]


class HistoryUpdate(TypedDict):
    rows: list[Record]  # To append, still without cursors.
    dreamed: list[str]
    erased: list[str]
    keep: int
    scrub: bool  # Whether a foreign row holds a secret, or a character that nanobot cannot write back.


def is_ours(row: Record) -> bool:
    """Say whether memctl wrote a row."""
    return "method" in row and _OUR_ID.fullmatch(str(row.get("id"))) is not None


def entry_id(row: Record) -> str:
    """Give the id of the entry that a row shows."""
    return row["id"] if is_ours(row) else ids.make_id(ids.ENTRY, "foreign", row["timestamp"], row["content"])


def row_for(entry: Entry) -> Record:
    """Make the row that shows an entry."""
    local = datetime.fromisoformat(entry["at"]).astimezone()
    row = {"timestamp": f"{local:%Y-%m-%d %H:%M}", "content": entry["content"]}
    return row | {"id": entry["id"], "method": entry["method"]}


def scrubbed(row: Record) -> Record:
    """Return a row without its secrets."""
    return row | {key: redact(clean(value)) for key, value in row.items() if isinstance(value, str)}


def foreign_entry(row: Record, seen: datetime) -> Entry:
    """Make the entry for another program's row. nanobot accepts any text as a timestamp, so it may be dated `seen`."""
    at = _time_in(row["timestamp"].strip()) or stamp(seen)
    return {"id": entry_id(row), "at": at, "content": row["content"], "method": "foreign", "sources": []}


def start_of(text: str) -> datetime | None:
    """Read the day, and the time if there is one, with which a stamp such as "2026-03-02 09:10-09:40" opens."""
    if found := _START_OF_SPAN.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{found[1]} {found[2] or '00:00':0>5}")
    return None


def _time_in(timestamp: str) -> str | None:
    # In "09:10-09:40", the end would pass for an offset from UTC. An offset comes after seconds, or a "T".
    if not re.fullmatch(r"\S+ \d\d:\d\d-\d\d:\d\d", timestamp):
        with suppress(ValueError, OverflowError):
            return stamp(datetime.fromisoformat(timestamp))
    with suppress(ValueError, OverflowError):
        return stamp(start) if (start := start_of(timestamp)) else None
    return None


def read_rows(workspace: Workspace) -> tuple[list[Record], list[jsonl.Damage]]:
    """Read the rows, with those that can be saved from damaged lines, and list those lines."""
    lines = list(jsonl.scan(HISTORY, workspace.read(HISTORY)))
    damage = [jsonl.Damage(HISTORY, number) for number, _, row in lines if not row]
    saved = salvage(workspace) if damage else {}
    return [one for _, line, row in lines for one in ([row] if row else saved.get(line, _NOTHING).records)], damage


def salvage(workspace: Workspace) -> dict[bytes, jsonl.Salvage]:
    """Find the rows in each damaged line. Any object with `content` is one, and gets a new cursor if it needs one."""
    lines = [(line, row) for _, line, row in jsonl.scan(HISTORY, workspace.read(HISTORY))]
    saved = {line: jsonl.salvage(HISTORY, line, _mended) for line, row in lines if not row}
    rows = [row for found in saved.values() for row in found.records]
    taken = {0, *(row["cursor"] for row in _rows(lines))}
    issued = last_issued(workspace, _rows(lines) + rows)
    for row in rows:
        if row["cursor"] in taken:
            row["cursor"] = issued = issued + 1
        taken.add(row["cursor"])
    return saved


def _mended(row: Record) -> Record:
    """Give a row the types that nanobot needs. A cursor that cannot be read becomes 0."""
    cursor = _WHOLE_NUMBER.fullmatch(str(row.get("cursor")).strip())
    texts = {key: str(row[key]) for key in ("timestamp", "session_key") if row.get(key) is not None}
    return row | {"cursor": int(cursor[1]) if cursor else 0, "timestamp": ""} | texts


def last_issued(workspace: Workspace, rows: list[Record]) -> int:
    """Find the highest cursor that is in use."""
    return max(read_cursor(workspace, CURSOR), read_cursor(workspace, DREAM_CURSOR), *(row["cursor"] for row in rows))


def read_cursor(workspace: Workspace, name: str) -> int:
    """Read a cursor file. As in nanobot, one that is missing or garbled is 0."""
    text = workspace.read(name).strip()
    return int(text) if text.isdigit() and len(text) < 19 else 0


def update(workspace: Workspace, wanted: HistoryUpdate) -> None:
    """Append, trim and move the cursors, from the files as they are now. Safe to repeat."""
    before = workspace.read(HISTORY)
    lines: list[_Line] = [(line, row) for _, line, row in jsonl.scan(HISTORY, before)]
    dream_cursor = read_cursor(workspace, DREAM_CURSOR)
    issued = last_issued(workspace, _rows(lines))
    kept = _without_secrets(lines) if wanted["scrub"] else lines
    erased = set(wanted["erased"])
    kept = [(line, row) for line, row in kept if not row or entry_id(row) not in erased]
    new = [_line({"cursor": issued + n} | row) for n, row in enumerate(_not_yet_in(kept, wanted["rows"]), 1)]
    dream_cursor = _advance(dream_cursor, _rows(kept + new), set(wanted["dreamed"]))
    view = trim(kept + new, wanted["keep"], dream_cursor)
    if view == lines + new:
        files.append(workspace.path(HISTORY), _join(new))
    else:
        rewrite(workspace, HISTORY, before, _join(view))
    for name, value in ((CURSOR, issued + len(new)), (DREAM_CURSOR, dream_cursor)):
        if not workspace.read(name).strip().isdigit() or read_cursor(workspace, name) < value:
            files.replace(workspace.path(name), str(value).encode(), files.staging_path(workspace, name))


def rewrite(workspace: Workspace, name: str, before: bytes, after: bytes) -> None:
    """Replace a file that another program may be appending to, carrying over what it added meanwhile."""
    path = workspace.path(name)
    with path.open("a+b") as old:
        files.replace(path, after, files.staging_path(workspace, name))
        old.seek(0)
        latest = old.read()
    if latest.startswith(before):
        files.append(path, latest[len(before) :])


def _rows(lines: Iterable[_Line]) -> list[Record]:
    return [row for _, row in lines if row]


def _line(row: Record) -> _Line:
    return jsonl.dump([row]).encode(errors="replace").rstrip(b"\n"), row


def _join(lines: Iterable[_Line]) -> bytes:
    return b"".join(line + b"\n" for line, _ in lines)


def _without_secrets(lines: list[_Line]) -> list[_Line]:
    return [_line(safe) if row and (safe := scrubbed(row)) != row else (line, row) for line, row in lines]


def _not_yet_in(lines: list[_Line], rows: list[Record]) -> list[Record]:
    """Leave out the rows that an interrupted run added: all up to the last one present, as some may be trimmed."""
    present = {row.get("id") for row in _rows(lines) if is_ours(row)}
    return rows[max((n + 1 for n, row in enumerate(rows) if row["id"] in present), default=0) :]


def _advance(cursor: int, rows: list[Record], dreamed: set[str]) -> int:
    """The cursor up to which every row is dreamed. It never goes back, or nanobot would dream those rows again."""
    for row in sorted(rows, key=lambda row: row["cursor"]):
        if row["cursor"] > cursor and entry_id(row) not in dreamed:
            break
        cursor = max(cursor, row["cursor"])
    return cursor


def trim(lines: list[_Line], keep: int, dream_cursor: int) -> list[_Line]:
    """Keep the newest rows. Another program's older ones wait for its dream; ours are pending in the archive."""
    if len(lines) <= keep:
        return lines
    # Rows are not appended in time order: old chats can be imported late, and a model reads the newest first.
    times = [datetime.min]
    for _, row in lines:
        times.append((start_of(row["timestamp"]) if row else None) or times[-1])
    old = set(sorted(range(len(lines)), key=lambda number: times[number + 1])[: len(lines) - keep])
    return [
        (line, row)
        for number, (line, row) in enumerate(lines)
        if number not in old or not row or (not is_ours(row) and row["cursor"] > dream_cursor)
    ]
