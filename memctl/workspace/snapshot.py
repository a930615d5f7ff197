"""The workspace as it stands, with what others have done to it since our last commit. Reading it takes no lock."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from memctl.records.events import Event
from memctl.records.facts import DOCUMENTS
from memctl.records.fold import State, fold
from memctl.records.types import Entry
from memctl.workspace import history, jsonl, markdown
from memctl.workspace.change import HAND_EDITS, Change
from memctl.workspace.checkpoint import read_state
from memctl.workspace.documents import UnreadableDocument, decode, read_text
from memctl.workspace.headings import by_heading
from memctl.workspace.jsonl import Damage, Record
from memctl.workspace.layout import ARCHIVE, DREAM_CURSOR, Workspace
from memctl.workspace.ledger import FOREIGN_ENTRIES, read_events
from memctl.workspace.reconcile import Adoption, reconcile

log = logging.getLogger(__name__)


@dataclass
class Snapshot:
    """The facts, documents and history rows at one moment."""

    state: State  # With the hand edits applied.
    hand_edits: Change  # Not in the ledger yet.
    documents: dict[str, str]  # Empty for a file that is blank or missing.
    unreadable: dict[str, UnreadableDocument]  # For these, `documents` has the last committed version.
    rows: list[Record]
    foreign: list[Entry]  # Other programs' rows that are not in the archive yet.
    needs_scrub: bool  # Those rows hold a secret.
    damage: list[Damage]
    projects: dict[str, str]  # Every name that a heading may give a project by.


def read_snapshot(
    workspace: Workspace,
    now: datetime,
    *,
    projects: Iterable[str] = (),
    adopting: bool = False,
    reverted: Sequence[Event] = (),
    is_locked: bool = False,
) -> Snapshot:
    """Read the workspace. `adopting` is for `init`, and `reverted` has events that are to return to the ledger.

    `projects` are those that have chats. `is_locked` says that the caller holds the write lock.
    """
    state, ledger_damage = read_state(workspace, may_save=is_locked)
    hand_edits = Change(HAND_EDITS, now, fold([*read_events(workspace)[0], *reverted]) if reverted else state)
    documents, unreadable = _read_documents(workspace)
    if adopting and unreadable:
        raise next(iter(unreadable.values()))
    found, history_damage = history.read_rows(workspace)
    adoption = Adoption(_last_dream(workspace, found, now)) if adopting else None
    of_facts = (fact.project for fact in hand_edits.state.facts.values() if fact.project)
    names = by_heading([*workspace.settings.project_aliases, *projects, *of_facts])
    reconcile(workspace, {name: text for name, text in documents.items() if text}, hand_edits, adoption, names)
    documents |= {name: _last_readable(workspace, name) for name in unreadable}
    known = _archived_foreign(workspace) if not all(map(history.is_ours, found)) else set()

    def is_new(row: Record) -> bool:
        return not history.is_ours(row) and history.entry_id(row) not in known

    rows = [history.scrubbed(row) if is_new(row) else row for row in found]
    foreign = {history.entry_id(row): history.foreign_entry(row, now) for row in rows if is_new(row)}
    return Snapshot(
        state=hand_edits.state,
        hand_edits=hand_edits,
        documents=documents,
        unreadable=unreadable,
        rows=rows,
        foreign=list(foreign.values()),
        needs_scrub=rows != found,
        damage=ledger_damage + history_damage,
        projects=names,
    )


def read_document(workspace: Workspace, name: str) -> str:
    """Read a document that is fit to parse, or raise UnreadableDocument. A blank one is empty."""
    return checked(read_text(workspace, name), str(workspace.root / name))


def checked(text: str, label: str) -> str:
    """Refuse a document that is nested too deeply for its items to be found. A blank one becomes empty."""
    if markdown.parse(text).too_deep:
        cause = f"{label} nests lists or quotes about {markdown.MAX_NESTING // 2} deep."
        raise UnreadableDocument(cause, fix="Flatten them.")
    return text if text.removeprefix(markdown.BOM).strip() else ""


def _read_documents(workspace: Workspace) -> tuple[dict[str, str], dict[str, UnreadableDocument]]:
    """Read each document. One that cannot be read is empty, so that it does not stop the work that needs no edit."""
    documents, unreadable = dict.fromkeys(DOCUMENTS, ""), {}
    for name in DOCUMENTS:
        text = None
        try:
            text = read_text(workspace, name)
            documents[name] = checked(text, str(workspace.root / name))
        except UnreadableDocument as error:
            unreadable[name] = error
            if text is not None:  # Opening the workspace warns of the other causes, which need no parser.
                log.warning("%s", error.with_fix)
    return documents, unreadable


def _last_readable(workspace: Workspace, name: str) -> str:
    from memctl.workspace.git import Repository

    with suppress(UnreadableDocument):
        return checked(decode(Repository(workspace.root).committed(name), name), name)
    return ""


def _archived_foreign(workspace: Workspace) -> set[str]:
    names = [name for name in workspace.files(ARCHIVE) if name.startswith(FOREIGN_ENTRIES)]
    return {record["id"] for name in names for record in jsonl.parse(name, workspace.read(name))[0]}


def _last_dream(workspace: Workspace, rows: list[Record], now: datetime) -> datetime | None:
    cursor = history.read_cursor(workspace, DREAM_CURSOR)
    dreamed = [history.foreign_entry(row, now) for row in rows if row["cursor"] <= cursor]
    return max((datetime.fromisoformat(entry["at"]) for entry in dreamed), default=None)
