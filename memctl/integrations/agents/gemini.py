"""Gemini CLI. It has no event for a subagent's start or after a compaction, and takes no context before a call."""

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


class _Gemini(Agent):
    name, home_variable, home = "gemini", "GEMINI_CLI_HOME", ""
    hooks_name = servers_name = ".gemini/settings.json"
    events = (
        ("SessionStart", START),
        ("BeforeAgent", PROMPT),
        ("BeforeTool", CALL),
        ("AfterTool", RESULT),
        ("AfterAgent", TURN_END),
    )

    def hook_entry(self, event: str, command: str) -> Payload:
        return {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000}]}

    def read(self, payload: Payload) -> HookEvent | None:
        event = super().read(payload)
        if event and event.kind == CALL and event.act.tool == "invoke_agent":
            event.kind, event.subagent = SUBAGENT, text_in(payload, "timestamp")
        elif event and event.kind in (CALL, RESULT):
            # It also drops the context for a call that a tool itself has refused.
            event.takes_context = event.kind == RESULT and not table_in(payload, "tool_response").get("error")
        return event

    def result_of(self, payload: Payload) -> tuple[str, bool | None]:
        shown = text_in(table_in(payload, "tool_response"), "llmContent")
        return shown, "\nExit Code: " in shown and "command" in table_in(payload, "tool_input")

    def reply(self, event: HookEvent, context: str, notice: str) -> Payload:
        if event.kind != SUBAGENT:
            return super().reply(event, context, notice)
        call = table_in(event.payload, "tool_input")
        briefed = call | {"prompt": f"{text_in(call, 'prompt')}\n\n{context}"}
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": briefed}}

    def refusal(self, event: HookEvent, reason: str, notice: str) -> Payload:
        return {"decision": "deny", "reason": reason, "systemMessage": notice}


AGENT = _Gemini()
