"""A sample MCP server built on the official SDK. It uses stdio by default. Given a file's path, it
serves HTTP instead and writes its port to that file."""

import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("sample")
HARMLESS = ToolAnnotations(destructive_hint=False)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool(annotations=HARMLESS)
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(annotations=HARMLESS)
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


# MCP treats a tool with no annotations as destructive.
@server.tool(name="drop.all")
def drop() -> str:
    return "dropped"


@server.tool(annotations=HARMLESS)
def fail() -> str:
    raise ValueError("no luck")


@server.tool(annotations=HARMLESS)
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool(annotations=HARMLESS)
def die() -> str:
    print("last words", file=sys.stderr, flush=True)
    os._exit(7)


if len(sys.argv) > 1:
    listener = socket.create_server(("127.0.0.1", 0))
    Path(sys.argv[1]).write_text(f"{listener.getsockname()[1]}\n")
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run(sockets=[listener])
else:
    server.run()
