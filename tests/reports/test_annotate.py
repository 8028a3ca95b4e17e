"""`agent annotate` finds a function and its source, and says where it looked."""

import re
from pathlib import Path

import pytest

from lib.reports import run

STACKS = """\
main (/build/src/a.c:90);work (/build/src/a.c:10) 60
main (/build/src/a.c:90);work (/build/src/a.c:12);work (/build/src/a.c:12);copy 20
main (/build/src/a.c:90);work (/build/src/a.c:50);step (/build/src/a.h:2)_[i] 10
main (/build/src/a.c:91);com.shop.Cart.total (Cart.java:2)_[j];bare 10
"""


@pytest.fixture(autouse=True)
def stacks(write):
    write("a", STACKS)


def source(path, nr_lines=100):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{path} {n + 1}\n" for n in range(nr_lines)))


def lines_of(text):
    """By number: the self and total percentage, and the code."""
    found = re.findall(r"^([ \d.%]{7}) ([ \d.%]{7}) +(\d+)(?:  (.*))?$", text, re.M)
    return {int(n): (own.strip(), total.strip(), code) for own, total, n, code in found}


def test_lines_have_their_shares_and_some_context():
    source("tree/src/a.c"), source("tree/a.c")
    result = run("annotate", "work", "a", "--source-dir", "tree")
    lines = lines_of(result.text)

    assert "work, in tree/src/a.c: 60.00% self, 90.00% total" in result.text
    assert lines[10] == ("60.00%", "60.00%", "tree/src/a.c 10") and not result.stderr
    assert (lines[11][:2], lines[12][:2]) == (("", ""), ("", "20.00%"))
    assert list(lines) == [*range(6, 17), *range(46, 53)]


def test_missing_source_is_told_with_every_place_tried():
    Path("tree").mkdir()
    result = run("annotate", "work", "a", "--source-dir", "tree")
    tried = "tree/build/src/a.c tree/src/a.c tree/a.c /build/src/a.c tree/**/a.c".split()

    assert result.stderr.split("Looked for:")[1].split() == tried
    assert lines_of(result.text)[50] == ("", "10.00%", "")


def test_java_source_is_found_by_its_package():
    source("tree/src/com/shop/Cart.java"), source("tree/src/com/toy/Cart.java")
    text = run("annotate", "total", "a", "--source-dir", "tree").text
    assert lines_of(text)[2][2] == "tree/src/com/shop/Cart.java 2"


def test_one_of_several_namesakes_is_not_guessed():
    source("tree/x/a.h")
    assert "tree/x/a.h 2" in run("annotate", "step_[i]", "a", "--source-dir", "tree").text
    source("tree/y/a.h")
    result = run("annotate", "step", "a", "--source-dir", "tree")
    assert "several files" in result.stderr and "a.h 2" not in result.text


@pytest.mark.parametrize(
    "function, path, is_doubted",
    [
        ("work", "tree/lib/a.c", True),
        ("work", "tree/a.c", True),
        ("work", "tree/v2/src/a.c", False),
        ("total", "tree/com/toy/Cart.java", True),
        ("total", "tree/com/shop/Cart.java", False),
    ],
)
def test_source_in_another_directory_is_warned_of(function, path, is_doubted):
    source(path)
    result = run("annotate", function, "a", "--source-dir", "tree")
    assert path in result.text and ("may only share its name" in result.stderr) == is_doubted


def test_source_of_another_version_is_warned_of():
    source("tree/a.c", nr_lines=20)
    assert "not the source that ran" in run("annotate", "work", "a", "--source-dir=tree").stderr


def test_any_bytes_of_a_source_stay_text(write):
    write("b.py", b"\xef\xbb\xbf\tx\x1b[2J\xff\r\n" + b"y" * 9999 + b"\nz")
    write("profile-1.folded", "f (b.py:1) 1\nf (b.py:3) 1\n")
    lines = lines_of(run("annotate", "f").text)
    assert lines[1][2].endswith("  x?[2J\ufffd") and len(lines[2][2]) < 250 and lines[3][2] == "z"


def test_functions_of_one_name_are_shown_apart(write):
    write("b", "index (orders/views.py:4) 1\nindex (users/views.py:4) 3\n")
    both, one = (run("annotate", name, "b").text for name in ("index", "index (orders/views.py)"))
    assert re.findall(r"in (\w+)/views", both) == ["users", "orders"] and "users" not in one


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("", 2, "give a function"),
        ("work a a", 2, "one profile"),
        ("wrok a", 1, "did you mean 'work'"),
        ("absent a", 1, "agent report"),
        ("bare a", 1, "no lines for bare"),
        ("main plain", 1, "capture with --lines"),
        ("work a --source-dir missing", 1, "cannot read --source-dir"),
        ("work", 1, "no profile-*.folded"),
    ],
)
def test_mistake_gets_one_line(write, arguments, status, message):
    write("plain", "main 1\n")
    result = run("annotate", *arguments.split(), status=status)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.data


@pytest.mark.parametrize(
    "arguments, is_hinted", [("a work", True), ("a", True), ("work missing", False)]
)
def test_profile_in_the_place_of_the_function_gets_a_hint(arguments, is_hinted):
    Path("work").mkdir()
    result = run("annotate", *arguments.split(), status=1)
    assert ("give a function before it" in result.stderr) == is_hinted
