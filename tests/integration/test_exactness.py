"""The figures of real processes, against a reference model and against Valgrind."""
import collections
import re

import pytest

from harness import ROOT, compile_program, environment, heapmon, only_row, profile, run

COUNTS = ("allocations", "total_bytes", "live_allocations", "live_bytes", "reallocations", "realloc_old_bytes")
PEAK_ERROR_A_THREAD = 64 * 1024


class Model:
    """Replays the lines that random_operations prints."""

    def __init__(self, journal):
        self.sites = collections.defaultdict(collections.Counter)
        self.peak, self.at_peak = 0, []
        blocks, live = {}, 0
        for line in journal.splitlines():
            slot, number, size = map(int, line.split())
            old_site, old_size = blocks.pop(slot, (None, 0))
            if old_site:
                self.sites[old_site].subtract(live_allocations=1, live_bytes=old_size)
            if size >= 0:
                blocks[slot] = f"site_{number}", size
                self.sites[f"site_{number}"].update(
                    allocations=1, total_bytes=size, live_allocations=1, live_bytes=size,
                    reallocations=int(old_site is not None), realloc_old_bytes=old_size)
            live += max(size, 0) - old_size
            if live > self.peak:
                self.peak, self.at_peak = live, []
            if live == self.peak:
                self.at_peak.append({site: figures["live_bytes"] for site, figures in self.sites.items()})


def run_against_model(folder, seed, threads, order):
    done = profile([compile_program("random_operations.c"), seed, threads, 60_000, order], folder)
    model = Model(done.stdout)
    rows = {site: only_row(done.sites, function=site) for site in model.sites}
    assert len(rows) == 5
    assert {site: [row[column] for column in COUNTS] for site, row in rows.items()} == {
        site: [figures[column] for column in COUNTS] for site, figures in model.sites.items()}
    summary = done.report()["summary"]
    for column in COUNTS:
        assert summary[column] == sum(row[column] for row in done.sites) == sum(row[column] for row in done.stacks)
    return model, summary, {site: row["bytes_at_peak"] for site, row in rows.items()}


@pytest.mark.parametrize("seed", range(6))
def test_counts_of_racing_threads(seed, tmp_path):
    run_against_model(tmp_path, seed, 2 + 2 * seed, "racing")


@pytest.mark.parametrize("seed", range(4))
def test_peak_of_one_thread_is_exact(seed, tmp_path):
    model, summary, at_peak = run_against_model(tmp_path, seed, 1, "serial")
    assert (summary["peak_bytes"], summary["peak_thread_error"]) == (model.peak, 0)
    assert at_peak in model.at_peak


@pytest.mark.parametrize("threads", [2, 3, 4, 8])
def test_peak_of_several_threads_is_within_the_bound(threads, tmp_path):
    model, summary, at_peak = run_against_model(tmp_path, threads, threads, "serial")
    assert abs(summary["peak_bytes"] - model.peak) <= threads * PEAK_ERROR_A_THREAD
    assert abs(sum(at_peak.values()) - model.peak) <= threads * PEAK_ERROR_A_THREAD


@pytest.mark.parametrize("how, truth", [("turns", 4_000_000), ("together", 16_000_000), ("timer", 8_000_000)])
def test_peak_knows_whether_threads_overlapped(how, truth, tmp_path):
    done = profile([compile_program("peak_in_turns.c"), how], tmp_path)
    assert abs(done.report()["summary"]["peak_bytes"] - truth) <= 4 * PEAK_ERROR_A_THREAD
    assert abs(only_row(done.sites, function="site_block")["bytes_at_peak"] - truth) <= 4 * PEAK_ERROR_A_THREAD


@pytest.mark.parametrize("blocks, tolerance", [(1, 0.02), (10, 0.02), (300, 0.1)])
@pytest.mark.parametrize("dies", [False, True])
def test_small_peak_of_many_threads(blocks, tolerance, dies, tmp_path):
    done = profile([compile_program("small_peak.c"), blocks, *["die"] * dies], tmp_path, status=-9 if dies else 0)
    report = done.report()
    summary = report["summary"]
    truth = 600_000 + sum(row["bytes_at_peak"] for row in report["rows"] if row["function"] != "site_block")
    assert abs(summary["peak_bytes"] - truth) <= summary["peak_thread_error"] <= truth * tolerance
    assert report["processes"][0]["peak_seconds"] >= 0.02
    check = ["check", done.profile, "--allow-partial", "--max-peak"]
    assert heapmon(*check, truth - 1, status=None).status in (1, 2)
    heapmon(*check, summary["peak_bytes"] + summary["peak_thread_error"])


@pytest.mark.parametrize("name", ["sqlite3", "containers"])
def test_totals_agree_with_valgrind(name, tmp_path):
    command = [compile_program(ROOT / "tests/bench/programs/containers.cpp"), 200] if name == "containers" else [
        "sqlite3", ":memory:", (ROOT / "tests/bench/programs/orders.sql").read_text().replace("400000", "2000")
        .partition("\n")[2]]
    # By default Valgrind makes the runtimes free their own blocks at exit, which a plain run never does.
    log = run(["valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no", *command], tmp_path, environment()).stderr
    figures = re.search(r"in use at exit: (\d+) bytes in (\d+) blocks.*usage: (\d+) allocs \d+ frees (\d+) bytes",
                        log.replace(",", ""), re.S)
    summary = profile(command, tmp_path).report()["summary"]
    assert [summary[column] for column in ("live_bytes", "live_allocations", "allocations", "total_bytes")] == [
        int(figure) for figure in figures.groups()]
