"""The folders and projects that the user has asked never to store."""

import os
import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from glob import glob
from hashlib import sha256
from pathlib import PureWindowsPath

from memctl.base.errors import MemctlError
from memctl.base.paths import expanded, hyphenated
from memctl.formats.chat import Chat
from memctl.projects import Place, Projects, names_of
from memctl.workspace.settings import UserConfig, config_path


class Exclusions:
    """The settings `exclude_folders` and `exclude_projects`."""

    def __init__(self, config: UserConfig, projects: Projects) -> None:
        given = [_written_out(folder.strip()) for folder in config.exclude_folders if folder.strip()]
        # A pattern also stands for the folders that it matches now, which may be links to others.
        folders = [*given, *(found for pattern in given if not pattern.startswith("*") for found in glob(pattern))]  # noqa: PTH207
        spellings = {*folders, *(os.path.realpath(folder) for folder in folders if not folder.startswith("*"))}
        self._folders = tuple(sorted(map(_comparable, spellings)))
        self._hashes = {
            folder_hash(unicodedata.normalize(form, folder)) for folder in spellings for form in ("NFC", "NFD")
        }
        self._projects = projects
        self._names = {_folded(name.strip()) for name in config.exclude_projects} - {""}
        self.fingerprint = ascii((sorted(given), sorted(self._names)))

    def covers(self, path: str) -> bool:
        """Say whether a path is in an excluded folder."""
        if not self._folders or not path or not path.isprintable():
            return False
        spellings = {_comparable(path), _comparable(os.path.realpath(path))}
        return any(
            spelling.startswith(folder) or fnmatchcase(spelling, f"{folder}*")
            for spelling in spellings
            for folder in self._folders
        )

    def names(self, project: str) -> bool:
        """Say whether a project is excluded, under this name or its alias."""
        own = {_folded(name) for name in (project, self._projects.aliased(project)) if name}
        return any(name == pattern or fnmatchcase(name, pattern) for name in own for pattern in self._names)

    def has_folder(self, folder: str, project: str | None = None) -> bool:
        """Say whether a folder or a project is excluded, by any of its names or working trees."""
        places = [self._projects.place(folder), *(one for one in self._projects.remembered() if one.project == project)]
        return self.excludes(Chat(folders=[folder], project=project or ""), places)

    def may_have(self, name: str) -> bool:
        """Say whether a folder may be excluded, of which only its hyphenated path is left."""
        patterns = [*(f"{folder}*" for folder in self._folders), *(f"*/{project}/" for project in self._names)]
        written = ("*".join(map(hyphenated, pattern.split("*"))) for pattern in patterns)
        return any(fnmatchcase(hyphenated(f"{_folded(name)}/"), pattern) for pattern in written)

    def excludes(self, chat: Chat, places: Iterable[Place]) -> bool:
        """Say whether a chat was ever in an excluded place. It goes whole, since its talk carries on afterwards."""
        names, folders = {chat.project}, list(chat.folders)
        for place in places:
            names |= names_of(place)
            folders += [place.top, place.main]
        return chat.folder_hash in self._hashes or any(map(self.names, names)) or any(map(self.covers, folders))


def excluded(what: str) -> MemctlError:
    """Make the error for something that may not be stored."""
    cause = f"{what} belongs to a folder or project that is excluded."
    return MemctlError(cause, fix=f"To store it, take that out of {config_path()}.")


def _written_out(folder: str) -> str:
    """Fill in the ~ and the variables of an excluded folder. One that is no full path is excluded wherever it is."""
    path = str(expanded(os.path.expandvars(folder)))
    if unset := re.search(r"(?:^|/)(\$\{?[A-Z_]+\}?)(?:/|$)", path):
        raise MemctlError(
            f"`exclude_folders` in {config_path()} has {unset[1]}, which is not set here, so nothing is stored.",
            fix="Write the folder out, since hooks and the nightly run lack your shell's variables.",
        )
    is_full = path.startswith(("/", "\\")) or PureWindowsPath(path).is_absolute()
    path = path.replace("/**/", "/*")  # `**` may stand for no folder at all.
    return path if is_full else "*/" + re.sub(r"^\*+/", "", path)


def folder_hash(folder: str) -> str:
    """Hash a folder as Gemini CLI does, whose logs may hold nothing else of it."""
    return sha256(os.fsencode(folder)).hexdigest()


def _folded(name: str) -> str:
    # macOS often writes "ü" as two characters.
    return unicodedata.normalize("NFC", name.casefold())


def _comparable(path: str) -> str:
    return _folded(path.replace("\\", "/").rstrip("/")) + "/"
