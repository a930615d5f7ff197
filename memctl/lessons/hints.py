"""The shapes that the kinds of lesson share."""

from typing import Generic, Literal, NamedTuple, TypeVar

from memctl.records.ids import HINT, make_id

HintKind = Literal["direction", "pitfall", "command", "decision"]
Note = TypeVar("Note")


class Seen(NamedTuple, Generic[Note]):
    """What was noted in one turn. A project's turns come oldest first."""

    chat: str
    at: str
    note: Note


class Hint(NamedTuple):
    """One line for an agent, derived from a project's chats."""

    kind: HintKind
    subject: str  # What it is about. Its id hashes this, and so stays the same when a count in its text grows.
    text: str
    at: str  # When it was last seen.
    chats: list[str]  # All that it was seen in.
    sources: list[str]  # The messages that it rests on.
    is_briefed: bool = False
    cues: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Each is a kind of cue, and terms that must all match.

    def id_in(self, project: str) -> str:
        return make_id(HINT, project.casefold(), self.kind, self.subject)
