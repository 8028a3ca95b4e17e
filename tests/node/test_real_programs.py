"""The TypeScript compiler and an Express server, as they are really launched. -s prints figures."""

import json
import re
import subprocess
import time
from collections import Counter

import pytest

from lib.entry import output_of
from lib.priority import AHEAD_OF_OTHERS
from lib.wait import wait_until
from node import builds, shop

pytestmark = pytest.mark.full
each_version = pytest.mark.parametrize("version", ["18", "22", "26"])
NAMELESS = re.compile(r"\[unknown\]|\[anonymous\].*|Builtins_InterpreterEntryTrampoline")
WITH_FILE = re.compile(r"(.*) \((.*)\)_\[j\]")
# V8 gives too much to a function that makes many system calls, as the last test here prints.
CALLS_THE_KERNEL = "writevGeneric", "stream_base_commons"
# On a fast CPU, the newest Node is done before V8 has 1,000 samples at its usual rate.
CPU_PROF = "--cpu-prof", "--cpu-prof-name=v8.json", "--cpu-prof-interval=500"
IDLE = "-e", "console.log('begun'); setInterval(() => {}, 1e6)"


def compile_typescript(node, cgroup, neighbour, directory):
    """Most of the work is checking the declarations of the standard library."""
    (directory / "hello.ts").write_text("export const title: string = document.title;\n")
    options = "--lib", "esnext,dom", "--typeRoots", "./none", "--declaration"
    typescript = builds.package("typescript", "5.9.3")
    for file in typescript.glob("lib/*.*s"):  # --cpu-prof would count waiting for the disk
        file.read_bytes()
    cgroup.run(*node, typescript / "bin/tsc", *options, "hello.ts", cwd=directory)


def serve_with_express(node, cgroup, neighbour, directory):
    express = builds.package("express", "5.1.0")
    command = *node, shop.HERE / "programs/server.js", express
    server = cgroup.spawn(*command, cwd=directory, stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"begun\n"
    # Or the client would preempt the server at each write, and --cpu-prof would count that wait.
    neighbour.run(
        "chrt", "--batch", 0, "node", shop.HERE / "programs/client.js", 2000, cwd=directory
    )
    assert server.wait() == 0


def make_system_calls(node, cgroup, neighbour, directory):
    cgroup.run(*node, shop.HERE / "programs/system_calls.js", cwd=directory)


def is_idle(cgroup):
    """A capture begins after 10 s at most, and on a busy machine goes on reading files."""
    before = cgroup.cpu_seconds()
    time.sleep(0.5)
    pids = ",".join(map(str, cgroup.pids()))
    states = output_of("ps", "-L", "-o", "state=", "-p", pids).split()
    return set(states) == {"S"} and cgroup.cpu_seconds() - before < 0.01


each_program = pytest.mark.parametrize(
    "program", [compile_typescript, serve_with_express], ids=["tsc", "express"]
)


@pytest.fixture
def profile_program(capture, cgroup, neighbour, tmp_path):
    """From its start to its end. An idle process makes the build known to the agent beforehand."""

    def profile_program(program, version, *flags, launcher=(), frequency=999):
        node = builds.find(version)
        assert cgroup.spawn(node, *IDLE, stdout=subprocess.PIPE).stdout.readline()
        running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=frequency)
        wait_until(lambda: is_idle(running.home), "the agent to read Node's file")
        program((*launcher, node, *flags), cgroup, neighbour, tmp_path)
        return running.stop().where(lambda stack: not stack.kernel_only)

    return profile_program


@each_version
@each_program
def test_stacks_are_whole_and_frames_are_named(profile_program, program, version):
    profile = profile_program(program, version)
    frames = Counter()
    for stack in profile.stacks:
        for frame in stack.user:
            frames["named"] += stack.count * frame.endswith("_[j]")
            frames["nameless"] += stack.count * bool(NAMELESS.fullmatch(frame))
    whole, named = profile.whole_share(builds.find(version)), frames["named"] / frames.total()

    print(f"{profile.total} samples: {whole:.2%} whole, {named:.2%} of frames named")
    assert whole >= 0.98, str(profile.where(lambda stack: stack.incomplete))
    assert named >= 0.99, str(profile.where(lambda s: any(map(NAMELESS.fullmatch, s.user))))


def hits_in_cpu_profile(path):
    """By the innermost function that has a file."""
    recording = json.loads(path.read_text())
    frames = {node["id"]: node["callFrame"] for node in recording["nodes"]}
    parents = {each: node["id"] for node in recording["nodes"] for each in node.get("children", ())}
    hits = Counter()
    for node in recording["samples"]:
        while node and not frames[node]["url"]:
            node = parents.get(node)
        if node:
            name, file = frames[node]["functionName"], frames[node]["url"].rpartition("/")[2]
            hits[name or "<anonymous>", file] += 1
    return hits


def hits_in_profile(profile):
    def innermost(stack):
        return next((m.groups() for m in map(WITH_FILE.fullmatch, stack.user[::-1]) if m), None)

    def is_compared(stack):
        """V8 puts the collector under no function, and stops before it writes its own profile."""
        return innermost(stack) and not re.search("CollectGarbage|RunAtExit", str(stack))

    return profile.where(is_compared).counts(innermost)


@each_version
@each_program
def test_hottest_functions_agree_with_cpu_prof(profile_program, program, version, tmp_path):
    """Both watch the same run. V8 samples by the wall clock, so Node must not wait for a CPU."""
    profile = profile_program(program, version, *CPU_PROF, launcher=AHEAD_OF_OTHERS, frequency=1999)
    ours = hits_in_profile(profile)
    theirs = hits_in_cpu_profile(tmp_path / "v8.json")
    our_writes, their_writes = (hits[CALLS_THE_KERNEL] / hits.total() for hits in (ours, theirs))
    del ours[CALLS_THE_KERNEL], theirs[CALLS_THE_KERNEL]
    hottest = dict(theirs.most_common(10) + ours.most_common(10))
    shares = {key: (ours[key] / ours.total(), theirs[key] / theirs.total()) for key in hottest}

    print(f"{ours.total()} and {theirs.total()} samples")
    print(f"besides {our_writes:.1%} and {their_writes:.1%} of all in {CALLS_THE_KERNEL[0]}")
    for (name, file), (our, their) in shares.items():
        print(f"{our:6.1%} {their:6.1%}  {name} ({file})")
    assert min(ours.total(), theirs.total()) >= 1000
    assert max(abs(our - their) for our, their in shares.values()) <= 0.03
    assert their_writes / 3 - 0.01 <= our_writes <= their_writes + 0.03
    # Few functions of a large program have 3%, so that bound alone would let much through.
    assert sum(our for our, _ in shares.values()) >= 0.7 * sum(them for _, them in shares.values())


@each_version
def test_share_of_system_calls_agrees_with_the_clock(profile_program, version, tmp_path):
    profile = profile_program(
        make_system_calls, version, *CPU_PROF, launcher=AHEAD_OF_OTHERS, frequency=1999
    )
    timed = profile.within("run (system_calls.js)_[j]")
    ours = timed.within("readSync (node:fs)_[j]").total / timed.total
    clocked = float((tmp_path / "share").read_text())
    hits = hits_in_cpu_profile(tmp_path / "v8.json")
    theirs = hits["readSync", "node:fs"] / hits.total()

    print(f"{timed.total} samples: {ours:.1%}; {clocked:.1%} by the clock, {theirs:.1%} by V8")
    assert clocked >= 0.05
    assert abs(ours - clocked) <= 0.02
