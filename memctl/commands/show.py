"""Reading one record in its surroundings, and tracing a line back to what was said."""

from typing import TypedDict, cast

from memctl.records.facts import Fact
from memctl.records.lookup import one_fact, one_id
from memctl.records.types import Actor, Entry, Message
from memctl.store import Store
from memctl.workspace.activity import note
from memctl.workspace.fact_views import FactView, view
from memctl.workspace.ledger import read_events
from memctl.workspace.snapshot import Snapshot


class Shown(TypedDict):
    id: str
    kind: str
    fact: FactView | None
    entries: list[Entry]  # An entry itself, then those that it digests. For a fact, the foreign ones that it quotes.
    messages: list[Message]  # A message among its neighbours, or those that a fact or an entry came from.


class Origin(TypedDict):
    id: str
    at: str
    job: str
    by: Actor


class Why(TypedDict):
    fact: FactView
    origin: Origin | None  # The change that added it.
    entries: list[Entry]
    messages: list[Message]
    source: str | None  # The file that `remember --file` read it from.
    replaces: list[FactView]  # The whole chain, newest first.
    replaced_by: FactView | None


def show(store: Store, wanted: str, *, context: int = 3) -> Shown:
    """Read a message among its neighbours, a whole conversation, or a fact or an entry with its sources."""
    if conversations := store.index.resolve_conversation(wanted.lower()):
        id = one_id(wanted, conversations)
        return {"id": id, "kind": "chat", "fact": None, "entries": [], "messages": store.index.conversation(id)}
    snapshot = store.snapshot()
    id = one_id(wanted, [*store.index.resolve(wanted.lower()), *snapshot.state.facts])
    if fact := snapshot.state.facts.get(id):
        note(store.workspace, "shown", [id], store.now())
        entries, messages = _records(store, snapshot, _cited(fact))
        return {"id": id, "kind": "fact", "fact": view(fact), "entries": entries, "messages": messages}
    entries, messages = _records(store, snapshot, [id])
    if entries:
        digested, messages = _records(store, snapshot, entries[0]["sources"])
        return {"id": id, "kind": "entry", "fact": None, "entries": entries + digested, "messages": messages}
    id = messages[0]["id"]  # A later version of a message is shown under the first one's id.
    ids = store.index.conversation_ids(messages[0]["conversation"])
    ids = ids if id in ids else [id]  # It was misread, and is no longer part of its conversation.
    place = ids.index(id)
    _, messages = _records(store, snapshot, ids[max(0, place - context) : place + context + 1])
    return {"id": id, "kind": "message", "fact": None, "entries": [], "messages": messages}


def why(store: Store, wanted: str) -> Why:
    """Trace a fact to its sources, and to the facts that came before and after it."""
    snapshot = store.snapshot()
    facts, fact = snapshot.state.facts, one_fact(snapshot.state, wanted)
    entries, messages = _records(store, snapshot, [fact.entry or "", *_cited(fact)])
    successor = facts.get(fact.successor or "")
    return {
        "fact": view(fact),
        "origin": _origin(store, fact),
        "entries": entries,
        "messages": messages,
        "source": fact.source,
        "replaces": list(map(view, _predecessors(fact, facts))),
        "replaced_by": view(successor) if successor else None,
    }


def _predecessors(fact: Fact, facts: dict[str, Fact]) -> list[Fact]:
    """List what a fact replaced, and what that replaced in turn, newest first."""
    found = [fact]
    for later in found:
        found += [other for other in facts.values() if other.successor == later.id and other not in found]
    return found[1:]


def _cited(fact: Fact) -> list[str]:
    return [item["id"] for item in fact.evidence]


def _records(store: Store, snapshot: Snapshot, ids: list[str]) -> tuple[list[Entry], list[Message]]:
    stored = {entry["id"]: dict(entry) for entry in snapshot.foreign} | store.index.records(ids)
    stored |= {id: dict(message) for id, message in store.index.messages(ids).items()}
    found = [stored[id] for id in dict.fromkeys(ids) if id in stored]
    entries = [cast(Entry, record) for record in found if "method" in record]
    return entries, [cast(Message, record) for record in found if "method" not in record]


def _origin(store: Store, fact: Fact) -> Origin | None:
    """Say which change added a fact. None for a hand edit that is not committed yet."""
    for event in read_events(store.workspace, with_log=True)[0]:
        if event["op"] == "change" and event["change"] == fact.change:
            return {"id": fact.change, "at": event["at"], "job": event.get("job", ""), "by": fact.by}
    return None
