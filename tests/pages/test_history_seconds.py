"""The history page on a day that has one spike of two seconds."""

import pytest

from pages.made_up_history import API, DB, SPIKE, START, write_interval, write_spike, write_timed


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return write_spike(tmp_path_factory.mktemp("day"))


def point_at(page, time):
    """While the chart shows the whole day."""
    bars = page.bounds(".area.s0")
    return bars["x"] + bars["width"] * (time - START) / 86400, bars["bottom"] - 5


def find_function(history, pattern):
    history.press("f")
    history.page.type(pattern)
    history.press("Enter")


def test_a_spike_shows_in_a_day_and_leads_to_its_second(history, page, serve, day):
    history.open(f"{serve(day).link}#last=86400")
    api, peaks = page.bounds(".area.s0"), page.bounds("path.peaks")
    assert (api["bottom"] - peaks["top"]) / api["height"] == pytest.approx(4.5, 0.03)
    assert peaks["x"] <= point_at(page, SPIKE)[0] <= peaks["right"] < peaks["x"] + 6

    page.hover(*point_at(page, SPIKE))
    assert history.rows("#tooltip div")[-1] == "Busiest second, 12:17:23 4.50"
    history.press("s")
    assert history.chips() == ["Range Mar 1, 12:17:23 – 12:17:24 (1 s)"]
    assert history.rows() == [f"{API} 4.00", f"{DB} 0.50"]
    assert "90 samples" in history.caption() and history.frames()["collect"] == "66.67%"

    history.press("+")
    assert page.evaluate("closer.disabled && spike.disabled")
    history.press("ArrowLeft", "Home", *["ArrowRight"] * 6, "Enter")
    assert history.chips() == ["Range Mar 1, 12:17:24 – 12:17:25 (1 s)"]
    assert "80 samples" in history.caption()


def test_chart_tells_when_a_function_ran(history, page, serve, day):
    history.open(f"{serve(day).link}#last=86400")
    x, _ = point_at(page, SPIKE)
    find_function(history, "^coll")
    peaks = page.bounds("path.peaks")
    assert peaks["x"] <= x <= peaks["right"] < peaks["x"] + 6
    assert history.rows() == [f"{API} <0.01"] and "focus=" in page.url

    history.press("s")
    assert history.chips() == ["Range Mar 1, 12:17:23 – 12:17:24 (1 s)", "With ^coll"]
    history.pick(API)
    assert history.chips()[1:] == [f"In {API}", "With ^coll"]
    assert history.frames()["collect"] == "100.00%" and "handle" not in history.frames()
    history.click(".chip:last-child")
    assert (
        "handle" in history.frames()
        and page.evaluate("document.getElementById('focus').value") == ""
    )


@pytest.mark.full
@pytest.mark.parametrize(
    "pattern, words",
    [("<b>nothing", "matches <b>nothing"), ("(", "Bad regular expression '('")],
    ids=["no match", "bad"],
)
def test_a_pattern_that_finds_nothing_says_why(history, page, serve, day, pattern, words):
    history.open(serve(day).link)
    find_function(history, pattern)
    assert words in page.text("#chart-note") and not page.text("#warning")
    page.back()
    history.wait()
    assert len(history.rows()) == 2 and not page.text("#chart-note")


@pytest.mark.full
def test_an_interval_without_seconds_is_one_bar(history, page, serve, tmp_path):
    write_interval(tmp_path, START, {DB: {"db;old": 600}})
    write_timed(tmp_path, START + 60, {DB: {"db;new": dict.fromkeys(range(60), 10)}}, 60)
    history.open(f"{serve(tmp_path).link}#chart={START + 30}-{START + 120}")
    history.press("ArrowLeft", "Home", "Enter")
    assert history.chips() == ["Range Mar 1, 03:00 – 03:01 (60 s)"] and not page.text("#warning")
    history.press("ArrowRight", "Enter")
    assert history.chips() == ["Range Mar 1, 03:01:00 – 03:01:01 (1 s)"]
    assert "10 samples" in history.caption() and "old" not in history.frames()


@pytest.mark.full
def test_the_latest_reaches_the_present_while_a_range_is_chosen(history, page, serve, tmp_path):
    steady = {DB: {"db;scan": dict.fromkeys(range(60), 10)}}
    write_timed(tmp_path, START, steady, 60)
    history.open(serve(tmp_path).link).pick(DB)
    name = "document.querySelector('.chip .cut').lastChild"
    assert page.evaluate(f"{name}.scrollWidth <= {name}.clientWidth")

    write_timed(tmp_path, START + 60, steady, 60)
    history.click("[data-last='900']")
    assert f"chart={START}-{START + 120}" in page.url
    assert page.text("#spans [aria-pressed=true]") == "15m"
