"""Parts and timelines of files whose times are made up, so that every figure is exact."""

import json

import pytest

from lib import pprof, reports, timed
from lib.reports import run
from lib.timed import START_S
from times.reading import by_step, stacks, timeline

SERVE, COLLECT = "web;app;main;serve", "db;pg;main;collect;mark"
BY_SECOND = [50] * 4 + [150] * 2 + [50] * 4


@pytest.fixture(autouse=True)
def spike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    return timed.write(tmp_path / "spike.pb.gz")


def test_a_part_has_its_own_samples_start_and_duration(spike, tmp_path):
    part = stacks(spike, "--from", "3s", "--to", "4500ms", "--stats", "part.json")
    stats = json.loads((tmp_path / "part.json").read_text())

    assert part == {SERVE: 75, COLLECT: 50}
    assert (stats["start_unix_ms"], stats["duration_s"]) == ((START_S + 3) * 1000, 1.5)
    assert stats["samples"] == stats["written"] == 125
    assert stacks(spike, "--from", 6) == {SERVE: 200}
    assert stacks(spike, "--from", 0, "--to", "1h") == stacks(spike)


def test_ends_move_to_the_nearest_edge_of_a_slot(spike):
    result = run("report", spike, "--from", 3.96, "--to", 4.24, "--format", "folded")

    assert f"{COLLECT} 20\n" in result.text
    assert result.stderr == "Times are kept to 0.1 s, so this is from 4 s to 4.2 s\n"


def test_a_part_is_a_capture_of_its_own(spike):
    run("report", spike, "--from", 3, "--to", 7, "-o", "part.pb.gz")

    assert by_step("part.pb.gz") == [50, 150, 150, 50]
    assert timeline("part.pb.gz")["history_start"] == START_S + 3


def test_timeline_as_a_table_and_as_json(spike):
    table = run("report", spike, "--timeline", "--step", 4).text
    facts = timeline(spike, "--step", 4)

    assert [" ".join(line.split()) for line in table.splitlines()] == [
        "START FROM SECONDS CPUS SAMPLES THROTTLED NAME",
        "2027-01-15 08:00:00.0 0.0s 4 0.500 200 - web",
        "2027-01-15 08:00:04.0 4.0s 4 0.500 200 - web",
        "2027-01-15 08:00:04.0 4.0s 4 0.500 200 - db",
        "2027-01-15 08:00:08.0 8.0s 2 0.500 100 - web",
    ]
    assert facts["intervals"][2] == {
        "start": START_S + 8,
        "end": START_S + 10,
        "duration_s": 2,
        "lost": 0,
        "cgroups": [{"name": "web", "samples": 100, "cpu_s": 1, "cpus": 0.5, "throttled_s": 0}],
    }
    assert (facts["event"], facts["history_end"]) == ("cpu-clock", START_S + 10)


def test_a_row_tells_what_to_give_from_even_in_a_part(spike):
    table = run("report", spike, "--timeline", "--focus", "collect", "--from", "5.04").text
    _, clock, start, *_ = table.splitlines()[1].split()

    assert (clock, start) == ("08:00:05.0", "5.0s")
    assert stacks(spike, "--from", start)[COLLECT] == 100


@pytest.mark.parametrize(
    "duration_s, steps", [(2.004, [(1, 100), (1.004, 101)]), (2.05, [(1, 100)] * 2 + [(0.05, 1)])]
)
def test_a_sliver_at_the_end_is_no_spike(tmp_path, duration_s, steps):
    counts = [(SERVE, 0, 100), (SERVE, 1000, 100), (SERVE, 2000, 1)]
    found = timeline(timed.write(tmp_path / "in.pb.gz", counts, duration_s=duration_s))["intervals"]

    assert [(step["duration_s"], step["cgroups"][0]["samples"]) for step in found] == steps


def test_timeline_has_the_keys_of_the_historys(spike, request):
    history = request.config.rootpath / "history/version_1/history"
    theirs = json.loads(run("query", "--dir", history, "--timeline", "--json").text)

    def keys(facts):
        step = facts["intervals"][0]
        return [set(each) for each in (facts, step, step["cgroups"][0])]

    assert keys(timeline(spike)) == keys(theirs)


def test_timeline_tells_when_a_function_ran(spike):
    assert by_step(spike, "--focus", "^collect$") == [0] * 4 + [100] * 2 + [0] * 4
    assert by_step(spike, "--ignore", "collect", "--from", 8, "--step", "500ms") == [25] * 4
    rows = timeline(spike, "--group-by", "process", "--step", "1m")["intervals"][0]["cgroups"]
    assert [(row["name"], row["samples"]) for row in rows] == [("app", 500), ("pg", 200)]


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_timeline_goes_to_a_json_file_with_no_warning(spike, tmp_path, options):
    result = run("report", spike, "--timeline", *options, "-o", "when.json")

    assert result.stderr == "Wrote when.json\n"
    assert json.loads((tmp_path / "when.json").read_text()) == timeline(spike)


@pytest.mark.parametrize(
    "options",
    [("--group-by", "none"), ("--group-by", "process,state"), ("--only", "native")]
    + [("--focus", "main"), ("--by", "function"), ("--no-inlines",)],
)
def test_times_survive_reshaping(spike, options):
    run("report", spike, *options, "-o", "new.pb.gz")

    assert by_step("new.pb.gz") == BY_SECOND


def test_times_survive_a_split_and_the_merge_of_its_files(spike):
    run("report", spike, "--split", "--format", "pprof", "-o", "parts")

    assert by_step("parts/db.pb.gz") == [0] * 4 + [100] * 2 + [0] * 4
    assert timeline("parts/web.pb.gz", "parts/db.pb.gz", "--step", "100ms") == timeline(
        spike, "--step", "100ms"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_files_that_overlap_are_merged_by_date_at_one_rate(spike, tmp_path, order):
    later = timed.write(tmp_path / "later.pb.gz", start_s=START_S + 8, hz=50)
    files = [spike, later][::order]
    doubled = [0] * 8 + [2 * each for each in BY_SECOND]

    assert by_step(*files) == [a + b for a, b in zip(BY_SECOND + [0] * 8, doubled)]
    assert timeline(*files)["history_start"] == START_S


@pytest.mark.parametrize("starts", [(START_S, START_S + 86400.03), (0, 0)])
def test_files_apart_or_undated_are_laid_end_to_end_and_have_no_date(tmp_path, starts):
    files = [timed.write(tmp_path / f"{n}.pb.gz", start_s=at) for n, at in enumerate(starts)]
    run("report", *files, "-o", "both.pb.gz")

    assert by_step("both.pb.gz") == BY_SECOND * 2
    assert timeline("both.pb.gz")["history_start"] == 0
    table = run("report", "both.pb.gz", "--timeline", "--from", 14).text
    assert table.splitlines()[1].split()[:2] == ["-", "14.0s"]


def test_a_coarse_file_makes_a_merge_and_its_steps_coarse(spike, tmp_path):
    coarse = timed.write(tmp_path / "coarse.pb.gz", [(SERVE, 5000, 7)], step_ms=5000)

    assert by_step(spike, coarse) == [350, 357]
    assert "so the step is 5 s" in run("report", coarse, "--timeline", "--step", 2).stderr


def test_what_has_no_time_is_said_and_not_claimed_for_a_part(tmp_path):
    throttled = [{"name": "db", "throttled_s": 2, "periods": 9, "throttled_periods": 3}]
    path = timed.write(tmp_path / "lossy.pb.gz", lost={"ring_full": 30}, throttled=throttled)
    result = run("report", path, "--to", 2, "--format", "html")

    assert "lost 30 of 730 samples" in result.stderr and "db was throttled" in result.stderr
    assert "</b> lost" not in result.text and "periods throttled" not in result.text


def test_a_difference_has_no_times(spike):
    profile = pprof.read(run("diff", spike, spike, "--format", "pprof").data)

    assert {sample.time_ms for sample in profile.samples} == {None}


@pytest.mark.full
def test_a_day_grows_coarser_and_can_be_read_back(tmp_path):
    counts = [(f"c;p;main;leaf{n}", ms, 1) for n in (0, 1) for ms in range(0, 600_000, 100)]
    files = [timed.write(tmp_path / "part.pb.gz", counts, start_s=0, duration_s=600)] * 144
    run("report", *files, "-o", "day.pb.gz")
    result = run("report", "day.pb.gz", "--timeline", "--step", "100ms")

    assert "Times are kept to 0.5 s" in result.stderr
    assert by_step("day.pb.gz", "--step", "1h") == [72_000] * 24


UNTIMED = {
    "a sample has none": {"counts": [(SERVE, 0, 1), (SERVE, None, 1)]},
    "a time is negative": {"counts": [(SERVE, -100, 1)]},
    "no step": {"step_ms": 0},
    "an odd step": {"step_ms": 7},
    "a damaged comment": {"comment": "step_ns=100000000"},
}


@pytest.mark.parametrize("fault", UNTIMED)
def test_times_that_cannot_be_trusted_are_not_used(tmp_path, fault):
    path = timed.write(tmp_path / "odd.pb.gz", **UNTIMED[fault])

    assert "does not tell when" in run("report", path, "--to", 1, status=1).stderr
    assert 'id="times"' not in run("report", path, "--format", "html").text


def test_times_of_files_that_go_has_merged_are_not_used(spike, tmp_path):
    later = timed.write(tmp_path / "later.pb.gz", start_s=START_S + 60)
    reports.pprof("-proto", "-output=both.pb.gz", spike, later)

    assert stacks("both.pb.gz").total() == 1400
    assert "does not tell when" in run("report", "both.pb.gz", "--timeline", status=1).stderr


@pytest.mark.parametrize(
    "call, status, words",
    [
        ("plain.folded --from 1", 1, "plain.folded does not tell when its samples were taken"),
        ("spike.pb.gz plain.folded --timeline", 1, "which --timeline needs; capture with -o"),
        ("spike.pb.gz undated.pb.gz --to 1", 1, "give --to one file at a time"),
        ("spike.pb.gz --from 10", 1, "the capture is only 10 s long"),
        ("spike.pb.gz --from 1 --to 1.01", 1, "keeps times to 0.1 s, and that part is shorter"),
        ("long.pb.gz --timeline", 1, "over the limit of 1000000 steps; give a longer --step"),
        ("spike.pb.gz --from 2 --to 1", 2, "--to is not after --from"),
        ("spike.pb.gz --from 03:10", 2, "bad time '03:10' for --from: give how long after"),
        ("spike.pb.gz --json", 2, "add --timeline"),
        ("spike.pb.gz --timeline --format html", 2, "takes no --format"),
        ("spike.pb.gz --timeline --tree", 2, "no stacks to shape"),
        ("spike.pb.gz --timeline -o x.html", 2, "name a .txt or .json file"),
    ],
)
def test_mistakes(tmp_path, call, status, words):
    (tmp_path / "plain.folded").write_text("a;b 1\n")
    timed.write(tmp_path / "undated.pb.gz", start_s=0)
    timed.write(tmp_path / "long.pb.gz", duration_s=10**8)

    assert words in run("report", *call.split(), status=status).stderr
