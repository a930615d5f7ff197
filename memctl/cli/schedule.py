"""memctl schedule"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from memctl.base.errors import UsageError
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, open_memory
from memctl.records.times import NIGHTLY_TIME

if TYPE_CHECKING:
    from memctl.integrations.nightly import NightlyReport
    from memctl.integrations.schedule import Schedule

Scheduler = Literal["cron", "systemd", "launchd"]


def schedule(
    context: typer.Context,
    scheduler: Annotated[Scheduler | None, typer.Argument(help="What --print writes for; cron if not given.")] = None,
    at: Annotated[str, typer.Option(metavar="HH:MM", help="When it falls due each day.")] = NIGHTLY_TIME,
    show: Annotated[bool, typer.Option("--show", help="Show the installed line, and how it last went.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the schedule out.")] = False,
    print_: Annotated[bool, typer.Option("--print", help="Print the schedule instead of installing it.")] = False,
    run: Annotated[bool, typer.Option("--run", help="Do the nightly run now.")] = False,
    if_due: Annotated[bool, typer.Option("--if-due", help="With --run: unless it has succeeded since --at.")] = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Sync, consolidate, dream and sync again every night, through cron or, on macOS, launchd.

    A machine that was asleep or off catches up within an hour of waking.

    \b
    memctl schedule --at 02:30
    memctl schedule --print systemd
    """
    if show + remove + print_ + run > 1:
        raise UsageError("--show, --remove, --print and --run exclude each other.", fix="Give one of them.")
    if scheduler and not print_:
        raise UsageError("A scheduler is named only with --print.", fix=f"Use: memctl schedule --print {scheduler}")
    if if_due and not run:
        raise UsageError("--if-due goes with --run.", fix="Use: memctl schedule --run --if-due")
    with open_memory(context, dry_run=dry_run) as memory:
        if run:
            _show_run(memory.run_nightly(at=at, if_due=if_due, quiet=as_json), as_json)
        elif print_:
            output.show(memory.schedule_text(scheduler or "cron", at=at), as_json, lambda report: report["text"])
        elif show:
            output.show(memory.schedule(show=True), as_json, _shown)
        elif remove:
            output.show(memory.schedule(remove=True), as_json, lambda report: _removed(report, dry_run))
        else:
            output.show(memory.schedule(at=at), as_json, lambda report: _installed(report, at, dry_run))


def _show_run(report: "NightlyReport", as_json: bool) -> None:
    output.show(report, as_json, lambda report: "" if report["steps"] else output.idle("Not due, or running already."))
    failed = [step for step in report["steps"] if step["exit_code"]]
    output.exit_if_partly_done([f"{step['command']} ended with exit code {step['exit_code']}." for step in failed])


def _installed(report: "Schedule", at: str, dry_run: bool) -> str:
    verb = "Already in" if not report["changed"] else "Would add to" if dry_run else "Added to"
    return (
        f"{verb} your {_place()}:\n  {report['line']}\n"
        f"It checks hourly and runs once a day, at {at} or when the machine is next awake.\n"
        "Try it now: memctl schedule --run"
    )


def _removed(report: "Schedule", dry_run: bool) -> str:
    if not report["changed"]:
        return f"The nightly run was not in your {_place()}."
    return f"{'Would remove' if dry_run else 'Removed'} the nightly run from your {_place()}."


def _shown(report: "Schedule") -> str:
    lines = [
        report["line"] or f"The nightly run is not in your {_place()}. Add it: memctl schedule",
        f"Last attempt: {_minute(report['last_attempt'])}",
        f"Last success: {_minute(report['last_success'])}",
        report["problem"] or "",
    ]
    return "\n".join(lines)


def _place() -> str:
    from memctl.integrations.schedule import scheduler_name

    return scheduler_name()


def _minute(at: str | None) -> str:
    return f"{datetime.fromisoformat(at):%Y-%m-%d %H:%M}" if at else "never"
