"""A prefix means its latest run, and a folder its profiles, whatever else lies beside them."""
import os
import shutil

import pytest

from harness import compile_program, heapmon, only_row, profile, report_json

MB = 1000000


def job(folder, *sizes, output="job"):
    return profile([compile_program("holds_bytes.c"), *sizes], folder, output=output)


def held(path):
    return only_row(report_json(path)["rows"], function="site_held")["total_bytes"]


def test_check_judges_the_latest_run(tmp_path):
    for size, status in (MB, 0), (100 * MB, 1), (2 * MB, 0):
        job(tmp_path, size)
        heapmon("check", "job", "--max-peak", "10MiB", folder=tmp_path, status=status)
    assert "the latest run of job is job.3.heapmon" in heapmon("report", "job", folder=tmp_path).stderr
    assert [held(tmp_path / name) for name in ("job", "job.2", "job.heapmon", "job.csv")] == [2 * MB, 100 * MB, MB, MB]


def test_the_latest_run_need_not_have_the_highest_number(tmp_path):
    for size in 1, 2, 3:
        job(tmp_path, size * MB)
    (tmp_path / "job.2.heapmon").unlink()
    assert held(tmp_path / "job") == 3 * MB
    (tmp_path / "job.heapmon").unlink()
    assert held(tmp_path / "job") == 3 * MB
    job(tmp_path, 4 * MB)
    assert held(tmp_path / "job") == 4 * MB


def test_a_run_includes_its_children_and_no_others(tmp_path):
    job(tmp_path, MB, 50 * MB)
    heapmon("check", "job", "--max-peak", "10MiB", folder=tmp_path, status=1)
    job(tmp_path, MB, 2 * MB, 4 * MB)
    assert held(tmp_path / "job") == 7 * MB


def test_a_wrapper_is_left_out(tmp_path):
    heapmon("run", "-o", "job", "--", "env", compile_program("holds_bytes.c"), 20 * MB, folder=tmp_path)
    assert [process["program"] for process in report_json(tmp_path / "job")["processes"]] == ["holds_bytes"]


@pytest.mark.parametrize("other", ["job.7", "job.%p", "job.x", "jobs"])
def test_another_prefix_is_not_a_later_run(other, tmp_path):
    job(tmp_path, MB)
    job(tmp_path, 2 * MB, output=other)
    assert held(tmp_path / "job") == MB


def test_a_damaged_latest_run_does_not_pass_as_an_earlier_one(tmp_path):
    job(tmp_path, MB)
    os.utime(tmp_path / "job.heapmon", (1, 1))
    (tmp_path / "job.2.heapmon").write_bytes(b"HEAPMONC")
    assert "job.2.heapmon is truncated" in heapmon("check", "job", "--max-peak", "1G", folder=tmp_path, status=2).stderr


@pytest.mark.parametrize("make", [lambda path: shutil.copy("/bin/true", path), os.mkdir, os.mkfifo],
                         ids=["program", "folder", "pipe"])
def test_a_prefix_may_be_the_name_of_something_else(make, tmp_path):
    job(tmp_path, MB)
    make(tmp_path / "job")
    assert held(tmp_path / "job") == MB


def test_companions_do_not_block_a_folder(tmp_path):
    job(tmp_path, MB)
    job(tmp_path, 2 * MB, output=".hidden")
    (tmp_path / "._job.heapmon").write_bytes(b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        ")
    (tmp_path / ".#job.heapmon").symlink_to("user@host.1234")
    (tmp_path / "old.heapmon").mkdir()
    assert held(tmp_path) == 3 * MB
    (tmp_path / "damaged.heapmon").write_bytes(b"HEAPMONC")
    assert "damaged.heapmon" in heapmon("report", tmp_path, status=2).stderr
