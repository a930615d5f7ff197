"""Keeping MEMORY.md within its budget. What leaves it is evicted, and so stays searchable."""

import re
from collections import Counter
from datetime import date

from memctl.base.text import one_line
from memctl.base.tokens import count_tokens
from memctl.dreaming.edits import add_line
from memctl.dreaming.known_facts import KnownFacts
from memctl.evidence.background import first_that_fit
from memctl.evidence.doubts import SourceText, invented_detail
from memctl.evidence.extract import Refused, as_line, refusal
from memctl.evidence.fact_rules import Finding
from memctl.evidence.proposals import Merges, ProposedMerge
from memctl.evidence.sources import as_message
from memctl.index.scope import Scope
from memctl.language.rules import is_standing
from memctl.language.triggers import split_triggers
from memctl.llm import Model
from memctl.records.facts import MEMORY, Fact, is_evictable, strongest_first
from memctl.records.fold import State
from memctl.records.ids import fact_id
from memctl.records.times import instant
from memctl.workspace.change import Change
from memctl.workspace.memory_budget import line_tokens, load
from memctl.workspace.settings import Settings
from memctl.workspace.templates import template

_TRIGGER, _TARGET = 0.7, 0.5
_SHOWN_TOKENS = 4000
_SHARE_OF_WORDS_KEPT = 0.7
_LABEL = re.compile(r"^(?:- )?(?:\[project [^\]]*\] )?")


def is_nearly_full(state: State, settings: Settings) -> bool:
    """Whether MEMORY.md is full enough for lines to be merged and evicted."""
    return load(state, settings) > _TRIGGER * settings.memory_budget


def propose_merges(model: Model, state: State, today: date) -> list[ProposedMerge]:
    """Ask the model which of the weakest lines can be said as one. It is shown the project that has most."""
    system, weakest = template("merge.md"), _weakest(state, today)
    [(project, _)] = Counter(fact.project for fact in weakest).most_common(1)
    lines = [
        f"- [project {fact.project}] {one_line(fact.text)}" if fact.project else f"- {one_line(fact.text)}"
        for fact in weakest
        if Scope(project).shows(fact.project) and not split_triggers(fact.head)[1]
    ]
    shown = first_that_fit(lines, min(_SHOWN_TOKENS, model.room - count_tokens(system)))
    return model.ask_json(system, "\n".join(sorted(shown)), Merges).edits


def evict_to_budget(merges: list[ProposedMerge], change: Change, settings: Settings) -> None:
    """Make the sound merges, then evict the weakest lines until there is room."""
    for merge in merges:
        try:
            _merge(merge, change)
        except Refused as why:
            change.refuse(*refusal(f"merge: {merge.text}", why), [fact.id for fact in _named(merge, change.state)])
    excess = load(change.state, settings) - _TARGET * settings.memory_budget
    for fact in _weakest(change.state, change.at.date()):
        if excess <= 0:
            break
        change.evict(fact.id, "agent", reason="MEMORY.md was over its budget")
        excess -= line_tokens(fact, settings)


def _weakest(state: State, today: date) -> list[Fact]:
    return strongest_first(filter(is_evictable, state.lines("live")), today)[::-1]


def _named(merge: ProposedMerge, state: State) -> list[Fact]:
    ids = dict.fromkeys(fact_id(MEMORY, _LABEL.sub("", quote)) for quote in merge.quote)
    return [state.facts[id] for id in ids if id in state.facts]


def _merge(merge: ProposedMerge, change: Change) -> None:
    text, parts = as_line(merge.text), _named(merge, change.state)
    if len(parts) < 2 or len(parts) != len(merge.quote):
        raise Refused("it does not quote two or more lines exactly")
    if any(
        not is_evictable(part) or part.by == "user" or part.until or part.project != parts[0].project for part in parts
    ):
        raise Refused("one of its lines is the user's own, is kept for good, has an end, or belongs to another project")
    if len(text) >= sum(len(part.text) for part in parts) or is_standing(text):
        raise Refused("it is no shorter than its lines, or makes a rule of them")
    _check_faithful(text, parts)
    latest = max(parts, key=lambda part: instant(part.said))
    evidence = [item for part in parts for item in part.evidence]
    importance = max(part.importance for part in parts)
    finding = Finding(text, "fact", importance, evidence, latest.entry or "", as_message("", latest.said, text, MEMORY))
    KnownFacts(change.state).check_new(finding)
    id, tags = fact_id(MEMORY, text), sorted({tag for part in parts for tag in part.tags})
    add_line(
        change, finding, MEMORY, latest.section, latest.project, {"tags": tags, "ids": [part.id for part in parts]}
    )
    for part in parts:
        change.evict(part.id, reason="it was merged into another line", merged_into=id)


def _check_faithful(text: str, parts: list[Fact]) -> None:
    lines, merged = SourceText("\n".join(part.text for part in parts)), SourceText(text)
    if detail := invented_detail(text, [lines]):
        raise Refused(f"{detail} is in none of its lines")
    if lines.share_of(text) < _SHARE_OF_WORDS_KEPT:
        raise Refused("it says more than its lines")
    for part in parts:
        if merged.share_of(part.text) < _SHARE_OF_WORDS_KEPT or invented_detail(part.text, [merged]):
            raise Refused("it loses part of a line")
