"""Files of every released format version stay readable, and others are refused with the cause."""
import lzma
import os
import random
import re
import resource
import struct
import zlib

import pytest

from harness import COMMAND, ROOT, heapmon, only_row, report_json, run

# Of programs/warehouse.c. Never regenerate one: add a sample for each new version.
SAMPLES = sorted((ROOT / "tests/integration/samples").glob("*.heapmon.xz"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name.split(".")[0])
def sample(request):
    return lzma.decompress(request.param.read_bytes())


def test_there_is_a_sample_of_each_kind():
    assert {path.name.split("-")[0] for path in SAMPLES} == {"compact", "mapped"}


def test_there_is_a_sample_of_each_version():
    for kind, header in ("mapped", "core/format/layout.h"), ("compact", "report/store/compact.h"):
        newest = int(re.search(rf"k{kind.title()}Version = (\d+)", (ROOT / header).read_text())[1])
        stored = [lzma.decompress(path.read_bytes()) for path in SAMPLES if path.name.startswith(kind)]
        assert {struct.unpack_from("<I", data, 8)[0] for data in stored} == set(range(1, newest + 1))


def test_old_files_are_read(sample, tmp_path):
    path = tmp_path / "old.heapmon"
    path.write_bytes(sample)
    report = report_json(path)
    assert report["processes"][0]["program"] == "warehouse"
    row = only_row(report["rows"], total_bytes=5 << 20)
    assert (row["allocations"], row["live_bytes"], row["bytes_at_peak"]) == (2, 2 << 20, 5 << 20)
    if sample.startswith(b"HEAPMONC"):
        assert (row["function"], row["line"]) == ("site_large", 7)
    assert only_row(report_json(path, "--by", "thread")["rows"], thread="worker-*")["allocations"] == 30
    assert only_row(report_json(path, "--by", "scope")["rows"], scope="parse")["malloc_bytes"] == 480


def refusal(path):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
    done = run([COMMAND, "report", path], status=2, preexec_fn=limit_memory)
    assert done.stdout == "" and len(done.stderr.splitlines()) == 1 and str(path) in done.stderr
    return done.stderr


@pytest.mark.parametrize("damage, cause", [
    (lambda data: b"", "empty"),
    (lambda data: data[:10], "truncated"),
    (lambda data: data[:len(data.rstrip(b"\0")) // 8], "truncated"),
    (lambda data: data[:8] + b"\x63" + data[9:], "version 99, which is newer"),
    (lambda data: data[:12] + b"\xff" * (len(data) - 12), "corrupt"),
    (lambda data: b"site,function\r\n" + data, "not a heapmon profile"),
], ids=["empty", "header", "body", "newer", "corrupt", "foreign"])
def test_damaged_files_are_refused(sample, damage, cause, tmp_path):
    (tmp_path / "bad.heapmon").write_bytes(damage(sample))
    assert cause in refusal(tmp_path / "bad.heapmon")


def with_checksums(data):
    at = 12
    while data.startswith(b"HEAPMONC") and at + 8 <= len(data):
        end = at + 8 + struct.unpack_from("<I", data, at)[0]
        struct.pack_into("<I", data, at + 4, zlib.crc32(data[at + 8:end]))
        at = end
    return data


def test_whatever_the_reader_accepts_every_format_can_show(sample, tmp_path):
    used = sample[:len(sample.rstrip(b"\0")) + (1 << 17)]
    places = [at + step for at, byte in enumerate(used[:-8]) if byte for step in range(4)]
    views = [["-f", name] for name in ("text", "json", "html", "pprof", "folded", "massif", "prometheus")] + [
        ["--by", name, "--sort", "growth"] for name in ("stack", "type", "thread", "process", "scope")]
    chooser, statuses = random.Random(1), set()
    for turn in range(int(os.environ.get("MUTATIONS", 240))):
        damaged = bytearray(used)
        for place in chooser.sample(places, 3):
            damaged[place] = chooser.choice([0, 1, 127, 255, chooser.randrange(128)])
        (tmp_path / "odd.heapmon").write_bytes(with_checksums(damaged))
        done = heapmon("report", "odd.heapmon", *views[turn % len(views)], folder=tmp_path, status=None)
        assert done.status == 0 or (done.status == 2 and "odd.heapmon" in done.stderr), (turn, done)
        statuses.add(done.status)
    assert statuses == {0, 2}


def test_endless_input_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in refusal(tmp_path / "pipe")
    assert "not a regular file" in refusal("/dev/zero")


def test_one_bad_file_in_a_folder_is_named(sample, tmp_path):
    (tmp_path / "good.heapmon").write_bytes(sample)
    (tmp_path / "bad.heapmon").write_bytes(sample[:100])
    assert "bad.heapmon is truncated" in heapmon("report", tmp_path, status=2).stderr
