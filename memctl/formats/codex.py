"""Codex CLI's rollouts, with or without envelopes. Events only repeat the messages, so none is read as speech.

Most models call their tools from JavaScript. What such a script ran and changed is logged only as events.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from urllib.parse import unquote

from memctl.formats.chat import Chat, RawMessage, Source, ToolResult
from memctl.formats.content import call, exchange, is_call, is_result, split_content
from memctl.formats.fields import Json, first, integer, mapping, mappings, parsed, string
from memctl.formats.notices import CODEX_NOISE
from memctl.formats.prompts import store_typed
from memctl.formats.subagents import final_reply, read_subagent, with_subagents
from memctl.formats.tools import WorkTracker

_IMAGE_FRAME = re.compile(r"</?image(?: [^<>]*)?>")
_IDE_REQUEST = re.compile(r"^## My request[^\n:]*:?", re.M)
_FOLDER = re.compile(r"(?:<cwd>|Current working directory: )([^<\n]+)")
_OWN_COMMAND = re.compile(r"<user_shell_command>\s*<command>(.*?)</command>\s*<result>(.*)</result>", re.S)
_ANSWERS = re.compile(r"<(send_user_message_question_reply)>(.*?)</\1>", re.S)
_CALLS_UNLOGGED_TOOL = re.compile(r"\btools\.(?!exec_command|write_stdin|apply_patch|mcp_)")
_REPORT = re.compile(r"Message Type: FINAL_ANSWER\n(?:.+\n)*?Payload:\n")


def recognises(record: Json) -> bool:
    """Tell whether a record is from a rollout of any release."""
    has_envelope = record.get("type") in ("session_meta", "response_item") and "payload" in record
    return (
        has_envelope
        or record.get("record_type") == "state"
        or _is_old_header(record)
        or record.keys() >= {"session", "items"}
    )


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield a chat for each session. That of a subagent is empty, unless it is read for its parent."""
    session = _Session({}, source)
    for record in _unwrapped(records):
        payload, chat = mapping(record.get("payload")) or record, session.chat
        if record.get("type") != "session_meta" and not _is_old_header(record):
            if source.is_subagent or not session.is_subagent:
                session.add(record, payload)
        elif chat.id and (not chat.messages or payload.get("id") in (chat.id, *chat.copied_from)):
            # A fork starts with a copy of its parent, header and all.
            chat.copied_from += [string(payload.get("id")), string(payload.get("forked_from_id"))]
        else:
            yield session.finish()
            session = _Session(payload, source)
    yield session.finish()


class _Session:
    """One session, while its records are read."""

    def __init__(self, header: Json, source: Source) -> None:
        git = mapping(header.get("git"))
        self.chat = Chat(id=string(header.get("id")), started=source.time(header.get("timestamp")), agent="codex")
        self.chat.version = string(header.get("cli_version"))
        self.chat.remote = string(git.get("repository_url"))
        self.chat.copied_from.append(string(header.get("forked_from_id")))
        self.chat.is_scripted = header.get("source") == "exec"
        self.is_subagent = not mapping(header.get("source")).keys().isdisjoint(("subagent", "internal"))
        source.left_out |= self.is_subagent
        self._source, self._work = source, WorkTracker()
        self._folder, self._branch = "", string(git.get("branch"))
        self._undone: list[RawMessage] = []
        self._calls: dict[str, RawMessage] = {}
        self._subagents: dict[str, str] = {}  # The thread of each, by the call that started it.
        self._scripts: set[str] = set()  # The calls of scripts of which the events tell all.
        self._has_events = False
        self._move_to(header.get("cwd"))

    def add(self, record: Json, payload: Json) -> None:
        if record.get("type") == "turn_context":
            self._move_to(payload.get("cwd"))
        elif payload.get("type") == "thread_rolled_back":
            self._roll_back(payload.get("num_turns"))
        elif payload.get("type") == "thread_name_updated":
            self.chat.title = string(payload.get("thread_name"))
        is_item = payload is record or record.get("type") == "response_item"
        if mapping(record.get("metadata")).get("compaction_output") is True:
            messages = self._messages(payload, record.get("timestamp"))
            for summary in messages:
                summary.dropped = True
        elif payload.get("type") == "item_completed":
            messages = self._completed(mapping(payload.get("item")), self._source.time(record.get("timestamp")))
        else:
            messages = self._messages(payload, record.get("timestamp")) if is_item else []
        self._source.skipped += not messages
        self.chat.unread_calls += is_item and not messages and "call_id" in payload
        for message in messages:
            message.folder, message.branch = self._folder, self._branch
        place = len(self.chat.messages)
        # A slow command may end after the reply that closed its turn.
        while not is_item and messages and place and self.chat.messages[place - 1].role == "assistant":
            place -= 1
        self.chat.messages[place:place] = self._work.describe(messages)

    def finish(self) -> Chat:
        for message in self.chat.messages if self._has_events else []:
            message.dropped |= message.call in self._scripts
        work = {call: self._subagent(thread) for call, thread in self._subagents.items()}
        for key, messages in work.items():
            if report := final_reply(messages):
                self._work.job_ended(key, report)
        # Undone messages come last, since the others' ids count the repeats of their texts without them.
        self.chat.messages = with_subagents(self.chat.messages, work) + self._undone
        return self.chat

    def _subagent(self, thread: str) -> list[RawMessage]:
        """Read a subagent's rollout, which is filed under the day on which it began."""
        if not (log := self._source.on_disk) or not re.fullmatch(r"[\w-]+", thread):
            return []
        name, top = f"rollout-*{thread}.jsonl", log.parent
        if not (path := next(top.glob(name), None)) and log.parts[-5:-4] == ("sessions",):
            top = log.parents[3]
            path = next(top.glob(f"*/*/*/{name}"), None)
        return read_subagent(path, top, self._source, read) if path else []

    def _completed(self, item: Json, time: datetime | None) -> list[RawMessage]:
        """Make a call and its result of the event for one that a script made."""
        kind, key, status = item.get("type"), string(item.get("id")), item.get("status")
        exit_code, output = integer(item.get("exit_code")), string(item.get("aggregated_output"))
        exit_code = None if exit_code == -1 else exit_code  # Codex ended while the command ran.
        if kind == "SubAgentActivity" and item.get("kind") == "started":
            self._subagents[key] = string(item.get("agent_thread_id"))
        if key in self._calls:
            if kind == "CommandExecution":
                self._work.job_ended(key, output, exit_code)
            return []
        if kind == "CommandExecution" and item.get("source") not in ("user_shell", "unified_exec_interaction"):
            folder = re.sub(r"\A/(?=[A-Za-z]:)", "", unquote(string(item.get("cwd")).removeprefix("file://")))
            name, arguments = "shell", {"command": item.get("command"), "workdir": folder}
        elif kind == "FileChange":
            changes = mapping(item.get("changes"))
            moved = [change.get("move_path") for change in mappings(list(changes.values()))]
            name, arguments, output = "apply_patch", {"paths": [*changes, *moved]}, string(item.get("stderr"))
        elif kind == "McpToolCall":
            name, arguments = f"mcp__{item.get('server')}__{item.get('tool')}", mapping(item.get("arguments"))
            output = mapping(item.get("error")).get("message") or mapping(item.get("result")).get("content", "")
        else:
            return []
        self._has_events = True
        outcome = {"content": "exec command rejected by user" if status == "declined" else output}
        made = exchange(name, arguments, outcome, time, key, "")
        if isinstance(result := made[1].tool, ToolResult):
            if kind == "CommandExecution":
                result.exit_code, result.is_cut = exit_code, exit_code is None
            else:
                result.failed = status != "completed"
        return made

    def _move_to(self, folder: object) -> None:
        self._folder = string(folder) or self._folder
        self.chat.worked_in(folder)

    def _messages(self, item: Json, timestamp: object) -> list[RawMessage]:
        if is_call(item) or is_result(item):
            return [self._noted(one, item) for one in split_content("assistant", item, self._source.time(timestamp))]
        if item.get("type") == "agent_message":
            text = "".join(string(part.get("text")) for part in mappings(item.get("content")))
            if report := _REPORT.match(text):
                self._work.job_ended(string(item.get("author")), text[report.end() :])
        if item.get("type") == "local_shell_call":
            message = call({"name": "shell", "input": item.get("action"), "id": first(item, "call_id", "id")})
            message.time, message.id = self._source.time(timestamp), message.call
            return [message]
        if item.get("role") == "assistant":
            return split_content("assistant", item.get("content"), self._source.time(timestamp))
        return self._prompt(item, timestamp) if item.get("role") == "user" else []

    def _noted(self, message: RawMessage, item: Json) -> RawMessage:
        """Remember a direct call, and see what its result says of a script or a subagent."""
        if not isinstance(message.tool, ToolResult):
            self._calls[message.call] = message
            if message.name == "exec" and not _CALLS_UNLOGGED_TOOL.search(string(item.get("input"))):
                self._scripts.add(message.call)
        elif made := self._calls.get(message.call):
            if message.tool.output.startswith("Script failed"):
                message.tool.failed = True
                self._scripts.discard(message.call)
            elif made.name == "spawn_agent" and (thread := string(parsed(message.tool.output).get("agent_id"))):
                self._subagents[message.call] = thread
        return message

    def _prompt(self, item: Json, timestamp: object) -> list[RawMessage]:
        time = self._source.time(timestamp)
        messages = split_content("user", item.get("content"), time, typed=_typed)
        for message in messages:
            if message.role == "user" and _has_nothing_typed(item):
                message.disown()
            elif message.role == "user":
                store_typed(message, _ANSWERS.sub(_answers, message.text))
        for text in (string(part.get("text")) for part in mappings(item.get("content"))):
            if text.startswith("<environment_context>") and (folder := _FOLDER.search(text)):
                self._move_to(folder[1])
            elif ran := _OWN_COMMAND.match(text):
                messages += exchange("shell", {"command": ran[1]}, {"content": ran[2]}, time, f"! {timestamp}", "")
        return messages

    def _roll_back(self, count: object) -> None:
        messages, undone = self.chat.messages, []
        while messages and isinstance(count, int) and count > 0:
            undone.append(message := messages.pop())
            message.dropped = True
            # An answer in a dialog has an id, and starts no turn of Codex's.
            if (message.former_role or message.role) == "user" and not message.id:
                count -= 1
        self._undone += reversed(undone)


def _is_old_header(record: Json) -> bool:
    others = record.keys() - {"id", "timestamp"}
    is_known = not others or not others.isdisjoint(("instructions", "git"))
    return len(record) == len(others) + 2 and is_known and others.isdisjoint(("type", "role", "messages"))


def _unwrapped(records: Iterable[Json]) -> Iterator[Json]:
    """The first releases wrote one document for a session."""
    for record in records:
        if record.keys() >= {"session", "items"}:
            yield {"type": "session_meta", "payload": record["session"]}
            yield from mappings(record["items"])
        else:
            yield record


def _has_nothing_typed(item: Json) -> bool:
    """Say whether a message lists the kinds of its parts, as newer releases do, and none is the user's."""
    kinds = mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    return (
        isinstance(kinds, list)
        and bool(kinds)
        and not any(string(kind).startswith(("user.", "unknown")) for kind in kinds)
    )


def _answers(reply: re.Match[str]) -> str:
    """Take the user's words out of a reply to the agent's questions, which repeats those."""
    listed = mappings(parsed(f'{{"listed": {reply[2]}}}').get("listed"))
    return "\n".join(string(one.get("answer")) for one in listed)


def _typed(text: str) -> str:
    text = text.strip()
    if text.startswith(CODEX_NOISE) or _IMAGE_FRAME.fullmatch(text):
        return ""
    return _IDE_REQUEST.split(text, maxsplit=1)[-1] if text.startswith("# ") else text
