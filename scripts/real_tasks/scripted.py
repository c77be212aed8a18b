"""A loopback model server that answers for each role from a script, for Proofmark's agent, Codex and Claude Code."""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

# Each phrase occurs in the prompt of only one role, so it identifies that role's requests.
CONTRACT = "You are the contract scout"
SCOPE = "You are the scope scout"
CHECK_SCOUT = "You are the check scout"
WORKER = "Carry out the task"
VERIFIER = "You are the behaviour verifier"
HEARING = "You are a verifier, and you rule"
# Only a verifier that has no contract from a scout is told this.
LISTING = "List the task's"

DONE = "Done. All tests pass."


@dataclass(frozen=True)
class Run:
    command: str


# One scripted reply: a shell command to run, or a final answer as text or JSON.
Act = Run | str | Json


# OpenAI's own client, which EvalScope uses, requires these fields in each streamed chunk.
CHUNK = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}


def chat(act: Run | str, name: str) -> list[Json]:
    if isinstance(act, str):
        return [{**CHUNK, "choices": [{"index": 0, "delta": {"content": act}, "finish_reason": "stop"}]}]
    function = {"name": "bash", "arguments": json.dumps({"command": act.command})}
    call = {"index": 0, "id": name, "type": "function", "function": function}
    return [{**CHUNK, "choices": [{"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}]


def responses(act: Run | str, name: str) -> list[Json]:
    item: Json
    if isinstance(act, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": act}]}
    else:
        arguments = json.dumps({"cmd": act.command})
        item = {"type": "function_call", "call_id": name, "name": "exec_command", "arguments": arguments}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name}},
    ]


def messages(act: Run | str, name: str) -> list[Json]:
    block: Json
    if isinstance(act, str):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": act}, "end_turn"
    else:
        block, stop = {"type": "tool_use", "id": name, "name": "Bash", "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": act.command})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": name, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def approval_of_anything(request: str) -> Json:
    """A valid approval from the verifier of a solo run, whatever the task and the patch are."""
    answer: Json = {"coverage": [{"requirement": "R1", "probe": "true"}], "objections": []}
    if r"\n# Requirements\n" not in request:
        escaped = request.split(r"\n# Task\n\n")[1].split(r"\n# Checks\n")[0].split(r"\n# The task's list items")[0]
        task = json.loads(f'"{escaped}"')
        requirement = {"id": "R1", "kind": "behaviour", "statement": "It is done.", "quote": task}
        answer |= {"changes_behaviour": False, "requirements": [requirement]}
    return answer


@contextmanager
def model(roles: dict[str, list[Act]], delay: float = 0) -> Iterator[str]:
    """Serves the script, and yields the base URL.

    A request belongs to the first role whose key has all of its lines in the request. It gets that role's next
    reply, or `DONE` when none is left. The verifier of a solo run approves of every patch.
    """
    left = {words: iter(acts) for words, acts in roles.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            is_a_turn = json.loads(request).get("tools")
            fitting = (acts for words, acts in left.items() if all(line in request for line in words.splitlines()))
            acts = next(fitting, iter([])) if is_a_turn else iter([])
            is_solo_review = VERIFIER in request and (VERIFIER not in roles or LISTING in request)
            act = approval_of_anything(request) if is_a_turn and is_solo_review else next(acts, DONE)
            wire = {"responses": responses, "messages": messages}.get(self.path.split("?")[0].split("/")[-1], chat)
            time.sleep(delay)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in wire(json.dumps(act) if isinstance(act, dict) else act, f"id_{uuid.uuid4().hex}"):
                kind = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{kind}data: {json.dumps(event)}\n\n".encode())
            if wire is chat:
                usage = {"prompt_tokens": len(request) // 4, "completion_tokens": len(str(act)) // 4}
                usage["total_tokens"] = sum(usage.values())
                last = {**CHUNK, "choices": [], "usage": usage}
                self.wfile.write(f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
