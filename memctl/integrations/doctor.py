"""Every check: the workspace's own, then the model, the agents' hooks and the schedule."""

from functools import partial
from typing import TypedDict

from memctl.base.checks import Check, check
from memctl.base.errors import MemctlError
from memctl.base.text import plural
from memctl.commands.doctor import check_workspace
from memctl.integrations.connect import connected_agents
from memctl.integrations.schedule import installed_line, schedule_problem, scheduler_name
from memctl.llm import open_model
from memctl.records.times import local_minute
from memctl.store import Store
from memctl.workspace.activity import given_recently
from memctl.workspace.runs import nightly_problem
from memctl.workspace.settings import config_path

_RECENT_HOOKS = 20


class Diagnosis(TypedDict):
    ok: bool
    checks: list[Check]


def doctor(store: Store, *, fix: bool = False, model: str | None = None, no_llm: bool = False) -> Diagnosis:
    """Run every check. `fix` makes the safe repairs first."""
    checks = check_workspace(store, fix=fix)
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


def _model(store: Store, name: str | None, no_llm: bool) -> str:
    if not (model := open_model(store.workspace, name, no_llm)):
        return "not tried" if no_llm else f"none is set in {config_path()}"
    model.check()
    return f"{model.name} answers"


def _hooks(store: Store) -> str:
    agents = connected_agents(store.workspace.root)
    _raise_any(*agents.values(), _timeouts(store))
    return f"connected to {', '.join(agents)}" if agents else "no agent is connected"


def _timeouts(store: Store) -> str | None:
    recent = given_recently(store.workspace)[:_RECENT_HOOKS]
    if not (late := [given for given in recent if given.timed_out]):
        return None
    return (
        f"{len(late)} of the last {plural(len(recent), 'hook')} that had work to do ran out of time and gave nothing, "
        f"the latest at {local_minute(late[0].at)}. "
        "The machine was busy, or the index was being made anew; to see which chats: memctl log --given"
    )


def _schedule(store: Store) -> str:
    _raise_any(schedule_problem(store.workspace), nightly_problem(store.workspace, store.now()))
    return f"{'nightly,' if installed_line(store.workspace) else 'not'} in the {scheduler_name()}"


def _raise_any(*problems: str | None) -> None:
    """Each is a sentence on the cause, then one on the fix."""
    for problem in filter(None, problems):
        cause, _, fix = problem.rpartition(". ")
        raise MemctlError(f"{cause}.", fix=fix)
