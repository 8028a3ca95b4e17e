"""Real builds of PHP, from Debian and conda-forge. They are unpacked, so no service starts."""

import os
from dataclasses import dataclass
from pathlib import Path

from lib import sysroot
from lib.build import WORKLOADS, build
from python.interpreters import conda

HERE = Path(__file__).parent
SHOP = HERE / "programs/shop.php"
DEBIAN_SUITES = {"7.4": "bullseye", "8.2": "bookworm", "8.4": "trixie"}
# Prefixes of thread-safe builds with opcache and a shared libphp, which no package has. Colons
# separate them.
THREAD_SAFE = [prefix for prefix in os.environ.get("PHP_ZTS_ROOTS", "").split(":") if prefix]
# What opcache.jit is set to. "plain" is without opcache.
TIERS = {"plain": None, "opcache": "off", "tracing": "tracing", "function": "function"}


@dataclass(frozen=True)
class Php:
    version: str
    root: Path
    program: Path
    headers: Path
    opcache: Path | None  # None where it is built in
    launcher: tuple[str | Path, ...] = ()
    arch: str = sysroot.NATIVE

    @property
    def include_flags(self) -> tuple[str, ...]:
        return tuple(f"-isystem{self.headers / part}" for part in ("", "main", "Zend", "TSRM"))

    def extension(self) -> Path:
        flags = (*self.include_flags, f"-I{WORKLOADS}", "-Wno-unused-parameter", "-fPIC", "-shared")
        return build(str(HERE / "native.c"), *flags, name="native.so", arch=self.arch)

    def settings(self, tier: str) -> dict[str, object]:
        settings: dict[str, object] = {"extension": self.extension(), "max_execution_time": 0}
        if TIERS[tier] and self.opcache:
            settings["zend_extension"] = self.opcache
        return settings | {
            "opcache.enable": int(bool(TIERS[tier])),
            "opcache.enable_cli": 1,
            "opcache.file_update_protection": 0,
            "opcache.jit": TIERS[tier] or "off",
            "opcache.jit_buffer_size": "16M",
        }

    def options(self, tier: str) -> tuple[str, ...]:
        return "-n", *(f"-d{name}={value}" for name, value in self.settings(tier).items())

    def command(self, tier: str, *arguments: object) -> tuple[str | Path, ...]:
        return *self.launcher, self.program, *self.options(tier), *map(str, arguments)


def from_debian(version: str, arch: str = sysroot.NATIVE, more: tuple[str, ...] = ()) -> Php:
    packages = [f"php{version}-cli", f"php{version}-fpm", f"libapache2-mod-php{version}", *more]
    root = sysroot.fetch(arch, DEBIAN_SUITES[version], packages, [f"php{version}-dev"])
    return Php(
        version,
        root,
        root / f"usr/bin/php{version}",
        next(root.glob("usr/include/php/*")),
        next(root.glob("usr/lib/php/*/opcache.so")),
        sysroot.launcher(root) if arch == sysroot.NATIVE else (),
        arch,
    )


def find(version: str) -> Php:
    """`version` may also be one of THREAD_SAFE."""
    if version in DEBIAN_SUITES:
        return from_debian(version)
    if version in THREAD_SAFE:
        root = Path(version)
    else:
        root = conda(f"php-{version}", f"php={version}", with_dependencies=True).parent
    opcache = next(root.glob("lib/php/extensions/*/opcache.so"), None)
    return Php(version, root, root / "bin/php", root / "include/php", opcache)
