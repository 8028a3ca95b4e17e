"""`agent doctor` and the diagnoses: on the host, in real containers, and under an emulator."""

import gzip
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from containers.host import unique
from containers.runtimes import Podman, running
from lib.build import AGENT, build
from lib.doctor import fallback_of, parse_checklist
from lib.expect import HEAVY, LIGHT, assert_chains
from lib.profile import load
from lib.wait import PATIENCE_S

CHECKS = """
    emulation kernel btf capabilities seccomp paranoid kptr_restrict lockdown memlock cgroups
    pid_namespace events bpf_sampler perf_sampler
""".split()
# What Docker's profile comes to for a container that has CAP_PERFMON alone.
NO_BPF = """{"defaultAction": "SCMP_ACT_ALLOW",
             "syscalls": [{"names": ["bpf"], "action": "SCMP_ACT_ERRNO"}]}"""


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


def doctor(*agent):
    done = run(*agent, "doctor", "--json")
    assert done.stdout, done.stderr
    return parse_checklist(done.stdout, done.returncode)


def refusal(*agent):
    done = run(*agent, "-o", "-", "--", "/proc/self/exe", "--help")
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done
    return done.stderr


@pytest.fixture
def in_podman(sandbox):
    """in_podman(OPTIONS) is the command that runs the agent in a container."""
    with running(Podman, sandbox) as podman:
        yield lambda *options: podman.run_command(unique("doctor"), AGENT, *options)


def test_checklist_covers_everything_and_ends_in_a_verdict():
    done = run(AGENT, "doctor")
    *rows, blank, verdict = done.stdout.splitlines()
    statuses = {row.split()[1]: row.split()[0] for row in rows if not row.startswith(" ")}

    assert (done.returncode, done.stderr, blank) == (0, "", "")
    assert list(statuses) == CHECKS
    assert statuses["bpf_sampler"] == statuses["perf_sampler"] == "ok", done.stdout
    assert done.stdout.count("rightly named") == 2
    assert verdict.startswith("Captures work here, with the BPF sampler, for any target")


@pytest.mark.parametrize(
    "arguments, status", [(["now"], 2), (["--jsno"], 2), (["--host-root", "/no/such"], 1)]
)
def test_mistake_gets_one_line(arguments, status):
    done = run(AGENT, "doctor", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (None, "cannot be read (No such file"),
        (lambda btf: b"", "holds no BTF"),
        (lambda btf: AGENT.read_bytes(), "holds no BTF"),
        (lambda btf: btf[:100_000], "is cut short"),
        (lambda btf: gzip.compress(btf[:1000]), "is compressed"),
    ],
)
def test_bad_btf_file_is_named(tmp_path, spoil, cause):
    file = tmp_path / "kernel.btf"
    if spoil:
        file.write_bytes(spoil(Path("/sys/kernel/btf/vmlinux").read_bytes()))
    assert f"{file} {cause}" in refusal(AGENT, "--sampler", "bpf", "--btf", file)


@pytest.mark.parametrize("how", ["EPERM", "ENOSYS", "KILL"])
def test_seccomp_is_named_however_it_refuses(how):
    confine = build("confine.c", "-static")
    verb = "kills whatever calls" if how == "KILL" else "refuses"

    message = refusal(confine, f"bpf={how}", AGENT, "--sampler", "bpf")
    assert f"a seccomp filter {verb} bpf()" in message
    message = refusal(confine, f"perf_event_open={how}", AGENT)
    assert f"a seccomp filter {verb} perf_event_open()" in message
    assert run(confine, f"perf_event_open={how}", AGENT, "stat", "true").stderr == message
    assert doctor(confine, f"perf_event_open={how}", AGENT).message("seccomp") in message


def test_kernel_that_lacks_a_kind_of_map_is_refused():
    agent = build("confine.c", "-static"), "bpf=NO_MAPS", AGENT

    message = refusal(*agent, "--sampler", "bpf")
    assert "too old for the BPF sampler, as it lacks BPF's ring buffers" in message
    checklist = doctor(*agent)
    assert checklist.sampler == "perf" and checklist.message("kernel") in message


def test_emulator_is_named():
    emulator = shutil.which(f"qemu-{platform.machine()}")
    checklist = doctor(emulator, AGENT)

    assert not checklist.sampler and "runs under emulation" in checklist.verdict
    assert checklist.message("emulation") in refusal(emulator, AGENT)


@pytest.mark.full
def test_gvisor_is_named(tmp_path):
    gvisor = "runsc", f"--root={tmp_path}", "--network=none", "--ignore-cgroups", "do"
    checklist = doctor(*gvisor, AGENT)
    assert not checklist.sampler and "under gVisor" in checklist.message("emulation")


def test_flags_that_podman_is_told_to_add_work(in_podman):
    checklist = doctor(*in_podman("--cap-add=PERFMON"))
    message = checklist.message("seccomp")
    assert not checklist.sampler and "a seccomp filter refuses perf_event_open()" in message
    assert message in refusal(*in_podman("--cap-add=PERFMON"))

    _, flags, _, command, _ = message.split("`")
    assert command == "podman run"
    checklist = doctor(*in_podman(*flags.split()))
    assert checklist.sampler == "bpf", checklist.checks["bpf_sampler"]


def test_container_with_only_perfmon_gets_a_profile(in_podman, tmp_path):
    (tmp_path / "seccomp.json").write_text(NO_BPF)
    shutil.copy(build("spinner.c", "-static"), tmp_path)
    rights = "--cap-add=PERFMON", f"--security-opt=seccomp={tmp_path}/seccomp.json"
    agent = in_podman(*rights, f"--volume={tmp_path}:/out", "--workdir=/out")
    outputs = "-o", "out.folded", "--stats", "stats.json"
    done = run(*agent, "-F", "999", *outputs, "--", "./spinner", "0.3")

    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2 and done.returncode:
        assert "where perf events need CAP_SYS_ADMIN" in done.stderr
        return
    assert done.returncode == 0, done.stderr
    assert "a seccomp filter refuses bpf()" in fallback_of(done.stderr)
    profile = load(tmp_path / "out.folded", tmp_path / "stats.json")
    assert profile.stats["sampler"] == "perf"
    assert profile.share(lambda stack: stack.reaches_entry()) > 0.9, str(profile)
    assert_chains(profile.where(lambda stack: not stack.incomplete), HEAVY, LIGHT)
