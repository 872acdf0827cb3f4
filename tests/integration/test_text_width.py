"""Text reports fit the terminal's width, and stay aligned."""
import fcntl
import os
import re
import struct
import termios

import pytest

from harness import COMMAND, compile_program, environment, heapmon, preloaded, profile, started

VIEWS = [[], ["--sort", "allocations"], ["--by", "stack"], ["--by", "function"], ["--by", "type"], ["--by", "thread"],
         ["--by", "process"], ["--by", "scope"]]


def program():
    return compile_program("site_lines.cpp", "-O2", compiler="g++")


@pytest.fixture(name="done", scope="module")
def profiled(tmp_path_factory):
    return profile([program()], tmp_path_factory.mktemp("width"), leaks=1)


def on_terminal(command, columns, folder, env):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    with started(command, folder, {**env, "TERM": "xterm"}, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        text = b""
        with pytest.raises(OSError):  # Once its last writer has gone.
            while True:
                text += os.read(ours, 65536)
        assert process.wait() == 0
    os.close(ours)
    return re.sub(r"\x1b\[[0-9;]*[a-zA-Z]", "", text.decode()).splitlines()


@pytest.mark.parametrize("columns", [40, 80, 132])
def test_every_view_fits(columns, done):
    for view in VIEWS:
        lines = heapmon("report", done.profile, *view, env={"COLUMNS": columns}).stdout.splitlines()
        assert max(map(len, lines)) <= columns, view


@pytest.mark.parametrize("columns", [64, 80])
def test_diff_and_check_fit(columns, done, tmp_path):
    empty = profile(["/bin/true"], tmp_path, leaks=1).profile
    for command, status in (["diff", empty, done.profile], 0), (["check", done.profile, "--max-leaked", "1"], 1):
        text = heapmon(*command, env={"COLUMNS": columns}, status=status).stdout
        assert "site_lines.cpp:" in text and max(map(len, text.splitlines())) <= columns


def test_the_terminal_is_asked_for_its_width(done, tmp_path):
    for command, env in ([COMMAND, "report", done.profile], environment()), ([program()], preloaded()):
        env.pop("COLUMNS", None)
        lines = on_terminal(command, 70, tmp_path, env)
        assert 60 < max(map(len, lines)) <= 70 and any("site_lines.cpp:" in line for line in lines)


def test_a_narrow_report_keeps_every_line_and_hint(done):
    wide, narrow = (heapmon("report", done.profile, env={"COLUMNS": columns}).stdout for columns in (None, 80))
    for pattern in r"site_lines\.cpp:\d+", r"leaked \d+ blocks?:", r"via \w+":
        assert re.findall(pattern, narrow) == re.findall(pattern, wide) != []


@pytest.mark.parametrize("columns", [None, 200])
def test_columns_line_up(columns, done):
    lines = heapmon("report", done.profile, "--top", "0", env={"COLUMNS": columns}).stdout.split("\n\n")[1].splitlines()
    rows = done.report()["rows"]
    assert len(lines) == len(rows) + 1
    for line, row in zip(lines[1:], rows):
        assert line[lines[0].index("TYPE"):].startswith(row["type"][:8])
        assert line[lines[0].index("WHERE"):].startswith("site_lines.cpp") == row["file"].endswith("site_lines.cpp")
