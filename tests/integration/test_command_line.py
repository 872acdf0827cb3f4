"""Command lines as people really type them."""
import pytest
from harness import heapmon, report_json
from obedient import ALLOCATE, LARGE, obedient


@pytest.mark.parametrize("words, message", [
    (["./app"], "heapmon run -- ./app"), (["app.heapmon"], "heapmon report app.heapmon"),
    (["profile"], "the commands are run, report"), (["run"], "PROGRAM is required"),
    (["run", "--top"], "--top needs a value"), (["report", "x", "--top="], "--top cannot be ''"),
    (["report", "x", "--form", "csv"], "did you mean --format?"), (["report", "x", "-sort"], "did you mean --sort?"),
    (["top", "4194304", "13"], "'13' is one argument too many for heapmon top [OPTIONS] PID"),
    (["control", "4194304", "pause"], "one of start, stop, clear")])
def test_a_slip_gets_one_line_with_the_cure(tmp_path, words, message):
    done = heapmon(*words, folder=tmp_path, status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1


def test_profiles_may_have_any_name_and_lie_among_the_flags(tmp_path):
    for output in "[a,b]/", "-c.heapmon", "d.csv":
        heapmon("run", f"--output={output}", obedient(), ALLOCATE, folder=tmp_path)
    assert report_json(tmp_path / "d.heapmon")["summary"]["total_bytes"] == LARGE and (tmp_path / "d.csv").exists()
    done = heapmon("check", "d.heapmon", "--max-allocations", "3", "[a,b]", "--", "-c.heapmon", folder=tmp_path)
    assert "allocations 3, limit 3" in done.stdout
