"""A chat of Claude Code's, as its hooks see it."""

import json
from functools import partial
from uuid import uuid4

import pytest

from memctl.integrations import chat_hook


class HookedChat:
    """Each method sends an event, and gives the context that the hook adds."""

    def __init__(self, memctl, cwd="/srv/kiln", session=None, agent=(), **common):
        self.memctl = memctl
        self.common, self.agent = {"session_id": session or str(uuid4()), "cwd": str(cwd), **common}, agent

    def send(self, name, **fields):
        result = self.memctl("hook", *self.agent, stdin=json.dumps({"hook_event_name": name, **self.common, **fields}))
        assert (result.code, result.err) == (0, "")
        return result.json if result.out else {}

    def context(self, name, **fields):
        return self.send(name, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, source="startup"):
        return self.context("SessionStart", source=source)

    def ask(self, prompt):
        return self.context("UserPromptSubmit", prompt=prompt)

    def before(self, command, **fields):
        """Give the whole reply, since it may be a refusal."""
        return self.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)

    def run(self, command, output="", **fields):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, **fields}
        early = self.context("PreToolUse", **call)
        return early + self.context("PostToolUse", tool_response={"stdout": output, "stderr": ""}, **call)

    def fail(self, command, error):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.context("PostToolUseFailure", error=f"Exit code 1\n{error}", **call)

    def read(self, path):
        given = {"file_path": f"{self.common['cwd']}/{path}"}
        return self.context("PostToolUse", tool_name="Read", tool_input=given, tool_response={"type": "text"})


@pytest.fixture
def chat(memctl, monkeypatch):
    """Makes chats whose hooks start nothing in the background, and do not run out of time on a busy machine."""
    monkeypatch.setattr(chat_hook, "store_in_background", lambda *_, **__: None)
    monkeypatch.setattr(chat_hook, "TIMEOUT_SECONDS", 60)
    return partial(HookedChat, memctl)
