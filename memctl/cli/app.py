"""The table of commands, and the one place where an error becomes a message and an exit code."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from memctl import __version__
from memctl.base.errors import MemctlError
from memctl.cli import output

# Each command is the function of its name in a module of this package.
COMMANDS = {
    "init": "init",
    "consolidate": "consolidate",
    "dream": "dream",
    "compact-history": "compact",
    "pack": "pack",
    "search": "search",
    "show": "show",
    "why": "show",
    "remember": "facts",
    "pin": "facts",
    "unpin": "facts",
    "used": "facts",
    "forget": "forget",
    "undo": "undo",
    "status": "status",
    "log": "log",
    "doctor": "doctor",
    "compress": "compress",
    "sync": "sync",
    "schedule": "schedule",
    "connect": "connect",
    "hook": "connect",
    "mcp": "mcp",
}


def run(workspace: str | None, args: list[str]) -> None:
    """Run the command that the arguments name, importing only its module."""
    output.set_up()
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_global_options)
    for name in args[:1] if args and args[0] in COMMANDS else COMMANDS:
        app.command(name)(getattr(import_module(f"memctl.cli.{COMMANDS[name]}"), name.replace("-", "_")))
    try:
        app(args if workspace is None else ["--workspace", workspace, *args], prog_name="memctl")
    except MemctlError as error:
        output.tell(f"error: {error}\n{error.fix}")
        sys.exit(error.exit_code)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not error.filename:  # This is how `os.getcwd` fails.
            output.tell("error: The current folder has been deleted.\nChange to one that exists.")
            sys.exit(1)
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        output.tell(f"error: {cause}\nCheck that file's name, kind and permissions, and the free space on its disk.")
        sys.exit(1)


def _print_version(asked: bool) -> None:
    if asked:
        output.write(f"memctl {__version__}\n")
        raise typer.Exit


def _global_options(
    context: typer.Context,
    workspace: Annotated[
        str | None,
        typer.Option(
            "--workspace",
            "-w",
            metavar="DIR",
            help="Default: MEMCTL_WORKSPACE, else the nearest folder with a memctl.toml, else your data folder.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Long-term memory for AI agents, as plain files in git.

    \b
    memctl init                      make a workspace
    memctl consolidate chats/        read conversations into it
    memctl dream                     distil them into MEMORY.md, USER.md and SOUL.md
    memctl pack "the deploy window"  print the best context that fits a budget
    """
    context.obj = workspace
