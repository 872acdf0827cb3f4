import lzma
import re

from fuzzing import ROOT, fuzz


def seed_of(sample):
    """In the form that the target expands, and without the unused space at a mapped profile's end."""
    whole = lzma.decompress(sample.read_bytes())
    used = whole[:len(whole.rstrip(b"\0")) + (1 << 17)]
    return re.sub(rb"(?:\0{64}){1,255}", lambda run: b"ZERO" + bytes([len(run[0]) // 64]), used)


def test_profile_reader(tmp_path):
    sources = [path for folder in ("support", "model", "store") for path in sorted(ROOT.glob(f"report/{folder}/*.cpp"))
               if path.stem not in ("log", "progress")]
    sources += [ROOT / f"core/{name}.cpp"
                for name in ("format/secrets", "os/proc_files", "os/process_status", "os/system", "os/system_calls")]
    seeds = [seed_of(path) for path in sorted(ROOT.glob("tests/integration/samples/*.xz"))]
    assert seeds
    fuzz(tmp_path, [*sources, ROOT / "tests/fuzz/profile_reader_fuzz.cpp"], seeds, "-lz", runs=5000)
