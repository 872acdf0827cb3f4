"""Flags that build a program with clang's libc++.

Debian's package of its headers conflicts with libunwind-dev, so it is unpacked into the build folder, not installed.
"""
import fcntl
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD

FOLDER = BUILD / "libcxx"


def unpack_headers():
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        subprocess.run(["apt-get", "download", "-qq", "libc++-14-dev"], cwd=scratch, check=True)
        subprocess.run(["dpkg", "--extract", *Path(scratch).glob("*.deb"), "files"], cwd=scratch, check=True)
        Path(scratch, "files").rename(FOLDER)


def expanded(flags):
    """The words of `flags`, with what `-stdlib=libc++` would do if the headers were installed."""
    words = flags.split()
    if "-stdlib=libc++" not in words:
        return words
    words.remove("-stdlib=libc++")
    with open(BUILD / "libcxx.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not FOLDER.exists():
            unpack_headers()
    return [*words, "-nostdinc++", f"-isystem{FOLDER}/usr/lib/llvm-14/include/c++/v1", "-nostdlib++", "-l:libc++.so.1",
            "-l:libc++abi.so.1"]
