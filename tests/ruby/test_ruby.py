"""Ruby frames, in real builds of each version, started with no flag but that for YJIT."""

import re

import pytest

from history.commands import query
from lib.build import ROOT
from lib.entry import output_of
from lib.profile import parse
from lib.wait import wait_until
from python.test_python import begin
from ruby import builds, shop

full = pytest.mark.full
NEWEST = "4.0.6"
# Debian's builds are stripped.
WITH_YJIT = ["system", "3.3.6", "3.4.8", "4.0.2", NEWEST]
EVERY = [*WITH_YJIT, "3.2.2", "trixie"]
YJIT = ["--yjit", "--yjit-call-threshold=2"]
# These are what a sample is least likely to find.
RARE = {"Kernel#throw", "Fiber.yield", "Fiber#resume", "throw", "yield", "resume"}


def is_timer_thread(stack):
    """In a stripped build it is known by being too shallow to have reached Ruby code."""
    is_shallow = len(stack.user) < 8 and ".rb" not in str(stack) and not stack.incomplete
    return is_shallow or any(frame.startswith("timer_thread_func") for frame in stack.user)


def cases(usual, others):
    return [*usual, *(pytest.param(*case, marks=full) for case in others if case not in usual)]


@pytest.fixture
def profile_ruby(capture, cgroup):
    def profile_ruby(ruby, *arguments, options=(), seconds=1.0, frequency=1999):
        begin(cgroup, *ruby.command, "--disable-gems", *arguments)
        cgroup.wait_for_cpu(0.1)
        running = capture("--cgroup", cgroup.path, "--no-inlines", *options, frequency=frequency)
        profile = running.stop_after(cgroup, seconds)
        assert not running.warnings and "yjit-perf" not in running.stderr, running.stderr
        return profile.where(lambda stack: not stack.kernel_only and not is_timer_thread(stack))

    return profile_ruby


def assert_whole_shop(ruby, profile):
    known = shop.known(ruby.version)
    assert {callee for _, callee in known.all_edges - known.check(profile)} <= RARE
    known.check_lines(profile)
    assert not profile.within("[anonymous]").total


@pytest.mark.parametrize(
    "name, flags",
    cases(
        [("system", []), (NEWEST, YJIT)],
        [*((name, []) for name in EVERY), *((name, YJIT) for name in WITH_YJIT)],
    ),
    ids=lambda value: value if isinstance(value, str) else "yjit" if value else "interpreter",
)
def test_known_chains_are_whole_and_have_their_lines(profile_ruby, name, flags):
    ruby = builds.find(name)
    arguments = *flags, shop.PROGRAM, ruby.extension("native")

    assert_whole_shop(ruby, profile_ruby(ruby, *arguments, options=["--lines"]))


@full
@pytest.mark.parametrize("name", ["3.4.8", NEWEST])
def test_stripped_copy_does_as_well(profile_ruby, name, tmp_path):
    ruby = builds.find(name)
    output_of("strip", "-o", tmp_path / ruby.library.name, ruby.library)
    paths = f"LD_PRELOAD={tmp_path / ruby.library.name}", f"LD_LIBRARY_PATH={ruby.prefix}/lib"
    stripped = builds.Ruby(("env", *paths, *ruby.command), ruby.prefix)
    arguments = *YJIT, shop.PROGRAM, ruby.extension("native")
    profile = profile_ruby(stripped, *arguments, options=["--lines"])

    assert_whole_shop(ruby, profile)
    assert not profile.within("vm_yield_setup_args").total + profile.within("rb_vm_exec").total


@full
def test_stacks_are_whole_while_yjit_compiles(profile_ruby):
    """Generated code calls the compiler, which makes that code writable and not executable."""
    method = "def made(n) = n > 0 ? (n.odd? ? made(n - 1) : made(n - 2)) : n.to_s.size"
    script = (
        f'$stdout.sync = true; puts "begun"; loop {{ eval "{method}"; 5.times {{ made(_1) }} }}'
    )
    profile = profile_ruby(builds.find(NEWEST), *YJIT, "-W0", "-e", script)

    compiling = profile.where(lambda stack: "branch_stub_hit" in str(stack))
    assert compiling.total > 0.1 * profile.total, str(profile)
    # Inside mprotect itself, the mapping cannot be read.
    reasons = profile.stats["incomplete"]
    assert sum(reasons.values()) - reasons["mapping_changing"] <= 0.002 * profile.total, reasons
    assert compiling.share(lambda stack: stack.incomplete) <= 0.05, reasons


@full
def test_yjit_with_frame_pointers(profile_ruby):
    ruby = builds.find(NEWEST)
    arguments = *YJIT, "--yjit-perf=fp", shop.PROGRAM, ruby.extension("native")

    assert_whole_shop(ruby, profile_ruby(ruby, *arguments, options=["--lines"]))


@pytest.mark.parametrize(
    "name",
    [name if name in ("system", NEWEST) else pytest.param(name, marks=full) for name in EVERY],
)
def test_table_has_the_row_that_ruby_itself_gives(name):
    ruby = builds.find(name)
    row = ruby.run(builds.HERE / "programs/layout.rb", ruby.extension("layout"))

    assert f"\t{row},\n" in (ROOT / "user/runtime/ruby_versions.c").read_text()


def check_short_runs(daemon, history, cgroup, known, function, interpreter, library):
    """Each has a PID namespace of its own, and a script that no other process can see.

    A first run makes the interpreter known. The later ones must show `function`, which the script
    spends its time in, though they have gone.
    """
    hide = 'mount -t tmpfs tmp /mnt && cp "$0" /mnt && exec "$@"'
    run = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", hide, known.program)
    run += (*interpreter, f"/mnt/{known.program.name}", library)
    first = cgroup.child("first")
    begin(first, *run)
    running = daemon("--cgroup", cgroup.path, "--sampler", "bpf", "-F", 499, "--max-memory", "1G")
    running.wait_for_intervals(1)
    wait_until(lambda: function.encode() in query(history)[0], "the interpreter to be known")
    first.kill()
    later = cgroup.child("later")
    for _ in range(2):
        later.run(*run, 0.3)
    running.stop()

    profile = parse(query(history)[0]).where(lambda stack: stack.cgroup.endswith("later"))
    at_work = profile.where(lambda stack: function in known.chain(stack))
    assert at_work.total >= 0.4 * profile.total > 0, str(profile)
    known.check(at_work)


@pytest.mark.parametrize(
    "name, first_line",
    cases([("system", "#!/usr/bin/env -S A=b ruby")], [("system", ""), (NEWEST, "#! {} -w")]),
)
def test_command_is_named_from_its_first_method(capture, tmp_path, name, first_line):
    """Ruby's program is only a launcher, and a script is not even that."""
    ruby, script = builds.find(name).command[0], tmp_path / "brief.rb"
    script.write_text(first_line.format(ruby) + "\ndef brief = 500_000.times { _1 }\nbrief\n")
    script.chmod(0o755)
    command = [script] if first_line else [ruby, script]
    profile = capture("--", *command, frequency=4999).finish()

    assert profile.where(lambda stack: "brief (" in str(stack)).total >= 20, str(profile)
    # What Ruby calls in other libraries, as it starts, may still come before their tables.
    assert profile.stats["incomplete"]["walker_pending"] <= 0.1 * profile.total, profile.stats


def test_short_runs_in_containers_are_named_after_they_have_gone(daemon, history, cgroup):
    ruby = builds.find("system")
    interpreter, known = (*ruby.command, "--disable-gems"), shop.known(ruby.version)
    check_short_runs(
        daemon, history, cgroup, known, shop.MIX, interpreter, ruby.extension("native")
    )


@pytest.mark.parametrize(
    "name, frame",
    [pytest.param("system", "Object#spin", marks=full), (NEWEST, "Object#spin (made.rb:2)")],
)
def test_evaluated_string_has_the_place_of_its_eval_or_none(profile_ruby, tmp_path, name, frame):
    program = tmp_path / "made.rb"
    program.write_text(
        """puts :begun; $>.flush
        eval %q(eval "\\n" * 40 + "def spin = (nil while true)")
        spin"""
    )
    profile = profile_ruby(builds.find(name), program, options=["--lines"], seconds=0.05)

    assert profile.within(frame).total >= 0.9 * profile.total > 0, str(profile)


@full
@pytest.mark.parametrize("first", ["n += 0", "Process.pid"], ids=["start", "call"])
def test_yjit_does_not_book_a_loop_on_the_line_before(profile_ruby, first):
    script = f"def spin(n)\n{first}\nn -= 1 while n > 0\nend\n"
    script += "puts :begun; $>.flush; loop { spin(100_000) }"
    arguments = *YJIT, "-e", script
    profile = profile_ruby(builds.find(NEWEST), *arguments, options=["--lines"], seconds=0.2)

    assert profile.within("Object#spin (-e)").total >= 0.9 * profile.total > 0, str(profile)


def made_frames(stack):
    """Each as the numbers of its class, method and file, and its line."""
    pattern = r"(?:block in )?(?:Made(\d+)#)?(outer|inner)(\d+) \(made(\d+)\.rb(?::(\d+))?\)"
    return [match.groups() for frame in stack.user if (match := re.fullmatch(pattern, frame))]


def is_right(stack):
    n = made_frames(stack)[0][2]
    return all(
        {owner or n, method, file} == {n}
        and line in (None, str(int(n) % 7 + 1 + (role == "inner")))
        for owner, role, method, file, line in made_frames(stack)
    )


@pytest.mark.parametrize(
    "name, seconds", cases([(NEWEST, 1)], [(name, 10) for name in ("system", "3.4.8", NEWEST)])
)
def test_no_wrong_name_while_code_comes_and_goes_and_moves(profile_ruby, name, seconds):
    arguments = *YJIT, builds.HERE / "programs/churn.rb"
    profile = profile_ruby(builds.find(name), *arguments, options=["--lines"], seconds=seconds)
    made = profile.where(made_frames)

    assert not (wrong := made.where(lambda stack: not is_right(stack))).total, str(wrong)
    assert len(made.counts(lambda stack: made_frames(stack)[0][2])) >= 50 * seconds
    assert made.share(lambda stack: stack.incomplete) <= 0.02, str(made)


@pytest.mark.parametrize("depth", [pytest.param(400, marks=full), 3000])
def test_deep_recursion_keeps_its_innermost_frames(profile_ruby, depth):
    script = "def down(n) = n > 0 ? down(n - 1) : (n += 1 while n >= 0)\n"
    script += f"puts :begun; $>.flush; down {depth}"
    profile = profile_ruby(builds.find("system"), "-e", script, seconds=0.3, frequency=99)
    deep = profile.where(lambda stack: stack.user.count("Object#down (-e)") > 400)

    # The others have run out of time.
    assert deep.total >= 0.5 * profile.total > 0, str(profile)
    assert deep.share(lambda stack: stack.incomplete) == (depth > 512)


@full
def test_unknown_version_keeps_native_frames_with_one_warning(capture, cgroup):
    script = "puts :begun; $>.flush; loop {}"
    begin(cgroup, *builds.find("2.7.2").command, "--disable-gems", "-e", script)
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    profile = running.stop_after(cgroup, 0.1)

    assert len(running.warnings) == 1 and "(it knows 3.1 to 4.0)" in running.warnings[0]
    assert profile.share(lambda s: "ruby_run_node" in s.user and not s.incomplete) > 0.9
    assert not profile.within("<main> (-e)").total
