"""Plain text or Markdown that the user wrote: each paragraph is one message."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from memctl.formats.chat import Chat, Source, Turn
from memctl.formats.dates import parse_time

_HEADING = re.compile(r"#{1,6} ")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_RULE = re.compile(r"[-*_= ]*")
_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)(?:[ T]\d\d:\d\d)?")
_FRONT_MATTER_DATE = re.compile(r"---\n(?:[^\n]*\n){0,20}?(?:date|created):([^\n]*)")


def recognises(text: str) -> bool:
    return True


def read(text: str, source: Source) -> Iterator[Chat]:
    dated = _FRONT_MATTER_DATE.match(text)
    time = date_in(dated[1] if dated else "") or date_in(source.path.name if source.path else "")
    turns = []
    above: dict[int, str] = {}  # The headings that a paragraph stands under, by level.
    for paragraph in _paragraphs(text.split("\n")):
        for heading in takewhile(_HEADING.match, paragraph):
            level = heading.index(" ")
            above = {higher: title for higher, title in above.items() if higher < level} | {level: heading}
        # A journal has its dates in its headings.
        for heading in filter(_HEADING.match, paragraph):
            time = date_in(heading.lstrip("# ")[:16]) or time
        place = [*above.values(), str(time.date()) if time else ""]
        turns.append(Turn("user", "\n".join(paragraph), time, part="\n".join(place)))
    yield Chat(turns, is_notes=True)


def date_in(text: str) -> datetime | None:
    found = _DATE.search(text)
    try:
        return parse_time(found and found[0])
    except ValueError:
        return None


def outside_fences(lines: list[str]) -> list[int]:
    """The numbers of the lines that are not inside a code block. A fence that is never closed opens none."""
    outside: list[int] = []
    inside: list[int] = []
    for number, line in enumerate(lines):
        is_fence = _FENCE.match(line) and line.count("```") < 2
        if is_fence and inside and not line.strip().strip("`~"):
            inside = []
        else:
            (inside if is_fence or inside else outside).append(number)
    return outside + inside


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    """A heading stays with the paragraph under it."""
    breaks = {number for number in outside_fences(lines) if _RULE.fullmatch(lines[number].strip())}
    paragraph: list[str] = []
    for number, line in enumerate(lines):
        if number not in breaks:
            paragraph.append(line.rstrip())
        elif paragraph and not _HEADING.match(paragraph[-1]):
            yield paragraph
            paragraph = []
    if paragraph:
        yield paragraph
