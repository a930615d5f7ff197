"""Record files: one JSON object a line. A line that is not one is reported, never fatal."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memctl.workspace.layout import ARCHIVE, HISTORY, LEDGER, TRANSCRIPTS

Record = dict[str, Any]

_encode = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Damage:
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}, is not a whole record"


def dump(records: Iterable[Mapping[str, Any]]) -> str:
    return "".join(_encode(record) + "\n" for record in records)


def tombstone(record_id: str) -> Record:
    return {"id": record_id, "erased": True}


def scan(path: str, data: bytes) -> Iterator[tuple[int, bytes, Record | None]]:
    """Each line that is not blank: its number, its bytes, and its record, or None if it is damaged."""
    is_whole = next(check for folder, check in _CHECKS.items() if path.startswith(folder))
    for number, line in enumerate(data.removeprefix(BOM_UTF8).split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line.decode())
            whole = isinstance(record, dict) and is_whole(record)
        except (ValueError, RecursionError):
            whole = False
        yield number, line, record if whole else None


def parse(path: str, data: bytes) -> tuple[list[Record], list[Damage]]:
    lines = list(scan(path, data))
    records = [record for _, _, record in lines if record is not None]
    return records, [Damage(path, number) for number, _, record in lines if record is None]


def _is_record(record: Record, *texts: str) -> bool:
    if not isinstance(record.get("id"), str):
        return False
    if record.get("erased") is True:
        return True
    return all(isinstance(record.get(key), str) for key in ("at", *texts)) and _is_time(record["at"])


def _is_time(at: str) -> bool:
    return at[4:5] == "-" and datetime.fromisoformat(at).tzinfo is not None


def _is_entry(record: Record) -> bool:
    return _is_record(record, "content", "method") and ("erased" in record or isinstance(record.get("sources"), list))


def _is_event(record: Record) -> bool:
    if not _is_record(record, "change", "op", "target", "by"):
        return False
    kinds = {"seq": int, "n": int, "importance": int, "said": str, "tags": list, "evidence": list, "ids": list}
    return (
        all(isinstance(record[key], kind) for key, kind in kinds.items() if key in record)
        and ("said" not in record or _is_time(record["said"]))
        and (record.get("op") != "add" or _is_record(record, "file", "text"))
    )


def _is_row(row: Record) -> bool:
    """What nanobot accepts as a row of history.jsonl."""
    return (
        type(row.get("cursor")) is int
        and row["cursor"] >= 0
        and isinstance(row.get("timestamp"), str)
        and isinstance(row.get("content"), str)
        and isinstance(row.get("session_key"), str | None)
    )


_CHECKS: dict[str, Callable[[Record], bool]] = {
    TRANSCRIPTS: lambda record: _is_record(record, "conversation", "role", "text"),
    ARCHIVE: _is_entry,
    LEDGER: _is_event,
    HISTORY: _is_row,
}
