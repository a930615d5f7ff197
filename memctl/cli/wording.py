"""Wordings that several commands share."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from memctl.base.text import one_line, plural, shorten
from memctl.cli.output import paint
from memctl.records.ids import short
from memctl.workspace.fact_views import FactView

if TYPE_CHECKING:
    from memctl.llm import Spent


def diff(added: Sequence[FactView], removed: Sequence[FactView], *, evidence: bool = False) -> Iterator[str]:
    """Lay out added and removed facts as a diff, by file."""
    for file in dict.fromkeys(fact["file"] for fact in (*removed, *added)):
        yield paint(file, "cyan")
        for sign, colour, facts in (("-", "red", removed), ("+", "green", added)):
            for fact in (fact for fact in facts if fact["file"] == file):
                reason = f" ({why})" if (why := dict(fact).get("reason")) else ""
                yield paint(f"{sign} {one_line(fact['text'])}", colour) + reason
                if evidence:
                    yield from (f'    {short(e["id"])}: "{shorten(e["quote"], 200)}"' for e in fact["evidence"])


def spending(spent: "Spent") -> str:
    """Say what a run's calls came to."""
    return f"{plural(spent['calls'], 'call')}, {plural(spent['tokens'], 'token')}, {dollars(spent['cost'])}"


def dollars(cost: float | None) -> str:
    """Format a cost, which may be unknown."""
    return "cost unknown" if cost is None else "under $0.01" if 0 < cost < 0.005 else f"${cost:.2f}"
