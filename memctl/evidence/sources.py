"""The original words behind entries, and how far each speaker is trusted."""

from enum import IntEnum
from typing import cast

from memctl.index import Index
from memctl.index.corrections import in_its_project
from memctl.records.times import instant
from memctl.records.types import RAW_MARK, Entry, Evidence, Message

_FOREIGN = "foreign entry"


class Trust(IntEnum):
    TOOL = 0  # Program output and fetched pages: never evidence.
    HEARSAY = 1  # The assistant, or another program's raw transcript: MEMORY.md only, and never as a rule.
    FOREIGN = 2  # Another program's summary.
    USER = 3


def sources_of(index: Index, entry: Entry) -> list[Message]:
    """Read an entry's messages in order. Another program's entry is its own source."""
    if entry["method"] == "foreign":
        return [as_message(entry["id"], entry["at"], entry["content"], _FOREIGN)]
    found, amended = index.stored_by_id(entry["sources"]), index.amendments(entry["sources"])
    return [cast(Message, in_its_project(found[id], amended)) for id in entry["sources"] if id in found]


def as_message(id: str, at: str, text: str, source: str) -> Message:
    """Make a message of another program's entry, so that it can be quoted."""
    return {"id": id, "conversation": id, "at": at, "role": "user", "text": text, "source": source}


def trust_in(message: Message) -> Trust:
    """Rate how far a message's speaker is trusted."""
    if message.get("source") == _FOREIGN:
        return Trust.HEARSAY if message["text"].lstrip().startswith(RAW_MARK) else Trust.FOREIGN
    return {"user": Trust.USER, "assistant": Trust.HEARSAY}.get(message["role"], Trust.TOOL)


def source_message(evidence: list[Evidence], sources: list[Message]) -> Message:
    """The message that a claim stands or falls by: the latest of the most trusted that it quotes."""
    cited = {item["id"] for item in evidence}
    quoted = [message for message in sources if message["id"] in cited]
    return max(quoted, key=lambda message: (trust_in(message), instant(message["at"])))
