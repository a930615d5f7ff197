"""Telling a standing rule, and a correction of the agent, from other things that a user says. The cues are English."""

import re

from memctl.base.text import vocabulary
from memctl.language.lexicon import FORMS, FUNCTION_WORDS
from memctl.language.words import content_words

# The patterns are compiled on first use, since the per-prompt hook imports this module.
_CLAUSE = r"(?:^|[.!;:,] |\b(?:please|and|but|also) )"
_DO_NOT = r"(?:don['’]?t|do not)"
_EVERY_TIME = rf"(?:always|never(?! ?mind)|{_DO_NOT} ever) "
_FROM_NOW = r"\b(?:from (?:now|here) on|going forward|in (?:the )?future,)"
_RULE = rf"(?im){_CLAUSE}(?:[-*] )?{_EVERY_TIME}|\b(?:should|must|we) {_EVERY_TIME}|{_FROM_NOW}"
_RULE_HINTS = ("always", "ever ", "now on", "here on", "forward", "future,")
# "I always" and "the user's name is" hold for good. "Ana has always loved rain" is no rule.
_OF_ONESELF = r"(?i)\b(?:i|you|user|to) (?:always|never)\b|\b(?:my|user['’]s) name is\b"
_CORRECTION = (
    rf"(?im)^(?:no|nope|wrong|wait)\b[,.!]? \w|{_CLAUSE}(?:{_DO_NOT}|stop \w+ing|avoid) \w"
    r"|\binstead of\b|\brather than\b|, not \w|\b(?:should|must)(?: not|n['’]t)\b"
)
_REVERSAL = r"(?i)\b(?:revert\w*|undo|undid|roll(?:ed)? (?:\w+ )?back|(?:put|take|change) \w+ (?:back|out))\b"
_WISH = (
    r"(?i)\b(?:i|we)(?:['’]d| would| really| also| just)? (?:want|need|prefer|like|meant|rather)\b"
    rf"|\b(?:i|we) {_DO_NOT} (?:want|like|need)\b"
    r"|\b(?:should|must|only|make sure|prefer|requirement)\b|\bwould be (?:\w+ ){1,2}if\b"
)
_ORDER = (
    rf"(?i)(?:(?:you |we )?(?:should|must) |(?:i want you|make sure|remember) to |make sure you )?{_EVERY_TIME}([\w-]+)"
)
_ORDER_FROM_NOW = rf"(?i){_FROM_NOW},? (?!i\b)|.* from now on\W*$"
_NOT_VERBS = vocabulary("fails seems better good great nice fun happy glad")
_THIS_PROJECT = r"(?:here|(?:in|for|on) (?:this|our|the) (?:repo|repository|project|codebase|code base))\b"
# With no article, an object is a kind of thing ("pip", "comments") and not the thing at hand ("the parser").
_A_KIND = r"(?!(?:the|a|an|my|your|any\w*|every\w*|so|too|more|up|out|me|yet|to|in|on|with|code|changes?|files?)\b)\S"
_HABITS = r"us(?:e|ing)|add(?:ing)?|put(?:ting)?|includ(?:e|ing)|writ(?:e|ing)|mock(?:ing)?|import(?:ing)?"
_HABITS += r"|leav(?:e|ing)|hard-?cod(?:e|ing)|commit(?:ting)?|creat(?:e|ing)|suggest(?:ing)?"
_CONVENTIONS = (
    rf"(?:{_DO_NOT}|stop|avoid) (?:{_HABITS}) {_A_KIND}",
    rf"{_DO_NOT} (?:\w+ ){{1,3}}(?:\S+ ){{0,4}}(?:without asking|unless|directly|by hand|manually|anymore|ever)\b",
    rf"{_DO_NOT} (?:force[- ])?(?:push|commit|merge) (?:directly )?(?:to|on|into) (?:main|master|trunk)\b",
    rf"(?:use|prefer) {_A_KIND}\S*(?: \S+){{0,3}},? (?:instead of|rather than|not|never|over) {_A_KIND}",
    rf"(?:use|prefer|{_DO_NOT}|never) .*\b(?:{_THIS_PROJECT}|everywhere\b)",
    rf"(?:{_THIS_PROJECT},? )?(?:we|our team|th(?:is|e) (?:repo|project|codebase)) (?:(?:only|{_DO_NOT}|doesn['’]t) )?"
    r"(?:uses?|prefers?|follows?|requires?|allow|support|squash|rebase|deploy (?:from|with|via))\b",
    rf"we {_EVERY_TIME}(?!\w+ed\b|had|got|did|were)",
    r"(?:all|every|each) (?:new |public )?[\w-]+(?: [\w-]+){0,2} (?:must|should|ha(?:s|ve) to|needs?) ",
    rf".* (?:should|must) {_EVERY_TIME}",
    r"(?:(?:remember|make sure|be sure|don['’]?t forget) to |make sure you )?run .* "
    r"(?:before (?:you |every |each |any )?(?:commit|push|merg|open|releas|deploy)|after (?:every|each|any) )\w*",
    r"(?:remember|don['’]?t forget) to .* (?:before|after|when|whenever|every|each) ",
)


def is_rule(text: str) -> bool:
    """Say whether a text gives an instruction that is to hold from now on."""
    lower = text.lower()
    return any(hint in lower for hint in _RULE_HINTS) and re.search(_RULE, text.strip()) is not None


def is_order(sentence: str) -> bool:
    """Say whether a whole sentence is a rule, so that it can stand alone as one.

    It tells "Never mock the database" from "Always fails on CI" and "Never seen that error".
    """
    if not (found := re.match(_ORDER, sentence)):
        return re.match(_ORDER_FROM_NOW, sentence) is not None
    verb = found[1].lower()
    is_inflected = re.search(r"(?<!e)ed$|[aeiouy]\w*ing$|[^su]s$", verb) or FORMS.get(verb, [verb])[0] != verb
    is_verb = verb == "do" or not (is_inflected or verb in FUNCTION_WORDS or verb in _NOT_VERBS)
    return is_verb and bool(content_words(sentence[found.end() :]))


def is_convention(sentence: str) -> bool:
    """Say whether a whole sentence, said to a coding agent, tells how things are done in its project."""
    return re.match("|".join(_CONVENTIONS), sentence, re.I) is not None


def is_standing(text: str) -> bool:
    """Say whether a fact holds for every chat: a rule, a habit, or the user's name."""
    return is_rule(text) or re.search(_OF_ONESELF, text) is not None


def is_correction(text: str) -> bool:
    """Say whether a text turns down what was done or proposed."""
    return re.search(_CORRECTION, text.strip()) is not None


def is_reversal(text: str) -> bool:
    """Say whether a text asks for a change to be taken back, or says that it was."""
    return re.search(_REVERSAL, text) is not None


def is_direction(text: str) -> bool:
    """Say whether a text tells how the user wants things to be: a rule, a correction or a wish."""
    return is_rule(text) or is_correction(text) or re.search(_WISH, text) is not None
