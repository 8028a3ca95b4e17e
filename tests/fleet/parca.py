"""A real Parca server on loopback, which asks no other host for anything."""

import base64
import json
import time
import urllib.parse
from collections import Counter
from pathlib import Path
from typing import Any

from fleet.peer import LOOPBACK, Peer, free_ports
from lib import pprof
from lib.cgroup import Cgroup


STORAGE = "object_storage: { bucket: { type: FILESYSTEM, config: { directory: data } } }\n"


class Parca(Peer):
    def __init__(self, program: str, home: Cgroup, directory: Path) -> None:
        (self._port,) = free_ports(1)
        super().__init__(program, home, directory, self._port)

    def start(self, scrape_configs: str) -> None:
        (self._directory / "parca.yaml").write_text(STORAGE + scrape_configs)
        flags = {
            "http-address": f"{LOOPBACK}:{self._port}",
            "debuginfod-upstream-servers": "",
            "profile-share-server": f"{LOOPBACK}:{self._port}",
            "debuginfo-cache-dir": self._directory,
        }
        self._start(*(f"--{name}={flags[name]}" for name in flags), ready_path="/api/targets")

    def _ask(self, path: str, parameters: dict[str, str] = {}) -> Any:
        time.sleep(0.1)  # tests ask in loops
        return json.loads(self._open(f"/api/{path}?{urllib.parse.urlencode(parameters)}"))

    def targets(self) -> list[dict[str, Any]]:
        """One for each kind of profile that it scrapes."""
        jobs = self._ask("targets").get("targets", {}).values()
        return [target for job in jobs for target in job["targets"]]

    def stacks(self, query: str) -> Counter[str]:
        """Of the last half hour."""
        start, end = (time.gmtime(time.time() + offset) for offset in (-1800, 60))
        parameters = {
            "mode": "MODE_MERGE",
            "report_type": "REPORT_TYPE_PPROF",
            "merge.query": query,
            "merge.start": time.strftime("%FT%TZ", start),
            "merge.end": time.strftime("%FT%TZ", end),
        }
        answer = self._ask("profiles/query", parameters)
        profile = pprof.read(base64.b64decode(answer["pprof"]))
        stacks = Counter[str]()
        for sample in profile.samples:
            stacks[";".join(line.function for line in sample.lines)] += sample.values[0]
        return stacks
