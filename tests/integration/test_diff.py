"""`heapmon diff`: sites match across rebuilds, and figures are after minus before."""
import json
import shutil

import pytest

from harness import PROGRAMS, ROOT, compile_program, heapmon, only_row, parse_csv, preloaded, profile, run, started

SOURCE = (PROGRAMS / "diff_shop.c").read_text()
ORDERS = "  kept[0] = malloc(1000000 * scale);  // orders\n"
INDEX = "  kept[1] = malloc(300000);           // index\n"
ADDITIVE = ["allocations", "total_bytes", "live_allocations", "live_bytes", "bytes_at_peak", "reallocations",
            "realloc_old_bytes", "temporary_allocations"]


def edited_run(folder, text, *arguments, flags=(), name="shop", **settings):
    """Profiles a build of `text` in a folder of its own, and then removes the source and the program."""
    source = folder / "src" / f"{name}.c"
    source.parent.mkdir(parents=True)
    source.write_text(text)
    program = source.with_suffix("")
    run(["gcc", "-O2", "-g", f"-I{ROOT}", f"-I{ROOT}/preload/include", *flags, source, "-o", program])
    done = profile([program, *arguments], folder, **settings)
    shutil.rmtree(source.parent)
    return done


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return edited_run(tmp_path_factory.mktemp("before"), SOURCE)


def changes(old, new, *flags):
    return parse_csv(heapmon("diff", old, new, "--format", "csv", *flags).stdout)


def line_of(text, wanted):
    return text.splitlines(keepends=True).index(wanted) + 1


@pytest.mark.parametrize("text, options", [
    ("\n" * 7 + SOURCE, {}),
    (SOURCE.replace(";\n", ";\n\n\n"), {}),
    (SOURCE.replace(ORDERS + INDEX, INDEX + ORDERS), {}),
    (SOURCE.replace(ORDERS, "  for (int i = 0; i < 3; i++) KEEP(getpid());\n" + ORDERS), {}),
    (SOURCE, {"flags": ["-O0", "-no-pie"]}),
    ("\n" + SOURCE, {"name": "shop_v2"}),
], ids=["blank lines above", "blank lines inside", "swapped lines", "more code", "other flags", "other names"])
def test_an_edit_that_allocates_the_same_changes_no_row(before, tmp_path, text, options):
    after = edited_run(tmp_path, text, **options)
    assert changes(before.profile, after.profile) == []
    assert "no site changed" in heapmon("diff", before.profile, after.profile).stdout


def test_one_of_two_sites_in_a_function_grows(before, tmp_path):
    text = SOURCE.replace(ORDERS, "\n" + ORDERS + "\n")
    after = edited_run(tmp_path, text, "3")
    [row] = changes(before.profile, after.profile)
    assert row["site"] == only_row(after.sites, total_bytes=3_000_000)["site"]
    assert (row["function"], row["status"]) == ("load_orders", "changed")
    assert (row["before_line"], row["line"]) == (line_of(SOURCE, ORDERS), line_of(text, ORDERS))
    assert [row[column] for column in ADDITIVE] == [0, 2_000_000, 0, 2_000_000, 2_000_000, 0, 0, 0]
    assert changes(after.profile, before.profile)[0]["total_bytes"] == -2_000_000


def test_a_site_added_on_anothers_line_is_the_only_change(before, tmp_path):
    after = edited_run(tmp_path, SOURCE.replace(ORDERS, "  kept[4] = malloc(777);\n" + ORDERS))
    [new] = changes(before.profile, after.profile)
    assert (new["status"], new["line"], new["total_bytes"]) == ("new", line_of(SOURCE, ORDERS), 777)
    [gone] = changes(after.profile, before.profile)
    assert (gone["status"], gone["function"], gone["allocations"]) == ("gone", "load_orders", -1)


@pytest.mark.parametrize("flags, listed", [
    ([], 3), (["--top", "1"], 2), (["--threshold", "1MiB"], 2), (["--by", "function"], 3), (["--by", "module"], 1)])
def test_rows_sum_to_the_change_of_the_whole(before, tmp_path, flags, listed):
    after = edited_run(tmp_path, SOURCE.replace("i < 98", "i < 40"), "3", "leak")
    result = json.loads(heapmon("diff", before.profile, after.profile, "--format", "json", *flags).stdout)
    old, new = (done.report("--by", result["summary"]["by"])["summary"] for done in (before, after))
    assert len(result["rows"]) == listed
    for column in ADDITIVE:
        assert sum(row[column] for row in result["rows"]) == result["summary"][column] == new[column] - old[column]
    assert result["summary"]["peak_bytes"] == new["peak_bytes"] - old["peak_bytes"]
    assert (result["before"], result["after"]) == (old, new)


def test_the_largest_change_is_first_whether_up_or_down(before, tmp_path):
    after = edited_run(tmp_path, SOURCE.replace("i < 98", "i < 40"), "3", "leak")
    rows = changes(before.profile, after.profile, "--sort", "allocations")
    assert [(row["function"], row["allocations"]) for row in rows] == [
        ("parse_requests", -58), ("lose_block", 10), ("load_orders", 0)]
    text = heapmon("diff", before.profile, after.profile).stdout
    assert f"+1.9 MiB             0  shop.c:{line_of(SOURCE, ORDERS)} load_orders\n" in text
    assert "lose_block (new)" in text


def test_growth_chains_are_subtracted_too(before, tmp_path):
    chain = "  for (size_t size = 1024; size <= 1 << 20; size *= 2) kept[4] = realloc(kept[4], size);\n"
    grown = edited_run(tmp_path, SOURCE.replace(ORDERS, ORDERS + chain))
    copied = sum(row["copied_bytes"] for row in grown.sites)
    for flags in [], ["--threshold", "1GiB"]:
        [row] = changes(grown.profile, before.profile, *flags)
        assert (row["growth_steps"], row["copied_bytes"]) == (-10, -copied) and copied > 0


def test_without_line_tables_functions_match(tmp_path):
    old = edited_run(tmp_path / "old", SOURCE, flags=["-g0"])
    new = edited_run(tmp_path / "new", SOURCE, "2", flags=["-g0", "-O1"])
    assert [(row["function"], row["total_bytes"]) for row in changes(old.profile, new.profile)] == [
        ("load_orders", 1_000_000)]


def test_leaks_are_compared_only_if_both_were_scanned(before, tmp_path):
    clean = edited_run(tmp_path / "clean", SOURCE, leaks=1)
    leaky = edited_run(tmp_path / "leaky", SOURCE, "1", "leak", leaks=1)
    assert only_row(changes(clean.profile, leaky.profile), function="lose_block")["leaked_bytes"] >= 63_000
    done = heapmon("diff", before.profile, leaky.profile, "--format", "csv")
    assert only_row(parse_csv(done.stdout), function="lose_block")["leaked_bytes"] == ""
    assert "before has no scan" in done.stderr


def test_an_estimate_says_so(before, tmp_path):
    after = edited_run(tmp_path, SOURCE, sample="64k")
    assert "estimates" in heapmon("diff", before.profile, after.profile).stdout
    result = json.loads(heapmon("diff", before.profile, after.profile, "--format", "json").stdout)
    assert result["summary"]["sample_bytes"] == 65536


def test_two_snapshots_of_one_process(tmp_path):
    with started([compile_program("fleet_worker.c")], tmp_path, preloaded()) as worker:
        for name, requests in [("first", "x"), ("second", "xxx")]:
            print(requests, end="", file=worker.stdin, flush=True)
            assert worker.stdout.read(len(requests)) == requests
            heapmon("snapshot", worker.pid, "-o", tmp_path / f"{name}.heapmon")
        against_now = changes(tmp_path / "first.heapmon", worker.pid)
    for rows in [against_now, changes(tmp_path / "first.heapmon", tmp_path / "second.heapmon")]:
        assert [(row["function"], row["allocations"], row["live_bytes"]) for row in rows] == [
            ("request_site", 3, 3 << 20)]


def test_the_ending_of_the_output_names_the_format(before, tmp_path):
    for name, flags, start in [("a.JSON", [], "{"), ("a.csv", [], "site,"), ("a.csv", ["-f", "text"], "before: ")]:
        heapmon("diff", before.profile, before.profile, "-o", tmp_path / name, *flags)
        assert (tmp_path / name).read_text().startswith(start)


def test_bad_usage_names_the_cause(before, tmp_path):
    assert "AFTER" in heapmon("diff", before.profile, status=2).stderr
    assert "absent.heapmon" in heapmon("diff", before.profile, tmp_path / "absent.heapmon", status=2).stderr
    assert "thread" in heapmon("diff", before.profile, before.profile, "--by", "thread", status=2).stderr
    assert "pprof" in heapmon("diff", before.profile, before.profile, "--format", "pprof", status=2).stderr
