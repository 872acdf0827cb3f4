"""`heapmon control` and `heapmon snapshot`, and how a pid leads to its profile."""
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import COMMAND, LIBRARY, heapmon, only_row, preloaded, report_json, run, started
from obedient import obedient, order, read_pid, under_run


@contextlib.contextmanager
def running(folder, *prefix, program=None, **settings):
    with started([*prefix, program or obedient(), "pid"], folder, preloaded(**settings)) as process:
        read_pid(process)
        yield process


def figures(profile):
    rows = [row for row in report_json(profile)["rows"] if row["function"] == "ordered_site"]
    return sum(row["total_bytes"] for row in rows), sum(row["live_bytes"] for row in rows)


def control(pid, action):
    done = heapmon("control", pid, action)
    assert done.stdout == ""
    return done.stderr


def test_each_action_has_taken_effect_when_the_command_returns(tmp_path):
    with running(tmp_path, collect=0) as process:
        order(process, "allocate=1")
        assert "is collecting" in control(process.pid, "start")
        order(process, "allocate=20", "allocate=300")
        assert "is paused" in control(process.pid, " Stop")
        order(process, "free", "allocate=4000")
        assert figures(process.pid) == (320, 20)
        assert "was already paused" in control(process.pid, "stop")
        control(process.pid, "start")
        order(process, "allocate=50000")
        assert figures(process.pid) == (50320, 50020)
        assert "still collecting" in control(process.pid, "clear")
        assert figures(process.pid) == (0, 0)
        order(process, "free", "allocate=600000")
        assert figures(process.pid) == (600000, 600000)


def test_a_snapshot_keeps_its_moment_and_its_symbols(tmp_path):
    program = shutil.copy(obedient(), tmp_path)
    with running(tmp_path, program=program) as process:
        order(process, "allocate=100")
        done = heapmon("snapshot", process.pid, "-o", "before.heapmon", folder=tmp_path)
        assert done.stdout == "" and "before.heapmon" in done.stderr
        order(process, "allocate=2000")
        heapmon("snapshot", process.pid, "--output", tmp_path / "after.heapmon")
        assert figures(process.pid) == (2100, 2100)
    os.remove(program)
    assert figures(tmp_path / "before.heapmon") == (100, 100)
    assert figures(tmp_path / "after.heapmon") == (2100, 2100)
    assert report_json(tmp_path / "after.heapmon")["summary"]["ending"] == "running"


def test_a_snapshot_can_go_down_a_pipe(tmp_path):
    with running(tmp_path) as process:
        order(process, "allocate=100")
        run(["sh", "-c", f"{COMMAND} snapshot {process.pid} -o - | cat > piped.heapmon"], tmp_path)
    assert figures(tmp_path / "piped.heapmon") == (100, 100)


def test_a_snapshot_never_replaces_the_live_profile(tmp_path):
    with running(tmp_path, output="live") as process:
        done = heapmon("snapshot", process.pid, "-o", "live.heapmon", folder=tmp_path, status=2)
        assert "is the profile that" in done.stderr
        assert "absent/x" in heapmon("snapshot", process.pid, "-o", "absent/x", folder=tmp_path, status=2).stderr
        order(process, "allocate=100")
        assert figures(tmp_path / "live.heapmon") == (100, 100)


def test_the_pid_of_run_stands_for_its_program(tmp_path):
    with under_run(tmp_path, "allocate=100") as (process, pid):
        assert figures(process.pid) == (100, 100)
        assert f"process {pid} is paused" in control(process.pid, "stop")


@pytest.mark.parametrize("output", ["two  words/ a", "new\nline", "back\\012slash", "x (deleted)"])
def test_a_profile_is_found_under_any_name(tmp_path, output):
    with running(tmp_path, output=output) as process:
        order(process, "allocate=100")
        assert figures(process.pid) == (100, 100)


def test_a_profile_is_found_after_it_was_moved_or_deleted(tmp_path):
    with running(tmp_path, output="a") as process:
        order(process, "allocate=100")
        moved = (tmp_path / "a.heapmon").rename(tmp_path / "b.heapmon")
        assert figures(process.pid) == (100, 100)
        moved.unlink()
        control(process.pid, "stop")
        order(process, "allocate=2000")
        assert figures(process.pid) == (100, 100)


@pytest.mark.root
@pytest.mark.parametrize("output", ["inside-only", "../on-a-volume"])
def test_a_process_in_a_container_is_found(tmp_path, output):
    folder = tmp_path / "container"
    folder.mkdir()
    script = f'mount -t tmpfs none . && cd "$PWD" && cp {obedient()} inside && exec env "$@" ./inside pid'
    variables = [f"LD_PRELOAD={LIBRARY}", f"HEAPMON_OUTPUT={output}"]
    with started(["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script, "sh", *variables],
                 folder) as process:
        assert read_pid(process) == 1
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        order(process, "allocate=100")
        control(pid, "stop")
        order(process, "allocate=2000")
        assert not list(folder.iterdir())
        assert "ordered_site" in heapmon("top", pid, "--interval", "50ms").stdout
        heapmon("snapshot", pid, "-o", tmp_path / "kept.heapmon")
    report = report_json(tmp_path / "kept.heapmon")
    assert only_row(report["rows"], function="ordered_site")["total_bytes"] == 100
    assert report["summary"]["ending"] == "running"


@pytest.mark.parametrize("verb", [["control", "{}", "stop"], ["snapshot", "{}", "-o", "x"]])
def test_a_wrong_pid_gets_its_cause(tmp_path, verb):
    def refusal(pid):
        return heapmon(*(word.format(pid) for word in verb), folder=tmp_path, status=2).stderr

    assert "is not a process id" in refusal("redis")
    assert "is not a process id" in refusal(0)
    assert "no such process: 4194304" in refusal(4194304)
    with started([obedient(), "pid"]) as process:
        read_pid(process)
        assert f"process {process.pid} (obedient) is not running under heapmon" in refusal(process.pid)
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert "has ended" in refusal(process.pid)
    assert not list(tmp_path.iterdir())


@pytest.mark.root
def test_another_users_process_is_refused(tmp_path):
    with running(tmp_path) as process, tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        done = subprocess.run([shutil.copy(COMMAND, public), "control", str(process.pid), "stop"],
                              user=65534, capture_output=True, text=True)
        assert done.returncode == 2 and "another user" in done.stderr
        order(process, "allocate=100")
        assert figures(process.pid) == (100, 100)
