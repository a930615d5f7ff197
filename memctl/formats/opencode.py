"""What `opencode export` prints in version 1, and `opencode session export` in version 2."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from memctl.formats.chat import Chat, RawMessage, Source, ToolResult
from memctl.formats.content import exchange, split_content
from memctl.formats.fields import Json, first, integer, mapping, mappings, string
from memctl.formats.subagents import read_subagent, with_subagents
from memctl.formats.tools import WorkTracker

# A skill that is called by name is put in the prompt, with this between it and what was typed.
_END_OF_SKILL = re.compile(
    r"^Base directory for this skill: (?:.*[/\\])?(.+)\n?(?:Relative paths in this skill.*)?", re.M
)


def recognises(record: Json) -> bool:
    """Tell whether a record is an exported session."""
    is_version_2 = "location" in mapping(record.get("info")) and "messages" in record
    return is_version_2 or ("info" in record and any("parts" in one for one in mappings(record.get("messages"))))


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield a chat for each session that is not a subagent's. Those are looked for in this file, and beside it."""
    sessions = [_Session(record, source) for record in records]
    children = {session.chat.id: session.chat.messages for session in sessions if session.is_child}
    source.left_out |= bool(children)
    for session in (session for session in sessions if source.is_subagent or not session.is_child):
        work = {call: children.get(child) or _exported(child, source) for call, child in session.subagents.items()}
        session.chat.messages = with_subagents(session.chat.messages, work)
        yield session.chat


def _exported(session: str, source: Source) -> list[RawMessage]:
    path = source.on_disk
    return read_subagent(path.parent / f"{session}.json", path.parent, source, read) if path else []


class _Session:
    """One exported session."""

    def __init__(self, record: Json, source: Source) -> None:
        info = mapping(record.get("info"))
        self.is_child = bool(info.get("parentID"))
        self.subagents: dict[str, str] = {}  # The id of each one's session, by the call that started it.
        self._source = source
        turns = [turn for message in mappings(record.get("messages")) for turn in self._turns(message)]
        self.chat = chat = Chat(WorkTracker().describe(turns), string(info.get("id")), started=self._created(info))
        chat.agent, chat.version, chat.title = "opencode", string(info.get("version")), string(info.get("title"))
        chat.worked_in(info.get("directory") or mapping(info.get("location")).get("directory"))
        # `opencode run` has nobody to ask.
        denied = {
            string(rule.get("permission")) for rule in mappings(info.get("permission")) if rule.get("action") == "deny"
        }
        chat.is_scripted = denied >= {"question", "plan_enter"}

    def _created(self, info: Json) -> datetime | None:
        return self._source.time(mapping(info.get("time")).get("created"))

    def _turns(self, message: Json) -> list[RawMessage]:
        info = mapping(message.get("info")) or message
        role, time, own_id = first(info, "role", "type"), self._created(info), string(info.get("id"))
        if role == "shell":  # The user ran it.
            state = {
                "input": message,
                "output": string(mapping(message.get("output")).get("output")),
                "metadata": message,
            }
            return self._used({"name": "shell", "state": state}, time, own_id, "typed")
        if role not in ("user", "assistant") or info.get("summary") is True:
            self._source.skipped += 1
            return []
        parts = mappings(first(message, "parts", "content")) or [{"type": "text", "text": message.get("text")}]
        parts = [part for part in parts if not part.get("synthetic") and not part.get("ignored")]
        parts += [file | {"type": "file"} for file in mappings(message.get("files"))]
        turns = split_content(role, [part for part in parts if part.get("type") in ("text", "file")], time, own_id)
        for turn in turns if role == "user" else []:
            if skill := _END_OF_SKILL.search(turn.text):
                turn.stored_text = f"/{skill[1]} {turn.text[skill.end() :].strip()}"
        for number, part in enumerate(part for part in parts if part.get("type") == "tool"):
            turns += self._used(part, time, own_id, str(number))
        return turns

    def _used(self, part: Json, time: datetime | None, own_id: str, number: str) -> list[RawMessage]:
        state = mapping(part.get("state"))
        details, error = mapping(state.get("metadata")), state.get("error")
        content = mapping(error).get("message") or first(state, "output", "error", "content")
        outcome = {"content": content, "is_error": state.get("status") == "error"}
        call, result = exchange(first(part, "tool", "name"), state.get("input"), outcome, time, own_id, number)
        if isinstance(result.tool, ToolResult):
            result.tool.details, result.tool.exit_code = details, integer(details.get("exit"))
            if "exit" in details and details["exit"] is None:  # It was killed, or is still running.
                result.tool.failed, result.tool.is_cut = None, True
        if child := string(first(details, "sessionId", "sessionID")):
            self.subagents[call.call] = child
        return [call] if content is None else [call, result]  # A tool that is still running has no result yet.
