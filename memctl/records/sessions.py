"""An agent's own id for a chat, and the command that resumes it."""

import re

from memctl.records.ids import CONVERSATION, make_id
from memctl.records.types import Message

_RESUME = {
    "claude-code": "claude --resume",
    "codex": "codex resume",
    "copilot": "copilot --resume",
    "gemini": "gemini --resume",
    "opencode": "opencode --session",
}
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SHELL_WORD = r"\w[\w.-]*"


def conversation_of(session: str) -> str:
    """Make the id of the conversation that an agent's session is stored as."""
    return make_id(CONVERSATION, session)


def sessions_named_by(source: str) -> list[str]:
    """List the parts of a log's path that may be its session's id, as most agents name a log after that."""
    return [re.split(r"[/\\]", source)[-1].partition(".")[0], *re.findall(_UUID, source)]


def session_of(message: Message) -> str | None:
    """Find the id of a message's session."""
    names = [message.get("session", ""), *sessions_named_by(message.get("source", ""))]
    return next((name for name in names if conversation_of(name) == message["conversation"]), None)


def resume_command(message: Message) -> str | None:
    """Write the shell command that reopens a message's chat, if its agent has one."""
    program, session = _RESUME.get(message.get("agent", "")), session_of(message)
    return f"{program} {session}" if program and session and re.fullmatch(_SHELL_WORD, session, re.A) else None
