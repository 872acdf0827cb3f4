"""Runs the tests that depend most on libc again, with their programs built for other versions of glibc.

scripts/test-systems unpacks those, and runs this file. The tests that are marked `quick` are its --quick part.
"""
import inspect
import itertools
import re

import pytest

import harness
import test_attach
import test_attach_calls
import test_attach_safety
import test_bundle
import test_hosts
import test_leaks
import test_libc_layouts
import test_seccomp
import test_unprofiled
import test_unwinder
from attaching import attached, end, target
from glibcs import Glibc
from harness import compile_program, only_row, profile, report_json, run
from obedient import ALLOCATE, LARGE, obedient
from test_bundle import bundle  # noqa: F401

GLIBCS = [Glibc(name) for name in ("2.17", "2.28", "2.34", "2.39", "trixie", "sid")]
QUICK_GLIBC = GLIBCS[0]

BORROWED = [
    test_hosts.test_unharmed_and_exact,
    test_unwinder.test_workload_has_no_disagreements,
    test_unwinder.test_alloca_realigned_and_signal_frames,
    test_leaks.test_stale_pointers_hide_no_leak,
    test_leaks.test_every_kind_of_root_holds,
    test_leaks.test_the_frames_of_an_ending_or_a_sleep_hide_no_leak,
    test_leaks.test_a_wait_in_libc_hides_no_leak_and_keeps_what_it_holds,
    test_leaks.test_awkward_state,
    test_leaks.test_sleeping_threads_notice_nothing,
    test_libc_layouts.test_stacks_with_no_guard_mapping,
    test_attach.test_counts_exactly_what_happens_in_the_window,
    test_attach.test_new_and_delete_in_a_plugin,
    test_attach.test_a_process_asleep_in_read_is_left_as_it_was,
    test_attach.test_a_process_whose_first_thread_has_ended,
    test_attach_calls.test_a_wait_goes_on_with_the_time_that_is_left,
    test_attach_safety.test_a_blocked_call_resumes,
    test_bundle.test_the_report_at_exit_has_lines_and_types,
    test_bundle.test_the_export_and_top,
    test_bundle.test_attach,
]

# Cases that are left out everywhere: those of this machine's own programs, and those that only vary the compiler.
ELSEWHERE = r"-(python|sqlite|compiler|checked)\b|clang"
# Cases whose programs do not build, or fail without heapmon too, before some version.
TOO_NEW = {
    "2.28": r"c11_threads|exit_is_final|small_stack_endings|stack_overflow_handler|thread_local_destructors",
    "2.34": r"fork_in_signal_handler|fork_returns_from_handler|fork_without_handlers"
            r"|missing_functions-watched",  # For an interval heapmon loads libpthread, and dlsym then finds it.
    "2.35": r"test_attach_calls",
    "2.40": r"partial_allocator",  # conda-forge's libstdc++ calls another function than the one that it replaces.
}
# Those that die on a later glibc without heapmon too.
TOO_OLD = r"^(trixie|sid)-.*seccomp_allow_list|^sid-.*ifunc_allocates"
QUICK = (r"-default$|churn-2-threads|frames-gcc -O2-verify|(pointers_hide|kind_of_root|wait_in_libc).*-O2"
         r"|window-\(\)|test_bundle")


def cases_of(test):
    """The name and the arguments of each case that the test's marks give."""
    choices = []
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names = mark.args[0].split(", ")
            choices.append([dict(zip(names, values if len(names) > 1 else [values])) for values in mark.args[1]])
    for parts in itertools.product(*choices):
        arguments = {name: value for part in parts for name, value in part.items()}
        yield "-".join([test.__module__, test.__name__.removeprefix("test_"), *map(str, arguments.values())]), arguments


def applies(name, glibc):
    if re.search(TOO_OLD, f"{glibc.name}-{name}"):
        return False
    return not any(re.search(pattern, name) for pattern in
                   (ELSEWHERE, *(pattern for version, pattern in TOO_NEW.items() if glibc.is_before(version))))


@pytest.fixture
def glibc(request, monkeypatch):
    monkeypatch.setattr(harness, "other_glibc", request.param)
    monkeypatch.setenv("GCONV_PATH", str(request.param.for_linking / "gconv"))
    return request.param


def on(*glibcs):
    return pytest.mark.parametrize("glibc", [
        pytest.param(glibc, id=glibc.name, marks=[pytest.mark.quick] * (glibc == QUICK_GLIBC)) for glibc in glibcs],
        indirect=True)


@pytest.mark.parametrize("glibc, test, arguments", [
    pytest.param(glibc, test, arguments, id=f"{glibc.name}-{name}",
                 marks=[mark for mark in [pytest.mark.root] if mark.mark in getattr(test, "pytestmark", [])]
                 + [pytest.mark.quick] * bool(glibc == QUICK_GLIBC and re.search(QUICK, name)))
    for glibc in GLIBCS for test in BORROWED for name, arguments in cases_of(test) if applies(name, glibc)],
    indirect=["glibc"])
def test_on(glibc, test, arguments, request):
    test(**{name: arguments[name] if name in arguments else request.getfixturevalue(name)
            for name in inspect.signature(test).parameters})


@on(*GLIBCS)
def test_the_programs_do_run_on_it(glibc):
    assert f"=> {glibc.libraries}/libc.so.6" in run([obedient()], env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout


@on(*GLIBCS)
def test_the_loader_as_a_program(glibc, tmp_path):
    """An old one moves the arguments, and libstdc++ allocates before heapmon has been given them."""
    program = obedient("-Wl,--no-as-needed", "-lpthread", "-lstdc++")
    done = profile([glibc.loader, "--library-path", glibc.libraries, program, ALLOCATE], tmp_path, output="chosen")
    assert done.profile.name == "chosen.heapmon"
    assert only_row(done.sites, function="ordered_site")["total_bytes"] == LARGE


@on(*GLIBCS)
def test_attach_to_a_program_without_threads(glibc, tmp_path):
    """Before 2.34 it has neither libpthread nor libdl."""
    with target(["sh", "-c", 'echo ok; exec "$0"', obedient()]) as process:
        print("free", file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"
        with attached(process.pid, tmp_path) as command:
            print(ALLOCATE, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
        end(process)
    assert only_row(command.done.sites, function="ordered_site")["total_bytes"] == LARGE


@on(*GLIBCS)
def test_an_inherited_filter_that_allows_only_what_the_program_calls(glibc, tmp_path, monkeypatch):
    program = compile_program("known_work.c")
    run(["strace", "-o", "trace", program], tmp_path)
    # A loader unmaps its cache of libraries, which this program's search path keeps it from reading.
    calls = {"munmap"} | set(re.findall(r"^(\w+)\(", (tmp_path / "trace").read_text(), re.M))
    monkeypatch.setattr(harness, "other_glibc", None)
    launcher = [compile_program("confined.c", "-static"), *test_seccomp.confined("allow", calls, program)[1:]]
    done = profile(launcher, tmp_path, output="p")
    row = only_row(report_json(done.profile)["rows"], function="site_work")
    assert (done.stdout, row["total_bytes"]) == ("ok\n", 2_000_000)


@on(*(glibc for glibc in GLIBCS if not glibc.is_before("2.39")))
def test_pidfd_spawn(glibc, tmp_path):
    done = test_unprofiled.start(tmp_path, "pidfd", obedient("-static"))
    assert test_unprofiled.unprofiled(done.profile) == [("obedient", "static_link", 1)]
