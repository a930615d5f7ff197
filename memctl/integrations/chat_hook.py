"""One event of one chat: asking what it is given, noting that, and storing what the chat has said."""

import json
import logging
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple, cast

from memctl.base.deadline import within
from memctl.cues import Act
from memctl.formats.notices import is_notice
from memctl.integrations import chats
from memctl.integrations.agents.base import CALL, PROMPT, RESULT, START, SUBAGENT, TURN_END, Agent, HookEvent
from memctl.integrations.background import store_cut_short, store_in_background, storing_problem
from memctl.language.prose import stands_alone
from memctl.packing.moments import Moment, MomentKind, Response, answer
from memctl.packing.options import Pack
from memctl.projects import Projects
from memctl.records.ids import CONVERSATION, make_id
from memctl.records.times import now, stamp
from memctl.store import Store
from memctl.workspace.activity import Given, note_given
from memctl.workspace.layout import Workspace
from memctl.workspace.settings import load_user_config

NOTICE_BYTES = 900
TIMEOUT_SECONDS = 4.0

_TURNED_BACK = "The user's memory (memctl) turned this call back, once. Take this into account, and then try again.\n"


class _Reply(NamedTuple):
    context: str = ""  # For the agent.
    notice: str = ""  # For the user, in agents that can show it.
    turns_back: bool = False


def handle(location: str | None, agent: Agent, event: HookEvent) -> None:
    """Give a chat what the event calls for, and store what it has said."""
    logging.getLogger("memctl").handlers = [logging.NullHandler()]
    workspace = Workspace.open(location)
    with _one_at_a_time(workspace, event):
        hook = _Hook(workspace, agent, event)
        reply = hook.reply()
        hook.save()
    if reply.context:
        write = agent.refusal if reply.turns_back else agent.reply
        print(json.dumps(write(event, reply.context, reply.notice)), flush=True)
    if event.kind == START or hook.gave_up:  # An index that was being rebuilt is finished there too.
        store_in_background(workspace)
    elif event.kind == TURN_END and hook.notes.transcript:
        store_in_background(workspace, hook.notes.transcript, timeout=TIMEOUT_SECONDS)
    if hook.gave_up and load_user_config().semantic:
        os._exit(0)  # The embedding model's runtime aborts the process if Python exits while it is at work.


def _one_at_a_time(workspace: Workspace, event: HookEvent) -> AbstractContextManager[object]:
    """Calls that are made side by side take turns, or each would be given the same line."""
    if event.kind not in (CALL, RESULT):
        return nullcontext()
    from filelock import FileLock

    return FileLock(workspace.local("calls.lock"), timeout=2 * TIMEOUT_SECONDS)


class _Hook:
    """One event of one chat, or of one of its subagents."""

    def __init__(self, workspace: Workspace, agent: Agent, event: HookEvent) -> None:
        self._workspace, self._event, self._is_gemini = workspace, event, agent.name == "gemini"
        self._agent = agent.name
        # This is the id that the chat gets when it is imported. With no session id, each event is a chat of its own.
        self._conversation = make_id(CONVERSATION, event.chat or os.urandom(8).hex())
        self.notes = chats.load_notes(workspace, event.notes_name)
        self._before = replace(self.notes)
        self.gave_up = False  # On a pack, whose thread is still running.

    def reply(self) -> _Reply:
        """Work out the reply, and bring the chat's notes up to date."""
        event, notes = self._event, self.notes
        if event.folder and event.folder not in notes.folders:
            notes.folders = [*notes.folders, event.folder]
        # On resuming, Gemini names the wrong file.
        if not event.subagent and not (event.kind == START and self._is_gemini and notes.transcript):
            notes.transcript = event.transcript or notes.transcript
        if event.kind in (PROMPT, TURN_END) and event.chat and not event.subagent:
            chats.mark_turn(self._workspace, event.notes_name, is_open=event.kind == PROMPT)
        if event.kind == START:
            if event.source not in ("compact", "resume"):
                store_cut_short(self._workspace, event.folder, timeout=TIMEOUT_SECONDS)
            return self._start(event.source)
        if event.kind == PROMPT:
            return self._prompt()
        return _Reply() if event.kind == TURN_END else self._give(event.kind, event.act)

    def save(self) -> None:
        """Write the notes if they changed. A hook in the background must not undo what a later one has noted."""
        if self._event.chat and (self.notes != self._before or self._event.kind == PROMPT):
            chats.save_notes(self._workspace, self._event.notes_name, self.notes)

    def _start(self, source: str) -> _Reply:
        notes = self.notes
        # Gemini drops what hooks added when it resumes a chat.
        if source in ("compact", "clear") or (source == "resume" and self._is_gemini):
            notes.given, notes.spent_cues, notes.tool_tokens = [], {}, 0
        if source == "clear":
            notes.turned_back = []
        if source == "resume" and self._is_gemini:
            chats.has_new_summary(notes)  # This briefing also serves for any compaction so far.
        notes.compacted = source == "compact" or (notes.compacted and source == "resume")
        notes.has_asked = source in ("compact", "resume")
        reply = _Reply() if notes.given and source == "resume" else self._brief(notes.has_asked)
        return reply._replace(context=reply.context + _problems(self._workspace))

    def _brief(self, continues: bool) -> _Reply:
        reply = self._give(START, Act(), continues=self._conversation if continues else None)
        self.notes.lacks_briefing = self.gave_up
        return reply

    def _prompt(self) -> _Reply:
        notes, prompt, briefing = self.notes, self._event.act.text, _Reply()
        # Gemini has no event after compacting a chat.
        if self._is_gemini and chats.has_new_summary(notes):
            briefing = self._start("compact")
        elif notes.lacks_briefing:
            briefing = self._brief(notes.has_asked)
        if "<" in prompt:  # Gemini puts our briefing in front of the prompt.
            from memctl.formats.noise import without_injected

            prompt = without_injected(prompt)
        if self.gave_up or not prompt.strip() or is_notice(prompt):
            return briefing
        notes.forget_cues_of_lines()
        recalled = self._give(PROMPT, Act(prompt))
        notes.has_asked = notes.has_asked or stands_alone(prompt)
        return _Reply(briefing.context + recalled.context, briefing.notice)

    def _give(self, kind: str, act: Act, continues: str | None = None) -> _Reply:
        """Ask what a moment gets, and note it as given."""
        try:
            project, found = within(TIMEOUT_SECONDS, lambda: self._ask(kind, act, continues))
        except TimeoutError:
            self.gave_up = True
            self._log(kind, None, Response())
            return _Reply()
        notes, folder, packed = self.notes, self._event.folder, found.pack
        if found.spent_cues:
            notes.spent_cues = notes.spent_cues | {folder: [*notes.spent_cues.get(folder, []), *found.spent_cues]}
        if not packed or not packed["items"]:
            return _Reply()
        notes.given = list(dict.fromkeys([*notes.given, *packed["keys"]]))
        self._log(kind, project, found)
        if found.turns_back:
            notes.turned_back = [*notes.turned_back, *(item["id"] for item in packed["items"])]
            reason = packed["text"].replace("\n", f"\n{_TURNED_BACK}", 1)
            return _Reply(reason, f"memctl turned a call back, once: {packed['items'][0]['text']}", True)
        notes.tool_tokens += packed["tokens"] if kind in (CALL, RESULT) else 0
        return _Reply(packed["text"], _describe(packed) if kind == START else "")

    def _ask(self, kind: str, act: Act, continues: str | None) -> tuple[str | None, Response]:
        event, notes = self._event, self.notes
        with Store.open(self._workspace.root) as store:
            # What a chat said itself is still in its context, until that is compacted.
            copied = store.index.read(lambda reader: reader.conversations_of(chats.first_ids(notes.transcript)))
            own = () if notes.compacted else (self._conversation, *copied)
            scope = replace(Projects(store).scope_at(event.folder), own_chats=own)
            moment = Moment(
                cast(MomentKind, kind),
                scope,
                act,
                agent=self._agent,
                continues=continues,
                is_first=not (notes.has_asked or event.subagent),
                failed=event.failed,
                takes_context=event.takes_context,
                given=notes.given,
                spent_cues=notes.spent_cues.get(event.folder, []),
                turned_back=notes.turned_back,
                tool_tokens=notes.tool_tokens,
            )
            return scope.project, answer(store, moment)

    def _log(self, kind: str, project: str | None, found: Response) -> None:
        given = Given(
            at=stamp(now()),
            conversation=self._conversation,
            project=project,
            kind="briefing" if kind in (START, SUBAGENT) else "prompt" if kind == PROMPT else "tool",
            tokens=found.pack["tokens"] if found.pack else 0,
            ids=[item["id"] for item in found.pack["items"]] if found.pack else [],
            cause=found.cause,
            subagent=self._event.subagent or None,
            timed_out=self.gave_up,
        )
        note_given(self._workspace, given)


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
