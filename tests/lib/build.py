"""Compiles the programs in tests/workloads, once for each version of the source and flags."""

import hashlib
import os
import subprocess
import time
from pathlib import Path

from lib import sysroot

ROOT = Path(__file__).resolve().parents[2]
AGENT = Path(os.environ.get("AGENT", ROOT / "build/agent")).resolve()
WORKLOADS = ROOT / "tests/workloads"
OUTPUT = ROOT / "build/tests"

C_FLAGS = (
    "-O2",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-D_GNU_SOURCE",
    "-pthread",
    "-fomit-frame-pointer",
    "-fno-optimize-sibling-calls",
)
TOOLCHAINS = {
    ".c": ("gcc", C_FLAGS),
    ".cc": ("g++", C_FLAGS),
    ".rs": ("rustc", ("-O", "--edition=2021", "-Dwarnings")),
}


def agent_for(arch: str) -> Path:
    """For another architecture than this machine's, brings the cross-build up to date."""
    if arch == sysroot.NATIVE:
        return AGENT
    # The job server of a make that runs the tests does not reach this far.
    env = {**os.environ, "MAKEFLAGS": ""}
    # Two suites that run side by side take turns.
    command = "flock", str(ROOT / "Makefile"), "make", "-s", "-C", str(ROOT), f"ARCH={arch}"
    subprocess.run(command, env=env, stdout=2, check=True)
    return ROOT / "build" / arch / "agent"


def build(
    source: str,
    *flags: str,
    name: str | None = None,
    compiler: str | None = None,
    arch: str = sysroot.NATIVE,
) -> Path:
    """Returns the path of the product, whose file is called `name` or else as the source is."""
    path = WORKLOADS / source
    default_compiler, default_flags = TOOLCHAINS[path.suffix]
    if arch != sysroot.NATIVE:
        default_compiler = {"gcc": "clang", "g++": "clang++"}[default_compiler]
        flags = (*flags, *sysroot.clang_flags(arch))
    command = [compiler or default_compiler, *default_flags, str(path), *flags]

    digest = hashlib.sha256(repr(command).encode())
    for file in (path, *sorted(WORKLOADS.glob("*.h"))):
        digest.update(file.read_bytes())
    product = OUTPUT / "workloads" / digest.hexdigest()[:16] / (name or path.stem)

    if not product.exists():
        product.parent.mkdir(parents=True, exist_ok=True)
        partial = product.with_name(f"partial-{os.getpid()}")
        subprocess.run([*command, "-o", str(partial)], check=True)
        partial.rename(product)
        time.sleep(0.015)  # a file has no names for a tick after it has changed
    return product
