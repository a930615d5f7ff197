"""What the hooks know of each chat: where its transcript is, and the ids of what it has been given."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memctl.workspace import local_state
from memctl.workspace.layout import Workspace

_FOLDER = "chats"
_KEPT_SECONDS = 30 * 24 * 3600


@dataclass
class ChatNotes:
    """One chat's notes. Losing them costs a repeated pack at most."""

    transcript: str = ""
    folders: list[str] = field(default_factory=list)  # Where its events came from, which its transcript may not say.
    given: list[str] = field(default_factory=list)  # The keys of the packs that it was given.
    compacted: bool = False
    searched: int = 0  # How many bytes of the transcript have been searched for a summary.


def load_notes(workspace: Workspace, conversation: str) -> ChatNotes:
    """Read a chat's notes, which are empty for a new one."""
    return local_state.load(workspace, f"{_FOLDER}/{conversation}.json", ChatNotes)


def save_notes(workspace: Workspace, conversation: str, notes: ChatNotes) -> None:
    """Write a chat's notes."""
    local_state.save(workspace, f"{_FOLDER}/{conversation}.json", notes)


def has_new_summary(notes: ChatNotes) -> bool:
    """Say whether Gemini has compacted a chat since this was last asked."""
    with suppress(OSError, ValueError), Path(notes.transcript).open("rb") as log:
        log.seek(notes.searched)
        found = any(b"<state_snapshot>" in line for line in log)
        notes.searched = log.seek(0, os.SEEK_END)
        return found
    return False


def known_transcripts(workspace: Workspace) -> dict[str, list[str]]:
    """List the transcripts of the chats that have notes, each with the folders that its chat was held in."""
    found: dict[str, list[str]] = {}
    for notes in (load_notes(workspace, path.stem) for path in _files(workspace) if path.suffix == ".json"):
        found.setdefault(notes.transcript, []).extend(notes.folders)
    return found


def drop_old_notes(workspace: Workspace) -> None:
    """Delete the notes of chats that have been idle for a month."""
    for path in _files(workspace):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()


def _files(workspace: Workspace) -> list[Path]:
    return sorted(workspace.local(_FOLDER).glob("*"))
