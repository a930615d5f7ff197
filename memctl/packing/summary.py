"""Condensing what was relevant and did not fit. The summary is an entry, named for its sources, so it is made once."""

from typing import TYPE_CHECKING

from memctl.base.text import normalise, shorten
from memctl.base.tokens import count_tokens
from memctl.evidence.summaries import checked_summary
from memctl.index.passages import Passage, plain, speaker_label
from memctl.llm import Model
from memctl.records import ids
from memctl.records.times import instant
from memctl.records.types import Entry
from memctl.store import Store
from memctl.workspace.templates import template

if TYPE_CHECKING:
    from memctl.workspace.change import Change
    from memctl.workspace.snapshot import Snapshot

_LEAST_ROOM, _MOST_INPUT, _LONGEST_ENTRY, _LONGEST_QUERY = 60, 6000, 1000, 500
_WORDS_PER_TOKEN = 0.5


def summarize(store: Store, model: Model, query: str, left_over: list[Passage], room: int) -> str | None:
    """The id of a stored summary of the best of these passages, for about `room` tokens."""
    question = f"Question: {shorten(query, _LONGEST_QUERY)}\n\n"
    system = template("summarize.md", words=int(room * _WORDS_PER_TOKEN))
    sources = _within(left_over, min(_MOST_INPUT, model.room - count_tokens(system + question)))
    if room < _LEAST_ROOM or not sources:
        return None
    sources.sort(key=lambda passage: (instant(passage.at), passage.thread, passage.key))
    summary_id = ids.make_id(ids.ENTRY, "summary", normalise(query), *(passage.handle for passage in sources))
    if not store.index.known([summary_id]) and not store.dry_run:
        material = question + "".join(map(_line, sources))
        summary = checked_summary(model.ask_text(system, material), material)
        _commit(store, _entry(summary_id, shorten(summary, _LONGEST_ENTRY), sources))
    return summary_id if store.index.entries([summary_id]) else None


def _within(passages: list[Passage], tokens: int) -> list[Passage]:
    kept = []
    for passage in passages:
        tokens -= count_tokens(_line(passage))
        if tokens < 0:
            break
        kept.append(passage)
    return kept


def _line(passage: Passage) -> str:
    speaker = speaker_label(passage.role, passage.name or "") if passage.role else "Note"
    return f"[{passage.at[:10]}] {speaker}: {plain(passage.text)}\n"


def _entry(summary_id: str, content: str, sources: list[Passage]) -> Entry:
    source_ids = list(dict.fromkeys(passage.id for passage in sources))
    return {"id": summary_id, "at": sources[-1].at, "content": content, "method": "digest", "sources": source_ids}


def _commit(store: Store, entry: Entry) -> None:
    def plan(snapshot: "Snapshot", change: "Change") -> None:
        # A source may have been forgotten while the model was writing.
        if not store.index.erased(entry["sources"]) and snapshot.state.erased.keys().isdisjoint(entry["sources"]):
            change.by = "model"
            change.entries.append(entry)

    store.write("pack", plan)
