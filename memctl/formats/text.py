"""Text whose turns start with a label, such as `User:`, `**Assistant:**`, `## Human` or `[2026-03-04 10:05] USER:`."""

import re
from collections.abc import Iterator

from memctl.formats.chat import Chat, Source, Turn
from memctl.formats.messages import ROLES
from memctl.formats.notes import date_in, outside_fences
from memctl.records.shapes import Role

_SPEAKERS: dict[str, Role] = {
    **{name: ROLES[name] for name in "user human assistant ai bot chatgpt claude gemini tool system".split()},  # noqa: SIM905
    **dict.fromkeys(("you", "me"), "user"),
}
_LABEL = re.compile(
    r" {0,3}(?P<heading>#{1,6} )?(?P<bullet>[-*] )?"
    r"(?:\[(?P<before>[^\]]{6,40})\] ?|(?P<bare>\d{4}-\d\d-\d\d[ T][\d:.+Z-]{5,22}) )?"
    rf"[*_]{{0,2}}(?P<speaker>{'|'.join(_SPEAKERS)})(?: said)?[*_]{{0,2}}(?: ?[(\[](?P<after>[^)\]]{{1,60}})[)\]])?"
    r"[*_]{0,2}(?: ?[:：](?:\*\*|__)?|(?(heading)\s*\Z|(?!)))",
    re.I | re.A,
)


def recognises(text: str) -> bool:
    lines = _lines(text.lstrip())
    roles = {_role(label) for label in _labels(lines).values()}
    opening = _LABEL.match(lines[0])
    speakers = {"user", "assistant"}
    return roles >= speakers or bool(opening and not opening["heading"] and _role(opening) in speakers)


def read(text: str, source: Source) -> Iterator[Chat]:
    lines = _lines(text)
    labels = _labels(lines)
    starts = [*labels, len(lines)]
    preamble = "\n".join(lines[: starts[0]]).strip()
    chat = Chat(started=date_in(preamble[:200]) or date_in(source.path.name if source.path else ""))
    # A title is nobody's speech. Prose is kept, but not as the user's words.
    if preamble.count("\n") > 2 or len(preamble) > 200 or re.search(r"(?m)^[^#].*[.!?。]$", preamble):
        chat.turns.append(Turn("system", preamble))
    for (start, label), end in zip(labels.items(), starts[1:], strict=True):
        source.line = start + 1
        said = "\n".join([lines[start][label.end() :], *lines[start + 1 : end]])
        if start != starts[0] or _role(label) != "system":
            chat.turns.append(_turn(label, said, source))
    yield chat


def _turn(label: re.Match[str], said: str, source: Source) -> Turn:
    remark = label["after"] or ""
    is_time = bool(re.search(r"(?<![\w-])\d{4}\b|\d/\d", remark))
    written = label["before"] or label["bare"] or (remark if is_time else "")
    name = remark if _role(label) == "user" and remark.replace(" ", "").isalpha() else ""
    has_date = len(re.findall(r"\d", written)) > 6 or not re.fullmatch(r"[\d:. apmAPM]*", written)
    return Turn(_role(label), said.strip().removesuffix("\n---"), source.time(written) if has_date else None, name=name)


def _lines(text: str) -> list[str]:
    """A chat that was copied out of a reply may be one code block as a whole."""
    lines = text.rstrip().split("\n")
    is_fenced = len(lines) > 2 and lines[0].startswith("```") and lines[-1] == "```" and _LABEL.match(lines[1])
    return ["", *lines[1:-1]] if is_fenced else lines


def _labels(lines: list[str]) -> dict[int, re.Match[str]]:
    """A reply's own "- User: ..." or "### User" starts no turn, unless that is how this file writes its labels."""
    labels: dict[int, re.Match[str]] = {}
    marks: dict[str, str] = {}
    for number in outside_fences(lines):
        if label := _LABEL.match(lines[number]):
            role, mark = _role(label), (label["heading"] or label["bullet"] or "").strip()
            usual = marks.setdefault(role, mark) if role in ("user", "assistant") else marks.get("user", mark)
            if mark in (usual, ""):
                labels[number] = label
    return labels


def _role(label: re.Match[str]) -> Role:
    return _SPEAKERS[label["speaker"].lower()]
