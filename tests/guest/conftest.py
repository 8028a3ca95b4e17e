"""The tests share one boot of each kernel."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("guest.capture")

from guest import kernels, machine  # noqa: E402
from lib.build import AGENT, build  # noqa: E402
from lib.stock import installed  # noqa: E402


# The kernels on which the tests of the shared boots run by default; the rest is `full`. The races
# take long, so they get one kernel for each way in which BPF finds a mapping.
USUAL_KERNELS = {"test_stacks": [*kernels.SUITES], "test_races": ["5.10", "6.1", "newest"]}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    oldest = next(iter(kernels.SUITES))
    for item in items:
        is_shared = item.path.parent == Path(__file__).parent and "kernel" in item.fixturenames
        series = item.callspec.params.get("kernel") if is_shared else None
        if series in kernels.SUITES and series not in USUAL_KERNELS.get(item.path.stem, [oldest]):
            item.add_marker(pytest.mark.full)


@pytest.fixture(scope="package", params=["chosen"] if kernels.CHOSEN_IMAGE else kernels.SUITES)
def kernel(request: pytest.FixtureRequest) -> kernels.Kernel:
    return kernels.fetch(request.param)


@pytest.fixture(scope="package")
def booted(kernel: kernels.Kernel) -> Iterator[machine.Guest]:
    programs = [
        AGENT,
        build("spinner.c", "-static"),
        build("calls.c"),
        build("recursion.c"),
        build(str(Path(__file__).with_name("mappings.c"))),
        *installed("xz"),
    ]
    # Three CPUs, so that one in the middle can go offline.
    with machine.boot(kernel, programs, modules=["overlay", "pktgen"], cpus=3) as guest:
        yield guest


@pytest.fixture
def guest(booted: machine.Guest) -> Iterator[machine.Guest]:
    """Also fails a test during which the kernel reports a fault of its own."""
    seen = len(booted.console())
    yield booted
    console = booted.console()[seen:]
    print(console, end="")
    assert "Call Trace:" not in console
