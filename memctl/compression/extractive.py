"""A summary with no model: the instructions, paths and names that the removed messages held."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from memctl.base.text import shorten
from memctl.compression.messages import ListItem
from memctl.compression.tokens import Count
from memctl.formats.command_output import error_lines
from memctl.formats.noise import without_injected
from memctl.ingest.summarize import as_prose, sentence_score
from memctl.language.markup import without_code
from memctl.language.rules import is_direction
from memctl.language.words import sentences

NameKind = Literal["file", "identifier"]

_LONGEST_NAME = 160
_MOST_ERRORS = 2
_RUN = re.compile(r"[\w./~@\\-]+(?:://?[\w./~@-]+|:\\[\w.\\-]+)?")
_FILE = re.compile(r"(?:.*[/\\][\w.-]*|[\w.-]{2,})\.[a-z][a-z0-9]{0,4}|[.~]{0,2}/[\w.-]+/[\w.].*|[^/]+/.+/.*")
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]|^--[a-z]{2}|^[A-Z]{2,}-\d")


def names_in(text: str) -> list[str]:
    """Each path and identifier once, in order."""
    runs = (run.rstrip(".-\\") for run in dict.fromkeys(_RUN.findall(text)) if not (run.isalpha() and run.islower()))
    return [name for name in dict.fromkeys(runs) if kind_of(name)]


@lru_cache(maxsize=100_000)
def kind_of(name: str) -> NameKind | None:
    if not 3 < len(name) <= _LONGEST_NAME:
        return None
    if _FILE.fullmatch(name) and not name.replace("/", "").isdigit():
        return "file"
    return "identifier" if name[0] != "/" and _IDENTIFIER.search(name) else None


def errors_in(text: str) -> list[str]:
    """Pick the first few error lines out of a text."""
    return [shorten(line, 160) for line in error_lines(text)[:_MOST_ERRORS]]


ASKED, DONE, ERRORS = "The user's goal and constraints", "Decisions and progress", "Errors that tools reported"
NEXT, FILES, IDENTIFIERS = "Planned next", "Files", "Identifiers"
# Each heading's first claim on the room. What one leaves is offered to the others in this order.
SHARES = {ASKED: 0.4, FILES: 0.15, IDENTIFIERS: 0.15, DONE: 0.18, ERRORS: 0.08, NEXT: 0.04}
_PRINTED = (ASKED, DONE, ERRORS, FILES, IDENTIFIERS, NEXT)
_MOST_MISSES = 20
_LONGEST_NOTE = 500
_FOLDED_WORTH = 8.0
_DECISION = re.compile(r"\b(?:decided|chose|because|cause|instead|fixed|found|turns out|will use)\b", re.I)
_PLAN = re.compile(r"\b(?:next|remaining|still need|i['’]ll|i will)\b", re.I)


class Notes:
    """Candidates under each heading, with their worth, in the order met."""

    def __init__(self, earlier: str, cut: list[ListItem], kept_text: str) -> None:
        self._worth: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._fold(earlier)
        opening = next((item for item in cut if item.is_request), None) if not earlier else None
        for number, item in enumerate(cut):
            self._read(item, lateness=number / len(cut), is_opening=item is opening)
        last_said = next((item.speech for item in reversed(cut) if item.role == "assistant" and item.speech), "")
        for sentence in filter(_PLAN.search, _sentences(last_said)[-2:]):
            self._worth[NEXT][sentence] = self._worth[DONE].pop(sentence, 1)
        for name in names_in(kept_text):
            self._worth[_heading_of(name)].pop(name, None)

    def render(self, room: int, count: Count, headings: tuple[str, ...] = tuple(SHARES)) -> str:
        chosen: dict[str, set[str]] = {heading: set() for heading in headings}
        left = room
        for is_first_claim in (True, False):
            for heading in headings:
                allowed = min(left, int(SHARES[heading] * room)) if is_first_claim else left
                left -= self._choose(heading, chosen, allowed, count)
        return "\n".join(self._section(heading, chosen[heading]) for heading in _PRINTED if chosen.get(heading))

    def _choose(self, heading: str, chosen: dict[str, set[str]], allowed: int, count: Count) -> int:
        told = " ".join(note for other in (ASKED, DONE) for note in chosen.get(other, ()))
        is_name = heading in (FILES, IDENTIFIERS)
        spent = misses = 0
        for note, _ in self._worth[heading].most_common():
            if note in chosen[heading] or (is_name and note in told):
                continue
            cost = count(f" {note}" if is_name else f"- {note}\n") + (0 if chosen[heading] else count(heading) + 2)
            if spent + cost <= allowed:
                chosen[heading].add(note)
                spent += cost
            elif (misses := misses + 1) == _MOST_MISSES:
                break
        return spent

    def _section(self, heading: str, chosen: set[str]) -> str:
        notes = [note for note in self._worth[heading] if note in chosen]
        return f"{heading}:" + "".join(
            f" {note}" if heading in (FILES, IDENTIFIERS) else f"\n- {note}" for note in notes
        )

    def _fold(self, earlier: str) -> None:
        """What an earlier summary kept was chosen once already, and its opening line is the goal."""
        heading = DONE
        for line in earlier.split("\n"):
            label, colon, rest = line.strip("#* ").partition(":")
            if colon and label in SHARES:
                heading, line = label, rest.strip("* ")
            self._note_names(line, 2)
            if heading not in (FILES, IDENTIFIERS):
                for note in _folded_notes(line):
                    is_goal = heading == ASKED and not self._worth[ASKED]
                    self._worth[heading][note] = round(_value(note, heading) + 2 + _FOLDED_WORTH * is_goal)
        self._worth[NEXT].clear()

    def _read(self, item: ListItem, lateness: float, is_opening: bool) -> None:
        heading = ASKED if item.role == "user" else DONE
        for number, sentence in enumerate(_sentences(item.speech)):
            value = _value(sentence, heading) + _FOLDED_WORTH * (is_opening and number < 2)
            if value > (0 if heading == ASKED else 3):
                self._worth[heading][sentence] = round(value + 3 * lateness)
        self._note_names("\n".join(item.texts[: -len(item.results) or None]), 3)
        for result in item.results:
            self._note_names(result.text, 1)
            for error in errors_in(result.text) or [shorten(result.text[:400], 160)] * result.is_error:
                self._worth[ERRORS][error] = item.position

    def _note_names(self, text: str, weight: int) -> None:
        for name in names_in(text):
            self._worth[_heading_of(name)][name] += weight


def _heading_of(name: str) -> str:
    return FILES if kind_of(name) == "file" else IDENTIFIERS


def _sentences(speech: str) -> list[str]:
    found = sentences(without_code(without_injected(speech)))
    return [prose for sentence in found if (prose := as_prose(sentence, _LONGEST_NOTE))]


def _folded_notes(line: str) -> Iterator[str]:
    notes = [line[2:]] if line.startswith("- ") else sentences(line)
    return (shorten(note, _LONGEST_NOTE) for note in notes if note.strip())


def _value(sentence: str, heading: str) -> float:
    return sentence_score(sentence) + 5 * bool(
        is_direction(sentence) if heading == ASKED else _DECISION.search(sentence)
    )
