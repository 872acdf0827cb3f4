"""Builds test programs, runs them under the built library, and reads what it wrote.

BUILD_DIR names the build folder; the default is `build` at the top of the checkout.
Settings are keyword arguments: `threshold=0` is HEAPMON_THRESHOLD=0, and None leaves a setting unset.
"""
import contextlib
import csv
import dataclasses
import fcntl
import hashlib
import io
import json
import os
import platform
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR") or ROOT / "build").resolve()
LIBRARY = BUILD / "libheapmon.so"
CHECKED_LIBRARY = BUILD / "libheapmon-checked.so"  # With its assertions.
COMMAND = BUILD / "heapmon"
PROGRAMS = ROOT / "tests/integration/programs"
TIMEOUT = 120  # Seconds after which a process counts as hung.
PROCESSOR = platform.machine()

other_glibc = None  # If set, C and C++ programs are built to run on it: see tests/systems/other_glibcs.py.

csv.field_size_limit(sys.maxsize)


def compile_program(source, *flags, compiler=None, name=None):
    """Returns the executable for a C, C++ or Rust file in programs/ (or at a full path), built once and kept.

    The flags follow `-O2 -g` and those of `// flags:` or `// flags on x86_64:` lines in the source, so they win.
    """
    source = PROGRAMS / source
    compiler = compiler or {".c": "gcc", ".cpp": "g++", ".rs": "/usr/bin/rustc"}[source.suffix]
    text = source.read_text()
    processor = "aarch64" if str(compiler).startswith("aarch64-") else PROCESSOR
    own_flags = " ".join(re.findall(rf"^// flags(?: on {processor})?: (.*)$", text, re.M)).split()
    usual = ["-g"] if source.suffix == ".rs" else [
        "-O2", "-g", "-pthread", f"-I{ROOT}", f"-I{ROOT}/preload/include",
        "-std=c++20" if source.suffix == ".cpp" else "-D_GNU_SOURCE="]
    elsewhere = other_glibc.flags_for(source) if other_glibc else []
    command = [str(word) for word in (compiler, *usual, source, *own_flags, *flags, *elsewhere)]
    headers = sorted({*source.parent.glob("*.h"), *ROOT.glob("tests/*.h"), *ROOT.glob("preload/include/*")})
    key = hashlib.sha256(repr([command, text, [header.read_text() for header in headers]]).encode())
    target = BUILD / "test-programs" / key.hexdigest()[:16] / (name or source.stem)
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            run_compiler(command, target)
    return target


def run_compiler(command, target):
    subprocess.run([*command, "-o", target], cwd=target.parent, check=True)


def environment(env=None, **settings):
    """The caller's environment without heapmon in it, plus the settings, plus `env`."""
    clean = {name: value for name, value in os.environ.items()
             if not name.startswith(("HEAPMON_", "DEBUGINFOD_")) and name != "LD_PRELOAD"}
    chosen = {f"HEAPMON_{name.upper()}": value for name, value in settings.items()}
    return {name: str(value) for name, value in {**clean, **chosen, **(env or {})}.items() if value is not None}


def preloaded(env=None, **settings):
    """An environment that loads the library. Every row is listed unless `threshold` says otherwise."""
    return environment({"LD_PRELOAD": LIBRARY, **(env or {})}, **{"threshold": 0, **settings})


@contextlib.contextmanager
def started(command, folder=None, env=None, **popen_options):
    """A running Popen in a process group of its own, which is killed on leaving if its leader still runs."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **popen_options}
    with subprocess.Popen([str(word) for word in command], cwd=folder, env=env or environment(),
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@dataclasses.dataclass
class Run:
    """A process that has ended, and the files in its working folder."""
    status: int  # Negative for a signal.
    stdout: str
    stderr: str
    pid: int
    folder: Path

    @property
    def profiles(self):
        return sorted(self.folder.rglob("*.heapmon"))

    @property
    def profile(self):
        """The only profile, or else the one with the first process's pid."""
        found = self.profiles
        if len(found) != 1:
            found = [path for path in found if path.name.endswith(f".{self.pid}.heapmon")]
        assert len(found) == 1, f"profiles: {self.profiles}\n{self.stderr}"
        return found[0]

    @property
    def sites(self):
        return read_csv(self.profile.with_suffix(".csv"))

    @property
    def stacks(self):
        return read_csv(self.profile.with_suffix(".stacks.csv"))

    def report(self, *flags):
        return report_json(self.profile, *flags)


def run(command, folder=None, env=None, status=0, stdin="", timeout=TIMEOUT, **popen_options):
    """Runs to the end, and asserts the exit status unless `status` is None."""
    with contextlib.ExitStack() as stack:
        source, out, err = (stack.enter_context(tempfile.TemporaryFile("w+", errors="replace", newline=""))
                            for _ in range(3))
        source.write(stdin)
        source.seek(0)
        with started(command, folder, env, stdin=source, stdout=out, stderr=err, **popen_options) as process:
            process.wait(timeout)
        out.seek(0)
        err.seek(0)
        done = Run(process.returncode, out.read(), err.read(), process.pid, Path(folder or "."))
    assert status is None or done.status == status, f"{command} ended with {done.status}:\n{done.stderr}"
    return done


def profile(command, folder, env=None, status=0, stdin="", **settings):
    """Runs a command in `folder` under the library."""
    return run(command, folder, preloaded(env, **settings), status, stdin)


def heapmon(*arguments, folder=None, env=None, status=0):
    """Runs the built command."""
    return run([COMMAND, *arguments], folder, environment(env), status)


def report_json(*arguments):
    """`heapmon report` as parsed JSON, with every row."""
    return json.loads(heapmon("report", *arguments, "--format", "json", "--threshold", "0").stdout)


def parse_csv(text):
    """Rows as dictionaries, with numbers as numbers. A site's id stays text."""
    def value(column, cell):
        if column == "site" or not re.fullmatch(r"-?\d+(\.\d+)?", cell):
            return cell
        return float(cell) if "." in cell else int(cell)

    return [{column: value(column, cell) for column, cell in row.items()}
            for row in csv.DictReader(io.StringIO(text, newline=""))]


def read_csv(path):
    return parse_csv(Path(path).read_bytes().decode())


def only_row(rows, **wanted):
    """The one row whose columns have these values."""
    found = [row for row in rows if all(row[column] == value for column, value in wanted.items())]
    assert len(found) == 1, f"{len(found)} rows with {wanted} among {rows}"
    return found[0]


def wait_until(condition, timeout=TIMEOUT):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
