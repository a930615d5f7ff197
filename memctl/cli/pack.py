import shutil
import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.api import Format
from memctl.base.errors import UsageError
from memctl.base.paths import readable
from memctl.base.text import one_line, plural, shorten
from memctl.cli import output
from memctl.cli.options import (
    AsOf,
    DryRun,
    ModelName,
    NoLlm,
    Project,
    Since,
    Tags,
    Until,
    open_memory,
    tell_if_no_model,
    text_or_stdin,
)
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.packing.into import SharedReport
    from memctl.packing.options import Pack, PackedItem
    from memctl.workspace.fact_views import FactView

_COLUMNS = "{:6} {:9} {:7} {:9} {:7} {:>6} {:>6}  "
_BAR_WIDTH, _LEAST_TEXT = 40, 24


def pack(
    context: typer.Context,
    query: Annotated[
        list[str] | None, typer.Argument(metavar="[QUERY]", help="Any text, or - for stdin. Without it, a briefing.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="The most tokens to print. Default: pack_budget, 4,000.")
    ] = None,
    max_chars: Annotated[int | None, typer.Option(metavar="N", help="The most characters to print.")] = None,
    layout: Annotated[Format | None, typer.Option("--format", help="Default: markdown.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Pack this before anything else. Repeatable.")
    ] = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    tags: Tags = None,
    only_relevant: Annotated[
        bool, typer.Option("--only-relevant", help="Only clear answers to the query, or else nothing.")
    ] = False,
    facts_only: Annotated[
        bool, typer.Option("--facts-only", help="No chats. With --project, only its own facts, and nothing personal.")
    ] = False,
    into: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Keep the facts that you chose in a block of this file, to share."),
    ] = None,
    ids: Annotated[bool | None, typer.Option("--ids/--no-ids", help="Show ids, for `show` and `used`.")] = None,
    timestamps: Annotated[bool, typer.Option("--timestamps", help="Show each item's time.")] = False,
    max_item_chars: Annotated[int | None, typer.Option(metavar="N", help="Cut each item's text to this.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="On stderr, what went in and what just missed.")] = False,
    summarize: Annotated[bool, typer.Option("--summarize", help="Have the model condense what did not fit.")] = False,
    model: ModelName = None,
    no_llm: NoLlm = False,
    dry_run: DryRun = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Print the best context that fits a budget.

    \b
    memctl pack "the deploy window" --budget 2000 | llm "When can I deploy?"
    memctl pack --project . --facts-only --into AGENTS.md
    """
    if into is not None:
        others = (query, max_chars, layout, include, since, until, as_of, tags, ids, max_item_chars, model)
        if any(others) or only_relevant or timestamps or explain or summarize:
            raise UsageError(
                "--into writes a project's facts as they are.", fix="Give only --project and --budget too."
            )
        with open_memory(context, dry_run=dry_run) as memory:
            if not dry_run and sys.stdin.isatty() and sys.stderr.isatty():
                with open_memory(context, dry_run=True) as preview:
                    offer = preview.pack_into(into, project=project, budget=budget)
                for fact in _approved(offer):
                    memory.remember(fact["text"], project=fact["project"])
            shared = memory.pack_into(into, project=project, budget=budget)
        output.show(shared, as_json, lambda report: _shared(report, dry_run))
        return
    if as_json and layout not in (None, "json"):
        raise UsageError(f"--json and --format {layout} contradict each other.", fix="Give one of them.")
    if model and not summarize:
        raise UsageError("--model has no use without --summarize.", fix="Add --summarize, or leave --model out.")
    text = text_or_stdin(" ".join(query or []))
    with open_memory(context, dry_run=dry_run) as memory:
        if summarize:
            tell_if_no_model(model, no_llm)
        packed = memory.pack_report(
            text,
            budget,
            max_chars=max_chars,
            format="json" if as_json else layout or "markdown",
            include=include or (),
            ids=ids,
            timestamps=timestamps,
            max_item_chars=max_item_chars,
            only_relevant=only_relevant,
            facts_only=facts_only,
            project=project,
            tag=tags or (),
            since=since,
            until=until,
            as_of=as_of,
            summarize=summarize,
            model=model,
            no_llm=no_llm,
        )
    output.write(packed["text"])
    if explain:
        output.tell(_explanation(packed))
    output.exit_if_partly_done(packed["problems"])


def _approved(offer: "SharedReport") -> "list[FactView]":
    """Show the lines that the user has not chosen for the team, and ask which may go in."""
    if not (facts := {str(number): fact for number, fact in enumerate(offer["candidates"], 1)}):
        return []
    output.tell(f"You have not chosen these for {readable(offer['file'])}, which others read:")
    output.tell("\n".join(f"{number:>4}  {one_line(fact['text'])}" for number, fact in facts.items()))
    while True:
        answer = typer.prompt("Which may go in? Give their numbers, or all", default="none", err=True).lower()
        numbers = list(facts) if answer in ("all", "y", "yes") else answer.replace(",", " ").split()
        if answer in ("none", "n", "no") or facts.keys() >= set(numbers):
            return [fact for number, fact in facts.items() if number in numbers]


def _shared(report: "SharedReport", dry_run: bool) -> str:
    others = plural(len(report["candidates"]), "line")
    advice = f"\nLeft out {others} that you have not chosen to share. Run this on a terminal to choose."
    outcome = _outcome(report, dry_run)
    return outcome + advice if outcome and report["candidates"] and not sys.stdin.isatty() else outcome


def _outcome(report: "SharedReport", dry_run: bool) -> str:
    facts, file = f"{plural(report['facts'], 'fact')} of {report['project']}", readable(report["file"])
    if not report["text"]:
        return output.idle(f"{report['project']} has no facts to share that {file} does not say already.")
    if not report["changed"]:
        return output.idle(f"{file} is up to date, with {facts}.")
    return f"{report['text']}\nWould write {facts} into {file}." if dry_run else f"Wrote {facts} into {file}."


def _explanation(packed: "Pack") -> str:
    """Describe what went into a pack, what just missed, and how the budget was spent."""
    header = _COLUMNS.format("", "id", "kind", "claim", "tier", "score", "tokens")
    width = max(_LEAST_TEXT, shutil.get_terminal_size((120, 24)).columns - len(header))
    rows = [_row("cut" if item["cut"] else "in", item, width) for item in packed["items"]]
    rows += [_row("missed", item, width) for item in packed["missed"]]
    return "\n".join([f"{header}text", *rows, "", *_bars(packed)])


def _row(fate: str, item: "PackedItem", width: int) -> str:
    score = "" if item["score"] is None else f"{item['score']:.2f}"
    cells = (fate, short(item["id"]), item["kind"], item["claim"], item["tier"], score, item["tokens"])
    return _COLUMNS.format(*cells) + shorten(item["text"], width)


def _bars(packed: "Pack") -> list[str]:
    spent: Counter[str] = Counter()
    for item in packed["items"]:
        spent[item["claim"]] += item["tokens"]
    spent["wrapper"] = packed["tokens"] - spent.total()
    spent["free"] = packed["budget"] - packed["tokens"]
    filled = {claim: round(_BAR_WIDTH * tokens / packed["budget"]) for claim, tokens in spent.items() if tokens > 0}
    bars = [f"{claim:9} {'█' * cells:·<{_BAR_WIDTH}} {spent[claim]:>6,}" for claim, cells in filled.items()]
    return [*bars, f"{packed['tokens']:,} of {packed['budget']:,} tokens"]
