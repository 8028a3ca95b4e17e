"""Other builds of a program than the installed one, with all that they need, kept in the cache."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from guest.kernels import CACHE, output
from lib.sysroot import NATIVE, TRIPLES, fetch


def conda_prefix(name: str, specification: str, with_dependencies: bool = True) -> Path:
    """Where one of conda-forge's packages is. `name` is what the cache keeps it under."""
    prefix = CACHE / f"conda-{name}"
    if not (prefix / "done").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        options = "--quiet", "--yes", "--channel", "conda-forge", "--prefix", prefix
        alone = () if with_dependencies else ("--no-deps",)
        output("micromamba", "create", *options, *alone, specification)
        (prefix / "done").touch()
    return prefix


def conda(package: str, version: str) -> Path:
    return conda_prefix(f"{package}-{version}", f"{package}={version}")


@dataclass(frozen=True)
class Debian:
    """Some packages of a suite. Its programs run on its own C library."""

    root: Path
    triple: str

    @property
    def libraries(self) -> Path:
        return self.root / "usr/lib" / self.triple

    @property
    def _directories(self) -> tuple[Path, ...]:
        return self.root / "lib" / self.triple, self.libraries

    @property
    def loader(self) -> Path:
        return next(path for place in self._directories for path in place.glob("ld-linux*"))

    def command(self, program: str) -> tuple[str | Path, ...]:
        search = ":".join(map(str, self._directories))
        return self.loader, "--library-path", search, self.root / "usr/bin" / program

    def needs(self, file: Path) -> set[Path]:
        """What ldd would list."""
        names = re.findall(r"Shared library: \[(\S+)\]", output("readelf", "--dynamic", file))
        places = [place / name for place in self._directories for name in names]
        return {found for path in places if path.exists() for found in (path, *self.needs(path))}


def debian(suite: str, *packages: str, arch: str = NATIVE) -> Debian:
    return Debian(fetch(arch, suite, packages), TRIPLES[arch])
