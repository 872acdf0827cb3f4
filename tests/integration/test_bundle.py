"""The archive that scripts/build-bundle makes, unpacked into an image that has only a program and its libc."""
import ctypes
import os
import pty
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from attaching import ask, attached, end, target
from harness import BUILD, ROOT, TIMEOUT, compile_program, environment, only_row, read_csv, run, started, wait_until

CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
PRELOAD = {"LD_PRELOAD": "/opt/libheapmon.so", "HEAPMON_OUTPUT": "/out/p", "HEAPMON_THRESHOLD": "0"}


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    archive = run(["flock", BUILD / "bundle.lock", "sh", "-c", 'cp "$("$0")" .', ROOT / "scripts/build-bundle"],
                  tmp_path_factory.mktemp("bundle"), environment({"BUILD_DIR": BUILD}), timeout=3600)
    (path,) = archive.folder.iterdir()
    with tarfile.open(path) as file:
        file.extractall(archive.folder)
    return archive.folder / path.name.removesuffix(".tar.gz")


class Image:
    def __init__(self, root, bundle, program):
        self.root = root
        for folder in "proc", "dev", "out":
            (root / folder).mkdir(parents=True)
        (root / "dev/null").touch()
        shutil.copytree(bundle, root / "opt")
        shutil.copy(program, root / "app")
        for path in map(Path, re.findall(r"/\S+", run([program], env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout)):
            # An old glibc is more than the program loads by itself.
            parts = [path.with_name(name) for name in ("libdl.so.2", "libpthread.so.0") if path.name == "libc.so.6"]
            for file in path, *parts:
                (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
                shutil.copy(file, root / file.relative_to("/"))

    def enter(self):
        """In a new process, which gets a mount namespace of its own."""
        libc = ctypes.CDLL(None)
        assert libc.unshare(CLONE_NEWNS) == 0 and libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None) == 0
        for path in "/proc", "/dev/null":
            assert libc.mount(path.encode(), f"{self.root}{path}".encode(), None, MS_BIND | MS_REC, None) == 0
        os.chroot(self.root)
        os.chdir("/out")

    def server(self, **variables):
        return target(["/app"], env={"PATH": "/", **variables}, preexec_fn=self.enter)


def test_it_is_static_and_has_the_notices_of_what_it_links(bundle):
    assert re.fullmatch(rf"heapmon-[\d.]+-{os.uname().machine}", bundle.name)
    assert not re.search("INTERP|NEEDED", run(["readelf", "--segments", "--dynamic", bundle / "heapmon"]).stdout)
    sources = set(re.findall(r"^===== \S+, from (\S+)=\S+ =====$", (bundle / "NOTICES").read_text(), re.M))
    link = run(["ninja", "-C", BUILD, "-t", "commands", "-s", "heapmon-static"]).stdout
    archives = [word for word in link.split() if word.startswith("/") and word.endswith(".a")]
    owners = set(re.findall(r"^(\S+): ", run(["dpkg", "-S", *map(os.path.realpath, archives)]).stdout, re.M))
    linked = set(run(["dpkg-query", "--show", "--showformat", "${source:Package}\n", *owners]).stdout.split())
    assert {"elfutils", "ncurses"} <= linked and linked | {"glibc"} <= sources
    assert {"LGPL-2.1", "LGPL-3", "GPL-3"} <= {path.name for path in (bundle / "licenses").iterdir()}


@pytest.mark.root
def test_the_report_at_exit_has_lines_and_types(bundle, tmp_path):
    image = Image(tmp_path, bundle, compile_program("typed_blocks.c"))
    run(["/app"], env=PRELOAD, preexec_fn=image.enter)
    inside = read_csv(tmp_path / "out/p.csv")
    run([tmp_path / "app"], env=environment({**PRELOAD, "LD_PRELOAD": BUILD / "libheapmon.so"}, output=None)
        | {"HEAPMON_OUTPUT": str(tmp_path / "outside")})
    columns = ("function", "line", "type", "total_bytes")
    assert {tuple(map(row.get, columns)) for row in inside} == {
        tuple(map(row.get, columns)) for row in read_csv(tmp_path / "outside.csv")}
    assert sum(row["type"] != "" for row in inside) > 10


@pytest.mark.root
def test_the_export_and_top(bundle, tmp_path):
    image = Image(tmp_path, bundle, compile_program("attach_server.c"))
    with image.server(**PRELOAD, HEAPMON_INTERVAL="200ms", HEAPMON_EXPORT="/out/export") as process:
        ask(process, "allocate")
        wait_until(lambda: any("on_request" in path.read_text() for path in tmp_path.glob("out/export/*.prom")))
        near, far = pty.openpty()
        with started(["/opt/heapmon", "top", process.pid], env={"TERM": "xterm-256color"}, preexec_fn=image.enter,
                     stdin=far, stdout=far, stderr=subprocess.STDOUT) as top, open(near, "r+b", 0) as terminal:
            os.close(far)
            screen = b""
            while b"on_request" not in screen:
                screen += terminal.read(4096)
            terminal.write(b"q")
            assert top.wait(TIMEOUT) == 0 and b"\x1b[?1049h" in screen  # It took the whole screen.
        end(process)


@pytest.mark.root
def test_attach(bundle, tmp_path):
    image = Image(tmp_path, bundle, compile_program("attach_server.c"))
    with image.server() as process:
        with attached(process.pid, tmp_path / "out", command=["/opt/heapmon"], preexec_fn=image.enter) as command:
            ask(process, "allocate")
        end(process)
    assert only_row(command.done.sites, function="on_request")["total_bytes"] == 100_000


def test_run_looks_for_an_allocator_without_loading_it(bundle, tmp_path):
    command = [bundle / "heapmon", "run", "--allocator", "jemalloc", compile_program("known_work.c")]
    assert "jemalloc: about" in run(command, tmp_path).stderr
