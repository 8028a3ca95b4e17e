"""Recordings that are written by hand. Their files are nowhere, so frames show file and offset."""

import os
import shutil
from pathlib import Path

import pytest

from lib import reports
from lib.build import build
from lib.entry import output_of
from perf_data import made_up as m
from perf_data.tools import build_id, read

ELSEWHERE = {m.HOSTNAME: m.counted("elsewhere")}
SHOP = m.name(5, "shop", 1), m.mapping(5, 0x10000, "/none/shop", 2)
TAKEN = m.sample(5, 3, [0x10010, 0x10021])
STACK = "shop;shop+0x20;shop+0x10"


def written(data):
    Path("perf.data").write_bytes(data)
    return "perf.data"


def stacks(data, *arguments):
    result = reports.run("report", written(data), "--format", "folded", *arguments)
    lines = (line.rpartition(" ") for line in result.text.splitlines())
    return {stack: int(count) for stack, _, count in lines}


def test_empty_tmpdir_is_taken_for_none():
    """A file that comes through a pipe is copied there."""
    piped = {"input": m.as_file(*SHOP, TAKEN), "env": {**os.environ, "TMPDIR": ""}}
    assert reports.run("report", "-", "--format", "folded", **piped).text == f"{STACK} 1\n"


def test_records_count_in_the_order_of_their_times():
    """The exec and its mapping are written a round later than a sample that follows them."""
    rounds = [
        (*SHOP, m.fork(5, 6, 3), m.sample(6, 4, [0x10001])),
        (m.sample(6, 9, [0x10003]), m.sample(5, 10, [0x10004])),
        (m.sample(6, 5, [0x10002]), m.name(6, "cart", 6), m.mapping(6, 0x10000, "/none/cart", 7)),
    ]
    assert stacks(m.as_file(*(b"".join(records) + m.ROUND for records in rounds))) == {
        "shop;shop+0x1": 1,
        "shop;shop+0x2": 1,
        "cart;cart+0x3": 1,
        "shop;shop+0x4": 1,
    }


def test_mapping_replaces_only_what_it_covers_and_a_new_process_has_none_of_the_old():
    records = [
        *SHOP,
        m.mapping(5, 0x14000, "/none/plugin", 3, size=0x1000, offset=0x2000),
        m.sample(5, 4, [0x14001, 0x15002]),
        m.exit_of(5, 5),
        m.name(1, "init"),
        m.fork(1, 5, 6),
        m.sample(5, 7, [0x14001]),
    ]
    assert stacks(m.as_file(*records)) == {"shop;shop+0x5001;plugin+0x2001": 1, "init;[unknown]": 1}


def test_thread_keeps_its_mappings_long_after_the_main_thread_has_exited():
    churn = (m.fork(1, n, n) + m.exit_of(n, n) + m.ROUND for n in range(10, 40000))
    records = *SHOP, m.fork(5, 5, 3, tid=6), m.exit_of(5, 4), *churn
    assert stacks(m.as_file(*records, m.sample(5, 40000, [0x10001], tid=6))) == {"shop;shop+0x1": 1}


def test_child_whose_exec_was_lost_gives_up_its_parents_names():
    later = m.sample(6, 5, [0x90000]), m.sample(6, 6, [0x10001])
    assert stacks(m.as_file(*SHOP, m.fork(5, 6, 3), m.lost(9, 4), *later)) == {
        "[unknown];[unknown]": 2
    }


def test_child_whose_exec_was_cut_off_gives_up_its_parents_names():
    later = m.sample(6, 5, [0x90000]), m.sample(6, 6, [0x10001])
    data = m.as_pipe(*SHOP, m.fork(5, 6, 3), *later, m.name(6, "cart", 4))
    assert stacks(data[:-9]) == {"[unknown];[unknown]": 2}


def test_process_keeps_its_names_after_a_loss_only_if_it_still_runs_in_its_code():
    inside, outside = ((lambda ms, at=at: m.sample(5, ms, [at])) for at in (0x10001, 0x90000))
    after_exec = m.as_file(*SHOP, inside(3), m.lost(9, 4), outside(5), inside(6))
    assert stacks(after_exec) == {"shop;shop+0x1": 1, "[unknown];[unknown]": 2}
    assert "names may be wrong" in read(written(after_exec)).stderr
    same = m.as_file(*SHOP, m.lost(9, 4), inside(5), outside(6), inside(7))
    assert stacks(same) == {"shop;shop+0x1": 2, "shop;[unknown]": 1}
    successor = m.as_file(*SHOP, m.exit_of(5, 3), m.lost(9, 4), inside(5))
    assert stacks(successor) == {"[unknown];[unknown]": 1}


@pytest.mark.parametrize(
    "records, lost",
    [
        ([m.lost(7, 4), m.lost(2, 5)], {"ring_full": 9}),
        ([m.lost(7, 4), m.lost_samples(8), m.lost_samples(50, event=2)], {"ring_full": 8}),
        ([m.lost_samples(3, ms=4), m.lost_samples(50, misc=1 << 15)], {"dropped": 3}),
        ([m.record(9, m.words(1, 0x10000)), m.sample(5, 4, [1], event=77)], {"damaged": 2}),
    ],
)
def test_each_loss_is_counted_once(records, lost):
    events = m.Event(), m.Event("page-faults", config=2)
    profile, stderr = read(written(m.as_file(*SHOP, TAKEN, *records, events=events)))
    assert {reason: n for reason, n in profile.stats["lost"].items() if n} == lost
    assert profile.total == 1 and "lost" in stderr


def test_both_kinds_of_core_count_by_their_periods():
    events = [m.Event(f"cpu_{core}/cycles/P", type=0) for core in ("atom", "core")]
    taken = [m.sample(5, 3, [0x10000 + n], period=100 * n, event=n) for n in (1, 2)]
    data = m.as_file(*SHOP, *taken, events=events)
    assert stacks(data) == {"shop;shop+0x1": 100, "shop;shop+0x2": 200}
    assert stacks(data, "--value", "samples") == {"shop;shop+0x1": 1, "shop;shop+0x2": 1}
    assert stacks(data, "--value", "cpu_core/cycles/P") == {"shop;shop+0x2": 200}


@pytest.mark.parametrize("is_padded", [False, True])
def test_record_may_span_compressed_records(is_padded):
    packed = m.compressed(b"".join([*SHOP, TAKEN, TAKEN]), 37, is_padded)
    assert stacks(m.as_file(packed)) == stacks(m.as_pipe(packed)) == {STACK: 2}


def test_processors_call_stack_gives_the_callers():
    event = m.Event(more_fields=m.BRANCHES, branches=1 << 11 | 1 << 17)
    calls = m.words(2, 0, 0x10020, 0x10000, 0, 0x10030, 0x10018, 0)
    data = m.as_file(*SHOP, m.sample(5, 3, [0x10010], more=calls), events=[event])
    assert stacks(data) == {"shop;shop+0x30;shop+0x20;shop+0x10": 1}


def test_chain_that_the_kernel_cut_is_marked_and_a_guest_gets_no_names_of_the_host():
    records = m.sample(5, 3, [0x10010] * 127), m.sample(5, 4, [0x10010], mode=m.GUEST)
    profile = read(written(m.as_file(*SHOP, *records))).profile
    assert profile.stats["incomplete"]["too_deep"] == 1
    assert profile.within("[guest]_[k]").total == 1


def test_other_kernel_is_named_from_its_kept_symbols_wherever_it_lay(home):
    moved, module, kernel_id = m.TEXT + 0x3200000, 0xFFFFFFFFC0000000, b"k" * 20
    records = [
        m.kernel(moved, kernel_id),
        m.mapping(0, module, "/lib/modules/dm-crypt.ko.xz", mode=m.KERNEL),
        *SHOP,
        m.sample(5, 3, [0x10010], [module + 8, module + 99, moved + 0x200, moved + 0x101]),
    ]
    data = written(m.as_file(*records))
    profile, stderr = read(data)
    assert profile.stacks[0].kernel == ("[kernel]_[k]", "[dm_crypt]_[k]")
    assert "no names for its kernel" in stderr and "perf archive" in stderr

    kept = home / ".debug/.build-id" / kernel_id.hex()[:2] / kernel_id.hex()[2:] / "kallsyms"
    kept.parent.mkdir(parents=True)
    symbols = {0: "_text", 0x100: "outer", 0x180: "inner", 0x200: "after_the_call"}
    lines = [f"{m.TEXT + offset:x} T {name}\n" for offset, name in symbols.items()]
    kept.write_text("".join(lines) + f"{module:x} t of_another_boot\t[dm_crypt]\n")
    assert read(data).profile.stacks[0].kernel == ("outer_[k]", "inner_[k]", "[dm_crypt]_[k]")


def test_kernel_with_no_build_id_is_not_taken_for_this_one():
    (text,) = (line for line in open("/proc/kallsyms") if line.endswith(" _text\n"))
    start = int(text.split()[0], 16)
    data = m.as_file(m.kernel(start), *SHOP, m.sample(5, 3, in_kernel=[start + 0x100000]))
    assert stacks(data) == {"shop;[kernel]_[k]": 1}


def test_bpf_program_has_its_name_only_while_it_is_loaded():
    at = 0xFFFFFFFFC0000000
    records = [
        m.kernel_symbol(at, "first", 3),
        m.kernel_symbol(at, "first", 5, is_gone=True),
        m.kernel_symbol(at, "second", 7),
        *(m.sample(5, ms, in_kernel=[at + 4]) for ms in (4, 6, 8)),
    ]
    names = "first", "[kernel]", "second"
    assert stacks(m.as_file(*SHOP, *records)) == {f"shop;{name}_[k]": 1 for name in names}


def test_path_with_two_build_ids_or_two_inodes_lends_no_names():
    program = build("spinner.c")
    (line,) = (line for line in output_of("nm", program).splitlines() if line.endswith(" spin"))
    taken = m.sample(5, 3, [0x10000 + int(line.split()[0], 16)])
    first = m.name(5, "a", 1), m.mapping(5, 0x10000, program, 2, inode=1), taken
    own, other = (m.build_id_entry(program, id) for id in (build_id(program), b"x" * 20))

    def is_named(*records, entries):
        features = {**ELSEWHERE, m.BUILD_ID: entries}
        return "a;spin" in stacks(m.as_file(*first, *records, features=features))

    assert is_named(entries=own)
    assert not is_named(entries=own + other)
    assert not is_named(m.mapping(6, 0x10000, program, 4, inode=2), entries=own)
    # Two containers of one image, and then of two.
    assert is_named(m.mapping(6, 0x10000, program, 4, inode=1, minor=9), entries=own)
    assert not is_named(m.mapping(6, 0x10000, program, 4, inode=2, minor=9), entries=own)


def test_build_id_of_a_file_that_was_not_the_mapped_one_is_not_used():
    """As when a container with its own file at that path had gone before perf ended."""
    program = build("spinner.c")
    mapped = m.mapping(5, 0x10000, program, 2, inode=program.stat().st_ino + 1)
    features = {m.BUILD_ID: m.build_id_entry(program, build_id(program))}
    # By its times it is from an earlier boot, so that only its own mtime dates it.
    data = m.as_file(mapped, m.sample(5, 10**10, [0x11100]), features=features)
    profile, stderr = read(written(data))
    assert profile.stacks[0].frames == ("spinner+0x1100",) and "from another file" in stderr


def test_perf_map_of_another_machine_is_used_only_when_given_and_where_it_is_sure():
    pid = os.getpid()
    records = m.name(pid, "node", 1), m.mapping(pid, 0x10000, "//anon", 2)
    data = m.as_file(*records, m.sample(pid, 3, [0x10004, 0x10105]), features=ELSEWHERE)
    local = Path(f"/tmp/perf-{pid}.map")
    local.write_text("10000 10 only\n10100 10 earlier\n10100 10 later\n")
    try:
        assert stacks(data) == {"node;[anonymous];[anonymous]": 1}
    finally:
        shutil.move(local, local.name)
    assert stacks(data, "--debug-dir", ".") == {"node;[anonymous];only_[j]": 1}


def test_names_stay_text():
    records = m.name(5, "a;b\n\x1b\udcff", 1), m.mapping(5, 0x10000, "/c;d\n\x1b", 2), TAKEN
    profile, stderr = read(written(m.as_file(*records)))
    assert len(profile.stacks[0].frames) == 2 and "\x1b" not in stderr


def test_damage_costs_what_follows_and_says_where():
    data = m.as_pipe(*SHOP, TAKEN)
    profile, stderr = read(written(data + bytes(8) + TAKEN))
    assert profile.total == 1 and f"damaged at byte {len(data)}" in stderr


REFUSED = {
    "big-endian": (b"2ELIFREP" + bytes(200), (), "big-endian"),
    "header": (m.as_file(TAKEN)[:150], (), "cut short or damaged"),
    "no event": (m.as_pipe(events=()), (), "describes no event"),
    "trace": (m.as_pipe(m.record(71, m.words(8)), bytes(8)), (), "perf inject --itrace"),
    "deferred": (m.as_file(m.sample(5, 3, in_kernel=[1, m.DEFERRED, 7])), (), "--call-graph fp"),
    "cgroup": (m.as_file(TAKEN), ("--group-by", "cgroup"), "--all-cgroups"),
    "events": (m.as_file(events=[m.Event()] * 4097), (), "limit of 4096 events"),
    "periods": (
        m.as_file(m.sample(5, 3, [1], period=2**60), events=[m.Event("cycles", type=0)]),
        (),
        "--value samples",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_has_a_remedy(case):
    data, arguments, expected = REFUSED[case]
    assert expected in reports.run("report", written(data), *arguments, status=1).stderr
