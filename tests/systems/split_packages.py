"""Every way of splitting or packing debug information gives the stacks and types that the plain build has."""
import shutil

import pytest

from harness import PROGRAMS, ROOT, profile, run

SOURCES = [PROGRAMS / "split_rows.cpp", PROGRAMS / "typed_objects.cpp"]


def build(folder, compiler, *flags):
    """The second unit holds main, so its place in a package is not the first."""
    folder.mkdir()
    for source in SOURCES:
        run([compiler, "-std=c++20", "-w", "-O2", "-g", f"-I{ROOT}", "-DSECOND", *flags, "-c", source], folder)
    run([compiler, "-pthread", *(f"{source.stem}.o" for source in SOURCES), "-o", "app"], folder)
    return folder / "app"


def stacks_of(program):
    done = profile([program], program.parent)
    assert not done.report()["caveats"]
    types = sorted((row["function"], row["line"], row["type"]) for row in done.sites if row["file"])
    return types, sorted((row["stack"], row["total_bytes"]) for row in done.stacks if "typed_objects" in row["stack"])


# Debian 12 has no program that can pack GCC's DWARF 5: GNU's dwp knows only version 4, and llvm-dwp 14 never ends.
@pytest.mark.parametrize("compiler, version, packers", [
    ("g++", 4, ["dwp", "llvm-dwp"]), ("g++", 5, []),
    ("clang++", 4, ["dwp", "llvm-dwp"]), ("clang++", 5, ["llvm-dwp"]),
])
def test_packages(compiler, version, packers, tmp_path):
    plain = stacks_of(build(tmp_path / "plain", compiler, f"-gdwarf-{version}"))
    program = build(tmp_path / "split", compiler, f"-gdwarf-{version}", "-gsplit-dwarf")
    assert len(plain[1]) > 30 and stacks_of(program) == plain
    for packer in packers:
        (tmp_path / packer).mkdir()
        shutil.copy(program, tmp_path / packer)
        run([packer, *program.parent.glob("*.dwo"), "-o", tmp_path / packer / "app.dwp"])
    shutil.rmtree(program.parent)
    for packer in packers:
        assert stacks_of(tmp_path / packer / "app") == plain
