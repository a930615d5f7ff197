"""What a connected agent runs at each event.

Exit code 2 would block the agent, so whatever happens this returns, in good time and with no model call. Most events
are tool calls that bring nothing. Those end here, before anything more is loaded.
"""

import json
import os
import sqlite3
import sys

from memctl.cues import cues_of
from memctl.integrations.agents import sender_of
from memctl.integrations.agents.base import CALL, RESULT, HookEvent


def main(workspace: str | None, agent_name: str | None = None) -> None:
    """Handle the event on stdin, and print what the agent should be given."""
    if os.environ.get("MEMCTL_INTERNAL"):
        return
    try:
        payload = json.loads(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict) or not payload.keys() & {"hook_event_name", "sessionId"}:
        print("memctl hook: Stdin does not hold an agent's event. See: memctl hook --help", file=sys.stderr)
        return
    try:
        agent = sender_of(payload, agent_name)
        event = agent and agent.read(payload)
        if agent and event and (event.kind not in (CALL, RESULT) or _may_bring_something(workspace, event)):
            from memctl.integrations.chat_hook import handle

            handle(workspace, agent, event)
    except Exception as error:
        print(f"memctl hook: {getattr(error, 'with_fix', None) or repr(error)}", file=sys.stderr)


def _may_bring_something(workspace: str | None, event: HookEvent) -> bool:
    """Look for a cue that the chat has not spent, in the index as it is. The next prompt takes in any hand edit."""
    if not (root := workspace or os.environ.get("MEMCTL_WORKSPACE")):
        from memctl.workspace.layout import locate

        root = str(locate())
    local = f"{os.path.expanduser(root)}/.memctl"  # noqa: PTH111  pathlib would add a sixth to the hook's time.
    if not os.path.isfile(f"{local}/index.sqlite"):  # noqa: PTH113
        return False
    db = sqlite3.connect(f"{local}/index.sqlite", timeout=0.2)
    try:
        cues = cues_of(db, event.act)
    except sqlite3.Error:  # It is damaged, or another release's. The next prompt makes it anew.
        return False
    finally:
        db.close()
    return bool(cues) and not _spent_cues(local, event).issuperset(cue.name(event.kind) for cue in cues)


def _spent_cues(local: str, event: HookEvent) -> set[str]:
    """Read the part of the chat's notes that says which cues have no more to give in this folder."""
    try:
        with open(f"{local}/{event.notes_name}", "rb") as file:  # noqa: PTH123
            return set(json.load(file)["spent_cues"][event.folder])
    except (OSError, ValueError, LookupError, TypeError):
        return set()
