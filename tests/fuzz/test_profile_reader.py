import lzma

from fuzzing import ROOT, fuzz


def test_profile_reader(tmp_path):
    sources = [path for path in sorted(ROOT.glob("report/model/*.cpp")) if path.stem not in ("log", "progress")]
    samples = [lzma.decompress(path.read_bytes()) for path in sorted(ROOT.glob("tests/integration/samples/*.xz"))]
    assert samples
    fuzz(tmp_path, [*sources, ROOT / "tests/fuzz/profile_reader_fuzz.cpp"], samples, "-lz")
