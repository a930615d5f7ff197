"""Gemini CLI's chats: one document, or a log of changes to it."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.content import exchange, split_content
from memctl.formats.fields import Json, first, mapping, mappings, sessions, string
from memctl.formats.noise import without_injected
from memctl.formats.subagents import read_subagent, with_subagents

_FAILED = {"success": False, "error": True, "cancelled": True}
_FILES_FOLLOW = "--- Content from referenced files ---"
_NOT_TYPED = re.compile(r"<session_context>|<state_snapshot>|System: Please continue\.\Z|/[a-z][\w:-]*(?: \S+){0,2}\Z")


def recognises(record: Json) -> bool:
    """Tell whether a record is from a chat's document or its log of changes."""
    return _is_header(record) or "$set" in record or record.get("type") == "gemini"


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield a chat for each session that is not a subagent's."""
    for header, changes in sessions(records, _is_header):
        if header.get("kind") == "subagent" and not source.is_subagent:
            source.left_out = True
            continue
        chat = Chat(id=string(header.get("sessionId")), agent="gemini", started=source.time(header.get("startTime")))
        subagents: dict[str, str] = {}
        chat.messages = _replay(changes, chat, source, subagents)
        if log := source.on_disk:
            paths = {call: log.parent / chat.id / f"{agent}.jsonl" for call, agent in subagents.items()}
            work = {call: read_subagent(path, log.parent, source, read) for call, path in paths.items()}
            chat.messages = with_subagents(chat.messages, work)
        chat.folder_hash = string(header.get("projectHash"))
        chat.worked_in(source.path and _project_root(source.path.parent.parent))
        yield chat


def _is_header(record: Json) -> bool:
    return "sessionId" in record and "projectHash" in record


def _replay(changes: Iterable[Json], chat: Chat, source: Source, subagents: dict[str, str]) -> list[RawMessage]:
    """`$patch` is not obeyed: it follows the model's context, and removes prompts that were really typed."""
    messages: dict[str, list[RawMessage]] = {}
    rewound: list[RawMessage] = []  # A hook may have stored them before they were undone.
    for change in changes:
        chat.title = string((mapping(change.get("$set")) or change).get("summary")) or chat.title
        if (undone := string(change.get("$rewindTo"))) in messages:
            while undone in messages:
                rewound += messages.popitem()[1]
        elif own_id := string(change.get("id")):
            messages[own_id] = _turns(change, source, subagents)
        elif listed := mappings(change.get("messages") or mapping(change.get("$set")).get("messages")):
            for message in listed:
                messages.setdefault(string(message.get("id")) or str(len(messages)), _turns(message, source, subagents))
        else:
            source.skipped += 1
    rewound = [message for message in rewound if message.id not in messages]
    for undone_message in rewound:
        undone_message.dropped = True
    return [message for found in messages.values() for message in found] + rewound


def _turns(message: Json, source: Source, subagents: dict[str, str]) -> list[RawMessage]:
    """Read one message, and note in `subagents` the id of each that it started, by its call."""
    time, own_id = source.time(message.get("timestamp")), string(message.get("id"))
    if message.get("type") == "user":
        turns = split_content("user", message.get("displayContent") or message.get("content"), time, own_id)
        for turn in turns:
            typed = without_injected(turn.text.partition(_FILES_FOLLOW)[0]).strip()
            turn.text = "" if _NOT_TYPED.match(typed) else typed
        return turns
    if message.get("type") != "gemini":
        source.skipped += 1
        return []
    turns = split_content("assistant", message.get("content"), time, own_id)
    for number, used in enumerate(mappings(message.get("toolCalls"))):
        replies = [
            mapping(mapping(part.get("functionResponse")).get("response")) for part in mappings(used.get("result"))
        ]
        output = [first(reply, "output", "error") for reply in replies]
        outcome = {"content": output, "is_error": _FAILED.get(string(used.get("status")))}
        key = string(used.get("id")) or str(number)
        made = exchange(used.get("name"), used.get("args"), outcome, time, own_id, key)
        turns += made if replies or string(used.get("status")) in _FAILED else made[:1]  # It may still be running.
        if agent := string(used.get("agentId")):
            subagents[made[0].call] = agent
    return turns


def _project_root(folder: Path) -> str:
    """A chat does not name the folder that it was held in; the files around it do."""
    try:
        if (marker := folder / ".project_root").is_file():
            return marker.read_text(encoding="utf-8").strip()
        listing = json.loads((folder.parent.parent / "projects.json").read_bytes())
    except (OSError, ValueError):
        return ""
    return next((root for root, name in mapping(mapping(listing).get("projects")).items() if name == folder.name), "")
