"""What the caller asked for, checked, and the sizes that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from memctl.base.errors import UsageError
from memctl.compression.plan import Strategy
from memctl.compression.summary import Summarizer
from memctl.workspace.settings import load_user_config

if TYPE_CHECKING:
    from memctl.llm import Model

DEFAULT_WINDOW = 128_000
_RESERVE, _MARGIN = 20_000, 4000


@dataclass(frozen=True)
class Options:
    budget: int | None
    target: int | None
    ratio: float | None
    need: int
    keep_recent: int
    strategy: str
    summarizer: str
    protect: Sequence[str]
    pin: Sequence[int]
    tasks: Sequence[object] | None

    def __post_init__(self) -> None:
        for name, least in (("budget", 1), ("target", 1), ("need", 0), ("keep_recent", 0)):
            if (value := getattr(self, name)) is not None and (type(value) is not int or value < least):
                raise _wrong(name, value, f"a whole number, {least} or more")
        for name, choices in (("strategy", get_args(Strategy)), ("summarizer", get_args(Summarizer))):
            if getattr(self, name) not in ("auto", *choices):
                raise _wrong(name, getattr(self, name), f"one of auto, {', '.join(choices)}")
        for name in ("protect", "tasks"):
            if isinstance(getattr(self, name), str):
                raise _wrong(name, getattr(self, name), "a list")
        if self.ratio is not None and not 0 < self.ratio <= 1:
            raise _wrong("ratio", self.ratio, "a number above 0 and at most 1")
        if self.ratio and self.target:
            raise UsageError("--target and --ratio both set the size to aim for.", fix="Give one of them.")
        if self.tasks and self.strategy == "deletion":
            raise UsageError("--tasks go in the summary, and deletion writes none.", fix="Choose another --strategy.")

    def sizes(self, tokens: int, model: "Model | None") -> tuple[int, int]:
        """The budget and the target. A target given alone is the budget too."""
        target = max(1, int(tokens * self.ratio)) if self.ratio else self.target
        budget = self.budget or target or _window_budget(model)
        if self.need >= budget:
            raise UsageError(f"--need {self.need} leaves nothing of a budget of {budget:,}.", fix="Raise --budget.")
        return budget, min(target or budget // 2, budget - self.need)

    def pins(self, messages: int) -> set[int]:
        for position in self.pin:
            if not -messages <= position < messages:
                raise _wrong("pin", position, f"the position of one of the {messages} messages: 0 first, -1 last")
        return {position % messages for position in self.pin}


def _window_budget(model: "Model | None") -> int:
    window = load_user_config().context_window or (model.window if model else DEFAULT_WINDOW)
    return window - min(_RESERVE + _MARGIN, window * 3 // 8)


def _wrong(name: str, value: object, wanted: str) -> UsageError:
    return UsageError(f"--{name.replace('_', '-')} cannot be {value!r}.", fix=f"Give {wanted}.")
