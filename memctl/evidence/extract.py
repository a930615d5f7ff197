"""Phase 1: asking a model for the facts in some chats, and keeping those whose quotes are found."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from memctl.base.redaction import redact
from memctl.base.text import clean, one_line, shorten
from memctl.base.tokens import count_tokens
from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import SourceText, terms
from memctl.evidence.proposals import Extraction, ProposedFact, Quote
from memctl.evidence.quotes import find_quotes
from memctl.evidence.sources import Trust, source_message, trust_in
from memctl.evidence.transcript import Speech, render_chat, transcript_of
from memctl.language.dates import resolve_dates
from memctl.llm import Model, TooLong
from memctl.records.facts import DEFAULT_IMPORTANCE, KINDS, USER
from memctl.records.fold import State
from memctl.records.times import day_of
from memctl.records.types import Claim, Evidence, Message
from memctl.workspace.templates import template

CHUNK_TOKENS = 12_000
LONGEST_FACT = 900  # So that one fits an entry.
# Short chats share a call up to these sizes. Beyond them the instructions are a small part of what is sent.
_SHARED_TOKENS, _SHARED_CHATS = 6000, 10
_ABOUT_CHARACTERS = 400
_SHORTEST_HALF = 500
_MOST_HALVINGS_AFTER_A_CALL = 4
_NUMBER, _DATE = re.compile(r"\bv?\d"), re.compile(r"\d{4}-\d\d-\d\d")
_BULLET = re.compile(r"^(?:[-*+]\s+)+")


class Refused(Exception):
    """Why a model's proposal is not taken."""


class _QuoteNotFound(Refused):
    """The proposal has no quote, or one that nobody said."""


class Refusal(NamedTuple):
    """A refused proposal, as the log keeps it."""

    text: str
    reason: str


@dataclass
class Extracted:
    """What a model found in one chat."""

    claims: list[Claim] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    is_read: bool = True  # False if every proposal lacked a findable quote, so that the reply says nothing of the chat.


class _Part(NamedTuple):
    """A chat, or a piece of one, under the number that the model sees."""

    number: int
    lines: list[Speech]


def describe_user(state: State) -> str:
    """Say who the user is, from USER.md, for a model that reads a chat in which they are not introduced."""
    known = [fact for fact in state.lines("live") if fact.file == USER]
    known.sort(key=lambda fact: fact.kind != "identity")
    return shorten("; ".join(fact.head.rstrip(".") for fact in known[:5]), _ABOUT_CHARACTERS)


def share_calls(chats: Iterable[list[Message]], model: Model) -> Iterator[list[list[Message]]]:
    """Group the chats, in order, so that short ones share a call."""
    group: list[list[Message]] = []
    used, room = 0, min(_SHARED_TOKENS, model.room // 2)
    for chat in chats:
        tokens = count_tokens(render_chat(0, transcript_of(chat)))
        if group and (used + tokens > room or len(group) == _SHARED_CHATS):
            yield group
            group, used = [], 0
        group.append(chat)
        used += tokens
    if group:
        yield group


def extract_all(model: Model, chats: list[list[Message]], about: str = "") -> list[Extracted]:
    """Return the facts of each chat. Raises a ModelError unless every part of every chat was read."""
    parts = [_Part(number, transcript_of(chat)) for number, chat in enumerate(chats, 1)]
    parts = [part for part in parts if any(trust_in(line.message) > Trust.TOOL for line in part.lines)]
    proposed: dict[int, list[ProposedFact]] = {number: [] for number in range(1, len(chats) + 1)}
    for fact in _ask(model, parts, about, _MOST_HALVINGS_AFTER_A_CALL) if parts else []:
        for number in _chats_of(fact, {part.number: chats[part.number - 1] for part in parts}):
            proposed[number].append(fact)
    found = [_checked(facts, chats[number - 1], about) for number, facts in proposed.items()]
    # A reply with nothing but quotes from nowhere cannot be trusted about the chats that it passed over either.
    is_read = any(one.claims for one in found) or all(one.is_read for one in found)
    return found if is_read else [replace(one, is_read=False) for one in found]


def as_line(text: str | None) -> str:
    """Return a model's text as one safe line of a Markdown list."""
    line = _BULLET.sub("", one_line(redact(clean(text or ""))))
    if not any(character.isalnum() for character in line):
        raise Refused("it has no text")
    if len(line) > LONGEST_FACT:
        raise Refused(f"it is longer than {LONGEST_FACT} characters")
    return line


def quoted(quote: Quote | None, sources: list[Message], text: str) -> list[Evidence]:
    """Return where a proposal's quotes were said. Raises Refused unless a person or the assistant said them."""
    if not quote:
        raise _QuoteNotFound("it has no quote")
    if not (evidence := find_quotes(quote, sources, text)):
        raise _QuoteNotFound("its quote is not in the source")
    if trust_in(source_message(evidence, sources)) == Trust.TOOL:
        raise Refused("it rests on tool output, which is never trusted")
    return [{"id": item["id"], "quote": redact(clean(item["quote"]))} for item in evidence]


def dated(text: str, message: Message) -> str:
    """Add the absolute date to each relative one that the model left in the text."""
    return text if message.get("undated") else resolve_dates(text, message["at"])


def refusal(text: str, reason: Refused) -> Refusal:
    """Make a refused proposal safe and short enough to log."""
    return Refusal(shorten(redact(clean(text)), 300), str(reason))


def _chats_of(fact: ProposedFact, chats: dict[int, list[Message]]) -> list[int]:
    """The chats that a fact is from. Its quotes decide, and the model's word only where they are in several."""
    if len(chats) == 1:
        return list(chats)
    found = [number for number, chat in chats.items() if find_quotes(fact.quote, chat)] or list(chats)
    if len(found) == 1 or fact.chat in found:
        return found if len(found) == 1 or fact.chat is None else [fact.chat]
    wanted = terms(fact.text)
    shared = {number: len(SourceText("\n".join(m["text"] for m in chats[number])).shared(wanted)) for number in found}
    return [number for number in found if shared[number] == max(shared.values())]


def _checked(facts: list[ProposedFact], chat: list[Message], about: str) -> Extracted:
    words, known = ChatWords(chat), SourceText(about)
    claims: dict[str, Claim] = {}
    refusals, unfound = [], 0
    for fact in facts:
        try:
            claim = _claim(fact, chat)
        except Refused as reason:
            refusals.append(refusal(fact.text, reason))
            unfound += isinstance(reason, _QuoteNotFound)
            continue
        if doubt := words.doubt(claim["text"], claim["evidence"], known):
            claim["doubt"] = doubt
        claims.setdefault(claim["text"], claim)
    return Extracted(list(claims.values()), refusals, is_read=not facts or unfound < len(facts))


def _claim(fact: ProposedFact, chat: list[Message]) -> Claim:
    evidence = quoted(fact.quote, chat, fact.text)
    message, kind = source_message(evidence, chat), (fact.kind or "").lower()
    if kind == "configuration" and _NUMBER.search(_DATE.sub("", fact.text)):  # A port or a version will change.
        kind = "fact"
    claim: Claim = {
        "text": as_line(dated(as_line(fact.text), message)),
        "kind": kind if kind in KINDS else "fact",
        "importance": min(10, max(1, round(fact.importance or DEFAULT_IMPORTANCE))),
        "evidence": evidence,
    }
    with suppress(ValueError):
        if (until := date.fromisoformat(fact.until or "")) >= day_of(message["at"]):
            claim["until"] = until.isoformat()
    return claim


def _ask(model: Model, parts: list[_Part], about: str, halvings: int) -> list[ProposedFact]:
    """What does not fit, or gets a reply that is cut off, is read in halves."""
    system, chats = template("extract.md"), [render_chat(*part) for part in parts]
    prompt = "\n\n".join([f"Already known of the user: {about}", *chats] if about else chats)
    can_halve = len(parts) > 1 or len(parts[0].lines) > 1 or len(parts[0].lines[0].text) > 2 * _SHORTEST_HALF
    if not can_halve or count_tokens(prompt) <= min(CHUNK_TOKENS, model.room - count_tokens(system)):
        try:
            return model.ask_json(system, prompt, Extraction).facts
        except TooLong:
            if not can_halve or not halvings:
                raise
            halvings -= 1
    if len(parts) > 1:
        halves = [parts[: len(parts) // 2], parts[len(parts) // 2 :]]
    else:
        halves = [[_Part(parts[0].number, half)] for half in _halves(parts[0].lines)]
    return [fact for half in halves for fact in _ask(model, half, about, halvings)]


def _halves(lines: list[Speech]) -> tuple[list[Speech], list[Speech]]:
    """Cut a chat before a user's message where it can, and a lone message at the end of a sentence."""
    if len(lines) == 1:
        message, text = lines[0]
        middle = len(text) // 2
        cut = max(text.rfind(end, middle // 2, middle) for end in ("\n", ". ", "。")) + 1 or middle
        return [Speech(message, text[:cut])], [Speech(message, text[cut:])]
    starts = range(1, len(lines))
    turns = [start for start in starts if lines[start].message["role"] == "user"]
    cut = min(turns or starts, key=lambda start: abs(2 * start - len(lines)))
    return lines[:cut], lines[cut:]
