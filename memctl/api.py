"""The public Python API. Each function is the command of its name, and returns what its `--json` prints.

`workspace` is found as on the command line when it is not given. A failure raises `MemctlError`. Work that was only
partly done (exit code 3) returns a report whose `problems` is not empty.
"""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from memctl.index.scope import Scope
from memctl.jobs.pack import PackOptions
from memctl.jobs.pack.options import Format
from memctl.jobs.store import Store
from memctl.records.times import Day
from memctl.workspace.layout import Location

if TYPE_CHECKING:
    from memctl.jobs.compact import CompactReport
    from memctl.jobs.consolidate.reports import ConsolidateReport
    from memctl.jobs.dream.report import DreamReport
    from memctl.jobs.facts import Marked, Remembered
    from memctl.jobs.init import InitReport
    from memctl.jobs.search import Hit
    from memctl.jobs.show import Shown, Why


def init(
    *,
    model: str | None = None,
    model_command: str | None = None,
    clone: str | None = None,
    dry_run: bool = False,
    workspace: Location = None,
) -> "InitReport":
    """Create, adopt or join a workspace."""
    from memctl.jobs import init as job
    from memctl.llm import set_up_model

    chosen = set_up_model(model, model_command, dry_run)["model"] if model or model_command else None
    report = job.clone(workspace, clone, dry_run=dry_run) if clone else job.init(workspace, dry_run=dry_run)
    report["model"] = chosen
    return report


def consolidate(
    *paths: str | PathLike[str],
    format: str | None = None,
    since: Day = None,
    model: str | None = None,
    no_llm: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> "ConsolidateReport":
    """Store new messages, and write history entries for them. `format` is the command's `--from`."""
    from memctl.jobs import consolidate as job
    from memctl.llm import open_model

    with Store.open(workspace, dry_run=dry_run) as store:
        return job.consolidate(
            store, paths, format=format, since=since, model=open_model(store.workspace, model, no_llm)
        )


def dream(
    *, model: str | None = None, no_llm: bool = False, dry_run: bool = False, workspace: Location = None
) -> "DreamReport":
    """Distil pending entries into the Markdown files and skills."""
    from memctl.jobs import dream as job
    from memctl.llm import open_model

    with Store.open(workspace, dry_run=dry_run) as store:
        return job.dream(store, open_model(store.workspace, model, no_llm))


def compact_history(
    keep: int | None = None,
    *,
    model: str | None = None,
    no_llm: bool = False,
    dry_run: bool = False,
    workspace: Location = None,
) -> "CompactReport":
    """Trim history.jsonl, and digest what left it."""
    from memctl.jobs import compact as job
    from memctl.llm import open_model

    with Store.open(workspace, dry_run=dry_run) as store:
        return job.compact_history(store, open_model(store.workspace, model, no_llm), keep=keep)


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
    project: str | None = None,
    tag: Sequence[str] = (),
    since: Day = None,
    until: Day = None,
    as_of: Day = None,
    workspace: Location = None,
) -> str:
    """The best context that fits, as the text that the command prints."""
    from memctl.jobs import pack as job

    options = PackOptions(
        budget=budget,
        max_chars=max_chars,
        format=format,
        include=_listed(include),
        ids=ids,
        timestamps=timestamps,
        max_item_chars=max_item_chars,
    )
    with Store.open(workspace) as store:
        return job.pack(store, query, options, Scope.of(project, since, until, as_of, _listed(tag)))["text"]


def search(
    query: str,
    limit: int = 10,
    *,
    project: str | None = None,
    tag: Sequence[str] = (),
    since: Day = None,
    until: Day = None,
    as_of: Day = None,
    workspace: Location = None,
) -> "list[Hit]":
    """Facts, messages, entries and skills, best match first."""
    from memctl.jobs import search as job

    with Store.open(workspace) as store:
        return job.search(store, query, Scope.of(project, since, until, as_of, _listed(tag)), limit=limit)


def remember(
    text: str,
    *,
    tag: Sequence[str] = (),
    importance: int | None = None,
    pin: bool = False,
    project: str | None = None,
    dry_run: bool = False,
    workspace: Location = None,
) -> "Remembered":
    """Put a fact into MEMORY.md now, as the user's word."""
    from memctl.jobs import facts as job

    with Store.open(workspace, dry_run=dry_run) as store:
        return job.remember(store, text, tags=_listed(tag), importance=importance, pin=pin, project=project)


def show(id: str, *, context: int = 3, workspace: Location = None) -> "Shown":
    """A message, entry or fact in its surroundings."""
    from memctl.jobs import show as job

    with Store.open(workspace) as store:
        return job.show(store, id, context=context)


def why(text: str, *, workspace: Location = None) -> "Why":
    """The chain from a line, given by its words or its id, back to what was said."""
    from memctl.jobs import show as job

    with Store.open(workspace) as store:
        return job.why(store, text)


def used(*ids: str, dry_run: bool = False, workspace: Location = None) -> "Marked":
    """Report what helped."""
    from memctl.jobs import facts as job

    with Store.open(workspace, dry_run=dry_run) as store:
        return job.used(store, ids)


def _listed(values: Sequence[str]) -> tuple[str, ...]:
    """A string is a sequence too, but `tag="ops"` does not mean three tags."""
    return (values,) if isinstance(values, str) else tuple(values)
