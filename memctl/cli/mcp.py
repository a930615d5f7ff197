"""memctl mcp"""

from importlib.util import find_spec
from typing import Annotated

import typer

from memctl.base.errors import MemctlError
from memctl.workspace.layout import Workspace


def mcp(
    context: typer.Context,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="The only project that the tools reach; . is where it starts.")
    ] = None,
) -> None:
    """Serve pack, search, show, remember, why and used to an MCP client, on stdin and stdout.

    Example: memctl -w ~/memory mcp

    `memctl connect` sets this up for the agents that it knows. For another client:

    \b
    {"mcpServers": {"memctl": {"command": "memctl", "args": ["-w", "/path/to/workspace", "mcp"]}}}
    """
    if not find_spec("mcp"):
        raise MemctlError("The MCP library is not installed.", fix="Reinstall memctl with its `mcp` extra.")
    from memctl.mcp_server import serve

    serve(Workspace.open(context.obj).root, project)
