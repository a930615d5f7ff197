"""History entries for the messages that have none yet: a model's checked facts, or an extractive summary."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING, TypedDict

from memctl.base.text import plural
from memctl.ingest.summarize import extractive_summary
from memctl.records import ids
from memctl.records.times import instant
from memctl.records.types import ENTRY_CHARACTERS, RAW_MARK, Claim, Entry, Message, Method
from memctl.store import Store
from memctl.workspace.change import Change
from memctl.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from memctl.evidence.extract import Extracted, Outcome, Refusal
    from memctl.llm import Model

log = logging.getLogger(__name__)

# What one entry covers. A model reads the chunks of a chat together.
_CHUNK_BYTES = 40_000
_CALLS_AT_ONCE = 4
_CALLS_PER_CHANGE = 8
_CHUNKS_PER_CHANGE = 500
_MOST_FAILURES_IN_A_ROW = 8


class EntriesReport(TypedDict):
    entries: int
    facts: int
    refused: int  # Facts that the model proposed and their evidence did not bear out.
    problems: list[str]


@dataclass
class _Read:
    """What came of one chunk."""

    entries: list[Entry]
    refusals: list["Refusal"] = field(default_factory=list)


def make_entries(store: Store, model: "Model | None") -> EntriesReport:
    """Write entries for the messages that have none, with the model if there is one."""
    report: EntriesReport = {"entries": 0, "facts": 0, "refused": 0, "problems": []}
    if store.dry_run:
        return report
    # A model's time is dear, so the recent chats go first. Without one, history.jsonl fills in time order.
    conversations = store.index.uncovered()[:: 1 if model else -1]
    reader = _Reader(store, model, _all_chunks(store, conversations))
    while reads := reader.next_group():
        change = store.write("consolidate", lambda snapshot, change: _record(reads, snapshot, change)).change
        report["entries"] += sum(bool(entry["content"]) for entry in change.entries)
        report["facts"] += sum(len(entry.get("facts", [])) for entry in change.entries)
        report["refused"] += sum(len(read.refusals) for read in reads)
    report["problems"] = [
        f"{problem} {plural(count, 'chunk')} got a {RAW_MARK} entry instead, which dream will read again."
        for problem, count in reader.problems.items()
    ]
    return report


def extractive_entry(messages: list[Message], method: Method = "extract", salt: str = "") -> Entry:
    """Make an entry of some messages with no model."""
    if method != "raw":
        return _entry(messages, method, extractive_summary(messages, ENTRY_CHARACTERS), salt)
    heading = f"{RAW_MARK} {plural(len(messages), 'message')}\n"
    return _entry(messages, method, heading + extractive_summary(messages, ENTRY_CHARACTERS - len(heading)), salt)


def outcome_entry(found: "Outcome") -> Entry:
    """Make the entry that says what came of a chat. It has no facts, so no line is ever made of it."""
    content = f"- {found.outcome}" + f"\n- Open: {found.open}" * bool(found.open)
    entry = _entry(found.messages, "model", content, "outcome")
    return entry | {"facts": [], "outcome": found.outcome, "open": found.open}


class _Reader:
    """Reads chunks with the model for as long as that makes sense, and extractively from then on."""

    def __init__(self, store: Store, model: "Model | None", chunks: Iterator[list[Message]]) -> None:
        self._store, self._model = store, model
        self._failures_in_a_row = 0
        self._lasting_problem = ""
        self._calls: Iterator[list[list[Message]]] = ([chunk] for chunk in chunks)  # The chunks of each call.
        self.problems: Counter[str] = Counter()
        if model:
            from memctl.evidence.extract import share_calls

            self._calls = share_calls(chunks, model)

    def next_group(self) -> list[_Read]:
        """Read as many chunks as go into one change."""
        if not self._model:
            return [read for chunks in islice(self._calls, _CHUNKS_PER_CHANGE) for read in self._read(chunks)]
        from multiprocessing.pool import ThreadPool  # Its threads are daemons, so Ctrl-C waits for no call.

        from memctl.evidence.background import background

        state, room = self._store.snapshot().state, self._model.room
        calls = [
            (chunks, background(self._store, state, list(chain(*chunks)), room))
            for chunks in islice(self._calls, _CALLS_PER_CHANGE)
        ]
        with ThreadPool(_CALLS_AT_ONCE) as pool:
            reads = pool.starmap(self._read, calls, chunksize=1)
        return [read for some in reads for read in some]

    def _read(self, chunks: list[list[Message]], background: str = "") -> list[_Read]:
        if not (model := self._model):
            return self._failed(chunks, self._lasting_problem) if self._lasting_problem else list(map(_plain, chunks))
        from memctl.evidence.extract import extract_all
        from memctl.llm import CapReached, ModelError, Outage

        try:
            extracted = extract_all(model, chunks, background)
        except CapReached as cap:
            if self._model:
                self._model = None
                log.warning("%s The remaining entries are extractive, and dream will read them later.", cap)
            return list(map(_plain, chunks))
        except ModelError as error:
            problem = error.with_fix
            self._failures_in_a_row += 1
            if isinstance(error, Outage) or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                self._lasting_problem, self._model = problem, None
            return self._failed(chunks, problem)
        self._failures_in_a_row = 0
        return [
            *(self._entries(chunk, found, model) for chunk, found in zip(chunks, extracted, strict=True)),
            *(_Read([outcome_entry(found.outcome)]) for found in extracted if found.outcome),
        ]

    def _entries(self, chunk: list[Message], found: "Extracted", model: "Model") -> _Read:
        if found.is_read:
            return _Read(_model_entries(chunk, found.claims), found.refusals)
        [read] = self._failed([chunk], f"{model.name} gave no quote that is in the chat.")
        return _Read(read.entries, found.refusals)

    def _failed(self, chunks: list[list[Message]], problem: str) -> list[_Read]:
        self.problems[problem] += len(chunks)
        return [_Read([extractive_entry(chunk, "raw")]) for chunk in chunks]


def _plain(chunk: list[Message]) -> _Read:
    return _Read([extractive_entry(chunk)])


def _record(reads: list[_Read], snapshot: Snapshot, change: Change) -> None:
    for read in sorted(reads, key=lambda read: instant(read.entries[0]["at"])):
        first = read.entries[0]
        if snapshot.state.erased.keys().isdisjoint(first["sources"]):  # Else forgotten while the model was reading.
            change.entries += read.entries
            for text, reason in read.refusals:
                change.refuse(text, reason, [first["id"]])
    change.summary = plural(len(change.entries), "entry")


def _all_chunks(store: Store, conversations: list[str]) -> Iterator[list[Message]]:
    for done, conversation in enumerate(conversations):
        store.progress("Writing entries", done, len(conversations))
        yield from _chunks(store.index.uncovered_messages(conversation))


def _chunks(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """A chunk has one project, and ends before a user's turn where it can."""
    chunk: list[Message] = []
    size = 0
    for turn in _turns(messages):
        weight = sum(len(message["text"].encode()) + 30 for message in turn)
        if chunk and (size + weight > _CHUNK_BYTES or turn[0].get("project") != chunk[0].get("project")):
            yield chunk
            chunk, size = [], 0
        chunk += turn
        size += weight
    if chunk:
        yield chunk


def _turns(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """Group each user's message with what follows it. A very long turn is split, but never before a tool's message."""
    turn: list[Message] = []
    size = 0
    for message in messages:
        if turn and (message["role"] == "user" or (size > _CHUNK_BYTES and message["role"] != "tool")):
            yield turn
            turn, size = [], 0
        turn.append(message)
        size += len(message["text"])
    if turn:
        yield turn


def _model_entries(messages: list[Message], claims: list[Claim]) -> list[Entry]:
    """More facts than an entry holds are split over several, never cut."""
    parts: list[list[Claim]] = [[]]
    for claim in claims:
        if len(_listed([*parts[-1], claim])) > ENTRY_CHARACTERS:
            parts.append([])
        parts[-1].append(claim)
    return [
        {**_entry(messages, "model", _listed(part), str(number or "")), "facts": part}
        for number, part in enumerate(parts)
    ]


def _listed(claims: list[Claim]) -> str:
    """A doubted fact is left out of the text, which is packed, and goes only to the review."""
    return "\n".join(f"- {claim['text']}" for claim in claims if "doubt" not in claim)


def _entry(messages: list[Message], method: Method, content: str, salt: str) -> Entry:
    # The id leaves out the method and the content, so two machines that read one chat make one entry.
    sources = [message["id"] for message in messages]
    at = max((message["at"] for message in messages), key=instant)
    id = ids.make_id(ids.ENTRY, salt, *sources)
    entry: Entry = {"id": id, "at": at, "content": content, "method": method, "sources": sources}
    if project := messages[0].get("project"):
        entry["project"] = project
    return entry
