"""Finding what other agents keep on this machine, and storing the part that the user chooses."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from memctl.base.errors import MemctlError
from memctl.base.paths import expanded, readable
from memctl.commands.facts.from_files import remember_files
from memctl.ingest.consolidate import consolidate
from memctl.ingest.exclusions import Exclusions
from memctl.ingest.find_files import Walk, agent_homes, unreadable_stores, usual_places
from memctl.ingest.importing import Importer
from memctl.ingest.reports import ConsolidateReport, Found, FoundMemory
from memctl.ingest.sources import add_sources, sources_of
from memctl.projects import Projects
from memctl.store import Store
from memctl.workspace.checkouts import find_checkout
from memctl.workspace.settings import folder_in, load_user_config

if TYPE_CHECKING:
    from memctl.llm import Model

log = logging.getLogger(__name__)


_PROJECT_RULES = (
    "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules", "AGENTS.md", "GEMINI.md",
    ".cursorrules", ".cursor/rules", ".github/copilot-instructions.md",
)  # fmt: skip
_CHARACTERS_PER_TOKEN = 4
# For the estimate: a reply is taken to be a tenth as long as what it is about.
_REPLY_SHARE = 10


class Discovered(TypedDict):
    """The agents' logs, and their files of memory or rules."""

    found: list[Found]
    memory_files: list[FoundMemory]


class StoredFinds(TypedDict):
    """What came of storing them."""

    added: list[str]  # The new sources.
    stored: ConsolidateReport | None
    facts: int


def discover(store: Store, model: "Model | None", since: str | None, *, read_logs: bool) -> Discovered:
    """List the agents' logs, memory and rules, with what storing them would add. Unread logs are only counted."""
    logs = _logs(store, model, since, read_logs)
    files: list[FoundMemory] = []
    with Store(store.workspace, dry_run=True) as preview:
        for tool, path in _memory_places():
            with suppress(MemctlError, OSError):  # It is empty, excluded or unreadable, so there is no offer.
                if facts := len(remember_files(preview, path)["added"]):
                    files.append({"agent": tool, "path": readable(path), "facts": facts})
    return {"found": logs, "memory_files": files}


def store_discovered(store: Store, chosen: Discovered, since: str | None) -> StoredFinds:
    """Store logs and facts, with no model call. The logs become sources, for later runs to read."""
    logs = [place["path"] for place in chosen["found"]]
    added = [place["path"] for place in chosen["found"] if not place["is_source"]]
    if added and not store.dry_run:
        add_sources(store, added)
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


def _logs(store: Store, model: "Model | None", since: str | None, read: bool) -> list[Found]:
    """List the agents' logs on this machine, with what importing them would add."""
    preview = Store(store.workspace, dry_run=True)
    preview.progress = store.progress
    sources = [expanded(source) for source in sources_of(preview)]
    places = [
        *usual_places(),
        ("aider", Path.cwd() / ".aider.chat.history.md"),
        ("SpecStory", Path.cwd() / ".specstory" / "history"),
    ]
    with preview:
        found = [
            _measure(preview, agent, path, model, since) if read else _count(preview, agent, path)
            for agent, path in places
            if path.exists()
        ]
    for agent, path, advice in unreadable_stores():
        log.warning("%s keeps chats in %s, which memctl cannot read. %s", agent, readable(path), advice)
    for place in found:
        place["is_source"] = any(map(expanded(place["path"]).is_relative_to, sources))
    return [place for place in found if place["files"]]


def _memory_places() -> list[tuple[str, Path]]:
    """List the memory and rules of the agents on this machine, and of the repository that this is run in."""
    homes = agent_homes()
    checkout = find_checkout(str(Path.cwd()))
    here = Path(checkout.top) if checkout else Path.cwd()
    places = [
        ("Claude Code", homes["claude"] / "CLAUDE.md"),
        *(("Claude Code", folder) for folder in sorted(homes["claude"].glob("projects/*/memory"))),
        ("Codex CLI", homes["codex"] / "AGENTS.md"),
        ("Gemini CLI", homes["gemini"] / "GEMINI.md"),
        ("Hermes", (folder_in("HERMES_HOME") or Path.home() / ".hermes") / "memories"),
        *(("This project", here / name) for name in _PROJECT_RULES),
    ]
    return [(tool, path) for tool, path in places if path.exists()]


def _count(store: Store, agent: str, path: Path) -> Found:
    walk = Walk(store.workspace, Exclusions(load_user_config(), Projects(store)), [])
    files = sum(1 for _ in walk.files(path))
    return Found(
        agent=agent, path=readable(path), is_source=False, files=files, conversations=0, messages=0, tokens=0, cost=None
    )


def _measure(preview: Store, agent: str, path: Path, model: "Model | None", since: str | None) -> Found:
    importer = Importer(preview, since=since)
    report = importer.run([path])
    tokens = importer.batches.characters // _CHARACTERS_PER_TOKEN
    return {
        "agent": agent,
        "path": readable(path),
        "is_source": False,
        "files": report["files"] + report["unchanged_files"],
        "conversations": report["conversations"],
        "messages": report["messages"],
        "tokens": tokens,
        "cost": model.price(tokens, tokens // _REPLY_SHARE) if model else None,
    }
