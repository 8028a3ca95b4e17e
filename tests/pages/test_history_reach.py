"""The history page says when the daemon's room will not hold what it is to keep."""

from history.packing import FOR_EVER, write_hours
from lib.cgroup import Cgroup
from lib.wait import wait_until
from pages.served import Served


def test_page_warns_of_a_short_history(history, page, served, tmp_path):
    history.open(served.link)
    assert "will hold" not in page.evaluate("document.body.innerText")

    with Cgroup() as empty:
        options = "--dir", write_hours(tmp_path), "--cgroup", empty.path, "--sampler", "perf"
        with Served("daemon", *options, *FOR_EVER, "--max-disk", "480K") as daemon:
            wait_until(lambda: "will hold" in daemon.log, "the warning")
            page.open(daemon.link)
            page.wait_for(
                "/will hold about .* hours, not the 36500 days/.test(document.body.innerText)"
            )
