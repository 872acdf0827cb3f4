"""`heapmon attach` and `heapmon threads` neither cut a transfer short nor make a timeout start again."""
import array
import contextlib
import socket
import struct
import time
from pathlib import Path

import pytest

from attaching import status_field, target, wait_until_asleep
from harness import COMMAND, TIMEOUT, compile_program, heapmon, run

DATA = array.array("I", range(2 << 20)).tobytes()
SENDS = ["write", "send", "writev", "sendmsg", "sendfile"]
RECEIVES = ["recv", "recvmsg"]


@contextlib.contextmanager
def calling(*arguments):
    ours, theirs = socket.socketpair()
    with ours, theirs, target([compile_program("attach_calls.c"), *arguments], stdin=theirs) as process:
        theirs.close()
        yield process, ours


def attach(pid, folder, status=0, timeout="1m"):
    return heapmon("attach", pid, "-d", "1ms", "--timeout", timeout, folder=folder, status=status)


@pytest.mark.parametrize("call", SENDS + RECEIVES)
def test_a_blocked_transfer_is_left_alone(tmp_path, call):
    with calling("transfer", call, "hidden") as (process, peer):
        if call in RECEIVES:
            peer.sendall(DATA[:1000])
        wait_until_asleep(process.pid)
        wakings = status_field(process.pid, "voluntary_ctxt_switches")
        assert "--allow-short-transfer" in attach(process.pid, tmp_path, 2, "100ms").stderr
        assert "(truncated)" in heapmon("threads", process.pid).stdout
        assert status_field(process.pid, "voluntary_ctxt_switches") == wakings
        if call in RECEIVES:
            peer.sendall(DATA[1000:])
        else:
            assert peer.makefile("rb").read() == DATA
        assert process.wait(TIMEOUT) == 0


def heapmon_seeing_it_run(verb, pid, *flags, **options):
    """The command cannot tell which call a running thread is in. This makes a blocked one look the same."""
    script = f'mount --bind /dev/null /proc/{pid}/syscall && exec "$@"'
    return run(["unshare", "--mount", "sh", "-c", script, "sh", COMMAND, verb, pid, *flags], **options)


@pytest.mark.root
@pytest.mark.parametrize("call", SENDS + RECEIVES)
def test_a_transfer_that_is_stopped_as_it_runs_is_finished(tmp_path, call):
    with calling("transfer", call) as (process, peer):
        received = b""
        for part in range(3):
            if call in RECEIVES:
                peer.sendall(DATA[part << 21:(part + 1) << 21])
            else:
                received += peer.recv(1 << 21, socket.MSG_WAITALL)
            wait_until_asleep(process.pid)
            heapmon_seeing_it_run("attach", process.pid, "--timeout", "50ms", folder=tmp_path, status=2)
            assert " transfer (" in heapmon_seeing_it_run("threads", process.pid).stdout
        if call in RECEIVES:
            peer.sendall(DATA[3 << 21:])
        else:
            assert received + peer.makefile("rb").read() == DATA
        assert process.wait(TIMEOUT) == 0


def test_a_transfer_that_never_blocks_is_finished():
    with calling("transfer", "getrandom") as (process, peer):
        for _ in range(5):
            assert " transfer (" in heapmon("threads", process.pid, "--timeout", "1m").stdout
        peer.close()
        assert process.wait(TIMEOUT) == 0


def seconds_asked_for(pid, call):
    """The timeout with which the kernel was last entered."""
    wait_until_asleep(pid)
    arguments = [int(word, 16) for word in Path(f"/proc/{pid}/syscall").read_text().split()[1:]]
    if call not in ("epoll_pwait2", "sigtimedwait"):
        return arguments[3] / 1000
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(arguments[2 if call == "sigtimedwait" else 3])
        seconds, nanoseconds = struct.unpack("qq", memory.read(16))
    return seconds + nanoseconds / 1e9


@pytest.mark.parametrize("call", ["epoll_wait", "epoll_pwait", "epoll_pwait2", "sigtimedwait", "syscall"])
def test_a_wait_goes_on_with_the_time_that_is_left(tmp_path, call):
    compile_program("attach_calls.c")
    start = time.monotonic()
    with calling("timeout", call, "hidden") as (process, _):
        left = seconds_asked_for(process.pid, call)
        for verb in ("attach", "threads", "attach"):
            time.sleep(0.2)
            attach(process.pid, tmp_path) if verb == "attach" else heapmon("threads", process.pid)
            before, left = left, seconds_asked_for(process.pid, call)
            assert 1000 - (time.monotonic() - start) <= left < before - 0.1


def test_a_wait_on_a_socket_with_a_timeout_is_left_alone(tmp_path):
    with calling("timeout", "recv", "hidden") as (process, peer):
        wait_until_asleep(process.pid)
        time.sleep(1.5)  # More than the kernel itself may add to a minute.
        wakings = status_field(process.pid, "voluntary_ctxt_switches")
        assert "timeout would start again" in attach(process.pid, tmp_path, 2, "100ms").stderr
        assert "(truncated)" in heapmon("threads", process.pid).stdout
        assert status_field(process.pid, "voluntary_ctxt_switches") == wakings
        peer.close()
        assert process.wait(TIMEOUT) == 0
