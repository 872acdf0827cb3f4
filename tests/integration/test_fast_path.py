"""What the library does for a usual malloc and free, instruction by instruction."""
import collections

import pytest

from harness import compile_program, profile


def trace(folder, **settings):
    found = collections.defaultdict(set)
    for line in profile([compile_program("fast_path.c")], folder, **settings).stdout.splitlines():
        thread, what, number = line.split()
        found[int(thread), what].add(int(number))
    return found


@pytest.mark.parametrize("settings, budget", [({}, 315), ({"sample": "512KiB"}, 43), ({"collect": 0}, 43)])
def test_a_pair_keeps_to_its_budget_of_instructions(settings, budget, tmp_path):
    found = trace(tmp_path, **settings)
    assert 10 < max(found[0, "instructions"] | found[1, "instructions"]) <= budget


@pytest.mark.parametrize("settings", [{}, {"sample": "512KiB"}])
def test_no_thread_touches_a_cache_line_that_another_writes(settings, tmp_path):
    found = trace(tmp_path, **settings)
    assert found[0, "reads"] & found[1, "reads"], "both read the library's own variables"
    for writer, other in (0, 1), (1, 0):
        assert found[writer, "writes"]
        assert not found[writer, "writes"] & (found[other, "writes"] | found[other, "reads"])
