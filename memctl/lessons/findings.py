"""A linter's rules that agents break in chat after chat. One finding is no pitfall, but the habit is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TypedDict

from memctl.base.text import shorten
from memctl.lessons.hints import Hint, Seen
from memctl.records.work import Turn

_LEAST_CHATS, _LATEST_CHATS, _MOST_RULES, _LONGEST_MESSAGE = 3, 50, 2, 110
_PLACE = r"(?:\S+\.\w{1,5}:\d+(?::\d+)?:?|\d+:\d+) +(?:(?:error|warning):? +)?"
# A linter names its rule before the message, or after it. A compiler's errors have no rule to learn.
_FINDING = (
    rf"(?:{_PLACE})?((?!TS)([A-Z]{{1,3}}\d{{3,4}}) .+)"
    rf"|{_PLACE}(.+ \((?!typecheck)([a-z][\w/-]+)\)|.+ (@?[a-z]+(?:[/-][a-z]+)+))"
)


class Finding(TypedDict):
    """A line in which a linter names a rule that the code broke."""

    source: str
    rule: str
    message: str  # Without its place in the code.


def findings_in(turn: Turn) -> list[Finding]:
    """Note one finding for each rule that was broken in a turn."""
    found = {}
    for run in turn.runs:
        for line in run.errors:
            if run.failed and run.result and (parts := re.fullmatch(_FINDING, line.strip())):
                message, rule = filter(None, parts.groups())
                found[rule] = Finding(source=run.result["id"], rule=rule, message=shorten(message, _LONGEST_MESSAGE))
    return list(found.values())


def broken_rules(turns: list[Seen[list[Finding]]]) -> Iterator[Hint]:
    """Gather the rules that were broken in the most of a project's latest chats."""
    latest = set(list(dict.fromkeys(turn.chat for turn in reversed(turns)))[:_LATEST_CHATS])
    groups: dict[str, dict[str, tuple[str, Finding]]] = defaultdict(dict)  # By rule, and then by chat.
    for turn in turns:
        for finding in turn.note if turn.chat in latest else []:
            groups[finding["rule"]][turn.chat] = turn.at, finding
    for rule, chats in sorted(groups.items(), key=lambda group: -len(group[1]))[:_MOST_RULES]:
        if len(chats) >= _LEAST_CHATS:
            at, last = max(chats.values(), key=lambda one: one[0])
            text = f"The linter found this in {len(chats)} chats: {last['message']}"
            yield Hint("pitfall", rule, text, at, list(chats), [one["source"] for _, one in chats.values()], True)
