"""No seccomp filter kills the program for a call of heapmon's, however the filter was installed."""
import functools
import re
from pathlib import Path

import pytest

from attaching import attached, only_child
from harness import (LIBRARY, ROOT, TIMEOUT, compile_program, heapmon, only_row, profile, read_csv, report_json,
                     run, started, wait_until)
from watching import CACHE, awaited, live_bytes, watched

# Enough for the loader, env and the test program.
BARE = """access arch_prctl brk close execve exit_group futex getrandom mmap mprotect munmap newfstatat openat prctl
          pread64 prlimit64 read rseq seccomp set_robust_list set_tid_address write""".split()
LISTED = dict(re.findall(r"HEAPMON_CALL\((\w+), (\w+)\),", (ROOT / "core/os/system_calls.h").read_text()))


@functools.cache
def numbers():
    macros = run(["cc", "-E", "-dM", "-include", "sys/syscall.h", "-x", "c", "/dev/null"]).stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def confined(how, names, *command):
    return [compile_program("confined.c"), how, ",".join(numbers()[name] for name in names), *command]


def preloading(*command):
    return ["env", f"LD_PRELOAD={LIBRARY}", "HEAPMON_OUTPUT=p", "HEAPMON_THRESHOLD=0", *command]


def assert_counted(rows):
    assert only_row(rows, function="site_confined")["live_bytes"] == 4096000


def server():
    return confined("deny", [])


def test_an_inherited_filter_that_allows_no_more_than_the_program_needs(tmp_path):
    done = run(confined("allow", BARE, *preloading(*server())), tmp_path)
    assert len(done.stderr.splitlines()) == 1 and "heapmon report" in done.stderr
    assert_counted(report_json(tmp_path / "p.heapmon")["rows"])


@pytest.mark.parametrize("name", sorted({name for name, need in LISTED.items() if need != "loading"} - {*BARE}))
def test_a_filter_that_kills_for_one_call(name, tmp_path):
    run(confined("deny", [name], *preloading(*server())), tmp_path)
    assert_counted(report_json(tmp_path / "p.heapmon")["rows"])
    if name != "rt_sigprocmask":  # libc itself needs it to fork, and even to abort.
        profile(confined("deny", [name]), tmp_path, output="own")
        assert_counted(report_json(tmp_path / "own.heapmon")["rows"])


def test_a_service_under_a_usual_filter_gets_its_report(tmp_path):
    program = compile_program("file_fails.c")
    done = run(confined("deny", ["mincore", "ptrace"], "sh", "-c", '"$@"; exit', "-", *preloading(program)), tmp_path,
               stdin="eq")
    assert "peak" in done.stderr
    assert only_row(read_csv(tmp_path / "p.csv"), function="site_early")["live_bytes"] == 1000


def test_a_kernel_that_lacks_the_newer_calls(tmp_path):
    newer = ["close_range", "faccessat2", "clone3", "pidfd_open", "rseq"]
    command = confined("lack", newer, "sh", "-c", '"$@"; exit', "-", *preloading(compile_program("file_fails.c")))
    with started(command, tmp_path) as process:
        process.stdin.write("te")
        process.stdin.flush()
        assert process.stdout.read(2) == "te"
        tasks = Path(f"/proc/{only_child(process.pid)}/task")
        wait_until(lambda: any((task / "comm").read_text() == "heapmon\n" and not any((task / "fd").iterdir())
                               for task in tasks.iterdir()))
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0
    assert only_row(read_csv(tmp_path / "p.csv"), function="site_early")["live_bytes"] == 1000


def test_the_watcher_does_without_pidfds(tmp_path):
    run(confined("lack", ["pidfd_open"], "sh", "-c", '"$@"; exit', "-", *preloading(*watched("kill"))), tmp_path,
        status=128 + 9)
    assert live_bytes(awaited(tmp_path / "p.heapmon"), "site_cache") == CACHE


@pytest.mark.parametrize("name", ["socket", "bind", "connect", "sendmsg", "setsid", "epoll_ctl"])
def test_a_filter_that_rules_out_the_watcher_leaves_the_report_at_exit(name, tmp_path):
    done = run(confined("deny", [name], "sh", "-c", '"$@"; exit', "-", *preloading(*watched())), tmp_path)
    assert live_bytes(tmp_path / "p.heapmon", "site_cache") == CACHE and done.stderr.count("heapmon: ") == 1


@pytest.mark.root
@pytest.mark.parametrize("name", ["set_tid_address", "rt_sigaction", "mincore", "execve", "kill"])
def test_attach_refuses_or_does_without_a_forbidden_call(name, tmp_path):
    with started(confined("deny", [name]), tmp_path) as process:
        assert process.stdout.read(1) == "."
        is_needed = name in ("set_tid_address", "rt_sigaction")
        done = heapmon("attach", process.pid, "--duration", "50ms", folder=tmp_path, status=2 if is_needed else 0)
        assert (f"calling {name}" in done.stderr) == is_needed
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0


@pytest.mark.root
def test_attach_makes_no_call_that_it_did_not_check(tmp_path):
    """The filter allows the checked calls alone, so it kills the program for any other."""
    to_load = re.findall(r'(?:\bCALL\(|, ")(?!name\b)(\w+)[)"][,}]', (ROOT / "report/trace/seccomp.cpp").read_text())
    checked = [name for name, need in LISTED.items() if need not in ("connecting", "reporting", "optional")] + to_load
    with started(confined("allow", checked), tmp_path) as process:
        assert process.stdout.read(1) == "."
        with attached(process.pid, tmp_path):
            process.stdin.write(".")
            process.stdin.flush()
            assert process.stdout.read(1) == "."
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0
    assert_counted(report_json(next(tmp_path.glob("*.heapmon")))["rows"])


def test_a_preloaded_run_makes_no_call_that_is_not_listed(tmp_path):
    def traced(*command):
        run(["strace", "-f", "-b", "execve", "-o", "trace", *command, compile_program("file_fails.c")], tmp_path,
            stdin="tebhlq")
        return set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "trace").read_text(), re.M))

    added = traced("-E", f"LD_PRELOAD={LIBRARY}") - traced()
    assert "fallocate" in added and added - LISTED.keys() <= {"rt_sigreturn"}
