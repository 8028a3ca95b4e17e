"""Measures how long a DWARF recording takes to become folded stacks, beside perf script.

The collapser is taken from COLLAPSER, or is inferno-collapse-perf or stackcollapse-perf.pl on the
PATH. Without one, perf script is timed alone, which can only favour it. Runs are interleaved, and
medians shown. CPU seconds include the agent's workers. The agent shows inlined calls. perf is
spared them, since it asks addr2line for each address, and then takes many times as long.
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.timed import Timed
from lib.build import AGENT, OUTPUT

MOST_RATIO = 0.2
SOURCE = """#include <regex>
int main(int, char **words) { return std::regex_match(words[2], std::regex(words[1])); }"""
QUERY = """create table t as with recursive c(x) as
(select 1 union all select x + 1 from c where x < 3000000) select x, hex(randomblob(16)) h from c;
create index i on t(h); select count(distinct substr(h, 1, 5)) from t;"""
# Each takes some 5 s of CPU, and is recorded with perf's defaults: 4000 Hz, and 8 KB of stack.
WORKLOADS = {
    "g++": (("g++", "-O2", "-c", "-xc++", "-", "-o", os.devnull), SOURCE),
    "sqlite3": (("sqlite3", ":memory:"), QUERY),
}


def find_collapser() -> str | None:
    names = os.environ.get("COLLAPSER", ""), "inferno-collapse-perf", "stackcollapse-perf.pl"
    return next(filter(None, map(shutil.which, names)), None)


def cost_of(line: str, scratch: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the peak megabytes of the largest process."""
    command = "bash", "-o", "pipefail", "-c", f"{line} >folded"
    usage = Timed(*command, cwd=scratch, stderr=subprocess.DEVNULL).wait()
    return usage.seconds, usage.cpu_seconds, usage.peak_kib * 1024 / 1e6


def compare(workload: str, scratch: Path, repeats: int) -> list[str]:
    """Prints a table, and returns the targets that were missed."""
    command, text = WORKLOADS[workload]
    record = "perf", "record", "-q", "-o", "perf.data", "--call-graph", "dwarf", "--", *command
    subprocess.run(record, cwd=scratch, input=text.encode(), stdout=subprocess.DEVNULL, check=True)
    collapser = find_collapser()
    collapse = f" | {shlex.quote(collapser)}" if collapser else ""
    lines = {
        "agent": f"{shlex.quote(str(AGENT))} report perf.data --format folded",
        "perf": f"perf script -i perf.data --no-inline{collapse}",
    }
    runs = [{name: cost_of(line, scratch) for name, line in lines.items()} for _ in range(repeats)]
    medians = {n: [statistics.median(run[n][i] for run in runs) for i in range(3)] for n in lines}

    size = (scratch / "perf.data").stat().st_size / 1e6
    print(f"{workload}: {size:.0f} MB, {repeats} runs, collapser {Path(collapser or 'none').name}")
    print(f"  {'':<10}{'seconds':>10}{'CPU s':>10}{'peak MB':>10}")
    ratios = [ours / theirs for ours, theirs in zip(medians["agent"], medians["perf"])]
    for name, figures in {**medians, "ratio": ratios}.items():
        print(f"  {name:<10}" + "".join(f"{figure:>10.2f}" for figure in figures))
    return [f"{workload}: over {MOST_RATIO} of perf's time"] if ratios[0] > MOST_RATIO else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each (5)")
    options = parser.parse_args()

    OUTPUT.mkdir(parents=True, exist_ok=True)
    missed = []
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        os.environ.update(HOME=scratch, DEBUGINFOD_URLS="")
        for workload in WORKLOADS:
            missed += compare(workload, Path(scratch), options.repeats)
    print("\n".join(f"MISSED {miss}" for miss in missed) or "All targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
