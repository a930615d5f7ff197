"""Data to stdout; progress and warnings to stderr. Stored text is never read as markup."""

import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeVar

import typer

from memctl.base.errors import PARTLY_DONE
from memctl.base.text import clean

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

Report = TypeVar("Report")


class _Warnings(logging.Handler):
    """Prints each warning once, since one command may read the same damaged file several times."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._told:
            self._told.add(message)
            tell(f"warning: {message}")


def set_up() -> None:
    """Write UTF-8 in any locale, cron's included, and print the package's warnings.

    JSON may hold half a surrogate pair, which UTF-8 cannot. That goes back to being an escape.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("memctl")
    logger.handlers, logger.propagate = [_Warnings()], False


def write(text: str) -> None:
    """Print text to stdout as it is. A closed pipe is no error, since the reader has what it wanted."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(text: str) -> None:
    """Print a message for the user to stderr."""
    print(clean(text), file=sys.stderr)


def show(report: Report, as_json: bool, render: Callable[[Report], str]) -> None:
    """Print a report as JSON, or as `render` words it. An empty wording prints nothing."""
    if as_json:
        write(json.dumps(report, ensure_ascii=False, indent=2) + "\n")
    elif text := render(report):
        write(text.rstrip("\n") + "\n")


def can_ask() -> bool:
    """Say whether a person is there to read a question and answer it."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def idle(text: str) -> str:
    """What to say when there was nothing to do: this on a terminal, and nothing under cron."""
    return text if sys.stdout.isatty() else ""


def paint(text: str, colour: str) -> str:
    """Colour on a terminal, unless NO_COLOR is set."""
    return typer.style(text, fg=colour) if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def exit_if_partly_done(problems: list[str]) -> None:
    """Print these problems and exit with code 3, if there are any."""
    for problem in problems:
        tell(f"warning: {problem}")
    if problems:
        raise typer.Exit(PARTLY_DONE)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A function that shows progress on a terminal. Rich is imported when it is first called."""
    bars: list[tuple[Progress, TaskID]] = []

    def update(label: str, done: int, total: int | None) -> None:
        if not sys.stderr.isatty():
            return
        if not bars:
            bar = stack.enter_context(_new_bar())
            bars.append((bar, bar.add_task(label, total=total)))
        bar, task = bars[0]
        bar.update(task, description=label, completed=done, total=total)

    with ExitStack() as stack:
        yield update


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
