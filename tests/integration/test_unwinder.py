"""The cached unwinder against libunwind, and against what programs know of their own stacks."""
import collections
import re
import subprocess

import pytest

from harness import ROOT, compile_program, profile, read_csv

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


def paths_from(site, rows):
    """How many allocations each stack from that site has, innermost frame first, without libc's frames."""
    found = collections.Counter()
    for row in rows:
        if functions(row)[0] == site:
            found[" ".join(functions(row)).split(" __libc_start")[0].split(" start_thread")[0]] += row["allocations"]
    return found


NO_TABLES = "-fno-asynchronous-unwind-tables"
OPENING = "site_page with_alloca with_arithmetic vendor_open open_index main"
SERVING = "site_page with_alloca with_arithmetic never_returns vendor_serve serve"


def vendor_library(build):
    compiler, *flags = build.split()
    return compile_program("vendor_library.c", "-shared", "-fPIC", *flags, compiler=compiler, name="libvendor.so")


def vendor_paths(libraries, folder, **settings):
    done = profile([compile_program("vendor_user.c"), *libraries], folder, **settings)
    assert done.report()["statistics"]["unwinder_disagreements"] == 0
    return {path.split(" serve")[0] + " serve" if " serve" in path else path: count
            for path, count in paths_from("site_page", done.stacks).items()}


@pytest.mark.parametrize("unwinder", ["cached", "verify"])
def test_libraries_whose_unwind_data_the_loader_cannot_find(unwinder, tmp_path):
    libraries = [vendor_library(build) for build in (
        "gcc -Wl,--no-eh-frame-hdr", f"gcc {NO_TABLES}", f"clang {NO_TABLES}", f"clang {NO_TABLES} -gdwarf64",
        f"gcc {NO_TABLES} -g0 -O0", f"gcc {NO_TABLES} -g0 -fno-omit-frame-pointer",
        f"clang {NO_TABLES} -g0 -fno-omit-frame-pointer")]
    count = 1000 * len(libraries)
    assert vendor_paths(libraries, tmp_path, unwinder=unwinder) == {OPENING: count, SERVING: count}


def test_a_header_without_a_table(tmp_path):
    """A linker writes this when it cannot parse some object's unwind data."""
    whole = vendor_library("gcc")
    segments = subprocess.check_output(["readelf", "-lW", whole], text=True)
    header = int(re.search(r"GNU_EH_FRAME +(\w+)", segments)[1], 16)
    contents = bytearray(whole.read_bytes())
    contents[header + 2:header + 4] = b"\xff\xff"
    (tmp_path / "with_sections.so").write_bytes(contents)
    contents[0x3c:0x40] = bytes(4)  # The number of sections, and which of them has their names.
    (tmp_path / "without.so").write_bytes(contents)
    paths = collections.Counter()
    done = profile([compile_program("vendor_user.c"), "./with_sections.so", "./without.so"], tmp_path)
    for row in done.stacks:
        if row["total_bytes"] == 4096 * 1000:
            paths["open_index" if "open_index" in functions(row) else functions(row)[5]] += 1
    assert paths == {"open_index": 2, "serve": 2}


def test_a_frame_is_not_left_out_for_lack_of_a_frame_pointer(tmp_path):
    """In the function that never returns, the frame pointer is still that of a caller."""
    paths = vendor_paths([vendor_library(f"gcc {NO_TABLES} -g0")], tmp_path)
    assert paths == {OPENING: 1000, "site_page with_alloca with_arithmetic never_returns (no unwind data)": 1000}


@pytest.mark.parametrize("flags", ["-Wl,--no-eh-frame-hdr", NO_TABLES, f"{NO_TABLES} -g0 -fno-omit-frame-pointer"])
def test_awkward_frames_without_tables(flags, tmp_path):
    """Without unwind data, a stack ends in a realigned frame. None is ever wrong."""
    done = profile([compile_program("awkward_frames.c", *flags.split())], tmp_path)
    expected = collections.Counter()
    for line in done.stdout.splitlines():
        *path, count = line.split()
        if "-g0" in flags and "realigned_alloca" in path:
            path[path.index("realigned_alloca") + 1:] = []
        expected[tuple(path)] += int(count)
    known = {name for path in expected for name in path}
    found = collections.Counter()
    for row in done.stacks:
        if functions(row)[0] == "site_leaf":
            found[tuple(name for name in functions(row) if name in known)] += row["allocations"]
    assert found == expected


@pytest.mark.parametrize("when", ["late", "at-start"])
def test_generated_code(when, tmp_path):
    flags = ["-Wl,--no-as-needed", "-lgcc_s"] if when == "at-start" else []
    done = profile([compile_program("generated_code.c", *flags), when], tmp_path)
    rows = [row for path in done.profiles for row in read_csv(path.with_suffix(".stacks.csv"))]
    counts = {"by_frame main": 100, "by_info main": 100, "by_table main": 10, "in_child main": 10,
              "by_frame_pointer main": 10, "(no unwind data)": 180}
    assert paths_from("site_object", rows) == {f"site_object helper ?? {path}": n for path, n in counts.items()}
