"""Plays streams that hosted providers really sent through `proofmark run`, and checks what it made of each."""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from tasks import Json, records

PROVIDERS = {"chat": "local", "messages": "anthropic", "responses": "openai"}
STEP_LIMIT_EXIT = 4


def play(proofmark: Path, stream: Json, home: str) -> tuple[int, list[Json]]:
    """Runs one step against a server that always sends the stream. Returns the exit code and the events."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(stream["body"].encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        provider = PROVIDERS[stream["wire_format"]]
        model = [f"--model={provider}/recorded", f"--base-url=http://127.0.0.1:{server.server_port}/v1"]
        command = [str(proofmark), "run", "Go", "--json", "--max-steps=1", "--permissions=read-only", *model]
        environment = {"HOME": home, "PATH": "/usr/bin:/bin", f"{provider.upper()}_API_KEY": "dummy-key"}
        environment["PROOFMARK_RETRY_DELAY"] = "0.0001"
        ran = subprocess.run(command, cwd=f"{home}/project", env=environment, capture_output=True)
        server.shutdown()
    return ran.returncode, [json.loads(line) for line in ran.stdout.splitlines()]


def reading(code: int, events: list[Json]) -> Json:
    if code not in (0, STEP_LIMIT_EXIT):
        return {"ends": "error"}
    calls = [event["name"] for event in events if event["type"] == "tool_call"]
    text = "".join(event["text"] for event in events if event["type"] == "message")
    return {"ends": "answer" if code == 0 else "calls" if calls else "length", "text": text.strip(), "calls": calls}


def expectation(stream: Json) -> Json:
    if stream["ends"] == "error":
        return {"ends": "error"}
    return {"ends": stream["ends"], "text": stream["text"].strip(), "calls": stream["calls"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proofmark", type=Path)
    parser.add_argument("streams", type=Path, help="rows with a source, wire_format, body, ends, text and calls")
    args = parser.parse_args()
    streams, misread = list(records(args.streams)), 0
    with tempfile.TemporaryDirectory() as home:
        Path(home, "project").mkdir()
        for stream in streams:
            code, events = play(args.proofmark.resolve(), stream, home)
            if reading(code, events) != expectation(stream):
                misread += 1
                print(f"{stream['source']}: {reading(code, events)}, with {events[-1:]}, is not {expectation(stream)}")
    print(f"{len(streams) - misread} of {len(streams)} streams are read rightly.")
    sys.exit(1 if misread or not streams else 0)


if __name__ == "__main__":
    main()
