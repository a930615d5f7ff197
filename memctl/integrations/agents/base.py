"""What the agents have in common. Most took Claude Code's events and replies, so those are the default."""

import os
import re

from memctl.cues import Act

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

Payload = dict[str, object]

# The kinds of event. At the end of a turn nothing is given, and the chat is stored.
START, SUBAGENT, PROMPT, CALL, RESULT = "start", "subagent", "prompt", "call", "result"
TURN_END = "turn end"
TIMEOUT_SECONDS = 15

_PATH_KEYS = ("file_path", "path", "absolute_path", "notebook_path", "dir_path")
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
_LONGEST_OUTPUT = 50_000  # Characters, from each end.


class HookEvent:
    """An agent's event, in the same terms for all."""

    def __init__(self, kind: str, payload: Payload) -> None:
        self.kind, self.payload = kind, payload
        self.chat, self.subagent = text_in(payload, "session_id"), text_in(payload, "agent_id")
        self.folder, self.transcript = text_in(payload, "cwd"), text_in(payload, "transcript_path")
        self.source = text_in(payload, "source")  # Of a start: "startup", "resume", "clear" or "compact".
        self.act = Act(text_in(payload, "prompt"))
        self.failed: bool | None = None
        self.takes_context = True

    @property
    def notes_name(self) -> str:
        """The file of local state that says what its chat, or its subagent, has been given."""
        return f"chats/{re.sub(r'[^A-Za-z0-9-]', '_', f'{self.chat[-100:]} {self.subagent[-100:]}'.strip())}.json"


class Agent:
    """An agent's settings, events and replies."""

    name = ""
    home_variable, home = "", ""  # Its folder, where that variable does not move it, below the user's home.
    hooks_name = servers_name = "settings.json"
    servers_key = "mcpServers"
    events: tuple[tuple[str, str], ...] = ()  # Its name for each, and the kind.
    in_background: tuple[str, ...] = ()  # The events whose hooks it need not wait for.
    needs_trust = False  # It runs a hook only once the user has approved it.
    next_step = "Start a new chat to use it."

    @property
    def folder(self) -> "Path":
        from pathlib import Path

        from memctl.workspace.settings import folder_in

        return folder_in(self.home_variable) or Path.home() / self.home

    @property
    def hooks_file(self) -> "Path":
        return self.folder / self.hooks_name

    @property
    def servers_file(self) -> "Path":
        return self.folder / self.servers_name

    @property
    def hooks_header(self) -> Payload:
        """What its file of hooks must have beside them."""
        return {}

    def hook_entry(self, event: str, command: str) -> Payload:
        """Write what stands under an event in the settings."""
        handler = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
        return {"hooks": [handler | ({"async": True} if event in self.in_background else {})]}

    def server_entry(self, command: list[str]) -> Payload:
        """Write the MCP server's settings."""
        return {"command": command[0], "args": command[1:]}

    def read(self, payload: Payload) -> HookEvent | None:
        """Translate an event. One that we do not know gives none."""
        if not (kind := dict(self.events).get(text_in(payload, "hook_event_name"))):
            return None
        event = HookEvent(kind, payload)
        if kind in (CALL, RESULT):
            tool, given = text_in(payload, "tool_name"), table_in(payload, "tool_input")
            command, paths = text_in(given, "command"), [text_in(given, key) for key in _PATH_KEYS]
            if "\n*** Begin Patch" in f"\n{command}":
                command, paths = "", re.findall(_PATCHED_FILE, command)
            output, event.failed = self.result_of(payload) if kind == RESULT else ("", None)
            if len(output) > 2 * _LONGEST_OUTPUT:
                output = f"{output[:_LONGEST_OUTPUT]}\n{output[-_LONGEST_OUTPUT:]}"
            top = _repository_around(event.folder)
            event.act = Act(
                command.replace(f"{top}/", "") if top else command,
                tool=tool or "?",
                paths=tuple(_inside(top, event.folder, path) for path in paths if path),
                output=output if command or event.failed else "",  # What a file or a page says is no error.
            )
        return event

    def result_of(self, payload: Payload) -> tuple[str, bool | None]:
        """Read a call's output, and whether the agent says that it failed."""
        if error := text_in(payload, "error"):
            return error, payload.get("is_interrupt") is not True
        response = table_in(payload, "tool_response")
        shown = f"{text_in(response, 'stdout')}\n{text_in(response, 'stderr')}"
        return (shown, False) if response else (text_in(payload, "tool_response"), None)

    def reply(self, event: HookEvent, context: str, notice: str) -> Payload:
        """Write the reply that gives context to the model, and perhaps a line to the user."""
        given = {"hookEventName": event.payload["hook_event_name"], "additionalContext": context}
        return {"hookSpecificOutput": given} | ({"systemMessage": notice} if notice else {})

    def refusal(self, event: HookEvent, reason: str, notice: str) -> Payload:
        """Write the reply that turns a call back."""
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}, "systemMessage": notice}


def text_in(payload: Payload, key: str) -> str:
    """Read a text field. Any other value, null included, counts as absent."""
    return value if isinstance(value := payload.get(key), str) else ""


def table_in(payload: Payload, key: str) -> Payload:
    """Read a field that holds an object."""
    return value if isinstance(value := payload.get(key), dict) else {}


def _repository_around(folder: str) -> str:
    """Find the top of the working tree or, if there is none, take the folder itself."""
    top = folder
    while not os.path.lexists(f"{top}/.git"):
        top, below = os.path.dirname(top), top  # noqa: PTH120  pathlib would add a sixth to the hook's time.
        if top == below:
            return folder
    return top


def _inside(top: str, folder: str, path: str) -> str:
    """Write a path from the top of the working tree, if it is inside it."""
    return os.path.normpath(os.path.join(folder, path)).removeprefix(f"{top}{os.sep}")  # noqa: PTH118
