"""Writing what each turn of a project's chats teaches, and the hints and cues that are gathered from that."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

from memctl.base.text import clean, one_line
from memctl.cues import ERROR
from memctl.index.passages import Part, count_forms, word_counts
from memctl.index.schema import column
from memctl.language.triggers import key_of, split_triggers
from memctl.lessons.gathering import hints_of, lessons_in
from memctl.lessons.hints import Seen
from memctl.lessons.summary import has_substance, summary_of, texts_of
from memctl.records.times import instant
from memctl.records.types import Message
from memctl.records.work import Turn, turns_of

# Hints are gathered again after each turn that is stored, so only from so many of a project's latest turns.
MOST_TURNS = 4000


def turns_to_note(turn: Turn, parts: list[list[Part]]) -> Iterator[Turn]:
    """Leave out of a turn the sentences that are no longer true, and split it where it moves to another project."""
    by_project: dict[str | None, list[Message]] = {}
    for message, own in zip(turn.messages, parts, strict=True):
        if ended := [part.text.strip() for part in own if part.ended]:
            message = message | {"text": _without(clean(message["text"]), ended)}
        by_project.setdefault(message.get("project"), []).append(message)
    return (one for messages in by_project.values() for one in turns_of(messages))


def _without(text: str, sentences: list[str]) -> str:
    for sentence in sentences:
        text = text.replace(sentence, "")
    return text


def turn_notes(turn: Turn, encoding: str) -> tuple[object, ...]:
    """Make the columns of `turn_notes` that follow from a turn alone."""
    last, summary = turn.messages[-1], summary_of(turn)
    branch = next((message["branch"] for message in reversed(turn.messages) if message.get("branch")), "")
    counts = word_counts(" ".join(texts_of(summary)), encoding)
    values = map(json.dumps, (summary, counts, lessons_in(turn)))
    is_listed = has_substance(turn, summary)
    return (
        last["at"],
        instant(last["at"]),
        clean(branch),
        is_listed,
        bool(last.get("scripted")),
        summary["reverts"],
        *values,
    )


def write_hints(db: sqlite3.Connection, encoding: str) -> None:
    """Gather the hints of each project whose turns have changed."""
    for project in column(db, "select project from stale_projects"):
        db.execute("delete from cues where item in (select id from hints where project = ?)", (project,))
        db.execute("delete from hints where project = ?", (project,))
        query = """select t.name, n.at, n.lessons from turn_notes n join threads t on t.n = n.thread
            where n.project = ? order by n.time desc, t.name desc, n.record desc limit ?"""
        rows = db.execute(query, (project, MOST_TURNS)).fetchall()
        turns = [Seen(chat, at, json.loads(lessons)) for chat, at, lessons in reversed(rows)]
        for place, hint in enumerate(hints_of(project, turns)):
            id, text = hint.id_in(project), f"- {one_line(clean(hint.text))}"
            values = (text, *count_forms(text, encoding), hint.at, json.dumps(hint.chats), json.dumps(hint.sources))
            row = (id, project, hint.kind, place, hint.is_briefed, *values)
            db.execute(f"insert or ignore into hints values ({', '.join('?' * len(row))})", row)
            _write_cues(db, id, hint.cues)
    db.execute("delete from stale_projects")


def triggers_of(*lines: str) -> list[tuple[str, tuple[str, ...]]]:
    """List the cues of an item, given as its lines. Its triggers may end any of them."""
    found = (split_triggers(line)[1] for line in lines)
    return [(kind, (term,)) for triggers in found for kind, terms in triggers.items() for term in terms]


def write_triggers(db: sqlite3.Connection, triggers: dict[str, list[tuple[str, tuple[str, ...]]]]) -> None:
    """Replace the cues of the documents' lines."""
    db.execute("delete from cues where item not in (select id from hints)")
    for item, cues in triggers.items():
        _write_cues(db, item, cues)


def _write_cues(db: sqlite3.Connection, item: str, cues: Iterable[tuple[str, tuple[str, ...]]]) -> None:
    rows = [
        (terms[0] if kind == ERROR else max(map(key_of, terms), key=len), kind, clean("\n".join(terms)), item)
        for kind, terms in cues
        if all(terms)
    ]
    db.executemany("insert or ignore into cues values (?, ?, ?, ?)", rows)
