"""The daemon's wall-clock profile, beside the one of CPU time."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.request

import pytest

from fleet.messages import read_pprof
from fleet.pushing import Pusher
from history.commands import query
from lib.profile import parse
from lib.wait import PATIENCE_S, wait_until
from wall import turns


def fetch(running, route):
    (url,) = re.findall(r"Listening on (\S+)", running.stderr)
    (token,) = re.findall(r"\?token=(\S+)", running.stderr)
    request = urllib.request.Request(url + route, headers={"Authorization": f"Bearer {token}"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=PATIENCE_S) as response:
        return response.read()


def queried(history, *arguments, roots=2):
    stats = history.with_name("stats.json")
    return parse(query(history, "--stats", stats, *arguments)[0], stats.read_text(), roots)


def test_history_routes_scrapes_and_pushes_carry_it(launch, history, cgroup, waits, receiver):
    turns.begin(cgroup, waits, "deadlock")
    spinner = turns.begin(cgroup, waits, "spin")
    options = "--cgroup", cgroup.path, "--wall-frequency", 100, "--interval", "500ms"
    running = launch(Pusher, history, receiver.url, *options)
    running.wait_for_intervals(1)
    scraped = read_pprof(fetch(running, "/debug/pprof/wall?seconds=1"))
    served = parse(fetch(running, "/api/profile?off-cpu=1&no-idle=1&group-by=state"), roots=1)
    served_cpu = parse(fetch(running, "/api/profile"))
    timeline = json.loads(fetch(running, "/api/timeline?wall=1"))
    spinner.kill()
    running.stop()
    cpu, wall = queried(history), queried(history, "--wall")

    for what in "", "wall time ":
        assert running.stderr.count(f"Pushing {what}to {receiver.url}") == 1, running.stderr
    assert cpu.total and set(cpu.counts(lambda stack: stack.state)) == {"running"}
    assert set(served_cpu.counts(lambda stack: stack.state)) == {"running"}
    assert (wall.stats["event"], wall.stats["frequency_hz"]) == ("wall", 100)
    ran = wall.where(lambda stack: stack.state == "running").total
    assert ran == pytest.approx(cpu.total * 100 / 999, abs=1.5)
    stuck = wall.where(lambda stack: stack.state == "lock" and stack.never_ran)
    assert stuck.total == pytest.approx(2 * 100 * wall.stats["duration_s"], rel=0.1), str(wall)
    assert wall.within("debit").total > 100

    assert served.within("asleep").total and not served.within("debit").total
    assert all(stack.roots == (stack.state,) != ("running",) for stack in served.stacks)
    assert timeline["event"] == "wall"
    assert max(step["cgroups"][0]["cpus"] for step in timeline["intervals"] if step["cgroups"]) > 3

    assert scraped.types[-1] == "wall:nanoseconds"
    in_debit = sum(count for stack, count in scraped.stacks.items() if ";debit;" in stack)
    assert in_debit * scraped.period == pytest.approx(scraped.duration_ns, rel=0.3)

    def pushed(name):
        series = [each for each in receiver.stored if each.labels["__name__"] == name]
        return sum(sum(each.pprof.stacks.values()) for each in series)

    assert (pushed("process_cpu"), pushed("wall")) == (cpu.total, wall.total)


def test_its_files_hide_from_scripts_but_not_from_the_group(daemon, history, cgroup, waits):
    def zcat(pattern):
        search = "find", history, "-name", pattern, "-exec", "zcat", "{}", "+"
        return subprocess.check_output(search, text=True)

    group = 65534
    history.mkdir()
    os.chown(history, -1, group)
    turns.begin(cgroup, waits, "deadlock")
    turns.begin(cgroup, waits, "spin")
    running = daemon("--cgroup", cgroup.path, "--wall-frequency", 100)
    running.wait_for_intervals(3)
    running.stop()

    assert ";waits;" in zcat("*.gz") and "[waiting: " not in zcat("*.gz")
    assert "[waiting: lock]" in zcat("*.wall")
    assert {path.stat().st_gid for path in history.rglob("*")} == {group}
    assert not running.warnings

    kept = set(history.rglob("*.wall"))
    without = daemon("--cgroup", cgroup.path)
    without.wait_for_intervals(1)
    without.stop()
    assert set(history.rglob("*.wall")) == kept and not without.warnings

    daemon("--cgroup", cgroup.path, "--retain", "1s")
    wait_until(lambda: not any(path.exists() for path in kept), "the wall-clock files to expire")


def test_it_is_off_unless_asked_for(daemon, history, cgroup):
    running = daemon("--cgroup", cgroup.path, "--listen", 0)
    running.wait_for_intervals(1)
    with pytest.raises(urllib.error.HTTPError) as refusal:
        fetch(running, "/debug/pprof/wall?seconds=1")

    assert b"--wall-frequency" in refusal.value.read()
    assert "--wall-frequency" in query(history, "--wall", status=1)[1]
    assert not (history / "wall").exists()
