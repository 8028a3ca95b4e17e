"""speedscope's format: read here by its schema, and in the full set by speedscope itself."""

import json
from collections import Counter
from pathlib import Path

import pytest

from lib import timed
from lib.chromium import Chromium
from lib.reports import run
from node.builds import package
from pages.profiles import MARKUP
from times.reading import stacks

INPUTS = Path(__file__).parents[1] / "compat/inputs"
SECOND = 10**9


def convert(*arguments, command="report"):
    return json.loads(run(command, *arguments, "--format", "speedscope").text)


def placed(file, lane):
    """Each stack that is not idle, where it begins, and its weight."""
    names, at = [frame["name"] for frame in file["shared"]["frames"]], 0
    for stack, weight in zip(lane["samples"], lane["weights"], strict=True):
        if stack:
            yield ";".join(names[index] for index in stack), at, weight
        at += weight
    assert at == pytest.approx(lane["endValue"])


def totals(file, lanes=slice(None)):
    sums = Counter()
    for lane in file["profiles"][lanes]:
        for stack, _, weight in placed(file, lane):
            sums[stack] += weight
    return sums


def test_stacks_lie_at_their_times_in_a_lane_for_each_process(tmp_path):
    run("report", timed.write(tmp_path / "in.pb.gz"), "-o", tmp_path / "out.speedscope.json")
    file = json.loads((tmp_path / "out.speedscope.json").read_text())
    web, db = file["profiles"]

    assert (web["name"], db["name"], db["unit"]) == ("app in web", "pg in db", "nanoseconds")
    assert [at for _, at, _ in placed(file, db)] == [n * SECOND // 10 for n in range(40, 60)]
    assert totals(file) == {"web;app;main;serve": 5 * SECOND, "db;pg;main;collect;mark": 2 * SECOND}


def test_a_lane_of_more_than_one_cpu_keeps_its_order_and_weights(tmp_path):
    file = convert(timed.write(tmp_path / "in.pb.gz"), "--group-by", "none")
    (lane,) = file["profiles"]
    spike = [at for stack, at, _ in placed(file, lane) if "collect" in stack]

    assert (spike[0], spike[-1]) == (4 * SECOND, 685 * SECOND // 100)
    assert totals(file) == {"main;serve": 5 * SECOND, "main;collect;mark": 2 * SECOND}


def test_folded_stacks_keep_their_names_and_fractions(tmp_path):
    counts = {f"main;{name.replace(';', '')}": 1.25 for name in MARKUP} | {"main;read_[k]": 3}
    (tmp_path / "in").write_text("".join(f"{stack} {n}\n" for stack, n in counts.items()))
    file = convert(tmp_path / "in")

    assert [lane["unit"] for lane in file["profiles"]] == ["none"]
    assert totals(file) == counts


def test_sources_amounts_and_nothing(tmp_path):
    frames = convert(INPUTS / "lines.pb.gz")["shared"]["frames"]
    (tmp_path / "empty").write_text("")

    assert any(each.get("line") and f":{each['line']})" in each["name"] for each in frames)
    assert convert(INPUTS / "go-heap.pb.gz")["profiles"][0]["unit"] == "bytes"
    assert convert(tmp_path / "empty")["profiles"][0]["samples"] == []


def test_a_difference_has_a_lane_for_each_side(tmp_path):
    (tmp_path / "old").write_text("main;a 10\nmain;b 30\n")
    (tmp_path / "new").write_text("main;b 5\nmain;c 2\n")
    file = convert(tmp_path / "old", tmp_path / "new", command="diff")

    assert [lane["name"] for lane in file["profiles"]] == ["before", "after"]
    assert totals(file, slice(0, 1)) == stacks(tmp_path / "old")
    assert totals(file, slice(1, 2)) == stacks(tmp_path / "new")


@pytest.mark.full
@pytest.mark.parametrize("ending", [".speedscope.json", ".speedscope.json.gz"])
def test_speedscope_shows_our_totals(tmp_path, ending):
    page_of_theirs = package("speedscope", "1.25.0") / "dist/release/index.html"
    path = tmp_path / f"out{ending}"
    run("report", timed.write(tmp_path / "in.pb.gz"), "--group-by", "none", "-o", path)
    choose_file = f"""{{
        const [files, input] = [new DataTransfer(), document.querySelector("input[type=file]")];
        files.items.add(new File([new Uint8Array({list(path.read_bytes())})], "{path.name}"));
        input.files = files.files;
        input.dispatchEvent(new Event("change", {{ bubbles: true }}));
    }}"""
    with Chromium(is_thrifty=False) as browser, browser.page(1200, 500) as page:
        page.open(page_of_theirs)
        page.wait_for("!!document.querySelector('input[type=file]')")
        page.evaluate(choose_file)
        page.wait_for("document.body.innerText.includes('Sandwich')")
        page.press("3")
        page.wait_for("document.body.innerText.includes('collect')")
        words = " ".join(page.evaluate("document.body.innerText").split())

    assert "5.00s (71%) 5.00s (71%) serve" in words and "2.00s (29%) 2.00s (29%) mark" in words
