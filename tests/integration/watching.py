"""What the tests of the watcher share."""
import contextlib
import ctypes
import os
import socket
import tempfile
from pathlib import Path

import pytest

from harness import TIMEOUT, compile_program, only_row, preloaded, read_csv, started, wait_until

CACHE, MORE = 4_096_000, 2_000_000  # What watched.c keeps.


def watched(*steps):
    return [compile_program("watched.c", "-Wl,--build-id"), *steps]


@contextlib.contextmanager
def running(command, folder, env=None, popen=(), **settings):
    """A program that has said that it is ready. `said()` is its standard error so far, and `ready_pid` who spoke."""
    with tempfile.NamedTemporaryFile("a+") as errors, \
            started(command, folder, preloaded(env, **{"output": "p", **settings}),
                    **{"stderr": errors, **dict(popen)}) as process:
        process.said = Path(errors.name).read_text
        process.ready_pid = int(process.stdout.readline())
        yield process


def go_on(process, status=0):
    process.stdin.close()
    assert process.wait(TIMEOUT) == status


def is_finished(path):
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        return file.read(8) == b"HEAPMONC"


def live_bytes(path, function):
    """From the CSV file of a finished profile."""
    assert is_finished(path)
    return only_row(read_csv(path.with_suffix(".csv")), function=function)["live_bytes"]


def awaited(path):
    wait_until(lambda: is_finished(path))
    return path


@pytest.fixture(autouse=True)
def adopt_watchers():
    """A watcher is an orphan. While this process is a subreaper, it is found among its descendants."""
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)
    yield
    ctypes.CDLL(None).prctl(set_child_subreaper, 0, 0, 0, 0)


def descendants_of(pid):
    with contextlib.suppress(OSError):
        for child in " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split():
            yield int(child)
            yield from descendants_of(child)


def watchers_in(folder):
    """The pids of the watchers, and of their jobs, that hold a file of this folder."""
    found = set()
    for pid in descendants_of(os.getpid()):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"heapmon\0internal\0watch\0") \
                    and any(os.readlink(file).startswith(f"{folder}/") for file in Path(f"/proc/{pid}/fd").iterdir()):
                found.add(pid)
    return found


def watcher_in(folder):
    return wait_until(lambda: len(found := watchers_in(folder)) == 1 and found.pop())


def has_left(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "(zombie)" in Path(f"/proc/{pid}/status").read_text()
    return True


def connection_to(watcher):
    inodes = {os.readlink(file) for file in Path(f"/proc/{watcher}/fd").iterdir()}
    name = next(words[7] for words in map(str.split, Path("/proc/net/unix").read_text().splitlines())
                if f"socket:[{words[6]}]" in inodes and len(words) > 7)
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect("\0" + name[1:])
    return connection
