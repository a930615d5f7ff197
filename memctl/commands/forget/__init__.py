"""The one job that destroys. A tombstone takes each record's place, so that importing it again brings nothing back."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

from memctl.base.errors import MemctlError, UsageError
from memctl.base.text import normalise, plural, shorten
from memctl.commands.forget.erase import Erased, Files, erase
from memctl.commands.forget.scrub import Needle, cited_ids, line_key
from memctl.index import Index
from memctl.packing.shared_files import shared_texts
from memctl.projects import Projects
from memctl.records.events import Event
from memctl.records.fold import State
from memctl.records.ids import looks_like_id, short
from memctl.records.lookup import one_id
from memctl.records.types import Amendment, Entry, Message
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.layout import TRANSCRIPTS
from memctl.workspace.skills import skill_paths
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.transaction import PURGE_LOCK, TIMEOUT_SECONDS, lock, transaction

log = logging.getLogger(__name__)

_SHOWN_CHARACTERS = 200


class Forgotten(TypedDict):
    id: str | None  # A line of free text has none.
    kind: str
    text: str


class ForgetReport(TypedDict):
    change: str | None
    items: list[Forgotten]
    purged: bool
    sources: list[str]  # The files that the messages came from, which memctl never writes.
    shared_files: list[str]  # Those that `pack --into` writes, and that still hold the text.
    remotes: list[str]


def forget(
    store: Store,
    what: str | None = None,
    *,
    conversation: str | None = None,
    project: str | None = None,
    purge: bool = False,
) -> ForgetReport:
    """Erase what matches a text, an id, a conversation or a project. `purge` also rewrites git's history."""
    from memctl.commands.forget import purge as history

    repository = Repository(store.workspace.root)
    selection = select(store, store.snapshot().state, what, conversation, project)
    if purge:
        history.check_purgeable(repository)

    def plan(snapshot: Snapshot, change: Change) -> Erased:
        pinned = {fact.id for fact in snapshot.state.lines("live") if fact.pinned}
        files, heading = Files(store.workspace, snapshot, change), set(filter(None, [line_key(project or "")]))
        chosen = chosen_ids(selection, files, snapshot.state, Projects(store).aliased)
        found = erase(files, change, chosen, selection.needle, heading)
        if store.dry_run and selection.text:
            _warn_of_bystanders(found, selection.needle, pinned)
        change.summary = plural(len(_items(found)), "item")
        return found

    change, found = store.write("forget", plan)
    if purge and not store.dry_run:
        with transaction(store.workspace) as writer, lock(store.workspace, PURGE_LOCK, TIMEOUT_SECONDS):
            erased = set(writer.commit_external_changes(store.now()).state.erased)
            history.purge(store.workspace, writer.repository, erased, selection.text)
        store.close()
        Index.discard(store.workspace)  # Its free pages may hold a line that was deleted by hand before.
    for path in filter(selection.needle.is_in, skill_paths(store.workspace)):
        log.warning("The folder of %s is named so too. Rename or delete it yourself.", path)
    return {
        "change": change.committed_id,
        "items": _items(found),
        "purged": purge and not store.dry_run,
        "sources": sorted({record.get("source", "") for record in (*found.messages, *found.facts.values())} - {""}),
        "shared_files": _shared_files(store, found, selection.needle),
        "remotes": repository.remotes(),
    }


def _shared_files(store: Store, found: Erased, needle: Needle) -> list[str]:
    lines = [normalise(add["text"].removesuffix(f" ({add.get('project')})")) for add in found.facts.values()]
    texts = {path: normalise(text) for path, text in shared_texts(store.workspace).items()}
    return [path for path, text in texts.items() if needle.is_in(text) or any(line in text for line in lines)]


def _warn_of_bystanders(found: Erased, needle: Needle, pinned: set[str]) -> None:
    if others := [id for id, add in found.facts.items() if not needle.is_in(add["text"])]:
        listed = ", ".join(short(id) + " (pinned)" * (id in pinned) for id in others)
        log.warning("These facts lack that text, and go because they rest on the same messages: %s", listed)


def _is_first(message: Message) -> bool:
    return "whole_of" not in message


def _items(found: Erased) -> list[Forgotten]:
    rows: list[tuple[str | None, str, str]] = [(id, "fact", add["text"]) for id, add in found.facts.items()]
    rows += [(message["id"], "message", message["text"]) for message in found.messages if _is_first(message)]
    rows += [(entry["id"], "entry", entry["content"]) for entry in found.entries]
    rows += [(None, "line", line) for line in found.lines.values()]
    return [{"id": id, "kind": kind, "text": shorten(text, _SHOWN_CHARACTERS)} for id, kind, text in rows]


_SHORTEST_ID = 7  # "face1" is more likely a word.


@dataclass(frozen=True)
class Selection:
    text: str = ""
    id: str | None = None
    conversation: str | None = None
    project: str | None = None

    @property
    def needle(self) -> Needle:
        return Needle(self.text)


def select(store: Store, state: State, what: str | None, conversation: str | None, project: str | None) -> Selection:
    """Work out what the arguments of `forget` name."""
    if sum(map(bool, (what and Needle(what), conversation, project))) != 1:
        raise UsageError("Say one thing to forget.", fix="Give a text or an id, or --conversation, or --project.")
    if conversation and any(id.startswith(conversation) for id in state.erased):
        return Selection()  # Forgotten already. This may be the run with --purge.
    if conversation:
        return Selection(conversation=_conversation(store, conversation))
    if what and looks_like_id(what) and len(what) >= _SHORTEST_ID:
        if chats := store.index.resolve_conversation(what):
            return Selection(conversation=one_id(what, chats))
        ids = [id for id in [*store.index.resolve(what), *state.facts, *state.erased] if id.startswith(what)]
        if ids:
            return Selection(id=one_id(what, ids))
    return Selection(text=what or "", project=project)


def chosen_ids(selection: Selection, files: Files, state: State, aliased: Callable[[str], str]) -> set[str]:
    """Find the ids to erase. A fact or an entry takes its source messages along, or it would be dreamed again."""
    needle, chosen = selection.needle, {selection.id} if selection.id else set()

    project, amendments = (selection.project or "").casefold(), state.amendments

    def is_chosen(record: Message | Entry | Event) -> bool:
        in_project = project and aliased(record.get("project", "")).casefold() == project
        in_conversation = selection.conversation and record.get("conversation") == selection.conversation
        return bool(in_project or in_conversation) or needle.is_in_record(record)

    for message in files.messages():
        amended = amendments.get(message.get("whole_of") or message["id"], Amendment())
        if is_chosen(message | {"project": amended["project"]} if project and "project" in amended else message):
            chosen.add(message["id"])
    for entry in files.entries():
        if entry["id"] == selection.id and entry["method"] != "digest":
            chosen.update(entry["sources"])
        if is_chosen(entry):
            chosen.add(entry["id"])
            chosen.update(cited_ids({"facts": [fact for fact in entry.get("facts", []) if needle.is_in(fact["text"])]}))
    events = files.events()
    chosen |= {event["target"] for event in events if event["op"] == "add" and is_chosen(event)}
    said = (event for event in events if event["op"] in ("add", "use") and event["target"] in chosen)
    return chosen | {id for event in said for id in cited_ids(event)}


def _conversation(store: Store, wanted: str) -> str:
    """Find a conversation by its own id, or by that of any of its messages."""
    if wanted.startswith("m"):
        message = one_id(wanted, store.index.resolve(wanted))
        return str(store.index.records([message])[message]["conversation"])
    names = {name.rpartition("/")[2].partition("-")[0] for name in store.workspace.files(TRANSCRIPTS)}
    if not looks_like_id(wanted):
        raise MemctlError(f"{wanted!r} is not an id.", fix="Give the id of any message in the conversation.")
    return one_id(wanted, names)
