"""Reading a Markdown file as list items and other text, and editing items while every other byte stays."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import groupby, product
from typing import TYPE_CHECKING, NotRequired, TypedDict

from memctl.base.text import clean, normalise, one_line
from memctl.language.markup import front_matter_length
from memctl.records.ids import fact_id

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_NESTING = 100
BOM = "\ufeff"
UNDER = " > "  # Joins the parts of a section's name.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MARKER = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]*")
# What introduces a list is as much its heading as one that is written with "#".
_LEAD_IN = re.compile(r".*[:：][*_]*|(\*\*|__)[^*]+\1")
_LEAD_IN_LEVEL = 7
_SHORT_LEAD_IN = 60
# Hermes divides its entries with this line, so in such a file each paragraph is an item.
_DIVIDER = re.compile(r"^§[ \t]*$", re.M)
_MOST_STEPS = 30  # A longer numbered list is a collection, and not one procedure.
_PRIVATE_BLOCK = re.compile(r"^<private>(?![^\n]*</private>).*?(?:</private>[^\n]*|\Z)", re.I | re.M | re.S)


@dataclass(frozen=True)
class Block:
    text: str
    section: str  # Every heading above it but the file's title, outermost first.
    start: int  # A half-open range of lines.
    end: int
    topic: str = ""  # The second-level heading above it, which is where a project's facts go.
    number: int | None = None  # Of an item in a numbered list, as it would be shown.
    list_start: int = 0  # The first line of an item's list.
    headings: str = ""  # Its section, less a lead-in that only begins a sentence under a heading, such as "Docs:".


@dataclass
class Outline:
    items: list[Block] = field(default_factory=list)  # Top-level list items, each with what is nested in it.
    prose: list[Block] = field(default_factory=list)
    headings: list[Block] = field(default_factory=list)
    too_deep: bool = False


class Addition(TypedDict):
    text: str
    section: str
    replaces: str | None  # The key of a removed item whose place it takes.
    # For an item that returns: the key of the one that it came after, or else before.
    after: NotRequired[str | None]
    before: NotRequired[str | None]


def key(text: str) -> str:
    """Names an item without holding its words, which may be secret or forgotten."""
    return fact_id("", text)


def title(line: str) -> str:
    """A heading or a lead-in, without its marks."""
    return one_line(line).lstrip("#").strip("*_:： ")


def sections_named(outline: Outline, name: str) -> list[str]:
    """The section of that full name or, failing that, those whose names end with it."""
    sections = {normalise(heading.section): heading.section for heading in outline.headings}
    if (wanted := normalise(name)) in sections:
        return [sections[wanted]]
    return [section for known, section in sections.items() if known.endswith(UNDER + wanted)]


def split_lines(text: str) -> list[str]:
    """Lines with their ends, broken only where Markdown breaks them."""
    return _LINE.findall(text)


@lru_cache(maxsize=8)
def parse(text: str) -> Outline:
    """Find a text's list items, headings and other prose."""
    # A pasted no-break space or colour code must not stop a line from being an item.
    lines = [clean(line).replace("\xa0", " ") for line in split_lines(text.removeprefix(BOM))]
    skipped = front_matter_length(lines)
    visible = _PRIVATE_BLOCK.sub(_as_comment, "".join(lines[skipped:]))
    visible, dividers = _DIVIDER.subn("", visible)
    tokens = _parser().parse("\n" * skipped + visible)
    outline = Outline(too_deep=any(token.level >= MAX_NESTING - 1 for token in tokens))
    if skipped:
        outline.prose.append(Block("".join(lines[:skipped]).strip(), "", 0, skipped))
    above: dict[int, str] = {}
    is_bold = False  # Of the latest lead-in.
    numbers = _item_numbers(tokens)
    for position, token in enumerate(tokens):
        if token.level == 0 and token.type.endswith("list_close"):
            above.pop(_LEAD_IN_LEVEL, None)
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or (token.level == 0 and not token.type.endswith("list_open"))):
            continue
        start, end = token.map
        while end > start + 1 and (end > len(lines) or not lines[end - 1].strip()):
            end -= 1
        body = "\n".join(line.rstrip("\r\n") for line in lines[start:end])
        level, name = _heading(tokens[position : position + 4])
        if level and (level > 1 or outline.headings):  # The first is the file's title.
            above = {higher: other for higher, other in above.items() if higher < level} | {level: name}
            is_bold = body.lstrip().startswith(("**", "__"))
        section = UNDER.join(filter(None, above.values()))
        headings = UNDER.join(words for depth, words in above.items() if is_bold or depth != _LEAD_IN_LEVEL)
        block = Block(body, section, start, end, above.get(2, ""), headings=headings or section)
        if level:
            outline.headings.append(replace(block, text=name))
        if is_item and normalise(words := _item_text(body)):
            number, list_start = numbers.get(position, (None, 0))
            outline.items.append(replace(block, text=words, number=number, list_start=list_start))
        elif dividers and token.type == "paragraph_open" and not level:
            outline.items.append(replace(block, text=body.strip()))
        elif not is_item and (not level or (level == _LEAD_IN_LEVEL and _says_more(body, name))):
            outline.prose.append(block)
    return outline


def procedures(items: Iterable[Block]) -> list[list[Block]]:
    """Group the items of each numbered list that makes sense only as a whole."""
    numbered = (item for item in items if item.number is not None)
    lists = (list(group) for _, group in groupby(numbered, key=lambda item: item.list_start))
    return [steps for steps in lists if 1 < len(steps) <= _MOST_STEPS]


def as_list(items: Iterable[Block]) -> str:
    """Write items as a list, with their numbers if they have any."""
    return "".join(_item(item.text, "- " if item.number is None else f"{item.number}. ") for item in items)


def edit(text: str, remove: list[str], add: list[Addition]) -> str:
    """Remove items by key, and add those that are not there yet."""
    kept = {key(item.text) for item in parse(text).items} - set(remove)
    add = [addition for addition in add if key(addition["text"]) not in kept]
    wanted = kept | {key(addition["text"]) for addition in add}
    # An edit can change how its neighbours parse: an unclosed fence swallows what follows it, and "2." cannot
    # interrupt a paragraph. Take the plainest form that leaves exactly the wanted items.
    for at_top, gap in product((False, True), ("", "\n", "\n<!-- -->\n\n")):
        attempt = _edited(text, set(remove), add, at_top=at_top, gap=gap)
        if {key(item.text) for item in parse(attempt).items} == wanted:
            break
    return attempt


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Link definitions leave no token, so as paragraphs they stay visible.
    return MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).disable(["inline", "text_join", "reference"])


def _item_numbers(tokens: list["Token"]) -> dict[int, tuple[int, int]]:
    """Map the place of each top-level numbered item among the tokens to its number and its list's first line."""
    found, number, start = {}, 0, 0
    for position, token in enumerate(tokens):
        if token.type == "ordered_list_open" and token.level == 0 and token.map:
            number, start = int(token.attrs.get("start", 1)), token.map[0]
        elif token.type == "list_item_open" and token.level == 1 and token.info:
            found[position], number = (number, start), number + 1
    return found


def _as_comment(private: re.Match[str]) -> str:
    """Disguise a private span as a comment, so that it is one block and no list item in it is a fact."""
    return "<!--" + "\n" * private[0].count("\n") + "-->" * ("</private>" in private[0].lower())


def _heading(tokens: list["Token"]) -> tuple[int, str]:
    """The level and name of the heading or lead-in that these tokens open, or level 0."""
    if tokens[0].type == "heading_open":
        return int(tokens[0].tag[1]), one_line(tokens[1].content)
    is_above_list = tokens[0].type == "paragraph_open" and tokens[-1].type.endswith("list_open")
    # Part of a private span could not be redacted.
    if not is_above_list or "private>" in tokens[1].content.lower():
        return 0, ""
    sentence = one_line(tokens[1].content).rpartition(". ")[2]
    return (_LEAD_IN_LEVEL, title(sentence)) if _LEAD_IN.fullmatch(sentence) else (0, "")


def _says_more(lead_in: str, name: str) -> bool:
    """Whether it is prose too. A pack may shorten a long name."""
    return name != title(lead_in) or len(name) > _SHORT_LEAD_IN


def _item_text(body: str) -> str:
    first, _, rest = body.partition("\n")
    return f"{_MARKER.sub('', first, count=1)}\n{textwrap.dedent(rest)}".strip()


def _edited(text: str, remove: set[str], add: list[Addition], *, at_top: bool, gap: str) -> str:
    outline, lines = parse(text), split_lines(text.removeprefix(BOM))
    newline = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    inserts: defaultdict[int, str] = defaultdict(str)
    items = {key(item.text): item for item in outline.items}
    # A new "## Name" gets a longer name than that, if a first-level heading stands above it.
    named = {normalise(head.text): normalise(head.section) for head in outline.headings if head.text == head.topic}
    named |= {normalise(head.section): normalise(head.section) for head in outline.headings}
    sections: defaultdict[str, list[Addition]] = defaultdict(list)
    for addition in add:
        follows = None if addition["replaces"] in remove else items.get(addition.get("after") or "")
        neighbour = follows or items.get(addition["replaces"] or "") or items.get(addition.get("before") or "")
        if neighbour and not at_top:
            marker = _MARKER.match(lines[neighbour.start])
            place = follows.end if follows else neighbour.start
            inserts[place] += _item(addition["text"], f"{marker[0].rstrip()} " if marker else "- ")
        else:
            section = normalise(addition["section"])
            sections[named.get(section, section)].append(addition)
    if at_top and add:
        inserts[front_matter_length(lines)] += "".join(_item(addition["text"], "- ") for addition in add) + gap
    else:
        for place, block in _section_inserts(outline, lines, sections):
            inserts[place] += block
    for item in outline.items:
        if key(item.text) in remove:
            lines[item.start : item.end] = [""] * (item.end - item.start - 1) + [gap.replace("\n", newline)]
    if len(lines) in inserts and lines and lines[-1] and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += newline
    body = "".join(inserts[number].replace("\n", newline) + line for number, line in enumerate([*lines, ""]))
    return BOM * text.startswith(BOM) + body


def _section_inserts(
    outline: Outline, lines: list[str], sections: dict[str, list[Addition]]
) -> Iterator[tuple[int, str]]:
    """Place each section's new items: after its last item, else after its last text, else under a new heading."""
    new_sections = ""
    for section, additions in sections.items():
        items = [item for item in outline.items if normalise(item.section) == section]
        others = [block for block in outline.headings + outline.prose if normalise(block.section) == section]
        bullet = lines[items[-1].start].lstrip()[0] if items else "-"
        block = "".join(_item(addition["text"], f"{bullet if bullet in '*+' else '-'} ") for addition in additions)
        if items:
            yield items[-1].end, block
        elif others or not section:
            place = max((other.end for other in others), default=0)
            yield place, "\n" * bool(place) + block + "\n" * bool("".join(lines[place : place + 1]).strip())
        else:
            new_sections += f"\n## {additions[0]['section']}\n\n{block}"
    if new_sections:
        yield len(lines), new_sections if lines and lines[-1].strip() else new_sections[1:]


def _item(text: str, marker: str) -> str:
    first, _, rest = text.partition("\n")
    return f"{marker}{first}\n" + (textwrap.indent(rest, " " * len(marker)) + "\n" if rest else "")
