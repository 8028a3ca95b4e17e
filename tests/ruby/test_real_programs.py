"""rdoc and a Puma server, and rbspy's view of the same process."""

import re
import subprocess
from collections import Counter

import pytest

from lib import unpacked
from lib.priority import AHEAD_OF_OTHERS
from lib.wait import wait_until
from python.test_python import begin
from ruby import builds
from ruby.test_ruby import NEWEST, YJIT, is_timer_thread

pytestmark = pytest.mark.full
RDOC = """
require "rdoc/rdoc"; require "stringio"; puts :begun; $>.flush
[$>, $stderr].each { _1.reopen(File::NULL) } # its warnings would fill the pipe, and stop it
sources = Dir["#{RbConfig::CONFIG["rubylibdir"]}/{optparse,fileutils,tempfile}.rb"]
loop { RDoc::RDoc.new.document(["--quiet", "--dry-run", "--op", "unwritten", *sources]) }
"""
# rbspy stops Ruby for about 7 ms at each sample. At 100 Hz it falls behind, and samples in bursts.
RBSPY_HZ, RBSPY_SECONDS = 40, 110
# rbspy at times leaves out a method, though the frames beside it here are reached only through it.
LOST_FRAMES = [
    ("darkfish.rb", "generate_class", ("block in generate_class_files", "render_template")),
    ("ruby.rb", "parse_statements", ("parse_class",)),
    ("ruby.rb", "parse_statements", ("parse_module",)),
]
CLIENT = """
require "socket"
loop { UNIXSocket.open(ARGV[0]) { |s| s.write("GET / HTTP/1.0\\r\\n\\r\\n"); s.read } }
"""


def without_class(label):
    return re.sub(r"[\w:]+[#.]", "", label)


def ruby_frames(stack):
    """Each as its label, without a class, and its file."""
    matches = (re.fullmatch(r"(.*) \((\S+\.rb)\)", frame) for frame in stack.user)
    return {(without_class(match[1]), match[2]) for match in matches if match}


def whole_share(profile):
    at_work = profile.where(lambda stack: not stack.kernel_only and not is_timer_thread(stack))
    share = at_work.share(lambda stack: ruby_frames(stack) and not stack.incomplete)
    print(f"{share:.2%} of {at_work.total} samples are whole and named")
    return share


@pytest.mark.parametrize("name, flags", [("system", []), (NEWEST, YJIT[:1])], ids=["3.1", "yjit"])
def test_rdoc_is_whole(capture, cgroup, tmp_path, monkeypatch, name, flags):
    monkeypatch.chdir(tmp_path)
    begin(cgroup, *builds.find(name).command, *flags, "-e", RDOC)
    profile = capture("--cgroup", cgroup.path, "--no-inlines").stop_after(cgroup, 2)

    assert whole_share(profile) >= 0.98, str(profile.where(lambda stack: stack.incomplete))


def test_puma_with_workers_and_threads_is_whole(capture, sandbox, cgroup, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path is short
    options = "--quiet", "--workers", 2, "--threads", "2:2", "--bind", "unix://puma.sock"
    cgroup.spawn("puma", *options, builds.HERE / "programs/config.ru", stdout=subprocess.DEVNULL)
    wait_until((tmp_path / "puma.sock").exists, "Puma to listen")
    sandbox.child("client").spawn("ruby", "-e", CLIENT, "puma.sock")
    cgroup.wait_for_cpu(0.5)
    profile = capture("--cgroup", cgroup.path, "--no-inlines").stop_after(cgroup, 2)

    assert whole_share(profile) >= 0.98, str(profile.where(lambda stack: stack.incomplete))
    assert profile.within("Catalogue#call (config.ru)").total > 0.3 * profile.total


def read_rbspy(path):
    """Each stack as its count, and a set like that of ruby_frames()."""
    for line in path.read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = re.findall(r"(?:^|;)([^;]*) - /[^;]*?([^/;]+\.rb):\d+", stack)
        yield int(count), {(without_class(label), file) for label, file in frames}


def test_shares_agree_with_rbspy(capture, sandbox, cgroup, tmp_path, monkeypatch):
    """rbspy samples by the wall clock, so neither it nor Ruby may wait for a CPU."""
    monkeypatch.chdir(tmp_path)
    rbspy = unpacked.conda("rbspy", "0.45.0") / "bin/rbspy"
    process = begin(cgroup, *AHEAD_OF_OTHERS, *builds.find("3.4.8").command, "-e", RDOC)
    cgroup.wait_for_cpu(2)  # the first pass waits for the disk
    running = capture("--cgroup", cgroup.path, "--no-inlines", frequency=199)
    options = "--silent", "--rate", RBSPY_HZ, "--duration", RBSPY_SECONDS, "--format", "collapsed"
    files = "--file", "rbspy.folded", "--raw-file", "rbspy.raw.gz"
    record = rbspy, "record", "--pid", process.pid, *options, *files
    sandbox.child("rbspy").run(*AHEAD_OF_OTHERS, *record)
    profile = running.stop().where(ruby_frames)

    ours, theirs, mended, total = Counter(), Counter(), Counter(), 0
    for stack in profile.stacks:
        ours.update(dict.fromkeys(ruby_frames(stack), stack.count))
    for count, frames in read_rbspy(tmp_path / "rbspy.folded"):
        for file, lost, around in LOST_FRAMES:
            if (lost, file) not in frames and all((each, file) in frames for each in around):
                frames.add((lost, file))
                mended[lost] += count
        theirs.update(dict.fromkeys(frames, count))
        total += count
    gaps = {
        frame: abs(ours[frame] / profile.total - count / total)
        for frame, count in theirs.most_common(40)
    }
    worst = max(gaps, key=gaps.get)
    print(f"{worst}: {ours[worst]} of our {profile.total} samples, {theirs[worst]} of its {total}")
    print(f"rbspy left out {mended}")
    assert len(gaps) == 40 and gaps[worst] <= 0.03
