"""memctl connect, and the help of memctl hook"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.cli import output
from memctl.cli.options import DryRun, JsonFlag
from memctl.integrations.agents import AGENTS, agent_named
from memctl.workspace.layout import Workspace

if TYPE_CHECKING:
    from memctl.integrations.connect import Connection

AgentName = StrEnum("AgentName", AGENTS)  # type: ignore[misc]


def connect(
    context: typer.Context,
    agent: Annotated[AgentName, typer.Argument(case_sensitive=False)],
    remove: Annotated[bool, typer.Option("--remove", help="Take the hooks and the server out again.")] = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Give an agent this memory: add memctl's hooks and MCP server to its settings.

    From then on its chats start with a briefing, get a line or two when a prompt or a tool call needs one,
    and are stored turn by turn.

    \b
    memctl connect claude --dry-run
    """
    from memctl.integrations import connect as agents

    if remove:
        report = agents.disconnect(agent.value, dry_run=dry_run)
    else:
        report = agents.connect(agent.value, Workspace.open(context.obj).root, dry_run=dry_run)
    output.show(report, as_json, lambda report: _wording(report, dry_run))


def hook(
    context: typer.Context,
    agent: Annotated[AgentName | None, typer.Argument(help="Default: told by the event.")] = None,
) -> None:
    """What a connected agent runs: its event on stdin, context for the chat on stdout. Always exits 0.

    \b
    echo '{"hook_event_name": "UserPromptSubmit", "prompt": "the deploy window"}' | memctl hook
    """
    from memctl.integrations.hook import main

    main(context.obj, agent)


def _wording(report: "Connection", dry_run: bool) -> str:
    if not report["files"]:
        return f"{report['agent']} is {'already' if report['hook'] else 'not'} connected."
    lines = [f"{'Would change' if dry_run else 'Changed'} {' and '.join(report['files'])}:"]
    if not report["hook"]:
        return f"{lines[0]}\n  memctl's hooks and MCP server taken out"
    lines.append(f"  hooks on {', '.join(report['events'])}: {report['hook']}")
    if report["mcp"]:
        lines.append(f"  MCP server: {report['mcp']}")
    if not dry_run:
        lines.append(agent_named(report["agent"]).next_step)
    return "\n".join(lines)
