"""Each test has a directory and a home of its own, and so an empty ~/.debug."""

import subprocess

import pytest

pytest.register_assert_rewrite("perf_data.tools")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    # perf links what it can into ~/.debug. That would change the ctime of the system's libraries,
    # and other tests' captures would have to read them again. No link crosses a mount.
    subprocess.run(["mount", "--bind", tmp_path, tmp_path], check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (tmp_path / "home").mkdir()
    yield tmp_path / "home"
    subprocess.run(["umount", "--lazy", tmp_path], check=True)
