"""Measures `agent query` on a generated day of 200 containers, beside zcat; and then packs.

history_day.c describes the day. Its names are those of LLVM and libc. Times are CPU seconds, user
and system, with the files in the page cache. Queries are interleaved, and medians shown.
Only the real history of packs.py needs root.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench import seconds as bench_seconds
from bench import packs
from bench.packs import cpu_seconds
from history import stored
from lib.build import AGENT, OUTPUT
from lib.entry import output_of
from lib.stock import installed

# By Zipf's law the 34th has a 200th of the samples, and the first a sixth. No reader could take a
# sixth of the bytes in a twentieth of the time, so the targets are for the average one.
AVERAGE, BUSIEST = "app-33", "app-0"
LEAST_ZCAT_RATIO = 20
MOST_TENFOLD_RATIO = 11
CHART = "--timeline", "--json", "--step", "5m"
LEAST_PACKED_RATIO = 5


def real_names() -> str:
    """Without templates. Sorted in each library, so that one program's share prefixes."""
    libraries = re.findall(r"=> (\S*/lib(?:LLVM|c\.)\S*)", output_of("ldd", *installed("clang")))
    names: list[str] = []
    for library in libraries:
        symbols = output_of("nm", "-Dj", "--defined-only", "--without-symbol-versions", library)
        demangled = subprocess.check_output(["c++filt", "-p"], input=symbols, text=True)
        names += sorted({name for name in demangled.splitlines() if not re.search("[< ]", name)})
    return "\n".join(names)


def generate(day: Path) -> None:
    names = day.with_name("names")
    names.write_text(real_names())
    day.mkdir()
    count = len(os.sched_getaffinity(0))
    writers = []
    for first in range(count):
        with open(names) as stdin:
            command = OUTPUT / "history_day", day, str(first), str(count)
            writers.append(subprocess.Popen(command, stdin=stdin))
    if any([writer.wait() for writer in writers]):
        raise RuntimeError("history_day failed")


def query(history: Path, container: str, *more: str) -> tuple[float, int]:
    """Returns its CPU time and its samples."""
    out, stats = history.with_name("out.folded"), history.with_name("stats.json")
    options = "--dir", history, "--container", container, "-o", out, "--stats", stats
    seconds = cpu_seconds(AGENT, "query", *options, *more)
    samples = sum(int(line.rpartition(" ")[2]) for line in out.read_text().splitlines())
    if not samples or samples != json.loads(stats.read_text())["written"]:
        raise RuntimeError(f"the query for {container} gave {samples} samples")
    return seconds, samples


def measure(day: Path, repeats: int) -> list[str]:
    """Prints the figures, and returns the targets that were missed."""
    files = sorted(day.iterdir())
    tenth = day.with_name("tenth")
    tenth.mkdir(exist_ok=True)
    for file in files[: len(files) // 10]:
        (tenth / file.name).hardlink_to(file)
    disk_mb = sum(file.stat().st_blocks for file in files) * 512 / 1e6
    print(
        f"A day of 200 containers on 4 busy cores: {len(files)} intervals, {disk_mb:.0f} MB on disk"
    )

    zcat_s = cpu_seconds("zcat", *files)
    runs = [(query(day, AVERAGE), query(tenth, AVERAGE)) for _ in range(repeats)]
    rows = {
        "an average container, the day": sorted(run[0] for run in runs)[repeats // 2],
        "an average container, a tenth": sorted(run[1] for run in runs)[repeats // 2],
        "the busiest container, the day": query(day, BUSIEST),
    }
    print(f"  {'':<32}{'samples':>10}{'CPU s':>10}{'of zcat':>10}")
    print(f"  {'zcat, the day':<32}{'':>10}{zcat_s:>10.3f}")
    for name, (seconds, samples) in rows.items():
        print(f"  {name:<32}{samples:>10}{seconds:>10.3f}{f'1/{zcat_s / seconds:.1f}':>10}")
    day_s, tenth_s, _ = (seconds for seconds, _ in rows.values())
    print(f"  Ten times the history takes {day_s / tenth_s:.1f} times the time\n", flush=True)

    missed = []
    if day_s * LEAST_ZCAT_RATIO > zcat_s:
        missed.append(f"one container's day: more than 1/{LEAST_ZCAT_RATIO} of zcat's time")
    if day_s > tenth_s * MOST_TENFOLD_RATIO:
        missed.append(f"ten times the history: more than {MOST_TENFOLD_RATIO} times the time")
    return missed


def measure_seconds(day: Path) -> list[str]:
    """What they add to the files, and to the history page's chart of the day."""
    sizes = [(file.stat().st_size, stored.size_of_seconds(file)) for file in day.glob("*.gz")]
    print("Its seconds")
    ratio = bench_seconds.disk_ratio(sizes)
    charts = {"by intervals": (), "by seconds": ("--exact",), "of a function": ("--focus", "alloc")}
    for name, options in charts.items():
        cpu_s = cpu_seconds(AGENT, "query", "--dir", day, *CHART, *options)
        print(f"  {f'the chart {name}':<32}{'':>10}{cpu_s:>10.3f}", flush=True)
    most = bench_seconds.MOST_RATIO
    return [f"seconds: more than {most} times the disk"] if ratio > most else []


def measure_packed_seconds(packed: Path) -> list[str]:
    print("The seconds in its packs")
    sizes = [(file.stat().st_size, bench_seconds.size_in_pack(file)) for file in packed.iterdir()]
    ratio, most = bench_seconds.disk_ratio(sizes), bench_seconds.MOST_RATIO
    return [f"seconds: more than {most} times the disk, in packs"] if ratio > most else []


def measure_packed(day: Path, packed: Path, week: Path, repeats: int) -> list[str]:
    """Likewise. A tenth of the week ends at 16:48."""
    queries: dict[str, tuple[Path, tuple[str, ...]]] = {
        "loose, the day": (day, ()),
        "packed, the day": (packed, ()),
        "packed, a tenth of the week": (week, ("--until", "2026-03-01T16:48:00Z")),
        "packed, the week": (week, ()),
    }
    runs = [
        [query(each, AVERAGE, *more) for each, more in queries.values()] for _ in range(repeats)
    ]
    medians = [sorted(each)[repeats // 2] for each in zip(*runs)]
    print(f"  {'An average container':<32}{'samples':>10}{'CPU s':>10}")
    for name, (seconds, samples) in zip(queries, medians):
        print(f"  {name:<32}{samples:>10}{seconds:>10.3f}")
    loose_s, day_s, tenth_s, week_s = (seconds for seconds, _ in medians)
    print(f"  Packed, its day takes 1/{loose_s / day_s:.1f} of the time")
    print(f"  Ten times the range takes {week_s / tenth_s:.1f} times the time", flush=True)

    missed = []
    if day_s * LEAST_PACKED_RATIO > loose_s:
        missed.append(f"one container's packed day: more than 1/{LEAST_PACKED_RATIO} of the time")
    if week_s > tenth_s * MOST_TENFOLD_RATIO:
        missed.append(f"ten times the packed range: more than {MOST_TENFOLD_RATIO} times the time")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each query (5)")
    packs.add_options(parser)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        day, packed, week = (Path(scratch, name) for name in ("day", "packed", "week"))
        generate(day)
        missed = measure(day, options.repeats) + measure_seconds(day)
        generated_s = packs.pack("the generated day", day, packed, missed)
        missed += measure_packed_seconds(packed)
        packs.check_reach(day, packed, missed)
        packs.make_week(packed, week)
        missed += measure_packed(day, packed, week, options.repeats)
        packs.check_page(week, missed)
    if options.speedup:
        daemon_s = packs.check_real_hour(options, missed)
        packs.check_cpu("the generated day", generated_s, daemon_s, missed)
    print("\n".join(f"MISSED {miss}" for miss in missed) or "All targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
