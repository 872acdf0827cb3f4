"""What the tests of `heapmon attach` and `heapmon threads` share."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness import COMMAND, TIMEOUT, Run, compile_program, environment, started, wait_until

NOBODY = 65534
UNSHARE = ["unshare"] if os.geteuid() == 0 else ["unshare", "--map-root-user"]


@contextlib.contextmanager
def target(command, folder=None, env=None, **options):
    """A program that has printed its first "ok"."""
    with started(command, folder, env, **options) as process:
        assert process.stdout.readline() == "ok\n"
        yield process


def server(*arguments, flags=(), **options):
    return target([compile_program("attach_server.c", *flags), *arguments], **options)


def ask(process, *requests):
    for request in requests:
        print(request, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ok\n"


def end(process):
    """Closes its input, and asserts that it then exits with 0."""
    process.stdin.close()
    assert process.wait(TIMEOUT) == 0


@contextlib.contextmanager
def attached(pid, folder, *flags, env=None, command=(COMMAND,), **options):
    """Attached inside the block, and detached by Ctrl-C after it. Yields the command, whose `done` is then its Run."""
    Path(folder).mkdir(exist_ok=True)
    with started([*command, "attach", pid, "--threshold", "0", *flags], folder, environment(env),
                 stderr=subprocess.PIPE, **options) as process:
        messages = ""
        while "attached to" not in messages:
            line = process.stderr.readline()
            assert line, messages
            messages += line
        yield process
        process.send_signal(signal.SIGINT)
        messages += process.stderr.read()
        process.done = Run(process.wait(TIMEOUT), "", messages, pid, Path(folder))
        assert process.done.status in (0, -signal.SIGKILL), messages


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split(":", 1)[1].strip() for line in lines if line.startswith(f"{name}:"))


def wait_until_asleep(pid):
    wait_until(lambda: status_field(pid, "State").startswith("S"))


def outward_state(pid):
    """What must be the same after heapmon has gone as before it came."""
    fields = {name: status_field(pid, name) for name in ("Threads", "TracerPid", "SigBlk", "SigIgn", "SigPnd")}
    fields["SigCgt"] = int(status_field(pid, "SigCgt"), 16) & ~(3 << 31)  # glibc's own, set up with a first thread.
    fields["descriptors"] = sorted(os.listdir(f"/proc/{pid}/fd"))
    fields["shared"] = [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if " rw-s " in line]
    return fields


def only_child(pid):
    return int(wait_until(Path(f"/proc/{pid}/task/{pid}/children").read_text))


def sabotage(step, **variables):
    """Variables that make the command send a signal just before that step; by default SIGKILL, to itself."""
    return {"LD_PRELOAD": compile_program("attach_saboteur.c"), "STEP": step, **variables}
