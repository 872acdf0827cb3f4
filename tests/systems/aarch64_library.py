"""The library on AArch64. Programs run in one boot of a guest, and this machine's command reads their profiles."""
import collections
import concurrent.futures
import os
import shlex
import shutil
import tarfile

import pytest

import guest
from harness import PROGRAMS, Run, compile_program, heapmon, only_row, parse_csv, report_json
from test_hosts import SOURCES, measured, stated_in
from test_leaks import LOST, leaks_of
from test_unwinder import functions

pytestmark = pytest.mark.quick

ROOT = guest.FOLDER / "root"
LIBRARY = guest.FOLDER / "library/libheapmon.so"
SIGNED = "-mbranch-protection=standard"
# Those whose hazard depends on the processor. aarch64_command.py runs all.
HOSTS = ["coroutine_exits", "entry_points", "exec_self", "fibers", "jit_no_unwind_info", "large_thread_locals",
         "longjmp_out", "misaligned_caller", "seccomp_allow_list", "signal_altstack", "small_stack_endings",
         "spawn_family", "stack_switch_by_hand", "vector_registers_kept"]
BUDGETS = {"exact": ({}, 400), "sampled": ({"sample": "512KiB"}, 70), "paused": ({"collect": 0}, 70)}

Case = collections.namedtuple("Case", "source flags arguments settings", defaults=[[], [], {}])
CASES = {
    **{name: Case(SOURCES[name], ["-w"]) for name in HOSTS},
    **{name: Case("fast_path_aarch64.c", settings=settings) for name, (settings, _) in BUDGETS.items()},
    "verified": Case("awkward_frames.c", settings={"unwinder": "verify"}),
    "signed": Case("awkward_frames.c", [SIGNED]),
    "lost": Case("leaks_lost.c", settings={"leaks": 1}),
    "sleepers": Case("leaks_sleepers.c", settings={"leaks": 1}),
    "built_in": Case("built_in_allocator.c", [SIGNED]),
    "jumps": Case("timer_jumps.c", arguments=["siglongjmp"]),
}


def prepare(name, folder):
    """Returns the line of the guest's script that runs the case."""
    source, flags, arguments, settings = CASES[name]
    (folder / "bin").mkdir(parents=True)
    folder.chmod(0o777)
    program = shutil.copy(compile_program(PROGRAMS / source, *flags, *guest.flags_for(ROOT),
                                          compiler=guest.COMPILERS["gcc"]), folder / "bin")
    variables = [f"LD_PRELOAD={LIBRARY}", "HEAPMON_THRESHOLD=0",
                 *(f"HEAPMON_{key.upper()}={value}" for key, value in settings.items())]
    command = shlex.join(["setsid", "env", *variables, program, *arguments])
    return f"cd {shlex.quote(str(folder))}; {command} >stdout 2>stderr; echo $? >status; cat /proc/uptime"


def run_cases(folder, cases):
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        lines = list(pool.map(lambda name: prepare(name, cases / name), CASES))
    lines.append(f"tar --create --sparse --exclude bin --directory {shlex.quote(str(cases))} . >{guest.PORT}")
    with guest.booted(folder, ROOT, [LIBRARY, cases], "\n".join(lines)) as port:
        with tarfile.open(fileobj=port, mode="r|") as results:
            results.extractall(cases)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One boot serves all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "aarch64"
    folder.mkdir(exist_ok=True)
    cases = folder / "cases"
    with guest.locked(folder):
        if not cases.exists():
            run_cases(folder, cases)
    return {name: Run(int((cases / name / "status").read_text()), (cases / name / "stdout").read_text(),
                      (cases / name / "stderr").read_text(), 0, cases / name) for name in CASES}


def rows(done, by, status=0):
    assert done.status == status and done.profiles, done.stderr
    return [row for path in done.profiles for row in parse_csv(heapmon(
        "report", path, "--format", "csv", "--by", by, "--threshold", "0", "--symbols", ROOT / "lib").stdout)]


@pytest.mark.parametrize("name", HOSTS)
def test_an_awkward_program_is_unharmed_and_exact(runs, name):
    status, _, truth = stated_in(SOURCES[name])
    assert measured(truth, rows(runs[name], "stack", status if status >= 0 else 128 - status)) == truth


def test_vector_registers_are_kept(runs):
    assert runs["vector_registers_kept"].stdout == "changed: 0\n"


@pytest.mark.parametrize("name", BUDGETS)
def test_a_pair_keeps_to_its_budget_of_instructions(runs, name):
    assert 10 < int(runs[name].stdout) <= BUDGETS[name][1]


@pytest.mark.parametrize("name", ["verified", "signed"])
def test_alloca_realigned_and_signal_frames(runs, name):
    truth = {tuple(line.split()[:-1]): int(line.split()[-1]) for line in runs[name].stdout.splitlines()}
    known = {function for path in truth for function in path}
    found = collections.Counter()
    for row in rows(runs[name], "stack"):
        if functions(row)[0] == "site_leaf":
            found[tuple(function for function in functions(row) if function in known)] += row["allocations"]
    assert truth and found == truth


def test_libunwind_agrees(runs):
    statistics = report_json(runs["verified"].profile)["statistics"]
    assert statistics["verified_stacks"] >= 20_000 and statistics["unwinder_disagreements"] == 0


def test_stale_pointers_hide_no_leak(runs):
    assert leaks_of(rows(runs["lost"], "function")) == LOST


def test_a_wait_in_libc_hides_no_leak_and_keeps_what_it_holds(runs):
    found = leaks_of(rows(runs["sleepers"], "function"))
    assert found == {"lost": (int(runs["sleepers"].stdout), 100 * int(runs["sleepers"].stdout))}


def test_an_allocator_in_the_executable(runs):
    assert only_row(rows(runs["built_in"], "function"), function="site_work", allocations=1000, live_bytes=2000)


def test_a_handler_that_jumps_out_of_a_hook_loses_nothing(runs):
    assert only_row(rows(runs["jumps"], "function"), function="site_after", allocations=1000, live_bytes=4096)
    assert report_json(runs["jumps"].profile)["summary"]["complete"]
