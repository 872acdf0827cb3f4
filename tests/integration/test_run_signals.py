"""`heapmon run` stands in for its program: signals, endings, descriptors and the terminal."""
import contextlib
import ctypes
import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from harness import (COMMAND, TIMEOUT, environment, heapmon, only_row, read_csv, report_json, run, started,
                     wait_until)
from obedient import ALLOCATE, LARGE, obedient, order, read_pid, state_of, under_run

ENDING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGPIPE]


def assert_reported(folder, pid):
    rows = read_csv(folder / f"heapmon.obedient.{pid}.csv")
    assert only_row(rows, function="ordered_site")["live_bytes"] == LARGE


def signals_caught(process):
    """Whatever was passed on has arrived once a later, higher signal has come the same way."""
    ctypes.CDLL(None).sigqueue(process.pid, signal.SIGRTMIN, ctypes.c_void_p(77))
    lines = []
    wait_until(lambda: lines.extend(order(process, "pid")) or "caught 77" in lines)
    return (lines + order(process, "pid")).count("caught")


@pytest.mark.parametrize("fatal", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM])
def test_it_reports_and_dies_of_the_same_signal(tmp_path, fatal):
    done = heapmon("run", obedient(), ALLOCATE, f"raise={fatal.value}", folder=tmp_path, status=-fatal)
    assert only_row(done.sites, function="ordered_site")["live_bytes"] == LARGE
    assert done.profile.read_bytes().startswith(b"HEAPMONC")
    assert done.report()["summary"]["ending"] == "killed"
    assert fatal.name in done.stderr.splitlines()[0]


@pytest.mark.parametrize("sent", ENDING_SIGNALS)
def test_a_signal_to_the_command_ends_the_program(tmp_path, sent):
    with under_run(tmp_path, ALLOCATE) as (process, pid):
        process.send_signal(sent)
        assert process.wait(TIMEOUT) == -sent
    assert_reported(tmp_path, pid)


@pytest.mark.parametrize("own_group", [[], ["own-group"]])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(tmp_path, send, own_group):
    catches = [f"catch={int(caught)}" for caught in (signal.SIGTERM, signal.SIGRTMIN)]
    with under_run(tmp_path, *catches, *own_group) as (process, _):
        for _ in range(20):
            send(process.pid, signal.SIGTERM)
            assert signals_caught(process) == 1
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0


def test_its_companions_do_not_answer_to_its_name(tmp_path):
    with under_run(tmp_path) as (process, _):
        def command_lines():
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            return [Path(f"/proc/{child}/cmdline").read_text().strip("\0") for child in children[1:]]

        wait_until(lambda: command_lines() == ["run-guardian", "run-witness"])


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_killing_the_command_kills_the_program_and_still_reports(tmp_path, send):
    with under_run(tmp_path, ALLOCATE) as (process, pid):
        order(process, "pid")
        send(process.pid, signal.SIGKILL)
        assert "SIGKILL" in process.stderr.read()
        assert state_of(pid) == "Z"
    assert_reported(tmp_path, pid)


def test_children_that_die_with_the_program_are_reported(tmp_path):
    script = f"for i in 1 2 3; do {obedient()} {ALLOCATE} pid sleep & done; wait"
    with started([COMMAND, "run", "sh", "-c", script], tmp_path) as process:
        children = [read_pid(process) for _ in range(3)]
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait(TIMEOUT) == -signal.SIGTERM
    for pid in children:
        assert_reported(tmp_path, pid)
        ending = report_json(tmp_path / f"heapmon.obedient.{pid}.heapmon")["summary"]["ending"]
        assert ending in ("killed", "cut_short")  # Only the watcher may know the signal, and it may come second.


def test_stopping_the_program_alone_does_not_stop_the_command(tmp_path):
    with under_run(tmp_path, f"catch={int(signal.SIGRTMIN)}") as (process, pid):
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: state_of(pid) == "T")
        os.kill(pid, signal.SIGCONT)
        assert signals_caught(process) == 0


def test_a_stopped_group_is_woken_through_the_command(tmp_path):
    with under_run(tmp_path, ALLOCATE) as (process, pid):
        os.killpg(process.pid, signal.SIGSTOP)
        wait_until(lambda: state_of(pid) == state_of(process.pid) == "T")
        process.send_signal(signal.SIGTERM)
        process.send_signal(signal.SIGCONT)
        assert process.wait(TIMEOUT) == -signal.SIGTERM


def test_the_program_inherits_the_mask_and_the_ignored_signals(tmp_path):
    def arrange():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        for ignored in signal.SIGCHLD, signal.SIGHUP:
            signal.signal(ignored, signal.SIG_IGN)

    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    plain, profiled = (run([*prefix, *command], tmp_path, preexec_fn=arrange) for prefix in ([], [COMMAND, "run"]))
    assert profiled.stdout == plain.stdout


def test_descriptors_are_passed_on_and_not_held_open(tmp_path):
    reader, writer = os.pipe()
    script = f"echo through >&{writer}; exec {writer}>&-; exec {obedient()} close"
    with started([COMMAND, "run", "bash", "-c", script], tmp_path, pass_fds=[writer]) as process, open(reader) as pipe:
        os.close(writer)
        assert pipe.read() == "through\n"
        assert process.stdout.read() == ""
        assert process.poll() is None


def test_it_works_with_no_standard_descriptors(tmp_path):
    done = run(["sh", "-c", f"exec {COMMAND} run {obedient()} {ALLOCATE} raise=9 <&- >&- 2>&-"], tmp_path, status=-9)
    assert only_row(done.sites, function="ordered_site")["live_bytes"] == LARGE


class Terminal:
    def __init__(self, master):
        self.master, self.unread, self.shown = master, "", ""

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], TIMEOUT)[0], f"no {pattern} in {self.unread!r}"
            text = os.read(self.master, 4096).decode(errors="replace")
            self.unread += text
            self.shown += text
        self.unread = self.unread[match.end():]
        return match


@contextlib.contextmanager
def on_terminal(command, folder, **variables):
    master, slave = pty.openpty()
    env = environment({"TERM": "xterm", "NO_COLOR": None, "HISTFILE": "", "PS1": "prompt> ", **variables})
    with started(command, folder, env, stdin=slave, stdout=slave, stderr=slave,
                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as process:
        try:
            yield process, Terminal(master)
        finally:
            os.close(master)
            os.close(slave)


def test_ctrl_c_gives_the_report(tmp_path):
    with on_terminal([COMMAND, "run", obedient(), ALLOCATE, "pid"], tmp_path) as (process, terminal):
        pid = int(terminal.expect(r"pid (\d+)\r")[1])
        terminal.type("\x03")
        terminal.expect("SIGINT(.|\n)*ordered_site")
        assert process.wait(TIMEOUT) == -signal.SIGINT
    assert_reported(tmp_path, pid)


def test_ctrl_z_and_fg_work_in_a_shell(tmp_path):
    with on_terminal(["bash", "--norc", "-i"], tmp_path) as (_, terminal):
        terminal.type(f"{COMMAND} run {obedient()} pid\n")
        pid = int(terminal.expect(r"pid (\d+)\r")[1])
        parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
        for keys in "\x1a", f"raise={signal.SIGTSTP.value}\n":
            terminal.type(keys)
            terminal.expect("Stopped(.|\n)*prompt> ")
            assert state_of(pid) == "T"
            terminal.type("fg\n")
            wait_until(lambda: state_of(pid) != "T")
            # `heapmon run` passes SIGCONT on, which must not come after the next stop.
            wait_until(lambda: "sigtimedwait" in Path(f"/proc/{parent}/wchan").read_text())
            terminal.type("pid\n")
            terminal.expect(f"pid {pid}\r\ndone")
        terminal.type("exit=6\n")
        terminal.expect("exited 6(.|\n)*prompt> ")
        terminal.type("echo status $?\n")
        terminal.expect("status 6")


def test_a_hangup_reaches_the_program(tmp_path):
    with on_terminal([COMMAND, "run", obedient(), ALLOCATE, "pid", "sleep"], tmp_path) as (process, terminal):
        pid = int(terminal.expect(r"pid (\d+)\r")[1])
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), terminal.master)
        assert process.wait(TIMEOUT) == -signal.SIGHUP
    assert_reported(tmp_path, pid)


@pytest.mark.parametrize("no_color", [None, "1"])
def test_colour_obeys_no_color(tmp_path, no_color):
    command = [COMMAND, "run", "sh", "-c", f"{obedient()} {ALLOCATE} exit=0; true"]
    with on_terminal(command, tmp_path, NO_COLOR=no_color) as (_, terminal):
        terminal.expect("wrote.*\n")
    assert bool(re.search("\x1b\\[[0-9;]*m", terminal.shown)) == (no_color is None)


def test_a_long_analysis_shows_progress_on_a_terminal_only(tmp_path):
    profile = heapmon("run", obedient(), ALLOCATE, folder=tmp_path).profile
    slow = tmp_path / "slow.txt"  # Reading it lasts until the test writes to it.
    os.mkfifo(slow)
    command = [COMMAND, "report", profile, "--suppressions", slow]
    with started(command, tmp_path, environment({"TERM": "xterm"}), stderr=subprocess.PIPE) as piped:
        with on_terminal(command, tmp_path) as (_, terminal):
            terminal.expect(r"\rheapmon: [a-z ]+ \(2 s\)\x1b\[K")
            slow.write_text("")
            terminal.expect(r"\r\x1b\[K\r(.|\n)*ordered_site")
        assert piped.communicate()[1] == ""


@pytest.mark.root
def test_as_the_first_process_of_a_container_it_reaps_orphans(tmp_path):
    script = "orphan=$(sleep 0.1 >&- & echo $!); while [ -e /proc/$orphan ]; do sleep 0.02; done; kill $$"
    done = run(["unshare", "--pid", "--fork", "--mount-proc", COMMAND, "run", "sh", "-c", script], tmp_path,
               status=128 + signal.SIGTERM)
    assert "SIGTERM" in done.stderr
