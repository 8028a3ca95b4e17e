"""Both samplers, on a machine whose CPUs come and go."""

import pytest

from guest.capture import profile_of
from lib.expect import assert_spinner

CPU1 = "/sys/devices/system/cpu/cpu1/online"
BOTH = pytest.mark.parametrize("sampler", ["bpf", "perf"])
BEGUN = "await grep -q Sampling /tmp/log"


@BOTH
@pytest.mark.parametrize("before, during", [(0, ""), (1, f"echo 0 >{CPU1}")], ids=["late", "blink"])
def test_cpu_that_comes_online_is_sampled(guest, sampler, before, during):
    script = f"""
        override {CPU1} {before}
        mkdir -p /sys/fs/cgroup/hot
        : >/tmp/log
        agent -o out.folded --stats stats.json --sampler {sampler} --cgroup /hot 2>/tmp/log &
        agent=$!
        {BEGUN}
        {during}
        echo 1 >{CPU1}
        sleep 2.2
        sh -c 'echo 0 >/sys/fs/cgroup/hot/cgroup.procs; exec taskset 2 spinner 0.7'
        kill $agent
        wait $agent
    """
    profile = profile_of(guest.run(script))

    assert profile.stats["sampler"] == sampler
    assert profile.where(lambda stack: stack.process == "spinner").total > 35, str(profile)


def test_perf_sampler_profiles_the_whole_host_without_idle(guest):
    script = """
        spawn busy spinner
        record --sampler perf -F 199 -d 1
    """
    profile = profile_of(guest.run(script))

    assert_spinner(profile.where(lambda stack: stack.roots == ("/busy", "spinner")))
    idle = profile.where(lambda stack: stack.process.startswith("swapper"))
    assert all("softirq" in "".join(stack.kernel) for stack in idle.stacks), str(idle)


def test_perf_sampler_places_a_process_that_moves_and_exits_unseen(guest):
    script = f"""
        # Until some controller is enabled, perf takes every task to be in the root.
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        echo 'echo -pids >/sys/fs/cgroup/cgroup.subtree_control' >>/tmp/undo
        mkdir -p /sys/fs/cgroup/brief
        : >/tmp/log
        agent -o out.folded --stats stats.json --sampler perf --cgroup /brief 2>/tmp/log &
        {BEGUN}
        kill -STOP $!
        sh -c 'echo 0 >/sys/fs/cgroup/brief/cgroup.procs; exec spinner 0.2'
        kill $!
        kill -CONT $!
        wait $!
    """
    profile = profile_of(guest.run(script))

    assert {stack.cgroup for stack in profile.stacks} == {"/brief"}
    assert profile.within("heavy").total, str(profile)


def test_perf_sampler_counts_a_target_outside_its_pid_namespace(guest):
    script = """
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        echo 'echo -pids >/sys/fs/cgroup/cgroup.subtree_control' >>/tmp/undo
        spawn outside spinner
        unshare -pf --mount-proc \\
            agent -o out.folded --stats stats.json --sampler perf -d 0.5 --cgroup /outside
    """
    result = guest.run(script)
    profile = profile_of(result)

    assert profile.stats["incomplete"]["no_mappings"] == profile.total > 10
    assert "--pid=host" in result.stderr


def test_hardware_event_is_refused_with_no_pmu(guest):
    result = guest.run("record -e cache-misses -- spinner 0.1")

    assert result.status == 1 and not result.files
    assert "cache-misses" in result.stderr and result.stderr.count("\n") == 1


def test_bpf_tells_when_samples_were_taken(guest):
    """The verifier skips that code in a capture that keeps no times."""
    script = """
        agent --sampler bpf -F 199 -o /tmp/timed.pb.gz -- sh -c 'sleep 1; exec spinner 0.3'
        agent report /tmp/timed.pb.gz --focus ^spinner$ --to 0.9 -o early.folded
        agent report /tmp/timed.pb.gz --focus ^spinner$ --from 0.9 -o late.folded
    """
    result = guest.run(script)

    assert result.status == 0, result.stderr
    assert not result.files["early.folded"] and result.files["late.folded"]
