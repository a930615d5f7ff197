"""Copilot CLI's sessions: the `events.jsonl` in each folder of `~/.copilot/session-state/`."""

import re
from collections.abc import Iterable, Iterator

from memctl.formats.chat import Chat, RawMessage, Source, ToolResult
from memctl.formats.content import call, describe, result
from memctl.formats.fields import Json, first, integer, items, mapping, mappings, sessions, string
from memctl.formats.subagents import final_reply, with_subagents
from memctl.formats.tools import WorkTracker

_EVENTS = ("session.start", "session.resume", "user.message", "assistant.message")
_FROM_HOOKS = re.compile(r'\s*Tool "[^"\n]+" \w+\. Additional guidance from \w+ hooks:')


def recognises(record: Json) -> bool:
    """Tell whether a record is one of a session's events."""
    return record.get("type") in _EVENTS and isinstance(record.get("data"), dict)


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield a chat for each session."""
    for header, events in sessions(records, lambda record: record.get("type") == "session.start"):
        session = _Session(mapping(header.get("data")), source)
        for event in events:
            session.add(event, mapping(event.get("data")))
        yield session.finish()


class _Session:
    """One session, while its events are read."""

    def __init__(self, header: Json, source: Source) -> None:
        self.chat = Chat(
            id=string(header.get("sessionId")), agent="copilot", started=source.time(header.get("startTime"))
        )
        self.chat.version = string(header.get("copilotVersion"))
        self._subagents: dict[str, list[RawMessage]] = {}  # The messages of each, by the call that started it.
        self._source, self._work = source, WorkTracker()
        self._folder = self._branch = ""
        self._starts: dict[str, int] = {}  # For each event, the number of messages before it.
        self._calls: set[str] = set()

    def add(self, event: Json, data: Json) -> None:
        kind, own_id = event.get("type"), string(event.get("id"))
        self._starts[own_id] = len(self.chat.messages)
        launch = string(data.get("parentToolCallId"))
        if kind == "subagent.completed":
            key = string(data.get("toolCallId"))
            self._work.job_ended(key, final_reply(self._subagents.get(key, [])))
        if event.get("agentId") and not launch:
            self._source.left_out = True
            return
        if kind == "system.notification" and (job := string(mapping(data.get("kind")).get("shellId"))):
            self._work.job_ended(job, exit_code=integer(data["kind"].get("exitCode")))
        elif kind in ("session.start", "session.resume", "session.context_changed"):
            self._move_to(mapping(data.get("context")) or data)
        elif kind == "session.title_changed":
            self.chat.title = string(data.get("title"))
        elif kind == "session.snapshot_rewind":
            self._rewind(data)
        messages = self._messages(kind, data)
        self._source.skipped += not messages
        for number, message in enumerate(messages):
            message.time, message.id, message.part = self._source.time(event.get("timestamp")), own_id, str(number)
            message.folder, message.branch = self._folder, self._branch
        (self._subagents.setdefault(launch, []) if launch else self.chat.messages).extend(self._work.describe(messages))

    def finish(self) -> Chat:
        for launch in reversed(self._subagents):  # The later may have been started by the earlier.
            self._subagents[launch] = with_subagents(self._subagents[launch], self._subagents)
        self.chat.messages = with_subagents(self.chat.messages, self._subagents)
        return self.chat

    def _move_to(self, context: Json) -> None:
        if folder := string(context.get("cwd")):
            self._folder, self._branch = folder, string(context.get("branch"))
            self.chat.worked_in(folder)

    def _rewind(self, data: Json) -> None:
        named = map(string, [data.get("upToEventId"), *items(data.get("eventIds"))])
        if starts := [self._starts[key] for key in named if key and key in self._starts]:
            for message in self.chat.messages[min(starts) :]:
                message.dropped = True

    def _messages(self, kind: object, data: Json) -> list[RawMessage]:
        if kind == "user.message":
            # `source` names a skill, a schedule, another agent or the like, where no person sent the message.
            is_typed = data.get("source") in (None, "", "user") and not data.get("isAutopilotContinuation")
            attached = [
                describe(item | {"name": item.get("displayName")}) for item in mappings(data.get("attachments"))
            ]
            return [RawMessage("user" if is_typed else "system", string(data.get("content")), media=attached)]
        if kind == "assistant.message":
            requests = [self._call(request) for request in mappings(data.get("toolRequests"))]
            return [RawMessage("assistant", string(data.get("content"))), *(call for made in requests for call in made)]
        if kind in ("tool.execution_start", "tool.user_requested"):
            return self._call(data)
        if kind == "tool.execution_complete":
            return [_result(data)]
        return [RawMessage("assistant", string(data.get("summary")))] if kind == "session.task_complete" else []

    def _call(self, request: Json) -> list[RawMessage]:
        """A call is logged when it is asked for, and again when it starts."""
        if (key := string(request.get("toolCallId"))) in self._calls:
            return []
        self._calls.add(key)
        return [call({"name": first(request, "name", "toolName"), "input": request.get("arguments"), "id": key})]


def _result(data: Json) -> RawMessage:
    """Make the message for a tool's result. A command has `success` whatever its exit code."""
    output = string(mapping(data.get("result")).get("content") or mapping(data.get("error")).get("message"))
    outcome = {"content": _FROM_HOOKS.split(output, maxsplit=1)[0], "is_error": data.get("success") is False}
    message = result(outcome | {"call_id": data.get("toolCallId")})
    if isinstance(message.tool, ToolResult):
        message.tool.exit_code = integer(mapping(data.get("shellExecution")).get("exitCode"))
    return message
