"""PREFIX.intervals.csv and PREFIX.scopes.csv, while the program runs and after."""
import contextlib
import gzip
import subprocess
from datetime import datetime, timezone

from harness import (compile_program, heapmon, only_row, parse_csv, preloaded, read_csv, report_json, started,
                     wait_until)
from obedient import obedient, order


class Stepper:
    def __init__(self, process, folder):
        self.process, self.folder, self.path = process, folder, folder / "run.intervals.csv"

    def do(self, steps):
        self.process.stdin.write(steps)
        self.process.stdin.flush()
        assert self.process.stdout.read(len(steps)) == steps

    def rows(self):
        return read_csv(self.path) if self.path.exists() else []

    def await_intervals(self, count=2):
        """The first of them may have begun before the last step."""
        def ends():
            return len({row["end_seconds"] for row in self.rows()})
        wanted = ends() + count
        wait_until(lambda: ends() >= wanted)

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0

    def total(self, function, column="allocations"):
        return sum(row[column] for row in self.rows() if row["function"] == function)


@contextlib.contextmanager
def stepper(folder, **settings):
    env = preloaded(**{"output": "run", "interval": "50ms", **settings})
    with started([compile_program("stepper.c")], folder, env, stderr=subprocess.DEVNULL) as process:
        yield Stepper(process, folder)


def test_intervals_add_up_to_the_run(tmp_path):
    with stepper(tmp_path) as program:
        program.do("ka")
        program.await_intervals()
        inode, early = program.path.stat().st_ino, program.path.read_bytes()
        program.do("fa")
        program.await_intervals()
        program.do("a")
        program.end()
    assert program.path.stat().st_ino == inode and program.path.read_bytes().startswith(early)
    rows, summary = program.rows(), report_json(tmp_path / "run.heapmon")["summary"]
    assert list(rows[0]) == ["start_seconds", "end_seconds", "site", "function", "file", "line", "module",
                             "allocations", "total_bytes", "live_allocations", "live_bytes", "allocator_seconds",
                             "end_time"]
    for column in "allocations", "total_bytes":
        assert sum(row[column] for row in rows) == summary[column]
    assert program.total("site_churn") == 300
    kept = [row["live_bytes"] for row in rows if row["function"] == "site_kept"]
    assert set(kept[:-1]) == {1 << 20} and kept[-1] == 0
    spans = sorted({(row["start_seconds"], row["end_seconds"]) for row in rows})
    assert [start for start, _ in spans] == [0] + [end for _, end in spans[:-1]]
    assert {row["site"] for row in rows} - {""} == {row["site"] for row in read_csv(tmp_path / "run.csv")}
    assert not list(tmp_path.glob(".*"))


def test_what_is_cut_goes_to_other(tmp_path):
    with stepper(tmp_path, threshold="1MiB") as program:
        program.do("ka")
        program.await_intervals(3)
        program.end()
    assert {row["function"] for row in program.rows()} == {"site_kept", "(other)"}
    assert program.total("(other)") >= 100
    last = program.rows()[-1]["end_seconds"]
    assert only_row(program.rows(), function="site_kept", end_seconds=last)["live_bytes"] == 1 << 20


def test_a_slow_leak_is_listed_from_the_threshold_until_it_is_freed(tmp_path):
    env = preloaded(output="run", interval="20ms", threshold="1MiB", log="off")
    with started([obedient()], tmp_path, env) as process:
        program = Stepper(process, tmp_path)
        for step in "allocate=600000", "allocate=600000", "free":
            order(process, step)
            program.await_intervals(3)
        program.end()
    held = [row["live_bytes"] for row in program.rows() if row["function"] == "ordered_site"]
    assert len(held) >= 3 and set(held[:-1]) == {1_200_000} and held[-1] == 600_000


def test_end_time_is_in_utc(tmp_path):
    before = datetime.now(timezone.utc).timestamp()
    with stepper(tmp_path, env={"TZ": "XXX-7"}) as program:
        program.await_intervals(3)
        program.end()
    start = report_json(tmp_path / "run.heapmon")["processes"][0]["start_unix_seconds"]
    assert before <= start
    for row in program.rows():
        end = datetime.strptime(row["end_time"], "%Y-%m-%dT%H:%M:%S.%f%z")
        assert row["end_time"].endswith("Z") and abs(end.timestamp() - start - row["end_seconds"]) < 0.5


def test_a_full_file_is_archived_and_few_archives_stay(tmp_path):
    foreign = tmp_path / "run.intervals.2.csv.gz"
    foreign.write_bytes(gzip.compress(b"the user's own"))
    (tmp_path / "run.intervals.5.csv.gz").write_bytes(gzip.compress(b"start_seconds,end_seconds,site,function,old\n"))
    with stepper(tmp_path, interval="10ms") as program:
        program.await_intervals(1)
        assert list(tmp_path.glob("*.gz")) == [foreign]
        for turn in range(10):
            if turn >= 2:
                program.do("a")
            inode = program.path.stat().st_ino
            with open(program.path, "a", newline="") as file:
                file.write(f"0,0,,turn {turn},{'x' * (4 << 20)},,,0,0,0,0,0,\r\n")
            wait_until(lambda: program.path.stat().st_ino != inode)
        program.end()
    assert gzip.decompress(foreign.read_bytes()) == b"the user's own" and len(list(tmp_path.glob("*.gz"))) == 9
    rows = [row for number in (9, 8, 7, 6, 5, 4, 3, 1)
            for row in parse_csv(gzip.decompress((tmp_path / f"run.intervals.{number}.csv.gz").read_bytes()).decode())]
    assert [row["function"] for row in rows if row["end_time"] == ""] == [f"turn {turn}" for turn in range(2, 10)]
    rows = [row for row in rows if row["end_time"] != ""] + program.rows()
    assert sum(row["allocations"] for row in rows if row["function"] == "site_churn") == 800
    spans = list(dict.fromkeys((row["start_seconds"], row["end_seconds"]) for row in rows))
    assert [start for start, _ in spans[1:]] == [end for _, end in spans[:-1]]
    assert program.path.stat().st_size < 1 << 20


def test_a_run_shorter_than_its_interval_has_one(tmp_path):
    (tmp_path / "run.intervals.csv").write_text("start_seconds,end_seconds,site,function,of an earlier run\n")
    with stepper(tmp_path, interval="1h") as program:
        program.do("a")
        program.end()
    assert only_row(program.rows(), function="site_churn", start_seconds=0)["allocations"] == 100


def test_counts_go_on_after_a_clear(tmp_path):
    with stepper(tmp_path) as program:
        program.do("aaa")
        program.await_intervals()
        program.do("ca")
        program.end()
    assert program.total("site_churn") == 400


def test_a_rotated_file_starts_with_its_header(tmp_path):
    with stepper(tmp_path) as program:
        program.do("a")
        program.await_intervals()
        program.path.rename(tmp_path / "old.csv")
        program.await_intervals()
        program.do("aa")
        program.end()
    assert program.total("site_churn") == 200


def test_scopes_per_interval(tmp_path):
    with stepper(tmp_path) as program:
        program.await_intervals(1)
        program.do("ss")
        program.await_intervals()
        program.do("s")
        program.end()
    rows = read_csv(tmp_path / "run.scopes.csv")
    assert len(rows) >= 2 and {row["scope"] for row in rows} == {"request"}
    assert [sum(row[column] for row in rows) for column in ("calls", "malloc_calls", "malloc_bytes")] == [3, 300, 15000]


def test_running_then_cut_short_then_finished_from_outside(tmp_path):
    path = tmp_path / "run.heapmon"
    with stepper(tmp_path, watch=0) as program:
        program.do("a")
        program.await_intervals()
        assert report_json(path)["summary"]["ending"] == "running"
        heapmon("internal", "now", path)
        assert only_row(read_csv(tmp_path / "run.csv"), function="site_churn")["allocations"] == 100
        program.do("a")
    assert report_json(path)["summary"]["ending"] == "cut_short"
    assert "cut short" in heapmon("internal", "finish", path).stderr
    assert program.total("site_churn") == 200
    assert report_json(path)["summary"]["ending"] == "cut_short"
