"""Inlined calls appear in order between the real frames, with files and lines if asked for."""

import os
import subprocess

import pytest

from lib import elf
from lib.build import WORKLOADS, build
from lib.entry import output_of
from lib.expect import assert_whole
from lib.frames import in_order
from lib.mounts import contained
from lib.together import profile_each

# Each frame of inlined.c, and the statement that it is in.
STATEMENTS = {
    "main": "outer();",
    "outer": "first_inlined();",
    "first_inlined_[i]": "second_inlined();",
    "second_inlined_[i]": "spin();",
    "spin": "third_inlined();",
    "third_inlined_[i]": "fourth_inlined();",
    "fourth_inlined_[i]": "burn(SLICE);",
}
ALL = tuple(STATEMENTS)
PHYSICAL = ("main", "outer", "spin")


def with_line(frame):
    source = [line.strip() for line in (WORKLOADS / "inlined.c").read_text().splitlines()]
    name, *ending = frame.partition("_[i]")
    return f"{name} (inlined.c:{source.index(STATEMENTS[frame]) + 1}){''.join(ending)}"


def assert_hot(profile, frames):
    assert_whole(profile)
    assert profile.share(lambda s: s.runs_in(frames)) > 0.8, str(profile)


@pytest.mark.parametrize(
    "options, frames",
    [
        ((), ALL),
        (("--inlines",), ALL),
        (("--no-inlines",), PHYSICAL),
        (("--lines",), tuple(map(with_line, ALL))),
        (("--lines", "--no-inlines"), tuple(map(with_line, PHYSICAL))),
    ],
    ids=["default", "inlines", "no-inlines", "lines", "only-lines"],
)
def test_options(profile_of, options, frames):
    profile = profile_of(build("inlined.c", "-g"), seconds=0.1, options=options)
    assert profile.share(lambda s: s.runs_in(frames)) > 0.8, str(profile)


def test_lines_leave_a_program_without_dwarf_as_it_is(profile_of):
    assert_hot(profile_of(build("inlined.c"), seconds=0.1, options=("--lines",)), PHYSICAL)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_c(capture, cgroup, compiler):
    variants = ("-gdwarf-4", "-gdwarf-5", "-flto", "-no-pie", "-m32")
    commands = {
        flag: [build("inlined.c", "-g", "-fuse-ld=gold", flag, compiler=compiler)]
        for flag in variants
        # With LTO, clang needs a linker plug-in that not every system has.
        if (compiler, flag) != ("clang", "-flto")
    }
    for profile in profile_each(capture, cgroup, commands, 0.05).values():
        assert_hot(profile, ALL)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx(profile_of, compiler):
    profile = profile_of(build("inlined.cc", "-g", compiler=compiler), seconds=0.1)
    inlined = ("shop::total<int>_[i]", "shop::Price::operator()_[i]")
    assert_hot(profile, ("main", "shop::Cart::checkout", *inlined))


def test_rust_iterator_and_closure(profile_of):
    profile = profile_of(build("inlined.rs", "-g"), seconds=0.1)
    inlined = (
        r"core::iter::.*Iterator.*::sum",
        r".*Map<.*::fold",
        r".*slice::iter::Iter<.*::fold",
        r".*map_fold.*closure.*",
        r"inlined::total::\{+closure.*",
    )
    calls = (
        "inlined::main",
        "inlined::total",
        *(rf"{f}.*_\[i\]" for f in inlined),
        "inlined::weigh",
    )
    weighing = profile.within("inlined::weigh")

    assert_whole(profile)
    assert weighing.total > 0.8 * profile.total, str(profile)
    assert weighing.share(lambda stack: in_order(stack.frames, *calls)) == 1, str(weighing)


def test_compressed_and_separate_dwarf(capture, cgroup, tmp_path):
    commands = {}
    for method in ("none", "zlib", "zlib-gnu", "zstd"):
        # Without a build ID of its own, one copy could be given the debug file of another.
        built = build("inlined.c", "-g", f"-Wl,--build-id=0x{method.encode().hex():0<40}")
        option = f"--compress-debug-sections={method}"
        debug = elf.debug_file(built, tmp_path / f"{method}.debug", option)
        commands[f"{method}-inside"] = [elf.objcopy(built, tmp_path / f"{method}-inside", option)]
        commands[f"{method}-beside"] = [elf.stripped(built, tmp_path / f"{method}-beside", debug)]

    for profile in profile_each(capture, cgroup, commands, 0.05).values():
        assert_hot(profile, ALL)


@pytest.fixture
def dwz(tmp_path):
    """dwz(LINK) makes root/opt/app, whose names are in the supplement that it returns."""

    def dwz(link):
        built = build("inlined.c", "-g", "-static")
        copies = [elf.objcopy(built, tmp_path / "root/opt" / name) for name in ("app", "twin")]
        supplement = tmp_path / "root/opt" / link.replace("/usr", "../usr", 1)
        supplement.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["dwz", "-m", supplement, "-M", link, *copies], check=True)
        assert "first_inlined" not in output_of("strings", copies[0])
        return supplement

    return dwz


@pytest.mark.parametrize("link", ["/usr/lib/debug/.dwz/shop.debug", "../.dwz/shop.debug"])
def test_dwz_supplement_in_the_targets_root(profile_of, dwz, tmp_path, link):
    dwz(link)
    assert_hot(profile_of(*contained(tmp_path / "root", "/opt/app"), seconds=0.1), ALL)


@pytest.mark.parametrize("fault", ["fifo", "other-build"])
def test_bad_dwz_supplement_costs_only_the_inlined_names(capture, cgroup, dwz, tmp_path, fault):
    supplement = dwz("shop.debug")
    if fault == "fifo":
        supplement.unlink()
        os.mkfifo(supplement)
    else:
        note = elf.Section(supplement, ".note.gnu.build-id")
        elf.write_at(supplement, note.offset + note.size - 8, bytes(8))
    cgroup.warm(tmp_path / "root/opt/app")
    running = capture("--cgroup", cgroup.path)
    profile = running.stop_after(cgroup, 0.1)

    (warning,) = running.warnings
    assert f"shop.debug {'was not found' if fault == 'fifo' else 'is from another'}" in warning
    assert profile.share(lambda stack: stack.since("main") == PHYSICAL) > 0.8, str(profile)
    assert not profile.within("first_inlined_[i]").total


def test_lines_of_a_discarded_function_are_not_given_to_another(profile_of, tmp_path):
    source, program = tmp_path / "pruned.c", tmp_path / "pruned"
    unused = "void unused(void) {\n" + "sink += sink * 3;\n" * 1000 + "}\n"
    source.write_text("volatile int sink;\nint main(void) { for (;;) sink++; }\n" + unused)
    flags = ("-O1", "-g", "-ffunction-sections", "-Wl,--gc-sections")
    subprocess.run(["gcc", *flags, source, "-o", program], check=True)
    profile = profile_of(program, options=["--lines"])
    assert {stack.user[-1] for stack in profile.stacks} <= {"main", "main (pruned.c:2)"}
