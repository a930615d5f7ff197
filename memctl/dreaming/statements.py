"""What dream keeps with no model: users' own words about themselves, their rules, and what they ask to have kept.

The lines are provisional and the entries stay pending, so a model that is added later starts from the same place.
"""

import re
from contextlib import suppress

from memctl.base.text import one_line, shorten
from memctl.dreaming.edits import add_line
from memctl.dreaming.known_facts import KnownFacts
from memctl.evidence.extract import Refused
from memctl.evidence.fact_rules import Finding, check_correction
from memctl.evidence.sources import sources_of
from memctl.index import Index
from memctl.language.dates import resolve_dates
from memctl.language.own_words import own_sentences
from memctl.language.rules import is_convention, is_order
from memctl.language.words import content_words
from memctl.records.facts import MEMORY, USER, Fact
from memctl.records.fold import State
from memctl.records.times import instant
from memctl.records.types import Claim, Message
from memctl.workspace.change import Change

_IMPORTANCE = 7
_LONGEST_SENTENCE = 300


def _any_of(*patterns: str) -> re.Pattern[str]:
    """Compile alternatives in which an apostrophe, outside any character class, may also be a curly one."""
    return re.compile("|".join(patterns).replace("'", "['’]"), re.I)


_NAME = r"(?-i:[^\W\da-zа-я_])"
_I_AM = r"i(?:'m| am)"
_NOW = r"(?:now |currently )?"
_MY_NAME, _MY_JOB = r"my name(?:'s| is) ", rf"i {_NOW}work (?:at|for) "
_MY_HOME = rf"(?:i {_NOW}live|{_I_AM} {_NOW}(?:based|living)) in "
_TRADES = (
    "accountant|analyst|architect|artist|chef|consultant|dentist|designer|developer|doctor|editor|electrician|engineer"
    "|founder|journalist|lawyer|librarian|manager|musician|nurse|pharmacist|photographer|physician|producer|professor"
    "|programmer|researcher|scientist|student|teacher|therapist|translator|writer"
)
_IDENTITY = _any_of(
    rf"(?:{_MY_NAME}|{_MY_HOME}|{_MY_JOB}|(?:you can )?call me (?!\w+day\b)|i go by ){_NAME}",
    rf"{_I_AM} {_NAME}\w+(?: {_NAME}\w+)?, an? ",
    rf"{_I_AM} \d\d?(?: years old\b|[,.]$|$)|my (?:birthday|time ?zone) is (?:on |in )?(?:\d|{_NAME})",
    rf"my pronouns are |i {_NOW}work as an? ",
    rf"{_I_AM} an? (?:[\w-]+ ){{0,3}}(?:{_TRADES})(?:[,.!]|$| (?:at|in|from|with|for|and|who|based)\b)",
    rf"{_I_AM} (?:\w+ly )?allergic to |i have an? (?:\w+ ){{1,2}}(?:allergy|intolerance)\b",
    rf"{_I_AM} (?:an? )?(?:vegan|vegetarian|pescatarian|diabetic|co?eliac|colou?r-?blind|\w+ intolerant)\b",
    rf"(?:ich heiße|ich wohne in|me llamo|vivo en|je m'appelle|j'habite à|меня зовут|я живу в) {_NAME}",
    r"我叫\w{2,3}(?:[，。]|$)|我的名字[是叫]|我住在|我对\w{1,8}过敏|私の名前は",
)
_PREFERENCE = _any_of(
    r"i (?:\w+ly |always |much )?prefer |i (?:don't|do not|never|can't|cannot) (?:eat|drink) ",
    r"my (?:favou?rite|preferred) (?:\w+ ){1,2}is |(?:i|we) (?:always|never) (?:use|write|deploy) ",
)
_DECISION = _any_of(r"we(?:'ve| have)? (?:decided|agreed|settled|standardi[sz]ed) (?:to|on|that|against) ")
_REMEMBER = _any_of(
    r"(?:(?:can|could) you (?:please )?|i want you to )?(?:remember|keep in mind|don't forget|make a note)"
    r"(?: that (?!(?:time|day|night|trip)\b)"
    r"|(?: this| for later| for next time)?: ?| (?=(?:my|our|we) (?:[\w ]|'){1,30} (?:is|are) |we use ))",
    r"for future reference[,:] |请?记住[：:，]",
)
_LEAD_IN = _any_of(
    r"(?:[-*] |(?:actually|also|and|btw|by the way|fyi|hello|hey|hi|oh|ok|okay|please|so|well|yeah|yes|again"
    r"|important|note|rule|nope|wait|ugh|no(?=[,.!:]| (?:[-–—]|don|do not|we|use|never|always)))\b[,.:!]* (?:[-–—] )?)+"
)
_PASSING = _any_of(
    r"\b(?:if i were|would|might|maybe|for now|right now|today|tonight|yet|just (?!use\b)\w+|for the moment"
    r"|this (?:time|once|one|task|case|file|function|test|change|pr|branch|commit))\b"
)
# These point at something outside the sentence, so the line would not stand alone.
_POINTS_AWAY = _any_of(
    r"(?:\S+ ){0,4}(?:it|this(?! (?:repo|project|codebase))|that|these|those|them|one|former|latter|first|second)\b"
)
# A fact is often followed by what the user wants done about it.
_REQUEST = _any_of(
    r"(?:,? (?:and|but|so)|[,;]| -) (?:can|could|how|what|which|should|do you|is|are|will|would|please"
    r"|i(?:'m| am) (?:\w+ing|not sure|worried|curious)|i (?:need|want|was|wonder))\b"
)
_AND_I = re.compile(r"(?:,? and|[,;]) (?=(?:i|my)\b)", re.I)
_ABOUT_THE_LISTENER = _any_of(r"\byou(?:r|rself|'re)?\b")
# In the user's own sentence, or in a model's wording of it. A model's line may say no more, or the rest would go too.
_OWN = r"(?:(?:user|(?P<who>[^:]+)): )?(?:{})(?-i:[^\W\da-z_])"
_TOLD = r"(?:(?:the )?user(?:'s)? )?(?:{})(?-i:(?:[^\W\da-z_](?:[\w.&-]|')*+,? ?)++)(?:now)?(?:\([^)]*\))?\.?$"
_ANOTHER = re.compile(r"\b(?:also|too|as well|second|another|both)\b", re.I)
_SUBJECTS = {
    kind: (_any_of(_OWN.format(own)), _any_of(_TOLD.format(told)))
    for kind, own, told in (
        ("name", _MY_NAME, "name is "),
        ("home", _MY_HOME, rf"{_NOW}(?:lives|is based) in "),
        ("job", _MY_JOB, rf"{_NOW}works (?:at|for) "),
    )
}


def explicit_findings(index: Index, entry_ids: list[str]) -> list[Finding]:
    """Find the users' explicit statements in these entries' messages."""
    findings = []
    for entry in index.entries(entry_ids).values():
        sources = sources_of(index, entry)
        among_people = len({message.get("name") for message in sources if message["role"] == "user"}) > 1
        for message in sources:
            claims = explicit_claims(message, to_assistant=not among_people)
            findings += [Finding.of(claim, entry["id"], [message]) for claim in claims]
    return sorted(findings, key=lambda finding: instant(finding.said))


def keep_statements(findings: list[Finding], change: Change) -> None:
    """Add statements to the files as provisional lines."""
    known = KnownFacts(change.state)
    for finding in findings:
        if finding.source_message["id"] not in change.state.erased:
            with suppress(Refused):  # Repeats are the rule here, and not worth a line in the log.
                _keep(finding, known, change)


def _keep(finding: Finding, known: KnownFacts, change: Change) -> None:
    known.check_new(finding, provisional=True)
    earlier = _conflicting_facts(finding, change.state)
    for old in earlier:
        check_correction(old, finding)
    is_personal = finding.kind == "identity" or (finding.kind == "preference" and not finding.project)
    file = finding.file_for(USER) if is_personal else MEMORY
    project = finding.project if file == MEMORY else None
    fact = add_line(change, finding, file, project or "", project, {"provisional": True})
    for old in earlier:
        change.supersede(old.id, said=finding.said, evidence=finding.evidence, successor=fact.id)


def _conflicting_facts(finding: Finding, state: State) -> list[Fact]:
    """The lines that give the same person another name, home or employer."""
    subject = None if _ANOTHER.search(finding.quotes) else _subject(finding.text)
    return [fact for fact in state.lines("live") if _subject(fact.text) == subject] if subject else []


def _subject(line: str) -> tuple[str, str] | None:
    matches = ((kind, form.match(line)) for kind, forms in _SUBJECTS.items() for form in forms)
    return next(((kind, found.groupdict().get("who") or "") for kind, found in matches if found), None)


def explicit_claims(message: Message, *, to_assistant: bool = True) -> list[Claim]:
    """Find the sentences worth keeping. They are the user's own, so no model need vouch for them.

    In doubt, nothing is kept. Orders count only `to_assistant`, since people give them to each other as advice.
    """
    if message["role"] != "user":
        return []
    parts = (part for sentence in own_sentences(message["text"]) for part in _statements(sentence))
    return [claim for part in parts if (claim := _claim(part, message, to_assistant))]


def _statements(sentence: str) -> list[str]:
    """Split two facts about oneself into two lines, so that correcting one leaves the other."""
    lead_in = _LEAD_IN.match(sentence)
    sentence = sentence[lead_in.end() if lead_in else 0 :]
    parts = _AND_I.split(sentence)
    return parts if all(map(_IDENTITY.match, parts)) else [sentence]


def _claim(sentence: str, message: Message, to_assistant: bool) -> Claim | None:
    asked = _REMEMBER.match(sentence)
    statement = _REQUEST.split(sentence[asked.end() if asked else 0 :], maxsplit=1)[0]
    is_polite_request = asked and sentence.lower().startswith(("can", "could"))
    statement = statement.rstrip("?") if is_polite_request else statement
    if len(statement) > _LONGEST_SENTENCE or statement.endswith(("?", "？", ":")) or not content_words(statement):
        return None
    kind = _kind(statement, to_assistant=to_assistant, in_project="project" in message)
    is_dropped = _ABOUT_THE_LISTENER.search(statement) if asked else not kind or _PASSING.search(statement)
    if is_dropped or _POINTS_AWAY.match(statement.replace(" that ", " ", 1) if kind == "decision" else statement):
        return None
    return {
        "text": _as_line(statement, message, is_only_speaker=to_assistant and not message.get("name")),
        "kind": kind or "fact",
        "importance": _IMPORTANCE,
        "evidence": [{"id": message["id"], "quote": statement}],
    }


def _kind(statement: str, *, to_assistant: bool, in_project: bool) -> str | None:
    if _IDENTITY.match(statement):
        return "identity"
    if _PREFERENCE.match(statement) or (to_assistant and is_order(statement)):
        return "preference"
    if not in_project:
        return None
    return "preference" if is_convention(statement) else "decision" if _DECISION.match(statement) else None


def _as_line(statement: str, message: Message, *, is_only_speaker: bool) -> str:
    text = one_line(statement).rstrip(".!。！, ")
    text = text if message.get("undated") else resolve_dates(text, message["at"])
    return text if is_only_speaker else f"{shorten(message.get('name') or 'User', 40)}: {text}"
