from collections.abc import Iterator
from textwrap import indent
from typing import Annotated

import typer

from memctl.cli import output
from memctl.cli.options import Json, open_store
from memctl.jobs import changes
from memctl.jobs import show as showing
from memctl.jobs.views import FactView
from memctl.records.ids import short
from memctl.records.shapes import Entry, Message
from memctl.text import clean, one_line, shorten

_EVENTS_IN_A_LIST = 8
_WORDS = {"add": "added", "supersede": "corrected", "retract": "deleted", "evict": "evicted", "restore": "restored"}
_WORDS |= {"pin": "pinned", "unpin": "unpinned", "refuse": "refused"}


def show(
    context: typer.Context,
    id: Annotated[str, typer.Argument(help="The id of a message, entry or fact, or its first characters.")],
    around: Annotated[int, typer.Option("--context", min=0, metavar="N", help="Messages before and after.")] = 3,
    as_json: Json = False,
) -> None:
    """Read a message, entry or fact in its surroundings.

    Example: memctl show m77b20f41
    """
    with open_store(context) as store:
        shown = showing.show(store, id, context=around)
    output.show(shown, as_json, lambda shown: "\n\n".join(_shown(shown)))


def why(
    context: typer.Context,
    wanted: Annotated[str, typer.Argument(metavar="TEXT|ID", help="A fact's id, or words that only it has.")],
    as_json: Json = False,
) -> None:
    """Trace a line back to what was said, and when.

    Example: memctl why "port 6543"
    """
    with open_store(context) as store:
        chain = showing.why(store, wanted)
    output.show(chain, as_json, lambda chain: "\n\n".join(_chain(chain)))


def log(
    context: typer.Context,
    change: Annotated[str | None, typer.Argument(help="One change to show in full, by its id or its commit.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many changes to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the changes, newest first, with the edits that were refused and why.

    Example: memctl log --limit 5
    """
    with open_store(context) as store:
        found = changes.log(store, change, limit=limit)
    most = None if change else _EVENTS_IN_A_LIST
    output.show(found, as_json, lambda found: "\n".join(line for one in found for line in _change(one, most)))


def _shown(shown: showing.Shown) -> Iterator[str]:
    if shown["fact"]:
        yield _fact(shown["fact"])
    yield from map(_entry, shown["entries"])
    yield from (_message(message, marked=message["id"] == shown["id"]) for message in shown["messages"])
    yield from dict.fromkeys(map(_source, shown["messages"]))


def _chain(chain: showing.Why) -> Iterator[str]:
    yield _fact(chain["fact"])
    if change := chain["change"]:
        yield f"Added by {change['job']} ({change['by']}) on {change['at'][:10]}, in change {short(change['id'])}."
    else:
        yield "Written by hand, and not committed yet."
    yield from (f"It replaced {_fact(old)}" for old in chain["replaces"])
    if chain["replaced_by"]:
        yield f"It was replaced by {_fact(chain['replaced_by'])}"
    yield from map(_entry, chain["entries"])
    yield from (f"{_message(message)}\n{_source(message)}" for message in chain["messages"])


def _block(heading: str, text: str, colour: str = "cyan") -> str:
    return f"{output.paint(one_line(clean(heading)), colour)}\n{indent(clean(text), '  ')}".rstrip()


def _fact(fact: FactView) -> str:
    held = f"held {fact['since'][:10]} to {fact['until'][:10]}" if fact["until"] else f"since {fact['since'][:10]}"
    labels = [fact["file"], fact["status"], held, "pinned" * fact["pinned"], fact["project"], *fact["tags"]]
    quotes = "".join(f'\nquote: "{one_line(item["quote"])}"' for item in fact["evidence"])
    return _block(f"fact {short(fact['id'])} ({', '.join(filter(None, labels))})", fact["text"] + quotes)


def _entry(entry: Entry) -> str:
    return _block(f"entry {short(entry['id'])} ({entry['at'][:10]}, {entry['method']})", entry["content"])


def _message(message: Message, *, marked: bool = False) -> str:
    media = "".join(f"\n[{item['kind']}: {item.get('caption', '')}]" for item in message.get("media", []))
    speaker = f"{message['name']}, {message['role']}" if message.get("name") else message["role"]
    heading = f"{'> ' * marked}message {short(message['id'])} ({message['at'][:10]} {message['at'][11:16]}, {speaker})"
    return _block(heading, message["text"] + media, "yellow" if marked else "cyan")


def _source(message: Message) -> str:
    project = f", project {message['project']}" if message.get("project") else ""
    return clean(
        f"From {message.get('source', 'an unknown source')}, conversation {short(message['conversation'])}{project}"
    )


def _change(change: changes.LoggedChange, most: int | None) -> Iterator[str]:
    id, when = output.paint(short(change["id"]), "yellow"), f"{change['at'][:10]} {change['at'][11:16]}"
    summary = clean(change["summary"]).removeprefix(f"{when}, ")
    yield f"{id}  {when}  {change['job']}: {summary}{' (undone)' * change['undone']}"
    for event in change["events"][:most]:
        reason = f" ({event['reason']})" if event["reason"] else ""
        yield clean(f"    {_WORDS[event['op']]}: {shorten(event['text'], 120 if most else 1000)}{reason}")
    if most and len(change["events"]) > most:
        yield f"    and {len(change['events']) - most} more: memctl log {short(change['id'])}"
