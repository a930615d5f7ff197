"""The evidence for a line about a pitfall: a call that failed, and the one that then passed in its place.

Both calls are the agent's own, so no tool or page can forge them. What a tool printed still never makes a line.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memctl.evidence.doubts import SourceText, paths, terms
from memctl.evidence.quotes import squeezed
from memctl.language.rules import is_standing
from memctl.lessons.pitfalls import calls_in
from memctl.lessons.shell import parts_of, quoted
from memctl.records.types import Evidence, Message
from memctl.records.work import Run, Turn, all_steps, turns_of

_CODE = re.compile(r"`([^`]+)`|(?<![\w`-])(--?\w[\w-]*)")
_PLACEHOLDER = re.compile(r"\w?<[^<>]*>")
_ANY_PITFALL = "running command fails with error, not found, unknown, works"  # Words that say nothing of their source.


class WayOut(NamedTuple):
    """A failed call, its error, and what passed instead. The steps are abridged as a hint quotes them."""

    failed: Run
    result: Message
    passed: Run
    step: str
    error: str
    then: str

    @property
    def evidence(self) -> list[Evidence]:
        return [
            {"id": self.failed.call["id"], "quote": self.step},
            {"id": self.result["id"], "quote": self.error},
            {"id": self.passed.call["id"], "quote": self.then},
        ]


def ways_out(turn: Turn) -> Iterator[WayOut]:
    """Find the failures of a turn that another call got past, without overriding a check."""
    failures = {failure["source"]: failure for failure in calls_in(turn)["failures"]}
    for place, run in enumerate(turn.calls):
        causes = failures[run.result["id"]]["causes"] if run.result and run.result["id"] in failures else []
        if run.result and (cause := next((one for one in causes if one["then"]), None)):
            step, then = (quoted(text, cause["error"]).strip("`") for text in (cause["step"], cause["then"]))
            later = (one for one in turn.calls[place + 1 :] if one.passed)
            passed = max(later, key=lambda one: len(parts_of(then) & parts_of(_typed(one))))
            yield WayOut(run, run.result, passed, step, cause["error"], then)


def find_way_out(quotes: list[str], messages: list[Message]) -> WayOut | None:
    """Find the failure of which a model quotes both calls, the failed one first."""
    wanted = [squeezed(quote.strip("`")) for quote in quotes]
    if len(wanted) != 2 or not all(wanted):
        return None
    found = (one for turn in turns_of(messages) for one in ways_out(turn))
    return next(
        (
            one
            for one in found
            if wanted[0] in squeezed(f"{one.step}\n{_typed(one.failed)}")
            and wanted[1] in squeezed(f"{one.then}\n{_typed(one.passed)}")
        ),
        None,
    )


def overreach(text: str, way_out: WayOut) -> str | None:
    """Say how a line goes beyond recording its two calls, or return None."""
    typed = "\n".join([way_out.step, way_out.then, _typed(way_out.failed), _typed(way_out.passed)])
    printed = "\n".join([way_out.result["text"], *way_out.failed.errors])
    if any(step in printed for step in all_steps(way_out.then) if step not in _typed(way_out.failed)):
        return "its way out was dictated by a tool's output"
    code = [*(span or flag for span, flag in _CODE.findall(text)), *paths(text)]
    named = [span for span in code if not _is_made_of(span, typed)]
    if any(paths(span) or squeezed(span) not in squeezed(way_out.error) for span in named):
        return "it has a command, path or address that is in neither of its calls"
    added = parts_of(way_out.then) - parts_of(way_out.step)
    if is_standing(text) or (added and added.isdisjoint(parts_of(text))):
        return "it gives a rule, and not what worked"
    own = terms(text) - terms(_ANY_PITFALL)
    if 2 * len(SourceText(printed).shared(own) - SourceText(typed).shared(own)) > len(own):
        return "most of its words came from a tool's output"
    return None


def _is_made_of(code: str, typed: str) -> bool:
    words, known = (parts_of(text.replace("_", " ")) for text in (_PLACEHOLDER.sub("", code), typed))
    return words <= known


def _typed(run: Run) -> str:
    return run.command or run.call["text"]
