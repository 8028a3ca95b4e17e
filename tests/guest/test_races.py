"""The mapping tree is read with no lock, while another CPU changes it."""

import pytest

from guest import kernels
from guest.capture import profile_of
from guest.machine import BOARDS, boot
from lib.build import AGENT, build
from lib.expect import assert_honest

# The kernel patches getrandom(), which every program calls, once its generator is seeded. With this
# CPU that is at boot, before the second one runs.
SEEDED_CPU = f"{BOARDS['amd64'].cpu},+rdrand"
# Other patches cannot be avoided. pytest.ini reruns on the panic that boot() describes.
pytestmark = pytest.mark.flaky(reruns=2)


def test_mapping_that_keeps_changing_gives_no_wrong_name(kernel, capsys):
    race(kernel, capsys)


@pytest.mark.full
def test_locks_of_a_real_time_kernel_are_seen_too(capsys):
    stats = race(kernels.fetch("6.1", flavour="rt-amd64"), capsys)
    assert stats["incomplete"]["mapping_changing"]


def race(kernel, capsys):
    script = """
        spawn remap remap
        target=$!
        await sh -c "grep -qs flipper /proc/$target/task/*/comm"
        kill -STOP $target
        (await grep -qs '^Sampling ' log; kill -CONT $target; sleep 3; kill $target) &
        record --pid $target --group-by thread -F 997 2>log || { cat log >&2; exit 1; }
    """
    with boot(kernel, [AGENT, build("remap.c")], parallel=True, cpu=SEEDED_CPU) as guest:
        profile = profile_of(guest.run(script), roots=1)
    spinning = profile.where(lambda stack: stack.roots[0].startswith("remap/"))
    incomplete = spinning.share(lambda stack: stack.incomplete)
    with capsys.disabled():
        print(f" [{incomplete:.1%} of {spinning.total} samples incomplete] ", end="")

    assert profile.share(lambda stack: "__x64_sys_mprotect_[k]" in stack.frames) > 0.05
    assert not profile.where(lambda stack: "decoy" in str(stack)).total, str(profile)
    assert_honest(spinning)
    right, *others = {s.user for s in spinning.stacks if s.user and not s.incomplete}
    assert not others, (right, others)
    assert right[-3:] == ("main", "outer", "inner")
    wrong = spinning.where(lambda stack: stack.user != right[len(right) - len(stack.user) :])
    assert not wrong.total, str(wrong)
    return profile.stats
