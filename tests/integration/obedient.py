"""Drives programs/obedient.c, under the library or under `heapmon run`."""
import contextlib
import subprocess
from pathlib import Path

from harness import COMMAND, compile_program, started

LARGE = 3_000_000  # Over the default threshold.
ALLOCATE = f"allocate={LARGE}"


def obedient(*flags, **options):
    return compile_program("obedient.c", *flags, **options)


def order(process, *orders):
    """Returns what the program printed before it had carried out the orders."""
    lines = []
    for text in orders:
        print(text, file=process.stdin, flush=True)
        while (line := process.stdout.readline()) != "done\n":
            assert line, "the program has ended"
            lines.append(line.strip())
    return lines


def read_pid(process):
    return int(process.stdout.readline().removeprefix("pid "))


@contextlib.contextmanager
def under_run(folder, *orders, flags=()):
    """Yields the Popen of `heapmon run`, and the program's pid, once it has carried out the orders."""
    command = [COMMAND, "run", *flags, "--", obedient(), *orders, "pid"]
    with started(command, folder, stderr=subprocess.PIPE) as process:
        yield process, read_pid(process)


def state_of(pid):
    """The letter that ps shows; "Z" once it has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"
