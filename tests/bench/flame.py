"""Measures SVG output beside inferno-flamegraph, and the HTML page of a million distinct frames.

The peer is taken from INFERNO, or else the PATH. Both leave out boxes under half a pixel. Runs are
interleaved, and medians shown. Times in the page run up to the end of the frame that shows the
result, with Chromium painting in software.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.timed import Timed
from lib.browser import Page
from lib.build import AGENT, OUTPUT
from lib.chromium import Chromium

FOLDED_BYTES = 100_000_000
PAGE_FRAMES = 1_000_000
MOST_MS = {"first paint": 3000, "zoom": 200}
HALF_A_PIXEL_PERCENT = 100 * 0.5 / 1168
WORDS = "net http json codec pool buffer store index query plan cache shard tls route log".split()
PAINTED = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def function_name(number: int) -> str:
    module, kind, verb = (WORDS[number // 15**place % 15] for place in range(3))
    ending = {0: "_[i]", 1: "_[i]", 2: "_[k]"}.get(number % 11, "")
    return f"shop::{module}::{kind.title()}Reader::{verb}_{number}{ending}"


def stacks(functions: int | None) -> Iterator[tuple[list[int], int]]:
    """Each branches off an earlier one, so they share long beginnings, as those of a server do.

    A function has a few usual callees. Without a number of functions, every frame is a new one.
    """
    chance = random.Random(1)
    known = [list(range(8))]
    last = 8
    while True:
        parent = chance.choice(known)
        stack = parent[: max(2, len(parent) - int(chance.expovariate(1 / 4)))]
        for _ in range(1 + int(chance.expovariate(1 / 6))):
            usual = stack[-1] * 31 + int(chance.paretovariate(1)) * 7919
            last = usual % functions if functions else last + 1
            stack.append(last)
        known.append(stack)
        yield stack, int(chance.paretovariate(1.2))


def line_of(stack: list[int], names: dict[int, str]) -> str:
    return ";".join(names.get(n) or names.setdefault(n, function_name(n)) for n in stack)


def write_like_a_server(path: Path) -> None:
    names: dict[int, str] = {}
    counts: dict[str, int] = {}
    size = 0
    for stack, count in stacks(20_000):
        line = line_of(stack, names)
        if line not in counts:
            counts[line] = count
            size += len(f"{line} {count}\n")
        if size >= FOLDED_BYTES:
            break
    with path.open("w") as file:
        file.writelines(f"{line} {counts[line]}\n" for line in sorted(counts))


def write_distinct_frames(path: Path) -> None:
    names: dict[int, str] = {}
    with path.open("w") as file:
        for stack, count in stacks(None):
            file.write(f"{line_of(stack, names)} {count}\n")
            if len(names) >= PAGE_FRAMES:
                return


def cost_of(command: list[str | Path], output: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    with output.open("wb") as stdout:
        usage = Timed(*command, stdout=stdout).wait()
    return usage.seconds, usage.peak_kib * 1024 / 1e6


def compare_svg(scratch: Path, repeats: int) -> list[str]:
    """Prints a table, and returns the targets that were missed."""
    source = scratch / "server.folded"
    write_like_a_server(source)
    commands: dict[str, list[str | Path]] = {"agent": [AGENT, "report", source, "--format", "svg"]}
    if peer := shutil.which(os.environ.get("INFERNO", "inferno-flamegraph")):
        commands["inferno"] = [peer, "--minwidth", str(HALF_A_PIXEL_PERCENT), source]
    runs = [
        {name: cost_of(command, scratch / f"{name}.svg") for name, command in commands.items()}
        for _ in range(repeats)
    ]

    print(f"SVG of {source.stat().st_size / 1e6:.0f} MB of folded stacks, {repeats} runs")
    print(f"  {'':<10}{'seconds':>10}{'peak MB':>10}{'boxes':>10}")
    medians = {}
    for name in commands:
        seconds, peak = medians[name] = [
            statistics.median(r[name][i] for r in runs) for i in (0, 1)
        ]
        boxes = (scratch / f"{name}.svg").read_text().count("<title>")
        print(f"  {name:<10}{seconds:>10.2f}{peak:>10.1f}{boxes:>10}")
    if not peer:
        return ["SVG: nothing to compare with; put inferno-flamegraph on the PATH, or set INFERNO"]
    ratios = {
        what: medians["agent"][i] / medians["inferno"][i]
        for i, what in enumerate(("time", "memory"))
    }
    print(f"  {ratios['time']:.2f} times the time, and {ratios['memory']:.2f} times the memory\n")
    return [f"SVG: more {what} than inferno" for what, ratio in ratios.items() if ratio > 1]


def time_actions(page: Page, html: Path) -> dict[str, float]:
    """In milliseconds: from the start of the navigation, or from the sending of the input."""
    page.open(f"{html.as_uri()}#icicle")
    times = {"first paint": float(page.evaluate("firstPaint"))}
    canvas = page.bounds("#canvas")
    actions: dict[str, Callable[[], None]] = {
        "zoom": lambda: page.click_at(canvas["x"] + canvas["width"] / 2, canvas["y"] + 190),
        "reset": lambda: page.press("0"),
        "invert": lambda: page.press("i"),
        "table": lambda: page.press("t"),
        "search": lambda: page.type("cache"),
    }
    for name, action in actions.items():
        if name == "search":
            page.click("#search")
        before = page.url
        start = time.monotonic()
        action()
        times[name] = 1000 * (time.monotonic() - start)
        if page.url == before:
            raise RuntimeError(f"{name} changed nothing")
    return times


def measure_page(scratch: Path, repeats: int) -> list[str]:
    source, html = scratch / "distinct.folded", scratch / "distinct.html"
    write_distinct_frames(source)
    seconds, peak = cost_of([AGENT, "report", source, "--format", "html"], html)
    print(f"HTML of {PAGE_FRAMES:,} distinct frames, {repeats} runs")
    print(f"  {html.stat().st_size / 1e6:.0f} MB, written in {seconds:.1f} s and {peak:.0f} MB")
    runs = []
    with Chromium(is_thrifty=False) as browser:
        for _ in range(repeats):
            with browser.page(1600, 900) as page:
                page.before_each_load(
                    f"addEventListener('DOMContentLoaded', () => window.firstPaint = {PAINTED})"
                )
                runs.append(time_actions(page, html))
    medians = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    print("".join(f"  {name:<12}{ms:>8.0f} ms\n" for name, ms in medians.items()))
    return [
        f"HTML: {name} over {most} ms" for name, most in MOST_MS.items() if medians[name] > most
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each (5)")
    parser.add_argument("--only", choices=("svg", "html"), help="(both)")
    options = parser.parse_args()

    OUTPUT.mkdir(parents=True, exist_ok=True)
    missed = []
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        for name, measure in (("svg", compare_svg), ("html", measure_page)):
            if options.only in (None, name):
                missed += measure(Path(scratch), options.repeats)
    print("\n".join(f"MISSED {miss}" for miss in missed) or "All targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
