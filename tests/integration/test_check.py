"""`heapmon check`: 0 within the budgets, 1 over one, and 2 when the profile cannot tell."""
import os
import re
import signal

import pytest

from harness import COMMAND, ROOT, compile_program, environment, heapmon, preloaded, profile, run, started

PEAK, LIVE, TOTAL, ALLOCATIONS = 1_310_010, 1_310_000, 1_310_980, 102


def shop(folder, *arguments, **options):
    folder.mkdir(exist_ok=True)
    return profile([compile_program("diff_shop.c"), *arguments], folder, **options)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("usual")).profile


@pytest.mark.parametrize("flag, figure, culprit", [
    ("--max-peak", PEAK, "load_orders"), ("--max-live", LIVE, "load_orders"), ("--max-total", TOTAL, "load_orders"),
    ("--max-allocations", ALLOCATIONS, "parse_requests")])
def test_a_budget_holds_to_the_last_unit(usual, flag, figure, culprit):
    assert heapmon("check", usual, flag, figure).stdout.startswith(f"ok      {flag}: ")
    verdict, largest, *_ = heapmon("check", usual, flag, figure - 1, status=1).stdout.splitlines()
    assert re.fullmatch(rf"FAILED  {flag}: .* {figure:,}( B)?, limit {figure - 1:,}( B)?", verdict)
    assert re.search(rf"diff_shop.c:\d+ {culprit}$", largest)


def test_every_budget_is_reported(usual):
    text = heapmon("check", usual, "--max-peak", " 1 MIB", "--max-live", "1.5MB", "--max-allocations", "0", status=1)
    assert re.findall(r"^(\w+) +(--[\w-]+)", text.stdout, re.M) == [
        ("FAILED", "--max-peak"), ("ok", "--max-live"), ("FAILED", "--max-allocations")]


def test_growth_over_a_baseline(usual, tmp_path):
    grown = shop(tmp_path, "2").profile  # By 76.3%.
    heapmon("check", usual, "--baseline", usual, "--max-growth", "0")
    heapmon("check", usual, "--baseline", grown, "--max-growth", "0%")
    heapmon("check", grown, "--baseline", usual, "--max-growth", " 76.4 %")
    heapmon("check", grown, "--baseline", usual, "--max-growth", "5%", "--growth-of", "Allocations")
    text = heapmon("check", grown, "--baseline", usual, "--max-growth", "76.2%", status=1).stdout
    assert re.match(r"FAILED  --max-growth 76.2%: peak .*\+76.3%.*\n +\+976.6 KiB  \S+ load_orders\nFAILED", text)


def test_more_allocations_alone_are_growth(usual, tmp_path):
    text = heapmon("check", shop(tmp_path, "1", "leak").profile, "--baseline", usual, "--max-growth", "8%", status=1)
    assert text.stdout.count("FAILED") == 1 and re.search(r"\+10  diff_shop.c:\d+ lose_block \(new\)", text.stdout)


def test_leaks(usual, tmp_path):
    heapmon("check", shop(tmp_path / "clean", leaks=1).profile, "--max-leaked", "0")
    leaky = shop(tmp_path / "leaky", "1", "leak", leaks=1).profile
    text = heapmon("check", leaky, "--max-leaked", "0", status=1).stdout
    assert "lose_block" in text and "load_orders" not in text
    for unscanned in [[usual], [leaky, usual]]:
        assert "HEAPMON_LEAKS=1" in heapmon("check", *unscanned, "--max-leaked", "1GiB", status=2).stderr


def test_a_wrapper_that_execs_needs_no_leak_scan(tmp_path):
    done = profile(["sh", "-c", 'exec "$0"', compile_program("diff_shop.c")], tmp_path, leaks=1)
    assert len(done.profiles) == 2
    heapmon("check", tmp_path, "--max-leaked", "0")


def test_a_wrapper_alone_cannot_pass_for_its_program(tmp_path):
    profile(["sh", "-c", 'exec "$0"', compile_program("diff_shop.c", "-static")], tmp_path)
    assert "called exec" in heapmon("check", tmp_path, "--max-peak", "1GiB", status=2).stderr


def test_processes_have_the_largest_peak_and_summed_counts(tmp_path):
    shop(tmp_path, "1")
    largest = shop(tmp_path, "2")
    assert f"diff_shop[{largest.pid}]" in heapmon("check", tmp_path, "--max-peak", PEAK + 1_000_000).stdout
    heapmon("check", tmp_path, "--max-peak", PEAK + 999_999, status=1)
    heapmon("check", tmp_path, "--max-allocations", 2 * ALLOCATIONS)
    heapmon("check", tmp_path, "--max-allocations", 2 * ALLOCATIONS - 1, status=1)


@pytest.mark.parametrize("ending, status, reason",
                         [("kill", -signal.SIGKILL, "killed|cut short"), ("pause", 0, "paused")])
def test_part_of_a_run_can_fail_but_not_pass(usual, tmp_path, ending, status, reason):
    partial = shop(tmp_path, "1", ending, status=status).profile
    heapmon("check", partial, "--max-peak", "1k", status=1)
    for arguments in [[partial, "--max-peak", "1GiB"], [usual, partial, "--max-peak", "1GiB"],
                      [usual, "--baseline", partial, "--max-growth", "5%"]]:
        done = heapmon("check", *arguments, status=2)
        assert re.search(reason, done.stderr) and not done.stdout.startswith("ok")
        heapmon("check", *arguments, "--allow-partial")


def test_a_run_that_never_collected_cannot_pass(tmp_path):
    paused = shop(tmp_path, collect=0).profile
    assert "recorded nothing" in heapmon("check", paused, "--max-peak", "1GiB", "--allow-partial", status=2).stderr


def test_an_unseen_allocator_cannot_pass(tmp_path):
    done = profile([compile_program("diff_shop.c", "-fsanitize=address", "-static-libasan")], tmp_path,
                   env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "cannot check" in heapmon("check", done.profile, "--max-peak", "1GiB", "--allow-partial", status=2).stderr


def test_an_estimate_passes_only_with_its_error(tmp_path):
    sampled = shop(tmp_path, "100", sample="64k", leaks=1)
    peak = sampled.report()["summary"]["peak_bytes"]
    assert "estimated" in heapmon("check", sampled.profile, "--max-peak", "200MB").stdout
    assert "sampling error" in heapmon("check", sampled.profile, "--max-peak", peak + 1000, status=2).stderr
    heapmon("check", sampled.profile, "--max-peak", "50MB", status=1)
    heapmon("check", sampled.profile, "--max-allocations", "5000", status=2)
    assert "sampled" in heapmon("check", sampled.profile, "--max-leaked", "1GiB", status=2).stderr


def test_a_running_process_is_judged_so_far(tmp_path):
    with started([compile_program("fleet_worker.c")], tmp_path, preloaded()) as worker:
        print("x", end="", file=worker.stdin, flush=True)
        worker.stdout.read(1)
        assert "so far" in heapmon("check", worker.pid, "--max-live", "2MiB").stderr
        heapmon("check", worker.pid, "--max-live", "1MiB", status=1)


def test_the_ci_job_of_the_docs(tmp_path):
    job = re.search(r"## A CI job\n\n```sh\n(.*?)```", (ROOT / "docs/commands/check.md").read_text(), re.S)[1]
    tests = tmp_path / "build/tests"
    tests.parent.mkdir()

    def run_job(arguments, status):
        tests.write_text(f"#!/bin/sh\nexec {compile_program('diff_shop.c')} {arguments}\n")
        tests.chmod(0o755)
        path = f"{COMMAND.parent}:{os.environ['PATH']}"
        return run(["sh", "-c", job], tmp_path, environment({"PATH": path}), status).stdout

    run_job("1", 0)
    (tmp_path / "profiles").rename(tmp_path / "baseline")
    assert "lose_block" in run_job("1 leak", 1)
    assert "FAILED  --max-growth" in run_job("2", 1)
    assert run_job("1", 0).count("ok  ") == 4 and (tmp_path / "heap.html").exists()


def test_missing_or_damaged_profiles_never_pass(usual, tmp_path):
    heapmon("check", tmp_path, "--max-peak", "1GiB", status=2)
    heapmon("check", usual, tmp_path, "--max-peak", "1GiB", status=2)
    heapmon("check", usual, "--baseline", tmp_path, "--max-growth", "5%", status=2)
    (tmp_path / "whole.heapmon").write_bytes(usual.read_bytes())
    (tmp_path / "cut.heapmon").write_bytes(usual.read_bytes()[:-20])
    assert "cut.heapmon" in heapmon("check", tmp_path, "--max-peak", "1GiB", status=2).stderr


@pytest.mark.parametrize("flags, named", [
    ([], "no budget"), (["--max-growth", "5%"], "--baseline"), (["--baseline", "."], "--max-growth"),
    (["--max-peak", "lots"], "lots"), (["--max-peak", ""], "--max-peak"), (["--growth-of", "peak,size"], "peak,size"),
    *[(["--baseline", ".", f"--max-growth={bad}"], "percentage") for bad in ["5", "-5%", "nan%", "%", "5%%", "5MB"]]])
def test_bad_usage_names_the_cause(usual, flags, named):
    assert named in heapmon("check", usual, *flags, status=2).stderr
