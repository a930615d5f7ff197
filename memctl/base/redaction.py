"""Taking secrets and private spans out of text before it is stored or sent.

A secret is known by its own shape or, in `named_secrets`, by a name near it. Randomness alone is no test, since it
flags hashes and ids. Every pattern is linear in the text, and runs only where a cheap check says that it could match.
"""

import re
import string
from collections.abc import Iterable
from functools import cache, lru_cache

MARK = "[REDACTED]"
_LONGEST_REMEMBERED = 8000
_SHORTEST_SECRET = 4

# In backticks, the tag is being talked about.
_PRIVATE_TAG = re.compile(r"(?<!`)<private>|<private>(?!`)|</private>", re.I)
_PRIVATE_KEY = re.compile(
    r"-{4,5} ?BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
    # The body may be indented, quoted, JSON-escaped or cut off. Only its last line is short.
    r"(?:(?:[\s>\"',]|\\+[nr])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+|[\w+/=]{16,}+))*+"
    r"(?:(?:[\s\w+/=>\"',]|\\+[nr]){0,200}-{4,5} ?END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5})?"
    r"|Private-Lines: \d+(?:\s++[\w+/=]{16,}+)++",
    re.A,
)
# After the colon may come a port and a path instead. A token may stand alone, in the user's place.
_URL_PASSWORD = re.compile(
    r"(://(?:[^\s:/?#\[\]]{0,100}:|(?=\w{30,200}@)))([^\s/]{1,200}|(?![\d${%:<])[^\s@\"':]{1,100})(?=@[\w\[])"
)

_ADDRESS_PASSWORD = re.compile(r"(\b\w{1,64}:)([^\s\"']{1,200})(?=@tcp\()")  # As Go's MySQL driver takes it.
# From detect-secrets. Its other detectors match plain words, or only the start of a secret.
_DETECTORS = [
    "AWSKeyDetector",
    "DiscordBotTokenDetector",
    "GitHubTokenDetector",
    "GitLabTokenDetector",
    "MailchimpDetector",
    "PypiTokenDetector",
    "SendGridDetector",
    "SquareOAuthDetector",
    "StripeDetector",
    "TelegramBotTokenDetector",
    "TwilioKeyDetector",
]
_MORE_SHAPES = (
    r"sk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{16}",
    r"sk-(?:[a-z]{1,10}-)?\w{20}|sk-(?=[\w-]{0,40}\d)[a-z]{2,10}-[A-Za-z0-9]{12}",
    r"[sr]k_(?:live|test)_\w{16}",
    r"gh[pousr]_\w{20}|github_pat_\w{20}",
    r"(?:hf|gsk|npm|r8|whsec|sbp|dop_v1|lin_api|ntn|shpat|shpss|lsv2_pt|lsv2_sk)_[A-Za-z0-9]{24}",
    r"(?:xai|pplx|tvly|csk)-[A-Za-z0-9]{24}|(?:nvapi|GOCSPX|dckr_pat)[-_][\w-]{24}",
    r"AIza[\w-]{30}|ya29\.[\w.-]{20,}|hvs\.[\w-]{24}|dapi[0-9a-f]{32}|AGE-SECRET-KEY-1\w{50}",
    r"(?:xox[abeoprs]|xapp)-\d[\w-]{10}",
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.",
)
_WEBHOOK = re.compile(
    r"(://hooks\.[\w.-]{1,60}/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/)[\w/-]{20,}"
)
# Every shape holds 20 of these characters in a row, which `bytes.translate` finds far sooner than a pattern does.
_AS_RUNS = bytes(ord("a" if chr(code) in string.ascii_letters + string.digits + "_-.:" else " ") for code in range(256))
_RUN = re.compile(b"a" * 20 + b"a*")


def redact(text: str, asked: str = "") -> str:
    """The text without its <private> spans, and with a mark in place of each secret.

    `asked` is the command that printed the text, or the question that it answers.
    """
    if asked:
        from memctl.base.asked_secrets import asked_secrets

        text = redact(text)
        return _hide(text, list(asked_secrets(asked, text)))
    return _redact_remembered(text) if len(text) <= _LONGEST_REMEMBERED else _redact_whole(text)


def _redact_whole(text: str) -> str:
    # Taking one thing out can uncover another.
    for _ in range(4):
        before, text = text, _redact_once(text)
        if text == before:
            break
    return text


# A text is redacted at each step that reshapes it, and names, paths and errors recur, so most were just seen.
_redact_remembered = lru_cache(maxsize=2048)(_redact_whole)


def secrets_in(text: str, asked: str = "") -> set[str]:
    """List what `redact` would put a mark in place of."""
    if (safe := redact(text, asked)) == text:
        return set()
    text = without_private(text, closed_only=False)
    first, *pieces = safe.split(MARK)
    found, start = set(), len(first)
    for number, piece in enumerate(pieces, 1):
        end = len(text) - len(piece) if number == len(pieces) else text.find(piece, start + 1)
        found.add(text[start:end])
        start = end + len(piece)
    return {secret for secret in found if len(secret) >= _SHORTEST_SECRET and MARK not in secret}


def without_words(text: str, words: Iterable[str]) -> str:
    """Put a mark in place of each of these secrets."""
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, MARK)
    return text


def _redact_once(text: str) -> str:
    from memctl.base.named_secrets import named_secrets  # Its patterns are slow to compile, and `pack` needs none.

    if "private" in text.lower():
        text = _PRIVATE_KEY.sub(_hide_key, without_private(text, closed_only=False))
    if "://" in text:
        text = _WEBHOOK.sub(rf"\1{MARK}", _URL_PASSWORD.sub(_hide_url_password, text))
    if "@tcp(" in text:
        text = _ADDRESS_PASSWORD.sub(_hide_url_password, text)
    text = _hide(text, _shaped_secrets(text))
    return _hide(text, sorted(named_secrets(text, MARK)))


def without_private(text: str, *, closed_only: bool) -> str:
    """Remove the private spans, which may nest. A tag that is never closed hides the rest, if it is meant as one."""
    spans: list[tuple[int, int]] = []
    unclosed: list[re.Match[str]] = []
    for tag in _PRIVATE_TAG.finditer(text):
        if tag[0][1] != "/":
            unclosed.append(tag)
        elif unclosed:
            spans.append((unclosed.pop().start(), tag.end()))
    if not closed_only:
        spans += [(tag.start(), len(text)) for tag in unclosed if _is_meant_as_tag(tag)][:1]
    return _hide(text, sorted(spans), mark="")


def _is_meant_as_tag(tag: re.Match[str]) -> bool:
    """Tell a tag from a type, as in List<Private>, and from the <private> that stands for a value in a macOS log."""
    before, after = tag.string[max(0, tag.start() - 20) : tag.start()], tag.string[tag.end() : tag.end() + 1]
    starts_line = not before.rpartition("\n")[2].strip(" \t-*\ufeff")
    return after != ":" if starts_line else before[-1].isspace() and after.isalnum()


def _hide_key(found: re.Match[str]) -> str:
    only_the_header = found[0].endswith("-") and "END" not in found[0]
    return found[0] if only_the_header else MARK


def _hide_url_password(found: re.Match[str]) -> str:
    from memctl.base.named_secrets import is_placeholder

    is_image = found.string.startswith("@sha256:", found.end())  # As in docker://node:20@sha256:...
    return found[0] if is_image or is_placeholder(found[2]) else found[1] + MARK


def _hide(text: str, spans: list[tuple[int, int]], mark: str = MARK) -> str:
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], mark]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _shaped_secrets(text: str) -> list[tuple[int, int]]:
    runs = _RUN.finditer(text.encode("ascii", "replace").translate(_AS_RUNS))
    shaped = (found for run in runs for found in _shapes().finditer(text, *run.span()))
    return [found.span() for found in shaped if "x" * 12 not in found[0].lower()]  # Manuals write ghp_xxxx...


@cache
def _shapes() -> re.Pattern[str]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: list[type] = list(get_mapping_from_secret_type_to_class().values())
    patterns = [pattern for kind in detectors if kind.__name__ in _DETECTORS for pattern in kind().denylist]
    # Those that ignore case look for a name and not for a shape.
    shapes = [pattern.pattern for pattern in patterns if not pattern.flags & re.I]
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=/bot))"
    return re.compile(rf"{start}(?:{'|'.join([*_MORE_SHAPES, *shapes])})[\w-]*", re.A)
