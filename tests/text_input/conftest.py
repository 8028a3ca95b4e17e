"""The fixtures of the tests of captures."""

from history.conftest import cgroup, prerequisites, sandbox  # noqa: F401
