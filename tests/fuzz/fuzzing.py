"""Builds a libFuzzer target with the sanitizers, and runs it briefly from a fixed seed.

FUZZ_SECONDS=600 makes it a longer search from a random seed. An input that fails is left in the test's folder.
"""
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def fuzz(folder: Path, sources: Iterable[Path], seeds: Iterable[bytes], *flags: str, runs: int = 30000) -> None:
    # One translation unit reads the standard headers once, which is most of the build.
    (folder / "whole.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    subprocess.run(["clang++", "-std=c++20", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all",
                    "-D_GLIBCXX_ASSERTIONS", f"-I{ROOT}", "whole.cpp", *flags, "-o", "target"], cwd=folder, check=True)
    (folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(seed)
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}", "-max_total_time=20"]
    done = subprocess.run(["./target", "corpus", *length, "-timeout=30", "-rss_limit_mb=1500"], cwd=folder,
                          capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-6000:]
