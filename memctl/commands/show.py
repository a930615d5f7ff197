"""Reading one record in its surroundings."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypedDict, TypeVar

from memctl.base.errors import MemctlError
from memctl.commands.log import log
from memctl.index.passages import COMMIT, SECTION
from memctl.index.schema import CHAT, KIND_NAMES, PROSE, SKILL
from memctl.index.scope import EVERYTHING, Scope
from memctl.projects import Projects
from memctl.records.events import traits_of
from memctl.records.facts import Fact
from memctl.records.ids import CHANGE, CONVERSATION, EVENT, HINT
from memctl.records.lookup import one_id
from memctl.records.sessions import conversation_of, resume_command
from memctl.records.types import Entry, Message
from memctl.store import Store
from memctl.workspace.activity import note
from memctl.workspace.fact_views import FactView, view
from memctl.workspace.snapshot import Snapshot

Stored = TypeVar("Stored", Message, Entry)


class Shown(TypedDict):
    id: str
    kind: str  # chat, message, entry, fact, note, skill, hint, change or hold.
    fact: FactView | None
    entries: list[Entry]  # An entry itself, then those that it digests. For a fact, the foreign ones that it quotes.
    messages: list[Message]  # A message among its neighbours, or those that a fact or an entry came from.
    text: str | None  # Of a note, a skill, a hint, a change or a hold.
    resume: str | None  # The command that reopens the chat of the last of those messages.


def show(store: Store, wanted: str, scope: Scope = EVERYTHING, *, context: int = 3) -> Shown:
    """Read a message among its neighbours, a whole conversation, or a fact or an entry with its sources."""
    snapshot = store.snapshot()
    if wanted.startswith((CHANGE, EVENT)) and scope.every_project and (change := _change(store, snapshot, wanted)):
        return change
    id = find_id(store, snapshot, wanted, scope)
    if id.startswith(CONVERSATION):
        whole = store.index.conversation(id)
        return _shown(id, "chat", messages=[one for one in whole if scope.shows(one.get("project"), CHAT)])
    if id.startswith(HINT):
        [hint] = store.index.read(lambda reader: reader.hints([id], scope))
        return _shown(id, "hint", *read_records(store, snapshot, hint.sources, scope), text=hint.text)
    if fact := snapshot.state.facts.get(id):
        note(store.workspace, "shown", [id], store.now())
        return _shown(id, "fact", *read_records(store, snapshot, cited(fact), scope), fact=view_in(store, fact, scope))
    entries, messages = read_records(store, snapshot, [id], scope)
    if entries:
        digested, messages = read_records(store, snapshot, entries[0]["sources"], scope)
        return _shown(id, "entry", entries + digested, messages)
    if not messages:
        passages = store.index.read(lambda reader: reader.passages_of([id]))[id]
        text = "".join(
            f"\n{one.text}" if one.part == one.parts else one.text for one in passages if one.form != SECTION
        )
        return _shown(id, KIND_NAMES[passages[0].kind], text=text)
    id = messages[0]["id"]  # A later version of a message is shown under the first one's id.
    ids = store.index.conversation_ids(messages[0]["conversation"])
    ids = ids if id in ids else [id]  # It was misread, and is no longer part of its conversation.
    place = ids.index(id)
    around = ids[max(0, place - context) : place + context + 1]
    return _shown(id, "message", *read_records(store, snapshot, around, scope))


def find_id(store: Store, snapshot: Snapshot, wanted: str, scope: Scope) -> str:
    """Find the chat or record in scope that is meant by the start of its id, a session's id or a commit's hash."""
    index, given = store.index, wanted.strip("[]() ")
    chats = index.resolve_conversation(conversation_of(given)) or index.resolve_conversation(given.lower())
    facts = snapshot.state.facts
    ids = [id for id in (*index.resolve(given.lower()), *facts) if given and id.startswith(given.lower())]
    if not chats and not ids and re.fullmatch(r"[0-9a-f]{7,64}", given):
        commits = index.read(lambda reader: reader.acts(COMMIT, scope, given[:7]))
        chats = [act.conversation for act in commits if act.text.startswith(given[:7])][:1]
    if not scope.every_project:
        chats = [one for one in chats if any(scope.shows(m.get("project"), CHAT) for m in index.conversation(one))]
        entries, messages = read_records(store, snapshot, ids, scope)
        notes = index.read(lambda reader: reader.passages_of(ids)).values()
        ids = [
            *(record["id"] for record in (*entries, *messages)),
            *(id for id in ids if id in facts and scope.shows(facts[id].project)),
            *(one.id for one, *_ in notes if one.kind in (PROSE, SKILL) and scope.shows(one.project, one.kind)),
        ]
    if given.startswith(HINT):
        ids += [hint.id for hint in index.read(lambda reader: reader.hints_starting(given, scope))]
    found = {*(chats if given else []), *ids}
    return found.pop() if len(found) == 1 else one_id(given, found)


def cited(fact: Fact) -> list[str]:
    """List the records that a fact quotes."""
    return [item["id"] for item in fact.evidence]


def view_in(store: Store, fact: Fact, scope: Scope) -> FactView:
    """Describe a fact without its quotes from other projects' chats, which one that holds everywhere may have."""
    said = {} if scope.every_project else store.index.messages(cited(fact))
    hidden = {id for id, message in said.items() if not scope.shows(message.get("project"), CHAT)}
    return view(fact) | {"evidence": [item for item in fact.evidence if item["id"] not in hidden]}


def read_records(store: Store, snapshot: Snapshot, ids: list[str], scope: Scope) -> tuple[list[Entry], list[Message]]:
    """Read the entries and the messages that have these ids and are in scope."""
    aliased = Projects(store).aliased

    def shown(found: Mapping[str, Stored]) -> list[Stored]:
        records = (found[id] for id in dict.fromkeys(ids) if id in found)
        return [record for record in records if scope.shows(aliased(record.get("project") or ""), CHAT)]

    entries = {entry["id"]: entry for entry in snapshot.foreign} | store.index.entries(ids)
    return shown(entries), shown(store.index.stored_by_id(ids) | store.index.messages(ids))


def _change(store: Store, snapshot: Snapshot, wanted: str) -> Shown | None:
    """Describe a change of `log`, or edits that wait for the user."""
    state = snapshot.state
    if holds := [hold for name in state.hold_names() if name.startswith(wanted) for hold in state.holds_named(name)]:
        held = (event for hold in holds for event in state.still_held(hold))
        edits = [(one["op"], one.get("text") or state.facts[one["target"]].text) for one in held]
        lines = [f"Would be {traits_of(op).log_verb}: {text}" for op, text in edits]
        return _shown(holds[0]["id"], "hold", text="\n".join(dict.fromkeys(lines)))
    with suppress(MemctlError):  # A session's id or a commit's hash may start as a change's does.
        [change] = log(store, wanted)
        lines = [f"{traits_of(event['op']).log_verb}: {event['text']}" for event in change["events"]]
        return _shown(change["id"], "change", text="\n".join([f"{change['job']}: {change['summary']}", *lines]))
    return None


def _shown(
    id: str,
    kind: str,
    entries: Sequence[Entry] = (),
    messages: Sequence[Message] = (),
    *,
    fact: FactView | None = None,
    text: str | None = None,
) -> Shown:
    resume = resume_command(messages[-1]) if messages else None
    return Shown(id=id, kind=kind, fact=fact, entries=list(entries), messages=list(messages), text=text, resume=resume)
