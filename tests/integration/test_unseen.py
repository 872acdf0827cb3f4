"""An allocator in the executable is patched where that is safe. What goes uncounted is measured, and said at once."""
import re

import pytest

from allocators import ARCHIVES, LIBRARIES, prefixed_jemalloc
from attaching import ask, attached, end, target
from harness import LIBRARY, PROCESSOR, compile_program, heapmon, only_row, preloaded, profile, report_json, run

PROLOGUES = {
    "long": "cmpq $0, used(%rip)",
    "marked": "endbr64",
    "branch": "test %rdi, %rdi; jnz 1f; nop; 1:",
    "two bytes": "push %r15; .cfi_adjust_cfa_offset 8; pop %r15; .cfi_adjust_cfa_offset -8",
    "pushes": "push %rbp; .cfi_adjust_cfa_offset 8; mov %rsp, %rbp; push %rbx; .cfi_adjust_cfa_offset 8; "
              "mov %rdi, %rbx; sub $8, %rsp; .cfi_adjust_cfa_offset 8; cmpq $0, used(%rip); cmpq $0, used(%rip); "
              "mov %rbx, %rdi; add $8, %rsp; pop %rbx; pop %rbp; .cfi_adjust_cfa_offset -24",
    "call": "push %rbx; .cfi_adjust_cfa_offset 8; call nothing; pop %rbx; .cfi_adjust_cfa_offset -8",
    "inner padding": "test %rdi, %rdi; jnz 1f; jmp 1f; .balign 16; 1: .fill 160, 1, 0xfc",
    "loop": "mov $2, %al; 1: dec %al; jnz 1b",
} if PROCESSOR == "x86_64" else {
    "plain": "nop",
    "marked": "bti c",
    "signed": "paciasp; .cfi_negate_ra_state; autiasp; .cfi_negate_ra_state",
    "page": "adrp x17, used; ldr x17, [x17, :lo12:used]",
    "address": "adr x17, sixteen; ldr x17, [x17]; cmp x17, #16; b.eq 1f; udf #0; 1:",
    "literal": "ldr x17, sixteen; cmp x17, #16; b.eq 1f; udf #0; 1:",
    "branch taken": "tbz x0, #63, 1f; udf #0; 1:",
    "branch not taken": "tbnz x0, #63, 1f; b 2f; 1: udf #0; 2:",
    "jump": "b 1f; udf #0; 1:",
}
UNMOVABLE = "cld" if PROCESSOR == "x86_64" else "ldr d31, sixteen"


def with_prologue(instructions):
    return compile_program("odd_prologues.c", f'-DPROLOGUE="{instructions}"')


def assert_verdict(path, is_complete):
    """The first line, the JSON, the metric and `check` agree. Returns the text report."""
    text = heapmon("report", path).stdout
    assert ("incomplete" in text.splitlines()[0]) != is_complete, text
    assert report_json(path)["summary"]["complete"] == is_complete
    metric = re.search(r"^heapmon_incomplete\S* (\d)", heapmon("report", path, "-f", "prometheus").stdout, re.M)
    assert metric[1] == str(int(not is_complete))
    heapmon("check", path, "--max-peak", "1GiB", status=0 if is_complete else 2)
    return text


def unseen_mib(text):
    return float(re.search(r"incomplete: about ([\d.]+) MiB unseen", text.splitlines()[0])[1])


@pytest.mark.parametrize("name", PROLOGUES)
def test_a_prologue_is_moved_and_registers_are_kept(name, tmp_path):
    program = with_prologue(PROLOGUES[name])
    done = profile([program], tmp_path, stdin="work\n")
    assert only_row(done.sites, function="site_work", allocations=10, live_bytes=2000)
    assert_verdict(done.profile, True)
    with target([program]) as process:
        with attached(process.pid, tmp_path / "attached") as command:
            ask(process, "work")
        assert only_row(command.done.sites, function="site_work", allocations=10, live_bytes=2000)
        ask(process, "work")
        end(process)


def test_a_prologue_that_cannot_be_moved_is_left_alone(tmp_path):
    done = profile([with_prologue(UNMOVABLE)], tmp_path, stdin="work\n")
    assert done.stdout == "ok\nok\n"
    assert "cannot be moved safely" in assert_verdict(done.profile, False)


@pytest.mark.parametrize("answer", ["refuse", "kill"])
def test_a_system_that_forbids_patching_is_obeyed(answer, tmp_path):
    program = compile_program("known_work.c", *ARCHIVES["jemalloc"])
    done = run([compile_program("no_writable_code.c"), answer, "env", f"LD_PRELOAD={LIBRARY}", program], tmp_path)
    assert done.stdout == "ok\n"
    assert "does not let the program's code be changed" in assert_verdict(done.profile, False)


def test_an_inlined_allocator_is_measured_and_its_growth_has_a_line(tmp_path):
    # Calling the slow path is what gives an inlined fast path away.
    program = compile_program("hidden_memory.c", "-DGET=je_malloc_default", *prefixed_jemalloc("je_"))
    with target([program], tmp_path, preloaded()) as process:
        live = heapmon("report", process.pid).stdout
        end(process)
    (path,) = tmp_path.glob("*.heapmon")
    for text in live, assert_verdict(path, False):
        assert unseen_mib(text) == pytest.approx(48, rel=0.15) and "in jemalloc inside hidden_memory" in text
        assert re.search(r"MiB mapped for hidden_memory.c:\d+ site_hidden", text)
    assert report_json(path, "--kind", "mmap")["rows"][0]["function"] == "site_hidden"


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_an_unknown_allocator_that_is_inlined_is_not_called_exact(debug, tmp_path):
    done = profile([compile_program("built_in_allocator.c", "-DMAY_INLINE", debug)], tmp_path)
    assert "inlined" in assert_verdict(done.profile, False)


def test_a_program_that_moves_the_break_gets_no_false_alarm(tmp_path):
    done = profile([compile_program("own_break.c")], tmp_path)
    assert_verdict(done.profile, True)


def test_leaks_are_found_with_an_allocator_in_the_executable(tmp_path):
    sums = []
    for name, flags in ("glibc", []), *ARCHIVES.items():
        (tmp_path / name).mkdir()
        done = profile([compile_program("leaks_lost.c", *flags)], tmp_path / name, leaks=1)
        sums.append(done.report()["summary"]["leaked_bytes"])
    assert sums[0] > 0 and set(sums) == {sums[0]}


def test_a_stripped_allocator_is_measured(tmp_path):
    done = profile([compile_program("hidden_memory.c", "-DGET=je_malloc", "-s", *prefixed_jemalloc("je_"))], tmp_path)
    assert unseen_mib(done.stderr) == pytest.approx(48, rel=0.15) and "in jemalloc" in done.stderr
    assert_verdict(done.profile, False)


def test_the_count_is_held_against_the_allocators_statistics(tmp_path):
    # One of its own functions, which is no entry.
    function = "_ZN8tcmalloc24allocate_full_malloc_oomEm"
    program = compile_program("hidden_memory.c", f"-DGET={function}", *ARCHIVES["tcmalloc"])
    done = profile([program], tmp_path)
    assert unseen_mib(done.stderr) == pytest.approx(48, rel=0.05) and "own statistics" in done.stderr
    assert_verdict(done.profile, False)


def test_the_count_is_held_against_the_resident_size(tmp_path):
    done = profile([compile_program("hidden_memory.c")], tmp_path)
    assert unseen_mib(done.stderr) == pytest.approx(48, rel=0.05) and "resident memory" in done.stderr
    assert_verdict(done.profile, False)


@pytest.mark.parametrize("settings", [{}, {"sample": "64KiB"}], ids=str)
@pytest.mark.parametrize("flags, library", [
    ([], ""), *(([], library) for library in LIBRARIES.values()), *((flags, "") for flags in ARCHIVES.values()),
    ([*ARCHIVES["tcmalloc"], "-s"], ""), ([*ARCHIVES["jemalloc"], "-s"], "")], ids=str)
def test_no_false_alarm(flags, library, settings, tmp_path):
    done = profile([compile_program("hidden_memory.c", "-DGET=malloc", *flags)], tmp_path,
                   {"LD_PRELOAD": f"{LIBRARY} {library}"}, **settings)
    summary = done.report()["summary"]
    assert summary["complete"] and summary["live_bytes"] == pytest.approx(48 << 20, rel=0.2 if settings else 0.01)
