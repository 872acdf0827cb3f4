"""Growth chains, temporaries, lifetimes, sizes, and the hints drawn from them."""
import pytest
from harness import compile_program, heapmon, only_row, profile
from scoring import check_mistakes


@pytest.fixture(scope="module", params=[("g++", "-O2"), ("g++", "-O0"), ("clang++", "-O2")], ids="".join)
def done(request, tmp_path_factory):
    compiler, level = request.param
    return profile([compile_program("waste.cpp", level, compiler=compiler)], tmp_path_factory.mktemp("waste"))


def test_only_wasteful_sites_get_a_hint(done):
    hints = {row["function"]: row["hint"] for row in done.sites if row["hint"] and not row["hint"].startswith("kept")}
    assert hints == {
        "unreserved_vector": "grew 19 times: reserve()",
        "vector_of_copies": "grew 12 times: reserve()",
        "unreserved_string": "grew 15 times: reserve()",
        "growing_stream": "grew 10 times: start larger",
        "doubling_realloc": "grew 16 times: start larger",
        "creeping_realloc": "grew 999 times by small steps: double the size",
        "scratch_buffer": "freed at once: reuse a buffer",
        "tiny_blocks": "many tiny blocks: pack them",
        "shrunk_to_fit": "freed at once: reuse a buffer",
    }
    assert "grew 19 times: reserve()" in done.stderr


@pytest.mark.parametrize("compiler, level", [("g++", "-O2"), ("clang++", "-O0")])
def test_the_usual_mistakes_are_named_and_innocent_code_is_not(compiler, level, tmp_path):
    done = profile([compile_program("cpp_mistakes.cpp", level, compiler=compiler)], tmp_path)
    check_mistakes("cpp_mistakes.cpp", done.profile)


def test_bytes_copied(done):
    copied = {row["function"]: row["copied_bytes"] for row in done.sites if row["growth_steps"]}
    assert copied["unreserved_vector"] == 8 * (2**19 - 1)
    assert copied["doubling_realloc"] == 2**20 - 16
    assert copied["creeping_realloc"] == sum(range(8, 8000, 8))
    assert not copied.keys() & {"reserved_vector", "shrunk_to_fit", "resized_at_random", "replaced_at_random"}
    assert "Copied while growing:" in heapmon("report", done.profile).stdout


def test_temporaries_and_lifetimes(done):
    scratch, short, kept = (only_row(done.sites, function=name)
                            for name in ("scratch_buffer", "short_lived", "long_lived"))
    assert (scratch["temporary_allocations"], kept["temporary_allocations"]) == (5000, 0)
    assert scratch["mean_lifetime_seconds"] < 0.01 and short["mean_lifetime_seconds"] >= 0.28
    assert kept["mean_age_seconds"] >= 0.28
    assert kept["mean_lifetime_seconds"] == short["mean_age_seconds"] == ""


def test_size_distribution(done):
    assert only_row(done.sites, function="three_sizes")["size_distribution"] == "16-31:3 32-63:1 4096-8191:1"
    assert only_row(done.report()["rows"], function="three_sizes")["sizes"][0] == {
        "smallest": 16, "largest": 31, "allocations": 3, "total_bytes": 71}
    assert "16-31 B 60%, 32-63 B 20%" in heapmon("report", done.profile, "--sort", "allocations").stdout


def test_samples_are_not_taken_for_steps(tmp_path):
    done = profile([compile_program("waste.cpp")], tmp_path, sample="4k")
    grown = {row["function"] for row in done.sites if row["growth_steps"]}
    assert grown == {"unreserved_vector", "vector_of_copies"}
