"""The journal: a change as steps that are safe to repeat, written down before the first is taken.

Steps are appends and line edits, worked out from the files as they are when the step runs. So finishing an
interrupted journal spares whatever was edited since.
"""

import json
import os
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, assert_never

from filelock import FileLock

from memctl.base.errors import MemctlError
from memctl.base.redaction import redact
from memctl.records.facts import DOCUMENTS
from memctl.workspace import files, history, markdown
from memctl.workspace.git import MEMCTL, Repository
from memctl.workspace.git_locks import clear_locks
from memctl.workspace.layout import CURSOR, DREAM_CURSOR, HISTORY, INDEX_LOCK, JOURNAL, SKILLS, UNTRACKED, Workspace
from memctl.workspace.legacy import LEGACY
from memctl.workspace.merging import merge_text
from memctl.workspace.snapshot import read_document

_FLUSHES_AT_ONCE = 8


class Append(TypedDict):
    """Add the lines that a file lacks."""

    do: Literal["append"]
    path: str
    text: str


class Drop(TypedDict):
    """Take lines out of a record file. They are named by their hashes."""

    do: Literal["drop"]
    path: str
    hashes: list[str]
    mended: NotRequired[dict[str, str]]  # The lines that take the place of one.


class Delete(TypedDict):
    """Delete a file, unless it has changed from `before`."""

    do: Literal["delete"]
    path: str
    before: str | None


class Rename(TypedDict):
    """Move a file."""

    do: Literal["rename"]
    path: str
    to: str


class UpdateHistory(TypedDict):
    """Bring history.jsonl and its cursors up to date."""

    do: Literal["history"]
    path: str
    update: history.HistoryUpdate


class Adopt(TypedDict):
    """Commit a file as it stands."""

    do: Literal["adopt"]
    path: str


class DiscardIndex(TypedDict):
    """Delete the index, whose free pages may hold forgotten words."""

    do: Literal["discard index"]
    path: str


class RewriteFile(TypedDict):
    """Replace a file's text, keeping whatever was edited since it was `before`."""

    do: Literal["rewrite"]
    path: str
    before: str | None
    text: str
    executable: NotRequired[bool]


class Edit(TypedDict):
    """Remove and add a document's list items."""

    do: Literal["edit"]
    path: str
    remove: list[str]
    add: list[markdown.Addition]


JournalStep = Append | Drop | Delete | Rename | UpdateHistory | Adopt | DiscardIndex | RewriteFile | Edit


class Journal(TypedDict):
    change: str
    message: str
    by_user: bool
    merged: str | None
    steps: list[JournalStep]


def as_text(content: bytes) -> str:
    """Decode any bytes in a way that JSON can carry, and that `as_bytes` reverses."""
    return content.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    """Reverse `as_text`."""
    return text.encode(errors="surrogateescape")


def line_hash(line: bytes) -> str:
    """Hash a line, so that a journal can name it without holding its text."""
    return sha256(line).hexdigest()


def run(workspace: Workspace, repository: Repository, journal: Journal) -> None:
    """Write a journal, take its steps, commit, and delete it."""
    for number, step in enumerate(journal["steps"]):
        if step["do"] in ("rewrite", "edit"):
            token = _token(workspace, step, number)
            token.parent.mkdir(parents=True, exist_ok=True)
            token.touch()
    files.replace(workspace.local(JOURNAL), json.dumps(journal).encode(), workspace.local("stage"))
    _finish(workspace, repository, journal, is_committed=False)


def recover(workspace: Workspace, repository: Repository) -> bool:
    """Finish the change that an earlier process began, if there is one."""
    path = workspace.local(JOURNAL)
    if not path.exists():
        return False
    clear_locks(repository, path.stat().st_mtime)
    repository.check_writable()
    try:
        journal = json.loads(path.read_bytes())
        if repository.tree("HEAD", f"{path.parent.name}/{JOURNAL}"):
            raise ValueError("it came with the repository")
        is_committed = journal["change"] in repository.messages("HEAD", 5)
        is_merged = bool(journal["merged"]) and repository.is_ancestor(journal["merged"], "HEAD")
        _finish(workspace, repository, journal, is_committed=is_committed or is_merged)
    except (ValueError, KeyError, TypeError, AssertionError) as error:
        raise MemctlError(f"{path} is not a journal that memctl wrote here: {error}.", fix="Delete it.") from error
    return True


def is_redacted(name: str, content: bytes) -> bool:
    """Say whether a file is text that people write, which is committed without its secrets and private spans."""
    return name.endswith(".md") or (name.startswith(f"{SKILLS}/") and b"\0" not in content)


def content_to_commit(workspace: Workspace, name: str) -> bytes | None:
    """Read a file for a commit. A secret that the user typed stays in the file, but never enters a commit."""
    if not workspace.path(name).is_file():
        return None
    content = workspace.read(name)
    return as_bytes(redact(as_text(content))) if is_redacted(name, content) else content


def last_committed(repository: Repository, name: str) -> str:
    """Read the text that stands in for a document that is found blank or missing."""
    return repository.committed(name).decode(errors="replace")


def _finish(workspace: Workspace, repository: Repository, journal: Journal, *, is_committed: bool) -> None:
    for number, step in enumerate(journal["steps"]):
        _take(workspace, repository, step, number)
    paths = list(dict.fromkeys(_paths(journal)))
    appended = [workspace.path(step["path"]) for step in journal["steps"] if step["do"] in ("append", "history")]
    os.utime(workspace.local(JOURNAL))
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:  # The disk and git work side by side.
        flushed = pool.map(files.flush_to_disk, appended)
        if not is_committed:
            _commit(workspace, repository, journal, paths)
        repository.stage_head(paths)
        list(flushed)
    workspace.local(JOURNAL).unlink()


def _take(workspace: Workspace, repository: Repository, step: JournalStep, number: int) -> None:
    match step["do"]:
        case "append":
            files.append(workspace.path(step["path"]), as_bytes(step["text"]))
        case "drop":
            _drop(workspace, step)
        case "delete":
            _delete(workspace, step)
        case "rename":
            if (path := workspace.path(step["path"])).exists():
                path.rename(workspace.path(step["to"]))
        case "history":
            history.update(workspace, step["update"])
        case "discard index":
            with FileLock(workspace.local(INDEX_LOCK)):
                workspace.delete_index()
        case "rewrite" | "edit":
            _take_once(workspace, repository, step, _token(workspace, step, number))
        case "adopt":
            pass
        case _:
            assert_never(step)


def _take_once(workspace: Workspace, repository: Repository, step: RewriteFile | Edit, token: Path) -> None:
    """Take a step that is not safe to repeat. Its token becomes the file, so one rename also marks it as taken."""
    target = workspace.path(step["path"])
    while token.exists():
        seen = workspace.read(step["path"])
        files.prepare(target, _new_content(workspace, repository, step), token)
        if step.get("executable"):
            token.chmod(token.stat().st_mode | stat.S_IXUSR)
        if workspace.read(step["path"]) == seen:  # Else an editor saved it just now.
            token.replace(target)


def _commit(workspace: Workspace, repository: Repository, journal: Journal, paths: list[str]) -> None:
    merged, author = journal["merged"], repository.user() if journal["by_user"] else MEMCTL
    contents = ((path, content_to_commit(workspace, path)) for path in paths)
    before = repository.commit(contents, journal["message"], author, merged)
    # With nothing of our own to add, adopt their commit, or two machines would merge each other's merges for ever.
    nothing_added = merged and repository.changed_paths(merged, "HEAD") == []
    if merged and nothing_added and (not before or repository.is_ancestor(before, merged)):
        repository.set_ref("HEAD", merged)


def _paths(journal: Journal) -> Iterator[str]:
    for step in journal["steps"]:
        if step["do"] == "history":
            yield from (HISTORY, CURSOR, DREAM_CURSOR)
        elif not step["path"].startswith((*(f"{folder}/" for folder in UNTRACKED), f"{LEGACY}.bak")):
            yield step["path"]


def _token(workspace: Workspace, step: JournalStep, number: int) -> Path:
    return files.staging_path(workspace, step["path"], f"step-{number}")


def _drop(workspace: Workspace, step: Drop) -> None:
    before = workspace.read(step["path"])
    replacements = dict.fromkeys(step["hashes"], "") | step.get("mended", {})
    lines = [line for line in before.removeprefix(markdown.BOM.encode()).split(b"\n") if line.strip()]
    after = (
        as_bytes(replacements[key]) if (key := line_hash(line)) in replacements else line + b"\n" for line in lines
    )
    history.rewrite(workspace, step["path"], before, b"".join(after))


def _delete(workspace: Workspace, step: Delete) -> None:
    path = workspace.path(step["path"])
    if path.exists() and (step["before"] is None or path.read_bytes() == as_bytes(step["before"])):
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()


def current_content(workspace: Workspace, repository: Repository, name: str) -> bytes:
    """Read a file. A document that is blank or missing reads as it was last committed."""
    if name in DOCUMENTS:
        return (read_document(workspace, name) or last_committed(repository, name)).encode()
    return workspace.read(name)


def _new_content(workspace: Workspace, repository: Repository, step: RewriteFile | Edit) -> bytes:
    if step["do"] == "edit":
        text = current_content(workspace, repository, step["path"]).decode()
        return markdown.edit(text, step["remove"], step["add"]).encode()
    if step["before"] is None:
        return as_bytes(step["text"])
    ours = current_content(workspace, repository, step["path"])
    return merge_text(ours, as_bytes(step["before"]), as_bytes(step["text"]))
