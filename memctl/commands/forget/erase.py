"""Erasing records, with everything that was derived from them, as part of a change."""

from collections.abc import Container, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import cast

from memctl.commands.forget.scrub import Scrubber, cited_ids
from memctl.ingest.entries import extractive_entry
from memctl.records.events import Event
from memctl.records.facts import DOCUMENTS
from memctl.records.types import Entry, Message
from memctl.workspace import jsonl, markdown
from memctl.workspace.change import Change
from memctl.workspace.git import Repository
from memctl.workspace.journal import current_content, is_redacted
from memctl.workspace.jsonl import Record
from memctl.workspace.layout import (
    ARCHIVE,
    HISTORY,
    LEDGER,
    RECORD_FOLDERS,
    SET_ASIDE,
    SETTINGS,
    TRANSCRIPTS,
    Workspace,
)
from memctl.workspace.legacy import LEGACY
from memctl.workspace.merging import merge_text
from memctl.workspace.skills import skill_files
from memctl.workspace.snapshot import Snapshot

_IDS_PER_EVENT = 5000


class Files:
    """The workspace's files as a change will leave them."""

    def __init__(self, workspace: Workspace, snapshot: Snapshot, change: Change) -> None:
        self.workspace, self._snapshot, self._change = workspace, snapshot, change

    def read(self, name: str) -> bytes:
        rewrite = self._change.rewrites.get(name)
        return rewrite.after or b"" if rewrite else self.workspace.read(name)

    def names(self, folder: str) -> list[str]:
        return sorted(
            {*self.workspace.files(folder), *(n for n in self._change.rewrites if n.startswith(f"{folder}/"))}
        )

    def messages(self) -> Iterator[Message]:
        return cast(Iterator[Message], self._records(TRANSCRIPTS))

    def chats(self, skipped: Container[str]) -> Iterator[list[Message]]:
        """Read the messages a conversation at a time, without those in the `skipped` files."""
        messages = cast(Iterator[Message], self._records(TRANSCRIPTS, skipped))
        return (list(chat) for _, chat in groupby(messages, key=lambda message: message["conversation"]))

    def entries(self) -> list[Entry]:
        """Read the archive, with the foreign rows that a dry run has not written to it."""
        return [*cast(Iterator[Entry], self._records(ARCHIVE)), *self._snapshot.foreign]

    def events(self) -> list[Event]:
        """Read the ledger, with the hand edits that a dry run has not written to it."""
        edits = self._snapshot.hand_edits
        return [*cast(Iterator[Event], self._records(LEDGER)), *([] if edits.committed_id else edits.events)]

    def _records(self, folder: str, skipped: Container[str] = ()) -> Iterator[Record]:
        """Parsing checks each record against the type of its folder."""
        for name in (name for name in self.names(folder) if name not in skipped):
            yield from (record for record in jsonl.parse(name, self.read(name))[0] if not record.get("erased"))


@dataclass
class Erased:
    messages: list[Message] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    facts: dict[str, Event] = field(default_factory=dict)  # The latest `add` of each.
    lines: dict[str, str] = field(default_factory=dict)  # Free text, by key.


def erase(files: Files, change: Change, chosen: set[str], scrubber: Scrubber) -> Erased:
    """Plan to erase the chosen records, all that was derived from them, and whatever else the scrubber takes out."""
    ids, found = chosen | change.state.erased.keys(), Erased()
    ids |= _other_versions(files, ids)
    entries, adds = files.entries(), [e for e in files.events() if e["op"] == "add"]
    # A merged line cites lines, and a summary may cite anything, so go round until nothing more is reached.
    while (
        reached := (
            {entry["id"] for entry in entries if not ids.isdisjoint(entry["sources"])}
            | {add["target"] for add in adds if _rests_on(add, ids, change)}
        )
        - ids
    ):
        ids |= reached
    found.entries = [entry for entry in entries if entry["id"] in ids]
    found.facts = {add["target"]: add for add in adds if add["target"] in ids}
    survivors = _sort_messages(files, ids, found)
    scrubber = replace(scrubber, erased=ids, dropped={})
    _rewrite_records(files, change, scrubber)
    _rewrite_markdown(files, change, scrubber)
    _rewrite_copies(files.workspace, change, scrubber, found.entries)
    found.lines = scrubber.dropped
    _replace_entries(found.entries, survivors, change)
    new = sorted((ids | found.lines.keys()) - change.state.erased.keys())
    for start in range(0, len(new), _IDS_PER_EVENT):
        change.erase(new[start : start + _IDS_PER_EVENT])
    change.discards_index = bool(new or change.rewrites)
    return found


def _other_versions(files: Files, ids: set[str]) -> set[str]:
    """Find every version of these messages, since any one of them is the whole message."""
    firsts = {message["id"]: message["whole_of"] for message in files.messages() if "whole_of" in message}
    gone = ids | {first for version, first in firsts.items() if version in ids}
    return gone | {version for version, first in firsts.items() if first in gone}


def _rests_on(add: Event, ids: set[str], change: Change) -> bool:
    """A line that the user has since written by hand no longer depends on where it once came from."""
    fact = change.state.facts.get(add["target"])
    return not (fact and fact.by == "user" and not fact.evidence) and not ids.isdisjoint(cited_ids(add))


def _sort_messages(files: Files, ids: set[str], found: Erased) -> dict[str, Message]:
    """Note the messages that go, and return those that stay while their entry goes."""
    orphaned, survivors = {id for entry in found.entries for id in entry["sources"]}, {}
    for message in files.messages():
        if message["id"] in ids:
            found.messages.append(message)
        elif message["id"] in orphaned:
            survivors[message["id"]] = message
    return survivors


def _rewrite_records(files: Files, change: Change, scrubber: Scrubber) -> None:
    for name in (name for folder in RECORD_FOLDERS for name in files.names(folder)):
        if (after := scrubber.file(name, before := files.read(name))) != before:
            change.rewrite(name, after)
    rows = files.read(HISTORY)
    if scrubber.secrets and (after := scrubber.file(HISTORY, rows)) != rows:  # The journal takes out erased rows.
        change.rewrite(HISTORY, after, files.workspace.read(HISTORY))


def _rewrite_markdown(files: Files, change: Change, scrubber: Scrubber) -> None:
    workspace, repository = files.workspace, Repository(files.workspace.root)
    arriving = [name for name, rewrite in change.rewrites.items() if name.endswith(".md") and rewrite.after]
    for name in dict.fromkeys([*DOCUMENTS, SETTINGS, *skill_files(workspace).kept, *arriving]):
        text = current = current_content(workspace, repository, name)
        if name != SETTINGS and not is_redacted(name, current):  # A skill's image or program.
            continue
        if rewrite := change.rewrites.get(name):
            text = merge_text(current, rewrite.before or b"", rewrite.after or b"")
        if (after := scrubber.file(name, text)) != text:
            change.rewrite(name, after, current)


def _rewrite_copies(workspace: Workspace, change: Change, scrubber: Scrubber, entries: list[Entry]) -> None:
    """Take the text out of the copies that are kept outside git: damaged lines, and the migrated history."""
    copied = {markdown.key(line) for entry in entries for line in entry["content"].split("\n")}
    backups = [f"memory/{path.name}" for path in workspace.root.glob(f"{LEGACY}.bak*")]
    for name in workspace.files(SET_ASIDE, suffix="") + backups:
        lines = markdown.split_lines(workspace.read(name).decode(errors="replace"))
        named = [line for line in lines if scrubber.needle.is_in(line)]
        kept = [line for line in lines if line not in named and not _is_copy(line, scrubber.erased, copied)]
        if kept != lines:
            change.rewrite(name, "".join(kept).encode())
            scrubber.dropped |= {markdown.key(line): line.strip() for line in named}


def _is_copy(line: str, ids: Set[str], copied: set[str]) -> bool:
    """Whether a torn record names something erased, or an old HISTORY.md line, dated or not, is in an erased entry."""
    keys = {markdown.key(text) for text in (line, line.partition("] ")[2]) if text.strip()}
    return not ids.isdisjoint(line.split('"')) or not copied.isdisjoint(keys)


def _replace_entries(erased: list[Entry], survivors: dict[str, Message], change: Change) -> None:
    """The other messages of an erased entry get a new one, so that nothing else is lost or dreamed twice."""
    replacements: dict[str, Entry] = {}
    dreamed = set()
    for old in (entry for entry in erased if entry["method"] != "digest"):
        if messages := [survivors[id] for id in old["sources"] if id in survivors]:
            entry = extractive_entry(messages, salt="after forgetting")
            replacements[entry["id"]] = entry
            dreamed |= {entry["id"]} if old["id"] in change.state.dreamed else set()
    change.entries += replacements.values()
    if dreamed:
        change.mark_entries("dreamed", sorted(dreamed))
