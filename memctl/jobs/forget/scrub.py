"""One file with the forgotten taken out. The same rules serve today's files, a merge, and every version in git."""

from collections.abc import Set
from dataclasses import dataclass, field

from memctl.jobs.forget.matching import Needle
from memctl.records.facts import DOCUMENTS
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.workspace import history, jsonl, markdown
from memctl.workspace.journal import as_bytes, as_text
from memctl.workspace.jsonl import Record
from memctl.workspace.layout import HISTORY, LEDGER, SKILLS, is_record_file
from memctl.workspace.reconcile import lines_of

_ABOUT_TEXT = ("refuse", "extract")


@dataclass
class Scrubber:
    erased: Set[str]  # Ids, and the keys of lines of free text.
    needle: Needle = field(default_factory=lambda: Needle(""))
    project: str | None = None
    dropped: dict[str, str] = field(default_factory=dict)  # The lines of free text taken out, by key.

    def file(self, name: str, content: bytes) -> bytes | None:
        """None for a file that goes altogether."""
        if is_record_file(name) or name == HISTORY:
            return self._records(name, content)
        if name.startswith(SKILLS) and fact_id(name, "") in self.erased:
            return None
        text = as_text(content)
        if name in DOCUMENTS:
            stale = [line.item.text for line in lines_of(name, text, State()) if self._is_gone(line.id, line.item.text)]
            text = markdown.edit(text, [markdown.key(item) for item in stale], []) if stale else text
        return as_bytes(self._free_text(name, text))

    def _is_gone(self, id: str, text: str) -> bool:
        return id in self.erased or self.needle.is_in(text)

    def _free_text(self, name: str, text: str) -> str:
        lines, outline = markdown.split_lines(text), markdown.parse(text)
        facts = {n for item in outline.items for n in range(item.start, item.end)} if name in DOCUMENTS else set()
        gone = {n for n, line in enumerate(lines) if n not in facts and self._is_gone(markdown.key(line), line)}
        for block in outline.prose + outline.items:  # The text may be wrapped over several lines.
            span = set(range(block.start, block.end)) - facts
            if not span & gone and self.needle.is_in(block.text):
                gone |= span
        self.dropped |= {markdown.key(lines[n]): lines[n].strip() for n in sorted(gone) if lines[n].strip()}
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
        if name == HISTORY:
            return None if history.entry_id(record) in self.erased or self.needle.is_in_record(record) else line
        if record.get("erased"):
            return line
        if name.startswith(LEDGER):
            after = self._event(record)
        else:
            is_gone = record["id"] in self.erased or self.needle.is_in_record(record)
            after = jsonl.tombstone(record["id"]) if is_gone else record
        return line if after == record else jsonl.dump([after]).encode(errors="replace").rstrip(b"\n")

    def _event(self, event: Record) -> Record:
        """An event about something that stays loses only its forgotten parts, or a corrected line would come back."""
        is_tainted = event["op"] in _ABOUT_TEXT and (self._cites(event) or self.needle.is_in_record(event))
        if event["target"] in self.erased or is_tainted:
            return jsonl.tombstone(event["id"])
        return self._stripped(event)

    def _stripped(self, event: Record) -> Record:
        unwanted = {
            "evidence": self._cites(event) or self.needle.is_in_record(event.get("evidence")),
            "section": self.needle.is_in(event.get("section", "")),
            "tags": any(map(self.needle.is_in, event.get("tags", []))),
            "project": self.project and event.get("project") == self.project,
        }
        held = {"held": [self._stripped(inner) for inner in event["held"]]} if "held" in event else {}
        return {key: value for key, value in event.items() if not unwanted.get(key)} | held

    def _cites(self, event: Record) -> bool:
        return any(id in self.erased for id in cited_ids(event))


def cited_ids(event: Record) -> list[str]:
    claims = [event, *event.get("facts", [])]
    return [*event.get("ids", []), *(item["id"] for claim in claims for item in claim.get("evidence", []))]
