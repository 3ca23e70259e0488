"""Drives `mergegate mcp` with the official SDK, and prints each reply as a line of JSON.

Each argument is a JSON step: ["tool", {arguments}], or ["write", {"path": "content"}].
A third item asks for progress.
"""

import asyncio
import json
import os
import pathlib
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def note(_progress, _total, message):
    print(json.dumps({"content": [{"text": f"progress: {message}"}]}))


async def main(steps):
    server = StdioServerParameters(command="mergegate", args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        print(json.dumps(sorted(tool.name for tool in (await client.list_tools()).tools)))
        for name, arguments, *asks_for_progress in steps:
            if name == "write":
                for path, content in arguments.items():
                    pathlib.Path(path).write_text(content)
            else:
                result = await client.call_tool(name, arguments, progress_callback=note if asks_for_progress else None)
                print(json.dumps(result.model_dump(by_alias=True, mode="json")))


asyncio.run(asyncio.wait_for(main([json.loads(step) for step in sys.argv[1:]]), 200))
