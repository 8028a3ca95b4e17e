"""What a row is, which frames are kept, and the order and length of a table."""

import json
import re

import pytest

from lib.build import ROOT
from lib.reports import on_terminal, rows, run

STACKS = """\
/app;py;main (m.c:3);<module> (app.py:9);index (orders/views.py:4);copy (m.c:7) 40
/app;py;main (m.c:3);<module> (app.py:9);index (orders/views.py:5);read_[k] 20
/app;py;main (m.c:3);<module> (app.py:10);index (users/views.py:4) 25
/app;py;main (m.c:4);exit 10
/web;node;[incomplete];pay (cart.js:2)_[j];stub_[j] 5
"""
CAPTURED = ROOT / "tests/compat/inputs/lines.pb.gz"


@pytest.fixture
def stacks(write):
    return write("a", STACKS)


def table(*arguments):
    """The self and total percentage of each row, in order."""
    found = rows(run("report", *arguments).text.split("Root frame")[0])
    return {name: (row[0], row[len(row) // 2]) for name, row in found.items()}


def test_rows_by_function_add_up_its_lines_and_keep_namesakes_apart(stacks):
    found = table(stacks, "--by", "function")
    assert found["index (orders/views.py)"] == (0, 60) and found["main"] == (0, 95)
    assert found["index (users/views.py)"] == (25, 25) and found["pay (cart.js)_[j]"] == (0, 5)


def test_method_is_one_row_also_where_some_of_its_lines_are_unknown(write):
    write("a", "Cart.total (Cart.java:5)_[j] 1\nCart.total (Cart.java)_[j] 1\n")
    assert table("a", "--by", "function") == {"Cart.total_[j]": (100, 100)}


def test_rows_by_line(stacks):
    assert table(stacks, "--by", "line")["index (orders/views.py:5)"] == (0, 20)


def test_rows_by_file_count_a_stack_once(stacks):
    found = table(stacks, "--by", "file")
    assert found["m.c"] == (40, 95) and found["users/views.py"] == (25, 25)
    assert found["[kernel]"] == (20, 20) and found["[no source]"] == (15, 15)


def test_rows_by_library():
    found = table(CAPTURED, "--by", "library")
    assert {"libc.so.6", "spinner", "[python]"} <= set(found) and "[unknown]" not in found
    assert sum(own for own, _ in found.values()) == pytest.approx(100, abs=0.1)


def test_calls_within_a_file_are_one_frame_and_filters_come_first(write):
    write("a", "main (a.c:1);f (a.c:5);g (b.c:1) 2\nmain (a.c:1);h (b.c:9) 1\n")
    assert run("report", "a", "--by=file", "--focus=^f", "--format=folded").text == "a.c;b.c 2\n"


@pytest.mark.parametrize(
    "what, remedy", [("line", "--lines"), ("file", "--lines"), ("library", "pb.gz")]
)
def test_rows_that_the_file_cannot_give_are_warned_of(write, what, remedy):
    assert remedy in run("report", write("a", "main;f 1\n"), "--by", what).stderr


@pytest.mark.parametrize(
    "languages, expected",
    [
        (
            "python",
            "/app;py;<module> (app.py);index (orders/views.py) 60\n"
            "/app;py;<module> (app.py);index (users/views.py) 25\n",
        ),
        ("js,kernel", "/app;py;read_[k] 20\n/web;node;[incomplete];pay (cart.js)_[j] 5\n"),
        ("native", "/app;py;main 45\n/app;py;main;copy 40\n/app;py;main;exit 10\n"),
        ("jit", "/web;node;[incomplete];stub_[j] 5\n"),
    ],
)
def test_only_gives_other_frames_to_their_callers(stacks, languages, expected):
    options = "--only", languages, "--by", "function", "--format", "folded"
    assert run("report", stacks, *options).text == expected


def test_only_counts_what_it_leaves_out(stacks):
    assert "Filters left out 15 more" in run("report", stacks, "--only", "python").text
    assert "no stack has a frame" in run("report", stacks, "--only", "java").stderr


@pytest.mark.parametrize(
    "language, frame",
    [("java", "com.shop.Cart.total"), ("dotnet", "Shop.Cart.Total"), ("php", "total (cart.php)")],
)
def test_only_knows_each_language(write, language, frame):
    write("a", "main;com.shop.Cart.total_[j];Shop.Cart.Total_[j];total (cart.php);copy 1\n")
    kept = run("report", "a", "--only", language, "--format", "folded").text
    assert kept.replace("_[j]", "") == f"{frame} 1\n"


def test_only_keeps_the_methods_that_are_built_into_ruby(write):
    in_ruby = "total (cart.rb);Array#each;block in total (cart.rb);IO::Buffer#size"
    write("a", f"main;{in_ruby};Cart::fill::{{lambda#1}} 1\n")
    assert run("report", "a", "--only", "ruby", "--format", "folded").text == f"{in_ruby} 1\n"


@pytest.mark.parametrize("view, frame", [("--only=python", "f (a.py)"), ("--by=file", "a.py")])
def test_what_a_stack_waits_for_is_kept(write, view, frame):
    write("a", "[never ran];f (a.py);[waiting: lock] 1\n")
    kept = run("report", "a", view, "--format", "folded").text
    assert kept == f"[never ran];{frame};[waiting: lock] 1\n"


def test_script_with_no_ending_is_python(write):
    write("a", "main;<module> (serve);handle (serve);copy 3\n")
    kept = run("report", "a", "--only", "python", "--format", "folded").text
    assert kept == "<module> (serve);handle (serve) 3\n"
    assert '"kinds":"4040"' in run("report", "a", "--format", "html").text


@pytest.mark.parametrize(
    "options, names",
    [
        ("--top 2", ["leaf", "zero"]),
        ("--sort self", ["leaf", "zero", "all", "main"]),
        ("--sort total --top 3", ["main", "leaf", "zero"]),
        ("--sort name", ["all", "leaf", "main", "zero"]),
    ],
)
def test_order_and_length(write, options, names):
    write("a", "main;leaf 900\nmain;zero 99\nmain;all 1\n")
    assert list(table("a", *options.split())) == names


def test_table_is_a_screenful_on_a_terminal_and_whole_for_a_script(write):
    write("a", "".join(f"/c{i};p;caller{i};f{i} {1 + (i == 77)}\n" for i in range(150)))
    text, whole = on_terminal("report", "a"), run("report", "a").text
    assert text.count("\n") < 60 and "Left out: 260 more" in text
    assert next(iter(rows(text))) == "f77" and len(rows(whole)) == 300 + 151
    assert on_terminal("report", "a", "--min-percent", "0") == whole
    assert len(rows(on_terminal("report", "a", "--top", "999"))) == 300 + 10


def test_page_has_each_way_to_look_at_a_frame():
    page = run("report", CAPTURED, "--format", "html").text
    profile, details = map(json.loads, re.findall(r'json">(.*?)</script>', page, re.S))
    for what in "function", "file", "library":
        names, of = details["by"][what].values()
        on_page = {names[index] for index in of if index >= 0} - {"[unknown]"}
        in_text = {
            re.sub(r"_\[.\]$", "", name) for name in table(CAPTURED, "--by", what, "--top=999")
        }
        assert on_page == in_text and len(of) == len(profile["kinds"])
    assert set(details["by"]["language"]["names"]) == {"native", "python"}


@pytest.mark.parametrize("option", ["--by=size", "--sort=cpu", "--top=0", "--only=python,cobol"])
def test_bad_choice_is_wrong_usage(stacks, option):
    assert f"bad {option.split('=')[0]}" in run("report", stacks, option, status=2).stderr


@pytest.mark.parametrize("what", ["line", "library"])
def test_rows_that_only_one_side_can_give_are_warned_of(write, what):
    assert "only one side" in run("diff", CAPTURED, write("a", "main 1\n"), "--by", what).stderr
    assert not run("diff", CAPTURED, CAPTURED, "--by", what).stderr


def test_waits_are_listed_with_the_functions_that_wait(write, stacks):
    waits = (
        "/app;db;main;save;fsync;schedule_[k];[waiting: disk] 30\n"
        "/app;db;main;add 20\n"
        "/app;db;[never ran];debit;lock;[waiting: lock] 50\n"
    )
    text = run("report", write("waits", waits)).text
    ran, never_ran = text.split("Self%")[0].split("that never ran")
    assert re.search(r"30.00% +30 +disk +.*main > save > fsync\n", ran) and "add" not in ran
    assert re.search(r"50.00% +50 +lock +.*debit > lock\n", never_ran)
    assert "waited" not in run("report", stacks).text
