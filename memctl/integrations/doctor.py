"""Every check: the workspace's own, then the model, the agents' hooks and the schedule."""

from functools import partial
from typing import TypedDict

from memctl.errors import MemctlError
from memctl.integrations.connect import connected_agents
from memctl.integrations.schedule import installed_line, schedule_problem
from memctl.jobs.doctor import Check, check, repair, workspace_checks
from memctl.jobs.store import Store
from memctl.llm import open_model
from memctl.workspace.runs import nightly_problem
from memctl.workspace.settings import config_path


class Diagnosis(TypedDict):
    ok: bool
    checks: list[Check]


def doctor(store: Store, *, fix: bool = False, model: str | None = None, no_llm: bool = False) -> Diagnosis:
    checks = [check("repair", partial(_repair, store))] if fix else []
    checks += workspace_checks(store)
    checks += [
        check("model", partial(_model, store, model, no_llm)),
        check("hooks", partial(_hooks, store)),
        check("schedule", partial(_schedule, store)),
    ]
    first_with: dict[str, str] = {}
    for one in (one for one in checks if not one["ok"]):
        if (first := first_with.setdefault(one["detail"], one["name"])) != one["name"]:
            one["detail"], one["fix"] = f"not checked, for the problem under `{first}`", None
    return {"ok": all(one["ok"] for one in checks), "checks": checks}


def _repair(store: Store) -> str:
    repair(store)
    return "would make the safe fixes" if store.dry_run else "made the safe fixes"


def _model(store: Store, name: str | None, no_llm: bool) -> str:
    if not (model := open_model(store.workspace, name, no_llm)):
        return "not tried" if no_llm else f"none is set in {config_path()}"
    model.check()
    return f"{model.name} answers"


def _hooks(store: Store) -> str:
    agents = connected_agents(store.workspace.root)
    _raise_any(*agents.values())
    return f"connected to {', '.join(agents)}" if agents else "no agent is connected"


def _schedule(store: Store) -> str:
    _raise_any(schedule_problem(store.workspace), nightly_problem(store.workspace, store.now()))
    return "nightly, in the crontab" if installed_line(store.workspace) else "not in the crontab"


def _raise_any(*problems: str | None) -> None:
    """Each is a sentence on the cause, then one on the fix."""
    for problem in filter(None, problems):
        cause, _, fix = problem.rpartition(". ")
        raise MemctlError(f"{cause}.", fix=fix)
