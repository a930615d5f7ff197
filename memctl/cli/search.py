from typing import Annotated

import typer

from memctl.cli import output
from memctl.cli.options import Json, open_store, text_or_stdin
from memctl.cli.scope import AsOf, Project, Since, Tags, Until, warn_of_unknown_names
from memctl.index.printed import speaker_label
from memctl.index.scope import Scope
from memctl.jobs import search as job
from memctl.records.ids import short
from memctl.text import clean, one_line


def search(
    context: typer.Context,
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="Any text, or - to read it from stdin.")],
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="The most results to print.")] = 10,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    tags: Tags = None,
    as_json: Json = False,
) -> None:
    """Find facts, messages, entries and skills, best match first.

    Read one in its surroundings with `memctl show ID`.

    Example: memctl search "deploy window" --since 2025-01-01
    """
    text, scope = text_or_stdin(" ".join(query)), Scope.of(project, since, until, as_of, tags)
    with open_store(context) as store:
        warn_of_unknown_names(store, scope)
        hits = job.search(store, text, scope, limit=limit)
    output.show(hits, as_json, lambda hits: "\n".join(map(_line, hits)) or output.idle("Nothing matches."))


def _line(hit: job.Hit) -> str:
    if hit["role"]:
        label = speaker_label(hit["role"], hit["name"] or "")
    else:
        label = hit["kind"] if hit["status"] in (None, "live") else f"{hit['status']} fact"
    label += f" ({hit['section']})" if hit["section"] else ""
    where = f"{output.paint(short(hit['id']), 'yellow')}  {hit['at'][:10]}" if hit["at"] else hit["file"]
    return f"{where}  {output.paint(label, 'cyan')}: {one_line(clean(hit['text']))}"
