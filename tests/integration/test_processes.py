"""Which processes of a tree get files, and who speaks."""
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (COMMAND, LIBRARY, ROOT, TIMEOUT, compile_program, only_row, preloaded, profile, read_csv,
                     report_json, run, started, wait_until)


def profile_family(folder, **settings):
    done = profile([compile_program("family.c"), compile_program("known_work.c")], folder, threshold=None, **settings)
    assert done.stdout == "ok\nok\n"
    return done


def test_each_child_that_allocates_enough_has_its_own_files(tmp_path):
    done = profile_family(tmp_path)
    top_sites = [read_csv(path.with_suffix(".csv"))[0] for path in done.profiles]
    assert sorted((row["function"], row["total_bytes"]) for row in top_sites) == [
        ("site_forked", 1_500_000), ("site_parent", 2_000_000), ("site_work", 2_000_000), ("site_work", 2_000_000)]
    assert len(list(tmp_path.iterdir())) == 3 * 4


def test_only_the_first_process_prints_and_names_its_children(tmp_path):
    done = profile_family(tmp_path)
    assert done.stderr.count("heapmon: ") == 1
    assert f"family[{done.pid}] exited 0" in done.stderr and "known_work" in done.stderr


def test_follow_off(tmp_path):
    done = profile_family(tmp_path, follow=0)
    assert done.profiles == [done.profile]
    assert only_row(done.sites, function="site_parent")["allocations"] == 10
    assert not any(row["function"] in ("site_forked", "site_work") for row in done.sites)


def test_follow_off_still_profiles_what_the_first_process_becomes(tmp_path):
    done = profile(["env", compile_program("known_work.c")], tmp_path, follow=0)
    (written,) = tmp_path.glob(f"heapmon.known_work.{done.pid}.csv")
    assert only_row(read_csv(written), function="site_work")["allocations"] == 1000


def test_summary_of_a_program_started_through_a_wrapper(tmp_path):
    done = profile(["sh", "-c", 'exec "$0"', compile_program("known_work.c")], tmp_path, threshold=None)
    assert f"known_work[{done.pid}] exited 0" in done.stderr
    assert done.stderr.count("heapmon: ") == 1


def test_processes_never_share_a_file(tmp_path):
    done = profile_family(tmp_path, output="same")
    assert len(done.profiles) == 4
    assert sorted(read_csv(path.with_suffix(".csv"))[0]["function"] for path in done.profiles) == [
        "site_forked", "site_parent", "site_work", "site_work"]


def test_output_is_relative_to_where_the_first_process_started(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    profile(["sh", "-c", 'cd elsewhere && "$0"; true', compile_program("known_work.c")], tmp_path, output="out/")
    assert len(list(tmp_path.glob("out/heapmon.known_work.*.heapmon"))) == 1
    assert not list((tmp_path / "elsewhere").iterdir())


def test_daemon_does_not_hold_its_callers_pipe_open(tmp_path):
    """`output=$(start-daemon 2>&1)` returns only once nobody holds standard error."""
    reader, writer = os.pipe()
    script = "(exec >/dev/null 2>&1; read line <&3) 3<&0 & exec >/dev/null 2>&1"
    with started(["bash", "-c", script], tmp_path, preloaded(log="off"), stderr=writer) as process:
        os.close(writer)
        assert select.select([reader], [], [], TIMEOUT / 10)[0] and os.read(reader, 1) == b""
        assert process.wait(TIMEOUT) == 0
    os.close(reader)


def await_large_interval(path):
    wait_until(lambda: path.exists() and any(row["total_bytes"] > 5_000_000 for row in read_csv(path)))


@pytest.fixture
def public_folder():
    """With the library and the command in it, as the test's own folder and the build's may be closed to others."""
    assert os.getuid() == 0, "this test needs root"
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o1777)
        for file in LIBRARY, COMMAND:
            shutil.copy(file, name)
        yield Path(name)


@pytest.mark.root
@pytest.mark.parametrize("is_folder_open", [True, False])
def test_dropped_user_gets_its_summary_without_a_watcher(is_folder_open, public_folder):
    if not is_folder_open:
        public_folder.chmod(0o755)
    program = shutil.copy(compile_program(ROOT / "tests/hosts/programs/drop_privileges.c"), public_folder)
    done = profile([program], public_folder, {"LD_PRELOAD": public_folder / LIBRARY.name}, watch=0)
    assert "site_unprivileged" in done.stderr
    assert only_row(done.report()["rows"], function="site_unprivileged")["allocations"] == 100
    if is_folder_open:
        assert only_row(done.sites, function="site_unprivileged")["allocations"] == 100
    else:
        assert f"heapmon report {done.profile}" in done.stderr.splitlines()[-1]


@pytest.mark.root
def test_dropped_user_reports_intervals(public_folder):
    script = "import os; os.setuid(65534); kept = bytearray(5_000_000); input()"
    env = preloaded({"LD_PRELOAD": public_folder / LIBRARY.name}, output="out/run", interval="50ms")
    (public_folder / "out").mkdir()
    (public_folder / "out").chmod(0o777)
    path = public_folder / "out/run.intervals.csv"
    with started(["/usr/bin/python3", "-c", script], public_folder, env) as process:
        await_large_interval(path)
        process.communicate("\n", TIMEOUT)
    total = report_json(path.with_name("run.heapmon"))["summary"]["total_bytes"]
    assert sum(row["total_bytes"] for row in read_csv(path)) == total


def test_forked_child_reports_its_intervals_while_it_runs(tmp_path):
    script = ("import os\nif os.fork(): os.wait()\n"
              "else: kept = bytearray(5_000_000); print(os.getpid(), flush=True); input()")
    with started(["/usr/bin/python3", "-c", script], tmp_path, preloaded(output="%p", interval="50ms")) as process:
        path = tmp_path / f"{int(process.stdout.readline())}.intervals.csv"
        await_large_interval(path)
        process.communicate("\n", TIMEOUT)
        assert process.returncode == 0


@pytest.mark.parametrize("through", ["file", "pipe"])
@pytest.mark.parametrize("command", ["sort /dev/null", "tar cf /dev/null /dev/null", "xz --version"])
def test_summary_of_a_program_that_closes_standard_error(command, through, tmp_path):
    script = f'LD_PRELOAD="$0" {command}; true'
    done = run(["sh", "-c", script if through == "file" else f"({script}) 2>&1 | cat >&2", LIBRARY], tmp_path)
    assert "exited 0" in done.stderr


def test_closing_standard_error_ends_its_pipe(tmp_path):
    script = "from ctypes import *; libc = CDLL(None); libc.fclose(c_void_p.in_dll(libc, 'stderr')); input()"
    with started(["/usr/bin/python3", "-c", script], tmp_path, preloaded(), stderr=subprocess.PIPE) as process:
        assert select.select([process.stderr], [], [], TIMEOUT)[0] and process.stderr.read() == ""
        assert process.poll() is None
