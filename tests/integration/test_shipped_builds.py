"""Sites keep their lines in the forms in which programs are shipped, and the report says when they cannot."""
import lzma
import os
import random
import re
import shutil

import pytest

from harness import LIBRARY, PROGRAMS, compile_program, only_row, profile, run
from shipped_builds import SITES, build_split, sites_in
from source_marks import marks
from test_symbols import NO_BUILD_ID, SOURCE, TRUTH, copy_of, report, source_frames, split_off_debug_file, stack_in

MISSING = "split debug information is missing for app"


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    """A build tree with DWARF 4, with the package that GNU's dwp makes at its top."""
    tree = tmp_path_factory.mktemp("packaged")
    build_split(tree, "g++ -gdwarf-4")
    run(["dwp", "-e", "bin/app", "-o", "app.dwp"], tree)
    return tree


def install(tree, folder, *names):
    folder.mkdir(exist_ok=True)
    return [shutil.copy(tree / name, folder) for name in names][0]


def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return tmp_path / "elsewhere"


@pytest.mark.parametrize("build", ["g++ -gdwarf-5 -fdebug-types-section", "clang++ -gsplit-dwarf=single",
                                   "clang++ -gdwarf-4 -fsplit-dwarf-inlining -gz"])
def test_split_dwarf_in_a_tree_that_has_moved(build, tmp_path):
    build_split(tmp_path / "built", build)
    (tmp_path / "built").rename(tmp_path / "moved")
    done = profile([tmp_path / "moved/bin/app"], elsewhere(tmp_path))
    assert sites_in(done.sites) == SITES and not done.report()["caveats"]


@pytest.mark.parametrize("compression", ["none", "zlib", "zstd"])
def test_package_beside_the_program(compression, packaged, tmp_path):
    program = install(packaged, tmp_path / "bin", "bin/app", "app.dwp")
    for file in program, program + ".dwp":
        run(["objcopy", f"--compress-debug-sections={compression}", file])
    done = profile([program], tmp_path)
    assert sites_in(done.sites) == SITES and not done.report()["caveats"]
    assert only_row(done.sites, total_bytes=40000)["type"] == "Cell"


@pytest.mark.parametrize("kind", ["packed", "unpacked"])
def test_rust_split_debuginfo(kind, tmp_path):
    # Debian 12's rustc takes this option only as a nightly one would.
    run(["env", "RUSTC_BOOTSTRAP=1", "/usr/bin/rustc", "-O", "-g", "-Zunstable-options", f"-Csplit-debuginfo={kind}",
         "-Cprefer-dynamic", PROGRAMS / "split_values.rs", "-o", "app"], tmp_path)
    assert list(tmp_path.glob("*.dwp" if kind == "packed" else "*.dwo"))
    site = only_row(profile([tmp_path / "app"], elsewhere(tmp_path)).sites, total_bytes=123456)
    assert {site["line"]: site["function"].split("::")[-1]} == marks("split_values.rs", "line")


@pytest.mark.parametrize("arrival", ["package beside", "package in a folder", "files in a folder"])
def test_lost_units_are_told_of_and_named_when_they_arrive(arrival, packaged, tmp_path):
    done = profile([install(packaged, tmp_path / "bin", "bin/app")], elsewhere(tmp_path))
    assert [function for function, _ in sites_in(done.sites)] == ["load_rows", "load_cells"]
    assert MISSING in done.stderr and MISSING in str(done.report()["caveats"])
    files = ["obj/first.dwo", "obj/second.dwo"] if "files" in arrival else ["app.dwp"]
    install(packaged, tmp_path / ("bin" if "beside" in arrival else "store"), *files)
    later = done.report(*([] if "beside" in arrival else ["--symbols", tmp_path / "store"]))
    assert sites_in(later["rows"]) == SITES and not later["caveats"]


def test_a_unit_of_another_build_is_not_used(packaged, tmp_path):
    program = install(packaged, tmp_path / "bin", "bin/app", "obj/first.dwo")
    shutil.copy(packaged / "obj/first.dwo", tmp_path / "bin/second.dwo")
    done = profile([program], tmp_path)
    assert sites_in(done.sites)[0] == SITES[0] and sites_in(done.sites)[1][0] == "load_cells"
    assert MISSING in done.stderr


def damage(path, section_pattern, chooser, count):
    sections = re.findall(rf"\.(?:{section_pattern}) +\w+ +\w+ (\w+) (\w+)", run(["readelf", "-SW", path]).stdout)
    places = [int(start, 16) + at for start, size in sections for at in range(int(size, 16))]
    contents = bytearray(path.read_bytes())
    for place in chooser.sample(places, count):
        contents[place] = chooser.randrange(256)
    path.write_bytes(contents)


def test_a_damaged_package_never_stops_a_report(packaged, tmp_path):
    chooser = random.Random(1)
    for pattern in ["debug_cu_index", r"debug_str_offsets\.dwo", r"debug_\w+\.dwo"] * 5:
        program = install(packaged, tmp_path, "bin/app", "app.dwp")
        damage(tmp_path / "app.dwp", pattern, chooser, 12)
        assert sum(row["total_bytes"] for row in profile([program], tmp_path).sites) >= 449600


def test_zstd_sections(tmp_path):
    program = copy_of(tmp_path)
    run(["objcopy", "--compress-debug-sections=zstd", program])
    assert source_frames(profile([program], tmp_path).stacks) == TRUTH


def test_debug_information_that_cannot_be_unpacked_is_told_of(tmp_path):
    program = copy_of(tmp_path)
    run(["objcopy", "--compress-debug-sections=zstd", program])
    damage(program, "debug_info", random.Random(1), 100)
    done = profile([program], tmp_path)
    assert only_row(done.sites, total_bytes=123456)["function"] == "outer"
    assert "no line tables in program: its debug information is damaged" in done.stderr


def test_a_part_without_debug_information_is_told_of(tmp_path):
    part = compile_program(SOURCE, "-c", "-g0", name="part.o")
    done = profile([compile_program("vendor_library.c", part, name="program")], tmp_path)
    assert only_row(done.sites, total_bytes=123456)["function"] == "outer"
    assert "no line tables for part of program" in done.stderr


def test_mini_debug_info(tmp_path):
    program = copy_of(tmp_path, "-rdynamic")
    run(["objcopy", "--only-keep-debug", program, "names"], tmp_path)
    run(["objcopy", "--strip-all", "--keep-symbol=outer", "names"], tmp_path)
    (tmp_path / "names").write_bytes(lzma.compress((tmp_path / "names").read_bytes()))
    run(["objcopy", "--strip-all", "--add-section=.gnu_debugdata=names", program], tmp_path)
    assert re.search(r"main \(program\+\w+\);outer \(program\+\w+\)$", stack_in(profile([program], tmp_path).stacks))
    damage(program, "gnu_debugdata", random.Random(1), 5)
    assert "no symbols in program" in profile([program], tmp_path).stderr


@pytest.mark.parametrize("build", ["gcc", "gcc -gdwarf-4 -fuse-ld=gold", "gcc -gsplit-dwarf", "clang"])
def test_lines_of_a_discarded_function(build, tmp_path):
    compiler, *flags = build.split()
    lines = [f'#include "{PROGRAMS / SOURCE}"', "void never_called(void) {", *['__asm__(".skip 29, 0x90");'] * 300, "}"]
    (tmp_path / "large.c").write_text("\n".join(lines))
    run([compiler, "-O2", "-g", f"-I{PROGRAMS.parents[2]}", "-ffunction-sections", "-Wl,--gc-sections", *flags,
         "large.c"], tmp_path)
    assert source_frames(profile([tmp_path / "a.out"], tmp_path).stacks) == TRUTH


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize("place", ["bin", "bin/.debug", "elsewhere", "store"])
def test_a_debug_file_that_arrives_after_the_run(place, flags, tmp_path):
    (tmp_path / "bin").mkdir()
    program = copy_of(tmp_path / "bin", *flags)
    debug = split_off_debug_file(program, "archive/names.debug")
    done = profile([program], elsewhere(tmp_path))
    assert not source_frames(done.stacks)
    install(debug.parent, tmp_path / place, debug.name)
    rows, messages = report(done.profile, *(["--symbols", tmp_path / place] if place == "store" else []))
    assert source_frames(rows) == TRUTH and not messages


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize("afterwards", ["keep", "close", "unload"])
def test_plugins_from_a_memfd(afterwards, flags, tmp_path):
    """Root could read them through /proc/PID/map_files."""
    plugins = [copy_of(tmp_path, "-shared", "-fPIC", f"-DOUTER={name}", *flags, name=name) for name in ("one", "two")]
    user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    settings = ["env", f"LD_PRELOAD={LIBRARY}", "HEAPMON_THRESHOLD=0"]
    done = run([*user, *settings, compile_program("memfd_plugins.c"), afterwards, *plugins], tmp_path)
    stacks = [row["stack"] for row in done.stacks if row["total_bytes"] == 123456]
    assert sorted(re.search(r"(\w+) \([^;]*\);middle ", stack)[1] for stack in stacks) == ["one", "two"]
