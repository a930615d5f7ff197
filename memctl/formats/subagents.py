"""A subagent's work, which belongs to the turn that started it, and the files that agents keep beside a log."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from memctl.base.errors import MemctlError
from memctl.formats.chat import Chat, RawMessage, Source
from memctl.formats.fields import Json
from memctl.formats.json_stream import read_records
from memctl.formats.tools import WorkTracker
from memctl.records.work import main_steps

MAX_FILE_BYTES = 100 * 2**20

Reader = Callable[[Iterable[Json], Source], Iterator[Chat]]


def own_file(path: Path, folder: Path) -> Path | None:
    """Resolve a path that a log leads to, unless it is missing, too large or, links followed, outside `folder`."""
    with suppress(OSError, ValueError):
        real = Path(os.path.realpath(path))
        if real.is_relative_to(os.path.realpath(folder)) and real.is_file() and real.stat().st_size <= MAX_FILE_BYTES:
            return real
    return None


def read_subagent(path: Path, folder: Path, parent: Source, read: Reader) -> list[RawMessage]:
    """Read a subagent's log, which must lie in `folder`. One that cannot be read is empty."""
    if not (real := own_file(path, folder)) or real in parent.subagent_logs:
        return []
    parent.subagent_logs.add(real)  # Each is read once, so logs that name each other come to an end.
    source = Source(parent.name, parent.path, is_subagent=True, subagent_logs=parent.subagent_logs)
    with suppress(OSError, MemctlError), real.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
        chats = read(read_records("", stream, source), source)
        return [message for chat in chats for message in WorkTracker().describe(chat.messages)]
    return []


def with_subagents(messages: list[RawMessage], work: Mapping[str, list[RawMessage]]) -> list[RawMessage]:
    """Put after each call in `work` what its subagent changed, ran and failed at. Its words and reads stay out."""
    if not work:
        return messages
    own, joined = {message.call for message in messages}, []
    for message in messages:
        joined.append(message)
        if message.name and message.call in work:
            # A subagent's log may start with a copy of its parent's.
            done = [one for one in work[message.call] if one.role == "tool" and not one.dropped and one.call not in own]
            joined += _adopted(done, message)
    return joined


def final_reply(messages: list[RawMessage]) -> str:
    """Find a subagent's report in its own messages. One that is still at work has none."""
    last = next((one for one in reversed(messages) if one.text and not one.dropped), None)
    return last.stored_text or last.text if last and last.role == "assistant" else ""


def _adopted(done: list[RawMessage], launch: RawMessage) -> Iterator[RawMessage]:
    kept = {message.call for message in done if _is_worth_keeping(message)}
    for message in done:
        if message.call in kept:
            call, part = f"{launch.call} {message.call}", "call" if message.name else "result"
            work = message.work | {"call": call, "subagent": True}
            yield replace(message, id=call, part=part, call=call, work=work, dropped=launch.dropped)


def _is_worth_keeping(message: RawMessage) -> bool:
    work = message.work
    return work.get("action") in ("edit", "delegate") or bool(work.get("errors") or main_steps(work.get("command", "")))
