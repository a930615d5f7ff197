"""What an agent runs at the start of a chat, before each prompt and after each turn.

Exit code 2 would block the user's prompt, so whatever happens this returns, in good time and with no model call.
"""

import json
import logging
import os
import sys
from dataclasses import replace
from typing import NamedTuple

from memctl.base.deadline import within
from memctl.base.errors import MemctlError
from memctl.integrations.background import store_in_background, storing_problem
from memctl.integrations.chats import has_new_summary, load_notes, save_notes
from memctl.packing import pack
from memctl.packing.options import Pack, PackOptions
from memctl.projects import Projects
from memctl.records.ids import CONVERSATION, make_id
from memctl.records.times import now, stamp
from memctl.store import Store
from memctl.workspace.activity import Given, note_given
from memctl.workspace.layout import Workspace
from memctl.workspace.settings import load_user_config

# The agents take 10,000 bytes. The rest is for a notice.
PACK_BYTES, NOTICE_BYTES = 9000, 900
TIMEOUT_SECONDS = 4.0

_START = "SessionStart"
_PROMPT = ("UserPromptSubmit", "BeforeAgent")
_TURN_END = ("Stop", "AfterAgent", "PreCompact", "SessionEnd")


def main(workspace: str | None) -> None:
    """Handle the event on stdin, and print what the agent should be given."""
    if os.environ.get("MEMCTL_INTERNAL"):
        return
    logging.getLogger("memctl").handlers = [logging.NullHandler()]
    try:
        event = _read_event()
        hook = _Hook(Workspace.open(workspace), event)
        reply = hook.handle()
        if reply.context:
            answer = {"hookEventName": event["hook_event_name"], "additionalContext": reply.context}
            shown = {"systemMessage": reply.notice} if reply.notice else {}
            print(json.dumps({"hookSpecificOutput": answer, **shown}), flush=True)
        if hook.gave_up and load_user_config().semantic:
            os._exit(0)  # The embedding model's runtime aborts the process if Python exits while it is at work.
    except MemctlError as error:
        print(f"memctl hook: {error.with_fix}", file=sys.stderr)
    except Exception as error:
        print(f"memctl hook: {error!r}", file=sys.stderr)


def _read_event() -> dict[str, str]:
    """Read the event's text fields. Those are all that we use, so any other, null included, counts as absent."""
    try:
        event = json.loads(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
    except ValueError:
        event = None
    if not isinstance(event, dict) or "hook_event_name" not in event:
        raise MemctlError("Stdin does not hold an agent's event.", fix="See: memctl hook --help")
    return {key: value for key, value in event.items() if isinstance(value, str)}


class _Reply(NamedTuple):
    context: str = ""  # For the agent.
    notice: str = ""  # For the user, in agents that can show it.


class _Hook:
    """One event of one chat."""

    def __init__(self, workspace: Workspace, event: dict[str, str]) -> None:
        self._workspace, self._event = workspace, event
        # This is the id that the chat gets when it is imported. With no session id, each event is a chat of its own.
        self._conversation = make_id(CONVERSATION, event.get("session_id") or os.urandom(8).hex())
        self._chat = load_notes(workspace, self._conversation)
        self.gave_up = False  # On a pack, whose thread is still running.

    def handle(self) -> _Reply:
        """Give the chat its context, and store what it has said."""
        workspace, chat, name = self._workspace, self._chat, self._event.get("hook_event_name")
        if name not in (_START, *_PROMPT, *_TURN_END):  # Cursor runs Claude Code's hooks, with events of its own.
            return _Reply()
        if (folder := self._event.get("cwd")) and folder not in chat.folders:
            chat.folders.append(folder)
        if not (name == _START and self._is_gemini() and chat.transcript):  # On resuming, it names the wrong file.
            chat.transcript = self._event.get("transcript_path") or chat.transcript
        reply = self._brief() if name == _START else self._before_prompt() if name in _PROMPT else _Reply()
        if self._event.get("session_id"):
            save_notes(workspace, self._conversation, chat)
        if name == _START:
            store_in_background(workspace)
        elif name in _TURN_END and chat.transcript:
            store_in_background(workspace, chat.transcript, timeout=TIMEOUT_SECONDS)
        return reply

    def _brief(self) -> _Reply:
        chat, source, settings = self._chat, self._event.get("source"), self._workspace.settings
        if source in ("compact", "clear"):
            chat.given, chat.compacted = [], source == "compact"
        elif source == "resume" and self._is_gemini():  # It drops what hooks added when it resumes a chat.
            chat.given = []
            has_new_summary(chat)  # This briefing also serves for any compaction so far.
        reply = _Reply()
        if not (chat.given and source == "resume"):
            reply = (
                self._give("", PackOptions(min(settings.briefing_budget, settings.pack_budget), max_bytes=PACK_BYTES))
                or reply
            )
        return reply._replace(context=reply.context + _problems(self._workspace))

    def _is_gemini(self) -> bool:
        return "timestamp" in self._event  # No other agent sends one.

    def _before_prompt(self) -> _Reply:
        """Recall what bears on the prompt. Gemini has no event after compacting a chat, so it is briefed again here."""
        if not (self._is_gemini() and has_new_summary(self._chat)):
            return self._recall()
        self._event["source"] = "compact"
        briefing, recalled = self._brief(), self._recall()
        return _Reply(briefing.context + recalled.context, briefing.notice or recalled.notice)

    def _recall(self) -> _Reply:
        prompt, budget = self._event.get("prompt", ""), self._workspace.settings.prompt_budget
        if "<" in prompt:  # Gemini puts our briefing in front of the prompt.
            from memctl.formats.noise import without_injected

            prompt = without_injected(prompt)
        if not prompt.strip():
            return _Reply()
        options = PackOptions(budget, max_bytes=PACK_BYTES, ids=True, exclude=self._chat.given, only_relevant=True)
        reply = self._give(prompt, options)
        if reply is None:  # The index is being rebuilt, which can finish in the background.
            store_in_background(self._workspace)
        return reply or _Reply()

    def _give(self, query: str, options: PackOptions) -> _Reply | None:
        """Make a pack and note it as given. None if it took too long."""
        if not options.budget:
            return _Reply()
        # What a chat said itself is still in its context, until that is compacted.
        own = None if self._chat.compacted else self._conversation

        def work() -> tuple[str | None, Pack]:
            with Store.open(self._workspace.root) as store:
                scope = Projects(store).scope_at(self._event.get("cwd", ""))
                return scope.project, pack(store, query, options, replace(scope, without_conversation=own))

        try:
            project, packed = within(TIMEOUT_SECONDS, work)
        except TimeoutError:
            self.gave_up = True
            return None
        if not packed["items"]:
            return _Reply()
        self._chat.given = list(dict.fromkeys([*self._chat.given, *packed["keys"]]))
        given = Given(
            at=stamp(now()),
            conversation=self._conversation,
            project=project,
            kind="prompt" if query else "briefing",
            tokens=packed["tokens"],
            ids=[item["id"] for item in packed["items"]],
        )
        note_given(self._workspace, given)
        return _Reply(packed["text"], _describe(packed))


def _describe(packed: Pack) -> str:
    """Say in one line how much a pack holds, and from when."""
    days = sorted({item["day"] for item in packed["items"] if item["day"]})
    when = f" from {' to '.join(dict.fromkeys([days[0], days[-1]]))}" if days else ""
    return f"memctl added about {packed['tokens']:,} tokens of memory{when}."


def _problems(workspace: Workspace) -> str:
    """Ask the agent to pass on what has gone wrong with the nightly run or with storing."""
    from memctl.workspace.documents import reading_problem
    from memctl.workspace.runs import nightly_problem

    found = (reading_problem(workspace), nightly_problem(workspace, now()), storing_problem(workspace))
    problems = " ".join(filter(None, found))
    notice = f"Tell the user once that memctl, their memory tool, needs attention. {problems}\n" if problems else ""
    return notice.encode()[:NOTICE_BYTES].decode(errors="ignore")
