"""The figures of memory and scale. Each function yields rows of (what, measured, target)."""
import math
from collections.abc import Callable, Iterator
from functools import partial

from measure import MIB, Bench, Command, RunFailed

Rows = Iterator[tuple[str, str, str]]


def memory_target(blocks: int = 0, threads: int = 1) -> str:
    return f"at most {8 + 32 + (24 * blocks + 128 * 1024 * threads) / MIB:,.0f} MiB"


def slowdown(bench: Bench, command: Command, allocations: int) -> str:
    """Profiled over plain time, for a run whose report must count every allocation."""
    def ratio() -> float:
        plain = bench.seconds([], command)
        with bench.run(bench.heapmon(), command) as usage:
            summary = bench.report(usage.profile)["summary"]
            if summary["allocations"] < allocations or summary["lost_events"]:
                raise RunFailed(f"counted {summary['allocations']:,} of {allocations:,} allocations")
            return usage.seconds / plain

    return f"{bench.median(ratio):.2f}"


def longer_run(bench: Bench) -> Rows:
    pairs = bench.scaled(10_000_000)
    short: Command = [bench.compiled("churn.c"), 1, pairs, 16]
    long: Command = [short[0], 1, 10 * pairs, 16]
    what = f"churn, {10 * pairs:,} allocations against {pairs:,}"
    ratio = bench.median(lambda: bench.seconds(bench.heapmon(), long) / bench.seconds(bench.heapmon(), short))
    yield f"{what}: time", f"{ratio:.1f} times", "at most 10 times"
    yield f"{what}: extra memory", f"{bench.extra_mib(long):.1f} and {bench.extra_mib(short):.1f} MiB", "the same"
    with bench.run(bench.heapmon(), long) as first, bench.run(bench.heapmon(), short) as second:
        sizes = " and ".join(f"{usage.profile.stat().st_size / 1024:.1f}" for usage in (first, second))
    yield f"{what}: profile", f"{sizes} KiB", "the same, a few KiB"


def depth(bench: Bench) -> Rows:
    def seconds(frames: int) -> float:
        return bench.seconds(bench.heapmon(), [bench.compiled("churn.c"), 1, bench.scaled(10_000_000), frames])

    ratio = bench.median(lambda: seconds(200) / seconds(16))
    yield "churn at a depth of 200 against 16: time", f"{ratio:.2f} times", "at most 2 times"


def live_blocks(bench: Bench) -> Rows:
    for blocks, size in (bench.scaled(50_000_000), 24), (bench.scaled(1_000_000), 1000):
        command: Command = [bench.compiled("live_blocks.c"), blocks, size]
        what = f"{blocks:,} live blocks of {size:,} bytes"
        yield f"{what}: extra memory", f"{bench.extra_mib(command):,.1f} MiB", memory_target(blocks=blocks)
        yield f"{what}: time over plain", slowdown(bench, command, blocks), ""


def running_threads(bench: Bench) -> Rows:
    pairs = bench.scaled(100_000)
    command: Command = [bench.compiled("threads.c"), 256, 256, pairs]
    yield "256 threads at once: extra memory", f"{bench.extra_mib(command):.1f} MiB", memory_target(threads=257)
    yield "256 threads at once: time over plain", slowdown(bench, command, 256 * pairs), ""


def short_threads(bench: Bench) -> Rows:
    threads = 40 * bench.scaled(2_500)
    many: Command = [bench.compiled("threads.c"), threads, 4, 10]
    few: Command = [many[0], threads // 10, 4, 10]
    yield (f"{threads:,} short-lived threads against {threads // 10:,}: extra memory",
           f"{bench.extra_mib(many):.1f} and {bench.extra_mib(few):.1f} MiB", "the same")
    yield f"{threads:,} short-lived threads: time over plain", slowdown(bench, many, 10 * threads), ""


def idle_threads(bench: Bench) -> Rows:
    many = 10 * bench.scaled(1_000)

    def added_seconds(threads: int, setting: str) -> float:
        command: Command = [bench.compiled("idle_threads.c"), threads, "stay"]
        return bench.median(lambda: bench.seconds(bench.heapmon(setting), command, must_write=True) -
                            bench.seconds([], command))

    for what, setting in ("", "HEAPMON_LEAKS=0"), (", with the leak scan", "HEAPMON_LEAKS=1"):
        ratio = added_seconds(many, setting) / added_seconds(many // 10, setting)
        yield f"{many:,} idle threads against {many // 10:,}{what}: added time", f"{ratio:.1f} times", "about 10 times"


def distinct_stacks(bench: Bench) -> Rows:
    levels = round(math.log2(bench.scaled(2**20)))
    command: Command = [bench.compiled("stacks.c"), levels]
    what = f"{2**levels:,} distinct stacks"
    yield f"{what}: extra memory", f"{bench.extra_mib(command):.1f} MiB", memory_target()

    def against_sort() -> float:
        with bench.run(bench.heapmon("HEAPMON_THRESHOLD=0", "HEAPMON_MEMORY=0"), command) as usage:
            written = usage.profile.with_suffix(".stacks.csv")
            with written.open("rb") as lines:
                if sum(1 for _ in lines) <= 2**levels:
                    raise RunFailed("stacks are missing from the report")
            shuffled = usage.folder / "shuffled"
            bench.seconds([], ["shuf", written, "-o", shuffled])
            return usage.seconds / bench.seconds([], ["sort", shuffled, "-o", "sorted"])

    yield f"{what}: the run and its report without a budget, against `sort` of its lines", \
        f"{bench.median(against_sort):.1f} times", "at most 10 times"


def small_child(bench: Bench) -> Rows:
    children = bench.scaled(2_000)
    command: Command = [bench.compiled("children.c"), children]
    added = bench.median(lambda: bench.seconds(bench.heapmon(), command) - bench.seconds([], command))
    yield f"each of {children:,} children that allocate little: added time", f"{added / children * 1000:.2f} ms", \
        "at most 3 ms"


def small_commands(bench: Bench) -> Rows:
    rounds = bench.scaled(250)

    def ratio(command: Command) -> float:
        return bench.seconds(bench.heapmon(), command, must_write=True) / bench.seconds([], command)

    for what, pair in ("/bin/true", "/bin/true; /bin/true"), ("cat and grep", "cat /etc/passwd; grep root /etc/passwd"):
        command: Command = ["bash", "-c", f"for ((i = 0; i < {rounds}; i++)); do {pair}; done"]
        yield f"a script that starts {what} {2 * rounds:,} times: time over plain", \
            f"{bench.median(partial(ratio, command)):.2f}", "at most 1.5"


def linked_allocator(bench: Bench) -> Rows:
    def churn(suffix: str, *libraries: str) -> Command:
        return [bench.compiled("churn.c", suffix=suffix, libraries=libraries), 1, bench.scaled(10_000_000), 16]

    def ratio(profiler: Command, linked: Command, shared: Command) -> float:
        return bench.seconds(profiler, linked, must_write=True) / bench.seconds(profiler, shared, must_write=True)

    for name, archive, library in (("jemalloc", "libjemalloc_pic.a", "libjemalloc.so.2"),
                                   ("tcmalloc", "libtcmalloc_minimal.a", "libtcmalloc_minimal.so.4")):
        programs = churn(f"-{archive}", f"-l:{archive}", "-lstdc++", "-lm"), churn(f"-{library}", f"-l:{library}")
        yield f"churn with {name} in the executable, against its shared library: time", \
            f"{bench.median(partial(ratio, bench.heapmon(), *programs)):.2f} times", "at most 1.1 times"


CASES: dict[str, Callable[[Bench], Rows]] = {
    "longer-run": longer_run, "depth": depth, "live-blocks": live_blocks, "running-threads": running_threads,
    "short-threads": short_threads, "idle-threads": idle_threads, "distinct-stacks": distinct_stacks,
    "small-child": small_child, "small-commands": small_commands, "linked-allocator": linked_allocator,
}
