"""Finding the secrets that an earlier release stored, and putting a mark in their place. Records keep their ids."""

import re
import shutil
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from memctl.base.named_secrets import looks_secret
from memctl.base.redaction import MARK, redact, secrets_in, without_words
from memctl.base.text import shorten
from memctl.commands.forget.erase import Files
from memctl.commands.forget.scrub import cited_ids, texts_of, with_texts
from memctl.ingest.clean import questions
from memctl.records.events import Event, FactDetails
from memctl.records.ids import fact_id
from memctl.records.types import Entry, Message
from memctl.workspace import local_state
from memctl.workspace.change import Change
from memctl.workspace.jsonl import Record

# Earlier releases joined the lines of a command's output.
_JOINED_SETTING = re.compile(r" (?=[\w.-]+[:=])")
_SHOWN_AROUND = 40
# Opens an erased id that names no record. It has each machine that syncs take the secrets out of its own copies.
SECRETS_ERASED = "secrets:"
UNPURGED = "unpurged"  # A folder in `.memctl/`, which is there only until the history is rewritten.


@dataclass
class _Unpurged:
    """The secrets that have left the files, and so can no longer be found there, but are still in the history."""

    by_record: dict[str, list[str]] = field(default_factory=dict)


class SecretHolder(NamedTuple):
    """A record that holds a secret."""

    kind: str
    preview: str
    source: str


class Secrets:
    """The secrets that today's rules find in a workspace's records."""

    def __init__(self, files: Files, *, known_clean: Container[str] = ()) -> None:
        """Search the messages, apart from those in clean files, and then the entries and events that may quote them."""
        self._passed_on: dict[str, set[str]] = {}  # By record: what the records that quote it must lose too.
        self._unmarked: dict[str, set[str]] = {}  # By record: those that its own words do not show to be secrets.
        self._anywhere: set[str] = set()
        self.found: dict[str, SecretHolder] = {}
        for chat in files.chats(known_clean):
            said = ((one["role"], one.get("call", ""), one["text"]) for one in chat)
            for message, asked in zip(chat, questions(said), strict=True):
                text = _JOINED_SETTING.sub("\n", message["text"]) if message["role"] == "tool" else message["text"]
                by_context = secrets_in(text, asked) if asked or text != message["text"] else set()
                self._search(message["id"], "message", message, by_context, asked)
        for entry in files.entries():
            self._search(entry["id"], "entry", entry, self._of(entry["sources"]))
        self._adds = {event["target"]: event for event in files.events() if event["op"] == "add"}
        for event in files.events():
            id, kind = (event["target"], "fact") if event["op"] == "add" else (event["id"], "event")
            self._search(id, kind, event, self._of([*cited_ids(event), event.get("entry", ""), event["target"]]))
        self._workspace = files.workspace
        self._add_unpurged()

    def note_unpurged(self) -> None:
        """Keep what was found, so that a run that is killed before its purge can be finished."""
        by_record = {id: sorted(values) for id, values in self._passed_on.items()}
        local_state.save(self._workspace, f"{UNPURGED}/secrets.json", _Unpurged(by_record))

    def note_purged(self) -> None:
        """Delete what `note_unpurged` kept."""
        shutil.rmtree(self._workspace.local(UNPURGED), ignore_errors=True)

    def record(self, record: Record) -> Record:
        """Return a record without its secrets."""
        words = self._anywhere | self._unmarked.get(record.get("id", ""), set())
        project = {"project": record["project"]} if "project" in record else {}  # It may be the password too.
        return cast(Record, with_texts(record, lambda text: without_words(redact(text), words))) | project

    def text(self, text: str) -> str:
        """Return the text of a file without its secrets. Its private spans stay."""
        return "".join(
            without_words(line, self._anywhere | secrets_in(line)) for line in text.splitlines(keepends=True)
        )

    def reword_facts(self, change: Change) -> set[str]:
        """Add anew each fact that has a secret, since its id is a hash of its text. Return the ids to erase."""
        safe = {id: self.record(dict(add)) for id, add in self._adds.items() if "body" not in add}
        reworded = {id: add for id, add in safe.items() if add["text"] != self._adds[id]["text"]}
        for id, add in reworded.items():
            if (old := change.state.facts.get(id)) and old.status in ("live", "evicted"):
                details = {key: value for key, value in add.items() if key in FactDetails.__optional_keys__}
                details |= {"project": old.project, "section": old.section, "tags": old.tags, "ids": None}
                new = fact_id(old.file, add["text"])
                change.add(new, old.file, add["text"], old.by, **cast(FactDetails, details))
                if old.pinned:
                    change.set_pinned(new, True)
        return set(reworded)

    def _add_unpurged(self) -> None:
        for id, values in local_state.load(self._workspace, f"{UNPURGED}/secrets.json", _Unpurged).by_record.items():
            if id not in self._passed_on:
                self._passed_on[id] = self._unmarked[id] = set(values)
                self._anywhere.update(filter(looks_secret, values))
                self.found.setdefault(id, SecretHolder("history", "left in git by a run that was interrupted", ""))

    def _of(self, ids: Iterable[str]) -> set[str]:
        return {value for id in ids for value in self._passed_on.get(id, ())}

    def _search(
        self, shown_id: str, kind: str, record: Message | Entry | Event, known: set[str], asked: str = ""
    ) -> None:
        texts, id = list(dict.fromkeys(texts_of(record))), record["id"]
        own = {value for text in texts for value in secrets_in(text)}
        known = {value for value in known if any(value in text for text in texts)}
        if values := own | known:
            self._passed_on[id], self._unmarked[id] = values, known - own
            self._anywhere.update(filter(looks_secret, values))
            lead = f"{shorten(redact(asked), _SHOWN_AROUND)} → " if asked else ""
            source = cast(Record, record).get("source", "")
            self.found[shown_id] = SecretHolder(kind, lead + next(_previews(texts, values)), source)


def _previews(texts: list[str], values: set[str]) -> Iterator[str]:
    """Yield the words around a secret. It is shown by its start alone, since a terminal's output is often logged."""
    for text in texts:
        if first := min((value for value in values if value in text), key=text.index, default=""):
            before, _, after = without_words(text, values - {first}).partition(first)
            yield f"{before[-_SHOWN_AROUND:]}{first[:2]}***{after.replace(first, MARK)[:_SHOWN_AROUND]}"
