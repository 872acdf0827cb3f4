"""After SIGKILL at any instant, the profile holds every allocation whose call had returned, exactly once."""
import os
import random
import shutil
import signal
import struct
import time

import pytest

from harness import compile_program, heapmon, preloaded, read_csv, report_json, started

COUNTS = struct.Struct("4Q32x")
SIZE = 1000


def kill_after(seconds, folder, threads, allocations):
    """Returns each thread's own counts, and the profile."""
    folder.mkdir()
    counts = folder / "counts"
    counts.write_bytes(bytes(3 * COUNTS.size))
    command = [compile_program("counted_churn.c"), counts, threads, allocations]
    with started(command, folder, preloaded(log="off", watch=0)) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(seconds)
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() in (0, -signal.SIGKILL)
    (profile,) = folder.glob("*.heapmon")
    return list(COUNTS.iter_unpack(counts.read_bytes())), profile


def assert_agrees(counts, report):
    assert report["summary"]["lost_events"] == 0
    for column in "allocations", "total_bytes", "live_allocations", "live_bytes":
        assert report["summary"][column] == sum(row[column] for row in report["rows"])
    for thread, (begun, returned, frees_begun, frees_returned) in enumerate(counts):
        row = next((row for row in report["rows"] if row["function"] == f"site_{thread}"), {})
        allocations, live = row.get("allocations", 0), row.get("live_allocations", 0)
        assert returned <= allocations <= begun
        assert frees_returned <= allocations - live <= frees_begun
        assert (row.get("total_bytes", 0), row.get("live_bytes", 0)) == (SIZE * allocations, SIZE * live)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_killed_while_allocating(threads, tmp_path):
    moments = random.Random(threads)
    for _ in range(100):
        counts, profile = kill_after(moments.expovariate(1 / 0.01), tmp_path / "run", threads, 10**12)
        assert_agrees(counts, report_json(profile))
        shutil.rmtree(tmp_path / "run")


def test_killed_while_writing_the_reports(tmp_path):
    moments = random.Random(0)
    for _ in range(60):
        counts, profile = kill_after(moments.expovariate(1 / 0.02), tmp_path / "run", 2, 5000)
        assert_agrees(counts, report_json(profile))
        for written in profile.parent.glob("heapmon.*.csv"):
            assert sum(row["allocations"] for row in read_csv(written)) >= 10000
        shutil.rmtree(tmp_path / "run")


def test_report_says_that_the_run_was_cut_short(tmp_path):
    _, profile = kill_after(0.01, tmp_path / "run", 1, 10**12)
    done = heapmon("report", profile)
    assert "cut short" in done.stdout + done.stderr
    assert "cut" in report_json(profile)["summary"]["ending"]
