"""Under a bare preload the reports follow any ending, and the program cannot tell that it is watched."""
import os
import pty
import select
import shutil
import signal
import socket
from pathlib import Path

import pytest

from attaching import UNSHARE
from harness import (COMMAND, LIBRARY, TIMEOUT, environment, preloaded, profile, read_csv, report_json, run, started,
                     wait_until)
from watching import adopt_watchers  # noqa: F401
from watching import (CACHE, MORE, awaited, connection_to, go_on, has_left, is_finished, live_bytes, running, watched,
                      watcher_in, watchers_in)


def block_sigchld():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])


@pytest.mark.parametrize("ending, status, words", [
    (signal.SIGINT, -signal.SIGINT, "SIGINT"), (signal.SIGTERM, -signal.SIGTERM, "SIGTERM"),
    (signal.SIGKILL, -signal.SIGKILL, "SIGKILL"), ("crash", -signal.SIGSEGV, "SIGSEGV"), ("raw-exit", 3, "exited 3")])
def test_the_reports_follow_any_ending(ending, status, words, tmp_path):
    with running(watched("ready", ending), tmp_path) as process:
        watcher = watcher_in(tmp_path)
        os.killpg(process.pid, ending) if isinstance(ending, int) else process.stdin.close()
        # Before Linux 6.15 the status can be read only while the process is a zombie.
        wait_until(lambda: has_left(watcher))
        assert process.wait(TIMEOUT) == status
        assert live_bytes(tmp_path / "p.heapmon", "site_cache") == CACHE
        assert process.said().count("heapmon: ") == 1 and words in process.said() and "site_cache" in process.said()


def test_a_tree_has_one_watcher_and_small_children_leave_nothing(tmp_path):
    script = 'for i in 1 2 3; do sh -c "kill -9 \\$\\$"; done; "$0" ready kill; read line; exit 0'
    with running(["sh", "-c", script, *watched()], tmp_path, threshold=None, output=None) as process:
        watcher = watcher_in(tmp_path)
        print(file=process.stdin, end="x", flush=True)
        child = awaited(tmp_path / f"heapmon.watched.{process.ready_pid}.heapmon")
        assert watcher_in(tmp_path) == watcher
        go_on(process)
        assert is_finished(tmp_path / f"heapmon.sh.{process.pid}.heapmon")
    wait_until(lambda: has_left(watcher))
    assert live_bytes(child, "site_cache") == CACHE and len(list(tmp_path.glob("*.heapmon"))) == 2


def test_a_daemon_that_comes_after_the_watcher_has_left_gets_another(tmp_path):
    profile(watched("orphan", "more", "kill"), tmp_path, output="p")
    daemon = wait_until(lambda: next(tmp_path.glob("p.*.heapmon"), None))
    assert live_bytes(awaited(daemon), "site_more") == MORE


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_what_the_program_closes_is_closed(kind, tmp_path):
    pair = {"pipe": os.pipe, "socket": lambda: [end.detach() for end in socket.socketpair()], "terminal": pty.openpty}
    ours, theirs = pair[kind]()
    inherited = {"stderr": theirs, "pass_fds": [theirs]}
    with running(watched("ready", "close", "wait"), tmp_path, popen=inherited) as process:
        os.close(theirs)
        watcher_in(tmp_path)
        print(file=process.stdin, flush=True)
        hang_up = select.poll()
        hang_up.register(ours, select.POLLHUP)
        assert process.stdout.read() == "" and hang_up.poll(TIMEOUT * 1000) and process.poll() is None
    os.close(ours)
    assert live_bytes(awaited(tmp_path / "p.heapmon"), "site_cache") == CACHE


def test_the_summary_reaches_the_terminal_after_ctrl_c(tmp_path):
    ours, theirs = pty.openpty()
    with running(watched("ready"), tmp_path, popen={"stderr": theirs}) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert select.select([ours], [], [], TIMEOUT)[0]
        shown = b""
        while b"site_cache" not in shown and select.select([ours], [], [], TIMEOUT)[0]:
            shown += os.read(ours, 4096)
        assert b"site_cache" in shown
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("role", ["subreaper", "first of a namespace"])
def test_a_program_that_adopts_orphans_sees_no_child(role, tmp_path):
    is_first = role != "subreaper"
    steps = ["childless", *([] if is_first else ["adopts"]), "worker", "more", "kill"]
    before = [*UNSHARE, "--pid", "--fork", "--mount-proc"] if is_first else watched("adopt", "exec")
    command = [*before, "env", f"LD_PRELOAD={LIBRARY}", *watched("childless", "exec", *watched("ready", *steps))]
    with started(command, tmp_path, environment(output="p"), preexec_fn=block_sigchld) as process:
        assert process.stdout.readline()
        watcher_in(tmp_path)
        go_on(process)


def test_a_watcher_that_is_killed_is_not_missed_by_the_first_of_a_namespace(tmp_path):
    command = [*UNSHARE, "--pid", "--fork", "--mount-proc", "env", f"LD_PRELOAD={LIBRARY}",
               *watched("exec", *watched("ready", "more", "childless"))]
    with started(command, tmp_path, environment(output="p"), preexec_fn=block_sigchld) as process:
        assert process.stdout.readline() == "1\n"
        watcher = watcher_in(tmp_path)
        os.kill(watcher, signal.SIGKILL)
        wait_until(lambda: has_left(watcher))
        go_on(process)
    assert live_bytes(tmp_path / "p.2.heapmon", "site_more") == MORE


def test_a_run_of_its_own_leaves_no_orphan_to_a_profiled_first_process(tmp_path):
    command = [*UNSHARE, "--pid", "--fork", "--mount-proc", "env", f"LD_PRELOAD={LIBRARY}",
               *watched("worker", "exec", "env", "HEAPMON_SESSION=", "HEAPMON_OUTPUT=inner/", *watched("ready"))]
    with started(command, tmp_path, environment(threshold="1G")) as process:
        assert process.stdout.readline() and not watchers_in(tmp_path / "inner")
        go_on(process)


@pytest.mark.root
@pytest.mark.parametrize("steps", [("filter",), ("nobody", "exec", "/sbin/ldconfig", "-V")], ids=["filter", "exec"])
def test_a_process_that_relied_on_a_killed_watcher_says_what_to_run(steps, tmp_path):
    with running(watched("ready", *steps), tmp_path) as process:
        watcher = watcher_in(tmp_path)
        os.kill(watcher, signal.SIGKILL)
        wait_until(lambda: has_left(watcher))
        go_on(process)
        assert f"heapmon report {tmp_path}/p.heapmon" in process.said()


def test_the_first_child_of_a_new_pid_namespace_is_the_programs(tmp_path):
    command = [*UNSHARE, "--pid", "env", f"LD_PRELOAD={LIBRARY}", *watched("worker", "ready")]
    assert run(command, tmp_path).stdout == "1\n"


def test_without_a_watcher_there_is_only_the_report_at_exit(tmp_path):
    with running(watched("ready"), tmp_path, watch=0) as process:
        assert not watchers_in(tmp_path)
        go_on(process)
    assert live_bytes(tmp_path / "p.heapmon", "site_cache") == CACHE
    profile(watched("kill"), tmp_path, status=-signal.SIGKILL, watch=0, output="killed")
    assert report_json(tmp_path / "killed.heapmon")["summary"]["ending"] == "cut_short"
    assert not (tmp_path / "killed.csv").exists()


@pytest.mark.root
@pytest.mark.parametrize("steps", [("jail", "more"), ("worker", "jail", "more"), ("filter", "more")], ids="-".join)
def test_a_process_that_cannot_start_the_command_has_its_files_at_exit(steps, tmp_path):
    (tmp_path / "jail").mkdir()
    done = profile(watched(*steps), tmp_path, output="p")
    assert live_bytes(min(done.profiles), "site_more") == MORE
    assert "site_cache" in done.stderr and "heapmon report" not in done.stderr and not any(tmp_path.glob("jail/*"))


def test_the_intervals_go_on_under_a_seccomp_filter(tmp_path):
    with running(watched("filter", "more", "ready"), tmp_path, interval="50ms") as process:
        intervals = tmp_path / "p.intervals.csv"
        wait_until(lambda: intervals.exists() and intervals.read_text().count("site_more") > 1)
        go_on(process)
    assert sum(row["total_bytes"] for row in read_csv(intervals) if row["function"] == "site_more") == MORE


def test_under_qemu_user(tmp_path):
    done = run(["qemu-x86_64", "-E", f"LD_PRELOAD={LIBRARY}", "-E", "HEAPMON_OUTPUT=p", *watched("childless")],
               tmp_path, preexec_fn=block_sigchld)
    assert live_bytes(done.profile, "site_cache") == CACHE and "exited 0" in done.stderr


def test_a_binary_that_is_replaced_before_a_kill_keeps_its_names(tmp_path):
    program = shutil.copy(*watched(), tmp_path)
    with running([program, "ready", "more", "kill"], tmp_path) as process:
        watcher_in(tmp_path)
        os.remove(program)
        go_on(process, -signal.SIGKILL)
    assert live_bytes(awaited(tmp_path / "p.heapmon"), "site_more") == MORE


def test_the_watcher_is_small_and_outlasts_nonsense(tmp_path):
    with running(watched("ready", "kill"), tmp_path, interval="50ms") as process:
        watcher = watcher_in(tmp_path)
        for message in b"x", bytes(9000), bytes(100_000):
            with connection_to(watcher) as connection:
                connection.send(message)
                assert connection.recv(4) == b""
        os.kill(watcher, signal.SIGTERM)
        status = dict(line.split(":", 1) for line in Path(f"/proc/{watcher}/status").read_text().splitlines())
        assert int(status["VmHWM"].split()[0]) < 12 << 10 and os.readlink(f"/proc/{watcher}/cwd") == "/"
        go_on(process, -signal.SIGKILL)
    assert live_bytes(awaited(tmp_path / "p.heapmon"), "site_cache") == CACHE


@pytest.mark.parametrize("how", ["preload", "run"])
def test_an_unwritable_working_folder(how, tmp_path):
    for name in "closed", "temporary":
        (tmp_path / name).mkdir()
    start = [COMMAND, "run", "--"] if how == "run" else ["env", f"LD_PRELOAD={LIBRARY}"]
    script = 'mount -t tmpfs -o ro tmpfs closed && cd closed && exec "$@"'
    done = run([*UNSHARE, "--mount", "sh", "-c", script, "sh", *start, *watched("worker", "more")], tmp_path,
               environment({"TMPDIR": tmp_path / "temporary"}))
    (folder,) = tmp_path.glob("temporary/*")
    assert folder.stat().st_mode & 0o777 == 0o700 and done.stderr.count(f"go to {folder} ") == 1
    assert "site_cache" in done.stderr and "no profile" not in done.stderr
    assert report_json(folder)["summary"]["live_bytes"] == CACHE + MORE and len(list(folder.glob("*.stacks.csv"))) == 2


def test_a_folder_that_was_asked_for_has_no_stand_in(tmp_path):
    done = run(watched(), tmp_path, preloaded({"TMPDIR": tmp_path}, output="/proc/absent/p"))
    assert "cannot write /proc/absent/p" in done.stderr and not any(tmp_path.iterdir())
