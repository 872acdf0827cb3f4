"""The layouts of glibc's memory that heapmon knows give the right figures, and any other is named."""
import pytest

from attaching import end, target
from harness import LIBRARY, compile_program, only_row, preloaded, profile, report_json

MIB = 1 << 20
UNKNOWN = "did not recognise some of glibc's heaps or thread stacks"


def live_and_final(folder, *arguments):
    with target([compile_program("libc_layouts.c"), *arguments], folder, preloaded(leaks=1, log="off")) as process:
        live = report_json(process.pid)
        end(process)
    return live, report_json(folder)


def mebibytes(report, part):
    return round(report["processes"][0]["resident"]["parts"][part] / MIB)


def is_unknown(report):
    return any(UNKNOWN in caveat for caveat in report["caveats"])


@pytest.mark.parametrize("left_out, is_known", [(0, True), (16, True), (48, False)],
                         ids=["until 2.42", "since 2.43", "unknown"])
def test_the_header_of_a_block_with_its_own_mapping(left_out, is_known, tmp_path):
    for report in live_and_final(tmp_path, "headers", left_out):
        assert mebibytes(report, "live_heap_bytes") == 32
        assert mebibytes(report, "anonymous_mapping_bytes") in ({64} if is_known else {64, 0})
        assert is_unknown(report) != is_known


@pytest.mark.parametrize("layout", ["stacks", "stacks_below_blocks"])
def test_stacks_with_no_guard_mapping(layout, tmp_path):
    live, final = live_and_final(tmp_path, layout)
    assert mebibytes(live, "thread_stack_bytes") == mebibytes(final, "thread_stack_bytes") == 16
    assert only_row(final["rows"], function="lose_block")["leaked_bytes"] == 4000
    assert not is_unknown(live) and not is_unknown(final)


def test_an_unknown_thread_descriptor_is_named(tmp_path):
    _, final = live_and_final(tmp_path, "descriptors")
    assert is_unknown(final) and mebibytes(final, "remainder_bytes") == 16


def test_a_later_glibc_is_tested_before_its_headers_are_read(tmp_path):
    done = profile([compile_program("libc_layouts.c"), "small_blocks"], tmp_path,
                   {"LD_PRELOAD": f"{LIBRARY}:{compile_program('future_glibc.c')}"})
    row = only_row(done.sites, function="keep_ten_of_many")
    assert (row["allocations"], row["live_bytes"], row["bytes_at_peak"]) == (1000, 400, 40_000)
    assert is_unknown(done.report())
