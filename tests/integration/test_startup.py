"""How the library is named and set up, and what else is loaded beside it."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, COMMAND, LIBRARY, compile_program, environment, only_row, profile, report_json, run


def assert_known_work(rows):
    row = only_row(rows, function="site_work")
    assert (row["allocations"], row["total_bytes"], row["live_bytes"]) == (1000, 2_000_000, 2000)


@pytest.mark.parametrize("naming", ["full", "relative", "bare", "bare in a relative folder", "link"])
def test_library_by_any_name(naming, tmp_path):
    (tmp_path / "link.so").symlink_to(LIBRARY)
    env = {
        "full": {"LD_PRELOAD": LIBRARY},
        "relative": {"LD_PRELOAD": os.path.relpath(LIBRARY, tmp_path)},
        "bare": {"LD_PRELOAD": LIBRARY.name, "LD_LIBRARY_PATH": BUILD},
        "bare in a relative folder": {"LD_PRELOAD": LIBRARY.name, "LD_LIBRARY_PATH": os.path.relpath(BUILD, tmp_path)},
        "link": {"LD_PRELOAD": tmp_path / "link.so"},
    }[naming]
    done = run([compile_program("known_work.c")], tmp_path, environment(env))
    prefix = f"heapmon.known_work.{done.pid}"
    assert {path.name for path in tmp_path.iterdir()} == {
        "link.so", f"{prefix}.csv", f"{prefix}.stacks.csv", f"{prefix}.heapmon"}
    assert_known_work(done.sites)
    assert done.stdout == "ok\n"
    assert f"heapmon: known_work[{done.pid}] exited 0" in done.stderr


def test_relative_library_after_chdir(tmp_path):
    done = profile(["/usr/bin/python3", "-c", "import os; os.chdir('/')"], tmp_path,
                   {"LD_PRELOAD": os.path.relpath(LIBRARY, tmp_path)})
    assert done.sites


def test_without_the_command_one_line_says_what_to_run(tmp_path):
    alone = shutil.copy(LIBRARY, tmp_path)
    done = profile([compile_program("known_work.c")], tmp_path, {"LD_PRELOAD": alone})
    (line,) = done.stderr.splitlines()[1:]
    assert "heapmon report" in line and done.profile.name in line
    assert_known_work(done.report()["rows"])


@pytest.mark.parametrize("name, value, accepted", [
    ("HEAPMON_THRESHOLD", "lots", "KiB"),
    ("HEAPMON_SORT", "size", "allocations"),
    ("HEAPMON_UNWINDER", "fast", "libunwind"),
    ("HEAPMON_DEPTH", "-3", "4096"),
    ("HEAPMON_TRESHOLD", "0", "THRESHOLD"),
])
def test_bad_setting_gets_one_line_at_the_start(name, value, accepted, tmp_path):
    done = profile([compile_program("known_work.c")], tmp_path, {name: value})
    (line,) = done.stderr.partition("main begins\n")[0].splitlines()
    assert name in line and accepted in line
    assert_known_work(done.sites)


def test_bad_setting_is_not_repeated_by_children(tmp_path):
    done = profile([compile_program("family.c"), compile_program("known_work.c")], tmp_path, sort="size")
    assert done.stderr.count("HEAPMON_SORT") == 1


def test_log_off_is_silent(tmp_path):
    done = profile([compile_program("known_work.c")], tmp_path, log=" Off ")
    assert done.stderr == "main begins\n"
    assert_known_work(done.sites)


@pytest.mark.parametrize("ours_first", [True, False])
def test_second_preloaded_library(ours_first, tmp_path):
    libraries = [LIBRARY, compile_program("counting_preload.c", "-shared", "-fPIC", name="libcounting.so")]
    done = profile([compile_program("known_work.c")], tmp_path,
                   {"LD_PRELOAD": ":".join(map(str, libraries if ours_first else reversed(libraries)))})
    assert sorted(done.stdout.splitlines()) == ["ok", "the other library saw 1000"]
    assert_known_work(done.sites)


def test_two_copies_of_the_library_count_once(tmp_path):
    for file in LIBRARY, COMMAND:
        shutil.copy(file, tmp_path)
    done = profile([compile_program("known_work.c")], tmp_path, {"LD_PRELOAD": f"{LIBRARY}:{tmp_path / LIBRARY.name}"})
    assert_known_work(report_json(*done.profiles)["rows"])


@pytest.mark.root
def test_settings_are_ignored_in_secure_execution(tmp_path):
    # The loader ignores LD_PRELOAD paths for a set-group-id program, so this one links the library.
    linked = compile_program("known_work.c", "-Wl,--no-as-needed", LIBRARY, f"-Wl,-rpath,{BUILD}")
    other_groups = [65534] if os.getuid() == 0 else [group for group in os.getgroups() if group != os.getgid()]
    assert other_groups, "this test needs root, or a user who is in a second group"
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:  # /tmp is often mounted nosuid.
        program = Path(shutil.copy(linked, folder))
        os.chown(program, -1, other_groups[0])
        program.chmod(0o2755)
        done = run([program], tmp_path, environment(output="chosen/by-the-caller", sort="nonsense"))
    assert done.stdout == "secure\n"
    assert not (tmp_path / "chosen").exists()
    assert "nonsense" not in done.stderr


def test_without_proc(tmp_path):
    shutil.copy(compile_program("known_work.c"), tmp_path)
    script = 'mount -t tmpfs tmpfs /proc && LD_PRELOAD="$0" exec ./known_work'
    assert_known_work(run(["unshare", "--map-root-user", "--mount", "sh", "-c", script, LIBRARY], tmp_path).sites)


def test_command_that_is_killed_is_reported(tmp_path):
    (tmp_path / "heapmon").write_text("#!/bin/sh\nkill -KILL $$\n")
    (tmp_path / "heapmon").chmod(0o755)
    done = profile([compile_program("known_work.c")], tmp_path, {"LD_PRELOAD": shutil.copy(LIBRARY, tmp_path)})
    (line,) = done.stderr.splitlines()[1:]
    assert "killed" in line and f"heapmon report {done.profile}" in line
