"""The three formats. Each says how a passage is printed, and how many tokens that can take."""

import json
from abc import ABC, abstractmethod
from typing import NamedTuple

from memctl.index import passages as forms
from memctl.index.passages import CONTINUED, MEDIA, DocumentRow, Passage, escaped, plain, safe_name, speaker_label
from memctl.index.schema import CHAT, DIGEST, FACT, KIND_NAMES, PROSE, RECAP, SKILL, SUMMARY
from memctl.packing.costs import CUT, frame_tokens, head_slack, mark_slack, size, tail_slack
from memctl.packing.options import PackOptions
from memctl.records.ids import short

SHOWN_AS_LEFT_OUT = 3
_ENTRY_LABELS = {DIGEST: "Digest:", SUMMARY: "Summary:"}
_ACTION_LABELS = {
    forms.PASSED: "Ran",
    forms.RAN: "Ran",
    forms.LOOKED: "Ran",
    forms.FAILED: "Failed",
    forms.ERROR: "Error",
    forms.OUTPUT: "Output",
    forms.EDIT: "Changed",
    forms.READ: "Read",
    forms.COMMIT: "Commit",
    forms.TODO: "To do",
}
_DISPUTED = "(disputed)"
_VM_PREFIXES = {"user": "U", "assistant": "A", "tool": "T", "image": "I", "audio": "D", "video": "V", "data": "J"}


class Text(NamedTuple):
    text: str
    tokens: int


_NO_TEXT = Text("", 0)
DIVIDER = Text("***\n", 1)  # Between two chats of one day.


class PackItem(NamedTuple):
    """A record, of which some or all passages are packed."""

    first: Passage
    row: DocumentRow | None
    section: Passage | None
    gone: str = ""  # The files that it names, and that have been deleted.

    @property
    def kind(self) -> str:
        return KIND_NAMES.get(self.first.kind, "entry")

    @property
    def is_project_chat(self) -> bool:
        """It is a message that is packed under its project and its chat's id, and not just under its day."""
        return self.first.kind == CHAT and bool(self.first.is_work or self.first.project)


class Piece(NamedTuple):
    """A passage, and whether it joins the ones on either side."""

    item: PackItem
    passage: Passage
    continues: bool
    continued: bool

    @property
    def starts_late(self) -> bool:
        return not self.continues and 0 < self.passage.part < self.passage.parts

    @property
    def stops_short(self) -> bool:
        return self.passage.cut or (not self.continued and self.passage.part + 1 < self.passage.parts)


def framed(text: str) -> Text:
    """Pair a text of our own with a bound on its tokens."""
    return Text(text, frame_tokens(text))


class Layout(ABC):
    """One output format."""

    def __init__(self, options: PackOptions, mixes_projects: bool) -> None:
        self.options, self._mixes_projects = options, mixes_projects

    def _notes(self, item: PackItem) -> str:
        """Write what must be known before a fact or an entry is read: its project, and any cause for doubt."""
        project = safe_name(item.first.project or "") if self._mixes_projects and item.first.kind != RECAP else ""
        is_named = not project or bool(item.section and project.casefold() in item.section.text.casefold())
        doubts = f" {_DISPUTED}" if item.row and item.row.disputed else ""
        doubts += f" (file gone: {item.gone})" if item.gone else ""
        return doubts if is_named else f" [{project}]{doubts}"

    @abstractmethod
    def frame(self, budget: int, left_out: list[str], count: int) -> tuple[Text, Text]:
        """Write what stands before and after the items."""

    @abstractmethod
    def piece(self, piece: Piece) -> Text:
        """Write one passage."""

    def headings(self, item: PackItem) -> list[tuple[str, Text]]:
        """List the headings that an item stands under, outermost first, each with a name."""
        return []

    def join(self, body: str) -> str:
        """Finish the text of all the items."""
        return body

    def when_empty(self, whole: str) -> list[str]:
        """List what may be printed for a pack with no item. The first that fits is used."""
        return [whole]


class Markdown(Layout):
    def frame(self, budget: int, left_out: list[str], count: int) -> tuple[Text, Text]:
        return framed("<memory>\n"), framed("</memory>\n")

    def when_empty(self, whole: str) -> list[str]:
        return []

    def headings(self, item: PackItem) -> list[tuple[str, Text]]:
        first, row = item.first, item.row
        if first.kind == RECAP and item.section:
            return [
                (item.section.text, Text(f"## {plain(item.section.text)}\n", 1 + item.section.tokens)),
                ("", _NO_TEXT),
            ]
        if item.is_project_chat:
            title = f"Work in {safe_name(first.project)}" if first.project else "Other work"
            chat = f"{first.day} ({short(first.thread)})"
            return [
                (first.project or title, framed(f"## {title}\n")),
                (f"{first.thread} {first.day}", framed(f"### {chat}\n")),
            ]
        if not row or row.kind not in (FACT, PROSE, SKILL):
            name = Text(f"### {first.title}\n", 1 + (first.title_tokens or 0)) if first.title else DIVIDER
            return [(first.day, framed(f"## {first.day}\n")), (first.thread if first.kind == CHAT else "", name)]
        title = "Skills" if row.kind == SKILL else row.file if row.has_own_heading else "Rules and facts"
        title = "Rules for particular moments" if row.waits_for_trigger else title
        heading = (title, framed(f"## {title}\n"))
        if not item.section:  # These come first, so they need no divider.
            return [heading, ("", _NO_TEXT)]
        return [heading, (item.section.text, Text(f"### {plain(item.section.text)}\n", 1 + item.section.tokens))]

    def piece(self, piece: Piece) -> Text:
        passage, body = piece.passage, plain(piece.passage.text)
        if passage.kind == RECAP:
            # Its lines start with our own labels. A line can take one more token without a space before it.
            cut = f" {CUT}" if passage.cut else ""
            return Text(f"{body}{cut}\n", passage.tokens + head_slack(body) + passage.cut * (1 + mark_slack(body)))
        label = framed(CONTINUED.rstrip()) if piece.continues else self._label(piece)
        before, after = f" {CUT}" * piece.starts_late, f" {CUT}" * piece.stops_short
        marks = piece.starts_late + piece.stops_short * (1 + mark_slack(body))
        return Text(f"{label.text}{before} {body}{after}\n", label.tokens + marks + passage.tokens)

    def _label(self, piece: Piece) -> Text:
        passage = piece.passage
        if passage.role == "tool" and passage.form in _ACTION_LABELS:
            label = framed(f"{_ACTION_LABELS[passage.form]}:")
        elif passage.role:
            label = Text(f"{speaker_label(passage.role, passage.name or '')}:", passage.label_tokens or 0)
        else:
            label = framed("-" if passage.kind in (FACT, PROSE, SKILL) else _ENTRY_LABELS.get(passage.kind, "History:"))
        # Where room is short, the chat's id in the heading is enough to find a message by.
        has_id = passage.kind not in (PROSE, SKILL) and not (piece.item.is_project_chat and self.options.only_relevant)
        shown = f" [{short(passage.id)}]" if self.options.ids and has_id else ""
        when = f" [{_when(passage)}]" if self.options.timestamps and _when(passage) else ""
        details = framed(shown + when + ("" if piece.item.is_project_chat else self._notes(piece.item)))
        return Text(label.text + details.text, label.tokens + details.tokens)


class Vm(Layout):
    def frame(self, budget: int, left_out: list[str], count: int) -> tuple[Text, Text]:
        return framed("<VM:CONTEXT>\n"), framed("</VM:CONTEXT>\n")

    def piece(self, piece: Piece) -> Text:
        passage = piece.passage
        if passage.form in MEDIA:
            label = self._label(passage, passage.form)
            closed = f"{plain(passage.text)} {CUT}]" if passage.cut else plain(passage.text)
            return Text(
                f"{label.text} {closed}\n", label.tokens + passage.tokens + passage.cut * (3 + tail_slack(closed))
            )
        label = framed("") if piece.continues else self._label(passage, passage.role or "")
        value = _string(piece, _NO_TEXT if piece.continues else self._prefix(piece))
        return Text(label.text + value.text + "\n" * (not piece.continued), label.tokens + value.tokens)

    def _prefix(self, piece: Piece) -> Text:
        item, notes = piece.item, f"{self._notes(piece.item)} ".lstrip()
        if item.section:
            section = _section_string(item.section, "{}: ")
            return Text(notes + section.text, size(notes) + section.tokens + bool(notes) * head_slack(section.text))
        name = _ACTION_LABELS.get(piece.passage.form, item.first.name)
        named = f"{notes}{name}: " if name else notes
        return Text(named, size(named))

    def _label(self, passage: Passage, what: str) -> Text:
        shown = f" ({short(passage.id)})" if self.options.ids is not False else ""
        when = f" [{_when(passage)}]" if self.options.timestamps and _when(passage) else ""
        return framed(f"{_VM_PREFIXES.get(what, 'S')}{shown}{when}:")


class JsonLayout(Layout):
    def frame(self, budget: int, left_out: list[str], count: int) -> tuple[Text, Text]:
        best = json.dumps(left_out[:SHOWN_AS_LEFT_OUT])
        closing = f'], "left_out": {{"count": {count}, "ids": {best}}}}}\n'
        return framed(f'{{"memctl_pack": 1, "budget": {budget}, "items": [\n'), framed(closing)

    def join(self, body: str) -> str:
        return body.removesuffix(",\n") + "\n" if body else ""

    def when_empty(self, whole: str) -> list[str]:
        return [whole, '{"memctl_pack": 1, "items": []}\n', "{}\n"]

    def piece(self, piece: Piece) -> Text:
        opening, value = _NO_TEXT if piece.continues else self._opening(piece), _string(piece, _NO_TEXT)
        if piece.continued:
            return Text(opening.text + value.text, opening.tokens + value.tokens)
        closing = ', "cut": true},\n' if piece.stops_short else "},\n"
        slack = mark_slack(escaped(piece.passage.text)) + frame_tokens(f'"{closing}')
        return Text(opening.text + value.text + closing, opening.tokens + value.tokens + slack)

    def _opening(self, piece: Piece) -> Text:
        parts = [framed(json.dumps(self._fields(piece))[:-1] + ","), framed(' "text":')]
        if piece.item.section:
            parts[1:1] = [framed(' "section":'), _section_string(piece.item.section, ' "{}",')]
        return Text("".join(part.text for part in parts), sum(part.tokens for part in parts))

    def _fields(self, piece: Piece) -> dict[str, str]:
        passage, row = piece.passage, piece.item.row
        date = _when(passage) if self.options.timestamps else _when(passage)[:10]
        fields = {"id": passage.id, "kind": piece.item.kind, "file": row.file if row else "", "date": date}
        details = {
            "role": passage.role,
            "name": passage.name,
            "action": _ACTION_LABELS.get(passage.form, "").lower(),
            "project": passage.project if self._mixes_projects else None,
            "title": None if passage.is_work else passage.title,
            "status": "disputed" if row and row.disputed else None,
            "gone": piece.item.gone or None,
        }
        return {key: value for key, value in (fields | details).items() if value}


LAYOUTS: dict[str, type[Layout]] = {"markdown": Markdown, "vm": Vm, "json": JsonLayout}


def _section_string(section: Passage, form: str) -> Text:
    inside = escaped(section.text)
    return Text(form.format(inside), section.quoted_tokens + mark_slack(inside) + 1)


def _string(piece: Piece, prefix: Text) -> Text:
    """Write the piece's share of a quoted string, and of the newline after it."""
    body = escaped(piece.passage.text)
    before, after = prefix.text + CUT * piece.starts_late, CUT * piece.stops_short
    tokens = piece.passage.quoted_tokens + prefix.tokens + size(CUT) * piece.starts_late
    tokens += head_slack(body) if before or piece.continues else 0
    tokens += size(after) + tail_slack(body) if after or piece.continued else 0
    opening, closing = "" if piece.continues else ' "', "" if piece.continued else '"'
    return Text(f"{opening}{before}{body}{after}{closing}", tokens)


def _when(passage: Passage) -> str:
    if passage.kind in (PROSE, SKILL):
        return ""
    # A hand edit has no time of its own until it is recorded.
    return passage.day if passage.kind == FACT else passage.local_time[:16]
