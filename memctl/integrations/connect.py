"""Our hooks and MCP server in an agent's settings."""

import logging
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict

from memctl.base.errors import MemctlError
from memctl.integrations.agent_settings import SettingsFile
from memctl.integrations.agents import AGENTS, agent_named
from memctl.integrations.agents.base import Agent
from memctl.integrations.background import storing_problem
from memctl.integrations.program import memctl_command, missing_part, workspace_in
from memctl.workspace.layout import Workspace

log = logging.getLogger(__name__)

SERVER = "memctl"


class Connection(TypedDict):
    agent: str
    files: list[str]
    events: list[str]
    hook: str | None
    mcp: str | None


def connect(name: str, root: Path, *, dry_run: bool = False) -> Connection:
    """Add the hooks and the MCP server to an agent's settings."""
    server = memctl_command(root, "mcp", "--project", ".") if find_spec("mcp") else None
    if not server:
        log.warning("The MCP server is left out. To have it, reinstall memctl with its `mcp` extra and connect again.")
    return _configure(name, shlex.join(memctl_command(root, "hook", name)), server, dry_run)


def disconnect(name: str, *, dry_run: bool = False) -> Connection:
    """Take the hooks and the MCP server out of an agent's settings."""
    return _configure(name, None, None, dry_run)


def connected_agents(root: Path) -> dict[str, str | None]:
    """Map each agent that has our hooks to what is wrong with them and its fix, or to None."""
    found: dict[str, str | None] = {}
    for name in AGENTS:
        agent = agent_named(name)
        try:
            settings = SettingsFile(agent.hooks_file)
            hooks = _our_hooks(settings, agent)
        except MemctlError:
            continue
        if not any(hooks.values()):
            continue
        problem = _problem(hooks, root)
        found[name] = (
            _switched_off(settings)
            or (problem and f"{problem} Mend it: memctl connect {name}")
            or (agent.needs_trust and _untrusted(settings, agent))
            or storing_problem(Workspace.open(root))
        )
    return found


def installed_agents(root: Path) -> dict[str, str]:
    """Find the agents on this machine, each with how it stands to this workspace."""
    found = {}
    for agent in map(agent_named, AGENTS):
        folders = {agent.hooks_file.parent, agent.servers_file.parent} - {Path.home()}
        if shutil.which(agent.name) or any(folder.is_dir() for folder in folders):
            try:
                found[agent.name] = _standing(agent, root)
            except MemctlError:  # Trying to connect it will tell what is wrong with its settings.
                found[agent.name] = "not connected"
    return found


def _standing(agent: Agent, root: Path) -> str:
    hooks = _our_hooks(SettingsFile(agent.hooks_file), agent)
    if not (commands := [command for found in hooks.values() for command in found]):
        return "not connected"
    if any(Path(workspace_in(command) or root) != root for command in commands):
        return "connected to another workspace"
    return "out of date" if _problem(hooks, root) else "connected"


def _switched_off(settings: SettingsFile) -> str | None:
    gemini = settings.value("hooksConfig")
    is_off = isinstance(gemini, dict) and gemini.get("enabled") is False
    key = "disableAllHooks" if settings.value("disableAllHooks") else "hooksConfig.enabled" if is_off else None
    return key and f"{settings.path} switches all hooks off. Take `{key}` out of it."


def _untrusted(settings: SettingsFile, agent: Agent) -> str | None:
    """Find a hook of ours that Codex has no approval for. It names each by its file, its event and its place."""
    states = SettingsFile(agent.servers_file).table("hooks").get("state", {})
    for event, _ in agent.events:
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
        for place, group in enumerate(_groups(settings, event)):
            ours = (number for number, handler in enumerate(group.get("hooks", [])) if _our_command(handler))
            for state in (states.get(f"{settings.path}:{name}:{place}:{number}", {}) for number in ours):
                if "trusted_hash" not in state or state.get("enabled") is False:
                    return f"Codex does not run the {event} hook until you trust it. Start codex and run /hooks"
    return None


def _problem(hooks: dict[str, list[list[str]]], root: Path) -> str | None:
    for event, commands in hooks.items():
        if not commands:
            return f"The {event} hook is missing."
        if missing := missing_part(commands[0]):
            return f"The hooks use {missing}, which is gone."
        if (used := workspace_in(commands[0])) and Path(used) != root:
            return f"The hooks use another workspace, {used}."
    return None


def _configure(name: str, hook: str | None, server: list[str] | None, dry_run: bool) -> Connection:
    agent = agent_named(name)
    # Every file is read before any is written, so a refusal changes nothing.
    files = {path: SettingsFile(path) for path in (agent.hooks_file, agent.servers_file)}
    _set_hooks(files[agent.hooks_file], agent, hook)
    _set_server(files[agent.servers_file], agent, server)
    changed = [file for file in files.values() if file.changed]
    if not dry_run:
        for file in changed:
            file.save()
        # Only a file of memctl's own has a header.
        if not hook and agent.hooks_header and files[agent.hooks_file].holds_only(agent.hooks_header):
            agent.hooks_file.unlink()
    return {
        "agent": name,
        "files": [str(file.path) for file in changed],
        "events": list(dict(agent.events)) if hook else [],
        "hook": hook,
        "mcp": shlex.join(server) if server else None,
    }


def _set_hooks(settings: SettingsFile, agent: Agent, command: str | None) -> None:
    for event, _ in agent.events:
        groups = _groups(settings, event)
        # A hook that is right already stays put, with the user's changes to it and Codex's trust in it.
        if _our_commands(groups) == ([shlex.split(command)] if command else []):
            continue
        groups = [rest for group in groups if (rest := _without_ours(group)) is not None]
        if command:
            groups.append(agent.hook_entry(event, command))
        settings.put("hooks", event, groups)
    if command:
        settings.set_defaults(agent.hooks_header)


def _set_server(settings: SettingsFile, agent: Agent, command: list[str] | None) -> None:
    old = settings.table(agent.servers_key).get(SERVER)
    new = command and {**(old if isinstance(old, dict) else {}), **agent.server_entry(command)}
    settings.put(agent.servers_key, SERVER, new)


def _groups(settings: SettingsFile, event: str) -> list[dict[str, Any]]:
    groups = settings.table("hooks").get(event, [])
    if isinstance(groups, list) and all(isinstance(g, dict) and isinstance(g.get("hooks", []), list) for g in groups):
        return groups
    raise settings.refusal(f"`hooks.{event}` is not a list of hooks")


def _handlers(group: dict[str, Any]) -> list[Any]:
    """List a group's handlers. Copilot has no groups, so there each is a handler itself."""
    return list(group.get("hooks", [group]))


def _our_hooks(settings: SettingsFile, agent: Agent) -> dict[str, list[list[str]]]:
    return {event: _our_commands(_groups(settings, event)) for event, _ in agent.events}


def _our_commands(groups: list[dict[str, Any]]) -> list[list[str]]:
    return [words for group in groups for handler in _handlers(group) if (words := _our_command(handler))]


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    if not _our_commands([group]):
        return group
    others = [handler for handler in _handlers(group) if not _our_command(handler)]
    return {**group, "hooks": others} if others else None


def _our_command(handler: Any) -> list[str] | None:
    try:
        words = shlex.split(str(handler.get("command") or handler["bash"]).removesuffix(" || true"))
    except (AttributeError, KeyError, ValueError):
        return None
    program = words[3:] if words[1:3] == ["-P", "-m"] else words
    return words if program and Path(program[0]).stem == "memctl" and "hook" in program[-2:] else None
