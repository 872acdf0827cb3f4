"""The resident size of a running process, where its profile alone would mislead."""
import pytest

from harness import TIMEOUT, compile_program, only_row, preloaded, report_json, started

MIB = 1 << 20


def live_and_final(folder, *steps, flags=(), **settings):
    """The resident size of the process that took the last step, from outside and at its exit."""
    with started([compile_program("live_heap.c", *flags), *steps], folder, preloaded(log="off", **settings)) as process:
        pid = int(process.stdout.readline())
        live = report_json(pid)["processes"][0]["resident"]
        process.communicate("", TIMEOUT)
    return live, only_row(report_json(folder)["processes"], pid=pid)["resident"]


def free_in(resident):
    return resident["parts"]["allocator_free_bytes"]


@pytest.mark.parametrize("flags", [(), ("-ljemalloc",)], ids=["glibc", "jemalloc"])
@pytest.mark.parametrize("steps", ["fill=32 fork fill=2", "fill=32 fork fill=1 fork fill=2",
                                   "reserve=32 fork fill=2 touch"])
def test_an_inherited_heap_is_not_free(steps, flags, tmp_path):
    live, _ = live_and_final(tmp_path, *steps.split(), flags=flags)
    assert free_in(live) < 2 * MIB
    assert live["parts"]["allocator_overhead_bytes"] > 31 * MIB


def test_what_a_daemon_frees_is_free(tmp_path):
    for resident in live_and_final(tmp_path, "fork", "fill=8", "waste=48"):
        assert free_in(resident) == pytest.approx(48 * MIB, rel=0.08)


@pytest.mark.parametrize("flags, settings, error", [((), {}, 0.03), (("-ljemalloc",), {}, 0.03),
                                                    ((), {"sample": "256k", "seed": 1}, 0.2)],
                         ids=["glibc", "jemalloc", "sampled"])
def test_untouched_blocks_are_the_same_live_and_at_exit(flags, settings, error, tmp_path):
    live, final = live_and_final(tmp_path, "waste=32", "reserve=96", flags=flags, **settings)
    assert live["untouched_heap_bytes"] == pytest.approx(93 * MIB, rel=error + 0.04)
    assert live["untouched_heap_bytes"] == pytest.approx(final["untouched_heap_bytes"], rel=error)
    assert free_in(live) == pytest.approx(free_in(final), abs=error * 96 * MIB)
