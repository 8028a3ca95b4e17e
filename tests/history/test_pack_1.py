"""Every later release must read this pack of format 1. Never write it anew."""

import json
import shutil
from collections import Counter

import pytest

from history import packed, stored
from history.commands import query
from history.packing import PACK_1, flip
from history.test_version_1 import as_known_in

HISTORY = PACK_1 / "history"
(PATH,) = packed.packs_in(HISTORY)
ALL = (PACK_1 / "all.folded").read_bytes()


def test_stacks_seconds_and_accounting(tmp_path):
    intervals = packed.read_all(HISTORY)
    members = [(each, member) for each in intervals for member in each.members]
    assert query(HISTORY, "--stats", tmp_path / "stats.json")[0] == ALL
    assert stored.counts(ALL) == sum((member.stacks for _, member in members), Counter())
    for name, found in {
        "stats.json": (tmp_path / "stats.json").read_bytes(),
        "timeline.json": query(HISTORY, "--timeline", "--json", "--exact", "--step", "1s")[0],
    }.items():
        expected = json.loads((PACK_1 / name).read_text())
        assert as_known_in(expected, json.loads(found)) == expected

    second = intervals[1].start_ms // 1000 + 1
    in_second = Counter()
    for each, member in members:
        for line in member.lines:
            in_second[line.stack] += line.seconds.get(second - each.start_ms // 1000, 0)
    found = query(HISTORY, "--exact", "--since", second, "--until", second + 1)[0]
    assert stored.counts(found) == +in_second != {}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(HISTORY, tmp_path / "history") / PATH.name


@pytest.mark.parametrize("part", ["label", "index", "names"])
def test_either_copy_of_what_is_shared_will_do(copy, part):
    places = packed.Pack(PATH).places
    flip(copy, places[f"{part} 2"][20])
    assert query(copy.parent)[0] == ALL

    shutil.copy(PATH, copy)
    flip(copy, places[f"{part} 1"][20])
    stdout, stderr = query(copy.parent)
    assert stdout == ALL and stderr.count(f"{copy} is damaged where it has a second copy") == 1

    flip(copy, places[f"{part} 2"][20])
    stdout, stderr = query(copy.parent)
    assert not stdout and "skipping" in stderr and copy.name in stderr


def test_damaged_block_costs_only_its_container(copy):
    pack = packed.Pack(PATH)
    second = pack.intervals()[1].start_ms // 1000 + 1
    flip(copy, pack.places["block db"][-3])
    others = b"".join(line for line in ALL.splitlines(True) if not line.startswith(b"db;"))

    stdout, stderr = query(copy.parent)
    assert stdout == others != ALL
    assert (
        stderr.count("skipping") == stderr.count(f"{copy}: damage has cost the stacks of db") == 1
    )
    assert b"damage has cost the stacks of db" in query(copy.parent, "--format", "html")[0]
    for more in (), ("--timeline",):
        cut = "--exact", "--since", second, "--until", second + 1, *more
        assert query(copy.parent, "--container", "web", *cut) == query(
            HISTORY, "--container", "web", *cut
        )
        stdout, stderr = query(copy.parent, *cut)
        assert b"web" in stdout and b"db" not in stdout.split() and stderr.count("skipping") == 1
    assert query(copy.parent, "--timeline") == query(HISTORY, "--timeline")


@pytest.mark.parametrize("bad", [0, 1])
def test_interval_that_two_packs_hold_is_read_from_the_whole_one(copy, bad):
    first, last, count = packed.NAME.fullmatch(copy.name).groups()[3:]
    longer = copy.name.replace(
        f"-{first}-{last}-{count}.", f"-{first}-{int(last) + 1}-{int(count) + 1}."
    )
    both = copy, shutil.copy(copy, copy.with_name(longer))
    flip(both[bad], packed.Pack(PATH).places["block db"][-3])

    stdout, stderr = query(copy.parent)
    assert stdout == ALL and "skipping" not in stderr

    flip(both[1 - bad], packed.Pack(PATH).places["block db"][-3])
    stdout, stderr = query(copy.parent)
    assert b"\nweb;" in stdout and "damage has cost the stacks of db" in stderr


def test_pack_that_is_cut_short_gives_the_blocks_that_are_left(copy):
    copy.write_bytes(PATH.read_bytes()[: packed.Pack(PATH).places["blocks"].stop - 1])
    stdout, stderr = query(copy.parent)
    assert stdout and set(stdout.splitlines()) < set(ALL.splitlines())
    assert stderr.count("skipping") == 1


def test_later_format_is_named(copy):
    label = bytearray(PATH.read_bytes()[:36])
    label[16] = 2
    copy.write_bytes(label + packed.zlib.crc32(label).to_bytes(4, "little"))
    assert f"{copy}: a later release wrote it" in query(copy.parent)[1]
