"""`heapmon attach`: what it reports, and for which processes."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from attaching import UNSHARE, ask, attached, end, only_child, outward_state, server, target, wait_until_asleep
from harness import (COMMAND, PROCESSOR, TIMEOUT, compile_program, environment, free_port, heapmon, is_listening,
                     only_row, preloaded, read_csv, report_json, run, started, wait_until)


def assert_one_request(done):
    row = only_row(done.sites, function="on_request")
    assert (row["allocations"], row["total_bytes"], row["live_bytes"]) == (1000, 100_000, 100)
    assert row["file"].endswith("attach_server.c")


@pytest.mark.parametrize("flags", [(), ("-fno-plt", "-Wl,-z,relro,-z,now"), ("-no-pie", "-fno-pic"), ("-O0",)], ids=str)
def test_counts_exactly_what_happens_in_the_window(tmp_path, flags):
    with server(flags=flags) as process:
        ask(process, "allocate")
        with attached(process.pid, tmp_path) as command:
            ask(process, "allocate", "older", "copy", "thread", "fork", f"plugin {compile_program('attach_plugin.c')}")
        ask(process, "allocate", "thread", "fork")
        end(process)
    done = command.done
    assert_one_request(done)
    assert only_row(done.sites, function="resize_older")["live_bytes"] == 5000
    assert only_row(done.sites, function="obey", total_bytes=26)["allocations"] == 1
    assert only_row(done.sites, function="in_thread")["allocations"] == 7
    assert only_row(done.sites, function="in_plugin")["total_bytes"] == 2500
    assert not {"before_attach", "in_child"} & {row["function"] for row in done.sites}
    assert done.profile.name == f"heapmon.attach_server.{process.pid}.heapmon" and len(done.profiles) == 1
    assert done.report()["summary"]["ending"] == "detached"
    assert "covers only the window" in done.stderr

    stack = only_row(done.stacks, site=only_row(done.sites, function="on_request")["site"])["stack"]
    functions = [frame.split(" ")[0] for frame in stack.split(";")]
    assert functions[0] in ("_start", "??") and "attach_server" in stack.split(";")[0]  # It has no size in glibc 2.17.
    assert functions[-5:] == ["main", "serve", "obey", "keep_one_of", "on_request"]


@pytest.mark.parametrize("flags", [(), ("-fno-plt", "-Wl,-z,relro,-z,now")], ids=str)
@pytest.mark.parametrize("is_loaded_before", [False, True])
def test_new_and_delete_in_a_plugin(tmp_path, flags, is_loaded_before):
    request = f"plugin {compile_program('attach_objects.cpp', *flags)}"
    with server() as process:
        ask(process, *[request] * is_loaded_before)
        for number in range(2):
            with attached(process.pid, tmp_path / str(number)) as command:
                ask(process, request)
            rows = [row for row in command.done.sites if row["function"] == "with_new"]
            assert sorted((row["allocations"], row["total_bytes"], row["live_bytes"]) for row in rows) == [
                (50, 6400, 0), (50, 25_000, 0)]
        end(process)


def test_a_child_that_was_forked_in_a_window(tmp_path):
    with server() as process:
        with attached(process.pid, tmp_path / "parent") as parent:
            ask(process, "allocate", "hand over", "allocate")
            with attached(only_child(process.pid), tmp_path / "child") as child:
                ask(process, "allocate")
        ask(process, "allocate")
        end(process)
    assert_one_request(parent.done)
    assert_one_request(child.done)


def test_a_process_that_enters_a_user_namespace_and_then_a_sandbox(tmp_path):
    """The first needs heapmon's thread out of the way, and the second ends the window."""
    with server() as process, attached(process.pid, tmp_path) as command:
        ask(process, "unshare", "allocate", "seccomp", "allocate")
        command.wait(TIMEOUT)
        end(process)
    assert_one_request(command.done)


def test_a_process_asleep_in_read_is_left_as_it_was(tmp_path):
    with server(stderr=subprocess.PIPE) as process:
        ask(process, "fail to load")
        wait_until_asleep(process.pid)
        before = outward_state(process.pid)
        done = heapmon("attach", process.pid, "--duration", "50ms", "--output", "out/quiet", folder=tmp_path)
        wait_until(lambda: outward_state(process.pid) == before, timeout=10)
        ask(process, "see why")
        end(process)
        assert process.stderr.read() == ""
    assert done.report()["summary"]["allocations"] == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "quiet.csv", "quiet.heapmon", "quiet.stacks.csv"]


def test_each_attach_starts_afresh_with_its_own_settings(tmp_path):
    with server() as process:
        for number, flags in enumerate([[], ["--depth", "2"], ["--unwinder", "verify"], []]):
            with attached(process.pid, tmp_path / str(number), *flags) as command:
                ask(process, "allocate")
            assert_one_request(command.done)
            assert ("(truncated)" in command.done.stacks[0]["stack"]) == ("--depth" in flags)
            assert command.done.report()["statistics"]["unwinder_disagreements"] == 0
        end(process)


def test_report_snapshot_and_top_work_meanwhile(tmp_path):
    with server() as process, attached(process.pid, tmp_path / "window"):
        ask(process, "allocate")
        assert only_row(report_json(process.pid)["rows"], function="on_request")["allocations"] == 1000
        heapmon("snapshot", process.pid, "-o", tmp_path / "now.heapmon")
        assert report_json(tmp_path / "now.heapmon")["summary"]["allocations"] == 1000
        assert "already being profiled" in heapmon("attach", process.pid, folder=tmp_path, status=2).stderr
        assert heapmon("threads", process.pid).stdout.count("thread ") == 1
        with started([COMMAND, "top", process.pid]) as top:
            assert any("on_request" in line for line in top.stdout)


def test_intervals_add_up(tmp_path):
    with server() as process, attached(process.pid, tmp_path, "--interval", "100ms", "--output", "p"):
        intervals = tmp_path / "p.intervals.csv"
        ask(process, "allocate")
        wait_until(lambda: intervals.exists() and "on_request" in intervals.read_text())
        ask(process, "allocate")
    assert sum(row["allocations"] for row in read_csv(intervals)) == 2000


@pytest.mark.parametrize("how, ending", [("exit", "exited"), ("exec", "replaced_by_exec"), ("kill", "cut_short")])
def test_the_window_ends_with_the_process(tmp_path, how, ending):
    with server() as process, attached(process.pid, tmp_path) as command:
        ask(process, "allocate")
        process.kill() if how == "kill" else print(how, file=process.stdin, flush=True)
        command.wait(TIMEOUT)
        if how == "exec":
            ask(process, "ok")
            assert "heapmon" not in Path(f"/proc/{process.pid}/maps").read_text()
        else:
            assert process.wait(TIMEOUT) == (7 if how == "exit" else -signal.SIGKILL)
    assert_one_request(command.done)
    assert command.done.report()["summary"]["ending"] == ending


def test_a_process_whose_first_thread_has_ended(tmp_path):
    with server("without_main") as process, attached(process.pid, tmp_path) as command:
        ask(process, "allocate")
        end(process)  # heapmon's thread must not keep it alive.
    assert_one_request(command.done)


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"])
def test_other_allocators(tmp_path, allocator):
    with server(env=environment({"LD_PRELOAD": allocator})) as process:
        with attached(process.pid, tmp_path) as command:
            ask(process, "allocate", "older", "copy", "thread", "fork")
        ask(process, "allocate")
        end(process)
    assert_one_request(command.done)


def test_a_paused_preloaded_process_needs_no_ptrace(tmp_path):
    (tmp_path / "own").mkdir()
    with server(folder=tmp_path / "own", env=preloaded(collect=0, log="off")) as process:
        for number in range(2):
            ask(process, "allocate")
            no_ptrace = {"LD_PRELOAD": compile_program("attach_saboteur.c"), "STEP": 1}
            with attached(process.pid, tmp_path / str(number), env=no_ptrace) as command:
                ask(process, "allocate")
            assert_one_request(command.done)
            assert "covers only the window" in command.done.stderr
            assert ("cleared for this window" in command.done.stderr) == (number == 1)
        ask(process, "allocate")
        assert only_row(report_json(process.pid)["rows"], function="on_request")["allocations"] == 1000
        end(process)


def test_a_paused_preloaded_process_is_reported_as_the_window_left_it(tmp_path):
    program = [compile_program("attach_busy.c"), "", "alone"]
    with target(program, tmp_path, preloaded(collect=0, log="off")) as process:
        with attached(process.pid, tmp_path / "window") as command:
            for _ in range(2):
                os.write(process.stdin.fileno(), b"x")
                assert process.stdout.readline() == "ok\n"
        end(process)
    assert 32 <= only_row(command.done.sites, function="churn")["live_allocations"]


def test_a_paused_preloaded_process_that_ends_in_the_window(tmp_path):
    with server(folder=tmp_path, env=preloaded(collect=0, log="off")) as process:
        with attached(process.pid, tmp_path / "window") as command:
            ask(process, "allocate")
            end(process)
            command.wait(TIMEOUT)
    assert_one_request(command.done)


@pytest.mark.parametrize("ends", [False, True])
def test_a_container_with_its_own_files_and_pids(tmp_path, ends):
    """It sees neither the library nor the output folder, and another program lies outside at its path."""
    inside, output = tmp_path / "inside", tmp_path / "output"
    inside.mkdir(), output.mkdir()
    shutil.copy("/bin/true", inside / "app")
    script = ('mount -t tmpfs none "$1" && cp "$2" "$1/app" && mount -t tmpfs none "$3" && mount -t tmpfs none "$4" '
              '&& exec "$1/app"')
    with target([*UNSHARE, "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh", inside,
                 compile_program("attach_server.c"), output, COMMAND.parent]) as process:
        pid = only_child(process.pid)
        if not ends:
            heapmon("attach", pid, "--duration", "1ms", "--output", tmp_path / "first")
        with attached(pid, output) as command:
            ask(process, "allocate")
            assert only_row(report_json(pid)["rows"], function="on_request")["allocations"] == 1000
            if ends:
                end(process)
        if not ends:
            libraries = {line.split()[4] for line in open(f"/proc/{pid}/maps") if "libheapmon" in line}
            assert len(libraries) == 1
            end(process)
    assert_one_request(command.done)


def test_a_process_in_an_empty_root(tmp_path):
    (root := tmp_path / "root").mkdir()
    with target([*UNSHARE, compile_program("attach_server.c")]) as process:
        ask(process, f"chroot {root}")
        with attached(process.pid, tmp_path / "output") as command:
            ask(process, "allocate")
        end(process)
    assert_one_request(command.done)
    assert list(root.iterdir()) == []


def test_a_process_that_cannot_open_the_output(tmp_path):
    """As root it becomes another user; otherwise it is left a user namespace's root, with the folder covered."""
    if os.geteuid() == 0:
        command_line, requests = [compile_program("attach_server.c")], ["user"]
    else:
        command_line, requests = [*UNSHARE, "--mount", "sh", "-c", 'mount -t tmpfs none "$1" && exec "$2"', "sh",
                                  tmp_path, compile_program("attach_server.c")], []
    with target(command_line) as process:
        ask(process, *requests)
        with attached(process.pid, tmp_path) as command:
            ask(process, "allocate")
        end(process)
    assert_one_request(command.done)
    assert command.done.profile.stat().st_uid == os.geteuid()


def test_a_process_whose_c_library_was_upgraded(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(f"/lib/{PROCESSOR}-linux-gnu/libc.so.6", folder)
        with server(env=environment({"LD_LIBRARY_PATH": folder})) as process:
            os.unlink(f"{folder}/libc.so.6")
            shutil.copy(f"/lib/{PROCESSOR}-linux-gnu/libm.so.6", f"{folder}/libc.so.6")
            with attached(process.pid, tmp_path) as command:
                ask(process, "allocate")
            end(process)
    assert_one_request(command.done)


def test_redis_under_load_fails_no_request(tmp_path):
    port = free_port()
    client = ["-h", "127.0.0.1", "-p", port]
    with started(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log"],
                 tmp_path) as redis:
        wait_until(lambda: is_listening(port))
        pushed = windows = 0
        while windows < 5:
            with started(["redis-benchmark", *client, "-q", "-c", "8", "-n", "50000", "-d", "200", "-t", "lpush"],
                         stderr=subprocess.STDOUT) as load:
                while load.poll() is None:
                    windows += 1
                    heapmon("attach", redis.pid, "--duration", "100ms", "--output", tmp_path / f"out/{windows}")
                assert load.returncode == 0 and "rror" not in load.stdout.read()
            pushed += 50000
        assert run(["redis-cli", *client, "llen", "mylist"]).stdout == f"{pushed}\n"
        assert "total_error_replies:0" in run(["redis-cli", *client, "info", "stats"]).stdout
        run(["redis-cli", *client, "shutdown", "nosave"])
        assert redis.wait(TIMEOUT) == 0
    report = report_json(tmp_path / "out")
    assert report["summary"]["allocations"] > 1000 and report["summary"]["lost_events"] == 0
    assert "redis" in report["rows"][0]["module"]
