"""Runs the Catch2 binaries, so that one command and one count cover every test."""
import pytest

from harness import BUILD, run


@pytest.mark.parametrize("binary", ["report_tests", "core_tests", "core_tests_asan", "core_tests_tsan"])
def test_catch2(binary, tmp_path):
    # GCC 12's sanitizers cannot lay out their shadow under the wide address randomisation of newer kernels.
    launcher = ["setarch", "--addr-no-randomize"] if binary.endswith("san") else []
    done = run([*launcher, BUILD / "tests/unit" / binary, "--warn", "NoAssertions"], tmp_path, status=None, timeout=600)
    assert done.status == 0 and "All tests passed" in done.stdout, done.stdout + done.stderr
