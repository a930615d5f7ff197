"""Keeping the Markdown files and the facts in agreement, in both directions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from memctl.base.redaction import redact
from memctl.base.text import normalise
from memctl.records.facts import MEMORY, PERSONAL, Fact, is_personal
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.times import stamp
from memctl.workspace import markdown
from memctl.workspace.change import Change
from memctl.workspace.headings import project_named_by
from memctl.workspace.layout import Workspace
from memctl.workspace.markdown import Addition, Block

_OTHER_WRITER = "nanobot"
_MOST_COMPARISONS = 2500


class FactLine(NamedTuple):
    id: str
    text: str  # As it may be stored: clean and redacted.
    item: Block  # Its section is redacted too.
    project: str | None = None  # The one that a heading above it names.


class Adoption(NamedTuple):
    """The lines are being found by `init`."""

    last_dream: datetime | None  # The time of the last row that another program has dreamed into these files.


def fact_lines(file: str, text: str, state: State) -> Iterator[FactLine]:
    """Read a document's list items, each with the id of its fact."""
    safe_section = cache(redact)
    for item in markdown.parse(text).items:
        safe = item.text if fact_id(file, item.text) in state.facts else redact(item.text).strip()
        if normalise(safe):
            yield FactLine(fact_id(file, safe), safe, replace(item, section=safe_section(item.section).strip()))


def reconcile(
    workspace: Workspace, documents: dict[str, str], change: Change, adoption: Adoption | None, projects: dict[str, str]
) -> None:
    """Record what others did to the files: an unknown line is an `add`, and a missing one a `retract`.

    Leave out of `documents` a file found empty or missing: nanobot and editors truncate before they write.
    """
    state = change.state
    for file, text in sorted(documents.items(), key=lambda document: _saved(workspace, document[0])):
        change.date_from(_saved(workspace, file))
        found: dict[str, FactLine] = {}
        for written in fact_lines(file, text, state):
            project = project_named_by(written.item.headings, projects) if file == MEMORY else None
            found.setdefault(written.id, written._replace(project=project))
        missing = []
        for fact in [fact for fact in state.lines("live") if fact.file == file]:
            if line := found.pop(fact.id, None):
                if _belongs_elsewhere(fact, line, projects):
                    change.move(fact.id, line.item.section, line.project)
                fact.text, fact.section = line.text, line.item.section
            else:
                missing.append(replace(fact))
                change.retract(fact.id, "user", said=stamp(min(_saved(workspace, file), change.at)))
        if new := list(found.values()):
            origins = _origins(workspace, file, text, new, adoption)
            # A line may be reworded past knowing, so all that is new beside a missing personal one is personal too.
            personal = {fact.project for fact in missing if file == MEMORY and is_personal(fact)}
            for line, origin, earlier in zip(new, origins, _earlier_wordings(new, missing), strict=True):
                tags = earlier.tags if earlier else [PERSONAL] if line.project in personal else []
                _adopt(file, line, origin, earlier, tags, change, protect=adoption is not None)
    for skill in [fact for fact in state.facts.values() if fact.is_skill and fact.status == "live"]:
        if not workspace.path(skill.file).exists():
            change.retract(skill.id, "user")


def _belongs_elsewhere(fact: Fact, line: FactLine, projects: dict[str, str]) -> bool:
    """Say whether a line was moved under a project's heading, or was written there before that project was known."""
    if not line.project or normalise(line.project) == normalise(fact.project or ""):
        return False
    return (fact.protected and not fact.project) or project_named_by(fact.section, projects) != line.project


def alignment(
    file: str, text: str, state: State, doubled: set[str], moved: set[str]
) -> tuple[list[str], list[Addition]]:
    """The items to remove from a file, and those to add, for it to hold exactly the live facts.

    `doubled` has the ids of lines that a merge brought in twice. Their copies are replaced by one. `moved` has
    those of lines that go under another heading.
    """
    live = {fact.id: fact for fact in state.lines("live") if fact.file == file}
    found = list(fact_lines(file, text, state))
    sound = {line.id for line in found if line.id in live and line.id not in doubled and line.id not in moved}
    # Two lines are one fact if they differ only in what is hidden.
    stale = {markdown.key(line.item.text): line.id for line in found if line.id not in sound}
    replaced = {
        state.facts[id].successor or id: key for key, id in stale.items() if id in state.facts and id not in moved
    }
    keys = {line.id: markdown.key(line.item.text) for line in found if line.id in sound}
    sections: defaultdict[str, list[Fact]] = defaultdict(list)
    for fact in live.values():
        sections[fact.section].append(fact)
    return list(stale), [one for facts in sections.values() for one in _additions(facts, keys, replaced)]


def _additions(facts: list[Fact], keys: dict[str, str], replaced: dict[str, str]) -> list[Addition]:
    """List a section's facts that have no line, oldest first. One that is older than a line goes back in its place."""
    additions: list[Addition] = []
    placed, previous = 0, None
    for fact in facts:
        if key := keys.get(fact.id):
            for returning in additions[placed:]:
                returning["after"], returning["before"] = previous, key
            placed, previous = len(additions), key
        else:
            additions.append({"text": fact.text, "section": fact.section, "replaces": replaced.get(fact.id)})
    return additions


def _adopt(
    file: str,
    line: FactLine,
    origin: tuple[bool, datetime],
    earlier: Fact | None,
    tags: list[str],
    change: Change,
    *,
    protect: bool,
) -> None:
    is_foreign, written = origin
    change.add(
        line.id,
        file,
        line.text,
        "foreign" if is_foreign else "user",
        section=line.item.section,
        said=stamp(min(written, change.at)),
        protected=protect or not is_foreign,
        again=line.id in change.state.erased,
        kind=earlier.kind if earlier else None,
        importance=earlier.importance if earlier else None,
        tags=tags,
        project=line.project or (earlier.project if earlier else None),
    )
    if earlier and earlier.pinned:
        change.set_pinned(line.id, True, "user")


def _earlier_wordings(new: list[FactLine], missing: list[Fact]) -> Iterator[Fact | None]:
    """A line that was only edited keeps its pin, tags and project."""
    by_text = {fact.text: fact for fact in missing} if len(new) * len(missing) <= _MOST_COMPARISONS else {}
    for line in new:
        yield next((by_text[text] for text in get_close_matches(line.text, by_text, n=1)), None)


def _origins(
    workspace: Workspace, file: str, text: str, lines: list[FactLine], adoption: Adoption | None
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
