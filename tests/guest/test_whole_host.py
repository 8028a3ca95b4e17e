"""With no target, a capture holds all the work of the machine, and none of its idle time."""

import pytest

from guest.capture import profile_of
from lib.expect import assert_spinner
from lib.profile import Profile


def idle_task(profile: Profile) -> Profile:
    return profile.where(lambda stack: stack.process.startswith("swapper"))


def assert_no_true_idle(profile: Profile) -> None:
    # The kernel's own unwinder cannot leave a retpoline, so there nothing shows what called it.
    traced = idle_task(profile).where(lambda s: "indirect_thunk" not in s.kernel[0])
    asleep = traced.where(lambda s: not any("softirq" in f for f in s.kernel))
    assert not asleep.total, str(asleep)


@pytest.mark.parametrize("arguments", ["-d 1", "-a -- sleep 1"])
def test_cgroups_are_told_apart(guest, arguments):
    script = f"""
        spawn one spinner
        spawn two/below calls system_call
        record -F 499 {arguments}
    """
    profile = profile_of(guest.run(script))

    below_root = {stack.roots for stack in profile.stacks if stack.cgroup != "/"}
    assert below_root == {("/one", "spinner"), ("/two/below", "calls")}
    assert_spinner(profile.where(lambda stack: stack.process == "spinner"))


def test_kernel_thread_has_kernel_frames_only(guest):
    script = """
        echo add_device lo >/proc/net/pktgen/kpktgend_0
        for setting in 'count 0' 'dst 127.0.0.1'; do echo $setting >/proc/net/pktgen/lo; done
        trap 'echo reset >/proc/net/pktgen/pgctrl' EXIT
        echo start >/proc/net/pktgen/pgctrl &
        record -F 499 -d 1
    """
    result = guest.run(script)
    if 'not an ethernet device: "lo"' in guest.console():
        pytest.skip("this kernel's pktgen cannot use the loopback device")
    thread = profile_of(result).where(lambda stack: stack.process == "kpktgend_0")

    assert thread.share(lambda stack: stack.kernel_only) == 1, str(thread)
    in_module = ("kthread_[k]", "pktgen_thread_worker_[k]")
    assert thread.share(lambda s: in_module in zip(s.frames, s.frames[1:])) > 0.8, str(thread)


def test_true_idle_is_left_out(guest):
    profile = profile_of(guest.run("record -F 499 -d 1"))

    assert_no_true_idle(profile)
    # Under a slow emulator, a worker may still be reading busybox.
    others = profile.where(lambda stack: stack.process != "agent-worker")
    assert others.total < 499 * profile.stats["duration_s"], str(profile)


def test_softirq_work_on_an_idle_cpu_is_kept(guest):
    # CPU 0 sends, the agent keeps to CPU 2, and CPU 1 is left to join the fragments and answer.
    script = """
        override /sys/class/net/lo/queues/rx-0/rps_cpus 2
        override /sys/class/net/lo/mtu 1280
        spawn ping taskset 1 ping -q -A -s 60000 127.0.0.1
        taskset 4 agent -o out.folded --stats stats.json -F 499 -d 2
    """
    profile = profile_of(guest.run(script))
    receiving = idle_task(profile).within("net_rx_action_[k]")

    assert receiving.total >= 5, str(profile)
    assert all(stack.kernel_only for stack in receiving.stacks), str(receiving)
    assert_no_true_idle(profile)
