""".NET frames on the oldest kernel."""

import tarfile
from collections.abc import Iterator

import pytest

from dotnet import sdks, shop
from guest import kernels, machine
from guest.capture import profile_of, warnings_of
from lib.build import AGENT


@pytest.fixture
def guest(tmp_path) -> Iterator[machine.Guest]:
    """Its disk is an archive of the runtime and the shop."""
    dotnet, disk = sdks.find("10"), tmp_path / "disk"
    with tarfile.open(disk, "w", dereference=True) as archive:
        archive.add(dotnet.root, "dotnet")
        archive.add(dotnet.program(sdks.HERE / "Shop.cs").parent, "shop")
    # The runtime is listed for the libraries that it needs.
    programs = AGENT, dotnet.framework / "libcoreclr.so"
    kernel = kernels.fetch("5.10")
    with machine.boot(kernel, programs, ["virtio_blk"], disk=disk, cpu="Nehalem,-cx16") as booted:
        yield booted


@pytest.mark.full
def test_known_chains_are_whole(guest):
    script = f"""
        tar -xf /dev/vda -C /tmp
        export {" ".join(sdks.QUIET)} DOTNET_GCHeapHardLimit=8000000 DOTNET_TieredCompilation=0
        spawn shop /tmp/dotnet/dotnet /tmp/shop/Shop.dll >/tmp/said
        await grep -q begun /tmp/said
        shop=$!
        has_run() {{ [ "$(awk '{{ print $14 + $15 }}' /proc/$shop/stat)" -gt "$1" ]; }}

        # An emulated machine reads the files for longer than a capture waits.
        kill -STOP $shop
        agent -o out.folded --stats stats.json --pid $shop -F 49 --lines 2>/tmp/log &
        await grep -q ^Sampling /tmp/log
        await_idle
        kill -CONT $shop
        await has_run $(($(awk '{{ print $14 + $15 }}' /proc/$shop/stat) + 1000))
        kill -STOP $shop
        sleep 2 # for the drain that meets the last files
        await_idle
        kill -INT $!
        wait $!
        cat /tmp/log >&2
    """
    result = guest.run(script, timeout_s=900)
    profile = profile_of(result).where(shop.is_of_dotnet)

    assert not warnings_of(result)
    print(f"{profile.share(shop.is_whole):.2%} of {profile.total} samples are whole")
    assert profile.share(shop.is_possible) == 1, str(profile)
    assert profile.share(shop.is_whole) >= 0.99, str(profile.where(lambda s: not shop.is_whole(s)))
    assert profile.share(lambda stack: "Shop.Cart.First (Shop.cs:" in str(stack)) > 0.2
    assert profile.share(lambda stack: "System." in str(stack)) > 0.05
