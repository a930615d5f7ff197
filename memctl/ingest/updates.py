"""What reading a chat again adds to the workspace. A stored message is never rewritten, and keeps its id.

Other words or new keys are a later version, with `whole_of`. Another role, project or status is an `amend` event.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, cast

from memctl.base.text import normalise
from memctl.formats.chat import Chat
from memctl.index import Index
from memctl.ingest.clean import label
from memctl.records.facts import MEMORY, Fact
from memctl.records.ids import MESSAGE, make_id
from memctl.records.types import Amendment, Message
from memctl.store import Store
from memctl.workspace.change import Change

LIVE_SOURCE = "compress"  # It stores tool results whole, which no reading of a log improves on.
# Paths are not compared, since they are written otherwise on a machine that lacks the repository.
_CONTENT = ("call", "action", "command", "folder", "todos", "failed", "stopped", "errors", "commits", "scripted")
_IDS_PER_EVENT = 5000


@dataclass
class Update:
    """What is to be stored."""

    messages: list[Message] = field(default_factory=list)  # New ones, and later versions of old ones.
    amendments: dict[str, Amendment] = field(default_factory=dict)
    # The user's words in the files that were read, which a line may go on resting on when its message is replaced.
    still_said: list[str] = field(default_factory=list)


def compare(index: Index, chat: Chat, messages: list[Message], known: set[str]) -> Update:
    """Compare a chat's messages with what is stored."""
    kept = {message["id"]: message for message, raw in zip(messages, chat.messages, strict=True) if not raw.dropped}
    versions = _stored_versions(index, chat, messages, known)
    amended, erased = (index.amendments(versions), index.erased(known)) if known else ({}, set())
    withheld = _beside_forgotten(chat, messages, known, erased) if erased and not chat.is_notes else set()
    update = Update([one for one in _new(chat, messages, known, erased, versions) if one["id"] not in withheld])
    for id, stored in versions.items():
        was = amended.get(id, {})
        if amendment := _amendment(kept.get(id), stored[0], was, bool(chat.project)):
            update.amendments[id] = amendment
        if id in kept and id not in withheld and _is_outgrown(kept[id], stored):
            update.messages.append(_version(kept[id], stored))
    if not chat.is_notes:
        _label_chat(chat, kept, versions, update)
    return update


def retire(index: Index, ids: set[str], amendment: Amendment) -> dict[str, Amendment]:
    """Give stored messages the status "outdated" or "replaced", unless they are out of use already."""
    amended = index.amendments(ids) if ids else {}
    return {id: amendment for id in sorted(ids) if amended.get(id, {}).get("status", "current") == "current"}


def apply(store: Store, update: Update) -> list[Message]:
    """Store an update, and return the records that were new."""

    def plan(_: object, change: Change) -> None:
        change.messages += update.messages
        alike: defaultdict[str, list[str]] = defaultdict(list)
        amendments = update.amendments | _of_entries(store.index, update.amendments)
        for id, amendment in amendments.items():
            alike[json.dumps(amendment, sort_keys=True)].append(id)
        for ids in alike.values():
            for start in range(0, len(ids), _IDS_PER_EVENT):
                change.amend(ids[start : start + _IDS_PER_EVENT], **amendments[ids[0]])
        _correct_lines(change, update.amendments, normalise("\n".join(update.still_said)))

    return store.write("consolidate", plan).change.messages


def _of_entries(index: Index, amendments: Mapping[str, Amendment]) -> dict[str, Amendment]:
    """Have entries follow their messages into another project. One that also tells of a third is not packed again."""
    found: dict[str, Amendment] = {}
    moved = {id: amendment["project"] for id, amendment in amendments.items() if "project" in amendment}
    while entries := [entry for id, entry in index.made_from(moved).items() if id not in found] if moved else []:
        for entry in entries:
            projects = {moved.get(id, entry.get("project", "")) for id in entry["sources"]} - {""}
            if len(projects) > 1:
                found[entry["id"]] = Amendment(status="outdated")
            else:
                moved[entry["id"]] = project = next(iter(projects), "")
                found[entry["id"]] = Amendment(project=project)
    return found


def _stored_versions(index: Index, chat: Chat, messages: list[Message], known: set[str]) -> dict[str, list[Message]]:
    """Read every version of those of the messages that are stored, the first first."""
    if not known:
        return {}
    # A copy of another session's message is that session's to correct. A note's paragraphs have no one conversation.
    conversation = messages[0]["conversation"]
    stored = [one for one in index.stored_versions(known) if chat.is_notes or one["conversation"] == conversation]
    versions = {message["id"]: [message] for message in stored if message["id"] in known}
    for message in stored:
        if message.get("whole_of") in versions:
            versions[message["whole_of"]].append(message)
    return versions


def _beside_forgotten(chat: Chat, messages: list[Message], known: set[str], erased: set[str]) -> set[str]:
    """Find the messages that may repeat what was forgotten: the agent's, in the stored part of a turn that lost some.

    An older release may have stored less of them, or nothing, so `forget` had no way to find the words there.
    """
    withheld: set[str] = set()
    starts = [place for place, raw in enumerate(chat.messages) if raw.role == "user" or not place]
    for start, end in pairwise([*starts, len(messages)]):
        ids = [message["id"] for message in messages[start:end]]
        if not erased.isdisjoint(ids):
            stored = max(place for place, id in enumerate(ids) if id in known)
            withheld.update(one["id"] for one in messages[start : start + stored + 1] if one["role"] != "user")
    return withheld


def _new(
    chat: Chat, messages: list[Message], known: set[str], erased: set[str], stored: dict[str, list[Message]]
) -> list[Message]:
    """Choose the messages that are not stored yet, and give those from the middle of the chat their place.

    An older release passed these over, so they have no tombstone if what is around them was forgotten since.
    """
    pairs = [pair for pair in zip(messages, chat.messages, strict=True) if not pair[1].dropped]
    forgotten = {raw.id for message, raw in pairs if raw.id and message["id"] in erased}
    is_all_forgotten = bool(erased) and erased == known
    new: dict[str, Message] = {}
    waiting: list[Message] = []
    follows_forgotten = is_all_forgotten
    for message, raw in pairs:
        if (id := message["id"]) not in known:
            waiting += [] if raw.id in forgotten else [message]
            continue
        for one in [] if id in erased and follows_forgotten and not chat.is_notes else waiting:
            new.setdefault(one["id"], one | {"precedes": id} if id in stored and not chat.is_notes else one)
        waiting, follows_forgotten = [], id in erased
    for one in waiting:
        new.setdefault(one["id"], one)
    return list(new.values())


def _amendment(message: Message | None, first: Message, was: Amendment, is_given: bool) -> Amendment:
    status = was.get("status", "current")
    if not message:
        return {} if status == "replaced" else {"status": "replaced"}
    amendment = Amendment() if status == "current" else Amendment(status="current")
    if message["role"] != was.get("role", first["role"]):
        amendment["role"] = message["role"]
    if is_given and message.get("project", "") != was.get("project", first.get("project", "")):
        amendment["project"] = message.get("project", "")
    return amendment


def _is_outgrown(message: Message, stored: list[Message]) -> bool:
    if message["role"] == "tool" and any(version.get("source") == LIVE_SOURCE for version in stored):
        return False
    keys = (*_CONTENT, *(() if "paths" in message else ("text",)), *(("title",) if "title" in message else ()))
    return all(any(version.get(key) != message.get(key) for key in keys) for version in stored)


def _version(message: Message, stored: list[Message]) -> Message:
    """Make a later version. What an event would correct stays as it was, so that undoing the event is enough."""
    first = cast(dict[str, Any], stored[0])
    fixed = ("conversation", "at", "role", "source", "project", "undated", "precedes")
    version = {key: value for key, value in message.items() if key not in fixed}
    version |= {key: first[key] for key in fixed if key in first}
    if "title" in stored[-1]:
        version.setdefault("title", stored[-1]["title"])
    content = json.dumps([version.get(key) for key in ("text", "title", "agent", *_CONTENT)], sort_keys=True)
    return cast(Message, version | {"id": make_id(MESSAGE, first["id"], content), "whole_of": first["id"]})


def _label_chat(chat: Chat, kept: dict[str, Message], stored: dict[str, list[Message]], update: Update) -> None:
    """Record the chat's title, agent and branch where they are missing or old, on as few messages as will do."""
    written = {message.get("whole_of", message["id"]): message for message in update.messages}
    shown = {id: written.get(id) or stored[id][-1] for id in kept if id in written or id in stored}
    if not shown:
        return
    titled, last = [id for id, message in shown.items() if "title" in message], next(reversed(shown))
    wanted = {last: kept[last]} if chat.agent and "agent" not in shown[last] else {}
    title = label(chat.title)
    if title and (not titled or shown[titled[-1]]["title"] != title):
        later = list(shown)[list(shown).index(titled[-1]) if titled else 0 :]
        bearer = next((id for id in later if id not in stored), later[0])
        wanted[bearer] = kept[bearer] | {"title": title}
    for id, message in wanted.items():
        written[id] = _version(message, stored[id]) if id in stored else written[id] | message
    update.messages = list(written.values())


def _correct_lines(change: Change, amendments: Mapping[str, Amendment], still_said: str) -> None:
    """Have dream's lines follow their messages to another project, and end those that rest on nothing now."""
    for fact in change.state.lines("live", "evicted") if amendments else []:
        changes = [amendments.get(item["id"], {}) for item in fact.evidence]
        if fact.protected or fact.by == "user" or not changes or not all(changes):
            continue
        is_quoted = any(normalise(item["quote"]) in still_said for item in fact.evidence)
        is_unfounded = all(one.get("role", "user") != "user" or (_is_retired(one) and not is_quoted) for one in changes)
        if is_unfounded and fact.provisional and not fact.pinned:
            was_true = any(one.get("status") == "outdated" for one in changes)
            _end(change, fact, None if was_true else fact.spans[-1][0])
        elif fact.file == MEMORY and (project := changes[0].get("project")) is not None:
            change.move(fact.id, project, project or None)


def _is_retired(amendment: Amendment) -> bool:
    return amendment.get("status", "current") != "current"


def _end(change: Change, fact: Fact, said: str | None) -> None:
    """End a line. If it never held, what it had displaced comes back."""
    change.supersede(fact.id, "model", successor=None, said=said)
    for earlier in change.state.lines("superseded") if said else []:
        amended = [change.state.amendments.get(item["id"], {}) for item in earlier.evidence]
        is_sound = not any(_is_retired(one) or one.get("role", "user") != "user" for one in amended)
        if earlier.successor == fact.id and is_sound:
            change.restore(earlier.id, "model", reason="What replaced it was not the user's word.")
