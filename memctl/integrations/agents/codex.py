"""Codex. It sends a command's output with no exit code, so that is judged by its text."""

from memctl.integrations.agents.base import CALL, PROMPT, RESULT, START, SUBAGENT, TURN_END, Agent


class _Codex(Agent):
    name, home_variable, home = "codex", "CODEX_HOME", ".codex"
    hooks_name, servers_name, servers_key = "hooks.json", "config.toml", "mcp_servers"
    events = (
        ("SessionStart", START),
        ("UserPromptSubmit", PROMPT),
        ("PreToolUse", CALL),
        ("PostToolUse", RESULT),
        ("SubagentStart", SUBAGENT),
        ("PreCompact", TURN_END),
        ("Stop", TURN_END),
    )
    needs_trust = True
    next_step = "Codex skips a new hook until you trust it: start codex and run /hooks."


AGENT = _Codex()
