"""Go programs are named and whole, however they are built and whichever stack they are on."""

import re

import pytest

from lib import go
from lib.frames import in_order, unnamed_frames
from lib.together import profile_each

GOROUTINE = ("runtime.goexit", "runtime.main", "main.main")
COMPUTE = ("main.compute", "main.(*counter).spin")
INTO_C = ("runtime.cgocall", "runtime.asmcgocall")
INTO_GO = ("runtime.cgocallback", "runtime.cgocallbackg", "main.calledBack", *COMPUTE)
# The calls that lead to each mode's hot spot, less those that differ between versions.
PURE_MODES = {
    "compute": (*GOROUTINE, *COMPUTE),
    "systemStack": (*GOROUTINE, "main.systemStack", "runtime.Stack", "runtime.Stack.func1"),
    "vdso": (*GOROUTINE, "main.vdso", "time.Now", "VDSO"),
    "systemCall": (*GOROUTINE, "main.systemCall", "syscall.read", "vfs_read_[k]"),
    "goroutines": ("runtime.newstack",),
}
CGO_MODES = {
    "callC": (*GOROUTINE, "main.callC", *INTO_C, "c_compute", "c_spin"),
    "callBack": (*GOROUTINE, "main.callBack", *INTO_C, "c_call_back", *INTO_GO),
    "cThread": INTO_GO,
}
VARIANTS = [
    f"{base}{pie}{stripped}"
    for base in ("pure", "cgo")
    for pie in ("", "-pie")
    for stripped in ("", "-stripped")
] + ["cgo-internal"]


def builds():
    installed = list(go.installed())
    assert installed, "Go is not installed: run `make setup`"
    quick = {(version, "pure-stripped") for version in installed[:1] + installed[-1:]}
    quick |= {(version, "cgo") for version in installed[:1]}
    quick |= {(version, "cgo-pie-stripped") for version in installed[-1:]}
    everything = {(v, variant) for v in (*installed, *go.given()) for variant in VARIANTS}
    everything |= {(v, x) for v in go.FETCHED_VERSIONS for x in ("pure-stripped", "cgo-stripped")}
    return [
        pytest.param(*b, marks=() if b in quick else pytest.mark.full) for b in sorted(everything)
    ]


def pattern(function, variant):
    if function == "VDSO":
        return r"\[vdso\]\+.*|(__vdso_|__kernel_)?clock_gettime"
    if function.startswith("c_") and "stripped" in variant:
        # Older versions export C's global functions.
        return rf"{function}|modes\+0x\w+"
    return re.escape(function) + r"(_\[i\])?"


def faults(profile, program, variant, chain):
    patterns = [pattern(function, variant) for function in chain]
    user = profile.where(lambda stack: not stack.kernel_only)
    # The scheduler reads the clock too, and on arm64 a signal that preempts returns by the vDSO.
    others = {"runtime.nanotime1", *["runtime.asyncPreempt"] * (chain[-1] == "VDSO")}
    ours = user.where(lambda stack: not stack.incomplete and others.isdisjoint(stack.user))
    hot = ours.where(lambda stack: in_order(stack.frames, patterns[-1]))
    astray = hot.where(lambda stack: not in_order(stack.frames, *patterns))
    broken = user.where(lambda stack: not go.is_whole(stack, program))

    if hot.total < 0.05 * user.total or not hot.total:
        yield f"little time in {chain[-1]}: {user}"
    # In a stripped program, the one pattern for C fits cgo's glue too.
    if astray.total > (0.03 * hot.total if "0x" in patterns[-1] else 0):
        yield f"not called through {chain}: {astray}"
    # For a few instructions of each switch, a thread is on neither stack.
    if broken.total > 2 + 0.02 * user.total:
        yield f"of {user.total}, not whole: {broken}"
    if not {"cgo", "stripped"} <= set(variant.split("-")) and unnamed_frames(user, program):
        yield f"unnamed: {unnamed_frames(user, program)}"


@pytest.mark.parametrize("version, variant", builds())
def test_every_mode_is_named_and_whole(capture, cgroup, version, variant):
    program = go.build("modes", version, variant)
    modes = {**PURE_MODES, **CGO_MODES} if "cgo" in variant else PURE_MODES
    profiles = profile_each(capture, cgroup, {mode: (program, mode) for mode in modes}, 0.2)

    found = [f"{m}: {f}" for m in modes for f in faults(profiles[m], program, variant, modes[m])]
    assert not found, "\n\n".join(found)
    spinning = profiles["compute"].within(COMPUTE[-1])
    assert {stack.user[:5] for stack in spinning.stacks} == {PURE_MODES["compute"]}
    # Every version inlines this wrapper.
    reading = profiles["systemCall"].within("syscall.read")
    assert reading.share(lambda stack: "syscall.Read_[i]" in stack.frames) > 0.9, str(reading)
