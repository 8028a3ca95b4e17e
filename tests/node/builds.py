"""Real builds of Node, and real programs for it. All but the installed build go into the cache."""

import shutil
import sys
import tarfile
from pathlib import Path

from guest.kernels import cached, output, private_apt
from lib import sysroot
from lib.stock import installed

OFFICIAL = [str(major) for major in range(18, 27)]
DEBIAN = ["bookworm", "trixie"]
ARCHES = {"amd64": "x64", "arm64": "arm64"}
# Debian's build needs its own C library, and reads some of its built-in modules from a fixed path.
DEBIAN_LAUNCHER = """\
#!/bin/sh
root=$(dirname "$0")/root
exec unshare --mount sh -ec 'mount --bind "$0/usr/share" /usr/share; exec "$@"' "$root" \\
    "$(find "$root" -type f -name 'ld-linux*')" \\
    --library-path "$root/lib/{triple}:$root/usr/lib/{triple}" "$root/usr/bin/node" "$@"
"""


def _fetch_official(major: str, arch: str, program: Path, scratch: Path) -> None:
    output("npm", "pack", "--silent", f"node-linux-{ARCHES[arch]}@{major}", cwd=scratch)
    with tarfile.open(next(scratch.glob("*.tgz"))) as archive, program.open("wb") as out:
        member = archive.extractfile("package/bin/node")
        assert member
        shutil.copyfileobj(member, out)


def _fetch_debian(suite: str, arch: str, program: Path, scratch: Path) -> None:
    options = "--download-only", "--no-install-recommends", "--yes", "-oDebug::NoLocking=1"
    (scratch / "archives/partial").mkdir(parents=True)
    output("apt-get", *private_apt(suite, arch, scratch), "install", *options, "nodejs")
    for package in scratch.glob("archives/*.deb"):
        output("dpkg-deb", "-x", package, program.with_name("root"))
    program.write_text(DEBIAN_LAUNCHER.format(triple=sysroot.TRIPLES[arch]))


def find(version: str, arch: str = sysroot.NATIVE) -> Path:
    """`version` is "system", or one of OFFICIAL or DEBIAN."""
    if version == "system":
        return installed("node")[0]

    def make(scratch: Path) -> Path:
        program = scratch / "new/node"
        program.parent.mkdir()
        (_fetch_debian if version in DEBIAN else _fetch_official)(version, arch, program, scratch)
        program.chmod(0o755)
        return program.parent

    return cached(f"node-{version}-{arch}", make) / "node"


def package(name: str, version: str) -> Path:
    """The directory of one of npm's packages."""

    def make(scratch: Path) -> Path:
        options = "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", scratch / "new"
        output("npm", "install", *options, f"{name}@{version}")
        return scratch / "new"

    return cached(f"npm-{name}-{version}", make) / "node_modules" / name


def python_package(name: str, version: str) -> Path:
    """A directory for PYTHONPATH."""

    def make(scratch: Path) -> Path:
        options = "--no-deps", "--no-compile", "--only-binary=:all:", "--target", scratch / "new"
        output(sys.executable, "-m", "pip", "install", *options, f"{name}=={version}")
        return scratch / "new"

    return cached(f"pip-{name}-{version}", make)
