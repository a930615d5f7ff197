"""The flags that narrow `pack` and `search`."""

from datetime import date
from typing import Annotated

import typer

from memctl.errors import UsageError
from memctl.index.scope import Scope

Project = Annotated[str | None, typer.Option(metavar="NAME", help="Only this project, and what belongs to none.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said on or after this day.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said on or before this day.")]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="What had been said by then, and the facts that held.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only facts with this tag. Repeatable.")]


def scope_of(
    project: str | None, since: str | None, until: str | None, as_of: str | None, tags: list[str] | None
) -> Scope:
    return Scope(project, _day(since, "--since"), _day(until, "--until"), _day(as_of, "--as-of"), tuple(tags or ()))


def _day(text: str | None, flag: str) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{flag} cannot be {text!r}.", fix="Write the date as YYYY-MM-DD.") from None
