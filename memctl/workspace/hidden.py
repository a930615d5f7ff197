"""Hidden text: the secrets and <private> spans that a user's file holds and its commits do not.

Such text exists on one machine only. So files are merged in their redacted form, and it is put back afterwards.
"""

import re
from collections import Counter, defaultdict
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from memctl.base.redaction import MARK, redact
from memctl.workspace.markdown import split_lines

_TOKEN = re.compile(rf"{re.escape(MARK)}|\w+|.", re.S)
_LONGEST_EDITED_LINE = 5000  # Comparing two lines takes time that grows with the square of their length.
_MOST_CANDIDATES = 50


class Redacted(NamedTuple):
    """A text as it is committed, and what that leaves out."""

    lines: list[str]  # Without their ends.
    ends: list[str]
    originals: dict[int, str]  # By line number, for the lines that hide something. One may hide many lines.

    def text(self, originals: dict[int, str]) -> str:
        """Join the lines, with these in place of their redacted forms."""
        return "".join(originals.get(number, line) + self.ends[number] for number, line in enumerate(self.lines))


def split(text: str) -> Redacted:
    """Redact a text, and pair each line of the result with the lines that it was made from."""
    raw, shown = _lines(text), _lines(redact(text))
    found, start = Redacted([], [], {}), 0
    for number, line in enumerate(shown):
        end = len(raw) if number == len(shown) - 1 else _end_of_source(raw, start, shown, number)
        source = "".join(raw[start:end])
        original = source.rstrip("\r\n") if line.endswith(("\r", "\n")) else source
        found.lines.append(line.rstrip("\r\n"))
        found.ends.append(source[len(original) :])
        if original != found.lines[-1]:
            found.originals[number] = original
        start = end
    return found


def missing(before: str, after: str) -> dict[int, str]:
    """Find the lines of `before` that hide something and are not in `after`, by their numbers in `before`."""
    old = split(before)
    numbers, line = {}, 0
    for number in range(len(old.lines)):
        numbers[number] = line
        line += max(1, len(split_lines(old.originals.get(number, ""))))
    return {numbers[number]: text for number, text in _absent(old, split(after)).items()} if old.originals else {}


def restore(before: str, after: str) -> str:
    """Put the hidden text of `before` into `after`, following its lines where they were moved or edited.

    Text is left out if its line is gone, or if redaction would not find it in its new place.
    """
    old = split(before)
    if not old.originals:
        return after
    new = split(after)
    placed = _placed(old, new)

    def stays_hidden(originals: dict[int, str]) -> bool:
        return redact(new.text(new.originals | originals)).split() == "\n".join(new.lines).split()

    if not stays_hidden(placed):
        placed = {number: text for number, text in placed.items() if stays_hidden({number: text})}
    return new.text(new.originals | placed) if stays_hidden(placed) else after


def without_new_redactions(base: str, theirs: str) -> str:
    """Undo what another release's rules took out of lines that `base` has whole, since that is no edit."""
    known, lines = split_lines(base), split_lines(theirs)
    unchanged = set(known) & set(lines)
    gone = [line for line in known if line not in unchanged]
    for number, line in enumerate(lines):
        if MARK in line and line not in unchanged:
            lines[number] = next((whole for whole in gone if _is_redaction_of(line, whole)), line)
    return "".join(lines)


def _lines(text: str) -> list[str]:
    """Split into lines, of which the last has no end and may be empty."""
    return split_lines(text) + ([""] if not text or text.endswith(("\r", "\n")) else [])


def _end_of_source(raw: list[str], start: int, shown: list[str], number: int) -> int:
    """Find where the lines end that became `shown[number]`. A private span or a key makes many lines one."""
    last_possible = len(raw) - (len(shown) - number - 1)
    if raw[start : start + 1] != [shown[number]] and last_possible > start + 1:
        for end in range(start + 1, last_possible + 1):
            may_end = raw[end] == shown[number + 1] or "</" in raw[end - 1] or "END" in raw[end - 1]
            if (may_end or end == start + 1) and redact("".join(raw[start:end])) == shown[number]:
                return end
    return start + 1


def _absent(old: Redacted, new: Redacted) -> dict[int, str]:
    present, absent = Counter(new.originals.values()), {}
    for number, text in old.originals.items():
        present[text] -= 1
        if present[text] < 0:
            absent[number] = text
    return absent


def _placed(old: Redacted, new: Redacted) -> dict[int, str]:
    """Choose a line of `new` for each of the originals that it lacks."""
    absent, placed = _absent(old, new), {}
    if not absent:
        return {}
    changed: dict[int, range] = {}  # The lines that stand where an old one stood.
    free: dict[int, str] = {}
    for how, start, end, first, last in SequenceMatcher(None, old.lines, new.lines).get_opcodes():
        for number in absent.keys() & range(start, end):
            if how == "equal":
                placed[first + number - start] = absent[number]
            else:
                changed[number] = range(first, last)
        if how != "equal":
            free |= {number: new.lines[number] for number in range(first, last) if number not in new.originals}
    blocks: defaultdict[int, str] = defaultdict(str)
    for number, near in sorted(changed.items()):
        line = old.lines[number]
        if not any(map(str.isalnum, line)):  # All of it is hidden, so nobody else can have meant to delete it.
            blocks[min(near.start, len(new.lines) - 1)] += absent[number] + (old.ends[number] or "\n")
        elif (target := _new_place(line, near, free)) is not None:
            placed[target] = _with_edit(absent[number], line, free.pop(target))
    placed = {number: text for number, text in placed.items() if number not in new.originals}
    for number, block in blocks.items():
        placed[number] = block + (new.originals | placed).get(number, new.lines[number])
    return placed


def _new_place(line: str, near: range, free: dict[int, str]) -> int | None:
    """Find the same line anywhere among the free ones, or else a similar one in its old place."""
    moved = next((number for number, other in free.items() if other.split() == line.split()), None)
    if moved is not None or len(line) > _LONGEST_EDITED_LINE:
        return moved
    candidates = {free[number]: number for number in near[:_MOST_CANDIDATES] if number in free}
    return next((candidates[other] for other in get_close_matches(line, candidates, n=1)), None)


def _with_edit(original: str, shown: str, edited: str) -> str:
    """Make in a line the edit that was made in its redacted form."""
    if edited == shown or len(shown) > _LONGEST_EDITED_LINE:
        return original if edited == shown else edited
    tokens, raw, new = (_TOKEN.findall(text) for text in (shown, original, edited))
    kept, spans = list(tokens), [""] * (len(tokens) + 1)  # A span stands before the token of its number.
    for how, start, end, first, last in SequenceMatcher(None, tokens, raw, autojunk=False).get_opcodes():
        if how == "insert":
            spans[start] = "".join(raw[first:last])
        elif how != "equal":
            kept[start:end] = ["".join(raw[first:last])] + [""] * (end - start - 1)
    parts = []
    for how, start, end, first, last in SequenceMatcher(None, tokens, new, autojunk=False).get_opcodes():
        if how == "equal":
            parts += [spans[number] + kept[number] for number in range(start, end)]
        else:
            parts += [*new[first:last], *spans[start:end]]
    return "".join(parts) + spans[-1]


def _is_redaction_of(shown: str, line: str) -> bool:
    first, *middle, last = shown.split(MARK)
    position = len(first) if line.startswith(first) else len(line)
    for part in middle:
        found = line.find(part, position + 1)
        position = found + len(part) if found >= 0 else len(line)
    return line.endswith(last) and position < len(line) - len(last)
