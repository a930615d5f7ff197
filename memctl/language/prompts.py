"""What a query or a prompt asks for, by its wording. The cues are English, but for the question mark."""

import re
from typing import NamedTuple

from memctl.base.text import vocabulary

_QUESTION_WORDS = vocabulary("are did does is has have how was were what when where which who why")
# These stand for something in the current chat, which the agent has already.
_POINTERS = vocabulary("again it one other same that them these this those you")
# A word or two set off by punctuation, in any language: "yes, go ahead", "ja, mach weiter".
_INTERJECTION, _WORDS_OF_A_REPLY = r"\s*\w+(?: \w+)?(?:[,.!] |[，。！])", 6
_HOW = r"\bhow (?:do|did|can|should|would) (?:i|we|you)\b|\bhow to\b|\bcommands?\b|\b(?:i|we) run\b"
_PAST = r"\b(?:did|didn|was|were|we|our|have i|last time|earlier|history)\b"
_WHEN = r"^when\b|\bhow long\b|\b(?:what|which|how many) (?:date|day|week|month|year|time)"
_ASSISTANT = r"\b(?:did|have|had) you\b|\byou (?:\w+ed|said|told|wrote|gave|made|put|ran)\b|\byour\b"
_NAME = vocabulary("where which who name names")
_RESUME = (
    r"\b(?:leave|left) (?:it |things )?off\b|\bwhere (?:was|were|am|are) (?:i|we)\b|\bcatch me up\b|\bin progress\b"
    r"|\bwhere \w+(?: code)? stopped\b"
    r"|\b(?:last|previous) (?:session|chat)\b|\b(?:left|still|remains?) to\b|\bstill (?:open|left|failing)\b"
    r"|\bwhat (?:was|were|did|have) (?:i|we) (?:been |last |just )?(?:do|done|doing|work\w*)\b|\bstatus of\b"
)
_LOOKS_BACK = (
    r"\b(?:did(?:n.t)?|had(?:n.t)?) (?:we|i)\b|\bwhat was\b|\b(?:we|i) (?:decided|agreed|chose|discussed|used to)\b"
    r"|\b(?:last|the other) (?:time|week|month|day)\b|\byesterday\b"
    r"|\b(?:last|earlier|previous|another) (?:chat|session)"
    r"|\b(?:do you|remind me|if you) (?:remember|recall|what|how|why)\b|\bwhy (?:do|are) we (?:use|using|have)\b"
    r"|\b(?:leave|left) (?:it |things )?off\b|\bwhere (?:was|were) (?:i|we)\b|\bcatch me up\b|\bwhere \w+ stopped\b"
)
_PASTED_ERROR = r"(?m)\w(?:Error|Exception)(?::| \[)|^[^\w\n]{0,20}(?i:error|fatal|panic)\b.{0,20}:|^Traceback |\bERR!"
_NUMBERED = r"(?:#|\b(?:pr|mr|issue|ticket) ?|/(?:pull|issues|merge_requests)/)"
# A pull request or a ticket, also by its number alone; a commit; a branch.
_REFERENCE = (
    rf"(?i:{_NUMBERED})(\d{{2,}})\b|(?<!\S)(\d{{3,5}})(?=[,.?]?(?: |$))|\b([A-Z]{{2,10}}-\d{{2,}})\b"
    r"|\b((?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7})[0-9a-f]{0,33}\b(?!-)"
    r"|(?<![\w/])((?:feat|feature|fix|bugfix|chore|hotfix)/[\w./-]*\w)|\bbranch [`'\"]?(\w+[/-][\w./-]*\w)"
)
_LONGEST_WITH_REFERENCES = 600  # Characters. A pasted log is full of numbers and hashes that the user does not mean.
AGENT_WORDS = vocabulary("aider claude cline codex copilot cursor gemini opencode")
# With a date or one of the phrases above, these still name no subject.
RECAP_WORDS = AGENT_WORDS | vocabulary(
    """
    accomplish afternoon ago catch changed chat day days done evening far happened last leave left month morning night
    off open past pick previous progress project recap recent recently remains remind repo session since start still
    summarise summarize summary things time today week weekend weeks work worked working yesterday
    carry continue finish resume standup stopped code
    """
)
REASON_WORDS = vocabulary("because cause caused instead reason since so why")


class Intent(NamedTuple):
    """The kinds of prompt that call for different passages."""

    is_question: bool
    asks_how: bool  # For a command.
    asks_why: bool
    asks_past: bool  # It is about what was done before, and not a new task.
    asks_resume: bool
    points_at_chat: bool
    is_reply: bool  # To what the agent has just said.
    asks_when: bool
    asks_number: bool
    asks_name: bool
    asks_assistant: bool  # What the assistant said or did.
    about_self: bool


def is_question(text: str, words: list[str]) -> bool:
    """Say whether a text, with these words in lower case, is a question."""
    return text.rstrip().endswith(("?", "？", "؟")) or not _QUESTION_WORDS.isdisjoint(words[:1])


def refers_back(prompt: str) -> str:
    """Say in a few words how a prompt points beyond its own chat. Most do not."""
    if re.search(_LOOKS_BACK, prompt.lower()):
        return "a question about the past"
    return "a pasted error" if re.search(_PASTED_ERROR, prompt) else ""


def references(prompt: str) -> list[str]:
    """List the pull requests, tickets, commits and branches that a prompt may name, in lower case."""
    found = re.findall(_REFERENCE, prompt[:_LONGEST_WITH_REFERENCES])
    return list(dict.fromkeys("".join(groups).lower() for groups in found))


def names_it(text: str, reference: str) -> bool:
    """Say whether a text names a reference. A number counts only as that of a pull request or a ticket."""
    pattern = rf"{_NUMBERED}{reference}\b" if reference.isdigit() else rf"(?<![\w/-]){re.escape(reference)}"
    return re.search(pattern, text.lower()) is not None


def intent_of(text: str, words: list[str]) -> Intent:
    """Read a prompt's intent. The text and its words are in lower case."""
    asks = is_question(text, words)
    asks_assistant = ("you" in words or "your" in words) and bool(re.search(_ASSISTANT, text))
    return Intent(
        is_question=asks,
        asks_how=asks and bool(re.search(_HOW, text)),
        asks_why="why" in words or "reason" in words,
        asks_past=asks and bool(re.search(_PAST, text)),
        asks_resume=bool(re.search(_RESUME, text)),
        points_at_chat=not _POINTERS.isdisjoint(words),
        is_reply=len(words) <= _WORDS_OF_A_REPLY and bool(re.match(_INTERJECTION, text)),
        asks_when=bool(re.search(_WHEN, text)),
        asks_number="how many" in text or "how much" in text,
        asks_name=not _NAME.isdisjoint(words),
        asks_assistant=asks_assistant,
        about_self=not asks_assistant and not {"i", "me", "my"}.isdisjoint(words),
    )
