"""`Memory`, which the command line, the MCP server and the functions of `memctl.__all__` all call.

A method imports its command when it is called, so that `pack` loads nothing that it does not use.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, Self

from memctl.base.errors import UsageError
from memctl.index.scope import EVERYTHING, Scope
from memctl.packing.options import Format, Pack, PackOptions
from memctl.projects import Projects
from memctl.records.times import NIGHTLY_TIME, Day, parse_time_of_day
from memctl.records.types import Actor
from memctl.store import Progress, Store
from memctl.workspace.layout import Location

if TYPE_CHECKING:
    from memctl.commands.compact import CompactReport
    from memctl.commands.discover import Discovered, StoredFinds
    from memctl.commands.facts import Marked, Remembered
    from memctl.commands.facts.from_files import RememberedFiles
    from memctl.commands.forget import ForgetReport
    from memctl.commands.init import InitReport, Recurring
    from memctl.commands.log import GivenToChat, LoggedChange
    from memctl.commands.search import Hit
    from memctl.commands.show import Shown
    from memctl.commands.status import Status
    from memctl.commands.sync import SyncReport
    from memctl.commands.undo import UndoReport
    from memctl.commands.why import Why
    from memctl.compression import CompressReport
    from memctl.dreaming.report import DreamReport
    from memctl.dreaming.waiting import Waiting
    from memctl.ingest.reports import ConsolidateReport
    from memctl.integrations.connect import Connection
    from memctl.integrations.doctor import Diagnosis
    from memctl.integrations.nightly import NightlyReport
    from memctl.integrations.schedule import Schedule
    from memctl.llm import Model
    from memctl.packing.into import SharedReport

__all__ = ["Format", "Memory"]

logger = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")


def _text_of(report: Callable[Arguments, Pack]) -> Callable[Arguments, str]:
    """Make `pack` from `pack_report`, so that their arguments are written once."""

    def pack(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        """Return the best context for a query, or with none a briefing, as the text that the command prints."""
        return report(*args, **kwargs)["text"]

    vars(pack)["__wrapped__"] = report
    return pack


class Memory:
    """An open workspace. Each method is the command or flag of its name, and returns what its `--json` prints.

    A failure raises `MemctlError`. Work that was only partly done (exit code 3) returns a report whose `problems` is
    not empty. Nothing asks for confirmation.
    """

    def __init__(self, store: Store, scope: Scope = EVERYTHING) -> None:
        self._store, self.workspace, self._scope = store, store.workspace, scope

    @classmethod
    def open(cls, workspace: Location = None, *, dry_run: bool = False, progress: Progress | None = None) -> Self:
        """Find a workspace as the command line does, for a `with` block. `dry_run` holds for every call on it."""
        store = Store.open(workspace, dry_run=dry_run)
        store.progress = progress or store.progress
        return cls(store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    @staticmethod
    def init(
        *,
        model: str | None = None,
        model_command: str | None = None,
        clone: str | None = None,
        dry_run: bool = False,
        workspace: Location = None,
    ) -> "InitReport":
        """Create, adopt or join a workspace, and save the model if one is given."""
        from memctl.commands.init import init
        from memctl.llm import set_up_model

        chosen = set_up_model(model, model_command, dry_run)["model"] if model or model_command else None
        return init(workspace, clone=clone, dry_run=dry_run) | {"model": chosen}

    def recurring(self) -> "list[Recurring]":
        """List the mistakes and the user's directions that the most chats had, as `init` does on a terminal."""
        from memctl.commands.init import recurring

        return recurring(self._store)

    def consolidate(
        self,
        *paths: str | PathLike[str],
        format: str | None = None,
        since: Day = None,
        project: str | None = None,
        messages: Sequence[Mapping[str, Any]] | None = None,
        conversation: str | None = None,
        model: str | None = None,
        no_llm: bool = False,
    ) -> "ConsolidateReport":
        """Store new messages, and write history entries for them. `format` is the command's `--from`.

        In place of paths, give `messages`, in OpenAI's or Anthropic's form. Pass the whole chat each time, with a
        `conversation` name of your choice: what is stored already is not stored again.
        """
        from memctl.commands.discover import follow_top_level_memory
        from memctl.commands.facts.followed import follow_files
        from memctl.ingest.consolidate import consolidate

        chosen = self._model(model, no_llm)
        added = retired = 0
        if not paths and messages is None:
            follow_top_level_memory(self._store)
            added, retired = follow_files(self._store)
        report = consolidate(
            self._store,
            paths,
            format=format,
            since=since,
            project=self._named(project),
            messages=messages,
            conversation=conversation,
            model=chosen,
        )
        return report | {"lines_added": added, "lines_retired": retired}

    def discover(
        self, *, since: str | None = None, read_logs: bool = True, model: str | None = None, no_llm: bool = False
    ) -> "Discovered":
        """List the agents' logs, memory and rules on this machine, with what storing them would add.

        Without `read_logs` it only counts the logs' files, which is much quicker.
        """
        from memctl.commands.discover import discover

        return discover(self._store, self._model(model, no_llm), since, read_logs=read_logs)

    def store_discovered(self, chosen: "Discovered", *, since: str | None = None) -> "StoredFinds":
        """Store what `discover` listed, or a part of it, with no model call. The logs become sources."""
        from memctl.commands.discover import store_discovered

        return store_discovered(self._store, chosen, since)

    def dream(self, *, retry: bool = False, model: str | None = None, no_llm: bool = False) -> "DreamReport":
        """Distil pending entries into the Markdown files and skills."""
        from memctl.dreaming import dream

        return dream(self._store, self._model(model, no_llm), retry=retry)

    def review(self) -> "list[Waiting]":
        """List what waits for the user's decision, with its evidence."""
        from memctl.dreaming import list_waiting

        return list_waiting(self._store)

    def accept(self, id: str) -> "DreamReport":
        """Make the edits that a dream held back."""
        from memctl.dreaming import accept

        return accept(self._store, id)

    def decline(self, id: str) -> None:
        """Drop the edits that a dream held back."""
        from memctl.dreaming import decline

        decline(self._store, id)

    def compact_history(
        self, keep: int | None = None, *, model: str | None = None, no_llm: bool = False
    ) -> "CompactReport":
        """Trim history.jsonl, and digest what left it."""
        from memctl.commands.compact import compact_history

        return compact_history(self._store, self._model(model, no_llm), keep=keep)

    def pack_report(
        self,
        query: str = "",
        budget: int | None = None,
        *,
        max_chars: int | None = None,
        format: Format = "markdown",
        include: Sequence[str] = (),
        ids: bool | None = None,
        timestamps: bool = False,
        max_item_chars: int | None = None,
        only_relevant: bool = False,
        facts_only: bool = False,
        project: str | None = None,
        tag: Sequence[str] = (),
        since: Day = None,
        until: Day = None,
        as_of: Day = None,
        summarize: bool = False,
        model: str | None = None,
        no_llm: bool = False,
    ) -> Pack:
        """Make a pack, and return its text with what `--explain` tells."""
        from memctl.packing import pack

        options = PackOptions(
            budget=budget,
            max_chars=max_chars,
            format=format,
            include=_listed(include),
            ids=ids,
            timestamps=timestamps,
            max_item_chars=max_item_chars,
            only_relevant=only_relevant,
            facts_only=facts_only,
        )
        scope = self._checked(Scope.of(project, since, until, as_of, _listed(tag)))
        summarizer = self._model(model, no_llm) if summarize else None
        return pack(self._store, query, options, scope, summarize_with=summarizer)

    pack = _text_of(pack_report)

    def pack_into(
        self, file: str | PathLike[str], *, project: str | None = None, budget: int | None = None
    ) -> "SharedReport":
        """Keep a project's facts in a marked block of a file."""
        from memctl.packing.into import pack_into

        return pack_into(self._store, file, self._checked(Scope(project)).project, budget)

    def search(
        self,
        query: str = "",
        limit: int = 10,
        *,
        project: str | None = None,
        tag: Sequence[str] = (),
        since: Day = None,
        until: Day = None,
        as_of: Day = None,
    ) -> "list[Hit]":
        """Find facts, messages, entries and skills, best match first. With no query, list the chats, newest first."""
        from memctl.commands.search import search

        scope = self._checked(Scope.of(project, since, until, as_of, _listed(tag)))
        return search(self._store, query, scope, limit=limit)

    def show(self, id: str, *, context: int = 3) -> "Shown":
        """Read a record in its surroundings."""
        from memctl.commands.show import show

        return show(self._store, id, self._scope, context=context)

    def why(self, text: str) -> "Why":
        """Trace a fact to what was said, or a commit, a `PATH:LINE` or a path to the chats that made it."""
        from memctl.commands.why import why

        return why(self._store, text, self._scope)

    def remember(
        self,
        text: str,
        *,
        tag: Sequence[str] = (),
        importance: int | None = None,
        pin: bool = False,
        project: str | None = None,
        replaces: str | None = None,
        when: Sequence[str] = (),
        before: Sequence[str] = (),
        by: Actor = "user",
    ) -> "Remembered":
        """Put a fact into MEMORY.md now. `replaces` names one that it corrects, by id or by words."""
        from memctl.commands.facts import remember

        return remember(
            self._store,
            text,
            tags=_listed(tag),
            importance=importance,
            pin=pin,
            project=self._named(project),
            replaces=replaces,
            when=_listed(when),
            before=_listed(before),
            by=by,
            scope=self._scope,
        )

    def remember_file(
        self,
        path: str | PathLike[str],
        *,
        tag: Sequence[str] = (),
        importance: int | None = None,
        pin: bool = False,
        project: str | None = None,
    ) -> "RememberedFiles":
        """Add a fact for each item of another tool's memory or rules."""
        from memctl.commands.facts.from_files import remember_files

        tags, project = _listed(tag), self._named(project)
        return remember_files(self._store, path, tags=tags, importance=importance, pin=pin, project=project)

    def pin(self, *facts: str) -> "Marked":
        """Keep facts, given by their ids or words, in every pack and out of dream's reach."""
        from memctl.commands.facts import set_pinned

        return set_pinned(self._store, facts, pinned=True)

    def unpin(self, *facts: str) -> "Marked":
        """Release pinned facts."""
        from memctl.commands.facts import set_pinned

        return set_pinned(self._store, facts, pinned=False)

    def used(self, *ids: str, by: Actor = "user") -> "Marked":
        """Report the items that helped, so that they rank higher and stay."""
        from memctl.commands.facts import used

        return used(self._store, ids, self._scope, by=by)

    def forget(
        self,
        what: str | None = None,
        *,
        conversation: str | None = None,
        project: str | None = None,
        secrets: bool = False,
        purge: bool = False,
    ) -> "ForgetReport":
        """Remove a text, a record, a conversation, a project or stored secrets for good, with all derived from it."""
        from memctl.commands.forget import forget

        project = self._named(project)
        return forget(self._store, what, conversation=conversation, project=project, secrets=secrets, purge=purge)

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

        return status(self._store, self._model(None, no_llm=False))

    def doctor(self, *, fix: bool = False, model: str | None = None, no_llm: bool = False) -> "Diagnosis":
        """Check the files, index, git, model, hooks and schedule. `fix` first makes the repairs that lose nothing."""
        from memctl.integrations.doctor import doctor

        return doctor(self._store, fix=fix, model=model, no_llm=no_llm)

    def compress(
        self, messages: Sequence[Mapping[str, Any]] | Mapping[str, Any], budget: int | None = None, **options: Any
    ) -> "CompressReport":
        """Call `memctl.compress`, which needs no workspace, and save what it cuts in this one."""
        from memctl.compression import compress

        return compress(messages, budget, **options, dry_run=self._store.dry_run, workspace=self.workspace.root)

    def sync(self, remote: str | None = None) -> "SyncReport":
        """Pull, merge and push through a git remote."""
        from memctl.commands.sync import sync

        return sync(self._store, remote)

    def schedule(self, *, at: str = NIGHTLY_TIME, show: bool = False, remove: bool = False) -> "Schedule":
        """Have cron or launchd start the nightly run at a time of day; or show that schedule, or remove it."""
        from memctl.integrations import schedule

        due, now, dry_run = parse_time_of_day(at), self._store.now(), self._store.dry_run
        if show:
            return schedule.show(self.workspace, now)
        if remove:
            return schedule.remove(self.workspace, now, dry_run=dry_run)
        return schedule.install(self.workspace, now, due, dry_run=dry_run)

    def schedule_text(self, scheduler: str = "cron", *, at: str = NIGHTLY_TIME) -> dict[str, str]:
        """Write the schedule for cron, systemd or launchd, as `schedule --print` does."""
        from memctl.integrations.timers import Timer

        timer = Timer.of(self.workspace.root, parse_time_of_day(at))
        return {"name": timer.name, "text": timer.written_for(scheduler)}

    def run_nightly(self, *, at: str = NIGHTLY_TIME, if_due: bool = False, quiet: bool = True) -> "NightlyReport":
        """Do the nightly run now, as `schedule --run` does. Unless it is `quiet`, each step prints as it goes."""
        from memctl.integrations.nightly import run_nightly

        if self._store.dry_run:
            raise UsageError(
                "--run has no dry run, since each step builds on the last.", fix="Try: memctl dream --dry-run"
            )
        return run_nightly(self.workspace, self._store.now, parse_time_of_day(at), if_due=if_due, quiet=quiet)

    def connect(self, agent: str, *, remove: bool = False) -> "Connection":
        """Add memctl's hooks and MCP server to an agent's settings, or take them out."""
        from memctl.integrations.connect import connect, disconnect

        if remove:
            return disconnect(agent, dry_run=self._store.dry_run)
        return connect(agent, self.workspace.root, dry_run=self._store.dry_run)

    def within(self, project: str | None) -> "Memory":
        """Confine `pack`, `search`, `show`, `why`, `used` and `remember` to what an agent in a project may see.

        None is no project, and `.` is the current folder, whether or not it is in one.
        """
        projects = Projects(self._store)
        scope = projects.scope_at(str(Path.cwd())) if project == "." else projects.resolved(Scope(project))
        return Memory(self._store, scope)

    @property
    def project(self) -> str | None:
        """The project that this is confined to."""
        return self._scope.project

    def _model(self, name: str | None, no_llm: bool) -> "Model | None":
        from memctl.llm import open_model

        return open_model(self.workspace, name, no_llm)

    def _named(self, project: str | None) -> str | None:
        name = Projects(self._store).named(project) if project else project
        if not self._scope.shows(name):
            here = self._scope.project or "no project"
            raise UsageError(f"This memory is that of {here}, and cannot reach {project}.", fix="Name no project.")
        return name

    def _checked(self, scope: Scope) -> Scope:
        """Resolve a scope's project. Warn of a project or a tag that nothing has, since it may be mistyped."""
        self._named(scope.project)
        if not (own := self._scope).every_project:
            return replace(own, since=scope.since, until=scope.until, as_of=scope.as_of, tags=scope.tags)
        scope = Projects(self._store).resolved(scope)
        for name in self._store.index.read(lambda reader: list(reader.unknown_names(scope))):
            logger.warning("Nothing in memory has %s.", name)
        return scope


def _listed(values: Sequence[str]) -> tuple[str, ...]:
    """A string is a sequence too, but `tag="ops"` does not mean three tags."""
    return (values,) if isinstance(values, str) else tuple(values)
