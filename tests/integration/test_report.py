"""`heapmon report`, the CSV files and the exit summary, on a program whose figures are known."""
import csv
import json
import os
import re
import shutil
import sys

import pytest

from harness import COMMAND, compile_program, heapmon, only_row, parse_csv, preloaded, profile, report_json, run

ADDITIVE = ["allocations", "total_bytes", "live_allocations", "live_bytes", "bytes_at_peak", "reallocations",
            "realloc_old_bytes", "temporary_allocations"]
GROUPS = ["site", "stack", "function", "module", "type", "language", "thread", "process", "scope"]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return profile([compile_program("warehouse.c")], tmp_path_factory.mktemp("warehouse"))


def rows_of(*arguments):
    return parse_csv(heapmon("report", *arguments, "--format", "csv").stdout)


def test_columns_of_the_files(done):
    assert list(done.sites[0])[:18] == [
        "site", "function", "file", "line", "module", *ADDITIVE[:7], "allocator_seconds", "type",
        "temporary_allocations", "mean_lifetime_seconds", "growth_bytes_per_second", "leaked_allocations"]
    assert list(done.stacks[0]) == ["site", "stack", *ADDITIVE[:7], "type", "temporary_allocations",
                                    "leaked_allocations", "leaked_bytes"]
    assert {row["leaked_bytes"] for row in done.sites + done.stacks} == {""}
    assert {row["site"] for row in done.sites} == {row["site"] for row in done.stacks}
    assert sorted(path.name.split(".", 3)[3] for path in done.folder.iterdir()) == ["csv", "heapmon", "stacks.csv"]
    assert done.profile.stat().st_size < 8192


@pytest.mark.parametrize("by", GROUPS)
def test_every_grouping_adds_up_in_every_format(done, by):
    flags = [done.profile, "--by", by, "--top", "2"]
    whole = report_json(*flags)
    for rows in whole["rows"], rows_of(*flags):
        assert len(rows) <= 3
        assert {name: sum(row[name] for row in rows) for name in ADDITIVE} == {
            name: whole["summary"][name] for name in ADDITIVE}
    assert whole["summary"]["bytes_at_peak"] == whole["summary"]["peak_bytes"]
    assert "ALLOCATIONS" in heapmon("report", *flags).stdout


def test_report_repeats_the_files_without_the_binary(tmp_path):
    copy = shutil.copy(compile_program("warehouse.c"), tmp_path)
    done = profile([copy], tmp_path)
    os.unlink(copy)
    assert rows_of(done.profile) == done.sites
    assert rows_of(done.profile, "--by", "stack") == done.stacks
    assert only_row(done.sites, function="site_large")["file"].endswith("warehouse.c")


def test_sites_stacks_and_functions(done):
    assert [row["total_bytes"] for row in done.sites if row["function"] == "two_lines"] == [3000, 1000]
    assert only_row(rows_of(done.profile, "--by", "function"), function="two_lines")["total_bytes"] == 4000
    assert [row["function"] for row in done.sites if row["total_bytes"] == 777] == ["tied_a", "tied_b"]
    chains = [[frame.split(" (")[0] for frame in row["stack"].split(";")][-3:] for row in done.stacks[:2]]
    assert chains == [["main", "from_right", "site_large"], ["main", "from_left", "site_large"]]


@pytest.mark.parametrize("key, column", [("total", "total_bytes"), (" LIVE ", "live_bytes"), ("Peak", "bytes_at_peak"),
                                         ("allocations", "allocations"), ("growth", "growth_bytes_per_second")])
def test_sorting(done, key, column):
    figures = [row[column] for row in rows_of(done.profile, "--sort", key)]
    assert figures == sorted(figures, reverse=True)


def test_threshold_is_inclusive(done):
    assert [row["function"] for row in rows_of(done.profile, "--threshold", "1.2MB")] == [
        "site_large", "site_small", "(other)"]
    assert [row["function"] for row in rows_of(done.profile, "--threshold", "1200001")] == ["site_large", "(other)"]


def test_like_threads_are_one_row_with_their_creator(done):
    row = only_row(rows_of(done.profile, "--by", "thread"), thread="worker-*")
    assert (row["threads"], row["function"], row["start_function"]) == (3, "start_worker", "work")
    assert row["allocations"] == 30
    assert re.search(r" 3  worker-\* +work +warehouse.c:\d+ start_worker\n",
                     heapmon("report", done.profile, "--by", "thread").stdout)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_std_thread_is_known_by_the_function_it_was_given(level, tmp_path):
    done = profile([compile_program("std_threads.cpp", level)], tmp_path)
    row = only_row(rows_of(done.profile, "--by", "thread"), threads=4)
    assert (row["start_function"], row["function"]) == ("serve", "main")


def test_statistics_agree_with_the_figures(done):
    whole = done.report()
    counters = whole["statistics"]
    assert counters["stacks_taken"] == whole["summary"]["allocations"]
    assert 0 < counters["frames_reused"] < counters["frames_taken"]
    assert 0 < counters["stack_cache_misses"] < counters["stack_cache_lookups"]
    assert counters["flush_enqueues"] == counters["flush_dequeues"] > 0
    assert counters["buffers_in_use"] <= counters["buffers_in_use_max"] <= counters["buffers_allocated"]
    assert counters["own_memory_bytes"] > 0
    assert counters["lost_events"] == counters["unknown_frees"] == counters["stacks_truncated"] == 0


def test_scopes_are_sorted_by_time_with_each_allocator_function(done):
    wait, parse, rest = rows_of(done.profile, "--by", "scope")
    assert (wait["scope"], parse["scope"], rest["scope"]) == ("wait", "parse", "(no scope)")
    assert wait["seconds"] >= 0.3 and 0 < wait["share"] <= 1.05
    assert [parse[name] for name in ("calls", "malloc_calls", "malloc_bytes", "malloc_calls_per_call", "free_calls")
            ] == [4, 12, 480, 3, 12]
    assert rows_of(done.profile, "--by", "scope", "--top", "1")[1]["calls"] == 4


def test_without_scopes_sites_have_their_time_in_the_allocator(tmp_path):
    done = profile([compile_program("typed_blocks.c", "-O2", compiler="gcc")], tmp_path)
    assert "never called heapmon_scope_begin" in heapmon("report", done.profile, "--by", "scope").stdout
    assert "IN ALLOCATOR" in heapmon("report", done.profile, "--sort", "allocations").stdout
    assert done.report()["summary"]["allocator_seconds"] > 0


def test_merging_sums_counts_but_not_peaks(done, tmp_path):
    for name in "abc":
        shutil.copy(done.profile, tmp_path / f"{name}.heapmon")
    one, merged = done.report(), report_json(tmp_path, tmp_path / "a.heapmon")
    assert merged["summary"]["total_bytes"] == 3 * one["summary"]["total_bytes"]
    assert merged["summary"]["peak_bytes"] == sum(row["bytes_at_peak"] for row in merged["rows"]) == one[
        "summary"]["peak_bytes"]
    assert "counted more than once" in merged["caveats"][0] and not one["caveats"]
    assert [row["site"] for row in merged["rows"]] == [row["site"] for row in one["rows"]]
    assert [row["peak_bytes"] for row in rows_of(tmp_path, "--by", "process", "--top", "1")] == [
        one["summary"]["peak_bytes"]] * 2


def test_exit_summary(tmp_path):
    done = profile([compile_program("warehouse.c")], tmp_path, threshold=None)
    lines = done.stderr.splitlines()
    assert len(lines) <= 15
    assert lines[0].startswith(f"heapmon: warehouse[{done.pid}] exited 0 after ") and lines[0].endswith(", exact")
    assert lines[1].startswith("  peak 5.0 MiB, live at exit 2.0 MiB, ")
    assert lines[3].split()[:2] == ["5.0", "MiB"] and "warehouse.c:7 site_large" in lines[3]
    assert lines[-1].startswith(f"  wrote heapmon.warehouse.{done.pid}.csv (2 sites; ")
    assert lines[-1].endswith(" more under HEAPMON_THRESHOLD=1MiB)")
    assert done.sites[-1]["function"] == done.stacks[-1]["stack"] == "(other)"


def test_summary_names_sites_even_if_none_reaches_the_threshold(tmp_path):
    done = profile([compile_program("warehouse.c")], tmp_path, threshold="1GiB", detail=0)
    assert "site_large" in done.stderr
    assert [row["function"] for row in done.sites] == ["(other)"]
    assert not list(tmp_path.glob("*.stacks.csv"))


def test_summary_says_when_samples_are_too_few(tmp_path):
    assert "too little was allocated" in profile([compile_program("warehouse.c")], tmp_path, sample="64MiB").stderr
    assert "too little" not in profile([compile_program("warehouse.c")], tmp_path, sample="4KiB").stderr


def test_summary_names_a_module_without_symbols(tmp_path):
    assert "no symbols in warehouse" in profile([compile_program("warehouse.c", "-s")], tmp_path).stderr


def test_awkward_names_stay_text(tmp_path):
    name = os.fsdecode(b'=1,"a"\n\x1b[2J\xff')
    done = profile([shutil.copy(compile_program("warehouse.c"), tmp_path / name), name], tmp_path)
    shown = '=1,"a"\n\x1b[2J\ufffd'
    assert "\x1b" not in done.stderr
    assert only_row(done.sites, function="site_large")["module"] == "'" + shown
    for by in "module", "thread", "process", "scope":
        assert "'" + shown in [row[by] for row in rows_of(done.profile, "--by", by)]
        assert shown in [row[by] for row in done.report("--by", by)["rows"]]
        assert "\x1b" not in heapmon("report", done.profile, "--by", by).stdout

    sites = shutil.copy(done.profile.with_suffix(".csv"), tmp_path / "sites.csv")
    answer = run(["sqlite3", "-json", ":memory:", f".import --csv {sites} sites",
                  "select count(*) as rows, sum(total_bytes) as bytes from sites"])
    assert (json.loads(answer.stdout), answer.stderr) == (
        [{"rows": len(done.sites), "bytes": done.report()["summary"]["total_bytes"]}], "")
    with open(sites, newline="", encoding="utf-8") as file:
        assert len({len(row) for row in csv.reader(file, strict=True)}) == 1


def test_output_file(done, tmp_path):
    expected = heapmon("report", done.profile).stdout
    (tmp_path / "link").symlink_to("real.txt")
    assert heapmon("report", done.profile, "-o", tmp_path / "link").stdout == ""
    assert (tmp_path / "real.txt").read_text() == expected
    assert heapmon("report", done.profile, "-o", "/dev/stdout").stdout == expected
    assert "No space left" in heapmon("report", done.profile, "-o", "/dev/full", status=2).stderr
    assert "No such file" in heapmon("report", done.profile, "-o", tmp_path / "no/where", status=2).stderr
    assert "is a profile" in heapmon("report", done.profile, "-o", done.profile, status=2).stderr
    assert sorted(os.listdir(tmp_path)) == ["link", "real.txt"]


def test_the_format_follows_the_files_ending(done, tmp_path):
    for name, start in ("a.CSV", b"site,"), ("a.json", b"{"), ("a.pb.gz", b"\x1f\x8b"), ("a.log", b"warehouse["):
        heapmon("report", done.profile, "-o", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    heapmon("report", done.profile, "-f", "csv", "-o", tmp_path / "a.json")
    assert (tmp_path / "a.json").read_text().startswith("site,")


def test_a_profile_is_found_by_its_prefix_or_its_csv(done):
    for ending in "", ".csv", ".stacks.csv":
        assert rows_of(done.profile.with_suffix(ending)) == done.sites


def test_a_later_run_with_the_same_prefix_is_pointed_out(tmp_path):
    for _ in range(3):
        profile([compile_program("named_frames.c")], tmp_path, output="out")
    warning = heapmon("report", "out.heapmon", folder=tmp_path).stderr
    assert "not the latest run with its prefix: out.3.heapmon is" in warning
    assert heapmon("report", "out.3", folder=tmp_path).stderr == ""


def test_a_finished_profile_may_be_shared_and_hides_load_addresses(tmp_path):
    runs = [run([compile_program("named_frames.c")], tmp_path, preloaded(), umask=0o022) for _ in range(2)]
    assert runs[0].profile.stat().st_mode & 0o777 == 0o644
    first, second = (set(re.findall(r"0x[0-9A-F]{6,}", heapmon("report", one.profile, "-f", "massif").stdout))
                     for one in runs)
    assert first == second and first


def test_a_site_without_a_name_is_placed_under_its_caller(tmp_path):
    done = profile([compile_program("named_frames.c", "-O0", "-rdynamic", "-s")], tmp_path)
    assert re.search(r"named_frames\+0x\w+ \(under (outer|main)\)", done.stderr)


def test_a_failed_write_keeps_the_old_file(done, tmp_path):
    (tmp_path / "out").write_text("old")
    limited = ("import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); "
               "os.execv(sys.argv[1], sys.argv[1:])")
    failed = run([sys.executable, "-c", limited, COMMAND, "report", done.profile, "-f", "json", "-o", "out"], tmp_path,
                 status=2)
    assert "cannot write out" in failed.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize("arguments, message", [
    (["report"], "PROFILE is required"), (["reprot"], "no command 'reprot'"), (["report", "x", "--frob"], "--frob"),
    (["report", "x", "--by", "colour"], "one of site, stack"), (["report", "x", "--top", "-1"], "--top"),
    (["report", "x", "--threshold", "lots"], "64k"), (["report", "x"], "cannot open x"),
    (["report", "."], "no .heapmon file")])
def test_bad_usage(arguments, message, tmp_path):
    failed = heapmon(*arguments, folder=tmp_path, status=2)
    assert message in failed.stderr and len(failed.stderr.splitlines()) == 1 and failed.stdout == ""


def test_help_has_examples():
    assert "report" in heapmon("--help").stdout and "internal" not in heapmon("--help").stdout
    assert "Examples:" in heapmon("help", "report").stdout == heapmon("report", "-h").stdout
