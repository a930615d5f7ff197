"""Codex CLI's rollouts, with or without envelopes. Events only repeat the messages, so none is read as speech."""

import re
from collections.abc import Iterable, Iterator

from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.content import call, exchange, is_call, is_result, split_content
from memctl.formats.fields import Json, first, mapping, mappings, string
from memctl.formats.notices import CODEX_NOISE
from memctl.formats.tools import WorkTracker

_IMAGE_FRAME = re.compile(r"</?image(?: [^<>]*)?>")
_IDE_REQUEST = re.compile(r"^## My request[^\n:]*:?", re.M)
_FOLDER = re.compile(r"(?:<cwd>|Current working directory: )([^<\n]+)")
_OWN_COMMAND = re.compile(r"<user_shell_command>\s*<command>(.*?)</command>\s*<result>(.*)</result>", re.S)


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
    """Yield a chat for each session. That of a subagent is empty."""
    session = _Session({}, source)
    for record in _unwrapped(records):
        payload, chat = mapping(record.get("payload")) or record, session.chat
        if record.get("type") != "session_meta" and not _is_old_header(record):
            if not session.is_subagent:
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
        self.chat.remote = string(git.get("repository_url"))
        self.chat.copied_from.append(string(header.get("forked_from_id")))
        self.chat.is_scripted = header.get("source") == "exec"
        self.is_subagent = not mapping(header.get("source")).keys().isdisjoint(("subagent", "internal"))
        source.left_out |= self.is_subagent
        self._source, self._work = source, WorkTracker()
        self._folder, self._branch = "", string(git.get("branch"))
        self._undone: list[RawMessage] = []
        self._move_to(header.get("cwd"))

    def add(self, record: Json, payload: Json) -> None:
        if record.get("type") == "turn_context":
            self._move_to(payload.get("cwd"))
        elif payload.get("type") == "thread_rolled_back":
            self._roll_back(payload.get("num_turns"))
        elif payload.get("type") == "thread_name_updated":
            self.chat.title = string(payload.get("thread_name"))
        is_item = payload is record or record.get("type") == "response_item"
        if not (messages := self._messages(payload, record.get("timestamp")) if is_item else []):
            self._source.skipped += 1
        for message in messages:
            message.folder, message.branch = self._folder, self._branch
        self.chat.messages += self._work.describe(messages)

    def finish(self) -> Chat:
        # Undone messages come last, since the others' ids count the repeats of their texts without them.
        self.chat.messages += self._undone
        return self.chat

    def _move_to(self, folder: object) -> None:
        self._folder = string(folder) or self._folder
        self.chat.worked_in(folder)

    def _messages(self, item: Json, timestamp: object) -> list[RawMessage]:
        if is_call(item) or is_result(item):
            return split_content("assistant", item, self._source.time(timestamp))
        if item.get("type") == "local_shell_call":
            message = call({"name": "shell", "input": item.get("action"), "id": first(item, "call_id", "id")})
            message.time, message.id = self._source.time(timestamp), message.call
            return [message]
        if item.get("role") == "assistant":
            return split_content("assistant", item.get("content"), self._source.time(timestamp))
        return self._prompt(item, timestamp) if item.get("role") == "user" else []

    def _prompt(self, item: Json, timestamp: object) -> list[RawMessage]:
        time = self._source.time(timestamp)
        messages = split_content("user", item.get("content"), time, typed=_typed)
        for message in messages:
            if message.role == "user" and _has_nothing_typed(item):
                message.disown()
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


def _typed(text: str) -> str:
    text = text.strip()
    if text.startswith(CODEX_NOISE) or _IMAGE_FRAME.fullmatch(text):
        return ""
    return _IDE_REQUEST.split(text, maxsplit=1)[-1] if text.startswith("# ") else text
