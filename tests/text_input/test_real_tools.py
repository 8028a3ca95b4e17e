"""What the installed perf and bpftrace print of our own processes."""

import re
import shutil
import subprocess

import pytest

from lib.build import build
from lib.cgroup import Cgroup
from lib.profile import parse
from lib.reports import run

full = pytest.mark.full
FRAME_POINTERS = "-g", "-O0", "-fno-omit-frame-pointer"
CHAINS = {("main", "run", "heavy", "spin"), ("main", "run", "light", "detour", "spin")}


def perf(*arguments):
    return subprocess.run(["perf", *map(str, arguments)], capture_output=True, check=True).stdout


def record(directory, program, *options):
    with Cgroup() as cgroup:
        path = directory / "perf.data"
        usual = "-q", "-N", "-B", "--no-bpf-event", "-F", 499
        cgroup.run("perf", "record", *usual, *options, "-o", path, "--", *program)
    return path


def read(text, *options, roots=1):
    result = run("report", "-", "--format", "folded", *options, input=text)
    assert "warning" not in result.stderr
    return parse(result.data, roots=roots)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    directory = tmp_path_factory.mktemp("perf")
    program = shutil.copy(build("spinner.c", *FRAME_POINTERS), directory / "my spinner 2")
    return record(directory, (program, 0.2), "-g", "-e", "cpu-clock", "-e", "page-faults")


@pytest.fixture(scope="module")
def totals(recording):
    """By event: its samples, and the sum of their periods."""
    text = perf("report", "-i", recording, "--stdio", "-g", "none", "--sort", "comm").decode()
    found = re.findall(r"Samples: (\d+) +of event '(\S+)'\n# Event count \(approx.\): (\d+)", text)
    return {event: (int(samples), int(periods)) for samples, event, periods in found}


def test_totals_are_those_of_perf_report(recording, totals):
    text = perf("script", "-i", recording)
    profile = read(text)

    assert profile.total == totals["cpu-clock"][0]
    assert profile.share(lambda stack: stack.since("main") in CHAINS) > 0.8
    assert {stack.roots for stack in profile.stacks} == {("my spinner 2",)}
    assert read(text, "--value", "samples:page-faults").total == totals["page-faults"][0]
    assert read(text, "--value", "page-faults").total == totals["page-faults"][1]


@full
@pytest.mark.parametrize(
    "options",
    [
        "--header --ns --show-task-events --show-mmap-events",
        "-F +pid,+misc,+srcline",
        "-F comm,pid,tid,time,event,ip,sym,dso",
        "-F comm,tid,period,event,ip,sym",
        "-F comm,event,ip,sym,symoff",
        "-F -period,-time",
    ],
)
def test_the_choice_of_fields_changes_no_stack(recording, options):
    def named(*options):
        profile = read(perf("script", "-i", recording, *options))
        return profile.counts(lambda s: (s.roots, s.since("main")[:3], len(s.frames)))

    assert named(*options.split()) == named()


@full
@pytest.mark.parametrize("fields, roots", [("ip,sym", 0), ("comm,ip", 1), ("tid,time,ip,sym", 0)])
def test_without_events_all_samples_count(recording, totals, fields, roots):
    profile = read(perf("script", "-i", recording, "-F", fields), roots=roots)
    assert profile.total == sum(samples for samples, _ in totals.values())


@full
@pytest.mark.parametrize("options", ["", "-F comm,ip,sym", "-F +srcline", "-F comm,tid,ip,sym,dso"])
def test_without_call_graphs_a_sample_is_its_function(tmp_path, options):
    path = record(tmp_path, (build("spinner.c", "-g"), 0.15), "-e", "cpu-clock")
    table = perf("report", "-i", path, "--stdio", "-n", "--sort", "sym").decode()
    rows = re.findall(r"^ +[\d.]+% +(\d+) +\[.\] (\S+)", table, re.MULTILINE)
    leaves = read(perf("script", "-i", path, *options.split())).counts(lambda s: s.frames)

    assert leaves.total() == sum(int(count) for count, _ in rows)
    assert leaves[("spin",)] == {name: int(count) for count, name in rows}["spin"]


@full
def test_inlined_calls_of_a_dwarf_recording(tmp_path):
    program = "sh", "-c", 'timeout 0.5 "$0"; true', build("inlined.c", "-g")
    path = record(tmp_path, program, "-e", "cpu-clock", "--call-graph=dwarf")
    inner = "outer;first_inlined_[i];second_inlined_[i];spin;third_inlined_[i];fourth_inlined_[i]"
    for options in (), ("-F", "+srcline"):
        profile = read(perf("script", "-i", path, *options))
        assert profile.share(lambda stack: inner in str(stack)) > 0.5, str(profile)


@full
@pytest.mark.parametrize(
    "key", ["kstack, ustack, comm", "comm, ustack, kstack", "comm, ustack(perf)"]
)
def test_bpftrace(sandbox, cgroup, tmp_path, key):
    """Its events are opened on our cgroup alone."""
    nm = subprocess.check_output(["nm", "-D", shutil.which("bpftrace")], text=True)
    assert "U bpf_attach_perf_event" in nm, "this bpftrace cannot be confined to a cgroup"
    cgroup.warm(build("spinner.c", *FRAME_POINTERS))
    cgroup.warm("dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
    confiner = build("cgroup_events.c", "-shared", "-fPIC")
    variables = f"LD_PRELOAD={confiner}", f"BENCH_CGROUP={cgroup.path}"
    script = f"profile:hz:499 {{ @[{key}] = count(); @n++; if (@n > 200) {{ exit(); }} }}"
    out = tmp_path / "out.txt"
    sandbox.child("bpftrace").run("env", *variables, "bpftrace", "-o", out, "-e", script)
    profile = read(out.read_bytes())

    assert profile.total == sum(map(int, re.findall(r"\]: (\d+)$", out.read_text(), re.MULTILINE)))
    spinner = profile.where(lambda stack: stack.roots == ("spinner",))
    assert spinner.share(lambda stack: stack.since("main") in CHAINS) > 0.8, str(profile)
    if "kstack" in key:
        assert profile.where(lambda s: s.roots == ("dd",)).within("vfs_read_[k]").total
