"""The public Python API. Each function is the command of its name, and returns what `--json` prints."""

from typing import TYPE_CHECKING

from memctl.workspace.layout import Location

if TYPE_CHECKING:
    from memctl.jobs.init import InitReport


def init(
    *,
    model: str | None = None,
    model_command: str | None = None,
    clone: str | None = None,
    dry_run: bool = False,
    workspace: Location = None,
) -> "InitReport":
    from memctl.jobs.init import init
    from memctl.llm import set_up_model

    chosen = set_up_model(model, model_command, dry_run)["model"] if model or model_command else None
    report = init(workspace, dry_run=dry_run)
    report["model"] = chosen
    return report
