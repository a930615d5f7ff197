"""Taking values out of JSON that may have any shape. One of the wrong type counts as missing."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

Json = dict[str, Any]


def string(value: object) -> str:
    """Read a JSON value as text. One of another type is empty."""
    return value if isinstance(value, str) else ""


def integer(value: object) -> int | None:
    """Read a JSON value as a whole number. One of another type is None."""
    return value if isinstance(value, int) else None


def mapping(value: object) -> Json:
    """Read a JSON value as an object. One of another type is empty."""
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """Read a JSON value as a list. One of another type is empty."""
    return value if isinstance(value, list) else []


def mappings(value: object) -> list[Json]:
    """Pick the objects out of a JSON list."""
    return [item for item in items(value) if isinstance(item, dict)]


def parsed(text: str) -> Json:
    """Decode a JSON object that a log holds as a string."""
    try:
        return mapping(json.loads(text)) if text.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def first(record: Json, *keys: str) -> Any:
    """Look up the first of these keys that has a value."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def branch(parents: Mapping[str, str], leaf: str) -> list[str]:
    """The ids from the root of a tree down to a leaf. The other branches were abandoned."""
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def sessions(records: Iterable[Json], is_header: Callable[[Json], bool]) -> Iterator[tuple[Json, Iterator[Json]]]:
    """Group records under their headers, since logs get joined with `cat`. A lost header is an empty one."""
    header: Json = {}

    def current(record: Json) -> tuple[int, Json]:
        nonlocal header
        header = record if is_header(record) else header
        return id(header), header

    for (_, found), group in groupby(records, current):
        yield found, group
