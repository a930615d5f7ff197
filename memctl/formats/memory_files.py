"""Other tools' memory and rules as facts: CLAUDE.md and its kin, Claude Code's memory folder, Hermes and mem0."""

import io
import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from memctl.base.errors import MemctlError
from memctl.base.paths import readable
from memctl.base.redaction import redact
from memctl.base.text import clean, normalise, one_line, shorten
from memctl.formats.chat import Source
from memctl.formats.fields import first, mappings, string
from memctl.formats.json_stream import read_records
from memctl.formats.shared_block import without_block
from memctl.language.boilerplate import is_unfilled, says_something, without_comments
from memctl.language.markup import front_matter_length, is_fence, split_front_matter
from memctl.language.rules import is_standing
from memctl.language.triggers import terms_in
from memctl.language.words import sentences
from memctl.records.facts import PERSONAL
from memctl.workspace import markdown
from memctl.workspace.markdown import UNDER, Block
from memctl.workspace.snapshot import checked

log = logging.getLogger(__name__)

MAX_BYTES, MAX_FILES = 5_000_000, 1000
_SUFFIXES = (".md", ".mdc", ".markdown", ".txt")
_FORMS = ("USER.MD", "SOUL.MD", "IDENTITY.MD", "MEMORY.MD")  # Assistants start these from a form with blanks.
_PREFACE = re.compile(r"This (?:file|document) (?:provides|gives|contains) (?:guidance|instructions)\b[^\n]{0,120}\Z")
_LONGEST_NOTE = 10_000  # As a fact's. A longer file of Claude Code's memory is divided like any other.
_LONGEST_LEAD_IN = 150  # A pack shows little more of a heading.
_POINTS_ON = re.compile(r"(?i)\b(?:following|these|below)\b|[:：][*_]*\Z")
_INDEX_LINE = re.compile(r"[*`]*(?:\[[^\]]*\]\((?:\./)?([^)]+\.md)\)|([\w-]+\.md))")
_IMPORTS = re.compile(r"(?:@\S+\s*)+")


@dataclass(frozen=True)
class Item:
    """One fact to be."""

    text: str
    section: str = ""
    tags: tuple[str, ...] = ()
    said: datetime | None = None
    globs: tuple[str, ...] = ()  # The files that it is for.
    parts: tuple[str, ...] = ()  # Of a note: the paragraphs and items that release 0.2.0 stored apart.


class MemoryFile(NamedTuple):
    """The items of one file."""

    path: Path
    items: list[Item]
    by_agent: bool = False
    is_about_user: bool = False  # It belongs to no project, wherever it lies.
    is_followed: bool = True  # What it drops is no longer true. An export, or a file that an agent trims, only adds.


def memory_paths(path: Path) -> list[Path]:
    """List a file, or the Markdown files below a folder."""
    if not path.is_dir():
        return [path]
    below = (one for one in path.rglob("*") if one.suffix.lower() in _SUFFIXES and one.is_file())
    visible = (one for one in below if not any(part.startswith(".") for part in one.relative_to(path).parts))
    paths = sorted(islice(visible, MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise MemctlError(f"{readable(path)} holds more than {MAX_FILES:,} files.", fix="Name a folder inside it.")
    return paths


def read_content(path: Path) -> bytes:
    """Read a file, or enough of it to tell that it is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def auto_memory_folder(path: Path) -> Path | None:
    """Find the folder of Claude Code's own memory, projects/<name>/memory, that a path is or lies in."""
    folders = (one for one in (path, *path.parents) if one.name == "memory" and one.parent.parent.name == "projects")
    return next((one for one in folders if re.fullmatch(r"(?:[A-Za-z]-)?-[A-Za-z0-9-]*", one.parent.name)), None)


def markdown_items(text: str, *, with_lead_ins: bool = False) -> list[Item]:
    """Divide Markdown into items, each under its headings. A numbered list is one, and code stays with its lead-in."""
    outline = markdown.parse(text)
    procedures = {steps[0].start: steps for steps in markdown.procedures(outline.items)}
    later_steps = {step.start for steps in procedures.values() for step in steps[1:]}
    front = front_matter_length(markdown.split_lines(text))
    items: list[Item] = []
    previous: Block | None = None
    for block in _under_lead_ins(outline, front) if with_lead_ins else _in_order(outline):
        words, section = without_comments(block.text), block.section.replace("**", "")
        if block.start < front or block.start in later_steps or not says_something(words):
            continue
        if steps := procedures.get(block.start):
            name = section.rpartition(UNDER)[2].rstrip(".") or "Steps"
            words = f"{name}:\n{without_comments(markdown.as_list(steps)).strip()}"
        if previous and previous.section == block.section and _continues(items[-1].text, words):
            items[-1] = replace(items[-1], text=f"{items[-1].text}\n{words}")
        else:
            items.append(Item(words if _has_layout(words) else one_line(words), section))
        previous = block
    return _with_repeats_named(
        [item for item in items if not (item.text.rstrip("*_").endswith(":") and is_unfilled(item.text))]
    )


def _in_order(outline: markdown.Outline) -> list[Block]:
    return sorted([*outline.prose, *outline.items], key=lambda block: block.start)


def _under_lead_ins(outline: markdown.Outline, front: int) -> list[Block]:
    """List the blocks in order. A paragraph just above a list joins its items' heading, as it may say "never"."""
    item_starts = {item.start for item in outline.items}
    found: list[Block] = []
    lead_in: Block | None = None
    for block in _in_order(outline):
        if block.start not in item_starts:
            is_paragraph = block.start >= front and not _has_layout(block.text) and not _PREFACE.match(block.text)
            lead_in = block if is_paragraph and says_something(without_comments(block.text)) else None
            lead_in = None if _IMPORTS.fullmatch(block.text) else lead_in
        elif lead_in and lead_in.section == block.section:
            whole = one_line(without_comments(lead_in.text))
            words = whole if len(whole) <= _LONGEST_LEAD_IN else shorten(sentences(whole)[-1], _LONGEST_LEAD_IN)
            is_rule_by_itself = is_standing(whole.replace("*", "")) and not _POINTS_ON.search(whole)
            if found[-1] is lead_in and words == whole and not is_rule_by_itself:
                found.pop()
            if not block.section.endswith(name := markdown.title(words)):
                block = replace(block, section=UNDER.join(filter(None, [block.section, name])))
        found.append(block)
    return found


def _continues(earlier: str, text: str) -> bool:
    return earlier.rstrip("*_").endswith((":", "：")) and (is_fence(text.partition("\n")[0]) or text[0] in " |>")


def _has_layout(text: str) -> bool:
    """Say whether a text's line breaks mean something, as those of code, a table or a nested list do."""
    return text.startswith("    ") or re.search(r"(?m)^\s*(?:[-*+] |\d+[.)] |\||```|~~~)", text) is not None


def _with_repeats_named(items: list[Item]) -> list[Item]:
    """One text is one fact, so an item that comes again under another heading takes that heading's name."""
    sections: dict[str, str] = {}
    return [
        item
        if sections.setdefault(normalise(item.text), item.section) == item.section
        else replace(item, text=f"{item.section.rpartition(UNDER)[2] or 'Also'}: {item.text}")
        for item in items
    ]


def read_memory(path: Path, content: bytes) -> MemoryFile:
    """Divide a file's content into items."""
    text, name = _text_of(path, content), readable(path)
    if path.suffix.lower() in (".json", ".jsonl") or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return MemoryFile(path, list(_mem0_items(text, name)), by_agent=True, is_followed=False)
    if (safe := redact(text := without_block(text, name))) != text:
        log.warning("%s: a secret or a private span is left out.", name)
    header = split_front_matter(safe).fields()
    items = [
        item for item in markdown_items(checked(safe, name), with_lead_ins=True) if not _is_pointer(item.text, path)
    ]
    if auto_memory_folder(path) or (header.keys() >= {"name", "description", "type"} and path.name != "SKILL.md"):
        return _note(path, header, items, safe)
    about, globs = shorten(header.get("description", ""), 80), _globs(header)
    items = [replace(item, section=UNDER.join(filter(None, [about, item.section])), globs=globs) for item in items]
    if path.name.upper() in _FORMS:
        items = [item for item in items if not is_unfilled(item.text)]
    if ".local." in path.name.lower() or path.name.upper() == "USER.MD":
        items = [replace(item, tags=(PERSONAL,)) for item in items]
    # These are the names that Hermes, OpenClaw and Claude Code give to what they write themselves.
    by_agent = path.name.upper() == "MEMORY.MD" or ".hermes" in path.parts or bool(re.search(r"(?m)^§\s*$", safe))
    return MemoryFile(path, items, by_agent, is_about_user=path.name.upper() == "USER.MD", is_followed=not by_agent)


def _text_of(path: Path, content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise MemctlError(
            f"{readable(path)} is larger than the limit of {MAX_BYTES:,} bytes.",
            fix="Split it, or import it as notes with `memctl consolidate`.",
        )
    try:
        return clean(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise MemctlError(f"{readable(path)} is not UTF-8 text.", fix="Save it as UTF-8.") from None


def _globs(header: dict[str, str]) -> tuple[str, ...]:
    """List the files that a rule of Cursor, Copilot or Claude Code is for, unless it is for all."""
    globs = terms_in(header.get("globs") or header.get("applyto") or header.get("paths") or "")
    is_for_all = header.get("alwaysapply", "").lower() == "true" or any(not glob.strip("*/") for glob in globs)
    return () if is_for_all else tuple(globs)


def _is_pointer(text: str, path: Path) -> bool:
    """Say whether an item only points to a file: an import, a line of a memory folder's index, or its own preface."""
    if _PREFACE.match(text):
        return True
    if _IMPORTS.fullmatch(text):
        log.warning("%s imports %s. Give that to `memctl remember --file` too.", readable(path), shorten(text, 80))
        return True
    linked = _INDEX_LINE.match(text) if path.name.upper() == "MEMORY.MD" else None
    return bool(linked and (path.parent / (linked[1] or linked[2])).is_file())


def _note(path: Path, header: dict[str, str], items: list[Item], text: str) -> MemoryFile:
    """Read a file of Claude Code's memory. A note is one fact, since its later paragraphs bear on its first."""
    title = "" if path.name.upper() == "MEMORY.MD" else (header.get("name") or path.stem).replace("_", " ")
    body = re.sub(r"\A(?:#.*\s+)+", "", without_comments(split_front_matter(text).body).strip())
    parts = tuple(item.text for item in markdown_items(text))
    if title and len(parts) > 1 and len(body) <= _LONGEST_NOTE:
        items = [Item(re.sub(r"\n\s*\n", "\n", body), parts=parts)]
    elif not items and header.get("description"):
        items = [Item(header["description"])]
    is_about_user = header.get("type", "").lower() == "user"
    # Feedback is how this one person wants the agent to behave, and often says so by name.
    tags = (PERSONAL,) if is_about_user or header.get("type", "").lower() == "feedback" else ()
    items = [replace(item, section=UNDER.join(filter(None, [title, item.section])), tags=tags) for item in items]
    return MemoryFile(path, items, by_agent=True, is_about_user=is_about_user)


def _mem0_items(text: str, name: str) -> Iterator[Item]:
    """Read what mem0's `get_all` returns: a list of memories, bare or under `results` or `memories`."""
    source = Source(name)
    records = list(read_records(text, io.StringIO(), source))
    if source.damage:
        raise MemctlError(f"{source.damage[0]}.", fix="Mend it, or export it again.")
    for record in (one for outer in records for one in mappings(first(outer, "results", "memories")) or [outer]):
        if words := one_line(redact(clean(string(record.get("memory"))))):
            labels = record.get("categories")
            tags = tuple(filter(None, map(string, labels))) if isinstance(labels, list) else ()
            yield Item(words, tags=tags, said=source.time(first(record, "updated_at", "created_at")))
