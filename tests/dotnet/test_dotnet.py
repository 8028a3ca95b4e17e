""".NET frames, with no flag, in real builds of each version."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from dotnet import bundles, sdks, shop
from history.commands import query
from lib.build import ROOT
from lib.entry import output_of
from lib.profile import parse
from lib.wait import wait_until
from python.interpreters import Missing

full = pytest.mark.full
EVERY = [pytest.param("8", marks=full), "10"]
each_version = pytest.mark.parametrize("dotnet", EVERY, indirect=True)
one_version = pytest.mark.parametrize("dotnet", ["10"], indirect=True)

CONTAINER = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c")
SHOP = sdks.HERE / "Shop.cs"
LINE = re.compile(r"Shop\.(\S+) \(Shop\.cs:(\d+)\)_\[j\]")


@pytest.fixture
def dotnet(request):
    try:
        return sdks.find(request.param)
    except Missing as reason:
        pytest.skip(str(reason))


def begin(cgroup, *command):
    process = cgroup.spawn(*command, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"begun\n"
    return process


@pytest.fixture
def profile_dotnet(capture, cgroup):
    """Of the samples in .NET's threads. A capture reads running programs before it begins."""

    def profile_dotnet(*command, options=(), seconds=1.5):
        begin(cgroup, *command)
        running = capture("--cgroup", cgroup.path, *options, frequency=1999)
        profile = running.stop_after(cgroup, seconds)
        assert not running.warnings
        return profile.where(shop.is_of_dotnet)

    return profile_dotnet


def assert_sound(profile, chains=shop.KNOWN_CHAINS):
    impossible = profile.where(lambda stack: not shop.is_possible(stack))
    assert not impossible.total, str(impossible)
    print(f"{profile.share(shop.is_whole):.2%} of {profile.total} samples are whole")
    assert profile.share(shop.is_whole) >= 0.99, str(profile.where(lambda s: not shop.is_whole(s)))
    seen = "\n".join(" ".join(chain) for chain in profile.counts(shop.chain))
    assert not [chain for chain in chains if chain not in seen]


def assert_lines(profile, slack=1):
    """A caller's line must have its callee's name, where the source calls it by name.

    The JIT's own record of optimised code may count a call to the statement next to it.
    """
    source = SHOP.read_text().splitlines()
    verdicts = Counter()
    for stack in profile.stacks:
        frames = [LINE.fullmatch(frame) for frame in stack.user]
        for caller, callee in zip(frames, frames[1:]):
            name = callee and re.search(r"\.(\w+)(<U>)?$", callee[1])
            if caller and name and name[1] not in ("Catcher", "TotalAsync", "Compare"):
                lines = source[int(caller[2]) - 1 - slack : int(caller[2]) + slack]
                verdicts[name[1] in str(lines), caller[0], name[1]] += stack.count
    assert not [verdict for verdict in verdicts if not verdict[0]]
    assert sum(verdicts.values()) >= profile.total


@each_version
def test_known_chains_are_whole_and_have_their_lines(profile_dotnet, dotnet):
    profile = profile_dotnet(*dotnet.shop(), options=["--lines"])

    assert_sound(profile)
    assert_lines(profile)


@full
@each_version
@pytest.mark.parametrize(
    "settings",
    [
        "TC_CallCounting=0",  # the first tier, and precompiled code
        "TieredCompilation=0",  # optimised at once, and precompiled code
        "ReadyToRun=0",
        "JITMinOpts=1",
        "EnableWriteXorExecute=0 EnableDiagnostics=0 gcServer=1",
    ],
)
def test_each_tier(profile_dotnet, dotnet, settings):
    profile = profile_dotnet(*dotnet.shop(settings), options=["--lines"], seconds=2)

    assert_sound(profile)
    assert_lines(profile, slack=0 if settings == "JITMinOpts=1" else 1)


@one_version
def test_precompiled_native_and_kernel_frames_keep_their_places(profile_dotnet, dotnet):
    # The thread is so seldom in the kernel that one second may have no sample of it.
    profile = profile_dotnet(*dotnet.shop("TieredCompilation=0 GCgen0size=4000000"), seconds=4)

    assert_sound(profile, chains=[])
    sorting = profile.within("Shop.Cart.Compare_[j]").where(shop.is_whole)
    assert sorting.total
    for stack in sorting.stacks:
        between = stack.since("Shop.Cart.Sort_[j]")
        assert "System.Collections.Generic.ArraySortHelper<T>.Sort_[j]" in between, str(stack)
    for stack in profile.within("Shop.Native.CalledBack_[j]").where(shop.is_whole).stacks:
        assert stack.since("shop_in_c")[1] == "Shop.Native.CalledBack_[j]", str(stack)
    assert profile.within("Shop.Cart.Second_[j]").where(lambda stack: stack.kernel).total


@one_version
def test_command_is_named_from_its_first_method(capture, dotnet):
    program = dotnet.program(sdks.HERE / "Brief.cs")
    profile = capture("--", dotnet.root / "dotnet", program, frequency=4999).finish()

    named = profile.within("Brief.Main_[j]").total
    nameless = profile.where(lambda stack: stack.user[-1:] == ("[anonymous]",)).total
    assert named >= max(50, 20 * nameless), str(profile)


@full
@each_version
def test_lines_come_from_an_embedded_pdb(profile_dotnet, dotnet):
    program = dotnet.program(SHOP, "-debug:embedded")

    assert not program.with_suffix(".pdb").exists()
    assert_lines(profile_dotnet(*dotnet.command(program), options=["--lines"]))


@full
@one_version
def test_pdb_of_another_build_gives_no_lines(profile_dotnet, dotnet, tmp_path):
    copy = shutil.copytree(dotnet.program(SHOP).parent, tmp_path / "copy")
    shutil.copy(dotnet.program(SHOP, "-optimize-").with_suffix(".pdb"), copy)
    profile = profile_dotnet(*dotnet.command(copy / "Shop.dll"), options=["--lines"])

    assert_sound(profile)
    assert not profile.where(lambda stack: any(map(LINE.fullmatch, stack.user))).total


@pytest.fixture
def running_copy(cgroup, dotnet, tmp_path):
    """An assembly that is running, and the bytes of a build that differs only in one name."""
    copy = shutil.copytree(dotnet.program(SHOP).parent, tmp_path / "copy") / "Shop.dll"
    begin(cgroup, *dotnet.command(copy, settings="TieredCompilation=0"))
    assert b"\0First\0" in copy.read_bytes()
    return copy, copy.read_bytes().replace(b"\0First\0", b"\0Wrong\0")


@one_version
@pytest.mark.parametrize(
    "then", ["nothing", pytest.param("keep times", marks=full), pytest.param("delete", marks=full)]
)
def test_assembly_that_was_written_over_lends_no_names(capture, cgroup, running_copy, then):
    copy, renamed = running_copy
    before = copy.stat()
    with copy.open("r+b") as file:
        file.write(renamed)
    if then == "keep times":
        os.utime(copy, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif then == "delete":
        copy.unlink()
    profile = capture("--cgroup", cgroup.path).stop_after(cgroup, 0.2)

    assert not profile.where(lambda stack: "Wrong" in str(stack)).total, str(profile)
    assert profile.share(lambda stack: "+0x6000" in str(stack)) > 0.8, str(profile)


@full
@each_version
def test_assembly_that_an_entry_point_prepares_keeps_its_names(profile_dotnet, dotnet, tmp_path):
    """The process is older than the change, and the file is too old for that to be its making."""
    copy = shutil.copytree(dotnet.program(SHOP).parent, tmp_path / "copy") / "Shop.dll"
    entry_point = "sh", "-c", 'sleep 1.1 && chmod 640 "$0" && exec "$@"', copy
    command = dotnet.command(copy, settings="TieredCompilation=0")

    assert_sound(profile_dotnet(*entry_point, *command, seconds=0.5), chains=shop.KNOWN_CHAINS[:1])


@full
@one_version
def test_assembly_that_was_replaced_keeps_its_names(capture, cgroup, running_copy):
    copy, renamed = running_copy
    copy.with_suffix(".new").write_bytes(renamed)
    copy.with_suffix(".new").rename(copy)
    profile = capture("--cgroup", cgroup.path).stop_after(cgroup, 0.5).where(shop.is_of_dotnet)

    assert_sound(profile, chains=shop.KNOWN_CHAINS[:1])


@full
@one_version
def test_short_runs_in_containers_are_named_after_they_have_gone(daemon, history, cgroup, dotnet):
    """Each has a PID namespace of its own, and an assembly that no other process can see."""
    hide = 'mount -t tmpfs tmp /mnt && cp "$0"/S* /mnt && ln -s "$0"/lib* /mnt && exec "$@"'
    run = (*CONTAINER, hide, dotnet.program(SHOP).parent, *dotnet.command("/mnt/Shop.dll"))
    first, later = cgroup.child("first"), cgroup.child("later")
    begin(first, *run)
    running = daemon("--cgroup", cgroup.path, "--interval", "500ms", "--max-memory", "1G")
    running.wait_for_intervals(1)
    wait_until(lambda: b"Shop.Cart.First" in query(history)[0], "the first process to be named")
    first.kill()
    for _ in range(2):
        begin(later, *run)
        later.wait_for_cpu(0.2)
        later.kill()
    running.stop()
    profile = parse(query(history)[0]).where(lambda stack: stack.cgroup == later.name)

    running_shop = profile.where(lambda stack: {"Cart.First", "Cart.Second"} & {*shop.chain(stack)})
    assert running_shop.total >= 300
    assert profile.where(shop.is_of_dotnet).share(shop.is_whole) >= 0.98, str(
        profile.where(shop.is_of_dotnet).where(lambda stack: not shop.is_whole(stack))
    )
    assert_sound(running_shop, chains=shop.KNOWN_CHAINS[:1])


@full
@each_version
def test_freed_code_lends_no_names(capture, cgroup, dotnet, tmp_path):
    seconds = 5
    begin(cgroup, *dotnet.command(dotnet.program(sdks.HERE / "Churn.cs"), tmp_path))
    running = capture("--cgroup", cgroup.path)
    for _ in range(seconds):
        cgroup.wait_for_cpu(1)
    cgroup.kill()
    profile = running.stop().within("Churn.Spin_[j]")

    def call(stack):
        found = re.search(r"Via(\d)_.*(Copy|Made)(\d+)_\[j\];Churn.Spin", str(stack))
        return found and (int(found[1]), found[2], int(found[3]))

    calls = profile.counts(call)
    print(f"{profile.total} samples in {len(calls)} methods")
    assert calls.pop(None, 0) <= 0.02 * profile.total, str(profile.where(lambda s: not call(s)))
    assert {kind for _, kind, _ in calls} == {"Copy", "Made"} and len(calls) >= 10 * seconds
    assert not [(via, number) for via, _, number in calls if via != number % 3]


@full
@each_version
def test_the_compiler_is_whole_and_named(capture, cgroup, dotnet, tmp_path):
    loop = "sh", "-c", 'while "$@"; do echo begun; done', "sh"
    begin(cgroup, *loop, *dotnet.compiler(SHOP, f"-out:{tmp_path}/Shop.dll"))
    running = capture("--cgroup", cgroup.path, frequency=499)
    profile = running.stop_after(cgroup, 5).where(lambda stack: not stack.kernel_only)

    print(f"{profile.share(shop.is_whole):.2%} of {profile.total} samples are whole")
    assert profile.share(shop.is_whole) >= 0.98, str(profile.where(lambda s: not shop.is_whole(s)))
    assert profile.share(lambda stack: "Microsoft.CodeAnalysis.CSharp." in str(stack)) > 0.3


@full
@each_version
def test_assembly_that_was_loaded_from_bytes_is_named(profile_dotnet, dotnet):
    loader, program = dotnet.program(sdks.HERE / "FromBytes.cs"), dotnet.program(SHOP)

    assert_sound(profile_dotnet(*dotnet.command(loader, program)))


def sdk_host(dotnet, name):
    hosts = dotnet.sdk.parents[1].glob(f"packs/*.Host.*/*/runtimes/*/native/{name}")
    return bundles.aimed(next(hosts), bundles.UNAIMED, "Shop")


def install(dotnet, program, directory):
    """Returns the command. The libraries that conda's runtime needs stay where they are."""
    shutil.copytree(dotnet.program(SHOP).parent, directory, dirs_exist_ok=True)
    (directory / "Shop").write_bytes(program)
    (directory / "Shop").chmod(0o755)
    variables = *sdks.QUIET, f"TMPDIR={directory}", f"LD_LIBRARY_PATH={dotnet.root.parent}"
    return "env", *variables, directory / "Shop"


@full
@each_version
def test_self_contained_program_is_named(profile_dotnet, dotnet, tmp_path):
    command = install(dotnet, sdk_host(dotnet, "apphost"), tmp_path)
    shutil.copytree(dotnet.framework, tmp_path, dirs_exist_ok=True)
    shutil.copy(next(dotnet.root.glob("host/fxr/*/libhostfxr.so")), tmp_path)
    (tmp_path / "Shop.runtimeconfig.json").write_bytes(bundles.own_settings(dotnet.framework.name))

    assert_sound(profile_dotnet(*command))


@full
@one_version
def test_single_file_program_has_no_names_and_is_told_why(capture, cgroup, dotnet, tmp_path):
    files = *dotnet.framework.glob("*.dll"), dotnet.program(SHOP)
    assemblies = {file.name: file.read_bytes() for file in files}
    host = sdk_host(dotnet, "singlefilehost")
    program = bundles.bundle(host, "Shop", dotnet.framework.name, assemblies)
    begin(cgroup, *install(dotnet, program, tmp_path))
    running = capture("--cgroup", cgroup.path)
    profile = running.stop_after(cgroup, 1)

    assert profile.within("work_in_c").total
    assert not profile.where(lambda stack: "Shop." in str(stack)).total
    assert "publish it without PublishSingleFile" in running.stderr


@full
@one_version
def test_waiting_threads_have_their_methods(capture, cgroup, dotnet):
    begin(cgroup, *dotnet.shop(), "wait")
    profile = capture("--cgroup", cgroup.path, "--wall", frequency=99).stop_after(cgroup, 1)

    asleep = profile.where(lambda stack: stack.state == "lock").within("Shop.Cart.Main_[j]")
    assert asleep.share(lambda s: shop.is_whole(s) and "System.Threading." in str(s)) >= 0.99
    assert asleep.total > 20


@full
@one_version
def test_perf_sampler_names_precompiled_code(capture, cgroup, dotnet):
    begin(cgroup, *dotnet.shop("TieredCompilation=0"))
    running = capture("--cgroup", cgroup.path, "--sampler", "perf")
    profile = running.stop_after(cgroup, 1)

    assert profile.within("System.Collections.Generic.ArraySortHelper<T>.Sort_[j]").total
    assert "DOTNET_PerfMapEnabled=1" in running.stderr


@one_version
def test_unknown_version_keeps_native_frames_with_one_warning(capture, cgroup, dotnet, tmp_path):
    library = dotnet.framework / "libcoreclr.so"
    changed = library.read_bytes().replace(b"@(#)Version 10.", b"@(#)Version 99.")
    (tmp_path / library.name).write_bytes(changed)
    script = f'mount --bind {tmp_path / library.name} {library} && exec "$0" "$@"'
    begin(cgroup, *CONTAINER, script, *dotnet.shop())
    running = capture("--cgroup", cgroup.path)
    profile = running.stop_after(cgroup, 0.3)

    assert len(running.warnings) == 1 and "a version of .NET" in running.warnings[0]
    assert profile.within("work_in_c").total
    assert not profile.where(lambda stack: "Shop." in str(stack)).total


@one_version
@pytest.mark.parametrize("arch", ["amd64", pytest.param("arm64", marks=full)])
def test_offsets_are_those_that_the_runtime_describes(dotnet, arch, tmp_path):
    """.NET 8 has no description. Its row is checked by the captures above."""
    file = bundles.find("10").host if arch == "arm64" else dotnet.framework / "libcoreclr.so"
    library = file.read_bytes()
    description = json.loads(re.search(rb'\{"version":0,"baseline":[^\0]*', library)[0])
    sources = f"-I{ROOT}/include", f"-I{ROOT}/user", f"{ROOT}/user/runtime/dotnet_versions.c"
    printer = tmp_path / "layout"
    subprocess.run(["gcc", sdks.HERE / "layout.c", *sources, "-o", printer], check=True)
    ours = dict(line.split() for line in output_of(printer, dotnet.version, arch).splitlines())

    def described(name):
        kind, _, field = name.partition(".")
        return (
            description["types"][kind][field] if field else int(description["globals"][kind][0], 0)
        )

    assert len(ours) > 20
    assert ours == {name: str(sum(map(described, name.split("+")))) for name in ours}
