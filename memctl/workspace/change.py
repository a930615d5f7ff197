"""What a job wants done, as data. The Markdown files and history.jsonl follow from its records."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, cast

from memctl.records import ids
from memctl.records.facts import Fact
from memctl.records.fold import State, step
from memctl.records.shapes import Actor, Entry, Event, Message
from memctl.records.times import stamp
from memctl.text import plural

HAND_EDITS = "edit"  # The job of a change that records what was done by hand.


class Rewrite(NamedTuple):
    after: bytes | None  # None deletes the file.
    before: bytes | None  # What `after` was made from, for a file that a person may edit meanwhile.
    executable: bool


@dataclass
class Change:
    job: str
    at: datetime
    state: State  # Moves on with every event, so a plan sees what it has done so far.
    id: str = field(default_factory=ids.new_change_id)
    by: Actor = "user"
    summary: str = ""  # Goes into the commit message: counts and ids, never remembered text.
    messages: list[Message] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    rewrites: dict[str, Rewrite] = field(default_factory=dict)
    renames: dict[str, str] = field(default_factory=dict)
    dropped_lines: dict[str, list[bytes]] = field(default_factory=dict)
    adopted: list[str] = field(default_factory=list)  # Files to commit as they stand.
    shown: list[Entry] = field(default_factory=list)  # Entries archived elsewhere that history.jsonl should show.
    keep_rows: int | None = None
    discards_index: bool = False  # Deleted words linger in its free pages.
    merged: str | None = None  # Another machine's commit, which becomes a second parent.
    trailers: str = ""  # Further lines of the commit message.
    committed_id: str | None = None  # Its id, once it is committed.

    def __post_init__(self) -> None:
        self.stamp = stamp(self.at)
        self._seq = self.state.seq + 1
        self._was_live = self._live()

    def __bool__(self) -> bool:
        records = self.messages or self.entries or self.events
        return bool(records or self.rewrites or self.dropped_lines or self.adopted or self.merged) or (
            self.keep_rows is not None
        )

    def emit(self, op: str, target: str, by: Actor | None = None, **details: Any) -> Event:
        """Record an event. Details that are None, False or empty are left out."""
        number = len(self.events)
        head = {"id": ids.make_id(ids.EVENT, self.id, str(number)), "at": self.stamp, "change": self.id}
        body = {"seq": self._seq, "n": number, "op": op, "target": target, "by": by or self.by}
        event = cast(Event, head | body | {key: value for key, value in details.items() if value})
        self.events.append(event)
        step(self.state, event)
        return event

    def refuse(self, text: str, reason: str, about: list[str]) -> None:
        """Log a model's proposal that was not taken. `about` lets `forget` find it."""
        self.emit("refuse", "", "model", text=text, reason=reason, ids=about)

    def rewrite(self, path: str, after: bytes | None, before: bytes | None = None, *, executable: bool = False) -> None:
        self.rewrites[path] = Rewrite(after, before, executable)

    def resume_from(self, state: State) -> None:
        """Go on from a state that holds another machine's events too."""
        self.state, self._seq = state, state.seq + 1

    def added(self) -> list[Fact]:
        """The facts that this change puts into their files."""
        return [fact for id, fact in self._live().items() if id not in self._was_live]

    def removed(self) -> list[Fact]:
        live = self._live()
        return [fact for id, fact in self._was_live.items() if id not in live]

    def _live(self) -> dict[str, Fact]:
        return {id: fact for id, fact in self.state.facts.items() if fact.status == "live"}

    def describe(self) -> str:
        counts = {"message": len(self.messages), "entry": len(self.entries), "event": len(self.events)}
        return self.summary or ", ".join(plural(count, noun) for noun, count in counts.items() if count) or "files"
