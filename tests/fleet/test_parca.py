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


def test_it_gives_back_the_stacks_of_the_history(daemon, host, sandbox, tmp_path):
    """All the work falls within one scrape, since nobody scrapes the time between two."""
    cgroups = {name: (host.container(name), host.spinner(name)) for name in ("web", "db")}
    (tmp_path / "token").write_text(TOKEN)
    options = "--listen", 0, "--token-file", tmp_path / "token", "--interval", "1s"
    server = Scraped(daemon("--cgroup", host.top.path, "--host-root", host.root, *options))
    (manual,) = re.findall(r"```yaml\n(scrape_.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)
    manual = manual.replace("/etc/parca/stackfold-token", str(tmp_path / "token"))
    parca = Parca(PROGRAM, sandbox.child("parca"), tmp_path / "parca")
    parca.start(manual.replace("node-1:7070", server.address))

    def wait_for_scrape():
        def last_scrapes():
            return [
                each["lastScrape"] for each in parca.targets() if "UNKNOWN" not in each["health"]
            ]

        before = last_scrapes()
        wait_until(lambda: last_scrapes() != before, "the end of a scrape")
        (target,) = parca.targets()
        assert (target["health"], target["lastError"]) == ("HEALTH_GOOD", "")

    wait_for_scrape()
    time.sleep(0.5)
    for cgroup, program in cgroups.values():
        cgroup.run(program, 0.3)
    wait_for_scrape()
    intervals = server.daemon.stop()

    kept = without_endings(stored.sum_of(intervals))
    samples = "process_cpu:samples:count:cpu:nanoseconds:delta"
    assert parca.stacks(samples + '{job="stackfold"}') == kept and kept.total() > 400
    web = without_endings(stored.sum_of(intervals, "web"))
    assert parca.stacks(samples + '{container="web"}') == web != kept
    cpu = parca.stacks('process_cpu:cpu:nanoseconds:cpu:nanoseconds:delta{job="stackfold"}')
    assert cpu.total() == kept.total() * (10**9 // 999)
