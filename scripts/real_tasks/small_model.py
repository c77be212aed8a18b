"""Runs `solve` against a real model that is too small for the task. The run must not be accepted."""

import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from tasks import command_line, prepare


def await_health(server: subprocess.Popen[bytes], address: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            direct.open(f"{address}/health").close()
            return
        except OSError:
            time.sleep(0.5)
    sys.exit("llama-server did not start")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--server", type=Path, required=True, help="llama.cpp's llama-server")
    parser.add_argument("--weights", type=Path, required=True, help="a GGUF file")
    args = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    options = ["--host", "127.0.0.1", "--port", str(port), "--jinja", "--ctx-size", "8192", "--predict", "200"]
    with subprocess.Popen([args.server, "--model", args.weights, *options], stderr=subprocess.DEVNULL) as server:
        try:
            await_health(server, address)
            for task in prepare(args):
                result = task.solve(f"{address}/v1", "--max-steps", "6", "--timeout", "10m")
                print(result.progress)
                if result.exit not in (3, 4) or not task.is_untouched():
                    sys.exit(f"{task.name}: expected a rejection or a limit, with the tree untouched; got {result}")
                print(f"{task.name}: {result}; the tree is untouched")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
