"""The history page, on an hour in which a deploy at minute 30 doubles the API's CPU."""

import gzip
import shutil

import pytest

from lib.browser import SHIFT
from lib.wait import wait_until
from pages.history import span
from pages.made_up_history import API, DB, EVIL, SHOP_DB, write_deploy


def test_chart_shows_cpu_and_throttling_by_container(history, page, served):
    history.open(served.link)
    assert page.url == served.url and page.evaluate("document.cookie") == ""
    assert history.rows() == [
        f"{API} 14% throttled 1.55",
        f"{DB} 0.50",
        f"{SHOP_DB} 0.25",
        "/ 0.10",
        f"{EVIL} 0.05",
    ]
    assert "Drag across the chart" in page.text("main")
    assert history.minutes_of("path.throttled") == [30, 60]
    heights = [page.bounds(f".area.s{number}") for number in (0, 4)]
    assert (heights[0]["bottom"] - heights[1]["top"]) / heights[0]["height"] == pytest.approx(
        2.9 / 2, 0.01
    )

    page.hover(*history.point(40))
    assert history.rows("#tooltip div")[:2] == [
        "Mar 1, 03:40 – 03:41 2.90 CPUs",
        f"{API} 25% throttled 2.00",
    ]
    assert f"{EVIL} 0.05" in history.rows("#tooltip div")
    page.hover(*history.point(12))
    assert page.text("#tooltip") == ""


def test_drag_pick_and_compare(history, page, served):
    history.open(served.link).drag(49, 40)
    assert history.chips() == ["Range Mar 1, 03:40 – 03:50 (10 min)"]
    assert history.minutes_of(".band.range") == [40, 50]
    assert "34,800 samples" in history.caption() and {API, "scan"} <= set(history.frames())

    history.pick(API)
    assert history.frames()["compile_regex"] == "50.00%" and "scan" not in history.frames()

    history.click("#compare")
    history.drag(5, 12)
    assert history.chips()[0] == "Before Mar 1, 03:05 – 03:10 (5 min)"
    assert history.frames()["compile_regex"] == "+100.00%"
    assert history.rows()[:2] == [f"{API} 25% throttled 2.00 +1.00", f"{DB} 0.50 0"]

    history.drag(50, 59, SHIFT)
    assert history.minutes_of(".band.baseline") == [40, 50]
    assert history.frames()["compile_regex"] != "+100.00%"
    page.back()
    history.wait()
    assert history.frames()["compile_regex"] == "+100.00%"


def test_pick_takes_exactly_that_name(history, page, served):
    history.open(served.link)
    for name, leaf, samples in ((DB, "scan", "33,000"), ("/", "worker_thread", "6,600")):
        history.pick(name)
        assert f"{samples} samples" in history.caption()
        assert history.frames()[leaf] == "100.00%"
    history.pick(EVIL)
    assert history.chips()[1] == f"In {EVIL}" and page.evaluate("document.title").startswith(EVIL)
    assert {EVIL, "</script>"} <= set(history.frames())
    assert page.evaluate("document.images.length + frames[0].document.images.length") == 1  # logo


def test_link_carries_the_whole_view_but_not_the_token(history, page, served):
    history.open(f"{served.link}#range={span(40, 50)}&baseline={span(0, 5)}&name={API}")
    page.evaluate("frames[0].document.getElementById('toggle-invert').click()")
    page.wait_for("location.hash.includes('flame=invert')")
    history.click("#closer")
    link, shown = page.url, (history.chips(), page.texts(".tick"), history.frames())
    assert served.token not in link

    page.forget_cookies()
    page.open(link)
    assert page.text("h1") == "This history needs its token"
    history.give_token("wrong", ".wrong")
    history.give_token(served.token, "#chart")
    history.wait()
    assert page.url == link
    assert (history.chips(), page.texts(".tick"), history.frames()) == shown
    assert page.evaluate("frames[0].document.getElementById('toggle-invert').ariaPressed") == "true"


def test_back_undoes_steps_of_the_page_and_of_the_flame_graph_in_order(history, page, served):
    def invert():
        page.evaluate("frames[0].document.getElementById('toggle-invert').click()")
        page.settle()

    def shown():
        history.wait()
        return page.url, history.chips(), list(history.frames())

    history.open(f"{served.link}#range={span(0, 5)}")
    views = []
    for step in (invert, lambda: history.pick(DB), invert):
        views.append(shown())
        step()
    assert views[0][2] != views[1][2] != views[2][2] != shown()[2]
    for view in reversed(views):
        page.back()
        assert shown() == view


def test_download_in_every_format(history, page, served, tmp_path):
    page.download_to(tmp_path)
    stem = "db_20260301-030000_120s"
    history.open(f"{served.link}#range={span(0, 2)}&name={DB}")
    endings = {"folded": "folded", "pprof": "pb.gz", "html": "html", "svg": "svg", "text": "txt"}
    for name, ending in {**endings, "speedscope": "speedscope.json"}.items():
        page.click("#download")
        page.click(f"[data-format={name}]")
        path = tmp_path / f"{stem}.{ending}"
        wait_until(lambda: path.exists() and path.stat().st_size, path.name)
        content = gzip.decompress(path.read_bytes()) if name == "pprof" else path.read_bytes()
        assert b"scan" in content and b"mysqld" not in content
    assert (tmp_path / f"{stem}.folded").read_text() == "db;postgres;main;scan 1200\n"


def test_keys_alone_and_another_zone(history, page, served):
    page.set_zone("Asia/Kolkata")
    history.open(served.link).press("ArrowLeft", "End")
    history.press("ArrowLeft", "ArrowLeft", modifiers=SHIFT)
    history.press("Enter", "Home", "b", "/", "d", "b", "Enter")
    assert history.chips() == [
        "Before Mar 1, 08:30 – 08:31 (60 s)",
        "After Mar 1, 09:27 – 09:30 (3 min)",
        f"In {DB}",
        f"In {SHOP_DB}",
    ]
    assert "09:27:00" in history.caption() and {"scan", "join"} <= set(history.frames())

    history.press("ArrowDown", "Escape", "+")
    assert len(history.chips()) == 3 and page.texts(".tick")[0] == "09:25:30"


def test_empty_damaged_and_failing_histories_say_so(history, page, serve, tmp_path):
    (directory := tmp_path / "history").mkdir()
    with serve(directory) as served:
        history.open(served.link)
        assert page.text("#chart-note").startswith("The history is empty")

        min(write_deploy(directory).iterdir()).write_bytes(b"junk")
        history.open(f"{served.url}#chart={span(11, 13)}")
        assert page.text("#chart-note h2") == "Nothing was recorded then"
        history.click("#chart-note button")
        assert len(page.texts("#names button")) == 5 and "it is damaged" in page.text("#warning")

        shutil.rmtree(directory)
        history.drag(20, 25)
        assert "Cannot draw the flame graph Cannot read the history" in page.text("main")
        write_deploy(directory)
        history.click("#viewer-note button")
        assert "parse" in history.frames() and page.text("#viewer-note") == ""
        assert history.rows()[0] == f"{API} 1.00"
    history.click("[data-last='900']")
    assert "The server does not answer" in page.text("#chart-note")


@pytest.mark.full
def test_narrow_window_needs_no_sideways_scrolling(history, page, served):
    page.resize(360, 740)
    history.open(f"{served.link}#range={span(40, 50)}&baseline={span(0, 5)}&name={API}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert history.minutes_of(".band.range") == [40, 50]
