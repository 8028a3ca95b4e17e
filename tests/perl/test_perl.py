"""Perl frames, in real builds of each version, started with no flag."""

import re

import pytest

from lib.build import ROOT
from perl import builds, shop
from python.test_python import begin
from ruby.test_ruby import check_short_runs

full = pytest.mark.full
EVERY = ["system", *(pytest.param(name, marks=full) for name in ("trixie", "5.44", *builds.OTHERS))]
each_build = pytest.mark.parametrize("name", EVERY)
BEGUN = '$| = 1; print "begun\\n";'


@pytest.fixture
def profile_perl(capture, cgroup):
    def profile_perl(perl, *arguments, options=(), seconds=1.0):
        begin(cgroup, *perl.command, *arguments)
        running = capture("--cgroup", cgroup.path, "--no-inlines", *options, frequency=1999)
        profile = running.stop_after(cgroup, seconds)
        assert not running.warnings, running.stderr
        return profile.where(lambda stack: not stack.kernel_only)

    return profile_perl


@each_build
def test_known_chains_are_whole_and_have_their_lines(profile_perl, name):
    perl = builds.find(name)
    profile = profile_perl(perl, shop.PROGRAM, perl.module(), options=["--lines"])

    unseen = shop.KNOWN.all_edges - shop.KNOWN.check(profile)
    has_threads = perl.row().startswith("1")
    assert not [edge for edge in unseen if has_threads or "main::in_thread" not in edge]
    shop.KNOWN.check_lines(profile)


@each_build
def test_table_has_the_row_that_the_headers_give(name):
    perl = builds.find(name)
    table = (ROOT / "user/runtime/perl_versions.c").read_text()
    first, last = re.search(rf"{{ (\d+), (\d+), {perl.row()} }}", table).groups()

    assert int(first) <= int(perl.run("print $^V").split(".")[1]) <= int(last)


ODD_CALLS = {
    "eval": ('eval "spin()"', ["<eval>"]),
    "require": ('unshift @INC, sub { \\"spin()" }; require Made', ["<require>"]),
    "begin": ('eval "BEGIN { spin() }"', ["<eval>", "main::BEGIN"]),
    "sort": ("my @all = sort { spin() } 1, 2", []),
    "pattern": ('"a" =~ /a(?{ spin() })/', []),
    "lexical": ("my sub mine { spin() } mine()", ["mine"]),
    "goto": ("sub gone { goto &spin } gone()", []),
    "destructor": (
        "sub DESTROY { spin() } my $object = bless []; undef $object; 1",
        ["main::DESTROY"],
    ),
    "signal": ('$SIG{HUP} = sub { spin() }; kill "HUP", $$; sleep', ["main::__ANON__"]),
}


@full
@pytest.mark.parametrize("name", ["system", "5.44", *builds.OTHERS])
@pytest.mark.parametrize("kind", ODD_CALLS)
def test_other_ways_to_call(profile_perl, name, kind):
    code, between = ODD_CALLS[kind]
    script = f"sub spin {{ {BEGUN} 1 while 1 }} {code}"
    profile = profile_perl(builds.find(name), "-e", script, seconds=0.1)

    def chain(stack):
        return [f.split()[0] for f in stack.user if re.match(r"<|main::|mine", f)]

    expected = ["<main>", *between, "main::spin"]
    assert profile.share(lambda s: chain(s) == expected and not s.incomplete) >= 0.99, str(profile)


ELSEWHERE = {
    "format": ("format STDOUT =\n@<\nspin()\n.", "write"),
    "pattern": ("$pattern = qr/(?{ spin() })/;", "'a' =~ $pattern"),
}


@pytest.mark.parametrize("kind", ELSEWHERE)
def test_code_without_a_frame_does_not_lend_its_line(profile_perl, kind):
    """It stands in another file than the sub that runs it."""
    definition, use = ELSEWHERE[kind]
    script = f"sub spin {{ {BEGUN} 1 while 1 }}\nsub user {{ {use} }}\n"
    script += f'#line 70 "other.pl"\n{definition}\nuser()'
    profile = profile_perl(builds.find("system"), "-e", script, options=["--lines"], seconds=0.05)

    assert profile.within("main::user (-e:2)").total >= 0.9 * profile.total > 0, str(profile)


def test_short_runs_in_containers_are_named_after_they_have_gone(daemon, history, cgroup):
    perl = builds.find("system")
    check_short_runs(daemon, history, cgroup, shop.KNOWN, shop.MIX, perl.command, perl.module())


def made_frames(stack):
    """Each as the numbers of its package, sub and file, and its line."""
    pattern = r"Made(\d+)::(outer|inner)(\d+) \(made(\d+)\.pl(?::(\d+))?\)"
    return [match.groups() for frame in stack.user if (match := re.fullmatch(pattern, frame))]


def is_right(stack):
    n = made_frames(stack)[0][0]
    return all(
        {package, sub, file} == {n} and line in (None, str(int(n) % 7 + 1 + (role == "inner")))
        for package, role, sub, file, line in made_frames(stack)
    )


@each_build
def test_no_wrong_name_while_code_comes_and_goes(profile_perl, name):
    program = builds.HERE / "programs/churn.pl"
    profile = profile_perl(builds.find(name), program, options=["--lines"], seconds=0.5)
    made = profile.where(made_frames)

    assert not (wrong := made.where(lambda stack: not is_right(stack))).total, str(wrong)
    assert len(made.counts(lambda stack: made_frames(stack)[0][0])) >= 100
    assert profile.share(lambda stack: stack.incomplete) <= 0.02, str(profile)


@full
def test_pod2man_is_whole(profile_perl):
    """The program is run again and again in one process, which has been read beforehand."""
    pod = "$INC{'Pod/Simple/BlackBox.pm'}"
    script = f"use Pod::Man; {BEGUN} do {{ @ARGV = ({pod} =~ s/\\/BlackBox.pm/.pod/r, '/dev/null');"
    script += 'do "/usr/bin/pod2man" } while 1'
    profile = profile_perl(
        builds.find("system"), "-e", "BEGIN { *CORE::GLOBAL::exit = sub {} }" + script, seconds=2
    )

    assert profile.share(lambda s: "<main> (-e)" in s.user and not s.incomplete) >= 0.98
    assert (
        profile.within("Pod::Simple::BlackBox::parse_lines (BlackBox.pm)").total
        > 0.5 * profile.total
    )


@full
def test_unknown_version_keeps_native_frames_with_one_warning(capture, cgroup):
    begin(cgroup, *builds.find("5.32").command, "-e", f"{BEGUN} 1 while 1")
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    profile = running.stop_after(cgroup, 0.1)

    assert len(running.warnings) == 1 and "(it knows 5.36 to 5.44)" in running.warnings[0]
    assert profile.share(lambda s: "Perl_runops_standard" in s.user and not s.incomplete) > 0.9
