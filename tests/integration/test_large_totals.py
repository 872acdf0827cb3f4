"""A total of mappings that is too large for a figure is capped, and leaves all the other figures as they are."""
import pytest

from harness import compile_program, heapmon, only_row, profile


def reserve(folder, times):
    return profile([compile_program("huge_reservations.c"), times], folder)


# Past the largest figure, past the sign bit, and just after the process's counter has gone round.
@pytest.mark.parametrize("times", [140000, 270000, 524300])
def test_the_other_figures_stay_exact(times, tmp_path):
    done = reserve(tmp_path, times)
    assert only_row(done.sites, function="site_held")["live_bytes"] == 2000000 and "capped" not in done.stderr
    mappings = done.report("--kind", "mmap")
    assert (mappings["summary"]["total_bytes"], mappings["summary"]["live_bytes"]) == (1 << 60, 1 << 20)
    assert only_row(mappings["rows"], function="main")["allocations"] == times
    assert only_row(mappings["rows"], function="site_small_mapping")["total_bytes"] == 1 << 20
    assert "capped at 1 EiB" in heapmon("report", done.profile, "--kind", "mmap").stdout


def test_a_total_that_fits_is_exact(tmp_path):
    mappings = reserve(tmp_path, 100000).report("--kind", "mmap")
    assert only_row(mappings["rows"], function="main")["total_bytes"] == 100000 * (32 << 40)
