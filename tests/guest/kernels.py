"""Debian's kernels, fetched with a private apt state and kept in the user's cache."""

import fcntl
import lzma
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

# Each series of Linux, oldest first, and the suite of Debian that has it.
SUITES = {
    "5.10": "bullseye",
    "6.1": "bookworm",
    "6.12": "bookworm-backports",
    "newest": "trixie-backports",
}
# An image that every x86-64 guest boots in place of those: see docs/development.md.
CHOSEN_IMAGE = os.environ.get("GUEST_KERNEL")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stackfold"


class FetchError(Exception):
    pass


@dataclass(frozen=True)
class Kernel:
    """The unpacked packages of one kernel."""

    tree: Path
    arch: str = "amd64"

    @property
    def image(self) -> Path:
        return next(chain(self.tree.glob("boot/vmlinuz-*"), self.tree.rglob("vmlinuz")))

    def modules(self, names: Iterable[str]) -> dict[str, bytes]:
        """The named modules and what they need, in loading order, less those built in."""
        files = {_module_name(path.name): path for path in self.tree.rglob("*.ko*")}
        listing = next(self.tree.rglob("modules.builtin")).read_text()
        built_in = {_module_name(line) for line in listing.split()}
        images: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name in built_in or name in images:
                return
            if name not in files:
                raise FetchError(f"{self.image.name} has no module {name}")
            image = files[name].read_bytes()
            if files[name].suffix == ".xz":
                image = lzma.decompress(image)
            for needed in re.findall(rb"\0depends=([^\0]+)", image):
                for other in needed.decode().split(","):
                    add(_module_name(other))
            images[name] = image

        for name in names:
            add(_module_name(name))
        return images


class BareKernel(Kernel):
    """Just an image, so what a guest needs must be built in."""

    @property
    def image(self) -> Path:
        if not self.tree.is_file():
            raise FetchError(f"GUEST_KERNEL names {self.tree}, which is no kernel image")
        return self.tree

    def modules(self, names: Iterable[str]) -> dict[str, bytes]:
        return {}


def cached(name: str, make: Callable[[Path], Path]) -> Path:
    """That entry of the cache. If it is missing, `make` builds it in a scratch directory."""
    entry = CACHE / name
    if entry.exists():
        return entry
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            print(f"Fetching {entry}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                make(Path(scratch)).rename(entry)
    return entry


def fetch(series: str, arch: str = "amd64", flavour: str | None = None) -> Kernel:
    """A kernel of a series in SUITES: Debian's cloud flavour, or another such as "arm64-16k".

    To get a newer one, remove its directory from the cache.
    """
    if CHOSEN_IMAGE and arch == "amd64":
        return BareKernel(Path(CHOSEN_IMAGE))

    def unpack(scratch: Path) -> Path:
        for package in _download(series, arch, flavour or f"cloud-{arch}", scratch):
            output("dpkg-deb", "-x", package, scratch / "tree")
        return scratch / "tree"

    return Kernel(cached(f"linux-{series}-{flavour or arch}", unpack), arch)


def newest_stable(packages: Iterable[str], flavour: str) -> str:
    """Picks among the names of packages. A release candidate has "-rc" after its number."""
    pattern = re.compile(rf"linux-image-([\d.]+)\+deb\d+(?:\+\d+)?-{re.escape(flavour)}")
    stable = [match for name in packages if (match := pattern.fullmatch(name))]
    if not stable:
        raise FetchError(f"Debian's {SUITES['newest']} has no stable kernel for {flavour}")
    return max(stable, key=lambda match: [int(part) for part in match[1].split(".")])[0]


def _download(series: str, arch: str, flavour: str, state: Path) -> list[Path]:
    suite = SUITES[series]
    private = private_apt(suite, arch, state)

    def needs(package: str, pattern: str) -> list[str]:
        return re.findall(
            rf"Depends: ({pattern})", output("apt-cache", *private, "depends", package)
        )

    if series == "newest":
        names = output("apt-cache", *private, "pkgnames", "linux-image-").split()
        image = newest_stable(names, flavour)
        # From Linux 6.19, the kernel and its modules are in packages of their own.
        packages = [image, *needs(image, r"linux-(?:base|binary|modules)-\d\S+")]
    else:
        packages = needs(f"linux-image-{flavour}", rf"linux-image-{re.escape(series)}\.\S+")
    if not packages:
        raise FetchError(f"Debian's {suite} has no Linux {series} for {flavour}")
    output("apt-get", *private, "download", *packages, cwd=state)
    return sorted(state.glob("*.deb"))


def private_apt(suite: str, arch: str, state: Path) -> list[str]:
    """Options with which apt sees only that suite, and keeps its files in `state`."""
    if not KEYRING.exists():
        raise FetchError(f"{KEYRING} is missing: install debian-archive-keyring")
    (state / "lists/partial").mkdir(parents=True)
    (state / "sources.list").write_text(
        f"deb [arch={arch} target=Packages signed-by={KEYRING}] {mirror()} {suite} main\n"
    )
    settings = {
        "APT::Architecture": arch,
        "APT::Architectures": arch,
        "Dir::Cache": state,
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": "/dev/null",
    }
    private = [f"-o{name}={value}" for name, value in settings.items()]

    output("apt-get", *private, "update", "--error-on=any")
    return private


def mirror() -> str:
    if chosen := os.environ.get("DEBIAN_MIRROR"):
        return chosen
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not mirrors:
        raise FetchError(
            "the guests run Debian's kernels, and apt knows no Debian mirror here: "
            "set DEBIAN_MIRROR to the URL of one (the directory that holds dists/ and pool/)"
        )
    return mirrors.split()[0]


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


def output(*argv: str | Path, cwd: Path | None = None) -> str:
    env = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        raise FetchError(f"{argv[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout
