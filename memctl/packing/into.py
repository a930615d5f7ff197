"""Keeping a project's facts in one marked block of a file that others read, such as AGENTS.md."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypedDict

from memctl.base.errors import MemctlError, UsageError
from memctl.base.paths import expanded, readable
from memctl.base.text import normalise, plural, shorten
from memctl.base.tokens import count_tokens
from memctl.evidence.restatement import restatement_key
from memctl.formats import shared_block
from memctl.formats.memory_files import markdown_items
from memctl.language.boilerplate import without_comments
from memctl.language.words import sentences
from memctl.packing.shared_files import note_written, written_files
from memctl.projects import Projects
from memctl.records.facts import DOCUMENTS, MEMORY, Fact, has_expired, is_personal, is_working
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.repository.ignored import is_ignored
from memctl.store import Store
from memctl.workspace import files, markdown
from memctl.workspace.checkouts import find_checkout
from memctl.workspace.fact_views import FactView, view
from memctl.workspace.layout import SETTINGS
from memctl.workspace.markdown import Block
from memctl.workspace.reconcile import fact_lines
from memctl.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)

_TITLE = "## Project memory\n"
# Claude Code and Gemini CLI read the file that a bare @path names. In backticks it is only text.
_CODE_OR_MENTION = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)(@[\w~./-]*[\w/])", re.S)


class SharedReport(TypedDict):
    """The result of `pack --into`."""

    file: str
    project: str
    facts: int
    left_out: int  # For lack of room.
    changed: bool
    text: str  # The block.
    candidates: list[FactView]  # Lines that the user has not chosen. Remembering one for the project does that.


class _Group(NamedTuple):
    """A fact, or the steps of a procedure, with the item that is written for each."""

    facts: list[Fact]
    items: list[Block]


def pack_into(store: Store, file: str | os.PathLike[str], project: str | None, budget: int | None) -> SharedReport:
    """Write or refresh a file's block. With no project, it is the one that the file had, or its repository's."""
    path = expanded(file).resolve()
    text, snapshot, projects = _read(store, path), store.snapshot(), Projects(store)
    old = shared_block.find(text, readable(path))
    checkout = find_checkout(str(path.parent))
    # With no block, the folder may hold another repository by now.
    before = written_files(store.workspace).get(str(path), "") if old or not checkout else ""
    if not (project := project or projects.aliased(before) or projects.of_repository(path.parent)):
        raise UsageError(f"{readable(path)} is in no repository.", fix="Say whose facts it gets: --project NAME")
    if old:
        _check_is_ours(old, snapshot.state, project, path)
    rest = old.before + old.after if old else text
    top = Path(checkout.top) if checkout else path.parent
    # A line that came from this very file is either still in it, or was deleted there.
    groups = [group for group in _groups(store, snapshot, project, rest) if not _is_from(group, path, top)]
    groups, candidates = _chosen(groups, path, top)
    kept = _within_budget(store, groups, store.workspace.settings.pack_budget if budget is None else budget)
    block = shared_block.render(_body(kept)) if kept or old else ""
    is_same = not block or bool(old and shared_block.checksum(old.body) == shared_block.checksum(_body(kept)))
    if block and not store.dry_run:
        if not is_same:
            files.replace(path, _with_block(text, old, block).encode(errors="surrogateescape"), _stage(path))
        note_written(store.workspace, path, project)
    left_out = sum(len(items) for _, items in groups) - len(kept)
    if left_out:
        log.warning("The budget left out %s. Raise it with --budget.", plural(left_out, "fact"))
    return SharedReport(
        file=str(path),
        project=project,
        facts=len(kept),
        left_out=left_out,
        changed=not is_same,
        text=block,
        candidates=list(map(view, candidates)),
    )


def _chosen(groups: list[_Group], path: Path, top: Path) -> tuple[list[_Group], list[Fact]]:
    """Keep what the user remembered or wrote, and list the other facts. A file that git ignores is nobody else's."""
    ignored = cache(is_ignored)
    if ignored(path):
        return groups, []

    def is_chosen(fact: Fact) -> bool:
        source = next(filter(os.path.lexists, _sources(fact, top)), None)
        # Of a followed file that cannot be found, there is no telling whether git ignored it.
        return fact.by == "user" and not (ignored(source) if source else fact.source and fact.files)

    chosen = [group for group in groups if all(map(is_chosen, group.facts))]
    return chosen, [fact for group in groups for fact in group.facts if not is_chosen(fact)]


def _is_from(group: _Group, path: Path, top: Path) -> bool:
    return any(os.path.realpath(source) == str(path) for fact in group.facts for source in _sources(fact, top))


def _sources(fact: Fact, top: Path) -> list[Path]:
    """List where the file that a fact came from may be: where it was read, or under its name in this working tree."""
    names = [fact.source, *(file.get("path") for file in fact.files or [])] if fact.source else []
    return [top / expanded(name) for name in names if name]


def _read(store: Store, path: Path) -> str:
    if any(path == (store.workspace.root / name).resolve() for name in (*DOCUMENTS, SETTINGS)):
        raise UsageError(f"{readable(path)} is the workspace's own file.", fix="Name one in your project.")
    if not path.parent.is_dir():
        raise MemctlError(f"The folder {readable(path.parent)} does not exist.", fix="Create it, or correct the path.")
    content = path.read_bytes() if path.exists() else b""
    if b"\0" in content:
        raise MemctlError(f"{readable(path)} holds NUL bytes, as UTF-16 does.", fix="Save it as UTF-8.")
    return content.decode(errors="surrogateescape")


def _stage(path: Path) -> Path:
    return path.with_name(f".{path.name}.memctl-{os.getpid()}")


def _check_is_ours(block: shared_block.SharedBlock, state: State, project: str, path: Path) -> None:
    """Raise if a block was edited, or was written from a teammate's memory and holds what this one does not."""
    known = {normalise(_shareable(fact.text, fact.project or project)) for fact in state.facts.values()}
    texts = (item.text for item in markdown.parse(block.body).items)
    others = [text for text in texts if normalise(text) not in known and not _was_forgotten(text, project, state)]
    if others or not block.is_intact:
        example = f" It says: {shorten(others[0], 80)}" if others else ""
        raise MemctlError(
            f"Someone else has changed memctl's block in {readable(path)}, so it was left alone.{example}",
            fix="Move the lines that should stay out of the block, delete it with its markers, and run this again.",
        )


def _was_forgotten(text: str, project: str, state: State) -> bool:
    return any(fact_id(MEMORY, wording) in state.erased for wording in (text, f"{text} ({project})"))


def _groups(store: Store, snapshot: Snapshot, project: str, rest: str) -> Iterator[_Group]:
    """Yield each fact or procedure that may be shared and that the rest of the file does not say."""
    state, today, projects = snapshot.state, store.now().date(), Projects(store)
    lines = [line for line in fact_lines(MEMORY, snapshot.documents[MEMORY], state) if line.id in state.facts]
    said, disputed = _said_in(rest), state.disputed()
    facts: dict[int, Fact] = {}
    items: list[Block] = []
    for line in lines:
        fact = state.facts[line.id]
        top, _, below = line.item.section.partition(markdown.UNDER)
        if projects.aliased(fact.project or top).casefold() != project.casefold():
            continue
        text = _shareable(line.text, fact.project or project)
        if not (is_personal(fact) or has_expired(fact, today) or fact.id in disputed or not text):
            is_named = projects.aliased(top).casefold() == project.casefold()
            facts[line.item.start] = fact
            items.append(replace(line.item, text=text, section=below if is_named else line.item.section))
    procedures = markdown.procedures(items)
    in_procedures = {step.start for steps in procedures for step in steps}
    singles = {normalise(item.text): [item] for item in reversed(items) if item.start not in in_procedures}
    for group in [*procedures, *singles.values()]:
        if not all(_is_said(item.text, said) for item in group):
            yield _Group([facts[item.start] for item in group], group)


def _shareable(text: str, project: str) -> str:
    """Reword a fact so that it cannot pass for a marker, or make an agent read another file."""
    text = without_comments(text.removesuffix(f" ({project})")).replace("<!--", "&lt;!--")
    return _CODE_OR_MENTION.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def _said_in(text: str) -> set[tuple[str, ...]]:
    """List the statements of a file: its items as `remember --file` would take them, and each sentence."""
    texts = [item.text for item in markdown_items(text)]
    parts = (part for whole in texts for part in (whole, *sentences(whole), *whole.split("\n")))
    return {restatement_key(re.sub(r"^\s*(?:[-*+]|\d+[.)]) ", "", part)) for part in parts}


def _is_said(text: str, said: set[tuple[str, ...]]) -> bool:
    return restatement_key(text) in said


def _within_budget(store: Store, groups: list[_Group], budget: int) -> list[Block]:
    """Keep the most important groups that fit, in the file's order. Usage does not count, or the block would churn."""
    encoding = store.workspace.settings.encoding
    room, kept, sections = budget - count_tokens(shared_block.render(_TITLE), encoding), [], {""}

    def priority(group: _Group) -> tuple[bool, int, int]:
        return not is_working(group.facts[0]), -group.facts[0].importance, group.items[0].start

    for _, items in sorted(groups, key=priority):
        heading = "" if items[0].section in sections else _heading(items[0].section)
        if (cost := count_tokens(heading + markdown.as_list(items), encoding) + 1) <= room:
            room -= cost
            kept += items
            sections.add(items[0].section)
    return sorted(kept, key=lambda item: item.start)


def _heading(section: str) -> str:
    return f"\n### {_shareable(section, '')}\n\n" if section else "\n"


def _body(items: list[Block]) -> str:
    order = list(dict.fromkeys(["", *(item.section for item in items)]))
    sections = groupby(sorted(items, key=lambda item: order.index(item.section)), key=lambda item: item.section)
    return (_TITLE if items else "") + "".join(_heading(name) + markdown.as_list(group) for name, group in sections)


def _with_block(text: str, old: shared_block.SharedBlock | None, block: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    block = block.replace("\n", newline)
    if old:
        return old.before + block + old.after
    gap = "" if not text.removeprefix(markdown.BOM) else newline if text.endswith("\n") else 2 * newline
    return text + gap + block + newline
