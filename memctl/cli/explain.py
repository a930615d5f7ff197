"""`pack --explain`: what went in, what just missed, and how the budget was spent."""

import shutil
from collections import Counter
from typing import TYPE_CHECKING

from memctl.base.text import shorten
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.packing.options import Pack, PackedItem
_COLUMNS = "{:6} {:9} {:7} {:9} {:7} {:>6} {:>6}  "
_BAR_WIDTH, _LEAST_TEXT = 40, 24


def explanation(packed: "Pack") -> str:
    """Describe what went into a pack, what just missed, and how the budget was spent."""
    header = _COLUMNS.format("", "id", "kind", "claim", "tier", "score", "tokens")
    width = max(_LEAST_TEXT, shutil.get_terminal_size((120, 24)).columns - len(header))
    rows = [_row("cut" if item["cut"] else "in", item, width) for item in packed["items"]]
    rows += [_row("missed", item, width) for item in packed["missed"]]
    return "\n".join([f"{header}text", *rows, "", *_bars(packed)])


def _row(fate: str, item: "PackedItem", width: int) -> str:
    score = "" if item["score"] is None else f"{item['score']:.2f}"
    cells = (fate, short(item["id"]), item["kind"], item["claim"], item["tier"], score, item["tokens"])
    return _COLUMNS.format(*cells) + shorten(item["text"], width)


def _bars(packed: "Pack") -> list[str]:
    spent: Counter[str] = Counter()
    for item in packed["items"]:
        spent[item["claim"]] += item["tokens"]
    spent["wrapper"] = packed["tokens"] - spent.total()
    spent["free"] = packed["budget"] - packed["tokens"]
    filled = {claim: round(_BAR_WIDTH * tokens / packed["budget"]) for claim, tokens in spent.items() if tokens > 0}
    bars = [f"{claim:9} {'█' * cells:·<{_BAR_WIDTH}} {spent[claim]:>6,}" for claim, cells in filled.items()]
    return [*bars, f"{packed['tokens']:,} of {packed['budget']:,} tokens"]
