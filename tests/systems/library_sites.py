"""Programs on large libraries from Debian's packages get their own lines as sites."""
from pathlib import Path

import pytest

from harness import profile, run

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("source, packages, libraries", [
    ("header_libraries.cc", "absl_flat_hash_map absl_hash absl_cord absl_strings eigen3",
     ["absl::", "boost::", "Eigen::"]),
    ("data_formats.cc", "yaml-cpp protobuf", ["nlohmann::", "YAML::", "google::protobuf::"]),
    ("qt_core.cc", "Qt5Core", ["QString::", "QHash<", "QJson"]),
])
def test_the_largest_sites_are_the_programs_own_lines(source, packages, libraries, optimisation, tmp_path):
    sources = [PROGRAMS / source]
    if "protobuf" in packages:
        run(["protoc", f"-I{PROGRAMS}", f"--cpp_out={tmp_path}", PROGRAMS / "orders.proto"])
        sources.append(tmp_path / "orders.pb.cc")
    flags = run(["pkg-config", "--cflags", "--libs", *packages.split()]).stdout.split()
    run(["g++", optimisation, "-g", "-DNDEBUG", "-fPIC", "-I.", *sources, *flags, "-o", "program"], tmp_path,
        timeout=1200)
    rows = profile([tmp_path / "program"], tmp_path).sites
    marked = {number for number, line in enumerate(sources[0].read_text().splitlines(), 1) if line.endswith("// site")}
    assert [(Path(row["file"]).name, row["line"] in marked) for row in rows[:10]] == [(source, True)] * 10
    for library in libraries:
        assert any(row["via"].startswith(library) for row in rows), library
