"""A small child keeps its first calls in a log until it needs a profile. Nothing may be lost by that."""
import pytest

from harness import CHECKED_LIBRARY, compile_program, heapmon, only_row, parse_csv, profile, wait_until

COLUMNS = ["stack", "allocations", "total_bytes", "live_allocations", "live_bytes", "bytes_at_peak",
           "temporary_allocations"]


def run_child(folder, then, *flags, **settings):
    """Returns when the child had a profile, and the profiles that it left."""
    folder.mkdir()
    done = profile(["sh", "-c", '"$0" "$1"; true', compile_program("late_start.c", *flags), then], folder,
                   {"LD_PRELOAD": CHECKED_LIBRARY}, threshold=None, **settings)
    return done.stdout.strip(), [path for path in done.profiles if "late_start" in path.name]


def run_with_log(folder, then, *flags, **settings):
    """A child that is held up on a busy machine grows too old for its log, and is run again."""
    for attempt in range(20):
        when, profiles = run_child(folder / str(attempt), then, *flags, **settings)
        if when == "late":
            return profiles
    pytest.fail("the child always had a profile at once")


def rows_of(path, *flags):
    return parse_csv(heapmon("report", path, "--format", "csv", "--threshold", "0", *flags).stdout)


def figures_of(path):
    return [sorted([row[column] for column in COLUMNS] for row in rows_of(path, "--by", "stack", "--kind", kind)
                   if "site_" in row["stack"])
            for kind in ("heap", "mmap")]


@pytest.mark.parametrize("then", ["grow", "many", "thread", "fork", "grow-and-die"])
def test_the_figures_are_those_of_a_child_that_records_at_once(then, tmp_path):
    (logged,) = run_with_log(tmp_path, then)
    when, (direct,) = run_child(tmp_path / "direct", then, watch=0)
    assert when == "early"
    wait_until(logged.with_suffix(".csv").exists)
    assert figures_of(direct)[0] and figures_of(logged) == figures_of(direct)


def test_a_signal_handler_may_start_the_recording_at_any_moment(tmp_path):
    for attempt in range(10):
        (tmp_path / str(attempt)).mkdir()
        (logged,) = run_with_log(tmp_path / str(attempt), "signal")
        many = only_row(rows_of(logged), function="site_many")
        assert (many["allocations"], many["live_allocations"]) == (20000, 1)


def test_calls_keep_their_times(tmp_path):
    (logged,) = run_with_log(tmp_path, "idle")
    assert only_row(rows_of(logged), function="site_zeroed")["mean_lifetime_seconds"] >= 0.25


def test_a_call_by_one_of_glibcs_own_names_is_counted(tmp_path):
    (logged,) = run_with_log(tmp_path, "grow", "-DBY_OLD_NAME")
    assert only_row(rows_of(logged), function="site_old_name")["live_bytes"] == 77


def test_sampling(tmp_path):
    (logged,) = run_with_log(tmp_path, "grow", sample="1KiB")
    resized = only_row(rows_of(logged), function="site_resized")
    assert 200_000 <= resized["total_bytes"] < 250_000 and resized["live_bytes"] == 0


@pytest.mark.parametrize("then", ["end", "die"])
def test_a_child_that_stays_small_leaves_nothing(then, tmp_path):
    assert run_with_log(tmp_path, then) == []


@pytest.mark.parametrize("flags, settings", [
    (["-DSERVES"], {}), ([], {"leaks": 1}), ([], {"interval": "1h"})])
def test_a_child_that_may_need_its_profile_has_one_at_once(flags, settings, tmp_path):
    assert run_child(tmp_path / "run", "end", *flags, **settings)[0] == "early"
