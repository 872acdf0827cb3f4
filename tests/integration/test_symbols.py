"""Names are found wherever the debug information lies, and are never those of another build."""
import functools
import http.server
import os
import random
import re
import shlex
import shutil
import threading

import pytest

from harness import COMMAND, LIBRARY, compile_program, heapmon, only_row, parse_csv, profile, run, started
from source_marks import marks

SOURCE = "named_frames.c"
LINES = {function: line for line, function in marks(SOURCE, "line").items()}
TRUTH = [(function, LINES[function]) for function in ("main", "outer", "middle", "innermost")]
NO_BUILD_ID = "-Wl,--build-id=none"
KILL = "kill -KILL $PPID"


def copy_of(folder, *flags, name="program", **options):
    shutil.copy(compile_program(SOURCE, *flags, **options), folder / name)
    return folder / name


def stack_in(rows):
    return only_row(rows, total_bytes=123456)["stack"]


def source_frames(rows):
    return [(function, int(line)) for function, line in re.findall(rf"(\w+) \([^;]*/{SOURCE}:(\d+)\)", stack_in(rows))]


def split_off_debug_file(program, name):
    debug = program.parent / name
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program])
    return debug


def build_id_of(program):
    return re.search(r"Build ID: (\w+)", run(["readelf", "--notes", program]).stdout)[1]


def killed(program):
    """A profile that has no symbols yet."""
    return profile([program, KILL], program.parent, status=-9, watch=0, follow=0).profile


def report(path, *flags, env=None):
    done = heapmon("report", path, "--format", "csv", "--by", "stack", *flags, env=env)
    return parse_csv(done.stdout), done.stderr


def in_mount_namespace(script, folder):
    return run(["unshare", "--map-root-user", "--mount", "sh", "-ec", script], folder)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-O0"), ("gcc", "-gz"), ("gcc", "-gz=zlib-gnu"),
    ("gcc", "-flto"), ("gcc", "-fno-pie -no-pie"), ("gcc", "-gsplit-dwarf"), ("gcc", "-g0 -g1"), ("gcc", NO_BUILD_ID),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5"), ("clang", "-gsplit-dwarf"), ("clang", "-gline-tables-only"),
])
def test_inlined_frames(compiler, flags, tmp_path):
    done = profile([compile_program(SOURCE, *flags.split(), compiler=compiler)], tmp_path)
    assert source_frames(done.stacks) == TRUTH


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
@pytest.mark.parametrize("name", ["program.debug", ".debug/program.debug"])
def test_debuglink(name, flags, tmp_path):
    program = copy_of(tmp_path, *flags)
    split_off_debug_file(program, name)
    assert source_frames(profile([program], tmp_path).stacks) == TRUTH


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_the_debug_file_of_another_build_is_not_used(flags, tmp_path):
    program = copy_of(tmp_path, *flags)
    other = copy_of(tmp_path, "-DOUTER=impostor", *flags, name="other")
    shutil.copy(other, split_off_debug_file(program, "program.debug"))
    done = profile([program], tmp_path)
    assert "impostor" not in stack_in(done.stacks) and "its debug file is that of another build" in done.stderr


def test_debug_file_by_build_id_even_without_the_binary(tmp_path):
    program = copy_of(tmp_path)
    build_id = build_id_of(program)
    split_off_debug_file(program, f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    path = killed(program)
    program.unlink()
    command = shlex.join(map(str, [COMMAND, "report", path, "--format", "csv", "--by", "stack"]))
    done = in_mount_namespace(f"mount --bind debug /usr/lib/debug; {command}", tmp_path)
    assert source_frames(parse_csv(done.stdout)) == TRUTH


def test_dwz(tmp_path):
    program, twin = copy_of(tmp_path), copy_of(tmp_path, "-DOUTER=impostor", name="twin")
    run(["dwz", "--multifile", "shared.debug", "--relative", program, twin], tmp_path)
    assert source_frames(profile([program], tmp_path).stacks) == TRUTH
    shutil.copy(twin, tmp_path / "shared.debug")
    done = profile([program], tmp_path)
    assert only_row(done.sites, total_bytes=123456)["function"] == "outer" and ".gnu_debugaltlink" in done.stderr


def test_a_stripped_function_is_not_named_after_its_neighbour(tmp_path):
    done = profile([compile_program(SOURCE, "-O0", "-rdynamic", "-s")], tmp_path)
    assert re.search(r"main \(named_frames\+0x\w+\);\?\? \(named_frames\+0x\w+\)$", stack_in(done.stacks))
    assert re.fullmatch(r"named_frames\+0x\w+", only_row(done.sites, total_bytes=123456)["function"])
    assert "no symbols in named_frames" in done.stderr


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_a_rebuilt_program_gives_no_names(flags, tmp_path):
    program = copy_of(tmp_path, *flags)
    path = killed(program)
    assert source_frames(report(path)[0]) == TRUTH
    copy_of(tmp_path, "-DOUTER=other", *flags)
    rows, messages = report(path)
    assert "other" not in stack_in(rows) and not source_frames(rows)
    assert "rebuilt" in messages


@pytest.mark.parametrize("command", ["rm program", "mv other program", "mv program moved; mkfifo program"])
def test_a_program_that_is_replaced_while_it_runs_keeps_its_names(command, tmp_path):
    copy_of(tmp_path, "-DOUTER=impostor", name="other")
    assert source_frames(profile([copy_of(tmp_path), command], tmp_path, follow=0).stacks) == TRUTH


def make_huge(path):
    with open(path, "wb") as file:
        file.truncate(1 << 40)


@pytest.mark.parametrize("replace", [os.mkfifo, os.mkdir, make_huge, functools.partial(os.symlink, "/dev/zero")])
def test_anything_may_lie_in_a_modules_place(replace, tmp_path):
    program = copy_of(tmp_path)
    path = killed(program)
    program.unlink()
    replace(program)
    rows, messages = report(path)
    assert not source_frames(rows) and "no symbols for program" in messages


def test_a_process_in_another_mount_namespace(tmp_path):
    """Its file exists only there, and outside another build has the same path."""
    (tmp_path / "view").mkdir()
    copy_of(tmp_path / "view", "-DOUTER=impostor")
    split_off_debug_file(copy_of(tmp_path), "program.debug")
    script = (f"mount -t tmpfs none view; cp program program.debug view; export LD_PRELOAD={LIBRARY} HEAPMON_FOLLOW=0;"
              "exec view/program 'echo ready; read line'")
    with started(["unshare", "--map-root-user", "--mount", "sh", "-ec", script], tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        assert source_frames(report(process.pid)[0]) == TRUTH


def test_debuginfod_is_asked_only_on_request(tmp_path):
    program = copy_of(tmp_path)
    split_off_debug_file(program, f"served/buildid/{build_id_of(program)}/debuginfo")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}
        assert not source_frames(profile([program], tmp_path, env).stacks) and not requests
        assert source_frames(profile([program], tmp_path, env, debuginfod=1).stacks) == TRUTH
        server.shutdown()


def test_corrupt_debug_information_never_stops_a_report(tmp_path):
    program = tmp_path / "program"
    shutil.copy(compile_program("typed_blocks.c", "-O2", compiler="gcc"), program)
    sections = re.findall(r"\.(?:debug_\w+|symtab) +\w+ +\w+ (\w+) (\w+)", run(["readelf", "-SW", program]).stdout)
    places = [int(start, 16) + at for start, size in sections for at in range(int(size, 16))]
    original, chooser = program.read_bytes(), random.Random(1)
    for _ in range(25):
        damaged = bytearray(original)
        for place in chooser.sample(places, 12):
            damaged[place] = chooser.randrange(256)
        program.write_bytes(damaged)
        assert sum(row["allocations"] for row in profile([program], tmp_path).sites) > 10000
