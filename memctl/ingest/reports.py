"""What consolidate reports. These keys are what --json prints."""

from typing import TypedDict

from memctl.llm import Spent


class ImportReport(TypedDict):
    messages: int  # Newly stored.
    conversations: int  # With a new message.
    known: int  # Messages that were read, and had been stored or forgotten before.
    updated: int  # Of those, the ones that this reading made fuller, corrected or retired.
    excluded: int  # Messages in an excluded folder or project, or from before --since.
    skipped_records: int  # Bookkeeping, and record types that memctl does not know.
    files: int  # Read as transcripts or notes.
    unchanged_files: int
    other_files: int  # Met in a folder, and not transcripts.
    formats: dict[str, int]  # How many of `files` each format had.
    problems: list[str]


class ConsolidateReport(ImportReport):
    entries: int
    facts: int
    refused: int
    lines_added: int  # From the files that are followed.
    lines_retired: int
    spent: Spent | None


class Found(TypedDict):
    """An agent's logs, and what importing them would add."""

    agent: str
    path: str
    is_source: bool
    files: int
    conversations: int
    messages: int
    tokens: int
    cost: float | None  # In US dollars; none without a model, or where its price is unknown.


class FoundMemory(TypedDict):
    """Another tool's memory or rules, and how many facts reading them would add."""

    agent: str
    path: str
    facts: int
