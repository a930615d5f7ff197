"""What dream keeps with no model: users' own words about themselves, their rules, and what they ask to have kept."""

import re

from memctl.base.text import one_line, shorten, vocabulary
from memctl.language.dates import resolve_dates
from memctl.language.lexicon import FORMS, FUNCTION_WORDS
from memctl.language.own_words import own_sentences
from memctl.language.rules import is_rule
from memctl.language.words import content_words
from memctl.records.types import Claim, Message

_IMPORTANCE = 7
_LONGEST_SENTENCE = 300


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("'", "['’]"), re.I)


_NAME = r"(?-i:[^\W\da-zа-я_])"
_I_AM = r"i(?:'m| am)"
_TRADES = (
    "accountant|analyst|architect|artist|chef|consultant|dentist|designer|developer|doctor|editor|electrician|engineer"
    "|founder|journalist|lawyer|librarian|manager|musician|nurse|pharmacist|photographer|physician|producer|professor"
    "|programmer|researcher|scientist|student|teacher|therapist|translator|writer"
)
_IDENTITY = _any_of(
    rf"(?:my name(?:'s| is)|(?:you can )?call me(?! \w+day\b)|i go by) {_NAME}",
    rf"{_I_AM} {_NAME}\w+(?: {_NAME}\w+)?, an? ",
    rf"{_I_AM} \d\d?(?: years old\b|[,.]$|$)|my (?:birthday|time ?zone) is (?:on |in )?(?:\d|{_NAME})",
    rf"my pronouns are |(?:i (?:now |currently )?live|{_I_AM} (?:based|living)) in {_NAME}",
    rf"i (?:now |currently )?work (?:as an? |(?:at|for) {_NAME})",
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
# An order for every time. The word after it must be a verb in its plain form.
_ORDER = _any_of(
    r"(?:(?:you |we )?(?:should|must) |(?:i want you|make sure|remember) to |make sure you )?"
    r"(?:always|never|(?:don't|do not) ever) (?P<verb>[\w-]+)"
)
_FROM_NOW = _any_of(r"(?:from (?:now|here) on|going forward|in (?:the )?future),? (?!i\b)", r".* from now on\W*$")
# The rest are taken only in a project, where they are said to a coding agent.
_THIS_PROJECT = r"(?:here|(?:in|for|on) (?:this|our|the) (?:repo|repository|project|codebase|code base))\b"
# With no article, an object is a kind of thing ("pip", "comments") and not the thing at hand ("the parser").
_A_KIND = r"(?!(?:the|a|an|my|your|any\w*|every\w*|so|too|more|up|out|me|yet|to|in|on|with|code|changes?|files?)\b)\S"
_HABITS = r"us(?:e|ing)|add(?:ing)?|put(?:ting)?|includ(?:e|ing)|writ(?:e|ing)|mock(?:ing)?|import(?:ing)?"
_HABITS += r"|leav(?:e|ing)|hard-?cod(?:e|ing)|commit(?:ting)?|creat(?:e|ing)|suggest(?:ing)?"
_CONVENTION = _any_of(
    rf"(?:don't|do not|stop|avoid) (?:{_HABITS}) {_A_KIND}",
    r"(?:don't|do not) (?:\w+ ){1,3}(?:\S+ ){0,4}(?:without asking|unless|directly|by hand|manually|anymore|ever)\b",
    r"(?:don't|do not) (?:force[- ])?(?:push|commit|merge) (?:directly )?(?:to|on|into) (?:main|master|trunk)\b",
    rf"(?:use|prefer) {_A_KIND}\S*(?: \S+){{0,3}},? (?:instead of|rather than|not|never|over) {_A_KIND}",
    rf"(?:use|prefer|don't|do not|never) .*\b(?:{_THIS_PROJECT}|everywhere\b)",
    rf"(?:{_THIS_PROJECT},? )?(?:we|our team|th(?:is|e) (?:repo|project|codebase)) (?:only |don't |do not |doesn't )?"
    r"(?:uses?|prefers?|follows?|requires?|allow|support|squash|rebase|deploy (?:from|with|via))\b",
    r"we (?:always|never) (?!\w+ed\b|had|got|did|were)",
    r"(?:all|every|each) (?:new |public )?[\w-]+(?: [\w-]+){0,2} (?:must|should|ha(?:s|ve) to|needs?) ",
    r".* (?:should|must) (?:always|never) ",
    r"(?:(?:remember|make sure|be sure|don't forget) to |make sure you )?run .* "
    r"(?:before (?:you |every |each |any )?(?:commit|push|merg|open|releas|deploy)|after (?:every|each|any) )\w*",
    r"(?:remember|don't forget) to .* (?:before|after|when|whenever|every|each) ",
)
_DECISION = _any_of(r"we(?:'ve| have)? (?:decided|agreed|settled|standardi[sz]ed) (?:to|on|that|against) ")
_REMEMBER = _any_of(
    r"(?:(?:can|could) you (?:please )?|i want you to )?(?:remember|keep in mind|don't forget|make a note)"
    r"(?: that (?!(?:time|day|night|trip)\b)"
    r"|(?: this| for later| for next time)?: ?| (?=(?:my|our|we) [\w' ]{1,30} (?:is|are) |we use ))",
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
_NOT_VERBS = vocabulary("mind fails seems better good great nice fun happy glad")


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
    if _PREFERENCE.match(statement) or (to_assistant and _is_order(statement)):
        return "preference"
    if not in_project:
        return None
    return "preference" if _CONVENTION.match(statement) else "decision" if _DECISION.match(statement) else None


def _is_order(statement: str) -> bool:
    """Tell "Never mock the database" from "Never mind", "Always fails on CI" and "Never seen that error"."""
    if not (found := _ORDER.match(statement)):
        return bool(_FROM_NOW.match(statement)) and is_rule(statement)
    verb = found["verb"].lower()
    is_inflected = re.search(r"(?<!e)ed$|[aeiouy]\w*ing$|[^su]s$", verb) or FORMS.get(verb, [verb])[0] != verb
    is_verb = verb == "do" or not (is_inflected or verb in FUNCTION_WORDS or verb in _NOT_VERBS)
    return is_verb and bool(content_words(statement[found.end() :]))


def _as_line(statement: str, message: Message, *, is_only_speaker: bool) -> str:
    text = one_line(statement).rstrip(".!。！, ")
    text = text if message.get("undated") else resolve_dates(text, message["at"])
    return text if is_only_speaker else f"{shorten(message.get('name') or 'User', 40)}: {text}"
