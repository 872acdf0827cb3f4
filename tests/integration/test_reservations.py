"""Address space that is reserved and barely used does not hold up a program's exit."""
from harness import compile_program, only_row, profile


def test_exit_does_not_walk_it(tmp_path):
    done = profile([compile_program("vast_reservation.c"), 32 << 10], tmp_path)
    assert only_row(done.sites, function="site_held")["live_allocations"] == 3


def test_leak_scan_finds_the_pointers_between_its_holes(tmp_path):
    done = profile([compile_program("vast_reservation.c"), 64], tmp_path, leaks=1)
    assert only_row(done.sites, function="site_held")["leaked_allocations"] == 0
    assert only_row(done.sites, function="site_lost")["leaked_allocations"] == 1
