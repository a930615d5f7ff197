"""What a job wants done, as data. The Markdown files and history.jsonl follow from its records."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Unpack, cast

from memctl.base.text import plural
from memctl.records import ids
from memctl.records.events import Event, FactDetails, Op, Usage
from memctl.records.facts import Fact, FollowedFile
from memctl.records.fold import State, step
from memctl.records.times import stamp
from memctl.records.types import Actor, Amendment, Claim, Entry, Evidence, Message
from memctl.workspace.jsonl import Salvage

HAND_EDITS = "edit"  # The job of a change that records what was done by hand.
FORGET = "forget"  # The job of a change that destroys text on purpose.


class Rewrite(NamedTuple):
    """New content for a file."""

    after: bytes | None  # None deletes the file.
    before: bytes | None  # What `after` was made from, for a file that a person may edit meanwhile.
    executable: bool = False
    theirs: str = ""  # If `after` is a merge, the other machine's text.


@dataclass
class Change:
    """One change, which becomes one commit."""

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
    moved: set[str] = field(default_factory=set)  # Facts whose lines go under another heading.
    repositories: dict[str, str] = field(default_factory=dict)  # By project, for facts that no chat ties to one.
    renames: dict[str, str] = field(default_factory=dict)
    dropped_lines: dict[str, dict[bytes, Salvage]] = field(default_factory=dict)  # Damaged ones, by file.
    reverted: dict[str, list[Event]] = field(default_factory=dict)  # Earlier events to put back, by file.
    adopted: list[str] = field(default_factory=list)  # Files to commit as they stand.
    shown: list[Entry] = field(default_factory=list)  # Entries archived elsewhere that history.jsonl should show.
    keep_rows: int | None = None
    discards_index: bool = False  # Deleted words linger in its free pages.
    merged: str | None = None  # Another machine's commit, which becomes a second parent.
    trailers: str = ""  # Further lines of the commit message.
    committed_id: str | None = None  # Its id, once it is committed.

    def __post_init__(self) -> None:
        self.stamp, self._seq = stamp(self.at), 0
        self.date_from(self.at)
        self._was_live = self._live()

    def __bool__(self) -> bool:
        records = self.messages or self.entries or self.events or self.reverted
        return bool(records or self.rewrites or self.dropped_lines or self.adopted or self.merged) or (
            self.keep_rows is not None
        )

    def add(self, id: str, file: str, text: str, by: Actor | None = None, **details: Unpack[FactDetails]) -> None:
        """Put a fact into its file, or confirm one that is there."""
        repository = self.repositories.get(details.get("project") or "")
        self._emit("add", id, by, file=file, text=text, repository=repository, **details)

    def supersede(
        self,
        id: str,
        by: Actor | None = None,
        *,
        successor: str | None,
        said: str | None = None,
        evidence: list[Evidence] | None = None,
    ) -> None:
        """End a fact that stopped being true at `said`."""
        self._emit("supersede", id, by, said=said, successor=successor, evidence=evidence)

    def retract(self, id: str, by: Actor | None = None, *, said: str = "", successor: str | None = None) -> None:
        """Delete a fact, so that no dream adds it again. `successor` takes its place in the file."""
        self._emit("retract", id, by, said=said, successor=successor)

    def evict(self, id: str, by: Actor | None = None, *, reason: str, merged_into: str = "") -> None:
        """Take a fact out of its file. It stays true and searchable."""
        self._emit("evict", id, by, reason=reason, ids=[merged_into] if merged_into else None)

    def restore(self, id: str, by: Actor | None = None, *, reason: str = "") -> None:
        """Put a fact back into its file."""
        self._emit("restore", id, by, reason=reason)

    def set_files(self, id: str, files: list[FollowedFile]) -> None:
        """Record which followed files have a fact now."""
        self._emit("follow", id, files=files)

    def move(self, id: str, section: str, project: str | None) -> None:
        """Put a fact under another heading, and in another project."""
        self._emit("move", id, section=section, project=project)
        self.moved.add(id)

    def set_pinned(self, id: str, pinned: bool, by: Actor | None = None) -> None:
        """Pin or unpin a fact."""
        self._emit("pin" if pinned else "unpin", id, by)

    def use(
        self,
        id: str,
        how: Usage,
        by: Actor | None = None,
        *,
        said: str = "",
        project: str | None = None,
        evidence: list[Evidence] | None = None,
    ) -> None:
        """Count a use of a fact, message or entry."""
        self._emit("use", id, by, how=how, said=said, project=project, evidence=evidence)

    def save_extracted(self, entry: str, facts: list[Claim]) -> None:
        """Keep the facts that a model found in an entry, for a later dream."""
        self._emit("extract", entry, facts=facts)

    def mark_entries(
        self, op: Literal["dreamed", "skimmed", "fail", "retry"], entries: list[str], by: Actor | None = None
    ) -> None:
        """Record that entries were dreamed, read with no model, failed, or may be tried again."""
        self._emit(op, "", by, ids=entries)

    def refuse(self, text: str, reason: str, about: list[str]) -> None:
        """Log a model's proposal that was not taken. `about` has its sources' ids, by which `forget` finds it."""
        self._emit("refuse", "", "model", text=text, reason=reason, ids=about)

    def reject(self, entry: str, texts: list[str]) -> None:
        """Mark facts of an entry as rejected by the review, so that they are not packed from it."""
        for text in texts:
            self._emit("reject", entry, "model", text=text)

    def amend(self, ids: list[str], **amendment: Unpack[Amendment]) -> None:
        """Correct the role, project or status of stored messages."""
        self._emit("amend", "", ids=ids, amendment=amendment)

    def hold(self, events: list[Event], *, reason: str = "", group: str = "") -> None:
        """Keep events back until the user accepts them. The holds of a `group` can be decided together."""
        pinned = [one["target"] for one in events if (fact := self.state.facts.get(one["target"])) and fact.pinned]
        self._emit("hold", group or self.id, held=events, reason=reason, ids=pinned)

    def apply(self, event: Event) -> None:
        """Record an event that was prepared earlier, such as a held one."""
        self._emit(**event)

    def accept(self, hold: str) -> None:
        """Close a hold whose events have been applied."""
        self._emit("accept", hold)

    def mark_undone(self, change: str) -> None:
        """Record that an earlier change has been reverted."""
        self._emit("undo", change)

    def erase(self, ids: list[str]) -> None:
        """Leave tombstones for records that are forgotten."""
        self._emit("erase", "", ids=ids)

    def close(self, summary: str) -> None:
        """Add the event that sums up this change, for `log`."""
        self._seq = max(self._seq, int(self.at.timestamp() * 1000))
        self._emit("change", self.id, job=self.job, summary=summary)

    def _emit(self, op: Op, target: str, by: Actor | None = None, **details: object) -> None:
        number = len(self.events)
        head = {"id": ids.make_id(ids.EVENT, self.id, str(number)), "at": self.stamp, "change": self.id}
        body = {"seq": self._seq, "n": number, "op": op, "target": target, "by": by or self.by}
        event = cast(Event, head | body | {key: value for key, value in details.items() if value})
        self.events.append(event)
        step(self.state, event)

    def rewrite(self, path: str, after: bytes | None, before: bytes | None = None) -> None:
        """Replace or delete a file. Given `before`, whatever has been edited since it was read is kept."""
        self.rewrites[path] = self.rewrites.get(path, Rewrite(None, None))._replace(after=after, before=before)

    def resume_from(self, state: State) -> None:
        """Go on from a state that holds another machine's events too."""
        self.state = state
        self.date_from(self.at)

    def date_from(self, moment: datetime, after: int | None = None) -> None:
        """Order the next events as acts of this moment, such as when a file was saved.

        `seq` is a hybrid logical clock: milliseconds since 1970, but always past every event that is known. So between
        machines the later act wins, and on one machine a clock that goes back does no harm. For an act on
        another machine, `after` is the last `seq` that was known there.
        """
        known = self.state.seq if after is None else after
        self._seq = max(known + 1, int(min(moment.timestamp(), self.at.timestamp()) * 1000))

    def added(self) -> list[Fact]:
        """List the facts that this change puts into their files."""
        return [fact for id, fact in self._live().items() if id not in self._was_live]

    def removed(self) -> list[Fact]:
        """List the facts that this change takes out of their files."""
        live = self._live()
        return [fact for id, fact in self._was_live.items() if id not in live]

    def _live(self) -> dict[str, Fact]:
        return {id: fact for id, fact in self.state.facts.items() if fact.status == "live"}

    def describe(self) -> str:
        """Sum up the change for its commit message."""
        counts = {"message": len(self.messages), "entry": len(self.entries), "event": len(self.events)}
        return self.summary or ", ".join(plural(count, noun) for noun, count in counts.items() if count) or "files"
