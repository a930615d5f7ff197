"""Checking a value from JSON or TOML against a type. A library for this would add a tenth to every hook's time."""

from types import UnionType
from typing import Any, Literal, get_args, get_origin


def has_type(value: Any, kind: Any) -> bool:
    """Check a value against a type made of str, int, float, bool, None, list, dict, `Literal` and `|`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(has_type(value, one) for one in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(has_type(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(has_type(item, arguments[1]) for item in value.values())
    return type(value) is kind or (kind is float and type(value) is int)
