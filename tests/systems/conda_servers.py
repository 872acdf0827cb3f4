"""Real programs with jemalloc inside them, as conda-forge builds them. scripts/test-systems installs and runs these."""
import contextlib
import re
import shutil
import sysconfig

import pytest

from attaching import attached
from harness import BUILD, TIMEOUT, environment, heapmon, preloaded, profile, report_json, run, started, wait_until

PREFIXES = BUILD / "conda"
KEYS, VALUE_BYTES = 100_000, 1000


class Server:
    def __init__(self, name, folder):
        self.name, self.socket, self.process = name, folder / "socket", None

    def program(self, kind):
        return PREFIXES / self.name / "bin" / f"{self.name}-{kind}"

    def fill(self):
        run([self.program("benchmark"), "-s", self.socket, "-t", "set",
             "-n", KEYS, "-r", 10**8, "-d", VALUE_BYTES, "-P", 32])

    def ask(self, *words):
        return run([self.program("cli"), "-s", self.socket, *words]).stdout

    def allocated(self):
        """By jemalloc's own statistics."""
        return int(re.search(r"^Allocated: (\d+)", self.ask("memory", "malloc-stats"), re.M)[1])


@contextlib.contextmanager
def serving(name, folder, env):
    server = Server(name, folder)
    command = [server.program("server"), "--port", 0, "--unixsocket", server.socket, "--save", "", "--logfile", "log"]
    with started(command, folder, env) as server.process:
        wait_until(server.socket.exists)
        yield server
        server.ask("shutdown")
        assert server.process.wait(TIMEOUT) == 0


def assert_agrees(report, allocated):
    """The values round up from about 1,010 bytes to 1,024, and jemalloc counts its thread caches as allocated."""
    assert report["summary"]["live_bytes"] == pytest.approx(allocated, rel=0.03)
    assert report["rows"][0]["file"].endswith(".c") and "jemalloc" not in report["rows"][0]["file"]


def test_valkey_agrees_with_its_allocator(tmp_path):
    with serving("valkey", tmp_path, preloaded()) as server:
        server.fill()
        assert_agrees(report_json(server.process.pid), server.allocated())
    assert report_json(*tmp_path.glob("*.heapmon"))["summary"]["complete"]


def test_valkey_agrees_under_attach(tmp_path):
    with serving("valkey", tmp_path, environment()) as server:
        before = server.allocated()
        with attached(server.process.pid, tmp_path / "window") as command:
            server.fill()
        assert_agrees(command.done.report(), server.allocated() - before)


def test_redis_is_inlined_and_measured(tmp_path):
    with serving("redis", tmp_path, preloaded()) as server:
        server.fill()
        allocated = server.allocated()
    text = heapmon("report", *tmp_path.glob("*.heapmon")).stdout
    unseen = re.search(r"incomplete: about ([\d.]+) MiB unseen, in jemalloc inside redis-server$", text.splitlines()[0])
    assert float(unseen[1]) * 2**20 == pytest.approx(allocated, rel=0.05)
    assert re.search(r"MiB mapped for (object|networking|entry|kvstore|db)\.c:\d+", text)


def test_ruff_is_stripped_and_measured(tmp_path):
    shutil.copytree(f"{sysconfig.get_path('stdlib')}/email", tmp_path / "email")
    done = profile([PREFIXES / "ruff/bin/ruff", "check", "--no-cache", "--exit-zero", "email"], tmp_path)
    assert "unseen, in jemalloc inside ruff" in done.stderr and not done.report()["summary"]["complete"]
