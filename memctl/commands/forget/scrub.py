"""Taking what is forgotten out of one file. The same rules serve today's files, a merge, and every version in git."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from memctl.base.text import normalise, vocabulary
from memctl.records.events import Event, traits_of
from memctl.records.facts import DOCUMENTS
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.workspace import history, jsonl, markdown
from memctl.workspace.journal import as_bytes, as_text
from memctl.workspace.jsonl import Record
from memctl.workspace.layout import HISTORY, LEDGER, SETTINGS, SKILLS, is_record_file
from memctl.workspace.reconcile import FactLine, fact_lines
from memctl.workspace.templates import template

if TYPE_CHECKING:
    from memctl.commands.forget.secrets import Secrets

# Shorter text must be a whole word, or "Ann" would take every "planning" with it.
_DISTINCTIVE_LENGTH = 8
_WORDS_SAID = vocabulary(
    """
    text content quote body old_body caption transcript name reason project
    command folder paths todos done errors subject branch title doubt outcome open
    """
)


class Needle:
    """A text to be forgotten, and the test of whether another holds it."""

    def __init__(self, text: str) -> None:
        key = normalise(text)
        # A torn line of JSON holds its text escaped.
        forms = "|".join(map(re.escape, {key, normalise(json.dumps(text))}))
        self._is_word = len(key) < _DISTINCTIVE_LENGTH and not any(map(_is_unspaced, key))
        self._pattern = re.compile(f"(?:{forms})s?" if self._is_word else forms) if key else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def is_in(self, text: str) -> bool:
        if not self._pattern:
            return False
        text, start = normalise(text), 0
        while found := self._pattern.search(text, start):
            edges = text[max(0, found.start() - 1) : found.start()] + text[found.end() : found.end() + 1]
            if not self._is_word or not any(map(_continues_a_word, edges)):
                return True
            start = found.start() + 1
        return False

    def is_in_record(self, record: Any) -> bool:
        return bool(self) and any(map(self.is_in, texts_of(record)))


def _is_unspaced(letter: str) -> bool:
    """Say whether a letter is of a script in which words, or their particles, are written with no space between."""
    return unicodedata.name(letter, "").startswith(("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER"))


def _continues_a_word(letter: str) -> bool:
    return unicodedata.category(letter)[0] in "LMN" and not _is_unspaced(letter)


def texts_of(value: Any) -> Iterator[str]:
    """Yield the texts of a record that hold what was said, as opposed to its ids and times."""
    if isinstance(value, list):
        for item in value:
            yield from texts_of(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            for part in item if isinstance(item, list) else [item]:
                yield from [part] if key in _WORDS_SAID and isinstance(part, str) else texts_of(part)


def with_texts(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """Copy a record with each of those texts changed."""
    if isinstance(value, list):
        return [with_texts(item, change, key) for item in value]
    if isinstance(value, dict):
        return {key: with_texts(item, change, key) for key, item in value.items()}
    return change(value) if key in _WORDS_SAID and isinstance(value, str) else value


@dataclass
class Scrubber:
    erased: Set[str] = frozenset()
    lines: Set[str] = frozenset()  # The keys of lines of free text to take out.
    needle: Needle = field(default_factory=lambda: Needle(""))
    project: str = ""  # One that is forgotten.
    labels: Sequence[Needle] = ()  # Its names and folders, which the records that stay must not be labelled with.
    secrets: "Secrets | None" = None
    dropped: dict[str, str] = field(default_factory=dict)  # The lines of free text taken out, by key.

    def file(self, name: str, content: bytes) -> bytes | None:
        """Return a file's content without what is forgotten. None for a file that goes altogether."""
        if is_record_file(name) or name == HISTORY:
            return self._records(name, content)
        if name.startswith(SKILLS) and fact_id(name, "") in self.erased:
            return None
        if name == SETTINGS:
            return self._settings(content)
        text = self.secrets.text(as_text(content)) if self.secrets else as_text(content)
        if name in DOCUMENTS:
            items = [line for line in fact_lines(name, text, State()) if self._is_gone(line)]
            self.dropped |= {markdown.key(line.item.text): line.text for line in items if line.id not in self.erased}
            text = markdown.edit(text, [markdown.key(line.item.text) for line in items], []) if items else text
        text = self._free_text(name, text)
        if name in DOCUMENTS and as_bytes(text) != content and not text.removeprefix(markdown.BOM).strip():
            text = template(name.rpartition("/")[2])  # A blank file would be brought back from its last commit.
        return as_bytes(text)

    def is_label(self, text: str) -> bool:
        """Say whether a name or a path holds the forgotten text, or names the forgotten project."""
        return any(needle.is_in(text) for needle in (self.needle, *self.labels))

    def is_project(self, name: str) -> bool:
        """Say whether a project's name is forgotten."""
        return self.needle.is_in(name) or name.casefold() == self.project.casefold() != ""

    def _settings(self, content: bytes) -> bytes:
        """Take out the aliases of a forgotten project."""
        import tomlkit

        with suppress(ValueError):  # An old version may not be valid.
            settings = tomlkit.parse(as_text(content))
            aliases = settings.get("project_aliases")
            pairs = list(aliases.items()) if isinstance(aliases, dict) else []
            for alias in (alias for alias, name in pairs if self.is_project(alias) or self.is_project(str(name))):
                del settings["project_aliases"][alias]
                content = as_bytes(tomlkit.dumps(settings))
        return content

    def _is_gone(self, line: FactLine) -> bool:
        return line.id in self.erased or self.needle.is_in(line.item.text)

    def _is_named(self, text: str) -> bool:
        return line_key(text) in self.lines or self.needle.is_in(text)

    def _free_text(self, name: str, text: str) -> str:
        lines, outline = markdown.split_lines(text), markdown.parse(text)
        facts = {n for item in outline.items for n in range(item.start, item.end)} if name in DOCUMENTS else set()
        gone = {n for n, line in enumerate(lines) if n not in facts and self._is_named(line)}
        for block in outline.prose + outline.headings + outline.items:  # The text may be wrapped over several lines.
            span = set(range(block.start, block.end)) - facts
            if not span & gone and self.needle.is_in(block.text):
                gone |= span
        self.dropped |= {key: lines[n].strip() for n in sorted(gone) if (key := line_key(lines[n]))}
        return "".join(line for n, line in enumerate(lines) if n not in gone)

    def _records(self, name: str, content: bytes) -> bytes:
        kept, is_changed = [], False
        for _, line, record in jsonl.scan(name, content):
            after = self._line(name, line, record)
            kept += [after] if after else []
            is_changed |= after != line
        return b"".join(line + b"\n" for line in kept) if is_changed else content

    def _line(self, name: str, line: bytes, record: Record | None) -> bytes | None:
        if record is None:
            return None if self.needle.is_in(as_text(line)) else line
        if record.get("erased"):
            return line
        if name == HISTORY:
            if history.entry_id(record) in self.erased or self.needle.is_in_record(record):
                return None
            after = record
        elif name.startswith(LEDGER):
            after = self._event(cast(Event, record))
        else:
            is_gone = record["id"] in self.erased or self.needle.is_in_record(record)
            is_gone = is_gone or record.get("whole_of") in self.erased
            nameless = {key: "" for key in ("source", "repository") if self.is_label(str(record.get(key, "")))}
            after = jsonl.tombstone(record["id"]) if is_gone else record | nameless
        after = self.secrets.record(after) if self.secrets else after
        return line if after == record else jsonl.dump([after]).encode(errors="replace").rstrip(b"\n")

    def _event(self, event: Event) -> Record:
        """An event about something that stays loses only its forgotten parts, or a corrected line would come back."""
        is_tainted = traits_of(event["op"]).holds_text and (self._cites(event) or self.needle.is_in_record(event))
        if event["target"] in self.erased or is_tainted or self._hides_forgotten_text(event):
            return jsonl.tombstone(event["id"])
        return self._stripped(event)

    def _hides_forgotten_text(self, event: Event) -> bool:
        """Whether it has such text where no fact shows it: in a line that is held back, or a skill's earlier steps."""
        held = [inner for inner in event.get("held", []) if inner["op"] == "add"]
        steps = {"body": event.get("body", ""), "old_body": event.get("old_body", "")}
        is_erased = any(inner["target"] in self.erased or self._cites(inner) for inner in held)
        return is_erased or self.needle.is_in_record([steps, *held])

    def _stripped(self, event: Event) -> Record:
        section = event.get("section", "")
        parts = section.split(markdown.UNDER)
        unwanted = {
            "evidence": self._cites(event) or self.needle.is_in_record(event.get("evidence")),
            "section": any(self._is_named(part) or self.is_project(part) for part in [section, *parts]),
            "tags": any(map(self.needle.is_in, event.get("tags", []))),
            "source": self.is_label(event.get("source", "")),
            "project": self.is_project(event.get("project", "")),
            "repository": self.is_label(event.get("repository", "")),
            "amendment": self.is_project(event.get("amendment", {}).get("project", "")),
        }
        held = {"held": [self._stripped(inner) for inner in event["held"]]} if "held" in event else {}
        followed = event.get("files", [])
        kept = [one for one in followed if not any(map(self.is_label, [one.get("project", ""), one.get("path", "")]))]
        files = {"files": kept} if kept != followed else {}
        return {key: value for key, value in event.items() if not unwanted.get(key)} | held | files

    def _cites(self, event: Event) -> bool:
        return any(id in self.erased for id in cited_ids(event))


def line_key(line: str) -> str | None:
    """The same for a heading and its name. A line with no word, such as a fence, says nothing and has none."""
    says_something = any(map(str.isalnum, line)) and not line.startswith(("```", "~~~"))
    return markdown.key(markdown.title(line)) if says_something else None


def cited_ids(event: Event) -> list[str]:
    """List the ids of the records that an event names or quotes."""
    quotes = [*event.get("evidence", []), *(item for claim in event.get("facts", []) for item in claim["evidence"])]
    return [*event.get("ids", []), *(item["id"] for item in quotes)]
