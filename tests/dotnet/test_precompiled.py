"""Precompiled code: its names against the runtime's jitdump, and its rules against its code."""

import re
import signal
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from dotnet import arm64_frames, bundles, sdks
from lib.build import ROOT
from lib.entry import output_of
from lib.wait import wait_until

CODE_LOAD = 0
FOLDERS = "base", "code", "elf", "symbols", "unwind"
IN_LINK_REGISTER = 0x7FFF


def loaded_code(dump):
    """Each as its address and the runtime's name for it."""
    at = struct.unpack_from("I", dump, 8)[0]
    while at + 56 < len(dump):
        kind, size = struct.unpack_from("II", dump, at)
        name = dump[at + 56 : at + size].partition(b"\0")[0].decode()
        if kind == CODE_LOAD:
            yield struct.unpack_from("Q", dump, at + 32)[0], name
        at += size


def words(name):
    """The identifiers, without what is in the brackets of generics."""
    count = 1
    while count:
        name, count = re.subn(r"(?<=\w)(\[[^][]*\]|<[^<>]*>|`\d+)", "", name)
    return re.findall(r"[^\W\d]\w*", name)


def is_same(ours, theirs):
    """Of a name that the compiler has made up, ours must have only words that theirs has."""
    theirs = re.search(r"\] (\S+?\[.*\]\S*::[^(]*|\S+::[^(]*)\(", theirs)[1]
    if "<" not in theirs:
        return words(ours) == words(theirs)
    return ours and all(word in theirs or re.match("lambda|closure", word) for word in words(ours))


def build_tool(source, tmp_path):
    tool = tmp_path / source
    objects = [path for name in FOLDERS for path in ROOT.glob(f"build/user/{name}/*.o")]
    subprocess.run(["ar", "rcsT", tmp_path / "product.a", *objects], check=True)
    sources = (
        f"-I{ROOT}/include",
        f"-I{ROOT}/user",
        sdks.HERE / f"{source}.c",
        tmp_path / "product.a",
    )
    libraries = "-lelf", "-lzstd", "-lz", "-lbpf"
    subprocess.run(["gcc", "-D_GNU_SOURCE", *sources, *libraries, "-o", tool], check=True)
    return tool


@pytest.mark.full
@pytest.mark.parametrize("version", ["8", "10"])
def test_names_are_the_runtimes(cgroup, tmp_path, version):
    dotnet, tool = sdks.find(version), build_tool("names", tmp_path)

    # The compiler has run nearly all of its code when it comes to write its output.
    settings = "DOTNET_PerfMapEnabled=2", f"DOTNET_PerfMapJitDumpPath={tmp_path}"
    settings += ("DOTNET_PerfMapStubGranularity=6",)  # .NET 10's dump ends at a block of stubs
    output = tmp_path / "Shop.dll"
    process = cgroup.spawn(
        "env", *settings, *dotnet.compiler(sdks.HERE / "Shop.cs", f"-out:{output}")
    )
    wait_until(output.exists, "the compiler's output")
    process.send_signal(signal.SIGSTOP)
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    mappings = re.findall(r"^(\w+)-(\w+) r-xp (\w+) .* (/.*\.dll)$", maps, re.MULTILINE)
    expected = defaultdict(dict)
    for address, name in loaded_code(next(tmp_path.glob("jit-*.dump")).read_bytes()):
        for start, end, offset, path in mappings:
            if int(start, 16) <= address < int(end, 16):
                expected[path][address - int(start, 16) + int(offset, 16)] = name

    pairs = []
    for path, names in expected.items():
        asked = "".join(f"{offset}\n" for offset in names)
        found = subprocess.run(
            [tool, path], input=asked, capture_output=True, text=True, check=True
        )
        pairs += zip(found.stdout.splitlines(), names.values(), strict=True)
    nameless = [theirs for ours, theirs in pairs if not ours]
    print(f"{len(pairs)} methods in {len(expected)} assemblies; no name for {len(nameless)}")
    assert len(pairs) > 5000
    assert not [pair for pair in pairs if pair[0] and not is_same(*pair)][:20]
    assert not nameless[:20]


@pytest.mark.full
def test_rules_for_arm64_follow_each_instruction(tmp_path):
    """An emulated guest is never interrupted inside a prologue or an epilogue."""
    tool, wrong, count = build_tool("rules", tmp_path), [], 0
    files = sorted(bundles.find("10").root.glob("*.dll"))
    functions = [line for file in files for line in output_of(tool, file).splitlines()]
    for function in functions:
        rows = [tuple(map(int, row.split(","))) for row in function.split()]
        for at, frame in arm64_frames.frames([row[0] for row in rows]):
            _, by_fp, cfa, record = rows[at]
            expected = IN_LINK_REGISTER if frame.record is None else -frame.record
            count += 1
            if (cfa, record) != (frame.fp if by_fp else frame.sp, expected):
                wrong.append((at, f"{rows[at - 1][0]:x}", frame, rows[at][1:]))
    print(f"{count} instructions of {len(functions)} functions; {len(wrong)} have a wrong rule")
    assert len(functions) > 5000 and not wrong[:20]
