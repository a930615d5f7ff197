"""Decisions about a file: what the user ruled, corrected or gave a reason for, in a turn that then changed it."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TypedDict

from memctl.base.text import vocabulary
from memctl.cues import FILE
from memctl.language.prompts import is_question
from memctl.language.prose import opening, prose
from memctl.language.rules import is_correction, is_reversal, is_rule
from memctl.language.words import content_words, words
from memctl.lessons.hints import Hint, Seen
from memctl.records.work import Turn

_CHATS_TO_FADE = 15
_MOST_FILES = 2  # A turn that changed more was not about any one of them.
_LONGEST_REQUEST, _LONGEST_OUTCOME = 260, 160
_REASONS = vocabulary("because deliberately intentionally purpose")
# A sentence with one of these steers how the work is handed in, and not what is in the file.
_PROCEDURE = vocabulary("branch commit merge plan pr prs push review")


class Decision(TypedDict):
    """What the user decided about some files."""

    source: str
    paths: list[str]
    text: str  # Empty if it only ends the earlier decisions.


def decision_in(turn: Turn, own: list[str]) -> Decision | None:
    """Note a decision among the user's own sentences, with the files that it names or that were changed for it."""
    stated = [sentence for sentence in own if not is_question(sentence, words(sentence))]
    if not (turn.request and any(map(_decides, stated))):
        return _overruling(turn, stated)
    named = _named(dict.fromkeys(path for run in turn.calls for path in run.call.get("paths", [])), stated)
    paths = [path for path in named or turn.changed if not path.startswith(("/", "~", ".."))]
    reply = opening(prose(turn.outcome["text"]), _LONGEST_OUTCOME) if turn.outcome else ""
    # Unless it names the file, the reply must show that this is what the change was for.
    subject = content_words(" ".join(filter(_decides, stated)))
    if not 0 < len(paths) <= _MOST_FILES or not (named or subject & content_words(" ".join([reply, *paths]))):
        return _overruling(turn, stated)
    said = " ".join(stated)
    said = said if len(said) <= _LONGEST_REQUEST else opening(" ".join(filter(_decides, stated)), _LONGEST_REQUEST)
    return Decision(source=turn.request["id"], paths=paths, text=f'"{said}"' + (reply and f" Reply: {reply}"))


def _overruling(turn: Turn, stated: list[str]) -> Decision | None:
    """Note the files that were changed because the user named them or took something back. It is not given."""
    paths = turn.changed if any(map(is_reversal, stated)) else _named(turn.changed, stated)
    return Decision(source="", paths=paths, text="") if paths else None


def _named(paths: Iterable[str], stated: list[str]) -> list[str]:
    return [path for path in paths if any(PurePosixPath(path).name in sentence for sentence in stated)]


def _decides(sentence: str) -> bool:
    spoken = words(sentence)
    is_firm = is_rule(sentence) or is_correction(sentence) or not _REASONS.isdisjoint(spoken)
    return is_firm and _PROCEDURE.isdisjoint(spoken)


def decisions(turns: list[Seen[Decision | None]]) -> Iterator[Hint]:
    """Gather the latest decision about each file. After many chats the code has moved on."""
    taken: set[str] = set()
    later: set[str] = set()
    for chat, at, decision in reversed(turns):
        later.add(chat)
        if len(later) > _CHATS_TO_FADE:
            return
        if decision and (paths := [path for path in decision["paths"] if path not in taken]):
            taken.update(paths)
            if not decision["text"]:
                continue
            text, cues = f"{', '.join(paths)}, {at[:10]}: {decision['text']}", tuple((FILE, (one,)) for one in paths)
            yield Hint("decision", decision["source"], text, at, [chat], [decision["source"]], cues=cues)
