"""pprof, folded stacks, Massif and Prometheus text, each read by its real consumer."""
import gzip
import re
import shutil
import signal

import pytest

from consumers import FLAMEGRAPH, checked_metrics, pprof, pprof_top
from harness import PROGRAMS, compile_program, heapmon, only_row, profile, report_json, run

MIB = 1 << 20
FORMATS = ["pprof", "folded", "massif", "prometheus"]


def known_program():
    return compile_program("formats_known.cpp")


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return profile([known_program()], tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return profile([compile_program("formats_many_sites.c", "-O0")], tmp_path_factory.mktemp("many"))


def export(folder, name, *arguments):
    target = folder / f"export.{name}"
    heapmon("report", *arguments, "--format", name, "-o", target)
    return target


def folded_lines(path):
    pairs = [line.rsplit(" ", 1) for line in path.read_text().splitlines()]
    assert len(dict(pairs)) == len(pairs)
    return {stack: int(figure) for stack, figure in pairs}


def massif_snapshots(path):
    """Each snapshot's fields. Asserts that the children of every node sum to it."""
    def check_node(lines, depth):
        children, size = map(int, re.match(rf" {{{depth}}}n(\d+): (\d+) ", next(lines)).groups())
        assert children == 0 or size == sum(check_node(lines, depth + 1) for _ in range(children))
        return size

    snapshots = []
    for text in path.read_text().split("\nsnapshot=")[1:]:
        fields = dict(re.findall(r"^(\w+)=(\w+)$", text, re.M))
        if fields["heap_tree"] != "empty":
            assert check_node(iter(re.findall(r"^ *n\d+: .*", text, re.M)), 0) == int(fields["mem_heap_B"])
        snapshots.append(fields)
    return snapshots


def as_consumer_shows(path):
    name = path.suffix[1:]
    if name == "pprof":
        return pprof(path, "-top")
    if name == "prometheus":
        checked_metrics(path.read_text())
        return path.read_text()
    done = run(["ms_print", path] if name == "massif" else ["perl", FLAMEGRAPH, path], path.parent)
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("sample_type, column, kept, churned", [
    ("alloc_objects", "allocations", 3, 1000), ("alloc_space", "total_bytes", 3 * MIB, 4_000_000),
    ("inuse_objects", "live_allocations", 3, 1), ("inuse_space", "live_bytes", 3 * MIB, 4000)])
def test_pprof_has_every_figure(known, tmp_path, sample_type, column, kept, churned):
    top = pprof_top(export(tmp_path, "pprof", known.profile), sample_type)
    assert (top["kept_site"][0], top["churn_site"][0]) == (kept, churned)
    assert sum(own for own, _ in top.values()) == known.report()["summary"][column]


def test_pprof_has_mappings_inlined_frames_and_sites(known, tmp_path):
    path = export(tmp_path, "pprof", known.profile)
    assert b"alloc_objects" in gzip.decompress(path.read_bytes())
    raw = pprof(path, "-raw")
    assert "\nalloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes\n" in raw
    build_id = re.search(r"Build ID: (\w+)", run(["readelf", "-n", known_program()]).stdout)[1]
    assert re.search(rf"^1: \S+ {re.escape(str(known_program()))} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]$", raw, re.M)
    line = (PROGRAMS / "formats_known.cpp").read_text().split("// The inlined line.")[0].count("\n") + 1
    assert re.search(rf"M=1 .*inlined_site.*formats_known.cpp:{line} .*\n +inlining_caller ", raw)
    assert "operator<<" in pprof(path, "-top")
    assert re.search(r"8\.0MB .*formats_known.cpp:\d+ vector_site", pprof(path, "-tags"))


def test_pprof_finds_the_same_functions_at_our_addresses(known, tmp_path):
    top = pprof_top(export(tmp_path, "pprof", known.profile), "alloc_space", "-symbolize=local:force")
    assert top["kept_site"][0] == 3 * MIB
    assert top["inlining_caller"] == (0, 2 * MIB)


def test_pprof_shows_the_peak_and_the_rest_on_request(known, tmp_path):
    top = pprof_top(export(tmp_path, "pprof", known.profile, "--sort", "peak", "--top", "2"), "peak_space")
    assert top["vector_site"][1] == 8 * MIB and "churn_site" not in top and top["(other)"][0] > 2 * MIB
    assert sum(own for own, _ in top.values()) == known.report()["summary"]["peak_bytes"]


def test_pprof_keeps_offsets_for_a_stripped_program(tmp_path):
    done = profile([compile_program("fleet_worker.c", "-s")], tmp_path)
    top = pprof_top(export(tmp_path, "pprof", done.profile), "alloc_space")
    assert [name for name, (own, _) in top.items() if own == MIB and name.startswith("fleet_worker+0x")]


@pytest.mark.parametrize("sort, column, churned", [
    ("total", "total_bytes", 4_000_000), ("live", "live_bytes", 4000), ("peak", "bytes_at_peak", 4000),
    ("allocations", "allocations", 1000)])
def test_folded_gives_the_sorted_figure(known, tmp_path, sort, column, churned):
    lines = folded_lines(export(tmp_path, "folded", known.profile, "--sort", sort))
    assert [figure for stack, figure in lines.items() if re.search(";main;(.*;)?churn_site$", stack)] == [churned]
    assert sum(lines.values()) == known.report()["summary"][column] and min(lines.values()) > 0


def test_folded_makes_a_flame_graph(known, tmp_path):
    path = export(tmp_path, "folded", known.profile)
    assert re.search(r";main;inlining_caller;[^;]*inlined_site[^;]* 2097152\n", path.read_text())
    assert "<title>kept_site (3,145,728 samples" in as_consumer_shows(path)


def test_folded_by_stack_matches_the_csv(known, tmp_path):
    lines = folded_lines(export(tmp_path, "folded", known.profile, "--by", "stack"))
    assert lines == {row["stack"]: row["total_bytes"] for row in known.stacks}


def test_massif_charts_the_run(known, tmp_path):
    path = export(tmp_path, "massif", known.profile)
    summary = known.report()["summary"]
    snapshots = massif_snapshots(path)
    times = [int(snapshot["time"]) for snapshot in snapshots]
    assert times == sorted(times) and times[-1] >= 90
    assert int(only_row(snapshots, heap_tree="peak")["mem_heap_B"]) == summary["peak_bytes"]
    assert int(snapshots[-1]["mem_heap_B"]) == summary["live_bytes"]
    shown = as_consumer_shows(path)
    assert re.search(r"^->\S+ \(8,388,608B\) 0x\w+: vector_site \(formats_known.cpp:\d+\)\n.*: main ", shown, re.M)
    assert re.search(r"^->\S+ \(200,000B\) .*\(formats_known.cpp:\d+\)$", shown, re.M), "a lambda's name was cut"


def test_massif_sums_small_branches(tmp_path):
    done = profile([compile_program("diff_shop.c"), "100"], tmp_path)
    path = export(tmp_path, "massif", done.profile)
    assert massif_snapshots(path) and " n0: 10000 in other places" in path.read_text()


def test_prometheus_has_every_figure(known, tmp_path):
    series = checked_metrics(export(tmp_path, "prometheus", known.profile).read_text())
    summary = known.report()["summary"]
    for name, key in [("allocations_total", "allocations"), ("allocated_bytes_total", "total_bytes"),
                      ("live_bytes", "live_bytes"), ("peak_bytes", "peak_bytes")]:
        assert only_row(series, name=f"heapmon_{name}", pid=str(known.pid))["value"] == summary[key]
    kept = only_row(series, name="heapmon_site_live_bytes", function="kept_site")
    assert (kept["value"], kept["site"]) == (3 * MIB, only_row(known.sites, function="kept_site")["site"])
    assert only_row(series, name="heapmon_incomplete")["value"] == 0
    assert not [each for each in series if "leaked" in each["name"]]


@pytest.mark.parametrize("flags, most", [([], 41), (["--top", "3"], 4), (["--top", "100000"], 201)])
def test_prometheus_series_are_bounded(many, tmp_path, flags, most):
    assert len(many.sites) > 500
    series = checked_metrics(export(tmp_path, "prometheus", many.profile, *flags).read_text())
    live = {each["function"]: each["value"] for each in series if each["name"] == "heapmon_site_live_bytes"}
    assert "site_777" in live and len(live) <= most
    assert sum(live.values()) == only_row(series, name="heapmon_live_bytes")["value"]
    assert flags or live["slow_leak"] == 500


@pytest.mark.parametrize("name", FORMATS)
def test_an_exact_profile_has_no_warning(known, tmp_path, name):
    shown = as_consumer_shows(export(tmp_path, name, known.profile))
    assert "kept_site" in shown and not re.search(r"sampled estimate|\(estimated|\(incomplete|cut short", shown)


@pytest.mark.parametrize("name", FORMATS)
def test_an_estimate_says_so(tmp_path, name):
    done = profile([known_program()], tmp_path, sample="64k")
    assert re.search(r"sampled estimate|\(estimated\)", as_consumer_shows(export(tmp_path, name, done.profile)))


@pytest.mark.parametrize("name, warning", [
    ("pprof", "cut short"), ("folded", r"\(incomplete\)"), ("massif", "cut short"),
    ("prometheus", r"heapmon_incomplete\{.*\} 1")])
def test_a_killed_run_says_so(tmp_path, name, warning):
    done = profile([known_program(), "kill"], tmp_path, status=-signal.SIGKILL)
    shown = as_consumer_shows(export(tmp_path, name, done.profile))
    assert re.search(warning, shown) and "kept_site" in shown


@pytest.mark.parametrize("name", ["pprof", "massif", "prometheus"])
def test_a_profile_without_allocations_is_valid(tmp_path, name):
    done = profile([known_program()], tmp_path, collect=0)
    assert "paused" in as_consumer_shows(export(tmp_path, name, done.profile))


@pytest.mark.parametrize("name", FORMATS)
def test_awkward_names_stay_text(tmp_path, name):
    awkward = 'a "b"\\ #;\n{x} 7'
    program = shutil.copy(compile_program("fleet_worker.c", "-s"), tmp_path / awkward)
    done = profile([program, "an\nargument"], tmp_path, output="awkward")
    assert "{x} 7" in as_consumer_shows(export(tmp_path, name, done.profile))


def test_merged_peaks_are_never_summed(known, tmp_path):
    small = profile([compile_program("fleet_worker.c")], tmp_path)
    peak = known.report()["summary"]["peak_bytes"]
    both = [small.profile, known.profile]
    massif = export(tmp_path, "massif", *both)
    assert max(int(snapshot["mem_heap_B"]) for snapshot in massif_snapshots(massif)) == peak
    assert f"formats_known[{known.pid}] alone" in as_consumer_shows(massif)
    series = checked_metrics(export(tmp_path, "prometheus", *both).read_text())
    assert only_row(series, name="heapmon_peak_bytes")["value"] == peak
    assert only_row(series, name="heapmon_live_bytes")["value"] == report_json(*both)["summary"]["live_bytes"]
    top = pprof_top(export(tmp_path, "pprof", *both), "inuse_space")
    assert (top["rank_site"][0], top["kept_site"][0]) == (MIB, 3 * MIB)
