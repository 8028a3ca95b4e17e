"""Recordings that perf makes on arm64, read there and on x86-64. Its kernel has modules."""

import shutil
from pathlib import Path

import pytest

from guest import kernels, machine
from lib import reports, sysroot
from lib.build import agent_for, build
from lib.expect import HEAVY, LIGHT, assert_chains
from lib.profile import parse

pytestmark = pytest.mark.full
NAMES = "dwarf", "fp", "module"
SCRIPT = """
export HOME=$PWD LD_LIBRARY_PATH=/usr/bin
record() { perf record -q --no-bpf-event -e cpu-clock -F 99 -m 1024 -o "$@"; }
record dwarf --call-graph dwarf signed 6
record fp -g chained 6
record module -g dd if=/dev/zero of=/dev/ram0 bs=1M count=15 oflag=direct
for name in dwarf fp module; do
    agent report $name -o $name.folded
    perf script -i $name -G -F tid | wc -l >$name.count
done
tar cf archive.tar -C .debug .
rm -r .debug
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = sysroot.fetch("arm64", packages=["linux-perf"])
    perf = root / "usr/bin/perf"
    programs = [
        agent_for("arm64"),
        perf,
        *sysroot.libraries(perf, "arm64", root),
        build("spinner.c", "-mbranch-protection=pac-ret+leaf", name="signed", arch="arm64"),
        build("spinner.c", "-fno-omit-frame-pointer", name="chained", arch="arm64"),
    ]
    kernel = kernels.fetch("6.12", "arm64")
    with machine.boot(kernel, programs, ["brd"], cpu=machine.PAUTH_CPU) as guest:
        result = guest.run(SCRIPT, 900)
    assert result.status == 0, result.stderr
    directory = tmp_path_factory.mktemp("arm64")
    for name, content in result.files.items():
        (directory / name).write_bytes(content)
    shutil.unpack_archive(directory / "archive.tar", directory / "archive")
    return directory


def there(files: Path, name: str):
    return parse((files / f"{name}.folded").read_bytes(), roots=1)


def here(files: Path, name: str):
    options = "--format", "folded", "--debug-dir", files / "archive"
    return parse(reports.run("report", files / name, *options).data, roots=1)


@pytest.mark.parametrize("read", [there, here])
@pytest.mark.parametrize("name", NAMES)
def test_total_is_perfs(files, read, name):
    assert read(files, name).total == int((files / f"{name}.count").read_text()) > 0


@pytest.mark.parametrize("read", [there, here])
@pytest.mark.parametrize("name", ["dwarf", "fp"])
def test_stacks_have_the_caller_of_their_leaf(files, read, name):
    assert_chains(read(files, name), HEAVY, LIGHT)


def test_module_is_named_only_where_it_is_loaded(files):
    in_module = there(files, "module").within("brd_submit_bio_[k]").total
    assert in_module and here(files, "module").within("[brd]_[k]").total >= in_module
    assert here(files, "module").within("submit_bio_[k]").total >= in_module
