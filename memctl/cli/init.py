from typing import TYPE_CHECKING, Annotated

import typer

from memctl.api import Memory
from memctl.base.text import plural
from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag

if TYPE_CHECKING:
    from memctl.commands.init import InitReport

_NEXT = "\nNext: memctl consolidate PATH, or memctl consolidate --discover"


def init(
    context: typer.Context,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Save a litellm model name as your model.")] = None,
    model_command: Annotated[
        str | None, typer.Option(metavar="CMD", help="Instead, save a program to ask: claude, codex, gemini, llm, …")
    ] = None,
    clone: Annotated[str | None, typer.Option(metavar="REMOTE", help="Join the workspace at this git remote.")] = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Create a workspace, adopt the files already there, or join one.

    On a terminal it then offers each step of setting up: store your agents' logs, choose a model, connect, schedule.
    No file is overwritten, so it is safe in nanobot's folder, and safe to run again.

    Example: memctl -w ~/memory init --model ollama_chat/llama3.2
    """
    report = Memory.init(model=model, model_command=model_command, clone=clone, dry_run=dry_run, workspace=context.obj)
    is_guided = output.can_ask() and not (as_json or dry_run)
    output.show(report, as_json, lambda report: _render(report, dry_run) + ("" if is_guided else _NEXT))
    if is_guided:
        from memctl.cli.guided import guide

        guide(context)


def _render(report: "InitReport", dry_run: bool) -> str:
    lines = [f"Workspace: {report['workspace']}"]
    if report["created"]:
        lines.append(f"{'Would create' if dry_run else 'Created'} {', '.join(report['created'])}.")
    if report["facts"] or report["entries"]:
        found = f"{plural(report['facts'], 'fact')} and {plural(report['entries'], 'entry')}"
        lines.append(f"{'Would adopt' if dry_run else 'Adopted'} {found}.")
    if report["model"]:
        lines.append(f"Model: {report['model']}. Try it with `memctl doctor`.")
    return "\n".join(lines)
