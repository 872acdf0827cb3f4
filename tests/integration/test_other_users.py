"""Workers that change their user get their files through the watcher, which gives them no rights that they lack."""
import contextlib
import http.client
import os
import shutil
import signal
import struct
import tempfile
from pathlib import Path

import pytest

from attaching import NOBODY
from consumers import parse_metrics
from harness import (PROGRAMS, TIMEOUT, free_port, is_listening, preloaded, profile, read_csv,
                     started, wait_until)
from watching import adopt_watchers  # noqa: F401
from watching import CACHE, MORE, awaited, connection_to, go_on, live_bytes, running, watched, watcher_in


@pytest.fixture
def folder():
    """Root's, and open to others only for reading. pytest's own folders are closed to them."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def exported(folder, pid):
    return [row for path in folder.glob(f"*.{pid}.*.prom") for row in parse_metrics(path.read_text())]


@pytest.mark.root
@pytest.mark.parametrize("steps", [("more", "nobody"), ("nobody", "more")], ids="-".join)
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_worker_is_exported_and_gets_its_files(steps, ending, tmp_path):
    program = shutil.copy(*watched(), tmp_path)  # Out of the worker's reach.
    with running([program, "worker", *steps, "ready", ending], tmp_path, interval="50ms", export="metrics") as process:
        wait_until(lambda: any(row.get("function") == "site_more" and row["value"] == MORE
                               for row in exported(tmp_path / "metrics", process.ready_pid)))
        go_on(process)
        assert "cannot" not in process.said()
    worker = tmp_path / f"p.{process.ready_pid}.heapmon"
    assert live_bytes(awaited(worker) if ending == "kill" else worker, "site_more") == MORE
    intervals = read_csv(worker.with_suffix(".intervals.csv"))
    assert sum(row["total_bytes"] for row in intervals if row["function"] == "site_more") == MORE


@pytest.mark.root
def test_a_daemon_that_changes_its_user_after_its_parent_has_gone(tmp_path):
    # The shell keeps the watcher, and is not the daemon's ancestor any more.
    script = '"$0" orphan nobody more ready </dev/null; read line'
    with running(["sh", "-c", script, *watched()], tmp_path, export="metrics") as process:
        assert live_bytes(awaited(tmp_path / f"p.{process.ready_pid}.heapmon"), "site_more") == MORE
        assert exported(tmp_path / "metrics", process.ready_pid)
        go_on(process, 1)


@pytest.mark.root
def test_a_daemon_whose_parent_has_finished_before_the_watcher_hears_of_it(tmp_path):
    script = 'echo $$; read line; "$0" orphan nobody more ready </dev/null; echo finished; read line'
    with running(["sh", "-c", script, *watched()], tmp_path) as process:
        watcher = watcher_in(tmp_path)
        os.kill(watcher, signal.SIGSTOP)
        try:
            process.stdin.write("\n")
            process.stdin.flush()
            lines = [process.stdout.readline().strip()]
        finally:
            os.kill(watcher, signal.SIGCONT)
        lines.append(process.stdout.readline().strip())
        assert live_bytes(awaited(tmp_path / f"p.{min(lines)}.heapmon"), "site_more") == MORE
        go_on(process, 1)


@pytest.mark.root
def test_a_first_process_that_changes_its_user(tmp_path):
    done = profile(watched("nobody", "more"), tmp_path)
    assert live_bytes(done.profile, "site_more") == MORE and done.stderr.count("exited 0") == 1


@pytest.mark.root
@pytest.mark.parametrize("steps", [("more", "nobody"), ("nobody", "more")], ids="-".join)
def test_without_a_watcher_a_worker_says_at_once_that_it_cannot_export(steps, folder):
    (folder / "temporary").mkdir()
    (folder / "temporary").chmod(0o1777)
    with running(watched("worker", *steps, "ready"), folder, {"TMPDIR": folder / "temporary"}, interval="20ms",
                 export="metrics", watch=0) as process:
        wait_until(lambda: "Permission denied" in process.said())
        wait_until(lambda: len(list(folder.glob(f"metrics/*.{process.pid}.*.pb.gz"))) > 8)
        assert process.said().count("'heapmon report ") == 1
        go_on(process)


def test_an_export_that_cannot_start_says_so_before_the_first_interval(tmp_path):
    (tmp_path / "file").touch()
    with running(watched("ready"), tmp_path, interval="1h", export="file/metrics") as process:
        assert f"cannot export to {tmp_path}/file/metrics" in process.said()
        go_on(process)


def test_an_export_that_stops_says_so_at_once(tmp_path):
    with running(watched("ready"), tmp_path, interval="20ms", export="link/metrics") as process:
        wait_until(lambda: any(tmp_path.glob("link/metrics/*.prom")))
        assert process.said() == ""

        def block_folder():
            with contextlib.suppress(OSError):
                os.rename(tmp_path / "link", tempfile.mkdtemp(dir=tmp_path))
                (tmp_path / "link").symlink_to("/proc/absent")
                return True

        wait_until(block_folder)
        wait_until(lambda: "link/metrics" in process.said())
        go_on(process)


@pytest.mark.root
def test_the_paths_in_a_workers_profile_are_not_believed(folder):
    with running(watched("worker", "nobody", "more", "ready", "kill"), folder, export="metrics") as process:
        worker = folder / f"p.{process.ready_pid}.heapmon"
        assert worker.stat().st_uid == NOBODY
        with open(worker, "r+b") as file:
            file.seek(file.read(1 << 16).index(b"metrics\0"))
            file.write(b"planted")
        go_on(process)
    assert live_bytes(awaited(worker), "site_more") == MORE
    assert exported(folder / "metrics", process.ready_pid) and not (folder / "planted").exists()


@pytest.mark.root
def test_a_binary_is_read_with_the_workers_rights(folder):
    program = shutil.copy(*watched(), folder)
    os.chmod(program, 0o700)
    done = profile([program, "worker", "nobody", "more"], folder, output="p")
    (worker,) = folder.glob("p.*.heapmon")
    assert live_bytes(done.folder / "p.heapmon", "site_cache") == CACHE
    assert b"site_more" not in b"".join(path.read_bytes() for path in folder.glob(f"{worker.stem}.*"))
    assert sum(row["live_bytes"] for row in read_csv(worker.with_suffix(".csv"))) == MORE


def image_key_of(pid):
    def mix(value, word):
        product = (value ^ word ^ 0x5851f42d4c957f2d) * 0x9e3779b97f4a7c15
        return ((product ^ product >> 64) + value) % 2**64

    at_random = 25
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(dict(struct.iter_unpack("2Q", Path(f"/proc/{pid}/auxv").read_bytes()))[at_random])
        first, second = struct.unpack("2Q", memory.read(16))
    return mix(mix(first, second), first)


def request_for_a_profile(path, key):
    """What a worker of that profile's process would send."""
    data = path.read_bytes()
    process_part, _, settings_part, settings_bytes = struct.unpack_from("4I", data, 128 + 8 + 5 * 8)
    (session,) = struct.unpack_from("Q", data, process_part)
    head = struct.pack("2Q4I256s4096s", session, key, 1, os.getpid(), 0, 0, b"stranger", bytes(path.parent))
    return head + data[settings_part:settings_part + settings_bytes]


@pytest.mark.root
@pytest.mark.parametrize("has_key", [False, True])
def test_another_user_who_is_no_descendant_needs_the_key(has_key, tmp_path):
    with running(watched("ready"), tmp_path) as process:
        request = request_for_a_profile(tmp_path / "p.heapmon", image_key_of(process.pid) ^ (not has_key))
        with connection_to(watcher_in(tmp_path)) as ours:
            name = ours.getpeername()
        stranger = os.fork()
        if stranger == 0:
            with contextlib.suppress(Exception), type(ours)(ours.family, ours.type) as theirs:
                os.setuid(NOBODY)
                theirs.settimeout(TIMEOUT)
                theirs.connect(name)
                theirs.send(request)
                os._exit(theirs.recv(4) == bytes(4))
            os._exit(2)
        assert os.waitstatus_to_exitcode(os.waitpid(stranger, 0)[1]) == has_key
        go_on(process)


@pytest.mark.root
def test_nginx_workers(folder):
    port = free_port()
    settings = (PROGRAMS / "nginx.conf").read_text().replace("PORT", str(port))
    (folder / "nginx.conf").write_text("user nobody nogroup;\n" + settings)
    server = ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with started(server, folder, preloaded(interval="100ms", export="metrics", output="profiles/")) as process:
        wait_until(lambda: is_listening(port))
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        connection.request("GET", "/a")
        assert connection.getresponse().read() == b"/a"
        connection.close()
        wait_until(lambda: len(list(folder.glob("metrics/*.prom"))) == 3)
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert [Path(f"/proc/{worker}").stat().st_uid for worker in workers] == [NOBODY, NOBODY]
        process.send_signal(signal.SIGQUIT)
        assert process.wait(TIMEOUT) == 0
    assert (folder / "error.log").read_text() == ""
    stacks = [row for worker in workers for row in read_csv(folder / f"profiles/heapmon.nginx.{worker}.stacks.csv")]
    assert any("ngx_http_create_request" in row["stack"] for row in stacks)
