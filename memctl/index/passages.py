"""Passages, the units that are found, ranked and packed: cutting a record into them, and their printed forms."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from memctl.base.text import clean, one_line, shorten
from memctl.base.tokens import count_tokens
from memctl.index.schema import RECAP
from memctl.language.markup import code_blocks
from memctl.language.rules import is_rule
from memctl.records.facts import SOUL, USER, Fact

# The forms of passage. A fact's section and a skill's body help to find it, and are not part of its text.
TEXT, CODE, RULE, SECTION, BODY = "text", "code", "rule", "section", "body"
MEDIA = ("image", "audio", "video", "data")
# Shell commands, by how they went. RAN has no known result, and LOOKED only shows something, as `ls` does.
COMMANDS = PASSED, FAILED, RAN, LOOKED = "passed", "failed", "ran", "looked"
# The rest of a coding agent's tool traffic.
EDIT, READ, TODO, COMMIT, ERROR, OUTPUT = "edit", "read", "todo", "commit", "error", "output"
LONGEST, _SHORTEST = 600, 40

# Where to cut, best first. The space goes with what follows, so that the parts add up to the whole.
_BREAKS = (r".*\S(?=[ \t]*\n)", r".*(?:[.!?][\"')”]?(?= )|[。！？])", r".*\S(?=\s)")
# A Markdown heading, a line in bold or one that ends in a colon, at the end of a passage.
_DANGLING = r"(?:\n\s*(?:#+ [^\n]*|\*\*[^\n]*\*\*:?|[^\n]*:|-{3,}))+\Z"


class Part(NamedTuple):
    """A passage before it is written to the index."""

    form: str
    text: str
    ended: str | None = None  # When it stopped being true, if it has.
    closing: bool = False  # It is in the last reply of a coding agent's turn.
    # For an error that went away: the range of passages that fixed it, counted from this one.
    fix_start: int | None = None
    fix_end: int | None = None
    is_extra: bool = False  # It follows the record's own text and never joins it, as an attachment does.


class Passage(NamedTuple):
    """A piece of a record's text, with what the index knows of that record."""

    key: int
    id: str  # Of its record.
    kind: str  # Of its thread.
    thread: str  # For a message, the id of its conversation.
    at: str
    local_time: str  # The same moment on this machine's clock, as YYYY-MM-DD HH:MM:SS.
    project: str | None
    role: str | None
    name: str | None
    label_tokens: int | None  # Of the speaker's label.
    part: int
    parts: int  # Of its record's text. Extras, such as attachments, come after those.
    form: str
    text: str
    tokens: int  # Of a space, its plain form and a newline.
    quoted_tokens: int  # Of a space, its escaped form in quotes and a newline.
    ended: str | None = None
    closing: bool = False
    fix_start: int | None = None
    fix_end: int | None = None
    is_work: bool = False  # Its conversation is a coding agent's.
    title: str | None = None  # Of its conversation or note.
    title_tokens: int | None = None
    cut: bool = False

    @property
    def day(self) -> str:
        return self.local_time[:10]

    @property
    def handle(self) -> str:
        """A name for the passage that, unlike its key, is the same after a rebuild."""
        return f"{self.id}:{self.part}" if self.kind != RECAP else f"{self.id}:{self.form}{self.part}"

    @property
    def is_text(self) -> bool:
        return self.form not in (SECTION, BODY)


class DocumentRow(NamedTuple):
    """A fact, other text from a Markdown file, a skill, or a row that another program added to the history."""

    kind: str
    file: str
    working: bool
    place: int
    fact: Fact | None
    disputed: bool = False  # Its removal waits for the user.
    procedure: str = ""  # The id of the numbered list that it is a step of, or that it is.
    has_trigger: bool = False
    unfilled: bool = False  # A form's blank, which can be found and is never packed.

    @property
    def waits_for_trigger(self) -> bool:
        """It is given at its moment, or after the other lines. A pin keeps it among those."""
        return self.has_trigger and not (self.fact and self.fact.pinned)

    @property
    def has_own_heading(self) -> bool:
        """It is packed under its file's name, and not among the rules and facts."""
        return self.file in (USER, SOUL)


def split(text: str, longest: int = LONGEST) -> list[tuple[str, str]]:
    """Cut a text into passages, each with its form, at the best break before `longest` characters."""
    text = clean(text).replace("\u2028", "\n").replace("\u2029", "\n").strip()
    return [(form, part) for form, block in _blocks(text) for part in _parts(block, longest) if not part.isspace()]


def with_rules(passages: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Mark the standing instructions among a user's passages."""
    return [(RULE if form == TEXT and is_rule(text) else form, text) for form, text in passages]


def describe_media(message: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Describe each attachment of a message as a passage."""
    media = message.get("media")
    found = [item for item in media if isinstance(item, dict)] if isinstance(media, list) else []
    return [(item["kind"], _description(item)) for item in found if item.get("kind") in MEDIA]


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    done = 0
    for start, end in code_blocks(text):
        yield TEXT, text[done:start]
        yield CODE, text[start:end]
        done = end
    yield TEXT, text[done:]


def _parts(block: str, longest: int) -> Iterator[str]:
    start = 0
    while len(block) - start > longest:
        breaks = (re.compile(pattern, re.S).match(block, start + longest // 3, start + longest) for pattern in _BREAKS)
        end = next((found.end() for found in breaks if found), start + longest)
        # A heading belongs with what it introduces.
        if longest < LONGEST and (heading := re.compile(_DANGLING).search(block, start + _SHORTEST, end)):
            end = start + (len(block[start : heading.start()].rstrip()) or end - start)
        yield block[start:end]
        start = end
    if start < len(block):
        yield block[start:]


def _description(item: Mapping[str, Any]) -> str:
    caption, transcript = (_inside_brackets(item.get(key, "")) for key in ("caption", "transcript"))
    timed = item["kind"] in ("audio", "video")
    seconds = item.get("seconds")
    details = [
        "" if timed else caption,
        f"{item['width']}x{item['height']}" if not timed and item.get("width") and item.get("height") else "",
        f"{int(seconds) // 60}:{int(seconds) % 60:02} duration"
        if isinstance(seconds, int | float) and 0 <= seconds < 1e9
        else "",
        f"{item['scenes']} scenes" if item.get("scenes") else "",
        f'topic: "{caption}"' if timed and caption else "",
        f'transcript: "{transcript}"' if transcript else "",
    ]
    said = one_line(clean(", ".join(filter(None, details))))
    return f"[{item['kind'].upper()}: {said}]" if said else f"[{item['kind'].upper()}]"


def _inside_brackets(value: object) -> str:
    return str(value or "").translate(str.maketrans('[]"', "()'"))


CONTINUED = "| "
# The second branch is a tag that the next passage may complete.
_WRAPPER = re.compile(r"<(?=\s*/?\s*(?:memory|vm:context)\b|[\s/\w:]{0,12}\Z)", re.I)
_LINE_BREAKS = re.compile(r"\n(?:[^\S\n]*\n)*")
_LONE_SPACE = re.compile(r" (?<=\S )(?=\S)")
_NOT_IN_NAMES = re.compile(r"[^\w .'@/-]")
_NAME_LENGTH = 40
_quote = json.JSONEncoder(ensure_ascii=False).encode


def plain(text: str) -> str:
    """Write a text for Markdown. Later lines are marked, so that none can pass for a heading or another speaker's."""
    body = text.rstrip().lstrip("\n") if "\n" in text else text.strip()
    if "<" in body:
        body = _WRAPPER.sub("&lt;", body)
    return _LINE_BREAKS.sub("\n" + CONTINUED, body) if "\n" in body else body


def escaped(text: str) -> str:
    """Write a text as the inside of a JSON string."""
    return _quote(text)[1:-1] if "<" not in text else "\\u003c".join(_quote(p)[1:-1] for p in _WRAPPER.split(text))


def count_forms(text: str, encoding: str) -> tuple[int, int]:
    """Count the tokens of a text's plain and escaped forms, as each stands on a line after a space."""
    # No token reaches across a lone space, and words recur, so looking each one up beats encoding the line.
    count, bare, inside = _word_counter(encoding), _words(plain(text)), _words(escaped(text))
    middle = sum(map(count, bare[1:-1]))
    quoted_middle = middle if inside == bare else sum(map(count, inside[1:-1]))
    return middle + _count_ends(bare, "", count), quoted_middle + _count_ends(inside, '"', count)


def _words(text: str) -> list[str]:
    words = text.split(" ")
    return words if "" not in words and text.isprintable() else _LONE_SPACE.split(text)


def _count_ends(words: list[str], quote: str, count: Callable[[str], int]) -> int:
    first, last = f"{quote}{words[0]}", f"{quote}\n"
    return count(first + last) if len(words) == 1 else count(first) + count(words[-1] + last)


def word_counts(text: str, encoding: str) -> dict[str, int]:
    """Count the tokens of each word of a text, as it stands after a space."""
    return {word: _word_counter(encoding)(word) for word in text.split()}


@cache
def _word_counter(encoding: str) -> Callable[[str], int]:
    return lru_cache(maxsize=50_000)(lambda word: count_tokens(f" {word}", encoding))


@lru_cache(maxsize=256)
def safe_name(name: str) -> str:
    """Reduce a name to a short line with no markup."""
    return shorten(_NOT_IN_NAMES.sub(" ", name).strip(" .'@/-_"), _NAME_LENGTH)


def speaker_label(role: str, name: str) -> str:
    """Name a speaker. Only a user goes by name alone, so that no tool can pass for one."""
    if not name:
        return role.capitalize()
    return name if role == "user" else f"{role.capitalize()} ({name})"
