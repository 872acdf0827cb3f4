"""The cached unwinder against libunwind, and against what programs know of their own stacks."""
import collections
import subprocess

import pytest

from harness import ROOT, compile_program, profile

WORKLOADS = ROOT / "tests/bench/programs"
BUILDS = ["gcc -O0", "gcc -O2", "gcc -O2 -fno-omit-frame-pointer", "gcc -O2 -mstackrealign", "gcc -Os -no-pie",
          "clang -O0", "clang -O2", "clang -O2 -fno-omit-frame-pointer"]


def functions(row):
    return [frame.split(" (")[0] for frame in reversed(row["stack"].split(";"))]


def assert_verified(done, at_least):
    statistics = done.report()["statistics"]
    assert statistics["verified_stacks"] >= at_least
    assert statistics["unwinder_disagreements"] == 0


def workload(name, folder):
    """The benchmark's workloads, cut down to a second or so under `verify`."""
    if name.startswith("churn"):
        return [compile_program(WORKLOADS / "churn.c"), 2 if "threads" in name else 1, 100_000, 16]
    if name == "containers":
        return [compile_program(WORKLOADS / "containers.cpp"), 500]
    if name == "python":
        return ["/usr/bin/python3", "-c",
                (WORKLOADS / "objects.py").read_text().replace("40_000", "2_000").replace("range(10)", "range(1)")]
    if name == "sqlite":
        (folder / "orders.sql").write_text((WORKLOADS / "orders.sql").read_text().replace("400000", "10000"))
        return ["sqlite3", ":memory:", ".read orders.sql"]
    subprocess.run(["g++", "-E", ROOT / "docs/examples/shop.cpp", "-o", folder / "shop.ii"], check=True)
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    return [compiler, "-quiet", "-fpreprocessed", "-O1", "shop.ii", "-o", "/dev/null"]


@pytest.mark.parametrize("name", ["churn", "churn-2-threads", "containers", "python", "sqlite", "compiler"])
def test_workload_has_no_disagreements(name, tmp_path):
    done = profile(workload(name, tmp_path), tmp_path, {"PYTHONMALLOC": "malloc"}, unwinder="verify", threshold=None)
    assert_verified(done, at_least=20_000)


@pytest.mark.parametrize("build, unwinder", [*((build, "verify") for build in BUILDS), ("gcc -O2", "cached"),
                                             ("gcc -O2", "libunwind")])
def test_alloca_realigned_and_signal_frames(build, unwinder, tmp_path):
    compiler, *flags = build.split()
    done = profile([compile_program("awkward_frames.c", *flags, compiler=compiler)], tmp_path, unwinder=unwinder)
    truth = {tuple(line.split()[:-1]): int(line.split()[-1]) for line in done.stdout.splitlines()}
    known = {name for path in truth for name in path}
    found = collections.Counter()
    for row in done.stacks:
        if functions(row)[0] == "site_leaf":
            found[tuple(name for name in functions(row) if name in known)] += row["allocations"]
    assert found == truth
    if unwinder == "verify":
        assert_verified(done, at_least=20_000)


@pytest.mark.parametrize("unwinder", ["cached", "libunwind"])
def test_depth_keeps_the_innermost_frames_and_marks_the_cut(unwinder, tmp_path):
    done = profile([compile_program(WORKLOADS / "churn.c"), 1, 4, 30], tmp_path, depth=5, unwinder=unwinder)
    assert ["site_a", "replace_blocks", "descend", "descend", "descend", "(truncated)"] in map(functions, done.stacks)
