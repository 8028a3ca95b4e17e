"""Java frames on the oldest kernel, and on arm64. -s shows the figures.

The x86-64 guest counts time in instructions. So a sample can fall on any instruction, and a busy
host changes neither the number of samples nor how far the JVM gets. That takes too long on arm64,
where the JVM instead runs long enough to give samples on a busy host.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from guest import kernels, machine
from guest.capture import profile_of
from hotspot import jdks, shop
from lib.build import agent_for

pytestmark = pytest.mark.full

MODULES = ["virtio_blk", "crc32c_generic", "ext4"]
CASES = [("5.10", "amd64", 17), *(("6.12", "arm64", version) for version in (11, 17, 21, 25))]
PACES = {"amd64": "hz=1999 ticks=150", "arm64": "hz=199 ticks=7000"}
TIMEOUT_S = 900
# The JVM is held until the agent has read libjvm.so, which may outlast its wait for tables.
SCRIPT = """
    mkdir -p /tmp/disk; mount -o ro /dev/vda /tmp/disk; mount -t proc proc /tmp/disk/proc
    flags="$flags -XX:-UsePerfData -Xmx64m"
    chroot /tmp/disk $java $flags -cp /classes Shop /libshop.so $mode >said &
    java=$!
    has_begun() { kill -0 $java || exit; grep -q begun said; }
    await has_begun
    kill -STOP $java
    agent -o out.folded --stats stats.json --pid $java --no-inlines -F $hz 2>log &
    await grep -q Sampling log
    ticks() { awk '{ print $14 + $15 }' /proc/$java/stat; }
    await_idle
    goal=$(($(ticks) + ticks))
    kill -CONT $java
    until [ $(ticks) -ge $goal ]; do sleep 0.1; done
    kill -KILL $java; kill -INT $!; wait $!
"""


def make_disk(directory: Path, version: int, arch: str) -> Path:
    root, disk = directory / "root", directory / "disk"
    shutil.copytree(jdks.debian_root(version, arch), root, symlinks=True)
    shutil.copytree(jdks.classes(), root / "classes")
    shutil.copy(jdks.native_library(arch), root)
    (root / "proc").mkdir()
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk, "400M"], check=True)
    shutil.rmtree(root)
    return disk


def profile_shop(tmp_path, series, arch, version, settings):
    kernel, disk = kernels.fetch(series, arch), make_disk(tmp_path, version, arch)
    settings += f" java=/usr/lib/jvm/java-{version}-openjdk-{arch}/bin/java"
    agent, icount = agent_for(arch), arch == "amd64"
    with machine.boot(kernel, [agent], MODULES, cpus=1, disk=disk, icount=icount) as guest:
        result = guest.run(settings + SCRIPT, TIMEOUT_S)
    disk.unlink()
    for name, content in result.files.items():
        (tmp_path / name).write_bytes(content)
    return profile_of(result)


@pytest.mark.parametrize("series, arch, version", CASES)
def test_known_chains_are_whole(tmp_path, series, arch, version):
    everything = profile_shop(tmp_path, series, arch, version, PACES[arch])
    profile = everything.where(shop.is_of_java)

    assert profile.total >= 500, str(profile)
    shop.assert_sound(profile)
    # The collector copies objects in assembly, which has no rules of its own.
    assert everything.stats["incomplete"]["no_rule"] <= 0.01 * everything.total


@pytest.mark.parametrize("version", [17, 25])
def test_native_method_that_returns_an_object_is_not_its_own_caller(tmp_path, version):
    """G1 is not the default on one CPU."""
    settings = "hz=199 ticks=1000 flags=-XX:+UseG1GC mode=results"
    profile = profile_shop(tmp_path, "6.12", "arm64", version, settings).where(shop.is_of_java)

    assert all(profile.within(f"Shop.{name}_[j]").total > 50 for name in ("local", "weak"))
    shop.assert_possible(profile)
    assert profile.share(shop.is_whole) >= 0.99, str(profile)
