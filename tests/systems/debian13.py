"""The project builds with Debian 13's compiler and libraries. scripts/test-systems unpacks those, and runs this."""
import pytest

from harness import BUILD, PROGRAMS, ROOT, environment, only_row, read_csv, run

SYSTEM = BUILD / "systems/debian13"


@pytest.mark.root
def test_it_builds_with_warnings_as_errors_and_works():
    for folder in "source", "proc", "dev", "tmp":
        (SYSTEM / folder).mkdir(exist_ok=True)
    outside = """
        mount --bind -o ro "$1" source
        mount --rbind /proc proc
        mount --rbind /dev dev
        exec chroot . sh -ec "$2"
    """
    inside = f"""
        test -f /build/build.ninja || meson setup /build /source -Dwerror=true
        ninja -C /build -j "$(nproc)" -k 0 heapmon heapmon-static libheapmon.so
        cd /tmp
        gcc -g -I/source -D_GNU_SOURCE /source/{PROGRAMS.relative_to(ROOT)}/known_work.c -o known_work
        /build/heapmon-static run --output known --threshold 0 ./known_work
    """
    (SYSTEM / "tmp/known.csv").unlink(missing_ok=True)
    done = run(["unshare", "--mount", "sh", "-ec", outside, "sh", ROOT, inside], SYSTEM,
               environment({"CC": "gcc", "CXX": "g++", "PATH": "/usr/sbin:/usr/bin", "TMPDIR": None}), status=None,
               timeout=7200)
    assert done.status == 0, done.stdout + done.stderr
    row = only_row(read_csv(SYSTEM / "tmp/known.csv"), function="site_work")
    assert (row["total_bytes"], row["line"]) == (2_000_000, 7)
