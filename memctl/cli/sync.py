from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.text import plural
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, open_memory

if TYPE_CHECKING:
    from memctl.commands.sync import SyncReport


def sync(
    context: typer.Context,
    remote: Annotated[
        str | None, typer.Argument(help="A git URL, folder or remote. The first one is remembered.")
    ] = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Pull, merge and push through a git remote.

    The remote gets every message and fact, so keep it private. Join from another machine with `init --clone`.

    Example: memctl sync git@example.com:me/memory.git
    """
    with open_memory(context, dry_run=dry_run) as memory:
        report = memory.sync(remote)
    output.show(report, as_json, lambda report: _render(report, dry_run))


def _render(report: "SyncReport", dry_run: bool) -> str:
    lines = []
    if report["messages"] or report["entries"] or report["facts_added"] or report["facts_removed"]:
        records = f"{plural(report['messages'], 'message')} and {plural(report['entries'], 'entry')}"
        facts = f"{plural(report['facts_added'], 'fact')} added, {report['facts_removed']:,} removed"
        lines.append(f"{'Would receive' if dry_run else 'Received'} {records}; {facts}.")
    if counts := report["first_upload"]:
        lines.append(
            f"{'Would upload' if dry_run else 'Uploaded'} the whole workspace to {report['remote']}, with its history: "
            f"the full text of {plural(counts['messages'], 'message')}, {plural(counts['entries'], 'entry')}, "
            "the Markdown files and the skills. Whoever can read the remote can read them."
        )
    elif report["replaced_history"]:
        lines.append(
            f"{'Would replace' if dry_run else 'Replaced'} the history of {report['remote']} with the purged one."
        )
    elif report["pushed"]:
        lines.append(f"{'Would push' if dry_run else 'Pushed'} to {report['remote']}.")
    return "\n".join(lines) or output.idle("Already in sync.")
