"""Many processes: the export folder with a real node_exporter and Prometheus, MPI ranks, and large merges."""
import contextlib
import json
import os
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

from consumers import checked_metrics, parse_metrics, pprof_top
from harness import (COMMAND, LIBRARY, compile_program, free_port, heapmon, is_listening, only_row,
                     preloaded, profile, report_json, run, started, wait_until)

MIB = 1 << 20


def worker_program():
    return compile_program("fleet_worker.c")


def serve(worker, requests):
    print("x" * requests, end="", file=worker.stdin, flush=True)
    assert len(worker.stdout.read(requests)) == requests


def fetch(port, path):
    """The page, or nothing while the server is starting."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(f"http://127.0.0.1:{port}{path}") as page:
            return page.read().decode()
    except urllib.error.HTTPError as error:
        assert error.code == 503
        return ""


@contextlib.contextmanager
def server(command):
    port = free_port()
    with started([*command, f"--web.listen-address=127.0.0.1:{port}"], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None
        yield port


def query(port, expression, label):
    page = fetch(port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
    return page and {each["metric"][label]: float(each["value"][1]) for each in json.loads(page)["data"]["result"]}


def numbers_of(folder):
    return sorted(int(path.name.split(".")[-3]) for path in folder.glob("*.pb.gz"))


def test_prometheus_sees_two_processes_through_node_exporter(tmp_path):
    folder = tmp_path / "textfiles"
    settings = preloaded(export=folder, interval="200ms")
    with contextlib.ExitStack() as stack:
        first, second = (stack.enter_context(started([worker_program()], tmp_path, settings)) for _ in range(2))
        exporter = stack.enter_context(server([
            "prometheus-node-exporter", "--collector.disable-defaults", "--collector.textfile",
            f"--collector.textfile.directory={folder}"]))
        job = {"job_name": "node", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{exporter}"]}]}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        prometheus = stack.enter_context(server([
            "prometheus", f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]))

        def wait_for(expression, first_value, second_value):
            expected = {str(first.pid): first_value, str(second.pid): second_value}
            wait_until(lambda: time.sleep(0.2) or query(prometheus, expression, "pid") == expected)

        serve(first, 2)
        serve(second, 5)
        wait_for('heapmon_site_live_bytes{function="request_site"}', 2 * MIB, 5 * MIB)
        serve(first, 4)
        wait_for("heapmon_live_bytes", 7 * MIB, 6 * MIB)
        second.stdin.close()
        assert second.wait() == 0
        wait_for("heapmon_running_processes", 1, 0)

        page = fetch(exporter, "/metrics")
        assert "\nnode_textfile_scrape_error 0\n" in page
        assert '\npromhttp_metric_handler_errors_total{cause="gathering"} 0\n' in page


def test_the_pprof_series_is_bounded_and_never_half_written(tmp_path):
    folder = tmp_path / "made" / "here"
    with started([worker_program()], tmp_path, preloaded(export="made/here", export_keep=3, interval="50ms")) as worker:
        def has_seen_many_intervals():
            for path in folder.glob("*.prom"):
                assert only_row(parse_metrics(path.read_text()), name="heapmon_site_at_peak_bytes", site="(other)")
            numbers = numbers_of(folder)
            return numbers and numbers[-1] >= 8

        wait_until(has_seen_many_intervals)
        serve(worker, 2)
        worker.stdin.close()
        assert worker.wait() == 0
    last = numbers_of(folder)[-1]
    assert numbers_of(folder) == [last - 2, last - 1, last] and len(list(folder.iterdir())) == 4
    assert pprof_top(max(folder.glob("*.pb.gz")), "inuse_space")["request_site"][0] == 2 * MIB
    [metrics] = folder.glob("*.prom")
    assert only_row(checked_metrics(metrics.read_text()), name="heapmon_live_bytes")["value"] == 3 * MIB


def test_images_of_one_pid_and_name_do_not_clash(tmp_path):
    profile(["sh", "-c", "exec sh -c true"], tmp_path, export="out", export_keep=0)
    series = [only_row(parse_metrics(path.read_text()), name="heapmon_live_bytes") for path in tmp_path.glob("out/*")]
    assert len(series) == 2 and series[0]["pid"] == series[1]["pid"] and series[0]["run"] != series[1]["run"]


def test_what_dead_processes_left_is_cleared_up(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    now = int(time.time())

    def leave(name, age, text=""):
        (folder / name).write_text(text)
        os.utime(folder / name, (now - age, now - age))
        return name

    leave("heapmon.dead.7.0000000a.prom", 1000, f"# heapmon: stale after {now - 700}\n")
    left = [leave(f"heapmon.dead.7.0000000a.{number:08}.pb.gz", 2000 - number) for number in range(1, 71)]
    kept = {*left[10:], leave("heapmon.slow.8.0000000b.prom", 1000, f"# heapmon: stale after {now + 9000}\n"),
            leave("heapmon.slow.8.0000000b.00000001.pb.gz", 5000), leave("heapmon.mine.9.0000000c.prom", 5000, "a 1\n"),
            leave("backup.prom", 5000, "# heapmon: stale after 1\n"), leave("heapmon.cpu.1.pb.gz", 5000)}
    done = profile([worker_program()], tmp_path, export=folder)
    assert {path.name for path in folder.iterdir() if f".fleet_worker.{done.pid}." not in path.name} == kept


def test_a_bad_export_folder_costs_no_other_report(tmp_path):
    (tmp_path / "file").touch()
    done = profile([worker_program()], tmp_path, export="file/out", interval="1h")
    assert "file/out" in done.stderr and only_row(done.sites, function="rank_site")["live_bytes"] == MIB


def test_mpi_ranks_merge_without_summing_their_peaks(tmp_path):
    # mpirun listens on every address whatever it is told, so it gets a network that has only loopback.
    run(["unshare", "--map-root-user", "--net", "sh", "-c", 'PATH=$PATH:/sbin; ip link set lo up && exec "$@"', "sh",
         "mpirun", "-n", "4", "--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated",
         "-x", f"LD_PRELOAD={LIBRARY}", "-x", "HEAPMON_OUTPUT=ranks/rank.%q{OMPI_COMM_WORLD_RANK}", worker_program()],
        tmp_path)
    ranks = tmp_path / "ranks"
    assert sorted(path.name for path in ranks.glob("*.heapmon")) == [f"rank.{rank}.heapmon" for rank in range(4)]
    merged = report_json(ranks)
    site = only_row(merged["rows"], function="rank_site")
    assert (site["allocations"], site["live_bytes"], site["bytes_at_peak"]) == (4, 10 * MIB, 4 * MIB)
    assert merged["summary"]["peak_bytes"] == 4 * MIB
    assert sorted(row["live_bytes"] // MIB for row in report_json(ranks, "--by", "process")["rows"]) == [1, 2, 3, 4]
    heapmon("check", ranks, "--max-peak", "4MiB")


def test_a_thousand_profiles_merge_in_the_memory_of_their_distinct_stacks(tmp_path):
    program = compile_program("formats_many_sites.c", "-O0")
    runs = [profile([program], tmp_path, output=f"runs/{number}") for number in range(4)][-1].profiles
    fleet = tmp_path / "fleet"
    fleet.mkdir()
    for number in range(1000):
        (fleet / f"{number}.heapmon").write_bytes(runs[number % len(runs)].read_bytes())
    # Kept apart, their 513,000 rows alone would take over 100 MB.
    done = run(["prlimit", f"--data={48 * MIB}", "--nofile=64", COMMAND, "report", fleet, "--format", "json"])
    merged, one = json.loads(done.stdout), report_json(runs[0])
    assert len(merged["rows"]) == len(one["rows"])
    assert merged["summary"]["total_bytes"] == 1000 * one["summary"]["total_bytes"]
    assert merged["summary"]["peak_bytes"] == one["summary"]["peak_bytes"]
