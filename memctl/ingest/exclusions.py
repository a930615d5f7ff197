"""The folders and projects that the user has asked never to store."""

import os
import unicodedata
from collections.abc import Iterable
from hashlib import sha256

from memctl.base.paths import expanded
from memctl.formats.chat import Chat
from memctl.projects import Place, Projects, names_of
from memctl.workspace.settings import UserConfig


class Exclusions:
    """The settings `exclude_folders` and `exclude_projects`."""

    def __init__(self, config: UserConfig, projects: Projects) -> None:
        given = [expanded(folder).absolute() for folder in config.exclude_folders if folder.strip()]
        spellings = {str(path) for folder in given for path in (folder, folder.resolve())}
        self._folders = tuple(sorted(_comparable(folder) for folder in spellings))
        self._hashes = {
            folder_hash(unicodedata.normalize(form, folder)) for folder in spellings for form in ("NFC", "NFD")
        }
        self._projects = projects
        self._names = {_folded(name.strip()) for name in config.exclude_projects} - {""}
        self.fingerprint = ascii((self._folders, sorted(self._names)))

    def covers(self, path: str) -> bool:
        """Say whether a path is in an excluded folder."""
        if not self._folders or not path or not path.isprintable():
            return False
        return any(_comparable(spelling).startswith(self._folders) for spelling in (path, os.path.realpath(path)))

    def names(self, project: str) -> bool:
        """Say whether a project is excluded, under this name or its alias."""
        return not self._names.isdisjoint(map(_folded, (project, self._projects.aliased(project))))

    def excludes(self, chat: Chat, places: Iterable[Place]) -> bool:
        """Say whether a chat was ever in an excluded place. It goes whole, since its talk carries on afterwards."""
        names, folders = {chat.project}, list(chat.folders)
        for place in places:
            names |= names_of(place)
            folders += [place.top, place.main]
        return chat.folder_hash in self._hashes or any(map(self.names, names)) or any(map(self.covers, folders))


def folder_hash(folder: str) -> str:
    """Hash a folder as Gemini CLI does, whose logs may hold nothing else of it."""
    return sha256(os.fsencode(folder)).hexdigest()


def _folded(name: str) -> str:
    # macOS often writes "ü" as two characters.
    return unicodedata.normalize("NFC", name.casefold())


def _comparable(path: str) -> str:
    return _folded(path.replace("\\", "/").rstrip("/")) + "/"
