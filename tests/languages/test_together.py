"""One capture and one daemon, of a cgroup tree in which every language runs at once."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from dotnet import sdks
from history.commands import query
from hotspot import jdks
from lib.profile import parse
from lib.together import part_of
from lib.wait import wait_until
from php import builds as php
from python.interpreters import SYSTEM, Missing

PROGRAMS = Path(__file__).with_name("programs")
SECONDS_EACH = 0.25
# By the words of --only: a caller and its callee, which most of the program's samples have.
CALLS = {
    "python": r"serve \(shop.py\);total \(shop.py\)",
    "java": r"Shop.main_\[j\];Shop.first_\[j\]|Second.run_\[j\];Shop.second_\[j\]",
    "js": r"serve \(shop.js\)_\[j\];total \(shop.js\)_\[j\]",
    "dotnet": r"Main_\[j\];Shop.Cart.First_|Second_\[j\];Shop\.|WorkerThreadStart_\[j\];System\.",
    "php": r"serve \(shop.php\);total \(shop.php\)",
    "ruby": r"serve \(shop.rb\);(Object#)?total \(shop.rb\)",
    "perl": r"main::serve \(shop.pl\);main::total \(shop.pl\)",
}


def commands():
    shop_in_java = "-XX:TieredStopAtLevel=1", "-cp", jdks.classes(), "Shop", jdks.native_library()
    return {
        "python": (SYSTEM, "-B", PROGRAMS / "shop.py"),
        "java": (jdks.find("system") / "java", *shop_in_java),
        "js": ("node", PROGRAMS / "shop.js"),
        "dotnet": sdks.find("10").shop("TieredCompilation=0"),
        "php": php.find("8.2").command("plain", PROGRAMS / "shop.php"),
        "ruby": ("ruby", PROGRAMS / "shop.rb"),
        "perl": ("perl", PROGRAMS / "shop.pl"),
    }


def wait_for_rest(home):
    """Until the agents have read all that they have met, however busy the machine is."""
    readings = []

    def is_at_rest():
        stats = (
            Path(f"/proc/{tid}/stat") for tid in (home.path / "cgroup.threads").read_text().split()
        )
        try:
            readings.append(all(stat.read_text().rpartition(") ")[2][0] == "S" for stat in stats))
        except OSError:  # a worker has ended
            readings.append(False)
        return readings[-5:] == [True] * 5

    wait_until(is_at_rest, "the agents to read the programs")


@pytest.fixture
def tenants(cgroup):
    """A cgroup for each language. Each is frozen once it has begun, to leave the CPUs free."""
    try:
        planned = commands()
    except Missing as reason:
        pytest.skip(str(reason))
    cgroups = {language: cgroup.child(language) for language in planned}
    for language, tenant in cgroups.items():
        process = tenant.spawn(*planned[language], stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"begun\n"
        tenant.freeze()
    return cgroups


def assert_all_named(profile, tenants):
    for language, tenant in tenants.items():
        part = part_of(profile, tenant).where(lambda stack: not stack.kernel_only)
        # The compilers and collectors of Java and .NET have threads with no frame of the language.
        if language in ("java", "dotnet", "js"):
            part = part.where(lambda stack: re.search(r"_\[j\]|\[anonymous\]", str(stack)))
        named = part.where(lambda s: not s.incomplete and re.search(CALLS[language], str(s)))
        print(f"{language}: {named.total} of {part.total} samples")
        assert named.total >= max(50, 0.9 * part.total), f"{language}: {part}"


def let_run(tenants, cpu_seconds):
    goals = {tenant: tenant.cpu_seconds() + cpu_seconds for tenant in tenants.values()}
    for tenant in goals:
        tenant.thaw()

    def have_run():
        for tenant in [tenant for tenant, goal in goals.items() if tenant.cpu_seconds() > goal]:
            tenant.freeze()
            del goals[tenant]
        return not goals

    wait_until(have_run, "all to run")


def introduce(tenants, running):
    """Until the daemon has named each language. It reads a program when it first samples it."""

    def knows_all():
        let_run(tenants, 0.03)
        wait_for_rest(running.home)
        running.wait_for_intervals(1)
        stacks = query(running.history)[0].decode()
        return all(re.search(calls, stacks) for calls in CALLS.values())

    wait_until(knows_all, "the daemon to name every language")
    running.wait_for_intervals(1)  # so that the open one has none of these samples


def test_one_capture_and_one_daemon_name_them_all(capture, daemon, history, cgroup, tenants):
    in_daemon = daemon("--cgroup", cgroup.path, "--interval", "300ms", "--max-memory", "1G")
    in_daemon.wait_for_sampling()
    introduce(tenants, in_daemon)
    since = "--since", f"{time.time():.3f}"
    in_capture = capture("--cgroup", cgroup.path, "--no-inlines")
    wait_for_rest(in_capture.home)
    let_run(tenants, SECONDS_EACH)
    cgroup.kill()
    captured = in_capture.stop()
    in_daemon.stop()

    assert not in_capture.warnings and not in_daemon.warnings
    assert_all_named(captured, tenants)
    assert_all_named(parse(query(history, *since)[0]), tenants)
    for language, tenant in tenants.items():
        only = parse(query(history, *since, "--only", language)[0])
        assert only.share(lambda stack: stack.cgroup == tenant.name) >= 0.99, f"{language}: {only}"
