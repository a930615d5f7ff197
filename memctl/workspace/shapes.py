"""Checking that a line of JSON has the shape of its record. msgspec does it, from the records' own TypedDicts.

A newer release may add keys, ops and roles. So unknown keys pass, and a `Literal` stands for any text.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

import msgspec

from memctl.records.events import Event
from memctl.records.types import Entry, Message
from memctl.workspace.layout import ARCHIVE, HISTORY, LEDGER, TRANSCRIPTS

_ON_EVERY_EVENT = frozenset({"id", "at", "change", "op", "target", "by"})


class _Row(TypedDict):
    """What nanobot accepts as a row of history.jsonl."""

    cursor: Annotated[int, msgspec.Meta(ge=0)]
    timestamp: str
    content: str
    session_key: NotRequired[str | None]


def check_for(path: str) -> Callable[[Any], bool]:
    """Choose the check for the lines of a file."""
    return next(check for folder, check in _CHECKS.items() if path.startswith(folder))


def _is_message(value: Any) -> bool:
    return _is_tombstone(value) or (_fits(value, _open(Message)) and _is_time(value["at"]))


def _is_entry(value: Any) -> bool:
    return _is_tombstone(value) or (_fits(value, _open(Entry)) and _is_time(value["at"]))


def _is_event(value: Any) -> bool:
    if _is_tombstone(value):
        return "op" not in value
    if not _fits(value, _open(Event)) or not value.keys() >= _ON_EVERY_EVENT:
        return False
    return _is_time(value["at"]) and all(map(_can_be_applied, [value, *value.get("held", [])]))


def _can_be_applied(event: dict[str, Any]) -> bool:
    needed = {"op", "target", "file", "text"} if event.get("op") == "add" else {"op", "target"}
    return event.keys() >= needed and ("said" not in event or _is_time(event["said"]))


def _is_tombstone(value: Any) -> bool:
    return isinstance(value, dict) and value.get("erased") is True and isinstance(value.get("id"), str)


def _is_time(at: str) -> bool:
    try:
        return at[4:5] == "-" and datetime.fromisoformat(at).tzinfo is not None
    except ValueError:
        return False


def _fits(value: Any, shape: Any) -> bool:
    try:
        msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError):  # The second is for a key with half a surrogate pair.
        return False
    return True


@cache
def _open(hint: Any, within: tuple[Any, ...] = ()) -> Any:
    """Turn a TypedDict into a Struct in which each `Literal` is `str`. An event may hold events, but no deeper."""
    if get_origin(hint) is Literal:
        return str
    if get_origin(hint) is list:
        return list[_open(get_args(hint)[0], within)]  # type: ignore[misc]
    if not is_typeddict(hint):
        return hint
    if within.count(hint) > 1:
        return None
    fields = [
        (key, _open(kind, (*within, hint)), msgspec.NODEFAULT if key in hint.__required_keys__ else None)
        for key, kind in get_type_hints(hint).items()
    ]
    return msgspec.defstruct(hint.__name__, fields, kw_only=True, gc=False)


_CHECKS: dict[str, Callable[[Any], bool]] = {
    TRANSCRIPTS: _is_message,
    ARCHIVE: _is_entry,
    LEDGER: _is_event,
    HISTORY: lambda value: _fits(value, _Row),
}
