"""heapmon replaces and removes only files that it wrote, and loses none of what it wrote."""
import contextlib
import gzip
import os
import shutil

import pytest

from harness import (COMMAND, compile_program, heapmon, only_row, preloaded, profile, read_csv, run, started,
                     wait_until)

THEIRS = b"answer,42\n"
FORMATS = [".txt", ".csv", ".json", ".pb.gz", ".folded", ".massif", ".prom", ".html"]


def holder():
    return [compile_program("holds_bytes.c"), 4000000]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return profile(holder(), tmp_path_factory.mktemp("done"))


@contextlib.contextmanager
def server(folder, **settings):
    """Gives the process, and a function that sends it a line."""
    def ask(line):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ok\n"

    with started([compile_program("failed_upgrade.c")], folder, preloaded(output="p", **settings)) as process:
        ask("request")
        yield process, ask
        process.stdin.close()
        assert process.wait() == 0


def names_in(folder):
    return sorted(os.listdir(folder))


@pytest.mark.parametrize("content", [THEIRS, b""], ids=["written", "empty"])
def test_the_programs_files_survive_every_report(content, tmp_path):
    theirs = ["p.csv", "p.stacks.csv", "p.intervals.csv", ".p.state"]
    for name in theirs:
        (tmp_path / name).write_bytes(content)
    with server(tmp_path, interval="50ms") as (_, ask):
        wait_until((tmp_path / "p.heapmon.intervals.csv").exists)
        ask("upgrade")
        assert not (tmp_path / "p.heapmon.csv").exists()
    assert [(tmp_path / name).read_bytes() for name in theirs] == [content] * len(theirs)
    ours = ["p.heapmon", "p.heapmon.csv", "p.heapmon.stacks.csv", "p.heapmon.intervals.csv"]
    assert names_in(tmp_path) == sorted([*theirs, *ours, "damaged"])
    assert only_row(read_csv(tmp_path / "p.heapmon.csv"), function="site_request")["allocations"] == 2
    assert "site_request" in heapmon("report", "p.heapmon.csv", folder=tmp_path).stdout


@pytest.mark.parametrize("children", [[], [2000000]], ids=["alone", "tree"])
def test_the_summary_names_the_file_that_was_written(children, tmp_path):
    (tmp_path / "results.csv").write_bytes(THEIRS)
    said = heapmon("run", "-o", "results", "--", *holder(), *children, folder=tmp_path).stderr
    assert "wrote results.heapmon.csv" in said and (tmp_path / "results.csv").read_bytes() == THEIRS


def test_with_both_names_taken_the_profile_is_named(tmp_path):
    for name in "p.csv", "p.heapmon.csv":
        (tmp_path / name).write_bytes(THEIRS)
    said = profile(holder(), tmp_path, output="p").stderr
    assert "did not write" in said and f"heapmon report {tmp_path}/p.heapmon" in said
    assert (tmp_path / "p.csv").read_bytes() == (tmp_path / "p.heapmon.csv").read_bytes() == THEIRS


def test_the_files_of_a_run_whose_profile_is_gone_are_replaced(tmp_path):
    for _ in range(2):
        profile(holder(), tmp_path, output="p", interval="1h").profile.unlink()
    assert names_in(tmp_path) == ["p.csv", "p.intervals.csv", "p.stacks.csv"]
    assert only_row(read_csv(tmp_path / "p.intervals.csv"), function="site_held")


def requests_by_interval(folder):
    return [row["allocations"] for row in read_csv(folder / "p.intervals.csv") if row["function"] == "site_request"]


def test_intervals_go_on_after_a_failed_exec(tmp_path):
    with server(tmp_path, interval="50ms") as (_, ask):
        wait_until(lambda: (tmp_path / "p.intervals.csv").exists() and requests_by_interval(tmp_path))
        earlier = (tmp_path / "p.intervals.csv").read_text()
        for line in "upgrade", "request", "upgrade", "upgrade", "request":
            ask(line)
    assert (tmp_path / "p.intervals.csv").read_text().startswith(earlier)
    assert sum(requests_by_interval(tmp_path)) == 6
    assert names_in(tmp_path) == ["damaged", "p.csv", "p.heapmon", "p.intervals.csv", "p.stacks.csv"]


def test_an_exec_leaves_no_state_behind(tmp_path):
    profile(["env", "-i", "/bin/true"], tmp_path, output="p", interval="1h")
    assert names_in(tmp_path) == ["p.csv", "p.heapmon", "p.intervals.csv", "p.stacks.csv"]


def test_a_lost_state_costs_no_interval(tmp_path):
    with server(tmp_path, interval="300ms"):
        wait_until((tmp_path / ".p.state").exists)
        earlier = (tmp_path / "p.intervals.csv").read_text()
        (tmp_path / ".p.state").unlink()
    assert (tmp_path / "p.intervals.csv").read_text().startswith(earlier)


@pytest.mark.parametrize("content", [THEIRS, b'{"version":1,"answer":42}', b"main;work 42\n", gzip.compress(b"\n42"),
                                     b"<!DOCTYPE html>\n<title>heapmon</title>"], ids=range(5))
def test_no_command_replaces_another_file(content, done, tmp_path):
    (tmp_path / "theirs").write_bytes(content)
    (tmp_path / "link").symlink_to("theirs")
    with server(tmp_path) as (process, _):
        for words in ["report", done.profile], ["diff", done.profile, done.profile], ["snapshot", process.pid]:
            for name in "theirs", "link":
                assert "did not write" in heapmon(*words, "-o", name, folder=tmp_path, status=2).stderr
    assert (tmp_path / "theirs").read_bytes() == content and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("verb, ending", [*(("report", one) for one in FORMATS),
                                          *(("diff", one) for one in (".txt", ".csv", ".json", ".html"))])
def test_a_command_replaces_its_own_file(verb, ending, done, tmp_path):
    words = [verb, done.profile, done.profile, "-o"]
    first, copy = tmp_path / f"first{ending}", tmp_path / f"copy{ending}"
    first.touch()
    for _ in range(2):
        heapmon(*words, first)
    shutil.copyfile(first, copy)
    heapmon(*words, copy, status=2 if ending == ".folded" else 0)
    first.write_bytes(THEIRS)
    heapmon(*words, first, status=2)


@pytest.mark.parametrize("grouping", ["stack", "function", "module", "type", "language", "thread", "process", "scope"])
def test_every_table_is_known_as_heapmons(grouping, done, tmp_path):
    (tmp_path / "a.csv").write_text(heapmon("report", done.profile, "--by", grouping, "-f", "csv").stdout)
    heapmon("report", done.profile, "-o", tmp_path / "a.csv")
    assert only_row(read_csv(tmp_path / "a.csv"), function="site_held")


def test_an_unknown_ending_is_refused_with_the_known_ones(done, tmp_path):
    said = heapmon("report", done.profile, "-o", "x.svg", folder=tmp_path, status=2).stderr
    assert ".svg" in said and all(ending in said for ending in FORMATS)
    said = heapmon("diff", done.profile, done.profile, "-o", "x.folded", folder=tmp_path, status=2).stderr
    assert ".txt, .csv, .json, .html" in said and names_in(tmp_path) == []
    for words in ["x.svg", "-f", "text"], ["x"], ["x.2026-01-31"], ["x.v2"], ["x.out"], [".x"]:
        heapmon("report", done.profile, "-o", *words, folder=tmp_path)
        assert (tmp_path / words[0]).read_text().startswith("holds_bytes[")


@pytest.mark.root
@pytest.mark.parametrize("output", ["/dev/null", "/dev/stdout", "/dev/nul", "/dev/", "/dev/../dev/null"])
@pytest.mark.parametrize("way", ["run", "preload"])
def test_no_file_is_made_among_the_devices(way, output, tmp_path):
    # In a /dev of the test's own.
    script = ('mount -t tmpfs none /dev && ln -s /proc/self/fd/1 /dev/stdout && mknod /dev/null c 1 3 && '
              '"$@" && ls -A /dev')
    start = [COMMAND, "run", "-o", output] if way == "run" else [
        "env", f"LD_PRELOAD={preloaded()['LD_PRELOAD']}", f"HEAPMON_OUTPUT={output}"]
    done = run(["unshare", "--mount", "sh", "-c", script, "sh", *start, *holder(), 2000000], tmp_path)
    assert done.stdout.split() == ["null", "stdout"] and names_in(tmp_path) == []
    assert done.stderr.count("no place for files") == 1
