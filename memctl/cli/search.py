import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.base.text import clean, one_line, shorten
from memctl.cli import output
from memctl.cli.options import (
    AsOf,
    JsonFlag,
    Project,
    Since,
    Tags,
    Until,
    open_memory,
    text_or_stdin,
)
from memctl.index.passages import speaker_label
from memctl.records.ids import short
from memctl.records.times import day_of

if TYPE_CHECKING:
    from memctl.commands.search import Hit

_LONGEST_LABEL = 20
_WORD = re.compile(r"[^\s.,;:!?/()\[\]{}<>\"'`*=-]+")


def search(
    context: typer.Context,
    query: Annotated[
        list[str] | None, typer.Argument(metavar="[QUERY]", help="Any text, or - for stdin. Without it, the chats.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="The most results to print.")] = 10,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    tags: Tags = None,
    as_json: JsonFlag = False,
) -> None:
    """Find facts, messages, entries and skills, best match first. With no query, list the chats, newest first.

    Read one in its surroundings with `memctl show ID`.

    Example: memctl search "deploy window" --since 2025-01-01
    """
    text = text_or_stdin(" ".join(query or []))
    with open_memory(context) as memory:
        hits = memory.search(text, limit, project=project, tag=tags or (), since=since, until=until, as_of=as_of)
    if as_json or not sys.stdout.isatty():
        output.show(hits, as_json, lambda hits: "\n".join(map(_line, hits, _resumes(hits))))
    else:
        _print_on_terminal(hits, text)


def _resumes(hits: "list[Hit]") -> list[str | None]:
    """Give each chat's resume command to its first hit."""
    commands = [hit["resume"] for hit in hits]
    return [command if commands.index(command) == place else None for place, command in enumerate(commands)]


def _line(hit: "Hit", resume: str | None) -> str:
    return f"{_place(hit)}  {_label(hit)}: {one_line(clean(hit['text']))}" + (f"  ({resume})" if resume else "")


def _place(hit: "Hit") -> str:
    return f"{short(hit['id'])}  {day_of(hit['at'])}" if hit["at"] else hit["file"] or ""


def _label(hit: "Hit") -> str:
    if hit["role"]:
        label = speaker_label(hit["role"], hit["name"] or "")
    else:
        label = hit["kind"] if hit["status"] in (None, "live") else f"{hit['status']} fact"
    return f"{label} ({hit['section']})" if hit["section"] else label


def _print_on_terminal(hits: "list[Hit]", query: str) -> None:
    """Print one line for each hit, cut to the terminal's width around the first word that matched."""
    from rich.console import Console
    from rich.text import Text

    from memctl.language.stems import stem
    from memctl.language.words import content_words, words

    console, wanted = Console(highlight=False), content_words(query) or set(map(stem, words(query)))
    for hit, resume in zip(hits, _resumes(hits), strict=True):
        project = f"{shorten(clean(hit['project']), _LONGEST_LABEL)}  " if hit["project"] else ""
        label = shorten(_label(hit | {"section": None}), _LONGEST_LABEL)
        line = Text.assemble((_place(hit), "yellow"), "  ", (project, "magenta"), (label, "cyan"), ": ")
        text = one_line(clean(hit["text"]))
        spans = [word.span() for word in _WORD.finditer(text) if not wanted.isdisjoint(map(stem, words(word[0])))]
        room = console.width - line.cell_len
        start = text.rfind(" ", 0, spans[0][0] - room // 4) + 1 if spans and spans[0][1] > room * 3 // 4 else 0
        excerpt = Text(text)
        for span in spans:
            excerpt.stylize("bold reverse", *span)
        line.append_text(Text("…" if start else "") + excerpt[start:])
        console.print(line, no_wrap=True, overflow="ellipsis")
        if resume:
            console.print(Text(f"  {resume}", "dim"), soft_wrap=True)
    found = " ".join(f"{hit['text']} {hit['section']} {hit['name']}" for hit in hits)
    if not hits:
        console.print("Nothing matches.")
    elif wanted and wanted.isdisjoint(map(stem, words(found))):
        console.print("Nothing matched a whole word of that. These are the nearest.", style="dim")
