"""JavaScript frames, in real builds of each version of Node, started with no flag."""

import re
from itertools import product

import pytest

from history.commands import query
from lib.profile import parse
from node import builds, patterns, shop
from python.test_python import begin

full = pytest.mark.full
USUAL = ["system", "26"]
OTHERS = [name for name in builds.OFFICIAL + builds.DEBIAN if name not in USUAL]
EVERY = USUAL + [pytest.param(name, marks=full) for name in OTHERS]
each_version = pytest.mark.parametrize("version", EVERY)
TIERS = {
    "interpreter": ["--jitless"],
    "baseline": ["--always-sparkplug", "--turbo-filter=none"],
    "maglev": ["--turbo-filter=none"],
}
# These are what a sample is least likely to find.
RARE = {("stock", "Lamp")}
CHURN = ("--expose-gc", "--stress-compaction", shop.HERE / "programs/churn.js")
REBUILT = ("--allow-natives-syntax", shop.HERE / "programs/rebuilt.js")


@pytest.fixture
def profile_node(capture, cgroup):
    def profile_node(*command, options=(), seconds=1.0):
        begin(cgroup, *command)
        running = capture("--cgroup", cgroup.path, "--no-inlines", *options, frequency=999)
        for _ in range(10):  # one wait may last only so long
            cgroup.wait_for_cpu(seconds / 10)
        profile = running.stop()
        assert not running.warnings and "perf-basic-prof" not in running.stderr, running.stderr
        return profile

    return profile_node


def assert_known_chains(profile):
    at_work = profile.where(shop.is_at_work)
    impossible = at_work.where(lambda stack: shop.edges(stack) - shop.EDGES)
    assert not impossible.total, str(impossible)
    print(f"{at_work.share(shop.is_whole):.2%} of {at_work.total} samples are whole")
    assert at_work.share(shop.is_whole) >= 0.99, str(at_work.where(lambda s: not shop.is_whole(s)))
    return set().union(*map(shop.edges, at_work.stacks))


def assert_lines_of_calls(profile):
    source = shop.PROGRAM.read_text().splitlines()
    calls = [
        (callee, line, stack.count)
        for stack in profile.stacks
        for (caller, line), (callee, _) in zip(shop.places(stack), shop.places(stack)[1:])
        if caller not in ("sort", "call_back")
    ]
    # Maglev gives some of the calls that it inlines into a loop the position of that loop.
    wrong = [
        (callee, line)
        for callee, line, _ in calls
        if line and callee not in source[line - 1] + source[line] * ("for (" in source[line - 1])
    ]
    assert not wrong
    assert sum(n for _, line, n in calls if line) >= 0.98 * sum(n for *_, n in calls)


@each_version
def test_known_chains_are_whole_and_have_their_lines(profile_node, version):
    profile = profile_node(builds.find(version), shop.PROGRAM, shop.addon(), options=["--lines"])

    assert assert_known_chains(profile) >= shop.EDGES - RARE
    assert_lines_of_calls(profile)


@full
@pytest.mark.parametrize(
    "version, tier",
    [*product(["18", "22", "26"], ["interpreter", "baseline"]), *product(["24", "26"], ["maglev"])],
)
def test_lower_tiers_alone(profile_node, version, tier):
    flags = [
        *TIERS[tier],
        *(["--maglev-filter=none"] if (version, tier) == ("26", "baseline") else []),
    ]
    command = builds.find(version), *flags, shop.PROGRAM, shop.addon()
    profile = profile_node(*command, options=["--lines"])

    assert assert_known_chains(profile) >= {("price", "paper"), ("Book", "mix")}
    assert_lines_of_calls(profile)


@pytest.mark.parametrize(
    "version, compiler",
    [
        ("26", "Maglev"),
        *(pytest.param(name, "Maglev", marks=full) for name in ("24", "25")),
        *(pytest.param(name, "Function", marks=full) for name in builds.OFFICIAL),
    ],
)
def test_code_that_was_given_up_during_a_call_keeps_what_it_had_inlined(
    profile_node, version, compiler
):
    program = shop.HERE / "programs/given_up.js"
    command = builds.find(version), "--allow-natives-syntax", program, compiler
    profile = profile_node(*command, seconds=0.1).within("wait (given_up.js)_[j]")

    expected = tuple(f"{name} (given_up.js)_[j]" for name in ("outer", "first", "wait"))
    assert profile.share(lambda stack: stack.since(expected[0])[:3] == expected) == 1, str(profile)


@pytest.mark.parametrize(
    "version, caller",
    [
        ("26", "function"),
        *(pytest.param(name, "function", marks=full) for name in builds.OFFICIAL[:-1]),
        *(pytest.param(name, "builtin", marks=full) for name in builds.OFFICIAL),
    ],
)
def test_frames_that_replace_inlined_calls_are_walked(profile_node, version, caller):
    command = builds.find(version), *REBUILT, caller
    profile = profile_node(*command, seconds=0.1).within("inner (rebuilt.js)_[j]")

    def chain(stack):
        return [frame.split()[0] for frame in stack.user if "(rebuilt.js)" in frame][-3:]

    assert profile.share(lambda s: chain(s) == ["outer", "middle", "inner"]) > 0.98, str(profile)


@full
def test_maglev_code_that_does_not_tell_what_it_has_inlined_ends_the_stack(profile_node):
    program = shop.HERE / "programs/given_up.js"
    profile = profile_node(builds.find("23"), "--allow-natives-syntax", program, "Maglev")
    waiting = profile.within("wait (given_up.js)_[j]")

    assert waiting.share(lambda stack: stack.frames[1] == "wait (given_up.js)_[j]") == 1
    assert profile.stats["incomplete"]["unreadable_function"] >= waiting.total


@pytest.mark.parametrize("version", ["26", *(pytest.param(name, marks=full) for name in OTHERS)])
def test_regular_expressions_are_named_by_their_patterns(profile_node, version):
    flags = ["--no-maglev"] * (version == "23")  # which ends stacks there: see the test above
    patterns.assert_named(profile_node(builds.find(version), *flags, patterns.PROGRAM, seconds=0.3))


@pytest.mark.parametrize("version", ["26", *(pytest.param(name, marks=full) for name in OTHERS)])
def test_parts_of_a_class_in_a_module_are_told_apart(profile_node, version, tmp_path):
    module = tmp_path / "größe.mjs"
    module.write_bytes((shop.HERE / "programs/classes.mjs").read_bytes())
    profile = profile_node(builds.find(version), module, seconds=0.3)
    suffix = " (größe.mjs)_[j]"
    chains = profile.within("spin" + suffix).counts(
        lambda stack: " ".join(f.removesuffix(suffix) for f in stack.user if f.endswith(suffix))
    )

    assert {chain.partition("define ")[2] for chain in chains} == {
        "<static_initializer> spin",
        "Plain <instance_members_initializer> spin",
        "Größe <instance_members_initializer> spin",
        "Größe #hidden spin",
        "get area spin",
    }


def test_short_runs_in_containers_are_named_after_they_have_gone(daemon, history, cgroup):
    """Each has a PID namespace of its own, and a script that no other process can see."""
    hide = 'mount -t tmpfs tmp /mnt && cp "$0" /mnt && exec "$@"'
    run = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", hide, shop.PROGRAM, "node")
    first = cgroup.child("first")
    begin(first, *run, "/mnt/shop.js", shop.addon())
    running = daemon("--cgroup", cgroup.path, "--sampler", "bpf", "-F", 499, "--max-memory", "1G")
    running.wait_for_name("(shop.js)")
    first.kill()
    later = cgroup.child("later")
    for _ in range(3):
        later.run(*run, "/mnt/shop.js", shop.addon(), 300)
    running.stop()

    profile = parse(query(history)[0]).where(lambda stack: stack.cgroup.endswith("later"))
    in_code = profile.where(shop.is_at_work)
    unnamed = in_code.where(lambda stack: not any(f.endswith("_[j]") for f in stack.user))
    assert unnamed.total <= 0.05 * in_code.total, str(unnamed)
    assert in_code.share(lambda stack: "serve" in shop.chain(stack)) > 0.3, str(in_code)
    assert not in_code.where(lambda stack: shop.edges(stack) - shop.EDGES).total


def made_frames(stack):
    """Each as its role, the numbers of the function and of its file, and its line."""
    pattern = r"(outer|middle|inner)(\d+) \(\D*(\d*)\.js(?::(\d+))?\)_\[j\]"
    matches = filter(None, (re.fullmatch(pattern, frame) for frame in stack.user))
    return [(match[1], int(match[2]), match[3], int(match[4] or 0)) for match in matches]


def is_right(stack):
    """An incomplete stack lacks only callers, wherever its leaf is."""
    frames, roles = made_frames(stack), ("outer", "middle", "inner")
    first = roles.index(frames[0][0]) if stack.incomplete else 0
    return all(
        nth < 3
        and (role, n, file) == (roles[nth], frames[0][1], str(n))
        and line in (0, n % 7 + nth + 1)
        for nth, (role, n, file, line) in enumerate(frames, first)
    )


@pytest.mark.parametrize(
    "version, seconds",
    [("26", 2), *(pytest.param(name, 60, marks=full) for name in ("18", "22", "26"))],
)
def test_no_wrong_name_while_code_comes_and_goes_and_moves(profile_node, version, seconds):
    profile = profile_node(builds.find(version), *CHURN, options=["--lines"], seconds=seconds)
    made = profile.where(made_frames)

    print(f"{made.total} samples in {len(made.counts(lambda s: made_frames(s)[0][1]))} scripts")
    assert not (wrong := made.where(lambda stack: not is_right(stack))).total, str(wrong)
    assert len(made.counts(lambda stack: made_frames(stack)[0][1])) >= 5 * seconds
    assert made.share(lambda stack: any("CollectGarbage" in frame for frame in stack.user)) > 0.1
    assert made.share(lambda stack: stack.incomplete) <= 0.02, str(made)


@full
@pytest.mark.parametrize("program", [CHURN, (*REBUILT, "function", 350)], ids=["churn", "rebuilt"])
def test_samples_before_the_file_is_read_have_whole_native_stacks(capture, cgroup, program):
    running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=499)
    running.wait_for_sampling()
    with running.paused():  # not for long, or the deep stacks would fill the ring
        begin(cgroup, builds.find("22"), *program)
    profile = running.stop_after(cgroup, 1)
    early = profile.where(lambda s: "[anonymous]" in s.user and "_[j]" not in "".join(s.user))

    assert early.total >= 30
    assert early.share(lambda stack: stack.incomplete) <= 0.03, str(early)


@pytest.mark.parametrize("depth", [pytest.param(400, marks=full), 3000])
def test_deep_recursion_is_named_also_where_its_root_is_out_of_reach(capture, cgroup, depth):
    begin(cgroup, "node", shop.HERE / "programs/deep.js", depth)
    running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=99)
    profile = running.stop_after(cgroup, 1).where(lambda stack: len(stack.user) > 400)
    named = profile.where(lambda stack: stack.user.count("down (deep.js)_[j]") >= 400)

    assert named.total >= 0.6 * profile.total > 0, str(profile)
    assert named.within("spin (deep.js)_[j]").share(lambda s: s.incomplete) == (depth > 512)


@full
def test_unknown_version_keeps_native_frames_with_one_warning(capture, cgroup, tmp_path):
    renamed = tmp_path / "node"
    renamed.write_bytes(builds.find("26").read_bytes().replace(b"6minor_E\0", b"6minox_E\0"))
    renamed.chmod(0o755)
    begin(cgroup, renamed, shop.PROGRAM, shop.addon())
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    profile = running.stop_after(cgroup, 0.3)
    renamed.unlink()

    assert len(running.warnings) == 1 and "(it knows 18 to 26)" in running.warnings[0]
    assert not profile.where(lambda stack: any(f.endswith("_[j]") for f in stack.user)).total
    assert profile.share(lambda s: "[anonymous]" in s.user and not s.incomplete) > 0.5
