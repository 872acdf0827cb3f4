"""The leak scan, suppressions, and the labels of the runtimes' own blocks."""
import collections
import xml.etree.ElementTree as ElementTree

import pytest
from harness import compile_program, heapmon, only_row, profile, report_json, run

LOST = {
    "lost_plainly": (3, 300), "lost_empty": (1, 0), "lost_large": (1, 1 << 20), "lost_list_head": (1, 32),
    "lost_list_node": (999, 999 * 32), "lost_cycle": (3, 144), "lost_in_dead_frame": (1, 64),
    "lost_with_freed_owner": (10, 400), "lost_in_reused_block": (20, 800), "lost_with_mapping": (1, 72),
    "lost_by_thread": (1, 64), "lost_in_thread_storage": (1, 88), "lost_as_argument": (1, 96),
    "lost_in_main": (1, 104), "lost_last": (1, 5000),
}
TREE_AND_STRING = {"garden::make_root": (1, 16), "garden::make_leaf": (2, 32), "lose_copy": (1, 8)}


def leaks_of(rows):
    return {row["function"]: (row["leaked_allocations"], row["leaked_bytes"]) for row in rows
            if row["leaked_allocations"] != 0}


def memcheck_leaks(command, folder):
    """Blocks and bytes that are definitely or indirectly lost, by the function that called the allocator."""
    run(["valgrind", "--leak-check=full", "--show-leak-kinds=definite,indirect", "--fair-sched=yes", "--xml=yes",
         "--xml-file=memcheck.xml", *command], folder)
    blocks, sizes = collections.Counter(), collections.Counter()
    for error in ElementTree.parse(folder / "memcheck.xml").iter("error"):
        if error.findtext("kind").startswith("Leak_"):
            function = error.findall("stack/frame")[1].findtext("fn")
            words = error.findtext("xwhat/text").replace(",", "").replace("(", "").split()
            blocks[function] += int(error.findtext("xwhat/leakedblocks"))
            sizes[function] += int(words[1] if words[2] == "direct" else words[0])
    return {function: (blocks[function], sizes[function]) for function in blocks}


def holding_program(*flags):
    return [compile_program("leaks_held.c", *flags), compile_program("leaks_plugin.c")]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_stale_pointers_hide_no_leak(tmp_path, level):
    done = profile([compile_program("leaks_lost.c", level)], tmp_path, leaks=1)
    assert leaks_of(done.sites) == LOST
    assert sum(row["leaked_bytes"] for row in done.stacks) == sum(size for _, size in LOST.values())
    assert "leaked 1.0 MiB in 1,045 blocks, most at leaks_lost.c" in done.stderr
    assert only_row(done.sites, function="lost_list_node")["hint"] == "leaked 999 blocks: held by other leaks"
    assert "lost_cycle (2 held by other leaks)" in heapmon("report", done.profile).stdout


@pytest.mark.parametrize("allocator", ["-ljemalloc", "-l:libtcmalloc_minimal.so.4", "-l:libmimalloc.so.2"])
def test_other_allocators_hide_and_invent_no_leak(tmp_path, allocator):
    flags = ["-Wl,--no-as-needed", allocator]
    assert leaks_of(profile([compile_program("leaks_lost.c", *flags)], tmp_path, leaks=1).sites) == LOST
    assert leaks_of(profile(holding_program(*flags), tmp_path, leaks=1).sites) == {}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_kind_of_root_holds(tmp_path, level):
    done = profile(holding_program(level), tmp_path, leaks=1)
    assert sum(row["live_allocations"] for row in done.sites if row["function"].startswith("held_")) == 20
    assert leaks_of(done.sites) == {}
    assert "  no leaks\n" in done.stderr


def test_memcheck_agrees(tmp_path):
    assert memcheck_leaks([compile_program("leaks_lost.c", "-O0")], tmp_path) == LOST
    assert memcheck_leaks(holding_program("-O0"), tmp_path) == {}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("ending", ["return", "exit", "_exit", "quick_exit"])
def test_the_frames_of_an_ending_or_a_sleep_hide_no_leak(tmp_path, level, ending):
    done = profile([compile_program("leaks_threads.cpp", level), ending], tmp_path, leaks=1)
    assert leaks_of(done.report("--by", "function")["rows"]) == {
        "lose_block": (4, 400), "lose_cycle": (2, 64), "lose_vector": (2, 424), "lose_resized": (1, 5000)}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_wait_in_libc_hides_no_leak_and_keeps_what_it_holds(tmp_path, level):
    done = profile([compile_program("leaks_sleepers.c", level)], tmp_path, leaks=1)
    count = int(done.stdout)
    assert leaks_of(done.report("--by", "function")["rows"]) == {"lost": (count, 100 * count)}


@pytest.mark.parametrize("command, has_leaks", [(["perl", "-e", "my %h; $h{$_} = $_ for 1..1000"], True),
                                                (["git", "--version"], False)], ids=["perl", "git"])
def test_memcheck_agrees_on_real_programs(tmp_path, command, has_leaks):
    expected = sum(size for _, size in memcheck_leaks(command, tmp_path).values())
    found = profile(command, tmp_path, leaks=1).report()["summary"]["leaked_bytes"]
    assert found == pytest.approx(expected, rel=0.05) and (found > 0) == has_leaks


@pytest.mark.parametrize("case", ["unreadable", "busy", "unstarted", "unjoined", "main_leaves_first", "fiber",
                                  "usable_size", "underscore_exit"])
def test_awkward_state(tmp_path, case):
    for _ in range(5 if case in ("busy", "unstarted") else 1):
        done = profile([compile_program("leaks_awkward.c"), case], tmp_path, leaks=1)
        assert leaks_of(done.sites) == {"lost": (1, 123)}


def test_a_reader_that_has_yet_to_run_hides_no_leak(tmp_path):
    late_start = compile_program("leaks_late_start.c")
    done = profile([compile_program("leaks_late_reader.c", late_start)], tmp_path, leaks=1)
    assert leaks_of(done.sites) == {"lost": (1, 123)}


def test_sleeping_threads_notice_nothing(tmp_path):
    done = profile([compile_program("leaks_awkward.c"), "sleeping"], tmp_path, leaks=1)
    assert (done.stdout, leaks_of(done.sites)) == ("", {"lost": (1, 123)})


def test_a_block_held_by_an_inherited_one_is_no_leak(tmp_path):
    done = profile([compile_program("leaks_awkward.c"), "forked"], tmp_path, leaks=1)
    both = report_json(*done.profiles)
    assert only_row(both["rows"], function="held")["live_bytes"] == 316
    assert leaks_of(both["rows"]) == {"lost": (1, 123)}
    assert any("may have missed" in caveat for caveat in both["caveats"])


def test_no_verdict_if_a_thread_cannot_be_stopped(tmp_path):
    done = profile([compile_program("leaks_awkward.c"), "traced"], tmp_path, leaks=1)
    [child] = [report_json(path) for path in done.profiles if path != done.profile]
    assert child["summary"]["leaked_bytes"] is None
    assert any("no leaks are reported" in caveat for caveat in child["caveats"])


@pytest.mark.parametrize("settings, message", [({}, ""), ({"leaks": 1, "sample": "4k"}, "HEAPMON_SAMPLE")])
def test_leak_columns_are_empty_without_a_scan(tmp_path, settings, message):
    done = profile([compile_program("leaks_lost.c", "-O2")], tmp_path, **settings)
    assert {row["leaked_bytes"] for row in done.sites + done.stacks} == {""}
    assert "leaked" not in done.stderr and message in done.stderr


def test_a_clean_program_has_only_the_runtimes_blocks(tmp_path):
    done = profile([compile_program("leaks_clean.cpp")], tmp_path, leaks=1)
    assert leaks_of(done.sites) == {}
    assert only_row(done.sites, function="print_greeting")["hint"] == "kept by the C runtime"
    assert {row["hint"] for row in done.sites if row["function"] == "use_libc" and row["live_bytes"]} == {
        "kept by the C runtime"}
    assert only_row(done.sites, live_bytes=72704)["hint"] == "kept by the C++ runtime"
    assert only_row(done.sites, function="main", live_bytes=48)["hint"] == ""


@pytest.mark.parametrize("text, left", [
    (b"# none\n", TREE_AND_STRING),
    (b"leak:^make_root\nleak:lose_$\n", TREE_AND_STRING),
    (b"\xef\xbb\xbf# known\r\n\r\n Leak: garden::make_root(int) \r\n", {"lose_copy": (1, 8)}),
    (b"leak:make_leaf\nleak:strdup", {"garden::make_root": (1, 16)}),
    (b"leak:/leaks_clean.cpp$\n", {}),
    (b"leak:libc.so\n", {}),
])
def test_suppressions(tmp_path, text, left):
    (tmp_path / "known.supp").write_bytes(text)
    done = profile([compile_program("leaks_clean.cpp"), "lose"], tmp_path, leaks=1, suppressions="known.supp")
    assert leaks_of(done.sites) == left
    report = done.report()
    assert report["summary"]["leaked_bytes"] == sum(size for _, size in left.values())
    assert report["summary"]["leaked_bytes"] + sum(used["bytes"] for used in report["suppressed"]) == 56
    assert leaks_of(done.report("--suppressions", "/dev/null")["rows"]) == TREE_AND_STRING


def test_suppressions_apply_to_each_process_and_to_the_gate(tmp_path):
    for _ in range(2):
        profile([compile_program("leaks_clean.cpp"), "lose"], tmp_path, leaks=1)
    known = tmp_path / "known.supp"
    known.write_text("leak:lose_tree\n")
    processes = report_json(tmp_path, "--by", "process", "--suppressions", known)["rows"]
    assert [row["leaked_bytes"] for row in processes] == [8, 8]
    heapmon("check", tmp_path, "--max-leaked", "16", status=1)
    heapmon("check", tmp_path, "--max-leaked", "16", "--suppressions", known)


def test_a_bad_suppression_file_is_named_and_costs_no_report(tmp_path):
    (tmp_path / "bad.supp").write_text("leak:lose_tree\nlose_copy\n")
    done = profile([compile_program("leaks_clean.cpp"), "lose"], tmp_path, leaks=1, suppressions="bad.supp")
    assert "bad.supp:2: expected leak:PATTERN" in done.stderr
    assert leaks_of(done.sites) == TREE_AND_STRING
    assert "bad.supp:2" in heapmon("report", done.profile, "--suppressions", tmp_path / "bad.supp", status=2).stderr
