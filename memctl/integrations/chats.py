"""What the hooks know of each chat: where its transcript is, and the ids of what it has been given."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memctl.records.ids import HINT, MESSAGE, make_id
from memctl.workspace import local_state
from memctl.workspace.checkouts import find_checkout
from memctl.workspace.layout import Workspace

_FOLDER, _IN_A_TURN = "chats", "in-a-turn"
_KEPT_SECONDS = 30 * 24 * 3600
_OPENING_BYTES = 200_000
# The summary is the whole of a message. A file that the agent has read may hold the tag anywhere else.
_SUMMARY = rb'"(?:text|content)": ?"(?:<scratchpad>[^"]*(?:\\"[^"]*)*?)?(?:\\n|\s)*<state_snapshot>'


@dataclass
class ChatNotes:
    """The notes of one chat, or of one of its subagents. Losing them costs a repeated pack at most."""

    transcript: str = ""
    folders: list[str] = field(default_factory=list)  # Where its events came from, which its transcript may not say.
    given: list[str] = field(default_factory=list)  # The keys of the packs that it was given.
    spent_cues: dict[str, list[str]] = field(default_factory=dict)  # By folder, since that decides the project.
    turned_back: list[str] = field(default_factory=list)  # The lines that have refused one of its calls.
    tool_tokens: int = 0
    has_asked: bool = False
    lacks_briefing: bool = False  # The hook ran out of time, so its next prompt brings one.
    compacted: bool = False
    searched: int = 0  # How many bytes of the transcript have been searched for a summary.

    def forget_cues_of_lines(self) -> None:
        """Let the documents' lines be looked at again, since the user may have pinned or moved one."""
        spent = self.spent_cues.items()
        self.spent_cues = {folder: [cue for cue in cues if cue.startswith(HINT)] for folder, cues in spent}


def load_notes(workspace: Workspace, name: str) -> ChatNotes:
    """Read a chat's notes, which are empty for a new one."""
    return local_state.load(workspace, name, ChatNotes)


def save_notes(workspace: Workspace, name: str, notes: ChatNotes) -> None:
    """Write a chat's notes."""
    local_state.save(workspace, name, notes)


def mark_turn(workspace: Workspace, name: str, *, is_open: bool) -> None:
    """Note whether a chat is in a turn. This is a file of its own, since a turn's end is told in the background."""
    mark = f"{_IN_A_TURN}/{Path(name).name}"
    if is_open:
        local_state.save(workspace, mark, {})
    else:
        local_state.remove(workspace, mark)


def take_cut_short(workspace: Workspace, folder: str) -> str:
    """Find, once, the transcript of the latest chat in a working tree whose last turn was never said to end."""
    marks: list[tuple[float, str]] = []
    for path in workspace.local(_IN_A_TURN).glob("*.json"):
        with suppress(OSError):
            marks.append((path.stat().st_mtime, f"{_FOLDER}/{path.name}"))
    for _, name in sorted(marks, reverse=True):
        notes = load_notes(workspace, name)
        if _working_tree(folder) in map(_working_tree, notes.folders):
            mark_turn(workspace, name, is_open=False)
            return notes.transcript
    return ""


def _working_tree(folder: str) -> str:
    checkout = find_checkout(folder)
    return checkout.top if checkout else folder


def has_new_summary(notes: ChatNotes) -> bool:
    """Say whether Gemini has compacted a chat since this was last asked."""
    with suppress(OSError, ValueError), Path(notes.transcript).open("rb") as log:
        log.seek(notes.searched)
        found = any(re.search(_SUMMARY, line) for line in log)
        notes.searched = log.seek(0, os.SEEK_END)
        return found
    return False


def first_ids(transcript: str) -> list[str]:
    """Work out the ids of the messages that a log opens with. In a fork, they are stored as the original chat's."""
    with suppress(OSError, ValueError), Path(transcript).open("rb") as log:
        found = re.findall(rb'"uuid": ?"([0-9a-f-]{36})"', log.read(_OPENING_BYTES))
        return [make_id(MESSAGE, uuid.decode(), "") for uuid in found]
    return []


def known_transcripts(workspace: Workspace) -> dict[str, list[str]]:
    """List the transcripts of the chats that have notes, each with the folders that its chat was held in."""
    found: dict[str, list[str]] = {}
    for notes in (load_notes(workspace, f"{_FOLDER}/{path.name}") for path in _files(workspace)):
        found.setdefault(notes.transcript, []).extend(notes.folders)
    return found


def drop_old_notes(workspace: Workspace) -> None:
    """Delete the notes of chats that have been idle for a month."""
    for path in (*_files(workspace), *workspace.local(_IN_A_TURN).glob("*")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()


def _files(workspace: Workspace) -> list[Path]:
    return sorted(workspace.local(_FOLDER).glob("*"))
