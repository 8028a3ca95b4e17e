"""Stacks are whole and rightly named with each kernel's mapping tree, files and registers."""

import pytest

from guest.capture import profile_of
from lib.expect import assert_chains, assert_honest, assert_spinner, assert_whole
from lib.stock import installed

ENTRIES = ("entry_", "asm_", "page_fault")  # the last before Linux 5.8


def test_dynamically_linked_xz_is_whole(guest):
    script = """
        spawn xz sh -c 'exec /usr/bin/xz --threads=1 </dev/urandom >/dev/null'
        record --pid $! -F 499 -d 2
    """
    profile = profile_of(guest.run(script))

    assert profile.whole_share(*installed("xz")) >= 0.995, str(profile)
    assert profile.share(lambda stack: "lzma_code" in stack.frames) > 0.5, str(profile)


def test_first_build_of_the_programs_that_is_tried_loads(guest):
    """One with direct reads that is refused gives way to the other in silence."""
    result = guest.run("export STACKFOLD_BPF_LOG=1; record -d 0.2 -- spinner")
    assert profile_of(result).total and "libbpf" not in result.stderr, result.stderr


def test_full_build_loads_and_walks(guest):
    result = guest.run("export STACKFOLD_BPF_FULL=1; record -F 499 -d 1 -- spinner")
    assert "warning" not in result.stderr, result.stderr
    assert profile_of(result).within("spin").where(lambda stack: not stack.incomplete).total


def test_recursion_400_deep_is_whole(guest):
    # A low rate, for the time budget of a sample is a part of the period.
    profile = profile_of(guest.run("spawn deep recursion 400; record --pid $! -F 9 -d 2"))
    whole = profile.where(lambda stack: not stack.incomplete)

    assert_honest(profile)
    assert_chains(whole, ("main", *["descend"] * 400, "spin"))
    assert profile.total - whole.total == profile.stats["incomplete"].get("time_budget", 0)


@pytest.mark.parametrize(
    "mode, kernel_function", [("system_call", "vfs_read"), ("page_fault", "handle_mm_fault")]
)
def test_kernel_frames_lie_on_the_whole_user_stack(guest, mode, kernel_function):
    profile = profile_of(guest.run(f"spawn calls calls {mode}; record --pid $! -F 499 -d 1"))
    in_kernel = profile.within(f"{kernel_function}_[k]")

    assert_whole(profile)
    assert in_kernel.total > 0.05 * profile.total, str(profile)
    assert {stack.since("main")[:2] for stack in in_kernel.stacks} == {("main", mode)}
    assert in_kernel.share(lambda s: s.kernel[0].startswith(ENTRIES)) > 0.9


def test_program_that_ends_before_the_agent_hears_of_it_is_whole(guest):
    script = """
        mkdir /sys/fs/cgroup/new
        agent -o out.folded --stats stats.json --cgroup /sys/fs/cgroup/new -F 49 \\
            --limit ring=1M 2>log &
        await grep -q Sampling log
        kill -STOP $!
        sh -c 'echo 0 >/sys/fs/cgroup/new/cgroup.procs; exec timeout 1 calls aligned_frame' || true
        kill -CONT $!
        kill -INT $!
        wait $!
    """
    profile = profile_of(guest.run(script)).within("spin")

    assert_honest(profile)
    assert_chains(profile.within("main"), ("main", "aligned_frame", "spin"))
    assert profile.whole_share() > 0.8, str(profile)


def test_program_on_overlayfs_is_not_taken_for_the_hosts(guest):
    script = """
        mkdir /tmp/layers
        mount -t tmpfs layers /tmp/layers
        (
            cd /tmp/layers
            mkdir -p lower/usr/bin upper work root
            cp /usr/bin/spinner lower/usr/bin/recursion
        )
        spawn container unshare -m sh -ec '
            cd /tmp/layers
            mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root
            exec chroot root /usr/bin/recursion'
        record --pid $! -F 499 -d 1
    """
    assert_spinner(profile_of(guest.run(script)))


def test_process_with_60000_mappings_is_whole(guest):
    script = """
        spawn many mappings 60000 >log
        await grep -q mapped log
        wc -l </proc/$!/maps
        record_when_ready many 2 --pid $! -F 99
    """
    result = guest.run(script)
    profile = profile_of(result)

    assert int(result.stdout) > 60000
    assert_whole(profile)
    assert_chains(profile, ("main", "spin"))
