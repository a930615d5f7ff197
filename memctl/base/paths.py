"""File paths as people write them."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path


def readable(path: str | Path) -> str:
    """Write a path with the home folder as ~."""
    text, home = str(path), str(Path.home())
    return "~" + text[len(home) :] if text.startswith(home + os.sep) else text


def expanded(path: str | os.PathLike[str]) -> Path:
    """Read a path that may start with ~."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on a name such as ~notes.md.


def hyphenated(folder: str) -> str:
    """Write a path as Claude Code names its own folder for it."""
    return re.sub(r"[^A-Za-z0-9]", "-", folder)


def close_to_others(folder: Path) -> None:
    """Let only its owner into a folder. One that is missing, or someone else's, is left as it is."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
            folder.chmod(mode & ~0o077)
