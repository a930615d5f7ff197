"""Which entries wait for a dream, and in what order."""

from datetime import datetime, timedelta

from memctl.base.tokens import count_tokens
from memctl.index import EntryHead
from memctl.records.fold import State
from memctl.records.times import instant
from memctl.records.types import Entry
from memctl.store import Store

_FAILED_RUNS_TO_SET_ASIDE = 3
_RECENT = timedelta(days=7)


def heads_of(store: Store, foreign: list[Entry]) -> list[EntryHead]:
    """List every entry, oldest first. `foreign` has the rows that no change has archived yet."""
    fresh = [
        EntryHead(e["id"], e["at"], "foreign", None, None, False, not e["content"], count_tokens(e["content"]))
        for e in foreign
    ]
    return store.index.entry_heads() + fresh


def pending(heads: list[EntryHead], state: State) -> list[EntryHead]:
    """Pick the entries that a model has still to dream."""
    return [head for head in _undreamed(heads, state) if state.failures[head.id] < _FAILED_RUNS_TO_SET_ASIDE]


def set_aside(heads: list[EntryHead], state: State) -> list[EntryHead]:
    """Pick the entries that have failed too often to be tried again unasked."""
    return [head for head in _undreamed(heads, state) if state.failures[head.id] >= _FAILED_RUNS_TO_SET_ASIDE]


def batches(waiting: list[EntryHead], state: State, now: datetime, size: int) -> list[list[str]]:
    """Group entries: the last week, then the backlog, each in time order. One that failed before goes last, alone."""
    since = (now - _RECENT).timestamp()
    untried = [head for head in waiting if not state.failures[head.id]]
    recent = [head.id for head in untried if instant(head.at) >= since]
    backlog = [head.id for head in untried if instant(head.at) < since]
    full = [ids[start : start + size] for ids in (recent, backlog) for start in range(0, len(ids), size)]
    return full + [[head.id] for head in waiting if state.failures[head.id]]


def _undreamed(heads: list[EntryHead], state: State) -> list[EntryHead]:
    return [head for head in heads if head.method != "digest" and head.id not in state.dreamed]
