"""Drives `mergegate mcp` with the official SDK, and prints each reply as a line of JSON.

Each argument is a JSON step: ["tool", {arguments}], or ["write", {"path": "content"}].
A third item asks for progress. ["give_up", {arguments}] calls `verify`, and leaves it at its first progress.
["wake", {"seconds": "..."}] ends the `sleep` that has that argument.
"""

import asyncio
import contextlib
import json
import os
import pathlib
import signal
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def note(_progress, _total, message):
    print(json.dumps({"content": [{"text": f"progress: {message}"}]}))


async def give_up(client, arguments):
    has_progress = asyncio.Event()

    async def notice(_progress, _total, _message):
        has_progress.set()

    call = asyncio.create_task(client.call_tool("verify", arguments, progress_callback=notice))
    await has_progress.wait()
    call.cancel()
    await asyncio.wait([call])


async def wake(seconds):
    while True:
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cmdline").read_bytes() == f"sleep\0{seconds}\0".encode():
                    return os.kill(int(process.name), signal.SIGTERM)
        await asyncio.sleep(0.05)


async def main(steps):
    server = StdioServerParameters(command="mergegate", args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        print(json.dumps(sorted(tool.name for tool in (await client.list_tools()).tools)))
        for name, arguments, *asks_for_progress in steps:
            if name == "write":
                for path, content in arguments.items():
                    pathlib.Path(path).write_text(content)
            elif name == "give_up":
                await give_up(client, arguments)
            elif name == "wake":
                await wake(arguments["seconds"])
            else:
                result = await client.call_tool(name, arguments, progress_callback=note if asks_for_progress else None)
                print(json.dumps(result.model_dump(by_alias=True, mode="json")))


asyncio.run(asyncio.wait_for(main([json.loads(step) for step in sys.argv[1:]]), 200))
