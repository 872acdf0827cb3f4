"""Has Spin try every interleaving of the protocols whose ordering ThreadSanitizer cannot see."""
import re
from pathlib import Path

import pytest

from harness import run


def check(model, folder, *macros):
    run(["spin", *(f"-D{macro}" for macro in macros), "-a", Path(__file__).with_name(f"{model}.pml")], folder)
    run(["gcc", "-DSAFETY", "-DNOREDUCE", "-w", "-o", "pan", "pan.c"], folder)
    return run([folder / "pan", "-w20", "-m100000"], folder).stdout


@pytest.mark.parametrize("model", ["handshake", "journal"])
def test_a_protocol_holds_in_every_interleaving(model, tmp_path):
    output = check(model, tmp_path)
    assert "errors: 0" in output and not re.search("too small|not completed", output), output
    # A step that is never reached would hide an assertion. Only the end of the endless `memory` may be one.
    assert re.findall(r'\.pml:\d+, state \d+, "(.*)"', output) == ["-end-"], output


@pytest.mark.parametrize("model, weakening", [
    ("handshake", "NO_MEMBARRIER"), ("handshake", "RELAXED_MODE"), ("handshake", "LATE_TICK"),
    ("journal", "RELEASE_ONLY"), ("journal", "FENCE_AFTER_ONLY"), ("journal", "ONE_READ"),
])
def test_it_fails_without_any_one_of_its_orderings(model, weakening, tmp_path):
    assert "assertion violated" in check(model, tmp_path, weakening)
