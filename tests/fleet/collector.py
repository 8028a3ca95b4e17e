"""A real OpenTelemetry Collector on loopback, which writes the profiles that it takes to a file."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fleet import otlp
from fleet.peer import LOOPBACK, Peer, free_ports
from lib.cgroup import Cgroup


class Collector(Peer):
    def __init__(self, program: str, home: Cgroup, directory: Path) -> None:
        self._port, self._secure_port = free_ports(2)
        self.secure_url = f"https://{LOOPBACK}:{self._secure_port}"
        super().__init__(program, home, directory, self._port)

    def start(self, certificate: Path | None = None, **http_settings: object) -> None:
        """With a certificate, whose key lies beside it, it also listens at `secure_url`."""
        http: dict[str, object] = {"endpoint": f"{LOOPBACK}:{self._port}", **http_settings}
        receivers = {"otlp": {"protocols": {"http": http}}}
        if certificate:
            tls = {"cert_file": str(certificate), "key_file": str(certificate.with_suffix(".key"))}
            secure = http | {"endpoint": f"{LOOPBACK}:{self._secure_port}", "tls": tls}
            receivers["otlp/tls"] = {"protocols": {"http": secure}}
        configuration = {
            "receivers": receivers,
            "exporters": {"file": {"path": "profiles.json", "append": True}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"profiles": {"receivers": list(receivers), "exporters": ["file"]}},
            },
        }
        (self._directory / "config.yaml").write_text(json.dumps(configuration))
        flags = "--config=config.yaml", "--feature-gates=service.profilesSupport"
        self._start(*flags, ready_path=otlp.PATH, ready_body=b"{}")

    def _profiles(self) -> Iterator[tuple[Any, dict[str, str], Any]]:
        """Each with its dictionary and resource."""
        for line in (self._directory / "profiles.json").read_text().splitlines():
            request = json.loads(line)
            for each in request.get("resourceProfiles", []):
                resource = _resolve(request["dictionary"], each["resource"]["attributes"])
                for scope in each["scopeProfiles"]:
                    for profile in scope["profiles"]:
                        yield request["dictionary"], resource, profile

    def written(self) -> tuple[dict[tuple[str, str], Counter[str]], set[otlp.Frame]]:
        """Once it has stopped: the stacks by service and type of period, and all frames."""
        stacks, all_frames = defaultdict[tuple[str, str], Counter[str]](Counter), set()
        for tables, resource, profile in self._profiles():
            kind = tables["stringTable"][profile["periodType"]["typeStrindex"]]
            for sample in profile["samples"]:
                frames = _frames(tables, sample["stackIndex"])
                process = _attributes(tables, sample)["process.executable.name"]
                count = sum(map(int, sample.get("values", [])))
                count += len(sample.get("timestampsUnixNano", []))
                stack = ";".join([process, *map(str, frames)])
                stacks[resource["service.name"], kind][stack] += count
                all_frames.update(frames)
        return stacks, all_frames


def _resolve(tables: Any, pairs: Iterable[Any]) -> defaultdict[str, str]:
    def text(message: Any, name: str) -> str:
        """It may be in place, or in the table of strings."""
        return str(message.get(name) or tables["stringTable"][message[f"{name}Strindex"]])

    return defaultdict(
        str, {text(each, "key"): text(each["value"], "stringValue") for each in pairs}
    )


def _attributes(tables: Any, message: Any) -> defaultdict[str, str]:
    indexes = message.get("attributeIndices", [])
    return _resolve(tables, (tables["attributeTable"][each] for each in indexes))


def _frames(tables: Any, stack: int) -> list[otlp.Frame]:
    texts, frames = tables["stringTable"], []
    for index in tables["stackTable"][stack]["locationIndices"]:
        location = tables["locationTable"][index]
        mapping = tables["mappingTable"][location.get("mappingIndex", 0)]
        code = (
            _attributes(tables, location)["profile.frame.type"],
            texts[mapping.get("filenameStrindex", 0)],
            _attributes(tables, mapping)["process.executable.build_id.gnu"],
        )
        for depth, line in enumerate(location["lines"], 1):
            function = tables["functionTable"][line["functionIndex"]]
            source = texts[function["nameStrindex"]], texts[function.get("filenameStrindex", 0)]
            frames.append(otlp.Frame(*source, *code, depth < len(location["lines"])))
    return frames[::-1]
