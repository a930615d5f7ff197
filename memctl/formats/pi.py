"""Sessions of pi, and of OpenClaw, which is built on it. Entries form a tree whose last entry is the live leaf."""

import re
from collections.abc import Iterable, Iterator
from uuid import NAMESPACE_OID, uuid5

from memctl.base.model_markup import cut_spans, tags
from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.content import exchange, split_content
from memctl.formats.fields import Json, branch, mapping, sessions, string
from memctl.formats.prompts import store_typed, without_recalled

_CONTEXT_HEADER = re.compile(
    r"^[^\n]{0,200}(?:\(untrusted[^()\n]{0,60}\):|⟦openclaw:ctx⟧)\n"
    r"(?:```[^\n]*+\n(?:[^`]++|`(?!``))*+(?:```|\Z)|(?:[^\n]++\n?)*+)",
    re.M,
)
_RECALLED = tags("active_memory_plugin")
_RECALLED_HEADING = re.compile(r"^[^\n]{0,200}[Cc]ontext[^\n]{0,200}:\n(?=<active_memory_plugin>)", re.M)
_TIME = r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\] "
_SENT_AT = re.compile(rf"\A\s*{_TIME}")
# Releases that give no `provenance` open a prompt of their own with its sender in brackets, or with fixed words.
_NOT_TYPED = re.compile(
    r"\s*(?:\[(?:cron:|hook:|Subagent |System Message|Inter-session message|Internal task|Queued announce|OpenClaw )"
    r"|A new session was started via|Pre-compaction memory flush|A (?:background|subagent|cron) (?:task|job) \""
    r"|A scheduled reminder has been triggered|An async command (?:you ran earlier|the user already)"
    r"|Read HEARTBEAT\.md if it exists|OpenClaw runtime (?:context|event)|You are running a boot check"
    r"|Agent-to-agent announce step|Continue where you left off\. The previous model)"
)
# What stands around typed text: events since the last turn, the frame of a queue, a group's earlier messages.
_FRAME = re.compile(
    r"^System(?: \(untrusted\))?: \[[^\]\n]*\d\d:\d\d[^\]\n]*\].*(?:\n.+)*"
    r"|^\[Queued messages while agent was busy\]$|^---\nQueued #\d+.*|^\[message_id: [^\]\n]*\]$"
    r"|^\[Startup context loaded by runtime\](?s:.*END_QUOTED_NOTES|.*?\n\n)"
    r"|^<<<BEGIN_(\w+)[^\n]*>>>(?s:.*?)(?:<<<END_\1[^\n]*>>>|\Z)"
    r"|\A(?s:.*)^\[Current message - respond to this\]$"
    rf"|^{_TIME}|^\[[A-Z]\w+ [^\]\n]{{0,200}}\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{{0,20}}\] ",
    re.M,
)
_EXPANDED = tags("skill(?= name=)", "file(?= name=)")
_SILENT = ("HEARTBEAT_OK", "NO_REPLY")


def recognises(record: Json) -> bool:
    """Tell whether a record is a session's header or one of its messages."""
    return _is_header(record) or (record.get("type") == "message" and record.keys() >= {"parentId", "message"})


def read(records: Iterable[Json], source: Source) -> Iterator[Chat]:
    """Yield a chat for each session."""
    for header, entries in sessions(records, _is_header):
        chat = Chat(id=string(header.get("id")), started=source.time(header.get("timestamp")))
        chat.agent = "openclaw" if ".openclaw" in f"{source.name} {header.get('cwd')}" else "pi"
        chat.messages = _without_heartbeats(
            _live_branch((entry for entry in entries if entry is not header), chat, source)
        )
        chat.worked_in(header.get("cwd"))
        yield chat


def _is_header(record: Json) -> bool:
    return record.get("type") == "session" and "id" in record


def _live_branch(entries: Iterable[Json], chat: Chat, source: Source) -> list[RawMessage]:
    """List the messages of the live branch and then, as dropped, the others: they may have been stored while live."""
    messages: dict[str, list[RawMessage]] = {}
    parents: dict[str, str] = {}
    last = ""
    for number, entry in enumerate(entries):
        key, parent = string(entry.get("id")) or str(number), entry.get("parentId", last)
        # The first version has no links, and a damaged line breaks one: file order stands in for both.
        parents[key] = "" if parent is None else parent if string(parent) in parents else last
        messages[key], last = _messages(entry, source), key
        if entry.get("type") == "session_info":
            chat.title = string(entry.get("name"))
    live = [message for key in branch(parents, last) for message in messages.pop(key)]
    abandoned = [message for found in messages.values() for message in found]
    for message in abandoned:
        message.dropped = True
    return live + abandoned


def _messages(entry: Json, source: Source) -> list[RawMessage]:
    message = mapping(entry.get("message")) if entry.get("type") == "message" else {}
    role, content = message.get("role"), message.get("content")
    if role not in ("user", "assistant", "toolResult", "bashExecution") or message.get("excludeFromContext"):
        source.skipped += 1
        return []
    time = source.time(entry.get("timestamp") or message.get("timestamp"))
    # A fork copies entries into a new session. Their ids are short, but unique together with their times.
    own_id = str(uuid5(NAMESPACE_OID, ascii((entry["id"], entry.get("timestamp"))))) if entry.get("id") else ""
    if role == "user":
        found = split_content("user", content, time, own_id, typed=_without_metadata)
        for prompt in found:
            _attribute(prompt, mapping(message.get("provenance")).get("kind"))
        return found
    if role == "bashExecution":  # The user ran it, with `!`.
        outcome = {"content": message.get("output"), "is_error": bool(message.get("exitCode"))}
        return exchange("bash", {"command": message.get("command")}, outcome, time, own_id, "typed")
    if role == "toolResult":
        failed = message.get("isError") is True or bool(mapping(message.get("details")).get("exitCode"))
        content = {
            "type": "tool_result",
            "tool_use_id": message.get("toolCallId"),
            "content": content,
            "is_error": failed,
        }
    return split_content("assistant", content, time, own_id)


def _without_metadata(text: str) -> str:
    if "<active_memory_plugin>" in text:
        text = cut_spans(_RECALLED_HEADING.sub("", text), _RECALLED)
    return _SENT_AT.sub("", _CONTEXT_HEADER.sub("", text))


def _attribute(prompt: RawMessage, provenance: object) -> None:
    """Settle who wrote a prompt, and keep only the typed part of a person's."""
    if prompt.role != "user":
        return
    typed = _FRAME.sub("", cut_spans(without_recalled(prompt.text), _EXPANDED))
    if provenance not in (None, "external_user") or _NOT_TYPED.match(typed):
        prompt.disown()
    else:
        store_typed(prompt, typed)


def _without_heartbeats(messages: list[RawMessage]) -> list[RawMessage]:
    """OpenClaw wakes the agent with a prompt that names the reply to give if there is nothing to do."""
    return [message for message in messages if not _is_heartbeat(message)]


def _is_heartbeat(message: RawMessage) -> bool:
    if message.role == "assistant":
        return message.text.strip() in _SILENT
    is_prompt = (message.former_role or message.role) == "user"
    return is_prompt and any(f"reply {word}" in message.text.replace(" with", "") for word in _SILENT)
