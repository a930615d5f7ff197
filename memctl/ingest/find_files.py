"""Finding the files to read: in agents' usual places, in the folders that were given, and inside zips."""

import logging
import os
import re
import shlex
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.formats.memory_files import auto_memory_folder
from memctl.ingest.exclusions import Exclusions
from memctl.records.facts import DOCUMENTS
from memctl.workspace.layout import INBOX, LOCAL, SETTINGS, SKILLS, Workspace
from memctl.workspace.settings import config_path, folder_in

log = logging.getLogger(__name__)

AGENT_FOLDERS = (".claude", ".codex", ".gemini", ".copilot", ".cursor", ".cline", ".pi", ".openclaw", ".nanobot")


def agent_homes() -> dict[str, Path]:
    """Find the folders of the agents that let the user move theirs."""
    home = Path.home()
    return {
        "claude": folder_in("CLAUDE_CONFIG_DIR") or home / ".claude",
        "codex": folder_in("CODEX_HOME") or home / ".codex",
        "gemini": (folder_in("GEMINI_CLI_HOME") or home) / ".gemini",
    }


def usual_places() -> list[tuple[str, Path]]:
    """List each agent's name with a folder of its logs, whether or not that exists."""
    home, homes = Path.home(), agent_homes()
    editors = (home / ".config", home / "Library" / "Application Support", home / "AppData" / "Roaming")
    tasks = (folder for base in editors for folder in sorted(base.glob("*/User/globalStorage/*/tasks")))
    return [
        ("Claude Code", homes["claude"] / "projects"),
        ("Codex CLI", homes["codex"] / "sessions"),
        ("Codex CLI", homes["codex"] / "archived_sessions"),
        ("Gemini CLI", homes["gemini"] / "tmp"),
        ("Copilot CLI", home / ".copilot" / "session-state"),
        ("Cursor", home / ".cursor" / "projects"),
        ("Cline", home / ".cline" / "data" / "tasks"),
        *(("Cline", folder) for folder in tasks if folder.parent.name.endswith(("claude-dev", "roo-cline"))),
        ("pi", home / ".pi" / "agent" / "sessions"),
        *(("OpenClaw", folder) for folder in sorted(home.glob(".openclaw/agents/*/sessions"))),
        ("nanobot", home / ".nanobot" / "sessions"),
        ("nanobot", home / ".nanobot" / "workspace" / "sessions"),
    ]


def unreadable_stores() -> list[tuple[str, Path, str]]:
    """List the agents' databases on this machine, each with how to get its chats out."""
    export = "Export a chat as JSON or Markdown, and import that."
    patterns = [
        ("OpenClaw", ".openclaw/agents/*/agent/*.sqlite", "Only its older .jsonl sessions can be imported."),
        ("opencode", ".local/share/opencode/opencode.db", "Use: opencode export ID | memctl consolidate -"),
        ("Hermes", ".hermes/state.db", export),
        ("Cursor", ".config/Cursor/User/globalStorage/state.vscdb", export),
        ("Cursor", "Library/Application Support/Cursor/User/globalStorage/state.vscdb", export),
    ]
    return [(agent, path, advice) for agent, pattern, advice in patterns for path in sorted(Path.home().glob(pattern))]


# What is read only through the log that it belongs to, and other people's packages.
_SKIPPED_FOLDERS = ("subagents", "tool-results", "tool-outputs", "node_modules", "site-packages", "__MACOSX")
# Cline and Copilot CLI keep a folder for each chat. The checklists and plans in it are the agent's.
_LOGS_WITH_A_FOLDER = ("api_conversation_history.json", "events.jsonl")
# nanobot and Gemini CLI save these beside a log: copies of it, with the injected context and no times.
_CHECKPOINT = re.compile(r".*\.checkpoint\.json|checkpoint-.*\.json|checkpoints")
_IN_A_WORKSPACE = {"memory", "prompts", "AGENTS.md", "HEARTBEAT.md", "TOOLS.md", SKILLS, SETTINGS, LOCAL, *DOCUMENTS}
# In a folder, these are about the folder or written for an agent. They are not the user's notes.
_NOT_NOTES = re.compile(
    r"(?i:readme|licen[cs]e|changelog|contributing)(?:\.\w+)?|(?:AGENTS|CLAUDE|GEMINI|SKILL)\.md|requirements\.txt"
)


class File(NamedTuple):
    path: str  # Absolute.
    named: bool = True
    logs_only: bool = False
    by_agent: bool = False  # A note that an agent wrote.


class Walk:
    """Finds the files to read below the paths that were given."""

    def __init__(self, workspace: Workspace, exclusions: Exclusions, problems: list[str]) -> None:
        self._workspace, self._exclusions, self._problems = workspace.root, exclusions, problems
        self._inbox, self._daily_notes = workspace.root / INBOX, set(workspace.daily_notes())
        self._agents_places = [place for _, place in usual_places()]

    def files(self, given: Path) -> Iterator[File]:
        path = Path(os.path.normpath(given.absolute()))
        if self._exclusions.covers(str(path)):
            log.warning("%s is not read, because of `exclude_folders` in %s.", path, config_path())
        elif path in self._daily_notes:
            yield File(str(path), by_agent=True)
        elif auto_memory_folder(path) and path.is_dir():
            log.warning(
                "%s holds facts, and no chats. Read it with: memctl remember --file %s", path, shlex.quote(str(path))
            )
        elif self._is_ours(path):
            log.warning("%s is not read, because it is the workspace's own.", path)
        elif not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look.
            yield File(str(path), by_agent=bool(auto_memory_folder(path)))
        else:
            yield from self._below(path, logs_only=any(map(path.is_relative_to, self._agents_places)))

    def _is_ours(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(self._workspace / name) for name in _IN_A_WORKSPACE)

    def _below(self, folder: Path, logs_only: bool) -> Iterator[File]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self._problems.append(f"Cannot read {folder}: {error.strerror}. Check its permissions.")
            return
        ours = _IN_A_WORKSPACE if any(entry.name == SETTINGS for entry in entries) else ()
        logs_only = logs_only or any(entry.name in _LOGS_WITH_A_FOLDER for entry in entries)
        for entry in entries:
            if entry.name in ours or not self._may_read(entry):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from self._below(Path(entry.path), logs_only or entry.name in AGENT_FOLDERS)
            elif entry.is_file():
                yield File(entry.path, False, logs_only or bool(_NOT_NOTES.fullmatch(entry.name)))

    def _may_read(self, entry: os.DirEntry[str]) -> bool:
        name = entry.name
        if name.startswith(".") and name not in (*AGENT_FOLDERS, ".aider.chat.history.md", ".specstory"):
            return False
        if name in _SKIPPED_FOLDERS or _CHECKPOINT.fullmatch(name) or self._exclusions.covers(entry.path):
            return False
        return not entry.is_symlink() or self._may_follow(Path(entry.path))

    def _may_follow(self, link: Path) -> bool:
        """A workspace can come from elsewhere, and a link in it could name any file here."""
        target = Path(os.path.realpath(link))
        if link.parent.resolve().is_relative_to(self._workspace) and not target.is_relative_to(self._inbox):
            self._problems.append(f"{link} is a link that leads out of {INBOX}/. Put the file itself there.")
            return False
        return target.exists() and not self._is_ours(target)


MAX_UNPACKED = 16 * 2**30
# Chats pack to about a fifth, and the most repetitive logs to a fiftieth.
MAX_RATIO = 500
_ALWAYS_FINE = 100 * 2**20
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_IN_A_ZIP = (".json", ".jsonl", ".md", ".txt", ".zip")
_EXPORT = re.compile(r"conversations(?:-\d+)?\.json", re.I)


def members(archive: zipfile.ZipFile, name: str) -> list[zipfile.ZipInfo]:
    """Choose what to read of a zip. Of an export that is only the conversations, and not the account's details."""
    files = {info: PurePosixPath(info.filename).name for info in archive.infolist() if not info.is_dir()}
    chosen = [info for info, base in files.items() if _EXPORT.fullmatch(base)]
    if not chosen and ".zip/" not in name.lower():  # ChatGPT's privacy portal puts the export in a second zip.
        inner = [
            info for info, base in files.items() if base.lower().endswith(".zip") and "conversation" in base.lower()
        ]
        chosen = inner or [info for info, base in files.items() if base.lower().endswith(_IN_A_ZIP)]
    # zipfile reads no further than the size that a member declares.
    unpacked, packed = sum(info.file_size for info in chosen), sum(info.compress_size for info in chosen)
    if unpacked > min(MAX_UNPACKED, max(_ALWAYS_FINE, packed * MAX_RATIO)):
        raise MemctlError(
            f"{name} would unpack to {unpacked >> 20:,} MB. "
            f"The limit is {MAX_UNPACKED >> 30} GB, or {MAX_RATIO} times its packed size.",
            fix="If you trust it, unpack it and import the folder.",
        )
    if any(info.flag_bits & 1 or info.compress_type not in _METHODS for info in chosen):
        raise MemctlError(f"{name} is encrypted, or packed in an unusual way.", fix="Unpack it and import the folder.")
    return sorted(chosen, key=lambda info: info.filename)
