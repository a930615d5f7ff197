"""Local logs of what readers did, since they make no commit: the facts that they used, and what the hooks gave."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memctl.records.times import stamp
from memctl.workspace import local_state
from memctl.workspace.layout import Workspace

_USES, _GIVEN, _GIVEN_BEFORE = "uses.jsonl", "given.jsonl", "given.jsonl.1"
_MOST_GIVEN_BYTES = 200_000


@dataclass
class UsageEntry:
    """One use of a fact, which the next dream records in the ledger."""

    at: str
    how: Literal["matched", "shown"]
    fact: str


@dataclass
class Given:
    """What a hook gave to a chat, by id alone, so that `forget` has nothing to erase here."""

    at: str
    conversation: str
    project: str | None
    kind: Literal["briefing", "prompt", "tool"]
    tokens: int
    ids: list[str]  # Of facts, messages, entries and hints, and of the conversations that were recapped.
    cause: str = ""
    subagent: str | None = None
    timed_out: bool = False


def note_given(workspace: Workspace, given: Given) -> None:
    """Add to the log of what the hooks gave. When it is full it starts again, and the last one is kept beside it."""
    with suppress(OSError):
        local_state.append_rows(workspace, _GIVEN, [given])
        if (path := workspace.local(_GIVEN)).stat().st_size > _MOST_GIVEN_BYTES:
            path.replace(workspace.local(_GIVEN_BEFORE))


def given_recently(workspace: Workspace) -> list[Given]:
    """Read what the hooks gave on this machine, newest first."""
    return [row for name in (_GIVEN, _GIVEN_BEFORE) for row in reversed(local_state.load_rows(workspace, name, Given))]


def note(workspace: Workspace, how: Literal["matched", "shown"], fact_ids: Iterable[str], now: datetime) -> None:
    """Log that facts were matched or shown."""
    if uses := [UsageEntry(stamp(now), how, fact) for fact in fact_ids]:
        with suppress(OSError):
            local_state.append_rows(workspace, _USES, uses)


def take_notes(workspace: Workspace) -> list[UsageEntry]:
    """Read the notes and remove them. One lost to a crash costs a fact a little strength, and nothing more."""
    uses = local_state.load_rows(workspace, _USES, UsageEntry)
    local_state.remove(workspace, _USES)
    return uses
