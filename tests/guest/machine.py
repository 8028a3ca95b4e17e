"""A QEMU guest that runs shell scripts, one after another, and hands back what they leave."""

import base64
import io
import os
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from guest import initramfs
from guest.kernels import CHOSEN_IMAGE, Kernel

TIMEOUT_S = 180.0
QEMU = """
    -nic none -nodefaults -display none -no-reboot
    -device virtio-serial-pci -chardev stdio,id=jobs,signal=off -device virtserialport,chardev=jobs
""".split()
# A busy host can starve the guest through the kernel's timer check, which then panics.
KERNEL_ARGS = "quiet panic=-1 oops=panic no_timer_check".split()
# The kernel hands init what it does not know as a variable: see `record` in prelude.sh.
KERNEL_ARGS += [f"SAMPLER={os.environ['SAMPLER']}"] if "SAMPLER" in os.environ else []
# An arm64 CPU with pointer authentication, by an algorithm that is quick to emulate.
PAUTH_CPU = "max,pauth-impdef=on,sve=off,sme=off"


@dataclass(frozen=True)
class Board:
    qemu: tuple[str, ...]
    cpu: str
    console: str


BOARDS = {
    # QEMU 7.2's cmpxchg16b corrupts the flags, which kills half of all boots of Linux 6.12.
    "amd64": Board(("qemu-system-x86_64",), "qemu64,-cx16", "ttyS0"),
    "arm64": Board(("qemu-system-aarch64", "-M", "virt"), "cortex-a72", "ttyAMA0"),
}


class GuestError(Exception):
    pass


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    files: dict[str, bytes]


class Guest:
    def __init__(self, qemu: subprocess.Popen[bytes], console: Path) -> None:
        self._qemu = qemu
        self._console = console

    def run(self, script: str, timeout_s: float = TIMEOUT_S) -> Result:
        """Runs a script under `sh -e`, after prelude.sh, in an empty directory.

        The files left in that directory are returned. The script's processes, mounts and
        overrides end with it. A time-out ends the guest.
        """
        reply = self._exchange(base64.b64encode(script.encode()) + b"\n", timeout_s)
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(reply))) as tar:
            job = {
                member.name.removeprefix("./"): content.read()
                for member in tar
                if member.isfile() and (content := tar.extractfile(member))
            }
        return Result(
            status=int(job.pop("status")),
            stdout=job.pop("stdout").decode(errors="replace"),
            stderr=job.pop("stderr").decode(errors="replace"),
            files={name.removeprefix("files/"): job[name] for name in job if name != "script"},
        )

    def console(self) -> str:
        return self._console.read_text(errors="replace")

    def _exchange(self, request: bytes, timeout_s: float) -> bytes:
        assert self._qemu.stdin and self._qemu.stdout
        watchdog = threading.Timer(timeout_s, self._qemu.kill)
        watchdog.start()
        try:
            os.write(self._qemu.stdin.fileno(), request)
            reply = self._qemu.stdout.readline()
        except BrokenPipeError:
            reply = b""
        finally:
            watchdog.cancel()
        if not reply.endswith(b"\n"):
            fate = f"gave no answer in {timeout_s:g} s" if self._qemu.wait() < 0 else "stopped"
            raise GuestError(f"the guest {fate}. Its console:\n{self.console()}")
        return reply


def _topology(cpus: int) -> str:
    """A kernel that was built without ACPI finds only one CPU in each socket."""
    return f"{cpus},sockets={cpus}" if CHOSEN_IMAGE else str(cpus)


@contextmanager
def boot(
    kernel: Kernel,
    programs: Iterable[Path],
    modules: Iterable[str] = (),
    kernel_args: Iterable[str] = (),
    cpus: int = 2,
    parallel: bool = False,
    disk: Path | None = None,
    cpu: str | None = None,
    icount: bool = False,
    keeps_writes: bool = False,
    memory_mib: int = 1024,
) -> Iterator[Guest]:
    """A guest with the programs in /usr/bin and the modules loaded.

    The shell prefers busybox's applets to the PATH, so call a program such as xz by its full path.

    The CPUs take turns unless `parallel`. In parallel, QEMU 7.2 can go on running a breakpoint that
    the kernel has patched out, which is fatal: keep them idle while the agent starts and stops.

    A `disk` is /dev/vda to a guest that has virtio_blk. What the guest writes is thrown away,
    unless `keeps_writes`.

    The programs must be of the kernel's architecture. An arm64 guest has a PMU, which counts
    cycles. With `icount` it has one CPU, counts instructions too, and runs one each nanosecond.
    """
    board = BOARDS[kernel.arch]
    with tempfile.TemporaryDirectory() as scratch:
        archive, console = Path(scratch, "initramfs"), Path(scratch, "console")
        console.touch()
        images = kernel.modules(["virtio_pci", "virtio_console", *modules])
        initramfs.write(archive, programs, images, kernel.arch)
        argv = [
            *board.qemu,
            *QEMU,
            *("-cpu", cpu or board.cpu, "-m", str(memory_mib)),
            *("-accel", "tcg,thread=multi" if parallel else "tcg,thread=single"),
            *("-smp", _topology(1 if icount else cpus), "-serial", f"file:{console}"),
            *("-kernel", str(kernel.image), "-initrd", str(archive)),
            *("-append", " ".join([f"console={board.console}", *KERNEL_ARGS, *kernel_args])),
        ]
        if icount:
            argv += ["-icount", "shift=0"]
        if disk:
            snapshot = "off" if keeps_writes else "on"
            argv += ["-drive", f"file={disk},format=raw,if=virtio,snapshot={snapshot}"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
            try:
                guest = Guest(qemu, console)
                guest._exchange(b"", TIMEOUT_S)
                yield guest
            finally:
                qemu.kill()
