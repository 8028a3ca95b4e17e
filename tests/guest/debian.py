"""A Debian disk with systemd and the container runtimes, built once and kept in the cache."""

import hashlib
import subprocess
from pathlib import Path

from guest import kernels

SUITE = "bookworm"
PACKAGES = """
    apparmor containerd crun dbus dbus-user-session docker.io libpam-systemd podman runc
    systemd-sysv uidmap
""".split()


def disk() -> Path:
    """An ext4 image, which guests must not write to. Building it takes root."""
    recipe = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:8]
    return kernels.cached(f"debian-{SUITE}-{recipe}.ext4", _install)


def _install(scratch: Path) -> Path:
    root, image = scratch / "root", scratch / "image"
    source = f"deb [signed-by={kernels.KEYRING}] {kernels.mirror()} {SUITE} main"
    options = [
        "--variant=essential",
        f"--include={','.join(PACKAGES)}",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
    ]
    subprocess.run(["mmdebstrap", *options, SUITE, root, source], check=True)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, image, "2G"], check=True)
    return image
