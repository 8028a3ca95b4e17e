"""Checks that cost grows no faster than the job, and that one failure slows nothing else.

Where the cost is CPU time, ten times the job may take eleven times as much. Run it as root. It
measures build/agent, or the file that $AGENT names.
"""

import argparse
import math
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from http.server import ThreadingHTTPServer
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.table import Report
from bench.timed import Timed
from fleet import written
from fleet.pushing import Pusher
from lib.build import AGENT, OUTPUT, ROOT, build
from lib.capture import SAMPLER, Agent
from lib.cgroup import Cgroup
from lib.servers import QuietHandler
from pages import made_up_history
from pages.served import Served

MOST_TENFOLD_RATIO = 11
MOST_STOP_S = 5
MOST_PATTERN_MB = 64
LEAST_NAMED = 0.9
LEAST_THROUGHPUT = 0.8
MOST_EXTRA_WAIT_S = 1

REPEATS = 5
GIVE_UP_CPU_S = 15
MOST_LANES = 16
PUSH_S = 60
SERIES_LIMIT = 429, b"Maximum active series limit exceeded (5000/5000)"

Command = Sequence[object]


def check_tenfold(report: Report, what: str, small_s: float, large_s: float) -> None:
    print(f"  {what}: {small_s:.3f} and {large_s:.3f} CPU s")
    report.at_most(f"{what}, ratio of CPU", large_s / small_s, MOST_TENFOLD_RATIO)


def run(command: Command, error: str | None) -> tuple[float, float]:
    """Its CPU seconds and peak MB. It may fail with `error`. One that runs too long is killed."""
    with tempfile.TemporaryFile("w+") as log:
        timed = Timed(
            AGENT,
            *command,
            stdout=subprocess.DEVNULL,
            stderr=log,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (GIVE_UP_CPU_S,) * 2),
        )
        usage, status = timed.wait(check=False), timed.process.returncode
        log.seek(0)
        text = log.read()
    if status == 128 + signal.SIGKILL:
        return float("inf"), usage.peak_kib / 1024
    if status and not (error and error in text):
        raise RuntimeError(f"{command[:5]} failed: {text}")
    return usage.cpu_seconds, usage.peak_kib / 1024


def compare(
    report: Report, what: str, small: Command, large: Command, error: str | None = None
) -> float:
    """Takes the least of several runs, as noise only adds. Returns the peak MB of `large`."""
    runs: list[tuple[tuple[float, float], tuple[float, float]]] = []
    while len(runs) < REPEATS and sum(large_s for _, (large_s, _) in runs) < GIVE_UP_CPU_S:
        runs.append((run(small, error), run(large, error)))
    check_tenfold(report, what, min(a[0] for a, _ in runs), min(b[0] for _, b in runs))
    return max(b[1] for _, b in runs)


def sample_programs(directory: Path, count: int, report: Report) -> dict[str, tuple[float, float]]:
    """For a capture and a daemon side by side: the CPU seconds, and the seconds to obey SIGTERM."""
    template = build("numbered.c", "-Wl,--build-id=0x" + (b"_000000" * 2).hex()).read_bytes()
    programs = directory / "programs"
    programs.mkdir(parents=True)
    for number in range(count):
        (programs / str(number)).write_bytes(template.replace(b"_000000", b"_%06d" % number))
        (programs / str(number)).chmod(0o755)

    commands: dict[str, Command] = {
        "record": ("-o", directory / "record.folded"),
        "daemon": ("--dir", directory / "history"),
    }
    figures = {}
    with Cgroup() as sandbox:
        target = sandbox.child("target")
        sampling = "--cgroup", target.path, "-F", 999, "--sampler", SAMPLER
        agents = {
            name: Agent(sandbox.child(name), directory / name, name, *sampling, *options)
            for name, options in commands.items()
        }
        for agent in agents.values():
            agent.wait_for_sampling()
        target.run("sh", "-c", 'for program in "$0"/*; do "$program"; done', programs)
        start_s = time.monotonic()
        for agent in agents.values():
            agent.process.terminate()
        while agents:
            time.sleep(0.01)
            for name in [name for name in agents if agents[name].process.poll() is not None]:
                agents[name].wait()
                figures[name] = agents.pop(name).home.cpu_seconds(), time.monotonic() - start_s

    run(("query", "--dir", directory / "history", "-o", directory / "daemon.folded"), None)
    for name in commands:
        named = set(re.findall(r"work_\d+", (directory / f"{name}.folded").read_text()))
        # An agent that skips programs would be cheap.
        report.at_least(f"{name}, share named of {count:,}", len(named) / count, LEAST_NAMED)
    return figures


def programs(directory: Path, report: Report) -> None:
    """Small programs, all different, whose symbol tables have one size."""
    few, many = (sample_programs(directory / str(count), count, report) for count in (300, 3000))
    for name, (cpu_s, stop_s) in many.items():
        check_tenfold(report, f"{name}, 300 and 3,000 programs", few[name][0], cpu_s)
        report.at_most(f"{name}, seconds to obey SIGTERM after 3,000", stop_s, MOST_STOP_S)


def pods(directory: Path, report: Report) -> None:
    """A history with five new pods a minute, all of them throttled."""
    short, long = directory / "short", directory / "long"
    short.mkdir()
    for minute in range(4200):
        names = [f"batch/job-{minute}-{number}/run" for number in range(5)]
        stacks = dict.fromkeys(names, {"job;main;work": 10})
        start = made_up_history.START + 60 * minute
        file = made_up_history.write_interval(long, start, stacks, dict.fromkeys(names, 1))
        if minute < 420:
            (short / file.name).hardlink_to(file)

    def query(history: Path) -> Command:
        return "query", "--dir", history, "-o", history.with_suffix(".folded")

    compare(report, "query, 7 and 70 hours", query(short), query(long))


def patterns(directory: Path, report: Report) -> None:
    """2,000 names that nearly match."""
    files = [directory / f"{length}.folded" for length in (100, 1000)]
    for file in files:
        file.write_text("".join(f"main;{'a' * int(file.stem)}-b{n} 1\n" for n in range(2000)))
    for pattern, error in ("(a+)+b", None), (r"(a*)*\1b", "takes too long"):
        small, large = (("report", file, "--focus", pattern) for file in files)
        peak_mb = compare(report, f"{pattern}, names of 100 and 1,000 bytes", small, large, error)
        report.at_most(f"{pattern}, peak MB", peak_mb, MOST_PATTERN_MB)


class SlowServer(ThreadingHTTPServer):
    """Answers each push after a delay, with the status and text that `answer` gives its body."""

    request_queue_size = 32

    def __init__(self, answer: Callable[[bytes], tuple[int, bytes]], delay_s: float) -> None:
        super().__init__(("127.0.0.1", 0), SlowHandler)
        self.delay_s = delay_s
        self.answer = answer
        self.accepted_s: list[float] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class SlowHandler(QuietHandler):
    server: SlowServer

    def do_POST(self) -> None:
        status, text = self.server.answer(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(self.server.delay_s)
        if status == 200:
            self.server.accepted_s.append(time.monotonic())
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


def push_to(delay_s: float, seconds: int, directory: Path, report: Report) -> None:
    """The servers run together, and each has a backlog that outlasts the time."""
    accepted = 200, b""
    answers: dict[str, Callable[[bytes], tuple[int, bytes]]] = {
        "no failures": lambda body: accepted,
        "2% fail": lambda body: (503, b"") if random.random() < 0.02 else accepted,
        "one series over the limit": lambda body: SERIES_LIMIT if b"app0" in body else accepted,
    }
    servers = {name: SlowServer(answer, delay_s) for name, answer in answers.items()}
    counts = {}
    with Cgroup() as sandbox:
        options = "--cgroup", sandbox.child("empty").path, "--interval", "60s"
        for number, server in enumerate(servers.values()):
            place = directory / f"{seconds}-{number}"
            history, url = place.with_suffix(".history"), f"http://127.0.0.1:{server.server_port}"
            for interval in range(1, math.ceil(MOST_LANES * seconds / delay_s / 200) + 2):
                written.write_interval(history, interval, written.many_containers(200))
            Pusher(sandbox, place, history, url, *options).wait_for_sampling()
        time.sleep(seconds + 2)
    for name, server in servers.items():
        server.shutdown()
        counts[name] = sum(each < server.accepted_s[0] + seconds for each in server.accepted_s)
    print(f"  profiles accepted in {seconds} s: {counts}")
    sound = counts.pop("no failures")
    for name, count in counts.items():
        report.at_least(
            f"{name}, answers in {delay_s} s, share of the throughput",
            count / sound,
            LEAST_THROUGHPUT,
        )


def pushing(directory: Path, report: Report) -> None:
    """A backlog of 200 containers, for servers that answer in half a second, or at once."""
    push_to(0.5, PUSH_S, directory, report)
    push_to(0.03, 8, directory, report)


def downloads(directory: Path, report: Report) -> None:
    """Two clients ask for 12 MB each, and read none of it."""
    history = made_up_history.write_wide(directory / "history", 60000)
    with Served("serve", "--dir", history, "--query-timeout", "10s") as served:

        def time_query() -> float:
            start_s = time.monotonic()
            status = served.get("/api/timeline").status
            return time.monotonic() - start_s if status == 200 else float("inf")

        alone_s = time_query()
        with served.ask("/api/profile").getresponse(), served.ask("/api/profile").getresponse():
            extra_s = time_query() - alone_s
    report.at_most("seconds that a third query waits", extra_s, MOST_EXTRA_WAIT_S)


PARTS = {part.__name__: part for part in (programs, pods, patterns, pushing, downloads)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="(all)")
    options = parser.parse_args()
    # So that the cgroups are emptied and removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    OUTPUT.mkdir(parents=True, exist_ok=True)
    report = Report(ROOT / "build/growth.json")
    for name in options.part or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
            PARTS[name](Path(scratch), report)
    print("\n".join(f"MISSED {miss}" for miss in report.missed) or "All targets are met.")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
