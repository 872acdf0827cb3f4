"""The allocators that Debian has, as libraries and as archives to link in."""
import fcntl

from harness import BUILD, run

LIBRARIES = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"}
ARCHIVES = {"jemalloc": ["-l:libjemalloc_pic.a", "-lstdc++", "-lm"],
            "tcmalloc": ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]}


def prefixed_jemalloc(prefix):
    """The flags that link in a jemalloc which leaves malloc to glibc."""
    folder = BUILD / "test-programs" / f"jemalloc-{prefix}"
    folder.mkdir(parents=True, exist_ok=True)
    archive = folder / "libjemalloc.a"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            library, original = (run(["gcc", f"-print-file-name={name}"]).stdout.strip()
                                 for name in (LIBRARIES["jemalloc"], "libjemalloc_pic.a"))
            names = run(["nm", "--dynamic", "--defined-only", "--just-symbols", library]).stdout.split()
            renames = [f"--redefine-sym={name}={prefix}{name}" for name in names if not name.startswith("_")]
            run(["objcopy", *renames, original, archive])
    return [archive, "-lm"]
