"""What a pack is asked for, and what comes back."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TypedDict

from memctl.base.errors import UsageError

Format = Literal["markdown", "vm", "json"]
Priority = Literal["pinned", "working", "query", "companion", "summary", "hot", "recent", "skill"]


@dataclass(frozen=True)
class PackOptions:
    """A pack's limits and layout."""

    budget: int | None = None  # In tokens; the workspace's `pack_budget` if not given.
    max_chars: int | None = None
    max_bytes: int | None = None
    format: Format = "markdown"
    include: Collection[str] = ()  # Ids or their prefixes.
    ids: bool | None = None  # By default only the vm format shows them. JSON always does.
    timestamps: bool = False
    max_item_chars: int | None = None
    exclude: Collection[str] = ()  # The `keys` of earlier packs.
    only_relevant: bool = False  # Nothing but clear answers to the query.
    facts_only: bool = False
    # The rest is set by the hooks.
    reader: Literal["pipe", "chat", "subagent"] = "pipe"
    agent: str = ""  # It is not given the lines of a file that it loads itself.
    has_tool_hooks: bool = False  # Lines with a trigger will come at their moment, so a briefing leaves them out.
    continues: str | None = None  # The reader's own chat, to recap in place of another.
    references: Collection[str] = ()  # The pull requests, tickets, commits and branches that a prompt names.
    triggered: Collection[str] = ()  # The lines whose trigger the query holds.

    def __post_init__(self) -> None:
        for name in ("budget", "max_chars", "max_bytes", "max_item_chars"):
            if (value := getattr(self, name)) is not None and value < 0:
                raise UsageError(f"The {name.replace('_', ' ')} cannot be {value}.", fix="Give 0 or more.")
        if self.format not in ("markdown", "vm", "json"):
            raise UsageError(f"There is no format {self.format!r}.", fix="Use markdown, vm or json.")


class PackedItem(TypedDict):
    """One item, as `--explain` describes it."""

    id: str
    kind: str
    claim: Priority
    tier: str
    day: str | None  # When it was said. A note or a skill has none.
    score: float | None
    tokens: int
    cut: bool
    text: str


class Pack(TypedDict):
    """A pack's text, and how it came about."""

    text: str
    budget: int
    tokens: int  # Never less than the text has.
    items: list[PackedItem]
    missed: list[PackedItem]  # The best of those that did not fit.
    keys: list[str]  # One for each passage in the text.
    problems: list[str]  # Why a summary could not be made.
