"""The `type` column, against programs that state the truth for each line. `pytest -s` prints the shares."""
import pytest

from harness import compile_program, only_row, profile
from libcxx import expanded
from source_marks import marks, rows_in

C, CPP, RUST = "typed_blocks.c", "typed_objects.cpp", "typed_values.rs"
BUILDS = [
    (C, "gcc", "-O0"), (C, "gcc", "-O2"), (C, "clang", "-O0"), (C, "clang", "-O2"),
    (C, "gcc", "-O2 -gdwarf-4 -fno-pie -no-pie"), (C, "gcc", "-O2 -fno-plt -fcf-protection -flto"),
    (CPP, "g++", "-O0"), (CPP, "g++", "-O2"), (CPP, "clang++", "-O0"), (CPP, "clang++", "-O2"),
    (CPP, "clang++", "-O2 -stdlib=libc++"),
    (RUST, None, "-Copt-level=0"), (RUST, None, "-Copt-level=2 -Csymbol-mangling-version=v0"),
]


def score(source, done):
    """The share of the marked lines' bytes that is typed rightly, the lines without a type, and the wrong answers."""
    truth = {line: text.split(" | ") for line, text in marks(source, "type").items()}
    truth.update({line: [] for line in marks(source, "untyped")})
    lines = {row["site"]: row["line"] for row in rows_in(source, done.sites)}
    assert set(lines.values()) == set(truth)
    right, total, silent, wrong = 0, 0, set(), set()
    for row in done.report("--by", "stack")["rows"]:
        if line := lines.get(row["site"]):
            total += row["total_bytes"] if truth[line] else 0
            if row["type"] in truth[line]:
                right += row["total_bytes"]
            elif row["type"]:
                wrong.add((line, row["type"]))
            elif truth[line]:
                silent.add(line)
    return right / total, sorted(silent), sorted(wrong)


@pytest.mark.parametrize("source, compiler, flags", BUILDS)
def test_most_bytes_are_typed_and_none_wrongly(source, compiler, flags, tmp_path):
    done = profile([compile_program(source, *expanded(flags), compiler=compiler)], tmp_path)
    share, silent, wrong = score(source, done)
    print(f"\n{source} {compiler or 'rustc'} {flags}: {share:.1%} right; no type on lines {silent}; wrong: {wrong}")
    assert not wrong
    assert share >= 0.9, f"no type on lines {silent}"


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
