"""Builds the benchmark's programs, and measures commands plain and under a profiler."""
import dataclasses
import json
import os
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/bench/programs"
MIB = 2**20

Command = Sequence[str | int | Path]


class RunFailed(Exception):
    """Its text takes the place of a figure."""


@dataclasses.dataclass
class Usage:
    seconds: float  # Until the command returned, so with any report that is written at exit.
    folder: Path  # Where it ran.

    @property
    def profile(self) -> Path:
        return max(self.folder.glob("*.heapmon"), key=lambda path: path.stat().st_size)


@dataclasses.dataclass
class Bench:
    build: Path
    runs: int
    limit_seconds: float
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def compiled(self, name: str, *flags: str, suffix: str = "", libraries: Sequence[str] = ()) -> Path:
        source = PROGRAMS / name
        target = self.build / "bench" / (source.stem + suffix)
        target.parent.mkdir(exist_ok=True)
        if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
            compiler = "g++" if source.suffix == ".cpp" else "gcc"
            subprocess.run([compiler, *(flags or ["-O2", "-g", "-pthread"]), f"-I{ROOT}", source, *libraries,
                            "-o", target], check=True)
        return target

    def workloads(self) -> dict[str, Command]:
        churn = self.compiled("churn.c")
        compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
        preprocessed = self.compiled("containers.cpp", "-E", suffix=".ii")
        return {
            "churn": [churn, 1, self.scaled(10_000_000), 16],
            "churn-2-threads": [churn, 2, self.scaled(10_000_000), 16],
            "containers": [self.compiled("containers.cpp"), self.scaled(50_000)],
            "python": ["/usr/bin/python3", PROGRAMS / "objects.py"],
            "sqlite": ["sqlite3", ":memory:", f".read '{PROGRAMS / 'orders.sql'}'"],
            "compiler": [compiler, "-quiet", "-fpreprocessed", "-O1", preprocessed, "-o", "/dev/null"],
            "minimiser": [self.compiled("minimiser.c"), self.scaled(100)],
        }

    def heapmon(self, *settings: str) -> list[str]:
        """What to put before a command to profile it."""
        return [f"LD_PRELOAD={self.build / 'libheapmon.so'}", *settings]

    @contextmanager
    def run(self, prefix: Command, command: Command) -> Iterator[Usage]:
        """Runs `env PREFIX COMMAND` in a new folder, which lasts as long as the context."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HEAPMON_")}
        environment.update(PYTHONMALLOC="malloc", DEBUGINFOD_URLS="", LC_ALL="C")
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            process = subprocess.Popen(["env", *map(str, [*prefix, *command])], cwd=folder, env=environment,
                                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
            # A wait with a timeout polls, which would blur the time.
            deadline = threading.Timer(self.limit_seconds, os.killpg, [process.pid, signal.SIGKILL])
            deadline.start()
            try:
                status = process.wait()
                seconds = time.perf_counter() - start
            finally:
                deadline.cancel()
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
            if status:
                raise RunFailed(f"over {self.limit_seconds:g} s" if seconds >= self.limit_seconds else f"exit {status}")
            yield Usage(seconds, Path(folder))

    def seconds(self, prefix: Command, command: Command, must_write: bool = False) -> float:
        with self.run(prefix, command) as usage:
            if must_write and not any(usage.folder.iterdir()):
                raise RunFailed("wrote no profile")
            return usage.seconds

    def median(self, figure: Callable[[], float]) -> float:
        return statistics.median(figure() for _ in range(self.runs))

    def extra_mib(self, command: Command, *settings: str) -> float:
        """How much heapmon adds to the peak memory of the program's own process."""
        probe = self.compiled("peak_probe.c", "-O2", "-shared", "-fPIC", suffix=".so")

        def peak_mib(prefix: Command) -> float:
            with self.run(prefix, command) as usage:
                return int((usage.folder / "peak-kib").read_text()) / 1024

        return peak_mib([f"{self.heapmon()[0]}:{probe}", *settings]) - peak_mib([f"LD_PRELOAD={probe}"])

    def report(self, profile: Path) -> Any:
        return json.loads(subprocess.check_output([self.build / "heapmon", "report", profile, "--format", "json"]))
