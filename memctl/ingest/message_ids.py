"""Which conversation a chat is, and the ids of its messages. What is hashed here is part of the workspace format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC
from itertools import pairwise
from typing import NamedTuple

from memctl.base.redaction import MARK
from memctl.base.text import one_line
from memctl.formats.chat import Chat, RawMessage
from memctl.formats.messages import UUID
from memctl.index import Index
from memctl.ingest.clean import brief
from memctl.records.ids import CONVERSATION, MESSAGE, make_id
from memctl.records.times import instant
from memctl.records.types import Message, Role
from memctl.workspace import jsonl

_MOST_CUT_OFF = 20
_SPEAKERS = ("user", "assistant")
_PRIVATE_SPAN = re.compile(r"<private>.*?(?:</private>|\Z)", re.I | re.S)


class Identified(NamedTuple):
    """A chat's conversation, and the id of each of its messages."""

    conversation: str
    ids: list[str]


class Identities:
    """Identifies chats by the index, and by the messages that are waiting to be committed."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._waiting: defaultdict[str, set[str]] = defaultdict(set)
        self._waiting_ids: set[str] = set()
        self._source = ""
        self._openings: dict[str, list[str]] = {}  # The conversations from that source, by their first words.
        self._files_with_tombstones = index.files_with_tombstones()

    def identify(self, chat: Chat, source: str = "") -> Identified:
        """Identify a chat that `tidy` has been through. A message that is stored keeps its id."""
        if chat.is_notes:
            ids = list(_paragraph_ids(chat.messages))
            return Identified(_by_opening(chat), self._with_stored_ids(chat, ids, self._index.stored_from(source)))
        if chat.id:
            conversation = make_id(CONVERSATION, chat.id)
            return Identified(conversation, self._with_copies(chat, self._ids_in(conversation, chat)))
        found = self._without_id(chat, _by_opening(chat))
        return found if self.known(found.ids) else self._redacted_otherwise(chat, source) or found

    def known(self, ids: list[str]) -> set[str]:
        """Pick out the ids that are stored, forgotten or waiting."""
        return self._index.known(ids) | self._waiting_ids.intersection(ids)

    def expect(self, message: Message) -> None:
        """Note a message that will be stored with the next commit."""
        if message["role"] in _SPEAKERS and "whole_of" not in message:
            self._waiting[message["conversation"]].add(message["id"])
        self._waiting_ids.add(message["id"])

    def committed(self) -> None:
        """Note that the index now has all that was waiting."""
        self._waiting.clear()
        self._waiting_ids.clear()

    def _without_id(self, chat: Chat, conversation: str) -> Identified:
        while True:
            ids = self._ids_in(conversation, chat)
            if not (fork := self._fork(conversation, ids, chat.messages)):
                return Identified(conversation, ids)
            conversation = fork

    def _ids_in(self, conversation: str, chat: Chat) -> list[str]:
        ids = message_ids(conversation, chat.messages)
        if all(message.id for message in chat.messages):
            return ids
        stored = self._index.stored_messages(conversation)
        return self._with_forgotten_ids(conversation, chat, self._with_stored_ids(chat, ids, stored))

    def _with_stored_ids(self, chat: Chat, ids: list[str], stored: list[Message]) -> list[str]:
        """An id that hashes the text changes with the rules of redaction, so find such messages by their words."""
        claimed = set(ids)
        spare = [message for message in stored if message["id"] not in claimed and "whole_of" not in message]
        known, ids = self.known(ids) if spare else set(ids), ids.copy()
        redacted = [message for message in spare if MARK in message["text"]]
        for place, message in enumerate(chat.messages):
            if message.id or ids[place] in known:
                continue
            may_differ = message.unredacted or MARK in message.text or _PRIVATE_SPAN.search(message.text)
            if same := _find_same(
                message, [one for one in (spare if may_differ else redacted) if one["id"] not in claimed]
            ):
                ids[place] = same["id"]
                claimed.add(same["id"])
        return ids

    def _with_forgotten_ids(self, conversation: str, chat: Chat, ids: list[str]) -> list[str]:
        """A tombstone has no words, so a forgotten message whose id has changed is known by its place."""
        if not (names := [name for name in self._files_with_tombstones if conversation in name]):
            return ids
        lines = [record for name in names for record in jsonl.parse(name, self._index.workspace.read(name))[0]]
        claimed, known, ids = set(ids), self.known(ids), ids.copy()
        gaps = {
            before["id"]: line["id"]
            for before, line in pairwise([{"id": ""}, *lines])
            if line.get("erased") and line["id"] not in claimed
        }
        unredacted = message_ids(conversation, map(_unredacted, chat.messages))
        erased, previous = self._index.erased(unredacted), ""
        last = max((place for place, id in enumerate(ids) if id in known), default=0)
        for place, message in enumerate(chat.messages):
            if not message.id and message.text and ids[place] not in known:
                # After the last known message, a tombstone may be that of a later version, and this one new.
                gap = gaps.pop(previous, "") if place < last else ""
                ids[place] = unredacted[place] if unredacted[place] in erased else gap or ids[place]
            previous = ids[place] if message.text and not message.dropped else previous
        return ids

    def _redacted_otherwise(self, chat: Chat, source: str) -> Identified | None:
        """Find the conversation of a chat whose opening, or whose fork, was stored under other rules of redaction."""
        plain = replace(chat, messages=list(map(_unredacted, chat.messages)))
        if (conversation := _by_opening(plain)) != _by_opening(chat):
            found = self._without_id(chat, conversation)
            if self.known(found.ids):
                return found
        if source != self._source:
            self._source, self._openings = source, defaultdict(list)
            for conversation in self._index.conversations_from(source):
                stored = self._index.stored_messages(conversation)
                first = next((message["text"] for message in stored if message["role"] != "system"), "")
                self._openings[MARK if MARK in first else first].append(conversation)
        openings = {_opening(chat).text, _opening(plain).text, MARK}
        for conversation in (one for opening in sorted(openings) for one in self._openings.get(opening, [])):
            ids = self._ids_in(conversation, chat)
            if ids != message_ids(conversation, chat.messages) and not self._fork(conversation, ids, chat.messages):
                return Identified(conversation, ids)
        return None

    def _with_copies(self, chat: Chat, ids: list[str]) -> list[str]:
        """Give the messages that were copied from another session the ids that they got there."""
        originals: dict[int, str] = {}
        for parent in filter(None, dict.fromkeys(chat.copied_from)):
            theirs = self._ids_in(make_id(CONVERSATION, parent), chat)
            known = self.known(theirs)
            originals |= {place: id for place, id in enumerate(theirs) if id in known}
        # The copy ends at the first message of its own. One that an older release passed over does not count.
        own = (
            place
            for place, message in enumerate(chat.messages)
            if place not in originals and not message.dropped and not (message.id and place + 1 in originals)
        )
        end = next(own, len(ids))
        return [originals.get(place, id) if place < end else id for place, id in enumerate(ids)]

    def _fork(self, conversation: str, ids: list[str], messages: list[RawMessage]) -> str | None:
        """Name another conversation, if this chat only opens like the stored one.

        Speech alone decides, since `compress` stores more of the rest than `consolidate` does.
        """
        spoken = {id: one for id, one in zip(ids, messages, strict=True) if _role(one) in _SPEAKERS and one.text}
        known = self.known(list(spoken))
        if not (new := next((id for id, one in spoken.items() if id not in known and not one.dropped), None)):
            return None
        fork = make_id(CONVERSATION, conversation, new)
        stored = self._index.stored_by_id(set(self._index.conversation_ids(conversation)).difference(ids))
        missing = [record["text"] for record in stored.values() if record["role"] in _SPEAKERS]
        if self._waiting.get(conversation, set()).difference(ids) or not _were_cut_off(missing, messages):
            return fork
        # What set the two apart may have been forgotten since the fork was made.
        return fork if known and self.known([text_id(fork, next(iter(spoken.values())), 0)]) else None


def message_ids(conversation: str, messages: Iterable[RawMessage]) -> list[str]:
    """Make each message's id from the one that its source gave it, or else from its text."""
    repeats: Counter[tuple[str, str]] = Counter()
    ids = []
    for message in messages:
        if not message.id:
            key = (_role(message), message.text)
            ids.append(text_id(conversation, message, repeats.get(key, 0)))
            repeats[key] = repeats.get(key, 0) + 1
        elif UUID.fullmatch(message.id):
            ids.append(make_id(MESSAGE, message.id.lower(), message.part))
        else:
            ids.append(make_id(MESSAGE, conversation, message.id, message.part))
    return ids


def text_id(conversation: str, message: RawMessage, repeat: int) -> str:
    """Make the id of a message that has none of its own, and was said `repeat` times before."""
    return make_id(MESSAGE, conversation, _role(message), message.text, str(repeat))


def _paragraph_ids(messages: list[RawMessage]) -> Iterator[str]:
    """Make ids that leave out the conversation, or a new first paragraph would make all the others new."""
    repeats: Counter[tuple[str, str]] = Counter()
    for message in messages:
        yield text_id(message.part, message, repeats[message.part, message.text])
        repeats[message.part, message.text] += 1


def _role(message: RawMessage) -> Role:
    """The role that ids hash, which stays when a later release reads the speaker better."""
    return message.former_role or message.role


def _opening(chat: Chat) -> RawMessage:
    held = [message for message in chat.messages if message.text or message.media] or chat.messages
    return next((message for message in held if _role(message) != "system"), held[0])


def _by_opening(chat: Chat) -> str:
    opening = _opening(chat)
    time = opening.time or chat.started if chat.is_known_by_time else None
    written = (time.astimezone(UTC) if time.tzinfo else time).isoformat(timespec="seconds") if time else ""
    return make_id(CONVERSATION, chat.label, _role(opening), opening.text, written)


def _were_cut_off(starts: list[str], messages: list[RawMessage]) -> bool:
    """Say whether these texts were stored while a file was still being written, and have grown since."""
    return len(starts) <= _MOST_CUT_OFF and all(
        start and any(one.text != start and one.text.startswith(start) for one in messages) for start in starts
    )


def _unredacted(message: RawMessage) -> RawMessage:
    """The message as rules that missed its secrets would have left it."""
    if not message.unredacted:
        return message
    return replace(message, text=brief(message.role, _PRIVATE_SPAN.sub("", message.unredacted).strip()))


def _find_same(message: RawMessage, stored: list[Message]) -> Message | None:
    """Find the stored message that is this one, with other parts of it hidden or taken out."""
    now, whole = one_line(message.text), message.unredacted or message.text
    forms = {one_line(whole), one_line(_PRIVATE_SPAN.sub("", whole))}
    for other in stored:
        if other["role"] not in (message.role, message.former_role):
            continue
        if message.time and not other.get("undated") and int(message.time.timestamp()) != instant(other["at"]):
            continue
        then = one_line(other["text"])
        if then != now and (any(_hides(then, form) for form in forms) or (MARK in now and _hides(now, then))):
            return other
    return None


def _hides(shown: str, text: str) -> bool:
    """Say whether `shown` could be `text`, with marks in place of some parts and perhaps cut short."""
    if shown.endswith("…"):
        cut = next((length for length in range(len(MARK), 0, -1) if shown.endswith(MARK[:length] + "…")), 0)
        shown = shown[: -1 - cut] + MARK
    first, *rest = shown.split(MARK)
    if not rest or not (first or any(rest)):
        return shown == text
    place = len(first) if text.startswith(first) else -1
    for piece in rest[:-1]:
        place = found + len(piece) if place >= 0 and (found := text.find(piece, place)) >= 0 else -1
    return place >= 0 and text.endswith(rest[-1], place)
