"""The flags that narrow `pack` and `search`."""

import logging
from typing import Annotated

import typer

from memctl.index.scope import Scope
from memctl.jobs.store import Store

log = logging.getLogger(__name__)

Project = Annotated[str | None, typer.Option(metavar="NAME", help="Only this project, and what belongs to none.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said on or after this day.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said on or before this day.")]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="What had been said by then, and the facts that held.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only facts with this tag. Repeatable.")]


def warn_of_unknown_names(store: Store, scope: Scope) -> None:
    for name in store.index.read(lambda db: list(scope.unknown_names(db))):
        log.warning("Nothing in memory has %s.", name)
