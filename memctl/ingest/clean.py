"""Making a reader's messages fit to store: cleaned, redacted, and without what nobody said."""

import re
from collections.abc import Iterable

from memctl.base.asked_secrets import question_in
from memctl.base.model_markup import INTERNAL_CALL, without_reasoning
from memctl.base.named_secrets import looks_secret
from memctl.base.redaction import MARK, redact, secrets_in, without_words
from memctl.base.text import clean, shorten
from memctl.formats.chat import RawMessage
from memctl.formats.content import extract_inline
from memctl.formats.noise import SUMMARY, without_injected
from memctl.records.ids import make_id
from memctl.records.types import Media, Work

TOOL_CHARACTERS = 300
_READ_FOR_AN_ID = 20_000  # Of a tool's text, when only its start is needed.
_LABEL_CHARACTERS = 100
_LINE_CHARACTERS = 500
_CAPTION_CHARACTERS = 1000
_RUNS_MEMCTL = re.compile(r'\A[\w.-]*memctl|(?:["(;&|]|\brun|-m) ?(?:[\w./~-]{0,80}/)?memctl [a-z-]')


def tidy(messages: list[RawMessage], *, whole: bool = False) -> list[RawMessage]:
    """Clean messages in place, and return those that hold something. Tool text is shortened unless wanted `whole`."""
    if not whole:
        prompt = next((one.text for one in messages if "user" in (one.role, one.former_role) and one.text), "")
        messages = [] if INTERNAL_CALL in prompt else _without_own_calls(messages)
    secrets: set[str] = set()
    said = ((one.role, one.call, one.stored_text or one.text) for one in messages)
    for message, asked in zip(messages, questions(said), strict=True):
        raw = message.text
        _tidy(message, whole, asked)
        if MARK in message.text or MARK in message.stored_text:
            secrets.update(filter(looks_secret, secrets_in(clean(raw[:_READ_FOR_AN_ID]), asked)))
    for message in messages if secrets else []:
        _hide_again(message, secrets)
    return [message for message in messages if message.text or message.media or message.stored_text]


def questions(messages: Iterable[tuple[str, str, str]]) -> list[str]:
    """Find what each message answers, from the role, call and text of each: its call, or the other's question."""
    calls: dict[str, str] = {}
    last_said = {"user": "", "assistant": ""}
    found = []
    for role, call, text in messages:
        if call:
            found.append(calls.get(call, ""))
            calls.setdefault(call, text)
        elif role in last_said:
            other = "assistant" if role == "user" else "user"
            found.append(question_in(last_said[other]))
            last_said = {role: text, other: last_said[other] if role == "assistant" else ""}
        else:
            found.append("")
    return found


def tidy_work(work: Work, text: str) -> Work:
    """Clean and redact what a tool did. `text` is its message's, which is clean already."""
    tidied = work.copy()
    if "call" in work:
        tidied["call"] = make_id("", work["call"])[:10]
    if "command" in work:
        tidied["command"] = text
    if "folder" in work:
        tidied["folder"] = label(work["folder"], _LINE_CHARACTERS)
    for key in ("paths", "todos", "done", "errors"):
        if key in work:
            tidied[key] = [label(line, _LINE_CHARACTERS) for line in work[key]]
    if "commits" in work:
        tidied["commits"] = [one | {"subject": label(one["subject"], _LINE_CHARACTERS)} for one in work["commits"]]
    return tidied


def brief(role: str, text: str) -> str:
    """Shorten a text to what its message's id is made of."""
    return shorten(text, TOOL_CHARACTERS) if role == "tool" else text


def label(text: str, limit: int = _LABEL_CHARACTERS) -> str:
    """Make a short, redacted line of a name or a title."""
    return shorten(redact(clean(text)), limit)


def _without_own_calls(messages: list[RawMessage]) -> list[RawMessage]:
    """Leave out an agent's calls to memctl. Their results would bring back what has been forgotten since."""
    own = {one.call for one in messages if one.call and one.name and _RUNS_MEMCTL.search(one.text[:TOOL_CHARACTERS])}
    return [message for message in messages if message.call not in own] if own else messages


def _hide_again(message: RawMessage, secrets: set[str]) -> None:
    """Hide the secrets that another message showed to be such. Ids are made of `text`, so that stays."""
    text = message.stored_text or message.text
    if (safe := without_words(text, secrets)) != text:
        message.stored_text = safe
    if "errors" in message.work:
        message.work["errors"] = [without_words(line, secrets) for line in message.work["errors"]]


def _tidy(message: RawMessage, whole: bool, asked: str) -> None:
    role = message.former_role or message.role
    if message.stored_text:
        message.stored_text = redact(clean(message.stored_text), asked).strip()
        if role == "tool" and not whole:
            message.text = message.stored_text if message.id else message.text[:_READ_FOR_AN_ID]
    plain, inline = extract_inline(without_injected(clean(message.text)))
    if role == "assistant":
        plain = without_reasoning(plain)
    text = redact(plain, asked)
    if text != plain and not message.id:
        message.unredacted = plain
    text = text.strip() if whole else brief(role, text.strip())
    message.text = "" if role == "user" and text.startswith(SUMMARY) else text
    if message.name:
        message.name = label(message.name)
    if message.media or inline:
        message.media = [_tidy_media(media) for media in message.media + inline]


def _tidy_media(media: Media) -> Media:
    if "caption" in media:
        media["caption"] = label(media["caption"], _CAPTION_CHARACTERS)
    if "transcript" in media:
        media["transcript"] = redact(clean(media["transcript"]))
    return media
