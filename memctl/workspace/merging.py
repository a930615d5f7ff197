"""Merging two edits of one text, line by line and with no conflict.

git's union merge keeps all of both sides wherever their edits touch, which undoes a rename or a move.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher

Lines = list[bytes]


def merge_text(ours: bytes, base: bytes, theirs: bytes) -> bytes:
    """What either side removed is gone, and what either added is there. Of a binary file, ours is kept."""
    if ours in (base, theirs):
        return theirs
    if theirs == base or b"\0" in ours + theirs:
        return ours
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    lines = base.splitlines()
    (our_gone, our_new), (their_gone, their_new) = (_edits(lines, side.splitlines()) for side in (ours, theirs))
    merged: Lines = []
    for number in range(len(lines) + 1):
        for place in ((number, "insert"), (number, "replace")):
            merged += _both(our_new.get(place, []), their_new.get(place, []))
        if number not in our_gone and number not in their_gone:
            merged += lines[number : number + 1]
    return b"".join(line + newline for line in merged)


def _edits(base: Lines, side: Lines) -> tuple[set[int], dict[tuple[int, str], Lines]]:
    """The numbers of the lines that are gone, and the new lines, by the line that they precede or replace."""
    changes = [change for change in SequenceMatcher(None, base, side).get_opcodes() if change[0] != "equal"]
    gone = {number for _, start, end, _, _ in changes for number in range(start, end)}
    return gone, {(start, how): side[first:last] for how, start, _, first, last in changes}


def _both(ours: Lines, theirs: Lines) -> Iterator[bytes]:
    if not ours or not theirs:
        yield from ours + theirs
        return
    for how, start, end, first, last in SequenceMatcher(None, ours, theirs).get_opcodes():
        runs = [ours[start:end], theirs[first:last] * (how != "equal")]
        # An indented line continues the one before it, so nothing may come between.
        for run in sorted(runs, key=lambda run: not b"".join(run[:1])[:1].isspace()):
            yield from run
