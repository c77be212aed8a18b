"""Times `gate` from two builds on the same changes, alternately. Prints a Markdown table of medians."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

RUNS = 5
PASSED_ON = ("PATH", "CARGO_HOME", "RUSTUP_HOME", "GOCACHE")


def seconds(binary: Path, checkout: Path, flags: list[str], home: Path) -> float:
    config = home / ".config/proofmark/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text("[sandbox]\nnetwork = false\n")
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    environment |= {"HOME": str(home), "LANG": "C.UTF-8"}
    started = time.monotonic()
    subprocess.run([binary, "gate", *flags], cwd=checkout, env=environment, check=True, capture_output=True)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further flags go to the gate.")
    parser.add_argument("before", type=Path, help="one binary")
    parser.add_argument("after", type=Path, help="the other")
    parser.add_argument("checkout", type=Path, help="a repository with the change to judge")
    args, flags = parser.parse_known_args()
    binaries = [args.before.resolve(), args.after.resolve()]
    with tempfile.TemporaryDirectory(dir=args.checkout.resolve().parent) as homes:
        # The first round fills the caches.
        rounds = [
            [seconds(binary, args.checkout, flags, Path(homes, str(at))) for at, binary in enumerate(binaries)]
            for _ in range(RUNS + 1)
        ]
    before, after = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
    print(f"| {args.checkout.resolve().name} | {before:.2f} s | {after:.2f} s | {after / before - 1:+.0%} |")


if __name__ == "__main__":
    main()
