from fuzzing import ROOT, fuzz
from harness import compile_program, run

SOURCES = ["arch/x86_64/frame_guess", "arch/x86_64/prologue", "arch/x86_64/stack_switch", "host/loaded_object",
           "host/module_lookup", "os/clock", "os/proc_files", "os/shield", "os/signals", "os/system", "os/system_calls",
           "unwind/eh_frame", "unwind/expression", "unwind/frame_program", "unwind/full_step",
           "unwind/rule", "unwind/stack_memory"]


def unwind_data(program, folder):
    """The two sections, as far apart as they are in memory."""
    run(["objcopy", "-O", "binary", "-j", ".eh_frame_hdr", "-j", ".eh_frame", program, "sections"], folder)
    return (folder / "sections").read_bytes()


def test_eh_frame_reader(tmp_path):
    programs = [compile_program("awkward_frames.c"), compile_program("awkward_frames.c", "-O0"),
                compile_program("allocator_user.cpp")]
    sources = [*(ROOT / f"core/{name}.cpp" for name in SOURCES), ROOT / "tests/fuzz/eh_frame_fuzz.cpp"]
    fuzz(tmp_path, sources, [unwind_data(program, tmp_path) for program in programs], "-O1", runs=10000)
