"""One compression: plan, save what is cut, then summarise it."""

import logging
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypedDict, cast

from memctl.base.errors import MemctlError
from memctl.base.tokens import count_tokens
from memctl.compression.anthropic import AnthropicRules
from memctl.compression.messages import ListItem, read_item, storable
from memctl.compression.options import Options
from memctl.compression.plan import KeepPlan, Limits, Planner, Strategy
from memctl.compression.shrinking import Shrinker
from memctl.compression.steps import into_steps, must_stay
from memctl.compression.summary import (
    Material,
    Summarizer,
    extractive_body,
    frame_tokens,
    summary_message,
    written_body,
)
from memctl.compression.tasks import open_tasks
from memctl.compression.tokens import message_tokens
from memctl.formats.fields import Json, mapping
from memctl.formats.todos import TodoList
from memctl.workspace.layout import Workspace

if TYPE_CHECKING:
    from memctl.llm import Model

log = logging.getLogger(__name__)

_TOO_SHORT_FOR_A_MODEL = 20
_ADDED = -1  # The position of a message that was not in the input.


class Cut(TypedDict):
    """A message that did not stay as it was."""

    position: int
    role: str
    tokens: int
    action: str  # "removed", or "shrunk" in place.
    ids: list[str]


class CompressReport(TypedDict):
    """The shorter list, and how it was made."""

    messages: list[Json]
    fits: bool  # Whether the input, with the tokens needed, was within the budget already.
    budget: int
    tokens_before: int
    tokens_after: int
    ratio: float
    strategy: str | None
    summarizer: str | None
    cut: list[Cut]
    saved: bool
    problems: list[str]


class Compression:
    """Measures the input on creation. `compress` then fills in the rest of `report`."""

    def __init__(self, given: Any, options: Options, model: "Model | None", encoding: str) -> None:
        self._options, self._model = options, model
        self._count = partial(count_tokens, encoding=encoding)
        body, messages = mapping(given), _messages_in(given)
        beside = {key: body[key] for key in ("system", "instructions", "tools") if key in body}
        self._outside = message_tokens(beside, self._count) if beside else 0
        self._items = [read_item(position, message, self._count) for position, message in enumerate(messages)]
        self._rules = AnthropicRules(body, self._items, self._count)
        self._pins = options.pins(len(messages))
        self._shrinker = Shrinker(self._count)
        tokens = self._tokens(self._items)
        budget, self._target = options.sizes(tokens, model)
        self.report = CompressReport(
            messages=list(messages), fits=tokens + options.need <= budget, budget=budget, tokens_before=tokens,
            tokens_after=tokens, ratio=1.0, strategy=None, summarizer=None, cut=[], saved=False, problems=[],
        )  # fmt: skip

    def compress(self, save_to: Workspace | None, dry_run: bool) -> None:
        """Shorten the list. A dry run leaves the messages as they were, and measures an extractive summary."""
        options, planned = self._options, self._rules.before_planning()
        tasks = open_tasks(self._items) if options.tasks is None else TodoList(options.tasks).open()
        plan = self._plan(planned, frame_tokens(self._items, tasks, bool(save_to), self._count))
        ids = self._save(save_to) if save_to and not dry_run else [[] for _ in self._items]
        shrinks = {item.position: shrunk for step, shrunk in plan.kept.items() for item in step.items}
        removed = [item for item in planned if item.position not in shrinks]
        kept = [item for item in planned if item.position in shrinks]
        kept = [self._shrink(item, ids[item.position]) if shrinks[item.position] else item for item in kept]
        if plan.summary_room is not None and (removed or options.tasks):
            kept_text = "\n".join(text for item in kept for text in item.texts)
            material = Material(removed, kept_text, [id for item in removed for id in ids[item.position]], tasks)
            summary = summary_message(material, self._body(material, plan.summary_room, dry_run))
            kept.insert(_summary_place(plan), read_item(_ADDED, summary, self._count))
        kept = self._rules.with_opening_restored(kept, planned, self._target - self._tokens(kept))
        output = self._rules.with_system_placed(kept)
        self._record(kept, self._tokens(output), ids)
        if not dry_run:
            self.report["messages"] = [item.message for item in output]

    def _tokens(self, items: list[ListItem]) -> int:
        return self._outside + sum(item.tokens for item in items)

    def _plan(self, items: list[ListItem], frame: int) -> KeepPlan:
        options, steps = self._options, into_steps(items)
        automatic = "selective" if any(item.calls for item in self._items) else "sliding-window"
        strategy = self.report["strategy"] = automatic if options.strategy == "auto" else options.strategy
        called = {call.name.casefold() for item in self._items for call in item.calls}
        for name in (name for name in options.protect if name.casefold() not in called):
            log.warning("No call in this conversation is to %r, so protecting it keeps nothing.", name)
        required = must_stay(steps, {name.casefold() for name in options.protect}, self._pins)
        limits = Limits(self.report["budget"] - options.need, self._target, options.keep_recent, self._outside, frame)
        planner = Planner(steps, required, limits, self._shrinker.saving)
        return planner.plan(cast(Strategy, strategy), needs_summary=bool(options.tasks))

    def _save(self, workspace: Workspace) -> list[list[str]]:
        from memctl.compression.live import store_messages
        from memctl.store import Store

        with Store.open(workspace.root) as store:
            ids = store_messages(store, [storable(item) for item in self._items])
        self.report["saved"] = True
        return ids

    def _shrink(self, item: ListItem, ids: list[str]) -> ListItem:
        if not self._shrinker.saving(item):
            return item
        return read_item(item.position, self._shrinker.shrunk(item, ids), self._count)

    def _body(self, material: Material, room: int, dry_run: bool) -> str:
        chosen = "hybrid" if self._options.summarizer == "auto" else cast(Summarizer, self._options.summarizer)
        model = self._model if chosen != "extractive" and room > _TOO_SHORT_FOR_A_MODEL and material.new else None
        self.report["summarizer"] = chosen if model else "extractive"
        if model and not dry_run:
            from memctl.llm import ModelError

            try:
                return written_body(material, chosen, model, room, self._count)
            except ModelError as error:
                self.report["summarizer"] = "extractive"
                self.report["problems"].append(f"{error} The summary is extractive instead. {error.fix}")
        return extractive_body(material, room, self._count)

    def _record(self, kept: list[ListItem], tokens: int, ids: list[list[str]]) -> None:
        report, messages = self.report, {item.position: item.message for item in kept}
        report["tokens_after"], report["ratio"] = tokens, round(tokens / report["tokens_before"], 3)
        for item in self._items:
            if messages.get(position := item.position) != item.message:
                action = "shrunk" if position in messages else "removed"
                cut = Cut(position=position, role=item.role, tokens=item.tokens, action=action, ids=ids[position])
                report["cut"].append(cut)


def _messages_in(given: Any) -> list[Any]:
    """Find the list: the input itself, or a request body's `messages` or `input`."""
    messages = given.get("messages", given.get("input")) if isinstance(given, dict) else given
    if isinstance(messages, str) and "messages" not in mapping(given) and "input" in mapping(given):
        return [{"role": "user", "content": messages}]
    if not isinstance(messages, list | tuple):
        fix = "Give a list, or a request body with `messages` or `input`."
        raise MemctlError("The input holds no list of messages.", fix=fix)
    return list(messages)


def _summary_place(plan: KeepPlan) -> int:
    steps = sorted(plan.kept, key=lambda step: step.items[0].position)
    return sum(len(step.items) for step in takewhile(lambda step: step.precedes_summary, steps))
