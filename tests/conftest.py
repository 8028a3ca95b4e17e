"""What every suite shares: outputs stay under build/, and CI tolerates no surprise skip."""

import os
import signal
import sys

import pytest

sys.dont_write_bytecode = True
pytest.register_assert_rewrite("lib")

from lib.build import OUTPUT, ROOT  # noqa: E402
from lib.capture import SAMPLER  # noqa: E402

# The reasons for which a test may be skipped in CI, word for word.
EXPECTED_SKIPS = {
    "this machine allows ordinary users no perf events",
    "before Linux 6.2, Python's walker is part of the basic build",
    "PYROSCOPE_BIN names no Pyroscope server",
    "PARCA_BIN names no Parca server",
    "OTELCOL_BIN names no OpenTelemetry Collector",
    "PHP_ZTS_ROOTS names no thread-safe build",
    "RUBY_ARM64_YJIT_ROOTS names no build",
}


def pytest_configure(config):
    # A background job or nohup has these ignored, and our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    # A distribution may name a public server there, which we, perf and binutils would all ask.
    for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
        del os.environ[name]
    # Under this root pytest numbers its runs, so that two at once do not collide.
    OUTPUT.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(OUTPUT))


def pytest_collection_modifyitems(items):
    if SAMPLER == "perf":
        lines = (ROOT / "tests/e2e/beyond_perf.txt").read_text().splitlines()
        beyond = tuple(line for line in lines if line.startswith("test_"))
        items[:] = [item for item in items if not item.name.startswith(beyond)]


def fail_unexpected_skip(report):
    if os.environ.get("CI") != "true" or not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[2].removeprefix("Skipped: ")
    if reason not in EXPECTED_SKIPS:
        report.outcome = "failed"
        report.longrepr = f"skipped in CI, for a reason not in EXPECTED_SKIPS: {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_unexpected_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_unexpected_skip((yield).get_result())
