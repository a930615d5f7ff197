"""What a person has one of at a time, so that a later statement replaces an earlier one with no model's help."""

import re

from memctl.jobs.dream.findings import Finding
from memctl.records.facts import Fact
from memctl.records.fold import State

_NOW = r"(?:now |currently )?"
# In the user's own sentence, or in a model's wording of it. A model's line may say no more, or the rest would go too.
_OWN = r"(?P<who>[^:]+): (?:{})(?-i:[^\W\da-z_])"
_TOLD = r"(?:(?:the )?user(?:['’]s)? )?(?:{})(?-i:(?:[^\W\da-z_][\w.&'’-]*+,? ?)++)(?:now)?(?:\([^)]*\))?\.?$"
_ANOTHER = re.compile(r"\b(?:also|too|as well|second|another|both)\b", re.I)
_SUBJECTS = {
    kind: (re.compile(_OWN.format(own), re.I), re.compile(_TOLD.format(told), re.I))
    for kind, own, told in (
        ("name", r"my name(?:['’]s| is) ", "name is "),
        ("home", rf"(?:i {_NOW}live|i(?:['’]m| am) {_NOW}(?:based|living)) in ", rf"{_NOW}(?:lives|is based) in "),
        ("job", rf"i {_NOW}work (?:at|for) ", rf"{_NOW}works (?:at|for) "),
    )
}


def rivals(finding: Finding, state: State) -> list[Fact]:
    """The lines that give the same person another name, home or employer."""
    subject = None if _ANOTHER.search(finding.quotes) else _subject(finding.text)
    return [fact for fact in state.lines("live") if _subject(fact.text) == subject] if subject else []


def _subject(line: str) -> tuple[str, str] | None:
    matches = ((kind, form.match(line)) for kind, forms in _SUBJECTS.items() for form in forms)
    return next(((kind, found.groupdict().get("who", "")) for kind, found in matches if found), None)
