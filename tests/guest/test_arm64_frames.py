"""Frames that are large, or that a DWARF expression describes, on an arm64 machine that has SVE."""

import pytest

from guest import kernels, machine
from guest.capture import profile_of
from guest.test_arm64 import cross
from lib.build import agent_for

pytestmark = pytest.mark.full

SVE_CPU = "max,pauth-impdef=on,sve512=on,sme=off"
CHAINS = {
    ("main", "caller", "scalable"),
    ("main", "caller", "two_loads"),
    ("main", "caller", "kept_register", "inner"),
}

# These are more than the perf sampler copies.
LARGE_CHAINS = {("main", "caller", "large"), ("main", "caller", "large_and_variable")}


@pytest.fixture(scope="module")
def with_sve():
    programs = [agent_for("arm64"), cross("odd_frames.c", "-static")]
    with machine.boot(kernels.fetch("6.12", "arm64"), programs, cpu=SVE_CPU) as guest:
        yield guest


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_odd_frames_are_whole(with_sve, sampler):
    chains = CHAINS | LARGE_CHAINS if sampler == "bpf" else CHAINS
    script = "".join(f"spawn {sampler} odd_frames {chain[2]}\n" for chain in chains)
    script += f"record --cgroup /sys/fs/cgroup/{sampler} --sampler {sampler} -F 49 -d 3"
    profile = profile_of(with_sve.run(script))

    # A slow guest may cost some stacks their callers, but not for a reason that lies in the rules.
    whole = profile.where(lambda stack: not stack.incomplete)
    assert chains <= {stack.since("main") for stack in whole.stacks}, str(profile)
    for reason in ("no_rule", "unsupported_rule", "lost_register", "bad_address", "bad_frame"):
        assert not profile.stats["incomplete"][reason], str(profile)
