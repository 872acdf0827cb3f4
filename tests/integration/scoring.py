"""Holds a profile's types and hints against what its program states in comments."""
import re
from pathlib import Path

from harness import report_json
from source_marks import marks

MISTAKES = ("copied by value", "s = s + x", "on every pass")


def score_types(source, profile):
    """The share of the marked lines' bytes that is typed rightly, the lines without a type, and the wrong answers.

    A stack belongs to its innermost marked line, wherever its site is.
    """
    truth = {line: text.split(" | ") for line, text in marks(source, "type").items()}
    truth.update({line: [] for line in marks(source, "untyped")})
    right, total, seen, silent, wrong = 0, 0, set(), set(), set()
    for row in report_json(profile, "--by", "stack", "--threshold", 0)["rows"]:
        lines = [int(line) for line in re.findall(rf"/{re.escape(Path(source).name)}:(\d+)\)", row["stack"])]
        if not (marked := [line for line in lines if line in truth]):
            continue
        line = marked[-1]
        seen.add(line)
        total += row["total_bytes"] if truth[line] else 0
        if row["type"] in truth[line]:
            right += row["total_bytes"]
        elif row["type"]:
            wrong.add((line, row["type"]))
        elif truth[line]:
            silent.add(line)
    assert seen == set(truth)
    return right / total, sorted(silent), sorted(wrong)


def check_types(source, profile, build, least=0.9):
    share, silent, wrong = score_types(source, profile)
    print(f"\n{Path(source).name} {build}: {share:.1%} right; no type on lines {silent}; wrong: {wrong}")
    assert not wrong
    assert share >= least, f"no type on lines {silent}"


def check_mistakes(source, profile):
    """Exactly the marked lines are accused. `@name` in a mark is the line that is marked `// stream: name`."""
    streams = {name: str(line) for line, name in marks(source, "stream").items()}
    expected = {line: re.sub(r"@(\w+)", lambda name: streams[name[1]], text)
                for line, text in marks(source, "hint").items()}
    hints = {row["line"]: row["hint"] for row in report_json(profile, "--threshold", 0)["rows"]
             if any(mistake in (row["hint"] or "") for mistake in MISTAKES)}
    assert {line: hint[:len(expected.get(line, hint))] for line, hint in hints.items()} == expected
