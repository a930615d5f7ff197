import shlex
import sys
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.errors import UsageError
from memctl.base.text import one_line, plural, shorten
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, open_memory, text_or_stdin
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.commands.facts import Marked, Remembered
    from memctl.commands.facts.from_files import RememberedFiles
Facts = Annotated[list[str], typer.Argument(metavar="ID|TEXT...", help="A fact's id, or words that only it has.")]


def remember(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]", help="The fact, or - for stdin. Put -- before a text that starts with -."),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Instead, each item of a CLAUDE.md, a rules or memory folder, or the like."),
    ] = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="ID|TEXT", help="The fact that this one corrects, or a message by its id.")
    ] = None,
    when: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS|PATH", help="Give it only when a prompt, a call or an error has this. Repeatable."),
    ] = None,
    before: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS|PATH", help="Turn a chat's first such call back, once, with it as the reason."),
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A label to filter by. Repeatable.")] = None,
    importance: Annotated[
        int | None, typer.Option(min=1, max=10, help="5 by default. From 8 up, it is in every pack and never fades.")
    ] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Put it first in every pack, and let no dream change it.")] = False,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one project that it holds for; . is this one.")
    ] = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Put a fact into MEMORY.md now.

    \b
    memctl remember "Deploys are frozen on Fridays" --tag ops
    memctl remember "Staging is on port 6543" --replaces "port 5432"
    memctl remember "Run the slow tests first" --before "git push"
    memctl remember --file CLAUDE.md --dry-run
    """
    if bool(words) == bool(file) or (file and (replaces or when or before)):
        raise UsageError(
            "Give either a fact or --file, and --replaces, --when or --before only with a fact.",
            fix="See: memctl remember -h",
        )
    with open_memory(context, dry_run=dry_run) as memory:
        if file:
            read = memory.remember_file(file, tag=tag or [], importance=importance, pin=pin, project=project)
            output.show(read, as_json, lambda read: _from_files(read, dry_run))
            return
        text = text_or_stdin(" ".join(words or []))
        fact = memory.remember(
            text,
            tag=tag or [],
            importance=importance,
            pin=pin,
            project=project,
            replaces=replaces,
            when=when or [],
            before=before or [],
        )
    output.show(fact, as_json, lambda fact: _remembered(fact, dry_run))
    if fact["new"] and not (fact["project"] or as_json) and sys.stderr.isatty():
        output.tell("It holds in every project. For this repository alone, use --project .")
    for old in [] if as_json else fact["similar"]:
        output.tell(f"This looks like an older version: {shorten(old['text'], 100)}")
        output.tell(f"  If so: memctl remember {shlex.quote(fact['text'])} --replaces {short(old['id'])}")


def _remembered(fact: "Remembered", dry_run: bool) -> str:
    verb = "Already known, and confirmed" if not fact["new"] else "Would remember" if dry_run else "Remembered"
    note = f"\nIt replaces {short(old['id'])}: {one_line(old['text'])}" if (old := fact["replaced"]) else ""
    return f"{verb} {short(fact['id'])}: {fact['text']}{note}"


def _from_files(report: "RememberedFiles", dry_run: bool) -> str:
    lines = []
    for section, facts in groupby(report["added"], key=lambda fact: fact["section"]):
        lines += [output.paint(section, "cyan")] if section else []
        lines += [f"+ {shorten(fact['text'], 110)}" for fact in facts]
    known = f" {plural(report['known'], 'item')} known before." if report["known"] else ""
    if retired := report["retired"]:
        lines += [f"- {shorten(fact['text'], 110)}" for fact in retired]
        known += f" {'Would retire' if dry_run else 'Retired'} {plural(len(retired), 'line')} that had gone."
    if not report["added"]:
        return "\n".join([*lines, f"Nothing new.{known}"])
    projects = ", ".join(sorted({fact["project"] or "all projects" for fact in report["added"]}))
    whose = ", as an agent's word" if all(fact["by"] == "agent" for fact in report["added"]) else ""
    verb = "Would remember" if dry_run else "Remembered"
    return "\n".join([*lines, f"{verb} {plural(len(report['added']), 'fact')} for {projects}{whose}.{known}"])


def pin(context: typer.Context, wanted: Facts, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
    """Keep facts in every pack, out of dream's reach.

    Example: memctl pin "frozen on Fridays"
    """
    with open_memory(context, dry_run=dry_run) as memory:
        report = memory.pin(*wanted)
    _show(report, as_json, "Would pin" if dry_run else "Pinned")


def unpin(context: typer.Context, wanted: Facts, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
    """Release pinned facts.

    Example: memctl unpin "frozen on Fridays"
    """
    with open_memory(context, dry_run=dry_run) as memory:
        report = memory.unpin(*wanted)
    _show(report, as_json, "Would unpin" if dry_run else "Unpinned")


def used(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Ids from `search` or `pack --ids`.")],
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Report what helped, so that it ranks higher and stays.

    Items reported together become companions, which a pack with room brings along.

    Example: memctl used f3a9c01de m77b20f41
    """
    with open_memory(context, dry_run=dry_run) as memory:
        report = memory.used(*ids)
    _show(report, as_json, "Would note the use of" if dry_run else "Noted the use of")


def _show(report: "Marked", as_json: bool, verb: str) -> None:
    output.show(report, as_json, lambda report: f"{verb} {', '.join(map(short, report['ids']))}.")
