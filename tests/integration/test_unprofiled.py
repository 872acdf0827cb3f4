"""A child that leaves no profile is named in an ancestor's, and `check` does not pass over it."""
import os
import shutil
import signal

import pytest

from harness import (COMMAND, LIBRARY, compile_program, environment, heapmon, only_row, preloaded, profile,
                     report_json, run, started)
from obedient import obedient
from test_processes import public_folder  # noqa: F401


def unprofiled(path):
    return sorted((entry["program"], entry["cause"], entry["count"])
                  for process in report_json(path)["processes"] for entry in process["unprofiled"])


def place(program, path, mode=0o755):
    path.parent.mkdir(exist_ok=True)
    shutil.copy(program, path)
    path.chmod(mode)
    return path


def start(folder, way, program, *more, status=0, **settings):
    env = {"PATH": f"/nowhere:{folder}/bin:/usr/bin:/bin"}
    return profile([compile_program("starter.c"), way, program, *more], folder, env, status,
                   **{"threshold": None, **settings})


WAYS = {"execl": "bin/child", "execvp": "child", "fexecve": "bin/child", "execveat": "bin/child", "vfork": "bin/child",
        "syscall": "bin/child", "spawn": "bin/child", "spawnp": "child", "spawn_chdir": "./child",
        "spawn_fchdir": "./child", "system": "child; true", "popen": "exec child"}


@pytest.mark.parametrize("way", WAYS)
def test_a_static_child_is_in_its_parents_profile(way, tmp_path):
    place(obedient("-static"), tmp_path / "bin/child")
    done = start(tmp_path, way, WAYS[way])
    assert done.profiles == [done.profile]
    assert unprofiled(done.profile) == [("child", "static_link", 1)]
    assert "not profiled, so missing from the figures: child[" in done.stderr


@pytest.mark.parametrize("way", WAYS)
def test_a_small_dynamic_child_is_no_alarm(way, tmp_path):
    place(obedient(), tmp_path / "bin/child")
    assert "not profiled" not in start(tmp_path, way, WAYS[way]).stderr


@pytest.mark.parametrize("way", ["execl", "vfork", "spawn", "system"])
def test_an_exec_that_fails_is_no_alarm(way, tmp_path):
    with open(place(obedient("-static"), tmp_path / "busy"), "r+b"):  # The kernel runs no file that is being written.
        done = start(tmp_path, way, "./busy", status=126 if way == "system" else 127)
    assert unprofiled(tmp_path) == [] and len(done.profiles) == 1


def test_children_that_are_not_followed_are_no_alarm(tmp_path):
    assert unprofiled(start(tmp_path, "system", obedient("-static"), follow=0).profile) == []


def test_the_loader_as_a_program_is_no_alarm(tmp_path):
    assert unprofiled(start(tmp_path, "system", f"/lib64/ld-linux-x86-64.so.2 {obedient()}").profile) == []


@pytest.mark.parametrize("flags, compiler, cause", [
    (["-static-pie"], None, "static_link"), (["-m32"], None, "word_size"), ([], "musl-gcc", "other_libc"),
    (["-fsanitize=address"], None, "sanitizer")])
@pytest.mark.parametrize("way", ["execl", "spawn"])
def test_each_kind_of_program_runs_and_is_named(flags, compiler, cause, way, tmp_path):
    done = start(tmp_path, way, obedient(*flags, compiler=compiler))
    assert unprofiled(done.profile) == [("obedient", cause, 1)]
    assert "ld.so" not in done.stderr


@pytest.mark.parametrize("way", ["execl", "system"])
def test_a_musl_program_that_gets_the_library_all_the_same(way, tmp_path):
    """From a static parent, which passes LD_PRELOAD on."""
    place(compile_program("starter.c", "-static"), tmp_path / "static")
    place(compile_program("file_fails.c", compiler="musl-gcc"), tmp_path / "musl")
    done = start(tmp_path, "system", f"echo te | ./static {way} ./musl", log="off")
    assert (done.stdout, done.stderr) == ("te\n", "")
    assert unprofiled(tmp_path) == [("musl", "other_libc", 1), ("static", "static_link", 1)]


def test_a_musl_program_that_is_preloaded_by_hand(tmp_path):
    done = profile([obedient(compiler="musl-gcc"), "allocate=100", "free", "exit=3"], tmp_path, status=3)
    assert done.stderr == "heapmon: obedient is not profiled: it does not run on glibc\n" and not done.profiles


def test_a_script_is_judged_by_its_interpreter(tmp_path):
    place(compile_program("known_work.c", "-static"), tmp_path / "interpreter")
    for name, text in ("inner", "#! ./interpreter -x\n"), ("outer", "#!./inner\n"), ("plain", "#!/bin/sh\n"):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    assert unprofiled(start(tmp_path, "system", "./outer; ./plain").profile) == [("outer", "static_link", 1)]


@pytest.mark.parametrize("way, command", [("no_environment", "{}"), ("system_cleared", "{} pid"),
                                          ("system", "env -i {}"), ("system", "LD_PRELOAD=libm.so.6 {}")])
def test_an_environment_of_its_own(way, command, tmp_path):
    assert unprofiled(start(tmp_path, way, command.format(obedient())).profile) == [("obedient", "environment", 1)]


def test_many_children_take_no_more_room(tmp_path):
    for number in range(20):
        os.link(tmp_path / "p0", tmp_path / f"p{number}") if number else place(obedient("-static"), tmp_path / "p0")
    done = start(tmp_path, "system", "for p in p*; do ./$p & done; wait", 10)
    found = unprofiled(done.profile)
    assert len(done.profiles) == 1 and len(found) == 16
    assert sum(count for _, _, count in found) == 200 and found[0] == ("", "other", 50)
    assert "10 times (statically linked) and 150 more" in done.stderr


def test_a_killed_parent_has_the_name(tmp_path):
    script = f"{obedient('-static')}; kill -9 $$"
    done = profile(["bash", "-c", script], tmp_path, status=-signal.SIGKILL, threshold=None)
    assert unprofiled(done.profile) == [("obedient", "static_link", 1)]


def test_a_threaded_parent_is_told_while_it_runs(tmp_path):
    script = ("import os, subprocess, sys, threading; threading.Thread(target=input).start(); "
              "subprocess.run(sys.argv[1], stdin=subprocess.DEVNULL); "
              "os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0); print(flush=True)")
    with started(["/usr/bin/python3", "-c", script, obedient("-static")], tmp_path, preloaded()) as process:
        process.stdout.readline()
        assert unprofiled(process.pid) == [("obedient", "static_link", 1), ("true", "environment", 1)]


def test_an_orphan_keeps_a_profile_to_say_so(tmp_path):
    start(tmp_path, "orphan", obedient("-static"))
    assert unprofiled(tmp_path) == [("obedient", "static_link", 1)]


def test_a_wrapper_says_what_it_became(tmp_path):
    assert "obedient[" in profile(["env", obedient("-static")], tmp_path, threshold=None).stderr


def test_the_summary_names_what_a_large_child_started(tmp_path):
    done = start(tmp_path, "system", obedient("-static").as_posix() + "; true", threshold=0)
    assert "not profiled: obedient[" in done.stderr


def test_check_can_fail_but_passes_only_if_told_to(tmp_path):
    done = heapmon("run", "--", "sh", "-c", f"{obedient('-static')}; true", folder=tmp_path)
    assert "obedient[" in done.stderr
    assert "statically linked" in heapmon("check", tmp_path, "--max-peak", "1G", status=2).stderr
    heapmon("check", tmp_path, "--max-peak", "1", status=1)
    heapmon("check", tmp_path, "--max-peak", "1G", "--allow-partial")


def test_a_small_child_keeps_its_files_only_if_it_leaks(tmp_path):
    leaky = f"{obedient(name='leaky')} allocate=5000 allocate=5000 allocate=1 free"
    heapmon("run", "--leaks", "--", "sh", "-c", f"{leaky}; {obedient()} allocate=5000; true", folder=tmp_path)
    processes = report_json(tmp_path)["processes"]
    assert sorted(process["program"] for process in processes) == ["leaky", "sh"]
    assert only_row(processes, program="leaky")["leaked_bytes"] == 10000
    assert "ordered_site" in heapmon("check", tmp_path, "--max-leaked", "5000", status=1).stdout


def test_a_child_with_an_allocator_that_cannot_be_hooked_is_not_taken_for_small(tmp_path):
    start(tmp_path, "execl", compile_program("odd_prologues.c", '-DPROLOGUE="cld"'))
    assert "odd_prologues" in heapmon("check", tmp_path, "--max-peak", "1MiB", status=2).stderr


def test_a_child_that_maps_much_is_not_taken_for_small(tmp_path):
    script = ("import mmap, os\nfor size in 1 << 20, 64 << 20:\n"
              "  os.wait() if os.fork() else os._exit(not mmap.mmap(-1, size))")
    done = profile(["/usr/bin/python3", "-S", "-c", script], tmp_path, threshold=None)
    assert len(done.profiles) == 2


@pytest.mark.parametrize("how", ["filter", "parents_filter"])
def test_a_worker_under_a_filter_is_named_unless_it_execs(how, tmp_path):
    for ending, expected in ([], [("confined_worker", "seccomp_filter", 1)]), (["exec"], []):
        done = profile([compile_program("confined_worker.c"), how, 5_000_000, *ending], tmp_path, threshold=None)
        assert unprofiled(done.profile) == expected


def as_root_in(folder, *command, watch=0):
    """Only root may write to the output folder."""
    (folder / "out").mkdir(0o755)
    run([folder / COMMAND.name, "run", "-o", "out/", "--", *command], folder, environment(watch=watch))
    return folder / "out"


@pytest.mark.root
@pytest.mark.parametrize("ending", [[], ["kill"]], ids=["exit", "kill"])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["first", "child"])
def test_check_does_not_pass_over_a_worker_of_another_user(wrapper, ending, public_folder):  # noqa: F811
    out = as_root_in(public_folder, *wrapper, compile_program("confined_worker.c"), "user", 50_000_000, *ending)
    assert "confined_worker[" in heapmon("check", out, "--max-peak", "10MiB", status=2).stderr


@pytest.mark.root
@pytest.mark.parametrize("size, expected", [(100, []), (5_000_000, [("confined_worker", "output_out_of_reach", 1)])])
def test_a_worker_that_falls_back_to_a_spare_folder(size, expected, public_folder):  # noqa: F811
    (public_folder / "closed").mkdir(0o755)
    env = {"LD_PRELOAD": public_folder / LIBRARY.name, "TMPDIR": public_folder}
    done = profile([compile_program("confined_worker.c"), "user", size], public_folder / "closed", env, watch=0,
                   threshold=None)
    assert unprofiled(done.profile) == expected


@pytest.mark.root
def test_a_program_of_another_user_whose_profile_the_watcher_makes_is_no_alarm(public_folder):  # noqa: F811
    program = place(compile_program("known_work.c"), public_folder / "child")
    out = as_root_in(public_folder, compile_program("starter.c"), "other_user", program, watch=1)
    assert unprofiled(out) == []
    assert only_row(report_json(out)["rows"], function="site_work")["allocations"] == 1000


@pytest.mark.root
def test_a_small_worker_of_another_user_is_no_alarm(public_folder):  # noqa: F811
    assert unprofiled(as_root_in(public_folder, compile_program("confined_worker.c"), "user", 100)) == []


@pytest.mark.root
@pytest.mark.parametrize("way, mode, cause", [
    ("other_user", 0o755, "output_out_of_reach"), ("other_user", 0o4755, "set_uid"), ("other_user", 0o2755, "set_gid"),
    ("other_effective_user", 0o755, "effective_ids"), ("execl", 0o4755, None)])
def test_a_program_of_another_user(way, mode, cause, public_folder):  # noqa: F811
    program = place(obedient(), public_folder / "child", mode)
    out = as_root_in(public_folder, compile_program("starter.c"), way, program)
    assert unprofiled(out) == ([("child", cause, 1)] if cause else [])


@pytest.mark.root
@pytest.mark.parametrize("mode, expected", [(0o755, []), (0o700, [("true", "library_out_of_reach", 1)])])
def test_another_user_with_an_open_folder(mode, expected, public_folder):  # noqa: F811
    library = place(LIBRARY, public_folder / LIBRARY.name.replace(".so", "-copy.so"), mode)
    done = profile([compile_program("starter.c"), "other_user", "/bin/true"], public_folder, {"LD_PRELOAD": library},
                   threshold=None)
    assert unprofiled(done.profile) == expected
