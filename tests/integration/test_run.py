"""`heapmon run`: its flags, the preload, the summary, and programs that it cannot see."""
import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import COMMAND, LIBRARY, environment, heapmon, only_row, read_csv, report_json, run, started, wait_until
from obedient import ALLOCATE, LARGE, obedient, read_pid, state_of


def run_under(folder, *arguments, **options):
    return heapmon("run", *arguments, folder=folder, **options)


def variables_under(folder, *arguments, **options):
    return dict(line.partition("=")[::2] for line in run_under(folder, *arguments, **options).stdout.splitlines())


def test_it_profiles_and_prints_one_summary(tmp_path):
    done = run_under(tmp_path, "--", obedient(), ALLOCATE, "pid", "exit=3", status=3)
    pid = int(done.stdout.removeprefix("pid "))
    assert only_row(done.sites, function="ordered_site")["total_bytes"] == LARGE
    assert done.profile.name == f"heapmon.obedient.{pid}.heapmon"
    assert done.stderr.startswith(f"heapmon: obedient[{pid}] exited 3")
    assert done.stderr.count("heapmon:") == 1
    assert "ordered_site" in done.stderr


@pytest.mark.parametrize("follow", ["1", "0"])
def test_the_program_keeps_its_files_however_little_it_allocates(tmp_path, follow):
    done = run_under(tmp_path, "--follow", follow, obedient(), "allocate=100")
    assert only_row(done.sites, function="(other)")["total_bytes"] == 100


def test_words_after_the_program_are_its_own(tmp_path):
    words = ["--top", "3", "--", "-h", "", "--skip=", "[a,b]", "two words"]
    assert run_under(tmp_path, "printf", "%s\n", *words).stdout.splitlines() == words


@pytest.mark.parametrize("flags, value", [
    (["--leaks"], "1"), (["--leaks", "--"], "1"), (["--leaks=no"], "no"), (["--leaks", "0"], "0"),
    (["--leaks", "On", "--"], "On"), (["--leaks", "--top", "1"], "1")])
def test_a_switch_takes_a_value_or_none(tmp_path, flags, value):
    assert variables_under(tmp_path, *flags, "env")["HEAPMON_LEAKS"] == value


def test_a_flag_overrides_its_variable(tmp_path):
    inherited = {"HEAPMON_TOP": "many", "HEAPMON_DEPTH": "9", "HEAPMON_SORT": "live"}
    seen = variables_under(tmp_path, "--top", "4", "--sort", "", "env", env=inherited)
    assert (seen["HEAPMON_TOP"], seen["HEAPMON_DEPTH"], seen.get("HEAPMON_SORT")) == ("4", "9", None)


def test_an_empty_value_does_not_swallow_the_next_flag(tmp_path):
    seen = variables_under(tmp_path, "--skip=", "--top=3", "env")
    assert (seen.get("HEAPMON_SKIP"), seen["HEAPMON_TOP"]) == (None, "3")


@pytest.mark.parametrize("flags, env, message", [
    (["--threshold", "lots"], {}, "--threshold=lots is not accepted: use a size"),
    (["--leaks=perhaps"], {}, "--leaks=perhaps is not accepted"),
    (["--leaks", "perhaps"], {}, "--leaks=perhaps is not accepted"),
    (["--treshold", "1"], {}, "no option --treshold: did you mean --threshold?"),
    (["--max_stacks=9"], {}, "did you mean --max-stacks?"), (["--colour"], {}, "see 'heapmon run --help'"),
    (["--allocator", "best"], {}, "jemalloc"),
    (["--suppressions", "absent.txt"], {}, "absent.txt"),
    ([], {"HEAPMON_DEPTH": "0", "HEAPMON_LOG": "off"}, "HEAPMON_DEPTH=0 is not accepted"),
    ([], {"HEAPMON_TRESHOLD": "1"}, "did you mean HEAPMON_THRESHOLD?")])
def test_a_bad_setting_stops_it_before_the_program(tmp_path, flags, env, message):
    done = run_under(tmp_path, *flags, "--", "touch", "ran", env=env, status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("program, message", [
    ("no-such-program", "not found in PATH"), ("crlf", "did you mean ./crlf?"), ("./crlf", "CRLF"),
    ("A=1", "to set a variable"), ("./absent", "No such file"),
    ("./text", "not an executable file"), ("./", "not an executable file")])
def test_a_program_that_cannot_start_is_explained(tmp_path, program, message):
    (tmp_path / "text").write_text("")
    (tmp_path / "crlf").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "crlf").chmod(0o755)
    assert message in run_under(tmp_path, program, status=2).stderr


def test_other_preloads_stay_behind_heapmon(tmp_path):
    seen = variables_under(tmp_path, "--allocator", "JEMALLOC", "env", env={"LD_PRELOAD": " libm.so.6 libz.so.1:"})
    assert seen["LD_PRELOAD"] == f"{LIBRARY}:libjemalloc.so.2:libm.so.6:libz.so.1"


def test_a_run_within_a_run_loads_the_library_once(tmp_path):
    assert variables_under(tmp_path, COMMAND, "run", "env")["LD_PRELOAD"] == str(LIBRARY)


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc", "mimalloc"])
def test_it_runs_on_the_allocator_asked_for(tmp_path, allocator):
    done = run_under(tmp_path, "--allocator", allocator, obedient(), ALLOCATE)
    assert only_row(done.sites, function="ordered_site")["total_bytes"] == LARGE
    assert only_row(done.report()["processes"], program="obedient")["allocator"] == allocator
    assert re.search(rf"^  {allocator}: about .* in the allocator, at most [\d.]+ MiB resident", done.stderr, re.M)


def test_it_says_when_the_program_brings_another_allocator(tmp_path):
    done = run_under(tmp_path, "--allocator", "glibc", obedient("-ljemalloc"), ALLOCATE)
    assert "ran on jemalloc, not glibc" in done.stderr


@pytest.mark.parametrize("name", ["My Tools", "a:b", "$LIB"])
def test_the_library_may_lie_where_ld_preload_cannot_name_it(tmp_path, name):
    home, temporary = tmp_path / name, tmp_path / "temporary"
    home.mkdir()
    temporary.mkdir()
    for file in COMMAND, LIBRARY:
        shutil.copy(file, home)
    command = [home / "heapmon", "run", "sh", "-c", f"{obedient()} {ALLOCATE} && cat heapmon.obedient.*[0-9].csv"]
    done = run(command, tmp_path, environment({"TMPDIR": temporary}))
    assert "ordered_site" in done.stdout and "ld.so" not in done.stderr
    assert not list(temporary.iterdir())


def test_a_missing_library_is_named(tmp_path):
    done = run([shutil.copy(COMMAND, tmp_path), "run", "true"], tmp_path, status=2)
    assert "libheapmon.so is neither beside the command" in done.stderr


def test_a_tree_gets_one_summary_with_a_row_for_each_program(tmp_path):
    big, small = obedient(name="big"), obedient(name="small")
    done = run_under(tmp_path, "sh", "-c", f"{small} allocate=2097152; {small} allocate=3145728; "
                                           f"{big} allocate=8388608; {big} allocate=1; exit 4", status=4)
    lines = done.stderr.splitlines()
    assert re.match(r"heapmon: sh\[\d+\] exited 4; 4 processes", lines[0]) and done.stderr.count("heapmon:") == 1
    rows = [line.split() for line in lines if line.split()[-1] in ("big", "small", "sh")]
    assert [row[-1] for row in rows] == ["big", "small", "sh"]
    assert rows[0][:-1] == ["8.0", "MiB", "8.0", "MiB", "1", "1"]
    assert rows[1][:-1] == ["3.0", "MiB", "5.0", "MiB", "2", "2"]  # The larger peak, not the sum.
    assert "ordered_site" in done.stderr
    assert len(done.profiles) == 4


def test_a_wrapper_that_only_execs_makes_no_tree(tmp_path):
    done = run_under(tmp_path, "env", "A=1", "nice", obedient(), ALLOCATE)
    assert re.match(r"heapmon: obedient\[\d+\] exited 0 after", done.stderr) and "PROGRAM" not in done.stderr


def test_a_wrapper_of_a_program_that_cannot_be_seen_says_so(tmp_path):
    for wrapped in [obedient("-static")], ["-i", obedient()]:
        assert "became a program that left no profile" in run_under(tmp_path, "env", *wrapped, ALLOCATE).stderr


def test_many_programs_still_give_a_short_summary(tmp_path):
    for number in range(14):
        shutil.copy(obedient(), tmp_path / f"p{number}\x1b[2J")
    done = run_under(tmp_path, "sh", "-c", f'for p in p*; do "./$p" {ALLOCATE}; done; true')
    assert len(done.stderr.splitlines()) <= 18 and "more programs" in done.stderr and "\x1b" not in done.stderr


@pytest.mark.parametrize("output", ["out/", "out/%e/%p/x", "[o]ut*/%q{RANK}%%", ".hidden/.%p", "made"])
def test_killed_children_are_found_wherever_the_output_is(tmp_path, output):
    done = run_under(tmp_path, "--output", output, "sh", "-c",
                     f"mkdir made; cd /; RANK=1 {obedient()} {ALLOCATE} raise=9; {obedient()} allocate=9 raise=9; true")
    sites = [read_csv(path.with_suffix(".csv")) for path in done.profiles]
    assert len(sites) == 2  # The shell and the large child.
    assert only_row(sum(sites, []), function="ordered_site")["total_bytes"] == LARGE


def test_profiles_of_other_runs_are_left_alone(tmp_path):
    run([obedient(), ALLOCATE, "raise=9"], tmp_path, environment({"LD_PRELOAD": LIBRARY}, watch=0), status=-9)
    (tmp_path / "junk.heapmon").write_text("junk")
    os.mkfifo(tmp_path / "pipe.heapmon")
    done = run_under(tmp_path, "true")
    assert not list(tmp_path.glob("heapmon.obedient.*.csv"))
    assert "obedient" not in done.stderr and "junk" not in done.stderr


def test_snapshots_and_copies_are_not_taken_for_processes(tmp_path):
    script = f"{obedient()} {ALLOCATE}; cp heapmon.obedient.*.heapmon copy.heapmon; {COMMAND} snapshot $$ -o s.heapmon"
    done = run_under(tmp_path, "sh", "-c", script + "; true")
    assert re.search(r" 1  obedient$", done.stderr, re.M) and "still running" not in done.stderr


def test_a_process_that_outlives_the_program_reports_for_itself(tmp_path):
    script = f"exec 3<&0; {obedient()} {ALLOCATE} pid <&3 2>&- & until [ -e go ]; do sleep 0.02; done"
    with started([COMMAND, "run", "sh", "-c", script], tmp_path, stderr=subprocess.PIPE) as process:
        pid = read_pid(process)
        (tmp_path / "go").touch()
        assert process.wait() == 0
        assert f"still running, and not counted: obedient[{pid}]" in process.stderr.read()
        assert report_json(pid)["summary"]["ending"] == "running"
    wait_until(lambda: state_of(pid) == "Z")
    assert only_row(read_csv(tmp_path / f"heapmon.obedient.{pid}.csv"), function="ordered_site")["total_bytes"] == LARGE


def test_log_off_is_silent(tmp_path):
    done = run_under(tmp_path, "--log", "off", obedient(), ALLOCATE, "raise=9", status=-signal.SIGKILL)
    assert done.stderr == "" and done.sites


def explanation_before(folder, program, *orders):
    """The first line, which must come before the program's own output."""
    with started([COMMAND, "run", program, "pid", *orders, "exit=5"], folder, stderr=subprocess.STDOUT) as process:
        first, rest = process.communicate()[0].split("\n", 1)
    assert process.returncode == 5 and "pid " in rest
    return first


def test_a_static_program_is_explained_and_run(tmp_path):
    for flag in "-static", "-static-pie":
        assert "is statically linked" in explanation_before(tmp_path, obedient(flag))


def test_a_32_bit_program_is_explained_and_run(tmp_path):
    assert "is a 32-bit program" in explanation_before(tmp_path, obedient("-m32"))


def test_a_musl_program_is_explained_and_runs_without_the_library(tmp_path):
    assert "needs glibc" in explanation_before(tmp_path, obedient(compiler="musl-gcc"))


def test_a_script_is_judged_by_its_interpreter(tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#! {obedient('-static')} exit=0\n")
    script.chmod(0o755)
    assert f"the interpreter of {script}, is statically linked" in run_under(tmp_path, script).stderr


def test_the_loader_is_not_taken_for_a_static_program(tmp_path):
    done = run_under(tmp_path, "/lib64/ld-linux-x86-64.so.2", obedient(), ALLOCATE)
    assert "static" not in done.stderr and done.sites[0]["total_bytes"] == LARGE


@pytest.mark.root
def test_a_set_uid_program_is_explained_and_run(tmp_path):
    program = shutil.copy(obedient(), tmp_path)
    os.chmod(program, 0o4755)
    assert "is set-uid, but gains no privileges" in explanation_before(tmp_path, program)
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    assert "is set-uid, so the loader ignores LD_PRELOAD" in explanation_before(tmp_path, program)
    assert len(list(tmp_path.glob("*.heapmon"))) == 1
