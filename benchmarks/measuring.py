"""Timing commands and peers, and the rows of the results table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Row:
    work: str
    fieldcast_value: str
    peer: str = ""
    result: str = ""
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Cost:
    """Of a process and its children. Memory is their summed peak."""

    cpu: float
    wall: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{format_seconds(self.cpu)}, {self.gigabytes:.2f} GB"


def format_seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s" if value < 999.5 else f"{value:.0f} s"


def compare_speed(work: str, fieldcast_value: float, peer: str, peer_value: float, target: float) -> Row:
    ratio = peer_value / fieldcast_value
    shown = f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"
    return Row(
        work,
        format_seconds(fieldcast_value),
        f"{peer} {format_seconds(peer_value)}",
        shown,
        f"{target:g}x",
        ratio >= target,
    )


def measure_cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_command(command: list[object], directory: Path | None = None, **environment: str) -> Cost:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start, before, peak = time.perf_counter(), os.times(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            list(map(str, command)), cwd=directory, env=variables | environment, stdout=log, stderr=log
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.03)
        wall, after = time.perf_counter() - start, os.times()
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise subprocess.SubprocessError(f"{command} failed:\n{output}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(cpu, wall, peak / 1e9, output)


def run_fieldcast(directory: Path, *arguments: object) -> Cost:
    """The command, with its results and its MLflow store in `directory`."""
    return measure_command([Path(sys.executable).with_name("fieldcast"), *arguments, "--output", directory], directory)


def time_r_script(script: str, *arguments: object) -> float:
    """The CPU seconds on one thread that an R script of this directory prints last."""
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript:
        raise FileNotFoundError("Rscript, with glmnet and BGLR, is not on PATH or in RSCRIPT")
    with tempfile.TemporaryDirectory() as temporary:
        cost = measure_command([rscript, Path(__file__).with_name(script), *arguments], Path(temporary), **ONE_THREAD)
    return float(cost.output.split()[-1])
