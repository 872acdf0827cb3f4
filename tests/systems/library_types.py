"""Types and hints in more builds than every test run has time for: other libraries, compilers and processors."""
import subprocess

import pytest

import guest
from harness import BUILD, ROOT, compile_program, environment, profile, run
from libcxx import expanded
from scoring import check_mistakes, check_types

PROGRAMS = ROOT / "tests/systems/programs"
BUILDS = [("g++", "-O0"), ("g++", "-O2"), ("g++", "-O2 -flto"), ("clang++", "-O0"), ("clang++", "-O2")]
LIBRARIES = [("typed_abseil.cc", None), ("typed_boost.cc", None),
             ("typed_qt.cc", "Qt5Core"), ("typed_qt.cc", "Qt6Core")]
AARCH64_RUNTIME = "/usr/aarch64-linux-gnu"
HARDENED = "-O2 -fno-plt -mbranch-protection=standard -march=armv8.3-a"


@pytest.mark.parametrize("compiler, flags", BUILDS)
@pytest.mark.parametrize("source, package", LIBRARIES)
def test_other_libraries_containers(source, package, compiler, flags, tmp_path):
    more = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True).split() if package else []
    program = compile_program(PROGRAMS / source, "-w", "-fPIC", *flags.split(), *more, compiler=compiler)
    check_types(PROGRAMS / source, profile([program], tmp_path).profile, f"{package or ''} {compiler} {flags}")


@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=3", "-Copt-level=3 -Csymbol-mangling-version=v0"])
def test_a_current_rustc(flags, tmp_path):
    program = tmp_path / "typed_values"
    run([BUILD / "conda/rust/bin/rustc", "-g", "-Clinker=gcc", *flags.split(), "-o", program,
         ROOT / "tests/integration/programs/typed_values.rs"])
    check_types("typed_values.rs", profile([program], tmp_path).profile, flags)


@pytest.mark.parametrize("flags", ["-O2 -flto -fno-strict-aliasing", "-Os -fno-strict-aliasing",
                                   "-O2 -ffunction-sections -fuse-ld=gold -Wl,--icf=all"])
def test_merged_code_gives_no_wrong_type(flags, tmp_path):
    program = compile_program("typed_objects.cpp", "-w", *flags.split())
    check_types("typed_objects.cpp", profile([program], tmp_path).profile, flags, least=0.5)


@pytest.mark.parametrize("compiler, flags", [*BUILDS, ("g++", "-O3 -std=c++17"), ("clang++", "-O2 -stdlib=libc++")])
def test_mistakes(compiler, flags, tmp_path):
    program = compile_program("cpp_mistakes.cpp", *expanded(flags), compiler=compiler)
    check_mistakes("cpp_mistakes.cpp", profile([program], tmp_path).profile)


def profile_on_aarch64(source, compiler, flags, folder):
    """Stacks are all that this needs of the run, so qemu-user will do. This machine's command reads the binary."""
    driver, *options = guest.COMPILERS["clang" if compiler.startswith("clang") else compiler].split()
    program = compile_program(source, "-w", *options, *flags.split(), compiler=compiler if options else driver)
    variables = [f"LD_LIBRARY_PATH={AARCH64_RUNTIME}/lib", f"LD_PRELOAD={guest.FOLDER}/library/libheapmon.so"]
    return run(["qemu-aarch64", "-L", AARCH64_RUNTIME, *(word for each in variables for word in ("-E", each)), program],
               folder, environment()).profile


@pytest.mark.parametrize("source, compiler, flags", [
    *(("typed_blocks.c", compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")),
    ("typed_blocks.c", "gcc", HARDENED), ("typed_blocks.c", "gcc", "-O2 -fno-pie -no-pie"),
    *(("typed_objects.cpp", compiler, level) for compiler in ("g++", "clang++") for level in ("-O0", "-O2"))])
def test_types_on_aarch64(source, compiler, flags, tmp_path):
    check_types(source, profile_on_aarch64(source, compiler, flags, tmp_path), f"AArch64 {compiler} {flags}")


@pytest.mark.parametrize("compiler, flags", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_mistakes_on_aarch64(compiler, flags, tmp_path):
    check_mistakes("cpp_mistakes.cpp", profile_on_aarch64("cpp_mistakes.cpp", compiler, flags, tmp_path))
