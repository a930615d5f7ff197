"""Messages and entries. Like events, they stay plain dictionaries, so that keys from a newer release survive."""

from typing import Literal, NotRequired, TypedDict

ENTRY_CHARACTERS = 1000  # nanobot's dream reads no further.
RAW_MARK = "[RAW]"  # Opens an entry that was made because the model failed.

Role = Literal["user", "assistant", "tool", "system"]
Method = Literal["model", "extract", "raw", "digest", "foreign"]
Actor = Literal["user", "agent", "model", "foreign"]


class Media(TypedDict):
    """A description that stands in for an attachment."""

    kind: Literal["image", "audio", "video", "data"]
    caption: NotRequired[str]
    width: NotRequired[int]
    height: NotRequired[int]
    seconds: NotRequired[float]
    transcript: NotRequired[str]
    scenes: NotRequired[int]


class Commit(TypedDict):
    """A git commit that a command made."""

    hash: str
    subject: str


class Work(TypedDict, total=False):
    """What a coding agent's tool call did, in the same terms for every agent. An unknown tool has no `action`."""

    call: str  # The same on a call and on its result.
    subagent: bool  # On both: the call was a subagent's.
    # On the call.
    action: Literal["run", "edit", "read", "plan", "delegate"]  # The result of the last is a subagent's report.
    command: str
    folder: str  # Where the command began, written as paths are. Left out at the top of the repository.
    paths: list[str]  # Relative to the repository, where they are inside it.
    todos: list[str]  # All that are open after it.
    done: list[str]  # While some are open, those of the list that are finished.
    # On the result.
    failed: bool  # Left out where the log does not show how the call ended.
    stopped: Literal["user", "agent"]  # Who refused or interrupted the call, which then neither passed nor failed.
    errors: list[str]
    commits: list[Commit]


class Message(Work):
    """One thing that was said, or one tool call or result."""

    id: str
    conversation: str
    at: str
    role: Role
    text: str
    source: str
    name: NotRequired[str]
    media: NotRequired[list[Media]]
    project: NotRequired[str]
    branch: NotRequired[str]
    agent: NotRequired[str]  # The program whose log it came from.
    scripted: NotRequired[bool]  # A script or a timer started its chat, and not a person.
    session: NotRequired[str]  # That program's id for the chat, unless `source` shows it.
    title: NotRequired[str]  # Of its chat or note. The latest one holds.
    repository: NotRequired[str]  # Its project's remote or first commit, by which other machines know it.
    precedes: NotRequired[str]  # The message that it was said before, if that one was stored first.
    undated: NotRequired[bool]  # The source gave no time, so `at` is when its file was saved.
    whole_of: NotRequired[str]  # The message that this is a fuller version of, and is shown in place of.


class Amendment(TypedDict, total=False):
    """A correction of a stored message, which itself is never rewritten."""

    role: Role
    project: str
    # "outdated" is history, such as a note's old paragraph. "replaced" was misread, and is never shown.
    status: Literal["current", "outdated", "replaced"]


class Evidence(TypedDict):
    id: str  # A message or a foreign entry.
    quote: str


class Claim(TypedDict):
    """A fact as extracted, with evidence that code has checked."""

    text: str
    kind: str
    importance: int
    evidence: list[Evidence]
    until: NotRequired[str]  # The last day on which it holds.
    doubt: NotRequired[str]  # Why code doubts it. It is then left out of its entry's content.


class Entry(TypedDict):
    id: str
    at: str
    content: str  # Empty when the sources held nothing to keep.
    method: Method
    sources: list[str]
    facts: NotRequired[list[Claim]]
    outcome: NotRequired[str]  # What came of a whole chat, in a model's words. Such an entry has no facts.
    open: NotRequired[str]  # What that chat left to do.
    project: NotRequired[str]
    period: NotRequired[str]  # The week or month of a digest. A pack's summary is a digest with none.
