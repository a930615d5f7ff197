"""Telling what a user says to the agent from what they paste, where a message has no structure that shows it.

In doubt, a sentence is not the user's: a direction that is missed can be given again, but a stranger's would be obeyed.
The cues are English. In other languages only the layout counts.
"""

import re

from memctl.language.markup import without_code
from memctl.language.words import sentences, unwrapped

# In characters. People type less than this, so of a longer message only the first and last lines can be theirs.
_LONGEST_TYPED, _LONGEST_LINE_BESIDE_A_PASTE = 1500, 500
_GAP = "\0"  # Stands for a paste whose start and end are marked.

# The patterns are compiled on first use, since the per-prompt hook imports this module.
_MARKED = r"(?m)^\s*>.*|^(?: {4}|\t).*|\"[^\"]{25,}\"|“[^“”]{25,}”|<([\w-]+)>\n(?s:.*?)(?:</\1>|\Z)"
_ITEM = r"(?:[-*•]|\d{1,2}[.)]) "
# How a document, a letter, another model's prompt or a program's output opens.
_NOT_TYPED = (
    r"#{1,6} |[-=_*]{3}|[\[{|$✔✖⏺●]|(?:From|To|Subject|Title|Date|User|Assistant|Customer|System): |Dear \w"
    r"|You are (?:an?|the) |(?:Hi|Hello) (?:team|all|support|everyone)\b|Traceback |\w*(?i:error|warning): "
)
_TEXT = (
    r"(?:advice|answer|article|bio|blog|comments?|draft|e-?mail|excerpt|feedback|guide(?:lines)?|issue|letter|message"
    r"|notes?|page|paragraph|passage|plan|policy|post|prompt|readme|reply|report|response|review|story|text|thread"
    r"|ticket|tips?|transcript|tweet)"
)
_PRINTED = r"(?:errors?|exception|logs?|output|prints|shows|warnings?)"
_WORK_ON_TEXT = r"(?:translate|proofread|rewrite|reword|rephrase|shorten|summari[sz]e|reply to|respond to)"
_SOMEONE = r"(?:he|she|they|someone|(?:my|our|a|the) (?:\w+ )?\w+(?:er|or|ent|gue|end|oss|ate)|(?-i:[A-Z][a-z]+))"
# What follows such a sentence is someone else's, even on the same line.
_INTRODUCES = (
    rf"(?i)\b(?:here(?:['’]s| is| are)|below is|the following) (?:\S+ ){{0,3}}(?:{_TEXT}|what)\b"
    rf"|\b{_WORK_ON_TEXT} (?:this|these|the following)\b|\b(?:found|got|read|saw|received|copied|pasted) this\b"
    rf"|\b{_SOMEONE} (?:just )?(?:says|said|wrote|writes|sent|posted|replied|suggests)\b"
    rf"|\b(?:{_TEXT}|{_WORK_ON_TEXT}|{_PRINTED}|says|said|wrote|from)\b[^.!?:]{{0,60}}:(?: |$)"
    r"|^\W*(?:pretend|role-?play|imagine|suppose|let['’]s say|act as)\b"
)
# What follows such a line may be what it points at.
_POINTS_ON = rf"(?i)\b(?:this|these|below|following|{_TEXT})\b|[?？:：]$"
# What comes before such a sentence was only shown, or not meant.
_POINTS_BACK = (
    rf"(?i)\babove\b.*\?|\b{_WORK_ON_TEXT} (?:this|that|it|the above)\b|\bjust kidding\b"
    rf"|\b(?:found|got|read|saw|received|copied|pasted) (?:this|that)\b|\b(?:this|that) (?:is|was|came|comes) from\b"
    rf"|\b(?:this|that) (?:\w+ )?{_TEXT}\b.*\?"
    r"|^(?:is|was) (?:this|that|it) (?:\w+ ){0,2}(?:good|true|right|correct)\b"
    r"|^(?:thoughts|what do you (?:think|make)|do you agree|should (?:i|we) (?:follow|do) (?:this|that))\b"
)
# How a person goes on talking to the agent. Published text seldom opens a line in lower case.
_GOES_ON = (
    rf"(?:{_ITEM})?(?:[a-z]+[ ,]|(?i:also|and|anyway|btw|by the way|oh|ok|okay|then|after that|one more|let['’]s"
    r"|can you|could you|from now on|going forward)\b)"
)
_LEADS_TO_OWN_WORDS = r"(?i)\b(?:remember|keep in mind|from now on|going forward|for future reference)\b.{0,30}:"


def own_sentences(text: str) -> list[str]:
    """Pick the sentences of a user's message that are plainly their own words to the agent, in order."""
    lines = _lines(text)
    is_long = sum(map(len, lines)) > _LONGEST_TYPED
    own, read = _up_to_a_paste([line for line in lines[:1] if _is_short(line)] if is_long else lines)
    if read < len(lines) and _is_closing(lines):
        own += _up_to_a_paste(lines[-1:])[0]
    elif is_long and not any(re.search(_POINTS_ON, one) or re.match(_GOES_ON, one) for one in own):
        return []  # The first line may be the paste's own.
    return [sentence for sentence in _without_what_was_shown(own) if _GAP not in sentence]


def _lines(text: str) -> list[str]:
    """Split a message into lines, with a gap for each marked paste, and one empty line between paragraphs."""
    prose = re.sub(_MARKED, _GAP, without_code(text.replace("\r\n", "\n"), f"\n{_GAP}\n"))
    paragraphs = re.sub(r"\n\s*\n", "\n\n", unwrapped(prose.strip()))
    return [line.strip() for line in paragraphs.split("\n")]


def _up_to_a_paste(lines: list[str]) -> tuple[list[str], int]:
    """Read sentences until a paste may begin. Return them, and the number of the line at which reading stopped."""
    own: list[str] = []
    is_introduced, previous = False, ""
    for number, line in enumerate(lines):
        if line == _GAP:  # It was what the words before it pointed at.
            is_introduced, previous = False, ""
        elif line:
            if is_introduced or re.match(_NOT_TYPED, line) or not _follows_on(previous, line):
                return own, number
            for sentence in sentences(line):
                if is_introduced:
                    return own, number
                is_introduced = _introduces(sentence)
                own.append(re.split(r"(?<=:) ", sentence, maxsplit=1)[0] if is_introduced else sentence)
            previous = line
    return own, len(lines)


def _introduces(sentence: str) -> bool:
    is_complete = _GAP in sentence or re.search(_LEADS_TO_OWN_WORDS, sentence)
    return not is_complete and re.search(_INTRODUCES, sentence) is not None


def _follows_on(previous: str, line: str) -> bool:
    """Say whether a line is by the writer of the one before it."""
    if not re.search(_POINTS_ON, previous) or re.search(_LEADS_TO_OWN_WORDS, previous):
        return True
    if previous.endswith((":", "：")):
        return re.match(_ITEM, line) is not None
    return bool(re.match(_GOES_ON, line) or (re.match(_ITEM, previous) and re.match(_ITEM, line)))


def _is_closing(lines: list[str]) -> bool:
    """Say whether the last line is the user's again, after a paste."""
    *before, last = lines
    if len(before) < 2 or before[-1] not in ("", _GAP) or not _is_short(last):
        return False
    if before[-2].endswith((":", "：")) and before[-1] != _GAP:  # Then it is the paste.
        return False
    return _GAP in before[-2:] or bool(re.match(_GOES_ON, last) or re.search(_POINTS_BACK, last))


def _is_short(line: str) -> bool:
    return len(line) <= _LONGEST_LINE_BESIDE_A_PASTE


def _without_what_was_shown(own: list[str]) -> list[str]:
    """Drop what a later sentence asks about, unless the message had said where its paste begins."""
    for number, sentence in enumerate(own):
        if _introduces(sentence) and not re.search(_POINTS_BACK, sentence):
            break
        if re.search(_POINTS_BACK, sentence):
            return own[number:]
    return own
