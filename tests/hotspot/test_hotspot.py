"""Java frames, with no flag, in real builds of each version."""

import re
import shutil
import subprocess

import pytest

from history.commands import query
from hotspot import jdks, shop
from lib.paging import drop_pages
from lib.profile import parse

full = pytest.mark.full
EVERY = ["system", "25", *(pytest.param(name, marks=full) for name in ("8", "11", "17", "21"))]
each_version = pytest.mark.parametrize("jdk", EVERY, indirect=True)
one_version = pytest.mark.parametrize("jdk", ["system"], indirect=True)

CONTAINER = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c")
PRIVATE_JDK = 'mount --bind "$0" /mnt && exec /mnt/bin/java "$@"'

LAMBDA = "Shop.apply Shop$$Lambda.applyAsInt Shop.lambda$first Shop.inLambda"


@pytest.fixture
def profile_java(capture, cgroup):
    """Of the samples in Java's threads. A capture reads running programs before it begins."""

    def profile_java(*command, options=(), seconds=1.0):
        shop.begin(cgroup, *command)
        running = capture("--cgroup", cgroup.path, "--no-inlines", *options, frequency=1999)
        profile = running.stop_after(cgroup, seconds)
        assert not running.warnings
        return profile.where(shop.is_of_java)

    return profile_java


@each_version
def test_known_chains_are_whole(profile_java, jdk):
    shop.assert_sound(profile_java(jdk / "java", *shop.arguments(), seconds=2))


@one_version
def test_names_on_pages_that_the_kernel_has_taken_are_brought_back(capture, cgroup, jdk, tmp_path):
    """The names of `main` and `catcher` lie in the JDK's archive of classes, a mapped file."""
    # A copy, since a page that another JVM maps too cannot be dropped.
    archive = shutil.copy((jdk / "java").resolve().parents[1] / "lib/server/classes.jsa", tmp_path)
    subprocess.run(["sync", archive], check=True)
    process = shop.begin(cgroup, jdk / "java", *shop.arguments(f"-XX:SharedArchiveFile={archive}"))
    cgroup.wait_for_cpu(0.5)
    assert drop_pages(process.pid, "classes.jsa") > 0
    # The pages are cached again, though not mapped, so that the disk's speed does not matter.
    subprocess.run(["cat", archive], stdout=subprocess.DEVNULL, check=True)
    # How many samples pass until they are back depends on the load, so a second capture judges.
    for seconds in 1.2, 0.25:
        running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=1999)
        profile = running.stop_after(cgroup, seconds).where(shop.is_of_java)
        shop.assert_possible(profile)

    assert profile.share(shop.is_whole) >= 0.95, str(profile)


@each_version
@pytest.mark.parametrize(
    "flag",
    ["-Xmixed", *(pytest.param(f, marks=full) for f in ("-Xint", "-XX:TieredStopAtLevel=1"))],
)
def test_callers_have_the_lines_of_their_calls(profile_java, jdk, flag):
    profile = profile_java(jdk / "java", *shop.arguments(flag), options=["--lines"], seconds=0.5)

    source = (jdks.HERE / "Shop.java").read_text().splitlines()
    checked = 0
    for stack in profile.stacks:
        frames = [re.fullmatch(r"Shop\.(\w+) \(Shop\.java:(\d+)\)_\[j\]", f) for f in stack.user]
        for caller, callee in zip(frames, frames[1:]):
            if caller and callee:
                assert f"{callee[1]}(" in source[int(caller[2]) - 1], str(stack)
                checked += stack.count
    assert checked >= profile.total
    leaves = profile.where(lambda stack: stack.user[-1].startswith("Shop.recurse "))
    assert leaves.share(lambda stack: "(Shop.java:" in stack.user[-1]) >= 0.95, str(leaves)


@full
@each_version
@pytest.mark.parametrize(
    "flags",
    [
        "-Xint",
        "-XX:TieredStopAtLevel=1",
        "-XX:TieredStopAtLevel=3",
        "-XX:-TieredCompilation -XX:-Inline",
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
        "-XX:+PreserveFramePointer -XX:+UseParallelGC -XX:-Inline",
    ],
)
def test_each_tier(profile_java, jdk, flags):
    profile = profile_java(jdk / "java", *shop.arguments(*flags.split()), seconds=2)

    shop.assert_sound(profile, *([] if "TieredStop" in flags else [LAMBDA]))


@full
@pytest.mark.parametrize("jdk", ["17", "21", "25"], indirect=True)
@pytest.mark.parametrize("collector", ["Z", "Shenandoah"])
def test_concurrent_collectors(profile_java, jdk, collector):
    arguments = shop.arguments(f"-XX:+Use{collector}GC")
    shop.assert_sound(profile_java(jdk / "java", *arguments, seconds=2))


@one_version
def test_native_and_kernel_frames_keep_their_places_in_a_container(profile_java, jdk):
    flags = ("-XX:+UseSerialGC", "-Xms128m")  # so that Java's threads touch new pages
    profile = profile_java(*CONTAINER, PRIVATE_JDK, jdk.parent, *shop.arguments(*flags))

    shop.assert_sound(profile)
    for stack in profile.within("Shop.calledBack_[j]").where(shop.is_whole).stacks:
        through_c = stack.since("Shop.inC_[j]")
        assert through_c[1] == "Java_Shop_inC", str(stack)
        assert not through_c[through_c.index("Shop.calledBack_[j]") - 1].endswith("_[j]")
    assert profile.within("Shop.second_[j]").where(lambda stack: stack.kernel).total


@pytest.mark.parametrize("jdk", ["25", pytest.param("21", marks=full)], indirect=True)
def test_virtual_threads_end_where_their_frames_are_on_the_heap(profile_java, jdk):
    profile = profile_java(jdk / "java", "-cp", jdks.classes(), "Shop", "virtual")

    shop.assert_possible(profile)
    assert profile.share(lambda stack: "Shop$Virtual.park" in shop.chain(stack)) > 0.9
    assert profile.stats["incomplete"]["frames_on_heap"] > 0


@pytest.mark.parametrize("jdk", [pytest.param("25", marks=full), "system"], indirect=True)
def test_daemon_names_containers_that_have_gone(daemon, history, cgroup, jdk):
    command = (*CONTAINER, PRIVATE_JDK, (jdk / "java").resolve().parents[1], *shop.arguments())
    first, later = cgroup.child("first"), cgroup.child("later")
    running = daemon("--cgroup", cgroup.path, "--sampler", "bpf", "-F", 999, "--max-memory", "1G")
    running.wait_for_sampling()
    shop.begin(first, *command)  # only now, so that the libraries of its start are met too
    running.wait_for_name("Shop.inC_[j];Java_Shop_inC")
    first.kill()
    shop.begin(later, *command)
    later.wait_for_cpu(1)
    later.kill()
    running.stop()

    profile = parse(query(history)[0]).where(lambda stack: stack.cgroup.endswith("later"))
    profile = profile.where(shop.is_of_java)
    assert not running.warnings
    shop.assert_possible(profile)
    assert profile.share(lambda stack: not stack.incomplete) >= 0.98, str(profile)
    assert profile.share(shop.is_whole) > 0.5, str(profile)  # the rest is the JVM's start


@full
@each_version
def test_short_runs_are_named_from_the_second_on(capture, cgroup, jdk):
    """The capture begins with no JVM. Each run is ended when it has had 300 ms of CPU time."""
    command = (jdk / "java", *shop.arguments())
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    for number in range(30):
        run = cgroup.child(f"run-{number:02}")
        run.spawn(*command, stdout=subprocess.DEVNULL)
        run.wait_for_cpu(0.3)
        run.kill()
    profile = running.stop().where(shop.is_of_java)

    unnamed = profile.within("[anonymous]")
    later = profile.where(lambda stack: not stack.cgroup.endswith("-00"))
    named = later.share(lambda stack: "[anonymous]" not in stack.user)
    by_run = sorted(unnamed.counts(lambda stack: stack.cgroup[-2:]).items())
    print(f"{later.total} samples, {named:.2%} named; the others by run: {by_run}")
    assert named >= 0.95
    shop.assert_possible(later)


def copies_of(stack):
    """The numbers in the names of Churn's copies, and of the method that has called them."""
    names = " ".join(stack.user)
    return set(re.findall(r"(?:Copy|inner|outer)(\d{6})", names)), re.findall(r"\.via(\d)", names)


@each_version
@pytest.mark.parametrize("seconds", [2, pytest.param(60, marks=full)])
def test_unloaded_classes_lend_no_names(capture, cgroup, jdk, seconds):
    template = jdks.classes() / "Copy000000.class"
    flags = ("-Xmx32m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m")
    java = shop.begin(cgroup, jdk / "java", *flags, "-cp", jdks.classes(), "Churn", template)
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    for _ in range(seconds):
        cgroup.wait_for_cpu(1)
    assert java.poll() is None
    java.kill()
    java.wait()
    profile = running.stop().where(lambda stack: copies_of(stack)[0])

    def is_right(stack):
        numbers, callers = copies_of(stack)
        return len(numbers) == 1 and callers in ([], [str(int(min(numbers)) % 5)])

    copies = profile.counts(lambda stack: min(copies_of(stack)[0]))
    print(f"{profile.total} samples in {len(copies)} copies")
    assert len(copies) >= 5 * seconds
    assert profile.share(is_right) == 1, str(profile.where(lambda stack: not is_right(stack)))
    assert profile.share(lambda stack: copies_of(stack)[1]) >= 0.98


@one_version
def test_unknown_version_keeps_native_frames_with_one_warning(capture, cgroup, jdk, tmp_path):
    library = jdk.parent / "lib/server/libjvm.so"
    (tmp_path / "libjvm.so").write_bytes(
        library.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_absent\0")
    )
    script = f'mount --bind {tmp_path}/libjvm.so {library} && exec "$0" "$@"'
    shop.begin(cgroup, *CONTAINER, script, jdk / "java", *shop.arguments())
    running = capture("--cgroup", cgroup.path, "--no-inlines")
    profile = running.stop_after(cgroup, 1)

    assert len(running.warnings) == 1 and "a version of Java" in running.warnings[0]
    assert profile.within("work_in_c").total
    assert not profile.where(lambda stack: any(f.endswith("_[j]") for f in stack.user)).total
