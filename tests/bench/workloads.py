"""What the profilers are pointed at. Each runs until its cgroup is killed."""

import abc
import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

from bench.altered import altered_copy
from bench.stacks import FIRST_RUN
from dotnet import sdks
from lib import chromium, go, stock
from lib.build import build
from lib.cgroup import Cgroup
from lib.entry import libraries_of, output_of
from lib.wait import wait_until
from php import builds

SERVICES = Path(__file__).with_name("services")
PYTHON = Path("/usr/bin/python3")
# Tenants that are ready to run, for each CPU. They rest longer when they have had to wait.
LOAD_FOR_EACH_CPU = 0.9
SHORT_RUN_MS = "300"
SORTING = """\
#include <algorithm>
#include <vector>
void arrange(std::vector<long> &all) { all.push_back(1); std::sort(all.begin(), all.end()); }
"""
COUNTING = """\
fn main() {
    let words: std::collections::BTreeSet<_> = std::env::args().collect();
    println!("{words:?}");
}
"""
FOR_EVER = "sh", "-c", 'while "$@"; do :; done', "sh"


class Workload(abc.ABC):
    """Making one builds what it needs, so that nothing is compiled while a profiler runs."""

    name: str
    # For Java and Node: matches the name of the function that all of the program's work is under.
    own_function: str | None = None

    def __init__(self, sandbox: Cgroup, directory: Path) -> None:
        self.cgroup = sandbox.child("workload")
        self.programs: tuple[Path, ...] = ()
        self._sandbox = sandbox
        self._directory = directory
        self._commands: list[tuple[Cgroup, tuple[object, ...]]] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._plan()

    @abc.abstractmethod
    def _plan(self) -> None:
        """Calls _add() for each process."""

    def _add(self, load: stock.Load, cgroup: Cgroup | None = None) -> None:
        self._commands.append((cgroup or self.cgroup, load.command))
        self.programs = tuple(dict.fromkeys(self.programs + load.programs))

    def _spawn(self, cgroup: Cgroup, command: tuple[object, ...]) -> None:
        self._processes.append(
            cgroup.spawn(*command, cwd=self._directory, stdout=subprocess.DEVNULL)
        )

    def _start(self) -> None:
        for cgroup, command in self._commands:
            self._spawn(cgroup, command)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            self._start()
            yield
            ended = [process.args for process in self._processes if process.poll() is not None]
            if ended:
                raise RuntimeError(f"the workload ended early: {ended[0]!r}")
        finally:
            self.cgroup.kill()
            for process in self._processes:
                Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)

    def freeze(self) -> None:
        """Ends the sampling for all profilers at once, and leaves the processes to be read."""
        self.cgroup.freeze()
        events = self.cgroup.path / "cgroup.events"
        wait_until(lambda: "frozen 1" in events.read_text(), "the workload to freeze")


class Steady(Workload):
    name = "steady"

    def _plan(self) -> None:
        self._add(stock.sqlite(self._directory))


class Storm(Workload):
    name = "storm"

    def _plan(self) -> None:
        self._add(stock.gcc_loop(self._directory))


class Redis(Workload):
    """The client is outside the cgroup that is profiled."""

    name = "redis"
    SOCKET = Path("redis.sock")

    def _plan(self) -> None:
        self._add(stock.redis(self.SOCKET))

    def _start(self) -> None:
        super()._start()
        wait_until((self._directory / self.SOCKET).exists, "redis-server to listen")
        self._spawn(self._sandbox.child("client"), stock.redis_client(self.SOCKET).command)


def python_tenant(share: float) -> stock.Load:
    return stock.Load((PYTHON, "-B", SERVICES / "tenant.py", str(share)), (PYTHON,))


def go_tenant(share: float) -> stock.Load:
    program = go.build("tenant", max(go.installed()), "pure-stripped")
    return stock.Load((program, str(share)), (program,))


def java_tenant(directory: Path, *arguments: str) -> stock.Load:
    subprocess.run(["javac", "-d", directory, SERVICES / "Tenant.java"], check=True)
    return stock.Load(("java", "-cp", directory, "Tenant", *arguments), stock.installed("java"))


def node_tenant(*arguments: str, node: Path | None = None) -> stock.Load:
    node = node or stock.installed("node")[0]
    return stock.Load((node, SERVICES / "tenant.js", "1", *arguments), (node,))


def dotnet_tenant() -> stock.Load:
    dotnet = sdks.find("10")
    command = dotnet.command(dotnet.program(SERVICES / "Tenant.cs"))
    return stock.Load(command, (dotnet.root / "dotnet",))


def php_tenant(tier: str) -> stock.Load:
    php = builds.find("8.2")
    return stock.Load(php.command(tier, SERVICES / "tenant.php"), (php.program,))


def ruby_tenant() -> stock.Load:
    return stock.Load(("ruby", SERVICES / "tenant.rb"), stock.installed("ruby"))


class Python(Workload):
    name = "python"

    def _plan(self) -> None:
        self._add(python_tenant(1))


class Java(Workload):
    """The distribution's JVM, with no flag."""

    name = "java"
    own_function = r"\bTenant\.serve"

    def _load(self, *arguments: str) -> stock.Load:
        return java_tenant(self._directory, *arguments)

    def _plan(self) -> None:
        self._add(self._load())


class Node(Workload):
    name = "node"
    own_function = r"^serve( |$)"

    def _load(self, *arguments: str) -> stock.Load:
        return node_tenant(*arguments)

    def _plan(self) -> None:
        self._add(self._load())


class Dotnet(Workload):
    name = "dotnet"
    own_function = r"\bTenant\.Serve"

    def _plan(self) -> None:
        self._add(dotnet_tenant())


class Php(Workload):
    """Debian's, with opcache."""

    name = "php"
    own_function = r"^serve( |$)"
    tier = "opcache"

    def _plan(self) -> None:
        self._add(php_tenant(self.tier))


class PhpJit(Php):
    name = "php-jit"
    tier = "tracing"


class Ruby(Workload):
    name = "ruby"
    own_function = r"(^|#)serve( |$)"

    def _plan(self) -> None:
        self._add(ruby_tenant())


class Perl(Workload):
    name = "perl"
    own_function = r"(^|::)serve( |$)"

    def _plan(self) -> None:
        self._add(stock.Load(("perl", SERVICES / "tenant.pl"), stock.installed("perl")))


class ShortRuns(Workload):
    """The first run meets an agent that does not know the runtime, so its cgroup is another."""

    @abc.abstractmethod
    def _load(self, *arguments: str) -> stock.Load:
        """With the milliseconds of one run."""

    def _plan(self) -> None:
        self._one_run = self._load(SHORT_RUN_MS)
        programs = *self._one_run.programs, *stock.installed("sh")
        loop = stock.Load((*FOR_EVER, *self._one_run.command), programs)
        self._add(loop, self.cgroup.child("later"))

    def _start(self) -> None:
        self.cgroup.child(FIRST_RUN).run(*self._one_run.command, cwd=self._directory)
        super()._start()


class JavaRuns(Java, ShortRuns):
    name = "java-runs"
    _plan = ShortRuns._plan


class NodeRuns(Node, ShortRuns):
    name = "node-runs"
    _plan = ShortRuns._plan


class Mixed(Workload):
    """200 cgroups, whose tenants work in bursts. Each language has a quarter of the load."""

    name = "mixed"

    def _plan(self) -> None:
        cpus = LOAD_FOR_EACH_CPU * len(os.sched_getaffinity(0)) / 4
        tenants = {self._clang: 20, go_tenant: 100, self._node: 20, python_tenant: 60}
        for kind, (make_load, count) in enumerate(tenants.items()):
            load = make_load(min(1, cpus / count))
            for number in range(count):
                self._add(load, self.cgroup.child(f"tenant-{kind}-{number}"))

    def _spawn(self, cgroup: Cgroup, command: tuple[object, ...]) -> None:
        super()._spawn(cgroup, command)
        time.sleep(0.015)  # or they would all start at once

    def _clang(self, share: float) -> stock.Load:
        source = self._directory / "sorting.cc"
        source.write_text(SORTING)
        builder = build("builder.c")
        command = builder, str(share), "clang", "-O2", "-c", source, "-o", "/dev/null"
        return stock.Load(command, (builder, *stock.installed("clang")))

    def _node(self, share: float) -> stock.Load:
        flags = "--perf-basic-prof", "--interpreted-frames-native-stack"
        command = "node", *flags, SERVICES / "tenant.js", str(share)
        return stock.Load(command, stock.installed("node"))


class Crowd(Workload):
    """Services that never rest, each in its own cgroup. They leave the profilers their CPU."""

    def _add_service(self, name: str, load: stock.Load) -> None:
        polite = stock.Load(("nice", "-n", "19", *load.command), load.programs)
        self._add(polite, self.cgroup.child(name))


class Polyglot(Crowd):
    name = "polyglot"

    def _plan(self) -> None:
        self._add_service("java", java_tenant(self._directory))
        self._add_service("node", node_tenant())
        self._add_service("python", python_tenant(1))
        self._add_service("ruby", ruby_tenant())
        self._add_service("php", php_tenant("opcache"))
        self._add_service("dotnet", dotnet_tenant())
        self._add_service("go", go_tenant(1))
        self._add_service("native", stock.sqlite(self._directory))


class Large(Crowd):
    """Two dozen distinct large programs. Number 0 of each kind is the installed one."""

    name = "large"

    def _plan(self) -> None:
        (self._directory / "sorting.cc").write_text(SORTING)
        (self._directory / "counting.rs").write_text(COUNTING)
        self._add_service("java", java_tenant(self._directory))
        self._add_service("chromium", self._chromium())
        kinds = {"clang": self._clang, "gcc": self._gcc, "node": self._node, "rustc": self._rustc}
        for kind, count in {"clang": 7, "gcc": 6, "node": 7, "rustc": 2}.items():
            for number in range(count):
                home = self._directory / f"{kind}-{number}"
                home.mkdir()
                self._add_service(home.name, kinds[kind](home, number))

    def _chromium(self) -> stock.Load:
        flags = [flag for flag in chromium.FLAGS if "debugging" not in flag]
        flags += ["--no-sandbox", "--log-level=3", f"--user-data-dir={self._directory}/chromium"]
        page = (SERVICES / "tenant.html").as_uri()
        # As root it would raise its priority, and have most of the samples.
        confined = "unshare", "--net", "setpriv", "--bounding-set=-sys_nice"
        command = *confined, chromium.find_chromium(), *flags, page
        return stock.Load(command, (Path("/usr/lib/chromium/chromium"),))

    def _compiler(self, home: Path, number: int, program: Path, *arguments: str) -> stock.Load:
        """One whose code is in libraries, which are what is copied."""
        for library in libraries_of(program) if number else ():
            if library.name.startswith(("libLLVM", "libclang", "librustc")):
                altered_copy(library, home, number)
        loop = "env", f"LD_LIBRARY_PATH={home}", *FOR_EVER
        return stock.Load((*loop, program, *arguments), (program, *stock.installed("sh")))

    def _clang(self, home: Path, number: int) -> stock.Load:
        arguments = "-O2", "-c", "sorting.cc", "-o", f"{home}/out.o"
        return self._compiler(home, number, stock.installed("clang")[0], *arguments)

    def _rustc(self, home: Path, number: int) -> stock.Load:
        root = Path(output_of("rustc", "--print", "sysroot").strip())
        arguments = f"--sysroot={root}", "-O", "--emit=obj", "counting.rs", f"--out-dir={home}"
        return self._compiler(home, number, root / "bin/rustc", *arguments)

    def _gcc(self, home: Path, number: int) -> stock.Load:
        compiler = Path(output_of("g++", "-print-prog-name=cc1plus").strip())
        if number:
            compiler = altered_copy(compiler, home, number)
        command = *FOR_EVER, "g++", f"-B{home}", "-O2", "-S", "sorting.cc", "-o", home / "out.s"
        return stock.Load(command, (compiler, *stock.installed("g++", "sh")))

    def _node(self, home: Path, number: int) -> stock.Load:
        (node,) = stock.installed("node")
        return node_tenant(node=altered_copy(node, home, number) if number else node)


@dataclass(frozen=True)
class Tenancy:
    """Threads and distinct programs are counted over all the cgroups."""

    cgroups: int
    paths: int
    threads: int
    programs: int


class Tenants(Workload):
    """One CPU's worth of the same work, however it is spread.

    It runs only when nothing else would, or on a busy machine its threads would starve a profiler.
    """

    name = "tenants"

    def __init__(self, sandbox: Cgroup, directory: Path, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        super().__init__(sandbox, directory)

    def _program(self, number: int) -> Path:
        home = self._directory / f"program-{number}"
        home.mkdir()
        return altered_copy(build("tenant.c"), home, number)

    def _plan(self) -> None:
        cgroups, paths, threads, programs = astuple(self._tenancy)
        copies = [self._program(number) for number in range(programs)]
        for number in range(cgroups):
            program = copies[number % programs]
            arguments = str(1 / cgroups), str(paths), str(threads // cgroups)
            command = "chrt", "--idle", "0", program, *arguments
            self._add(stock.Load(command, (program,)), self.cgroup.child(f"tenant-{number}"))


Maker = Callable[[Cgroup, Path], Workload]
WORKLOADS: dict[str, Maker] = {
    kind.name: kind
    for kind in (
        Steady,
        Storm,
        Redis,
        Python,
        Java,
        Node,
        Dotnet,
        Ruby,
        Perl,
        Php,
        PhpJit,
        JavaRuns,
        NodeRuns,
        Mixed,
        Polyglot,
        Large,
    )
}
