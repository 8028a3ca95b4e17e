"""Other profilers: perf, bpftrace, and any that is handed in as a command.

Such a command is run by `sh -c`, in an empty directory, with these variables:

  BENCH_CGROUP          the path of a v2 cgroup. It must sample that and those below it, and nothing
                        else, with a BPF program on perf events opened with PERF_FLAG_PID_CGROUP.
                        The program's run count tells its first sample, and how many it dropped.
  BENCH_FREQUENCY       samples a second
  BENCH_OUTPUT          where its folded stacks must be once SIGINT has ended it, with status 0. A
                        line has the process's name, then the frames from the outermost. Kernel
                        frames end in `_[k]`. A frame with no name is `file+0xOFFSET`, with the
                        file's base name and the offset in the file, or `[unknown]`.
  BENCH_BACKEND_CGROUP  a cgroup that is not metered, for a stand-in for the server that it reports
                        to. The benchmark ends what is left there.
  BENCH_BEGUN           a file that a wrapper may create just before it executes the profiler. The
                        time to the first sample is then counted from there.

It is taken for an always-on profiler, and so the daemon is held to the targets against it.
"""

import contextlib
import functools
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from bench.meter import GONE
from bench.profilers import Profiler
from lib import bpf
from lib import stock
from lib.build import build
from lib.cgroup import Cgroup
from lib.entry import output_of
from lib.profile import Profile, Stack

Frames = tuple[str, ...]


def profile_of(counts: Counter[Frames]) -> Profile:
    return Profile(tuple(Stack((), frames, count) for frames, count in counts.items()), {})


@functools.cache
def base_name(file: str) -> str:
    return Path(file).resolve().name


def perf_frames(sample: str) -> Frames:
    """One sample of `perf script`, outermost first."""
    kernel: list[str] = []
    user: list[str] = []
    for address, symbol, file in reversed(re.findall(r"^\s+(\w+) (.*) \((.*)\)$", sample, re.M)):
        if file.startswith("[kernel") or int(address, 16) >> 63 and symbol != "[unknown]":
            kernel.append(f"{symbol}_[k]")
        elif not user and int(address, 16) >> 63:
            continue  # perf ends some walks, whole or not, with a frame at -1.
        else:
            user.append(f"{base_name(file)}+0x{address}" if symbol == "[unknown]" else symbol)
    return (*user, *kernel)


class Perf(Profiler):
    """`perf record` and `perf script`, spared all the work they can be."""

    def __init__(self, name: str, call_graph: str) -> None:
        super().__init__(name)
        self._call_graph = call_graph

    def launch(self, target: Cgroup, frequency_hz: int) -> None:
        # Unless its first event is a dummy, perf adds one that watches the whole host.
        events = ("-e", "dummy", "-e", "cpu-clock", "-a", "-G", f"{target.name},{target.name}")
        sampling = ("-F", frequency_hz, "--call-graph", self._call_graph, "-k", "monotonic")
        # Where stacks are judged the workload starts later, so /proc has nothing to tell.
        thrift = ("--synth=no", "--no-buildid", "--no-buildid-cache", "--no-bpf-event")
        herald = ("sh", "-c", "echo Sampling; exec sleep infinity")
        self._spawn("perf", "record", *events, *sampling, *thrift, "--", *herald)

    def is_sampling(self) -> bool:
        return "Sampling" in self.log()

    def stop(self) -> None:
        super().stop()
        with (self.directory / "script.txt").open("wb") as text:
            command = ("perf", "script", "-i", "perf.data", "--no-inline", "-F", "comm,ip,sym,dso")
            self.home.run(*command, cwd=self.directory, stdout=text, stderr=subprocess.DEVNULL)

    def read(self) -> Profile:
        samples = (self.directory / "script.txt").read_text(errors="replace").split("\n\n")
        return profile_of(Counter(perf_frames(sample) for sample in samples if sample.strip()))

    def first_sample_s(self) -> float:
        """By the monotonic clock."""
        times = output_of("perf", "script", "-i", self.directory / "perf.data", "-F", "time")
        return min(map(float, re.findall(r"(\d+\.\d+):", times)))


class BpfPeer(Profiler):
    owes_every_run = True

    def is_sampling(self) -> bool:
        """It holds a perf event and a BPF program for one, and has gone quiet."""
        before_s = self.home.cpu_seconds()
        time.sleep(0.1)
        is_quiet = self.home.cpu_seconds() - before_s < 0.005
        return is_quiet and any(map(self._holds_sampler, self.home.pids()))

    @staticmethod
    def _holds_sampler(pid: int) -> bool:
        with contextlib.suppress(*GONE):
            links = (str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir())
            return "anon_inode:[perf_event]" in links and any(bpf.held_by(pid, "prog"))
        return False


class Bpftrace(BpfPeer):
    """Without its cache of symbols it would read a file again for each frame."""

    SETTINGS = "BPFTRACE_CACHE_USER_SYMBOLS=1", "BPFTRACE_MAP_KEYS_MAX=16384"
    PATIENCE_POLLS = 100

    def settle(self, lot: Cgroup, directory: Path) -> None:
        super().settle(lot, directory)
        if "U bpf_attach_perf_event" not in output_of("nm", "-D", *stock.installed("bpftrace")):
            raise RuntimeError("this bpftrace cannot be confined to a cgroup: use --profiler")
        self._confiner = build("cgroup_events.c", "-shared", "-fPIC")
        self._waits = 0

    def launch(self, target: Cgroup, frequency_hz: int) -> None:
        variables = f"LD_PRELOAD={self._confiner}", f"BENCH_CGROUP={target.path}", *self.SETTINGS
        script = f"profile:hz:{frequency_hz} {{ @[kstack, ustack] = count(); }}"
        self._spawn("env", *variables, "bpftrace", "-o", "out.txt", "-e", script)

    def _has_ended(self) -> bool:
        """It misses a SIGINT that comes between two waits, and dies of one while it prints."""
        with contextlib.suppress(*GONE):
            if "poll" in Path(f"/proc/{self._process.pid}/wchan").read_text():
                self._waits += 1
        if self._waits > self.PATIENCE_POLLS:
            self._waits = 0
            self._process.send_signal(signal.SIGINT)
        return super()._has_ended()

    def read(self) -> Profile:
        def frames(stack: str) -> list[str]:
            names = (re.sub(r"\+\d+$", "", line.strip()) for line in stack.splitlines()[::-1])
            return ["[unknown]" if name.startswith("0x") else name for name in names if name]

        counts: Counter[Frames] = Counter()
        text = (self.directory / "out.txt").read_text(errors="replace")
        for kernel, user, count in re.findall(r"^@\[(.*?), (.*?)\]: (\d+)$", text, re.M | re.S):
            counts[(*frames(user), *(f"{name}_[k]" for name in frames(kernel)))] += int(count)
        return profile_of(counts)


class Command(BpfPeer):
    def __init__(self, name: str, command: str) -> None:
        super().__init__(name)
        self._command = command

    def settle(self, lot: Cgroup, directory: Path) -> None:
        super().settle(lot, directory)
        self._backend = lot.child("backend")

    def launch(self, target: Cgroup, frequency_hz: int) -> None:
        variables = {
            "CGROUP": target.path,
            "FREQUENCY": frequency_hz,
            "OUTPUT": self.directory / "out.folded",
            "BACKEND_CGROUP": self._backend.path,
            "BEGUN": self.directory / "begun",
        }
        settings = (f"BENCH_{name}={value}" for name, value in variables.items())
        self._spawn("env", *settings, "sh", "-c", f"exec {self._command}")

    def interrupt(self) -> None:
        super().interrupt()
        with contextlib.suppress(FileNotFoundError):
            ago_s = time.time() - (self.directory / "begun").stat().st_mtime
            self.began_s = max(self.began_s, time.monotonic() - ago_s)

    def written(self) -> dict[str, float]:
        return {}

    def read(self) -> Profile:
        counts: Counter[Frames] = Counter()
        for line in (self.directory / "out.folded").read_text(errors="replace").splitlines():
            stack, _, count = line.rpartition(" ")
            counts[tuple(stack.split(";")[1:])] += int(count)
        return profile_of(counts)
