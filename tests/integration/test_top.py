"""`heapmon top`, in tmux and through a pipe."""
import contextlib
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import COMMAND, compile_program, environment, heapmon, preloaded, started, wait_until


class Screen:
    """A tmux server of the test's own, with one pane that shows `ended STATUS` after its command."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, arguments)],
                              env=environment({"LC_ALL": "C.UTF-8", "TMUX": None, "SHELL": "/bin/sh"}),
                              check=True, capture_output=True, text=True).stdout

    def text(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.M), timeout=60).string
        except AssertionError:
            pytest.fail(f"no {pattern!r} in:\n{self.text()}")

    def wait_for_first_site(self, heading, function):
        return self.wait_for(rf"\*{heading}.*\n.* {function}\b")


@contextlib.contextmanager
def top(*arguments, variables=()):
    command = shlex.join(map(str, ["env", *variables, COMMAND, "top", "--interval", "200ms", *arguments]))
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder:
        screen = Screen(Path(folder) / "socket")
        screen.tmux("new-session", "-d", "-x", 120, "-y", 30, f"trap : INT; {command}; echo ended $?; read line")
        try:
            yield screen
        finally:
            screen.tmux("kill-server")


@contextlib.contextmanager
def running(command, folder):
    with started(command, folder, preloaded(log="off")) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@pytest.fixture
def server(tmp_path):
    with running([shutil.copy(compile_program("watched_server.c"), tmp_path)], tmp_path) as process:
        yield process


def test_sorts_by_live_growth_and_rate(server):
    with top(server.pid) as screen:
        text = screen.wait_for_first_site("LIVE", "cache_block")
        assert f"watched_server[{server.pid}]" in text
        assert re.search(r"^ +40\.0 MiB .* watched_server\.c:\d+ cache_block", text, re.M)
        assert re.search(r"^ +4\d\.\d MiB .*█", text, re.M)
        for key, heading, function in [("g", "GROWTH/S", "leak_block"), ("r", "BYTES/S", "big_churn"),
                                       ("a", "ALLOCS/S", "small_churn"), ("l", "LIVE", "cache_block")]:
            screen.press(key)
            screen.wait_for_first_site(heading, function)
        screen.press("q")
        assert "LIVE" not in screen.wait_for("^ended 0")
    assert server.poll() is None


def test_opens_a_sites_stacks(server):
    with top(server.pid) as screen:
        screen.wait_for_first_site("LIVE", "cache_block")
        screen.wait_for("leak_block")
        screen.press("Enter")
        screen.wait_for(r"stack 1 of 2: 30\.0 MiB live.*\n +cache_block .*\n +warm_images .*\n +main ")
        screen.wait_for(r"stack 2 of 2: 10\.0 MiB live.*\n +cache_block .*\n +warm_pages ")
        screen.press("Left", "End", "Up", "Home", "Down", "Enter")
        assert "cache_block" not in screen.wait_for("stack 1 of 1")
        screen.press("Escape")
        screen.wait_for_first_site("LIVE", "cache_block")


def test_survives_resizes(server):
    with top(server.pid) as screen:
        screen.wait_for("cache_block")
        for keys in [("End",), ("Enter", "End")]:
            for width, height in [(40, 8), (2, 2), (1, 1), (200, 60)]:
                screen.tmux("resize-window", "-x", width, "-y", height)
                screen.press(*keys)
            screen.wait_for(r"\A(.*\n){59}.*q quit")
        screen.press("Left")
        screen.tmux("resize-window", "-x", 80, "-y", 12)
        # Until the view is drawn anew, tmux shows the wide one with its lines wrapped.
        screen.wait_for(r"\A(?![\s\S]*BLOCKS)(.*\n){11}.*sort:.*q quit")
        screen.press("C-c")
        screen.wait_for("ended 0")


@pytest.mark.parametrize("ending, words", [("exit", "exited 0"), ("kill", "cut short")])
def test_survives_the_end_of_the_program(server, ending, words):
    with top(server.pid) as screen:
        screen.wait_for("cache_block")
        server.stdin.close() if ending == "exit" else server.kill()
        server.wait()
        assert words in screen.wait_for("last figures")
        screen.press("Enter")
        screen.wait_for("warm_images")
        screen.press("q")
        screen.wait_for("^ended 0")


def test_follows_exec(server):
    with top(server.pid) as screen:
        screen.wait_for("cache_block")
        print("x", end="", file=server.stdin, flush=True)
        screen.wait_for_first_site("LIVE", "after_exec")


def test_keeps_the_symbols_that_it_has(server, tmp_path):
    """Once the process is gone and its file replaced, no name could be read again."""
    with top(server.pid) as screen:
        screen.wait_for("small_churn")
        program = tmp_path / "watched_server"
        program.unlink()
        program.write_text("not the program")
        server.kill()
        server.wait()
        assert re.search(r"watched_server\.c:\d+ cache_block", screen.wait_for("last figures"))


def test_names_cannot_drive_the_terminal(tmp_path):
    with running([compile_program("hostile_names.cpp"), "wait"], tmp_path) as process:
        plain = heapmon("top", process.pid, "--interval", "50ms").stdout
        assert r"\x1b]2;owned\x07" in plain and "\x1b" not in plain
        with top(process.pid) as screen:
            screen.wait_for("operator<<")
            screen.press("Down", "Enter")
            screen.wait_for(r"\\x1b\]2;owned\\x07")
            assert "owned" not in screen.tmux("display-message", "-p", "#{pane_title}")


@pytest.mark.parametrize("variable, shown", [("LC_ALL=C", "####.*\n(.*\n)*.*q quit"), ("TERM=dumb", "^ended 0"),
                                             ("TERM=unheard-of", "^ended 0")])
def test_lesser_terminals(server, variable, shown):
    with top(server.pid, variables=[variable]) as screen:
        screen.wait_for("cache_block")
        assert screen.wait_for(shown).isascii()


def test_plain_text_through_a_pipe(server):
    text = heapmon("top", server.pid, "--interval", "200ms", "--count", "2", "--top", "1").stdout
    assert text.isascii() and "\x1b" not in text
    assert len(re.findall(r"\*LIVE.*\n +40\.0 MiB .* cache_block.*\n  and \d+ more sites", text)) == 2


def test_plain_text_until_the_end(server):
    with started([COMMAND, "top", server.pid, "--interval", "50ms", "--count", "0"]) as watcher:
        assert "still running" in watcher.stdout.readline()
        server.stdin.close()
        assert "exited 0" in watcher.stdout.read()
        assert watcher.wait() == 0


def test_refusals(server):
    with started(["cat"]) as plain:
        assert "not running under heapmon" in heapmon("top", plain.pid, status=2).stderr
    assert "not a process id" in heapmon("top", "server", status=2).stderr
    assert "--interval" in heapmon("top", server.pid, "--interval", "0", status=2).stderr
