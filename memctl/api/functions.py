"""The public Python API. Each function is the command of its name, and returns what its `--json` prints.

`workspace` is found as on the command line when it is not given. A failure raises `MemctlError`. Work that was only
partly done (exit code 3) returns a report whose `problems` is not empty.
"""

import shutil
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memctl.api import Memory
from memctl.base.errors import MemctlError
from memctl.index.scope import Scope
from memctl.packing.options import Format, PackOptions
from memctl.records.times import Day
from memctl.store import Store
from memctl.workspace.layout import Location, locate

if TYPE_CHECKING:
    from memctl.commands.compact import CompactReport
    from memctl.commands.facts import Marked, Remembered
    from memctl.commands.forget import ForgetReport
    from memctl.commands.init import InitReport
    from memctl.commands.search import Hit
    from memctl.commands.show import Shown, Why
    from memctl.commands.status import Status
    from memctl.commands.undo import UndoReport
    from memctl.compression import CompressReport
    from memctl.dreaming.report import DreamReport
    from memctl.ingest.reports import ConsolidateReport


def init(
    *,
    model: str | None = None,
    model_command: str | None = None,
    clone: str | None = None,
    dry_run: bool = False,
    workspace: Location = None,
) -> "InitReport":
    """Create, adopt or join a workspace."""
    from memctl.commands import init as job
    from memctl.llm import set_up_model

    chosen = set_up_model(model, model_command, dry_run)["model"] if model or model_command else None
    report = _clone(locate(workspace), clone, dry_run) if clone else job.init(workspace, dry_run=dry_run)
    report["model"] = chosen
    found = job.workspace_at(Path(report["workspace"]))
    if not dry_run and (found.top_level_memory() or found.daily_notes()):
        with Memory(Store(found)) as memory:
            facts, entries = memory.adopt_neighbours()
        report["facts"] += facts
        report["entries"] += entries
    return report


def consolidate(
    *paths: str | PathLike[str],
    format: str | None = None,
    since: Day = None,
    project: str | None = None,
    messages: Sequence[Mapping[str, Any]] | None = None,
    conversation: str | None = None,
    model: str | None = None,
    no_llm: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> "ConsolidateReport":
    """Store new messages, and write history entries for them. `format` is the command's `--from`.

    In place of paths, give `messages`, in OpenAI's or Anthropic's form. Pass the whole chat each time, with a
    `conversation` name of your choice: what is stored already is not stored again.
    """
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.consolidate(
            paths,
            format=format,
            since=since,
            project=project,
            messages=messages,
            conversation=conversation,
            model=memory.open_model(model, no_llm),
        )


def dream(
    *, model: str | None = None, no_llm: bool = False, dry_run: bool = False, workspace: Location = None
) -> "DreamReport":
    """Distil pending entries into the Markdown files and skills."""
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.dream(memory.open_model(model, no_llm))


def compact_history(
    keep: int | None = None,
    *,
    model: str | None = None,
    no_llm: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> "CompactReport":
    """Trim history.jsonl, and digest what left it."""
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.compact_history(memory.open_model(model, no_llm), keep=keep)


def pack(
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
    workspace: Location = None,
) -> str:
    """The best context that fits, as the text that the command prints."""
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
    with Memory.open(workspace) as memory:
        return memory.pack(query, options, Scope.of(project, since, until, as_of, _listed(tag)))["text"]


def search(
    query: str = "",
    limit: int = 10,
    *,
    project: str | None = None,
    tag: Sequence[str] = (),
    since: Day = None,
    until: Day = None,
    as_of: Day = None,
    workspace: Location = None,
) -> "list[Hit]":
    """Find facts, messages, entries and skills, best match first. With no query, list the chats, newest first."""
    with Memory.open(workspace) as memory:
        return memory.search(query, Scope.of(project, since, until, as_of, _listed(tag)), limit=limit)


def remember(
    text: str,
    *,
    tag: Sequence[str] = (),
    importance: int | None = None,
    pin: bool = False,
    project: str | None = None,
    replaces: str | None = None,
    dry_run: bool = False,
    workspace: Location = None,
) -> "Remembered":
    """Put a fact into MEMORY.md now, as the user's word. `replaces` names one that it corrects, by id or by words."""
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.remember(
            text, tags=_listed(tag), importance=importance, pin=pin, project=project, replaces=replaces
        )


def show(id: str, *, context: int = 3, workspace: Location = None) -> "Shown":
    """A message, entry or fact in its surroundings."""
    with Memory.open(workspace) as memory:
        return memory.show(id, context=context)


def why(text: str, *, workspace: Location = None) -> "Why":
    """The chain from a line, given by its words or its id, back to what was said."""
    with Memory.open(workspace) as memory:
        return memory.why(text)


def used(*ids: str, dry_run: bool = False, workspace: Location = None) -> "Marked":
    """Report what helped."""
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.used(ids)


def forget(
    what: str | None = None,
    *,
    conversation: str | None = None,
    project: str | None = None,
    purge: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> "ForgetReport":
    """Remove a text, a record, a conversation or a project for good. Unlike the command, this does not ask first."""
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.forget(what, conversation=conversation, project=project, purge=purge)


def undo(change: str | None = None, *, dry_run: bool = False, workspace: Location = None) -> "UndoReport":
    """Revert one change: by default, the latest that touched a fact."""
    with Memory.open(workspace, dry_run=dry_run) as memory:
        return memory.undo(change)


def status(*, workspace: Location = None) -> "Status":
    """Report what is stored, how full the memory is, and what waits."""
    with Memory.open(workspace) as memory:
        return memory.status()


def compress(
    messages: Sequence[Mapping[str, Any]] | Mapping[str, Any],
    budget: int | None = None,
    *,
    target: int | None = None,
    ratio: float | None = None,
    need: int = 0,
    keep_recent: int = 20_000,
    strategy: str = "auto",
    summarizer: str = "auto",
    protect: Sequence[str] = (),
    pin: Sequence[int] = (),
    tasks: Sequence[object] | None = None,
    save: bool = True,
    model: str | None = None,
    no_llm: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> "CompressReport":
    """Bring OpenAI or Anthropic messages, or a request body with them, within a budget of tokens.

    The shorter list is the result's "messages"; the input is never changed. If the model fails, the list is still
    good and "problems" says why. Raises MemctlError when what must be kept does not fit.
    """
    from memctl import compression as job
    from memctl.compression.options import Options

    options = Options(budget, target, ratio, need, keep_recent, strategy, summarizer, protect, pin, tasks)
    return job.compress(messages, options, save=save, model=model, no_llm=no_llm, dry_run=dry_run, workspace=workspace)


def read_task_list(text: str, name: str) -> list[object]:
    """Read a file of to-dos into the `tasks` of `compress`. `name` is the file's, for errors."""
    from memctl.compression import tasks

    return tasks.read_task_list(text, name)


def _clone(root: Path, remote: str, dry_run: bool) -> "InitReport":
    """Join the workspace at a remote. Files that are here already are merged with it."""
    from memctl.commands import init as job

    if dry_run:
        return {"workspace": str(root), "created": [], "facts": 0, "entries": 0, "model": None}
    is_new = not root.exists()
    root.mkdir(parents=True, exist_ok=True)
    try:
        with Memory(Store(job.workspace_at(root))) as memory:
            received = memory.sync(remote, push=False)
    except MemctlError:
        if is_new:
            shutil.rmtree(root)
        raise
    return job.init(root) | {"facts": received["facts_added"], "entries": received["entries"]}


def _listed(values: Sequence[str]) -> tuple[str, ...]:
    """A string is a sequence too, but `tag="ops"` does not mean three tags."""
    return (values,) if isinstance(values, str) else tuple(values)
