"""Each test has a network with nothing but loopback, and a cache of its own."""

import contextlib

import pytest

pytest.register_assert_rewrite("debuginfod.shipped")

from debuginfod.servers import Debuginfod, StandIn, private_network  # noqa: E402
from debuginfod.shipped import Shipped  # noqa: E402
from history.conftest import agent, capture, cgroup, daemon, history  # noqa: E402, F401
from history.conftest import launch, prerequisites, sandbox  # noqa: E402, F401
from lib import unpacked  # noqa: E402
from top.conftest import tmux  # noqa: E402, F401

# For daemons, which would warn that a week of such short intervals is over --max-disk.
BRIEFLY = "--retain", "10m"


@pytest.fixture(scope="session")
def debian():
    return unpacked.debian("bookworm", "debuginfod")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    for name in "XDG_CACHE_HOME", "http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY":
        monkeypatch.delenv(name, raising=False)
    with private_network():
        yield tmp_path / "home/.cache/debuginfod_client"


@pytest.fixture
def shipped(tmp_path):
    return Shipped(tmp_path)


@pytest.fixture
def debuginfod(debian, sandbox, tmp_path):  # noqa: F811
    """debuginfod(FILES) starts the real server."""
    return lambda *files: Debuginfod(debian, sandbox.child("server"), tmp_path / "served", *files)


@pytest.fixture
def stand_in():
    """stand_in(FILES) starts one."""
    with contextlib.ExitStack() as stack:
        yield lambda *files, **options: stack.enter_context(StandIn(*files, **options))


@pytest.fixture
def run(capture, shipped):  # noqa: F811
    """run(OPTIONS) profiles a short run of the shipped program. Returns the agent and profile."""

    def run(*options):
        running = capture(*options, "--", *shipped.command, 0.1)
        return running, running.finish()

    return run
