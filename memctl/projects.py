"""Which project a folder belongs to. A project is known by its remote, first commit or place. Its name is a label."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, count
from pathlib import Path, PureWindowsPath

from memctl.base.errors import UsageError
from memctl.base.paths import expanded
from memctl.base.text import clean, shorten
from memctl.index.scope import Scope
from memctl.store import Store
from memctl.workspace import local_state
from memctl.workspace.checkouts import Checkout, branch_at, find_checkout, first_commit, remote_key, superprojects

_FOLDERS = "folders.jsonl"
_MAX_NAME_CHARACTERS = 100
# A personal assistant keeps its own files here, whatever the chat is about.
_ASSISTANTS_FOLDER = re.compile(r"[/\\]\.(?:openclaw|clawdbot|nanobot)[\w-]*[/\\]workspace[\w-]*[/\\]?\Z")
_NESTED_WORKTREE = re.compile(r"(.+?)[/\\]\.(?:\w+[/\\])?worktrees[/\\][^/\\]+")
_HOME = re.compile(r"(?:[a-z]:)?/(?:home|users)/[^/]+", re.I)
_FOLDER_KEY = "folder:"
_FOLDER_ARGUMENT = re.compile(r"\.\.?(?:/|\Z)|~?/")


@dataclass(frozen=True)
class Place:
    """A working tree or a plain folder, and its project."""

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
        """What another machine would know its project by."""
        return self.keys[0] if self.project else ""

    @property
    def keys(self) -> list[str]:
        """All that it can be known by, the surest first."""
        commit = "" if " " in self.first_commit else self.first_commit
        return [key for key in (_network_remote(self.remote), commit, self.location) if key]

    @property
    def location(self) -> str:
        """A hash of its folder, which is the same below any home folder, and in any letter case."""
        path = _below_home(self.main or _outside_worktree(self.top)).casefold()
        return _FOLDER_KEY + sha256(os.fsencode(path)).hexdigest()[:20]


class Projects:
    """Names the projects of one workspace. A folder that has been seen before costs a few small reads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen = {place.top: place for place in local_state.load_rows(store.workspace, _FOLDERS, Place)}
        # For folders that are gone: a name that was guessed from one, and the project that a log showed it to be.
        self.corrected_guesses: dict[str, str] = {}

    def of_folder(self, folder: str) -> str | None:
        """Find the name under which a folder's project is shown."""
        return self.aliased(self.settled(self.place(folder)).project) or None

    def scope_at(self, folder: str) -> Scope:
        """Make the scope of a reader who works in a folder."""
        parents = (self.of_folder(top) for top in superprojects(folder))
        scope, checkout = self._scope(self.of_folder(folder), tuple(filter(None, parents))), find_checkout(folder)
        return replace(scope, branch=branch_at(folder), top=checkout.top if checkout else None)

    def resolved(self, scope: Scope) -> Scope:
        """Read the `--project` of a scope. Only a folder has a branch, and can be a submodule of other projects."""
        if not (given := scope.project):
            return scope
        project = self.named(given)
        found = self.scope_at(str(expanded(given).resolve())) if _FOLDER_ARGUMENT.match(given) else self._scope(project)
        return replace(
            scope, project=project, parents=found.parents, aliases=found.aliases, branch=found.branch, top=found.top
        )

    def _scope(self, project: str | None, parents: tuple[str, ...] = ()) -> Scope:
        return Scope(project, parents=parents, aliases=self._store.workspace.settings.project_aliases)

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

    def main_checkout(self, project: str) -> str | None:
        """Find a project's working tree on this machine, if it is still where it was last seen."""
        name = self.aliased(project).casefold()
        places = [place for place in reversed(self._seen.values()) if self.aliased(place.project).casefold() == name]
        tops = (top for place in places for top in (place.main, place.top) if top and Path(top, ".git").exists())
        return next((top for top in tops if (self.of_folder(top) or "").casefold() == name), None)

    def remembered(self) -> list[Place]:
        """List the folders that have been seen on this machine."""
        return list(self._seen.values())

    def repositories(self) -> dict[str, str]:
        """Map each project that has a folder here to what other machines know it by."""
        return {place.project: place.repository for place in self._seen.values()}

    def rename(self, project: str, to: str) -> None:
        """Give another name to the folders of a project. Its records stay as they are."""
        for place in self.remembered():
            if place.project.casefold() == project.casefold():
                self._remember(replace(place, project=to))

    def settled(self, place: Place) -> Place:
        """Give a plain folder a name that no other has. Until then it has its own, since it may be only a detour."""
        if place.is_repository or not place.project:
            return place
        name = self._known_name(place) or self._kept_name(place.project) or self.new_name(place)
        return self._remember(replace(place, project=name))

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
        # The chats that were held there with no remote in their logs were named after the folder.
        guess = found.project and (self._known_name(found) or self._kept_name(found.project))
        if guess and self._is_a_repository(guess):
            guess = ""
        self._seen = {top: place for top, place in self._seen.items() if place.project != guess}
        name = known or (guess if guess and self._store.index.has_project(guess) else self.new_name(logged))
        if guess not in ("", name):
            self.corrected_guesses[guess] = name
        return self._remember(replace(logged, project=name))

    def _remembered_above(self, folder: str) -> Place | None:
        with suppress(OSError, ValueError):
            path = Path(os.path.realpath(folder) if Path(folder).is_absolute() else folder)
            above = (self._seen.get(str(top)) for top in (path, *path.parents))
            return next((place for place in above if place and place.is_repository), None)
        return None

    def _of_checkout(self, checkout: Checkout, thorough: bool) -> Place:
        relatives = (place for place in self._seen.values() if place.main == checkout.main)
        seen = next((place for place in relatives if place.remote == checkout.remote), None)
        if seen:
            # A new repository has no commit yet, and needs one to be known after a rename.
            commit = seen.first_commit or (first_commit(checkout) if thorough else "")
            return self._remember(replace(seen, top=checkout.top, first_commit=commit))
        place = Place(checkout.top, "", checkout.main, checkout.remote, first_commit(checkout))
        name = self._kept_name(_folder_name(place.main)) or self._known_name(place) or self.new_name(place)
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
        """Find the name that this project was given in another folder, or on another machine."""
        for is_same in (_same_remote, _same_history, _same_plain_folder):
            if found := next((other for other in self._seen.values() if is_same(place, other)), None):
                return found.project
        stored = {repository.casefold(): name for repository, name in reversed(self._store.index.repositories())}
        # A folder may hold another repository by now.
        if place.is_repository and self._is_a_repository(stored.get(place.location, "")):
            del stored[place.location]
        return next((stored[key] for key in map(str.casefold, place.keys) if key in stored), "")

    def new_name(self, place: Place, taken: Iterable[str] = ()) -> str:
        """Take the shortest end of its remote or path that no other project has."""
        from memctl.base.redaction import redact

        used = {name.casefold() for name in (*taken, *(name for _, name in self.bindings()))}
        remote = _network_remote(place.remote)
        parts = remote.split("/") if remote else _parts(place.main or _outside_worktree(place.top))
        ends = ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)] or ["root"]
        names = [shorten(redact(clean(end)), _MAX_NAME_CHARACTERS) for end in ends]
        numbered = (f"{names[0]}-{number}" for number in count(2))
        return next(name for name in chain(names, numbered) if name.casefold() not in used)

    def bindings(self) -> list[tuple[str, str]]:
        """List what each project is known by, with its name: in the stored records, and on this machine."""
        return self._store.index.repositories() + [(place.repository, place.project) for place in self._seen.values()]

    def _is_taken(self, name: str) -> bool:
        return any(name.casefold() == other.casefold() for _, other in self.bindings())

    def _is_a_repository(self, name: str) -> bool:
        return any(name == other and not key.startswith(_FOLDER_KEY) for key, other in self.bindings())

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


def _same_plain_folder(one: Place, other: Place) -> bool:
    """A plain folder stays the same project when it becomes a repository, or stops being one."""
    return not (one.is_repository and other.is_repository) and one.location == other.location


def _plain_folder(folder: str) -> Place:
    """Name a folder that is in no repository that we can see. A home folder has no project."""
    with suppress(OSError, ValueError):
        folder = os.path.realpath(folder) if Path(folder).is_absolute() and Path(folder).exists() else folder
    nested, named = _NESTED_WORKTREE.match(folder), _outside_worktree(folder)
    return Place(nested[0] if nested else folder, "" if _below_home(named) == "~" else PureWindowsPath(named).name)


def _outside_worktree(folder: str) -> str:
    """Find the folder that an agent's worktree, such as `.claude/worktrees/fix`, was made in."""
    return nested[1] if (nested := _NESTED_WORKTREE.match(folder)) else folder


def _below_home(folder: str) -> str:
    """Write a path with forward slashes, and `~` for a home folder. Logs come from other machines too."""
    path = PureWindowsPath(folder).as_posix()
    for home in (Path.home(), Path(os.path.realpath(Path.home()))):
        if f"{path}/".startswith(f"{home.as_posix()}/"):
            return "~" + path.removeprefix(home.as_posix())
    return "~" + path[found.end() :] if (found := _HOME.match(path)) else path


def _network_remote(remote: str) -> str:
    return "" if Path(remote).is_absolute() else remote


def _parts(folder: str) -> list[str]:
    return list(PureWindowsPath(folder.removesuffix(".git")).parts[1:])


def _folder_name(folder: str) -> str:
    return PureWindowsPath(folder.removesuffix(".git")).name
