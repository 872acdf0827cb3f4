"""The command that writes the report gets the environment that it needs, and a failure names its cause and the profile.
"""
import http.server
import re
import resource
import shutil
import threading

import pytest

from harness import COMMAND, LIBRARY, compile_program, only_row, preloaded, profile, report_json, run


def held_by(folder, env, program=None, **settings):
    return profile([program or compile_program("holds_bytes.c"), 4000000], folder, env, output="p", **settings)


def library_beside(folder, command):
    """A copy of the library, whose command has this content."""
    (folder / "copy").mkdir()
    (folder / "copy/heapmon").write_bytes(command)
    (folder / "copy/heapmon").chmod(0o755)
    return shutil.copy(LIBRARY, folder / "copy")


def with_library_renamed(path):
    return path.read_bytes().replace(b"libm.so.6", b"libM.so.6")


@pytest.fixture
def libm(tmp_path):
    (tmp_path / "libraries").mkdir()
    return tmp_path / re.search(r"libm\.so\.6 => (\S+)", run(["ldd", COMMAND]).stdout)[1]


@pytest.mark.parametrize("path", ["{}/libraries", "libraries", "/absent/folder:" * 1000 + "{}/libraries"],
                         ids=["absolute", "relative", "long"])
def test_the_command_finds_its_libraries(path, libm, tmp_path):
    (tmp_path / "libraries/libM.so.6").write_bytes(with_library_renamed(libm))
    env = {"LD_PRELOAD": library_beside(tmp_path, with_library_renamed(COMMAND)),
           "LD_LIBRARY_PATH": path.format(tmp_path)}
    done = profile(["/usr/bin/python3", "-c", "import os; os.chdir('/'); os.environ.clear()"], tmp_path, env)
    assert done.sites and "libM" not in done.stderr


@pytest.mark.parametrize("debuginfod", [0, 1])
def test_the_programs_libraries_do_not_break_the_command(debuginfod, libm, tmp_path):
    (tmp_path / "libraries/libm.so.6").write_text("the program's own")
    done = held_by(tmp_path, {"LD_LIBRARY_PATH": tmp_path / "libraries"}, debuginfod=debuginfod)
    assert only_row(done.sites, function="site_held") and "libm." not in done.stderr


def test_debuginfod_is_reached_through_a_proxy(tmp_path):
    whole = compile_program("holds_bytes.c", "-Wl,--build-id")
    run(["strip", whole, "-o", tmp_path / "stripped"])
    build_id = re.search(r"Build ID: (\w+)", run(["readelf", "-n", whole]).stdout)[1]

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            # Only a proxy is asked for a whole URL.
            if not self.path.startswith("http://") or build_id not in self.path:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(whole.read_bytes())

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        env = {"http_proxy": address, "no_proxy": None, "NO_PROXY": None, "DEBUGINFOD_URLS": address,
               "XDG_CACHE_HOME": tmp_path / "cache", "HOME": tmp_path}
        done = held_by(tmp_path, env, tmp_path / "stripped", debuginfod=1)
        server.shutdown()
    assert only_row(done.sites, function="site_held") and list(tmp_path.glob(f"cache/*/{build_id}"))


@pytest.mark.parametrize("command, cause", [
    (lambda: with_library_renamed(COMMAND), "a shared library that it needs is missing"),
    (lambda: COMMAND.read_bytes().replace(b"GLIBC_2.34", b"GLIBC_9.34"), "a shared library that it needs"),
    (lambda: b"#!/bin/sh\nkill -KILL $$\n", "killed by SIGKILL"),
    (lambda: b"#!/usr/bin/python3\nimport ctypes; ctypes.string_at(1)\n", "it crashed"),
    (lambda: b"#!/bin/sh\nkill -TERM $$\n", "interrupted"),
    (lambda: b"not a program", "Exec format error"),
], ids=["missing", "old", "killed", "crashed", "interrupted", "damaged"])
def test_a_failure_names_its_cause(command, cause, tmp_path):
    line = held_by(tmp_path, {"LD_PRELOAD": library_beside(tmp_path, command())}).stderr.splitlines()[-1]
    assert cause in line and line.endswith(f"heapmon report {tmp_path}/p.heapmon")


def test_a_command_out_of_memory_names_the_profile(tmp_path):
    said = []
    for mebibytes in range(12, 40, 2):
        folder = tmp_path / str(mebibytes)
        folder.mkdir()
        done = run([compile_program("holds_bytes.c"), 1000], folder, preloaded(output="p"),
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2))
        if done.profiles and not (folder / "p.csv").exists():
            said.append(done.stderr.splitlines()[-1])
            assert f"heapmon report {done.profile}" in said[-1]
            assert report_json(done.profile)["summary"]["total_bytes"] >= 1000
    assert any("out of memory" in line for line in said), said
