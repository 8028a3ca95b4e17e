"""Inlined calls come from .dwo and .dwp files, wherever those are, and from no other build's."""

import shutil
import subprocess

import pytest

from lib import elf
from lib.build import C_FLAGS, WORKLOADS
from lib.frames import in_order
from lib.mounts import contained
from lib.together import profile_each

PHYSICAL = ("main", "outer", "spin")
FIRST, THIRD = (
    ("first_inlined_[i]", "second_inlined_[i]"),
    ("third_inlined_[i]", "fourth_inlined_[i]"),
)
ALL = ("main", "outer", *FIRST, "spin", *THIRD)


def split_build(directory, *flags):
    """Makes app and app.dwo in a new directory."""
    directory.mkdir(parents=True)
    compile_ = ["clang", *C_FLAGS, "-g", "-gsplit-dwarf", *flags, "-c", WORKLOADS / "inlined.c"]
    subprocess.run([*compile_, "-o", "app.o"], cwd=directory, check=True)
    subprocess.run(["gcc", "-static", "app.o", "-o", "app"], cwd=directory, check=True)
    return directory / "app"


def pack(program):
    dwo = program.with_suffix(".dwo")
    subprocess.run(["llvm-dwp", dwo, "-o", program.with_suffix(".dwp")], check=True)
    dwo.unlink()


def assert_hot(profile, frames):
    assert profile.share(lambda s: s.runs_in(frames)) > 0.8, str(profile)


def test_in_a_containers_root(capture, cgroup, tmp_path):
    commands = {}
    for place in ("build/app.dwo", "opt/app.dwo", "opt/app.dwp", "usr/lib/debug/opt/app.dwp"):
        name = place.replace("/", "-")
        built, root = tmp_path / name / "built", tmp_path / name / "root"
        program = split_build(built, f"-fdebug-prefix-map={built}=/build")
        if place.endswith(".dwp"):
            pack(program)
        elf.stripped(program, root / "opt/app", elf.debug_file(program, root / "opt/app.debug"))
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(built / (root / place).name, root / place)
        commands[name] = contained(root, "/opt/app")

    for profile in profile_each(capture, cgroup, commands, 0.05).values():
        assert_hot(profile, ALL)


def test_in_a_debug_dir(profile_of, tmp_path):
    program = split_build(tmp_path / "built")
    (tmp_path / "store").mkdir()
    shutil.move(program.with_suffix(".dwo"), tmp_path / "store")
    assert_hot(profile_of(program, seconds=0.05, options=("--debug-dir", tmp_path / "store")), ALL)


@pytest.mark.parametrize("kind", ["packed", pytest.param("unpacked", marks=pytest.mark.full)])
def test_rust(profile_of, tmp_path, kind):
    flags = ("-O", "-g", "--edition=2021", f"-Csplit-debuginfo={kind}")
    subprocess.run(["rustc", *flags, WORKLOADS / "inlined.rs"], cwd=tmp_path, check=True)
    profile = profile_of(tmp_path / "inlined", seconds=0.05, options=("--lines",))

    calls = (r"inlined::total \(inlined.rs:15\)", r".*::sum.*_\[i\]", r"inlined::weigh .*")
    assert profile.share(lambda stack: in_order(stack.frames, *calls)) > 0.8, str(profile)


def test_files_that_are_missing_or_wrong_get_one_warning_each(capture, cgroup, tmp_path):
    reasons = {
        "missing": "app.dwo was not found",
        "other-dwo": "from another build",
        "other-dwp": "from another build",
        "damaged": "is damaged",
    }
    programs = {fault: split_build(tmp_path / fault) for fault in reasons}
    for program in programs.values():
        program.with_suffix(".dwo").unlink()
    other = split_build(tmp_path / "other", "-Dthird_inlined=decoy")
    shutil.copy(other.with_suffix(".dwo"), tmp_path / "other-dwo")
    pack(other)
    shutil.copy(other.with_suffix(".dwp"), tmp_path / "other-dwp")
    (tmp_path / "damaged/app.dwo").write_bytes(other.with_suffix(".dwp").read_bytes()[:200])
    captures = []

    def remembered(*arguments):
        captures.append(capture(*arguments))
        return captures[0]

    commands = {fault: [program] for fault, program in programs.items()}
    for fault, profile in profile_each(remembered, cgroup, commands, 0.05).items():
        assert_hot(profile, PHYSICAL)
        (warning,) = (line for line in captures[0].warnings if f"{programs[fault]}:" in line)
        assert reasons[fault] in warning


def test_package_over_the_limit_costs_only_the_inlined_calls(capture, cgroup, tmp_path):
    program = split_build(tmp_path / "built")
    pack(program)
    package = program.with_suffix(".dwp")
    elf.Section(package, ".debug_str.dwo").set_header(size=1 << 38)
    cgroup.warm(program)
    running = capture("--cgroup", cgroup.path)

    assert_hot(running.stop_after(cgroup, 0.05), PHYSICAL)
    (warning,) = running.warnings
    assert "raise --limit names" in warning
