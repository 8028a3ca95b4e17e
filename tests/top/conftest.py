"""The fixtures of the containers' tests, and a terminal."""

import pytest

from containers.conftest import host  # noqa: F401
from e2e.conftest import agent, cgroup, launch, prerequisites, sandbox  # noqa: F401
from lib.build import build
from top.tmux import Tmux


@pytest.fixture(scope="session")
def moods():
    return build("moods.c")


@pytest.fixture
def tmux(sandbox, tmp_path):  # noqa: F811
    return Tmux(sandbox.child("terminal"), tmp_path / "terminal")
