"""The real Parca, which PARCA_BIN names, scrapes the daemon as the manual says."""

import os
import re
import time

import pytest

from fleet.parca import Parca
from fleet.test_push import without_endings
from fleet.test_scrape import TOKEN, Scraped
from history import stored
from lib.build import ROOT
from lib.wait import wait_until

PROGRAM = os.environ.get("PARCA_BIN")
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not PROGRAM, reason="PARCA_BIN names no Parca server"),
]


@pytest.fixture
def parca(sandbox, tmp_path):
    return Parca(PROGRAM, sandbox.child("parca"), tmp_path / "parca")


@pytest.fixture
def server(daemon, host, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    options = "--listen", 0, "--token-file", tmp_path / "token", "--interval", "1s"
    target = "--cgroup", host.top.path, "--host-root", host.root
    return Scraped(daemon(*target, *options, "--wall-frequency", 10))


@pytest.fixture
def manual(server, tmp_path):
    """Its configuration, and the line that it adds for a wall-clock profile."""
    text = (ROOT / "docs/fleet.md").read_text().replace("node-1:7070", server.address)
    text = text.replace("/etc/parca/stackfold-token", str(tmp_path / "token"))
    return re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)


def wait_for_scrape(parca):
    def last_scrapes():
        return [each["lastScrape"] for each in parca.targets() if "UNKNOWN" not in each["health"]]

    before = last_scrapes()
    wait_until(lambda: last_scrapes() != before, "the end of a scrape")
    assert not any(each["lastError"] for each in parca.targets())


def test_it_gives_back_the_stacks_of_the_history(parca, server, manual, host):
    """All the work falls within one scrape, since nobody scrapes the time between two."""
    cgroups = [(host.container(name), host.spinner(name)) for name in ("web", "db")]
    parca.start(manual[0])
    wait_for_scrape(parca)
    time.sleep(0.5)
    for cgroup, program in cgroups:
        cgroup.run(program, 0.3)
    wait_for_scrape(parca)
    assert [each["health"] for each in parca.targets()] == ["HEALTH_GOOD"]
    intervals = server.daemon.stop()

    kept = without_endings(stored.sum_of(intervals))
    assert kept.total() > 400 and {stack.split(";")[0] for stack in kept} == {"web", "db"}
    # Parca multiplies a count of samples by the period.
    for kind in ("samples:count", "cpu:nanoseconds"):
        served = parca.stacks(f'process_cpu:{kind}:cpu:nanoseconds:delta{{job="stackfold"}}')
        assert served == {stack: count * (10**9 // 999) for stack, count in kept.items()}


def test_it_scrapes_the_wall_clock_profile_of_one_container(parca, manual, host):
    for name in ("web", "db"):
        host.container(name).spawn("sleep", 600)
    parca.start("".join(manual).replace("10s", "2s") + "    params: { container: [web] }\n")
    for _ in range(6):
        wait_for_scrape(parca)

    stacks = parca.stacks('wall:wall:nanoseconds:wall:nanoseconds:delta{job="stackfold"}')
    assert stacks.most_common(1)[0][0].endswith(";[waiting: sleep]") and stacks.total() > 10**9
    assert all(stack.startswith("web;") for stack in stacks)
