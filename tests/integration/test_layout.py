"""The folders depend on each other in one direction only, and so do the files within a folder."""
import graphlib
import os
import re

import pytest

from harness import ROOT

CORE = ["core/base", "core/arch", "core/os", "core/format", "core/host", "core/unwind", "core/track"]
PRELOAD = ["preload/include", "preload/bind", "preload/inspect", "preload/runtime", "preload/hooks"]
REPORT = ["report/support", "report/model", "report/store", "report/symbols", "report/analysis", "report/render",
          "report/publish", "report/watch", "report/trace", "report/live", "report/run", "report/attach", "report/cli"]

# A folder may include from itself and from those before it in its chain.
CHAINS = {"core": CORE, "preload": CORE + PRELOAD, "report": CORE[:CORE.index("core/unwind")] + REPORT}


def folder_of(path):
    return "/".join(path.split("/")[:2])


def breaches(path, text):
    chain = CHAINS[path.split("/")[0]]
    allowed = chain[:chain.index(folder_of(path)) + 1]
    return [f"{path} includes {included}" for included in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', text, re.M)
            if included.startswith((*(f"{top}/" for top in CHAINS), "tests/", "../"))
            and folder_of(os.path.normpath(included)) not in allowed]


def sources(*folders):
    return {str(path.relative_to(ROOT)): path.read_text()
            for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".c", ".cpp")}


def test_the_check_sees_a_breach():
    assert breaches("core/format/a.h", '#include "core/track/b.h"')
    assert breaches("report/cli/a.h", "#include <core/unwind/b.h>")
    assert breaches("preload/runtime/a.h", '#include "../hooks/b.h"')
    assert not breaches("report/cli/a.h", '#include "core/format/b.h"\n#include <sys/mman.h>')


def test_includes_follow_the_order():
    found = sources(*CHAINS)
    assert {folder_of(path) for path in found} == {*CORE, *PRELOAD, *REPORT}
    assert [breach for path, text in found.items() for breach in breaches(path, text)] == []


def check_for_cycles(texts):
    """A header and its source file count as one."""
    order = graphlib.TopologicalSorter()
    for path, text in texts.items():
        unit = os.path.splitext(path)[0]
        order.add(unit, *set(re.findall(r'^#include "(.*)\.h"', text, re.M)) - {unit})
    order.prepare()


def test_the_check_sees_a_cycle():
    with pytest.raises(graphlib.CycleError):
        check_for_cycles({"core/os/a.cpp": '#include "core/os/b.h"', "core/os/b.h": '#include "core/os/a.h"'})


def test_no_files_include_each_other():
    check_for_cycles(sources(*CHAINS))


def test_system_calls_are_made_in_one_place():
    makers = [path for path, text in sources("core", "preload").items()
              if re.search(r"\braw_system_call\(|(?<![\w.])syscall\(", text) and not path.startswith("core/arch/")]
    assert sorted(makers) == ["core/os/sandbox.cpp", "core/os/system_calls.cpp"]


def test_renderers_never_open_a_profile():
    readers = re.compile(r'#include "report/(store/(read|profile_file|\w+_reader)|analysis/load)\.h"')
    assert any(readers.search(text) for text in sources("report/cli", "report/publish").values())
    assert [path for path, text in sources("report/render").items() if readers.search(text)] == []
