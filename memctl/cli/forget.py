import shlex
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.api import Memory
from memctl.base.errors import UsageError
from memctl.base.text import clean, plural, shorten
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, open_memory, text_or_stdin
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.commands.forget import ForgetReport

_MOST_LISTED = 40


def forget(
    context: typer.Context,
    what: Annotated[
        str | None, typer.Argument(metavar="[TEXT|ID]", help="Words to find anywhere, an id, or - for stdin.")
    ] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="A whole conversation, by its id or any of its messages'.")
    ] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Everything of one project.")] = None,
    secrets: Annotated[
        bool, typer.Option("--secrets", help="The secrets that an earlier release stored, history included.")
    ] = False,
    purge: Annotated[bool, typer.Option("--purge", help="Also rewrite git's history.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove something for good, with all that was derived from it.

    It shows what matches and asks first. To drop just a line, delete it from its file instead.

    Example: memctl forget "14 Alder Road" --purge
    """
    what = what and text_or_stdin(what)
    run = partial(Memory.forget, what=what, conversation=conversation, project=project, secrets=secrets, purge=purge)
    with open_memory(context, dry_run=dry_run or not yes) as memory:
        report = run(memory)
    listing = _listing(report)
    if not yes and not dry_run and (report["items"] or purge):
        _confirm(report, purge or secrets, secrets)
        with open_memory(context) as memory:
            report, listing = run(memory), []
    output.show(report, as_json, lambda report: "\n".join([*listing, *_outcome(report, dry_run, secrets)]))


def _confirm(preview: "ForgetReport", purge: bool, secrets: bool) -> None:
    output.tell("\n".join(_listing(preview)))
    question = f"Forget {_count(preview, secrets)} for good{', and rewrite the history' * purge}?"
    if not sys.stdin.isatty():
        raise UsageError(f"{question} There is no terminal to ask on, so nothing was changed.", fix="Add --yes.")
    typer.confirm(question, abort=True, err=True)


def _listing(report: "ForgetReport") -> list[str]:
    items = report["items"]
    lines = [f"{short(item['id'] or ''):9}  {item['kind']:7}  {shorten(clean(item['text']), 100)}" for item in items]
    more = f"and {len(items) - _MOST_LISTED:,} more; --dry-run --json lists them all"
    return lines[:_MOST_LISTED] + [more] * (len(items) > _MOST_LISTED)


def _count(report: "ForgetReport", secrets: bool) -> str:
    return "the secrets in " * secrets + plural(len(report["items"]), "item")


def _outcome(report: "ForgetReport", dry_run: bool, secrets: bool) -> Iterator[str]:
    count = _count(report, secrets)
    nothing = "Nothing matches in today's files." if report["purged"] else "Nothing matches."
    yield f"{'Would forget' if dry_run else 'Forgot'} {count}." if report["items"] else nothing
    for file in report["shared_files"]:
        yield f"{file} may still hold it, and so may its repository. Refresh it: memctl pack --into {shlex.quote(file)}"
    if dry_run or not (report["items"] or report["purged"]):
        return
    if report["purged"]:
        yield "git's history is rewritten and pruned. Other clones and backups keep the old one."
        if report["remotes"]:
            yield "Run `memctl sync` here and on each machine. The host may keep old commits until it collects them."
    else:
        yield "It is still in git's history, here and wherever that was synced. To remove it, run this with --purge."
    if secrets and report["items"]:
        yield "Change those secrets too, since packs may have given them to a model."
    if report["sources"]:
        yield f"It remains in the source files, which memctl never writes: {clean(', '.join(report['sources'][:10]))}"
