"""The other versions of glibc that scripts/test-systems unpacks, and how to build a program that runs on one.

Such a program names that glibc's loader and has its folder in its search path. So it runs on this machine like any
other, and the tests need no container.
"""
import dataclasses
from pathlib import Path

from harness import BUILD

FOLDER = BUILD / "systems"
LIBRARIES = FOLDER / "libraries/lib"  # libstdc++, libunwind and jemalloc, built for glibc 2.17.


@dataclasses.dataclass(frozen=True)
class Glibc:
    name: str  # A version from conda-forge, or a release of Debian.

    @property
    def is_debian(self):
        return self.name.isalpha()

    @property
    def root(self):
        return FOLDER / self.name / ("" if self.is_debian else "x86_64-conda-linux-gnu/sysroot")

    @property
    def libraries(self):
        return self.root / ("usr/lib/x86_64-linux-gnu" if self.is_debian else "lib64")

    @property
    def for_linking(self):
        return self.libraries if self.is_debian else self.root / "usr/lib64"

    @property
    def loader(self):
        return self.libraries / "ld-linux-x86-64.so.2"

    def is_before(self, version):
        return not self.is_debian and self.name < version

    def flags_for(self, source):
        search_path = [self.libraries, *([] if self.is_debian else [LIBRARIES])]
        return [f"--sysroot={self.root}", f"-B{self.for_linking}", "-idirafter", "/usr/include",
                "-include", Path(__file__).with_name("old_glibc.h"), f"-Wl,--dynamic-linker={self.loader}",
                *(f"-L{folder}" for folder in (self.for_linking, *search_path, "/usr/lib/x86_64-linux-gnu")),
                *(f"-Wl,-rpath,{folder}" for folder in search_path),
                *([] if "--enable-new-dtags" in source.read_text() else ["-Wl,--disable-new-dtags"]),
                "-Wl,--allow-shlib-undefined", "-Wl,--as-needed", "-ldl", "-lrt", "-lutil"]
