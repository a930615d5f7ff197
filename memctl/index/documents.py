"""Caching what is not in a record file: facts, the documents' other text, skills, and rows not archived yet."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from memctl.base.redaction import redact
from memctl.base.text import clean, normalise, shorten
from memctl.index.corrections import write_corrections
from memctl.index.freshness import documents_signature
from memctl.index.hints import triggers_of, write_triggers
from memctl.index.passages import BODY, LONGEST, SECTION, Part, split
from memctl.index.schema import ENTRY, FACT, LISTED, PROSE, SKILL, column, get_meta, listed, project_names, set_meta
from memctl.index.threads import RecordLine, ThreadWriter
from memctl.language.boilerplate import is_unfilled, is_unticked_choice, says_something, without_comments
from memctl.records.facts import DOCUMENTS, MEMORY, USER, Fact, is_working
from memctl.records.ids import fact_id, make_id
from memctl.workspace import markdown
from memctl.workspace.headings import project_named_by
from memctl.workspace.layout import HISTORY, SETTINGS, Workspace
from memctl.workspace.reconcile import fact_lines
from memctl.workspace.skills import read_skills
from memctl.workspace.snapshot import Snapshot, read_snapshot

_TIMELESS = "1970-01-02T00:00:00+00:00"
_SECTION_LENGTH, _COMPANIONS = 160, 5
_NOT_IN_A_FILE = 1 << 40


class _Line(NamedTuple):
    """A row's text, which is cut into passages only if it is new to the index."""

    record: dict[str, Any]
    text: str
    extras: tuple[tuple[str, str], ...] = ()

    def as_record(self) -> RecordLine:
        extras = (Part(*one, is_extra=True) for one in self.extras)
        return RecordLine(self.record, [*(Part(*part) for part in split(self.text)), *extras])


class PendingRow(NamedTuple):
    """A document row that is about to be written."""

    kind: str
    line: _Line
    value: dict[str, Any]
    working: bool = False
    place: int = _NOT_IN_A_FILE  # Orders the rows as their files do.


def write_document_rows(db: sqlite3.Connection, workspace: Workspace, threads: ThreadWriter) -> None:
    """Bring the cached rows in line with the workspace's, hand edits included."""
    projects = project_names(db)  # A heading may name one.
    seen = "\n".join([documents_signature(workspace), *projects])
    if get_meta(db, "documents") == seen:
        return
    set_meta(db, "documents", seen)
    snapshot = read_snapshot(workspace, _last_edited(workspace), projects=projects)
    found = [*_facts(snapshot), *_prose(snapshot), *_skills(db, workspace, snapshot), *_foreign(snapshot)]
    rows = {row.line.record["id"]: row for row in found}
    _write_passages(db, threads, list(rows.values()))
    triggers = {id: cues for id, row in rows.items() if (cues := _triggers(row))}
    for id in triggers:
        rows[id].value["has_trigger"] = True
    _write_rows(db, rows)
    write_triggers(db, triggers)
    write_corrections(db, snapshot.state)
    set_meta(db, "waiting", len(snapshot.state.waiting()))
    db.execute("delete from companions")
    for one, others in snapshot.state.together.items():
        closest = sorted(others.items(), key=lambda other: (-other[1], other[0]))[:_COMPANIONS]
        db.executemany("insert into companions values (?, ?, ?)", [(one, *other) for other in closest])


def _triggers(row: PendingRow) -> list[tuple[str, tuple[str, ...]]]:
    """Read the triggers of a fact, a paragraph or a skill. A numbered list has none, since its steps bring it."""
    if row.kind == ENTRY or row.value.get("procedure") == row.line.record["id"]:
        return []
    return triggers_of(*row.line.text.split("\n"))


def _last_edited(workspace: Workspace) -> datetime:
    """Find the time to give to edits that are not recorded yet. Unlike the clock's, a rebuild finds the same."""
    paths = (workspace.root / name for name in (*DOCUMENTS, HISTORY, SETTINGS))
    latest = max((path.stat().st_mtime for path in paths if path.exists()), default=0)
    return datetime.fromtimestamp(latest).astimezone()


def _write_passages(db: sqlite3.Connection, threads: ThreadWriter, rows: list[PendingRow]) -> None:
    """Write the passages of the rows that changed. A row's thread is named by a hash of its content."""
    wanted = {make_id("note:", repr(row.line)): row for row in rows}
    for name, thread in db.execute("select name, n from threads where name between 'note:' and 'note;'").fetchall():
        if wanted.pop(name, None) is None:
            threads.remove(thread)
    for name, row in wanted.items():
        threads.append(threads.number(name, row.kind), [row.line.as_record()])


def _write_rows(db: sqlite3.Connection, rows: dict[str, PendingRow]) -> None:
    """Write the rows that changed. They are compared one at a time, to keep memory low in a large workspace."""

    def columns(id: str) -> tuple[str, str, bool, int, str]:
        return id, rows[id].kind, rows[id].working, rows[id].place, json.dumps(rows[id].value)

    stored = db.execute("select id, kind, working, place, value from document_rows")
    is_current = {row[0]: row[0] in rows and row == columns(row[0]) for row in stored}
    db.executemany("delete from document_rows where id = ?", [(id,) for id in is_current if not is_current[id]])
    changed = sorted(id for id in rows if not is_current.get(id))
    db.executemany("insert into document_rows values (?, ?, ?, ?, ?)", map(columns, changed))


def _facts(snapshot: Snapshot) -> Iterator[PendingRow]:
    state, places, procedures = snapshot.state, dict[str, int](), dict[str, str]()
    for name, text in snapshot.documents.items():
        lines = list(fact_lines(name, text, state))
        places |= {line.id: _place(name, line.item) for line in reversed(lines)}
        ids = {line.item.start: line.id for line in lines}
        for steps in markdown.procedures(replace(line.item, text=line.text) for line in lines):
            facts = [state.facts[id] for step in steps if (id := ids[step.start]) in state.facts]
            row = _procedure(name, steps, next((fact.project for fact in facts if fact.project), None))
            procedures |= {fact.id: row.value["procedure"] for fact in facts}
            yield row
    disputed = state.disputed()
    for fact in state.lines("live", "evicted", "superseded"):
        text = without_comments(fact.text) or fact.text
        record = {"id": fact.id, "at": fact.said, "project": fact.project, "repository": fact.repository}
        line = _Line(record, text, _section(fact.section))
        value = {"file": fact.file, "fact": vars(fact), "disputed": fact.id in disputed}
        value |= {"procedure": procedures.get(fact.id, ""), "unfilled": _is_unfilled(fact)}
        yield PendingRow(FACT, line, value, is_working(fact), places.get(fact.id, _NOT_IN_A_FILE))


def _procedure(name: str, steps: list[markdown.Block], project: str | None) -> PendingRow:
    """Make the row of a numbered list, which is packed in place of any of its steps."""
    text, section = without_comments(markdown.as_list(steps)), steps[0].section
    id = make_id("p", name, section, text)
    line = _Line({"id": id, "at": _TIMELESS, "project": project}, text, _section(section))
    return PendingRow(PROSE, line, {"file": name, "procedure": id}, False, _place(name, steps[0]))


def _is_unfilled(fact: Fact) -> bool:
    """Only a line that was found in a file can be a blank. One that was remembered or dreamed is meant."""
    if fact.pinned or not (fact.protected or fact.by == "foreign"):
        return False
    text = without_comments(fact.text)
    is_choice = fact.file != MEMORY and is_unticked_choice(text, fact.section)
    return is_choice or is_unfilled(text, in_form=fact.file == USER) or not says_something(text)


def _prose(snapshot: Snapshot) -> Iterator[PendingRow]:
    for name, text in snapshot.documents.items():
        outline = markdown.parse(text)
        for block in [*outline.prose, *_repeats(outline.items)]:
            safe, section = without_comments(redact(block.text)), redact(block.section)
            # A paragraph that ends in a colon introduces what follows it.
            if says_something(safe) and (
                safe.rstrip("*_").endswith(":") or not is_unfilled(safe, in_form=name == USER)
            ):
                project = project_named_by(block.headings, snapshot.projects) if name == MEMORY else None
                record = {"id": make_id("p", name, section, safe), "at": _TIMELESS, "project": project}
                line = _Line(record, safe, _section(section))
                yield PendingRow(PROSE, line, {"file": name}, name != MEMORY, _place(name, block))


def _repeats(items: list[markdown.Block]) -> Iterator[markdown.Block]:
    """Find the items that repeat an earlier one under another heading. They are not facts, but still say something."""
    first: dict[str, str] = {}
    repeats = (item for item in items if first.setdefault(normalise(item.text), item.section) != item.section)
    return (item for item in repeats if item.number is None and not is_unticked_choice(item.text, item.section))


def _skills(db: sqlite3.Connection, workspace: Workspace, snapshot: Snapshot) -> Iterator[PendingRow]:
    for skill in read_skills(workspace):
        listing = shorten(f"{skill.name} ({skill.path}): {skill.description}".removesuffix(": "), LONGEST)
        body = tuple((BODY, text) for _, text in split(skill.text))
        dreamed = snapshot.state.facts.get(fact_id(skill.path, ""))
        project = skill.project or (dreamed and not dreamed.project and _project_of_quotes(db, dreamed)) or None
        line = _Line({"id": make_id("s", skill.path), "at": _TIMELESS, "project": project}, listing, body)
        yield PendingRow(SKILL, line, {"file": skill.path})


def _project_of_quotes(db: sqlite3.Connection, skill: Fact) -> str | None:
    """Find the project of the chat that a skill came from. Earlier releases did not write it down."""
    query = f"select project from records where id in {LISTED} and project not null"
    return next(iter(column(db, query, listed(item["id"] for item in skill.evidence))), None)


def _foreign(snapshot: Snapshot) -> Iterator[PendingRow]:
    for entry in snapshot.foreign:
        if entry["id"] not in snapshot.state.erased:
            yield PendingRow(ENTRY, _Line({"id": entry["id"], "at": entry["at"]}, entry["content"]), {})


@lru_cache(maxsize=256)
def _section(name: str) -> tuple[tuple[str, str], ...]:
    whole = clean(name).replace("**", "")
    shown = whole if len(whole) <= _SECTION_LENGTH else f"…{whole[-_SECTION_LENGTH:]}"  # The nearest part matters most.
    return ((SECTION, shown),) if shown else ()


def _place(name: str, block: markdown.Block) -> int:
    return (DOCUMENTS.index(name) << 32) + block.start
