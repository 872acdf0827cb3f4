"""A password on the command line reaches no profile and no report."""
import contextlib
import lzma

import pytest

from harness import ROOT, compile_program, heapmon, preloaded, profile, report_json, started

ARGUMENTS = ["--first=hide4711", "-xhide4711", "hide4711 too", "--list=a,b", "plain"]
SHOWN = "--first=*** -x*** *** --list=a,b plain"


@contextlib.contextmanager
def client(folder, arguments, env):
    with started([compile_program("wipes_arguments.c"), *arguments], folder, env) as process:
        assert process.stdout.read(1) == "."
        yield process


def do(process, step):
    process.stdin.write(step)
    process.stdin.flush()
    assert process.stdout.read(1) == step


def arguments_in(path):
    return report_json(path)["processes"][0]["command"].split(" ", 1)[1]


@pytest.mark.parametrize("letter", ["x", "h", " ", None])
def test_a_wipe_is_honoured_at_exit(letter, tmp_path):
    done = profile([compile_program("wipes_arguments.c"), *ARGUMENTS], tmp_path, {"WIPE": letter})
    assert arguments_in(done.profile) == SHOWN and b"ide4711" not in done.profile.read_bytes()


def test_a_wipe_is_honoured_in_a_process_that_is_killed_and_in_its_child(tmp_path):
    with client(tmp_path, ARGUMENTS, preloaded()) as process:
        do(process, "f")
        do(process, "a")
    profiles = list(tmp_path.glob("*.heapmon"))
    assert [arguments_in(path) for path in profiles] == [SHOWN, SHOWN]
    assert not any(b"ide4711" in path.read_bytes() for path in profiles)


def test_a_wipe_is_honoured_in_an_idle_process(tmp_path):
    with client(tmp_path, ARGUMENTS, preloaded({"WIPE": "x"})) as process:
        heapmon("snapshot", process.pid, "-o", tmp_path / "now.heapmon")
        for name in "now.html", "now.massif", "now.json":
            heapmon("report", process.pid, "-o", tmp_path / name)
    for path in tmp_path.glob("now.*"):
        assert b"--first=" in path.read_bytes() and b"ide4711" not in path.read_bytes()


def test_a_password_that_is_not_wiped_never_enters_the_profile(tmp_path):
    arguments = ["--password", "open sesame", "postgres://me:sesame@db/shop", "--port=1"]
    with client(tmp_path, arguments, preloaded(output="p")):
        assert b"sesame" not in (tmp_path / "p.heapmon").read_bytes()
        assert arguments_in(tmp_path / "p.heapmon") == "--password *** postgres://me:***@db/shop --port=1"


def test_attach_masks_too(tmp_path):
    with client(tmp_path, ["--password", "open sesame", "--port=1"], None) as process:
        heapmon("attach", process.pid, "--duration", "10ms", "--output", tmp_path / "p")
    assert arguments_in(tmp_path / "p.heapmon") == "--password *** --port=1"
    assert b"sesame" not in (tmp_path / "p.heapmon").read_bytes()


def test_an_old_profile_is_masked_as_it_is_read(tmp_path):
    path = tmp_path / "old.heapmon"
    data = lzma.decompress((ROOT / "tests/integration/samples/mapped-1.heapmon.xz").read_bytes())
    path.write_bytes(data)
    command = report_json(path)["processes"][0]["command"].encode()
    place = data.index(b"warehouse\0") + 256  # The command follows the program's name.
    assert data[place:].startswith(command)
    path.write_bytes(data[:place] + b"app --token=sesame -v".ljust(1024, b"\0") + data[place + 1024:])
    assert arguments_in(path) == "--token=*** -v"
