"""Real builds of CRuby: the installed one, Debian's of other suites, and conda-forge's."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from lib import sysroot, unpacked
from lib.build import build
from lib.entry import output_of
from lib.stock import installed

HERE = Path(__file__).parent
DEBIAN = {"bookworm": "3.1", "trixie": "3.3"}
# Prefixes of builds for arm64 with YJIT and a shared libruby, which no package has. They must run
# on the sysroot's libraries. Colons separate them.
ARM64_YJIT = [Path(root) for root in os.environ.get("RUBY_ARM64_YJIT_ROOTS", "").split(":") if root]


@dataclass(frozen=True)
class Ruby:
    command: tuple[str | Path, ...]
    prefix: Path
    arch: str = sysroot.NATIVE

    @property
    def _headers(self) -> Path:
        return next(self.prefix.glob("include/ruby-*"))

    @property
    def version(self) -> str:
        return str(re.findall(r"\d+\.\d+", self._headers.name)[0])

    @property
    def library(self) -> Path:
        return next(self.prefix.glob(f"lib/**/libruby*.so.{self.version}"))

    def extension(self, name: str) -> Path:
        config = next(self.prefix.glob("include/*/*/ruby/config.h")).parents[1]
        flags = "-isystem", str(self._headers), "-isystem", str(config), "-fPIC", "-shared"
        return build(str(HERE / f"{name}.c"), *flags, name=f"{name}.so", arch=self.arch)

    def run(self, *arguments: str | Path) -> str:
        return output_of(*self.command, "--disable-gems", *arguments)


def debian(suite: str, arch: str = sysroot.NATIVE) -> unpacked.Debian:
    return unpacked.debian(suite, f"ruby{DEBIAN[suite]}-dev", arch=arch)


def find(name: str, arch: str = sysroot.NATIVE) -> Ruby:
    """`name` is "system", a suite of Debian, or a version."""
    if name == "system":
        return Ruby(installed("ruby"), Path("/usr"))
    if name in DEBIAN:
        tree = debian(name, arch)
        return Ruby(tree.command(f"ruby{DEBIAN[name]}"), tree.root / "usr", arch)
    prefix = unpacked.conda("ruby", name)
    return Ruby((prefix / "bin/ruby",), prefix)
