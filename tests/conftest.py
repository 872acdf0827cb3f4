"""Set-up for every test that pytest runs. The helpers are in integration/harness.py."""
import os
import resource
import signal

import pytest

pytest.register_assert_rewrite("harness")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
# nohup and a shell's & leave these ignored, and the programs that tests end with them would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


LEFT_OUT = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="fail the tests that need root instead of leaving them out")
    parser.addoption("--repeat", type=int, default=1, help="run each host program this many times")


def lacks_root(item):
    return item.get_closest_marker("root") is not None and os.geteuid() != 0


@pytest.hookimpl(trylast=True)  # After -k and -m, so that only tests that were asked for are counted.
def pytest_collection_modifyitems(config, items):
    left_out = [] if config.getoption("all") else [item for item in items if lacks_root(item)]
    items[:] = [item for item in items if item not in left_out]
    config.stash[LEFT_OUT] = len(left_out)
    if hasattr(config, "workeroutput"):
        config.workeroutput["left_out"] = len(left_out)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist only the workers collect tests. Each collects them all, and one that crashed has no output."""
    if hasattr(node, "workeroutput"):
        node.config.stash[LEFT_OUT] = node.workeroutput.get("left_out", 0)


def pytest_runtest_setup(item):
    if lacks_root(item):
        pytest.fail("this test needs root", pytrace=False)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Ends the output with the count, in which a skipped test has failed."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    left_out = config.stash.get(LEFT_OUT, 0)
    if reporter and not hasattr(config, "workerinput") and (reporter.stats or left_out):
        if left_out:
            reporter.write_line(f"Left out {left_out} of the tests, for lack of root. As root, `scripts/test -m root` "
                                "runs them.")
        failed = not_passed(reporter)
        passed = {report.nodeid for report in reporter.stats.get("passed", [])} - failed
        reporter.write_line(f"{len(passed)} passed, {len(failed)} failed")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not_passed(reporter) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def not_passed(reporter):
    return {report.nodeid for outcome in ("failed", "error", "skipped", "xfailed", "xpassed")
            for report in reporter.stats.get(outcome, [])}
