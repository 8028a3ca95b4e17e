"""PHP's frames on the oldest kernel, and on arm64."""

import shutil
import subprocess
from pathlib import Path

import pytest

from guest import kernels, machine
from guest.capture import profile_of
from lib import sysroot
from lib.build import agent_for
from php import builds, shop

pytestmark = pytest.mark.full
MODULES = ["virtio_blk", "crc32c_generic", "ext4"]
# A guest is too slow to come to the JIT's usual thresholds.
EAGER_JIT = [f"-dopcache.jit_hot_{what}=1" for what in ("loop", "func", "return", "side_exit")]
# An emulated agent takes long over PHP's files, so PHP is held until the agent has come to rest.
SCRIPT = """
    mkdir -p /tmp/disk; mount -o ro /dev/vda /tmp/disk
    /tmp/disk/ld-linux* --library-path /tmp/disk /tmp/disk/php {arguments} >said &
    php=$!
    ticks() {{ awk '{{ print $14 + $15 }}' /proc/$php/stat; }}
    work() {{ goal=$(($(ticks) + $1)); until [ $(ticks) -ge $goal ]; do sleep 0.3; done; }}
    await grep -q begun said
    work 100
    kill -STOP $php
    agent -o out.folded --stats stats.json --pid $php --no-inlines -F 199 2>log &
    await grep -q Sampling log
    await_idle
    kill -CONT $php
    work 600
    kill -KILL $php; kill -INT $!; wait $!
"""


def make_disk(directory, php):
    """All that the shop needs, in one directory."""
    root, disk = directory / "root", directory / "disk"
    root.mkdir()
    libraries = sysroot.libraries(php.program, php.arch, php.root)
    for file in (php.opcache, php.extension(), builds.SHOP, *filter(Path.exists, libraries)):
        shutil.copyfile(file, root / file.name)
        (root / file.name).chmod(0o755)
    shutil.copy(php.program, root / "php")
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk, "100M"], check=True)
    shutil.rmtree(root)
    return disk


@pytest.mark.parametrize(
    "series, arch, version",
    [("5.10", "amd64", "8.2"), ("6.12", "arm64", "8.2"), ("6.12", "arm64", "8.4")],
)
def test_known_chains_are_whole(tmp_path, series, arch, version):
    php = builds.from_debian(version, arch)
    disk = make_disk(tmp_path, php)
    files = "-dextension=/tmp/disk/native.so", "-dzend_extension=/tmp/disk/opcache.so"
    runs = [
        ("tracing", "serve", shop.SERVING, shop.BRIEF),
        ("plain", "fibers 40000", shop.IN_FIBERS, ()),
    ]
    with machine.boot(kernels.fetch(series, arch), [agent_for(arch)], MODULES, disk=disk) as guest:
        for tier, mode, chains, brief in runs:
            options = (option for option in php.options(tier) if "extension=" not in option)
            arguments = " ".join([*options, *EAGER_JIT, *files, "/tmp/disk/shop.php", mode])
            result = guest.run(SCRIPT.format(arguments=arguments), timeout_s=600)
            profile = profile_of(result).where(lambda stack: stack.user)
            # An emulated CPU is slow enough for a walk to run out of time.
            excused = min(profile.stats["incomplete"]["time_budget"], 0.05 * profile.total)
            # It also gives too few samples for every chain to be seen.
            shop.assert_chains(profile, chains[:1], [*chains, *brief], excused)
    disk.unlink()
