"""Files with so much code without rules that only the parts which are sampled get any."""

import shutil
from pathlib import Path

import pytest

from lib.build import build
from perf_data import tools

CALLS = ("main", "outer", "middle", "inner")


def vast(frames="-fno-omit-frame-pointer"):
    return build("vast.c", "-fno-asynchronous-unwind-tables", frames)


def assert_whole(profile):
    found = {(s.incomplete, s.since("main")[:4]) for s in profile.within("inner").stacks}
    assert found == {(False, CALLS)}


@pytest.mark.parametrize("sampler", ["bpf", pytest.param("perf", marks=pytest.mark.full)])
def test_vast_file_is_whole_from_its_first_sample(profile_of, sampler):
    assert_whole(profile_of(vast(), seconds=0.1, options=("--sampler", sampler)))


@pytest.mark.full
def test_vast_file_without_frame_pointers_is_whole(profile_of):
    assert_whole(profile_of(vast("-fomit-frame-pointer"), seconds=0.1))


@pytest.mark.full
def test_recording_gets_the_rules_of_the_build_that_was_recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = Path(shutil.copy(vast("-fomit-frame-pointer"), tmp_path / "vast"))
    options = *tools.CLOCK, *tools.DWARF, "--no-buildid-cache"
    data = tools.record(*options, "timeout", "0.3", program)
    (tmp_path / "kept").mkdir()
    program.rename(tmp_path / "kept/vast")
    shutil.copy(vast(), program)
    assert_whole(tools.read(data, "--debug-dir", tmp_path / "kept").profile)
