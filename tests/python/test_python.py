"""Python frames, in real builds of each version."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from lib.build import ROOT, build
from lib.cgroup import Cgroup
from lib.entry import output_of
from python import interpreters

full = pytest.mark.full
EVERY = ["system", "3.9", "3.14", "libpython"]
EVERY += [pytest.param(name, marks=full) for name in ("3.10", "3.11", "3.12", "3.13", "3.13t")]
EVERY += [pytest.param(name, marks=full) for name in ("3.14-tail", "3.15-tail")]
NEWEST = ["3.14t", "3.15"]
# By default, the newest run only the tests that have `each_and_newest`.
each_and_newest = pytest.mark.parametrize("python", EVERY + NEWEST, indirect=True)
EVERY += [pytest.param(name, marks=full) for name in NEWEST]
each_version = pytest.mark.parametrize("python", EVERY, indirect=True)
one_version = pytest.mark.parametrize("python", ["system"], indirect=True)


@pytest.fixture
def python(request):
    try:
        return interpreters.find(request.param)
    except interpreters.Missing as reason:
        pytest.skip(str(reason))


def begin(cgroup: Cgroup, *command):
    process = cgroup.spawn(*command, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"begun\n"
    cgroup.wait_for_cpu(0.02)
    return process


@pytest.fixture
def profile_shop(capture, cgroup, python):
    def profile_shop(*arguments, options=(), seconds=0.3):
        begin(cgroup, *python.shop(*arguments))
        running = capture("--cgroup", cgroup.path, "--no-inlines", *options, frequency=1999)
        return running.stop_after(cgroup, seconds).where(lambda stack: stack.user)

    return profile_shop


def chain(stack):
    """The frames of the shop and of its extension, by their plain names."""
    names = (
        match[1].rpartition(".")[2]
        for frame in stack.user
        if (match := re.fullmatch(r"(.*) \((?:shop|made)\.py(?::\d+)?\)", frame))
        or (match := re.fullmatch("(spin|native_loop|call_back)", frame))
    )
    return tuple(names)


def share_within(profile, chains):
    """The share whose chain is one of these, or is on its way into one."""
    known = {each[:length] for each in chains for length in range(1, len(each) + 1)}
    return profile.share(lambda stack: chain(stack) in known and not stack.incomplete)


def assert_possible(profile, chains):
    """Not one sample has a function on a caller that never calls it."""
    calls = {call for each in chains for call in zip(each, each[1:])}
    impossible = profile.where(lambda s: not calls.issuperset(zip(chain(s), chain(s)[1:])))
    assert not impossible.total, str(impossible)


SERVING = [
    ("serve", "pack", "spin", "native_loop"),
    ("serve", "prüfe_价格", "burn"),
    ("serve", "orders", "burn"),
    ("serve", "call_back", "respond", "burn"),
]
IN_THREADS = [
    *SERVING,
    *(("<module>", "threads", *each) for each in SERVING),
    ("<lambda>", "wait", "fetch", "burn"),
]


def rows_of(python, *flags):
    table = (f"-I{ROOT}/include", f"-I{ROOT}/user", str(ROOT / "user/runtime/python_versions.c"))
    source = str(interpreters.HERE / "layout.c")
    flags += (f"-I{python.headers}/internal", f"-I{python.headers}/internal/mimalloc")
    stamp = f"-DTABLE={(ROOT / 'user/runtime/python_versions.c').stat().st_mtime_ns}"
    program = build(source, "-isystem", python.headers, *flags, *table, stamp, "-w")
    return output_of(program).splitlines()


@each_and_newest
def test_offsets_are_those_of_the_headers(python):
    from_headers, from_table = rows_of(python)
    assert from_headers == from_table


@pytest.mark.parametrize("python", ["3.15"], indirect=True)
def test_offsets_without_the_gil_are_those_of_the_headers(python):
    from_headers, from_table = rows_of(python, "-DPy_GIL_DISABLED")
    assert from_headers == from_table != rows_of(python)[0]


@each_and_newest
def test_threads_generators_asyncio_and_an_extension_show_their_chains(profile_shop, python):
    profile = profile_shop("threads", seconds=0.8)

    assert share_within(profile, IN_THREADS) >= 0.99, str(profile)
    assert_possible(profile, IN_THREADS)
    assert set(IN_THREADS) <= set(profile.counts(chain)), str(profile)
    # The judge knows where threads begin only in this machine's own C library.
    assert python.launcher or profile.whole_share(python.program) >= 0.99
    method = "Shop.pack" if python.minor >= 11 else "pack"
    for stack in profile.within("native_loop").stacks:
        assert stack.since("serve (shop.py)")[1] == f"{method} (shop.py)"
    assert profile.share(lambda stack: "_PyEval_EvalFrameDefault" in stack.user) < 0.01


@full
@pytest.mark.parametrize("python", ["3.14-tail", "3.15-tail"], indirect=True)
def test_instruction_of_the_tail_calling_interpreter_is_no_frame(profile_shop):
    profile = profile_shop("alone")

    assert profile.share(lambda stack: stack.user[-1] == "burn (shop.py)") > 0.3, str(profile)


@full
@pytest.mark.parametrize("python", ["3.15"], indirect=True)
def test_stacks_cross_the_code_of_the_jit(capture, cgroup, python):
    begin(cgroup, "env", "PYTHON_JIT=1", *python.shop("serve"))
    profile = capture("--cgroup", cgroup.path, "--no-inlines").stop_after(cgroup, 0.5)

    assert share_within(profile, [("<module>", *each) for each in SERVING]) >= 0.99, str(profile)


@pytest.mark.parametrize("python", ["3.14t"], indirect=True)
def test_lines_are_found_in_each_threads_copy_of_the_code(profile_shop):
    profile = profile_shop("threads", options=["--lines"])
    line = interpreters.SHOP.read_text().splitlines().index("        burn()  # in the generator")

    in_thread = profile.where(lambda stack: chain(stack) == ("serve", "orders", "burn"))
    assert in_thread.share(lambda s: f"orders (shop.py:{line + 1})" in s.user) == 1, str(in_thread)


@each_version
def test_no_frame_moves_past_the_extension_as_calls_begin_and_end(profile_shop):
    profile = profile_shop("brief_calls")

    expected = ("<module>", "brief_calls", "call_back", "nothing")
    assert share_within(profile, [expected]) >= 0.99, str(profile)
    assert_possible(profile, [expected])
    assert expected in profile.counts(chain)


@each_version
def test_lines_are_those_that_run(profile_shop):
    profile = profile_shop("serve", options=["--lines"])
    source = interpreters.SHOP.read_text().splitlines()

    def comments(stack):
        numbers = (re.search(r"shop\.py:(\d+)\)$", frame) for frame in stack.user)
        return [source[int(match[1]) - 1].partition("# ")[2] for match in numbers if match]

    generating = profile.where(lambda stack: chain(stack)[-2:] == ("orders", "burn"))
    expected = ["in serve", "in the generator", "burning"]
    assert generating.share(lambda stack: comments(stack)[1:] == expected) > 0.95, str(generating)


@pytest.mark.parametrize("python", ["system", pytest.param("3.9", marks=full)], indirect=True)
def test_code_at_a_reused_address_has_its_own_name(profile_shop):
    chains = profile_shop("reuse").counts(lambda stack: chain(stack)[2:4])

    assert chains["left", "red"] > 50 and chains["right", "tan"] > 50
    assert not chains["left", "tan"] and not chains["right", "red"]


@pytest.mark.parametrize("python", ["3.14"], indirect=True)
def test_function_that_is_named_as_its_file_is_kept(profile_shop):
    burning = profile_shop("namesake", seconds=0.15).within("burn (shop.py)")

    callers = burning.counts(lambda stack: tuple(stack.since("namesake (shop.py)")[1:3]))
    assert set(callers) == {("made (made)", "Crate.__init__ (shop.py)")}


@pytest.mark.parametrize("python", ["system", "3.9", *EVERY[4:]], indirect=True)
def test_generator_that_passes_on_a_throw_moves_no_frame(profile_shop, python):
    profile = profile_shop("throws")

    # In 3.9, CPython itself has no link to the outer frames.
    outer = ("<module>", "throws", "relay") if python.minor >= 10 else ()
    assert profile.share(lambda s: chain(s) == (*outer, "catcher", "burn")) > 0.95, str(profile)


@pytest.mark.parametrize(
    "python",
    ["3.9", *(pytest.param(n, marks=full) for n in ("system", "3.12", "3.14", "3.15"))],
    indirect=True,
)
def test_subinterpreter_stands_on_its_caller(capture, cgroup, python):
    process = begin(cgroup, python.program, "-BS", interpreters.SHOP, "subinterpreter", 10)
    assert process.stdout.readline() == b"inside\n"
    profile = capture("--cgroup", cgroup.path, "--no-inlines").stop_after(cgroup, 0.2)

    expected = ("<module>", "subinterpreter", "<module>", "inside")
    assert profile.share(lambda stack: chain(stack) == expected) >= 0.99, str(profile)
    assert not any("_PyEval_EvalFrameDefault" in stack.user for stack in profile.stacks)


@full
@pytest.mark.parametrize("python", ["3.12", "3.13", "3.14"], indirect=True)
def test_stacks_cross_the_stubs_of_perf_support(capture, cgroup, python):
    process = begin(cgroup, python.program, "-B", "-Xperf", interpreters.SHOP, "alone")
    profile = capture("--cgroup", cgroup.path, "--no-inlines").stop_after(cgroup, 0.2)
    Path(f"/tmp/perf-{process.pid}.map").unlink()

    assert share_within(profile, [("<module>", "alone", "respond", "burn")]) >= 0.99, str(profile)


@one_version
def test_forked_workers_are_named_after_they_have_gone(profile_shop):
    profile = profile_shop("forks", options=["--group-by", "pid"])

    working = profile.where(lambda stack: chain(stack) == ("<module>", "forks", "worker", "burn"))
    assert working.total > profile.total / 2, str(profile)
    assert len(working.counts(lambda stack: stack.roots)) > 5


@one_version
def test_deep_recursion_is_whole(profile_shop):
    profile = profile_shop("deep", 200, options=["-F", 499])

    whole = profile.where(lambda stack: not stack.incomplete)
    assert whole.total > 0.9 * profile.total, str(profile)
    assert {chain(stack).count("descend") for stack in whole.stacks} == {201}


@one_version
def test_deeper_recursion_keeps_its_innermost_frames(profile_shop):
    profile = profile_shop("deep", 3000, options=["-F", 499])

    assert profile.share(lambda stack: stack.incomplete) == 1
    assert {stack.user[0] for stack in profile.stacks} == {"descend (shop.py)"}
    assert profile.share(lambda stack: chain(stack)[-1] == "burn") > 0.9


@one_version
def test_python_in_namespaces_of_its_own(capture, cgroup, python):
    begin(cgroup, "unshare", "--pid", "--fork", "--mount-proc", *python.shop("alone"))
    profile = capture("--cgroup", cgroup.path).stop_after(cgroup, 0.2)

    assert share_within(profile, [("<module>", "alone", "respond", "burn")]) >= 0.99


@pytest.mark.parametrize(
    "python, sampler, reason",
    [
        pytest.param("3.8", "bpf", "does not know", marks=full),
        ("system", "perf", "need the BPF sampler"),
    ],
    indirect=["python"],
)
def test_python_that_cannot_be_read_keeps_its_native_stack(
    capture, cgroup, python, sampler, reason
):
    begin(cgroup, python.program, "-B", interpreters.SHOP, "alone")
    running = capture("--cgroup", cgroup.path, "--no-inlines", "--sampler", sampler)
    profile = running.stop_after(cgroup, 0.2)

    (warning,) = running.warnings
    assert reason in warning
    assert set(profile.counts(chain)) == {()}
    assert profile.whole_share(python.program) >= 0.99


# py-spy 0.4 reads neither 3.15, nor the free-threaded builds, nor our tail-calling ones.
@full
@pytest.mark.parametrize(
    "python", ["system", "libpython", *(f"3.{minor}" for minor in range(9, 15))], indirect=True
)
def test_shares_agree_with_py_spy(capture, cgroup, sandbox, python, tmp_path):
    spy = interpreters.conda("py-spy", "py-spy") / "py-spy"
    process = begin(cgroup, *python.shop("serve"))
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    options = ("--rate", 499, "--duration", 15, "--nonblocking", "--function", "--format", "raw")
    sandbox.child("spy").run(spy, "record", *options, "-o", tmp_path / "spy", "-p", process.pid)
    ours = running.stop().counts(lambda stack: chain(stack)[2:3])

    theirs = Counter()
    for line in (tmp_path / "spy").read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        theirs[tuple(frame.split()[0] for frame in frames.split(";")[2:3])] += int(count)
    # It shows no native frames.
    ours["respond",] = ours.pop(("call_back",))
    for key in ours.keys() | theirs.keys():
        difference = ours[key] / ours.total() - theirs[key] / theirs.total()
        assert abs(difference) <= 0.03, (key, ours, theirs)
