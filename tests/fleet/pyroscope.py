"""A real Pyroscope server, version 2, on loopback, that reports to nobody."""

import base64
import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

from fleet.peer import LOOPBACK, Peer, free_ports
from lib.cgroup import Cgroup

SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
ADDRESS_FLAGS = """
    server.http-listen-address server.grpc-listen-address memberlist.bind-addr
    memberlist.advertise-addr compactor.ring.instance-addr distributor.ring.instance-addr
    ingester.lifecycler.addr overrides-exporter.ring.instance-addr query-frontend.instance-addr
    query-scheduler.ring.instance-addr segment-writer.lifecycler.addr
    store-gateway.sharding-ring.instance-addr
""".split()


class Pyroscope(Peer):
    """`storage` is v1 or v2. Its limits are the defaults."""

    def __init__(self, program: str, home: Cgroup, directory: Path, storage: str) -> None:
        http, grpc, gossip, raft = free_ports(4)
        super().__init__(program, home, directory, http)
        flags = {
            **dict.fromkeys(ADDRESS_FLAGS, LOOPBACK),
            "server.http-listen-port": http,
            "server.grpc-listen-port": grpc,
            "memberlist.bind-port": gossip,
            "memberlist.advertise-port": gossip,
            "metastore.address": f"{LOOPBACK}:{grpc}",
            "query-backend.address": f"{LOOPBACK}:{grpc}",
            "metastore.raft.bind-address": f"{LOOPBACK}:{raft}",
            "metastore.raft.advertise-address": f"{LOOPBACK}:{raft}",
            "metastore.raft.server-id": f"{LOOPBACK}:{raft}",
            "usage-stats.enabled": "false",
            "self-profiling.disable-push": "true",
            "tracing.enabled": "false",
            "symbolizer.enabled": "false",
            "architecture.storage": storage,
            "write-path": "ingester" if storage == "v1" else "segment-writer",
            "compaction-worker.temp-dir": directory,
            **{
                f"{part}.min-ready-duration": "0s"
                for part in ("ingester", "metastore", "segment-writer")
            },
        }
        self._flags = [f"-{name}={value}" for name, value in flags.items()]

    def start(self, *flags: str) -> None:
        self._start(*self._flags, *flags, ready_path="/ready")

    def push(self, pprof: bytes, **labels: str) -> None:
        series = {
            "labels": [{"name": name, "value": value} for name, value in labels.items()],
            "samples": [{"rawProfile": base64.b64encode(pprof).decode()}],
        }
        self._open("/push.v1.PusherService/Push", json.dumps({"series": [series]}).encode())

    def ask(self, method: str, **fields: object) -> Any:
        """About the last half hour."""
        time.sleep(0.1)  # tests ask in loops
        now_ms = int(time.time() * 1000)
        body = json.dumps({"start": now_ms - 1_800_000, "end": now_ms + 1000, **fields})
        return json.loads(self._open(f"/querier.v1.QuerierService/{method}", body.encode()))

    def stacks(self, selector: str, kind: str = SAMPLES) -> Counter[str]:
        profile = self.ask("SelectMergeProfile", profileTypeID=kind, labelSelector=selector)
        texts, stacks = profile.get("stringTable"), Counter[str]()
        names = {each["id"]: texts[int(each["name"])] for each in profile.get("function", [])}
        frames = {
            each["id"]: [names[line["functionId"]] for line in each["line"]]
            for each in profile.get("location", [])
        }
        for sample in profile.get("sample", []):
            stack = [name for id in sample["locationId"] for name in frames[id]]
            stacks[";".join(reversed(stack))] += int(sample["value"][0])
        return stacks
