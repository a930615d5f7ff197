"""Messages that stay or go together, and the ones that always stay."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from memctl.compression.messages import ListItem
from memctl.compression.tasks import is_task_call
from memctl.formats.fields import string

# Responses items that the caller adds, so no reasoning belongs to them.
_SETTINGS = ("compaction_trigger", "configuration_update", "current_time_reminder", "reasoning_deadline")


@dataclass(eq=False)
class Step:
    """One message, or calls with the reasoning that led to them, their results and what was said between."""

    items: list[ListItem]
    awaits_result: bool

    @cached_property
    def tokens(self) -> int:
        """Its size when whole."""
        return sum(item.tokens for item in self.items)

    @property
    def is_request(self) -> bool:
        """Whether the user speaks in it."""
        return any(item.is_request for item in self.items)

    @property
    def opens_with_user(self) -> bool:
        """Whether a list may start with it."""
        return self.items[0].role == "user"

    @property
    def precedes_summary(self) -> bool:
        """Whether it goes before the summary when nothing else is ahead of it."""
        opener = self.items[0]
        return opener.role == "system" or opener.holds_compaction or _answers_stored_call(opener)

    @property
    def tracks_tasks(self) -> bool:
        """Whether it changes the agent's to-do list."""
        return any(is_task_call(call) for item in self.items for call in item.calls)


def into_steps(items: list[ListItem]) -> list[Step]:
    """Split the list at each place where nothing later depends on anything earlier."""
    starts: list[int] = []
    calls: dict[str | None, int] = {}
    open_calls: dict[str | None, int] = {}
    for place, (item, earliest) in enumerate(zip(items, _reasoning_places(items), strict=True)):
        for call in (call for call in item.calls if call.id is not None):
            calls[call.id] = open_calls[call.id] = place
        for result in item.results:
            earliest = min(earliest, open_calls.pop(result.call, max(0, place - 1)))
        if approval := string(item.message.get("approval_request_id")):
            earliest = min(earliest, calls.get(approval, place))
        starts.append(place)
        while starts[-1] > earliest:
            starts.pop()
    waiting = set(open_calls.values())
    spans = zip(starts, [*starts[1:], len(items)], strict=False)
    steps = []
    for start, end in spans:
        opener, *rest = items[start:end]
        work = [opener, *(item for item in rest if not _is_interjection(item))]
        steps.append(Step(work, not waiting.isdisjoint(range(start, end))))
        steps += [Step([item], awaits_result=False) for item in rest if _is_interjection(item)]
    return steps


def must_stay(steps: list[Step], protect: Collection[str], pins: Collection[int]) -> dict[Step, str]:
    """Find each step that cannot go, and why."""
    reasons = {step: reason for step in steps if (reason := _own_reason(step, protect, pins))}
    if turn := latest_turn(steps):
        # Older Claude models refuse a tool loop that has lost the thinking with which it began.
        thought = [step for step in turn[1:2] if any(item.thinks for item in step.items)]
        reasons = dict.fromkeys([turn[0], *thought, turn[-1]], "the latest turn") | reasons
    return reasons


def latest_turn(steps: list[Step]) -> list[Step]:
    """Give the steps from the user's last message on, or just the last step if the user has none."""
    spoken = [step for step in steps if step.items[0].role != "system"]
    requests = [number for number, step in enumerate(spoken) if step.is_request]
    return spoken[requests[-1] if requests else -1 :]


def _is_interjection(item: ListItem) -> bool:
    """Say whether the caller added an item, as a hook's message. It stays, but needs none of what is around it."""
    return item.role == "system" and item.kind in ("", *_SETTINGS)


def _reasoning_places(items: list[ListItem]) -> Iterator[int]:
    """For each item, give the place of the reasoning that its reply began with, or else its own.

    OpenAI refuses any item of a reply without that reasoning, and the reasoning without what followed it.
    """
    began = None
    for place, item in enumerate(items):
        is_reply = item.role in ("assistant", "system") and not _is_interjection(item)
        if not is_reply and item.kind not in _SETTINGS:
            began = None
        elif began is None and item.thinks and not item.speech:
            began = place
        yield began if is_reply and began is not None else place


def _answers_stored_call(opener: ListItem) -> bool:
    """Say whether a list opens with the result of a call that only the server has, as with `previous_response_id`."""
    return opener.role == "tool" and bool(opener.kind)


def _own_reason(step: Step, protect: Collection[str], pins: Collection[int]) -> str | None:
    if any(item.holds_compaction or item.kind == "compaction" for item in step.items):
        return "the provider's own summary"
    if system := next((item for item in step.items if item.role == "system"), None):
        return "items that are not messages or tool calls" if system.kind else "system messages"
    if step.awaits_result:
        return "calls awaiting a result"
    if _answers_stored_call(step.items[0]):
        return "results of earlier calls"
    if any(call.name.casefold() in protect for item in step.items for call in item.calls):
        return "protected tools"
    return "pinned messages" if any(item.position in pins for item in step.items) else None
