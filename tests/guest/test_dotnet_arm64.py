""".NET frames on arm64. -s shows the figures."""

import re
import shutil
import subprocess

import pytest

from dotnet import bundles, sdks, shop
from dotnet.test_dotnet import SHOP, assert_lines, assert_sound
from guest import kernels, machine
from guest.capture import profile_of, warnings_of
from lib.build import agent_for, build

pytestmark = pytest.mark.full
MODULES = ["virtio_blk", "crc32c_generic", "ext4"]
RAZOR = "Microsoft.AspNetCore.Razor.TagHelpers."
LISTING = "JitDisasmSummary=1 JitStdOutFile=compiled"
TAGS_CALLS = {
    ("Tags.Main", "Tags.Render"),
    ("Tags.Render", "TagHelperOutput.GetChildContentAsync"),
    ("Tags.Render", "Tags.CalledBack"),  # the library leaves by a tail call
    ("Tags.Main", "Tags.Search"),
    ("Tags.Search", "ReadOnlyTagHelperAttributeList.ContainsName"),
    ("ReadOnlyTagHelperAttributeList.ContainsName", "ReadOnlyTagHelperAttributeList.get_Item"),
}
# By their cgroups.
RUNS = {
    "tiered8": ("8/Shop", ""),
    "optimised8": ("8/Shop", "TieredCompilation=0"),
    "tiered10": ("10/Shop", ""),
    "optimised10": ("10/Shop", "TieredCompilation=0"),
    "bundled": ("10/Bundled", "TieredCompilation=0"),
}
# The programs are held until the agent has read their files, which may outlast its wait for tables.
SCRIPT = """
    mkdir -p /tmp/disk; mount -o ro /dev/vda /tmp/disk
    export {quiet} DOTNET_GCHeapHardLimit=8000000
    has_begun() {{ kill -0 $! || exit; grep -q begun /tmp/$1; }}
    start() {{
        name=$1; shift
        spawn shops/$name env "$@" >/tmp/$name
        await has_begun $name
        kill -STOP $!
        held="$held $!"
    }}
    {starts}
    agent -o out.folded --stats stats.json --cgroup /sys/fs/cgroup/shops --lines -F 199 2>log &
    await grep -q Sampling log
    await_idle
    ticks() {{ awk '{{ print $14 + $15 }}' /proc/$pid/stat; }}
    for pid in $held; do
        goal=$(($(ticks) + 2000))
        kill -CONT $pid
        until [ $(ticks) -ge $goal ]; do sleep 0.3; done
        kill -STOP $pid
    done
    kill -INT $!; wait $!
    cat log >&2
"""


def install(version, directory):
    runtime, dotnet = bundles.find(version), sdks.find(version)
    shutil.copytree(runtime.root, directory)
    library = build(str(sdks.HERE / "shop.c"), "-fPIC", "-shared", name="libshop.so", arch="arm64")
    shutil.copy(library, directory)
    programs = [dotnet.program(SHOP, "-define:TRIMMED")]
    launchers = {"Bundled": runtime.launcher("Shop", {"Shop.dll": programs[0].read_bytes()})}
    if razor := [*runtime.root.glob("*Core.Razor.dll"), *runtime.root.glob("*.Html.*")]:
        references = *razor, dotnet.framework / "System.Text.Encodings.Web.dll"
        programs += [dotnet.program(sdks.HERE / "Tags.cs", *(f"-r:{file}" for file in references))]
    for program in programs:
        shutil.copy(program, directory)
        shutil.copy(program.with_suffix(".pdb"), directory)
        launchers[program.stem] = runtime.launcher(program.stem, {})
    for name, content in launchers.items():
        (directory / name).write_bytes(content)
        (directory / name).chmod(0o755)


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dotnet")
    root, disk = directory / "root", directory / "disk"
    for version in bundles.TOOLS:
        install(version, root / version)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk, "200M"], check=True)
    shutil.rmtree(root)
    yield disk
    disk.unlink()


def run(disk, runs):
    """The programs share one capture, as its start is most of the cost."""
    starts = (
        " ".join(["start", name, *(f"DOTNET_{s}" for s in settings.split()), f"/tmp/disk/{file}"])
        for name, (file, settings) in runs.items()
    )
    script = SCRIPT.format(quiet=" ".join(sdks.QUIET), starts="\n".join(starts))
    # A runtime is listed for the libraries that it needs.
    programs = agent_for("arm64"), bundles.find("8").host
    kernel = kernels.fetch("6.12", "arm64")
    with machine.boot(kernel, programs, MODULES, disk=disk) as guest:
        result = guest.run(script, timeout_s=1500)
    assert not warnings_of(result)
    return result


@pytest.fixture(scope="module")
def result(disk):
    return run(disk, RUNS)


def profile_in(result, name):
    return profile_of(result).where(lambda s: s.cgroup.endswith(name) and shop.is_of_dotnet(s))


@pytest.mark.parametrize("name", [name for name in RUNS if RUNS[name][0].endswith("Shop")])
def test_known_chains_are_whole_and_have_their_lines(result, name):
    profile = profile_in(result, name)

    assert_sound(profile)
    assert_lines(profile)


def test_precompiled_code_is_whole_and_named(disk):
    result = run(disk, {"tags": ("10/Tags", f"TieredCompilation=0 {LISTING}")})
    profile, seen = profile_in(result, "tags"), set()
    for stack in profile.stacks:
        frames = (frame for frame in stack.user if frame.startswith(("Tags.", RAZOR)))
        names = [name.removeprefix(RAZOR).removesuffix("_[j]").split(" (")[0] for name in frames]
        seen.update(zip(names, names[1:]))

    compiled = re.findall(r"JIT compiled ([^(]+)", result.files["compiled"].decode())
    assert "Tags:Main" in compiled and not [name for name in compiled if name.startswith(RAZOR)]
    print(f"{profile.share(shop.is_whole):.2%} of {profile.total} samples are whole")
    assert profile.share(shop.is_whole) >= 0.99, str(profile)
    assert seen == TAGS_CALLS, str(profile)
    compiled_callees = profile.within("System.String.Equals_[j]")
    assert compiled_callees.share(lambda stack: "AttributeList.get_Item" in str(stack)) == 1


def test_methods_in_a_bundle_have_whole_stacks_and_no_names(result):
    profile = profile_in(result, "bundled")

    assert (
        profile.within("work_in_c").total and profile.share(lambda stack: stack.incomplete) <= 0.01
    ), str(profile)
    assert not profile.where(lambda stack: "Shop." in str(stack)).total, str(profile)
