"""Choosing what stays, what is shrunk and what goes."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from memctl.base.errors import MemctlError
from memctl.compression.messages import ListItem
from memctl.compression.steps import Step, latest_turn

Strategy = Literal["sliding-window", "selective", "deletion"]

LONGEST_SUMMARY = 4000
_SHORTEST_SUMMARY = 150


@dataclass(frozen=True)
class Limits:
    """The sizes that a plan works within, in tokens."""

    budget: int  # Never passed.
    target: int  # Passed only for what must stay.
    recent: int
    outside: int  # A request body's system prompt and tools.
    frame: int  # What a summary costs before it says anything: its heading, the ids and the open tasks.


@dataclass
class KeepPlan:
    """The steps that stay, and the room left for a summary."""

    kept: dict[Step, bool] = field(default_factory=dict)  # Each with whether its results are shrunk.
    summary_room: int | None = None  # None when there is to be no summary.


class Planner:
    """Fills the budget in order of importance. `saving` gives what shrinking a message would spare."""

    def __init__(
        self, steps: list[Step], required: dict[Step, str], limits: Limits, saving: Callable[[ListItem], int]
    ) -> None:
        self._steps, self._required, self._limits, self._saving = steps, dict(required), limits, saving
        self._kept: dict[Step, bool] = {}
        self._used = 0

    def plan(self, strategy: Strategy, *, needs_summary: bool = False) -> KeepPlan:
        """Choose the steps. Raises MemctlError if the required ones alone do not fit."""
        limits, has_summary = self._limits, strategy != "deletion"
        reserve = has_summary * min(max(_SHORTEST_SUMMARY, limits.budget // 10), LONGEST_SUMMARY)
        self._keep_required(has_summary)
        # A turn that has outgrown the budget by itself loses its middle; any other stays whole.
        self._take(latest_turn(self._steps), limits.budget - reserve)
        goal = min(limits.budget, max(limits.target, self._used + reserve))
        room = goal - self._used
        ceiling = goal - has_summary * min(room, max(reserve, room // 3), LONGEST_SUMMARY)
        self._keep_recent(ceiling, shares_room=strategy == "selective")
        if not needs_summary and (plan := self._shrinking_alone()):
            return plan
        if strategy == "selective":
            self._keep_selected(ceiling)
        if strategy == "deletion":
            self._keep_newest(ceiling)
        return KeepPlan(self._kept, min(goal - self._used, LONGEST_SUMMARY) if has_summary else None)

    def _keep_required(self, has_summary: bool) -> None:
        trackers = [step for step in self._steps if step.tracks_tasks]
        # With no summary only this call holds the list, and an older one that stayed would pass for the latest.
        if trackers and (not has_summary or any(step in self._required for step in trackers)):
            self._required.setdefault(trackers[-1], "the to-do list")
        if not has_summary:
            self._require_opener()
        parts = Counter({"the request's system prompt and tools": self._limits.outside})
        parts["the summary's heading and open tasks"] = self._limits.frame * has_summary
        for step, reason in self._required.items():
            parts[reason] += step.tokens
        self._kept, self._used = dict.fromkeys(self._required, False), parts.total()
        if self._used > self._limits.budget:
            raise _too_much(+parts, self._limits.budget)

    def _require_opener(self) -> None:
        """Keep a user's message at the front. Anthropic wants one there, and there is no summary to serve as it."""
        opener = None
        for step in self._steps:
            opener = step if step.opens_with_user else opener
            if step in self._required and step.items[0].role != "system":
                if opener:
                    self._required.setdefault(opener, "the request that the first kept call answers")
                return

    def _keep_recent(self, ceiling: int, shares_room: bool) -> None:
        if shares_room and self._used + self._limits.recent > ceiling:
            # The opening request holds the goal, so it comes before work that there is not room for anyway.
            self._take([step for step in self._steps if step.is_request][:1], ceiling)
            ceiling = (self._used + ceiling) // 2
        recent = 0
        for step in reversed(self._steps):
            recent += step.tokens
            if step not in self._kept and (recent > self._limits.recent or not self._take([step], ceiling)):
                return

    def _shrinking_alone(self) -> KeepPlan | None:
        """Try to reach the target only by shrinking old results, the oldest first."""
        excess = self._limits.outside + sum(step.tokens for step in self._steps) - self._limits.target
        old = [step for step in self._steps if step not in self._kept]
        if sum(item.tokens for step in old for item in step.items if item.results) < excess:
            return None
        kept = dict.fromkeys(self._steps, False)
        for step in old:
            if excess > 0:
                excess -= step.tokens - self._shrunk_tokens(step)
                kept[step] = True
        return KeepPlan(kept) if excess <= 0 else None

    def _keep_selected(self, ceiling: int) -> None:
        """Keep the user's messages, the opening one first, and then the latest work with its results shrunk."""
        old = [step for step in self._steps if step not in self._kept and not step.tracks_tasks]
        requests = [step for step in old if step.is_request]
        largest = (ceiling - self._used) // 2
        for step in requests[:1] + requests[:0:-1]:
            if step.tokens <= largest:
                self._take([step], ceiling)
        for step in reversed(old):
            is_work = not step.is_request and not step.items[0].is_summary
            if is_work and not self._take([step], ceiling, shrunk=True) and ceiling - self._used < largest // 2:
                return

    def _keep_newest(self, ceiling: int) -> None:
        """Keep the latest steps that fit, starting with one of the user's."""
        for step in reversed(self._steps):
            if not self._take([step], ceiling, shrunk=True):
                break
        for step in self._steps:
            if step in self._kept and step.items[0].role != "system":
                if step.opens_with_user or step in self._required:
                    return
                del self._kept[step]

    def _take(self, steps: Iterable[Step], ceiling: int, shrunk: bool = False) -> bool:
        costs = {step: self._shrunk_tokens(step) if shrunk else step.tokens for step in steps if step not in self._kept}
        if fits := self._used + sum(costs.values()) <= ceiling:
            self._kept |= dict.fromkeys(costs, shrunk)
            self._used += sum(costs.values())
        return fits

    def _shrunk_tokens(self, step: Step) -> int:
        return step.tokens - sum(map(self._saving, step.items))


def _too_much(parts: Counter[str], budget: int) -> MemctlError:
    listed = "; ".join(f"{name} {tokens:,}" for name, tokens in parts.most_common())
    return MemctlError(
        f"What must be kept takes {parts.total():,} tokens, {parts.total() - budget:,} more than the {budget:,} "
        f"allowed: {listed}.",
        fix="Raise --budget, protect or pin less, or shorten those messages.",
    )
