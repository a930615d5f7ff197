"""Making the records to store from a chat that has been tidied and identified."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache

from memctl.formats.chat import Chat, RawMessage
from memctl.ingest.clean import label, tidy_work
from memctl.ingest.places import branch_after, commits_elsewhere, relative_path, with_removed_worktree
from memctl.projects import Place
from memctl.records.sessions import sessions_named_by
from memctl.records.times import stamp
from memctl.records.types import Message, Work

_label = lru_cache(maxsize=16)(label)  # Every message of a chat has the same few.


def as_messages(
    chat: Chat,
    conversation: str,
    ids: list[str],
    source: str,
    otherwise: datetime,
    places: Mapping[str, Place] | None = None,
) -> list[Message]:
    """Make a record of each message. `places` has the chat's folders, the first first.

    One with no time takes that of the one before it. `otherwise` serves a chat with none, and undated notes.
    """
    time = chat.started or next((raw.time for raw in chat.messages if raw.time), None)
    at, branches = stamp(time or otherwise), {raw.branch for raw in chat.messages}
    places = {folder: with_removed_worktree(place, folder, branches) for folder, place in (places or {}).items()}
    folder, place = next(iter(places.items()), ("", Place("", "")))
    session = _label(chat.id) if chat.agent and chat.id not in sessions_named_by(source) else ""
    messages, calls = [], {raw.call: raw.work for raw in chat.messages if "command" in raw.work}
    logged = branch = ""
    for raw, id in zip(chat.messages, ids, strict=True):
        if (raw.time or chat.is_notes) and raw.time is not time:
            time, at = raw.time, stamp(raw.time or otherwise)
        if raw.folder in places:
            folder, place = raw.folder, places[raw.folder]
        text = raw.stored_text or raw.text
        message = Message(id=id, conversation=conversation, at=at, role=raw.role, text=text, source=source)
        if raw.branch != logged and not raw.work.get("subagent"):
            logged = branch = raw.branch
        if raw.work:
            _add_work(message, raw, calls.get(raw.call, {}), folder, place)
        if raw.call in calls and raw.work.get("failed") is False and not chat.logs_each_branch:
            branch = branch_after(calls[raw.call], text, folder, place) or branch
        _add_labels(message, raw, chat, place, raw.branch if chat.logs_each_branch else branch)
        if session:
            message["session"] = session
        if not time:
            message["undated"] = True
        messages.append(message)
    return messages


def _add_labels(message: Message, raw: RawMessage, chat: Chat, place: Place, branch: str) -> None:
    if raw.name:
        message["name"] = raw.name
    if raw.media:
        message["media"] = raw.media
    if project := _label(chat.project or place.project):
        message["project"] = project
    if raw.role == "user" and not chat.project and (repository := place.repository):
        message["repository"] = _label(repository)
    if branch:
        message["branch"] = _label(branch)
    if chat.agent:
        message["agent"] = _label(chat.agent)
    if chat.is_scripted:
        message["scripted"] = True
    if chat.is_notes and chat.title:
        message["title"] = _label(chat.title)


def _add_work(message: Message, raw: RawMessage, call: Work, folder: str, place: Place) -> None:
    work = raw.work.copy()
    if "commits" in work and commits_elsewhere(call, folder, place):
        del work["commits"]
    if "paths" in work:
        work["paths"] = list(dict.fromkeys(relative_path(path, folder, place) for path in work["paths"]))
    if "command" in work and (inside := relative_path(work.pop("folder", "") or ".", folder, place)) != ".":
        work["folder"] = inside
    # mypy wants the keys that only Message has.
    message.update(tidy_work(work, message["text"]))  # type: ignore[typeddict-item]
    if "paths" in work:
        message["text"] = "\n".join(message["paths"])
