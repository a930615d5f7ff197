from typing import TYPE_CHECKING, Annotated

import typer

from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, open_memory
from memctl.cli.wording import diff
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.commands.undo import UndoReport


def undo(
    context: typer.Context,
    change: Annotated[
        str | None,
        typer.Argument(help="Its id or its commit. Default: the latest that touched a fact, hand edits aside."),
    ] = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Revert one change, keeping later ones and your hand edits.

    What it takes out does not come back on the next dream.

    Example: memctl undo c41d09be2
    """
    with open_memory(context, dry_run=dry_run) as memory:
        report = memory.undo(change)
    output.show(report, as_json, lambda report: _undone(report, dry_run))


def _undone(report: "UndoReport", dry_run: bool) -> str:
    verb = "Would undo" if dry_run else "Undid"
    return "\n".join([*diff(report["added"], report["removed"]), f"{verb} {short(report['undid'])} ({report['job']})."])
