"""What calls have cost, and the caps on it. The log is a file a day, holding counts and never text."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import TypedDict

from memctl.llm.backend import CapReached
from memctl.records import times
from memctl.workspace import local_state
from memctl.workspace.layout import SETTINGS, Workspace
from memctl.workspace.settings import Settings

log = logging.getLogger(__name__)


class Spent(TypedDict):
    calls: int
    tokens: int
    cost: float | None  # US dollars; None when the price of any call is unknown.


@dataclass(eq=False)
class Charge:
    """An estimate while the call is in flight, and the real figures afterwards."""

    tokens_in: int
    tokens_out: int
    cost: float | None
    at: str = ""  # These two are set in the log.
    model: str = ""


class Meter:
    """Counts one run's calls. Those in flight count too, so threads cannot pass a cap together."""

    def __init__(self, workspace: Workspace | None, model: str) -> None:
        self._workspace = workspace
        self._model = model
        self._settings = workspace.settings if workspace else Settings()
        self._lock = threading.Lock()
        self._calls: list[Charge] = []
        self._unlogged: list[Charge] = []

    @property
    def spent(self) -> Spent:
        with self._lock:
            return _total(self._calls)

    @contextmanager
    def charge(self, call: Charge) -> Iterator[None]:
        """Admit the call or raise CapReached; log it however it ends."""
        with self._lock:
            logged = _logged(self._workspace, times.now().date()) if self._workspace else []
            self._check("run", self._calls, call)
            self._check("day", logged + self._unlogged, call)
            self._calls.append(call)
            self._unlogged.append(call)
        try:
            yield
        finally:
            with self._lock:
                self._log(call)

    def _check(self, period: str, earlier: list[Charge], call: Charge) -> None:
        calls = [*earlier, call]
        needed = {"calls": len(calls), "tokens": _total(calls)["tokens"], "cost": _known_cost(calls)}
        for measure, amount in needed.items():
            key = f"max_{measure}_per_{period}"
            cap = getattr(self._settings, key)
            if amount > cap or not cap:
                again = "Run it again" if period == "run" else "Run it again tomorrow"
                raise CapReached(f"The cap {key} = {cap} is reached.", fix=f"{again}, or raise the cap in {SETTINGS}.")

    def _log(self, call: Charge) -> None:
        if not self._workspace:
            return
        now = times.now()
        name = _log_name(now.date())
        try:
            local_state.append_rows(self._workspace, name, [replace(call, at=times.stamp(now), model=self._model)])
        except OSError as error:
            path = self._workspace.local(name)
            log.warning("%s: %s. Later runs will not count this call against today's caps.", path, error.strerror)
        else:
            self._unlogged.remove(call)


def spent_today(workspace: Workspace, today: date) -> Spent:
    """Add up the day's calls."""
    return _total(_logged(workspace, today))


def _log_name(day: date) -> str:
    return f"spending/{day}.jsonl"


def _logged(workspace: Workspace, day: date) -> list[Charge]:
    return local_state.load_rows(workspace, _log_name(day), Charge)


def _total(calls: list[Charge]) -> Spent:
    return {
        "calls": len(calls),
        "tokens": sum(call.tokens_in + call.tokens_out for call in calls),
        "cost": None if any(call.cost is None for call in calls) else round(_known_cost(calls), 6),
    }


def _known_cost(calls: Iterable[Charge]) -> float:
    return sum((call.cost or 0.0 for call in calls), 0.0)
