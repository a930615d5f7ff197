"""Triggers: `(when: …)` and `(before: …)` at the end of a line, which say at what moment it is given.

A tool's hook imports this module, so it uses no library but `re`, and compiles its patterns on first use.
"""

import re

WHEN, BEFORE = "when", "before"
ANY_PATH = "*"  # The key of a glob that has no whole word.

_TRIGGER = r"(?i)\s*\((when|before):((?:[^()]|\([^()]*\))*)\)[.。]?\s*\Z"
_TERM = r"(?:[^,，{}]|\{[^{}]*\})+"
_LONGEST_ENDING = 2000  # Characters. No more of a line is searched for its triggers.
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", ",": "|", "}": ")"}


def split_triggers(line: str) -> tuple[str, dict[str, list[str]]]:
    """Split a line into what it says, and the terms of each kind of trigger at its end."""
    triggers: dict[str, list[str]] = {}
    while ":" in line and (found := re.compile(_TRIGGER).search(line, max(0, len(line) - _LONGEST_ENDING))):
        if not (terms := terms_in(found[2])) or not line[: found.start()].strip():
            break
        triggers[found[1].lower()] = terms + triggers.get(found[1].lower(), [])
        line = line[: found.start()]
    return line, triggers


def with_triggers(line: str, when: list[str], before: list[str]) -> str:
    """Add triggers to the end of a line, beside those that it has."""
    said, triggers = split_triggers(line)
    for kind, terms in ((WHEN, when), (BEFORE, before)):
        if every := list(dict.fromkeys([*triggers.get(kind, []), *terms])):
            said += f" ({kind}: {', '.join(every)})"
    return said


def terms_in(listing: str) -> list[str]:
    """Split a list of terms at its commas. Those in a glob's braces stay."""
    terms = (" ".join(term.split()).strip("`\"'“”") for term in re.findall(_TERM, listing))
    return [term for term in terms if term]


def is_triggered(term: str, text: str, paths: list[str]) -> bool:
    """Say whether a term's words are in a text, whole and in any case, or it names one of the paths."""
    term = term.casefold()
    # Scripts that are written without spaces have no edges of words.
    start, end = (r"(?<![^\W_])", r"(?![^\W_])") if _is_spaced(term) else ("", "")
    words = r"\s+".join(map(re.escape, term.split()))
    if re.search(start + words + end * term[-1].isalnum(), text.casefold()):
        return True
    return any(re.search(_path_pattern(term), path.casefold().replace("\\", "/")) for path in paths)


def key_of(term: str) -> str:
    """Choose a word that every match of a term has, by which it is looked up."""
    if not _is_spaced(term):
        return ANY_PATH
    literal = re.sub(r"[^\W_]*(?:\*\*/|[*?]|\{[^{}]*\})(?:(?<!/)[^\W_]*)?", " ", term.casefold())
    return max(keys_in(literal)[1:], key=len, default=ANY_PATH)


def keys_in(text: str) -> list[str]:
    """List the keys of the terms that may match a text or a path."""
    return [ANY_PATH, *dict.fromkeys(re.findall(r"[^\W_]+", text.casefold()))]


def _is_spaced(term: str) -> bool:
    return term.isascii() or not re.search("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]", term)


def _path_pattern(term: str) -> str:
    """Translate a path, a folder or a glob. It may start at any folder, and takes in all that is below it."""
    pieces = re.findall(r"\{[^{}]*\}|\*\*/|\*\*|.", term.replace("\\", "/").removeprefix("./").strip("/"))
    return f"(?:^|/){''.join(map(_piece_pattern, pieces))}(?:/|$)"


def _piece_pattern(piece: str) -> str:
    if len(piece) > 1 and piece[0] == "{":
        return "".join(_WILDCARDS.get(char) or re.escape(char) for char in piece)
    return _WILDCARDS[piece] if piece[0] in "*?" else re.escape(piece)
