"""What every reader is given, and what it gives back."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.base.redaction import redact, without_private
from memctl.base.text import clean, shorten
from memctl.language.timestamps import AmbiguousDate, parse_time
from memctl.records.types import Media, Role, Work


@dataclass(slots=True)
class ToolCall:
    """A call's arguments, uncut."""

    arguments: object


@dataclass(slots=True)
class ToolResult:
    """A tool's output, uncut, and what the log says about it."""

    output: str
    failed: bool | None = None
    details: dict[str, object] = field(default_factory=dict)  # The result as data, which some agents log as well.
    exit_code: int | None = None
    is_cut: bool = False  # The log lacks the end of the output.


@dataclass(slots=True)
class RawMessage:
    """One message as its source has it: not yet cleaned or redacted."""

    role: Role
    text: str
    time: datetime | None = None
    id: str = ""  # The source's own.
    part: str = ""  # Tells apart the turns that came from one record, or like paragraphs of different notes.
    name: str = ""
    media: list[Media] = field(default_factory=list)
    call: str = ""  # Joins a tool's result to its call.
    work: Work = field(default_factory=Work)
    stored_text: str = ""  # What to store in place of `text`, which ids are made of and so must never change.
    former_role: Role | None = None  # The role that release 0.1.0 gave it, if that was another. Ids hash the role.
    dropped: bool = False  # Not to be stored or shown, though release 0.1.0 may have stored it.
    unredacted: str = ""  # Set by redaction if it changed the text, to know the message under other rules.
    folder: str = ""  # Where the agent was working.
    branch: str = ""
    is_unknown: bool = False  # A call of which nothing was understood.
    tool: ToolCall | ToolResult | None = None  # Only until `WorkTracker` has made `work` of it.

    def disown(self) -> None:
        """Mark a message that its source calls the user's as not typed by a person. It stays searchable."""
        if self.role == "user":
            self.role, self.former_role = "system", "user"


@dataclass
class Chat:
    messages: list[RawMessage] = field(default_factory=list)
    id: str = ""  # The source's own, if it is unique everywhere. Without one, a chat is known by its opening.
    label: str = ""  # An id that is unique only in its file.
    started: datetime | None = None
    folders: list[str] = field(default_factory=list)  # Where the agent worked. The first names the project.
    folder_hash: str = ""  # The SHA-256 of that folder, where it is all that the log holds.
    project: str = ""
    title: str = ""
    agent: str = ""  # The program whose log this is.
    version: str = ""  # Of that program.
    unread_calls: int = 0  # Records that look like tool calls, and are of no known type.
    remote: str = ""  # The address of the repository, where the log gives it.
    copied_from: list[str] = field(default_factory=list)  # Chats whose turns this one may start with.
    logs_each_branch: bool = False  # Other logs name the branch once or never, so git's own output is followed.
    is_notes: bool = False
    is_known_by_time: bool = True  # With no id, it is known by its opening's time as well as its words.
    is_scripted: bool = False  # A script or a timer started it.
    tidied: list[RawMessage] | None = None  # What `tidy` gave, if it was run ahead of time.
    misread_as: "Chat | None" = None  # The same file as release 0.1.0 read it, if that divided it otherwise.

    def worked_in(self, folder: object) -> None:
        if isinstance(folder, str) and folder and folder not in self.folders:
            self.folders.append(folder)


class Bookmark(NamedTuple):
    """A prompt in a log from which reading can go on later, with what the reader must know of all before it."""

    place: int  # A reader gives the line, and is given the byte.
    record: str  # The prompt's own id.
    folders: list[str]
    has_custom_title: bool


class NeedsWholeLog(Exception):
    """What follows a bookmark bears on what came before it."""


class NotATranscript(MemctlError):
    """An error for a file that was named, and nothing much for one that was met in a folder."""


@dataclass
class Source:
    """One input, and what was noticed while it was read."""

    name: str
    path: Path | None = None
    named: bool = True  # By the user, and not just met in a folder.
    logs_only: bool = False  # It lies among an agent's files, where plain text is not the user's.
    by_agent: bool = False  # If it is a note, an agent wrote it.
    format: str = ""
    forced: bool = False  # The user gave the format, with `--from`.
    line: int = 0
    skipped: int = 0  # Records that hold no message, or are of an unknown type.
    left_out: bool = False  # It holds something that is ignored on purpose, such as a subagent's work.
    is_subagent: bool = False  # It is being read for the chat that started it, whose log `path` is.
    subagent_logs: set[Path] = field(default_factory=set)  # Those that have been read for this input.
    read_from: Bookmark | None = None  # Only the log's end is given.
    bookmark: Bookmark | None = None  # Set by a reader that can go on from there.
    damage: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # The first of each kind.

    @property
    def place(self) -> str:
        return f"{self.name}, line {self.line}" if self.line else self.name

    @property
    def on_disk(self) -> Path | None:
        """The path, if files can be looked for beside it. That of a zip's member is relative."""
        return self.path if self.path and self.path.is_absolute() else None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower() if self.path else ""

    def warn_once(self, kind: str, value: object, outcome: str) -> None:
        if kind not in self.doubts:
            self.doubts[kind] = f"{self.place}: {kind} {shorten(redact(clean(repr(value))), 60)}. {outcome}"

    def warn_of_open_span(self, text: str, what: str) -> None:
        """Say so if a <private> that is never closed hides the rest of a text."""
        if "<" in text and without_private(text, closed_only=True) != without_private(text, closed_only=False):
            self.warn_once(
                "never closed:", "<private>", f"The rest of the {what} is left out; close it with </private>."
            )

    def time(self, value: object) -> datetime | None:
        try:
            return parse_time(value)
        except AmbiguousDate as error:
            raise MemctlError(
                f"{self.place}: {error} could have the day or the month first.", fix="Write dates as YYYY-MM-DD."
            ) from None
        except ValueError:
            self.warn_once(
                "cannot read the time", value, "Such messages are kept without it; write it as YYYY-MM-DD HH:MM."
            )
            return None
