"""The agents that can be connected. Each has a module here, with where its settings are and how its hooks talk.

A tool's hook loads this package, so its modules import next to nothing until a connection is made or checked.
"""

from importlib import import_module

from memctl.integrations.agents.base import Agent, Payload, text_in

AGENTS = ("claude", "codex", "gemini", "copilot")


def agent_named(name: str) -> Agent:
    """Load an agent's module."""
    agent: Agent = import_module(f"{__name__}.{name}").AGENT
    return agent


def sender_of(payload: Payload, named: str | None) -> Agent | None:
    """Tell which agent sent an event. Cursor and Copilot also run the hooks that were set up for Claude Code.

    Cursor gets none: its hooks have not been tried, and it is served through MCP.
    """
    if "cursor_version" in payload or "conversation_id" in payload:
        return None
    if named not in (None, "claude"):
        return agent_named(named) if named in AGENTS else None
    event = text_in(payload, "hook_event_name")
    if not named and event.startswith(("Before", "After")):
        return agent_named("gemini")
    if "timestamp" in payload:  # Only these two send one, and only Copilot says that a chat is "new".
        is_gemini = not named and event == "SessionStart" and payload.get("source") != "new"
        return agent_named("gemini" if is_gemini else "copilot")
    return agent_named("claude")  # Codex's events are among Claude Code's.
