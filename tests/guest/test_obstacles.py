"""Whatever stands in the way, a capture works or names the remedy, and `agent doctor` agrees.

Little of this depends on the kernel, so each class boots just one.
"""

import json
import re

import pytest

from guest import kernels, machine
from guest.capture import profile_of, refusal_of, warnings_of
from lib.build import AGENT, ROOT, build
from lib.doctor import fallback_of, parse_checklist
from lib.expect import HEAVY, LIGHT, assert_whole

RECORD = "agent -F 499 -o out.folded --stats stats.json"
USER = "confine user=1000"
HIDE_BTF = "cp /sys/kernel/btf/vmlinux /tmp/saved.btf; mount -t tmpfs none /sys/kernel/btf"
CONTAINER = "unshare --pid --fork --mount-proc"
# Unlike unshare's own mount, this /proc shows what pretend() has put in the old one.
OWN_PIDS = """unshare -pf sh -ec '
    mkdir -p /tmp/sys; mount --rbind /proc/sys /tmp/sys
    mount -t proc proc /proc; mount --rbind /tmp/sys /proc/sys
    exec "$@"
' -"""


def paranoid(level):
    return f"override /proc/sys/kernel/perf_event_paranoid {level}; chmod 777 ."


def pretend(release, version="#1 SMP"):
    """Shell lines that change what /proc says of `uname -r` and `uname -v`."""
    return f"""
        echo '{release}' >/tmp/osrelease
        echo '{version}' >/tmp/version
        for file in osrelease version; do mount --bind /tmp/$file /proc/sys/kernel/$file; done
    """


# A file cannot be mounted where there is none, so /proc becomes a directory of links.
PRETEND_UBUNTU = """
    mkdir -p /tmp/proc
    mount -t proc proc /tmp/proc
    mount -t tmpfs links /proc
    ln -s /tmp/proc/* /proc
    echo 'Ubuntu 6.2.0-39.40-generic 6.2.16' >/proc/version_signature
"""
CAN_HANG = {
    "5.19.0": pretend("5.19.0"),
    "6.1.27": pretend("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"),
    "6.2.16": PRETEND_UBUNTU,
}
RHEL_9_3 = pretend("5.14.0-362.18.1.el9_3.x86_64")


def boot(series, *kernel_args):
    programs = AGENT, build("spinner.c", "-static"), build("confine.c", "-static")
    with machine.boot(kernels.fetch(series), programs, kernel_args=kernel_args) as guest:
        yield guest


def capture(guest, start, sampler, options="", root=""):
    """Profiles a running spinner. `start` confines it and the agent together, and `root` each."""
    script = f"""
        {root} spinner &
        while [ "$(cut -d " " -f 14 /proc/$!/stat)" -lt 10 ]; do sleep 0.1; done
        {root} {RECORD} {options} --pid $! -d 0.5
    """
    result = guest.run(f"{start} sh -ec '{script}'")
    profile = profile_of(result, may_fall_back=True)

    assert profile.stats["sampler"] == sampler, result.stderr
    assert_whole(profile)
    assert {stack.since("main") for stack in profile.within("spin").stacks} <= {HEAVY, LIGHT}
    assert profile.within("spin").total, str(profile)
    return result


def fallback(guest, start, options=""):
    return fallback_of(capture(guest, start, "perf", options).stderr)


def refusal(guest, start, options="-- spinner 0.1"):
    return refusal_of(guest.run(f"{start} {RECORD} {options}"))


def doctor(guest, start, options=""):
    result = guest.run(f"{start} agent doctor --json {options}")
    assert result.stdout, result.stderr
    return parse_checklist(result.stdout, result.status)


class TestRecentKernel:
    @pytest.fixture(scope="class")
    def booted(self):
        yield from boot("6.12")

    def test_user_at_paranoid_2_profiles_their_own_command_or_process(self, guest):
        start = f"{paranoid(2)}; {USER}"
        assert "lacks CAP_BPF and CAP_PERFMON" in fallback(guest, start)
        profile = profile_of(guest.run(f"{start} {RECORD} -- spinner 0.3"), may_fall_back=True)
        assert HEAVY in {stack.since("main") for stack in profile.stacks}, str(profile)

        checklist = doctor(guest, start)
        assert (checklist.sampler, checklist.targets) == ("perf", "own")
        assert "your own commands and processes" in checklist.verdict
        message = checklist.message("paranoid")
        assert "`sudo`" in message and "`sudo sysctl -w kernel.perf_event_paranoid=0`" in message
        assert message in refusal(guest, start, "-a -d 1")

    def test_user_is_told_that_a_process_is_not_theirs(self, guest):
        message = refusal(guest, f"{paranoid(2)}; sleep 60 & {USER}", "--pid $! -d 1")
        assert "another user's" in message and "`sudo`" in message

    @pytest.mark.parametrize("level", [3, 4])
    def test_user_above_paranoid_2_is_given_both_remedies(self, guest, level):
        start = f"{paranoid(level)}; {USER}"
        message = refusal(guest, start)

        assert f"kernel.perf_event_paranoid is {level}" in message and "CAP_SYS_ADMIN" in message
        assert "`sudo`" in message and "`sudo sysctl -w kernel.perf_event_paranoid=2`" in message
        checklist = doctor(guest, start)
        assert not checklist.sampler and checklist.message("paranoid") in message

    @pytest.mark.parametrize(
        "place, grant, where",
        [
            ("", "`--cap-add SYS_ADMIN`", "on the host"),
            ("KUBERNETES_SERVICE_HOST=here", "capabilities: {add: [SYS_ADMIN]}", "on the node"),
            (pretend("6.10.14-linuxkit"), "SYS_ADMIN", "Docker Desktop's VM"),
            ("override /proc/sys/kernel/hostname colima;", "SYS_ADMIN", "colima's VM"),
        ],
        ids=["host", "kubernetes", "desktop", "colima"],
    )
    def test_perfmon_is_not_enough_at_paranoid_3(self, guest, place, grant, where):
        start = f"{paranoid(3)}; {place} {OWN_PIDS} confine caps=BPF,PERFMON"
        message = refusal(guest, start)

        assert "kernel.perf_event_paranoid is 3" in message
        assert grant in message and where in message

    def test_container_with_only_perfmon_is_profiled(self, guest):
        """Docker's seccomp profile then lets perf_event_open through, and not bpf."""
        start = f"{paranoid(2)}; {CONTAINER} confine bpf=EPERM caps=PERFMON"
        assert "a seccomp filter refuses bpf()" in fallback(guest, start)

        checklist = doctor(guest, start)
        assert (checklist.sampler, checklist.targets) == ("perf", "all")
        assert "lacks CAP_BPF," in checklist.message("capabilities")
        assert "--cap-add BPF" in checklist.message("seccomp")
        assert "--pid=host" in checklist.message("pid_namespace")

    def test_bpf_and_perfmon_are_enough_but_hide_the_kernel(self, guest):
        start = f"{paranoid(2)}; confine caps=BPF,PERFMON"
        (warning,) = warnings_of(capture(guest, start, "bpf"))
        assert "lacks CAP_SYSLOG" in warning

        checklist = doctor(guest, start)
        assert checklist.sampler == "bpf" and checklist.message("kptr_restrict") in warning
        assert "CAP_SYS_PTRACE" in checklist.message("capabilities")

    def test_user_namespace_is_named_though_it_has_every_capability(self, guest):
        cause = fallback(guest, f"{paranoid(2)}; unshare --user --map-root-user")
        assert "user namespace" in cause and "outside" in cause

    def test_without_btf_the_perf_sampler_works(self, guest):
        cause = fallback(guest, f"{HIDE_BTF};")
        assert "no BTF" in cause and "--btf FILE" in cause

        checklist = doctor(guest, f"{HIDE_BTF};")
        assert checklist.sampler == "perf" and "no BTF" in checklist.message("btf")

    def test_btf_file_brings_bpf_back_and_no_low_memlock_limit_matters(self, guest):
        start = f"{HIDE_BTF}; ulimit -l 64; confine caps=SYS_ADMIN,SYSLOG"
        capture(guest, start, "bpf", "--btf /tmp/saved.btf")
        assert doctor(guest, start, "--btf /tmp/saved.btf").sampler == "bpf"

    @pytest.mark.parametrize("release", CAN_HANG)
    def test_release_that_can_hang_gets_the_perf_sampler(self, guest, release):
        result = guest.run(f"{CAN_HANG[release]} {RECORD} -- spinner 0.2")
        profile, cause = profile_of(result, may_fall_back=True), fallback_of(result.stderr)

        assert profile.stats["sampler"] == "perf" and profile.total
        assert f"Linux {release} can hang" in cause and "6.1.36" in cause

    def test_release_that_can_hang_gets_bpf_only_by_force(self, guest):
        checklist = doctor(guest, CAN_HANG["6.1.27"])
        assert checklist.sampler == "perf" and "can hang" in checklist.message("bpf_sampler")
        capture(guest, CAN_HANG["6.1.27"], "bpf", "--sampler bpf")

    def test_rhel_that_can_hang_is_told_of_its_own_update(self, guest):
        cause = fallback(guest, RHEL_9_3)
        assert "Linux 5.14.0-362.18.1 can hang" in cause and "5.14.0-362.24.1" in cause

        checklist = doctor(guest, RHEL_9_3)
        assert checklist.sampler == "perf" and "5.14.0-362.24.1" in checklist.message("kernel")
        daemon = f"""{RHEL_9_3}
            agent daemon --dir /tmp/history 2>log &
            await grep -q sampler log
            kill $!; wait $!; cat log
        """
        assert fallback_of(guest.run(daemon).stdout) == cause

    @pytest.mark.parametrize("release", ["6.1.36", "5.14.0-362.24.1.el9_3.x86_64"])
    def test_first_mended_release_gets_bpf(self, guest, release):
        capture(guest, pretend(release), "bpf")

    def test_memlock_limit_is_no_obstacle_on_rhel_8_5(self, guest):
        start = "ulimit -l 64; confine caps=SYS_ADMIN,SYSLOG"
        checklist = doctor(guest, pretend("4.18.0-348.el8.x86_64") + start)

        assert "memlock" in checklist.having("ok")
        assert checklist.sampler == "bpf" and "kernel" in checklist.having("ok")

    def test_old_release_gets_the_perf_sampler(self, guest):
        cause = fallback(guest, pretend("4.19.128-microsoft-standard"))
        assert "4.19.128 is too old" in cause and "`wsl --update`" in cause

    def test_doctor_finds_that_proc_is_not_mounted(self, guest):
        checklist = doctor(guest, "umount -l /proc;")
        assert not checklist.sampler and "mount -t proc" in checklist.message("kernel")


class TestOldestKernel:
    @pytest.fixture(scope="class")
    def booted(self):
        yield from boot("5.10")

    def test_one_file_is_enough_as_on_wsl(self, guest):
        """An empty root has no library, no /dev and no tracefs, in a PID namespace like WSL's."""
        start = """
            mkdir -p /tmp/empty; mount -t tmpfs none /tmp/empty
            mkdir /tmp/empty/proc /tmp/empty/sys /tmp/empty/bin
            mount --rbind /sys /tmp/empty/sys
            cp /usr/bin/agent /usr/bin/spinner /tmp/empty/bin
            trap 'cp /tmp/empty/*.* . 2>/dev/null || true' EXIT
            unshare -pf sh -ec '
                mount -t proc proc /proc; mount --bind /proc /tmp/empty/proc; exec "$@"
            ' -"""
        assert not warnings_of(capture(guest, start, "bpf", root="chroot /tmp/empty"))

        checklist = doctor(guest, f"{start} chroot /tmp/empty")
        assert checklist.sampler == "bpf"
        assert checklist.having("warn") == {"events", "pid_namespace"}

    def test_memlock_limit_that_cannot_be_raised_is_named(self, guest):
        start = "ulimit -l 64; confine caps=SYS_ADMIN,SYSLOG"
        cause = fallback(guest, start)

        assert "memlock limit of 64 KiB" in cause and "ulimit -l unlimited" in cause
        assert "64 KiB" in doctor(guest, start).message("memlock")

    def test_capabilities_of_the_daemonset_lift_the_memlock_limit(self, guest):
        manifest = (ROOT / "packaging/daemonset.yaml").read_text()
        (capabilities,) = re.findall(r"add: \[(.*)\]", manifest)
        start = f"ulimit -l 64; confine caps={capabilities.replace(' ', '')}"

        assert not warnings_of(capture(guest, start, "bpf"))
        assert "memlock" in doctor(guest, start).having("ok")
        limited, unlimited = (
            json.loads(capture(guest, each, "perf", "--sampler perf").files["stats.json"])
            for each in (start, "")
        )
        assert limited["stack_bytes"] == unlimited["stack_bytes"]

    @pytest.mark.parametrize("marks", ["", "mkdir -p /run/WSL; touch /.dockerenv;"])
    def test_wsl_is_given_no_flag_of_a_container(self, guest, marks):
        script = f"""
            {pretend("5.15.167.4-microsoft-standard-WSL2")}
            trap 'rm -rf /run/WSL /.dockerenv' EXIT
            {marks} {OWN_PIDS} {RECORD} -a -d 0.1
        """
        (warning,) = (line for line in warnings_of(guest.run(script)) if "PID namespace" in line)
        assert "WSL distribution" in warning and "--" not in warning

    def test_sysctl_that_refuses_bpf_is_not_taken_for_seccomp(self, guest):
        """Here kernel.unprivileged_bpf_disabled gives EPERM even for a call that makes no sense."""
        start = f"{paranoid(2)}; confine perf_event_open=EPERM user=1000"
        checklist = doctor(guest, start)

        assert "lacks CAP_BPF" in checklist.message("bpf_sampler")
        assert "refuses perf_event_open()" in checklist.message("perf_sampler")


class TestLockdown:
    @pytest.fixture(scope="class")
    def booted(self):
        yield from boot("6.1", "lockdown=confidentiality")

    @pytest.mark.parametrize("start", ["", "mount -t securityfs none /sys/kernel/security;"])
    def test_it_is_named_with_or_without_securityfs(self, guest, start):
        cause = fallback(guest, start)
        assert "lockdown is in confidentiality mode" in cause and "lockdown=integrity" in cause

    def test_doctor_agrees(self, guest):
        checklist = doctor(guest, "")
        assert checklist.sampler == "perf"
        assert checklist.message("lockdown") in refusal(guest, "", "--sampler bpf -d 1")
