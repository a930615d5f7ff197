"""What the model sees in the review. Its size follows the batch, not the age of the workspace."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest
from math import log

from memctl.base.text import one_line, shorten
from memctl.base.tokens import count_tokens
from memctl.dreaming.batch import Batch
from memctl.evidence.background import first_that_fit
from memctl.evidence.doubts import SourceText
from memctl.evidence.fact_rules import Finding
from memctl.evidence.quotes import spoken
from memctl.evidence.sources import Trust
from memctl.evidence.transcript import Speech, render_chat, transcript_of
from memctl.index.schema import SKILL
from memctl.index.scope import Scope
from memctl.language.words import content_words
from memctl.records.facts import DOCUMENTS, MEMORY, Fact, is_evictable, is_working, strongest_first
from memctl.records.fold import State
from memctl.records.times import day_of
from memctl.records.types import Message
from memctl.workspace.skills import Skill

_LINE_TOKENS = 4000
_SKILL_TOKENS, _SKILL_BODY_TOKENS = 500, 1500
_MATCHES_FOR_EACH_FACT = 5
_REVIEW_AFTER_DAYS = 14
_LINES_TO_REVIEW = 10
_SOURCES = {
    Trust.USER: "the user",
    Trust.FOREIGN: "a trusted summary",
    Trust.HEARSAY: "not a trusted source",
    Trust.TOOL: "two commands",
}
_MOST_REPEATS = 4
# A chat this short is shown whole. Of a longer one, the lines beside each quote and some of the user's later ones.
_WHOLE_CHAT_CHARACTERS = 3000
_NEIGHBOURS, _LATER_LINES = 2, 2
_AROUND_A_QUOTE, _OF_A_NEIGHBOUR = 400, 300


@dataclass
class Prompt:
    """The text of a review, and what its numbers stand for."""

    text: str
    facts: dict[int, Finding]
    lines: dict[int, str]  # The ids of the lines.


@dataclass
class ShownMemory:
    """The memory as the review is shown it."""

    state: State
    skills: list[Skill]
    scope: Scope
    today: date
    shows_ages: bool
    gone_files: dict[str, list[str]]  # By a line's id: the files that it names, and that git shows to be deleted.

    def prompt(self, batch: Batch, doubts: dict[int, str], *, room: int) -> Prompt:
        """Lay out a batch for review. `doubts` is by a fact's number."""
        facts = dict(enumerate(batch.findings, 1))
        chats, numbers = _chats(batch)
        listed = [
            _fact(finding, f"F{number}; chat {numbers[finding.entry]}; ", doubts.get(number))
            for number, finding in facts.items()
        ]
        sections = [["# Skills", *self._skills(batch.findings)], ["# Chats", *chats], ["# New facts", *listed]]
        ending = "\n\n".join(map("\n".join, sections))
        candidates = self._most_related_first(batch.findings)
        room = min(_LINE_TOKENS, room - count_tokens(ending) - 200)
        fitting = len(first_that_fit([self._line(fact, "L100; ") for fact in candidates[:1000]], room))
        shown = sorted(candidates[:fitting], key=lambda fact: (DOCUMENTS.index(fact.file), fact.section, fact.said))
        text = "\n".join([f"Today is {self.today:%A %Y-%m-%d}.", *self._files(shown), "", ending])
        return Prompt(text, facts, {number: fact.id for number, fact in enumerate(shown, 1)})

    def _files(self, shown: list[Fact]) -> Iterator[str]:
        for file in DOCUMENTS:
            yield f"\n# {file.rpartition('/')[2]}"
            section = ""
            for number, fact in enumerate(shown, 1):
                if fact.file == file:
                    if fact.section != section:
                        yield f"## {one_line(section := fact.section)}"
                    yield self._line(fact, f"L{number}; ")

    def _line(self, fact: Fact, number: str) -> str:
        is_old = self.shows_ages and fact.file == MEMORY and self._age(fact) > _REVIEW_AFTER_DAYS
        labels = {
            f"said {fact.said[:10]}": True,
            f"{self._age(fact)} days old": is_old,
            "pinned": fact.pinned,
            "from an instruction file" if fact.is_instruction else "written by the user": fact.by == "user",
            f"{', '.join(self.gone_files.get(fact.id, []))} is gone": fact.id in self.gone_files,
            f"project {fact.project}": fact.project,
        }
        return f"- [{number}{'; '.join(label for label, applies in labels.items() if applies)}] {one_line(fact.text)}"

    def _skills(self, findings: list[Finding]) -> list[str]:
        """List each skill's description, the most related first, and the steps of those that the facts may change."""
        said = SourceText("\n".join(finding.text for finding in findings))
        related = {
            skill.name: max(said.share_of(f"{skill.name} {skill.description}"), said.share_of(skill.body))
            for skill in self.skills
        }
        skills = sorted(
            (skill for skill in self.skills if self.scope.shows(skill.project, SKILL)),
            key=lambda skill: -related[skill.name],
        )
        listed = first_that_fit(
            [f"- {skill.name}: {shorten(skill.description, 160)}" for skill in skills], _SKILL_TOKENS
        )
        room = _SKILL_BODY_TOKENS
        for place, skill in enumerate(skills[: len(listed)]):
            if related[skill.name] >= 0.2 and (tokens := count_tokens(skill.body)) < room:
                listed[place] += "".join(f"\n  {line}" for line in skill.body.strip().splitlines())
                room -= tokens
        return listed or ["(none)"]

    def _most_related_first(self, findings: list[Finding]) -> list[Fact]:
        """Order the lines to show: each finding's best matches in turn, then those due for review, then the rest.

        A provisional line whose entry is pending is left out: it is reviewed as a new fact, with its own chat.
        """
        settled = [
            fact
            for fact in self.state.lines("live")
            if self.scope.shows(fact.project)
            if fact.pinned or not fact.provisional or fact.entry in self.state.dreamed
        ]
        facts = strongest_first(settled, self.today)
        holding = defaultdict(list)
        for place, fact in enumerate(facts):
            for word in content_words(fact.text) | content_words(fact.project or ""):
                holding[word].append(place)

        def matches(finding: Finding) -> list[Fact]:
            scores: defaultdict[int, float] = defaultdict(float)
            for word in sorted(content_words(f"{finding.text} {finding.quotes}")):
                for place in holding[word]:
                    scores[place] += log(1 + len(facts) / len(holding[word]))
            return [facts[place] for place, _ in Counter(scores).most_common(_MATCHES_FOR_EACH_FACT)]

        related = [fact for rank in zip_longest(*map(matches, findings)) for fact in rank if fact]
        stale = [fact for fact in facts[::-1] if is_evictable(fact) and self._age(fact) > _REVIEW_AFTER_DAYS]
        ordered = [*related, *stale[:_LINES_TO_REVIEW], *filter(is_working, facts), *facts]
        return list({fact.id: fact for fact in ordered}.values())

    def _age(self, fact: Fact) -> int:
        return (self.today - day_of(fact.said)).days


def _fact(finding: Finding, number: str, doubt: str | None) -> str:
    labels = [f"said {finding.said[:10]}", _SOURCES[finding.trust], finding.kind]
    if finding.project:
        labels.append(f"project {finding.project}")
    if finding.until:
        labels.append(f"holds until {finding.until}")
    notes = [f"quote: {one_line(item['quote'])}" for item in finding.evidence]
    notes += [f"also on {one.said[:10]}: {one_line(one.quotes)}" for one in finding.repeats[-_MOST_REPEATS:]]
    if doubt:
        notes.append(f"doubt: {doubt}")
    return "\n  ".join([f"- [{number}{'; '.join(labels)}] {finding.text}", *notes])


def _chats(batch: Batch) -> tuple[list[str], dict[str, int]]:
    """The excerpts of the chats that have findings, and the number of each entry's. Entries may share a chat."""
    findings: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in batch.findings:
        findings[batch.sources[finding.entry][0]["id"]].append(finding)
    chats: list[str] = []
    numbers: dict[str, int] = {}
    for number, found in enumerate(findings.values(), 1):
        chats.append(render_chat(number, _excerpt(batch.sources[found[0].entry], found)))
        numbers |= {finding.entry: number for finding in found}
    return chats, numbers


def _excerpt(messages: list[Message], findings: list[Finding]) -> Iterator[Speech | None]:
    quotes = defaultdict(list)
    for item in (item for finding in findings for item in finding.evidence):
        quotes[item["id"]].append(item["quote"])
    usual = {line.message["id"]: line for line in transcript_of(messages)}
    whole = {one["id"]: Speech(one, spoken(one)) for one in messages if one["id"] in quotes and one["role"] != "tool"}
    lines = [line for message in messages if (line := whole.get(message["id"]) or usual.get(message["id"]))]
    if sum(len(line.text) for line in lines) <= _WHOLE_CHAT_CHARACTERS:
        yield from lines
        return
    last = -1
    for place in sorted({place for finding in findings for place in _context(finding, lines)}):
        if place > last + 1:
            yield None
        message, text = lines[last := place]
        yield Speech(message, _around(text, quotes[message["id"]]))


def _context(finding: Finding, lines: list[Speech]) -> set[int]:
    """The places of the lines around a finding's quotes, and of the user's next and most related later ones."""
    cited = {item["id"] for item in finding.evidence}
    quoted = [place for place, line in enumerate(lines) if line.message["id"] in cited]
    near = {n for place in quoted for n in range(max(0, place - _NEIGHBOURS), min(len(lines), place + _NEIGHBOURS + 1))}
    later = [
        place
        for place in range(min(quoted, default=len(lines)) + 1, len(lines))
        if lines[place].message["role"] == "user"
    ]
    words = content_words(finding.text)
    shared = {place: len(words & content_words(lines[place].text[:2000])) for place in later}
    related = sorted(filter(shared.__getitem__, later), key=lambda place: (-shared[place], -place))
    return {*near, *later[:_LATER_LINES], *related[:_LATER_LINES]}


def _around(text: str, quotes: list[str]) -> str:
    """A long text cut down to its start, its end, and the words around each quote."""
    spans = [(0, _OF_A_NEIGHBOUR // 2), (len(text) - _OF_A_NEIGHBOUR // 2, len(text))]
    for quote in quotes:
        # The quote may differ in spacing or quote marks. Then its longest word that the text has stands in for it.
        clues = [quote, *sorted(quote.split(), key=len, reverse=True)]
        start = next((found for clue in clues if (found := text.lower().find(clue.lower())) >= 0), 0)
        spans.append((start - _AROUND_A_QUOTE, start + len(quote) + _AROUND_A_QUOTE))
    kept, end = "", 0
    for start, stop in sorted(spans):
        kept += f" … {text[start:stop]}" if start > end + 50 else text[end : max(end, stop)]
        end = max(end, stop)
    return kept
