"""Whatever happens to the profile's file during the run, the program goes on and there is a report."""
import contextlib
import os
import random
import select
import shutil
import signal
import subprocess
import time

import pytest

from harness import (COMMAND, TIMEOUT, compile_program, only_row, preloaded, profile, read_csv, report_json, run,
                     started, wait_until)


class Server:
    def __init__(self, process):
        self.process = process

    def do(self, steps):
        for step in steps:
            self.process.stdin.write(step)
            self.process.stdin.flush()
            assert self.process.stdout.read(1) == step

    def end(self):
        _, errors = self.process.communicate("q", TIMEOUT)
        assert self.process.returncode == 0, errors
        return errors


@contextlib.contextmanager
def serving(folder, launcher=(), **settings):
    env = None if launcher else preloaded(output="log/p", **settings)
    with started([*launcher, compile_program("file_fails.c")], folder, env, stderr=subprocess.PIPE) as process:
        yield Server(process)


def live_bytes(path):
    return {row["function"]: row["live_bytes"] for row in read_csv(path) if row["function"].startswith("site_")}


BOTH = {"site_early": 1000, "site_late": 2000}


@pytest.mark.parametrize("before", ["", "b", "h", "bt", "htt"])
@pytest.mark.parametrize("size", [0, 20000])
def test_a_truncated_profile_starts_again_and_says_so(before, size, tmp_path):
    with serving(tmp_path) as server:
        server.do(before + "e")
        os.truncate(tmp_path / "log/p.heapmon", size)
        server.do("l")
        wait_until(lambda: server.do("l") or select.select([server.process.stderr], [], [], 0)[0])
        server.do("e")
        assert "was truncated" in server.end()
    assert live_bytes(tmp_path / "log/p.csv")["site_early"] == 1000
    assert any("truncated the profile" in caveat for caveat in report_json(tmp_path / "log/p.heapmon")["caveats"])


def test_truncations_at_any_moment(tmp_path):
    chance = random.Random(1)
    with serving(tmp_path, log="off") as server:
        server.do("bttt")
        for _ in range(150):
            time.sleep(chance.uniform(0, 0.01))
            with contextlib.suppress(FileNotFoundError):
                os.truncate(tmp_path / "log/p.heapmon", chance.choice([0, chance.randrange(250000)]))
        server.end()
    assert (tmp_path / "log/p.csv").exists()


def test_a_truncation_just_before_the_end(tmp_path):
    with serving(tmp_path) as server:
        server.do("e")
        (tmp_path / "log/p.heapmon").write_bytes(bytes(1 << 20))
        assert "was truncated" in server.end()


@pytest.mark.parametrize("before", ["e", "te", "bttte"])
@pytest.mark.parametrize("contents", [b"a line of a log\n" * 65536, random.Random(2).randbytes(1 << 20)],
                         ids=["text", "random"])
def test_a_profile_that_is_written_over_starts_again(before, contents, tmp_path):
    with serving(tmp_path) as server:
        server.do(before)
        (tmp_path / "log/p.heapmon").write_bytes(contents)
        wait_until(lambda: server.do("l") or select.select([server.process.stderr], [], [], 0)[0])
        server.do("e")
        assert "was truncated" in server.end()
    assert live_bytes(tmp_path / "log/p.csv")["site_early"] == 1000


def test_a_truncation_under_attach_spares_the_program(tmp_path):
    with started([compile_program("file_fails.c")], tmp_path, stderr=subprocess.PIPE) as process:
        server = Server(process)
        server.do("t")
        with started([COMMAND, "attach", process.pid], tmp_path, stderr=subprocess.PIPE) as command:
            assert "attached" in command.stderr.readline()
            os.truncate(next(tmp_path.glob("*.heapmon")), 0)
            server.do("el" * 10)
            command.send_signal(signal.SIGINT)
            assert "it is empty" in command.stderr.read()
        server.end()


@pytest.mark.parametrize("before", ["", "t"])
def test_a_full_disk_loses_nothing(before, tmp_path):
    with serving(tmp_path) as server:
        server.do("ef" + before + "l")
        assert "stays in memory" in server.end()
    assert live_bytes(tmp_path / "log/p.csv") == BOTH


@pytest.mark.parametrize("mistreat, folder", [
    (lambda log: (log / "p.heapmon").unlink(), "log"),
    (shutil.rmtree, "log"),
    (lambda log: (log / "p.heapmon").rename(log / "p.heapmon.1"), "log"),
    (lambda log: log.rename(log.with_name("old")), "old"),
], ids=["removed", "folder removed", "rotated", "folder renamed"])
@pytest.mark.parametrize("launcher", [(), (COMMAND, "run", "-o", "log/p", "--threshold", "0", "--")],
                         ids=["preload", "run"])
def test_a_profile_that_leaves_its_path_still_gives_the_report(mistreat, folder, launcher, tmp_path):
    with serving(tmp_path, launcher) as server:
        server.do("e")
        mistreat(tmp_path / "log")
        server.do("l")
        assert "peak" in server.end()
    assert live_bytes(tmp_path / folder / "p.csv") == BOTH


def test_the_next_interval_writes_a_removed_profile_again(tmp_path):
    path = tmp_path / "log/p.heapmon"
    with serving(tmp_path, interval="1s") as server:
        server.do("e")
        path.unlink()
        wait_until(path.exists)
        server.do("l")
    assert only_row(report_json(path)["rows"], function="site_late")["live_bytes"] == 2000


def test_the_programs_own_bus_errors_stay_its_own(tmp_path):
    program = compile_program("file_fails.c")
    assert profile([program], tmp_path, stdin="hooq").stdout == "hoo"
    for steps in "o", "bo":
        profile([program], tmp_path, stdin=steps, status=-signal.SIGBUS)
    with serving(tmp_path) as server:
        server.do("e")
        server.process.send_signal(signal.SIGBUS)
        assert server.process.wait(TIMEOUT) == -signal.SIGBUS


@pytest.mark.parametrize("seed", range(6))
def test_the_program_sees_the_mask_and_the_action_that_it_set(seed, tmp_path):
    command = [compile_program("bus_signal_state.c"), seed]
    assert profile(command, tmp_path, threshold="1GiB").stdout == run(command, tmp_path).stdout
