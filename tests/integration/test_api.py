"""The C API, in programs that link against nothing."""
import signal

import pytest

from harness import LIBRARY, ROOT, compile_program, environment, only_row, profile, run


def case(name, folder, env=None, **settings):
    return profile([compile_program("api_calls.c"), name], folder, env, **settings)


def test_a_program_runs_without_the_library(tmp_path):
    run([compile_program("api_calls.c"), "without_library"], tmp_path, environment())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("compiler, language, standard", [("gcc", "c", "c99"), ("clang", "c", "c11"),
                                                          ("g++", "c++", "c++11"), ("clang++", "c++", "c++20")])
def test_the_header_compiles_cleanly(compiler, language, standard):
    run([compiler, "-x", language, f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only",
         f"-I{ROOT}/preload/include", "-"], stdin="#include <heapmon.h>\nint main(void) { return 0; }\n")


@pytest.mark.parametrize("collect", [0, 1])
@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2"])
def test_stop_start_and_clear(collect, allocator, tmp_path):
    env = {"LD_PRELOAD": f"{LIBRARY} {allocator}"}
    done = case("pauses", tmp_path, env, collect=collect)
    assert only_row(done.sites, function="site_second")["total_bytes"] == 7


@pytest.mark.parametrize("name", ["groups", "statistics", "scope_times"])
def test_figures(name, tmp_path):
    assert case(name, tmp_path).report()["summary"]["lost_events"] == 0


def test_close_writes_the_reports_and_ends_the_recording(tmp_path):
    done = case("closing", tmp_path)
    row = only_row(done.sites, function="site_first")
    assert (row["allocations"], row["live_bytes"]) == (1, 64)
    assert only_row(done.sites, function="site_second")["allocations"] == 3
    assert done.stderr.count("heapmon: api_calls[") == 1


def test_report_now(tmp_path):
    done = case("report_now", tmp_path, status=-signal.SIGABRT, watch=0)  # The watcher would write them again.
    assert only_row(done.sites, function="site_first")["allocations"] == 4
    assert only_row(done.report()["rows"], function="site_first")["allocations"] == 8


def test_a_pool_is_counted_apart_from_the_heap(tmp_path):
    done = case("pool", tmp_path)
    assert [(row["function"], row["total_bytes"]) for row in done.sites] == [("site_first", 4096)]
    report = done.report("--kind", "pool")
    assert [(row["function"], row["allocations"], row["live_bytes"], row["bytes_at_peak"])
            for row in report["rows"]] == [("site_pool", 10, 600, 1000)]
    assert report["statistics"]["unknown_frees"] == 1


def test_the_outermost_scope_is_charged_and_an_unbalanced_end_is_reported(tmp_path):
    done = case("scopes", tmp_path)
    report = done.report("--by", "scope")
    outer = only_row(report["rows"], scope="outer")
    assert (outer["calls"], outer["allocations"], outer["malloc_calls_per_call"]) == (10, 20, 1)
    assert report["statistics"]["unbalanced_scope_ends"] == 1
    assert "heapmon_scope_end" in done.stderr


@pytest.mark.parametrize("ending", ["exit", "close"])
@pytest.mark.parametrize("request_", ["summaries", "clears"])
def test_requests_race_with_allocation_fork_and_the_end(request_, ending, tmp_path):
    for attempt in range(3):
        (folder := tmp_path / str(attempt)).mkdir()
        done = profile([compile_program("api_races.c"), request_, ending], folder, threshold=1000)
        assert "failed" not in done.stderr
        assert done.report()["summary"]["lost_events"] == 0


def test_the_manuals_example_with_catch2(tmp_path):
    source = ROOT / "docs/examples/allocation_test.cpp"
    program = compile_program(source, "-O0", "-lCatch2WithMain")
    assert "All tests passed" in profile([program], tmp_path).stdout
    assert "2 failed" in run([program], tmp_path, status=None).stdout
    assert source.read_text().partition("template <class Work>")[2] in (ROOT / "docs/api.md").read_text()
