"""When the nightly run last ran and last succeeded, so that a failing one is noticed without reading a log."""

from dataclasses import dataclass
from datetime import date, datetime

from memctl.records.times import NIGHTLY_TIME
from memctl.workspace import local_state
from memctl.workspace.layout import Workspace

IN_NIGHTLY_RUN = "MEMCTL_NIGHTLY"  # A variable that is set for each of its steps.
_RECORD = "nightly.json"
_OVERDUE_SECONDS = 3 * 24 * 3600
_LONGEST_RUN_SECONDS = 6 * 3600


@dataclass
class Nightly:
    """Times are seconds since the epoch, and 0 is never."""

    scheduled: float = 0.0
    attempted: float = 0.0
    succeeded: float = 0.0
    tries: int = 0  # Since it last fell due.
    running: bool = False
    failed_step: str = ""
    lacked_login: bool = False  # The last try failed for that.
    at: str = NIGHTLY_TIME  # When it falls due.


def read_nightly(workspace: Workspace) -> Nightly:
    """A missing or damaged record is a run that has not happened yet."""
    return local_state.load(workspace, _RECORD, Nightly)


def save_nightly(workspace: Workspace, record: Nightly) -> None:
    """Replace the record of the nightly run."""
    local_state.save(workspace, _RECORD, record)


def nightly_problem(workspace: Workspace, now: datetime) -> str | None:
    """What is wrong with the nightly run, and what to do, in a sentence or two."""
    record = read_nightly(workspace)
    last = f"last succeeded on {_day(record.succeeded)}" if record.succeeded else "has never succeeded"
    if record.scheduled and now.timestamp() - max(record.scheduled, record.attempted) > _OVERDUE_SECONDS:
        return f"The nightly run has not started for days, and {last}. Check that cron is running: memctl doctor"
    if record.failed_step:
        return (
            f"The nightly run failed at {record.failed_step} on {_day(record.attempted)}, and {last}."
            " See why with `memctl schedule --run`; if that works, cron lacks a key or a setting that your shell has."
        )
    if record.running and now.timestamp() - record.attempted > _LONGEST_RUN_SECONDS:
        return f"The nightly run of {_day(record.attempted)} never finished, and it {last}. Try: memctl schedule --run"
    return None


def _day(seconds: float) -> date:
    return date.fromtimestamp(seconds)
