"""The files outside the workspace in which `pack --into` keeps a block."""

from contextlib import suppress
from pathlib import Path

from memctl.base.paths import expanded
from memctl.workspace import local_state
from memctl.workspace.layout import Workspace
from memctl.workspace.settings import load_user_config

_RECORD = "shared-files.json"


def written_files(workspace: Workspace) -> dict[str, str]:
    """Map each file that this machine has written a block into to the block's project."""
    return local_state.load_table(workspace, _RECORD)


def note_written(workspace: Workspace, path: Path, project: str) -> None:
    """Record a file that has a block. The project is kept here, since anyone may edit the file."""
    local_state.save(workspace, _RECORD, written_files(workspace) | {str(path): project})


def shared_texts(workspace: Workspace) -> dict[str, str]:
    """Read the files that have had a block, or are listed under `pack_into`."""
    texts = {}
    for name in [*written_files(workspace), *load_user_config().pack_into]:
        with suppress(OSError):
            path = expanded(name).resolve()
            texts[str(path)] = path.read_text(encoding="utf-8", errors="replace")
    return texts
