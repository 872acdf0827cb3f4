"""The program's own mappings, and the explanation of the resident size."""
import pytest
from harness import compile_program, heapmon, only_row, parse_csv, preloaded, profile, report_json, started

PAGE = 4096
MIB = 1 << 20
ALLOCATORS = {"glibc": [], "jemalloc": ["-Wl,--no-as-needed", "-ljemalloc"],
              "tcmalloc": ["-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"],
              "mimalloc": ["-Wl,--no-as-needed", "-l:libmimalloc.so.2"]}
KEEP_FREE_MEMORY = {"MALLOC_CONF": "dirty_decay_ms:-1"}


def figures_of(report):
    return {row["function"]: (row["allocations"], row["total_bytes"], row["live_allocations"], row["live_bytes"])
            for row in report["rows"]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_mappings_are_exact_and_never_the_allocators(tmp_path, allocator):
    done = profile([compile_program("mappings.c", *ALLOCATORS[allocator])], tmp_path)
    report = done.report("--kind", "mmap")
    assert figures_of(report) == {
        "map_kept": (1, 5 * PAGE, 1, 5 * PAGE),
        "map_unmapped": (1, 3 * PAGE, 0, 0),
        "map_holed": (1, 10 * PAGE, 1, 6 * PAGE),
        "map_in_three_steps": (1, 3 * PAGE, 0, 0),
        "map_odd_size": (1, PAGE + 100, 1, 100),
        "map_overlaid": (1, 8 * PAGE, 1, 6 * PAGE),
        "map_fixed": (1, 2 * PAGE, 1, 2 * PAGE),
        "map_moved": (1, 2 * PAGE, 0, 0),
        "remap": (1, 500 * PAGE, 1, 500 * PAGE),
        "map_64": (1, PAGE, 1, PAGE),
        "map_file": (1, 7 * PAGE, 1, 7 * PAGE),
        "grow_break": (1, 10000, 1, 6000),
        "set_break": (1, 1000, 1, 1000),
        "map_racing": (8004, 8004 * PAGE, 4, 4 * PAGE),
    }
    assert [row["function"] for row in report["rows"] if row["mapping"] == "file"] == ["map_file"]
    assert only_row(report["rows"], function="remap")["realloc_old_bytes"] == 2 * PAGE
    assert not any(row["function"].startswith("map_") for row in done.sites)


def test_a_child_counts_only_its_own_mappings(tmp_path):
    done = profile([compile_program("mappings.c")], tmp_path)
    children = [path for path in done.profiles if path != done.profile]
    assert figures_of(report_json(*children, "--kind", "mmap")) == {"map_in_child": (10, 10 * PAGE, 10, 10 * PAGE)}


def assert_known_parts(resident):
    parts = resident["parts"]
    assert sum(parts.values()) == resident["total_bytes"]
    for part, size in {"live_heap": 64, "anonymous_mapping": 40, "file_mapping": 16, "thread_stack": 20}.items():
        assert parts[f"{part}_bytes"] == pytest.approx(size * MIB, rel=0.05), part
    assert resident["untouched_heap_bytes"] == pytest.approx(176 * MIB, rel=0.05)
    assert 0 <= parts["remainder_bytes"] < 2 * MIB and 0 < parts["heapmon_bytes"] < 16 * MIB


def test_resident_parts_are_within_five_percent(tmp_path):
    done = profile([compile_program("resident.c")], tmp_path)
    resident = done.report()["processes"][0]["resident"]
    assert_known_parts(resident)
    assert resident["parts"]["allocator_free_bytes"] == pytest.approx(32 * MIB, rel=0.05)
    assert 32 * MIB < resident["parts"]["code_and_file_bytes"] < 35 * MIB
    assert "  resident 20" in done.stderr and "MiB: live heap 64.0 MiB, anonymous mappings 40.0 MiB" in done.stderr
    [row] = parse_csv(heapmon("report", done.profile, "--by", "process", "--format", "csv").stdout)
    assert {part: row[part] for part in resident["parts"]} == resident["parts"]
    assert "free in the allocator" in heapmon("report", done.profile).stdout


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_resident_parts_with_other_allocators(tmp_path, allocator):
    done = profile([compile_program("resident.c", *ALLOCATORS[allocator])], tmp_path, env=KEEP_FREE_MEMORY)
    resident = done.report()["processes"][0]["resident"]
    assert_known_parts(resident)
    assert 30 * MIB < resident["parts"]["allocator_free_bytes"] < 38 * MIB  # With the allocator's own tables.


@pytest.mark.parametrize("allocator, excess", [("glibc", 0.05), ("jemalloc", 0.25)])
def test_the_allocators_statistics_tell_untracked_blocks_from_free_memory(tmp_path, allocator, excess):
    done = profile([compile_program("resident.c", *ALLOCATORS[allocator])], tmp_path, env=KEEP_FREE_MEMORY, collect=0)
    parts = done.report()["processes"][0]["resident"]["parts"]
    assert parts["live_heap_bytes"] == 0
    assert parts["allocator_free_bytes"] == pytest.approx(32 * MIB, rel=excess)
    assert parts["allocator_overhead_bytes"] == pytest.approx(64 * MIB, rel=excess)
    assert "blocks that were not tracked" in done.stderr


def test_resident_parts_of_a_running_process(tmp_path):
    with started([compile_program("resident.c")], tmp_path, preloaded()) as process:
        assert process.stdout.readline() == "ready\n"
        resident = report_json(process.pid)["processes"][0]["resident"]
    assert resident["from_outside"]
    assert_known_parts(resident)
    assert resident["parts"]["allocator_free_bytes"] == pytest.approx(32 * MIB, rel=0.05)


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_the_rounding_of_small_blocks_is_not_taken_for_free_memory(tmp_path, allocator):
    done = profile([compile_program("address_space.c", *ALLOCATORS[allocator]), "small_blocks"], tmp_path)
    parts = done.report()["processes"][0]["resident"]["parts"]
    assert parts["live_heap_bytes"] == pytest.approx(33 * MIB, rel=0.01)
    assert parts["allocator_overhead_bytes"] == pytest.approx((48 - 33) * MIB, rel=0.01)


def test_the_summary_is_silent_on_address_space_that_was_only_reserved(tmp_path):
    done = profile([compile_program("address_space.c"), "reserved"], tmp_path)
    assert done.report("--kind", "mmap")["summary"]["live_bytes"] == 1 << 36
    assert "resident" not in done.stderr and "mapped" not in done.stderr


@pytest.mark.parametrize("settings", [{}, {"sample": "512k"}, {"leaks": 1}], ids=str)
def test_mapping_in_signal_handlers_and_beside_fork_does_no_harm(tmp_path, settings):
    done = profile([compile_program("address_space.c"), "interrupted"], tmp_path, **settings)
    assert only_row(done.report("--kind", "mmap")["rows"], function="map_in_loop")["allocations"] == 20_000


@pytest.mark.parametrize("case", ["damaged_heap", "exit_in_malloc"])
def test_asking_the_allocator_does_no_harm(tmp_path, case):
    done = profile([compile_program("address_space.c"), case], tmp_path, collect=0)
    assert done.report()["processes"][0]["resident"]["parts"]["allocator_free_bytes"] == 0
    assert "the rest of the heap, free or in use" in heapmon("report", done.profile).stdout


def test_the_summary_is_silent_when_the_heap_explains_the_resident_size(tmp_path):
    done = profile([compile_program("growth.c"), 0], tmp_path)
    assert "resident" not in done.stderr and "mapped" not in done.stderr


def test_the_compilers_garbage_collector_appears_with_its_stacks(tmp_path):
    (tmp_path / "source.cpp").write_text("#include <iostream>\n#include <map>\n#include <functional>\n")
    profile(["g++", "-std=c++20", "-fsyntax-only", "source.cpp"], tmp_path)
    [compiler] = tmp_path.glob("*cc1plus*.heapmon")
    report = report_json(compiler, "--kind", "mmap", "--by", "stack")
    collected = sum(row["total_bytes"] for row in report["rows"] if "ggc_internal" in row["stack"])
    assert collected > 20 * MIB and collected > 0.8 * report["summary"]["total_bytes"]
    findings = "\n".join(report_json(compiler)["findings"])
    assert "(--kind mmap)" in findings and "anonymous mappings" in findings
