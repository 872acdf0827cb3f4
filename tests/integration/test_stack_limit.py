"""Past the limit on stacks, new ones go to an overflow row and the totals stay exact."""
from harness import compile_program, only_row, profile


def test_overflow_row(tmp_path):
    done = profile([compile_program("known_work.c"), 12], tmp_path, max_stacks=100)
    assert len(done.stacks) <= 101
    (overflow,) = [row for row in done.stacks if "overflow" in row["stack"]]
    spread = only_row(done.sites, function="site_spread")
    assert spread["allocations"] + overflow["allocations"] == 4096 + 1  # With the buffer of stdout.
    assert overflow["live_allocations"] == 1
    assert only_row(done.sites, function="site_work")["allocations"] == 1000
    assert done.report()["summary"]["allocations"] == 1000 + 4096 + 1
    assert "HEAPMON_MAX_STACKS" in done.stderr


def test_no_overflow_under_the_limit(tmp_path):
    done = profile([compile_program("known_work.c"), 12], tmp_path, max_stacks=5000)
    assert len(done.stacks) == 1 + 4096 + 1
    assert "HEAPMON_MAX_STACKS" not in done.stderr
