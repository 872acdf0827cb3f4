"""Sampled figures are unbiased, have the spread that the theory gives, and are called estimates."""
import math
import statistics

from harness import compile_program, heapmon, only_row, profile

GAP = 65536
SEEDS = range(1, 41)
TRUTH = {"site_tiny": (400_000, 16), "site_small": (20_000, 1000), "site_resized": (2000, 20_000),
         "site_medium": (200, 65536), "site_large": (200, 4_000_000)}


def sampled(folder, seed):
    folder.mkdir()
    return profile([compile_program("mixed_sizes.c")], folder, sample=GAP, seed=seed)


def deviation(count, size):
    """Of the estimated count, when each block is sampled with the chance that a gap ends inside it."""
    chance = -math.expm1(-size / GAP)
    return math.sqrt(count * (1 - chance) / chance)


def test_unbiased_for_small_and_large_blocks(tmp_path):
    runs = [sampled(tmp_path / str(seed), seed).sites for seed in SEEDS]
    for site, (count, size) in TRUTH.items():
        rows = [next((row for row in sites if row["function"] == site), {}) for sites in runs]
        for column, blocks, unit in (("allocations", count, 1), ("total_bytes", count, size),
                                     ("live_allocations", count // 10, 1), ("live_bytes", count // 10, size)):
            estimates = [row.get(column, 0) / unit for row in rows]
            spread = deviation(blocks, size)
            rounding = 0.5
            assert abs(statistics.mean(estimates) - blocks) <= 4 * spread / math.sqrt(len(SEEDS)) + rounding, \
                (site, column)
            assert abs(statistics.stdev(estimates) - spread) <= 0.5 * spread + rounding, (site, column)


def test_a_seed_repeats_its_samples(tmp_path):
    first, again, other = (only_row(sampled(tmp_path / name, seed).sites, function="site_small")["total_bytes"]
                           for name, seed in (("first", 7), ("again", 7), ("other", 8)))
    assert first == again != other


def test_outputs_say_that_they_are_estimates(tmp_path):
    done = sampled(tmp_path / "run", 1)
    assert "estimate" in done.stderr and "±" in done.stderr
    assert "estimate" in heapmon("report", done.profile).stdout
    assert done.report()["summary"]["sample_bytes"] == GAP
