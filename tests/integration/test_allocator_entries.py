"""Every way to an allocator is counted: its own names, a handle, another namespace, a bulk free, a saved pointer."""
import pytest

from allocators import ARCHIVES, LIBRARIES, prefixed_jemalloc
from attaching import ask, attached, end, target
from harness import CHECKED_LIBRARY, LIBRARY, compile_program, environment, only_row, profile

SIZE = 640
# The allocator's malloc; then a function, its arguments and what frees its block, for each way.
GLIBC = "malloc  malloc n free  __libc_calloc 2m __libc_free  __libc_realloc pn free  __libc_memalign an free  " \
        "posix_memalign oan free  valloc n free"
JEMALLOC = "{0}malloc  {0}mallocx n0 {0}dallocx  {0}mallocx n0 {0}sdallocx  {0}rallocx pn0 {0}free  " \
           "{0}calloc 2m {0}free  {0}posix_memalign oan {0}free  {0}realloc 0n {0}free"
TCMALLOC = "tc_malloc  tc_malloc n tc_free_sized  tc_calloc 2m tc_cfree  tc_realloc pn tc_free  tc_new n tc_delete  " \
           "tc_newarray_nothrow n0 tc_deletearray_sized  tc_new_aligned na tc_delete_aligned  " \
           "tc_posix_memalign oan tc_free  tc_malloc_skip_new_handler n tc_free"
MIMALLOC = "mi_malloc  mi_malloc n mi_free  mi_zalloc n mi_free_size  mi_mallocn 2m mi_cfree  mi_new n mi_free  " \
           "mi_new_n 2m mi_free  mi_malloc_aligned na mi_free  mi_recalloc p2m mi_free  mi_reallocf pn mi_free  " \
           "mi_strdup s mi_free  mi_strndup sn mi_free  mi_heap_malloc hn mi_free  mi_heap_strdup hs mi_free  " \
           "mi_heap_recalloc_aligned_at hp2ma0 mi_free  mi_posix_memalign oan mi_free  mi_new_aligned na mi_free"
TBB = "scalable_malloc  scalable_malloc n scalable_free  scalable_calloc 2m scalable_free  " \
      "scalable_realloc pn scalable_free  scalable_aligned_malloc na scalable_aligned_free"
NOVEL = "malloc  _Znwm n _ZdlPv  strdup s free  calloc 2m free  realloc pn free"
NOVEL_OWN_NAMES = "  novel_malloc n free  novel_realloc pn novel_free  malloc n novel_free"


def assert_counted(folder, ways, how="default", library="", flags=(), preload=CHECKED_LIBRARY):
    words = ways.split()
    program = compile_program("allocator_by_name.c", *flags)
    done = profile([program, how, library, *words], folder, {"LD_PRELOAD": preload})
    assert done.stdout == "ok\n" and done.report()["summary"]["complete"], done.stderr
    calls = len(words) // 3
    row = only_row(done.sites, function="site_named")
    assert (row["allocations"], row["total_bytes"], row["live_bytes"]) == (10 * calls, 10 * calls * SIZE, calls * SIZE)
    assert only_row(done.sites, function="site_old")["live_bytes"] == 0


@pytest.mark.parametrize("how", ["default", "handle", "namespace"])
def test_glibc(how, tmp_path):
    assert_counted(tmp_path, GLIBC, how, "libc.so.6")


def test_glibc_by_its_handle_beside_another_malloc(tmp_path):
    assert_counted(tmp_path, GLIBC, "handle", "libc.so.6", preload=f"{LIBRARY} {LIBRARIES['jemalloc']}")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("library, ways", [
    (LIBRARIES["jemalloc"], JEMALLOC.format("")), (LIBRARIES["tcmalloc"], TCMALLOC), (LIBRARIES["mimalloc"], MIMALLOC),
    ("libtbbmalloc_proxy.so.2", f"{TBB}  _Znam n _ZdaPv  malloc n scalable_free  scalable_malloc n free"),
], ids=lambda value: value[:12])
def test_own_names_of_a_preloaded_allocator(library, ways, order, tmp_path):
    assert_counted(tmp_path, ways, preload=" ".join([str(CHECKED_LIBRARY), library][::order]))


@pytest.mark.parametrize("library, ways", [(LIBRARIES["mimalloc"], MIMALLOC), ("libtbbmalloc.so.2", TBB)],
                         ids=["mimalloc", "tbb"])
def test_an_allocator_that_is_loaded_later(library, ways, tmp_path):
    assert_counted(tmp_path, ways, "handle", library)


@pytest.mark.parametrize("order", [1, -1])
def test_an_allocator_that_nobody_has_heard_of(order, tmp_path):
    library = compile_program("novel_allocator.cpp", "-shared", "-fPIC", name="libnovel.so")
    assert_counted(tmp_path, NOVEL + NOVEL_OWN_NAMES, preload=" ".join([str(CHECKED_LIBRARY), str(library)][::order]))


def whole(flags):
    return ["-rdynamic", "-Wl,--whole-archive", flags[0], "-Wl,--no-whole-archive", *flags[1:]]


@pytest.mark.parametrize("name", ["jemalloc", "tcmalloc", "je_", "acme_", "novel"])
def test_own_names_in_the_executable(name, tmp_path):
    if name == "novel":
        ways, flags = NOVEL, [compile_program("novel_allocator.cpp", "-c", name="novel.o"), "-rdynamic", "-lstdc++"]
    elif name in ARCHIVES:
        ways, flags = {"jemalloc": JEMALLOC.format(""), "tcmalloc": TCMALLOC}[name], whole(ARCHIVES[name])
    else:
        archive, *rest = prefixed_jemalloc(name)
        ways, flags = JEMALLOC.format(name), ["-rdynamic", f"-Wl,--undefined={name}malloc", archive, *rest]
    assert_counted(tmp_path, ways, flags=flags)


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
def test_a_name_is_taken_for_malloc_only_if_malloc_hands_it_the_size(level, tmp_path):
    library = compile_program("forwarding_allocator.c", "-shared", "-fPIC", level, name="libforwarding.so")
    ways = "malloc  own_malloc n free  malloc n own_free  own_realloc pn free"
    assert_counted(tmp_path, ways, preload=f"{LIBRARY} {library}")


@pytest.mark.parametrize("allocator, live_bytes", [("jemalloc", 4000 + 4096 + 100), ("mimalloc", 8)])
def test_functions_with_unusual_rules(allocator, live_bytes, tmp_path):
    program = compile_program("unusual_rules.c", f"-l:{LIBRARIES[allocator]}", f"-D{allocator.upper()}")
    done = profile([program], tmp_path, {"LD_PRELOAD": CHECKED_LIBRARY})
    assert sum(row["live_bytes"] for row in done.sites if row["function"] == "site_unusual") == live_bytes
    assert done.report()["summary"]["complete"]


def test_sampling_gives_a_block_one_chance_however_many_hooks_it_passes(tmp_path):
    ways = ["mi_malloc", *"mi_new_n 2m mi_free  mi_calloc 2m mi_free  mi_strdup s mi_free".split() * 700]
    done = profile([compile_program("allocator_by_name.c"), "default", "", *ways], tmp_path,
                   {"LD_PRELOAD": f"{LIBRARY} {LIBRARIES['mimalloc']}"}, sample="4KiB", seed=1)
    assert only_row(done.sites, function="site_named")["allocations"] == pytest.approx(21000, rel=0.1)


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "novel"])
def test_a_new_in_the_executable_that_throws(allocator, tmp_path):
    flags = ARCHIVES.get(allocator) or [compile_program("novel_allocator.cpp", "-c", name="novel.o")]
    done = profile([compile_program("failing_new.cpp", *flags)], tmp_path)
    assert only_row(done.sites, function="site_reserve")["live_bytes"] == 0
    assert only_row(done.sites, function="site_after", live_bytes=72)


@pytest.mark.parametrize("how", ["reset", "destroy", "numbers", "bound", "refused", "heap", "linked in"])
def test_bulk_frees(how, tmp_path):
    is_linked_in = how == "linked in"
    program = compile_program("bulk_frees.c", *(whole(ARCHIVES["jemalloc"]) if is_linked_in else []))
    library = "" if is_linked_in else LIBRARIES["mimalloc" if how == "heap" else "jemalloc"]
    done = profile([program, how], tmp_path, {"LD_PRELOAD": f"{CHECKED_LIBRARY} {library}"})
    one_round = 100 * (24 + 1100 + 50000)
    row = only_row(done.sites, function="site_discarded")
    expected = (10 * one_round, 10 * one_round) if how == "refused" else (one_round, 0)
    assert (row["bytes_at_peak"], row["live_bytes"]) == expected
    # A thread that is bound to an arena takes all its blocks from there.
    assert how == "bound" or only_row(done.sites, function="site_stays")["live_bytes"] == 240
    assert done.report()["summary"]["complete"]


@pytest.mark.parametrize("flags, library", [
    ([], ""), ([], LIBRARIES["jemalloc"]), ([], LIBRARIES["tcmalloc"]), ([], LIBRARIES["mimalloc"]),
    (ARCHIVES["jemalloc"], ""), (ARCHIVES["tcmalloc"], ""), ([*ARCHIVES["jemalloc"], "-no-pie"], ""),
], ids=str)
def test_pointers_that_were_saved_before_an_attach(flags, library, tmp_path):
    with target([compile_program("saved_pointers.c", *flags)], env=environment({"LD_PRELOAD": library})) as process:
        for window in range(2):
            with attached(process.pid, tmp_path / str(window)) as command:
                ask(process, "work")
            rows = command.done.sites
            for site, size in ("site_asked", 500), ("site_aligned", 300):
                row = only_row(rows, function=site)
                assert (row["allocations"], row["live_bytes"]) == (10, size), command.done.stderr
            assert sum(row["live_allocations"] for row in rows if row["function"] == "site_busy") <= 2
            ask(process, "work")
        end(process)


@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2"]], ids=str)
@pytest.mark.parametrize("arguments", ["siglongjmp", "siglongjmp thread", "setcontext"])
def test_a_handler_that_jumps_out_of_a_hook_loses_nothing(arguments, flags, tmp_path):
    done = profile([compile_program("timer_jumps.c", *flags), *arguments.split()], tmp_path,
                   {"LD_PRELOAD": CHECKED_LIBRARY})
    row = only_row(done.sites, function="site_after")
    assert (row["allocations"], row["live_bytes"]) == (1000, 4096)
    assert done.report()["summary"]["complete"], done.stderr
    assert {"site_loop", "site_after"} == {row["function"] for row in done.sites if row["allocations"] > 2}


def test_recording_goes_on_after_a_stack_overflow_in_a_hook(tmp_path):
    done = profile([compile_program("timer_jumps.c"), "overflow"], tmp_path)
    assert only_row(done.sites, function="site_after")["allocations"] == 1000
