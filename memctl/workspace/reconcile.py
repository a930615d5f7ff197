"""Keeping the Markdown files and the facts in agreement, in both directions."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.times import stamp
from memctl.text import clean, normalise
from memctl.workspace import markdown
from memctl.workspace.change import Change
from memctl.workspace.layout import Workspace
from memctl.workspace.markdown import Addition, Block

_OTHER_WRITER = "nanobot"


class Line(NamedTuple):
    id: str
    text: str  # As it may be stored: clean and redacted.
    item: Block


class Adoption(NamedTuple):
    """The lines are being found by `init`."""

    last_dream: datetime | None  # The time of the last row that another program has dreamed into these files.


def lines_of(file: str, text: str, state: State) -> Iterator[Line]:
    for item in markdown.parse(text).items:
        safe = clean(item.text)
        if fact_id(file, safe) not in state.facts:
            from memctl.redaction import redact

            safe = redact(safe).strip()
        if normalise(safe):
            yield Line(fact_id(file, safe), safe, item)


def reconcile(workspace: Workspace, documents: dict[str, str], change: Change, adoption: Adoption | None) -> None:
    """Record what others did to the files: an unknown line is an `add`, and a missing one a `retract`.

    Leave out of `documents` a file found empty or missing: nanobot and editors truncate before they write.
    """
    state = change.state
    for file, text in documents.items():
        found = {line.id: line for line in lines_of(file, text, state)}
        for fact in [fact for fact in state.lines("live") if fact.file == file]:
            if line := found.pop(fact.id, None):
                fact.text, fact.section = line.text, clean(line.item.section)
            else:
                change.emit("retract", fact.id, "user", said=stamp(min(_saved(workspace, file), change.at)))
        if found:
            _adopt(workspace, file, text, list(found.values()), change, adoption)
    for skill in [fact for fact in state.facts.values() if fact.is_skill and fact.status == "live"]:
        if not workspace.path(skill.file).exists():
            change.emit("retract", skill.id, "user")


def alignment(file: str, text: str, state: State, *, once_each: bool) -> tuple[list[str], list[Addition]]:
    """The items to remove from a file, and those to add, for it to hold exactly the live facts.

    A merge may have brought one line in twice. With `once_each`, its copies are replaced by one.
    """
    live = {fact.id: fact for fact in state.lines("live") if fact.file == file}
    found = list(lines_of(file, text, state))
    copies = Counter(line.id for line in found)
    sound = {id for id, count in copies.items() if id in live and (count == 1 or not once_each)}
    stale = {line.id: markdown.key(line.item.text) for line in found if line.id not in sound}
    replaced = {state.facts[id].successor or id: key for id, key in stale.items() if id in state.facts}
    additions: list[Addition] = [
        {"text": fact.text, "section": fact.section, "replaces": replaced.get(id)}
        for id, fact in live.items()
        if id not in sound
    ]
    return list(stale.values()), additions


def _adopt(
    workspace: Workspace, file: str, text: str, lines: list[Line], change: Change, adoption: Adoption | None
) -> None:
    from memctl.redaction import redact

    for line, (is_foreign, written) in zip(lines, _origins(workspace, file, text, lines, adoption), strict=True):
        change.emit(
            "add",
            line.id,
            "foreign" if is_foreign else "user",
            file=file,
            section=redact(clean(line.item.section)),
            text=line.text,
            said=stamp(min(written, change.at)),
            protected=bool(adoption) or not is_foreign,
            again=line.id in change.state.erased,
        )


def _origins(
    workspace: Workspace, file: str, text: str, lines: list[Line], adoption: Adoption | None
) -> Iterator[tuple[bool, datetime]]:
    """Whether another program wrote each line, and when it was written: by git blame, else when the file was saved."""
    from memctl.workspace.git import Author, Repository

    authors = Repository(workspace.root).authors(file) if workspace.head() else {}
    uncommitted = Author("", _saved(workspace, file))
    if adoption and adoption.last_dream:
        uncommitted = Author(_OTHER_WRITER, min(uncommitted.at, adoption.last_dream))
    raw = markdown.split_lines(text)
    for line in lines:
        author = authors.get(raw[line.item.start].strip(), uncommitted)
        yield author.name == _OTHER_WRITER, author.at


def _saved(workspace: Workspace, file: str) -> datetime:
    return datetime.fromtimestamp(workspace.path(file).stat().st_mtime).astimezone()
