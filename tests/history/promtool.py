"""Prometheus's own checker. Installing Debian's package would start a server, so it is unpacked."""

from pathlib import Path

from guest.kernels import cached, output, private_apt
from lib.sysroot import NATIVE, SUITE


def fetch() -> Path:
    return cached(f"promtool-{SUITE}-{NATIVE}", _unpack)


def _unpack(state: Path) -> Path:
    output("apt-get", *private_apt(SUITE, NATIVE, state), "download", "prometheus", cwd=state)
    output("dpkg-deb", "-x", next(state.glob("*.deb")), state / "tree")
    return state / "tree/usr/bin/promtool"
