"""Claude Code."""

from memctl.integrations.agents.base import CALL, PROMPT, RESULT, START, SUBAGENT, TURN_END, Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path


class _ClaudeCode(Agent):
    name, home_variable, home = "claude", "CLAUDE_CONFIG_DIR", ".claude"
    events = (
        ("SessionStart", START),
        ("UserPromptSubmit", PROMPT),
        ("PreToolUse", CALL),
        ("PostToolUse", RESULT),
        ("PostToolUseFailure", RESULT),
        ("SubagentStart", SUBAGENT),
        ("PreCompact", TURN_END),
        ("Stop", TURN_END),
        ("SessionEnd", TURN_END),  # It ends a background hook when it exits, so the last turn is stored here.
    )
    in_background = ("Stop",)

    @property
    def servers_file(self) -> "Path":
        from memctl.workspace.settings import folder_in

        return (folder_in(self.home_variable) or self.folder.parent) / ".claude.json"


AGENT = _ClaudeCode()
