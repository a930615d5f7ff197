"""Copilot CLI. Its events do not say their names, and it has none that takes context after a compaction."""

import re

from memctl.integrations.agents.base import (
    CALL,
    PROMPT,
    RESULT,
    START,
    SUBAGENT,
    TIMEOUT_SECONDS,
    TURN_END,
    Agent,
    HookEvent,
    Payload,
    table_in,
    text_in,
)

# The key that tells each event from those after it.
_TELLING_KEYS = (
    ("tool_result", "postToolUse"),
    ("error", "postToolUseFailure"),
    ("tool_name", "preToolUse"),
    ("stop_reason", "agentStop"),
    ("prompt", "userPromptSubmitted"),
    ("source", "sessionStart"),
    ("agent_name", "subagentStart"),
)


class _Copilot(Agent):
    name, home_variable, home = "copilot", "COPILOT_HOME", ".copilot"
    hooks_name, servers_name = "hooks/memctl.json", "mcp-config.json"
    events = (
        ("sessionStart", START),
        ("userPromptSubmitted", PROMPT),
        ("preToolUse", CALL),
        ("postToolUse", RESULT),
        ("postToolUseFailure", RESULT),
        ("subagentStart", SUBAGENT),
        ("agentStop", TURN_END),
    )

    @property
    def hooks_header(self) -> Payload:
        return {"version": 1}

    def hook_entry(self, event: str, command: str) -> Payload:
        # A hook that fails before a call denies it, so a Python that has moved would stop the agent.
        return {"type": "command", "bash": f"{command} || true", "timeoutSec": TIMEOUT_SECONDS}

    def server_entry(self, command: list[str]) -> Payload:
        return {"type": "local", **super().server_entry(command), "tools": ["*"]}

    def read(self, payload: Payload) -> HookEvent | None:
        payload = _in_snake_case(payload)
        name = next((name for key, name in _TELLING_KEYS if key in payload), "")
        chat = payload.get("parent_agent_id") or payload.get("session_id")
        return super().read(
            {"tool_input": payload.get("tool_args"), **payload, "hook_event_name": name, "session_id": chat}
        )

    def result_of(self, payload: Payload) -> tuple[str, bool | None]:
        if error := text_in(payload, "error"):
            return error, True
        # A command's exit code is in this text.
        return text_in(_in_snake_case(table_in(payload, "tool_result")), "text_result_for_llm"), None

    def reply(self, event: HookEvent, context: str, notice: str) -> Payload:
        return {"additionalContext": context}

    def refusal(self, event: HookEvent, reason: str, notice: str) -> Payload:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}


def _in_snake_case(payload: Payload) -> Payload:
    """Rename the keys as they come when it runs Claude Code's hooks."""
    return {re.sub(r"(?=[A-Z])", "_", key).lower(): value for key, value in payload.items()}


AGENT = _Copilot()
