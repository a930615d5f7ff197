"""The `log` command."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.errors import UsageError
from memctl.base.text import clean, plural, shorten
from memctl.cli import output
from memctl.cli.options import JsonFlag, open_memory
from memctl.records.events import traits_of
from memctl.records.ids import short
from memctl.records.times import local_minute

if TYPE_CHECKING:
    from memctl.commands.log import GivenToChat, LoggedChange

_EVENTS_IN_A_LIST = 8


def log(
    context: typer.Context,
    change: Annotated[str | None, typer.Argument(help="One change to show in full, by its id or its commit.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many to list.")] = 20,
    every: Annotated[bool, typer.Option("--all", help="Also list each change that only stored messages.")] = False,
    given: Annotated[bool, typer.Option("--given", help="Instead, list what the hooks gave to recent chats.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the changes, newest first, with the edits that were refused and why.

    Example: memctl log --limit 5
    """
    if given and (change or every):
        raise UsageError("--given lists what chats were given, and no changes.", fix="Give it alone.")
    with open_memory(context) as memory:
        if given:
            output.show(memory.given(limit=limit), as_json, _given)
            return
        folds = not (change or every or as_json)
        found = memory.log(change, limit=None if folds else limit)
    most = None if change else _EVENTS_IN_A_LIST
    listed = _folded(found, limit) if folds else (line for one in found for line in _change(one, most))
    output.show(found, as_json, lambda _: "\n".join(listed))


def _folded(changes: "list[LoggedChange]", limit: int) -> Iterator[str]:
    """List the changes, and only count those that stored messages, which the hooks make after every turn."""
    shown = list(islice((change for change in changes if not _only_stores(change)), limit))
    yield from (line for change in shown for line in _change(change, _EVENTS_IN_A_LIST))
    passed = changes[: changes.index(shown[-1])] if len(shown) == limit else changes
    if folded := sum(map(_only_stores, passed)):
        yield f"Not shown: {plural(folded, 'change')} that only stored messages. To list all: memctl log --all"


def _only_stores(change: "LoggedChange") -> bool:
    is_import = change["job"] == "consolidate" and not change["events"]
    return is_import and re.match(r"[\d,]+ (?:message|event)", change["summary"]) is not None


def _change(change: "LoggedChange", most: int | None) -> Iterator[str]:
    id, when = output.paint(short(change["id"]), "yellow"), local_minute(change["at"])
    summary = clean(change["summary"]).removeprefix(f"{when}, ")
    yield f"{id}  {when}  {change['job']}: {summary}{' (undone)' if change['undone'] else ''}"
    for event in change["events"][:most]:
        reason = f" ({event['reason']})" if event["reason"] else ""
        yield clean(f"    {traits_of(event['op']).log_verb}: {shorten(event['text'], 120 if most else 1000)}{reason}")
    if most and len(change["events"]) > most:
        yield f"    and {len(change['events']) - most} more: memctl log {short(change['id'])}"


def _given(found: "list[GivenToChat]") -> str:
    lines = []
    for one in found:
        chat, what = output.paint(short(one["conversation"]), "yellow"), plural(one["tokens"], "token")
        place = f" in {clean(one['project'])}" if one["project"] else ""
        moment = {"briefing": "as its briefing", "prompt": "for a prompt", "tool": "for a tool call"}[one["kind"]]
        whose = f" to subagent {clean(one['subagent'])}" if one["subagent"] else ""
        why = " (the hook ran out of time)" if one["timed_out"] else f" ({one['cause']})" if one["cause"] else ""
        lines.append(f"{chat}  {local_minute(one['at'])}  {what}{whose} {moment}{place}{why}")
        lines += [f"    {short(item['id'])}  {shorten(item['text'], 100) or '(gone)'}" for item in one["items"]]
    return "\n".join(lines) or "The hooks have given nothing on this machine yet. To set them up: memctl connect claude"
