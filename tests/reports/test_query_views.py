"""`agent query` filters and compares, on a history made as docs/history-format.md describes."""

import gzip
import struct
import time
import zlib
from pathlib import Path

import pytest

from lib.reports import pprof, rows, run

OLD, NEW = 1772334600, 1772421000
RANGES = f"--since {NEW} --baseline-since {OLD} --baseline-until {OLD + 60}".split()


def store(start, seconds, hz, pod, stacks):
    name, total = f"shop/{pod}/app", sum(stacks.values())
    lines = "".join(f"{name};srv;{stack} {count}\n" for stack, count in stacks.items())
    member = gzip.compress(lines.encode())
    labels = name, f"/kubepods/{pod}", "containerd", pod[-1] * 64, "shop", pod, "app", ""
    facts = {
        "sampler": "bpf",
        "event": "cpu-clock",
        "period": 10**9 // hz,
        "frequency_hz": hz,
        "start_ms": start * 1000,
        "duration_ms": seconds * 1000,
        "sampled_ns": seconds * 10**9,
        "samples": total,
        "written": total,
        "cgroup": "\t".join(
            map(str, (len(member), zlib.crc32(member), total, 0, "", 0, 0, *labels))
        ),
    }
    index = "".join(f"{key}\t{value}\n" for key, value in facts.items()).encode()
    packed = zlib.compress(index)
    field = f"stackfold-history 1 {len(packed)} {len(index)}\n".encode() + packed
    header = b"\x1f\x8b\x08\x04" + struct.pack("<5xBH2sH", 3, len(field) + 4, b"SF", len(field))
    stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(start))
    path = Path(f"{stamp}.000Z-{seconds * 1000}ms-{start}.folded.gz")
    path.write_bytes(header + field + b"\x03" + bytes(9) + member)


@pytest.fixture(autouse=True)
def history(directory):
    store(OLD, 60, 10, "api-1", {"main;old": 60, "main;work": 120})
    store(NEW, 30, 20, "api-2", {"main;fresh": 30, "main;work": 300})


def query(*arguments, **options):
    return run("query", "--dir", ".", "--pod", "shop/api-*", *arguments, **options)


def test_one_command_tells_what_a_deploy_changed():
    result = query(*RANGES)
    table = rows(result.text)
    assert "CPU per second" in result.text and result.stderr.count("Covered") == 2
    assert table["work"][:3] == [30, 20, 50] and table["old  (vanished)"][:3] == [-10, 10, 0]
    assert not [name for name in table if "api-" in name]


def test_noise_is_shown_only_on_request():
    assert "main" not in rows(query(*RANGES).text)
    assert "main" in rows(query(*RANGES, "--all-changes").text)


def test_baseline_ends_where_the_range_begins():
    assert rows(query("--since", NEW - 1, "--baseline-since", OLD).text)["work"][:3] == [30, 20, 50]


def test_interval_on_both_sides_is_warned_of():
    assert "share an interval" in query("--since", NEW + 9, "--baseline-until", NEW + 9).stderr
    assert "warning" not in query("--since", NEW + 9, "--baseline-until", NEW).stderr


def test_interval_that_the_range_begins_in_is_not_in_the_baseline_too():
    assert rows(query("--since", NEW + 9, "--baseline-since", OLD).text)["work"][:3] == [30, 20, 50]


def test_baseline_within_the_first_interval_of_the_range_is_refused():
    result = query("--since", NEW + 9, "--baseline-since", NEW + 1, status=1)
    assert "give an earlier --baseline-since" in result.stderr


def test_difference_takes_groups_filters_and_raw_counts():
    options = "--group-by cgroup --focus work --absolute --format folded".split()
    assert query(*RANGES, *options).text == (
        "shop/api-1/app;main;work 120 0\nshop/api-2/app;main;work 0 300\n"
    )


def test_filters_and_trees_need_no_baseline():
    assert query("--since", NEW, "--ignore", "work").text == "shop/api-2/app;srv;main;fresh 30\n"
    assert rows(query("--since", NEW, "--tree").text)["main"][:3] == [100, 330, 16.5]


def test_pprof_on_stdout_has_the_labels_of_each_container(write):
    raw = pprof("-raw", write("a", query("--format", "pprof", "-o", "-").data))
    for label in "namespace:[shop]", "pod:[api-1]", "container:[app]", f"container_id:[{'2' * 64}]":
        assert label in raw
    assert "pod:[api-2]" in pprof("-raw", write("b", run("report", "a", "--format=pprof").data))


@pytest.mark.parametrize(
    "options, message",
    [
        ("--absolute", "--baseline-since"),
        ("--timeline --tree", "no stacks"),
        ("--baseline-since soon", "bad time"),
        ("--baseline-since 1h --baseline-until 2h", "swap"),
    ],
)
def test_mistake_is_wrong_usage(options, message):
    assert message in query(*options.split(), status=2).stderr
