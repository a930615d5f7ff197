from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.text import plural
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, ModelName, NoLlm, open_memory, tell_if_no_model
from memctl.records.ids import short

if TYPE_CHECKING:
    from memctl.commands.compact import CompactReport


def compact_history(
    context: typer.Context,
    keep: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Rows to keep. Default: `history_rows` in memctl.toml.")
    ] = None,
    model: ModelName = None,
    no_llm: NoLlm = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Trim history.jsonl, and digest the weeks and months that left it.

    Every entry stays in the archive, searchable, and a pending one is still dreamed.

    Example: memctl compact-history --keep 200
    """
    with open_memory(context, dry_run=dry_run) as memory:
        tell_if_no_model(model, no_llm)
        report = memory.compact_history(keep, model=model, no_llm=no_llm)
    output.show(report, as_json, lambda report: _render(report, dry_run))
    output.exit_if_partly_done(report["problems"])


def _render(report: "CompactReport", dry_run: bool) -> str:
    if not report["trimmed"] and not report["digests"]:
        return output.idle(f"Nothing to compact: history.jsonl has {plural(report['kept'], 'row')}.")
    lines = [
        "  ".join(
            filter(None, [short(digest["id"]), digest["period"], plural(digest["entries"], "entry"), digest["project"]])
        )
        for digest in report["digests"]
    ]
    done = f"{plural(report['trimmed'], 'row')}, keeping {report['kept']:,}; {plural(len(lines), 'digest')}"
    return "\n".join([*lines, f"{'Would trim' if dry_run else 'Trimmed'} {done}."])
