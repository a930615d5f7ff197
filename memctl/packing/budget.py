"""The pack as it fills: it takes a passage only if the whole output then stays within every limit."""

from dataclasses import dataclass, field, replace
from operator import add, le, sub
from typing import NamedTuple

from memctl.index.passages import TEXT, Passage
from memctl.index.schema import CHAT, FACT, PROSE, RECAP, SKILL
from memctl.packing.costs import shortened, size
from memctl.packing.options import PackOptions, Priority
from memctl.packing.render import DIVIDER, LAYOUTS, SHOWN_AS_LEFT_OUT, PackItem, Piece, Text, framed
from memctl.records.ids import CONVERSATION
from memctl.records.times import instant

SMALLEST_CUT = 50  # An item is cut short only if more tokens than this remain.
_UNLIMITED = 1 << 60
_CUT_STEP, _SHORTEST_CUT = 0.9, 12
_LONGEST_ID_IN_TOKENS = "ma1a1a1a1"


class Size(NamedTuple):
    """An amount of text, by each of the three measures that can limit a pack."""

    tokens: int = 0
    chars: int = 0
    bytes: int = 0

    def plus(self, other: "Size") -> "Size":
        return Size(*map(add, self, other))

    def minus(self, other: "Size") -> "Size":
        return Size(*map(sub, self, other))

    def within(self, other: "Size") -> bool:
        return all(map(le, self, other))


def measure(*texts: Text) -> Size:
    """Add up the size of texts."""
    joined = "".join(text.text for text in texts)
    return Size(sum(text.tokens for text in texts), len(joined), size(joined))


@dataclass
class Placed:
    """A record that is in the pack, with those of its passages that are."""

    item: PackItem
    claim: Priority
    score: float | None
    tokens: int = 0
    passages: dict[int, Passage] = field(default_factory=dict)  # By part.

    def piece(self, part: int) -> Piece:
        return Piece(self.item, self.passages[part], self._joined(part - 1), self._joined(part))

    def pieces(self) -> list[Piece]:
        return [self.piece(part) for part in sorted(self.passages)]

    def _joined(self, part: int) -> bool:
        one, following = self.passages.get(part), self.passages.get(part + 1)
        return bool(one and following and not one.cut and following.part < following.parts)


class PackBudget:
    """The passages that are in a pack, and the room that is left."""

    def __init__(self, budget: int, options: PackOptions, *, mixes_projects: bool) -> None:
        self.budget, self.layout = budget, LAYOUTS[options.format](options, mixes_projects)
        chars, octets = (_UNLIMITED if limit is None else limit for limit in (options.max_chars, options.max_bytes))
        self.limit = Size(budget, chars, octets)
        self.room = self.limit.minus(
            measure(*self.layout.frame(budget, [_LONGEST_ID_IN_TOKENS] * SHOWN_AS_LEFT_OUT, 999_999))
        )
        self.placed: dict[str, Placed] = {}
        self._headings: set[tuple[str, ...]] = set()

    def has(self, passage: Passage) -> bool:
        """Say whether a passage is in the pack."""
        return passage.id in self.placed and passage.part in self.placed[passage.id].passages

    def add(self, item: PackItem, passage: Passage, claim: Priority, score: float | None, spare: Size) -> bool:
        """Take a passage if that leaves `spare` free."""
        room = self.room.minus(spare)
        if passage.tokens > room.tokens:
            return False
        placed = self.placed.get(passage.id) or Placed(item, claim, score)
        before = self._around(placed, passage.part)
        placed.passages[passage.part] = passage
        headings = self._new_headings(item, self._headings)
        cost = self._around(placed, passage.part).minus(before).plus(measure(*headings.values()))
        if not cost.within(room):
            del placed.passages[passage.part]
            return False
        self.placed[passage.id], self.room = placed, self.room.minus(cost)
        self._headings.update(headings)
        placed.tokens += cost.tokens
        return True

    def add_all(self, passages: list[tuple[PackItem, Passage]], claim: Priority, score: float | None) -> bool:
        """Take all of some passages, or none."""
        before = {key: replace(one, passages=dict(one.passages)) for key, one in self.placed.items()}
        room, headings = self.room, set(self._headings)
        if all(self.add(item, passage, claim, score, Size()) for item, passage in passages):
            return True
        self.placed, self.room, self._headings = before, room, headings
        return False

    def add_cut(self, item: PackItem, passage: Passage, claim: Priority, score: float | None, spare: Size) -> bool:
        """Take as much of a passage as fits, if that is enough to be of use."""
        length = len(passage.text)
        while min(self.room.minus(spare)) > SMALLEST_CUT and (length := int(length * _CUT_STEP)) > _SHORTEST_CUT:
            if self.add(item, shortened(passage, length), claim, score, spare):
                return True
        return False

    def render(self, left_out: list[str], count: int) -> Text:
        """Print the pack. `left_out` and `count` describe what did not fit."""
        written: set[tuple[str, ...]] = set()
        texts: list[Text] = []
        for placed in self.in_order():
            headings = self._new_headings(placed.item, written)
            written.update(headings)
            texts += [*headings.values(), *map(self.layout.piece, placed.pieces())]
        opening, closing = self.layout.frame(self.budget, left_out, count)
        whole = opening.text + self.layout.join("".join(text.text for text in texts)) + closing.text
        if self.placed:
            return Text(whole, measure(opening, *texts, closing).tokens)
        choices = map(framed, self.layout.when_empty(whole))
        return next((choice for choice in choices if measure(choice).within(self.limit)), Text("", 0))

    def in_order(self) -> list[Placed]:
        """Sort the items: what changes least first, so that a provider's prompt cache hits, then each day's chats."""
        positions = {key: _position(placed.item) for key, placed in self.placed.items()}
        starts: dict[tuple[object, ...], tuple[float, str]] = {}
        for found in positions.values():
            starts[found.heading, found.group] = min(found.start, starts.get((found.heading, found.group), found.start))

        def position(key: str) -> tuple[object, ...]:
            heading, group, _, place = positions[key]
            return heading, bool(group), starts[heading, group], place, key

        return [self.placed[key] for key in sorted(positions, key=position)]

    def _around(self, placed: Placed, part: int) -> Size:
        near = (other for other in (part - 1, part, part + 1) if other in placed.passages)
        return measure(*(self.layout.piece(placed.piece(other)) for other in near))

    def _new_headings(self, item: PackItem, written: set[tuple[str, ...]]) -> dict[tuple[str, ...], Text]:
        if not (headings := self.layout.headings(item)):
            return {}
        (title, heading), (group, subheading) = headings
        if (title,) not in written:
            return {(title,): heading, (title, group): Text("", 0) if subheading == DIVIDER else subheading}
        return {} if (title, group) in written else {(title, group): subheading}


class _Position(NamedTuple):
    heading: tuple[int, str]
    group: str  # A section or a conversation. Its items stay together, where the earliest of them would start.
    start: tuple[float, str]
    place: float


def _position(item: PackItem) -> _Position:
    first, row = item.first, item.row
    if row and row.kind in (FACT, PROSE, SKILL):
        heading = (0, row.file) if row.has_own_heading else (2 if row.kind == SKILL else 1, "")
        heading = (1, "later") if row.waits_for_trigger else heading
        section = item.section.text if item.section else ""
        return _Position(heading, section, (row.place, section), row.place)
    said = instant(first.at)
    if first.kind == RECAP:
        # The last chat, then the earlier ones, then the hints, which are no one chat's.
        heading = (3 if first.form == TEXT else 4, "") if first.id.startswith(CONVERSATION) else (5, "")
        return _Position(heading, "", (0, ""), first.key)
    if item.is_project_chat:
        group = f"{first.thread} {first.day}"
        return _Position((7, first.project or ""), group, (said, group), first.key)
    group = first.thread if first.kind == CHAT else ""
    return _Position((6, first.day), group, (said, group), first.key if group else said)
