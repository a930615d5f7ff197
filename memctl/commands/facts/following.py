"""Making a file's facts what the file now says. What the user has deleted or corrected in memctl stays so."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from memctl.base.paths import readable
from memctl.commands.facts import safe_line
from memctl.formats.memory_files import Item, MemoryFile
from memctl.language.triggers import with_triggers
from memctl.records.events import FactDetails
from memctl.records.facts import DOCUMENTS, MEMORY, Fact, FollowedFile, head_of
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.times import stamp
from memctl.workspace import markdown
from memctl.workspace.change import Change
from memctl.workspace.markdown import UNDER


class Labels(NamedTuple):
    """What the user gives to every fact of a file."""

    tags: Sequence[str] = ()
    importance: int | None = None
    pin: bool = False


class ReadFile(NamedTuple):
    """A file's items, and where it belongs."""

    file: MemoryFile
    project: str | None
    name: str  # As `FollowedFile.path`.
    folder: str  # The one in its project that it is for. Empty for all of it.
    agents: list[str]
    saved: datetime

    @property
    def source(self) -> str:
        return safe_line(readable(self.file.path))

    def is_named_by(self, followed: FollowedFile) -> bool:
        return (followed.get("path"), followed.get("project")) == (self.name, self.project or "")


def follow(change: Change, read: ReadFile, labels: Labels) -> int:
    """Add a file's new items and, if it is followed, retire those that it no longer has. Count the known ones."""
    state, said, known = change.state, set(), 0
    for item in read.file.items:
        text = _wording(item, read, state)
        id = fact_id(MEMORY, text)
        if id in said or not text or not _take(change, read, item, text, labels):
            known += 1
        said.add(id)
    if read.file.is_followed:
        for fact in [fact for fact in state.lines("live", "evicted") if fact.id not in said and is_from(fact, read)]:
            _drop(change, fact, [one for one in fact.files or [] if not read.is_named_by(one)])
    return known


def is_from(fact: Fact, read: ReadFile) -> bool:
    """Say whether a file had a fact when it was last read. Release 0.2.0 stored only the `source`."""
    if fact.files is None:
        return fact.source == read.source and fact.project in (read.project, None)
    return any(map(read.is_named_by, fact.files))


def _wording(item: Item, read: ReadFile, state: State) -> str:
    """Write an item as a line, with its trigger. Empty if the user has taken it out of memory."""
    parts = [part for part in item.parts if not _was_removed(part, read.project, state)]
    text = (item.text if len(parts) == len(item.parts) else "\n".join(parts)).strip()
    globs = [f"{read.folder}/{glob}".lstrip("/") for glob in item.globs]
    if not text or not (terms := globs or [f"{read.folder}/"] * bool(read.folder)):
        return text and state.line_for_project(MEMORY, text, read.project)
    if _was_removed(text, read.project, state):
        return ""
    text = f"{item.section.rpartition(UNDER)[2] or 'Note'}:\n{text}" if text.startswith(("```", "~~~")) else text
    head = head_of(text)
    line = with_triggers(head, list(map(safe_line, terms)), []) + text.removeprefix(head)
    return state.line_for_project(MEMORY, line, read.project)


def _was_removed(text: str, project: str | None, state: State) -> bool:
    """Say whether a text was deleted, corrected or forgotten, as opposed to being dropped by its file."""
    id = fact_id(MEMORY, state.line_for_project(MEMORY, text, project))
    fact = state.facts.get(id)
    return id in state.erased or bool(fact and fact.status in ("retracted", "superseded") and not fact.is_retired)


def _take(change: Change, read: ReadFile, item: Item, text: str, labels: Labels) -> bool:
    """Add a line or, if memory has it, note that this file does too. Say whether it is new."""
    state, id = change.state, fact_id(MEMORY, text)
    section = UNDER.join(filter(None, [read.project, safe_line(item.section)]))
    entry = FollowedFile(path=read.name, project=read.project or "", heading=markdown.key(section), agents=read.agents)
    is_elsewhere = any(fact_id(name, text) in state.facts for name in DOCUMENTS if name != MEMORY)
    if is_elsewhere or any(fact_id(name, text) in state.erased for name in DOCUMENTS):
        return False
    if (fact := state.facts.get(id)) and not fact.is_retired:
        if read.file.is_followed and fact.status in ("live", "evicted"):
            _confirm(change, fact, read, entry, section)
        return False
    details = FactDetails(
        section=section,
        project=read.project,
        tags=[safe for tag in (*item.tags, *labels.tags) if (safe := safe_line(tag))],
        importance=labels.importance,
        said=stamp(min(item.said.astimezone() if item.said else change.at if fact else read.saved, change.at)),
        source=read.source,
        files=[entry] if read.file.is_followed else [],
    )
    change.add(id, MEMORY, text, "agent" if read.file.by_agent else "user", **details)
    if labels.pin:
        change.set_pinned(id, True)
    return True


def _confirm(change: Change, fact: Fact, read: ReadFile, entry: FollowedFile, section: str) -> None:
    """Bring a known line up to date. It stands under the heading of its first file, or of one for every project."""
    before = fact.files or []
    files = [entry if read.is_named_by(one) else one for one in before]
    if entry not in files:
        files = [*files, entry] if read.project else [entry, *files]
    is_wider = bool(fact.project and not read.project and not read.file.by_agent)
    was_under = before[0].get("heading") if before else markdown.key(fact.section)
    is_moved = bool(
        fact.source and files[0] == entry and fact.project == read.project and was_under != entry["heading"]
    )
    if fact.status == "evicted" and not read.file.by_agent:
        change.restore(fact.id, reason="its file still has it")
    if is_wider or is_moved:
        change.move(fact.id, section, read.project)
    if files != before:
        change.set_files(fact.id, files)


def _drop(change: Change, fact: Fact, others: list[FollowedFile]) -> None:
    """Take a file away from a line. The line stays if another file has it, or the user said it."""
    change.set_files(fact.id, others)
    if fact.source and not others:
        change.supersede(fact.id, successor=None)
    elif fact.source and not fact.project and all(projects := [one.get("project") for one in others]):
        change.move(fact.id, UNDER.join(filter(None, [projects[0], fact.section])), projects[0])
