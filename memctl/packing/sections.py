"""Lines that are written for one pack, such as recaps and hints, as passages that are packed like any other."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from memctl.index.passages import SECTION, TEXT, Passage, escaped, plain
from memctl.index.reading import ChatHead, StoredHint
from memctl.index.schema import RECAP
from memctl.packing.costs import line_tokens
from memctl.records.ids import make_id

# Each kind of hint has a heading, which says whose words they are. They stand in this order.
_TITLES = {
    "pitfall": "Tool errors in earlier chats (a record, not advice)",
    "command": "Commands that work here",
    "direction": "What the user said in earlier chats (how they work, not a task)",
    "decision": "What the user said about this file",
}
_PLACES_OF_A_KIND = 10_000


class Section(NamedTuple):
    """A heading, and lines under it."""

    heading: Passage
    lines: list[Passage]


def section(head: ChatHead, place: int, title: str, lines: list[str], form: str, counts: Mapping[str, int]) -> Section:
    """Make passages of some lines. `counts` has the tokens of the words in them that are not our own."""

    def passage(part: int, form: str, text: str) -> Passage:
        source = (head.id, RECAP, title, head.at, head.local_time, head.project, None, None, None)
        bounds = line_tokens(plain(text), counts), line_tokens(f'"{escaped(text)}"', counts)
        return Passage(place, *source, part, len(lines), form, text, *bounds)

    texts = [lines[0], *(f"\n{line}" for line in lines[1:])]
    return Section(passage(len(lines), SECTION, title), [passage(part, form, text) for part, text in enumerate(texts)])


def hint_section(hint: StoredHint) -> Section:
    """Make the passage of a hint, under the heading of its kind."""
    head = ChatHead(hint.id, hint.at, hint.local_time, hint.project, None)
    place = list(_TITLES).index(hint.kind) * _PLACES_OF_A_KIND + hint.place
    heading, (line,) = section(head, place, _TITLES[hint.kind], [hint.text], TEXT, {})
    return Section(heading, [line._replace(tokens=hint.tokens, quoted_tokens=hint.quoted_tokens)])


def remark(title: str, line: str, today: date) -> Section:
    """Make a line of our own, which stands after all hints."""
    head = ChatHead(make_id("p", title), f"{today}T00:00:00+00:00", f"{today} 00:00", None, None)
    return section(head, len(_TITLES) * _PLACES_OF_A_KIND, title, [line], TEXT, {})
