"""Rewriting git's history without what was forgotten."""

import os
import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import groupby, takewhile

from memctl.base.errors import MemctlError
from memctl.commands.forget.scrub import Needle, Scrubber
from memctl.records.ids import new_change_id
from memctl.workspace.git import Repository
from memctl.workspace.git_locks import using_git
from memctl.workspace.git_rewrite import FileVersion, HistoryRewrite
from memctl.workspace.journal import as_text, is_redacted
from memctl.workspace.layout import SETTINGS, SKILLS, Workspace
from memctl.workspace.purges import TRAILER, purge_trailers

SCRATCH = "purge"  # In `.memctl/`: where the history is rewritten.


def check_purgeable(repository: Repository) -> None:
    """Raise if a purge would fail, or lose something of the user's."""
    repository.check_version()
    if repository.resolve("refs/stash"):
        raise MemctlError(
            f"{repository.root} has stashed changes, which a purge would lose.",
            fix=f"Apply or drop them first: {repository.command('stash', 'list')}",
        )


def purge(workspace: Workspace, repository: Repository, scrubber: Scrubber) -> None:
    """Rewrite and prune the history, with the write lock held. An interruption leaves it all old or all new."""
    scratch = workspace.local(SCRATCH)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        # A new folder each time, since on Windows a killed purge's git may still be at work in the last.
        history = HistoryRewrite(repository, scratch / os.urandom(4).hex())
        contents = _scrubbed_versions(repository, history.file_versions(), scrubber)
        message = f"forget: purged the history\n\n{purge_trailers({new_change_id()})}"
        with using_git(workspace):
            history.finish(contents, partial(_reworded, scrubber.needle), message)
            repository.stage_head(list(repository.tree("HEAD")))
            repository.prune()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _scrubbed_versions(
    repository: Repository, versions: list[FileVersion], scrubber: Scrubber
) -> Iterator[tuple[FileVersion, bytes]]:
    """Yield the versions that hold something forgotten, each with its new content."""
    for path, of_path in groupby(sorted(versions, key=lambda version: version.path), lambda version: version.path):
        if path.endswith(".jsonl"):
            yield from _scrubbed_records(repository, of_path, scrubber)
        elif path.endswith(".md") or path.startswith(f"{SKILLS}/") or path == SETTINGS:
            for version in of_path:
                before = repository.content(version.blob)
                is_text = path == SETTINGS or is_redacted(path, before)
                if is_text and (after := scrubber.file(path, before)) != before:
                    yield version, after or b""


def _scrubbed_records(
    repository: Repository, versions: Iterable[FileVersion], scrubber: Scrubber
) -> Iterator[tuple[FileVersion, bytes]]:
    """Scrub a record file's versions, newest first.

    Such a file mostly grows at its end. So each line is judged once, and a version that is the start of a later and
    clean one is known by its hash, without being read.
    """
    clean = b""
    judged: dict[bytes, bytes] = {}
    for version in versions:
        if version.size <= len(clean) and version.blob.holds(clean[: version.size]):
            continue
        lines = list(BytesIO(repository.content(version.blob)))
        for line in set(lines).difference(judged):
            judged[line] = scrubber.file(version.path, line) or b""
        untouched = list(takewhile(lambda line: judged[line] == line, lines))
        clean = b"".join(untouched)
        if len(untouched) < len(lines):
            yield version, b"".join(map(judged.__getitem__, lines))


def _reworded(needle: Needle, message: bytes) -> bytes:
    """Drop the lines of a commit's message that hold the text. Ours have none, but other programs commit here too."""
    lines = message.split(b"\n")
    return b"\n".join(line for line in lines if line.startswith(TRAILER.encode()) or not needle.is_in(as_text(line)))
