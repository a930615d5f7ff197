"""Trimming history.jsonl, and writing a digest of each week or month that has left it. The archive keeps them all."""

from collections import defaultdict
from datetime import date, timedelta
from functools import partial
from typing import TypedDict, cast

from memctl.base.text import plural
from memctl.base.tokens import count_tokens
from memctl.evidence.summaries import checked_summary
from memctl.index import EntryHead
from memctl.ingest.summarize import digest
from memctl.llm import BadReply, CapReached, Model, ModelError, Outage
from memctl.records import ids
from memctl.records.fold import WHOLE_ENTRY
from memctl.records.times import day_of
from memctl.records.types import ENTRY_CHARACTERS, Entry
from memctl.store import Store
from memctl.workspace import history
from memctl.workspace.change import Change
from memctl.workspace.layout import DREAM_CURSOR
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.templates import template

_WEEKLY_FOR = timedelta(days=90)
_MOST_PROMPT_TOKENS = 12_000
_DIGESTS_PER_CHANGE = 10


class Digest(TypedDict):
    id: str
    period: str
    project: str | None
    entries: int
    content: str


class CompactReport(TypedDict):
    trimmed: int
    kept: int
    digests: list[Digest]
    problems: list[str]


def compact_history(store: Store, model: Model | None, *, keep: int | None = None) -> CompactReport:
    """Trim history.jsonl, and write digests of the entries that have left it."""
    keep = store.workspace.settings.history_rows if keep is None else keep
    report: CompactReport = {"trimmed": 0, "kept": 0, "digests": [], "problems": []}

    def look(snapshot: Snapshot, change: Change) -> set[str]:
        cursor = history.read_cursor(store.workspace, DREAM_CURSOR)
        staying = [row for _, row in history.trim([(b"", row) for row in snapshot.rows], keep, cursor) if row]
        report["kept"], report["trimmed"] = len(staying), len(snapshot.rows) - len(staying)
        return set(map(history.entry_id, staying))

    in_view = store.write("compact-history", look).result
    groups, writer = list(_undigested(store, in_view).items()), _Writer(model, report["problems"])
    rejected = store.snapshot().state.rejected
    for start in range(0, max(1, len(groups)), _DIGESTS_PER_CHANGE):
        store.progress("Writing digests", start, len(groups))
        written = [
            writer.write(store, *key, members, rejected) for key, members in groups[start : start + _DIGESTS_PER_CHANGE]
        ]
        trim_to = keep if report["trimmed"] and not start else None
        change = store.write("compact-history", partial(_record, written, trim_to, report["trimmed"])).change
        report["digests"] += map(_described, change.entries)
    return report


def _record(digests: list[Entry], keep: int | None, trimmed: int, snapshot: Snapshot, change: Change) -> None:
    change.entries += [entry for entry in digests if snapshot.state.erased.keys().isdisjoint(entry["sources"])]
    change.keep_rows = keep
    change.summary = plural(len(change.entries), "digest") + f", {plural(trimmed, 'row')} trimmed" * (keep is not None)


def _undigested(store: Store, in_view: set[str]) -> dict[tuple[str, str | None], list[str]]:
    """Group by period and project the entries that have left history.jsonl and are in no digest."""
    heads = store.index.entry_heads()
    digests = store.index.entries(head.id for head in heads if head.period)
    done = in_view | {source for entry in digests.values() for source in entry["sources"]}
    groups = defaultdict(list)
    for head in heads:
        if head.method != "digest" and not head.empty and head.id not in done:
            groups[_period(head, store.now().date()), head.project].append(head.id)
    return groups


def _notes(entries: list[Entry], rejected: dict[str, list[str]]) -> list[Entry]:
    """Leave out the facts that the review rejected, and the extracts of chats whose outcome a model has told."""
    sound = [entry for entry in entries if WHOLE_ENTRY not in rejected.get(entry["id"], [])]
    told = {source for entry in sound if "outcome" in entry for source in entry["sources"]}
    notes = []
    for entry in sound:
        false = {f"- {text}" for text in rejected.get(entry["id"], [])}
        content = "\n".join(line for line in entry["content"].split("\n") if line not in false)
        if content and not (entry["method"] in ("extract", "raw") and told.issuperset(entry["sources"])):
            notes.append(entry | {"content": content})
    return notes


def _period(head: EntryHead, today: date) -> str:
    day = day_of(head.at)
    return f"{day:%G-W%V}" if today - day < _WEEKLY_FOR else f"{day:%Y-%m}"


def _described(entry: Entry) -> Digest:
    head = {"id": entry["id"], "period": entry["period"], "project": entry.get("project")}
    return cast(Digest, head | {"entries": len(entry["sources"]), "content": entry["content"]})


class _Writer:
    """By the model while it works, and extractively otherwise."""

    def __init__(self, model: Model | None, problems: list[str]) -> None:
        self._model, self._problems = model, problems

    def write(
        self, store: Store, period: str, project: str | None, members: list[str], rejected: dict[str, list[str]]
    ) -> Entry:
        found = store.index.entries(members)
        entries = [found[id] for id in members if id in found]
        notes = _notes(entries, rejected)
        content = (not store.dry_run and self._by_model(period, notes)) or digest(notes, ENTRY_CHARACTERS)
        id, at = ids.make_id(ids.ENTRY, "digest", *sorted(members)), entries[-1]["at"] if entries else ""
        entry: Entry = {
            "id": id,
            "at": at,
            "content": content,
            "method": "digest",
            "sources": members,
            "period": period,
        }
        return entry | {"project": project} if project else entry

    def _by_model(self, period: str, entries: list[Entry]) -> str | None:
        is_short = len(entries) < 2 and all(len(entry["content"]) <= ENTRY_CHARACTERS for entry in entries)
        if not self._model or is_short:
            return None
        try:
            return _condense(self._model, period, entries)
        except ModelError as error:
            if isinstance(error, Outage | CapReached):
                self._model = None
            if (
                not isinstance(error, CapReached)
                and (problem := f"{error} The digest is extractive.") not in self._problems
            ):
                self._problems.append(problem)
            return None


def _condense(model: Model, period: str, entries: list[Entry]) -> str:
    system = template("digest.md", period=period, limit=ENTRY_CHARACTERS)
    room = min(_MOST_PROMPT_TOKENS, model.room - count_tokens(system))
    notes = "\n\n".join(f"[{entry['at'][:10]}]\n{entry['content']}" for entry in entries)
    if count_tokens(notes) > room:
        notes = digest(entries, room)  # A character is at most about a token.
    kept = checked_summary(model.ask_text(system, notes), f"{period} {notes}").splitlines()
    while len("\n".join(kept)) > ENTRY_CHARACTERS:
        kept.pop()
    if not kept:
        raise BadReply(f"{model.name} wrote a digest that the entries do not bear out, or that is too long.")
    return "\n".join(kept)
