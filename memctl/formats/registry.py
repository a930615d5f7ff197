"""The formats, and which one a file is. A new format is a module with `recognises` and `read`, and a line here."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Protocol

from memctl.base.errors import MemctlError, UsageError
from memctl.base.text import clean
from memctl.formats import (
    aider,
    chatgpt,
    claude_ai,
    claude_code,
    claude_export,
    cline,
    codex,
    copilot_chat,
    copilot_cli,
    cursor,
    gemini,
    llm_logs,
    messages,
    nanobot,
    notes,
    open_webui,
    opencode,
    pi,
    specstory,
    text,
)
from memctl.formats.authorship import disown_others
from memctl.formats.chat import Chat, NotATranscript, Source
from memctl.formats.fields import Json
from memctl.formats.json_stream import MAX_RECORD, UNDECODED, read_records
from memctl.formats.prompts import keep_only_typed
from memctl.formats.shared_block import without_block
from memctl.formats.tools import WorkTracker


class JsonReader(Protocol):
    """A module that reads a format made of JSON records."""

    def recognises(self, record: Json) -> bool:
        """Tell whether one record shows that its file has this format."""

    def read(self, records: Iterable[Json], source: Source) -> Iterator[Chat]:
        """Yield the chats in the records, noting on `source` what was skipped or doubted."""


class TextReader(Protocol):
    """A module that reads a format of plain text or Markdown."""

    def recognises(self, text: str) -> bool:
        """Tell whether a file's whole text has this format."""

    def read(self, text: str, source: Source) -> Iterator[Chat]:
        """Yield the chats in the text, noting on `source` what was skipped or doubted."""


# Tried in this order.
JSON_FORMATS: dict[str, JsonReader] = {
    "codex": codex,
    "pi": pi,
    "gemini": gemini,
    "claude-code": claude_code,
    "nanobot": nanobot,
    "chatgpt": chatgpt,
    "claude-ai": claude_ai,
    "opencode": opencode,
    "llm": llm_logs,
    "copilot-cli": copilot_cli,
    "open-webui": open_webui,
    "cline": cline,
    "cursor": cursor,
    "messages": messages,
}
TEXT_FORMATS: dict[str, TextReader] = {
    "aider": aider,
    "specstory": specstory,
    "claude-export": claude_export,
    "copilot-chat": copilot_chat,
    "text": text,
    "notes": notes,
}
FORMATS = (*JSON_FORMATS, *TEXT_FORMATS)

_ALIASES = {"openclaw": "pi", "roo": "cline", "markdown": "notes"} | dict.fromkeys(
    ("openai", "anthropic", "sharegpt", "json", "jsonl"), "messages"
)
_HEAD = 2**16
_RECORDS_TRIED = 1000
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_NOTE_SUFFIXES = (".md", ".markdown", ".txt")
_TEXT_SUFFIXES = (*_NOTE_SUFFIXES, ".text", ".log", ".rst", ".org", "")
_JSON_START = re.compile(
    r"\s*(?:(?:```|//)[^\n]*\n\s*|Exporting session[^\n{]*\s*)?"
    r'(?:\[\s*){0,2}(?:\{\s*"|\{\s*\}|(?<=\[)\]\s*\Z)'
)
_SIGNS_OF_A_CHAT = re.compile(r'"(?:role|mapping|chat_messages|sessionId|conversations)"')
_BINARY = re.compile(r"[\x00-\x08\udc80-\udcff]")
_PACKED = re.compile(r"\.jsonl?\.(?:gz|bz2|xz)\Z", re.I)


def format_named(name: str) -> str:
    """Return the format that a value of `--from` means."""
    key = name.strip().lower().replace("_", "-").replace(".", "-")
    if (key := _ALIASES.get(key, key)) not in FORMATS:
        raise UsageError(f"Unknown format {name!r}.", fix=f"Use one of: {', '.join(FORMATS)}.")
    return key


def read_chats(data: io.BufferedReader, source: Source, format: str | None = None) -> Iterator[Chat]:
    """Yield the chats in a file of any format. Without `format`, it is told from the content."""
    source.forced = bool(format)
    if _PACKED.search(source.name):
        raise MemctlError(f"{source.name} is compressed.", fix="Unpack it, and import the result.")
    encoding = json.detect_encoding(data.peek(4)[:4])
    # Bytes that are not text are kept as surrogates, so that they spoil only their own line.
    stream = io.TextIOWrapper(data, encoding, errors="surrogateescape")
    try:
        head = stream.read(_HEAD)
        if format in JSON_FORMATS or (not format and _is_json(head, source)):
            chats = _read_json(head, stream, source, format)
        else:
            chats = _read_text(head, stream, source, format)
        for chat in chats:
            chat.messages = WorkTracker().describe(chat.messages)
            if not chat.is_notes:
                keep_only_typed(chat)
                for message in (one for one in chat.messages if one.role == "user"):
                    source.warn_of_open_span(message.text, "message")
            yield chat
    except UnicodeDecodeError:
        raise _unknown(source, "is not text") from None
    finally:
        stream.detach()


def _is_json(head: str, source: Source) -> bool:
    if _JSON_START.match(head):
        return True
    if source.suffix in _JSON_SUFFIXES:
        return "{" in head or not (text.recognises(head) or aider.recognises(head))
    # JSON Lines under a title, or with a damaged first line.
    lines = [line for line in head.split("\n", 20)[:20] if line.strip()]
    return sum(line.startswith('{"') for line in lines) * 2 > len(lines)


def _read_json(head: str, stream: IO[str], source: Source, format: str | None) -> Iterator[Chat]:
    if format and source.named and head.strip() and not re.search(r"[{\[]", head):
        raise NotATranscript(f"{source.name} holds no JSON, so it is not a {format} file.", fix="Leave out --from.")
    records = read_records(head, stream, source)
    if not (format and source.named):
        format, records = _recognise(records, source, [format] if format else list(JSON_FORMATS))
    if format:
        source.format = format
        yield from JSON_FORMATS[format].read(records, source)
    elif not source.damage and not source.skipped:
        source.format = "messages"  # It is empty, or its first line is still being written.
    elif not source.damage or not (source.named or source.suffix == ".jsonl" or _SIGNS_OF_A_CHAT.search(head)):
        source.damage.clear()
        if source.path and source.path.name.startswith("manifest-") and "http" in head:
            fix = "Download the zips that it links to, and import the one that holds conversations.json."
            raise NotATranscript(f"{source.name} only lists the parts of an export.", fix=fix)
        raise _unknown(source, "holds no messages in a format that memctl knows")


def _recognise(records: Iterator[Json], source: Source, names: list[str]) -> tuple[str | None, Iterator[Json]]:
    for record in islice(records, _RECORDS_TRIED):
        if name := next((name for name in names if JSON_FORMATS[name].recognises(record)), None):
            return name, chain([record], records)
        source.skipped += 1
        if "content" in record or "role" in record:
            source.warn_once("no `role` and `content` among the keys", list(record), "Such messages are skipped.")
    return None, records


def _read_text(head: str, stream: IO[str], source: Source, format: str | None) -> Iterator[Chat]:
    is_plain = source.suffix in _TEXT_SUFFIXES and not source.logs_only
    is_binary = "\0" in head and len(_BINARY.findall(head)) > len(head) // 10
    if is_binary or not (is_plain or source.named):
        raise _unknown(source, "is not text")
    whole = _whole_text(head, stream, source)
    source.format = format or next(name for name, reader in TEXT_FORMATS.items() if reader.recognises(whole))
    may_be_notes = source.suffix in (_TEXT_SUFFIXES if source.named else _NOTE_SUFFIXES)
    if source.format == "notes" and not (format or may_be_notes):
        raise _unknown(source, "is not in a format that memctl knows")
    if source.format == "notes":
        whole = without_block(whole, source.name)
    for chat in TEXT_FORMATS[source.format].read(whole, source):
        if chat.is_notes:
            disown_others(chat, whole, source)
        elif source.format != "aider":
            chat.misread_as = _misreading(whole, chat, source)
        yield chat


def _misreading(whole: str, chat: Chat, source: Source) -> Chat | None:
    """Read a text as release 0.1.0 did, by plain labels or else as notes. None if that gives the same messages."""
    unreported = Source(source.name, source.path)
    with suppress(MemctlError):
        old = text.read_plain(whole, unreported) or next(notes.read(whole, unreported))
        before, now = ([(message.role, message.text) for message in one.messages] for one in (old, chat))
        return old if old.is_notes or before != now or chat.id else None
    return None


def _whole_text(head: str, stream: IO[str], source: Source) -> str:
    whole = head + stream.read(MAX_RECORD + 1 - len(head))
    if len(whole) > MAX_RECORD:
        raise MemctlError(f"{source.name} is longer than the limit of {MAX_RECORD >> 20} MB for text.", fix="Split it.")
    if bad := UNDECODED.search(whole):
        source.line = whole.count("\n", 0, bad.start()) + 1
        raise MemctlError(f"{source.place}: not UTF-8 text.", fix="Save the file as UTF-8.")
    # Colour codes from a terminal, and the unbreakable spaces of a web page, would hide a turn's label.
    return clean(whole).replace("\xa0", " ")


def _unknown(source: Source, cause: str) -> NotATranscript:
    return NotATranscript(
        f"{source.name} {cause}.",
        fix='Write messages as {"role": "user", "content": "..."}, or name the format: --from ' + "|".join(FORMATS),
    )
