import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import memctl
from memctl.base.errors import UsageError
from memctl.base.text import plural
from memctl.cli import output
from memctl.cli.compress_input import Envelope, read_envelope, read_text
from memctl.cli.options import ModelName, NoLlm

if TYPE_CHECKING:
    from memctl.compression import CompressReport


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def compress(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A JSON list, JSONL or a request body; - is stdin.")] = "-",
    budget: Annotated[int | None, _option("N", "Compress past N tokens. Default: the window less 24,000.")] = None,
    target: Annotated[int | None, _option("N", "Aim for N tokens. Default: half the budget.")] = None,
    ratio: Annotated[float | None, _option("R", "Aim for this share of the input instead.")] = None,
    need: Annotated[int, _option("N", "Leave room in the budget for N more tokens.")] = 0,
    keep_recent: Annotated[int, typer.Option(metavar="N", help="Keep the latest N tokens, where they fit.")] = 20_000,
    strategy: Annotated[str, typer.Option(metavar="NAME", help="sliding-window, selective or deletion.")] = "auto",
    summarizer: Annotated[str, typer.Option(metavar="NAME", help="smart, extractive or hybrid.")] = "auto",
    protect: Annotated[list[str] | None, _option("TOOL", "Keep this tool's calls and results. Repeatable.")] = None,
    pin: Annotated[list[int] | None, _option("N", "Keep message N: 0 is the first, -1 the last. Repeatable.")] = None,
    tasks: Annotated[Path | None, _option("FILE", "The open to-do list: one task a line, or JSON.")] = None,
    no_save: Annotated[bool, typer.Option("--no-save", help="Do not save what is cut to the workspace.")] = False,
    model: ModelName = None,
    no_llm: NoLlm = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan instead of the messages.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a report, with the messages under a key.")] = False,
) -> None:
    """Shorten a live list of OpenAI or Anthropic messages, and keep it valid.

    What is cut is saved first, so `search` and `show` bring it back. Within the budget, the input passes through.

    Example: memctl compress --budget 100000 < messages.json > shorter.json
    """
    envelope = _read(file)
    report = memctl.compress(
        envelope.value, budget, target=target, ratio=ratio, need=need, keep_recent=keep_recent, strategy=strategy,
        summarizer=summarizer, protect=protect or (), pin=pin or (), tasks=_read_tasks(tasks) if tasks else None,
        save=not no_save, model=model, no_llm=no_llm, dry_run=dry_run, workspace=context.obj,
    )  # fmt: skip
    if as_json or dry_run:
        output.show(report, as_json, lambda report: _plan(report, need))
    else:
        output.write(envelope.text if report["fits"] else envelope.around(report["messages"]))
        output.tell(_fit(report, need) if report["fits"] else _outcome(report))
    output.exit_if_partly_done(report["problems"])


def _read(file: str) -> Envelope:
    if file != "-":
        with Path(file).open("rb") as stream:
            return read_envelope(stream, file)
    if sys.stdin.isatty():
        raise UsageError("No messages were given.", fix="Name a file, or pipe them in: memctl compress < messages.json")
    return read_envelope(sys.stdin.buffer, "stdin")


def _read_tasks(path: Path) -> list[object]:
    from memctl.compression.tasks import read_task_list

    with path.open("rb") as stream:
        return read_task_list(read_text(stream, str(path)), str(path))


def _fit(report: "CompressReport", need: int) -> str:
    further = f" and a further {need:,}" if need else ""
    verdict = "fit" if report["fits"] else "do not fit"
    return f"{report['tokens_before']:,} tokens{further} {verdict} the budget of {report['budget']:,}."


def _method(report: "CompressReport") -> str:
    return f"{report['strategy']}, {report['summarizer'] or 'no'} summary"


def _outcome(report: "CompressReport") -> str:
    removed = sum(cut["action"] == "removed" for cut in report["cut"])
    return (
        f"{report['tokens_before']:,} → {report['tokens_after']:,} tokens (ratio {report['ratio']:.2f}; "
        f"{_method(report)}): {plural(removed, 'message')} removed, {len(report['cut']) - removed:,} shrunk, "
        f"{'all' if report['saved'] else 'none'} saved."
    )


def _plan(report: "CompressReport", need: int) -> str:
    lines = [_fit(report, need)]
    if not report["fits"]:
        lines.append(f"Would leave about {report['tokens_after']:,} ({_method(report)}):")
    for _, group in groupby(enumerate(report["cut"]), lambda pair: (pair[1]["position"] - pair[0], pair[1]["action"])):
        run = [cut for _, cut in group]
        span = "-".join(dict.fromkeys(str(cut["position"]) for cut in (run[0], run[-1])))
        noun = "message" if len(run) == 1 else "messages"
        lines.append(f"  {run[0]['action']:<8}{noun} {span} ({sum(cut['tokens'] for cut in run):,} tokens)")
    return "\n".join(lines)
