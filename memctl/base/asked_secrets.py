"""Finding the secrets that are named by the command or the question before them, as `echo $DB_PASSWORD` does."""

import re
from collections.abc import Iterator

from memctl.base.named_secrets import could_be_secret, looks_secret, names_a_secret

# A longer text is about more than one value.
_LONGEST_QUESTION, _LONGEST_ANSWER = 400, 1000
# A script or a message that a command is given says nothing of what it prints.
_NOT_PRINTED = re.compile(r"""<<.*|(?:-m|--body|--title)[ =](["']).*?(?:\1|\Z)|": "(?:[^\s"]+ ){3}[^"]*""", re.S)
_ABOUT_CODE = re.compile(
    r"(?:^|[;&|(\s])(?:git(?! credential| config)|ls|find|wc|\w*test|\w+sum)\s|\.(?:py|[jt]sx?|go|rs|rb|java|md)\b"
    r"|(?<![\w-])(?:pwd|PWD)\b"
)
# Not a path, and not an issue's number.
_WORD = re.compile(r"""(?<![^\s"'`(>:=*])(?!/\w+/|\S*#\d+\b)[^\s"'`(*][^\s"'`]{3,500}?(?=[*.,;)]*(?:[\s"'`]|\Z))""")
_REQUEST = re.compile(
    r"(?i)\b(?:what|paste|enter|provide|send|give|tell|share|type|need)\b(?:[^.?\n]|\.\w)*"
    r"|(?<![^\n.。])(?=[^\n?？]*[^\W\x00-\x7f])[^\n?？]*[?？]"  # A question in another script.
)


def question_in(said: str) -> str:
    """Pick out what the end of a message asks for. If it asks for "it", that may be anything there."""
    end = said[-_LONGEST_QUESTION:]
    requests = " ".join(_REQUEST.findall(end))[:_LONGEST_QUESTION]
    return end if re.search(r"(?i)\b(?:what is|paste|send|share) it\b", requests) else requests


def asked_secrets(asked: str, answer: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each secret in an answer. One that looks like any word must be the whole of it."""
    if len(answer) > _LONGEST_ANSWER or len(asked) > _LONGEST_QUESTION:
        return
    asked = _NOT_PRINTED.sub(" ", asked)
    if not names_a_secret(asked) or _ABOUT_CODE.search(asked):
        return
    for word in _WORD.finditer(answer):
        is_whole = word[0] == answer.strip().strip("\"'`*.")
        if word[0] not in asked and (looks_secret(word[0]) or (is_whole and could_be_secret(word[0]))):
            yield word.span()
