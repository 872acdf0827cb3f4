"""A plugin for the pytest in aarch64_command.py's guest. The host compiles for it, and hears each result."""
import json
import os

import harness

port = open(os.environ["PORT_TO_HOST"], "r+b", buffering=0)


def tell(**message):
    data = json.dumps(message).encode() + b"\n"
    while data:
        data = data[port.write(data):]


def receive(size):
    data = b""
    while len(data) < size:
        data += port.read(min(size - len(data), 1 << 20))
    return data


def compile_on_host(command, target):
    tell(command=command, target=str(target))
    size = int.from_bytes(receive(8), "little")
    assert size > 0, f"the host could not compile {command}"
    target.write_bytes(receive(size))
    target.chmod(0o755)


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        tell(test=report.nodeid, passed=report.passed, text=report.longreprtext, seconds=report.duration)


def pytest_sessionfinish(exitstatus):
    tell(status=int(exitstatus))


harness.run_compiler = compile_on_host
