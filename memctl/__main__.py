"""The entry point. It finds the command by itself, so that only that command's modules are imported."""

import atexit
import gc
import sys


def main() -> None:
    """Run the command in `sys.argv`."""
    # We make almost no cyclic garbage, yet looking for it, during imports and at exit, takes a sixth of a pack's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    workspace, args = _split_workspace(sys.argv[1:])
    if args[:1] == ["hook"] and "--help" not in args:
        # The hook runs at every tool call, and Typer alone takes longer than its whole allowance.
        from memctl.integrations import hook

        hook.main(workspace, *args[1:2])
    else:
        from memctl.cli.app import run

        run(workspace, args)


def _split_workspace(args: list[str]) -> tuple[str | None, list[str]]:
    """Take out `-w DIR`, which may stand before or after the command."""
    for place, arg in enumerate(args):
        if arg == "--":
            break
        if arg in ("-w", "--workspace") and place + 1 < len(args):
            return args[place + 1], args[:place] + args[place + 2 :]
        if arg.startswith("--workspace="):
            return arg.partition("=")[2], args[:place] + args[place + 1 :]
    return None, args


if __name__ == "__main__":
    main()
