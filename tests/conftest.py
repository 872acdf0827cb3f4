"""Set-up for every test that pytest runs. The helpers are in integration/harness.py."""
import resource
import signal

import pytest

pytest.register_assert_rewrite("harness")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
# nohup and a shell's & leave these ignored, and the programs that tests end with them would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--repeat", type=int, default=1, help="run each host program this many times")


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Ends the output with the count, in which a skipped test has failed."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput") and reporter.stats:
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
