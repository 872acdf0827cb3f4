"""Leaves heapmon on in a service that never repeats itself, and watches what it takes while the service runs."""
import contextlib
import ctypes
import dataclasses
import os
import re
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from measure import MIB, Bench, RunFailed

PR_SET_CHILD_SUBREAPER = 36
SETTINGS = "HEAPMON_OUTPUT=p", "HEAPMON_INTERVAL=5", "HEAPMON_EXPORT=export", "HEAPMON_EXPORT_KEEP=10"
LOOK_SECONDS = 0.02
LOOKS_FOR_EACH_AT_THE_DISK = 25


def descendants(pid: int) -> Iterator[int]:
    # A process may end at any moment.
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                yield child
                yield from descendants(child)


def disk_usage(folder: Path) -> tuple[int, int]:
    """The bytes that the files have on the disk, and their number."""
    sizes = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                sizes.append(os.lstat(Path(parent, name)).st_blocks * 512)
    return sum(sizes), len(sizes)


class Watch(threading.Thread):
    """Samples the resident size of the `heapmon` commands that descend from this process, and the service's folder."""

    def __init__(self, command: Path) -> None:
        super().__init__(daemon=True)
        self.command = command
        self.folder: Path | None = None
        self.outside_bytes: list[int] = []
        self.most_disk_bytes = 0
        self.is_done = threading.Event()

    def resident_bytes(self, pid: int) -> int:
        with contextlib.suppress(OSError):
            if not Path(f"/proc/{pid}/exe").samefile(self.command):
                self.folder = self.folder or Path(f"/proc/{pid}/cwd").readlink()
            elif found := re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                return int(found[1]) * 1024
        return 0

    def run(self) -> None:
        # The service must be in its folder before the first look.
        self.is_done.wait(0.2)
        while True:
            self.outside_bytes.append(sum(map(self.resident_bytes, descendants(os.getpid()))))
            if self.folder and len(self.outside_bytes) % LOOKS_FOR_EACH_AT_THE_DISK == 0:
                self.most_disk_bytes = max(self.most_disk_bytes, disk_usage(self.folder)[0])
            if self.is_done.wait(LOOK_SECONDS):
                return


def soak(bench: Bench, seconds: float) -> dict[str, str]:
    """The figures of one run, by their labels."""
    bench = dataclasses.replace(bench, limit_seconds=bench.limit_seconds + seconds)
    service = bench.compiled("service.cpp")
    probe = bench.compiled("peak_probe.c", "-O2", "-shared", "-fPIC", suffix=".so")
    with bench.run([f"LD_PRELOAD={probe}"], [service, str(min(seconds, 10))]) as usage:
        plain_kib = int((usage.folder / "peak-kib").read_text())

    # A command that leaves its parent behind must still be found.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    watch = Watch(bench.build / "heapmon")
    watch.start()
    try:
        with bench.run([f"{bench.heapmon()[0]}:{probe}", *SETTINGS], [service, str(seconds)]) as usage:
            exit_seconds = (time.monotonic_ns() - int((usage.folder / "ended").read_text())) / 1e9
            watch.is_done.set()
            watch.join()
            added_kib = int((usage.folder / "peak-kib").read_text()) - plain_kib
            disk_bytes, files = disk_usage(usage.folder)
            report = bench.report(usage.folder / "p.heapmon")
    finally:
        watch.is_done.set()
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    if report["summary"]["lost_events"]:
        raise RunFailed("lost events")
    folds = report["statistics"]["folds"]
    return {
        "stacks folded": f"{report['statistics']['stacks_folded']:,}",
        "mean pause for a fold, ms": f"{report['statistics']['fold_nanoseconds'] / folds / 1e6:.0f}" if folds else "",
        "memory added in the process, MiB": f"{added_kib / 1024:.1f}",
        "memory outside it, median, MiB": f"{statistics.median(watch.outside_bytes) / MIB:.1f}",
        "memory outside it, most, MiB": f"{max(watch.outside_bytes) / MIB:.1f}",
        "disk, most, MiB": f"{max(watch.most_disk_bytes, disk_bytes) / MIB:.1f}",
        "disk after exit, MiB": f"{disk_bytes / MIB:.1f}",
        "files after exit": f"{files:,}",
        "time of exit, seconds": f"{exit_seconds:.2f}",
    }
