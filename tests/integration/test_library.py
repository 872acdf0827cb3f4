"""The built library brings nothing into a program."""
import re

import pytest

from harness import CHECKED_LIBRARY, COMMAND, LIBRARY, ROOT, run

STAND_INS = set("""
    malloc calloc realloc reallocarray free free_sized free_aligned_sized
    posix_memalign aligned_alloc memalign valloc pvalloc
    mmap mmap64 munmap mremap sbrk brk
    pthread_create thrd_create pthread_setname_np prctl syscall unshare setns dlclose
    mlockall capset sigaction signal __sysv_signal sigprocmask pthread_sigmask fork _Fork
    longjmp _longjmp siglongjmp __longjmp_chk setcontext
    _exit _Exit quick_exit daemon fclose
    execve execv execvp execvpe execl execle execlp fexecve execveat posix_spawn posix_spawnp system popen
    pidfd_spawn pidfd_spawnp
    __register_frame __register_frame_info __register_frame_info_bases
    __register_frame_table __register_frame_info_table __register_frame_info_table_bases
    __deregister_frame __deregister_frame_info __deregister_frame_info_bases
    __libc_start_main __asan_default_options
""".split())
FOR_ATTACH = {"heapmon_attach", "heapmon_attach_locked"}


def readelf(*flags):
    return run(["readelf", "--wide", *flags, LIBRARY]).stdout


def symbols(which):
    return {line.split()[-1] for line in run(["nm", "--dynamic", which, LIBRARY]).stdout.splitlines()}


def test_it_needs_only_libc():
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic")) == ["libc.so.6"]


@pytest.mark.parametrize("library", [LIBRARY, CHECKED_LIBRARY], ids=["ordinary", "checked"])
def test_it_imports_only_what_glibc_2_17_has(library):
    """Look anything newer up at run time, as core/host/libc.h does."""
    imports = [line.split() for line in run(["nm", "--dynamic", "--undefined-only", library]).stdout.splitlines()]
    versions = {name: name.partition("@GLIBC_")[2] for kind, name in imports if kind == "U" or "@" in name}
    assert len(versions) > 5
    assert [name for name, version in versions.items()
            if not re.fullmatch(r"2\.(\d|1[0-7])(\.\d+)?", version)] == []
    assert not re.search("GLIBC_ABI", run(["readelf", "--version-info", library]).stdout)


def test_it_exports_a_fixed_list():
    exports = {name.split("@")[0] for name in symbols("--defined-only") if not name.startswith("GLIBC_")}
    operators = {name for name in exports if re.match("_Z(nw|na|dl|da)", name)}
    api = set(re.findall(r"^HEAPMON_[A-Z]+\((heapmon_\w+),", (ROOT / "preload/include/heapmon.h").read_text(), re.M))
    assert len(operators) == 20
    assert exports - operators == STAND_INS | FOR_ATTACH | api


def definitions(library):
    """The address of each version of each function. A function without versions has the version ""."""
    found = {}
    for line in run(["nm", "--dynamic", "--defined-only", library]).stdout.splitlines():
        address, _, symbol = line.split()
        name, _, version = symbol.partition("@")
        found.setdefault(name, {})[version] = address
    return found


def test_a_function_whose_versions_differ_has_a_hook_for_each():
    ours = definitions(LIBRARY)
    libc = definitions(run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip())
    differing = {name for name in ours if len(set(libc.get(name, {}).values())) > 1}
    assert {"posix_spawn", "quick_exit"} <= differing
    for name in STAND_INS:
        assert set(ours[name]) == (set(libc[name]) if name in differing else {""}), name


def test_its_code_touches_no_vector_register_that_it_does_not_put_back():
    code = run(["objdump", "--disassemble", "--no-show-raw-insn", LIBRARY]).stdout
    assert set(re.findall(r"%[xyz]mm\d+|%st\b|%mm\d", code)) == {"%xmm15"}
    assert len(re.findall(r"movups +%xmm15,", code)) == len(re.findall(r"movups .*,%xmm15", code))
    assert not [name for name in symbols("--undefined-only") if re.match("mem|str|wcs", name)]


def test_its_thread_state_is_at_most_three_static_words():
    assert not re.search("DTPMOD|TLSDESC|__tls_get_addr", readelf("--relocs"))
    (size,) = re.findall(r"^\s*TLS(?:\s+\S+){4}\s+(\S+)", readelf("--segments"), re.M)
    assert int(size, 16) <= 24  # A pointer and two flags, in any order.


def test_it_does_not_make_stacks_executable():
    assert re.search(r"GNU_STACK.* RW ", readelf("--segments"))


def test_the_command_needs_only_glibc():
    """Every profiled process waits for the command at its exit, and a slim image has no other library."""
    needed = set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", run(["readelf", "--dynamic", COMMAND]).stdout))
    assert {name for name in needed if not name.startswith("ld-linux")} - {"libm"} == {"libc"}


def test_only_the_checked_build_has_assertions():
    assert b"assertion failed" in CHECKED_LIBRARY.read_bytes() and b"assertion failed" not in LIBRARY.read_bytes()
