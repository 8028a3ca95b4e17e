"""The strip of time. Of 10 s, `serve` takes half a CPU in all, and `collect` one from 4 to 6."""

import pytest

from lib import timed
from lib.browser import SHIFT
from pages.profiles import write

# Whether a point of a path, in percent from the left and from the bottom, is filled.
IS_FILLED = "document.getElementById('{}').isPointInFill(new DOMPoint({}, 100 - {}))"


@pytest.fixture
def opener(flame, tmp_path):
    def opener(fragment="", *counts, **options):
        source = timed.write(tmp_path / "in.pb.gz", *counts, **options)
        flame.page.open(f"{write(tmp_path / 'out.html', 'report', source).as_uri()}#{fragment}")
        return flame

    return opener


def point(page, second):
    strip = page.bounds("#strip")
    return strip["x"] + strip["width"] * second / 10, strip["y"] + strip["height"] / 2


def fragment(page):
    return page.url.split("#")[1]


def filled_seconds(page, path, height):
    return [s for s in range(10) if page.evaluate(IS_FILLED.format(path, 10 * s + 5, height))]


def test_the_strip_shows_cpu_and_when_a_match_ran(opener):
    flame = opener()
    page = flame.page

    assert page.text("#time .row") == "CPU over time, up to 1.50 CPUs Drag to see only a part"
    assert filled_seconds(page, "strip-samples", 30) == list(range(10))
    assert filled_seconds(page, "strip-samples", 40) == [4, 5]
    flame.search("collect")
    assert filled_seconds(page, "strip-matches", 1) == [4, 5]
    assert filled_seconds(page, "strip-matches", 70) == []
    page.hover(*point(page, 4.55))
    assert page.text("#tooltip") == "4.5 s to 4.6 s 1.50 CPUs · 15 samples · 66.67% matched"
    flame.choose("collect", "d")
    assert page.text("#strip-peak") == "up to 0.50 CPUs"


def test_a_drag_shows_only_that_part_and_back_undoes_it(opener):
    flame = opener("table")
    page = flame.page
    page.drag(point(page, 5), point(page, 3))

    assert fragment(page) == "table&time=3-5"
    assert page.text("#time-part") == "3 s to 5 s 1.00 CPUs · 200 samples"
    assert flame.percent("collect") == flame.percent("serve") == 50
    assert "mark 1 s 50.00% 1 s 50.00%" in flame.table()
    page.drag(point(page, 5), point(page, 4))  # by its edge
    assert fragment(page) == "table&time=3-4" and flame.percent("serve") == 100
    page.back()
    assert flame.percent("serve") == 50
    page.click_at(*point(page, 8))
    assert fragment(page) == "table" and flame.percent("serve") == 71


def test_a_part_is_compared_with_the_rest_for_each_second(opener):
    flame = opener("time=4-6")
    page = flame.page
    page.click("#toggle-compare")

    assert fragment(page) == "time=4-6&compare"
    assert flame.box("collect").texts[1] == "+100.00%" and flame.box("serve").texts[1] == "0.00%"
    assert "Rest 50.00% 400 samples 4 s CPU Part 50.00% 100 samples" in flame.tooltip("serve")
    assert page.text("#legend").startswith("100% is one CPU New") and page.text("#toggle-noise")
    page.click("#all-time")
    assert flame.box("collect").texts[1] == "28.57%" and not page.text("#toggle-noise, #widths")
    page.drag(point(page, 0.5), point(page, 2.5), modifiers=SHIFT)
    assert flame.box("collect").hatched and flame.box("collect").texts[1] == "−25.00%"


def test_keys(opener):
    flame = opener()
    page = flame.page
    page.press("w", "ArrowRight")
    assert fragment(page) == "time=0-0.5"
    page.press("ArrowRight", "ArrowRight", modifiers=SHIFT)
    page.press("PageDown", "ArrowLeft")
    assert fragment(page) == "time=0.6-1.3"
    page.press("End", "ArrowRight", "r")
    assert fragment(page) == "time=9.3-10&compare"
    page.press("Escape")
    assert fragment(page) == "all"


@pytest.mark.full
def test_the_zoom_stays_while_the_part_moves(opener):
    flame = opener("time=4-5")
    flame.click("collect")
    flame.page.drag(point(flame.page, 1), point(flame.page, 2))
    assert flame.page.text("#empty") == "No samples"
    flame.page.drag(point(flame.page, 3), point(flame.page, 7))
    assert flame.percent("collect") == 100


@pytest.mark.full
def test_states_of_threads_follow_the_part(opener):
    stacks = "c;p;main;work", "c;p;main;nap;[waiting: sleep]"
    counts = [(stacks[ms >= 2000], ms, 10) for ms in range(0, 10_000, 100)]
    page = opener("", counts, event="wall").page

    assert page.text("#time-title") == "Threads over time"
    assert page.texts("#states button") == ["Sleep 80.00%", "Running 20.00%"]
    page.drag(point(page, 0.5), point(page, 2.5))
    assert page.texts("#states button") == ["Running 75.00%", "Sleep 25.00%"]
    page.press("r")
    assert page.texts("#states button")[0] == "Running 6.25% → 75.00%"


def test_a_sliver_at_the_end_belongs_to_the_slot_before(opener):
    counts = [("c;p;main", 0, 5), ("c;p;main", 9900, 10), ("c;p;late", 10_000, 1)]
    flame = opener("time=0-0.1", counts, duration_s=10.004)
    flame.page.press("w", "End")

    assert flame.page.text("#time-part") == "9.9 s to 10 s 1.06 CPUs · 11 samples"
    assert flame.percent("late") == 9


def test_a_long_capture_shows_a_short_spike_and_a_click_finds_it(opener):
    counts = [("c;p;serve", second * 1000, 10) for second in range(0, 36_000, 10)]
    counts += [("c;p;collect", 18_007_000, 800), ("c;p;rare", 18_004_000, 1)]
    flame = opener("", counts, duration_s=36_000, step_ms=1000)
    page = flame.page
    page.resize(1232, 720)  # a bar is a minute
    page.settle()
    spike = point(page, 10 * 18_030 / 36_000)

    assert page.text("#strip-peak") == "up to 8.00 CPUs (each bar shows its peak)"
    page.click_at(*spike)
    assert fragment(page) == "time=18007-18008" and flame.percent("collect") == 100
    page.click("#all-time")
    flame.search("rare")
    page.hover(*spike)
    assert page.text("#tooltip").startswith("5:00:04 to 5:00:05 0.01 CPUs")


def test_a_capture_of_one_slot_has_no_strip(opener):
    flame = opener("", [("c;p;main", 0, 10), ("c;p;main", 100, 1)], duration_s=0.104)

    assert flame.percent("main") == 100 and not flame.page.text("#time")


def test_an_address_with_a_time_that_is_not_there(opener, shop):
    page = shop.page
    assert not page.text("#time")
    page.open(f"{page.url.split('#')[0]}#time=1-2&compare")
    assert page.text("#notice") == "This profile has no times, so all of it is shown."
    assert opener("time=12-14&compare").percent("serve") == 71
    assert page.text("#notice") == "This profile has no time “12-14”, so all of it is shown."


@pytest.mark.full
def test_a_long_capture_in_a_narrow_dark_window(opener):
    counts = [("c;p;main;rare", 5 * 3600_000, 1), ("c;p;main;busy", 0, 5000)]
    page = opener("search=rare&time=18000-18001", counts, duration_s=36_000).page
    colour = "getComputedStyle(document.getElementById('strip-matches')).fill"
    light = page.evaluate(colour)
    page.resize(400, 700)
    page.set_dark(True)
    page.settle()

    assert page.text("#time-part").startswith("5:00:00 to 5:00:01 0.01 CPUs · 1 sample")
    assert page.texts("#strip-ticks span")[:2] == ["0:00", "2:00:00"]
    assert any(page.evaluate(IS_FILLED.format("strip-matches", x, 5)) for x in (49.9, 50.1))
    assert page.evaluate(colour) != light
    assert page.evaluate("document.documentElement.scrollWidth") == 400
