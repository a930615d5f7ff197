"""What an agent's own program sends in the user's turn. The prompt hook loads this, so it imports next to nothing."""

import re

# Our own hook's reason for refusing a call.
TURNED_BACK = "The user's memory (memctl) turned this call back, once. Take this into account, and then try again."
# These hold nothing to keep.
CLAUDE_CODE_NOISE = (
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "<session-start-hook>",
    "Caveat: The messages below",
    "This session is being continued from",
    "[Request interrupted by user",
    "Stop hook feedback:",
)
CODEX_NOISE = (
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<INSTRUCTIONS>",
    "<skill>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<subagent_notification>",
    "<user_action>",
    "<recommended_plugins>",
    "<goal_context>",
    "<codex_internal_context",
    "<hook_prompt",
    "Another language model started",
)
# What another agent or a timer sent is wrapped, and nothing follows the wrapper.
_WRAPPED = r"(?:[^\n<]{0,80}sent a message[^\n<]{0,40}:\n)?<([\w-]+[-_](?:message|task|notification)|heartbeat)[ >]"
_OPENING = (
    r"Operation stopped by hook:|[A-Z]\w+(?::\w+)? (?:hook (?:feedback|blocking error)|operation blocked by hook)"
    r"|Warning: (?:apply_patch was requested|The maximum number of)|Automation: [^\n]*\nAutomation ID:"
    r"|Base directory for this skill: "
)


def is_notice(prompt: str) -> bool:
    """Tell whether a prompt came from the agent's own program, a hook, a timer or another agent, and not a person."""
    return prompt.lstrip().startswith(CLAUDE_CODE_NOISE + CODEX_NOISE) or is_automatic(prompt)


def is_automatic(prompt: str) -> bool:
    """Tell whether a prompt is a message from a hook, a timer or another agent. Such a one is kept for search."""
    prompt = prompt.strip()
    if wrapped := re.match(_WRAPPED, prompt):
        return prompt.endswith(f"</{wrapped[1]}>") and not wrapped[1].startswith("user")
    return bool(re.match(_OPENING, prompt))
