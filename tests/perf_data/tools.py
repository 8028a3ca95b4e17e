"""Runs perf, and the agent on what perf has written."""

import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from lib import reports
from lib.entry import output_of
from lib.profile import Profile, parse

# perf would otherwise take a second to ask for the host's BPF programs.
RECORD = ("perf", "record", "--quiet", "--no-bpf-event")
CLOCK = ("-e", "cpu-clock", "-F", "1999")
DWARF = ("--call-graph", "dwarf")


class Read(NamedTuple):
    profile: Profile
    stderr: str


def record(*arguments: object, name: str = "perf.data", **options: Any) -> Path:
    """The arguments end with the command, which is all that is sampled."""
    subprocess.run([*RECORD, "-o", name, *map(str, arguments)], timeout=60, **options)
    return Path(name).resolve()


def read(path: str | Path, *arguments: object, roots: int = 1, **options: Any) -> Read:
    outputs = "--format", "folded", "-o", "-", "--stats", "stats.json"
    result = reports.run("report", path, *outputs, *arguments, **options)
    return Read(parse(result.data, Path("stats.json").read_text(), roots), result.stderr)


def periods(path: Path, event: str = "") -> list[int]:
    """Of each sample that perf finds, of the events whose names begin so."""
    text = output_of("perf", "script", "-i", path, "-G", "-F", "event,period")
    return [int(period) for period in re.findall(rf"^ *(\d+) +{event}\S*:", text, re.MULTILINE)]


def stacks_by_perf(path: Path) -> list[list[str]]:
    """The names in each sample, outermost first."""
    text = output_of("perf", "script", "-i", path, "--no-inline", "-F", "ip,sym")
    samples = [sample.strip().splitlines() for sample in text.split("\n\n") if sample.strip()]
    return [[line.split(maxsplit=1)[-1] for line in reversed(lines)] for lines in samples]


def build_id(file: Path) -> bytes:
    (text,) = re.findall(r"Build ID: (\w+)", output_of("readelf", "-n", file))
    return bytes.fromhex(text)
