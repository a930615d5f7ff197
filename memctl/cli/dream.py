"""The `dream` command, and the review of what waits for the user."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.errors import UsageError
from memctl.base.text import one_line, plural, shorten
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, ModelName, NoLlm, open_memory, tell_if_no_model
from memctl.cli.wording import diff, spending
from memctl.records.ids import short
from memctl.workspace.runs import IN_NIGHTLY_RUN

if TYPE_CHECKING:
    from memctl.api import Memory
    from memctl.dreaming.report import DreamReport
    from memctl.dreaming.waiting import Waiting


def dream(
    context: typer.Context,
    review: Annotated[
        bool, typer.Option("--review", help="List what waits for your decision. On a terminal, ask about each.")
    ] = False,
    accept: Annotated[
        str | None, typer.Option(metavar="ID", help="Accept what waits, by an id that --review lists.")
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Try again the entries that were set aside.")] = False,
    model: ModelName = None,
    no_llm: NoLlm = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Distil pending entries into MEMORY.md, USER.md, SOUL.md and skills.

    A model reviews each fact against its chat, code checks the reviewer, and what is still in doubt waits for you.
    With no model, it keeps only what you explicitly said, and the entries wait for one. A dry run does call the model.

    Example: memctl dream --dry-run
    """
    if accept and retry:
        raise UsageError("--accept only makes the held edits.", fix="Give --retry in a run of its own.")
    if review and (accept or retry):
        raise UsageError("--review only goes through what waits.", fix="Give --accept or --retry in a run of its own.")
    with open_memory(context, dry_run=dry_run) as memory:
        if review:
            _review(memory, as_json, asks=output.can_ask() and not (as_json or dry_run))
            return
        if accept:
            report = memory.accept(accept)
        else:
            tell_if_no_model(model, no_llm)
            report = memory.dream(retry=retry, model=model, no_llm=no_llm)
    output.show(report, as_json, lambda report: "\n".join(_lines(report, dry_run)))
    if report["stopped"] and report["spent"]:
        output.tell(f"Stopped early. {report['stopped']}")
    # A night on which something is left for the user has not failed. The briefing and `status` tell of it.
    is_done = os.environ.get(IN_NIGHTLY_RUN) and report["waiting"] and len(report["problems"]) == 1
    output.exit_if_partly_done([] if is_done else report["problems"])


def _review(memory: "Memory", as_json: bool, *, asks: bool) -> None:
    waiting = memory.review()
    if not asks or not waiting:
        output.show(waiting, as_json, _listing)
        return
    for one in waiting:
        if all(other["id"] != one["id"] for other in memory.review()):  # An earlier answer has settled it.
            continue
        output.write("\n".join([*_waiting_lines(one), ""]))
        while (answer := typer.prompt("Accept? yes, no, skip or quit", default="skip").lower()[:1]) not in "ynsq":
            output.tell("Answer y, n, s or q.")
        if answer == "y":
            memory.accept(one["id"])
        elif answer == "n":
            memory.decline(one["id"])
        elif answer == "q":
            return


def _listing(waiting: "list[Waiting]") -> str:
    if not waiting:
        return "Nothing waits for your decision."
    lines = [line for one in waiting for line in _waiting_lines(one)]
    return "\n".join([*lines, "Accept one: memctl dream --accept ID. Decline one: memctl undo ID"])


def _waiting_lines(one: "Waiting") -> Iterator[str]:
    yield output.paint(f"? {short(one['id'])}", "yellow") + f" waits, because {one_line(one['reason'])}"
    for sign, colour, lines in (("-", "red", one["remove"]), ("+", "green", one["add"])):
        for line in lines:
            place = ", ".join(filter(None, [line["file"], line["project"]]))
            yield "  " + output.paint(f"{sign} {one_line(line['text'])}", colour) + f" ({place})"
    yield from (f'    {short(item["id"])}: "{shorten(item["quote"], 200)}"' for item in one["evidence"])


def _lines(report: "DreamReport", dry_run: bool) -> Iterator[str]:
    if not any((report["added"], report["removed"], report["dreamed"], report["waiting"], report["refused"], dry_run)):
        waiting = f"Nothing new to keep. Pending: {plural(report['pending'], 'entry')}."
        yield output.idle(report["stopped"] or (waiting if report["pending"] else "Nothing to dream."))
        return
    yield from diff(report["added"], report["removed"], evidence=dry_run)
    yield from (line for one in report["waiting"] for line in _waiting_lines(one))
    if dry_run:
        yield from (f"refused: {edit['text']}\n    because {edit['reason']}" for edit in report["refused"])
    yield _summary(report, dry_run)
    if report["refused"] and not dry_run:
        yield "`memctl log` shows why edits were refused."


def _summary(report: "DreamReport", dry_run: bool) -> str:
    counts = {"added": len(report["added"]), "removed": len(report["removed"]), "refused": len(report["refused"])}
    parts = [", ".join(f"{count} {what}" for what, count in counts.items() if count) or "no changes"]
    if report["waiting"]:
        parts.append(f"{len(report['waiting'])} waiting for you")
    if report["dreamed"]:
        parts.append(f"{plural(report['dreamed'], 'entry')} dreamed")
    if report["pending"]:
        parts.append(f"{plural(report['pending'], 'entry')} pending for a model")
    if report["spent"]:
        parts.append(spending(report["spent"]))
    return f"{'Dry run' if dry_run else 'Dream'}: {'; '.join(parts)}."
