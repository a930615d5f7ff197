"""Which entries wait for a dream, and in what order."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import chain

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
    """Group the entries of so many chats of one project: the last week, then the backlog, each in time order.

    An entry that failed before goes last, alone.
    """
    since, chats = (now - _RECENT).timestamp(), defaultdict(list)
    for head in (head for head in waiting if not state.failures[head.id]):
        chats[head.project, head.chat or head.id].append(head)
    groups = defaultdict(list)
    for (project, _), heads in chats.items():
        groups[instant(heads[-1].at) < since, project].append([head.id for head in heads])
    ordered = (groups[key] for key in sorted(groups, key=lambda key: key[0]))
    full = [list(chain(*group[start : start + size])) for group in ordered for start in range(0, len(group), size)]
    return full + [[head.id] for head in waiting if state.failures[head.id]]


def _undreamed(heads: list[EntryHead], state: State) -> list[EntryHead]:
    return [head for head in heads if head.method != "digest" and head.id not in state.dreamed]
