"""heapmon's memory does not grow with the run, and the figures stay exact all the same."""
import collections
import random
import struct
import time

import pytest

from harness import (CHECKED_LIBRARY, compile_program, only_row, preloaded, profile, read_csv, report_json, run,
                     started, wait_until)

KIB, MIB = 2**10, 2**20
SUMS = ("allocations", "total_bytes", "live_allocations", "live_bytes", "bytes_at_peak", "temporary_allocations")


def new_stacks(seed, threads, rounds):
    return [compile_program("new_stacks.cpp"), seed, threads, rounds]


def folder_in(parent, name):
    (parent / name).mkdir()
    return parent / name


def returned_calls(folder):
    data = (folder / "count").read_bytes() if (folder / "count").exists() else b""
    return struct.unpack("<Q", data)[0] if data else 0


@pytest.mark.parametrize("seed, limit", [(1, {"memory": "1MiB"}), (2, {"max_stacks": 500})])
def test_sites_are_as_without_a_limit(seed, limit, tmp_path):
    def sums(done):
        return {row["site"]: [row[column] for column in SUMS] for row in done.sites}

    whole = profile(new_stacks(seed, 1, 20_000), folder_in(tmp_path, "whole"), memory=0, detail=0)
    folded = profile(new_stacks(seed, 1, 20_000), folder_in(tmp_path, "folded"), {"LD_PRELOAD": CHECKED_LIBRARY},
                     **limit)
    assert sums(folded) == sums(whole)
    assert "folded" not in whole.stderr and "(folded)" in folded.stderr and "raised" not in folded.stderr
    stacks = folded.stacks
    assert len(stacks) < 10_000
    assert not any(row["live_bytes"] for row in stacks if row["stack"].startswith("(folded);"))
    leak = only_row(stacks, live_bytes=1_000_000)["stack"]
    assert leak.startswith("_start") and ";main (" in leak and ";start_leak (" in leak


def test_threads_keep_their_sums_and_their_stacks_agree_with_libunwind(tmp_path):
    done = profile(new_stacks(3, 3, 5000), tmp_path, memory="512KiB", unwinder="verify", detail=0)
    statistics = done.report()["statistics"]
    assert statistics["folds"] > 2 and statistics["verified_stacks"] > 15_000
    assert statistics["unwinder_disagreements"] == 0
    assert only_row(done.sites, function="site_counted")["allocations"] == 15_000
    groups = done.report("--by", "thread")["rows"]
    assert sorted((row["threads"], row["allocations"] > 5000 * row["threads"]) for row in groups) == [(1, 1), (2, 1)]


def test_recursion_is_folded_without_a_cut(tmp_path):
    done = profile([compile_program("known_work.c"), 14], tmp_path, max_stacks=100)
    assert only_row(done.sites, function="site_spread")["allocations"] == 2**14
    folded = [row["stack"] for row in done.stacks if row["stack"].startswith("(folded);")]
    assert folded and all(";main (" in stack for stack in folded) and any(";(recursion);" in stack for stack in folded)
    assert len(done.stacks) <= 110
    # It made the peak.
    assert only_row(done.stacks, allocations=1000)["stack"].startswith("_start")


@pytest.mark.parametrize("unwinder", ["cached", "verify"])
def test_a_recursion_that_was_folded_is_stored_no_more_until_it_leaks(unwinder, tmp_path):
    done = profile([compile_program("heap_shapes.c"), "flood", 16], tmp_path, {"LD_PRELOAD": CHECKED_LIBRARY},
                   memory="1MiB", unwinder=unwinder)
    statistics = done.report()["statistics"]
    assert 0 < statistics["stacks_folded"] < 2**16 / 8 and statistics["unwinder_disagreements"] == 0
    site = only_row(done.sites, function="site_block")
    assert (site["allocations"], site["live_bytes"]) == (2**16 + 2**12 + 2**6, 2**12 * 1000 + 2**6 * 1001)
    whole = [row for row in done.stacks if row["stack"].startswith("_start") and "site_block" in row["stack"]]
    assert sum(row["live_bytes"] == 1001 for row in whole) == 2**6
    folded = [row for row in done.stacks if row["stack"].startswith("(folded);") and row["live_bytes"]]
    assert folded and all(";main (" in row["stack"] and row["live_bytes"] <= 4 * 64 * KIB for row in folded)
    assert sum(row["live_bytes"] == 1000 for row in whole) > 2**12 * 0.7


def test_nothing_is_folded_under_the_limits(tmp_path):
    done = profile([compile_program("known_work.c"), 12], tmp_path, max_stacks=5000)
    assert len(done.stacks) == 1 + 4096 + 1
    assert "folded" not in done.stderr


def test_live_stacks_raise_the_budget_up_to_the_limit_on_stacks(tmp_path):
    command = [compile_program("heap_shapes.c"), "stacks", 13]
    raised = profile(command, folder_in(tmp_path, "raised"), memory="256KiB")
    assert sum(row["live_bytes"] == 40 and row["stack"].startswith("_start") for row in raised.stacks) == 2**13
    assert "HEAPMON_MEMORY was raised" in raised.stderr
    capped = profile(command, folder_in(tmp_path, "capped"), max_stacks=100)
    assert len(capped.stacks) <= 101 and "HEAPMON_MAX_STACKS" in capped.stderr
    assert only_row(capped.stacks, stack="(overflow)")["live_allocations"] >= 2**13 - 100
    assert capped.report()["summary"]["total_bytes"] == raised.report()["summary"]["total_bytes"]


@pytest.mark.parametrize("seed, threads", [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_a_live_reader_and_a_kill_find_every_call_once(seed, threads, tmp_path):
    def counted():
        before = returned_calls(tmp_path)
        rows = report_json(tmp_path / "p.heapmon")["rows"]
        assert all(row["function"] != "(no stack)" for row in rows)
        assert before <= only_row(rows, function="site_counted")["allocations"] <= returned_calls(tmp_path) + threads

    with started(new_stacks(seed, threads, 0), tmp_path, preloaded(memory="256KiB", output="p")) as process:
        wait_until(lambda: returned_calls(tmp_path) > 5000)
        for _ in range(3):
            counted()
        time.sleep(random.Random(seed).random() / 50)
        process.kill()
        process.wait()
    counted()


def test_intervals_add_up_across_folds(tmp_path):
    done = profile(new_stacks(5, 2, 40_000), tmp_path, memory="512KiB", interval="50ms", detail=0)
    intervals = read_csv(done.profile.with_suffix(".intervals.csv"))
    sums = collections.Counter()
    for row in intervals:
        sums[row["site"]] += row["allocations"]
    assert len({row["end_seconds"] for row in intervals}) > 1
    assert +sums == {row["site"]: row["allocations"] for row in done.sites}


def test_unloaded_modules_make_way(tmp_path):
    plugin = compile_program("plugin_parade.c", "-DPLUGIN", "-shared", "-fPIC")
    done = profile([compile_program("plugin_parade.c"), plugin, 9000], tmp_path, detail=0)
    kept = [row["module"] for row in done.sites if row["function"] == "site_plugin" and row["live_bytes"] == 1000]
    assert sorted(kept) == [f"plugin{number}000.so" for number in range(1, 10)]
    assert sum(row["allocations"] for row in done.sites if row["total_bytes"] == 1000 * row["allocations"]) == 9000
    assert only_row(done.sites, function="(unloaded module)")["allocations"] > 8000
    assert "too many modules came and went" in done.stderr


@pytest.mark.parametrize("arguments, blocks, threads", [
    (["blocks", 20_000, 16, 16_000], 20_000, 1), (["blocks", 400_000, -400], 400_000, 1),
    (["threads", 100], 100, 101)], ids=["between_buffers", "random_sizes", "threads"])
def test_memory_is_within_its_bound(arguments, blocks, threads, tmp_path):
    command = [compile_program("heap_shapes.c"), *arguments]
    done = profile(command, tmp_path, memory="1MiB", detail=0)
    added = (int(done.stdout) - int(run(command).stdout)) * KIB
    assert added <= (8 + 1) * MIB + 24 * blocks + 128 * KIB * threads
    assert done.report()["statistics"]["unknown_frees"] == 0
    live = blocks // 10 if arguments[0] == "blocks" else 0
    assert only_row(done.sites, function="site_block")["live_allocations"] == live


@pytest.mark.parametrize("names, most_groups", [("conn-%08x", 10), ("%X:io", 10), ("words", 66)])
def test_threads_with_ever_new_names_share_their_rows(names, most_groups, tmp_path):
    done = profile([compile_program("heap_shapes.c"), "names", 500, names], tmp_path)
    groups = done.report("--by", "thread")["rows"]
    assert len(groups) <= most_groups
    assert sum(group["threads"] for group in groups) == 501
    assert only_row(done.sites, function="site_block")["allocations"] == 500 * 8
