"""A test editor built on the official ACP library. Its first argument is a JSON list of steps, and
the rest is the agent's command. It runs the steps, and prints every message received as JSON."""

import asyncio
import json
import os
import sys

import acp
from acp import schema

seen = []


def note(kind, model):
    seen.append({"seen": kind, **model.model_dump(by_alias=True, exclude_none=True, mode="json")})


class Editor:
    def __init__(self):
        self.step = {}

    async def request_permission(self, session_id, tool_call, options, **_):
        note("permission", schema.RequestPermissionRequest(session_id=session_id, tool_call=tool_call, options=options))
        wanted = self.step["choose"].pop(0)
        if wanted == "cancel":
            await self.agent.cancel(session_id=session_id)
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        chosen = next(option for option in options if wanted in (option.kind, option.name))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        )

    async def session_update(self, session_id, update, **_):
        note(update.session_update, update)
        if update.session_update == self.step.get("cancel_at"):
            await self.agent.cancel(session_id=session_id)

    async def play(self, step):
        self.step = step
        if "new" in step:
            servers = [schema.McpServerStdio(**server) for server in step["new"]]
            response = await self.agent.new_session(cwd=os.getcwd(), mcp_servers=servers)
            self.session = response.session_id
            return response
        if "load" in step:
            self.session = step["load"]
            return await self.agent.load_session(cwd=os.getcwd(), session_id=self.session, mcp_servers=[])
        if "mode" in step:
            return await self.agent.set_session_mode(session_id=self.session, mode_id=step["mode"])
        prompt = [schema.TextContentBlock(text=step["prompt"])]
        for uri, text in step.get("attach", []):
            resource = schema.TextResourceContents(uri=uri, text=text)
            prompt.append(schema.EmbeddedResourceContentBlock(resource=resource))
        prompt += [schema.ImageContentBlock(data=data, mime_type="image/png") for data in step.get("images", [])]
        return await self.agent.prompt(session_id=self.session, prompt=prompt)


async def main():
    editor = Editor()
    agent = acp.spawn_agent_process(editor, *sys.argv[2:], env=os.environ, cwd="/")
    async with agent as (editor.agent, _):
        note("initialized", await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION))
        for step in json.loads(sys.argv[1]):
            try:
                note("response", await editor.play(step))
            except acp.RequestError as error:
                seen.append({"seen": "error", "message": str(error)})
    print(json.dumps(seen))


asyncio.run(main())
