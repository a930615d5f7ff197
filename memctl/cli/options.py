"""Flags that mean the same on every command, and what they open."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from memctl.cli import output
from memctl.jobs.store import Store
from memctl.workspace.layout import Workspace

if TYPE_CHECKING:
    from memctl.llm import Model

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="A litellm model name, for this run only.")
]
NoLlm = Annotated[bool, typer.Option("--no-llm", help="Use no model, even if one is set.")]


@contextmanager
def open_store(context: typer.Context, *, dry_run: bool = False) -> Iterator[Store]:
    """The store of the workspace that `-w` names. Leave the block before printing, which ends the progress bar."""
    with Store.open(context.obj, dry_run=dry_run) as store, output.progress_bar() as store.progress:
        yield store


def choose_model(workspace: Workspace | None, name: str | None, no_llm: bool) -> "Model | None":
    from memctl.llm import open_model

    model = open_model(workspace, name, no_llm)
    if not model and not no_llm and sys.stderr.isatty():
        output.tell("No model is set, so none is used. To set one: memctl init --model NAME")
    return model


def text_or_stdin(argument: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace") if argument == "-" else argument
