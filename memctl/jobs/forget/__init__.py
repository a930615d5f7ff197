"""The one job that destroys. A tombstone takes each record's place, so that importing it again brings nothing back."""

import logging
from typing import TypedDict

from memctl.index import Index
from memctl.jobs.forget.erasure import Erased, Files, erase
from memctl.jobs.forget.matching import Needle
from memctl.jobs.forget.scrub import line_key
from memctl.jobs.forget.selection import chosen_ids, select
from memctl.jobs.store import Store
from memctl.records.ids import short
from memctl.text import plural, shorten
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.skills import skill_paths
from memctl.workspace.snapshot import Snapshot
from memctl.workspace.transaction import transaction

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
    remotes: list[str]


def forget(
    store: Store,
    what: str | None = None,
    *,
    conversation: str | None = None,
    project: str | None = None,
    purge: bool = False,
) -> ForgetReport:
    from memctl.jobs.forget import purge as history

    repository, found = Repository(store.workspace.root), Erased()
    selection = select(store, store.snapshot().state, what, conversation, project)
    if purge:
        history.check_purgeable(repository)

    def plan(snapshot: Snapshot, change: Change) -> None:
        nonlocal found
        pinned = {fact.id for fact in snapshot.state.lines("live") if fact.pinned}
        files, heading = Files(store.workspace, snapshot, change), set(filter(None, [line_key(project or "")]))
        found = erase(files, change, chosen_ids(selection, files), selection.needle, heading)
        if store.dry_run and selection.text:
            _warn_of_bystanders(found, selection.needle, pinned)
        change.summary = plural(len(_items(found)), "item")

    change = store.write("forget", plan)
    if purge and not store.dry_run:
        with transaction(store.workspace) as writer:
            erased = list(writer.settle(store.now()).state.erased)
            history.purge(store.workspace, writer.repository, erased, selection.text)
        store.close()
        Index.discard(store.workspace)  # Its free pages may hold a line that was deleted by hand before.
    for path in filter(selection.needle.is_in, skill_paths(store.workspace)):
        log.warning("The folder of %s is named so too. Rename or delete it yourself.", path)
    return {
        "change": change.committed_id,
        "items": _items(found),
        "purged": purge and not store.dry_run,
        "sources": sorted({message.get("source", "") for message in found.messages} - {""}),
        "remotes": (repository.ask("remote") or "").split(),
    }


def _warn_of_bystanders(found: Erased, needle: Needle, pinned: set[str]) -> None:
    if others := [id for id, add in found.facts.items() if not needle.is_in(add["text"])]:
        listed = ", ".join(short(id) + " (pinned)" * (id in pinned) for id in others)
        log.warning("These facts lack that text, and go because they rest on the same messages: %s", listed)


def _items(found: Erased) -> list[Forgotten]:
    rows: list[tuple[str | None, str, str]] = [(id, "fact", add["text"]) for id, add in found.facts.items()]
    rows += [(message["id"], "message", message["text"]) for message in found.messages]
    rows += [(entry["id"], "entry", entry["content"]) for entry in found.entries]
    rows += [(None, "line", line) for line in found.lines.values()]
    return [{"id": id, "kind": kind, "text": shorten(text, _SHOWN_CHARACTERS)} for id, kind, text in rows]
