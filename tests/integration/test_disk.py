"""Output that cannot be written, or that must not be: the program goes on, and one line says what is lost."""
import os
import resource

import pytest

from harness import LIBRARY, compile_program, environment, only_row, preloaded, profile, read_csv, report_json, run

LEVELS = 16
SPREAD = 2**LEVELS


def run_on_own_disk(folder, mount_options, *arguments):
    """Profiles known_work onto a tmpfs that only it sees, and copies what it wrote to `kept`."""
    (folder / "disk").mkdir()
    script = 'mount -t tmpfs -o "$1" tmpfs disk && shift && env "$@" && cp -r --sparse=always disk kept'
    return run(["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", mount_options,
                f"LD_PRELOAD={LIBRARY}", compile_program("known_work.c"), *arguments],
               folder, environment(output="disk/", threshold=0))


def assert_one_line_at_the_start(done, *words):
    before, _, after = done.stderr.partition("main begins\n")
    assert done.stdout == "ok\n"
    assert len(before.splitlines()) == 1 and after == "", done.stderr
    assert all(word in before for word in words), before


def assert_totals_survive(done):
    """Stacks may have gone to the overflow row, but no allocation is missing, and no file is half-written."""
    assert done.stdout == "ok\n"
    report = done.report()
    assert only_row(report["rows"], function="site_work")["allocations"] == 1000
    assert report["summary"]["allocations"] == 1000 + SPREAD + 1  # With the buffer of stdout.
    assert {path.suffix for path in done.profile.parent.iterdir()} <= {".heapmon", ".csv"}
    for path in done.profile.parent.glob("*.csv"):
        assert sum(row["allocations"] for row in read_csv(path)) == 1000 + SPREAD + 1


def test_output_under_a_file(tmp_path):
    (tmp_path / "file").touch()
    done = profile([compile_program("known_work.c")], tmp_path, output="file/profile")
    assert_one_line_at_the_start(done, "file/profile", "Not a directory")


def test_read_only_disk(tmp_path):
    assert_one_line_at_the_start(run_on_own_disk(tmp_path, "ro"), "disk", "Read-only")


def test_disk_full_from_the_start(tmp_path):
    done = run_on_own_disk(tmp_path, "size=4k", LEVELS)
    assert_one_line_at_the_start(done, "disk", "No space")
    assert not list((tmp_path / "kept").iterdir())


@pytest.mark.parametrize("size", ["600k", "1m", "3m"])
def test_disk_fills_during_the_run(size, tmp_path):
    done = run_on_own_disk(tmp_path, f"size={size}", LEVELS)
    assert_totals_survive(done)
    assert "No space" in done.stderr or "could not grow" in done.stderr


@pytest.mark.parametrize("limit", [4096, 2**20])
def test_file_size_limit(limit, tmp_path):
    done = run([compile_program("known_work.c"), LEVELS], tmp_path, preloaded(),
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    if limit == 4096:
        assert_one_line_at_the_start(done, "too large")
    else:
        assert_totals_survive(done)
        assert "too large" in done.stderr or "could not grow" in done.stderr


@pytest.mark.parametrize("kind", ["symbolic", "dangling", "hard"])
@pytest.mark.parametrize("suffix", [".heapmon", ".csv", ".stacks.csv", ".intervals.csv"])
def test_planted_link_is_not_written_through(suffix, kind, tmp_path):
    victim = tmp_path / "victim"
    if kind != "dangling":
        victim.write_text("precious")
    (os.link if kind == "hard" else os.symlink)(victim, tmp_path / f"out{suffix}")
    done = profile([compile_program("known_work.c")], tmp_path, output="out", interval="1s")
    assert done.stdout == "ok\n"
    assert not victim.exists() if kind == "dangling" else victim.read_text() == "precious"
    (written,) = [path for path in done.profiles if path.resolve() != victim and not path.stat().st_nlink > 1]
    assert only_row(report_json(written)["rows"], function="site_work")["allocations"] == 1000


def test_planted_fifo_does_not_hang(tmp_path):
    for suffix in ".csv", ".stacks.csv", ".intervals.csv":
        os.mkfifo(tmp_path / f"out{suffix}")
    done = profile([compile_program("known_work.c")], tmp_path, output="out", interval="1s")
    assert only_row(done.report()["rows"], function="site_work")["allocations"] == 1000


def test_working_folder_was_removed(tmp_path):
    (tmp_path / "gone").mkdir()
    done = run([compile_program("known_work.c")], tmp_path / "gone", preloaded({"TMPDIR": tmp_path}),
               preexec_fn=(tmp_path / "gone").rmdir)
    (sites,) = tmp_path.glob("heapmon-*/*[0-9].csv")
    assert "No such file" in done.stderr.splitlines()[0] and f"wrote {sites}" in done.stderr


@pytest.mark.root
def test_folder_link_planted_by_someone_else(tmp_path):
    (tmp_path / "victim").mkdir()
    (tmp_path / "out").symlink_to("victim")
    assert os.getuid() == 0, "this test needs root"
    os.lchown(tmp_path / "out", 65534, 65534)
    done = profile([compile_program("known_work.c")], tmp_path, output="out/")
    assert_one_line_at_the_start(done, "belongs to someone else")
    assert not list((tmp_path / "victim").iterdir())
