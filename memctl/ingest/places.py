"""The project of each message of a chat, and its files' paths within that project."""

import posixpath
import re
from contextlib import suppress
from dataclasses import replace

from memctl.formats.chat import Chat
from memctl.ingest.exclusions import folder_hash
from memctl.projects import Place, Projects
from memctl.records.types import Work

_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_TEMPORARY = ("/tmp", "/private/tmp", "/var/tmp", "/var/folders", "/private/var/folders")
_MOVE = re.compile(r"(?:(?:^|[;&(])\s*(?:cd|pushd)|\bgit -C) +([^\s;&|)]+)", re.M)
_BRANCH_SHOWN = re.compile(r"(?:Switched to (?:a new |and reset )?branch '|\[(?=\S+ [0-9a-f]{7,64}\] ))([^\s']+)")
_BRANCH_GIVEN = re.compile(r"\bgit (?:switch(?: -q)?(?: -[cC])?|checkout(?: -q)? -[bB])(?: -q)? (\w[\w./-]*)")
_MAKES_A_REPOSITORY = re.compile(r"\bgit (?:-C \S+ )?init\b|\bmktemp\b|\$\{?TMPDIR")


class Places:
    """Looks up the folders of the chats in one import, each once."""

    def __init__(self, projects: Projects) -> None:
        self._projects = projects
        self._found: dict[tuple[str, str], Place] = {}

    def visited(self, chat: Chat) -> dict[str, Place]:
        """Find what each folder of a chat is, the first first."""
        folders = list(dict.fromkeys(filter(None, [*chat.folders, *(message.folder for message in chat.messages)])))
        if not folders and chat.folder_hash:
            tops = (place.top for place in self._projects.remembered())
            folders = [top for top in tops if folder_hash(top) == chat.folder_hash]
        # A log's remote is that of the folder in which it began.
        return {folder: self._place(folder, "" if number else chat.remote) for number, folder in enumerate(folders)}

    def settled(self, visited: dict[str, Place]) -> dict[str, Place]:
        """Find the project that a chat was in at each of its folders."""
        return {folder: self._projects.settled(place) for folder, place in _without_detours(visited).items()}

    def _place(self, folder: str, url: str) -> Place:
        if (folder, url) not in self._found:
            place = self._projects.place(folder, url, thorough=True)
            if url:  # It may have told us what this folder was, which earlier answers did not know.
                self._found = {key: other for key, other in self._found.items() if other.is_repository}
            self._found[folder, url] = place
        return self._found[folder, url]


def _without_detours(visited: dict[str, Place]) -> dict[str, Place]:
    """Decide where a chat really moved. A step into a subfolder, or out to a scratch folder, is not a move."""
    settled: dict[str, Place] = {}
    for folder, place in visited.items():
        earlier = [other for other in settled.values() if other.project]
        if earlier and not place.is_repository:
            around = (other for other in earlier if _is_within(folder, other.top) or _is_within(other.top, folder))
            stays = earlier[-1].is_repository or not place.project or _is_scratch(folder, earlier[-1])
            place = next(around, earlier[-1] if stays else place)
        settled[folder] = place
    return settled


def with_removed_worktree(place: Place, folder: str, branches: set[str]) -> Place:
    """Take a folder that is gone, and is named after one of its chat's branches, for the top of a worktree."""
    if not place.top or not _is_within(folder, place.top):
        return place
    top = _forward(place.top)
    below = _forward(folder).removeprefix(top).split("/")
    names = {branch.rpartition("/")[2] for branch in branches if branch}
    tops = (posixpath.join(top, *below[: depth + 1]) for depth, name in enumerate(below) if name in names)
    return next((replace(place, top=inner) for inner in tops if not posixpath.lexists(inner)), place)


def relative_path(path: str, folder: str, place: Place) -> str:
    """Write a path that a tool was given in `folder` as it is within the repository. One outside stays as it is."""
    whole = _forward(path, folder)
    if not whole.startswith(("/", "~")) and not _DRIVE.match(whole):
        whole = posixpath.join(_forward(folder), whole)
    whole = posixpath.normpath(whole)
    if not place.project:
        return path
    spellings = [whole]
    if whole.startswith("/") and not _is_within(whole, place.top):
        with suppress(OSError, ValueError):  # On macOS, /tmp and /var are links.
            spellings.append(posixpath.realpath(whole))
    for top in filter(None, (place.top, place.main)):
        if inside := next((spelling for spelling in spellings if _is_within(spelling, top)), None):
            return inside[len(_forward(top).rstrip("/")) + 1 :] or "."
    return whole


def commits_elsewhere(call: Work, folder: str, place: Place) -> bool:
    """Say whether a command that was called in `folder` made its commits in a throwaway repository."""
    before = call.get("command", "").partition("git commit")[0]
    if _MOVE.search(before) and _MAKES_A_REPOSITORY.search(before):
        return True
    where = _last_folder(call | {"command": before}, folder, place)
    return any(_is_within(where, root) for root in _TEMPORARY)


def branch_after(call: Work, output: str, folder: str, place: Place) -> str:
    """Find the branch on which a command that worked has left the chat's own checkout, if it shows that."""
    if "git " not in (command := call["command"]) or _MAKES_A_REPOSITORY.search(command):
        return ""
    named = _BRANCH_SHOWN.findall(output) or _BRANCH_GIVEN.findall(command)
    return str(named[-1]) if named and not _last_folder(call, folder, place).startswith(("/", "~", "$", "..")) else ""


def _last_folder(call: Work, folder: str, place: Place) -> str:
    moves = (target.strip("\"'") for target in _MOVE.findall(call["command"]))
    return relative_path(posixpath.join(call.get("folder") or ".", *moves), folder, place)


def _is_scratch(folder: str, before: Place) -> bool:
    return any(_is_within(folder, root) and not _is_within(before.top, root) for root in _TEMPORARY)


def _is_within(path: str, folder: str) -> bool:
    path, folder = _forward(path) + "/", _forward(folder).rstrip("/") + "/"
    return path.casefold().startswith(folder.casefold()) if _DRIVE.match(folder) else path.startswith(folder)


def _forward(path: str, folder: str = "") -> str:
    """Write a Windows path with forward slashes."""
    return path.replace("\\", "/") if _DRIVE.match(path) or _DRIVE.match(folder) else path
