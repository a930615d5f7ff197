"""Storing new messages, and then writing history entries for them."""

from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Any

from memctl.base.errors import UsageError
from memctl.store import Store

if TYPE_CHECKING:
    from memctl.ingest.reports import ConsolidateReport
    from memctl.llm import Model


def consolidate(
    store: Store,
    paths: Sequence[str | PathLike[str]] = (),
    *,
    format: str | None = None,
    since: date | str | None = None,
    project: str | None = None,
    messages: Sequence[Mapping[str, Any]] | None = None,
    conversation: str | None = None,
    model: "Model | None" = None,
) -> "ConsolidateReport":
    """Import files or a list of messages. All is stored first, so it is searchable while the model works."""
    from memctl.ingest.entries import make_entries
    from memctl.ingest.importing import Importer, import_chats

    if (paths and messages is not None) or (conversation and messages is None):
        raise UsageError(
            "`messages` takes no paths, and `conversation` needs `messages`.", fix="Give one or the other."
        )
    if messages is None:
        imported = import_chats(store, paths, format=format, since=since, project=project)
    else:
        imported = Importer(store, format, since, project).run_on_messages(messages, conversation)
    made = make_entries(store, model)
    return {
        **imported,
        "entries": made["entries"],
        "facts": made["facts"],
        "refused": made["refused"],
        "lines_added": 0,
        "lines_retired": 0,
        "spent": model.spent if model else None,
        "problems": imported["problems"] + made["problems"],
    }
