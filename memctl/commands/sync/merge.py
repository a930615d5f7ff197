"""Taking in another machine's commit. Records are a union by id; the Markdown files then follow from the events."""

import logging
import tempfile
from codecs import BOM_UTF8
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import cast

from memctl.base.errors import MemctlError
from memctl.base.redaction import redact
from memctl.commands.forget.erase import Files, erase
from memctl.commands.forget.scrub import Scrubber
from memctl.commands.forget.secrets import SECRETS_ERASED, Secrets
from memctl.evidence.fact_rules import rests_on_same_words
from memctl.evidence.restatement import is_restatement
from memctl.records.events import Event, FactDetails
from memctl.records.facts import DOCUMENTS, Fact
from memctl.records.fold import State, fold, in_order
from memctl.records.ids import fact_id
from memctl.records.times import instant, stamp
from memctl.records.types import Entry
from memctl.store import Store
from memctl.workspace import hidden, jsonl
from memctl.workspace.change import Change, Rewrite
from memctl.workspace.documents import decode
from memctl.workspace.git import Blob, Repository
from memctl.workspace.journal import as_bytes, as_text, current_content, is_redacted
from memctl.workspace.layout import (
    ARCHIVE,
    CURSOR,
    DREAM_CURSOR,
    HISTORY,
    LEDGER,
    SETTINGS,
    TRANSCRIPTS,
    UNTRACKED,
    is_record_file,
)
from memctl.workspace.merging import merge_text
from memctl.workspace.purges import common_commit
from memctl.workspace.reconcile import fact_lines
from memctl.workspace.reverts import removed_events, revert_pins
from memctl.workspace.settings import load_settings
from memctl.workspace.snapshot import Snapshot, checked

log = logging.getLogger(__name__)

_VIEW = (HISTORY, CURSOR, DREAM_CURSOR)


class Merge:
    """Plans the change that takes in another machine's commit."""

    def __init__(self, store: Store, repository: Repository, theirs: str, snapshot: Snapshot, change: Change) -> None:
        self._store, self._repository, self._change = store, repository, change
        ours = repository.head()
        base = common_commit(repository, ours, theirs) if ours else None
        self._is_behind = not ours or repository.is_ancestor(ours, theirs)
        self._tip, self._reverted = theirs, removed_events(repository, theirs)
        self._base, self._theirs = repository.tree(base) if base else {}, repository.tree(theirs)
        self._ours = repository.tree(ours) if ours else {}
        self._files = Files(store.workspace, snapshot, change)
        self._event_ids = {event["id"] for event in self._files.events()}
        self.new_messages = 0
        self.new_entries: list[Entry] = []

    def plan(self) -> None:
        """Add to the change all that the merge writes."""
        change, our_state = self._change, self._change.state
        self._check_settings()
        for name in self._changed_there():
            if is_record_file(name):
                self._merge_records(name)
            elif name not in _VIEW or self._is_behind:
                self._merge_file(name)
        their_state = self._their_state()
        change.resume_from(their_state)
        self._take_hand_edits()
        events = self._files.events()
        change.resume_from(fold(events + change.events))
        if self._keep_lines_written_again(events + change.events):
            change.resume_from(fold(events + change.events))
        if not self._is_behind:
            change.shown = sorted(self.new_entries, key=lambda entry: instant(entry["at"]))
            self._drop_restatements(their_state)
            self._drop_deleted(our_state, their_state)
        if one_sided := our_state.erased.keys() ^ their_state.erased.keys():
            scrubber = Scrubber(lines=set() if self._is_behind else one_sided)
            if any(id.startswith(SECRETS_ERASED) for id in one_sided):
                scrubber.secrets = Secrets(self._files)
                change.shown = [cast(Entry, scrubber.secrets.record(dict(entry))) for entry in change.shown]
            erase(self._files, change, scrubber.secrets.reword_facts(change) if scrubber.secrets else set(), scrubber)
            change.shown = [entry for entry in change.shown if entry["id"] not in change.state.erased]

    def _changed_there(self) -> list[str]:
        """List the files to merge. A link, or a file in our local folders, could make us act outside the workspace."""
        names = []
        for name in sorted(self._theirs.keys() | self._base.keys()):
            theirs = self._theirs.get(name)
            if theirs in (self._base.get(name), self._ours.get(name)) and name not in self._reverted:
                continue
            if (theirs and not theirs.is_file) or not _is_acceptable(name):
                log.warning("The remote's %r is left out: it is a link, or lies where no file may be synced.", name)
            else:
                names.append(name)
        return names

    def _their(self, name: str) -> bytes:
        """Read their version of a file, with any events that a revert took out of it."""
        return self._repository.content(self._theirs.get(name)) + jsonl.dump(self._reverted.get(name, [])).encode()

    def _merge_records(self, name: str) -> None:
        ours = {record["id"]: line for _, line, record in jsonl.scan(name, self._files.read(name)) if record}
        theirs = {record["id"]: (line, record) for _, line, record in jsonl.scan(name, self._their(name)) if record}
        # Two machines may have put one record into files of different numbers.
        elsewhere = self._event_ids if name.startswith(LEDGER) else self._store.index.known(theirs.keys() - ours.keys())
        new = {id: pair for id, pair in theirs.items() if id not in ours and id not in elsewhere}
        received = [record for _, record in new.values() if not record.get("erased")]
        if name.startswith(TRANSCRIPTS):
            self.new_messages += len(received)
        elif name.startswith(ARCHIVE):
            self.new_entries += cast(list[Entry], received)
        if self._is_behind and ours.keys() <= theirs.keys():
            self._change.rewrite(name, self._their(name))
            return
        # Only `forget` ever changes an event, and it only takes away.
        shared = ours.keys() & theirs.keys() if name.startswith(LEDGER) else set()
        merged = ours | {id: min(ours[id], theirs[id][0], key=len) for id in shared}
        if (merged := merged | {id: line for id, (line, _) in new.items()}) != ours:
            self._change.rewrite(name, b"".join(line + b"\n" for line in merged.values()))

    def _merge_file(self, name: str) -> None:
        base, theirs = self._repository.content(self._base.get(name)), self._theirs.get(name)
        skill = self._change.state.facts.get(fact_id(name, ""))
        if skill and skill.body and not base and self._files.read(name) == skill.body.encode():
            base = skill.body.encode()  # Both machines dreamed this skill. One version will do.
        if name in (CURSOR, DREAM_CURSOR):
            self._change.rewrite(name, self._their(name) if theirs else None)
        elif name == SETTINGS and not self._is_valid(merge_text(self._files.read(name), base, self._their(name))):
            log.warning("Both machines changed %s, and this one's version is kept for both.", SETTINGS)
        elif theirs or name not in (*DOCUMENTS, SETTINGS):
            self._merge_edits(name, base, theirs)

    def _merge_edits(self, name: str, base: bytes, blob: Blob | None) -> None:
        """Merge a file that people edit. An edit on one machine wins over the file's deletion on the other."""
        ours, theirs = current_content(self._store.workspace, self._repository, name), self._their(name)
        is_deleted_here = name in self._base and name not in DOCUMENTS and not self._store.workspace.path(name).exists()
        if name in DOCUMENTS and not checked(decode(theirs, f"The remote's {name}"), f"The remote's {name}"):
            return  # A blank document deletes nothing.
        is_text = is_redacted(name, ours + theirs)
        # A redacted copy is no edit, so all three are compared as they would be committed.
        our_text, base_text, their_text = (
            redact(as_text(one)) if is_text else as_text(one) for one in (ours, base, theirs)
        )
        their_text = hidden.without_new_redactions(base_text, their_text) if is_text else their_text
        if not blob:
            if our_text == base_text:
                self._change.rewrite(name, None, ours)
        elif is_deleted_here:
            if their_text != base_text:
                self._change.rewrites[name] = Rewrite(theirs, b"", blob.is_executable)
        else:
            if len({our_text, base_text, their_text}) == 3 and ours and not name.endswith((".md", SETTINGS)):
                log.warning("Both machines changed %s. Check it: `git log -p` in the workspace has each version.", name)
            merged = as_text(merge_text(as_bytes(our_text), as_bytes(base_text), as_bytes(their_text)))
            if is_text:
                merged = hidden.restore(as_text(theirs), hidden.restore(as_text(ours), merged))
            self._change.rewrites[name] = Rewrite(as_bytes(merged), ours, blob.is_executable, as_text(theirs))

    def _check_settings(self) -> None:
        if SETTINGS not in self._theirs:
            raise MemctlError(
                f"The remote has no {SETTINGS}, so it is no workspace.", fix="Sync with an empty repository."
            )
        try:
            _load(self._their(SETTINGS))
        except MemctlError as error:
            cause = f"The remote's {SETTINGS}{str(error).rpartition(SETTINGS)[2]}"
            raise MemctlError(cause, fix=error.fix) from error

    def _is_valid(self, settings: bytes) -> bool:
        try:
            _load(settings)
        except MemctlError:
            return False
        return True

    def _their_state(self) -> State:
        names = [name for name in {*self._theirs, *self._reverted} if name.startswith(LEDGER) and is_record_file(name)]
        return fold(cast(Event, event) for name in names for event in jsonl.parse(name, self._their(name))[0])

    def _take_hand_edits(self) -> None:
        """Record the edits that reached the remote by plain git or a web editor, which are in no ledger yet."""
        change, repository = self._change, self._repository
        own, known = repository.last_own_commit(self._tip), change.state.seq
        if own == self._tip:
            return
        recorded = repository.tree(own, *DOCUMENTS) if own else {}
        # Even a file that needs no merge may have been edited, back to what it was when the two histories parted.
        for file in (file for file in DOCUMENTS if self._their(file).removeprefix(BOM_UTF8).strip()):
            texts = (repository.content(recorded.get(file)), self._their(file))
            before, after = (
                {line.id: line for line in fact_lines(file, text.decode(errors="replace"), change.state)}
                for text in texts
            )
            live = {fact.id for fact in change.state.lines("live")}
            change.date_from(edited := repository.last_changed(self._tip, file), after=known)
            said = stamp(min(edited, change.at))
            for id in sorted((before.keys() - after.keys()) & live):
                change.retract(id, said=said)
            for line in (line for line in after.values() if line.id not in before and line.id not in live):
                again = line.id in change.state.erased
                change.add(line.id, file, line.text, section=line.item.section, said=said, protected=True, again=again)
        revert_pins([event for events in self._reverted.values() for event in events], change)

    def _keep_lines_written_again(self, events: list[Event]) -> bool:
        """Add anew each line that the user wrote on one machine after forgetting it on the other."""
        change, count = self._change, len(self._change.events)
        erased, forgotten_at = dict(change.state.erased), dict[str, int]()
        for event in in_order(events):
            if event["op"] == "erase":
                forgotten_at |= dict.fromkeys(event.get("ids", []), event.get("seq", 0))
            id, said = event["target"], event.get("said", event["at"])
            is_written = event["op"] == "add" and event["by"] == "user" and "evidence" not in event
            # The times are compared too, since the `seq` of release 0.1.0 only counts changes.
            if is_written and id in erased and id in forgotten_at and instant(said) > instant(erased[id]):
                change.date_from(datetime.fromisoformat(said), after=max(forgotten_at[id], event.get("seq", 0) - 2))
                details = {key: value for key, value in event.items() if key in FactDetails.__optional_keys__}
                change.add(id, event["file"], event["text"], **cast(FactDetails, details | {"again": True}))
        return len(change.events) > count

    def _drop_restatements(self, their_state: State) -> None:
        """Keep one of two lines that say the same, since two dreams of one chat may word a fact differently."""
        only_ours = [fact for fact in self._change.state.lines("live") if fact.id not in their_state.facts]
        for arrived in self._change.added():
            for duplicate in (fact for fact in only_ours if _are_duplicates(fact, arrived)):
                extra = max((arrived, duplicate), key=lambda fact: (fact.by != "user", not fact.pinned, fact.id))
                if extra.by != "user":
                    self._change.evict(extra.id, "agent", reason="another machine added the same fact")

    def _drop_deleted(self, our_state: State, their_state: State) -> None:
        """Delete what one machine's dream reworded from a line that the user deleted on the other."""
        for here, there in ((our_state, their_state), (their_state, our_state)):
            deleted = there.lines("retracted")
            for fact in (fact for fact in here.lines("live") if fact.id not in there.facts and fact.by != "user"):
                if any(rests_on_same_words(fact.text, fact.evidence, other) for other in deleted):
                    self._change.retract(fact.id)


def _is_acceptable(name: str) -> bool:
    parts = PurePosixPath(name.lower()).parts
    is_local = any(f"{name.lower()}/".startswith(f"{folder}/") for folder in UNTRACKED)
    return name.isprintable() and "\\" not in name and not is_local and not {".git", ".."} & set(parts)


def _are_duplicates(one: Fact, other: Fact) -> bool:
    is_comparable = one.status == other.status == "live" and one.project == other.project and not other.is_skill
    return is_comparable and is_restatement(one.text, other.text)


def _load(settings: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, SETTINGS)).write_bytes(settings)
        load_settings(path)
