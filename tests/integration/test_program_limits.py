"""heapmon lives within the limit on locked memory, and has no privilege that the program has dropped."""
import errno
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import COMMAND, LIBRARY, compile_program, only_row, preloaded, run, started, wait_until

pytestmark = pytest.mark.root

CURRENT, FUTURE, ON_FAULT = 1, 2, 4
LIMITED = ["prlimit", f"--memlock={8 << 20}", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.mark.parametrize("flags, heap, error", [
    (CURRENT | FUTURE, 1, 0), (CURRENT, 4 << 20, 0), (FUTURE, 1, 0), (CURRENT | FUTURE | ON_FAULT, 1, 0),
    (CURRENT | FUTURE, 9 << 20, errno.ENOMEM), (CURRENT | 8, 1, errno.EINVAL)])
def test_mlockall_locks_the_programs_memory_alone(flags, heap, error):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program, library, _ = (shutil.copy(path, folder)
                               for path in (compile_program("locks_memory.c"), LIBRARY, COMMAND))
        command = ["HEAPMON_THRESHOLD=0", program, flags, heap]
        plain, profiled = (run([*LIMITED, "env", f"LD_PRELOAD={path}", *command], folder) for path in ("", library))
        for done in plain, profiled:
            assert done.stdout.split()[:2] == [str(error), "20000"]
        assert int(profiled.stdout.split()[2]) == pytest.approx(int(plain.stdout.split()[2]), abs=64)
        assert only_row(profiled.sites, function="site_blocks")["live_bytes"] == 20000 * 64


def privileges_by_thread(pid):
    return {(task / "comm").read_text().strip(): [line for line in (task / "status").read_text().splitlines()
                                                  if line.startswith(("Cap", "NoNewPrivs", "Uid", "Gid"))]
            for task in Path(f"/proc/{pid}/task").iterdir()}


@pytest.mark.parametrize("way", ["capset", "syscall", "bounding", "no_new_privs", "one_threads_user", "keep_then_use",
                                 "instruction"])
def test_the_reader_keeps_no_privilege_that_the_program_dropped(way, tmp_path):
    with started([compile_program("drops_privileges.c"), way], tmp_path, preloaded(log="off")) as process:
        assert process.stdout.read(1) == "."
        wait_until(lambda: "heapmon" in privileges_by_thread(process.pid))

        def are_equal():
            program, reader = privileges_by_thread(process.pid).values()
            return program == reader

        if way == "instruction":  # No hook sees it, so the reader has to notice.
            wait_until(are_equal)
        assert are_equal()
