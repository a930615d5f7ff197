"""What a chat said about the code that it made: what was asked, corrected and concluded."""

from typing import TypedDict

from memctl.base.text import shorten
from memctl.commands.why.makers import Certainty, Maker
from memctl.language.prose import opening, prose
from memctl.language.rules import is_correction
from memctl.lessons.summary import summary_of
from memctl.records.sessions import resume_command, session_of
from memctl.records.work import Turn

_MOST_TURNS, _MOST_PATHS = 4, 8
_REQUEST, _OUTCOME = 400, 500  # In characters.


class MakingTurn(TypedDict):
    """What was said in one turn."""

    id: str  # Of its first message.
    at: str
    asked: str | None
    is_correction: bool
    changed: list[str]
    concluded: str | None


class MakingChat(TypedDict):
    """A chat that had a part in some code."""

    id: str
    agent: str | None
    branch: str | None
    session: str | None
    resume: str | None
    certainty: Certainty
    reason: str
    turns: list[MakingTurn]


def told(maker: Maker) -> MakingChat:
    """Describe a chat by the few turns that explain its code."""
    last = maker.turns[maker.making[-1]].messages[-1]
    return {
        "id": last["conversation"],
        "agent": last.get("agent"),
        "branch": last.get("branch"),
        "session": session_of(last),
        "resume": resume_command(last),
        "certainty": maker.certainty,
        "reason": maker.reason,
        "turns": [_turn(maker.turns[place], is_first=not number) for number, place in enumerate(_telling(maker))],
    }


def _telling(maker: Maker) -> list[int]:
    """Choose the turns that tell the story: the request, the user's corrections, and the latest changes."""
    turns, first, last = maker.turns, maker.making[0], maker.making[-1]
    # "Yes, do it" means what was asked before it, and a correction needs what it corrects.
    asking = (
        place
        for place in range(first, -1, -1)
        if summary_of(turns[place])["is_request"] and not _corrects(turns[place])
    )
    start = next(asking, first)
    corrections = [place for place in range(last, start, -1) if _corrects(turns[place])]
    changing = [place for place in reversed(maker.making) if turns[place].changed] or maker.making
    return sorted(list(dict.fromkeys([start, changing[0], *corrections, *changing]))[:_MOST_TURNS])


def _corrects(turn: Turn) -> bool:
    return turn.request is not None and is_correction(shorten(prose(turn.request["text"]), _REQUEST))


def _turn(turn: Turn, *, is_first: bool) -> MakingTurn:
    return {
        "id": turn.messages[0]["id"],
        "at": turn.messages[0]["at"],
        "asked": shorten(prose(turn.request["text"]), _REQUEST) if turn.request else None,
        "is_correction": not is_first and _corrects(turn),
        "changed": turn.changed[:_MOST_PATHS],
        "concluded": opening(prose(turn.outcome["text"]), _OUTCOME) if turn.outcome else None,
    }
