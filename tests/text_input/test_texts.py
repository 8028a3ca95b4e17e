"""The forms in which perf script, bpftrace, bcc and DTrace print stacks."""

import gzip
import json

import pytest

from lib.reports import run


def read(text, *options, status=0):
    data = text if isinstance(text, bytes) else text.encode()
    return run("report", "-", "--format", "folded", *options, input=data, status=status)


def frames(*lines):
    return "".join(f"\t{address:16x} {text}".rstrip() + "\n" for address, text in lines) + "\n"


CHAIN = frames(
    (0xFFFFFFFF81000010, "vfs_read+0x10 ([kernel.kallsyms])"),
    (0x1100, "read+0x11 (/lib/libc.so.6)"),
    (0x2200, "main+0x5 (/bin/db)"),
)

HEADERS = {
    "db  4242 [001] 123.456789:     250000 cpu-clock:ppp: ": "db",
    "db 4242/4243 123.456789012: cycles: ": "db",
    "db  4242 cpu-clock: ": "db",
    "db  4242     250000 cpu-clock: ": "db",
    "db     250000 cpu-clock: ": "db",
    "db  4242 [001] U     123.456789: ": "db",
    "db ": "db",
    "dd  4242 ": "dd",
    "worker 2  4242 123.456789: cycles: ": "worker 2",
    "worker 2   123.456789: cycles: ": "worker 2",
    "postgres: wal  4242 cycles:u: ": "postgres: wal",
    ":-1    -1 [003] 123.456789: cycles: ": ":-1",
    "#hash  4242 123.456789: cycles: ": "#hash",
    "db  4242 [001] 123.456789: sched:sched_switch: prev_comm=db next_prio=120": "db",
    " 4242 123.456789: ": "",
    "": "",
}


@pytest.mark.parametrize("header", HEADERS)
def test_perf_script_with_any_fields(header):
    result = read(f"{header}\n{CHAIN}" * 2)
    assert result.text == f"{HEADERS[header]};main;read;vfs_read_[k] 2\n".lstrip(";")
    assert not result.stderr


FRAMES = {
    "[unknown] (/lib/libz.so.1)": "[libz.so.1]",
    "[unknown] ([unknown])": "[unknown]",
    "f+0x1 (/opt/my app (old)/db (deleted))": "f",
    "f+0x1 (/bin/db+0x1234)": "f",
    "ns::f(int, void (*)(int)) const+0x1 (/bin/db)": "ns::f",
    "T::operator()+0x1 (/bin/db)": "T::operator()",
    "operator+ (/bin/db)": "operator+",
    "(anonymous namespace)::f": "(anonymous namespace)::f",
    "main.(*T).f+0x9 (/bin/db)": "main.(*T).f",
    "JS:*total (cart.js) (/tmp/perf-7.map)": "JS:*total (cart.js)_[j]",
    "Lshop/Cart;::total->Lshop/Item;::price+0x4 (/tmp/perf-7.map)": (
        "shop.Cart.total_[j];shop.Item.price_[j]"
    ),
    "xfs_read+0x1 (/lib/modules/6.1/xfs.ko.xz)": "xfs_read_[k]",
    "_ZNK4Cart5totalEi+0x1 (/bin/db)": "Cart::total",
    "_ZN4shop5total17h0123456789abcdefE (/bin/db)": "shop::total",
    "_RNvCs1234_4shop3pay (/bin/db)": "shop::pay",
    "_Reset (/bin/db)": "_Reset",
    "(/bin/db)": "[db]",
    "": "0x1234",
}


def test_perf_script_frames():
    header = "db  4242 123.456789: cycles: \n"
    text = "".join(header + frames((0x1234, frame), (n, f"f{n}")) for n, frame in enumerate(FRAMES))
    expected = {f"db;f{n};{name} 1" for n, name in enumerate(FRAMES.values())}
    assert set(read(text).text.splitlines()) == expected


def test_only_a_frame_at_its_callers_address_is_inlined():
    text = "db  4242 123.456789: cycles: \n" + frames(
        (0x10, "add+0x1\n  sum.h:3 (inlined)"),
        (0x10, "main+0x1 (/bin/db)\n  db.c:9"),
        (0x20, "start_impl+0x1 (inlined)\n  libc.so.6[20]"),
        (0x30, "_start+0x1 (/bin/db)\n  ??:0"),
    )
    assert read(text).text == "db;_start;start_impl;main;add_[i] 1\n"
    assert read(text, "--no-inlines").text == "db;_start;start_impl;main 1\n"
    assert read(text, "--lines").text.endswith("start_impl;main (db.c:9);add (sum.h:3)_[i] 1\n")


def sample(time_s, period, event, function="main"):
    return f"db 42/43 {time_s:12.6f}: {period:10} {event}: \n" + frames((1, function))


def test_events_and_their_periods(tmp_path):
    text = sample(1, 7, "page-faults:u", "a") + sample(1.5, 9, "page-faults:u", "b")
    text += sample(2, 10_000_000, "cpu-clock:ppp") * 3
    result = read(text, "--stats", tmp_path / "stats")
    stats = json.loads((tmp_path / "stats").read_text())

    assert result.text == "db;main 3\n"
    assert "this is its cpu-clock:ppp; --value also takes page-faults:u" in result.stderr
    assert (stats["event"], stats["frequency_hz"], stats["duration_s"]) == ("cpu-clock", 100, 1.01)
    assert read(text, "--value", "page-faults").text == "db;a 7\ndb;b 9\n"
    assert read(text, "--value", "samples:page-faults:u").text == "db;a 1\ndb;b 1\n"
    assert read("# event : name = page-faults:u, , id = 1\n" + text).text == "db;main 3\n"
    assert "one of page-faults:u, cpu-clock:ppp" in read(text, "--value", "x", status=1).stderr
    assert read(text, "--group-by", "pid,thread").text == "42;db/43;main 3\n"


def test_perfs_other_records_are_no_samples_and_a_bad_frame_keeps_its_place():
    text = "db  42 1.000000: PERF_RECORD_COMM exec: db:42/42\n" + sample(1, 1, "cycles")
    text += "db  42 1.100000: PERF_RECORD_LOST lost 17\n"
    text += sample(2, 1, "cycles", "leaf\n\tgarbage\n\t2 main")
    result = read(text)

    assert result.text == "db;main 1\ndb;main;[unknown];leaf 1\n"
    assert "perf lost 17 samples" in result.stderr and "line 8 is skipped" in result.stderr


def test_a_stack_beyond_the_limit_is_marked():
    text = "db  42 1.000000: cycles: \n" + frames(*[(1, "f")] * 3000)
    assert read(text).text == "db;[incomplete];" + "f;" * 2047 + "f 1\n"


KERNEL = "    vfs_read+16\n    entry_SYSCALL_64_after_hwframe+99\n"
USER = "    read+17\n    main+5\n"
BOTH = "main;read;entry_SYSCALL_64_after_hwframe_[k];vfs_read_[k] 7\n"
BCC_KERNEL, BCC_USER = "    vfs_read\n    entry_SYSCALL_64_after_hwframe\n", "    read\n    main\n"
BCC_END = "    -                my db (42)\n        7\n\n"
PAD = " " * 14

TRACERS = {
    "bpftrace": (f"Attaching 1 probe...\n\n@[\n{KERNEL}, \n{USER}]: 7\n\n", BOTH),
    "bpftrace, user first": (f"@cpu[\n{USER}, \n{KERNEL}, db]: 7\n", f"db;{BOTH}"),
    "bpftrace, keys first": (f"@[db, 42, \n{USER}]: 7\n", "db;42;main;read 7\n"),
    "bpftrace, no stack": (f"@[, db]: 2\n@[\n{USER}, db]: 7\n", "db;[unknown] 2\ndb;main;read 7\n"),
    "bpftrace, after a map of words": (f"@a[x]: 3\n@b[\n{USER}]: 7\n@c: 9\n", "main;read 7\n"),
    "bpftrace, as perf": (
        "@[\n\t7f01 read+17 (/lib/libc.so.6)\n\t4010 0x4010 (/bin/db)\n]: 7\n",
        "[db];read 7\n",
    ),
    "bpftrace, hex words": ("@[\n    add+1\n    face\n    0x4010\n]: 7\n", "0x4010;face;add 7\n"),
    "bcc": (f"Sampling at 49 Hertz\n^C\n{BCC_KERNEL}{BCC_USER}{BCC_END}", f"my db;{BOTH}"),
    "bcc, of a command in hex": (f"{BCC_USER}    -{PAD}  dd (7)\n        7\n", "dd;main;read 7\n"),
    "bcc -d": (f"{BCC_KERNEL}    --\n{BCC_USER}{BCC_END}", f"my db;{BOTH}"),
    "bcc -d, with a kernel stack that is cut short": (
        f"    vfs_read\n    --\n{BCC_USER}{BCC_END}",
        "my db;main;read;vfs_read_[k] 7\n",
    ),
    "bcc, with files": (
        "    xfs_read+0x1 [xfs]\n    vfs_read+0x10 [kernel]\n    [unknown] [[vdso]]\n"
        "    [unknown] [libz.so.1]\n    JS:f+0x2 [perf-42.map]\n    Cart::total(int)+0x5 [my db]\n"
        f"    g [clone .cold]\n    [unknown]\n{BCC_END}",
        "my db;[unknown];g [clone .cold];Cart::total;JS:f_[j];[libz.so.1];[vdso];"
        "vfs_read_[k];xfs_read_[k] 7\n",
    ),
    "libbpf's offcputime -v": (
        "    #0  0xffffffff81000010 schedule+0x10\n"
        "    #1  0x00007f0000000011 read+0x11 (/lib/libc.so.6+0x1011)\n"
        f"    #10 0x0000000000401136 (/bin/db+0x1136)\n{BCC_END}",
        "my db;[db];read;schedule_[k] 7\n",
    ),
    "stackcount -v": (
        'Tracing 1 functions for "vfs_read"... Hit Ctrl-C to end.\n\n'
        "  ffffffff81000010 vfs_read\n  7f0000000011     List`1.Add\n  401136           main\n"
        "    b'db' [42]\n    7\n\nDetaching...\n",
        "db;main;List`1.Add;vfs_read_[k] 7\n",
    ),
    "bcc, old": (
        "    00007f0000000001 b'read'\n    b'main'\n    -    b'db' (42)\n        7\n",
        "db;main;read 7\n",
    ),
    "stackcount": ("Tracing 1 functions\n  read\n  main\n    db [42]\n    7\n", "db;main;read 7\n"),
    "DTrace": (
        f"CPU     ID   FUNCTION:NAME\n  0  64091   :tick-60s \n\n  idle{PAD}2\n  db{PAD}\n"
        f"{PAD}zfs`zfs_read+0x1\n{PAD}unix`sys_syscall+0x17d\n\n"
        f"{PAD}libc.so.1`read+0xa\n{PAD}db`0x4010\n{PAD}  7\n\n",
        "db;[db];read;sys_syscall_[k];zfs_read_[k] 7\nidle;[unknown] 2\n",
    ),
    "a first stack of 8 KB": (f"{PAD}db`f+0x1\n" * 400 + f"{PAD}  7\n", "f;" * 399 + "f 7\n"),
}


@pytest.mark.parametrize("kind", TRACERS)
def test_a_tracers_stacks(kind):
    text, expected = TRACERS[kind]
    result = read(text)
    assert (result.text, result.stderr) == (expected, "")


def test_bpftraces_maps_are_values():
    text = f"@calls[\n{USER}]: 7\n@bytes[\n{USER}]: 4096\n"
    assert "this is its @calls; --value also takes @bytes" in read(text).stderr
    assert read(text, "--value", "bytes").text == read(text, "--value", "@bytes").text
    assert read(text, "--value", "bytes").text == "main;read 4096\n"


def test_bccs_heading_says_what_is_counted():
    def table(heading):
        return run("report", "-", input=f"{heading}\n{BCC_USER}{BCC_END}".encode()).text

    assert "49 Hz" in table("Sampling at 49 Hertz of all threads by user + kernel stack...")
    assert "off-cpu" in table("Tracing off-CPU time (us) of all threads by user + kernel stack")


def test_what_cannot_be_counted_is_told():
    assert "cut short" in read(f"@[\n{USER}]: 7\n@[\n{USER}").stderr
    assert "count()" in read(f"@[\n{USER}]: \n[0, 1)   3 |@@@|\n", status=1).stderr
    assert "with -f" in read(f"    waker:   db 42\n{BCC_USER}        7\n", status=1).stderr


@pytest.mark.parametrize(
    "text",
    [sample(1, 1, "cycles"), *(TRACERS[k][0] for k in ("bpftrace", "bcc", "DTrace"))],
    ids=["perf", "bpftrace", "bcc", "DTrace"],
)
def test_as_editors_and_windows_save_them(text):
    forms = [text.replace("\n", "\r\n").encode("utf-16"), gzip.compress(text.encode())]
    forms += [text.expandtabs().encode(), text.rstrip().encode("utf-8-sig")]
    forms += [text.replace("\n", end).encode() for end in ("\r", "  \n")]
    assert {read(form).text for form in forms} == {read(text).text}


def test_perf_script_has_times():
    text = sample(50, 7, "cycles", "a") + sample(51.05, 9, "cycles", "b")
    assert read(text, "--from", "1s").text == "db;b 9\n"
    assert read(text, "--to", "1s", "--value", "samples").text == "db;a 1\n"


def test_folded_stacks_stay_folded_beside_a_line_of_perfs():
    assert read("main;read 7\n" + sample(1, 1, "cycles")).text == "main;read 7\n"
