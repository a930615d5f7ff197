from typing import TYPE_CHECKING, Annotated

import typer

from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag, ModelName, NoLlm, open_memory

if TYPE_CHECKING:
    from memctl.integrations.doctor import Diagnosis


def doctor(
    context: typer.Context,
    fix: Annotated[bool, typer.Option("--fix", help="First make the fixes that lose nothing.")] = False,
    model: ModelName = None,
    no_llm: NoLlm = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Check the files, cursors, index, git, model, hooks and schedule.

    Each problem comes with its fix, and makes the exit code 1. The model gets one tiny call.

    Example: memctl doctor --fix
    """
    with open_memory(context, dry_run=dry_run) as memory:
        diagnosis = memory.doctor(fix=fix, model=model, no_llm=no_llm)
    output.show(diagnosis, as_json, _render)
    if not diagnosis["ok"]:
        raise typer.Exit(1)


def _render(diagnosis: "Diagnosis") -> str:
    lines = []
    for check in diagnosis["checks"]:
        verdict = output.paint("ok     ", "green") if check["ok"] else output.paint("PROBLEM", "red")
        lines.append(f"{verdict}  {check['name']:8}  {check['detail']}")
        lines += [f"{'':19}{check['fix']}"] if check["fix"] else []
    return "\n".join(lines)
