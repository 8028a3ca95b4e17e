"""`agent stat` on every cgroup layout, on the whole host, with no PMU and with no rights."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx

from guest import kernels, machine
from guest.test_cgroup_layouts import layout, pair, usually_on  # noqa: F401
from lib.build import AGENT, build
from lib.counts import DEFAULT_EVENTS, HARDWARE, cpu_seconds, rows, values

HERE = Path(__file__).parent
WEB = "0123" * 16
PRELUDE = f"""
    . /usr/bin/layouts.sh
    name_container {WEB} web
    [ $layout != v2 ] || echo +pids >/sys/fs/cgroup/cgroup.subtree_control
    mkfifo /tmp/go$$ /tmp/done$$
    held() {{ (read x </tmp/go$$; "$@"; echo >/tmp/done$$; exec sleep 999) & }}
    release="echo >/tmp/go$$; read x </tmp/done$$"
"""


@pytest.fixture(scope="module")
def booted(pair):  # noqa: F811
    scripts = HERE / "layout_init.sh", HERE / "layouts.sh"
    programs = [AGENT, build("counted.c", "-static"), build("spinner.c", "-static"), *scripts]
    arguments = "rdinit=/usr/bin/layout_init.sh", f"layout={pair[0]}"
    with machine.boot(kernels.fetch(pair[1]), programs, kernel_args=arguments) as guest:
        yield guest


def reports_of(guest, script, prelude=PRELUDE):
    result = guest.run(prelude + script)
    assert result.status == 0, result.stderr
    print(result.stdout, result.stderr)
    return {
        name: json.loads(data) if name.endswith(".json") else data.decode()
        for name, data in result.files.items()
    }


# This must be the first test of its boot: what it mends stays mended.
@usually_on("v2")
def test_fresh_v2_mount_counts_or_gets_a_remedy_that_works(guest, layout):  # noqa: F811
    script = r"""
        . /usr/bin/layouts.sh
        spinner & place $! fresh
        count() { agent stat --json -d 0.3 --cgroup /fresh -o out.json; }
        count 2>refusal || { eval "$(cut -d'`' -f2 refusal)"; count; }
    """
    files = reports_of(guest, script, prelude="")

    assert cpu_seconds(files["out.json"]) > 0.05, files["refusal"]


@usually_on("v1", "v2")
def test_container_is_counted_by_name_by_path_and_in_the_host(guest):
    script = f"""
        held counted faults 5000
        place $! docker/{WEB}
        path=$(ls -d /sys/fs/cgroup/cpu/docker/{WEB} || echo /docker/{WEB})
        agent stat --json -o host.json --split -a \\
            agent stat --json -o name.json --container web \\
            agent stat --json -o path.json --cgroup $path sh -c "$release"
    """
    files = reports_of(guest, script)

    faults = values(files["name.json"])["page-faults"]
    assert faults == approx(5000, abs=300)
    assert values(files["path.json"])["page-faults"] == approx(faults, abs=50)
    assert rows(files["host.json"])["web"]["page-faults"] == approx(faults, abs=50)
    assert rows(files["host.json"])["/"]["page-faults"] > 0


@usually_on("v1")
def test_cgroup_without_a_twin_gets_a_remedy_that_works(guest, layout):  # noqa: F811
    script = r"""
        held counted faults 5000
        place $! "it's/lonely.service" systemd
        count() { agent stat --json -o out.json --unit lonely.service sh -c "$release"; }
        count 2>refusal || { eval "$(cut -d'`' -f2 refusal)"; count; }
    """
    files = reports_of(guest, script)

    assert ("perf_event controller" in files["refusal"]) == (layout != "v2")
    assert values(files["out.json"])["page-faults"] == approx(5000, abs=300)


@usually_on("v1")
def test_twin_may_have_another_path(guest):
    script = """
        held counted faults 5000
        place $! elsewhere perf_event
        place $! here.service systemd
        agent stat --json -o out.json --unit here.service sh -c "$release"
    """

    assert values(reports_of(guest, script)["out.json"])["page-faults"] == approx(5000, abs=300)


@usually_on("v2")
def test_time_of_the_host_is_time_used(guest):
    script = """
        agent stat --json -o idle.json -d 0.5
        agent stat --json -o root.json -d 0.5 --cgroup /
        held spinner 2
        place $! work
        agent stat --json -o busy.json --split -a sh -c "$release"
        cd /sys/fs/cgroup
        { cat cpu/work/cpuacct.usage || awk '/usage_usec/ { print $2 "000" }' work/cpu.stat; } \\
            >$OLDPWD/used_ns
    """
    files = reports_of(guest, script)

    for idle in files["idle.json"], files["root.json"]:
        assert cpu_seconds(idle) < 0.5 * idle["elapsed_s"]
    used_ns, busy = int(files["used_ns"]), files["busy.json"]
    print(used_ns, values(busy), rows(busy))
    assert rows(busy)["/work"]["task-clock"] == approx(used_ns, rel=0.05)
    # The host has other work too. With the idle CPU, it would be twice as much.
    assert 0.95 * used_ns < values(busy)["task-clock"] < 1.4 * used_ns


@usually_on("v2")
def test_cpus_that_come_and_go_are_counted(guest):
    script = """
        held taskset 2 counted faults 5000
        place $! plugged
        cpu=/sys/devices/system/cpu/cpu1/online
        override $cpu 0
        agent stat --json -o out.json --cgroup /plugged sh -c \\
            "echo 1 >$cpu; sleep 1; echo 0 >$cpu; echo 1 >$cpu; sleep 1; $release"
    """
    report = reports_of(guest, script)["out.json"]

    assert values(report)["page-faults"] == approx(5000, abs=300)
    assert any("came online" in note for note in report["notes"])


@usually_on("v1")
def test_without_a_pmu_nothing_reads_zero(guest):
    script = """
        agent stat --json -o out.json true
        agent stat -o table true
        agent list events --json >list.json
    """
    files = reports_of(guest, script)

    events = files["out.json"]["events"]
    assert [event["name"] for event in events] == DEFAULT_EVENTS
    assert events[4:] == [{"name": name, "supported": False} for name in HARDWARE]
    assert re.findall(r"not supported +(\S+)", files["table"]) == HARDWARE
    (note,) = re.findall("Note: .*", files["table"])
    assert "PMU" in note and "task-clock" in note
    assert {e["kind"] for e in files["list.json"]["events"] if e["supported"]} == {"software"}


@pytest.mark.full
def test_event_that_is_newer_than_the_kernel_costs_no_other():
    with machine.boot(kernels.fetch("5.10"), [AGENT]) as guest:
        script = "agent stat --json -o out.json -e cgroup-switches,page-faults true"
        report = reports_of(guest, script, prelude="")["out.json"]

    assert report["events"][0] == {"name": "cgroup-switches", "supported": False}
    assert report["events"][1]["value"] > 0
    assert any("too old to count cgroup-switches" in note for note in report["notes"])


@usually_on("v1")
def test_ordinary_user_counts_user_code_or_gets_a_remedy(guest):
    script = """
        mkdir -p /etc; echo user:x:1000:1000::/:/bin/sh >/etc/passwd; chmod 777 .
        override /proc/sys/kernel/perf_event_paranoid 2
        su user -c '/usr/bin/agent stat --json -o out.json /usr/bin/counted faults 2000'
        su user -c '/usr/bin/agent stat -o table true'
        su user -c '/usr/bin/agent stat -d 0.1' 2>host || echo "status $?" >>host
        override /proc/sys/kernel/perf_event_paranoid 3
        su user -c '/usr/bin/agent stat true' 2>strict || echo "status $?" >>strict
    """
    files = reports_of(guest, script)

    events = {event["name"]: event for event in files["out.json"]["events"]}
    assert events["page-faults"]["user_only"]
    assert events["page-faults"]["value"] == approx(2000, abs=100)
    assert "value" not in events["context-switches"]
    assert "page-faults:u" in files["table"] and "perf_event_paranoid=1" in files["table"]
    for refusal in files["host"], files["strict"]:
        assert "perf_event_paranoid" in refusal and "status 1" in refusal
