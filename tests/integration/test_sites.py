"""A site is the user's own line."""
import fnmatch
import shutil

import pytest

from harness import compile_program, only_row, profile, run
from libcxx import expanded
from source_marks import marks, rows_in


def assert_marked_lines_are_the_sites(source, done):
    found = {row["line"]: row["function"] for row in rows_in(source, done.sites)}
    wanted = marks(source, "site")
    assert sorted(found) == sorted(wanted)
    assert all(fnmatch.fnmatchcase(found[line], function) for line, function in wanted.items()), found
    # All else was allocated by the runtime, with none of the program on the stack.
    assert all(row["module"].startswith(("lib", "ld-")) or row["function"] == "_GLOBAL__sub_I_eh_alloc"
               for row in done.sites if not row["file"].endswith(source))


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0"), ("g++", "-O2"), ("g++", "-O2 -flto -static-libstdc++"),
    ("clang++", "-O0"), ("clang++", "-O2"), ("clang++", "-O2 -stdlib=libc++"),
])
def test_libraries_and_wrappers_are_charged_to_their_callers(compiler, flags, tmp_path):
    done = profile([compile_program("site_lines.cpp", *expanded(flags), compiler=compiler)], tmp_path)
    assert_marked_lines_are_the_sites("site_lines.cpp", done)


@pytest.mark.parametrize("compiler, flags", [("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang", "-gdwarf-5")])
def test_a_function_that_jumps_to_the_allocator_is_the_site(compiler, flags, tmp_path):
    done = profile([compile_program("tail_calls.c", flags, compiler=compiler)], tmp_path)
    assert_marked_lines_are_the_sites("tail_calls.c", done)


@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=2 -Csymbol-mangling-version=v0"])
def test_rust(flags, tmp_path):
    done = profile([compile_program("typed_values.rs", *flags.split())], tmp_path)
    functions = {row["function"] for row in rows_in("typed_values.rs", done.sites)}
    assert functions == {"typed_values::fill_vectors", "typed_values::fill_others"}


@pytest.mark.parametrize("source, flags, function", [
    ("site_lines.cpp", "-O0 -g0", "core::Cart::add"),
    ("typed_values.rs", "-Copt-level=0", "typed_values::fill_vectors"),
])
def test_without_line_tables_the_site_is_the_users_function(source, flags, function, tmp_path):
    program = shutil.copy(compile_program(source, *flags.split()), tmp_path)
    run(["strip", "--strip-debug", program])
    done = profile([program], tmp_path)
    assert only_row(done.sites, function=function)["file"] == ""
    assert not [row for row in done.sites if row["function"].startswith(("std::vector", "std::__", "alloc::raw_vec"))]
    assert "no line tables" in done.stderr


@pytest.mark.parametrize("skip, function", [
    (None, "innermost"), ("innermost", "middle"), (" inner* , ,MIDDLE() ", "outer"), ("middle", "innermost"),
    ("*", "innermost"),
])
def test_skip(skip, function, tmp_path):
    done = profile([compile_program("named_frames.c")], tmp_path, skip=skip)
    assert only_row(done.sites, total_bytes=123456)["function"] == function


def test_a_report_can_skip_more_without_the_binary(tmp_path):
    program = tmp_path / "program"
    shutil.copy(compile_program("named_frames.c"), program)
    done = profile([program], tmp_path)
    program.unlink()
    assert only_row(done.report("--skip", "innermost")["rows"], total_bytes=123456)["function"] == "middle"


def test_ids_are_distinct_and_the_same_in_every_run(tmp_path):
    program = compile_program("site_lines.cpp", "-O2", compiler="g++")
    runs = [profile([program], tmp_path).sites for _ in range(2)]
    first, second = ({row["site"]: (row["function"], row["line"]) for row in rows} for rows in runs)
    assert first == second and len(first) == len(runs[0]) > 10
