"""Debian's libraries and a few programs for another architecture, unpacked into the cache.

`python3 -m lib.sysroot arm64` prints the directory, for the Makefile.
"""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from guest.kernels import FetchError, cached, output, private_apt

TRIPLES = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
NATIVE = "arm64" if platform.machine() == "aarch64" else "amd64"
SUITE = "bookworm"
# The libraries that the agent links, then what guests run.
PACKAGES = """
    libbpf-dev libbz2-dev libc6-dev libdw-dev libelf-dev libiberty-dev libjansson-dev liblzma-dev
    libevent-dev libpcre2-dev libprotobuf-c-dev libseccomp-dev libssl-dev libstdc++-12-dev
    libzstd-dev zlib1g-dev
    busybox-static musl-dev python3-minimal sqlite3 xz-utils
""".split()


def fetch(
    arch: str, suite: str = SUITE, packages: Sequence[str] = PACKAGES, alone: Sequence[str] = ()
) -> Path:
    """The packages come with all that they depend on, and those in `alone` with nothing."""
    recipe = hashlib.sha256(" ".join([*packages, *alone]).encode()).hexdigest()[:8]
    return cached(
        f"sysroot-{suite}-{arch}-{recipe}", partial(_unpack, arch, suite, packages, alone)
    )


def launcher(root: Path) -> tuple[str | Path, ...]:
    """Runs a program of a root for this machine, with that root's loader and libraries."""
    directories = [root / lib / TRIPLES[NATIVE] for lib in ("lib", "usr/lib")]
    loader = next(path for directory in directories for path in directory.glob("ld-linux-*.so.?"))
    return loader, "--library-path", ":".join(map(str, directories))


def clang_flags(arch: str) -> tuple[str, ...]:
    """To compile and link in one step."""
    return f"--target={TRIPLES[arch]}", f"--sysroot={fetch(arch)}", "-fuse-ld=lld"


def libraries(program: Path, arch: str, root: Path | None = None) -> set[Path]:
    """What ldd would list, were the sysroot the root."""
    root = root or fetch(arch)
    directories = [root / lib / TRIPLES[arch] for lib in ("lib", "usr/lib")]
    headers = output("readelf", "--program-headers", "--dynamic", "--wide", program)
    found = {root / loader for loader in re.findall(r"program interpreter: /(\S+)\]", headers)}
    for name in re.findall(r"Shared library: \[(\S+)\]", headers):
        for library in filter(Path.exists, (directory / name for directory in directories)):
            found |= {library, *libraries(library, arch, root)}
    return found


def _unpack(
    arch: str, suite: str, packages: Sequence[str], alone: Sequence[str], state: Path
) -> Path:
    root = state / "root"
    private = private_apt(suite, arch, state)
    options = "--download-only", "--no-install-recommends", "--yes", "-oDebug::NoLocking=1"
    (state / "archives/partial").mkdir(parents=True, exist_ok=True)
    output("apt-get", *private, "install", *options, *packages)
    if alone:
        output("apt-get", *private, "download", *alone, cwd=state / "archives")
    for package in state.glob("archives/*.deb"):
        output("dpkg-deb", "-x", package, root)
    # An absolute link would lead out of the sysroot.
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
    return root


if __name__ == "__main__":
    try:
        print(fetch(sys.argv[1]))
    except (FetchError, FileNotFoundError) as error:
        sys.exit(f"sysroot: {error}")
