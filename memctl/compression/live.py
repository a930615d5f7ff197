"""Storing a live message list, so that what compress cuts from it can be found again."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from memctl.base.text import one_line
from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.messages import message_turns
from memctl.ingest.clean import brief, tidy
from memctl.ingest.message_ids import Identities, text_id
from memctl.ingest.messages import as_messages
from memctl.ingest.updates import LIVE_SOURCE
from memctl.records.ids import MESSAGE, make_id
from memctl.records.types import Message
from memctl.store import Store
from memctl.workspace import local_state

_STATE_FILE = "live.json"  # Each live conversation, with a hash of its last message.
_REMEMBERED = 500
_SHORTENED = re.compile(r"\[Shortened; whole: memctl show (m[0-9a-f]+)\]")


def store_messages(store: Store, messages: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Store OpenAI or Anthropic messages in one change, with system prompts and whole tool results.

    Gives the ids for each message: its speech and each of its calls and results have their own, and an empty one or
    an earlier summary has none. Pass the whole list each time; what an earlier call stored is not stored again.
    """
    origin = Source(LIVE_SOURCE)
    read = (message_turns(dict(message), origin, whole=True) for message in messages)
    groups = [_restored(store, tidy(turns, whole=True)) for turns in read]
    chat = Chat([turn for group in groups for turn in group])
    if not chat.messages:
        return [[] for _ in messages]
    last_hashes = local_state.load_table(store.workspace, _STATE_FILE)
    briefly = [replace(turn, text=brief(turn.role, turn.text)) for turn in chat.messages]
    conversation, ids = _continued(store, briefly, last_hashes) or Identities(store.index).identify(Chat(briefly))
    records = list(_whole(store, as_messages(chat, conversation, ids, LIVE_SOURCE, store.now())))
    known = store.index.known(ids := [record["id"] for record in records])
    if new := [record for record in records if record["id"] not in known]:
        store.add_messages(new)
    last_hashes.pop(conversation, None)
    last_hashes[conversation] = _mark(briefly[-1])
    if not store.dry_run:
        local_state.save(store.workspace, _STATE_FILE, dict(list(last_hashes.items())[-_REMEMBERED:]))
    remaining = iter(ids)
    return [[next(remaining) for _ in group] for group in groups]


def _whole(store: Store, messages: list[Message]) -> Iterator[Message]:
    """Yield the messages, each as a later version if `consolidate` has stored only part of its text."""
    stored = store.index.stored_by_id(message["id"] for message in messages if message["role"] == "tool")
    for message in messages:
        start = stored.get(message["id"])
        if start and "action" not in start and one_line(start["text"]) != one_line(message["text"]):
            yield start | message | {"id": make_id(MESSAGE, message["id"], message["text"]), "whole_of": message["id"]}
        else:
            yield message


def _mark(turn: RawMessage) -> str:
    return make_id("", turn.role, turn.text)


def _restored(store: Store, turns: list[RawMessage]) -> list[RawMessage]:
    """Put back the stored text of each result that compress shortened. One that was forgotten is left out."""
    for turn in turns:
        if turn.role == "tool" and (stub := _SHORTENED.match(turn.text)):
            whole = store.index.stored_by_id(store.index.resolve(stub[1]))
            turn.text = next((record["text"] for record in whole.values()), "")
    return [turn for turn in turns if (turn.text or turn.media) and not turn.dropped]


def _continued(store: Store, turns: list[RawMessage], last_hashes: dict[str, str]) -> tuple[str, list[str]] | None:
    """Find the conversation that a compressed list goes on with, by the message that was last when it was stored."""
    marks = set(map(_mark, turns))
    for conversation, last in reversed(last_hashes.items()):
        if last in marks and (ids := _aligned(store, conversation, turns)):
            return conversation, ids
    return None


def _aligned(store: Store, conversation: str, turns: list[RawMessage]) -> list[str] | None:
    """Give the turns their ids, if they start with what is left of this conversation. The rest are new."""
    stored: list[tuple[tuple[str, str], str]] = [
        ((message["role"], brief(message["role"], message["text"])), message["id"])
        for message in store.index.stored_messages(conversation)
        if message["role"] != "system" and "whole_of" not in message  # These may have been stored out of turn.
    ]
    first_ids = [text_id(conversation, turn, 0) for turn in turns]
    erased = store.index.erased(first_ids)
    keys: dict[int, tuple[str, str]] = {
        place: (turn.role, turn.text)
        for place, turn in enumerate(turns)
        if turn.role != "system" and first_ids[place] not in erased
    }
    earliest_first = (key for key, _ in stored)
    old = list(takewhile(lambda place: keys[place] in earliest_first, keys))
    while old and keys[old[-1]] != stored[-1][0]:
        old.pop()
    if not old:
        return None
    latest_first = reversed(stored)
    ids = {place: next(id for key, id in latest_first if key == keys[place]) for place in reversed(old)}
    repeats = Counter(key for key, _ in stored)
    for place in sorted(keys.keys() - ids.keys()):
        ids[place] = text_id(conversation, turns[place], repeats[keys[place]])
        repeats[keys[place]] += 1
    return [ids.get(place, id) for place, id in enumerate(first_ids)]
