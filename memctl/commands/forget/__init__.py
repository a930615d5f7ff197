"""The one job that destroys. A tombstone takes each record's place, so that importing it again brings nothing back."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypedDict

from memctl.base.errors import MemctlError, UsageError
from memctl.base.paths import hyphenated, readable
from memctl.base.text import normalise, plural, shorten
from memctl.commands.forget.erase import Erased, Files, erase
from memctl.commands.forget.local_files import scrub_local_files
from memctl.commands.forget.scrub import Needle, Scrubber, cited_ids, line_key
from memctl.commands.forget.secrets import SECRETS_ERASED, Secrets
from memctl.index import Index
from memctl.packing.shared_files import shared_texts
from memctl.projects import Projects
from memctl.records.events import Event
from memctl.records.facts import MEMORY
from memctl.records.fold import State
from memctl.records.ids import looks_like_id, short
from memctl.records.lookup import one_id
from memctl.records.types import Amendment, Entry, Message
from memctl.store import Store
from memctl.workspace import markdown
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.headings import project_named_by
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
    secrets: bool = False,
    purge: bool = False,
) -> ForgetReport:
    """Erase what matches a text, an id, a conversation or a project, or the secrets in what is stored.

    `purge` also rewrites git's history, as `secrets` does if it finds any.
    """
    from memctl.commands.forget import purge as history

    repository = Repository(store.workspace.root)
    selection = select(store, store.snapshot().state, what, conversation, project, secrets)
    scrubber = Scrubber(needle=selection.needle, project=project or "", labels=_labels(store, project))
    if purge or secrets:
        history.check_purgeable(repository)

    def plan(snapshot: Snapshot, change: Change) -> Erased:
        pinned = {fact.id for fact in snapshot.state.lines("live") if fact.pinned}
        files = Files(store.workspace, snapshot, change)
        if secrets:
            scrubber.secrets = Secrets(files)
            chosen = scrubber.secrets.reword_facts(change)
            chosen |= {SECRETS_ERASED + change.id} if scrubber.secrets.found else set()
            if scrubber.secrets.found and not store.dry_run:
                scrubber.secrets.note_unpurged()
        else:
            chosen = chosen_ids(selection, files, snapshot.state, Projects(store).aliased)
            scrubber.lines = _section_lines(store, snapshot, scrubber)
        found = erase(files, change, chosen, scrubber)
        if store.dry_run and selection.text:
            _warn_of_bystanders(found, selection.needle, pinned)
        change.summary = plural(len(_items(found, scrubber.secrets)), "item")
        return found

    change, found = store.write("forget", plan)
    purge = purge or bool(scrubber.secrets and scrubber.secrets.found)
    shared_files = _shared_files(store, found, selection.needle)
    if not store.dry_run:
        with transaction(store.workspace) as writer:
            scrub_local_files(store.workspace, scrubber)
            if purge:
                with lock(store.workspace, PURGE_LOCK, TIMEOUT_SECONDS):
                    erased = set(writer.commit_external_changes(store.now()).state.erased)
                    history.purge(store.workspace, writer.repository, replace(scrubber, erased=erased, lines=erased))
    if purge and not store.dry_run:
        store.close()
        Index.discard(store.workspace)  # Its free pages may hold a line that was deleted by hand before.
        if scrubber.secrets:
            scrubber.secrets.note_purged()
    for path in filter(scrubber.is_label, skill_paths(store.workspace)):
        log.warning("The folder of %s is named so too. Rename or delete it yourself.", path)
    sources = {record.get("source", "") for record in (*found.messages, *found.facts.values())}
    sources |= {one.source for one in scrubber.secrets.found.values()} if scrubber.secrets else set()
    return {
        "change": change.committed_id,
        "items": _items(found, scrubber.secrets),
        "purged": purge and not store.dry_run,
        "sources": sorted(sources - {""}),
        "shared_files": shared_files,
        "remotes": repository.remotes(),
    }


def _labels(store: Store, project: str | None) -> list[Needle]:
    """List a project's names and folders, apart from those that are part of another project's."""
    if not project:
        return []
    projects, aliases = Projects(store), store.workspace.settings.project_aliases
    own = {project, *(alias for alias in aliases if projects.aliased(alias) == project)}
    others: set[str] = set()
    for place in projects.remembered():
        names = {place.project, place.remote, place.top, place.main, readable(place.top), hyphenated(place.top)}
        if projects.aliased(place.project).casefold() == project.casefold():
            own |= names
        else:
            others |= names
    needles = (Needle(name) for name in own if name)
    return [needle for needle in needles if not any(map(needle.is_in, others))]


def _section_lines(store: Store, snapshot: Snapshot, scrubber: Scrubber) -> set[str]:
    """Find the keys of a forgotten project's headings and paragraphs, which would otherwise pass to another."""
    text, names = snapshot.documents[MEMORY], snapshot.projects
    outline, lines, aliased = markdown.parse(text), markdown.split_lines(text), Projects(store).aliased
    keys: dict[bool, set[str | None]] = {True: {line_key(scrubber.project)}, False: {None}}
    for block in (*outline.headings, *outline.prose):
        project = project_named_by(block.headings, names)
        is_gone = bool(project and scrubber.is_project(aliased(project)))
        keys[is_gone].update(map(line_key, lines[block.start : block.end]))
    return set(filter(None, keys[True] - keys[False]))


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


def _items(found: Erased, secrets: Secrets | None) -> list[Forgotten]:
    if secrets:
        return [{"id": id, "kind": one.kind, "text": one.preview} for id, one in secrets.found.items()]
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


def select(
    store: Store, state: State, what: str | None, conversation: str | None, project: str | None, secrets: bool
) -> Selection:
    """Work out what the arguments of `forget` name."""
    if sum(map(bool, (what and Needle(what), conversation, project, secrets))) != 1:
        raise UsageError(
            "Say one thing to forget.", fix="Give a text or an id, --conversation, --project or --secrets."
        )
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
    chosen |= {fact.id for fact in state.facts.values() if fact.project and is_chosen({"project": fact.project})}
    said = (event for event in events if event["op"] in ("add", "use") and event["target"] in chosen)
    return chosen | {id for event in said for id in cited_ids(event)}


def _conversation(store: Store, wanted: str) -> str:
    """Find a conversation by its own id, or by that of any of its messages."""
    if wanted.startswith("m"):
        message = one_id(wanted, store.index.resolve(wanted))
        return store.index.stored_by_id([message])[message]["conversation"]
    names = {name.rpartition("/")[2].partition("-")[0] for name in store.workspace.files(TRANSCRIPTS)}
    if not looks_like_id(wanted):
        raise MemctlError(f"{wanted!r} is not an id.", fix="Give the id of any message in the conversation.")
    return one_id(wanted, names)
