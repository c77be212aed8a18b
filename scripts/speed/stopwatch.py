"""A scripted model that times its client. It parses no request, so that it uses little processor time."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from scripted import CHUNK, Run, chat, messages, responses

# The reported token counts are so low that no agent compacts its conversation.
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


@dataclass(frozen=True)
class TimedRequest:
    size: int
    # The time from the previous answer, or from the start, until all of this request had arrived.
    seconds: float


def stream(act: Run | str, name: str, path: str) -> str:
    wire = {"responses": responses, "messages": messages}.get(path.split("?")[0].split("/")[-1], chat)
    if wire is not chat:
        return "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in wire(act, name))
    events = [*chat(act, name), {**CHUNK, "choices": [], "usage": USAGE}]
    return "".join(f"data: {json.dumps(it)}\n\n" for it in events) + "data: [DONE]\n\n"


def document(act: Run | str, name: str) -> str:
    (choice,) = chat(act, name)[0]["choices"]
    choice["message"] = {"role": "assistant", **choice.pop("delta")}
    return json.dumps({**CHUNK, "object": "chat.completion", "choices": [choice], "usage": USAGE})


class Stopwatch(ThreadingHTTPServer):
    """Replies with each of `acts` in order. Calls `before_the_last` while the client awaits the last reply."""

    def __init__(self, acts: list[Run | str], before_the_last: Callable[[], None]) -> None:
        self.turns: list[TimedRequest] = []
        self.last_request = b""
        self.answered = time.perf_counter()
        watch = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

            def do_POST(self) -> None:
                request = self.rfile.read(int(self.headers["Content-Length"]))
                turn, number = TimedRequest(len(request), time.perf_counter() - watch.answered), len(watch.turns)
                is_a_turn = b'"tools":' in request and b'"tools":[]' not in request and number < len(acts)
                act = acts[number] if is_a_turn else "Nothing to add."
                is_stream = b'"stream":true' in request
                body = stream(act, f"id_{number}", self.path) if is_stream else document(act, f"id_{number}")
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())
                if is_a_turn:
                    watch.turns.append(turn)
                    if number == len(acts) - 1:
                        watch.last_request = request
                        before_the_last()
                    watch.answered = time.perf_counter()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignores connection errors, because an agent that has finished simply disconnects."""
