"""What grows, and how old its blocks are."""
import pytest
from harness import compile_program, heapmon, only_row, preloaded, profile, report_json, started, wait_until


def growing(rows):
    return [row["function"] for row in rows if row["growth_bytes_per_second"] != 0]


def test_a_slow_leak_comes_first_and_alone(tmp_path):
    done = profile([compile_program("growth.c"), 3], tmp_path, sort="growth")
    assert growing(done.sites) == ["slow_leak"]
    assert done.sites[0]["growth_bytes_per_second"] == pytest.approx(50_000, rel=0.1)
    assert done.sites[0]["hint"].startswith("still growing")
    assert 1 < done.sites[0]["mean_age_seconds"] < only_row(done.sites, function="steady_cache")["mean_age_seconds"] - 1
    assert only_row(done.sites, function="steady_cache")["mean_age_seconds"] > 2.9
    assert only_row(done.sites, function="steady_cache")["hint"] == ""
    assert "Still growing:" in heapmon("report", done.profile).stdout


def test_the_summary_names_growth_under_the_threshold(tmp_path):
    done = profile([compile_program("growth.c"), 3], tmp_path, threshold=None)
    [line] = [line for line in done.stderr.splitlines() if "still growing by" in line]
    assert line.endswith("slow_leak")


def test_growth_shows_in_a_running_process(tmp_path):
    def report_after_three_seconds():
        report = report_json(process.pid, "--sort", "growth")
        return any(row["function"] == "slow_leak" and row["live_bytes"] > 150_000 for row in report["rows"]) and report

    with started([compile_program("growth.c"), 1000], tmp_path, preloaded()) as process:
        wait_until(lambda: any(path.read_bytes().startswith(b"HEAPMON") for path in tmp_path.glob("*.heapmon")))
        rows = wait_until(report_after_three_seconds)["rows"]
    assert growing(rows) == ["slow_leak"]
    assert rows[0]["growth_bytes_per_second"] == pytest.approx(50_000, rel=0.1)
