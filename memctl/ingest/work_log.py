"""A coding agent's turns in a line each: what was asked, and what came of it."""

from collections.abc import Iterable

from memctl.base.text import shorten
from memctl.language.prose import BRIEF_OUTCOME, BRIEF_REQUEST, LEADS_TO, listed, opening, prose, stands_alone
from memctl.records.work import Turn

_CHANGED = " (changed "
_PATHS_IN_A_LINE = 3


def work_log(turns: Iterable[Turn], limit: int) -> str:
    """Write a line for each turn, within `limit` characters."""
    lines = [_line(turn) for turn in turns if turn.changed or turn.commits or is_request(turn)]
    return fitted([line for line in lines if line], limit)


def is_work_log(text: str) -> bool:
    """Say whether an entry's text was written by `work_log`."""
    return any(line.startswith("- ") and (LEADS_TO in line or _CHANGED in line) for line in text.split("\n"))


def fitted(lines: list[str], limit: int) -> str:
    """Join the lines of a work log that fit, in their order. Those that changed something come first."""
    kept, room = {}, limit + 1
    for place, line in sorted(enumerate(dict.fromkeys(lines)), key=lambda numbered: _CHANGED not in numbered[1]):
        if len(line) < room:
            kept[place], room = line, room - len(line) - 1
    return "\n".join(kept[place] for place in sorted(kept))


def is_request(turn: Turn) -> bool:
    """Say whether a turn opens with words that mean something by themselves."""
    return turn.request is not None and stands_alone(turn.request["text"])


def _line(turn: Turn) -> str:
    request = shorten(prose(turn.request["text"]), BRIEF_REQUEST) if turn.request else ""
    committed = "; ".join(f"Committed {commit['hash'][:8]} {commit['subject']}" for commit in turn.commits[-2:])
    outcome = committed or (prose(turn.outcome["text"]) if turn.outcome else "")
    story = LEADS_TO.join(filter(None, [request, opening(outcome, BRIEF_OUTCOME)]))
    names = list(dict.fromkeys(path.rpartition("/")[2] for path in turn.changed))
    changed = f"{_CHANGED}{listed(names, _PATHS_IN_A_LINE, ', ')})" if names else ""
    return f"- {story or 'Work'}{changed}" if story or changed else ""
