"""Telling from a provider's or a program's words what kind of failure it reports.

Status codes are not enough: a 429 can mean "wait", "this request is too large" or "pay", and a program has only exit 1.
"""

import re
from typing import Literal

FailureKind = Literal["overflow", "cut", "refusal", "credit", "login", "busy"]

# The first kind that matches wins, so the narrow ones come first.
_WORDINGS: dict[FailureKind, str] = {
    "overflow": r"(?:prompt|input|request) (?:is )?too (?:long|large)|exceed(?:s|ed)? [\w' ]{0,30}context"
    r"|maximum context length|context.(?:length|window).exceeded|ran out of room|input token count .{0,20}exceeds",
    "cut": r"incomplete response|response exceeded the \d+ output token",
    "refusal": r"(?:was|safeguards) flagged|violat\w+ [\w ]{0,20}polic|content.(?:filter|policy)|requires moderation",
    "credit": r"insufficient.(?:quota|credits?|balance|funds)|balance is too low|more credits|out of credits"
    r"|payment required|exceeded your current quota|(?:hit|reached|exhausted) your [\w -]{0,30}(?:limit|quota)"
    r"|(?:usage|spend\w*|session|weekly|daily|monthly|hour) limit (?:\w+ ){0,2}(?:reached|exceeded)",
    "login": r"not (?:logged|signed) in|please (?:run \S{0,9}\s?)?(?:log|sign) ?in|(?:log|sign) ?in again|run /login"
    r"|(?:invalid|incorrect|missing|no) (?:x-)?(?:api.)?key|api.key (?:is )?(?:not|environment)|set an auth method"
    r"|unauthori[sz]ed|authentication.(?:error|failed|required)|(?:failed to|could not) authenticate"
    r"|(?:token|session|login|credentials) (?:has |have |is )?(?:expired|been revoked)|keychain"
    r"|permission denied \(publickey|could not read (?:username|password)",
    "busy": r"rate.limit(?:ed| exceeded| reached|_error)|too many requests|overloaded|service unavailable"
    r"|internal server error|bad gateway|(?:try again|retry) (?:later|in \d)",
}
_PATTERNS = {kind: re.compile(wording, re.IGNORECASE) for kind, wording in _WORDINGS.items()}
# "Error:", "[API Error 500]", "ValueError:", a traceback, or a JSON body with an error in it.
_ERROR_LABEL = re.compile(
    r"""\W*(?:[\w.-]+: |API |HTTP )?[\w.]*(?:error|exception|fatal)(?:["']?:|\]| \(?\d{3}\b|$)"""
    r"|an [\w ]{0,24}error (?:has )?occurred|execution error|error (?:when|while) "
    r"""|Traceback \(most|\{\s*"type":\s*"error\"""",
    re.IGNORECASE,
)
_WAIT = re.compile(r"""(?:retryDelay\W+|(?:retry|try again) in )(\d+(?:\.\d+)?) ?(ms|s)""", re.IGNORECASE)
_LONGEST_NOTICE = 600
_OPENING = 24  # Characters.


def kind_of(message: str) -> FailureKind | None:
    """The kind of failure that an error message describes, if its wording is a known one."""
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(message)), None)


def has_error_label(line: str) -> bool:
    """Say whether a line opens as an error message does."""
    return _ERROR_LABEL.match(line[:_LONGEST_NOTICE]) is not None


def wait_in(message: str) -> float | None:
    """The seconds to wait, where they are named in the message and not in a header. Gemini does so."""
    found = _WAIT.search(message)
    return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else None


def is_notice(output: str, prompt: str) -> bool:
    """Whether a program that exited with 0 printed an error in place of a reply.

    A summary may tell of errors too, so wording that it could have taken from the prompt does not count.
    """
    output, prompt = output.strip().casefold(), prompt.casefold()
    if len(output) > _LONGEST_NOTICE:
        return False
    if has_error_label(output):
        return output[:_OPENING] not in prompt
    found = [match for pattern in _PATTERNS.values() if (match := pattern.search(output)) and match[0] not in prompt]
    words = re.findall(r"\w{4,}", output)
    is_unrelated = sum(word in prompt for word in words) <= len(words) / 2
    return any(is_unrelated or match.start() < _OPENING / 2 for match in found)
