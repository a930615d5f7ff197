"""A model's window and prices, from litellm's table. Reading the file takes a hundredth of the time of importing it."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

UNKNOWN_WINDOW = 8192


@dataclass(frozen=True)
class Listing:
    window: int = UNKNOWN_WINDOW
    longest_reply: int | None = None
    reasons: bool = False
    prices: tuple[float, float] | None = None  # US dollars for a token in, and a token out.


@cache
def look_up(name: str) -> Listing:
    row = _row(name)
    prices = row.get("input_cost_per_token"), row.get("output_cost_per_token")
    return Listing(
        window=row.get("max_input_tokens") or UNKNOWN_WINDOW,
        longest_reply=row.get("max_output_tokens"),
        reasons=bool(row.get("supports_reasoning")),
        prices=(prices[0], prices[1]) if prices[0] is not None and prices[1] is not None else None,
    )


def _row(name: str) -> dict[str, Any]:
    litellm = find_spec("litellm")
    assert litellm and litellm.origin
    table = json.loads(Path(litellm.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())
    # The table lists some providers' models with their prefix, and others without.
    provider, _, bare = name.partition("/")
    unprefixed = table.get(bare, {})
    return table.get(name) or (unprefixed if unprefixed.get("litellm_provider", "").startswith(provider) else {})
