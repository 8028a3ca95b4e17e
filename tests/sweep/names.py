"""Compares our frames at sampled addresses with those of llvm-symbolizer.

Where a function's name differs, nm decides: ours may be an alias, a PLT stub, or a symbol of the
debug file or of MiniDebugInfo. In Go's code, which llvm-symbolizer cannot name once it is stripped,
`go tool addr2line` does.
"""

import bisect
import functools
import json
import lzma
import os
import re
import struct
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from lib.build import OUTPUT
from sweep.checks import INSPECT, Tally
from sweep.files import debug_file_of, find_section, output_of, sample_addresses

MAX_EXAMPLES = 5
STUB_BYTES = 16
GO_MAGICS = (0xFFFFFFF0, 0xFFFFFFF1)
NM_LINE = re.compile(r"^([0-9a-f]+) (?:([0-9a-f]{8,}) )?[TtWwi] (.*)$", re.M)


class Frame(NamedTuple):
    name: str
    file: str
    line: int


# Innermost first.
Chain = list[Frame]


def to_lines(addresses: list[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def plain(name: str) -> str:
    """Without a symbol's version, and what Go's linker spells otherwise than its runtime."""
    name = re.sub(r"@(?!plt$)[^/]*$|\.abi0$|\.abiinternal$", "", name).replace("·", ".")
    return re.sub(r"\[.*\]", "[...]", name)


def our_chains(path: Path, addresses: list[int]) -> list[Chain]:
    chains = []
    for line in output_of(
        INSPECT, "names", path, "mangled", stdin=to_lines(addresses)
    ).splitlines():
        cells = iter(line.split("\t"))
        chains.append(
            [Frame(plain(n), os.path.basename(f), int(at)) for n, f, at in zip(*[cells] * 3)]
        )
    return chains


def llvm_chains(path: Path, addresses: list[int], functions: str = "linkage") -> list[Chain]:
    options = ["--inlines", "--no-demangle", "--output-style=JSON", f"--functions={functions}"]
    text = output_of("llvm-symbolizer", f"--obj={path}", *options, stdin=to_lines(addresses))
    return [
        [
            Frame(plain(frame["FunctionName"]), os.path.basename(frame["FileName"]), frame["Line"])
            for frame in json.loads(line)["Symbol"]
        ]
        for line in text.splitlines()
    ]


class Comparison:
    """The further references are asked only when they are needed."""

    def __init__(self, path: Path, addresses: list[int]) -> None:
        self.path = path
        self.addresses = addresses

    @functools.cached_property
    def symbols(self) -> dict[str, list[range]]:
        nm = ("nm", "--print-size", "--synthetic")
        debug = debug_file_of(self.path)
        text = output_of(*nm, self.path) + output_of(*nm, "--dynamic", self.path)
        text += output_of(*nm, debug) if debug else ""
        if embedded := find_section(self.path, ".gnu_debugdata"):
            with tempfile.NamedTemporaryFile(dir=OUTPUT) as file:
                file.write(lzma.decompress(embedded[1]))
                file.flush()
                text += output_of(*nm, file.name)
        symbols = defaultdict(list)
        for start, size, name in NM_LINE.findall(text):
            at = int(start, 16)
            symbols[plain(name)].append(range(at, at + int(size or "0", 16)))
        return symbols

    @functools.cached_property
    def starts(self) -> list[int]:
        return sorted(extent.start for extents in self.symbols.values() for extent in extents)

    @functools.cached_property
    def has_supplement(self) -> bool:
        return bool(find_section(self.path, ".gnu_debugaltlink"))

    @functools.cached_property
    def short_chains(self) -> list[Chain]:
        return llvm_chains(self.path, self.addresses, "short")

    @functools.cached_property
    def go_frames(self) -> list[Frame]:
        """Each has the outermost name and the innermost line."""
        table, text = find_section(self.path, ".gopclntab"), find_section(self.path, ".text")
        if not table or not text:
            return []
        # With no symbol to tell it better, the tool takes .text for the start of Go's code.
        # An external linker puts C there first. From Go 1.18 to 1.25 the header has the truth.
        magic, start = struct.unpack_from("<I20xQ", table[1])
        is_misled = magic in GO_MAGICS and start and "runtime.text" not in self.symbols
        shift = start - text[0] if is_misled else 0
        asked = to_lines([address - shift for address in self.addresses])
        lines = output_of("go", "tool", "addr2line", self.path, stdin=asked)
        return [
            Frame(plain(name), os.path.basename(file), int(line))
            for name, file, line in re.findall(r"(.*)\n(.*):(-?\d+)\n", lines)
        ]

    def has_symbol_at(self, name: str, address: int) -> bool:
        """One with no size holds only up to the next, and a stub for 16 bytes at most."""
        extents = self.symbols.get(name, [])
        if any(address in extent for extent in extents):
            return True
        before = bisect.bisect(self.starts, address)
        nearest = self.starts[before - 1] if before else -1
        if name.endswith("@plt") and address - nearest >= STUB_BYTES:
            return False
        if name.endswith("@plt") and not extents:
            # nm calls an IFUNC's stub by the address of the resolver, where the IFUNC's symbol is.
            resolvers = self.symbols.get(name.removesuffix("@plt"), [])
            extents = [
                e for r in resolvers for e in self.symbols.get(f"*ABS*+{r.start:#x}@plt", [])
            ]
        return any(not extent and extent.start == nearest for extent in extents)

    def judge_function(self, index: int, ours: str, theirs: str) -> str:
        if not ours:
            return "only_llvm_names" if theirs else "unnamed"
        if ours == theirs:
            return "equal"
        if self.has_symbol_at(ours, self.addresses[index]):
            return "equal_to_nm"
        if self.go_frames and self.go_frames[index].name == ours:
            return "equal_to_go"
        return "equal" if ours == self.short_chains[index][-1].name else "wrong"

    def judge_source(self, index: int, ours: Chain, theirs: Chain) -> str:
        """The inlined calls, and every frame's file and line."""
        # Names may lie in a dwz file that is not installed. We leave out such a call, and its own.
        nameless = [depth for depth, frame in enumerate(theirs[:-1]) if not frame.name]
        if nameless and self.has_supplement:
            return "inlines_cut" if ours == theirs[nameless[-1] + 1 :] else "wrong_source"
        if len(theirs) == 1 and not theirs[0].line:
            if not ours[0].line:
                return "no_source"
            is_go = self.go_frames and self.go_frames[index][1:] == ours[0][1:]
            return "line_equal_to_go" if is_go else "wrong_source"
        if len(ours) == 1 and not ours[0].line:
            return "only_llvm_has_source"
        if len(ours) != len(theirs):
            return "wrong_source"
        for depth, (our, their) in enumerate(zip(ours, theirs)):
            if our.line != their.line or (our.line and our.file != their.file):
                return "wrong_source"
            # We show a C function's own name, not the linker's alias for it.
            is_inlined = depth + 1 < len(ours)
            if is_inlined and our.name != their.name:
                if our.name != self.short_chains[index][depth].name:
                    return "wrong_source"
        return "inlines_equal" if len(ours) > 1 else "line_equal"


def check_names(path: Path, count: int, reference: Path | None = None) -> Tally:
    addresses = sample_addresses(path, count)
    comparison = Comparison(reference or path, addresses)
    tally = Tally()
    tally.counts.update(files=1, addresses=len(addresses), wrong=0, wrong_source=0)
    pairs = zip(our_chains(path, addresses), llvm_chains(comparison.path, addresses), strict=True)
    for index, (ours, theirs) in enumerate(pairs):
        verdicts = (
            comparison.judge_function(index, ours[-1].name, theirs[-1].name),
            comparison.judge_source(index, ours, theirs),
        )
        tally.counts.update(verdicts)
        if {"wrong", "wrong_source"} & set(verdicts) and len(tally.examples) < MAX_EXAMPLES:
            tally.examples.append(f"{path}: {addresses[index]:x}: {ours}; LLVM has {theirs}")
    return tally
