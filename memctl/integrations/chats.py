"""What the hooks know of each chat: where its transcript is, and the ids of what it has been given."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from memctl.records.ids import CONVERSATION, make_id
from memctl.workspace.layout import Workspace

_FOLDER = "chats"
_KEPT_SECONDS = 30 * 24 * 3600


class ChatNotes:
    """Losing these costs a repeated pack at most, so nothing here fails."""

    def __init__(self, workspace: Workspace, conversation: str) -> None:
        self.conversation = conversation
        self._workspace, self._name = workspace, f"{_FOLDER}/{conversation}.json"
        self.transcript = ""
        self.given: list[str] = []
        self.compacted = False
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(workspace.local(self._name).read_bytes())
            self.transcript, self.compacted = str(saved["transcript"]), bool(saved["compacted"])
            self.given = list(map(str, saved["given"]))

    @classmethod
    def of_session(cls, workspace: Workspace, session: str) -> Self:
        """The id is the one that the chat gets when it is imported."""
        return cls(workspace, make_id(CONVERSATION, session))

    def save(self) -> None:
        saved = {"transcript": self.transcript, "given": self.given, "compacted": self.compacted}
        self._workspace.save_local(self._name, json.dumps(saved))


def known_transcripts(workspace: Workspace) -> list[str]:
    return [ChatNotes(workspace, path.stem).transcript for path in _files(workspace) if path.suffix == ".json"]


def drop_old_notes(workspace: Workspace) -> None:
    for path in _files(workspace):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()


def _files(workspace: Workspace) -> list[Path]:
    return sorted(workspace.local(_FOLDER).glob("*"))
