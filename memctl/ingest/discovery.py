"""Finding the agents' logs on this machine, and what importing them would add. Nothing is imported."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from memctl.base.paths import expanded, readable
from memctl.ingest.find_files import agent_homes, unreadable_stores, usual_places
from memctl.ingest.importing import Importer
from memctl.ingest.reports import Found
from memctl.store import Store
from memctl.workspace.checkouts import find_checkout
from memctl.workspace.settings import folder_in, load_user_config, save_user_config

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


def discover(store: Store, model: "Model | None", since: str | None = None) -> list[Found]:
    """List the agents' logs and memory on this machine, with what importing them would add."""
    preview = Store(store.workspace, dry_run=True)
    preview.progress = store.progress
    sources = [expanded(source) for source in load_user_config().sources]
    places = [
        *usual_places(),
        ("aider", Path.cwd() / ".aider.chat.history.md"),
        ("SpecStory", Path.cwd() / ".specstory" / "history"),
    ]
    with preview:
        found = [_measure(preview, agent, path, model, since) for agent, path in places if path.exists()]
    for agent, path, advice in unreadable_stores():
        log.warning("%s keeps chats in %s, which memctl cannot read. %s", agent, readable(path), advice)
    for place in found:
        place["is_source"] = any(map(expanded(place["path"]).is_relative_to, sources))
    return [place for place in found if place["files"]]


def memory_places() -> list[tuple[str, Path]]:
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


def add_sources(paths: list[str]) -> None:
    """Add paths to `sources` in the user's config file."""
    save_user_config(sources=list(dict.fromkeys([*load_user_config().sources, *paths])))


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
