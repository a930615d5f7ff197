"""From the paths that were given to the files that are to be read."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memctl.jobs.consolidate.places import AGENT_FOLDERS, usual_places
from memctl.jobs.consolidate.projects import Exclusions
from memctl.records.facts import DOCUMENTS
from memctl.workspace.layout import INBOX, SETTINGS, SKILLS

# Subagents' work, tool output saved beside a log, and other people's packages.
_SKIPPED_FOLDERS = ("subagents", "tool-results", "tool-outputs", "node_modules", "site-packages", "__MACOSX")
_IN_A_WORKSPACE = {"memory", "prompts", "AGENTS.md", "HEARTBEAT.md", "TOOLS.md", SKILLS, SETTINGS, *DOCUMENTS}
# In a folder, these are about the folder or written for an agent. They are not the user's notes.
_NOT_NOTES = ("readme", "license", "licence", "changelog", "contributing", "requirements", "agents", "claude", "gemini")


class File(NamedTuple):
    path: str  # Absolute.
    named: bool = True
    logs_only: bool = False


class Walk:
    def __init__(self, workspace: Path, exclusions: Exclusions, problems: list[str]) -> None:
        self._workspace, self._exclusions, self._problems = workspace, exclusions, problems
        self._inbox = workspace / INBOX
        self._agents_places = [place for _, place in usual_places()]

    def files(self, given: Path) -> Iterator[File]:
        path = Path(os.path.normpath(given.absolute()))
        if self._exclusions.covers(str(path)):
            return
        if not path.is_dir():
            yield File(str(path))
        elif not self._is_ours(path):
            yield from self._below(path, logs_only=any(map(path.is_relative_to, self._agents_places)))

    def _is_ours(self, folder: Path) -> bool:
        real = folder.resolve()
        return any(real.is_relative_to(self._workspace / name) for name in ("memory", SKILLS, ".memctl", ".git"))

    def _below(self, folder: Path, logs_only: bool) -> Iterator[File]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self._problems.append(f"Cannot read {folder}: {error.strerror}. Check its permissions.")
            return
        is_workspace = any(entry.name == SETTINGS for entry in entries)
        for entry in entries:
            if (is_workspace and entry.name in _IN_A_WORKSPACE) or not self._may_read(entry):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from self._below(Path(entry.path), logs_only or entry.name in AGENT_FOLDERS)
            elif entry.is_file():
                yield File(entry.path, False, logs_only or entry.name.lower().partition(".")[0] in _NOT_NOTES)

    def _may_read(self, entry: os.DirEntry[str]) -> bool:
        name = entry.name
        if name.startswith(".") and name not in (*AGENT_FOLDERS, ".aider.chat.history.md"):
            return False
        if name in _SKIPPED_FOLDERS or name.endswith(".checkpoint.json") or self._exclusions.covers(entry.path):
            return False
        return not entry.is_symlink() or self._may_follow(Path(entry.path))

    def _may_follow(self, link: Path) -> bool:
        """A workspace can come from elsewhere, and a link in it could name any file here."""
        target = Path(os.path.realpath(link))
        if link.parent.resolve().is_relative_to(self._workspace) and not target.is_relative_to(self._inbox):
            self._problems.append(f"{link} is a link that leads out of {INBOX}/. Put the file itself there.")
            return False
        return target.exists() and not self._is_ours(target)
