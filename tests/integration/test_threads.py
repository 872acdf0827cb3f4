"""Every thread's stack: from outside by `heapmon threads`, and from inside by heapmon_take_threads()."""
import contextlib
import errno
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from attaching import ask, end, only_child, outward_state, server, status_field, target
from harness import (COMMAND, LIBRARY, PROCESSOR, TIMEOUT, compile_program, heapmon, preloaded, profile, started,
                     wait_until)
from source_marks import marks

ODD_NAME = 'a\x1b[1m "name"'
OUTER_FRAMES = {
    "deaf": ["deaf"], "sleeper": ["sleeper"], ODD_NAME: ["epoller"], "poller": ["inlined_poll", "poller"],
    "spinner": ["spinner"], "napper": ["napper"], "roomy": ["inlined_poll", "wait_with_many_arguments", "roomy"],
    "stretchy": ["inlined_poll", "wait_under_alloca", "stretchy"]}
BUSY = {"spinner", "napper", "mute", "heapmon"}
BUILDS = [("gcc",), ("gcc", "-O0"), ("gcc", "-fno-omit-frame-pointer"), ("clang", "-O0"),
          ("clang", "-fno-omit-frame-pointer", "-no-pie")]
if PROCESSOR == "aarch64":
    BUILDS.append(("gcc", "-mbranch-protection=standard"))


def zoo(compiler="gcc", *flags):
    return compile_program("threads_zoo.c", *flags, compiler=compiler)


def tasks(pid):
    return {(task / "comm").read_text()[:-1]: task for task in Path(f"/proc/{pid}/task").iterdir()}


def wait_until_settled(pid):
    """Until each thread that blocks for good is in a call other than futex."""
    def is_settled(name, task):
        return name in BUSY or (task / "syscall").read_text().split()[0] not in ("running", "-1", "202")
    wait_until(lambda: "ended" not in tasks(pid) and all(is_settled(*entry) for entry in tasks(pid).items()))


def wakings(pid):
    return {name: status_field(task.name, "voluntary_ctxt_switches")
            for name, task in tasks(pid).items() if name in OUTER_FRAMES.keys() - BUSY}


def state_and_wakings(pid):
    return outward_state(pid), wakings(pid)


@contextlib.contextmanager
def running(command, *arguments):
    with target(command, *arguments) as process:
        wait_until_settled(process.pid)
        yield process
        end(process)


def from_outside(pid, *flags):
    threads = json.loads(heapmon("threads", pid, "--format", "json", "--timeout", "1m", *flags).stdout)["threads"]
    return {thread["name"]: thread for thread in threads}


def from_inside(process, request="line"):
    """In the form of the command's JSON, or an errno value."""
    print(request, file=process.stdin, flush=True)
    threads = {}
    while (line := process.stdout.readline()) != "ok\n":
        assert line
        kind, *fields = line[:-1].split("\t")
        if kind == "error":
            threads = int(fields[0])
        elif kind == "thread":
            thread = threads[fields[1]] = {"id": int(fields[0]), "frames": [],
                                           "state": ["whole", "truncated", "no_answer"][int(fields[2])]}
        elif kind == "frame":
            thread["frames"].append({"function": fields[0], "file": fields[1], "line": int(fields[2]),
                                     "module": fields[3], "inlined": fields[4] == "1"})
    return threads


def own_frames(thread):
    frames = [frame for frame in thread["frames"] if frame["module"] == "threads_zoo"]
    return [frame for frame in frames if frame["function"] not in ("", "_start", "begin", "check_line")]


def assert_zoo(threads, pid, main_frames, by_line=True):
    assert {name: [frame["function"] for frame in own_frames(thread)] for name, thread in threads.items()} == {
        "threads_zoo": main_frames, **OUTER_FRAMES}
    assert {thread["state"] for thread in threads.values()} == {"whole"}
    assert threads["threads_zoo"]["id"] == pid
    assert not any("heapmon" in frame["module"] for thread in threads.values() for frame in thread["frames"])
    inner, outer = own_frames(threads["poller"])
    assert (inner["inlined"], outer["inlined"]) == (True, False)
    assert threads["poller"]["frames"][0]["module"] == "libc.so.6"
    assert (Path(inner["file"]).name, [inner["line"]]) == (
        ("threads_zoo.c", list(marks("threads_zoo.c", "poll"))) if by_line else ("", [0]))


def assert_zoo_from_inside(process, pid, request="line"):
    assert_zoo(from_inside(process, request), pid, ["print_stacks", "obey", "main"], request == "line")


@pytest.mark.parametrize("under_heapmon, level", [(False, "-O0"), (True, "-fno-omit-frame-pointer")])
def test_the_command_lists_each_thread_and_wakes_none(tmp_path, under_heapmon, level):
    with running([zoo("gcc", level)], tmp_path, preloaded(log="off") if under_heapmon else None) as process:
        before = state_and_wakings(process.pid)
        assert_zoo(from_outside(process.pid), process.pid, ["main"])
        assert_zoo(from_outside(process.pid, "--by", "function"), process.pid, ["main"], by_line=False)
        assert state_and_wakings(process.pid) == before


def test_the_text_marks_inlined_frames_and_cut_stacks():
    with running([zoo()]) as process:
        text = heapmon("threads", process.pid, "--timeout", "1m").stdout
        [line] = marks("threads_zoo.c", "poll")
        assert f"threads_zoo.c:{line}) [inlined]\n" in text and "(truncated)" not in text
        assert "\x1b" not in text and "a\\x1b[1m" in text
        assert heapmon("threads", process.pid, "--depth", "1", "--timeout", "1m").stdout.count("(truncated)") == 9


def test_the_command_lists_a_thread_that_cannot_stop():
    with running([zoo(), "stuck"]) as process:
        text = heapmon("threads", process.pid, "--timeout", "200ms").stdout
        assert '"stuck"\n  (no answer within 200 ms)\n' in text


def test_a_stopped_process_stays_stopped():
    with server() as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(process.pid, "State").startswith("T"))
        assert " serve (" in heapmon("threads", process.pid).stdout
        wait_until(lambda: status_field(process.pid, "State").startswith("T"))
        process.send_signal(signal.SIGCONT)
        ask(process, "allocate")


@pytest.mark.parametrize("flags, arguments", [(["-static"], []), ([], ["without_main"])], ids=str)
def test_a_static_program_and_one_whose_first_thread_has_ended(flags, arguments):
    with server(*arguments, flags=flags) as process:
        wait_until(lambda: not arguments or status_field(process.pid, "State").startswith("Z"))
        text = heapmon("threads", process.pid).stdout
        assert text.startswith("thread ") and "\nthread " not in text and " serve (" in text
        end(process)


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_the_api_lists_each_thread_and_wakes_none(tmp_path, build):
    with running([zoo(*build)], tmp_path, preloaded(collect=0, log="off")) as process:
        before = state_and_wakings(process.pid)
        assert_zoo_from_inside(process, process.pid, "function")
        ask(process, "collect")
        assert_zoo_from_inside(process, process.pid)
        assert state_and_wakings(process.pid) == before


def test_the_api_over_and_over_fails_no_call_of_the_program(tmp_path):
    with running([zoo()], tmp_path, preloaded(log="off")) as process:
        for _ in range(30):
            assert_zoo_from_inside(process, process.pid)


def test_the_api_races_with_itself_threads_fork_and_setuid(tmp_path):
    assert profile([compile_program("threads_storm.c")], tmp_path, log="error").stderr == ""


def test_the_api_under_gdb(tmp_path):
    with started(["gdb", "-q", "-nx", "-batch", "-return-child-result", "-ex", "set startup-with-shell off", "-ex",
                  f"set environment LD_PRELOAD {LIBRARY}", "-ex", "set print thread-events off", "-ex", "run",
                  zoo("gcc", "-O0")], tmp_path) as debugger:
        assert "ok\n" in debugger.stdout
        pid = only_child(debugger.pid)
        wait_until_settled(pid)
        for _ in range(2):
            assert_zoo_from_inside(debugger, pid)
        debugger.stdin.close()
        assert "signal" not in debugger.stdout.read() and debugger.wait(TIMEOUT) == 0


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_the_api_in_a_process_that_changed_its_user(build):
    """The kernel then hides where threads are blocked, so their stacks are searched."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program, library, _ = (shutil.copy(path, folder) for path in (zoo(*build), LIBRARY, COMMAND))
        with target([program, "user"], folder, preloaded({"LD_PRELOAD": library}, log="off")) as process:
            wait_until(lambda: all(status_field(task.name, "State")[0] == "S"
                                   for name, task in tasks(process.pid).items() if name not in BUSY))
            before = wakings(process.pid)
            for _ in range(2):
                assert_zoo_from_inside(process, process.pid)
            assert wakings(process.pid) == before
            end(process)


@pytest.mark.parametrize("mode", ["dumpable", "undumpable"])
def test_the_api_disturbs_no_kind_of_call(mode):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program, library, _ = (shutil.copy(path, folder)
                               for path in (compile_program("threads_calls.cpp"), LIBRARY, COMMAND))
        assert profile([program, mode], folder, {"LD_PRELOAD": library}, log="error").stderr == ""


def test_the_api_lists_a_thread_that_cannot_answer(tmp_path):
    with running([zoo(), "mute"], tmp_path, preloaded(log="off")) as process:
        threads = from_inside(process, "hasty")
        assert (threads["mute"]["state"], threads["mute"]["frames"]) == ("no_answer", [])
        assert threads["poller"]["state"] == "whole"


def test_the_api_shows_a_thread_in_an_uninterruptible_wait(tmp_path):
    with running([zoo(), "stuck"], tmp_path, preloaded(log="off")) as process:
        assert [frame["function"] for frame in own_frames(from_inside(process)["stuck"])] == ["stuck"]


def test_the_api_without_the_library_and_after_close(tmp_path):
    with running([zoo()]) as process:
        assert from_inside(process) == errno.ENOSYS
    with running([zoo()], tmp_path, preloaded(log="off")) as process:
        ask(process, "close")
        assert from_inside(process) == errno.ESHUTDOWN
