from collections.abc import Iterator
from itertools import groupby
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.text import clean, one_line, plural, shorten
from memctl.cli import output
from memctl.cli.options import JsonFlag, open_memory
from memctl.index.passages import speaker_label
from memctl.records.ids import short
from memctl.records.times import day_of, local_minute
from memctl.records.types import Entry, Message
from memctl.records.work import Turn, turns_of
from memctl.workspace.fact_views import FactView

if TYPE_CHECKING:
    from memctl.commands.show import Shown
    from memctl.commands.why import Why
    from memctl.commands.why.code import Code
    from memctl.commands.why.story import MakingChat


def show(
    context: typer.Context,
    id: Annotated[str, typer.Argument(help="An id that memctl printed, its start, or an agent's session id.")],
    around: Annotated[int, typer.Option("--context", min=0, metavar="N", help="Messages before and after.")] = 3,
    as_json: JsonFlag = False,
) -> None:
    """Read a message, entry or fact in its surroundings, or a whole chat turn by turn.

    Example: memctl show m77b20f41
    """
    with open_memory(context) as memory:
        shown = memory.show(id, context=around)
    output.show(shown, as_json, lambda shown: "\n\n".join(_shown(shown)))


def why(
    context: typer.Context,
    wanted: Annotated[
        str, typer.Argument(metavar="TEXT|ID", help="A commit, PATH:LINE or PATH; a fact's id, or words only it has.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Trace a fact back to what was said, or code to the chat that made it.

    \b
    Example: memctl why "port 6543"
             memctl why src/db.py:42
    """
    with open_memory(context) as memory:
        chain = memory.why(wanted)
    output.show(chain, as_json, lambda chain: "\n\n".join(_why(chain)))


def _shown(shown: "Shown") -> Iterator[str]:
    sources = dict.fromkeys(map(_source, shown["messages"]))
    resume = [f"Resume: {shown['resume']}"] if shown["resume"] else []
    if shown["kind"] == "chat":
        yield "\n".join([*sources, *resume])
        yield from map(_turn, turns_of(shown["messages"]))
        return
    if shown["fact"]:
        yield _fact(shown["fact"])
    if shown["text"] is not None:
        yield _block(f"{shown['kind']} {short(shown['id'])}", shown["text"])
    yield from map(_entry, shown["entries"])
    yield from (_message(message, marked=message["id"] == shown["id"]) for message in shown["messages"])
    yield "\n".join([*sources, *resume])


def _why(why: "Why") -> Iterator[str]:
    if why["fact"]:
        yield _fact(why["fact"])
        yield from _chain(why)
    yield from map(_fact, why["mentions"])
    if why["code"]:
        yield from _code(why["code"])


def _code(code: "Code") -> Iterator[str]:
    place, commit, chats = code["path"] or "", code["commit"], code["chats"]
    place += f":{code['line']}" if code["line"] else ""
    if commit:
        heading = f"commit {commit['hash'][:9]} ({local_minute(commit['at'])})"
        yield _block(f"{place} was last changed in {heading}" if place else heading, commit["subject"], "yellow")
    if not chats:
        older = " It is older than all of this project's." if code["kind"] == "line" and not commit else ""
        yield clean(f"No stored chat had a part in {'it' if commit else place}.{older}")
    elif chats[0]["certainty"] == "possible":
        yield "No stored chat is seen to make it. The nearest is only a guess:"
    yield from map(_making_chat, chats)
    if code["more_chats"]:
        yield f"Not shown: {plural(code['more_chats'], 'more chat')}."


def _making_chat(chat: "MakingChat") -> str:
    lines = []
    for turn in chat["turns"]:
        said = {
            "Corrected" if turn["is_correction"] else "Asked": turn["asked"],
            "Changed": ", ".join(turn["changed"]),
            "Concluded": turn["concluded"],
        }
        lines.append(f"{local_minute(turn['at'])} ({short(turn['id'])})")
        lines += [f"  {label}: {one_line(text)}" for label, text in said.items() if text]
    lines += [f"Resume: {chat['resume']}"] if chat["resume"] else []
    labels = ", ".join(filter(None, [chat["agent"], chat["branch"]]))
    return _block(f"chat {short(chat['id'])} ({labels}), {chat['certainty']}: {chat['reason']}", "\n".join(lines))


def _chain(chain: "Why") -> Iterator[str]:
    if change := chain["origin"]:
        yield f"Added by {change['job']} ({change['by']}) on {day_of(change['at'])}, in change {short(change['id'])}."
    else:
        yield "Written by hand, and not committed yet."
    if chain["source"]:
        yield f"Read from {clean(chain['source'])}."
    yield from (f"It replaced {_fact(old)}" for old in chain["replaces"])
    if chain["replaced_by"]:
        yield f"It was replaced by {_fact(chain['replaced_by'])}"
    yield from map(_entry, chain["entries"])
    yield from (f"{_message(message)}\n{_source(message)}" for message in chain["messages"])


def _turn(turn: Turn) -> str:
    """Write a turn as what was said, with one line for each thing that the tools did."""
    first, runs = turn.messages[0], {run.call["id"]: run for run in turn.runs}
    others = {message["id"] for message in turn.other_tool_messages}
    lines = [output.paint(f"{local_minute(first['at'])} ({short(first['id'])})", "cyan")]
    for message in turn.messages:
        if run := runs.get(message["id"]):
            lines.append(f"  {'Failed' if run.failed else 'Ran'}: {shorten(run.command, 200)}")
            lines += [f"    {shorten(error, 200)}" for error in run.errors[:3]]
        elif message.get("action") == "edit":
            lines.append(f"  Changed: {one_line(', '.join(message.get('paths', [])))}")
        elif message["role"] != "tool":
            label = speaker_label(message["role"], one_line(message.get("name", "")))
            lines.append(f"{label}: {indent(message['text'], '  ').lstrip()}")
        elif message["id"] in others:
            lines.append(f"  Tool: {shorten(message['text'], 200)}")
        lines += [f"  Committed: {commit['hash'][:8]} {commit['subject']}" for commit in message.get("commits", [])]
    return "\n".join([lines[0], *(clean(line) for line, _ in groupby(lines[1:]))])


def _block(heading: str, text: str, colour: str = "cyan") -> str:
    return f"{output.paint(one_line(clean(heading)), colour)}\n{indent(clean(text), '  ')}".rstrip()


def _fact(fact: FactView) -> str:
    held = (
        f"held {day_of(fact['since'])} to {day_of(fact['until'])}"
        if fact["until"]
        else f"since {day_of(fact['since'])}"
    )
    labels = [fact["file"], fact["status"], held, "pinned" * fact["pinned"], fact["project"], *fact["tags"]]
    quotes = "".join(f'\nquote: "{one_line(item["quote"])}"' for item in fact["evidence"])
    return _block(f"fact {short(fact['id'])} ({', '.join(filter(None, labels))})", fact["text"] + quotes)


def _entry(entry: Entry) -> str:
    return _block(f"entry {short(entry['id'])} ({day_of(entry['at'])}, {entry['method']})", entry["content"])


def _message(message: Message, *, marked: bool = False) -> str:
    media = "".join(f"\n[{item['kind']}: {item.get('caption', '')}]" for item in message.get("media", []))
    speaker = f"{message['name']}, {message['role']}" if message.get("name") else message["role"]
    heading = f"{'> ' * marked}message {short(message['id'])} ({local_minute(message['at'])}, {speaker})"
    return _block(heading, message["text"] + media, "yellow" if marked else "cyan")


def _source(message: Message) -> str:
    project = f", project {message['project']}" if message.get("project") else ""
    return clean(
        f"From {message.get('source', 'an unknown source')}, conversation {short(message['conversation'])}{project}"
    )
