"""Finding labels that carry more than a role: `## [2] Assistant <sub>09:10</sub>`, `=== USER ===`, `Qwen3 8B:`.

Each line that could be a label is reduced to a speaker and a style. A file writes each role's labels in one style, so
a heading in a reply, which has another, starts no turn.
"""

import re
from collections import Counter
from itertools import pairwise, takewhile
from typing import NamedTuple

from memctl.base.text import vocabulary
from memctl.formats.labels import ALSO_SETTINGS, SPEAKERS, SURE_SPEAKERS, Label
from memctl.language.markup import outside_fences
from memctl.records.types import Role

_LONGEST = 160
_SURE: dict[str, Role] = {
    **dict.fromkeys(vocabulary("benutzer nutzer usuario usuário utilisateur utente gebruiker пользователь"), "user"),
    **dict.fromkeys(vocabulary("用户 用戶 使用者 我 ユーザー あなた 사용자"), "user"),
    **dict.fromkeys(
        vocabulary("assistent asistente assistente ассистент 助手 助理 アシスタント 어시스턴트"), "assistant"
    ),
    **SURE_SPEAKERS,
}
_PRODUCT = re.compile(
    r"(?:(?:github|microsoft|google|openai|anthropic|meta|ai)[ /])?"
    r"(?:assistant|ai|llm|(?:chat)?gpt|claude|gemini|bard|copilot|cursor|codex|grok|deepseek|perplexity|llama|qwen"
    r"|mistral|gemma|kimi|cline|cascade|windsurf|opencode)"
    r"(?:[-\d][\w.:-]*)?(?: (?:\S*\d\S*|ai|cli|code|chat|agent|opus|sonnet|haiku|pro|flash|mini))*"
)
_TOOL = re.compile(r"(?:tool|function)[ _](?:call|use|result|output|response)s?")
# What a note's repeated lines start with, though it is nobody's name.
FIELDS = vocabulary(
    """
    action address after answer author before cause command cons context created date decision description done due
    email error example exported fix goal host id idea input issue link location mood name next note notes output owner
    plan priority problem pros question reason result solution source status step subject summary tags task time tip
    title today todo tomorrow topic type updated url version warning why yesterday
    """
)
_OPENING = re.compile(r" {0,3}(#{1,6}(?= )|[-*>](?= )|[-=─━]{2}|[*_]{2}|<b>|[\[<【](?=[^\W\d_]))?")
_TIME = re.compile(
    r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T,]{1,2})?\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
    r"(?:Z| ?UTC|[+-]\d\d:?\d\d)?|\d{4}-\d\d-\d\d"
)
_REMARK = re.compile(r"\([^()]*\)|<(sub|sup|small|time)\b[^<>]*>[^<>]*</\1>|</?(?:b|strong|em)>|<!--[^<>]*-->")
_NUMBER = re.compile(r"(?i)\b(?:turn|message|msg|round|exchange) ?#?\d+:?|(?<![\w.-])\d+[.)\]](?!\d)|#\d+|^\W*\d+\b")
_END = re.compile(r"[:：](?![/\\\w])[*_]{0,3}(?:</b>|</strong>)?|：|(?<=[^\W\d_])[\]>】](?![(\[]):?")
_EMOJI = re.compile(r"[^\x00-\u2100\u2500-\u257f\u3000-\uffef]")
_NAME = re.compile(r"[\W_]*([^\W\d_](?:[\w.@/-]|:(?=\w)|(?<=\w) (?=\w)){0,40}?)[\W_]*")
_FILLER = re.compile(r"(?i) (?:said|says|asked|replied|wrote|message|prompt|input|query|request|reply|response)$")


class PossibleLabel(NamedTuple):
    """A line that may be a label."""

    line: int
    name: str
    style: str
    end: int
    time: str
    text: str  # What follows it on its line.
    is_code: bool

    @property
    def speaker(self) -> str:
        return self.name.lower()

    @property
    def role(self) -> Role | None:
        """The role that its name gives it, if any."""
        if known := _SURE.get(self.speaker) or SPEAKERS.get(self.speaker):
            return known
        return "assistant" if _PRODUCT.fullmatch(self.speaker) else "tool" if _TOOL.fullmatch(self.speaker) else None

    @property
    def is_speech(self) -> bool:
        """Whether it starts something said, and not a field's short value."""
        return not self.text or len(self.text.split()) > 3 or self.text[-1] in ".?!…。？！"


def candidates(lines: list[str]) -> list[PossibleLabel]:
    """List the lines that could be labels, whoever they name."""
    return [found for number in outside_fences(lines) if lines[number] and (found := _candidate(number, lines[number]))]


def decorated_labels(lines: list[str], *, first_is_user: bool = False) -> dict[int, Label]:
    """Find the labels, by line. With `first_is_user`, the speakers need no names that tell their roles."""
    found = _without_header(candidates(lines))
    if found and found[0].style.startswith("# ") and sum(one.style == found[0].style for one in found) == 1:
        del found[0]  # The file's title, which may be the assistant's name.
    asker = _usual(found, "user") or _named_asker(found, lines, first_is_user)
    later = [candidate for candidate in found if not asker or candidate.line > asker.line]
    replier = _usual(later, "assistant") or (asker and _named_replier(later, asker, first_is_user))
    labels = {}
    for candidate in found:
        if role := _role_in_file(candidate, asker, replier):
            name = "" if candidate.role or role == "tool" else candidate.name
            mark = candidate.style.partition(" ")[0]
            labels[candidate.line] = Label(role, candidate.speaker, name, mark, candidate.end, candidate.time)
    return labels


def _candidate(number: int, line: str) -> PossibleLabel | None:
    start = line[:_LONGEST]
    opening = _OPENING.match(start)
    mark = (opening and opening[1]) or ""
    if not mark and len(line) > 40 and ":" not in start and "：" not in start:
        return None
    # Decorations are blanked and not removed, so that places in the line stay the same.
    undated = _REMARK.sub(_blank, _TIME.sub(_blank, start))
    bare = _NUMBER.sub(_blank, undated)
    ending = _END.search(bare)
    end = ending.end() if ending else len(line)
    if end > _LONGEST or not (named := _NAME.fullmatch(bare[: ending.start() if ending else end])):
        return None
    name = _FILLER.sub("", named[1]) if not _TOOL.fullmatch(named[1].lower()) else named[1]
    is_set_off = ending or (mark and mark not in "-*>") or name.lower() in _SURE
    if not is_set_off or name.count(" ") > 3 or start.startswith(("    ", "\t", "</")):
        return None
    has_number = bare[:end] != undated[:end] or bool(re.search(r" \d+$", name) and name.split()[0].lower() in _SURE)
    name = re.sub(r" \d+$", "", name) if has_number else name
    style = f"{mark} {'numbered' * has_number} {'emoji' * bool(_EMOJI.search(start, 0, end))} {'alone' * (not ending)}"
    time = _TIME.search(start, 0, end)
    text = line[end:].strip(" *_")
    return PossibleLabel(number, name, style, end, time[0] if time else "", text, mark.startswith("#") and "`" in start)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _without_header(found: list[PossibleLabel]) -> list[PossibleLabel]:
    """Exports list fields above the first turn, and `User: Ana` may be one of them."""
    header = list(takewhile(lambda candidate: not (candidate.role == "user" and candidate.is_speech), found))
    has_fields = any(candidate.text and candidate.speaker in FIELDS for candidate in header)
    has_replies = any(candidate.role == "assistant" and candidate.text and candidate.is_speech for candidate in header)
    rest = found[len(header) :]
    return rest if has_fields and not has_replies and rest and not rest[0].text else found


def _usual(found: list[PossibleLabel], role: Role) -> PossibleLabel | None:
    """Pick the first label of a role. A word that may be no speaker yields to a surer one that is used as often."""
    theirs = [candidate for candidate in found if candidate.role == role]
    uses = Counter((candidate.speaker, candidate.style) for candidate in theirs)
    surest = max((times for (speaker, _), times in uses.items() if speaker in _SURE), default=0)
    for candidate in theirs:
        times = uses[candidate.speaker, candidate.style]
        is_setting = candidate.speaker in ALSO_SETTINGS and candidate.text and times == 1
        if candidate.speaker in _SURE or (times > surest and not is_setting):
            return candidate
    return None


def _named_asker(found: list[PossibleLabel], lines: list[str], is_first: bool) -> PossibleLabel | None:
    """Find a person's own name, which opens the file and comes before at least two replies."""
    uses = Counter(candidate.speaker for candidate in found)
    people = (one for one in found if not one.role and (is_first or one.speaker not in FIELDS))
    first = next((one for one in people if uses[one.speaker] > 1 or (is_first and one.text and one.is_speech)), None)
    if not first or is_first:
        return first
    roles = [one.role for one in found if one.speaker == first.speaker or one.role == "assistant"]
    is_opening = sum(map(bool, lines[: first.line])) < 6 and first.is_speech and roles[0] is None
    return first if is_opening and list(pairwise(roles)).count((None, "assistant")) > 1 else None


def _named_replier(later: list[PossibleLabel], asker: PossibleLabel, is_any: bool) -> PossibleLabel | None:
    """Find a name that is unknown, but answers the user: it is written alike, and follows most of their turns."""
    alike = [one for one in later if one.style == asker.style and (is_any or one.speaker not in FIELDS)]
    asked = 1 + sum(one.speaker == asker.speaker for one in alike)
    answers = [after for before, after in pairwise([asker, *alike]) if before.speaker == asker.speaker != after.speaker]
    for speaker, times in Counter(one.speaker for one in answers if one.is_speech and not one.role).most_common(1):
        first = next(one for one in answers if one.speaker == speaker)
        if is_any or (times * 2 >= asked and (times > 1 or first.text)):
            return first
    return None


def _role_in_file(candidate: PossibleLabel, asker: PossibleLabel | None, replier: PossibleLabel | None) -> Role | None:
    if asker and (candidate.speaker, candidate.style) == (asker.speaker, asker.style):
        return "user"
    # The model may change in mid-chat, so any assistant's name will do.
    is_replier = replier and (
        candidate.speaker == replier.speaker or (candidate.role, replier.role) == ("assistant",) * 2
    )
    if replier and is_replier and candidate.style == replier.style:
        return "assistant"
    if not (asker and candidate.style.split(" ")[:3] == asker.style.split(" ")[:3]):
        return None
    if candidate.role == "tool" or (candidate.role == "system" and candidate.is_speech):
        return candidate.role
    # Where turns are headings with an icon, a tool's name is written so too, as code.
    return "tool" if "emoji" in asker.style and candidate.is_code else None
