"""Code that the user did not write is passed over. The libraries here are small, but laid out as real ones are."""
import gzip
import os
import shutil

import pytest

from harness import heapmon, only_row, parse_csv, profile, run

TABLE = """
#include <stdlib.h>
struct Table { long* volatile cells; };
static void table_grow(struct Table* table, int rows) { table->cells = malloc(rows * sizeof(long)); }
__attribute__((noinline)) void table_reserve(struct Table* table, int rows) { table_grow(table, rows); }
void table_visit(void (*visit)(void)) { visit(); }
"""
DECLARATIONS = """
struct Table { long* volatile cells; };
void table_reserve(struct Table* table, int rows);
void table_visit(void (*visit)(void));
"""
SHOP = """#include <stdlib.h>
#include "table.h"
struct Table orders, users, notes;
void load_orders(void) { table_reserve(&orders, 1000); }
void load_users(void) { table_reserve(&users, 2000); }
void add_note(void) { notes.cells = malloc(333); }
int main(void) { load_orders(); load_users(); table_visit(add_note); }
"""
PASSED_OVER = {("load_orders", "table_reserve", 8000), ("load_users", "table_reserve", 16000), ("add_note", "", 333)}
NOT_PASSED_OVER = {("table_grow", "", 24000), ("add_note", "", 333)}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def sites(rows):
    return {(row["function"], row["via"], row["total_bytes"]) for row in rows if not row["module"].startswith("ld-")}


def with_header(folder, project, header):
    """Builds the shop as if its source and the library's header lay in these folders."""
    write(folder / "library/table.h", TABLE)
    write(folder / "project/shop.c", SHOP)
    run(["gcc", "-g", folder / "project/shop.c", f"-I{folder}/library", "-o", "shop",
         f"-fdebug-prefix-map={folder}/project={project}", f"-fdebug-prefix-map={folder}/library={header}"], folder)
    return folder / "shop"


def with_shared_library(folder, program, library):
    write(folder / "source/table.h", DECLARATIONS)
    for path in program, library:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
    run(["gcc", "-g", "-shared", "-fPIC", write(folder / "source/table.c", TABLE), "-o", folder / library])
    run(["gcc", "-g", write(folder / "source/shop.c", SHOP), folder / library, "-o", folder / program])
    return folder / program


@pytest.fixture(name="vendored", scope="module")
def vendored_profile(tmp_path_factory):
    """A profile whose binary is gone, as on another machine."""
    folder = tmp_path_factory.mktemp("vendored")
    done = profile([with_header(folder, "/home/ada/shop", "/home/ada/shop/third_party/table")], folder)
    (folder / "shop").unlink()
    return done


@pytest.mark.parametrize("project, header, expected", [
    ("/home/ada/shop", "/usr/include/table", PASSED_OVER),
    ("/home/ada/shop", "/home/ada/.conan2/p/table1f/p/include", PASSED_OVER),
    ("/home/ada/shop", "/opt/table/include", PASSED_OVER),
    ("/home/ada/shop/src", "/home/ada/shop/build/_deps/table-src", PASSED_OVER),
    ("/home/ada/shop/src", "/home/ada/shop/include/shop", NOT_PASSED_OVER),
    ("/mnt/external/shop/src", "/mnt/external/shop/lib", NOT_PASSED_OVER),
])
def test_headers(project, header, expected, tmp_path):
    assert sites(profile([with_header(tmp_path, project, header)], tmp_path).sites) == expected


@pytest.mark.parametrize("program, library, expected", [
    ("build/shop", "install/lib/libtable.so", PASSED_OVER),
    ("build/shop", "build/vendor/table/libtable.so", PASSED_OVER),
    ("build/shop", "build/lib/libtable.so", NOT_PASSED_OVER),
    ("install/bin/shop", "install/lib/libtable.so", NOT_PASSED_OVER),
])
def test_shared_libraries(program, library, expected, tmp_path):
    assert sites(profile([with_shared_library(tmp_path, program, library)], tmp_path).sites) == expected


@pytest.mark.parametrize("days_older, expected", [(0, NOT_PASSED_OVER), (30, PASSED_OVER)])
def test_a_library_that_was_installed_with_the_program_is_its_own(days_older, expected, tmp_path):
    program = with_shared_library(tmp_path, "local/bin/shop", "usr/lib/libtable.so")
    os.utime(tmp_path / "usr/lib/libtable.so", (0, program.stat().st_mtime - days_older * 86400))
    assert sites(profile([program], tmp_path).sites) == expected


@pytest.mark.parametrize("header, expected", [("usr/include", PASSED_OVER), ("shop", NOT_PASSED_OVER)])
def test_code_without_lines_is_a_library_if_its_header_is(header, expected, tmp_path):
    write(tmp_path / header / "table.h", DECLARATIONS)
    run(["gcc", "-c", write(tmp_path / "table.c", TABLE)], tmp_path)
    run(["gcc", "-g", write(tmp_path / "shop/shop.c", SHOP), "table.o", f"-I{header}", "-o", "app"], tmp_path)
    assert sites(profile([tmp_path / "app"], tmp_path).sites) == expected


@pytest.mark.parametrize("library", ["-lz", "-l:libz.a"])
def test_zlib_from_its_package(library, tmp_path):
    source = write(tmp_path / "pack.c", """#include <zlib.h>
        z_stream stream;
        __attribute__((noinline)) int start_packing(void) { return deflateInit(&stream, 9); }
        int main(void) { return start_packing() + 1 != 1; }""")
    run(["gcc", "-O2", "-g", source, library, "-o", "pack"], tmp_path)
    done = profile([tmp_path / "pack"], tmp_path)
    (row,) = done.sites
    assert row["via"].startswith("deflateInit") and row["file"].endswith("pack.c") and row["allocations"] >= 4
    assert "no symbols in" not in done.stderr
    assert done.report("--own", "*")["rows"][0]["function"].startswith("deflateInit")


@pytest.mark.parametrize("own", ["*", "table_*", "third_party/", "*/THIRD_PARTY/*", "table.h", "./third_party/table"])
def test_own_turns_it_round(own, vendored):
    assert sites(vendored.report()["rows"]) == PASSED_OVER
    done = heapmon("report", vendored.profile, "--own", own, "-f", "csv")
    assert (sites(parse_csv(done.stdout)), "matches no" in done.stderr) == (NOT_PASSED_OVER, False)


def test_the_setting_is_recorded_and_the_flag_replaces_it(tmp_path):
    program = with_shared_library(tmp_path, "shop", "install/lib/libtable.so")
    done = profile([program], tmp_path, own=" libtable* ")
    assert sites(done.sites) == sites(done.report()["rows"]) == NOT_PASSED_OVER
    assert sites(done.report("--own=")["rows"]) == PASSED_OVER


@pytest.mark.parametrize("skip", ["lib/", "*/lib/*", "lib/*.h", "table.h", "/srv/shop/lib"])
def test_skip_takes_paths(skip, tmp_path):
    done = profile([with_header(tmp_path, "/srv/shop", "/srv/shop/lib")], tmp_path, skip=skip)
    assert sites(done.sites) == PASSED_OVER and "matches no" not in done.stderr


def test_a_glob_that_matches_nothing_is_named(vendored, tmp_path):
    path = vendored.profile
    for command in ["report", path, "-f", "csv"], ["diff", path, path], ["check", path, "--max-peak", "1G"]:
        said = heapmon(*command, "--skip", "table_grow, third_party", "--own", "*/nowhere/*").stderr
        assert "--skip 'third_party' matches no" in said and "write 'third_party/'" in said
        assert "--own '*/nowhere/*' matches no" in said and "table_grow" not in said
    done = profile([with_header(tmp_path, "/shop", "/shop")], tmp_path, skip="pool_*")
    assert "HEAPMON_SKIP 'pool_*' matches no" in done.stderr and done.report()["summary"]["complete"]


def test_via_is_in_every_view(vendored, tmp_path):
    path = vendored.profile
    assert only_row(vendored.sites, function="load_users")["via"] == "table_reserve"
    texts = [vendored.stderr, heapmon("check", path, "--max-peak", "1k", status=1).stdout]
    texts += [heapmon("report", path, "--by", by).stdout for by in ("site", "stack")]
    shutil.copy(profile(["/bin/true"], tmp_path).profile, tmp_path / "empty")
    texts.append(heapmon("diff", tmp_path / "empty", path).stdout.replace(" (new)", ""))
    for text in texts:
        assert "shop.c:5 load_users via table_reserve" in " ".join(text.split())
    metrics = heapmon("report", path, "-f", "prometheus").stdout
    assert 'function="load_users",file="shop.c",line="5",via="table_reserve"} 1\n' in metrics
    heapmon("report", path, "-o", tmp_path / "shop.pb.gz")
    assert b"\x32\x03via" in gzip.decompress((tmp_path / "shop.pb.gz").read_bytes())


def test_check_and_diff_take_own(vendored, tmp_path):
    said = heapmon("check", vendored.profile, "--max-peak", "1k", "--own", "*", status=1).stdout
    assert "table_grow" in said and "load_users" not in said
    empty = profile(["/bin/true"], tmp_path).profile
    rows = parse_csv(heapmon("diff", empty, vendored.profile, "--own", "*", "-f", "csv").stdout)
    assert sites(rows) == NOT_PASSED_OVER
