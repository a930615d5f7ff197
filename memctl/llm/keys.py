"""API keys: from the environment, or for cron from a file that only the user can read."""

import os
import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memctl.base.text import clean, shorten
from memctl.llm.backend import Outage
from memctl.workspace.settings import config_folder

_SECRET_NAME = re.compile(r"KEY|TOKEN$|SECRET|PASSWORD")
_SHORTEST_SECRET = 8
_lending = threading.Lock()
_lent: set[str] = set()  # The names of the variables that were set from the file.
_calls: set[object] = set()


def keys_path() -> Path:
    """Name the file of keys."""
    return config_folder() / "keys.env"


def stored_keys() -> dict[str, str]:
    """Read the file of keys. Raises if other users can read it."""
    from dotenv import dotenv_values

    path = keys_path()
    if not path.exists():
        return {}
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise Outage(f"{path} is open to other users.", fix=f"Close it: chmod 600 {shlex.quote(str(path))}")
    try:
        values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise Outage(f"{path} cannot be read as UTF-8 text.", fix="Save it as lines of NAME=value.") from error
    return {name: value for name, value in values.items() if value}


def missing_keys() -> dict[str, str]:
    """The stored keys that the environment does not set itself."""
    return {name: value for name, value in stored_keys().items() if not os.environ.get(name)}


@contextmanager
def keys_in_environment() -> Iterator[None]:
    """Set the stored keys for as long as any thread is in a call, since litellm looks for them there."""
    call = object()
    with _lending:
        _lent.update(keys := missing_keys())
        os.environ.update(keys)
        _calls.add(call)
    try:
        yield
    finally:
        with _lending:
            _calls.remove(call)
            while _lent and not _calls:
                os.environ.pop(_lent.pop(), None)


def safe_to_show(message: str) -> str:
    """Make one short line of a provider's or a program's words, without any key that they echo."""
    from memctl.base.redaction import redact

    for name, value in (*os.environ.items(), *stored_keys().items()):
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            message = message.replace(value, f"${name}")
    return shorten(redact(clean(message)), 300)
