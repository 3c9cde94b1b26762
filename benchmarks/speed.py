"""`selid score` against the baseline: on one core, on two, and at start-up. Needs two idle cores."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.baseline import BATCH, Baseline
from benchmarks.commands import selid, write_lines
from benchmarks.workload import trained_state, with_fresh_cookies

_TRIES = 5
_MANY, _FOR_BASELINE = 400_000, 10_000


def main() -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        state, unseen = trained_state(folder)
        files = {
            size: write_lines(folder / str(size), with_fresh_cookies(unseen, size))
            for size in (10, len(unseen), _MANY)
        }
        records = files[len(unseen)].read_bytes().splitlines()
        os.sched_setaffinity(0, {first})
        baseline = Baseline(records[_FOR_BASELINE : _FOR_BASELINE + 20_000])

        def stock() -> float:
            started = time.perf_counter()
            with files[len(unseen)].open("rb") as lines, (folder / "out").open("wb") as out:
                for _ in range(_FOR_BASELINE // BATCH):
                    out.write(b"\n".join(baseline.score([next(lines) for _ in range(BATCH)])))
            return time.perf_counter() - started

        def help_() -> float:
            started = time.perf_counter()
            subprocess.run([sys.executable, "-m", "selid", "--help"], capture_output=True, check=True)
            return time.perf_counter() - started

        def score(size: int, *cores: int) -> float:
            return selid(state, "score", files[size], cores=set(cores)).seconds

        tries = [
            (
                stock(),
                help_(),
                score(10, first),
                score(len(unseen), first),
                score(_MANY, first),
                score(_MANY, first, second),
            )
            for _ in range(_TRIES)
        ]
    theirs, helping, start_up, once, many, two_cores = map(min, zip(*tries, strict=True))
    theirs /= _FOR_BASELINE
    print(f"| measure (best of {_TRIES}) | µs an alert | ratio |\n|---|---|---|")
    print(f"| baseline | {1e6 * theirs:.0f} | |")
    for what, each in (
        (f"{len(unseen):,} unseen requests, each once", (once - start_up) / len(unseen)),
        (f"{_MANY:,} of them with fresh cookies", (many - start_up) / _MANY),
    ):
        print(f"| {what} | {1e6 * each:.1f} | {theirs / each:.1f}x the baseline |")
    gain = (many - start_up) / (two_cores - start_up)
    print(f"| the same on two cores | {1e6 * (two_cores - start_up) / _MANY:.1f} | {gain:.2f}x one core |")
    print(f"\nselid --help: {helping:.2f} s; selid score on ten alerts: {start_up:.2f} s")


if __name__ == "__main__":
    main()
