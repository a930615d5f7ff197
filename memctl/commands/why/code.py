"""From a commit, a line or a file to the chats and turns that made it."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import Literal, TypedDict

from memctl.base.errors import MemctlError
from memctl.base.paths import expanded, readable
from memctl.base.redaction import redact
from memctl.base.text import clean, plural, shorten
from memctl.commands.why.makers import Maker, committers, is_same_hash, makers_of, read_turns
from memctl.commands.why.story import MakingChat, told
from memctl.index.passages import EDIT
from memctl.index.schema import CHAT
from memctl.index.scope import Scope
from memctl.projects import Projects
from memctl.records.times import stamp
from memctl.repository import UserCommit, UserRepository
from memctl.store import Store
from memctl.workspace.checkouts import find_checkout

_MOST_CHATS, _LONGEST_NAME = 3, 255
_LINE = r"(?s)(.+?):(\d{1,9})(?::\d+)?"  # Compilers add the column.
_HASH = r"[0-9a-f]{7,64}"


class CommitView(TypedDict):
    hash: str
    at: str
    subject: str


class Code(TypedDict):
    """A commit, a line or a file, and where it came from."""

    kind: Literal["commit", "line", "file"]
    path: str | None
    line: int | None
    commit: CommitView | None  # None for a file, and for a line that is older than every stored chat.
    chats: list[MakingChat]  # The surest first or, for a file, the latest. Empty if no chat had a part.
    more_chats: int


def trace(store: Store, wanted: str, scope: Scope) -> Code | None:
    """Read a text as a path, a path and a line, or a commit, and find its chats. None if it is none of these."""
    if not wanted or not wanted.isprintable() or any(len(part.encode()) > _LONGEST_NAME for part in wanted.split("/")):
        return None
    at_line = None if os.path.lexists(wanted) else re.fullmatch(_LINE, wanted)
    given = expanded(at_line[1] if at_line else wanted).absolute()
    # git tracks a link itself, and not what it leads to.
    folder = Path(os.path.realpath(given if given.is_dir() else given.parent))
    path, projects = folder if given.is_dir() else folder / given.name, Projects(store)
    if not (checkout := find_checkout(str(folder))):
        _explain_missing_repository(wanted, path, projects)
        return None
    own = Scope(projects.of_folder(checkout.top))
    if not scope.shows(own.project, CHAT):
        raise MemctlError(f"{readable(path)} belongs to another project.", fix="Ask from that project.")
    tracer = _Tracer(store, own, UserRepository(checkout.top))
    inside = path.relative_to(checkout.top).as_posix()
    if at_line:
        return tracer.line(inside, int(at_line[2]))
    return (None if os.path.lexists(path) else tracer.commit(wanted)) or tracer.file(inside)


def _explain_missing_repository(wanted: str, path: Path, projects: Projects) -> None:
    """Raise if a text that leads to no repository was meant as a path or a commit."""
    if (place := projects.place(str(path.parent))).main:
        cause = f"The repository that was at {readable(place.top)} has moved or is gone."
        raise MemctlError(cause, fix="Run this in its new place. `memctl search` finds its chats without it.")
    if os.path.lexists(path) or wanted.startswith(("/", "../", "~/")):
        raise MemctlError(f"{readable(path)} is outside any git repository.", fix="Name a file of a project.")
    if re.fullmatch(rf"{_HASH}|HEAD\S*|\S+:\d+", wanted):
        cause = f"No fact matches {shorten(wanted, 60)!r}, and this folder is in no git repository."
        raise MemctlError(cause, fix="To trace a commit or a line, run this in its repository.")


class _Tracer:
    """Traces the code of one repository."""

    def __init__(self, store: Store, scope: Scope, repository: UserRepository) -> None:
        self._index, self._scope, self._repository = store.index, scope, repository

    def commit(self, name: str) -> Code | None:
        if hash := self._repository.resolve([name]).get(name):
            return self._of_commit(hash)
        if not re.fullmatch(_HASH, name):
            return None
        # A recap may print a hash that has since been rebased away.
        if makers := [self._committer(one, name) for one in committers(self._index, self._scope, name)]:
            return _code("commit", makers)
        raise MemctlError(
            f"No fact matches {name!r}, and {readable(self._repository.top)} has no one commit of that name.",
            fix="Give more of the hash, or fetch the commit. A shallow clone needs `git fetch --unshallow`.",
        )

    def line(self, path: str, line: int) -> Code | None:
        if not (self._repository.top / path).is_file():
            return None
        with (self._repository.top / path).open("rb") as file:
            count = sum(1 for _ in file)
        if not 1 <= line <= count:
            raise MemctlError(f"{path} has {plural(count, 'line')}, and no line {line}.", fix="Correct the number.")
        # Nothing before the first chat can be a chat's, and a long history takes seconds to search.
        since = self._index.read(lambda reader: reader.first_time(self._scope))
        blame = self._repository.blame(path, line, since=since) if self._repository.has_committed(path) else None
        if blame and blame.is_older:
            return _code("line", [], path=path, line=line)
        if not blame or not blame.hash:
            fix = f"`memctl why {path}` shows the chats that changed the file."
            raise MemctlError(f"Line {line} of {path} is not committed yet.", fix=fix)
        code = self._of_commit(blame.hash, blame.path)
        code.update({"kind": "line", "path": path, "line": line})
        return code

    def file(self, path: str) -> Code | None:
        def is_meant(changed: str) -> bool:
            return path in (changed, ".") or changed.startswith(f"{path}/")

        edits = self._index.read(lambda reader: reader.acts(EDIT, self._scope, path.removeprefix(".")))
        found = (act for act in edits if any(is_meant(one.strip()) for one in act.text.split(",")) or "," in path)
        conversations = list(dict.fromkeys(act.conversation for act in found))
        makers: list[Maker] = []
        while conversations and len(makers) < _MOST_CHATS:
            turns = read_turns(self._index, conversations.pop(0), self._scope)
            if making := [place for place, turn in enumerate(turns) if any(map(is_meant, turn.changed))]:
                makers.append(Maker(turns, making, "certain", "it changed the file"))
        if makers:
            return _code("file", makers, path=path, more=len(conversations))
        if not os.path.lexists(self._repository.top / path):
            return None
        # A command may have written it, and then only its commit leads to the chat.
        since = self._index.read(lambda reader: reader.first_time(self._scope))
        is_committed = self._repository.has_committed(path)
        last = self._repository.log(["HEAD"], paths=[path], since=since, limit=1) if is_committed else []
        code = self._of_commit(last[0].hash, path) if last else _code("file", [])
        code.update({"kind": "file", "path": path})
        return code

    def _of_commit(self, hash: str, path: str = "") -> Code:
        commit = self._repository.commit(hash)
        if self._repository.is_cut_off(commit):
            if makers := [self._committer(one, hash) for one in committers(self._index, self._scope, hash) if not path]:
                return _code("commit", makers, commit=commit)
            raise MemctlError(
                f"This is a shallow clone, whose history stops at {hash[:9]}, so what that commit changed is unknown.",
                fix="Fetch the rest with `git fetch --unshallow`.",
            )
        return _code("commit", makers_of(self._index, self._scope, self._repository, commit, path), commit=commit)

    def _committer(self, conversation: str, hash: str) -> Maker:
        turns = read_turns(self._index, conversation, self._scope)
        made = [place for place, turn in enumerate(turns) for one in turn.commits if is_same_hash(one["hash"], hash)]
        return Maker(turns, made, "certain", "it ran the commit")


def _code(
    kind: Literal["commit", "line", "file"],
    makers: list[Maker],
    *,
    path: str | None = None,
    line: int | None = None,
    commit: UserCommit | None = None,
    more: int = 0,
) -> Code:
    return {
        "kind": kind,
        "path": path,
        "line": line,
        "commit": _commit(commit) if commit else None,
        "chats": [told(maker) for maker in makers[:_MOST_CHATS]],
        "more_chats": more + len(makers[_MOST_CHATS:]),
    }


def _commit(commit: UserCommit) -> CommitView:
    at = stamp(datetime.fromtimestamp(commit.time))
    return {"hash": commit.hash, "at": at, "subject": redact(clean(commit.subject))}
