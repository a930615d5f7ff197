"""Flags that mean the same on every command, and what they open."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from memctl.api import Memory
from memctl.cli import output
from memctl.workspace.settings import load_user_config

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="A litellm model name, for this run only.")
]
NoLlm = Annotated[bool, typer.Option("--no-llm", help="Use no model, even if one is set.")]


@contextmanager
def open_memory(context: typer.Context, *, dry_run: bool = False) -> Iterator[Memory]:
    """Open the workspace that `-w` names. Leave the block before printing, which ends the progress bar."""
    with output.progress_bar() as progress, Memory.open(context.obj, dry_run=dry_run, progress=progress) as memory:
        yield memory


def tell_if_no_model(name: str | None, no_llm: bool) -> None:
    """On a terminal, say that a command which could use a model has none."""
    if name or no_llm or not sys.stderr.isatty():
        return
    config = load_user_config()
    if not (config.model or config.model_command):
        output.tell("No model is set, so none is used. To set one: memctl init --model NAME")


def text_or_stdin(argument: str) -> str:
    """Return an argument or, if it is `-`, what is on stdin."""
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace") if argument == "-" else argument


Project = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this project (. is this one), and what has none.")
]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said on or after this day.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said on or before this day.")]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="What had been said by then, and the facts that held.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only facts with this tag. Repeatable.")]
