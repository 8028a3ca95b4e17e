"""Ruby's and Perl's frames on the oldest kernel, and on arm64. They share a boot."""

import base64
import subprocess

import pytest

from guest import kernels, machine
from guest.capture import profile_of
from lib.build import agent_for
from perl import builds as perls
from perl import shop as perl_shop
from ruby import builds, shop
from ruby.test_ruby import YJIT, assert_whole_shop, is_timer_thread

pytestmark = pytest.mark.full
NATIVE_RUBY, NATIVE_PERL = "/usr/bin/native.so", "/usr/bin/native_perl.so"
PRAGMAS = "utf8.pm overload.pm overloading.pm strict.pm warnings.pm warnings".split()


@pytest.fixture(scope="module", params=[("5.10", "amd64"), ("6.12", "arm64")], ids="-".join)
def run(request, tmp_path_factory):
    """Debian's builds, with their C library, all in /usr/bin."""
    series, arch = request.param
    tree, perl_tree = builds.debian("trixie", arch), perls.debian("trixie", arch)
    ruby, perl = tree.root / "usr/bin/ruby3.3", perl_tree.root / "usr/bin/perl"
    module = tmp_path_factory.mktemp("perl") / "native_perl.so"
    module.symlink_to(perls.find("trixie", arch).module())
    files = [agent_for(arch), ruby, perl, module, builds.find("trixie", arch).extension("native")]
    files += [tree.loader, *tree.needs(ruby), *perl_tree.needs(perl)]
    pack = "tar", "-cz", "-C", perl_tree.libraries / "perl-base", *PRAGMAS
    pragmas = base64.b64encode(subprocess.check_output(pack)).decode()

    def run(program, interpreter, *arguments):
        script = f"""
            echo {pragmas} | base64 -d | tar -xz -C /tmp
            export PERL5LIB=/tmp
            export STACKFOLD_BPF_FULL=1 # a slow guest may find the runtime too late to wait for it
            cat >/tmp/{program.name} <<'END'\n{program.read_text()}END
            spawn shop /usr/bin/{tree.loader.name} --library-path /usr/bin \\
                /usr/bin/{interpreter} /tmp/{program.name} {" ".join(arguments)} >/tmp/out
            await grep -q begun /tmp/out
            record --cgroup /sys/fs/cgroup/shop --lines --no-inlines -F 99 -d 6
        """
        return profile_of(guest.run(script, 600)).where(lambda stack: not stack.kernel_only)

    with machine.boot(kernels.fetch(series, arch), files) as guest:
        yield run


def check(known, profile, callback):
    """An emulated CPU may take too long over a walk."""
    late = profile.stats["incomplete"]["time_budget"]
    assert sum(profile.stats["incomplete"].values()) - late <= 0.01 * profile.total, str(profile)
    in_time = profile.where(lambda stack: not stack.incomplete)
    assert in_time.total >= 100, str(profile)
    assert ("call_back", callback) in known.check(in_time)
    known.check_lines(in_time)


def test_ruby(run):
    profile = run(shop.PROGRAM, "ruby3.3 --disable-gems", NATIVE_RUBY)

    at_work = profile.where(lambda stack: not is_timer_thread(stack))
    check(shop.known("3.3"), at_work, "block in Cart#outsource")
    in_fiber = at_work.where(lambda stack: "Cart#in_fiber" in str(stack) and not stack.incomplete)
    assert in_fiber.total and len(in_fiber.counts(lambda stack: stack.user[0])) == 1, str(in_fiber)


def test_perl(run):
    check(perl_shop.KNOWN, run(perl_shop.PROGRAM, "perl", NATIVE_PERL), "Cart::called_back")


@pytest.mark.skipif(not builds.ARM64_YJIT, reason="RUBY_ARM64_YJIT_ROOTS names no build")
@pytest.mark.parametrize("prefix", builds.ARM64_YJIT, ids=str)
def test_yjit_on_arm64(prefix):
    ruby = builds.Ruby((prefix / "bin/ruby",), prefix, "arm64")
    files = agent_for("arm64"), *ruby.command, ruby.library, ruby.extension("native")
    script = f"""
        export STACKFOLD_BPF_FULL=1 LD_LIBRARY_PATH=/usr/bin
        cat >/tmp/shop.rb <<'END'\n{shop.PROGRAM.read_text()}END
        ruby --disable-gems --yjit -e 'exit RubyVM::YJIT.enabled?'
        spawn shop ruby --disable-gems {" ".join(YJIT)} /tmp/shop.rb {NATIVE_RUBY} >/tmp/out
        await grep -q begun /tmp/out
        used() {{ awk '/usage/ {{ print int($2 / 1e6) }}' /sys/fs/cgroup/shop/cpu.stat; }}
        work() {{ goal=$(($(used) + $1)); until [ $(used) -ge $goal ]; do sleep 0.5; done; }}
        work 15 # until YJIT has compiled it
        echo 1 >/sys/fs/cgroup/shop/cgroup.freeze
        agent -o out.folded --stats stats.json --cgroup /sys/fs/cgroup/shop --lines --no-inlines \\
            -F 199 2>log &
        await grep -q Sampling log
        await_idle
        echo 0 >/sys/fs/cgroup/shop/cgroup.freeze
        work 60
        echo 1 >/sys/fs/cgroup/shop/cgroup.freeze
        kill -INT $!; wait $!
        cat log >&2
    """
    # The usual CPU faults on the first use of each page in a forked child, and BPF cannot.
    with machine.boot(kernels.fetch("6.12", "arm64"), files, cpu=machine.PAUTH_CPU) as guest:
        profile = profile_of(guest.run(script, 900))
    at_work = profile.where(lambda stack: not stack.kernel_only and not is_timer_thread(stack))

    print(f"{at_work.share(lambda s: not s.incomplete):.2%} of {at_work.total} samples are whole")
    named = at_work.where(lambda stack: "#[unknown]" not in str(stack))
    assert named.total >= 0.99 * at_work.total, str(at_work)
    assert_whole_shop(ruby, named)
