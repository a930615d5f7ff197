"""Taking secrets out of text before it is stored or sent.

A secret is known by its own shape, or by the name it is given. Entropy is no test: it flags hashes, ids and prose.
Every pattern is linear in the text, and runs only where a cheap check says that it could match.
"""

import re
import string
from functools import cache

MARK = "[REDACTED]"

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
_URL_PASSWORD = re.compile(r"(://[^\s:/?#\[\]]{0,100}:)([^\s/]{1,200})(?=@[\w\[])")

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
    r"sk-(?:[a-z]{1,10}-)?\w{20}",
    r"[sr]k_(?:live|test)_\w{16}",
    r"gh[pousr]_\w{20}|github_pat_\w{20}",
    r"(?:hf|gsk|npm|r8|whsec|sbp|dop_v1|lin_api|ntn|shpat|shpss|lsv2_pt|lsv2_sk)_[A-Za-z0-9]{24}",
    r"(?:xai|pplx|tvly|csk)-[A-Za-z0-9]{24}|(?:nvapi|GOCSPX|dckr_pat)[-_][\w-]{24}",
    r"AIza[\w-]{30}|ya29\.[\w.-]{20,}|hvs\.[\w-]{24}|dapi[0-9a-f]{32}|AGE-SECRET-KEY-1\w{50}",
    r"(?:xox[abeoprs]|xapp)-\d[\w-]{10}",
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.",
)
_WEBHOOK = re.compile(
    r"(hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/)[\w/-]{20,}"
)
# Every shape holds 20 of these characters in a row, which `bytes.translate` finds far sooner than a pattern does.
_AS_RUNS = bytes(ord("a" if chr(code) in string.ascii_letters + string.digits + "_-.:" else " ") for code in range(256))
_RUN = re.compile(b"a" * 20 + b"a*")

_NAME_HINTS = ("key", "token", "secret", "pass", "pwd", "credential", "auth", "bearer", "sig=", "curl ")
_QUOTED = r"""\\?"(?P<double>[^"\n]{1,500}?)\\?"|'(?P<single>[^'\n]{1,500})'|`(?P<ticked>[^`\n]{1,500})`"""
_NAMED = re.compile(
    r"(?=[kpstcab])(?P<word>key|pass(?:word|wd|phrase|code)?|pwd|secret|token|credentials?|auth|sig(?==)|bearer(?= ))"
    r"(?P<suffix>(?:_[a-z0-9]{1,12}){0,2})"
    r"(?P<link>(?:\\?[\"']|\*\*)?\]?[ \t]{0,20}(?::=|=>|=(?!=)|:(?!:))(?:\*\*)?[ \t]{0,20}"
    r"|(?: (?:for|to|of|on)(?: [\w.@'-]{1,30}){1,3}?)? (?:is|was)(?: now)?:? | )"
    rf"(?=(?P<value>{_QUOTED}|[^\s\"'`]{{1,500}}))",
    re.I,
)
_HEADER = re.compile(
    r"((?i:authorization)[\"']?[:=] ?[\"']?(?i:basic|bearer|token|bot) +)([\w.~+/=-]{8,})"
    r"|(\bcurl [^\n]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,100}:)([^\s\"'$\[][^\s\"']*)"
)
_KIND_OF_KEY = re.compile(
    r"(?:api|access|secret|private|account|licen[cs]e|encryption|signing|master|auth|app|subscription)[ _.-]?\Z", re.I
)
_PLAIN_KEY = re.compile(r"(?:PRIMARY|FOREIGN|SORT|PARTITION|CACHE|PUBLIC|STORAGE)_\Z")
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Za-z_]+\Z|\$[A-Z_0-9]+\Z|[<{\[]|%\(|~?\.{0,2}/[a-z.]+/|[*.…x]+\Z|(?i:your)[_ -]"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[<]|[A-Za-z_]+\d?(?:\??\.[A-Za-z_]+\d?)+!?\Z|[a-z]+://")
_NUMBER_OR_CONSTANT = re.compile(r"[\d_.,:-]{1,15}|[A-Z_]+")
_NOT_A_PASSWORD = re.compile(
    r"true|false|none|null|nil|yes|no|str|string|password|wrong|incorrect|invalid|correct|right|empty|blank|weak|strong"
    r"|long|short|safe|secure|secret|private|fine|good|bad|gone|lost|old|new|different|optional|\w+(?:ed|ing)",
    re.I,
)


def redact(text: str) -> str:
    """The text without its <private> spans, and with a mark in place of each secret."""
    # Taking one thing out can uncover another.
    for _ in range(4):
        before, text = text, _redact_once(text)
        if text == before:
            break
    return text


def _redact_once(text: str) -> str:
    lower = text.lower()
    if "private" in lower:
        text = _PRIVATE_KEY.sub(_hide_key, _drop_private(text))
    if "://" in text:
        text = _WEBHOOK.sub(rf"\1{MARK}", _URL_PASSWORD.sub(_hide_url_password, text))
    text = _hide(text, _shaped_secrets(text))
    for hint in _NAME_HINTS:
        if hint in lower:
            if "authorization" in lower or "curl " in lower:
                text = _HEADER.sub(lambda found: (found[1] or found[3]) + MARK, text)
            return _hide(text, _named_secrets(text))
    return text


def _drop_private(text: str) -> str:
    """Spans may nest. One that is never closed runs to the end, since showing it cannot be taken back."""
    kept, depth, start = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if tag[0][1] != "/":
            if not depth:
                kept.append(text[start : tag.start()])
            depth += 1
        elif depth:
            depth, start = depth - 1, tag.end()
    return "".join(kept) + ("" if depth else text[start:])


def _hide_key(found: re.Match[str]) -> str:
    only_the_header = found[0].endswith("-") and "END" not in found[0]
    return found[0] if only_the_header else MARK


def _hide_url_password(found: re.Match[str]) -> str:
    return found[0] if _PLACEHOLDER.match(found[2]) else found[1] + MARK


def _hide(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _shaped_secrets(text: str) -> list[tuple[int, int]]:
    runs = _RUN.finditer(text.encode("ascii", "replace").translate(_AS_RUNS))
    return [found.span() for run in runs for found in _shapes().finditer(text, *run.span())]


@cache
def _shapes() -> re.Pattern[str]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: list[type] = list(get_mapping_from_secret_type_to_class().values())
    patterns = [pattern for kind in detectors if kind.__name__ in _DETECTORS for pattern in kind().denylist]
    # Those that ignore case look for a name and not for a shape.
    shapes = [pattern.pattern for pattern in patterns if not pattern.flags & re.I]
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=/bot))"
    return re.compile(rf"{start}(?:{'|'.join([*_MORE_SHAPES, *shapes])})[\w-]*", re.A)


def _named_secrets(text: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for found in _NAMED.finditer(text):
        if spans and found.start() < spans[-1][1]:
            continue
        before = text[max(0, found.start() - 20) : found.start()]
        start, end = _value_span(found, before)
        if _is_secret(text[start:end], found, before):
            spans.append((start, end))
    return spans


def _value_span(found: re.Match[str], before: str) -> tuple[int, int]:
    if quoted := next((group for group in ("double", "single", "ticked") if found[group]), None):
        return found.span(quoted)
    value = found["value"]
    if not _is_variable(found, before):
        value = re.split(r"[&;,](?=\w+=)|\\n", value)[0].rstrip(".,;:)]}\\?")
    return found.start("value"), found.start("value") + len(value)


def _is_variable(found: re.Match[str], before: str) -> bool:
    """Whether it is written as in a .env file, where any value counts."""
    return found["word"].isupper() and found["link"] == "=" and not found["suffix"] and not _PLAIN_KEY.search(before)


def _is_secret(value: str, found: re.Match[str], before: str) -> bool:
    word, link = found["word"].lower(), found["link"]
    quoted = found["value"][0] in "\"'`\\"
    if not value or MARK[:-1] in value or _PLACEHOLDER.match(value) or (not quoted and _CODE.match(value)):
        return False
    ends_a_word = before[-1:].isalpha() and word in ("key", "pass", "auth", "sig") and not found["word"].istitle()
    if ends_a_word and not _KIND_OF_KEY.search(before):
        return False
    if _is_variable(found, before):
        return value.lower() not in ("true", "false", "none", "null", "0", "1")
    if word == "key" and not _KIND_OF_KEY.search(before) and not found["word"].isupper():
        return False
    if link == " " and not before.endswith("--") and word not in ("bearer", "key"):
        return word == "password" and _looks_random(value, 8)
    is_password = word.startswith(("passw", "passp", "passc", "pwd")) or (word == "pass" and before.endswith("_"))
    if is_password and not found["suffix"]:
        return _is_password(value, found, before, quoted)
    return _looks_random(value, 8 if word == "secret" or before.endswith(("_", "-")) else 16)


def _is_password(value: str, found: re.Match[str], before: str, quoted: bool) -> bool:
    if len(value) < 4 or _NOT_A_PASSWORD.fullmatch(value):
        return False
    if quoted or re.search(r"\d|[!@#$%^&*+].", value):
        return True
    # A plain word counts only where nothing follows it: "password: swordfish", "my password is swordfish."
    after = found.string[(end := found.start("value") + len(value)) : end + 2]
    if "=" in found["link"]:
        return found["link"] == "=" and after[:1] not in (",", ")") and "pass" not in value.lower()
    if ":" in found["link"]:
        return after[:1] in ("", "\n")
    return bool(re.search(r"(?i)\b(?:my|our) (?:\S+ )?\Z", before)) and after.strip() in ("", ".", ",")


def _looks_random(value: str, shortest: int) -> bool:
    if len(value) < shortest or " " in value or not value.isascii() or _NUMBER_OR_CONSTANT.fullmatch(value):
        return False
    return any(map(str.isdigit, value)) or (len(value) >= 24 and not value.islower())
