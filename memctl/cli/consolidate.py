from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.errors import UsageError
from memctl.base.text import plural
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, ModelName, NoLlm, open_memory, tell_if_no_model
from memctl.cli.wording import spending
from memctl.formats.registry import FORMATS
from memctl.workspace.settings import config_path

if TYPE_CHECKING:
    from memctl.commands.discover import Discovered
    from memctl.ingest.reports import ConsolidateReport, Found, FoundMemory


def consolidate(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files, folders, zips, or - for stdin. Default: inbox/ and your sources."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option("--from", metavar="FORMAT", help=f"{', '.join(FORMATS)}. Default: by content."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only messages from this day on (YYYY-MM-DD).")
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="Store these chats under this project; . is the repository here.")
    ] = None,
    discover: Annotated[
        bool,
        typer.Option("--discover", help="Find the agents' logs and memory on this machine, and offer to store them."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --discover: store all, with no model call.")] = False,
    model: ModelName = None,
    no_llm: NoLlm = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Read new messages from chats, agents' logs and notes, and write history entries for them.

    \b
    memctl consolidate ~/Downloads/chatgpt-export.zip
    memctl consolidate --discover
    llm logs -n 0 --json | memctl consolidate -
    """
    if discover and (paths or format or project):
        raise UsageError(
            "--discover looks in the usual places, and takes no path, --from or --project.", fix="Give it alone."
        )
    if project and not paths:
        raise UsageError("--project would put all your sources in one project.", fix="Name the files or folders too.")
    if discover:
        with open_memory(context, dry_run=dry_run) as memory:
            found = memory.discover(since=since, model=model, no_llm=no_llm)
        _offer(context, found, since, yes=yes, dry_run=dry_run, as_json=as_json)
        return
    with open_memory(context, dry_run=dry_run) as memory:
        tell_if_no_model(model, no_llm)
        report = memory.consolidate(
            *paths or (), format=format, since=since, project=project, model=model, no_llm=no_llm
        )
    output.show(report, as_json, lambda report: _describe(report, bool(paths), dry_run))
    output.exit_if_partly_done(report["problems"])


def _describe(report: "ConsolidateReport", has_paths: bool, dry_run: bool) -> str:
    details = {
        "stored before": report["known"] and plural(report["known"], "message"),
        "excluded or too old": report["excluded"] and plural(report["excluded"], "message"),
        "unchanged": report["unchanged_files"] and plural(report["unchanged_files"], "file"),
        "with no transcript": report["other_files"] and plural(report["other_files"], "file"),
        "with no message": report["skipped_records"] and plural(report["skipped_records"], "record"),
    }
    passed = ", ".join(f"{count} {reason}" for reason, count in details.items() if count)
    updated = f"{'Would update' if dry_run else 'Updated'} {plural(report['updated'], 'message')} stored earlier."
    done = [line for line in (_stored(report, dry_run), updated if report["updated"] else "", _written(report)) if line]
    if report["lines_added"] or report["lines_retired"]:
        counts = f"{plural(report['lines_added'], 'line')} new, {report['lines_retired']:,} gone"
        done.append(f"{'Would follow' if dry_run else 'Followed'} your instruction files: {counts}.")
    passed = passed and f"Passed over: {passed}."
    if done:
        return "\n".join(filter(None, [*done, passed, "Next: memctl dream" if report["entries"] else ""]))
    if not (has_paths or passed or report["files"]):
        return output.idle("Nothing to read. Give a path, or find your agents' logs: memctl consolidate --discover")
    nothing = f"Nothing new. {passed}".strip()
    return nothing if dry_run else output.idle(nothing)


def _stored(report: "ConsolidateReport", dry_run: bool) -> str:
    if not report["messages"]:
        return ""
    verb = "Would store" if dry_run else "Stored"
    what = f"{plural(report['messages'], 'message')} in {plural(report['conversations'], 'conversation')}"
    return f"{verb} {what}, from {plural(report['files'], 'file')} ({', '.join(sorted(report['formats']))})."


def _written(report: "ConsolidateReport") -> str:
    facts = f", with {plural(report['facts'], 'fact')}" if report["facts"] else ""
    spent = report["spent"]
    sentences = [
        report["entries"] and f"Wrote {plural(report['entries'], 'entry')}{facts}.",
        report["refused"] and f"Refused {plural(report['refused'], 'fact')} for lack of evidence.",
        spent and spent["calls"] and f"Spent {spending(spent)}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def _offer(
    context: typer.Context, discovered: "Discovered", since: str | None, *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """List what was found, and store what the user accepts."""
    found, files = discovered["found"], discovered["memory_files"]
    if not as_json:
        listing = [*map(_describe_place, found), *map(_describe_file, files)]
        output.write("".join(listing) or "Found no agent's logs or memory in the usual places.\n")
    asks = output.can_ask() and not as_json

    def accepts(question: str) -> bool:
        return not dry_run and (yes or (asks and typer.confirm(question, err=True)))

    offered = [place for place in found if place["messages"] or not place["is_source"]]
    logs = [place for place in offered if accepts(f"Store the chats in {place['path']}, now and from now on?")]
    chosen = [file for file in files if accepts(f"Remember the facts in {file['path']}?")]
    with open_memory(context) as memory:
        done = memory.store_discovered({"found": logs, "memory_files": chosen}, since=since)
    added, stored = done["added"], done["stored"]
    lines = [
        f"Added {plural(len(added), 'source')} to {config_path()}." if added else "",
        f"Remembered {plural(done['facts'], 'fact')}." if chosen else "",
        _stored(stored, dry_run=False) if stored else "",
    ]
    if logs or chosen:
        lines.append("Next: memctl dream, then in a project: memctl pack --project .")
    elif offered or files:
        lines.append("Nothing was stored. To store it all, with no model call: memctl consolidate --discover --yes")
    output.show({**discovered, **done}, as_json, lambda _: "\n".join(filter(None, lines)))
    output.exit_if_partly_done(stored["problems"] if stored else [])


def _describe_file(file: "FoundMemory") -> str:
    return f"{file['agent']}: {file['path']}\n  {plural(file['facts'], 'new fact')}\n"


def _describe_place(place: "Found") -> str:
    cost = "" if place["cost"] is None else f", about ${place['cost']:,.2f}"
    new = f"{plural(place['messages'], 'new message')} in {plural(place['conversations'], 'conversation')}"
    return (
        f"{place['agent']}: {place['path']}{' (a source)' if place['is_source'] else ''}\n"
        f"  {plural(place['files'], 'file')}, {new}, about {plural(place['tokens'], 'token')}{cost}\n"
    )
