"""Turning a change into the journal's steps."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memctl.base.redaction import redact
from memctl.base.text import plural
from memctl.records.facts import DOCUMENTS
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.types import Entry
from memctl.workspace import hidden, history, jsonl, ledger, markdown
from memctl.workspace.change import FORGET, HAND_EDITS, Change
from memctl.workspace.git import Repository
from memctl.workspace.journal import JournalStep, as_text, is_redacted, last_committed, line_hash
from memctl.workspace.layout import HISTORY, INDEX, LOCAL, SET_ASIDE, Workspace
from memctl.workspace.merging import merge_text
from memctl.workspace.reconcile import alignment, fact_lines
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)


class _DocumentEdit(NamedTuple):
    """The steps that edit a document, and its text before and after them. Both are empty if it hides nothing."""

    steps: list[JournalStep]
    before: str = ""
    after: str = ""


def steps_for(
    workspace: Workspace, repository: Repository, snapshot: Snapshot, change: Change
) -> Iterator[JournalStep]:
    """List what must be done to the files, in order. Raises if that would edit a document that cannot be read."""
    edits = {} if change.job == HAND_EDITS else _document_edits(repository, snapshot, change)  # Those are made already.
    for path, rewrite in change.rewrites.items():
        if path not in DOCUMENTS and is_redacted(path, rewrite.before or b""):
            yield from _keep_hidden(change, path, as_text(workspace.read(path)), as_text(rewrite.after or b""))
    for path, edit in edits.items():
        yield from _keep_hidden(change, path, edit.before, edit.after)
    for path, events in change.reverted.items():
        yield {"do": "append", "path": path, "text": _as_lines([dict(event) for event in events])}
    yield from _rewrite_steps(change)
    for path, text in ledger.appends(workspace, change):
        yield {"do": "append", "path": path, "text": text}
    for path, lines in change.dropped_lines.items():
        yield from _repair_steps(workspace, path, lines)
    for path, target in change.renames.items():
        yield {"do": "rename", "path": path, "to": target}
    for edit in edits.values():
        yield from edit.steps
    if change.job != HAND_EDITS:
        yield from _skill_steps(change)
        yield {"do": "history", "path": HISTORY, "update": _history_update(workspace, snapshot, change)}
    for path in change.adopted:
        yield {"do": "adopt", "path": path}
    if change.discards_index:
        yield {"do": "discard index", "path": f"{LOCAL}/{INDEX}"}


def _rewrite_steps(change: Change) -> Iterator[JournalStep]:
    for path, (after, before, executable, _) in change.rewrites.items():
        old = None if before is None else as_text(before)
        if after is None:
            yield {"do": "delete", "path": path, "before": old}
        else:
            yield {"do": "rewrite", "path": path, "before": old, "text": as_text(after), "executable": executable}


def _repair_steps(workspace: Workspace, path: str, lines: dict[bytes, jsonl.Salvage]) -> Iterator[JournalStep]:
    """Replace each damaged line by the records that it holds. If it holds anything else, keep it in set-aside."""
    if damaged := [line for line, found in lines.items() if not found.is_all]:
        yield _set_aside(Path(path).name, as_text(b"\n".join(damaged) + b"\n"))
    mended = {line_hash(line): found.records for line, found in lines.items()}
    if path == HISTORY:  # Cursors must rise, so a row that was given a new one goes last.
        last = history.last_issued(workspace, [row for _, _, row in jsonl.scan(path, workspace.read(path)) if row])
        rows = sorted((row for rows in mended.values() for row in rows), key=lambda row: row["cursor"])
        yield {"do": "append", "path": path, "text": _as_lines([row for row in rows if row["cursor"] > last])}
        mended = {key: [row for row in rows if row["cursor"] <= last] for key, rows in mended.items()}
    texts = {key: _as_lines(records) for key, records in mended.items()}
    yield {"do": "drop", "path": path, "hashes": list(texts), "mended": texts}


def _as_lines(records: list[jsonl.Record]) -> str:
    return jsonl.dump(records).encode(errors="replace").decode()


def _set_aside(name: str, text: str) -> JournalStep:
    return {"do": "append", "path": f"{SET_ASIDE}/{name}.txt", "text": text}


def _skill_steps(change: Change) -> Iterator[JournalStep]:
    """Write and delete dreamed skills. One that the user has edited since it was written stays."""
    for fact in change.removed():
        if fact.is_skill and fact.file not in change.rewrites:
            yield {"do": "delete", "path": fact.file, "before": fact.body}
    for fact in change.added():
        if fact.body is not None and fact.file not in change.rewrites:
            yield {"do": "rewrite", "path": fact.file, "before": "", "text": fact.body}


def _document_edits(repository: Repository, snapshot: Snapshot, change: Change) -> dict[str, _DocumentEdit]:
    moved = [change.state.facts[id] for id in change.moved]
    touched = {fact.file for fact in (*change.added(), *change.removed(), *moved)} | change.rewrites.keys()
    return {file: _document_edit(repository, snapshot, change, file) for file in DOCUMENTS if file in touched}


def _document_edit(repository: Repository, snapshot: Snapshot, change: Change, file: str) -> _DocumentEdit:
    """Plan to make a document's items the live facts, once any rewrite of it is done."""
    if error := snapshot.unreadable.get(file):
        raise error
    text = ours = snapshot.documents[file] or last_committed(repository, file)
    doubled: set[str] = set()
    if (rewrite := change.rewrites.get(file)) and rewrite.after is not None:
        before = ours.encode() if rewrite.before is None else rewrite.before
        text = merge_text(ours.encode(), before, rewrite.after).decode(errors="replace")
        merged, here, there = (_copies(file, one, change.state) for one in (text, ours, rewrite.theirs or text))
        doubled = set(merged - (here | there))
    remove, add = alignment(file, text, change.state, doubled, change.moved)
    steps: list[JournalStep] = [{"do": "edit", "path": file, "remove": remove, "add": add}]
    if change.job == FORGET or not (remove or rewrite) or redact(ours) == ours:
        return _DocumentEdit(steps)
    edited = markdown.edit(text, remove, add)
    # A secret that was part of a stored fact, and is forgotten, is no longer the user's own hidden text.
    forgotten = [item.text for item in markdown.parse(ours).items if fact_id(file, item.text) in change.state.erased]
    ours = markdown.edit(ours, list(map(markdown.key, forgotten)), []) if forgotten else ours
    if (restored := hidden.restore(ours, edited)) != edited:
        steps.append({"do": "rewrite", "path": file, "before": edited, "text": restored})
    return _DocumentEdit(steps, ours, restored)


def _keep_hidden(change: Change, path: str, before: str, after: str) -> Iterator[JournalStep]:
    """Set aside the lines with a secret or a private span that an edit removes or alters, since no commit has them."""
    erased = change.state.erased
    if change.job == FORGET or fact_id(path, "") in erased or not (lost := hidden.missing(before, after)):
        return
    items = [line.item for line in fact_lines(path, before, change.state) if line.id in erased]
    forgotten = {number for item in items for number in range(item.start, item.end)}
    forgotten |= {number for number, text in lost.items() if markdown.key(markdown.title(redact(text))) in erased}
    if kept := [text for number, text in lost.items() if number not in forgotten]:
        step = _set_aside(path.removeprefix("memory/").replace("/", "-"), "".join(f"{text}\n" for text in kept))
        what = f"{plural(len(kept), 'line')} with a secret or a private span"
        log.warning("In %s, this changes or removes %s. The old text is kept in %s.", path, what, step["path"])
        yield step


def _copies(file: str, text: str, state: State) -> Counter[str]:
    return Counter(line.id for line in fact_lines(file, text, state))


def _history_update(workspace: Workspace, snapshot: Snapshot, change: Change) -> history.HistoryUpdate:
    new = [entry for entry in change.entries if entry["method"] != "foreign"] + change.shown
    rows = [history.row_for(entry) for entry in new if _is_shown(entry)]
    in_view = [history.entry_id(row) for row in snapshot.rows + rows]
    return {
        "rows": rows,
        "dreamed": [entry for entry in in_view if entry in change.state.dreamed],
        "erased": [entry for entry in in_view if entry in change.state.erased],
        "keep": workspace.settings.history_rows if change.keep_rows is None else change.keep_rows,
        "scrub": snapshot.needs_scrub,
    }


def _is_shown(entry: Entry) -> bool:
    # nanobot would dream a digest as if it were news.
    return bool(entry["content"]) and entry["method"] != "digest"
