"""Naming the frames of an earlier pprof capture, where the programs are no longer at hand."""

import gzip
import shutil
import signal
import subprocess

import pytest

from debuginfod.servers import Handler, build_id
from lib import elf, pprof, reports
from lib.build import build
from lib.frames import assert_unnamed
from lib.profile import parse
from lib.wait import wait_until

full = pytest.mark.full
# Fields of pprof's messages.
LOCATION, COMMENT, ADDRESS, LINE = 4, 13, 3, 4


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def encode(message):
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, values in message.items()
        for value in values
    )


def edit_locations(path, edit, **more):
    message = pprof.fields(gzip.decompress(path.read_bytes()))
    message[LOCATION] = [encode(edit(pprof.fields(each))) for each in message[LOCATION]]
    message[COMMENT] = more.get("comments", message[COMMENT])
    path.write_bytes(encode(message))


def as_first_release(path):
    edit_locations(path, lambda location: {**location, ADDRESS: []})


def as_another_programs(path):
    """Addresses with no functions, and none of our comments."""
    edit_locations(path, lambda each: {**each, LINE: []} if each[ADDRESS] else each, comments=[])


def stacks(path, *options):
    return parse(reports.run("report", path, "--format", "folded", *options).data)


@pytest.fixture
def record(agent, tmp_path):
    """record(COMMAND) returns the path of its pprof file."""

    def record(*command, options=()):
        agent("-F", 999, "-o", tmp_path / "cpu.pb.gz", *options, "--", *command).wait()
        return tmp_path / "cpu.pb.gz"

    return record


@pytest.fixture
def earlier(record, shipped, tmp_path):
    """The programs are then moved to `moved`."""
    path = record(*shipped.command, 0.15)
    shutil.move(shipped.program.parent, tmp_path / "moved")
    return path


def test_report_diff_and_annotate_name_it_from_debug_files_alone(earlier, shipped, debuginfod):
    before, directory = stacks(earlier), ("--debug-dir", shipped.debug_directory)
    server = "--debuginfod", debuginfod(*shipped.debug_files).url
    assert_unnamed(before, shipped.library)
    for options in directory, server:
        after = stacks(earlier, *options)
        shipped.assert_named(after)
        assert after.total == before.total

    assert "burn(rounds);" in reports.run("annotate", "spin", earlier, *server).text
    assert "detour" in reports.run("diff", earlier, earlier, "--format", "folded", *server).text

    named = earlier.with_name("named.pb.gz")
    reports.run("report", earlier, "-o", named, *directory)
    assert stacks(named).stacks == after.stacks


@full
def test_perf_data_has_its_programs_fetched_too(shipped, debuginfod, cgroup, tmp_path):
    path, options = tmp_path / "perf.data", ("-q", "-N", "-e", "cpu-clock", "--call-graph=dwarf")
    options += ("--buildid-all",)  # or perf notes only the files that samples end in
    cgroup.run("perf", "record", *options, "-F", 499, "-o", path, "--", *shipped.command, 0.3)
    moved = shutil.move(shipped.program.parent, tmp_path / "moved")
    server = debuginfod(*shipped.debug_files, *moved.iterdir())
    result = reports.run("report", path, "--format", "folded", "--debuginfod", server.url)

    shipped.assert_named(parse(result.data, roots=1))


def test_folded_stacks_cannot_be_named(tmp_path):
    result = reports.run("report", "-", "--debug-dir", tmp_path, input=b"main;db+0x10 1\n")
    assert "has no build IDs" in result.stderr


@full
def test_times_are_kept(earlier, shipped):
    options = "--to", "100ms", "--format", "folded"
    before = parse(reports.run("report", earlier, *options).data)
    after = stacks(earlier, *options, "--debug-dir", shipped.debug_directory)
    assert 0 < after.total == before.total < stacks(earlier).total


@full
def test_a_file_of_another_build_names_nothing(earlier, shipped, tmp_path):
    other = build("spinner.c", "-g", "-DLIBRARY", "-fPIC", "-shared", "-Wl,--build-id=0x1234")
    elf.decoy(other, tmp_path / "wrong/libspinner.so")
    elf.decoy(other, tmp_path / "wrong" / elf.build_id_path(shipped.debug_files[1]))
    result = reports.run("report", earlier, "--format", "folded", "--debug-dir", tmp_path / "wrong")

    assert parse(result.data).stacks == stacks(earlier).stacks
    wanted = f"libspinner.so (build ID {build_id(shipped.debug_files[1])}): its debug file was not"
    assert wanted in result.stderr


@full
@pytest.mark.parametrize(
    "flag, splitter",
    [(flag, "objcopy") for flag in ("-pie", "-no-pie", "-static", "-fuse-ld=gold", "-fuse-ld=lld")]
    + [("-pie", "eu-strip"), ("-no-pie", "eu-strip")],
)
def test_names_inlined_calls_and_lines_are_those_of_a_capture(record, tmp_path, flag, splitter):
    whole = build("inlined.c", "-g", "-Wl,--build-id", flag)
    debug = elf.debug_file(whole, tmp_path / "debug/inlined.debug")
    program = elf.stripped(whole, tmp_path / "bin/inlined")
    if splitter == "eu-strip":
        subprocess.run(["eu-strip", "-f", debug, "-o", tmp_path / "unused", whole], check=True)

    def hottest(*options):
        result = reports.run("report", path, "--format", "folded", *options)
        assert not result.stderr
        frames = max(parse(result.data).stacks, key=lambda stack: stack.count).frames
        return [frame for frame in frames if "inlined.c" in frame or "(" not in frame][-7:]

    path = record(program, options=("-d", 0.3, "--lines", "--debug-dir", debug.parent))
    with_lines = hottest()
    path = record(program, options=("-d", 0.3))
    program.unlink()
    assert hottest("--debug-dir", debug.parent, "--lines") == with_lines
    assert with_lines[-1].startswith("fourth_inlined (inlined.c:")

    as_first_release(path)
    assert hottest("--debug-dir", debug.parent, "--lines")[-3:] == ["main", "outer", "spin"]


@full
def test_a_rewritten_program_gets_no_names_from_a_wrong_guess(record, tmp_path):
    whole = build("spinner.c", "-no-pie", "-falign-functions=8192")
    debug = elf.debug_file(whole, tmp_path / "debug/spinner.debug")
    program = elf.stripped(whole, tmp_path / "bin/spinner")
    subprocess.run(["patchelf", "--set-rpath", "/x" * 900, program], check=True)
    path = record(program, 0.15)
    shutil.move(program.parent, tmp_path / "moved")
    assert stacks(path, "--debug-dir", debug.parent).share(lambda s: "spin" in s.frames) > 0.8

    as_first_release(path)
    result = reports.run("report", path, "--format", "folded", "--debug-dir", debug.parent)
    assert parse(result.data).stacks == stacks(path).stacks
    assert "put the program in a --debug-dir too" in result.stderr
    both = stacks(path, "--debug-dir", debug.parent, "--debug-dir", tmp_path / "moved")
    assert both.share(lambda stack: stack.user[-1:] == ("spin",)) > 0.8


@full
def test_another_programs_file_has_its_executables_fetched(earlier, shipped, debuginfod, tmp_path):
    as_another_programs(earlier)
    result = reports.run("report", earlier, "--debug-dir", shipped.debug_directory)
    assert "needs the program itself" in result.stderr

    server = debuginfod(*shipped.debug_files, *(tmp_path / "moved").iterdir())
    shipped.assert_named(stacks(earlier, "--debuginfod", server.url))


@full
def test_ctrl_c_ends_the_fetching_and_not_the_report(earlier, shipped, stand_in, agent):
    server = stand_in()
    server.answer = Handler.hang
    running = agent("report", earlier, "--format", "folded", "--debuginfod", server.url)
    wait_until(lambda: server.requests, "a request")
    running.process.send_signal(signal.SIGINT)
    running.wait()

    assert parse(running.stdout).stacks == stacks(earlier).stacks
    assert len(running.warnings) == 1
