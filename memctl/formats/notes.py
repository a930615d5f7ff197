"""Plain text or Markdown that the user wrote: each paragraph is one message."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.base.redaction import redact
from memctl.formats.chat import Chat, RawMessage, Source
from memctl.language.markup import outside_fences, split_front_matter
from memctl.language.timestamps import WRITTEN_DATE

_HEADING = re.compile(r"#{1,6} ")
_RULE = re.compile(r"[-*_= ]*")
# "Plans for 2027-01-01" was not written on that day.
_ANOTHER_DAY = re.compile(r"\b(?:for|by|until|till|before|after|since|due|deadline|to|born):? \Z", re.I)
# "Ticket 20190412" and "Driver 10.1.2023" are not days.
_MAY_BE_A_NUMBER, _WORD_BEFORE = re.compile(r"[\d.]+"), re.compile(r"\w(?<!day) \Z", re.I)
_AHEAD = timedelta(days=2)


class _Heading(NamedTuple):
    line: str
    time: datetime | None


def recognises(text: str) -> bool:
    """Accept any text, since this format is tried last."""
    return True


def read(text: str, source: Source) -> Iterator[Chat]:
    """Yield the note as one chat, whose title is that of its front matter, its first heading or its file."""
    source.warn_of_open_span(text, "note")
    text = redact(text)  # Whole, since a key or a private span may run over several paragraphs.
    front = split_front_matter(text)
    fields = front.fields()
    dated = fields.get("date") or fields.get("created", "")
    written = date_in(dated, source) or date_in(source.path.stem if source.path else "", source)
    turns = [RawMessage("system", front.header, written)] if front.header else []  # Searchable, and nobody's speech.
    above: dict[int, _Heading] = {}
    for paragraph in _paragraphs(front.body.split("\n")):
        for line in takewhile(_HEADING.match, paragraph):
            level = line.index(" ")
            above = {higher: heading for higher, heading in above.items() if higher < level}
            above[level] = _Heading(line, date_in(line, source))
        # A journal has its dates in its headings.
        time = next((heading.time for heading in reversed(above.values()) if heading.time), written)
        place = [*(heading.line for heading in above.values()), str(written.date()) if written else ""]
        turns.append(RawMessage("user", "\n".join(paragraph), time, part="\n".join(place)))
    title = fields.get("title") or heading_in(front.body.lstrip().partition("\n")[0], "#")
    yield Chat(turns, is_notes=True, title=title or (source.path.stem if source.path else ""))


def heading_in(text: str, marks: str = "#{1,6}") -> str:
    """Return the words of the first heading, if there is one."""
    found = re.search(rf"^{marks} (.*)", text, re.M)
    return found[1].strip() if found else ""


def date_in(title: str, source: Source) -> datetime | None:
    """Find the day on which a text was written, in its title or its file's name."""
    found = WRITTEN_DATE.search(title, 0, 200)
    if not found or _ANOTHER_DAY.search(title, 0, found.start()):
        return None
    if _MAY_BE_A_NUMBER.fullmatch(found[0]) and _WORD_BEFORE.search(title, 0, found.start()):
        return None
    try:
        time = source.time(found[0].replace("_", "-"))
    except MemctlError:
        source.warn_once("either the day or the month may be first in", found[0], "It is ignored; write YYYY-MM-DD.")
        return None
    return time if time and time < datetime.now() + _AHEAD else None


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    """A heading opens a paragraph, and stays with the text under it."""
    outside = set(outside_fences(lines))
    paragraph: list[str] = []
    for number, line in enumerate(lines):
        is_break = number in outside and _RULE.fullmatch(line.strip())
        is_heading = number in outside and _HEADING.match(line)
        if (is_break or is_heading) and paragraph and not _HEADING.match(paragraph[-1]):
            yield paragraph
            paragraph = []
        if not is_break:
            paragraph.append(line.rstrip())
    if paragraph:
        yield paragraph
