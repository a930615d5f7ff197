"""Taking what is forgotten out of the state files and logs in `.memctl/`, whichever part of memctl wrote them."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from memctl.commands.forget.purge import SCRATCH
from memctl.commands.forget.scrub import Scrubber
from memctl.commands.forget.secrets import UNPURGED
from memctl.workspace import files
from memctl.workspace.layout import INDEX, JOURNAL, LOCAL, Workspace

# The index and a purge's own files are discarded whole. What has been spent holds nothing that was said.
_LEFT_ALONE = (INDEX, JOURNAL, SCRATCH, UNPURGED, "spending")


def scrub_local_files(workspace: Workspace, scrubber: Scrubber) -> None:
    """Drop each line that holds what is forgotten, or is about a project that is. Hold the write lock."""
    secrets = scrubber.secrets

    def holds(text: str) -> bool:
        return scrubber.is_label(text) or bool(secrets and secrets.text(text) != text)

    def is_forgotten(value: Any) -> bool:
        project = value.get("project") if isinstance(value, dict) else None
        return (isinstance(project, str) and scrubber.is_project(project)) or any(map(holds, _texts(value)))

    shutil.rmtree(workspace.local(SCRATCH), ignore_errors=True)
    for name in workspace.files(LOCAL, suffix=""):
        if name.removeprefix(f"{LOCAL}/").startswith(_LEFT_ALONE):
            continue
        before = workspace.read(name)
        after = b"".join(_kept(line, is_forgotten) for line in before.splitlines(keepends=True))
        if before and not after:
            workspace.path(name).unlink(missing_ok=True)
        elif after != before:
            files.replace(workspace.path(name), after, workspace.local("stage"))


def _kept(line: bytes, is_forgotten: Callable[[Any], bool]) -> bytes:
    """Return what stays of a line. A whole file's table, which has no line end, loses only those entries."""
    value: Any = line.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        value = json.loads(value)
    if isinstance(value, dict) and not line.endswith(b"\n") and all(isinstance(one, str) for one in value.values()):
        kept = {key: one for key, one in value.items() if not is_forgotten({"key": key, "project": one})}
        return line if kept == value else json.dumps(kept).encode()
    return b"" if is_forgotten(value) else line


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
