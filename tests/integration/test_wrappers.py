"""A project's own wrappers and arenas are found from their code, and passed over."""
import shutil

import pytest

from harness import compile_program, heapmon, only_row, parse_csv, profile, run
from source_marks import marks, rows_in

SOURCE = "own_wrappers.c"
WRAPPERS = {"obtain", "obtain_zeroed", "obtain_aligned", "duplicate", "carve"}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-O2 -DINLINED"), ("clang", "-O0"), ("clang", "-O2 -DINLINED"),
])
def test_wrappers_are_passed_over_and_factories_are_not(compiler, flags, tmp_path):
    rows = rows_in(SOURCE, profile([compile_program(SOURCE, *flags.split(), compiler=compiler)], tmp_path).sites)
    assert {row["line"]: row["function"] for row in rows} == marks(SOURCE, "site")
    assert {row["via"] for row in rows if row["function"] == "load_names"} == WRAPPERS
    assert only_row(rows, function="load_names", via="carve")["total_bytes"] == 25 * 4096
    assert only_row(rows, function="new_ruler")["via"] == ""


@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_no_debug_information_is_needed(strip, tmp_path):
    program = shutil.copy(compile_program(SOURCE, "-O2"), tmp_path)
    whole = sorted(row["total_bytes"] for row in rows_in(SOURCE, profile([program], tmp_path, output="whole").sites)
                   if strip == "--strip-all" or not row["function"].startswith("load_"))
    for path in tmp_path.glob("whole*"):
        path.unlink()
    run(["strip", strip, program])
    rows = [row for row in profile([program], tmp_path).sites if row["module"] == "own_wrappers"]
    if strip == "--strip-debug":
        assert {row["function"] for row in rows} == set(marks(SOURCE, "site").values())
    assert sorted(row["total_bytes"] for row in rows if not row["function"].startswith("load_")) == whole


def test_the_evidence_is_stored_and_own_overrules_it(tmp_path):
    program = tmp_path / "program"
    shutil.copy(compile_program(SOURCE, "-O2"), program)
    done = profile([program], tmp_path)
    program.unlink()
    assert not WRAPPERS & {row["function"] for row in done.report("--own", "*")["rows"]}
    rows = done.report("--own", "obtain_aligned")["rows"]
    assert WRAPPERS & {row["function"] for row in rows} == {"obtain_aligned"}
    assert only_row(rows, function="obtain_aligned")["allocations"] == 3


def test_runs_are_compared_alike_though_one_saw_a_single_caller(tmp_path):
    program = compile_program(SOURCE, "-O2")
    alone = profile([program, "only names"], tmp_path, output="before")
    assert "obtain_aligned" in {row["function"] for row in alone.sites}
    profile([program], tmp_path, output="after")
    rows = parse_csv(heapmon("diff", "before.heapmon", "after.heapmon", "-f", "csv", folder=tmp_path).stdout)
    assert {row["status"] for row in rows} == {"new"}
    assert "load_names" not in {row["function"] for row in rows}
    said = heapmon("check", "after.heapmon", "--baseline", "before.heapmon", "--max-growth", "1%", folder=tmp_path,
                   status=1).stdout
    assert "load_prices (new)  via carve" in said and "load_names" not in said
