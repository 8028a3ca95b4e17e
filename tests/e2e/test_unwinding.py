"""Awkward stacks come out whole, or stop with a mark. They never get a wrong frame."""

import pytest

from lib.build import build
from lib.expect import HEAVY, LIGHT, assert_chains, assert_honest, assert_whole
from lib.profile import INCOMPLETE

AT_BOUNDARY = ("main", "last_call", "first_byte")


def test_deep_recursion_is_complete(profile_of):
    profile = profile_of(build("recursion.c"), 400, frequency=99)
    assert_whole(profile)
    assert_chains(profile, ("main", *["descend"] * 400, "spin"))


def test_too_deep_a_stack_keeps_its_innermost_512_frames(profile_of):
    profile = profile_of(build("recursion.c"), 5000, frequency=99)

    assert {stack.user for stack in profile.stacks} == {(*["descend"] * 511, "spin")}
    assert all(stack.frames[0] == INCOMPLETE for stack in profile.stacks)
    assert profile.stats["incomplete"]["too_deep"] == profile.total


@pytest.mark.parametrize(
    "mode, kernel_function", [("system_call", "vfs_read"), ("page_fault", "handle_mm_fault")]
)
def test_kernel_frames_lie_on_the_whole_user_stack(profile_of, mode, kernel_function):
    profile = profile_of(build("calls.c"), mode)
    in_kernel = profile.within(f"{kernel_function}_[k]")

    assert_whole(profile)
    assert in_kernel.total > 0.1 * profile.total, str(profile)
    assert {stack.since("main")[:2] for stack in in_kernel.stacks} == {("main", mode)}
    # Root first: the kernel is entered through its assembly.
    assert all(s.kernel[0].startswith(("entry_", "asm_")) for s in in_kernel.stacks), str(profile)


def test_fork_keeps_its_stack_until_an_exec_replaces_its_memory(profile_of, tmp_path):
    text = tmp_path / "text"
    text.write_text("no program\n")
    text.chmod(0o700)
    profile = profile_of(build("failing_exec.c"), text)

    assert profile.share(lambda stack: "execve" in "".join(stack.kernel)) > 0.5, str(profile)
    assert profile.share(lambda stack: stack.kernel_only) == 0, str(profile)
    assert_whole(profile)


def test_addresses_on_a_boundary_belong_to_the_right_function(profile_of):
    profile = profile_of(build("boundary.c"))
    assert_whole(profile)
    assert_chains(profile, AT_BOUNDARY)


@pytest.mark.parametrize("signal_stack", ["same", "below", "above"])
def test_signal_handler_goes_on_into_the_interrupted_code(profile_of, signal_stack):
    profile = profile_of(build("boundary.c"), signal_stack).within("handler")

    assert_whole(profile)
    for stack in profile.stacks:
        main, caller, interrupted, *trampoline, _ = stack.since("main")
        assert (main, caller, interrupted) == AT_BOUNDARY and len(trampoline) <= 1, str(stack)


@pytest.mark.parametrize(
    "mode", ["variable_frame", "aligned_frame", "variable_aligned_frame", "huge_frame"]
)
def test_unusual_frame_is_complete(profile_of, mode):
    profile = profile_of(build("calls.c"), mode)
    assert_whole(profile)
    assert_chains(profile, ("main", mode, "spin"))


def assert_time_below(profile, function, depth, least):
    """At least this share of the samples is `depth` or more calls below main;function."""
    assert_whole(profile)
    assert {s.since("main")[1:2] for s in profile.stacks} <= {(), (function,)}, str(profile)
    assert profile.share(lambda s: len(s.since(function)) > depth) > least, str(profile)


def test_vdso_is_complete(profile_of):
    assert_time_below(profile_of(build("calls.c"), "vdso_clock"), "vdso_clock", 2, 0.1)


def test_plt_stub_is_complete(profile_of):
    profile = profile_of(build("stuck_in_plt.c", "-Wl,-z,lazy"))

    assert_whole(profile)
    assert_chains(profile, ("main", "getpid@plt"))


def test_lazy_binding_is_complete(profile_of):
    # LD_BIND_NOT sends every call through the loader's resolver.
    profile = profile_of("env", "LD_BIND_NOT=1", build("calls.c", "-Wl,-z,lazy"), "library_call")
    assert_time_below(profile, "library_call", 2, 0.1)


def test_loaders_entry_code_counts_as_an_entry_point(profile_of):
    program = build("before_main.c")
    assert_whole(profile_of(program).within("early"), program)


def test_thread_is_complete(profile_of):
    program = build("threads.c")
    profile = profile_of(program, "worker")
    assert_whole(profile, program)
    assert_chains(profile, ("work", "spin"))


@pytest.mark.parametrize("mode", ["framed", "frameless"])
def test_assembly_with_no_rule_is_left_by_its_instructions(profile_of, mode):
    profile = profile_of(build("no_rule.c"), mode)
    assert {(s.incomplete, s.since("main")) for s in profile.stacks} == {
        (False, ("main", "caller", mode))
    }


def test_assembly_that_cannot_be_followed_is_marked(profile_of):
    profile = profile_of(build("no_rule.c"), "adrift")
    assert {(stack.incomplete, stack.user) for stack in profile.stacks} == {(True, ("adrift",))}


def test_generated_code_is_left_by_its_frame_pointer(profile_of):
    profile = profile_of(build("calls.c"), "generated_code")
    assert_honest(profile)
    assert_chains(profile, ("main", "generated_code", "[anonymous]"))


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_musl_is_whole_or_marked(profile_of, linking):
    profile = profile_of(build("spinner.c", linking, compiler="musl-gcc"))
    assert_honest(profile)
    assert_chains(profile, HEAVY, LIGHT)


def test_junk_on_a_coroutines_stack_makes_no_frames(profile_of):
    profile = profile_of(build("coroutine.c"), seconds=0.5)

    spinning = profile.within("spin")
    assert {(s.incomplete, s.user) for s in spinning.stacks} == {(True, ("coroutine", "spin"))}
    # Stacks that differ only by junk would be merged in the output, but each would be sent.
    assert profile.stats["silent"] > 0.8 * profile.total


@pytest.mark.parametrize("seconds", [3, pytest.param(30, marks=pytest.mark.full)])
def test_mapping_that_keeps_changing_gives_no_wrong_name(profile_of, seconds):
    options = ("--group-by", "thread")
    profile = profile_of(build("remap.c"), seconds=seconds, options=options, frequency=4999)
    spinning = profile.where(lambda stack: stack.roots[0].startswith("remap/"))

    assert_honest(spinning)
    right = max(spinning.stacks, key=lambda stack: (not stack.incomplete, stack.count)).user
    assert right[-3:] == ("main", "outer", "inner")
    wrong = spinning.where(lambda stack: stack.user != right[len(right) - len(stack.user) :])
    assert not wrong.total, str(wrong)
    assert not profile.where(lambda stack: "decoy" in str(stack)).total
