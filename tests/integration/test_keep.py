"""HEAPMON_KEEP: ended children leave a bounded number of files, and the sums stay whole."""
import shutil
import signal

import pytest

from harness import (TIMEOUT, compile_program, heapmon, only_row, preloaded, profile, read_csv, report_json, started,
                     wait_until)
from obedient import obedient


def children(*arguments):
    return [compile_program("many_children.c"), *arguments]


def assert_whole(report, count):
    row = only_row(report["rows"], function="site_held")
    assert (row["allocations"], row["total_bytes"]) == (count, 1000 * count * (count + 1) // 2)
    assert row["live_bytes"] == row["total_bytes"] and row["bytes_at_peak"] == 1000 * count
    assert report["summary"]["processes"] == count + 1
    assert not [caveat for caveat in report["caveats"] if "more than once" in caveat]


def own_peaks(report):
    return sorted(process["peak_bytes"] for process in report["processes"]
                  if process["peak_bytes"] > 0 and not process["merged_processes"])


def test_the_largest_keep_their_files_while_the_server_runs(tmp_path):
    with started(children(20, 1), tmp_path, preloaded(keep=3, log="warn")) as server:
        server.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 1 + 3 * 3 + 2
        report = report_json(tmp_path)
        server.communicate("", TIMEOUT)
    assert_whole(report, 20)
    assert own_peaks(report) == [18_100, 19_100, 20_100]
    assert only_row(report["processes"], pid=0)["merged_processes"] == 17
    merged = tmp_path / "heapmon.many_children.merged.heapmon"
    assert only_row(read_csv(merged.with_suffix(".csv")), function="site_held")["allocations"] == 17
    assert heapmon("report", merged).stdout.startswith("many_children[17 merged] exited 0")


def test_children_that_end_at_once_are_counted_once(tmp_path):
    done = profile(children(60, 12), tmp_path, keep=4, log="warn")
    assert done.stderr == "" and len(list(tmp_path.iterdir())) == 3 * (1 + 4) + 2
    report = report_json(tmp_path)
    assert_whole(report, 60)
    assert own_peaks(report) == [57_100, 58_100, 59_100, 60_100]


def test_a_reader_meanwhile_neither_misses_a_child_nor_counts_it_twice(tmp_path):
    counts = []
    with started(children(150, 4), tmp_path, preloaded(keep=4, log="warn")) as server:
        server.stdin.close()
        wait_until(lambda: list(tmp_path.glob("*.merged.heapmon")))
        while server.poll() is None:
            counts.append(only_row(report_json(tmp_path)["rows"], function="site_held")["allocations"])
    assert counts == sorted(counts) and all(count <= 150 for count in counts)
    assert_whole(report_json(tmp_path), 150)


def test_zero_keeps_all(tmp_path):
    assert len(profile(children(6, 2), tmp_path, keep=0).profiles) == 7


def test_each_run_of_a_prefix_has_its_own_merged_profile(tmp_path):
    for count in 8, 5:
        profile(children(count, 2), tmp_path, keep=1, output="app")
        assert_whole(report_json(tmp_path / "app"), count)
    assert {path.name for path in tmp_path.glob("*merged*.heapmon")} == {"app.merged.heapmon", "app.merged.2.heapmon"}


@pytest.mark.parametrize("output", ["out/", "out/%p", "out/%e/%p/x", "out/%p/"])
def test_under_run_with_any_pattern(output, tmp_path):
    done = heapmon("run", "--keep", 2, "--threshold", 0, "--interval", "1h", "-o", output, "--", *children(9, 3),
                   folder=tmp_path)
    assert len(done.profiles) == 4 and "10 processes" in done.stderr
    assert len(list(tmp_path.rglob("*.intervals.csv"))) == 3 and len(list(tmp_path.rglob("*"))) <= 3 * 4 + 2 + 6
    assert_whole(report_json(*done.profiles), 9)


def test_check_sees_what_merged_children_did(tmp_path):
    profile(children(9, 3), tmp_path, keep=1, leaks=1)
    assert only_row(report_json(tmp_path)["rows"], function="site_lost")["leaked_bytes"] == 900
    heapmon("check", tmp_path, "--max-leaked", 899, status=1)


def test_a_merged_child_that_was_killed_or_had_a_static_child_is_still_known(tmp_path):
    script = (f"{obedient()} allocate=100000 raise={signal.SIGKILL.value}; sh -c '{obedient('-static')}; true'; "
              f"{obedient()} allocate=200000; true")
    done = heapmon("run", "--keep", 1, "--threshold", 0, "--", "sh", "-c", script, folder=tmp_path)
    merged = only_row(report_json(tmp_path)["processes"], pid=0)
    assert merged["program"] == "children" and merged["ending"] in ("killed", "cut_short") and len(done.profiles) == 3
    assert merged["unprofiled"] == [{"program": "obedient", "cause": "static_link", "count": 1}]
    heapmon("check", tmp_path, "--max-peak", "1G", status=2)


def test_files_that_the_user_has_named_stay(tmp_path):
    script = "{0}=1000 exit=0; echo; read line; {0}=2000 exit=0; {0}=3000 exit=0; true".format(f"{obedient()} allocate")
    with started(["sh", "-c", script], tmp_path, preloaded(keep=1, log="warn")) as shell:
        shell.stdout.readline()
        (first,) = tmp_path.glob("heapmon.obedient.*.heapmon")
        copy = shutil.copy(first, first.with_suffix(".good.heapmon"))
        first.with_suffix(".csv").write_text("my notes")
        shell.communicate("\n", TIMEOUT)
    assert not first.exists() and first.with_suffix(".csv").read_text() == "my notes"
    assert report_json(copy)["summary"]["total_bytes"] == 1000
    assert report_json(tmp_path / "heapmon.obedient.merged.heapmon")["summary"]["total_bytes"] == 3000


def test_the_merged_profile_stays_small_with_ever_new_stacks(tmp_path):
    profile(children(12, 2, 5000), tmp_path, keep=1, detail=0)
    report = report_json(tmp_path)
    assert_whole(report, 12)
    assert only_row(report["rows"], function="site_deep")["allocations"] == 12 * 5000
    merged = report_json(tmp_path / "heapmon.many_children.merged.heapmon", "--by", "stack", "--top", 20000)
    assert len(merged["rows"]) <= 16384 and any("too many stacks" in caveat for caveat in merged["caveats"])
