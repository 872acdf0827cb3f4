"""The library and the command together on AArch64. A guest runs the ordinary tests, as far as it has their programs."""
import filecmp
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import guest
from harness import ROOT, TIMEOUT, run

GUEST_ROOT = guest.FOLDER / "root-with-python"
BIN = guest.FOLDER / "bin"

# The guest lacks Valgrind, gdb, servers and a compiler of its own. `-k` chooses among the tests of each file.
CHOSEN = {
    "hosts/test_hosts.py": "default or sampled",
    "integration/test_attach.py": "counts_exactly or asleep_in_read or first_thread",
    "integration/test_attach_calls.py": "transfer or time_that_is_left",
    "integration/test_attach_safety.py": "resumes or any_step or are_kept or no_room or memset",
    "integration/test_leaks.py": "stale_pointers or every_kind or awkward_state or sleep or a_wait",
    "integration/test_profile_files.py": "old_files",  # They were written on x86-64.
    # Without registers, one thread of no_kind_of_call has two stacks that fit: see the limits in docs/aarch64.md.
    "integration/test_threads.py": "lists_each_thread or (no_kind_of_call and not undumpable) or its_user or cut_stack",
    "integration/test_unseen.py": "prologue",
    "integration/test_unwinder.py": "(signal_frames and not mstackrealign) or churn or sqlite",
}


@pytest.fixture(scope="module", autouse=True)
def install():
    BIN.mkdir(exist_ok=True)
    with guest.locked(BIN):
        for built in "command/heapmon", "library/libheapmon.so", "library/libheapmon-checked.so":
            source, copy = guest.FOLDER / built, BIN / Path(built).name
            if not copy.exists() or not filecmp.cmp(source, copy):
                shutil.copy2(source, copy)
        # Debian compiles these as it installs them, and under emulation that takes minutes.
        subprocess.run(["/usr/bin/python3", "-m", "compileall", "-qq", "--invalidation-mode", "unchecked-hash",
                        *GUEST_ROOT.glob("usr/lib/python3*")], check=False)


def compile_for_guest(command, target):
    compiler, *arguments = command
    target.parent.mkdir(parents=True, exist_ok=True)
    with guest.locked(target.parent):
        if not target.exists():
            subprocess.run([*guest.COMPILERS[compiler].split(), *arguments, *guest.flags_for(GUEST_ROOT), "-o", target],
                           cwd=target.parent, check=False)
    return target.read_bytes() if target.exists() else b""


def run_in_guest(folder, pages, arguments):
    """Returns what the guest's pytest said of each test. results.txt has that as it comes."""
    command = ["env", f"BUILD_DIR={BIN}", f"PORT_TO_HOST={guest.PORT}",
               f"PYTHONPATH={ROOT}/tests/systems:{ROOT}/tests/integration",
               "/usr/bin/python3", "-m", "pytest", "-c", "tests/pytest.ini", "-p", "in_guest", "--tb=short", *arguments]
    paths = [ROOT / "tests", ROOT / "preload/include", *BIN.glob("*heapmon*")]
    results = []
    with guest.booted(folder, GUEST_ROOT, paths, f"cd {shlex.quote(str(ROOT))}; {shlex.join(command)}", pages,
                      timeout=7200) as port, open(folder / "results.txt", "w", buffering=1) as log:
        while "status" not in (message := json.loads(port.readline())):
            if "command" in message:
                data = compile_for_guest(message["command"], Path(message["target"]))
                port.write(len(data).to_bytes(8, "little") + data)
                port.flush()
            else:
                results.append(message)
                print("passed" if message["passed"] else "FAILED", f"{message['seconds']:.0f} s", message["test"],
                      message["text"], file=log)
        assert message["status"] in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return results


@pytest.mark.parametrize("pages", ["4k", "16k"])
@pytest.mark.parametrize("file", CHOSEN)
def test_in_a_guest(file, pages, tmp_path):
    results = run_in_guest(tmp_path, pages, [f"tests/{file}", "-k", CHOSEN[file]])
    failures = [f"{result['test']}\n{result['text']}" for result in results if not result["passed"]]
    assert results and not failures, "\n\n".join(failures)


def test_the_sources_that_only_aarch64_compiles_are_linted():
    sources = [path for top in ("core", "preload", "report") for path in (ROOT / top).glob("**/aarch64/*.cpp")]
    assert len(sources) >= 10
    done = run([ROOT / "scripts/lint", *sources], status=None, timeout=10 * TIMEOUT)
    assert done.status == 0, done.stdout + done.stderr
