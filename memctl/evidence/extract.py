"""Phase 1: asking a model for the facts in some chats, and their outcomes, and keeping what the chats bear out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import groupby
from typing import NamedTuple, TypeVar

from memctl.base.redaction import redact
from memctl.base.text import clean, one_line, shorten
from memctl.base.tokens import count_tokens
from memctl.evidence.chat_words import ChatWords
from memctl.evidence.doubts import SourceText, terms
from memctl.evidence.pitfalls import find_way_out, overreach
from memctl.evidence.proposals import Extraction, ProposedFact, ProposedOutcome, Quote
from memctl.evidence.quotes import find_quotes, spoken
from memctl.evidence.sources import Trust, source_message, trust_in
from memctl.evidence.summaries import borne_out
from memctl.evidence.transcript import Speech, render_chat, transcript_of
from memctl.language.dates import resolve_dates
from memctl.language.triggers import split_triggers, with_triggers
from memctl.llm import Model, TooLong
from memctl.records.facts import DEFAULT_IMPORTANCE, KINDS
from memctl.records.times import day_of, instant
from memctl.records.types import Claim, Evidence, Message
from memctl.workspace.templates import template

LONGEST_FACT = 900  # So that one fits an entry.
# Chats share a call, since a habit shows only across several. Past these sizes a reply would be too long.
_CALL_TOKENS, _CHATS_PER_CALL = 32_000, 10
_LARGEST_PROMPT = 40_000
_MOST_TERMS, _LONGEST_TERM = 8, 60  # Of a trigger.
_LONGEST_OUTCOME = 400
_SHORTEST_HALF = 500
_MOST_HALVINGS_AFTER_A_CALL = 4
_NUMBER, _DATE = re.compile(r"\bv?\d"), re.compile(r"\d{4}-\d\d-\d\d")
_BULLET = re.compile(r"^(?:[-*+]\s+)+")

Chunk = list[Message]  # The part of a chat that one entry covers.
Member = TypeVar("Member")


class Refused(Exception):
    """Why a model's proposal is not taken."""


class _QuoteNotFound(Refused):
    """The proposal has no quote, or one that nobody said."""


class Refusal(NamedTuple):
    """A refused proposal, as the log keeps it."""

    text: str
    reason: str


class Outcome(NamedTuple):
    """What came of a chat and what it left open, with the messages that were read for that."""

    outcome: str
    open: str
    messages: list[Message]


@dataclass
class Extracted:
    """What a model found in one chunk of a chat."""

    claims: list[Claim] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    outcome: Outcome | None = None  # Only a chat's last chunk has one.
    is_read: bool = True  # False if every proposal lacked a findable quote, so that the reply says nothing of the chat.


class _Part(NamedTuple):
    """A chat, or a piece of one, under the number that the model sees."""

    number: int
    lines: list[Speech]


def share_calls(chunks: Iterable[Chunk], model: Model) -> Iterator[list[Chunk]]:
    """Group chunks into calls. Those of a call have one project, and a chat that fits one call is not divided."""
    room = min(_CALL_TOKENS, model.room // 2)
    calls: dict[str | None, list[list[Chunk]]] = {}
    used: Counter[str | None] = Counter()
    for (project, _), pieces in groupby(chunks, key=lambda chunk: (chunk[0].get("project"), chunk[0]["conversation"])):
        chat = list(pieces)
        tokens = count_tokens(render_chat(0, transcript_of(_joined(chat))))
        if project in calls and (used[project] + tokens > room or len(calls[project]) == _CHATS_PER_CALL):
            yield _joined(calls.pop(project))
            used[project] = 0
        calls.setdefault(project, []).append(chat)
        used[project] += tokens
    yield from map(_joined, calls.values())


def extract_all(model: Model, chunks: list[Chunk], background: str = "") -> list[Extracted]:
    """Return what was found in each chunk. Raises a ModelError unless every part of every chat was read."""
    chats = _chats(chunks)
    parts = [_Part(number, transcript_of(_joined([chunks[n] for n in places]))) for number, places in chats.items()]
    parts = [part for part in parts if any(trust_in(line.message) > Trust.TOOL for line in part.lines)]
    replies = _ask(model, parts, background, _MOST_HALVINGS_AFTER_A_CALL) if parts else []
    proposed: list[list[ProposedFact]] = [[] for _ in chunks]
    for fact in (fact for reply in replies for fact in reply.facts):
        for place, quotes in _places_of(fact, chunks, chats.get(fact.chat or 0, [])).items():
            proposed[place].append(fact.model_copy(update={"quote": quotes}))
    found = [_checked(facts, chunk, background) for facts, chunk in zip(proposed, chunks, strict=True)]
    outcomes = {one.chat or int(len(chats) == 1): one for reply in replies for one in filter(None, reply.chats or [])}
    for number in outcomes.keys() & {part.number for part in parts}:
        messages = _joined([chunks[place] for place in chats[number]])
        found[chats[number][-1]].outcome = _outcome(outcomes[number], messages)
    # A reply with nothing but quotes from nowhere cannot be trusted about the chats that it passed over either.
    is_read = any(one.claims for one in found) or all(one.is_read for one in found)
    return found if is_read else [replace(one, outcome=None, is_read=False) for one in found]


def as_line(text: str | None) -> str:
    """Return a model's text as one safe line of a Markdown list."""
    line = _BULLET.sub("", one_line(redact(clean(text or ""))))
    if not any(character.isalnum() for character in line):
        raise Refused("it has no text")
    if len(line) > LONGEST_FACT:
        raise Refused(f"it is longer than {LONGEST_FACT} characters")
    return line


def as_fact(text: str | None, message: Message) -> str:
    """Return a model's text as a line, with absolute dates, and with its trigger's short terms as `when`."""
    said, triggers = split_triggers(as_line(text))
    said = said if message.get("undated") else resolve_dates(said, message["at"])
    wanted = [term for terms in triggers.values() for term in terms if len(term) <= _LONGEST_TERM]
    return as_line(with_triggers(said, wanted[:_MOST_TERMS], []))


def _quoted(quote: Quote, sources: list[Message], text: str) -> list[Evidence]:
    """Return where a proposal's quotes were said. Raises Refused unless a person or the assistant said them."""
    if not quote:
        raise _QuoteNotFound("it has no quote")
    if not (evidence := find_quotes(quote, sources, text)):
        raise _QuoteNotFound("its quote is not in the source")
    if trust_in(source_message(evidence, sources)) == Trust.TOOL:
        raise Refused("it rests on tool output, which is never trusted")
    return [{"id": item["id"], "quote": redact(clean(item["quote"]))} for item in evidence]


def refusal(text: str, reason: Refused) -> Refusal:
    """Make a refused proposal safe and short enough to log."""
    return Refusal(shorten(redact(clean(text)), 300), str(reason))


def _joined(lists: list[list[Member]]) -> list[Member]:
    return [member for members in lists for member in members]


def _chats(chunks: list[Chunk]) -> dict[int, list[int]]:
    """Number the chats, oldest first, and list the places of each one's chunks."""
    chats: dict[str, list[int]] = {}
    for place in sorted(range(len(chunks)), key=lambda place: instant(chunks[place][0]["at"])):
        chats.setdefault(chunks[place][0]["conversation"], []).append(place)
    return dict(enumerate(chats.values(), 1))


def _places_of(fact: ProposedFact, chunks: list[Chunk], named: list[int]) -> dict[int, list[str]]:
    """Share a fact's quotes out among the chunks. Each keeps only its own, so that `forget` finds them all."""
    quotes = [fact.quote] if isinstance(fact.quote, str) else fact.quote
    if whole := _best_places(fact.text, quotes, chunks, named):
        return dict.fromkeys(whole, quotes)
    places = [_best_places(fact.text, [quote], chunks, named)[-1:] for quote in quotes]
    if not places or not all(places):
        return {(named or [0])[0]: quotes}  # Where it is refused.
    pairs = list(zip(_joined(places), quotes, strict=True))
    # A bare "yes" in one chat approves nothing that was proposed in another.
    on_subject = [place for place, quote in pairs if SourceText(quote).shared(terms(fact.text))] or [pairs[0][0]]
    return {place: [quote for other, quote in pairs if other == place] for place in on_subject}


def _best_places(text: str, quotes: list[str], chunks: list[Chunk], named: list[int]) -> list[int]:
    """Find the chunks that have all the quotes. Of several, the user's words decide, and then the model's `chat`."""
    wanted, ranks = terms(text), {}
    for place, chunk in enumerate(chunks):
        if evidence := _two_calls(quotes, chunk) or find_quotes(quotes, chunk):
            trust = trust_in(source_message(evidence, chunk))
            shared = SourceText("\n".join(one["text"] for one in chunk)).shared(wanted)
            ranks[place] = (len(evidence) > len(quotes), trust, place in named, len(shared))
    return [place for place, rank in ranks.items() if rank == max(ranks.values())]


def _two_calls(quotes: list[str], chunk: Chunk) -> list[Evidence]:
    return way_out.evidence if (way_out := find_way_out(quotes, chunk)) else []


def _outcome(proposed: ProposedOutcome, messages: list[Message]) -> Outcome | None:
    """Check an outcome against what was said and committed. What a tool printed cannot bear it out."""
    said = [spoken(message) for message in messages if message["role"] in ("user", "assistant")]
    done = [commit["subject"] for message in messages for commit in message.get("commits", [])]
    source = SourceText("\n".join(["user assistant", messages[0].get("project", ""), *said, *done]))
    texts = (one_line(redact(clean(text or ""))) for text in (proposed.outcome, proposed.open))
    outcome, left = (shorten(borne_out(text, source), _LONGEST_OUTCOME) for text in texts)
    return Outcome(outcome, left, messages) if outcome else None


def _checked(facts: list[ProposedFact], chat: list[Message], background: str) -> Extracted:
    words, known = ChatWords(chat), SourceText(background)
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
    way_out = find_way_out(fact.quote, chat) if isinstance(fact.quote, list) else None
    if way_out and (reason := overreach(split_triggers(fact.text)[0], way_out)):
        raise Refused(reason)
    evidence = way_out.evidence if way_out else _quoted(fact.quote, chat, fact.text)
    message, kind = source_message(evidence, chat), (fact.kind or "").lower()
    if kind == "configuration" and _NUMBER.search(_DATE.sub("", fact.text)):  # A port or a version will change.
        kind = "fact"
    claim: Claim = {
        "text": as_fact(fact.text, message),
        "kind": kind if kind in KINDS else "fact",
        "importance": min(10, max(1, round(fact.importance or DEFAULT_IMPORTANCE))),
        "evidence": evidence,
    }
    with suppress(ValueError):
        if (until := date.fromisoformat(fact.until or "")) >= day_of(message["at"]):
            claim["until"] = until.isoformat()
    return claim


def _ask(model: Model, parts: list[_Part], background: str, halvings: int) -> list[Extraction]:
    """What does not fit, or gets a reply that is cut off, is read in halves."""
    system, chats = template("extract.md"), [render_chat(*part) for part in parts]
    prompt = "\n\n".join([background, *chats] if background else chats)
    can_halve = len(parts) > 1 or len(parts[0].lines) > 1 or len(parts[0].lines[0].text) > 2 * _SHORTEST_HALF
    if not can_halve or count_tokens(prompt) <= min(_LARGEST_PROMPT, model.room - count_tokens(system)):
        try:
            return [model.ask_json(system, prompt, Extraction)]
        except TooLong:
            if not can_halve or not halvings:
                raise
            halvings -= 1
    if len(parts) > 1:
        halves = [parts[: len(parts) // 2], parts[len(parts) // 2 :]]
    else:
        halves = [[_Part(parts[0].number, half)] for half in _halves(parts[0].lines)]
    return [reply for half in halves for reply in _ask(model, half, background, halvings)]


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
