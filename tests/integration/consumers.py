"""Reads heapmon's exports with the programs that people use on them."""
import re

from harness import environment, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"  # Debian ships it in libdevel-nytprof-perl.


def pprof(path, *flags):
    """What `go tool pprof` prints. It must not complain."""
    done = run(["go", "tool", "pprof", *flags, path], env=environment({"PPROF_TMPDIR": path.parent}))
    assert done.stderr == ""
    return done.stdout


def pprof_top(path, sample_type, *flags):
    """Each function's own and cumulative value."""
    unit = "B" if sample_type.endswith("space") else "count"
    text = pprof(path, "-top", "-nodefraction=0", f"-sample_index={sample_type}", f"-unit={unit}", *flags)
    lines = re.findall(r"^ *(-?\d+)\w* +\S+% +\S+% +(-?\d+)\w* +\S+% +(.*)$", text, re.M)
    return {name: (int(own), int(cumulative)) for own, cumulative, name in lines}


def parse_metrics(text):
    """Each series as its labels, with `name` and `value` among them."""
    return [{"name": name, "value": float(value), **dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))}
            for name, labels, value in re.findall(r"^(heapmon_\w+)\{(.*)\} (\S+)$", text, re.M)]


def checked_metrics(text):
    """The series of a text that promtool finds no fault with, none of them repeated."""
    done = run(["promtool", "check", "metrics"], stdin=text)
    assert done.stdout + done.stderr == ""
    names = [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]
    series = parse_metrics(text)
    assert len(set(names)) == len(names) == len(series)
    return series
