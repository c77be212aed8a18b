"""Measures the driver with 200 attempts under way, and the relay with 200 answers streaming.

The node can run only some of the attempts at once, so each running pod opens several streams.

Usage: scripts/cluster/node FOLDER python3 scripts/cluster/load.py BINARY
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from fixtures import Bench, ScriptedModel, output_of, start_enforcer, wait_until

STREAMS, PIECES_A_SECOND, SECONDS = 200, 25, 60
RELAY_IN_A_POD = "http://127.0.0.1:18787/deepseek/chat/completions"


def cpu_seconds(pid: int) -> tuple[float, float]:
    """The processor time of a process, and that of the children that it has waited for."""
    ticks = [int(it) for it in Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]]
    return sum(ticks[:2]) / os.sysconf("SC_CLK_TCK"), sum(ticks[2:]) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def attempts_under_way() -> int:
    # The probe pod has the same role as the attempts. It has already succeeded, so the phase filters it out.
    selectors = ["--selector=proofmark.dev/role=instance", "--field-selector=status.phase!=Succeeded"]
    return len(output_of("kubectl", "get", "pods", *selectors, "--output=name").split())


def wait_for_a_list(driver: int) -> None:
    spent = cpu_seconds(driver)[1]
    wait_until("the driver's next list", lambda: cpu_seconds(driver)[1] > spent)


def streaming_command(streams: int) -> str:
    request = {"model": "deepseek-flash", "messages": [{"role": "user", "content": "report <stream>"}]}
    ask = f"wget -q -O /dev/null --post-data '{json.dumps(request)}' {RELAY_IN_A_POD}"
    return f"for _ in $(seq {streams}); do {ask} & done; wait"


def main() -> None:
    bench, enforcer = Bench(Path(sys.argv[1])), start_enforcer()
    running = int(output_of("kubectl", "get", "node/node", "--output=jsonpath={.status.allocatable.pods}")) - 1
    all_started = threading.Event()
    sent: dict[int, int] = {}

    def answer() -> Iterator[str]:
        stream = threading.get_ident()
        while True:
            sent[stream] = sent.get(stream, 0) + 1
            yield " word"
            time.sleep(1 / PIECES_A_SECOND)

    def script(instance: str, step: int) -> str | Iterable[str]:
        all_started.wait()
        return answer() if instance == "stream" else streaming_command(STREAMS // running)

    model, ids = ScriptedModel(script), [f"i{number}" for number in range(STREAMS)]
    driver = bench.run("load", ids, model, f"--jobs={STREAMS}", "--arm=run", "--cpus=0.05", "--memory=256m")
    wait_until("every attempt", lambda: len(model.asked) == running and attempts_under_way() == STREAMS)
    # While the Jobs start, listing them is slow and the driver pauses for long. Wait until it polls normally again.
    wait_for_a_list(driver.pid)
    wait_for_a_list(driver.pid)
    all_started.set()
    wait_until("every stream", lambda: len(sent) == STREAMS)
    relay = int(output_of("pgrep", "--full", "^/opt/proofmark/bin/proofmark __attend relay"))

    def totals() -> list[float]:
        return [sum(sent.values()), *cpu_seconds(driver.pid), cpu_seconds(relay)[0]]

    before = totals()
    time.sleep(SECONDS)
    pieces, *cores = [(end - start) / SECONDS for start, end in zip(before, totals(), strict=True)]
    print(f"{attempts_under_way()} attempts, {running} running")
    print(f"{len(sent)} streams, {pieces:.0f} pieces a second in all")
    print(f"driver: {cores[0]:.2f} cores, {peak_mib(driver.pid)} MiB; its kubectl: {cores[1]:.2f} cores")
    print(f"relay: {cores[2]:.2f} cores, {peak_mib(relay)} MiB", flush=True)
    driver.send_signal(signal.SIGINT)
    bench.result(driver, 130)
    enforcer.kill()


if __name__ == "__main__":
    main()
