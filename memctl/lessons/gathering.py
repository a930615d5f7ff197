"""Noting all kinds of lesson in a turn, and gathering them over a project."""

from itertools import pairwise
from typing import TypedDict

from memctl.language.own_words import own_sentences
from memctl.language.rules import is_correction, is_rule
from memctl.lessons.commands import Verdicts, everyday_commands, verdicts_in
from memctl.lessons.decisions import Decision, decision_in, decisions
from memctl.lessons.directions import Said, directions, said_in
from memctl.lessons.findings import Finding, broken_rules, findings_in
from memctl.lessons.hints import Hint, Seen
from memctl.lessons.pitfalls import Calls, calls_in, pitfalls
from memctl.lessons.shell import name_of, parts_of
from memctl.records.work import Turn, main_steps

_SHORT_OBJECTION, _LONGEST_OBJECTION = 8, 500  # Words; characters. So few can only be about what was just done.


class Lessons(TypedDict):
    """What one turn may teach."""

    said: list[Said]
    calls: Calls
    findings: list[Finding]
    verdicts: Verdicts
    decision: Decision | None
    objection: list[str] | None  # The words of its request, if that corrects the agent.


def lessons_in(turn: Turn) -> Lessons:
    """Note what a turn may teach. A script's prompts are not the user's directions."""
    request = turn.request if turn.request and not turn.request.get("scripted") else None
    own, opening = (own_sentences(request["text"]), request["text"][:_LONGEST_OBJECTION]) if request else ([], "")
    return Lessons(
        said=said_in(request["id"], own) if request else [],
        calls=calls_in(turn),
        findings=findings_in(turn),
        verdicts=verdicts_in(turn),
        decision=decision_in(turn, own),
        objection=sorted(parts_of(opening)) if is_correction(opening) or is_rule(opening) else None,
    )


def hints_of(project: str, turns: list[Seen[Lessons]]) -> list[Hint]:
    """Gather a project's hints from its turns, which come oldest first. Of each kind, the best come first."""
    steps = {step for turn in turns for step in turn.note["calls"]["passed"]}
    names = {name for name in set(map(name_of, steps)) if main_steps(name)}
    mistakes = [
        *pitfalls([Seen(*turn[:2], turn.note["calls"]) for turn in turns], _objections(turns)),
        *broken_rules([Seen(*turn[:2], turn.note["findings"]) for turn in turns]),
    ]
    return [
        *directions([Seen(*turn[:2], turn.note["said"]) for turn in turns], project, sorted(names)),
        *sorted(mistakes, key=lambda hint: -len(hint.chats)),
        *everyday_commands([Seen(*turn[:2], turn.note["verdicts"]) for turn in turns]),
        *decisions([Seen(*turn[:2], turn.note["decision"]) for turn in turns]),
    ]


def _objections(turns: list[Seen[Lessons]]) -> dict[int, set[str]]:
    """Map each turn that the user went on to correct to their words. Those of a short objection are left out."""
    by_chat = sorted(range(len(turns)), key=lambda place: turns[place].chat)
    return {
        place: set(words) if len(words) > _SHORT_OBJECTION else set()
        for place, following in pairwise(by_chat)
        if turns[place].chat == turns[following].chat and (words := turns[following].note["objection"])
    }
