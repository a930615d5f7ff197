"""The MCP server, driven over stdio by the official client."""

import asyncio
import json
import os

from mcp import ClientSession, StdioServerParameters, stdio_client

from memctl.integrations.program import memctl_command

FACT = "The staging database listens on port 6543"


def test_the_official_client_drives_every_tool(memctl, workspace):
    chat = [
        {"role": "user", "content": "Why did the certificate expire?"},
        {"role": "assistant", "content": "x " * 9000},
    ]
    memctl("consolidate", "-", stdin=json.dumps(chat))
    memctl("remember", "Lunch is at noon")
    (workspace / "memory" / "MEMORY.md").write_text("# Memory\n")

    async def drive(session):
        async def call(tool, fails=False, **arguments):
            result = await session.call_tool(tool, arguments)
            assert result.is_error == fails, result
            return result.content[0].text

        tools = (await session.list_tools()).tools
        assert {tool.name for tool in tools} == {"pack", "search", "show", "why", "remember", "used"}
        assert {tool.name for tool in tools if not tool.annotations.read_only_hint} == {"remember", "used"}

        fact = json.loads(await call("remember", text=FACT, tag=["ops"]))
        assert f"[{fact['id'][:9]}] {FACT}" in await call("pack", query="staging port", budget=200)
        assert json.loads(await call("why", text="port 6543"))["origin"]["by"] == "agent"
        assert json.loads(await call("used", ids=[fact["id"][:9]]))["ids"] == [fact["id"]]

        assert json.loads(await call("search", query="staging", tag="ops", since="2020-01-01"))[0]["id"] == fact["id"]
        for narrower in ({"tag": ["home"]}, {"since": "2999-01-01"}, {"until": "2020-01-01"}, {"as_of": "2020-01-01"}):
            assert json.loads(await call("search", query="staging", **narrower)) == []
        assert "YYYY-MM-DD" in await call("search", fails=True, since="last week")

        hits = json.loads(await call("search", query="certificate"))
        message = next(hit for hit in hits if hit["kind"] == "message")
        question, answer = json.loads(await call("show", id=message["id"]))["messages"]
        assert question["text"] == chat[0]["content"]
        assert answer["text"].endswith("more characters]")

        assert "Nothing has the id" in await call("show", fails=True, id="m0000")
        assert "deleted" in await call("remember", fails=True, text="Lunch is at noon")

    async def connect():
        program, *args = memctl_command(workspace, "mcp")
        server = StdioServerParameters(command=program, args=args, env=dict(os.environ))
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await drive(session)

    asyncio.run(connect())

    assert FACT in (workspace / "memory" / "MEMORY.md").read_text()
