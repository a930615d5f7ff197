"""Summaries with no model: a work log of an agent's chat, or the most informative sentences of any other."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from memctl.base.text import one_line, shorten, vocabulary
from memctl.language.dates import resolve_dates
from memctl.language.lexicon import FUNCTION_WORDS
from memctl.language.markup import without_code
from memctl.language.prose import LEADS_TO, exchange, listed
from memctl.language.words import is_cjk, sentences
from memctl.lessons.summary import TurnSummary, summary_of
from memctl.records.types import RAW_MARK, Entry, Message
from memctl.records.work import Turn, turns_of

_LONGEST_SENTENCE = 240
_WORTH_TELLING = 3.0
_ASSISTANT_WEIGHT = 0.45
_SMALL_TALK = vocabulary(
    """
    absolutely agree amazing appreciate awesome beautiful bet bye certainly cheers congrats congratulations cool
    definitely excited fantastic feel feels glad good great haha happy hear hello help hey hi hope incredible keep
    know let let's like look looks love lovely means nice oh ok okay pretty proud see sorry sounds special super
    sure talk thank thanks totally way wonderful wow yeah yep yup
    """
)
_EMPTY = (
    FUNCTION_WORDS | _SMALL_TALK | vocabulary("i'm i've i'll i'd it's that's you're don't can't there's what's - got")
)
_ONESELF = vocabulary("i i'm i've i'd my we we're we've our")
_NEWS = vocabulary(
    """
    added adopted ago agreed allergic always bought broke cause changed chose deadline decided deployed failed fails
    favorite favourite finished fixed implemented instead joined last launched lost married merged met moved must
    named never next passed passes passing plan planning prefer recently released remember removed renamed signed
    started switched tomorrow updated visited went won yesterday
    """
)
_PUNCTUATION = bytes.maketrans(b'.,;:!?()"*`', b" " * 11)
_SPECIFIC = re.compile(r" [A-Z][a-zA-Z]|\d\b|`\w")
_MARKUP = re.compile(r"^(?:[-*+>•] +|\d{1,3}[.)] +)+|\*\*")
_CODE = re.compile(r"^[#|<{}\[$/@]|[{};]$|^\S+ = |\w\(.{0,80}\):?$|^(?:File \"|Traceback|import |def )")
_GREETING = re.compile(
    r"^(?:(?:hi|hey|hello|thanks|thank you|wow|oh|yeah|yep|yup|sure|ok|okay|well|btw|by the way)"
    r"(?-i:,? [A-Z][a-z]+)?[,!-]+ +)+(?=.)",
    re.I,
)
_LINE = re.compile(r"- ([^:\n]{1,40}): (.+)")

_CHANGED = " (changed "
_PATHS_IN_A_LINE = 3


class _Line(NamedTuple):
    worth: float
    position: int
    speaker: str
    text: str
    at: str | None  # None when there is no time to resolve its dates against.


def extractive_summary(messages: list[Message], limit: int = 1000) -> str:
    """Summarize messages within `limit` characters. The result is empty only when nobody spoke."""
    if any("action" in message or "branch" in message for message in messages) and (
        log := _work_log(turns_of(messages), limit)
    ):
        return log
    lines: list[_Line] = []
    speech = [message for message in messages if message["role"] in ("user", "assistant") and message["text"].strip()]
    for message in speech:
        speaker, at = _speaker(message), None if message.get("undated") else message["at"]
        weight = 1.0 if message["role"] == "user" else _ASSISTANT_WEIGHT
        for sentence in sentences(without_code(message["text"])):
            lines.append(_Line(weight * sentence_score(sentence), len(lines), speaker, sentence, at))
    if told := _choose(lines, limit):
        return told
    return shorten(f"- {_speaker(speech[0])}: {speech[0]['text'][: 4 * limit]}", limit) if speech else ""


def digest(entries: list[Entry], limit: int = 1000) -> str:
    """Summarize entries, each of which gets a line before any gets a second."""
    logs = [entry["content"].split("\n") for entry in entries if _is_work_log(entry["content"])]
    if 2 * len(logs) > len(entries):
        rows = [row for rows in zip_longest(*logs) for row in rows if row and row.startswith("- ")]
        kept = set(_fitted(rows, limit).split("\n"))
        return "\n".join(dict.fromkeys(row for rows in logs for row in rows if row in kept))
    lines: list[_Line] = []
    for entry in entries:
        found = sorted(_entry_lines(entry, len(lines)), reverse=True)
        lines += [line._replace(worth=line.worth / (1 + rank / 2)) for rank, line in enumerate(found)]
    return _choose(lines, limit) or shorten(" ".join(entry["content"] for entry in entries), limit)


def sentence_score(sentence: str) -> float:
    """Score a sentence by the things that it names, and by whether it is about its speaker or what was done."""
    # Bytes, because translating them is several times faster.
    found = set(
        sentence[:_LONGEST_SENTENCE].lower().replace("’", "'").encode().translate(_PUNCTUATION).decode().split()
    )
    telling = len(found - _EMPTY)
    if not sentence.isascii() and is_cjk(sentence):
        telling = len(sentence) // 3
    if telling < 2:
        return telling / 10
    score = min(telling, 8) / 2 + min(len(_SPECIFIC.findall(sentence, 0, _LONGEST_SENTENCE)), 2)
    score += 1.5 * (not found.isdisjoint(_ONESELF)) + 2 * (not found.isdisjoint(_NEWS)) - len(found & _SMALL_TALK) / 2
    return max(0.2, score * 0.6 if sentence[-1] in "?:？" else score)


def as_prose(sentence: str, limit: int = _LONGEST_SENTENCE) -> str:
    """Strip a sentence of list marks and an opening greeting. Code, a heading or a table gives nothing."""
    sentence = _MARKUP.sub("", one_line(sentence[: 2 * limit]))
    return "" if _CODE.search(sentence) else shorten(_GREETING.sub("", sentence), limit)


def _speaker(message: Message) -> str:
    return shorten(message["name"], 40) if message.get("name") else message["role"].capitalize()


def _entry_lines(entry: Entry, position: int) -> Iterator[_Line]:
    for row in without_code(entry["content"].removeprefix(RAW_MARK)).split("\n"):
        spoken = _LINE.match(row.strip())
        speaker, text = spoken.groups() if spoken else ("", row)
        weight = _ASSISTANT_WEIGHT if speaker == "Assistant" else 1.0
        for sentence in sentences(text):
            position += 1
            yield _Line(weight * sentence_score(sentence), position - 1, speaker, sentence, None)


def _choose(lines: Iterable[_Line], limit: int) -> str:
    ranked = sorted(lines, key=lambda line: -line.worth)
    floor = min(_WORTH_TELLING * _ASSISTANT_WEIGHT, ranked[0].worth / 2) if ranked else 0
    chosen: dict[int, str] = {}
    told: set[str] = set()
    room = limit + 1
    for line in ranked:
        if line.worth < floor or room < 30:
            break
        if min(len(line.text), _LONGEST_SENTENCE) + len(line.speaker) + 5 > room:
            continue
        new = set(line.text[:_LONGEST_SENTENCE].lower().split()) - _EMPTY
        if 3 * len(new & told) <= 2 * len(new) and (text := _render(line)) and len(text) < room:
            chosen[line.position] = text
            told |= new
            room -= len(text) + 1
    return "\n".join(dict.fromkeys(chosen[position] for position in sorted(chosen)))


def _render(line: _Line) -> str:
    if not (text := as_prose(line.text)):
        return ""
    text = resolve_dates(text, line.at) if line.at else text
    return f"- {line.speaker}: {text}" if line.speaker else f"- {text}"


def _work_log(turns: Iterable[Turn], limit: int) -> str:
    """Write a line for each turn, within `limit` characters."""
    lines = [
        _turn_line(turn) for turn in map(summary_of, turns) if turn["changed"] or turn["commits"] or turn["is_request"]
    ]
    return _fitted([line for line in lines if line], limit)


def _is_work_log(text: str) -> bool:
    """Say whether an entry's text was written by `_work_log`."""
    return any(line.startswith("- ") and (LEADS_TO in line or _CHANGED in line) for line in text.split("\n"))


def _fitted(lines: list[str], limit: int) -> str:
    """Join the lines of a work log that fit, in their order. Those that changed something come first."""
    kept, room = {}, limit + 1
    for place, line in sorted(enumerate(dict.fromkeys(lines)), key=lambda numbered: _CHANGED not in numbered[1]):
        if len(line) < room:
            kept[place], room = line, room - len(line) - 1
    return "\n".join(kept[place] for place in sorted(kept))


def _turn_line(turn: TurnSummary) -> str:
    committed = "; ".join(f"Committed {commit['hash']} {commit['subject']}" for commit in turn["commits"][-2:])
    story = exchange(turn["request"], committed or turn["outcome"] or "")
    names = list(dict.fromkeys(path.rpartition("/")[2] for path in turn["changed"]))
    changed = f"{_CHANGED}{listed(names, _PATHS_IN_A_LINE, ', ')})" if names else ""
    return f"- {story or 'Work'}{changed}" if story or changed else ""
