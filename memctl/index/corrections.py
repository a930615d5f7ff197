"""What the ledger says about stored records. They are never rewritten, so the index applies it when it reads them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from memctl.index.schema import LISTED, listed
from memctl.records.facts import REPLACED_MESSAGE
from memctl.records.types import Amendment, Message

if TYPE_CHECKING:
    from memctl.records.fold import State


class Ending(TypedDict):
    """A message's words that a fact quoted, and when that fact was corrected or deleted."""

    quote: str
    at: str


class Correction(Amendment, total=False):
    """All that has changed about one message or entry since it was stored."""

    endings: list[Ending]


def write_corrections(db: sqlite3.Connection, state: "State") -> None:
    """Store the state's corrections, and mark as dirty the threads of the records whose own have changed."""
    found: defaultdict[str, Correction] = defaultdict(Correction)
    for id, amendment in state.amendments.items():
        found[id].update(amendment)  # type: ignore[typeddict-item]  # mypy wants the key that only Correction has.
    for entry in state.rejected:
        found[entry]["status"] = "outdated"
    for fact in state.lines("superseded", "retracted"):
        if fact.kind == REPLACED_MESSAGE and fact.change in state.undone:
            continue
        successor = state.facts.get(fact.successor or "")
        # A line that was only reworded rests on the same words as its successor, and they are still true.
        kept = {item["id"] for item in successor.evidence} if successor else set()
        for item in (item for item in (*fact.evidence, *fact.repeats) if item["id"] not in kept):
            found[item["id"]].setdefault("endings", []).append({"quote": item["quote"], "at": fact.ended or fact.said})
    wanted = {(id, json.dumps(correction, sort_keys=True)) for id, correction in found.items()}
    stored = set(db.execute("select id, value from corrections"))
    db.executemany("delete from corrections where id = ? and value = ?", stored - wanted)
    db.executemany("insert into corrections values (?, ?)", wanted - stored)
    changed = listed({id for id, _ in stored ^ wanted})
    db.execute(f"insert or ignore into dirty select thread from records where id in {LISTED} and file", (changed,))


def read_corrections(db: sqlite3.Connection, ids: Iterable[str]) -> dict[str, Correction]:
    """Read the corrections of those of these records that have any."""
    rows = db.execute(f"select id, value from corrections where id in {LISTED}", (listed(ids),))
    return {id: json.loads(value) for id, value in rows}


def in_its_project(entry: Mapping[str, Any], amendments: Mapping[str, Amendment]) -> dict[str, Any]:
    """Give an entry the project that it has moved to with its messages, if it has."""
    amendment = amendments.get(entry["id"], {})
    return {**entry, "project": amendment["project"]} if "project" in amendment else dict(entry)


def as_shown(stored: list[Message], corrections: Mapping[str, Correction]) -> list[Message]:
    """Turn stored messages into what readers see: each one's newest version, under its first id, and amended."""
    shown = {message["id"]: message for message in stored if "whole_of" not in message}
    for message in stored:
        if first := message.get("whole_of"):
            # Until the first version arrives from another machine, this one stands alone.
            id = first if first in shown else message["id"]
            shown[id] = message | {"id": id}
            del shown[id]["whole_of"]
    for id in corrections.keys() & shown.keys():
        correction, shown[id] = corrections[id], shown[id].copy()
        if "role" in correction:
            shown[id]["role"] = correction["role"]
        if "project" in correction:
            shown[id]["project"] = correction["project"]
        if correction.get("status") == "replaced":
            del shown[id]
    return _in_order(shown)


def _in_order(shown: dict[str, Message]) -> list[Message]:
    """Move each message that was stored late to its place in the conversation."""
    late: defaultdict[str, list[Message]] = defaultdict(list)
    for message in shown.values():
        if (next_id := message.get("precedes", "")) in shown and "precedes" not in shown[next_id]:
            late[next_id].append(message)
    moved = {message["id"] for messages in late.values() for message in messages}
    return [one for id, message in shown.items() if id not in moved for one in (*late.get(id, ()), message)]
