"""Runs awkward but legal programs plain and under the library, and holds the reports against the truth.

Each program's header states the truth, summed over all the processes that it starts:

    // expect: site_name allocations=N bytes=N live_allocations=N live_bytes=N
    // expect-stack: site_name<caller<its_caller allocations=N
    // exit: N   or   // signal: N          (exit 0 if neither)
    // report: recovered                    (it may be unable to write reports as it ends; its profile must be whole)
    // flags: extra compiler flags

NAME.plugin*.c and .cpp are built as shared libraries beside the program.
A program passes when its output and ending are unchanged and every figure is exact.
"""
import collections
import re
import shutil
from pathlib import Path

import pytest

from harness import CHECKED_LIBRARY, compile_program, heapmon, parse_csv, profile, read_csv, run

PROGRAMS = Path(__file__).resolve().parent / "programs"
SOURCES = {path.stem: path for path in sorted(PROGRAMS.glob("*.c*"))
           if path.suffix in (".c", ".cpp") and ".plugin" not in path.name}
COLUMNS = {"allocations": "allocations", "bytes": "total_bytes",
           "live_allocations": "live_allocations", "live_bytes": "live_bytes"}
EXACT_MODES = {"default": {}, "watched": {"interval": "100ms", "leaks": 1},
               "checked": {"env": {"LD_PRELOAD": CHECKED_LIBRARY}}}
INEXACT_MODES = {"sampled": {"sample": "4KiB"}, "paused": {"collect": 0}}


def stated_in(source):
    """The program's status, whether it writes its reports as it ends, and the true figures."""
    status, reports_at_exit, truth = 0, True, {}
    for key, first, rest in re.findall(r"^// (exit|signal|report|expect\S*): (\S+)(.*)$", source.read_text(), re.M):
        if key in ("exit", "signal"):
            status = int(first) if key == "exit" else -int(first)
        elif key == "report":
            reports_at_exit = False
        else:
            truth[first] = {name: int(number) for name, number in (word.split("=") for word in rest.split())}
    return status, reports_at_exit, truth


class Host:
    def __init__(self, source, folder):
        self.folder = folder
        self.status, self.reports_at_exit, self.truth = stated_in(source)
        plugins = [compile_program(plugin, "-shared", "-fPIC", name=f"{plugin.stem}.so")
                   for plugin in PROGRAMS.glob(f"{source.stem}.plugin*")]
        self.files = [*plugins, compile_program(source, "-w", *(f"-L{plugin.parent}" for plugin in plugins))]
        self.plain_output = run(*self.install("plain"), status=self.status).stdout

    def install(self, name):
        """A command and a working folder, with copies of the binaries, as some programs delete their own."""
        folder = self.folder / name
        (folder / "bin").mkdir(parents=True)
        folder.chmod(0o777)
        copies = [shutil.copy(file, folder / "bin") for file in self.files]
        return copies[-1:], folder

    def run_unharmed(self, name, settings):
        done = profile(*self.install(name), status=self.status, **settings)
        assert done.stdout == self.plain_output
        return done


def stack_rows(path):
    """The report written at exit where there is one, else the one recovered from the profile."""
    written = path.with_suffix(".stacks.csv")
    if written.exists():
        return read_csv(written)
    return parse_csv(heapmon("report", path, "--format", "csv", "--by", "stack", "--threshold", "0").stdout)


def measured(truth, rows):
    """The figures that `truth` names, as the rows give them."""
    sums = collections.defaultdict(collections.Counter)
    for row in rows:
        frames = [frame.split(" (")[0] for frame in reversed(row["stack"].split(";"))]
        at = next((i for i, frame in enumerate(frames) if frame.startswith("site_")), None)
        if at is None or any("__cxa_allocate_exception" in frame for frame in frames[:at]):
            continue  # A thrown exception is the runtime's allocation, not the site's.
        for chain in truth:
            if frames[at:at + chain.count("<") + 1] == chain.split("<"):
                sums[chain].update({name: row[column] for name, column in COLUMNS.items()})
    return {chain: {name: sums[chain][name] for name in figures} for chain, figures in truth.items()}


@pytest.mark.parametrize("mode", EXACT_MODES)
@pytest.mark.parametrize("name", SOURCES)
def test_unharmed_and_exact(name, mode, tmp_path, pytestconfig):
    host = Host(SOURCES[name], tmp_path)
    assert host.truth
    for repeat in range(pytestconfig.getoption("repeat")):
        done = host.run_unharmed(str(repeat), EXACT_MODES[mode])
        if host.status >= 0 and host.reports_at_exit:
            assert any(done.folder.glob(f"*.{done.pid}.stacks.csv")), f"no report at exit:\n{done.stderr}"
        assert measured(host.truth, [row for path in done.profiles for row in stack_rows(path)]) == host.truth


@pytest.mark.parametrize("name", SOURCES)
def test_unharmed_when_sampled_or_paused(name, tmp_path, pytestconfig):
    host = Host(SOURCES[name], tmp_path)
    for repeat in range(pytestconfig.getoption("repeat")):
        for mode, settings in INEXACT_MODES.items():
            assert host.run_unharmed(f"{mode}{repeat}", settings).profiles
