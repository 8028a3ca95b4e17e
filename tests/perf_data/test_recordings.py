"""Recordings that the installed perf makes, beside what perf itself finds in them."""

import gzip
import os
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from lib import elf, reports
from lib.build import AGENT, build
from lib.cgroup import Cgroup
from lib.entry import output_of
from lib.expect import HEAVY, LIGHT, assert_chains
from lib.profile import parse
from lib.wait import wait_until
from perf_data.tools import CLOCK, DWARF, RECORD, build_id, periods, read, record, stacks_by_perf

full = pytest.mark.full
NOBODY = 65534


def spinner(*flags):
    return build("spinner.c", "-g", *flags)


def own_copy(source):
    """perf would link the file into ~/.debug, and a test may overwrite it."""
    copy = Path(shutil.copy(source, source.name)).resolve()
    time.sleep(0.03)  # so that it is clearly older than the recording
    return copy


def script(path, fields, *options):
    return output_of("perf", "script", "-i", path, "-G", "-F", fields, *options)


def user_names(profile):
    return {frame for stack in profile.stacks for frame in stack.user}


@pytest.fixture(scope="module")
def dwarf(tmp_path_factory):
    """A shell that starts two programs: the spinner, and one that lives in a system call."""
    directory = tmp_path_factory.mktemp("dwarf")
    line = f"{spinner()} 0.2; dd if=/dev/zero of=/dev/null bs=1M count=1000 status=none; :"
    options = *CLOCK, *DWARF, "-m", "2048", "-k", "monotonic", "--no-buildid-cache"
    return record(*options, "sh", "-c", line, name=str(directory / "perf.data"))


def test_dwarf_has_perfs_total_and_stacks_at_least_as_whole(dwarf):
    profile, stderr = read(dwarf)
    theirs = stacks_by_perf(dwarf)
    assert profile.total == len(theirs) and not stderr
    assert (profile.stats["event"], profile.stats["frequency_hz"]) == ("cpu-clock", 1999)
    ours = profile.where(lambda stack: stack.roots == ("spinner",))
    assert_chains(ours, HEAVY, LIGHT)
    # perf gets as far as main, and only in some runs beyond it.
    assert ours.within("_start").total >= sum("main" in s and "run" in s for s in theirs) > 100
    assert profile.within("main").total >= sum("main" in stack for stack in theirs)
    in_kernel = profile.within("read_zero_[k]")
    assert in_kernel.total == sum("read_zero" in stack for stack in theirs) > 0
    assert all(s.roots == ("dd",) and "__libc_start_main" in s.user for s in in_kernel.stacks)


def test_file_may_come_through_a_pipe_or_gzip(dwarf):
    expected = read(dwarf).profile.stacks
    Path("perf.data.gz").write_bytes(gzip.compress(dwarf.read_bytes(), 1))
    assert read("perf.data.gz").profile.stacks == expected
    assert read("-", input=dwarf.read_bytes()).profile.stacks == expected


def test_times_cut_it(dwarf):
    def times(*options):
        found = re.findall(r"^ *([\d.]+):", script(dwarf, "time", *options), re.MULTILINE)
        return list(filter(None, map(float, found)))

    end = min(times("--show-task-events")) + 0.1
    early = reports.run("report", dwarf, "--to", "100ms", "--format", "folded").data
    assert abs(parse(early, roots=1).total - sum(time < end for time in times())) <= 1


def test_diff_and_annotate_read_it(dwarf):
    assert not reports.reports_a_change(reports.run("diff", dwarf, dwarf).text)
    assert re.search(r"\d+%.*burn\(rounds\)", reports.run("annotate", "spin", dwarf).text)


def test_file_that_is_cut_short_gives_what_it_has():
    """On one CPU, or the mappings might be in the ring that perf wrote last."""
    cpu = min(os.sched_getaffinity(0))
    options = *CLOCK, *DWARF, "-m", "2048", "--no-buildid-cache"
    dwarf = record(*options, spinner(), 0.2, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    start, size = struct.unpack_from("QQ", dwarf.read_bytes(), 40)  # of the records
    Path("cut").write_bytes(dwarf.read_bytes()[: start + size // 2])
    profile, stderr = read("cut")
    assert "cut short" in stderr
    assert 0.4 < profile.total / len(periods(dwarf)) < 0.55
    assert_chains(profile.where(lambda stack: stack.roots == ("spinner",)), HEAVY, LIGHT)


def test_user_who_is_not_root_reads_it():
    """This home too is on a mount of its own, for the reason that the fixture gives."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        shared = Path(name)
        agent, program = (shutil.copy(file, shared) for file in (AGENT, spinner()))
        env = {**os.environ, "HOME": name}
        data = record(*CLOCK, *DWARF, program, 0.1, name=f"{name}/perf.data", env=env)
        subprocess.run(["chmod", "-R", "a+rX", shared], check=True)
        command = agent, "report", data, "--format", "folded"
        done = subprocess.run(command, user=NOBODY, group=NOBODY, env=env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert parse(done.stdout, roots=1).stacks == read(data).profile.stacks
        assert_chains(parse(done.stdout, roots=1), HEAVY, LIGHT)


def test_compressed_pipe_with_a_group_has_perfs_totals():
    """Neither form has build IDs, so files and kernel are known by other signs."""
    events = "-e", "{cpu-clock,page-faults}:S", "-F", "1999"
    with open("piped", "wb") as piped:
        record(*events, "-z", "-g", spinner("-fno-omit-frame-pointer"), 0.1, name="-", stdout=piped)
    data = Path("piped")
    profile, stderr = read("-", input=data.read_bytes())
    assert profile.total == len(periods(data, "cpu-clock"))
    assert "no names" not in stderr and "also takes page-faults" in stderr
    # spin() has no frame, so the kernel's walk has skipped its caller.
    gapped = [
        tuple("[unknown]" if f == chain[-2] else f for f in chain) for chain in (HEAVY, LIGHT)
    ]
    assert_chains(profile, *gapped)
    faults = periods(data, "page-faults")
    assert read(data, "--value", "page-faults").profile.total == sum(faults) > 0
    assert read(data, "--value", "samples:page-faults").profile.total == len(faults)
    stderr = reports.run("report", data, "--value", "cycles", status=1).stderr
    assert "no event 'cycles'" in stderr and "cpu-clock, page-faults" in stderr.replace(":S", "")


def test_only_the_recorded_build_gives_names(home):
    program = own_copy(spinner())
    data = record(*CLOCK, *DWARF, program, 0.1)
    (home / ".debug").rename("kept")
    program.unlink()
    elf.decoy(spinner("-Wl,--build-id=0x1234567890"), program)

    profile, stderr = read(data)
    assert profile.total == len(periods(data))
    assert not {"decoy", "spin", "run"} & user_names(profile)
    assert re.search(rf"no names for {program}, .*perf archive.*--debug-dir", stderr)
    reports.run("report", data, "-o", "later.pb.gz")
    assert build_id(spinner()).hex().encode() in gzip.decompress(Path("later.pb.gz").read_bytes())

    assert_chains(read(data, "--debug-dir", spinner().parent).profile, HEAVY, LIGHT)
    Path("kept").rename(home / ".debug")
    assert_chains(read(data).profile, HEAVY, LIGHT)


def test_file_with_no_build_id_must_be_the_same_inode_unchanged():
    program = own_copy(spinner())
    data = record(*CLOCK, "--no-buildid", program, 0.05)
    profile, stderr = read(data)
    assert "spin" in user_names(profile) and "has no call graphs" in stderr
    program.write_bytes(elf.decoy(program, Path("other").resolve()).read_bytes())
    profile, stderr = read(data)
    assert not {"decoy", "spin"} & user_names(profile) and "--buildid-mmap" in stderr


@full
@pytest.mark.parametrize("option", ["--buildid-all", "--no-buildid", "--buildid-mmap"])
@pytest.mark.parametrize("replace", ["cp", "mv"])
def test_program_that_is_replaced_while_perf_runs_lends_no_names(option, replace):
    program = own_copy(spinner())
    other = elf.decoy(spinner("-Wl,--build-id=0x1234567890"), Path("other").resolve())
    line = f"{program} 0.1; {replace} {other} {program}; sleep 0.1"
    profile, stderr = read(record(*CLOCK, option, "sh", "-c", line))
    first_run = profile.where(lambda stack: stack.roots == ("spinner",))
    assert first_run.total > 100
    # An overwrite is known only by its time, which a slow perf blurs.
    is_warned = replace == "cp" and f"names may be wrong for {program}" in stderr
    assert "decoy" not in user_names(first_run) or is_warned


@full
@pytest.mark.parametrize("again", [False, True])
def test_build_that_perf_kept_in_place_of_the_one_that_ran_lends_no_names(again):
    program = own_copy(spinner())
    other = elf.decoy(spinner("-Wl,--build-id=0x" + "12" * 20), Path("other").resolve())
    line = f"{program} 0.1; rm {program}; cp {other} {program}; sleep 0.1"
    data = record(*CLOCK, "-k", "monotonic", "sh", "-c", f"{line}; {spinner()} 0.05")
    if again:
        program.unlink()
    profile, stderr = read(data)
    assert "decoy" not in user_names(profile) and "from another file" in stderr


@full
def test_same_build_that_is_installed_again_afterwards_keeps_its_names():
    program = own_copy(spinner())
    data = record(*CLOCK, program, 0.05)
    time.sleep(0.03)
    Path(shutil.copy(program, "new")).rename(program)
    profile, stderr = read(data)
    assert "spin" in user_names(profile) and "warning" not in stderr


@full
@pytest.mark.parametrize("is_piped", [False, True])
def test_copy_with_no_build_ids_does_not_silently_take_an_overwritten_file(is_piped):
    program = own_copy(spinner())
    other = elf.decoy(program, Path("other").resolve())
    data = record(*CLOCK, "--no-buildid", program, 2)
    program.write_bytes(other.read_bytes())
    time.sleep(2.1)
    copy = shutil.copy(data, "copy")
    profile, stderr = read("-", input=data.read_bytes()) if is_piped else read(copy)
    assert "decoy" not in user_names(profile) or f"names may be wrong for {program}" in stderr


@full
def test_live_pipe_of_a_new_program_has_names_and_no_warning():
    program = own_copy(spinner())
    perf = " ".join([*RECORD, *CLOCK, *DWARF, f"-m 2048 -o - {program} 0.2"])
    line = f"(sleep 0.1; {perf}) | {AGENT} report - --format folded"
    done = subprocess.run(line, shell=True, capture_output=True, check=True)
    assert not done.stderr
    assert_chains(parse(done.stdout, roots=1), HEAVY, LIGHT)


@full
@pytest.mark.parametrize(
    "events, shown", [("page-faults,cpu-clock", "cpu-clock"), ("page-faults,minor-faults", "minor")]
)
def test_text_of_perf_script_shows_the_same_event(events, shown):
    data = record("-e", events, "-c", 50000 if shown == "cpu-clock" else 1, "-g", spinner(), 0.05)
    ours = read(data).profile
    assert ours.stats["event"].startswith(shown)
    for options in (), ("--header",):
        Path("text").write_text(output_of("perf", "script", "--no-inline", *options))
        theirs = read("text").profile
        assert (theirs.stats["event"], theirs.total) == (ours.stats["event"], ours.total)


@full
@pytest.mark.parametrize(
    "options",
    [
        "-z",
        "--buildid-mmap",
        "--aio",
        "-k monotonic_raw",
        "--sample-cpu --sample-identifier --data --phys-data --weight --intr-regs",
        "--switch-events --namespaces --all-cgroups --code-page-size --raw-samples",
        "--stat --running-time",
        "--per-thread",
        "-e task-clock -e page-faults",
    ],
)
@pytest.mark.parametrize("name", ["perf.data", "-"])
def test_options_of_perf_record(options, name):
    with open("perf.data" if name == "-" else os.devnull, "wb") as stdout:
        record(*CLOCK, *DWARF, *options.split(), spinner(), 0.1, name=name, stdout=stdout)
    profile = read("perf.data", "--group-by", "process").profile
    assert profile.total == len(periods(Path("perf.data"), "cpu-clock"))
    assert_chains(profile, HEAVY, LIGHT)


@full
@pytest.mark.parametrize("mode", ["vdso_clock", "library_call", "page_fault", "generated_code"])
def test_awkward_places_are_at_least_as_whole_as_perfs(mode):
    data = record(*CLOCK, *DWARF, "-m", "2048", "timeout", 0.5, build("calls.c"), mode)
    profile = read(data).profile
    ours = profile.where(lambda stack: stack.since("main")[:2] == ("main", mode)).total
    assert ours >= sum("main" in stack and mode in stack for stack in stacks_by_perf(data))
    assert ours > 0.7 * profile.total, str(profile)


@full
def test_32_bit_program():
    data = record(*CLOCK, *DWARF, spinner("-m32"), 0.1)
    assert_chains(read(data).profile, HEAVY, LIGHT)


@full
@pytest.mark.parametrize("rate", [("-F", "4000"), ("-c", "3")])
def test_periods_add_up_as_perfs(rate):
    data = record("-e", "page-faults", *rate, "-g", "timeout", 0.3, build("calls.c"), "page_fault")
    profile = read(data).profile
    assert profile.total * profile.stats["period"] == sum(periods(data)) > 100


@full
@pytest.mark.parametrize("name", ["perf.data", "-"])
def test_tracepoint_is_named_and_counted(name):
    """A mount namespace gives perf its tracefs."""
    line = " ".join([*RECORD, "-o", name, "-g -e sched:sched_process_exec sh -c '/bin/true; :'"])
    mounted = f"mount -t tracefs none /sys/kernel/tracing 2>/dev/null; {line}"
    with open("perf.data" if name == "-" else os.devnull, "wb") as stdout:
        subprocess.run(["unshare", "-m", "sh", "-c", mounted], stdout=stdout, check=True)
    profile = read("perf.data").profile
    assert profile.stats["event"] == "sched:sched_process_exec"
    assert profile.counts(lambda stack: stack.roots) == {("sh",): 1, ("true",): 1}


@full
def test_threads_of_a_running_process_in_a_cgroup():
    with Cgroup() as cgroup:
        process = cgroup.spawn(build("threads.c"), "ann", "bob", stdout=subprocess.PIPE)
        tids = process.stdout.read().decode().split()
        data = record(*CLOCK, *DWARF, "--all-cgroups", "-p", process.pid, "sleep", 0.5)
        hierarchies = Path(f"/proc/{process.pid}/cgroup").read_text()
    # perf's cgroups are those of the perf_event controller, which may have a hierarchy of its own.
    (path, *_) = re.findall(r"perf_event:(.*)", hierarchies) or re.findall("0::(.*)", hierarchies)
    profile = read(data, "--group-by", "cgroup,process,thread", roots=3).profile
    assert profile.total == len(periods(data))
    threads = {(path, "threads", f"{name}/{tid}") for name, tid in zip(("ann", "bob"), tids)}
    assert set(profile.counts(lambda stack: stack.roots)) == threads
    assert_chains(profile, ("work", "spin"))


@full
def test_lost_samples_are_perfs():
    """perf is stopped meanwhile, so its ring fills."""
    line = f"kill -STOP $PPID; {spinner()} 0.2; kill -CONT $PPID; exec {spinner()} 0.1"
    data = record(*CLOCK, *DWARF, "-m", "16", "sh", "-c", line)
    profile, stderr = read(data)
    lost = re.findall(
        r"LOST_SAMPLES events: +(\d+)", output_of("perf", "report", "-i", data, "--stat")
    )
    assert profile.total == len(periods(data)) and profile.lost > 300 and "perf lost" in stderr
    assert profile.lost == int(lost[-1])


@full
@pytest.mark.parametrize("options", [(), ("-z",)])
def test_recording_of_a_perf_that_was_killed(options):
    with Cgroup() as cgroup:
        perf = cgroup.spawn(*RECORD, *CLOCK, *DWARF, "-m", "64", *options, spinner())
        wait_until(lambda: cgroup.cpu_seconds() > 1, "a second of samples")
        perf.send_signal(signal.SIGKILL)
    profile, stderr = read("perf.data")
    assert "unfinished" in stderr and profile.stats["event"] == "cpu-clock"
    assert_chains(profile, HEAVY, LIGHT)


@full
def test_interrupt_of_a_pipe_ends_only_perf():
    with Cgroup() as cgroup:
        perf = cgroup.spawn(*RECORD, *CLOCK, *DWARF, "-o", "-", spinner(), stdout=subprocess.PIPE)
        command = AGENT, "report", "-", "--format", "folded"
        agent = cgroup.spawn(*command, stdin=perf.stdout, stdout=subprocess.PIPE)
        wait_until(lambda: len(cgroup.pids()) > 3, "the agent's first worker")
        wait_until(lambda: cgroup.cpu_seconds() > 1, "a second of samples")
        for process in agent, perf:
            process.send_signal(signal.SIGINT)
        folded = agent.communicate(timeout=60)[0]
    assert agent.returncode == 0
    assert_chains(parse(folded, roots=1), HEAVY, LIGHT)


@full
def test_archive_serves_another_machine(home):
    program = own_copy(spinner())
    data = record(*CLOCK, *DWARF, program, 0.1)
    output_of("perf", "archive", data)
    expected = read(data).profile.stacks
    shutil.rmtree(home / ".debug")
    program.unlink()
    shutil.unpack_archive("perf.data.tar.bz2", "unpacked")
    assert read(data, "--debug-dir", "unpacked").profile.stacks == expected


@full
def test_perf_map_names_generated_code():
    perf = [*RECORD, "-o", "perf.data", *CLOCK, *DWARF, build("jit.c"), "0.2"]
    with subprocess.Popen(perf, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        pid, address = process.stdout.readline().decode().split()
        perf_map = Path(f"/tmp/perf-{pid}.map")
        perf_map.write_text(f"{address} 8 compiled\n")
    try:
        assert_chains(read("perf.data").profile, ("main", "enter", "compiled_[j]", "spin"))
        os.utime(perf_map, (time.time() + 60,) * 2)
        profile, stderr = read("perf.data")
    finally:
        perf_map.unlink()
    assert_chains(profile, ("main", "enter", "[anonymous]", "spin"))
    assert "written at another time" in stderr


@full
def test_what_is_not_read_gets_a_remedy():
    output_of("perf", "stat", "record", "-o", "counts", "-e", "task-clock", "true")
    assert "perf stat report" in reports.run("report", "counts", status=1).stderr
    record(*CLOCK, *DWARF, "--threads", spinner(), 0.1, name="directory")
    for path in "directory", "directory/data":
        assert "perf script -i" in reports.run("report", path, status=1).stderr


@full
def test_build_ids_that_perf_inject_adds_to_a_pipe_are_used():
    program = own_copy(spinner())
    line = " ".join([*RECORD, *CLOCK, *DWARF, f"-o - {program} 0.1 | perf inject -b >piped"])
    subprocess.run(line, shell=True, check=True)
    program.unlink()
    assert_chains(read("piped", "--debug-dir", spinner().parent).profile, HEAVY, LIGHT)
