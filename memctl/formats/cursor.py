"""Cursor's agent transcripts. They hold calls but no results, and times only as text in the prompts."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from memctl.formats.chat import Chat, RawMessage, Source, ToolCall
from memctl.formats.content import result
from memctl.formats.fields import Json, mapping, mappings, string
from memctl.formats.messages import message_turns
from memctl.formats.prompts import store_typed
from memctl.formats.subagents import final_reply, read_subagent, with_subagents

_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.S)
_TIME = re.compile(r"<timestamp>\w+, (\w{3})\w* (\d+, \d{4}, \d+:\d\d [AP]M) \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)</")
_THINKING = "[REDACTED]"  # It stands at the end of a reply, where the model's thinking was.
_FOLDER = "agent-transcripts"


def recognises(record: Json) -> bool:
    """Tell whether a record is a message with its role outside it, and nothing else."""
    return record.keys() == {"role", "message"} and bool(mappings(mapping(record["message"]).get("content")))


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield the one chat that the file holds."""
    # Earlier releases stored these chats as plain lists, with no times.
    chat = Chat(agent="cursor", is_known_by_time=False)
    for record in records:
        chat.messages += message_turns(record, source) if "role" in record else []
    for number, message in enumerate(chat.messages):
        if message.role == "user":
            _unwrap(message)
        elif message.role == "assistant" and message.text.endswith(_THINKING):
            message.stored_text = message.text.removesuffix(_THINKING).strip()
            message.dropped = not message.stored_text
        elif message.name:
            message.call = message.call or f"{'subagent ' * source.is_subagent}{number}"
    if (path := source.on_disk) and _FOLDER in path.parts[1:] and not source.is_subagent:
        chat.worked_in(_workspace(path.parts[path.parts.index(_FOLDER) - 1]))
        _add_subagents(chat, path.parent / "subagents", source)
    yield chat


def _unwrap(prompt: RawMessage) -> None:
    """Keep what was typed. Rules, skills and attached files stand outside its tag."""
    if written := _TIME.search(prompt.text):
        month, rest, sign, hours, minutes = written.groups()
        with suppress(ValueError):
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
            zone = timezone(-offset if sign == "-" else offset) if sign else UTC
            prompt.time = datetime.strptime(f"{month} {rest}", "%b %d, %Y, %I:%M %p").replace(tzinfo=zone)
    if typed := _QUERY.search(prompt.text):
        store_typed(prompt, typed[1])
    elif prompt.text.lstrip().startswith("<"):
        prompt.disown()


def _add_subagents(chat: Chat, folder: Path, source: Source) -> None:
    """Find each subagent's call by its task, which is all that the two logs share."""
    logs = [read_subagent(path, folder.parent, source, read) for path in sorted(folder.glob("*.jsonl"))]
    by_task = {(log[0].stored_text or log[0].text).strip(): log for log in logs if log}
    messages, work = [], {}
    for message in chat.messages:
        messages.append(message)
        task = mapping(message.tool.arguments).get("prompt") if isinstance(message.tool, ToolCall) else None
        if log := by_task.get(string(task).strip()):
            work[message.call] = log
            messages.append(result({"call_id": message.call, "content": final_reply(log)}))
            messages[-1].id = f"report {message.call}"
    chat.messages = with_subagents(messages, work)


def _workspace(name: str) -> str:
    """Find the folder whose path Cursor wrote with dashes. The part that is not on the disk counts as one name."""
    folder, rest = Path("/"), _dashed(name)
    while rest:
        try:
            inside = [
                one for one in folder.iterdir() if f"{rest}-".startswith(f"{_dashed(one.name)}-") and one.is_dir()
            ]
        except OSError:
            inside = []
        if not inside:
            return str(folder / rest) if folder.name else ""
        folder = max(inside, key=lambda one: (len(_dashed(one.name)), one.name))
        rest = rest[len(_dashed(folder.name)) + 1 :]
    return str(folder)


def _dashed(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")
