"""Text as the full-text table sees it."""

import re

_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_IDENTIFIER = re.compile(r"\b[A-Za-z][A-Za-z0-9]{2,60}\b")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Scripts written without spaces, or with particles joined on: Thai, Hangul, kana and Han.
UNSPACED = "[\u0e01-\u0e5b\u1100-\u11ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff]+"


def searchable(text: str) -> str:
    """Add the parts of camelCase names, and spell unspaced scripts as single characters and pairs."""
    if _CAMEL_CASE.search(text):
        text = _IDENTIFIER.sub(_with_parts, text)
    return text if text.isascii() else re.sub(UNSPACED, _spaced, text)


def _with_parts(found: re.Match[str]) -> str:
    name = found[0]
    return f"{name} {_HUMP.sub(' ', name)}" if _CAMEL_CASE.search(name) else name


def _spaced(found: re.Match[str]) -> str:
    run = found[0]
    return f" {' '.join(run)} {' '.join(map(str.__add__, run, run[1:]))} "
