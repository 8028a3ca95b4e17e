"""Folded files as people have them give the same result as clean ones, or a message."""

import gzip
import random

import pytest

from lib.reports import rows, run

CLEAN = "/a.slice;Web Content 1;main;café 𝄞;read_[k] 12\n/a.slice;db;main;operator new 300\n"
FIRST, SECOND = CLEAN.splitlines(keepends=True)
FORMS = {
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress(FIRST.encode()) + gzip.compress(SECOND.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": f"\ufeff{FIRST}\ufeff{SECOND}",
    "PowerShell": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "big-endian UTF-16": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "UTF-16 with no BOM": CLEAN.encode("utf-16-le"),
    "gzipped UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "blank lines": f"\n\n{FIRST} \t\n\n{SECOND}\n",
    "comments": f"# made on day 3\n{FIRST}#\n{SECOND}",
    "tabs": CLEAN.replace(" 12", "\t12").replace(" 300", " \t 300\t"),
    "whole fractions": CLEAN.replace("12", "12.0").replace("300", "3e2"),
    "fractions that add up": FIRST.replace("12", "11.75") + SECOND + FIRST.replace("12", ".25"),
    "no last newline": CLEAN.rstrip(),
    "unsorted": SECOND + FIRST,
    "a count of zero": CLEAN + "/a.slice;db;never 0\n",
}


def folded(*arguments, **options):
    return run("report", *arguments, "--format", "folded", **options)


@pytest.mark.parametrize("form", FORMS)
def test_form_reads_as_the_clean_file(write, form):
    assert folded(write("a.txt", FORMS[form])) == (CLEAN.encode(), "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_and_characters_cross_the_blocks_of_a_pipe(encoding):
    chance = random.Random(1)
    names = ["𝄞" * chance.randint(1, 9) + "0" * chance.randint(0, 20) for _ in range(200)]
    lines = sorted({";".join(chance.choices(names, k=8)) + " 1\n" for _ in range(3000)})
    assert folded("-", input="".join(lines).encode(encoding)).text == "".join(lines)


def test_names_that_differ_only_in_length_stay_apart():
    lines = sorted(f"{first}{'0' * length} 1\n" for first in "0137?" for length in range(40))
    assert folded("-", input="".join(lines).encode()).text == "".join(lines)


def test_fractions_keep_their_shares(write):
    write("a", "main;big 2\nmain;small 0.5\n")
    assert rows(run("report", "a").text)["small"] == [20, 0.5, 20, 0.5]
    assert folded("a", write("b", "main;small 0.25\n")).text == "main;big 2\nmain;small 0.75\n"
    assert "multiplied by 10" in run("report", "a", "-o", "a.pb.gz").stderr


def test_empty_stack_and_blank_frame_keep_their_samples(write):
    assert folded(write("a", " 5\nmain;  3\nmain; 2\n")).text == (
        "[unknown] 5\nmain 2\nmain;[unnamed] 3\n"
    )


@pytest.mark.parametrize(
    "line, reason",
    [
        ("main;work", "count"),
        ("42", "count"),
        ("main 12x", "count"),
        ("main nan", "count"),
        ("main " + "1" * 500, "count"),
        ("main -3", "negative"),
        ("main 1,234", "comma"),
        ("main 99999999999999999999", "limit"),
        ("main 1e-9", "limit"),
        ("ma\0in 3", "NUL"),
        ("#main;work 3", "comment"),
    ],
)
def test_bad_line_is_reported_with_its_number(write, line, reason):
    result = folded(write("a", f"{FIRST}\n{line}\n{SECOND}"))
    assert result.text == CLEAN
    assert "a: line 3 is skipped" in result.stderr and reason in result.stderr


def test_process_whose_name_begins_with_a_hash_is_read_back_whole(write):
    stacks = "#hash;main 3\n#hash;main;work 2\nhash;main 1\n"
    assert folded(write("a", stacks)) == (stacks.encode(), "")
    stacks = "# 1;main 3\n" + stacks
    assert folded(write("a", stacks, hz=99, group_by=["process"])) == (stacks.encode(), "")


def test_many_bad_lines_are_counted(write):
    stderr = folded(write("a", CLEAN + "bad\n" * 500)).stderr
    assert "500 lines are skipped" in stderr and len(stderr.splitlines()) == 21


REFUSED = {
    "perf.data": (b"PERFILE2" + bytes(100), "cut short or damaged"),
    "callgrind": ("events: Ir\n\nfl=shop.c\nfn=main\n10 40\ncalls=2 30\n11 900\n", "callgrind"),
    "contention": ("--- contention:\nsampling period = 1\n5000 2 @ 0x401100\n", "old text"),
    "a number by chance": (
        "Flat profile:\n\nin seconds\ngranularity 4\n",
        "neither pprof nor folded",
    ),
    "a page": ("<!DOCTYPE html>\n", "cannot be read back"),
    "JSON": ('{\n "samples": 3\n}\n', "JSON"),
    "xz": (b"\xfd7zXZ\0\0", "xzcat"),
    "prose": ("Dear reader,\n" * 5000, "neither"),
    "zeros": (bytes(5000), "neither"),
    "a difference": ("a;b 1 2\na;c 3 0\n", "two counts"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "too deep": (FIRST + "f;" * 4096 + "f 1\n", "line 2 is deeper than the limit of 4096"),
    "too long": (gzip.compress(b"f" * (9 << 20), 1), "line 1 is longer than the limit"),
    "too many samples": (f"a {2**53}\nb 1\n", "2^53"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_other_file_is_refused_and_nothing_is_written(write, tmp_path, kind):
    content, message = REFUSED[kind]
    assert message in run("report", write("a", content), "-o", "b.svg", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_huge_file_is_refused_unread(write):
    with open(write("a", CLEAN * 100), "ab") as file:
        file.truncate(3 << 30)
    assert "limit of 2048 MiB" in run("report", "a", status=1).stderr


@pytest.mark.parametrize("view", ["--tree", "--callers", "-oa.pb.gz", "-oa.svg", "-oa.html"])
def test_deepest_stack_is_taken(write, view):
    line = "f;" * 4095 + "f 1\n"
    run("report", write("a", line), view)
    assert folded("a.pb.gz" if "pb" in view else "a").text == line


def test_frame_that_was_first_taken_for_a_process_is_still_one_function(write):
    stacks = "/app;run (a.py) 1\n/app;run (a.py);run (a.py) 2\n/app;work;run (a.py) 4\n"
    text = run("report", write("a", stacks)).text
    assert text.count("run (a.py)") == 1 and rows(text)["run (a.py)"][1] == 7
