"""Which project a folder belongs to. A project is a repository, known by its remote, first commit or place."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path, PureWindowsPath

from memctl.base.errors import UsageError
from memctl.base.paths import expanded
from memctl.base.text import clean, shorten
from memctl.index.scope import Scope
from memctl.store import Store
from memctl.workspace import local_state
from memctl.workspace.checkouts import Checkout, find_checkout, first_commit, remote_key, superprojects

_FOLDERS = "folders.jsonl"
_MAX_NAME_CHARACTERS = 100
# A personal assistant keeps its own files here, whatever the chat is about.
_ASSISTANTS_FOLDER = re.compile(r"[/\\]\.(?:openclaw|clawdbot|nanobot)[\w-]*[/\\]workspace[\w-]*[/\\]?\Z")
_NESTED_WORKTREE = re.compile(r"(.+?)[/\\]\.(?:\w+[/\\])?worktrees[/\\][^/\\]+")
_FOLDER_ARGUMENT = re.compile(r"\.\.?(?:/|\Z)|~?/")


@dataclass(frozen=True)
class Place:
    """A working tree or a plain folder, and its project. Those of repositories are remembered."""

    top: str
    project: str  # Before aliases. Empty for none.
    main: str = ""  # The repository's own folder, if it has been seen on this machine.
    remote: str = ""
    first_commit: str = ""

    @property
    def is_repository(self) -> bool:
        return bool(self.main or self.remote)

    @property
    def repository(self) -> str:
        """What another machine would know its repository by."""
        return _network_remote(self.remote) or ("" if " " in self.first_commit else self.first_commit)


class Projects:
    """Names the projects of one workspace. A folder that has been seen before costs a few small reads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen = {place.top: place for place in local_state.load_rows(store.workspace, _FOLDERS, Place)}
        # For folders that are gone: a name that was guessed from one, and the project that a log showed it to be.
        self.corrected_guesses: dict[str, str] = {}

    def of_folder(self, folder: str) -> str | None:
        """Find the name under which a folder's project is shown."""
        return self.aliased(self.place(folder).project) or None

    def scope_at(self, folder: str) -> Scope:
        """Make the scope of a reader who works in a folder."""
        parents = (self.of_folder(top) for top in superprojects(folder))
        return Scope(self.of_folder(folder), parents=tuple(filter(None, parents)))

    def resolved(self, scope: Scope) -> Scope:
        """Read the `--project` of a scope. Only a folder can tell which repositories a submodule is in."""
        if not (given := scope.project):
            return scope
        parents = self.scope_at(str(expanded(given).resolve())).parents if _FOLDER_ARGUMENT.match(given) else ()
        return replace(scope, project=self.named(given), parents=scope.parents or parents)

    def of_repository(self, folder: Path) -> str | None:
        """Find the project of the repository that a folder is in. Any other folder has none."""
        return self.of_folder(str(folder)) if find_checkout(str(folder)) else None

    def named(self, given: str | None) -> str | None:
        """Read a `--project`: a name, an alias, or a folder such as `.`."""
        if not given:
            return None
        if not _FOLDER_ARGUMENT.match(given):
            return self.aliased(self._by_folder_name(given))
        folder = expanded(given).resolve()
        if not folder.is_dir() or not (project := self.of_folder(str(folder))):
            raise UsageError(f"{folder} is not in a project.", fix="Run this in a repository, or give its name.")
        return project

    def aliased(self, name: str) -> str:
        """Apply the setting `project_aliases`."""
        aliases = self._store.workspace.settings.project_aliases
        return next((to for alias, to in aliases.items() if alias.casefold() == name.casefold()), name)

    def remembered(self) -> list[Place]:
        """List the working trees that have been seen on this machine."""
        return list(self._seen.values())

    def place(self, folder: str, url: str = "", *, thorough: bool = False) -> Place:
        """Find what a folder is or was. `url` is its remote according to a log. `thorough` may run git again."""
        if not folder or _ASSISTANTS_FOLDER.search(folder):
            return Place(folder, "")
        checkout, remote, was = find_checkout(folder), remote_key(url), self._remembered_above(folder)
        if was and (not checkout or len(was.top) > len(checkout.top)) and not Path(was.top).exists():
            found = was
        elif checkout:
            found = self._of_checkout(checkout, thorough)
        else:
            found = _plain_folder(folder)
        # The folder may hold another repository by now. If the log's remote is unknown too, it was only renamed.
        if not remote or remote.casefold() == found.remote.casefold():
            return found
        logged = Place(found.top, "", remote=remote)
        known = self._known_name(logged)
        if found.is_repository:
            return replace(logged, project=known) if known else found
        name = known or self._kept_name(found.project) or self._new_name(logged)
        if found.project not in ("", name) and not self._is_taken(found.project):
            self.corrected_guesses[found.project] = name
        return self._remember(replace(logged, project=name))

    def _remembered_above(self, folder: str) -> Place | None:
        with suppress(OSError, ValueError):
            path = Path(os.path.realpath(folder) if Path(folder).is_absolute() else folder)
            return next((self._seen[top] for top in map(str, (path, *path.parents)) if top in self._seen), None)
        return None

    def _of_checkout(self, checkout: Checkout, thorough: bool) -> Place:
        relatives = (place for place in self._seen.values() if place.main == checkout.main)
        seen = next((place for place in relatives if place.remote == checkout.remote), None)
        if seen:
            # A new repository has no commit yet, and needs one to be known after a rename.
            commit = seen.first_commit or (first_commit(checkout) if thorough else "")
            return self._remember(replace(seen, top=checkout.top, first_commit=commit))
        place = Place(checkout.top, "", checkout.main, checkout.remote, first_commit(checkout))
        name = self._kept_name(_folder_name(place.main)) or self._known_name(place) or self._new_name(place)
        return self._remember(replace(place, project=name))

    def _remember(self, place: Place) -> Place:
        if self._seen.get(place.top) != place:
            self._seen[place.top] = place
            if not self._store.dry_run:
                with suppress(OSError):  # The workspace may be read-only.
                    local_state.append_rows(self._store.workspace, _FOLDERS, [place])
        return place

    def _kept_name(self, name: str) -> str:
        """Keep a folder's name if the workspace has it already, as release 0.1.0 named projects after folders."""
        return name if name and not self._is_taken(name) and self._store.index.has_project(name) else ""

    def _known_name(self, place: Place) -> str:
        """Find the name that this repository was given in another folder, or on another machine."""
        for is_same in (_same_remote, _same_history):
            if found := next((other for other in self._seen.values() if is_same(place, other)), None):
                return found.project
        keys = filter(None, (place.repository.casefold(), place.first_commit))
        stored = {repository.casefold(): name for repository, name in reversed(self._store.index.repositories())}
        return next((stored[key] for key in keys if key in stored), "")

    def _new_name(self, place: Place) -> str:
        """Take the shortest end of its remote or path that no other repository has."""
        from memctl.base.redaction import redact

        parts = _network_remote(place.remote).split("/") if _network_remote(place.remote) else _parts(place.main)
        ends = ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)] or ["root"]
        names = [shorten(redact(clean(end)), _MAX_NAME_CHARACTERS) for end in ends]
        free = next((name for name in names if not self._is_taken(name)), "")
        return free or next(name for number in count(2) if not self._is_taken(name := f"{names[0]}-{number}"))

    def _is_taken(self, name: str) -> bool:
        taken = [place.project for place in self._seen.values()] + [row[1] for row in self._store.index.repositories()]
        return name.casefold() in map(str.casefold, taken)

    def _by_folder_name(self, given: str) -> str:
        """Let a checkout's folder, or the end of its remote, stand for a project that is called something else."""
        wanted = given.casefold()
        found = {
            place.project
            for place in self._seen.values()
            if wanted in (place.project.casefold(), _folder_name(place.main).casefold())
            or f"/{_network_remote(place.remote)}".casefold().endswith(f"/{wanted}")
        }
        is_another = len(found) == 1 and wanted not in map(str.casefold, found)
        return found.pop() if is_another and not self._store.index.has_project(given) else given


def names_of(place: Place) -> set[str]:
    """List what a user might call a place's project."""
    remote = _network_remote(place.remote).split("/")
    folders = (_folder_name(place.main), _folder_name(place.top))
    return {place.project, remote[-1], "/".join(remote[-2:]), *folders} - {""}


def _same_remote(one: Place, other: Place) -> bool:
    """Say whether they have one remote, or one is a local clone of the other."""
    is_clone = one.remote == other.main != "" or other.remote == one.main != ""
    return is_clone or one.remote.casefold() == other.remote.casefold() != ""


def _same_history(one: Place, other: Place) -> bool:
    """Projects made from one template share a first commit, so it counts only where remotes do not tell them apart."""
    if one.main == other.main != "" and not (other.first_commit or other.remote):
        return True
    told_apart = _network_remote(one.remote) and _network_remote(other.remote) and one.main != other.main
    return one.first_commit == other.first_commit != "" and not told_apart


def _plain_folder(folder: str) -> Place:
    """Name a folder that is in no repository that we can see. A home folder has no project."""
    nested = _NESTED_WORKTREE.match(folder)
    top, named = (nested[0], nested[1]) if nested else (folder, folder)
    written = PureWindowsPath(named)  # Takes either kind of slash, and logs come from other machines too.
    is_home = written.parts[1:-1] in (("home",), ("Users",)) or Path(named) == Path.home()
    return Place(top, "" if is_home else written.name)


def _network_remote(remote: str) -> str:
    return "" if Path(remote).is_absolute() else remote


def _parts(folder: str) -> list[str]:
    return list(PureWindowsPath(folder.removesuffix(".git")).parts[1:])


def _folder_name(folder: str) -> str:
    return PureWindowsPath(folder.removesuffix(".git")).name
