from collections.abc import Iterator
from math import ceil
from typing import TYPE_CHECKING

import typer
from rich.cells import cell_len, set_cell_size

from memctl.base.text import clean, plural, shorten
from memctl.cli import output
from memctl.cli.options import JsonFlag, open_memory
from memctl.cli.wording import dollars, spending
from memctl.records.times import day_of

if TYPE_CHECKING:
    from memctl.commands.status import ProjectStatus, Status

_MOST_PROJECTS, _LONGEST_NAME = 15, 28
_BARS = "·▁▂▃▄▅▆▇█"


def status(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Show what is stored, how full memory is, what waits and what it will cost.

    Example: memctl status
    """

    with open_memory(context) as memory:
        report = memory.status()
    output.show(report, as_json, _render)


def _render(report: "Status") -> str:
    backlog = report["backlog"]
    estimate = (
        f"; about {plural(backlog['calls'], 'call')}, {plural(backlog['tokens'], 'token')}, {dollars(backlog['cost'])}"
    )
    is_unread = backlog["calls"] and not report["pending"]
    waiting = "messages that have no entry yet" if is_unread else plural(report["pending"], "entry")
    rows = {
        "Workspace": report["workspace"],
        "Model": report["model"] or "none (to set one: memctl init --model NAME)",
        "Stored": ", ".join(
            plural(count, noun)
            for count, noun in (
                (report["messages"], "message"),
                (report["conversations"], "conversation"),
                (report["entries"], "entry"),
                (report["skills"], "skill"),
            )
        ),
        "Facts": ", ".join(f"{count:,} {tier}" for tier, count in report["tiers"].items()),
        "Pressure": f"{report['pressure']:.0%} of the budget; working set {plural(report['working_tokens'], 'token')}",
        "Pending": waiting + estimate * bool(backlog["calls"]),
        "Spent today": spending(report["spent_today"]),
    }
    lines = [*_project_table(report["projects"]), *(f"{label:12} {value}" for label, value in rows.items())]
    return "\n".join(lines + [output.paint(f"! {warning}", "yellow") for warning in report["warnings"]])


def _project_table(projects: "list[ProjectStatus]") -> Iterator[str]:
    if not projects:
        return
    shown = projects[:_MOST_PROJECTS]
    names = [shorten(clean(one["project"] or "(none)"), _LONGEST_NAME) for one in shown]
    width = max(map(cell_len, ["Project", *names]))
    yield output.paint(f"{'Project':{width}}  Chats  Facts  Last stored  By week", "cyan")
    for name, one in zip(names, shown, strict=True):
        last = day_of(one["last_stored"]).isoformat() if one["last_stored"] else "-"
        bars = "".join(_BARS[ceil(count * (len(_BARS) - 1) / max(*one["weeks"], 1))] for count in one["weeks"])
        yield f"{set_cell_size(name, width)}  {one['chats']:5,}  {one['facts']:5,}  {last:11}  {bars}"
    if len(projects) > len(shown):
        yield f"and {len(projects) - len(shown):,} more; --json lists them all"
    yield ""
