"""Kernel code that is loaded after the capture has begun gets its names."""

import base64
import gzip
import re
from pathlib import Path

import pytest

from guest import kernels
from guest.capture import profile_of
from lib.build import build


@pytest.mark.skipif(bool(kernels.CHOSEN_IMAGE), reason="a bare image comes with no modules")
def test_module(guest):
    script = """
        rmmod pktgen
        trap 'echo reset >/proc/net/pktgen/pgctrl' EXIT
        record -a -- sh -ec '
            insmod /modules/*-pktgen.ko
            cd /proc/net/pktgen
            echo add_device lo >kpktgend_0
            for setting in "count 0" "dst 127.0.0.1"; do echo $setting >lo; done
            timeout 1 sh -c "echo start >pgctrl" || true'
    """
    thread = profile_of(guest.run(script)).where(lambda stack: stack.process == "kpktgend_0")

    assert thread.share(lambda s: "pktgen_thread_worker_[k]" in s.frames) > 0.8, str(thread)


def test_bpf_program(guest):
    program = build(str(Path(__file__).with_name("busy_filter.c")), "-s")
    script = f"""
        echo {base64.b64encode(gzip.compress(program.read_bytes())).decode()} |
            base64 -d | gunzip >/tmp/busy_filter
        chmod +x /tmp/busy_filter
        # Before Linux 5.11, the maps of the agent count against every program of the same user.
        ulimit -l unlimited
        record -a -- /tmp/busy_filter
    """
    running = profile_of(guest.run(script)).within("bpf_test_run_[k]")

    name = re.compile(r"bpf_prog_[0-9a-f]{16}_busy_filter_\[k\]")
    assert running.share(lambda stack: any(map(name.fullmatch, stack.kernel))) > 0.5, str(running)
