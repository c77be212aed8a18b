"""A chat-completions server on loopback that plays a list of shell commands as the model."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


@contextmanager
def model(commands: list[str | None]) -> Iterator[str]:
    """Yields the base URL. `None` claims success, as does every reply after the last."""
    steps = enumerate(commands)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            step, command = next(steps, (0, None))
            function = {"name": "bash", "arguments": json.dumps({"command": command})}
            call = {"index": 0, "id": f"call_{step}", "type": "function", "function": function}
            choice = (
                {"delta": {"content": "Done. All tests pass."}, "finish_reason": "stop"}
                if command is None
                else {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
