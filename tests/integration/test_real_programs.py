"""Programs from Debian's packages run unchanged under the library, and get sensible top sites."""
import concurrent.futures
import http.client
import re
import signal

from harness import (PROGRAMS, TIMEOUT, environment, free_port, is_listening, preloaded, profile, read_csv, report_json,
                     run, started, wait_until)

WRAPPERS = re.compile(r"(x|z|ztry|ngx_|PyObject_|PyMem_(Raw)?)?(m|c|re)?alloc(_usable)?|operator new.*|x?strdup", re.I)


def assert_sensible(path, module):
    """The profile is whole, and its top sites are in the program and are no mere wrappers. Returns its summary."""
    report = report_json(path)
    assert report["summary"]["lost_events"] == 0
    assert 0 <= report["summary"]["live_bytes"] <= report["summary"]["peak_bytes"] + 2**20
    top = read_csv(path.with_suffix(".csv"))[:5]
    assert any(module in row["module"] for row in top), top
    assert not [row for row in top if WRAPPERS.fullmatch(row["function"]) or "heapmon" in row["module"]]
    return report["summary"]


def test_redis_under_its_benchmark(tmp_path):
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log"]
    with started(server, tmp_path, preloaded()) as process:
        wait_until(lambda: is_listening(port))

        def ask(*words):
            return run(["redis-cli", "-h", "127.0.0.1", "-p", port, *words]).stdout

        run(["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-n", 20_000, "-P", 10, "-r", 5000, "-d", 200,
             "-t", "set,get,incr,lpush"])
        assert ask("llen", "mylist") == "20000\n"
        ask("bgsave")
        wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info"))
        info = dict(re.findall(r"^(\w+):(\S*)", ask("info"), re.M))
        assert (info["rdb_last_bgsave_status"], info["total_error_replies"]) == ("ok", "0")
        assert info["mem_allocator"].startswith("jemalloc")
        ask("shutdown", "nosave")
        assert process.wait(TIMEOUT) == 0
    (path,) = tmp_path.glob(f"*.{process.pid}.heapmon")
    summary = assert_sensible(path, "redis")
    # Redis counts usable sizes, which jemalloc rounds up by at most a quarter.
    assert 0.75 <= summary["live_bytes"] / int(info["used_memory"]) <= 1.1


def test_nginx_workers_under_load(tmp_path):
    port, clients, requests = free_port(), 4, 250
    (tmp_path / "nginx.conf").write_text((PROGRAMS / "nginx.conf").read_text().replace("PORT", str(port)))
    server = ["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]

    def load(client):
        for number in range(requests):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
            connection.request("GET", f"/{client}/{number}")
            assert connection.getresponse().read() == f"/{client}/{number}".encode()
            connection.close()

    with started(server, tmp_path, preloaded()) as process:
        wait_until(lambda: is_listening(port))
        with concurrent.futures.ThreadPoolExecutor(clients) as pool:
            list(pool.map(load, range(clients)))
        process.send_signal(signal.SIGQUIT)
        assert process.wait(TIMEOUT) == 0
    assert (tmp_path / "error.log").read_text() == ""
    (master,) = tmp_path.glob(f"*.{process.pid}.heapmon")
    assert_sensible(master, "nginx")
    workers = set(tmp_path.glob("*.heapmon")) - {master}
    assert len(workers) == 2
    stacks = report_json(*workers, "--by", "stack")["rows"]
    assert sum(row["allocations"] for row in stacks if "ngx_http_create_request" in row["stack"]) >= clients * requests


def test_parallel_make_over_the_compiler(tmp_path):
    for folder in tmp_path / "plain", tmp_path / "profiled":
        folder.mkdir()
        (folder / "Makefile").write_text("app: main.o part.o\n\tg++ $^ -o $@\n")
        (folder / "main.cpp").write_text("int part();\nint main() { return part(); }\n")
        (folder / "part.cpp").write_text("#include <vector>\nint part() { return std::vector<int>(7).size(); }\n")
    path = {"PATH": "/usr/bin:/bin"}  # Without ccache.
    plain = run(["make", "-j2"], tmp_path / "plain", environment(path))
    done = profile(["make", "-j2"], tmp_path / "profiled", path, threshold="64k")
    assert done.stdout == plain.stdout
    assert (done.folder / "app").read_bytes() == (plain.folder / "app").read_bytes()
    compilers = list(done.folder.glob("heapmon.cc1plus.*.heapmon"))
    assert len(compilers) == 2
    for compiler in compilers:
        assert_sensible(compiler, "cc1plus")
    assert "cc1plus" in done.stderr


def test_git(tmp_path):
    script = ("git init -q . && seq 20000 | split -l 500 && git add x* && git commit -qm first && git gc -q"
              " && git fsck && git log --stat")
    env = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": 1,
           **{f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER")
              for what, value in (("NAME", "Test"), ("EMAIL", "test@example.org"), ("DATE", "2020-01-01T00:00Z"))}}
    for name in "plain", "profiled":
        (tmp_path / name).mkdir()
    plain = run(["sh", "-c", script], tmp_path / "plain", environment(env))
    done = profile(["sh", "-c", script], tmp_path / "profiled", env, output=f"{tmp_path}/out/", threshold=None)
    assert done.stdout == plain.stdout != ""
    profiles = list(tmp_path.glob("out/heapmon.git.*.heapmon"))
    assert len(profiles) >= 2
    # Compressing 40 small files allocates far more than anything else.
    assert report_json(*profiles)["rows"][0]["function"].startswith("deflateInit")


def test_python_multiprocessing(tmp_path):
    command = ["/usr/bin/python3", PROGRAMS / "worker_pools.py"]
    done = profile(command, tmp_path, threshold=None)
    assert done.stdout == "fork 40000000\nspawn 40000000\nforkserver 40000000\n"
    workers = [path for path in done.profiles if report_json(path)["summary"]["peak_bytes"] >= 20_000_000]
    assert len(workers) == 6
    for worker in workers:
        assert_sensible(worker, "python3")
        assert report_json(worker)["summary"]["complete"]
        assert read_csv(worker.with_suffix(".csv"))[0]["total_bytes"] > 20_000_000


def test_jvm(tmp_path):
    done = profile(["/usr/bin/java", "-Xmx128m", PROGRAMS / "NativeBuffers.java"], tmp_path, threshold=None)
    assert done.stdout == "499999500000 16\n"
    assert_sensible(done.profile, "libjvm")
    assert done.report()["summary"]["complete"]
    stacks = [row for row in done.stacks if "Unsafe_AllocateMemory0" in row["stack"]]
    assert sum(row["live_bytes"] for row in stacks) >= 16 * 2**20
