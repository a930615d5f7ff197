"""Finding the parts of Markdown that are not prose: code fences and front matter."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

# The patterns are compiled on first use, since the per-prompt hook imports this module.
_BLOCK = r"(?s)(?:\A|\n)[ \t]*(`{3,}|~{3,})[^\n`]*\n.*?(?:\n[ \t]*\1[`~]*(?=\s|\Z)|\Z)"
_ANY_FENCED = r"(?s)(```|~~~).*?(?:\1|\Z)"
_YAML_KEY = r"[\w-]+:"
_YAML_ENTRY = r"(?m)^[\w-]+:.*(?:\n(?![\w-]+:).*)*"
_MOST_HEADER_LINES = 100  # Further down, a `---` is more likely a rule.
_FENCES = ("```", "~~~")


class FrontMatter(NamedTuple):
    """A document, divided. `header` is the text between the two `---` lines, and empty if there are none."""

    header: str
    body: str

    def fields(self) -> dict[str, str]:
        """Read the header's keys, in lower case and at any depth. A list's items are joined with commas.

        Each entry is read by itself, and as written where it is not YAML: Cursor leaves its globs unquoted.
        """
        found: dict[str, str] = {}
        mappings = [_yaml_entry(entry) for entry in re.findall(_YAML_ENTRY, self.header)]
        for mapping in islice(mappings, _MOST_HEADER_LINES):  # An alias can make a mapping hold itself.
            for key, value in mapping.items():
                if isinstance(value, dict):
                    mappings.append(value)
                else:
                    items = value if isinstance(value, list) else [value]
                    found.setdefault(key.lower(), ", ".join(item.strip() for item in items if isinstance(item, str)))
        return found


def is_fence(line: str) -> bool:
    """Whether the line opens or closes a code block. One that does both is inline code."""
    return line.lstrip().startswith(_FENCES) and line.count("```") < 2


def code_blocks(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each fenced block, with the line break before it. An unclosed one runs to the end."""
    if _has_fence(text):
        yield from (block.span() for block in re.finditer(_BLOCK, text))


def without_code(text: str, gap: str = "\n") -> str:
    """Remove fenced code, also where a fence opens in mid-line, as people type it in chats, or is never closed."""
    return re.sub(_ANY_FENCED, gap, text) if _has_fence(text) else text


def outside_fences(lines: Sequence[str]) -> list[int]:
    """List the numbers of the lines that are not in a code block. A fence that is never closed opens none."""
    outside: list[int] = []
    inside: list[int] = []
    for number, line in enumerate(lines):
        if inside and is_fence(line) and not line.strip().strip("`~"):
            inside = []
        elif inside or is_fence(line):
            inside.append(number)
        else:
            outside.append(number)
    return outside + inside


def front_matter_length(lines: Sequence[str]) -> int:
    """Count the lines up to the end of the YAML front matter, or return 0 if there is none.

    Its first line that is not blank or a comment must be a key, since `---` also draws a rule above ordinary text.
    """
    filled = ((number, text) for number, line in enumerate(lines) if (text := line.lstrip("\ufeff").rstrip()))
    if next(filled, (0, ""))[1].lstrip() != "---":
        return 0
    first = next((text for _, text in filled if not text.startswith("#")), "")
    if not re.match(_YAML_KEY, first):
        return 0
    return next((number + 1 for number, text in islice(filled, _MOST_HEADER_LINES) if text == "---"), 0)


def split_front_matter(text: str) -> FrontMatter:
    """Divide a document into its YAML front matter and the rest."""
    lines = text.split("\n")
    length = front_matter_length(lines)
    if not length:
        return FrontMatter("", text)
    opening = next(number for number, line in enumerate(lines) if "---" in line)
    return FrontMatter("".join(f"{line}\n" for line in lines[opening + 1 : length - 1]), "\n".join(lines[length:]))


def _yaml_entry(entry: str) -> dict[str, object]:
    import yaml

    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(read := yaml.load(entry, yaml.BaseLoader), dict):
            return read
    key, _, written = entry.partition(":")
    return {key: " ".join(written.split())}


def _has_fence(text: str) -> bool:
    return "```" in text or "~~~" in text
