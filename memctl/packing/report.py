"""A finished pack: its text, and how it came about."""

import logging

from memctl.base.text import plural, shorten
from memctl.index.passages import Passage
from memctl.index.schema import PROSE, SKILL
from memctl.packing.options import Pack, PackedItem, Priority
from memctl.packing.render import PackItem
from memctl.packing.select import Selector
from memctl.records.ids import short

log = logging.getLogger(__name__)

_MISSES_REPORTED, _PREVIEW = 10, 120


def warn_of_losses(selector: Selector, *, briefing: bool) -> None:
    """Warn of what should be in every pack, and did not fit."""
    placed = selector.budget.placed
    # The query may have brought in what the working set's share had no room for.
    claims = [claim for key, (claim, _) in selector.missed.items() if key not in placed or placed[key].claim == claim]
    if count := claims.count("pinned"):
        log.warning("The budget is too small for %s.", plural(count, "pinned or included item"))
    if count := claims.count("working"):
        share = "the budget" if briefing else "its third of the budget"
        log.warning("The working set is larger than %s: %s left out.", share, plural(count, "item"))


def report(selector: Selector) -> Pack:
    """Print what has been selected, and describe it."""
    budget = selector.budget
    missed = {key: miss for key, miss in selector.missed.items() if key not in budget.placed}
    text = budget.render([short(key) for key in missed], len(missed))
    items, keys = [], []
    for placed in budget.placed.values():
        pieces = placed.pieces()
        cut = any(piece.starts_late or piece.stops_short for piece in pieces)
        items.append(_described(placed.item, placed.claim, placed.score, placed.tokens, pieces[0].passage, cut))
        keys += [piece.passage.handle for piece in pieces]
    near = [
        _described(
            candidate.item,
            claim,
            candidate.score,
            sum(part.tokens for part in candidate.passages),
            candidate.passages[0],
            False,
        )
        for claim, candidate in list(missed.values())[:_MISSES_REPORTED]
    ]
    return Pack(
        text=text.text, budget=budget.budget, tokens=text.tokens, items=items, missed=near, keys=keys, problems=[]
    )


def _described(
    item: PackItem, claim: Priority, score: float | None, tokens: int, shown: Passage, cut: bool
) -> PackedItem:
    return PackedItem(
        id=shown.id,
        kind=item.kind,
        claim=claim,
        tier=_tier(item, claim),
        day=None if shown.kind in (PROSE, SKILL) else shown.day,
        score=score and round(score, 2),
        tokens=tokens,
        cut=cut,
        text=shorten(shown.text, _PREVIEW),
    )


def _tier(item: PackItem, claim: Priority) -> str:
    if not item.row:
        return "warm" if claim == "recent" else "cold"
    if item.row.fact and item.row.fact.status != "live":
        return "cold"
    return "working" if item.row.working else "hot" if claim == "hot" else "warm"
