"""Small state files under `.memctl/`, which stay on this machine.

Any of them may be missing, torn by a crash or left by another release, so whatever cannot be read counts as absent.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any, TypeVar

from memctl.base.type_check import has_type
from memctl.workspace.layout import Workspace

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Saved = TypeVar("Saved", bound="DataclassInstance")


def load(workspace: Workspace, name: str, shape: type[Saved]) -> Saved:
    """Read a JSON file into a dataclass whose fields all have defaults. A damaged file gives those defaults."""
    return _build(shape, _decode(_read(workspace, name))) or shape()


def save(workspace: Workspace, name: str, value: "DataclassInstance | dict[str, str]") -> None:
    """Replace a file in one step. Failing to is no error, since the workspace may be read-only."""
    path, draft = workspace.local(name), workspace.local(f"{name}.{os.urandom(4).hex()}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(value if isinstance(value, dict) else asdict(value)), encoding="utf-8")
        draft.replace(path)


def load_table(workspace: Workspace, name: str) -> dict[str, str]:
    """Read a file that maps text to text. A damaged one is empty."""
    table = _decode(_read(workspace, name))
    return dict(table) if has_type(table, dict[str, str]) else {}


def load_rows(workspace: Workspace, name: str, shape: type[Saved]) -> list[Saved]:
    """Read a JSON Lines file into dataclasses, leaving out the damaged lines."""
    rows = (_build(shape, _decode(line)) for line in _read(workspace, name).splitlines())
    return [row for row in rows if row is not None]


def append_rows(workspace: Workspace, name: str, rows: Iterable["DataclassInstance"]) -> None:
    """Add rows to a JSON Lines file in one write, so that processes need no lock. Raises OSError if it cannot."""
    path = workspace.local(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        end_of_torn_line = "" if file.read(1) in (b"", b"\n") else "\n"
        file.write((end_of_torn_line + "".join(json.dumps(asdict(row)) + "\n" for row in rows)).encode())


def remove(workspace: Workspace, name: str) -> None:
    """Delete a file, if it is there and can be deleted."""
    with suppress(OSError):
        workspace.local(name).unlink()


def _read(workspace: Workspace, name: str) -> bytes:
    try:
        return workspace.local(name).read_bytes()
    except OSError:
        return b""


def _decode(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _build(shape: type[Saved], saved: Any) -> Saved | None:
    """Make the dataclass from a JSON object. Keys that it does not know are ignored."""
    if not isinstance(saved, dict):
        return None
    given = [field for field in fields(shape) if field.name in saved]
    if not all(has_type(saved[field.name], field.type) for field in given):
        return None
    try:
        return shape(**{field.name: saved[field.name] for field in given})
    except TypeError:  # A field with no default is missing.
        return None
