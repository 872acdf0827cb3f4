"""The `type` column, against programs that state the truth for each line. `pytest -s` prints the shares."""
import pytest

from harness import compile_program, only_row, profile
from libcxx import expanded
from scoring import check_types
from source_marks import marks, rows_in

C, CPP, RUST = "typed_blocks.c", "typed_objects.cpp", "typed_values.rs"
BUILDS = [
    (C, "gcc", "-O0"), (C, "gcc", "-O2"), (C, "clang", "-O0"), (C, "clang", "-O2"),
    (C, "gcc", "-O2 -gdwarf-4 -fno-pie -no-pie"), (C, "gcc", "-O2 -fno-plt -fcf-protection -flto"),
    (CPP, "g++", "-O0"), (CPP, "g++", "-O2"), (CPP, "clang++", "-O0"), (CPP, "clang++", "-O2"),
    (CPP, "clang++", "-O2 -stdlib=libc++"), (CPP, "g++", "-O2 -flto -w"),
    (RUST, None, "-Copt-level=0"), (RUST, None, "-Copt-level=2 -Csymbol-mangling-version=v0"),
]


@pytest.mark.parametrize("source, compiler, flags", BUILDS)
def test_most_bytes_are_typed_and_none_wrongly(source, compiler, flags, tmp_path):
    done = profile([compile_program(source, *expanded(flags), compiler=compiler)], tmp_path)
    assert {row["line"] for row in rows_in(source, done.sites)} == {*marks(source, "type"), *marks(source, "untyped")}
    check_types(source, done.profile, f"{compiler or 'rustc'} {flags}")


def generated(folder, name, statements):
    source = folder / name
    source.write_text("#include <stdlib.h>\nstruct widget { long id; struct widget* parent; };\n"
                      "int main() {\n" + "\n".join(statements) + "\n}\n")
    return profile([compile_program(source, "-O0")], folder)


def test_a_function_with_very_many_variables_is_typed_within_the_limit(tmp_path):
    done = generated(tmp_path, "form.cpp", [f"widget* w{n} = new widget; w{n}->id = {n};" for n in range(1000)])
    assert only_row(done.report("--by", "type")["rows"], type="widget")["allocations"] == 1000
    assert not done.report()["caveats"]


def test_the_report_says_when_the_search_was_cut_short(tmp_path):
    small = ["w = malloc(sizeof *w); w = 0;"] * 5010
    done = generated(tmp_path, "many.c", ["struct widget* w;", *small, "double* large = malloc(8000);"])
    rows = done.report("--by", "type")["rows"]
    assert only_row(rows, type="double")["allocations"] == 1
    left = 5010 - only_row(rows, type="struct widget")["allocations"]
    caveat = f"the search for types reached its limit, so it left out the {left:,} calls that allocated least"
    assert left > 10 and caveat in done.stderr and done.report()["caveats"] == [caveat]


def test_sampling_gives_no_wrong_type(tmp_path):
    done = profile([compile_program(CPP, "-O2", compiler="g++")], tmp_path, sample="4k", seed=1)
    truth = marks(CPP, "type")
    typed = [row for row in rows_in(CPP, done.sites) if row["type"]]
    assert len(typed) > 30
    for row in typed:
        assert set(row["type"].split(" + ")) <= {*truth[row["line"]].split(" | "), "others"}


def test_code_without_debug_information_gets_no_guess(tmp_path):
    done = profile([compile_program(C, "-g0")], tmp_path)
    assert {row["function"] for row in done.sites if row["type"]} == {"copies"}


def test_grouping_by_type_and_by_language(tmp_path):
    done = profile([compile_program(C, "-O2", compiler="gcc")], tmp_path)
    assert only_row(done.report("--by", "type")["rows"], type="struct task")["total_bytes"] == 48000
    assert done.report("--by", "language")["rows"][0]["language"] == "C"
