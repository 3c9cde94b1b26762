"""Runs `selid` as a user would, and measures the process."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec


class Run(NamedTuple):
    output: Path
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def records(self) -> list[dict[str, Any]]:
        return msgspec.json.Decoder().decode_lines(self.output.read_bytes())


def write_lines(path: Path, lines: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(line + b"\n" for line in lines)
    return path


def selid(state: Path, *arguments: object, cores: set[int] | None = None) -> Run:
    output, errors = state.with_suffix(".out"), state.with_suffix(".err")
    # A child's peak memory starts at its parent's, so a small process stands between them.
    launcher = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr); sys.exit(status)"
    )
    command = [sys.executable, "-m", "selid", *map(str, arguments), "--state", str(state)]
    with output.open("wb") as out, errors.open("wb") as err:
        started = time.perf_counter()
        status = subprocess.call(
            [sys.executable, "-S", "-c", launcher, *command],
            stdout=out,
            stderr=err,
            preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
        )
        seconds = time.perf_counter() - started
    if status:
        raise RuntimeError(f"selid {arguments[0]} failed: {errors.read_text()}")
    cpu, kilobytes = errors.read_text().split()[-2:]
    return Run(output, seconds, float(cpu), int(kilobytes) / 1024)
