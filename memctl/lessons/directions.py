"""The user's directions: their own sentences on how they want work done, quoted and never reworded.

People seldom mark a rule as one. They show it by asking for the same thing in chat after chat. So a sentence ranks
first by how many chats said something like it, and then by whether it is worded as a rule or a correction.
"""

import heapq
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypedDict

from memctl.base.text import one_line, plural, vocabulary
from memctl.cues import COMMAND
from memctl.language.prompts import is_question
from memctl.language.rules import is_correction, is_direction, is_rule
from memctl.language.stems import stem
from memctl.language.words import is_content, words
from memctl.lessons.hints import Hint, Seen

Tone = Literal["rule", "correction", "wish", "request"]

_LONGEST, _LONGEST_HABIT = 220, 110  # Characters. A longer request is about its own task.
_MOST_RANKED, _MOST_BRIEFED = 120, 60
_RECENT_CHATS = 4
_SAME = 0.75  # A sentence is left out if one that was chosen has this share of its terms.
_TONE_WEIGHTS = {"rule": 5, "correction": 2.5, "wish": 0.7, "request": 0}
_PHRASES_COUNTED = 5
_AFTER_QUOTING = 0.3  # What is left of a phrase's weight once a sentence that has it is chosen.
_POINTING, _PARTICULAR = 0.8, 0.7  # Factors for a sentence that has "this" or "it"; a number or an address.
_POINTERS = vocabulary("above here it that them there these this those")
# Stems.
_FILLERS = vocabulary(
    "actual ahead fine first go good great let like look make mayb mean need new ok okay probabl right see sens sound "
    "sure think want yea yeah yep"
)
_ASKING = vocabulary("can could should would")
# A plain sentence with one of these reports something, and asks for nothing.
_REPORTS = vocabulary("am are did had has have is it's looks seem seems that's was were")
_WAIVER = r"(?i)\bno.verify\b|\bforce\b|\bskip|\bbypass|\bsudo\b|\bthis (?:once|time)\b|\bfor now\b"
_FORBIDDEN = r"(?i)(?:\bnever|\bnot|n['’]?t|\bstop)\b(?: \w+){0,3} -*(?:no.verify|force|skip|bypass|sudo)"
_NEGATIONS = vocabulary("avoid never not stop without")
_HANDING_IN = vocabulary("commit deploy merge migrate publish push rebase release tag")
_EVERYDAY_PROGRAMS = vocabulary("code gh git go just make open read time timeout touch")  # They are ordinary words too.
_NUMBERING = r"^(?:[-*•]|\d{1,2}[.)]) "


class Said(TypedDict):
    """A sentence of the user's that asks for something."""

    source: str
    text: str
    tone: Tone
    forbids: bool
    terms: list[str]  # The stems of its words that carry meaning, in order.


def said_in(source: str, own: list[str]) -> list[Said]:
    """Note those of the user's own sentences in a message that could be directions."""
    found = []
    waiting = deque(re.sub(_NUMBERING, "", one_line(sentence)) for sentence in own)
    while waiting:
        text = waiting.popleft()
        if len(text) <= _LONGEST and (tone := _tone(text, words(text))):
            # What to do instead often has a sentence of its own.
            if tone == "correction" and waiting and _follows_a_correction(text, waiting[0]):
                text += f" {waiting.popleft()}"
            spoken = words(text)
            stems = (stem(word) for word in spoken if is_content(word) and not word.isdigit())
            if len(set(terms := [term for term in stems if term not in _FILLERS])) > 1:
                found.append(
                    Said(source=source, text=text, tone=tone, forbids=not _NEGATIONS.isdisjoint(spoken), terms=terms)
                )
    return found


def _follows_a_correction(correction: str, text: str) -> bool:
    return len(correction + text) <= _LONGEST_HABIT and _tone(text, words(text)) in ("request", "wish")


def _tone(text: str, spoken: list[str]) -> Tone | None:
    if (
        not spoken
        or is_question(text, spoken)
        or text.endswith(":")
        or not re.search(r"(?:^| )[^\W\d]+ |[^\x00-\x7f]", text)
    ):
        return None
    if re.search(_WAIVER, re.sub(_FORBIDDEN, "", text)):  # Leave to go round a check was given for that one time.
        return None
    if is_rule(text):
        return "rule"
    if spoken[0] in _ASKING or "why" in spoken:
        return None
    # "No, it is not out yet" puts a fact right, and "no, use uv" the work.
    if is_correction(text if _REPORTS.isdisjoint(spoken) else text.partition(" ")[2]):
        return "correction"
    if is_direction(text) and (len(text) <= _LONGEST_HABIT or _REPORTS.isdisjoint(spoken)):
        return "wish"
    return "request" if len(text) <= _LONGEST_HABIT and _REPORTS.isdisjoint(spoken) else None


class _Sentence(NamedTuple):
    said: Said
    chat: str
    at: str
    phrases: frozenset[tuple[str, ...]]


def directions(turns: list[Seen[list[Said]]], project: str, commands: Iterable[str]) -> Iterator[Hint]:
    """Rank a project's directions. `commands` has the names of those that it runs, which bring the ones about them."""
    own_name = set(map(stem, words(project)))
    openings = {turn.chat: turn for turn in reversed(turns)}
    sentences = [
        _Sentence(
            _as_task(said) if turn is openings[turn.chat] else said,
            turn.chat,
            turn.at,
            _phrases([term for term in said["terms"] if term not in own_name]),
        )
        for turn in turns
        for said in turn.note
    ]
    chats = defaultdict(set)  # Of each phrase, and of each term.
    for sentence in sentences:
        for key in (*sentence.phrases, *((term,) for term in sentence.said["terms"])):
            chats[key].add(sentence.chat)
    recent = list(dict.fromkeys(turn.chat for turn in reversed(turns)))[:_RECENT_CHATS]
    names = {name: subject for name in commands if (subject := _subject_of(name))}
    for place, sentence in enumerate(_ranked(sentences, {key: len(found) for key, found in chats.items()})):
        said, alike = sentence.said, _chats_alike(sentence, sentences)
        if said["tone"] != "rule" and _is_about_its_task(said, is_repeated=len(alike) > 1):
            continue
        # A correction that was not repeated, and is no longer recent, was about its own task.
        is_firm = said["tone"] == "rule" or (said["tone"] == "correction" and (alike[1:] or sentence.chat in recent))
        spoken = set(words(said["text"]))
        about = (name for name, subject in names.items() if not spoken.isdisjoint(subject))
        cues = tuple((COMMAND, (name,)) for name in about) if is_firm and len(said["text"]) <= _LONGEST_HABIT else ()
        # A rule has its day, since a later one may overrule it.
        note = plural(len(alike), "chat") if len(alike) > 1 else sentence.at[:10] if said["tone"] == "rule" else ""
        text = f'"{said["text"]}" ({note})' if note else f'"{said["text"]}"'
        if place < _MOST_BRIEFED or cues:
            yield Hint(
                "direction", said["text"], text, sentence.at, alike, [said["source"]], place < _MOST_BRIEFED, cues
            )


def _is_about_its_task(said: Said, *, is_repeated: bool) -> bool:
    """Say whether a sentence points at what was then at hand, so that it means nothing in another chat."""
    if said["forbids"] and said["tone"] == "correction":
        return False  # "Don't put plans in PR 12" still says what the user objects to.
    is_particular = re.search(r"(?<![\w.-])#?\d|://", said["text"]) is not None
    return is_particular or not (is_repeated or _POINTERS.isdisjoint(words(said["text"])))


def _as_task(said: Said) -> Said:
    """What a chat's first prompt wishes for is its task, unless it is asked for again."""
    return said | {"tone": "request"} if said["tone"] == "wish" else said


def _phrases(terms: list[str]) -> frozenset[tuple[str, ...]]:
    """Pair each term with the next two, in either order."""
    pairs = (pair for gap in (1, 2) for pair in zip(terms, terms[gap:], strict=False))
    return frozenset(tuple(sorted(pair)) for pair in pairs if pair[0] != pair[1])


def _ranked(sentences: list[_Sentence], chats: dict[tuple[str, ...], int]) -> Iterator[_Sentence]:
    """Choose sentences by their worth for their length. What has been quoted is worth less, so that they differ."""
    weights = {key: math.log2(count) for key, count in chats.items() if count > 1}
    is_young = len({sentence.chat for sentence in sentences}) < 10

    def worth(sentence: _Sentence) -> float:
        said = sentence.said
        phrases = sorted((weights.get(phrase, 0) for phrase in sentence.phrases), reverse=True)[:_PHRASES_COUNTED]
        # Words that come up in other chats too are about how work is done, and the rest about one task.
        general = sum(chats[term,] > 1 for term in said["terms"]) / len(said["terms"])
        general = max(general, 0.8 if said["tone"] == "rule" else 0.5 * is_young)
        value = (sum(phrases) + _TONE_WEIGHTS[said["tone"]] * general**2) * general
        value *= 1 if _POINTERS.isdisjoint(said["text"].lower().split()) else _POINTING
        value *= _PARTICULAR if re.search(r"\d|://", said["text"]) else 1
        return value / math.sqrt(len(said["text"]) + 12)

    latest = {frozenset(one.said["terms"]): place for place, one in enumerate(sentences)}
    waiting = [(-value, -place) for place in latest.values() if (value := worth(sentences[place]))]
    heapq.heapify(waiting)
    chosen: list[set[str]] = []
    while waiting and len(chosen) < _MOST_RANKED:
        place = heapq.heappop(waiting)[1]
        sentence = sentences[-place]
        if waiting and (now := (-worth(sentence), place)) > waiting[0]:
            heapq.heappush(waiting, now)
            continue
        terms = set(sentence.said["terms"])
        if sentence.said["tone"] != "rule" and any(len(terms & other) >= _SAME * len(terms) for other in chosen):
            continue
        chosen.append(terms)
        weights |= {phrase: weights[phrase] * _AFTER_QUOTING for phrase in sentence.phrases if phrase in weights}
        yield sentence


def _chats_alike(sentence: _Sentence, sentences: list[_Sentence]) -> list[str]:
    """List the chats that said most of what a sentence says, its own first."""
    terms = set(sentence.said["terms"])
    agreeing = (other for other in sentences if other.said["forbids"] == sentence.said["forbids"])
    near = (other for other in agreeing if not sentence.phrases.isdisjoint(other.phrases))
    alike = (other.chat for other in near if 3 * len(terms.intersection(other.said["terms"])) >= 2 * len(terms))
    return list(dict.fromkeys([sentence.chat, *alike]))


def _subject_of(name: str) -> set[str]:
    """Find the words by which a person speaks of a command: `push` for `git push`, and `pip` for `pip install`."""
    program, *verbs = name.split()
    named = {word for word in verbs if word in _HANDING_IN}
    return named if program in _EVERYDAY_PROGRAMS else {*named, program.rpartition("/")[2]}
