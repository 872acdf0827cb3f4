"""A profile gets its names though its binaries are gone: from what its watcher kept, or from a folder of binaries."""
import os
import shutil
import signal
import struct
from pathlib import Path

import pytest

from attaching import UNSHARE
from harness import (COMMAND, LIBRARY, TIMEOUT, compile_program, environment, heapmon, only_row, profile, report_json,
                     run, started, wait_until)
from watching import CACHE, MORE, go_on, is_finished, live_bytes, running, watched

SLOT_BYTES = 128 << 10


def names_in(path, *flags):
    return {row["function"]: row["live_bytes"] for row in report_json(path, *flags)["rows"]}


def slots_of(path):
    """The offset and sequence number of each slot of kept names."""
    data = path.read_bytes()
    (tables,) = struct.unpack_from("I", data, 128 + 8 + 4 * 8)
    (first_segment,) = struct.unpack_from("Q", data, tables + 8)
    return {offset: struct.unpack_from("Q", data, offset)[0]
            for offset in (first_segment - 2 * SLOT_BYTES, first_segment - SLOT_BYTES)}


def test_a_container_that_is_killed_leaves_the_names_of_its_large_sites(tmp_path):
    for name in "image", "volume":
        (tmp_path / name).mkdir()
    program = shutil.copy(*watched(), tmp_path / "image")
    command = [*UNSHARE, "--pid", "--fork", "--mount-proc", "env", f"LD_PRELOAD={LIBRARY}", program, "ready", "more",
               "wait"]
    path = tmp_path / "volume/p.heapmon"
    with started(command, tmp_path, environment(output="volume/p")) as process:
        assert process.stdout.readline() == "1\n"
        wait_until(lambda: max(slots_of(path).values()) == 1)
        print(file=process.stdin, flush=True)
        wait_until(lambda: max(slots_of(path).values()) == 2)
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGKILL)
        process.wait(TIMEOUT)
    os.remove(program)
    assert not is_finished(path)
    report = report_json(path)
    assert only_row(report["rows"], function="site_more")["file"].endswith("watched.c")
    assert names_in(path) == {"site_cache": CACHE, "site_more": MORE} and "no symbols" not in str(report["caveats"])

    # As if the kill had come while the later slot was written.
    slots = slots_of(path)
    with open(path, "r+b") as file:
        file.seek(max(slots, key=slots.get) + 40)
        file.write(bytes(16))
    assert names_in(path)["site_cache"] == CACHE and "site_more" not in names_in(path)


def without_binary(folder, program, is_compact=False):
    """A profile that has no names, because its binary was gone when they were looked for."""
    (folder / "volume").mkdir()
    copy = shutil.copy(program, folder / "app")
    profile([copy, "kill"], folder, status=-signal.SIGKILL, watch=0, output="volume/p")
    os.remove(copy)
    if is_compact:
        heapmon("internal", "finish", folder / "volume/p.heapmon")
    assert "site_cache" not in names_in(folder / "volume/p.heapmon")
    return folder / "volume/p.heapmon"


@pytest.mark.parametrize("is_compact", [False, True])
@pytest.mark.parametrize("place", ["flag", "variable", "beside", "debug file"])
def test_named_later(place, is_compact, tmp_path):
    (program,) = watched()
    path = without_binary(tmp_path, program, is_compact)
    store = tmp_path / "volume" if place == "beside" else tmp_path / "store/usr/bin"
    store.mkdir(parents=True, exist_ok=True)
    shutil.copy(compile_program("watched.c", "-O0", "-Wl,--build-id"), store / "app")  # Another build.
    run(["objcopy", *(["--only-keep-debug"] if place == "debug file" else []), program, store / "any name"])
    has_flags = place in ("flag", "debug file")
    flags = ["--symbols", tmp_path / "store", "--symbols", tmp_path / "volume"] if has_flags else []
    env = {"HEAPMON_SYMBOLS": f" absent : {tmp_path}/store\r"} if place == "variable" else {}
    assert "watched.c:" in (shown := heapmon("report", *flags, path, env=env).stdout)
    assert "site_cache" in shown and "no symbols" not in shown


def test_every_command_that_reads_a_profile_takes_the_folder(tmp_path):
    (program,) = watched()
    path = without_binary(tmp_path, program)
    other = profile(watched("more"), tmp_path, output="other").folder / "other.heapmon"
    assert "site_cache" in heapmon("diff", path, other).stdout
    assert "site_cache" not in heapmon("diff", path, other, "--symbols", program.parent).stdout
    assert "site_cache" in heapmon("check", path, "--max-peak", "1k", "--symbols", program.parent, status=None).stdout
    for verb in "top", "snapshot", "run", "attach":
        assert "--symbols" in heapmon(verb, "--help").stdout
    assert "cannot search absent" in heapmon("report", path, "--symbols", "absent", status=2).stderr


def test_a_stripped_program_is_named_from_its_debug_file(tmp_path):
    (program,) = watched()
    run(["strip", program, "-o", tmp_path / "app"])
    (tmp_path / "debug").mkdir()
    run(["objcopy", "--only-keep-debug", program, tmp_path / "debug/x"])
    heapmon("run", "-o", "with", "--symbols", "debug", "--", "./app", folder=tmp_path)
    assert live_bytes(tmp_path / "with.heapmon", "site_cache") == CACHE
    heapmon("run", "-o", "without", "--", "./app", folder=tmp_path)
    assert "site_cache" not in names_in(tmp_path / "without.heapmon")
    assert names_in(tmp_path / "without.heapmon", "--symbols", tmp_path / "debug") == {"site_cache": CACHE}


def test_an_interval_with_no_new_stack_opens_no_binary(tmp_path):
    with running(watched("more", "ready"), tmp_path, interval="1h", watch=0) as process:
        def opened():
            run(["strace", "-f", "-e", "trace=openat", "-o", "trace", COMMAND, "internal", "interval", "p.heapmon"],
                tmp_path)
            return (tmp_path / "trace").read_text()

        assert '/watched"' in opened() and '/watched"' not in opened()
        go_on(process)
