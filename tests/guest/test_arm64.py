"""Captures on arm64: the tests that x86-64 has, and those of what arm64 does otherwise."""

import functools
import subprocess
from pathlib import Path

import pytest

from e2e.test_go import CGO_MODES, PURE_MODES, faults
from guest import kernels, machine
from guest.capture import profile_of
from guest.test_settings import (  # noqa: F401
    test_frequency_is_limited_by_the_kernels_rate,
    test_hidden_kernel_symbols_give_one_frame_and_one_warning,
    test_offline_cpu_does_not_stop_the_start,
)
from guest.test_stacks import (  # noqa: F401
    test_process_with_60000_mappings_is_whole,
    test_program_on_overlayfs_is_not_taken_for_the_hosts,
    test_program_that_ends_before_the_agent_hears_of_it_is_whole,
    test_recursion_400_deep_is_whole,
)
from guest.test_targets import (  # noqa: F401
    test_cgroup_shows_its_chains_in_their_split_and_no_neighbour,
    test_command_is_followed_through_forks_and_gives_its_status,
    test_pid_follows_earlier_and_later_descendants,
)
from guest.test_whole_host import (  # noqa: F401
    test_cgroups_are_told_apart,
    test_kernel_thread_has_kernel_frames_only,
    test_softirq_work_on_an_idle_cpu_is_kept,
    test_true_idle_is_left_out,
)
from lib import go, sysroot
from lib.build import OUTPUT, agent_for, build
from lib.expect import assert_chains, assert_honest, assert_spinner, assert_whole

HERE = Path(__file__).parent
cross = functools.partial(build, arch="arm64")
SIGNED = "-mbranch-protection=standard"
# Series, flavour and CPU
MACHINES = {
    "6.12": ("6.12", None, machine.PAUTH_CPU),
    "6.12-16k": ("6.12", "arm64-16k", machine.PAUTH_CPU),
    "6.1": ("6.1", None, "cortex-a72"),
}
# By default this one runs on both series, and the next few on 6.12.
SMOKE = "test_dynamically_linked_xz_is_whole"
QUICK = {
    "test_cgroup_shows_its_chains_in_their_split_and_no_neighbour",
    "test_kernel_frames_lie_on_the_whole_user_stack",
    "test_perf_sampler_is_whole",
    "test_program_that_ends_before_the_agent_hears_of_it_is_whole",
    "test_signed_return_addresses_and_segments_of_64_kb",
}


def pytest_generate_tests(metafunc):
    test = metafunc.function.__name__

    def marks(name):
        is_usual = name in ("6.1", "6.12") if test == SMOKE else name == "6.12" and test in QUICK
        return () if is_usual else pytest.mark.full

    choices = [pytest.param(name, marks=marks(name)) for name in MACHINES]
    metafunc.parametrize("booted", choices, indirect=True, scope="module")


def stock(name):
    return sysroot.fetch("arm64") / "usr/bin" / name


def musl_program():
    """Static, and like all of musl without call frame information."""
    root = sysroot.fetch("arm64")
    lib, include = (root / f"usr/{part}/aarch64-linux-musl" for part in ("lib", "include"))
    (libgcc,) = root.glob("usr/lib/gcc/*/*/libgcc.a")
    flags = ["-static", "-nostdinc", "-nostdlib", "-isystem", include, "-fno-unwind-tables"]
    flags += ["-fno-asynchronous-unwind-tables", lib / "crt1.o", lib / "libc.a", libgcc]
    return cross("contexts.c", *map(str, flags), name="musl")


def arm64_code():
    return cross(str(HERE / "arm64_code.c"), "-fno-omit-frame-pointer", SIGNED)


def arm32_program():
    product = OUTPUT / "arm32_loop"
    flags = ["--target=armv7-linux-gnueabihf", "-fuse-ld=lld", "-static", "-nostdlib"]
    subprocess.run(["clang", *flags, HERE / "arm32_loop.S", "-o", product], check=True)
    return product


@pytest.fixture(scope="module")
def booted(request):
    series, flavour, cpu = MACHINES[request.param]
    programs = [
        agent_for("arm64"),
        cross("spinner.c", "-static"),
        cross("spinner.c", "-mbranch-protection=pac-ret+leaf+b-key", name="signed"),
        cross("spinner.c", "-Wl,-z,max-page-size=65536,-z,separate-loadable-segments", name="wide"),
        cross("calls.c", SIGNED, "-Wl,-z,lazy"),
        cross("boundary.c", SIGNED),
        cross("before_main.c"),
        cross("recursion.c"),
        cross(str(HERE / "mappings.c")),
        arm64_code(),
        musl_program(),
        arm32_program(),
        go.build("modes", max(go.installed()), "cgo", "arm64"),
        stock("xz"),
        stock("sqlite3"),
    ]
    kernel = kernels.fetch(series, "arm64", flavour)
    with machine.boot(kernel, programs, ["overlay", "pktgen"], cpus=3, cpu=cpu) as guest:
        yield guest


def profiles(guest, *commands, seconds=1):
    """Runs them side by side, each in a cgroup of its own."""
    script = "".join(f"spawn side/{i} {command}\n" for i, command in enumerate(commands))
    script += f"record_when_ready side {seconds} --cgroup /sys/fs/cgroup/side -F 499"
    profile = profile_of(guest.run(script))
    return [profile.where(lambda s: s.cgroup == f"/side/{i}") for i in range(len(commands))]


def test_dynamically_linked_xz_is_whole(guest):
    (profile,) = profiles(guest, "sh -c 'exec /usr/bin/xz -T1 </dev/urandom >/dev/null'", seconds=2)

    assert profile.whole_share(stock("xz")) >= 0.995, str(profile)
    assert profile.share(lambda stack: "lzma_code" in stack.frames) > 0.5, str(profile)


def test_perf_sampler_is_whole(guest):
    script = """
        spawn side/signed signed
        spawn side/xz sh -c 'exec /usr/bin/xz -T1 </dev/urandom >/dev/null'
        record --sampler perf --cgroup /sys/fs/cgroup/side -F 199 -d 1.5
    """
    profile = profile_of(guest.run(script))

    assert profile.stats["sampler"] == "perf"
    assert_spinner(profile.where(lambda stack: stack.process == "signed"))
    xz = profile.where(lambda stack: stack.process == "xz")
    assert xz.whole_share(stock("xz")) >= 0.98, str(xz)


def test_sqlite_is_whole(guest):
    query = (
        "with recursive n(i) as (select 1 union all select i + 1 from n) select max(hex(i)) from n"
    )
    (profile,) = profiles(guest, f"sqlite3 :memory: '{query}'", seconds=2)

    assert profile.whole_share(stock("sqlite3")) >= 0.995, str(profile)
    assert profile.share(lambda stack: "sqlite3_step" in stack.frames) > 0.9, str(profile)


def test_signed_return_addresses_and_segments_of_64_kb(guest):
    for profile in profiles(guest, "signed", "wide"):
        assert_spinner(profile)


def test_kernel_frames_lie_on_the_whole_user_stack(guest):
    modes = {"system_call": "vfs_read_[k]", "page_fault": "handle_mm_fault_[k]"}
    found = profiles(guest, *(f"calls {mode}" for mode in modes), seconds=2)
    for mode, profile in zip(modes, found):
        in_kernel = profile.within(modes[mode])

        assert_whole(profile)
        assert in_kernel.total >= 3, str(profile)  # the emulator spends its time flushing TLBs
        assert {stack.since("main")[:2] for stack in in_kernel.stacks} == {("main", mode)}
        assert in_kernel.share(lambda stack: stack.kernel[0].startswith("el0t_")) > 0.9


def test_unusual_frames_are_whole(guest):
    modes = ["variable_frame", "aligned_frame", "variable_aligned_frame", "huge_frame"]
    for mode, profile in zip(modes, profiles(guest, *(f"calls {mode}" for mode in modes))):
        assert_whole(profile)
        assert_chains(profile, ("main", mode, "spin"))


def test_vdso_and_stubs_are_named_and_whole(guest):
    vdso, stubs = profiles(guest, "calls vdso_clock", "calls library_call", seconds=2)

    assert_whole(vdso)
    chains = {stack.since("main") for stack in vdso.within("__kernel_clock_gettime").stacks}
    assert chains == {("main", "vdso_clock", "clock_gettime", "__kernel_clock_gettime")}, str(vdso)
    assert_whole(stubs)
    callees = {stack.since("library_call")[1:] for stack in stubs.stacks}
    assert callees <= {(), ("pthread_testcancel",), ("pthread_testcancel@plt",)}, str(stubs)
    assert ("pthread_testcancel",) in callees, str(stubs)


def test_lazy_binding_is_whole(guest):
    (profile,) = profiles(guest, "env LD_BIND_NOT=1 calls library_call")

    assert_whole(profile)
    assert {stack.since("main")[1:2] for stack in profile.stacks} <= {(), ("library_call",)}
    assert profile.share(lambda stack: "ld-linux" in "".join(stack.user)) > 0.5, str(profile)


def test_perf_sampler_unwinds_signed_return_addresses(guest):
    profile = profile_of(guest.run("spawn perf signed; record --sampler perf --pid $! -F 499 -d 1"))

    assert profile.stats["sampler"] == "perf"
    assert_spinner(profile)


def test_signal_handler_goes_on_into_an_interrupted_leaf(guest):
    for profile in profiles(guest, "boundary same", "boundary below", "boundary above"):
        assert_whole(profile)
        chain = ("main", "last_call", "first_byte", "__kernel_rt_sigreturn", "handler")
        assert_chains(profile, chain)


def test_no_caller_is_skipped_in_a_prologue_or_an_epilogue(guest):
    (profile,) = profiles(guest, "arm64_code short_calls", seconds=2)
    chain = ("main", "short_calls", "middle", "leaf")

    assert_whole(profile)
    assert all(s.since("main") == chain[: len(s.since("main"))] for s in profile.stacks), str(
        profile
    )
    assert profile.where(lambda stack: stack.user[-1] == "middle").total >= 10, str(profile)


def test_new_thread_is_not_given_its_parents_callers(guest):
    (profile,) = profiles(guest, "arm64_code new_threads", seconds=2)
    program = arm64_code()
    broken = profile.where(lambda s: s.user and (s.incomplete or not s.reaches_entry(program)))

    assert not broken.total, str(broken)
    assert profile.where(lambda stack: stack.user[:1] not in ((), ("_start",))).total, str(profile)


def test_loaders_entry_is_a_root(guest):
    (profile,) = profiles(guest, "before_main")

    assert profile.share(lambda stack: stack.user[-1] == "early") == 1, str(profile)
    assert_whole(profile, cross("before_main.c"))


def test_generated_code_is_crossed_to_a_caller_that_has_a_frame_pointer(guest):
    commands = "arm64_code record_on_top", "arm64_code record_at_bottom"
    on_top, at_bottom = (profile.within("spin") for profile in profiles(guest, *commands))

    for mode, profile in ("record_on_top", on_top), ("record_at_bottom", at_bottom):
        assert_whole(profile)
        assert {stack.since("main")[:3] for stack in profile.stacks} == {("main", mode, "generate")}


def test_musl_is_whole_without_any_rules(guest):
    modes = "thread", "signal", "system_call", "vdso_clock"
    thread, signal, *others = profiles(guest, *(f"musl {mode}" for mode in modes), seconds=2)

    # The main thread wakes at the thaw.
    assert_whole(thread.where(lambda stack: stack.since("work") or not stack.since("main")))
    assert not thread.where(lambda stack: stack.incomplete).total, str(thread)
    assert_chains(thread, ("work", "spin"))
    for profile in (signal, *others):
        assert not profile.where(lambda s: s.incomplete or not s.since("main")).total, str(profile)
    assert {stack.since("main")[1] for stack in signal.stacks} == {"interrupted"}, str(signal)
    assert {stack.user[-2:] for stack in signal.stacks} == {("handler", "spin")}, str(signal)


def test_32_bit_process_is_marked(guest):
    (profile,) = profiles(guest, "arm32_loop")

    assert_honest(profile)
    assert profile.share(lambda stack: stack.incomplete and len(stack.user) == 1) == 1


@pytest.mark.parametrize("modes", [PURE_MODES, CGO_MODES], ids=["pure", "cgo"])
def test_go_is_named_and_whole(guest, modes):
    program = go.build("modes", max(go.installed()), "cgo", "arm64")
    found = profiles(guest, *(f"modes {mode}" for mode in modes), seconds=4)
    problems = [
        f"{mode}: {fault}"
        for mode, profile in zip(modes, found)
        for fault in faults(profile, program, "cgo", modes[mode])
    ]

    assert not problems, "\n\n".join(problems)
