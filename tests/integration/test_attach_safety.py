"""`heapmon attach` leaves a process unharmed, whatever it is doing and whatever becomes of the command."""
import contextlib
import itertools
import os
import signal
import subprocess
from pathlib import Path

import pytest

from attaching import (NOBODY, UNSHARE, ask, attached, end, outward_state, sabotage, server, status_field, target,
                       wait_until_asleep)
from harness import (COMMAND, PROCESSOR, TIMEOUT, compile_program, heapmon, only_row, preloaded, read_csv, report_json,
                     run, started, wait_until)

WAITS = ["pause", "nanosleep", "poll", "select", "epoll_wait", "epoll_pwait", "sem_wait", "recv", "sigtimedwait",
         "sigsuspend"]


def attach_briefly(pid, folder, env=None, status=0):
    return heapmon("attach", pid, "--duration", "1ms", "--timeout", "1m", folder=folder, env=env, status=status)


def obstacle(*arguments, flags=()):
    return target([compile_program("attach_obstacles.c", *flags), *arguments])


def refusal(pid, folder):
    done = heapmon("attach", pid, "--duration", "1ms", "--timeout", "300ms", folder=folder, status=2)
    assert list(folder.iterdir()) == [] and done.stderr.count("\n") == 1
    return done.stderr


def each_step(pid, folder, **variables):
    """Attaches again and again, sabotaging a later step each time, until there is none."""
    for step in itertools.count(1):
        done = attach_briefly(pid, folder, sabotage(step, **variables), status=None)
        if "sabotaged" not in done.stderr:
            assert step > 30
            return
        yield done


@pytest.mark.parametrize("threads, rounds", [(True, 200), (False, 30)])
def test_attaching_over_and_over_to_a_busy_program(tmp_path, threads, rounds):
    command_line = [compile_program("attach_busy.c"), compile_program("attach_plugin.c"), *([] if threads else ["1"])]
    with target(command_line, preexec_fn=lambda: os.nice(5)) as process:
        mappings = []
        for number in range(rounds):
            with attached(process.pid, tmp_path / str(number), "--timeout", "1m") as command:
                process.stdin.write("x")
                process.stdin.flush()
                assert process.stdout.readline() == "ok\n"
            sites = command.done.sites
            row = only_row(sites, function="on_request")
            assert (row["allocations"], row["total_bytes"], row["live_allocations"]) == (1000, 100_000, 1)
            live = {name: sum(row["live_allocations"] for row in sites if row["function"] == name)
                    for name in ("churn", "in_plugin", "in_child")}
            assert live["churn"] <= 64 + 4 and live["in_plugin"] <= 1 and live["in_child"] == 0
            assert len(command.done.profiles) == 1
            mappings.append(Path(f"/proc/{process.pid}/maps").read_text().count("\n"))
        assert mappings[-1] < mappings[10] + 40
        end(process)


def test_of_commands_that_attach_at_once_only_one_records(tmp_path):
    with server() as process:
        for number in range(5):
            with contextlib.ExitStack() as stack:
                arguments = [COMMAND, "attach", process.pid, "--output", tmp_path / f"{number}/"]
                rivals = [stack.enter_context(started(arguments, stderr=subprocess.PIPE)) for _ in range(3)]
                [winner] = [rival for rival in rivals if "attached to" in rival.stderr.readline()]
                assert [rival.wait(TIMEOUT) for rival in rivals if rival is not winner] == [2, 2]
                ask(process, "allocate")
                winner.send_signal(signal.SIGTERM)
                assert "1,000 allocations" in winner.stderr.read() and winner.wait(TIMEOUT) == 0
        end(process)


def test_a_process_that_calls_exec_over_and_over(tmp_path):
    with obstacle("exec") as process:
        for _ in range(40):
            done = attach_briefly(process.pid, tmp_path, status=None)
            assert done.status == 0 or "called exec" in done.stderr, done.stderr
        assert process.poll() is None


def test_ctrl_c_while_looking_for_a_safe_point(tmp_path):
    with obstacle("handler") as process:
        done = attach_briefly(process.pid, tmp_path, sabotage(10, SIGNAL=int(signal.SIGINT)), status=2)
        assert "interrupted before" in done.stderr and list(tmp_path.iterdir()) == []
        end(process)


def test_a_process_that_is_stopped_in_the_window_detaches_when_it_goes_on(tmp_path):
    with server() as process:
        before = outward_state(process.pid)
        with attached(process.pid, tmp_path, "--timeout", "1s") as command:
            ask(process, "allocate")
            process.send_signal(signal.SIGSTOP)
            wait_until(lambda: all(status_field(task, "State").startswith("T")
                                   for task in os.listdir(f"/proc/{process.pid}/task")))
        assert "as soon as it does" in command.done.stderr
        assert only_row(command.done.sites, function="on_request")["allocations"] == 1000
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: outward_state(process.pid) == before)
        end(process)


@pytest.mark.parametrize("call", WAITS)
def test_a_blocked_call_resumes(tmp_path, call):
    with target([compile_program("attach_waits.c"), call]) as process:
        for _ in range(2):
            wait_until_asleep(process.pid)
            attach_briefly(process.pid, tmp_path)
        wait_until_asleep(process.pid)
        # The kernel goes on with the time that is left, by restart_syscall. Elsewhere poll is made with ppoll.
        if call == "nanosleep" or (call, PROCESSOR) == ("poll", "x86_64"):
            number = {"x86_64": "219 ", "aarch64": "128 "}[PROCESSOR]
            assert Path(f"/proc/{process.pid}/syscall").read_text().startswith(number)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("call", ["pause", "epoll_wait", "sigsuspend"])
def test_a_signal_at_any_step_ends_the_blocked_call(tmp_path, call):
    for step in itertools.count(1, 5):
        with target([compile_program("attach_waits.c"), call]) as process:
            wait_until_asleep(process.pid)
            done = attach_briefly(process.pid, tmp_path, sabotage(step, VICTIM=process.pid, SIGNAL=int(signal.SIGUSR1)),
                                  status=None)
            if "sabotaged" not in done.stderr:
                break
            assert process.wait(TIMEOUT) == 0
    assert step > 30


def test_registers_errno_mask_and_signals_are_kept(tmp_path):
    with target([compile_program("attach_registers.c")], preexec_fn=lambda: os.nice(5)) as process:
        signals = len(list(each_step(process.pid, tmp_path, VICTIM=process.pid, SIGNAL=int(signal.SIGRTMIN))))
        wait_until(lambda: int(status_field(process.pid, "ShdPnd"), 16) == 0)
        process.terminate()
        assert process.stdout.read() == f"{signals}\n" and process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("program, last_signal", [(["attach_registers.c"], signal.SIGTERM),
                                                  (["attach_waits.c", "nanosleep"], signal.SIGUSR1)], ids=str)
def test_killing_the_command_at_any_step_leaves_the_process_running(tmp_path, program, last_signal):
    with target([compile_program(program[0]), *program[1:]], preexec_fn=lambda: os.nice(5)) as process:
        before = outward_state(process.pid)
        for done in each_step(process.pid, tmp_path):
            assert done.status == -signal.SIGKILL and process.poll() is None
            wait_until(lambda: status_field(process.pid, "SigBlk") == before["SigBlk"])
            wait_until(lambda: not outward_state(process.pid)["shared"])
        wait_until(lambda: outward_state(process.pid) == before)
        process.send_signal(last_signal)
        assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("is_preloaded", [False, True])
def test_a_killed_command_still_detaches_and_reports(tmp_path, is_preloaded):
    with server(folder=tmp_path, env=preloaded(collect=0, log="off") if is_preloaded else None) as process:
        for name in ("killed", "next"):
            with attached(process.pid, tmp_path, "--output", name) as command:
                ask(process, "allocate")
                if name == "killed":
                    os.killpg(command.pid, signal.SIGKILL)
            ask(process, "allocate")
            assert only_row(read_csv(tmp_path / f"{name}.csv"), function="on_request")["allocations"] == 1000
            assert report_json(tmp_path / f"{name}.heapmon")["summary"]["ending"] == "detached"
        end(process)


def test_a_stack_with_no_room_to_spare(tmp_path):
    with obstacle("tiny_stack") as process:
        attach_briefly(process.pid, tmp_path)
        end(process)


def test_a_program_that_never_leaves_memset(tmp_path):
    with obstacle("memset") as process:
        attach_briefly(process.pid, tmp_path)
        assert process.poll() is None


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_long_write_is_cut_short_only_on_request(tmp_path, is_allowed):
    with obstacle("write") as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().startswith("1 "))
        assert " main (" in heapmon("threads", process.pid).stdout
        assert "--allow-short-transfer" in refusal(process.pid, tmp_path)
        if is_allowed:
            heapmon("attach", process.pid, "-d", "1ms", "--allow-short-transfer", folder=tmp_path)
        process.stdout.read()
        assert process.wait(TIMEOUT) == is_allowed


def test_a_harmless_seccomp_filter_is_no_obstacle(tmp_path):
    with obstacle("seccomp_harmless") as process:
        can_read_filters = os.geteuid() == 0 and status_field(os.getpid(), "Seccomp") == "0"
        flags = [] if can_read_filters else ["--ignore-seccomp"]
        heapmon("attach", process.pid, "-d", "1ms", *flags, folder=tmp_path)
        end(process)


@pytest.mark.parametrize("mode, flags, cause, cure", [
    ("loader", (), "no safe point", "--timeout"),
    ("other_in_loader", (), "another thread keeps the loader's", "--timeout"),
    ("allocator", (), "inside the allocator", "heapmon threads"),
    ("handler", (), "in a signal handler", "heapmon threads"),
    ("seccomp_fatal", (), "seccomp", "--ignore-seccomp"),
    ("no_descriptors", (), "Too many open files", "prlimit"),
    ("", ("-static",), "statically linked", "link it dynamically"),
    ("", ("-static-pie",), "statically linked", "link it dynamically"),
    ("", ("-fsanitize=address",), "sanitizer", "without"),
], ids=str)
def test_a_refusal_names_cause_and_cure(tmp_path, mode, flags, cause, cure):
    with obstacle(mode, flags=flags) as process:
        message = refusal(process.pid, tmp_path)
        assert cause in message and cure in message
        end(process)


def test_a_process_that_cannot_start_a_thread(tmp_path):
    with obstacle("no_threads") as process:
        done = heapmon("attach", process.pid, "--ignore-seccomp", folder=tmp_path, status=2)
        assert "cannot start a thread" in done.stderr and "prlimit" in done.stderr
        end(process)


def test_a_program_on_musl_is_refused(tmp_path):
    with target([compile_program("attach_waits.c", compiler="musl-gcc"), "pause"]) as process:
        message = refusal(process.pid, tmp_path)
        assert "does not run on glibc" in message and "musl" in message
        process.send_signal(signal.SIGUSR1)
        assert process.wait(TIMEOUT) == 0


def test_a_traced_process_is_refused(tmp_path):
    with started(["gdb", "-q", "-nx", "-batch", "-ex", "run", compile_program("attach_server.c")]) as debugger:
        assert "ok\n" in debugger.stdout
        pid = int(Path(f"/proc/{debugger.pid}/task/{debugger.pid}/children").read_text())
        message = refusal(pid, tmp_path)
        assert f"already traced by gdb[{debugger.pid}]" in message and "detach" in message
        ask(debugger, "allocate")
        end(debugger)


def test_a_stopped_process_is_refused_and_stays_stopped(tmp_path):
    with server() as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(process.pid, "State").startswith("T"))
        assert f"kill -CONT {process.pid}" in refusal(process.pid, tmp_path)
        wait_until(lambda: status_field(process.pid, "State").startswith("T"))
        process.send_signal(signal.SIGCONT)
        ask(process, "allocate")


def test_no_permission(tmp_path):
    """The process makes itself undumpable, which keeps out all but root; and root runs the command as nobody."""
    with obstacle("undumpable") as process, open(COMMAND, "rb") as command:
        user = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
        for verb in ("attach", "threads"):
            done = run([f"/proc/self/fd/{command.fileno()}", verb, process.pid], "/", status=2,
                       pass_fds=[command.fileno()], **user)
            assert "permission" in done.stderr and "sudo" in done.stderr
        end(process)


def test_yama_is_named_as_the_cause():
    """The command sees a made-up setting, and is kept out by the process itself."""
    is_root = os.geteuid() == 0
    script = ('mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama && '
              f'echo {1 if is_root else 3} > /proc/sys/kernel/yama/ptrace_scope && exec "$@"')
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if is_root else []
    with server() as process, open(COMMAND, "rb") as command:
        ask(process, *["user"] * is_root)
        done = run([*UNSHARE, "--mount", "sh", "-c", script, "sh", *as_nobody, f"/proc/self/fd/{command.fileno()}",
                    "attach", process.pid], "/", status=2, pass_fds=[command.fileno()])
        assert "Yama" in done.stderr and ("ptrace_scope=0" if is_root else "heapmon run") in done.stderr


def test_bad_usage(tmp_path):
    with subprocess.Popen(["true"]) as zombie:
        wait_until(lambda: status_field(zombie.pid, "State").startswith("Z"))
        assert "already ended" in refusal(zombie.pid, tmp_path)
    assert "no process 99999999" in refusal(99999999, tmp_path)
    assert "not a process id" in refusal("shop", tmp_path)
    with server() as process:
        assert "cannot write" in heapmon("attach", process.pid, "--output", "/proc/none/x", status=2).stderr
        assert "--duration" in heapmon("attach", process.pid, "--duration", "soon", status=2).stderr
        own_path = os.readlink(f"/proc/{process.pid}/exe")  # It lies in the checkout, which may be named heapmon.
        assert "heapmon" not in Path(f"/proc/{process.pid}/maps").read_text().replace(own_path, "")
