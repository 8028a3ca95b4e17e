"""PHP's frames, in real builds of each version."""

import re

import pytest

from e2e.test_full_build import FULL, programs
from history.commands import query
from lib.build import ROOT, build
from lib.entry import output_of
from lib.profile import parse
from lib.wait import wait_until
from php import builds, shop
from php.shop import assert_chains, begin, chain
from python.interpreters import Missing

full = pytest.mark.full
USUAL = "8.2"
VERSIONS = ["7.4", "8.0", "8.1", USUAL, "8.4", "8.5", *builds.THREAD_SAFE]
JITS = ["tracing", "function"]


def matrix(versions, tiers, by_default=("plain", "tracing")):
    """Only the usual version runs by default."""
    cases = [
        pytest.param(version, tier, marks=() if version == USUAL and tier in by_default else full)
        for version in versions
        for tier in tiers
        if version != "7.4" or tier not in JITS
    ]
    return pytest.mark.parametrize("php, tier", cases, indirect=["php"])


@pytest.fixture
def php(request):
    try:
        return builds.find(getattr(request, "param", USUAL))
    except Missing as reason:
        pytest.skip(str(reason))


@pytest.fixture
def profile_shop(capture, cgroup, php):
    def profile_shop(tier, *arguments, options=(), seconds=0.3):
        begin(cgroup, *php.command(tier, builds.SHOP, *arguments))
        running = capture("--cgroup", cgroup.path, "--no-inlines", *options, frequency=1999)
        return running.stop_after(cgroup, seconds).where(lambda stack: stack.user)

    return profile_shop


@matrix(VERSIONS, ["plain"])
def test_offsets_are_those_of_the_headers(php, tier):
    table = ROOT / "user/runtime/php_versions.c"
    flags = f"-I{ROOT}/include", f"-I{ROOT}/user", str(table), f"-DTABLE={table.stat().st_mtime_ns}"
    program = build(str(builds.HERE / "layout.c"), *php.include_flags, *flags, "-w")

    from_headers, from_table, _ = output_of(program).split("\n")
    assert from_headers == from_table


@matrix(VERSIONS, builds.TIERS)
def test_methods_generators_and_callbacks_show_their_chains(profile_shop, php, tier):
    profile = profile_shop(tier, "serve", seconds=0.5)

    assert_chains(profile, shop.SERVING, shop.BRIEF)
    assert profile.whole_share(php.program) >= 0.99
    assert profile.share(lambda stack: "execute_ex" in stack.user) < 0.01
    # The JIT's code is no frame of its own. That of a regular expression is.
    generated = profile.within("[anonymous]").where(lambda stack: not stack.incomplete)
    assert generated.total == generated.within("preg_match").total


@matrix(VERSIONS[1:], JITS)
def test_jit_runs_in_these_tests(php, tier):
    script = "var_export(opcache_get_status()['jit']['on']);"

    assert output_of(*php.command(tier, "-r", script)) == "true"


@matrix(VERSIONS, ["plain", "tracing"], by_default=["tracing"])
def test_no_frame_moves_past_the_extension_as_calls_begin_and_end(profile_shop, tier):
    profile = profile_shop(tier, "brief_calls")

    assert_chains(profile, [("{main}", "brief_calls", "call_back", "zif_call_back", "nothing")])


@matrix(VERSIONS, ["plain", "tracing"], by_default=["plain"])
def test_lines_are_those_that_run(profile_shop, tier):
    profile = profile_shop(tier, "serve", options=["--lines"])
    source = ["", *builds.SHOP.read_text().splitlines()]

    def comments(stack):
        numbers = (re.search(r"shop\.php:?(\d*)\)$", frame) for frame in stack.user)
        return [source[int(match[1] or 0)].partition("// ")[2] for match in numbers if match]

    generating = profile.where(lambda stack: chain(stack)[-2:] == ("items", "burn"))
    # The JIT does not record where the innermost function is.
    leaf = "" if tier in JITS else "burning"
    expected = ["in serve", "delegating", "delegating", "in the generator", leaf]
    assert generating.share(lambda stack: comments(stack)[1:] == expected) > 0.9, str(generating)


@matrix(VERSIONS[2:], ["tracing"])
def test_fiber_has_a_stack_of_its_own(profile_shop, tier):
    profile = profile_shop(tier, "fibers", 40000)

    assert_chains(profile, shop.IN_FIBERS)


@full
@pytest.mark.skipif(not builds.THREAD_SAFE, reason="PHP_ZTS_ROOTS names no thread-safe build")
@matrix(builds.THREAD_SAFE, ["plain", "tracing"])
def test_each_thread_of_a_stripped_library_has_its_own_frames(capture, cgroup, php, tier, tmp_path):
    library, settings = tmp_path / "libphp.so", tmp_path / "php.ini"
    output_of("strip", "-o", library, php.root / "lib/libphp.so")
    settings.write_text("".join(f"{name}={value}\n" for name, value in php.settings(tier).items()))
    flags = *php.include_flags, "-pthread", f"-L{php.root}/lib", "-lphp"
    host = build(str(builds.HERE / "threads.c"), *flags)
    begin(cgroup, "env", f"LD_LIBRARY_PATH={tmp_path}", host, settings, builds.SHOP)
    running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=1999)
    profile = running.stop_after(cgroup, 1).where(lambda stack: stack.user)

    second = profile.within("second_thread")
    assert not running.warnings and second.total > 0.2 * profile.total
    assert_chains(second, [("{main}", "descend", "burn")])
    assert_chains(profile.where(lambda s: "second_thread" not in s.user), shop.SERVING, shop.BRIEF)


def test_frames_keep_to_their_own_stack_while_fibers_switch(profile_shop, php):
    named = profile_shop("plain", "fibers", 1).where(chain)

    in_fiber = named.where(lambda stack: chain(stack)[0] == "task")
    assert in_fiber.total > 50 and not in_fiber.within("zend_execute").total
    assert named.within("zend_execute").total == named.total - in_fiber.total


def test_code_that_is_freed_and_made_again_is_named(profile_shop):
    profile = profile_shop("plain", "reuse")

    expected = [("{main}", "reuse", side, "{closure}", "burn") for side in ("left", "right")]
    assert_chains(profile, expected, [("{main}", "reuse", "{main}")])
    # The file of code from eval() tells the line of that call.
    places = profile.within("Shop\\burn (shop.php)").counts(
        lambda stack: stack.since("zend_execute")[3:5]
    )
    assert len(places) == len({closure for _, closure in places}) == 2


@pytest.mark.parametrize("depth, shown", [pytest.param(400, 401, marks=full), (3000, 509)])
def test_deep_recursion_keeps_its_innermost_frames(profile_shop, depth, shown):
    profile = profile_shop("plain", "descend", depth, options=["-F", 199])

    burning = profile.where(lambda stack: chain(stack)[-1:] == ("burn",))
    assert burning.total > 0.9 * profile.total, str(profile)
    shapes = burning.counts(lambda stack: (chain(stack).count("descend"), stack.incomplete))
    assert shapes[shown, shown < depth] > 0.8 * burning.total, shapes


def test_short_runs_in_containers_are_named_after_they_have_gone(daemon, history, cgroup, php):
    """Each has a PID namespace of its own, and a script that no other process can see."""
    hide = 'mount -t tmpfs tmp /mnt && cp "$0" /mnt && exec "$@"'
    isolate = "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", hide, builds.SHOP
    run = *isolate, *php.command("tracing", "/mnt/shop.php", "serve")
    first, later = cgroup.child("first"), cgroup.child("later")
    running = daemon("--cgroup", cgroup.path, "--sampler", "bpf", "-F", 999, "--max-memory", "1G")
    running.wait_for_sampling()
    begin(first, *run)  # only now, so that the libraries of its start are met too
    running.wait_for_name("zif_spin")
    running.wait_for_name("search (shop.php);preg_match")
    first.kill()
    for _ in range(3):
        later.run(*run, 60)
    running.stop()

    profile = parse(query(history)[0]).where(lambda stack: stack.cgroup.endswith("later"))
    brief = [*shop.BRIEF, ("{main}", "array_map")]
    assert_chains(profile.where(lambda s: s.user), shop.SERVING, brief, from_start=True)


@pytest.mark.parametrize(
    "php, sampler, reason",
    [
        pytest.param("7.3", "bpf", "does not know", marks=full),
        (USUAL, "perf", "need the BPF sampler"),
    ],
    indirect=["php"],
)
def test_php_that_cannot_be_read_keeps_its_native_stack(capture, cgroup, php, sampler, reason):
    begin(cgroup, *php.launcher, php.program, "-n", builds.SHOP, "descend", 0)
    running = capture("--cgroup", cgroup.path, "--no-inlines", "--sampler", sampler)
    profile = running.stop_after(cgroup, 0.2)

    (warning,) = running.warnings
    assert reason in warning
    assert set(profile.counts(chain)) == {()}
    assert profile.whole_share(php.program) >= 0.99


@pytest.mark.parametrize(
    "build_id, flags, reason",
    [
        ("API20240924,TS", ["-rdynamic", "-s"], "does not export executor_globals"),
        ("API20990101,NTS", ["-rdynamic", "-s"], "does not know"),
        ("API20240924,NTS", ["-rdynamic", "-s"], "does not export executor_globals"),
        ("API20240924,NTS", ["-static", "-s"], "static PHP that has been stripped"),
        ("API20240924,TS", ["-static-pie", "-s"], "static PHP that has been stripped"),
        ("API20240924,JSON", ["-static", "-s"], None),
    ],
)
def test_build_that_cannot_be_read_says_why(capture, cgroup, build_id, flags, reason):
    begin(cgroup, build(str(builds.HERE / "unreadable.c"), f'-DBUILD_ID="{build_id}"', *flags))
    running = capture("--cgroup", cgroup.path)
    profile = running.stop_after(cgroup, 0.05)

    assert [reason in warning for warning in running.warnings] == ([True] if reason else [])
    assert profile.share(lambda stack: stack.incomplete) < 0.05, str(profile)


@pytest.mark.parametrize(
    "php, tier", [(USUAL, "plain"), pytest.param("8.5", "tracing", marks=full)], indirect=["php"]
)
def test_samples_before_the_walker_has_loaded_say_so(capture, cgroup, php, tier):
    command = php.command(tier, builds.SHOP, "descend", 0)
    running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=1999)
    begin(cgroup, *command)
    wait_until(lambda: programs(running) == FULL, "the full build")
    profile = running.stop_after(cgroup, 0.1)

    pending = profile.stats["incomplete"]["walker_pending"]
    assert 0 < pending <= profile.where(lambda s: s.incomplete and not chain(s)).total, str(profile)
    assert profile.where(lambda stack: chain(stack)[-1:] == ("burn",)).total > 20
    # A sample may fall where the loop has begun and the script has not, but no two do.
    assert profile.within("execute_ex").where(lambda s: not s.incomplete).total <= 1, str(profile)


MATCH_THEN_BURN = r"""<?php
function burn() { for ($x = $i = 0; $i < 10000000; $i++) $x = ($x * 3 + $i) & 0xffff; return $x; }
preg_match('/(\w+)\s+(\d+)\s+(\w+)!|(\w)\4{5}/', str_repeat('an order of 12 items, ', 6000));
burn();
"""


@full
def test_new_process_that_begins_in_a_regular_expression_has_few_bad_frames(
    capture, cgroup, php, tmp_path
):
    """PHP's file is not found from there, and the next search must not be long in coming."""
    (tmp_path / "match.php").write_text(MATCH_THEN_BURN)
    running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=1999)
    for _ in range(100):
        cgroup.run(*php.command("tracing", tmp_path / "match.php"))
    profile = running.stop()

    assert profile.within("burn (match.php)").total > 0.1 * profile.total, str(profile)
    assert profile.stats["incomplete"]["bad_frame"] < 0.03 * profile.total, str(profile)
