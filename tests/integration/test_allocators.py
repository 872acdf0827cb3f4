"""Programs that bring an allocator: it stays theirs, and is counted exactly."""
import itertools

import pytest

from allocators import ARCHIVES, LIBRARIES
from harness import LIBRARY, ROOT, compile_program, environment, only_row, profile, run

SIZES = {"site_malloc": 8, "site_calloc": 24, "site_aligned": 128, "site_new": 40, "site_new_aligned": 192,
         "site_realloc": 300}


def run_on(source, allocator, how, folder):
    """Profiles a program on an allocator, and checks that its output is that of a plain run on the same one."""
    library = LIBRARIES.get(allocator, "")
    flags = {"linked": ["-Wl,--no-as-needed", f"-l:{library}"], "archive": ARCHIVES.get(allocator)}.get(how, [])
    program = compile_program(source, *flags)
    library = "" if how == "archive" else library
    preload = {"after": f"{LIBRARY} {library}", "before": f"{library} {LIBRARY}"}.get(how, LIBRARY)
    done = profile([program], folder, {"LD_PRELOAD": preload})
    assert done.stdout == run([program], folder, environment({"LD_PRELOAD": library})).stdout
    return done


@pytest.mark.parametrize("allocator, how", [*itertools.product(LIBRARIES, ["linked", "after", "before"]),
                                            *itertools.product(ARCHIVES, ["archive"])])
def test_counted_exactly(allocator, how, tmp_path):
    done = run_on("allocator_user.cpp", allocator, how, tmp_path)
    assert done.stdout == "8\n"  # glibc's smallest block holds 24.
    assert f" on {allocator}, exact" in done.stderr
    for site, size in SIZES.items():
        row = only_row(done.sites, function=site)
        assert (row["allocations"], row["total_bytes"], row["live_bytes"]) == (2000, 2000 * size, 2 * size), site


@pytest.mark.parametrize("allocator, how", [("glibc", "after"), ("jemalloc", "linked"), ("jemalloc", "after"),
                                            ("jemalloc", "before"), ("tcmalloc", "after")])
def test_probe_for_jemalloc_gets_the_true_answer(allocator, how, tmp_path):
    done = run_on("jemalloc_probe.c", allocator, how, tmp_path)
    assert ("mallocx weak=1 dlsym=1" in done.stdout) == (allocator == "jemalloc")
    for site, size in ("site_dlsym", 5000), ("site_weak", 7000):
        # A failed dlsym allocates its message from the same function.
        assert only_row(done.sites, function=site, total_bytes=10 * size)["live_bytes"] == size


def test_unknown_allocator_preloaded_first(tmp_path):
    allocator = compile_program(ROOT / "tests/hosts/programs/partial_allocator.plugin.c", "-shared", "-fPIC")
    done = profile([compile_program("known_work.c")], tmp_path, {"LD_PRELOAD": f"{allocator} {LIBRARY}"})
    assert done.stdout == "ok\n"
    assert only_row(done.sites, function="site_work", allocations=1000, live_bytes=2000)


@pytest.mark.parametrize("where", ["main", "thread"])
def test_jump_out_of_the_allocator_costs_one_event(where, tmp_path):
    allocator = compile_program("jumping_allocator.c", "-shared", "-fPIC", "-DALLOCATOR", name="libjumping.so")
    program = compile_program("jumping_allocator.c", "-rdynamic")
    done = profile([program, where], tmp_path, {"LD_PRELOAD": f"{LIBRARY} {allocator}"})
    assert "1 event lost" in done.stderr
    assert only_row(done.sites, function="site_any", allocations=10, live_bytes=40)


def test_allocator_built_into_the_executable(tmp_path):
    done = profile([compile_program("built_in_allocator.c")], tmp_path)
    assert done.stdout == "ok\n"
    assert only_row(done.sites, function="site_work", allocations=1000, live_bytes=2000)


@pytest.mark.parametrize("compiler, sanitizer", [("gcc", "address"), ("gcc", "thread"), ("gcc", "leak"),
                                                 ("clang", "address"), ("clang", "thread")])
def test_sanitizer_is_named(compiler, sanitizer, tmp_path):
    program = compile_program("known_work.c", f"-fsanitize={sanitizer}", compiler=compiler)
    # The program leaks on purpose. Older sanitizers cannot start under wide address randomisation.
    done = run(["setarch", "--addr-no-randomize", "env", f"LD_PRELOAD={LIBRARY}", program], tmp_path,
               environment({"LSAN_OPTIONS": "detect_leaks=0"}))
    assert done.stdout == "ok\n"
    assert "a sanitizer owns its allocator" in done.stderr and not done.profiles
