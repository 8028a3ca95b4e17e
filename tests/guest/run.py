"""Runs one shell line in a QEMU guest and prints its output.

    /usr/bin/python3 tests/guest/run.py 5.10 'agent -d 1 -- spinner'
    /usr/bin/python3 tests/guest/run.py --arch arm64 --icount 6.12 'agent -d 1 -- spinner'

The guest has busybox, build/agent (or $AGENT), and those C workloads that the line names.
For another architecture, the agent is cross-built first. $GUEST_KERNEL names an image that is
booted in place of Debian's.
"""

import argparse
import re
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path[0] = str(Path(__file__).resolve().parents[1])

from guest import kernels, machine  # noqa: E402
from lib.build import WORKLOADS, agent_for, build  # noqa: E402


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("kernel", choices=kernels.SUITES)
    add("line", help="run by sh -e")
    add("-p", "--program", action="append", default=[], type=Path, help="put it in /usr/bin")
    add("-m", "--module", action="append", default=[], help="load this kernel module")
    add("-k", "--kernel-arg", action="append", default=[], help="add to the kernel's command line")
    add("-o", "--output", type=Path, help="a directory for the files that the line writes")
    add("--arch", choices=machine.BOARDS, default="amd64")
    add("--flavour", help="of Debian's kernel, such as arm64-16k")
    add("--cpu", help=f"QEMU's model; {machine.PAUTH_CPU} has pointer authentication")
    add("--icount", action="store_true", help="one CPU, whose PMU counts instructions on arm64")
    add("--cpus", type=int, default=2)
    add("--parallel", action="store_true", help="run the CPUs at the same time, not in turns")
    add("--timeout", type=float, default=machine.TIMEOUT_S, metavar="SECONDS")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    words = re.findall(r"\w+", args.line)
    sources = [c.name for c in WORKLOADS.glob("*.c") if c.stem in words]
    workloads = [build(source, "-static", arch=args.arch) for source in sources]
    programs = [agent_for(args.arch), *workloads, *args.program]
    kernel = kernels.fetch(args.kernel, args.arch, args.flavour)
    settings = args.module, args.kernel_arg, args.cpus, args.parallel
    with machine.boot(kernel, programs, *settings, cpu=args.cpu, icount=args.icount) as guest:
        result = guest.run(args.line, args.timeout)
        sys.stdout.write(result.stdout)
        sys.stderr.write(result.stderr + guest.console())
    if args.output:
        for name, content in result.files.items():
            (args.output / name).parent.mkdir(parents=True, exist_ok=True)
            (args.output / name).write_bytes(content)
    return result.status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (kernels.FetchError, machine.GuestError, FileNotFoundError) as error:
        sys.exit(f"run.py: {error}")
