"""Measures heapmon beside its peers, and prints Markdown tables.

  speed    wall time over a plain run, with the report at exit included
  memory   what heapmon adds to the program's peak memory
  drain    how fast records are applied, and how many threads that could serve
  scale    long runs, deep stacks, many blocks, threads, stacks and children
  soak     memory, disk and time of exit of a service that is left running; only if named, as it takes 11 minutes

A time is the median over the runs of profiled / plain, each pair run back to back.

  scripts/bench
  scripts/bench speed --only churn,python --profilers heapmon,heaptrack --runs 7
  scripts/bench scale --only depth,small-child --scale 0.1
  scripts/bench soak --seconds 20,60
"""
import argparse
import os
import re
import statistics
import subprocess
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import scale
from measure import ROOT, Bench, Command, RunFailed
from soak import soak

RECORD_BYTES = 128
HEAPTRACK = os.environ.get("HEAPTRACK", "heaptrack")
SAMPLED = "HEAPMON_SAMPLE=512KiB"
JEMALLOC = "LD_PRELOAD=libjemalloc.so.2"
JEMALLOC_PROFILER = "MALLOC_CONF=prof:true,prof_final:true,prof_accum:true"


def profilers(bench: Bench) -> dict[str, tuple[Command, Command]]:
    """The prefixes of the plain run and of the profiled run. Both use the same allocator."""
    return {
        "heapmon": ([], bench.heapmon()),
        "heapmon-sampled": ([], bench.heapmon(SAMPLED)),
        "heapmon-paused": ([], bench.heapmon("HEAPMON_COLLECT=0")),
        "heaptrack": ([], [HEAPTRACK, "-o", "trace"]),
        "jemalloc-exact": ([JEMALLOC], [JEMALLOC, f"{JEMALLOC_PROFILER},lg_prof_sample:0"]),
        "jemalloc-sampled": ([JEMALLOC], [JEMALLOC, JEMALLOC_PROFILER]),
    }


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_figures(label: str, figure: Callable[[Command], float], commands: Iterable[Command], digits: int) -> None:
    def cell(command: Command) -> str:
        try:
            return f"{figure(command):.{digits}f}"
        except RunFailed as failure:
            return str(failure)

    print_row(label, *map(cell, commands))


def print_speed(bench: Bench, workloads: dict[str, Command], chosen: list[str]) -> None:
    def ratio(plain: Command, profiled: Command, command: Command) -> float:
        return bench.median(lambda: bench.seconds(profiled, command, must_write=True) / bench.seconds(plain, command))

    print_heading("Wall time over a plain run", "", *workloads)
    print_figures("plain, seconds", lambda command: bench.median(partial(bench.seconds, [], command)),
                  workloads.values(), 2)
    for name in chosen:
        label = subprocess.check_output([HEAPTRACK, "--version"], text=True).strip() if name == "heaptrack" else name
        print_figures(label, partial(ratio, *profilers(bench)[name]), workloads.values(), 2)


def print_memory(bench: Bench, workloads: dict[str, Command]) -> None:
    print_heading("MiB added to the program's peak memory", "", *workloads)
    print_figures("heapmon", bench.extra_mib, workloads.values(), 1)
    print_figures("heapmon-sampled", lambda command: bench.extra_mib(command, SAMPLED), workloads.values(), 1)


def print_drain(bench: Bench, workloads: dict[str, Command]) -> None:
    """Only a part of draining is serial, and its share of a run bounds the threads that could be served."""
    def figures(command: Command) -> tuple[float, float, float, float]:
        # An interval starts the reader, so that a program with one thread is drained as one with many is.
        with bench.run(bench.heapmon("HEAPMON_INTERVAL=1h"), command) as usage:
            report = bench.report(usage.profile)
        counts, summary = report["statistics"], report["summary"]
        records = counts["bytes_submitted"] / RECORD_BYTES
        seconds = counts["drain_nanoseconds"] / 1e9
        return (2 * summary["allocations"] / records, records / seconds / 1e6, summary["seconds"] / seconds,
                summary["seconds"] / (counts["serial_drain_nanoseconds"] / 1e9))

    runs = [[figures(command) for _ in range(bench.runs)] for command in workloads.values()]
    print_heading("Draining", "", *workloads)
    rows = (("calls summed in a record", 0), ("million records a second", 1), ("run time over drain time", 0),
            ("run time over its serial part", 0))
    for index, (label, digits) in enumerate(rows):
        print_row(label, *(f"{statistics.median(run[index] for run in each):,.{digits}f}" for each in runs))


def print_scale(bench: Bench, cases: list[str]) -> None:
    print_heading("Scale", "", "Measured", "Target")
    for name in cases:
        try:
            for row in scale.CASES[name](bench):
                print_row(*row)
        except RunFailed as failure:
            print_row(name, str(failure), "")


def print_soak(bench: Bench, durations: list[float]) -> None:
    print_heading("Soak", "", *(f"{seconds:g} s" for seconds in durations))
    try:
        runs = [soak(bench, seconds) for seconds in durations]
    except RunFailed as failure:
        return print_row(str(failure))
    for label in runs[0]:
        print_row(label, *(run[label] for run in runs))


def machine() -> str:
    models = re.findall(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{len(models)} cores, {models[0]}, Linux {os.uname().release}, {os.confstr('CS_GNU_LIBC_VERSION')}"


def main() -> None:
    def names(text: str) -> list[str]:
        return text.lower().replace(",", " ").split()

    def positive(text: str) -> float:
        if not float(text) > 0:
            raise ValueError
        return float(text)

    def durations(text: str) -> list[float]:
        return [positive(name) for name in names(text) or [""]]

    parser = argparse.ArgumentParser("scripts/bench", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="those above; all but soak by default")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="holds libheapmon.so and heapmon")
    parser.add_argument("--only", type=names, default=[], help="workloads and scale cases, separated by commas")
    parser.add_argument("--profilers", type=names, default=[], help="rows of the speed table, separated by commas")
    parser.add_argument("--runs", type=int, choices=range(1, 100), metavar="N", default=5, help="5 by default")
    parser.add_argument("--limit", type=positive, default=120, help="seconds for one run; 120 by default")
    parser.add_argument("--scale", type=positive, default=1, help="multiplies the sizes of the C and C++ programs")
    parser.add_argument("--seconds", type=durations, default=[60, 600], help="of each soak; 60,600 by default")
    options = parser.parse_args()
    options.tables = options.tables or ["speed", "memory", "drain", "scale"]

    bench = Bench(options.build.resolve(), options.runs, options.limit, options.scale)
    workloads = bench.workloads()
    for given, known in ((options.tables, ["speed", "memory", "drain", "scale", "soak"]),
                         (options.only, [*workloads, *scale.CASES]),
                         (options.profilers, list(profilers(bench)))):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{', '.join(unknown)}: choose from {', '.join(known)}")
        given[:] = given or known
    workloads = {name: command for name, command in workloads.items() if name in options.only}
    cases = [name for name in scale.CASES if name in options.only]

    print(f"{machine()}. Times are medians of {bench.runs}, at scale {bench.scale:g}.")
    if "speed" in options.tables and workloads:
        print_speed(bench, workloads, options.profilers)
    if "memory" in options.tables and workloads:
        print_memory(bench, workloads)
    if "drain" in options.tables and workloads:
        print_drain(bench, workloads)
    if "scale" in options.tables and cases:
        print_scale(bench, cases)
    if "soak" in options.tables:
        print_soak(bench, options.seconds)


if __name__ == "__main__":
    main()
