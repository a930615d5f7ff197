"""Finding what other agents keep on this machine, and storing the part that the user chooses."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, TypedDict

from memctl.base.errors import MemctlError
from memctl.base.paths import readable
from memctl.commands.facts.from_files import remember_files
from memctl.ingest import discovery
from memctl.ingest.consolidate import consolidate
from memctl.ingest.reports import ConsolidateReport, Found, FoundMemory
from memctl.store import Store

if TYPE_CHECKING:
    from memctl.llm import Model

log = logging.getLogger(__name__)


class Discovered(TypedDict):
    """The agents' logs, and their files of memory or rules."""

    found: list[Found]
    memory_files: list[FoundMemory]


class StoredFinds(TypedDict):
    """What came of storing them."""

    added: list[str]  # The new sources.
    stored: ConsolidateReport | None
    facts: int


def discover(store: Store, model: "Model | None", since: str | None) -> Discovered:
    """List the agents' logs, memory and rules, with what storing them would add."""
    logs = discovery.discover(store, model, since)
    files: list[FoundMemory] = []
    with Store(store.workspace, dry_run=True) as preview:
        for tool, path in discovery.memory_places():
            with suppress(MemctlError, OSError):  # It is empty, excluded or unreadable, so there is no offer.
                if facts := len(remember_files(preview, path)["added"]):
                    files.append({"agent": tool, "path": readable(path), "facts": facts})
    return {"found": logs, "memory_files": files}


def store_discovered(store: Store, chosen: Discovered, since: str | None) -> StoredFinds:
    """Store logs and facts, with no model call. The logs become sources, for later runs to read."""
    logs = [place["path"] for place in chosen["found"]]
    added = [place["path"] for place in chosen["found"] if not place["is_source"]]
    if added and not store.dry_run:
        discovery.add_sources(added)
    stored = consolidate(store, logs, since=since) if logs else None
    facts = sum(len(remember_files(store, file["path"])["added"]) for file in chosen["memory_files"])
    return {"added": added, "stored": stored, "facts": facts}


def follow_top_level_memory(store: Store) -> int:
    """Add what is new in a MEMORY.md that another program keeps at the top of the workspace, and count it."""
    if not (path := store.workspace.top_level_memory()):
        return 0
    try:
        return len(remember_files(store, path, may_be_empty=True)["added"])
    except MemctlError as error:
        log.warning("%s", error.with_fix)
        return 0
