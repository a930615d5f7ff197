"""Storing chats in a series of bounded changes, so that memory does not grow with the input."""

import logging
from collections.abc import Callable
from datetime import date, datetime, timedelta

from memctl.base.text import one_line
from memctl.formats.chat import Chat
from memctl.ingest.clean import tidy
from memctl.ingest.exclusions import Exclusions
from memctl.ingest.message_ids import Identities
from memctl.ingest.messages import as_messages
from memctl.ingest.places import Places
from memctl.ingest.reports import ImportReport
from memctl.ingest.updates import Update, apply, compare, retire
from memctl.projects import Projects
from memctl.records.times import day_of
from memctl.records.types import Amendment, Message
from memctl.store import Store
from memctl.workspace.layout import INBOX

log = logging.getLogger(__name__)

MESSAGES_PER_CHANGE = 5000
STDIN_SOURCE = "stdin"
_CHARACTERS_PER_CHANGE = 8_000_000


class Batches:
    """Collects what chats add to the workspace, and commits it whenever there is enough."""

    def __init__(
        self,
        store: Store,
        report: ImportReport,
        projects: Projects,
        exclusions: Exclusions,
        since: date | None,
        on_commit: Callable[[], None],
    ) -> None:
        self._store, self._report, self._exclusions, self._since = store, report, exclusions, since
        self._on_commit = on_commit
        self._identities, self._places = Identities(store.index), Places(projects)
        self._guesses = projects.corrected_guesses
        self._waiting = Update()
        self._waiting_characters = 0
        self._conversations: set[str] = set()
        self._has_warned = False
        self.last_id: str | None = None
        self.characters = 0  # Of all the new messages.
        self.too_early = 0

    def add(self, chat: Chat, source: str, saved: datetime) -> None:
        """Take a chat as its reader gave it. `saved` is the time for messages that have none."""
        index, visited = self._store.index, self._places.visited(chat)
        if self._exclusions.excludes(chat, visited.values()):
            self._report["excluded"] += len(chat.messages)
            return
        chat.messages = tidy(chat.messages) if chat.tidied is None else chat.tidied
        if not chat.messages:
            return
        misread = self._misread_ids(chat, source)
        conversation, ids = self._identities.identify(chat, source)
        known, places = self._identities.known(ids), self._places.settled(visited)
        messages = as_messages(chat, conversation, ids, source, saved, places)
        update = compare(index, chat, messages, known)
        update.amendments |= retire(index, misread.difference(ids), Amendment(status="replaced"))
        if chat.is_notes:
            update.amendments |= retire(index, self._old_paragraphs(source, ids, known), Amendment(status="outdated"))
        self._report["known"] += sum(id in known for id, raw in zip(ids, chat.messages, strict=True) if not raw.dropped)
        self._warn_of_the_future([message for message in update.messages if "whole_of" not in message])
        if len(self._waiting.messages) + len(update.messages) > MESSAGES_PER_CHANGE:
            self.commit()  # A chat that is split between changes is indexed twice.
        for message in update.messages:
            self._queue(message)
        # After the messages, so that an interrupted import never hides old ones before their replacements are in.
        self._waiting.amendments |= update.amendments
        if update.amendments:
            self._waiting.still_said += [raw.text for raw in chat.messages if raw.role == "user" and not raw.dropped]

    def commit(self) -> None:
        """Store all that is waiting."""
        waiting = self._waiting
        self._correct_guesses()
        stored = waiting.messages
        if (waiting.messages or waiting.amendments) and not self._store.dry_run:
            stored = apply(self._store, waiting)
            self._identities.committed()
            self.last_id = waiting.messages[-1]["id"] if waiting.messages else self.last_id
        new = [message for message in stored if "whole_of" not in message]
        self._conversations.update(message["conversation"] for message in new)
        self._report["messages"] += len(new)
        self._report["updated"] += len({one["whole_of"] for one in stored if "whole_of" in one} | {*waiting.amendments})
        self._report["conversations"] = len(self._conversations)
        self.characters += self._waiting_characters
        self._waiting, self._waiting_characters = Update(), 0
        self._on_commit()

    def _correct_guesses(self) -> None:
        """Move the chats that were named after their folder, now that another log has given its repository."""
        for message in self._waiting.messages if self._guesses else []:
            if name := self._guesses.get(message.get("project", "")):
                message["project"] = name
        for guess, name in self._guesses.items():
            for id in self._store.index.ids_of_project(guess):
                self._waiting.amendments.setdefault(id, {})["project"] = name

    def _misread_ids(self, chat: Chat, source: str) -> set[str]:
        """Find what release 0.1.0 stored of a file that it misread. What was forgotten of that is dropped here."""
        if not (old := chat.misread_as) or not (messages := tidy(old.messages)):
            return set()
        old.messages = messages
        ids = self._identities.identify(old, source).ids
        erased = self._store.index.erased(ids)
        forgotten = [one_line(raw.text) for raw, id in zip(messages, ids, strict=True) if id in erased]
        for message in chat.messages if forgotten else []:
            said = one_line(message.text)
            message.dropped |= any(text in said or said in text for text in forgotten)
        return self._store.index.known(ids) - erased

    def _old_paragraphs(self, source: str, ids: list[str], known: set[str]) -> set[str]:
        """Find the stored paragraphs that a note no longer has."""
        # A name in the inbox may be used again, for a note that has nothing to do with the last.
        if source == STDIN_SOURCE or (f"/{INBOX}/" in source and not known):
            return set()
        return {one["id"] for one in self._store.index.stored_from(source) if "whole_of" not in one}.difference(ids)

    def _warn_of_the_future(self, messages: list[Message]) -> None:
        day = max((message["at"][:10] for message in messages), default="")
        # It is tomorrow in some zone. One warning does for a run, since a wrong clock dates many chats.
        if not self._has_warned and day > str(self._store.now().date() + timedelta(1)):
            self._has_warned = True
            advice = "Nothing said before then can correct it, so `memctl forget` it if that date is wrong."
            log.warning("%s has a message dated %s. %s", messages[0]["source"], day, advice)

    def _queue(self, message: Message) -> None:
        if self._since and "whole_of" not in message and day_of(message["at"]) < self._since:
            self._report["excluded"] += 1
            self.too_early += 1
            return
        self._identities.expect(message)
        self._waiting.messages.append(message)
        self._waiting_characters += len(message["text"])
        if len(self._waiting.messages) >= MESSAGES_PER_CHANGE or self._waiting_characters >= _CHARACTERS_PER_CHANGE:
            self.commit()
