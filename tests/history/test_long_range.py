"""A range with more stacks than its memory holds. A small limit stands in for a long history."""

import json
import random
import re
import resource
import subprocess
from collections import Counter
from unittest import mock

import pytest

from history.commands import query
from lib.build import AGENT
from pages import made_up_history
from pages.made_up_history import API, DB, START, write_interval
from pages.served import Served

MEMORY_BYTES = 24 << 20  # for parts of 49,152 nodes


def write_range(history, intervals):
    """Most stacks are seen once. From the middle on, one more is hot."""
    chance = random.Random(2)
    for number in intervals:
        cgroups = {API: Counter(), DB: Counter()}
        for stacks in (each for each in cgroups.values() for _ in range(250)):
            trunk = [f"f{min(chance.choices(range(9), k=3))}" for _ in range(3)]
            tail = [f"g{each}" for each in chance.choices(range(300), k=chance.randrange(30))]
            state = chance.choice(([], ["[waiting: lock]"]))
            stacks[";".join(["server", *trunk, *tail, *state])] += 1
        cgroups[DB].update({"server;late;hot": 40} if number >= 10 else {})
        write_interval(history, START + 60 * number, cgroups)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    history = tmp_path_factory.mktemp("long")
    write_range(history, range(24))
    return history


def limited(history, *arguments, start=(), **env):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))

    command = [str(word) for word in (*start, AGENT, "query", "--dir", history, *arguments)]
    done = subprocess.run(command, capture_output=True, env={"TZ": "UTC", **env}, preexec_fn=limit)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr.decode()


def counts(folded):
    found = Counter()
    for stack, _, count in (line.rpartition(" ") for line in folded.decode().splitlines()):
        found[stack] += int(count)
    return found


def boxes_of(page):
    """The samples that end at each stack, after and before; and what a box is said to lack."""
    (text,) = re.findall(r'<script id="profile"[^>]*>(.*?)</script>', page.decode(), re.DOTALL)
    profile, path = json.loads(text), []
    names, sides = profile["names"].split(";"), {"self": Counter(), "selfBefore": Counter()}
    for box, (frame, depth) in enumerate(zip(profile["frames"], profile["depths"])):
        path[max(depth - 1, 0) :] = [names[frame]] if depth else []
        for side in sides.keys() & profile.keys():
            sides[side][";".join(path)] += profile[side][box]
    lacks = re.findall(r"merged into their callers; a box may lack up to (\d+)", page.decode())
    return +sides["self"], +sides["selfBefore"], max(map(int, lacks))


def check_abridged(shown, true, most_lacking):
    def totals(stacks):
        sums = Counter()
        for stack, count in stacks.items():
            frames = stack.removesuffix(";[waiting: lock]").split(";")[:9]
            sums.update({tuple(frames[:end]): count for end in range(1, len(frames) + 1)})
        return sums

    def waiting(stacks):
        return sum(count for stack, count in stacks.items() if stack.endswith("lock]"))

    assert (shown.total(), waiting(shown)) == (true.total(), waiting(true))
    assert len(shown) < len(true) and 0 < most_lacking < 20
    found, expected = totals(shown), totals(true)
    assert found.keys() <= expected.keys()
    for frames, total in expected.items():
        assert total - (most_lacking if len(frames) > 3 else 0) <= found[frames] <= total


@pytest.mark.parametrize(
    "arguments", ["", "--group-by process --focus g7$", "--format text --top 400"]
)
def test_folded_stacks_and_tables_are_the_same_bytes(long, tmp_path, arguments):
    def answer(run):
        stdout, _ = run(long, *arguments.split(), "--stats", tmp_path / "stats")
        return stdout.split(b"Function")[-1], (tmp_path / "stats").read_text()

    assert answer(limited) == answer(query)


def test_folded_stacks_are_sorted_in_the_history_if_there_is_no_other_place(long):
    files = sorted(long.iterdir())
    assert limited(long, TMPDIR="/nowhere")[0] == query(long)[0]
    assert sorted(long.iterdir()) == files


def test_folded_stacks_are_exact_where_nothing_can_be_written(long):
    long.chmod(0o500)
    try:
        powerless = "setpriv", "--bounding-set=-all", "--inh-caps=-all"
        stdout, stderr = limited(long, start=powerless, TMPDIR="/nowhere")
    finally:
        long.chmod(0o700)
    assert counts(stdout) == counts(query(long)[0]) and "a stack may have one in each" in stderr


@pytest.mark.parametrize(
    "output", ["format=text&callers=1", "format=speedscope", f"format=text&baseline-since={START}"]
)
def test_what_needs_the_whole_range_is_refused_with_a_remedy_that_works(long, output):
    with Served("serve", "--dir", long, "--query-memory", "20M") as served:
        reply = served.get(f"/api/profile?{output}&since={START + 60}")
        assert reply.status == 400 and "shorter range" in reply.text and "flame" in reply.text
        shorter = f"since={START + 60}&until={START + 120}"
        assert served.get(f"/api/profile?{output}&{shorter}").status == 200


def test_pprof_is_exact(long, tmp_path):
    parts, whole = tmp_path / "parts.pb.gz", tmp_path / "whole.pb.gz"
    limited(long, "-o", parts)
    query(long, "-o", whole)
    assert parts.read_bytes() != whole.read_bytes()
    for options in ("--format", "folded"), ("--format", "text"):
        found, expected = (
            subprocess.run(
                [AGENT, "report", path, *options], capture_output=True, check=True
            ).stdout
            for path in (parts, whole)
        )
        assert sorted(found.splitlines()[1:]) == sorted(expected.splitlines()[1:])


@pytest.mark.parametrize("filters", [(), ("--focus", "g[0-9]$", "--ignore", "g299")])
def test_page_merges_the_smallest_stacks(long, filters):
    stdout, stderr = limited(long, "--format", "html", *filters)
    shown, _, most_lacking = boxes_of(stdout)
    check_abridged(shown, counts(query(long, *filters)[0]), most_lacking)
    assert "merged into their callers" in stderr
    assert filters or 14 * 40 - most_lacking <= shown[f"{DB};server;late;hot"]


@pytest.mark.full
def test_difference_of_a_long_range_and_a_short_one(long):
    ranges = "--since", START + 60, "--baseline-since", START, "--ignore", "g299"
    after, before, most_lacking = boxes_of(
        limited(long, "--format", "html", "--group-by", "cgroup,process", *ranges)[0]
    )
    check_abridged(after, counts(query(long, *ranges[:2], *ranges[4:])[0]), most_lacking)
    true_before = counts(query(long, "--until", START + 60, *ranges[4:])[0])
    assert {stack: round(count) for stack, count in before.items()} == true_before


def test_parts_are_scaled_to_a_rate_that_comes_later(tmp_path):
    write_range(tmp_path, range(10))
    with mock.patch.object(made_up_history, "FREQUENCY_HZ", 100):
        write_range(tmp_path, [10])
    assert limited(tmp_path)[0] == query(tmp_path)[0]
