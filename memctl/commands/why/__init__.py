"""Tracing a fact back to what was said, and code back to the chat that made it."""

from functools import partial
from typing import TypedDict

from memctl.base.errors import MemctlError
from memctl.base.text import shorten
from memctl.commands.show import cited, read_records, view_in
from memctl.commands.why.code import Code, trace
from memctl.index.scope import EVERYTHING, Scope
from memctl.records.facts import Fact
from memctl.records.lookup import matching_facts, only_fact
from memctl.records.types import Actor, Entry, Message
from memctl.store import Store
from memctl.workspace.fact_views import FactView
from memctl.workspace.ledger import read_events

_MOST_MENTIONS = 10


class Origin(TypedDict):
    id: str
    at: str
    job: str
    by: Actor


class Why(TypedDict):
    """The fact that a text matches, the code that it names, or both."""

    fact: FactView | None
    origin: Origin | None  # The change that added it.
    entries: list[Entry]
    messages: list[Message]
    source: str | None  # The file that `remember --file` read it from.
    replaces: list[FactView]  # The whole chain, newest first.
    replaced_by: FactView | None
    mentions: list[FactView]  # In place of `fact`, if several name the code.
    code: Code | None


def why(store: Store, wanted: str, scope: Scope = EVERYTHING) -> Why:
    """Trace a fact to its sources and its other versions, and a commit, a line or a file to its chats."""
    snapshot = store.snapshot()
    facts = {id: fact for id, fact in snapshot.state.facts.items() if scope.shows(fact.project)}
    found = matching_facts(facts, wanted)
    try:
        code = trace(store, wanted, scope)
    except (MemctlError, OSError):
        if not found:
            raise
        code = None
    if not found and not code:
        raise MemctlError(
            f"No fact matches {shorten(wanted, 60)!r}, and it is no commit or file here.",
            fix="Find words from a chat with `memctl search`, and open any other id with `memctl show`.",
        )
    fact = None if code and len(found) != 1 else only_fact(found, wanted)
    entries, messages = read_records(store, snapshot, [fact.entry or "", *cited(fact)] if fact else [], scope)
    view = partial(view_in, store, scope=scope)
    successor = facts.get(fact.successor or "") if fact else None
    return {
        "fact": view(fact) if fact else None,
        "origin": _origin(store, fact) if fact else None,
        "entries": entries,
        "messages": messages,
        "source": fact.source if fact else None,
        "replaces": list(map(view, _predecessors(fact, facts))) if fact else [],
        "replaced_by": view(successor) if successor else None,
        "mentions": [] if fact else list(map(view, found[:_MOST_MENTIONS])),
        "code": code,
    }


def _predecessors(fact: Fact, facts: dict[str, Fact]) -> list[Fact]:
    """List what a fact replaced, and what that replaced in turn, newest first."""
    found = [fact]
    for later in found:
        found += [other for other in facts.values() if other.successor == later.id and other not in found]
    return found[1:]


def _origin(store: Store, fact: Fact) -> Origin | None:
    """Say which change added a fact. None for a hand edit that is not committed yet."""
    for event in read_events(store.workspace, with_log=True)[0]:
        if event["op"] == "change" and event["change"] == fact.change:
            return {"id": fact.change, "at": event["at"], "job": event.get("job", ""), "by": fact.by}
    return None
