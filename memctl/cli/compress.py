import json
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

import memctl
from memctl.base.errors import MemctlError, UsageError
from memctl.base.text import plural
from memctl.cli import output
from memctl.cli.options import ModelName, NoLlm

if TYPE_CHECKING:
    from memctl.compression import CompressReport

MOST_BYTES = 256 * 2**20
_FIX = "Give a JSON list of messages, one message a line, or a request body with `messages` or `input`."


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


def _read(file: str) -> "Envelope":
    if file != "-":
        with Path(file).open("rb") as stream:
            return _read_envelope(stream, file)
    if sys.stdin.isatty():
        raise UsageError("No messages were given.", fix="Name a file, or pipe them in: memctl compress < messages.json")
    return _read_envelope(sys.stdin.buffer, "stdin")


def _read_tasks(path: Path) -> list[object]:
    from memctl.compression.tasks import read_task_list

    with path.open("rb") as stream:
        return read_task_list(_read_text(stream, str(path)), str(path))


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


@dataclass(frozen=True)
class Envelope:
    """The input, as text and as parsed, so that the shorter list can leave in the shape that it came in."""

    text: str
    value: Any  # A list of messages, or a request body.
    is_lines: bool = False

    def around(self, messages: list[dict[str, Any]]) -> str:
        """Write other messages in the same shape."""
        if self.is_lines:
            text = "\n".join(json.dumps(message, ensure_ascii=False) for message in messages)
        else:
            key = "messages" if "messages" in self.value else "input"
            value = self.value | {key: messages} if isinstance(self.value, dict) else messages
            text = json.dumps(value, ensure_ascii=False, indent=2 if "\n" in self.text.strip() else None)
        return text + "\n"


def _read_envelope(stream: IO[bytes], name: str) -> Envelope:
    """Read a JSON list, JSON Lines or a request body. `name` is for errors."""
    text = _read_text(stream, name)
    if not text.strip():
        raise MemctlError(f"{name} is empty.", fix=_FIX)
    lines = text.split("\n")
    first = next(line.strip() for line in lines if line.strip())
    if first.startswith("{") and first.endswith("}") and first != text.strip():
        values = [_parse(line, name, number) for number, line in enumerate(lines) if line.strip()]
        return Envelope(text, values, is_lines=True)
    value = _parse(text, name, 0)
    if isinstance(value, dict) and "role" in value:
        return Envelope(text, [value], is_lines=True)
    return Envelope(text, value)


def _read_text(stream: IO[bytes], name: str) -> str:
    """Read and decode a stream, up to the limit on its size."""
    data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise MemctlError(f"{name} is larger than the limit of {MOST_BYTES >> 20} MB.", fix="Compress it in parts.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise MemctlError(f"{name} is not UTF-8 text (byte {error.start:,}).", fix="Save it as UTF-8.") from None


def _parse(text: str, name: str, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MemctlError(f"{name}, line {lines_before + error.lineno}: not JSON ({error.msg}).", fix=_FIX) from None
    except (RecursionError, ValueError):
        raise MemctlError(f"{name} is nested too deeply, or has a number of thousands of digits.", fix=_FIX) from None
