"""Measures each agent's own cost, and prints Markdown tables.

Usage: compare.py PEERS PROOFMARK [AGENT...]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median

from agents import AGENTS, Agent, Setup
from scripted import Run
from stopwatch import Stopwatch, TimedRequest

STARTS, TURNS, MANY_TURNS = 9, 300, 3000
FLOOD = "yes 'A line of output, as a verbose build might print it' | head -c 200000000"


@dataclass(frozen=True)
class Sample:
    turns: list[TimedRequest]
    peak_mib: float
    last_request: bytes


def peak_mib(pid: int) -> float:
    """The peak memory of a process plus that of each of its live descendants."""
    try:
        own = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[:1]
        children = [it for path in Path(f"/proc/{pid}/task").glob("*/children") for it in path.read_text().split()]
    except OSError:
        return 0
    return sum(int(it) for it in own) / 1024 + sum(peak_mib(int(child)) for child in children)


def sample(agent: Agent, folder: Path, commands: list[str]) -> Sample:
    """Measures one run. The first command must create a file, so refusing commands cannot pass for speed."""
    peaks: list[float] = []
    repository, home = folder / "repository", folder / "home"
    commands = ["touch ran", *commands] if commands else []
    with Stopwatch([*map(Run, commands), agent.last_act], lambda: peaks.append(peak_mib(process.pid))) as watch:
        launch = agent.launch(Setup(Path(sys.argv[2]).resolve(), Path(sys.argv[1]).resolve(), home, watch.origin))
        # As the proxy, the scripted server refuses requests for any other host.
        usual = {"HOME": str(home), "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
        variables = usual | {"HTTPS_PROXY": watch.origin, "NO_PROXY": "127.0.0.1"} | launch.variables
        with (folder / "output").open("w") as output:
            watch.answered = time.perf_counter()
            process = subprocess.Popen(
                launch.command, cwd=repository, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            process.wait()
        watch.shutdown()
    if process.returncode != 0 or not peaks or (commands and not (repository / "ran").exists()):
        sys.exit(f"{agent.title} did not run the script:\n{(folder / 'output').read_text()[-2000:]}")
    (repository / "ran").unlink(missing_ok=True)
    return Sample(watch.turns, peaks[0], watch.last_request)


def echoes(count: int) -> list[str]:
    return [f"echo {number}" for number in range(count)]


def milliseconds(turns: list[TimedRequest]) -> float:
    return 1000 * mean(turn.seconds for turn in turns)


def figures(agent: Agent, folder: Path) -> list[float]:
    # The first start fills the agent's caches.
    starts = [sample(agent, folder, []).turns[0] for _ in range(STARTS + 1)][1:]
    long, flooded = sample(agent, folder, echoes(TURNS)), sample(agent, folder, [FLOOD])
    start = 1000 * median(turn.seconds for turn in starts)
    return [start, milliseconds(long.turns[-TURNS:]), long.peak_mib, flooded.peak_mib, starts[0].size / 1000]


def bare_milliseconds(act: Callable[[HTTPConnection], object]) -> float:
    """The time per request of a minimal client, which only calls `act` to make each request."""
    with Stopwatch(["Done."] * (TURNS + 1), lambda: None) as watch:
        connection = HTTPConnection("127.0.0.1", watch.server_port)
        for _ in range(TURNS + 1):
            act(connection)
            connection.getresponse().read()
        watch.shutdown()
    return milliseconds(watch.turns[1:])


def growth_row(title: str, turns: list[TimedRequest], request: bytes) -> str:
    parsed = json.loads(request)
    sent = bare_milliseconds(lambda it: it.request("POST", "/", request))
    encoded = bare_milliseconds(lambda it: it.request("POST", "/", json.dumps(parsed, separators=(",", ":"))))
    return (
        f"| {title} | {len(request) / 1000:,.0f} KB | {milliseconds(turns):.1f} ms | {sent:.1f} ms | {encoded:.1f} ms |"
    )


def main() -> None:
    agents = [AGENTS[name] for name in sys.argv[3:] or AGENTS]
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        folder = Path(scratch).resolve()
        (folder / "home").mkdir()
        subprocess.run(["git", "init", "--quiet", folder / "repository"], check=True)
        columns = [figures(agent, folder) for agent in agents]
        print("| |", " | ".join(agent.title for agent in agents), "|\n|---|" + "--:|" * len(agents))
        rows = ["Start to first request", "Overhead a turn", "Peak memory", "With 200 MB of output", "First request"]
        for title, unit, *values in zip(rows, ["ms", "ms", "MiB", "MiB", "KB"], *columns, strict=True):
            print(f"| {title} |", " | ".join(f"{it:,.{int(it < 100)}f} {unit}" for it in values), "|", flush=True)

        print("\n| Turns | Last request | Proofmark | Sending it | Encoding and sending it |\n|---|--:|--:|--:|--:|")
        for count in (TURNS, MANY_TURNS):
            run = sample(AGENTS["proofmark"], folder, echoes(count))
            print(growth_row(f"{count - 99:,} to {count:,}", run.turns[-100:], run.last_request), flush=True)


if __name__ == "__main__":
    main()
