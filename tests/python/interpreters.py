"""Real builds of CPython: the distribution's, and conda-forge's, which are kept in the cache."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lib import sysroot, unpacked
from lib.build import WORKLOADS, build
from lib.entry import output_of

HERE = Path(__file__).parent
SHOP = HERE / "programs/shop.py"
SYSTEM = Path("/usr/bin/python3")
NO_CONDA = "conda-forge's packages need micromamba, which is not on the PATH"


class Missing(Exception):
    pass


def conda(name: str, specification: str, with_dependencies: bool = False) -> Path:
    """The package's bin/. Most tests do not reach what it depends on."""
    try:
        return unpacked.conda_prefix(name, specification, with_dependencies) / "bin"
    except FileNotFoundError:
        if shutil.which("micromamba"):
            raise
        raise Missing(NO_CONDA) from None


@dataclass(frozen=True)
class Python:
    program: Path
    headers: str
    minor: int
    launcher: tuple[str | Path, ...] = ()

    def extension(self) -> Path:
        flags = ("-isystem", self.headers, f"-I{WORKLOADS}", "-Wno-unused-parameter")
        return build(str(HERE / "native.c"), *flags, "-fPIC", "-shared", name="native.so")

    def shop(self, *arguments: object) -> tuple[object, ...]:
        path = f"PYTHONPATH={self.extension().parent}"
        return "env", path, *self.launcher, self.program, "-B", SHOP, *arguments


def describe(program: Path) -> Python:
    script = "import sys, sysconfig; print(sysconfig.get_path('include'), sys.version_info[1])"
    headers, minor = output_of(program, "-c", script).split()
    return Python(program, headers, int(minor))


def from_debian_unstable(version: str) -> Python:
    """Its builds have the tail-calling interpreter."""
    packages, headers = [f"python{version}"], [f"libpython{version}-dev"]
    root = sysroot.fetch(sysroot.NATIVE, "sid", packages, headers)
    # Debian's own pyconfig.h would look for this one among the system's headers.
    include = root / f"usr/include/python{version}"
    shutil.copy(next(root.glob(f"usr/include/*/{include.name}/pyconfig.h")), include)
    launcher = "env", f"PYTHONHOME={root}/usr", *sysroot.launcher(root)
    return Python(root / f"usr/bin/python{version}", str(include), int(version[2:]), launcher)


def find(name: str) -> Python:
    """`name` is "system", "libpython" (the same as a library), "3.12", "3.14t" or "3.14-tail"."""
    if name.endswith("-tail"):
        return from_debian_unstable(name.removesuffix("-tail"))
    if name == "system":
        return describe(SYSTEM)
    if name == "libpython":
        system = describe(SYSTEM)
        flags = ("-isystem", system.headers, f"-lpython3.{system.minor}")
        launcher = build(str(HERE / "launcher.c"), *flags, name="embedder")
        return Python(launcher, system.headers, system.minor)
    version = name.removesuffix("t")
    build_string = f"=*_cp{name.replace('.', '')}" if name != version else ""
    return describe(conda(f"python-{name}", f"python={version}{build_string}") / "python3")
