"""The one way in. The CLI, the hook, the MCP server and the public functions all call `Memory`.

A method imports its job when it is called, so that `pack` and `hook` load nothing that they do not use.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from memctl.base.errors import MemctlError
from memctl.base.paths import readable
from memctl.index.scope import Scope
from memctl.packing.options import Format, Pack, PackOptions
from memctl.projects import Projects
from memctl.records.times import Day
from memctl.records.types import Actor
from memctl.store import Progress, Store
from memctl.workspace.layout import Location

if TYPE_CHECKING:
    from memctl.base.checks import Check
    from memctl.commands.compact import CompactReport
    from memctl.commands.facts import Marked, Remembered
    from memctl.commands.facts.from_files import RememberedFiles
    from memctl.commands.forget import ForgetReport
    from memctl.commands.log import GivenToChat, LoggedChange
    from memctl.commands.search import Hit
    from memctl.commands.show import Shown, Why
    from memctl.commands.status import Status
    from memctl.commands.sync import SyncReport
    from memctl.commands.undo import UndoReport
    from memctl.dreaming.report import DreamReport
    from memctl.dreaming.waiting import Waiting
    from memctl.ingest.reports import ConsolidateReport, Found, FoundMemory, ImportReport
    from memctl.llm import Model
    from memctl.packing.into import SharedReport

__all__ = ["Format", "Memory", "Pack", "PackOptions", "Scope"]

log = logging.getLogger(__name__)

Paths = Sequence[str | PathLike[str]]


class Memory:
    """An open workspace, with a method for each command. Each returns what that command's `--json` prints."""

    def __init__(self, store: Store) -> None:
        self._store, self.workspace, self.dry_run, self.now = store, store.workspace, store.dry_run, store.now

    @classmethod
    def open(cls, workspace: Location = None, *, dry_run: bool = False, progress: Progress | None = None) -> Self:
        """Find a workspace as the command line does. Use the result in a `with` block."""
        store = Store.open(workspace, dry_run=dry_run)
        store.progress = progress or store.progress
        return cls(store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def open_model(self, name: str | None = None, no_llm: bool = False) -> "Model | None":
        """Open the named model or else the user's own, under this workspace's spending caps."""
        from memctl.llm import open_model

        return open_model(self.workspace, name, no_llm)

    def project_of(self, folder: str) -> str | None:
        """Name the project that a folder belongs to, and remember it for when the folder is gone."""
        return Projects(self._store).of_folder(folder)

    def consolidate(
        self,
        paths: Paths = (),
        *,
        format: str | None = None,
        since: Day = None,
        project: str | None = None,
        messages: Sequence[Mapping[str, Any]] | None = None,
        conversation: str | None = None,
        model: "Model | None" = None,
    ) -> "ConsolidateReport":
        """Store new messages, and write history entries for them."""
        from memctl.ingest.consolidate import consolidate

        if not paths and messages is None:
            self._follow_top_level_memory()
        return consolidate(
            self._store,
            paths,
            format=format,
            since=since,
            project=self._named(project),
            messages=messages,
            conversation=conversation,
            model=model,
        )

    def import_chats(self, paths: Paths, *, ends_only: bool = False) -> "ImportReport":
        """Store new messages, and leave their entries for later. `ends_only` skips what was read of a long log."""
        from memctl.ingest.importing import import_chats

        return import_chats(self._store, paths, ends_only=ends_only)

    def needs_repack(self) -> bool:
        """Say whether git has so many loose objects that `repack` is worth its time."""
        from memctl.workspace.git import Repository

        return Repository(self.workspace.root).has_many_loose_objects()

    def repack(self) -> None:
        """Let git store the last commits as deltas."""
        from memctl.workspace.transaction import repack

        repack(self.workspace)

    def discover(self, model: "Model | None", since: str | None = None) -> "list[Found]":
        """List the agents' logs on this machine, with what importing them would add."""
        from memctl.ingest.discovery import discover

        return discover(self._store, model, since)

    def discover_memory_files(self) -> "list[FoundMemory]":
        """List other tools' memory and rules on this machine, with how many facts each would add."""
        from memctl.ingest.discovery import memory_places

        with Memory(Store(self.workspace, dry_run=True)) as preview:
            found: list[FoundMemory] = []
            for tool, path in memory_places():
                with suppress(MemctlError, OSError):  # It is empty, excluded or unreadable, so there is no offer.
                    found.append(
                        {"agent": tool, "path": readable(path), "facts": len(preview.remember_file(path)["added"])}
                    )
        return [place for place in found if place["facts"]]

    def adopt_neighbours(self) -> tuple[int, int]:
        """Read the MEMORY.md and daily notes that OpenClaw keeps here, and count the new facts and entries."""
        from memctl.ingest.consolidate import consolidate

        facts, notes = self._follow_top_level_memory(), self.workspace.daily_notes()
        return facts, consolidate(self._store, notes)["entries"] if notes else 0

    def add_sources(self, paths: list[str]) -> None:
        """Add folders to those that `consolidate` reads when it is given no path."""
        from memctl.ingest.discovery import add_sources

        add_sources(paths)

    def refresh_index(self) -> None:
        """Bring the index up to date, however long that takes."""
        self._store.index.refresh()

    def dream(self, model: "Model | None", *, retry: bool = False) -> "DreamReport":
        """Distil pending entries into the Markdown files and skills."""
        from memctl.dreaming import dream

        return dream(self._store, model, retry=retry)

    def accept(self, hold: str) -> "DreamReport":
        """Make the edits that a dream held back."""
        from memctl.dreaming import accept

        return accept(self._store, hold)

    def decline(self, hold: str) -> None:
        """Drop the edits that a dream held back."""
        from memctl.dreaming import decline

        decline(self._store, hold)

    def waiting(self) -> "list[Waiting]":
        """List what waits for the user's decision, with its evidence."""
        from memctl.dreaming import list_waiting

        return list_waiting(self._store)

    def compact_history(self, model: "Model | None", *, keep: int | None = None) -> "CompactReport":
        """Trim history.jsonl, and digest what left it."""
        from memctl.commands.compact import compact_history

        return compact_history(self._store, model, keep=keep)

    def pack(self, query: str, options: PackOptions, scope: Scope, *, summarize_with: "Model | None" = None) -> Pack:
        """Choose the best context for a query, or with none a briefing, within a budget."""
        from memctl.packing import pack

        return pack(self._store, query, options, self._checked(scope), summarize_with=summarize_with)

    def pack_into(self, file: str | PathLike[str], project: str | None, budget: int | None = None) -> "SharedReport":
        """Keep a project's facts in a marked block of a file."""
        from memctl.packing.into import pack_into

        return pack_into(self._store, file, self._checked(Scope(project)).project, budget)

    def search(self, query: str, scope: Scope, *, limit: int = 10) -> "list[Hit]":
        """Find facts, messages, entries and skills, best match first."""
        from memctl.commands.search import search

        return search(self._store, query, self._checked(scope), limit=limit)

    def show(self, id: str, *, context: int = 3) -> "Shown":
        """Read a record in its surroundings."""
        from memctl.commands.show import show

        return show(self._store, id, context=context)

    def why(self, text: str) -> "Why":
        """Trace a fact, given by its words or its id, back to what was said."""
        from memctl.commands.show import why

        return why(self._store, text)

    def remember(
        self,
        text: str,
        *,
        tags: Sequence[str] = (),
        importance: int | None = None,
        pin: bool = False,
        project: str | None = None,
        replaces: str | None = None,
        by: Actor = "user",
    ) -> "Remembered":
        """Put a fact into MEMORY.md now."""
        from memctl.commands.facts import remember

        project = self._named(project)
        return remember(
            self._store, text, tags=tags, importance=importance, pin=pin, project=project, replaces=replaces, by=by
        )

    def remember_file(
        self,
        path: str | PathLike[str],
        *,
        tags: Sequence[str] = (),
        importance: int | None = None,
        pin: bool = False,
        project: str | None = None,
    ) -> "RememberedFiles":
        """Add a fact for each item of another tool's memory or rules."""
        from memctl.commands.facts.from_files import remember_files

        project = self._named(project)
        return remember_files(self._store, path, tags=tags, importance=importance, pin=pin, project=project)

    def set_pinned(self, facts: Sequence[str], *, pinned: bool) -> "Marked":
        """Pin or unpin facts, given by their ids or words."""
        from memctl.commands.facts import set_pinned

        return set_pinned(self._store, facts, pinned=pinned)

    def used(self, ids: Sequence[str], *, by: Actor = "user") -> "Marked":
        """Report the items that helped, so that they rank higher and stay."""
        from memctl.commands.facts import used

        return used(self._store, ids, by=by)

    def forget(
        self,
        what: str | None = None,
        *,
        conversation: str | None = None,
        project: str | None = None,
        purge: bool = False,
    ) -> "ForgetReport":
        """Remove a text, a record, a conversation or a project for good, with all that was derived from it."""
        from memctl.commands.forget import forget

        return forget(self._store, what, conversation=conversation, project=self._named(project), purge=purge)

    def undo(self, change: str | None = None) -> "UndoReport":
        """Revert one change: by default, the latest that touched a fact."""
        from memctl.commands.undo import undo

        return undo(self._store, change)

    def log(self, change: str | None = None, *, limit: int | None = 20) -> "list[LoggedChange]":
        """List the changes, newest first, or just the one that is named."""
        from memctl.commands.log import log

        return log(self._store, change, limit=limit)

    def given(self, *, limit: int = 20) -> "list[GivenToChat]":
        """List what the hooks gave to recent chats."""
        from memctl.commands.log import given

        return given(self._store, limit=limit)

    def status(self) -> "Status":
        """Report what is stored, how full the memory is, and what waits."""
        from memctl.commands.status import status

        return status(self._store, self.open_model())

    def sync(self, remote: str | None = None, *, push: bool = True) -> "SyncReport":
        """Pull, merge and push through a git remote."""
        from memctl.commands.sync import sync

        return sync(self._store, remote, push=push)

    def check(self, *, fix: bool = False) -> "list[Check]":
        """Check the workspace's files, index and repository. With `fix`, first make the repairs that lose nothing."""
        from memctl.commands.doctor import check_workspace

        return check_workspace(self._store, fix=fix)

    def _follow_top_level_memory(self) -> int:
        """Add what is new in a MEMORY.md that another program keeps at the top of the workspace, and count it."""
        if not (path := self.workspace.top_level_memory()):
            return 0
        from memctl.commands.facts.from_files import remember_files

        try:
            return len(remember_files(self._store, path, may_be_empty=True)["added"])
        except MemctlError as error:
            log.warning("%s", error.with_fix)
            return 0

    def _named(self, project: str | None) -> str | None:
        return Projects(self._store).named(project) if project else project

    def _checked(self, scope: Scope) -> Scope:
        """Resolve a scope's project. Warn of a project or a tag that nothing has, since it may be mistyped."""
        scope = replace(scope, project=self._named(scope.project))
        for name in self._store.index.read(lambda reader: list(reader.unknown_names(scope))):
            log.warning("Nothing in memory has %s.", name)
        return scope
