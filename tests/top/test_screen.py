"""`agent top` in a real terminal."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from containers.host import unique
from containers.limits import Limit, twins_removed
from lib.build import AGENT
from lib.wait import wait_until

QUICK = "--interval", "200ms", "-F", 999
FUNCTIONS = {"parse", "render", "scan", "spin"}
CLOCK = r"\A (\d\d:\d\d:\d\d) "
# Where the functions' titles are followed by this one.
FIRST = r"FUNCTION.*\n.* {}$"
CURSOR = r"^>.* {}$"


def share(screen, name, column=0):
    (line,) = re.findall(rf"^.*% .* {name}$", screen, re.M)
    return float(re.findall(r"([\d.]+)%", line)[column])


def names_in(page):
    data = re.search(r'id="profile" type="application/json">(.*?)</script>', page.read_text(), re.S)
    return set(json.loads(data[1])["names"].split(";"))


def workers(tmux, role):
    found = []
    for pid in tmux.processes("agent-worker"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += [pid] if role in Path(f"/proc/{pid}/cmdline").read_text() else []
    return found


def samples_since_start(tmux):
    return int(re.findall(r"Since the start: (\d+)", tmux.wait_for("Since the start"))[0])


@pytest.mark.full
def test_change_of_the_hot_function_shows_within_two_refreshes_of_a_second(tmux, cgroup, moods):
    program = cgroup.warm(moods)
    tmux.start("--cgroup", cgroup.path)
    tmux.wait_for(FIRST.format("scan"))
    program.send_signal(signal.SIGUSR1)
    clocks = set()

    def has_changed():
        screen = tmux.text()
        clocks.update(re.findall(CLOCK, screen))
        return re.search(FIRST.format("compress"), screen, re.M)

    wait_until(has_changed, "the new function")
    assert len(clocks) <= 1 + 2, clocks


def choose_and_open(tmux, web, db):
    screen = tmux.wait_for(rf"^ .* [1-9]\d*% +5% .* {db}  idler$")
    uses = [float(use) for use in re.findall(r"^. +([\d.]+)%", screen.split("SELF")[0], re.M)]
    assert len(uses) > 1 and uses == sorted(uses, reverse=True)
    # On a busy machine the two change places, so a search leaves only one to move to.
    tmux.press("Tab", "/", db, "Enter", "End")
    tmux.wait_for(rf"FUNCTION in {db}.*\n.* spin$", absent=" scan$")
    tmux.press("f")
    tmux.wait_for("Wrote")
    assert names_in(*tmux.directory.glob("*.html")) & FUNCTIONS == {"spin"}
    tmux.press("Up", "/", web, "Enter", "Down")
    tmux.wait_for(rf"FUNCTION in {web}.*\n.* scan$", absent=" spin$")
    tmux.press("Enter", "j")
    tmux.wait_for(rf"PROCESS in {web}.*\n.*\n>.* moods\n.*FUNCTION in moods")
    tmux.press("Left", "Tab", "a")
    tmux.wait_for(r"^ (\d{3,}) samples, 0 incomplete, 0 lost .*\[10 intervals\]", absent="PROCESS")

    tmux.press("Enter")
    screen = tmux.wait_for(r"from render\n.*from parse\n>.* scan\n.*in its own code")
    assert 50 < share(screen, "from parse") < 95
    tmux.press("k", "Right")
    tmux.wait_for(r"from serve\n>.* parse\n(.*own code\n)?.*calls scan")
    tmux.press("BSpace", "Escape")
    tmux.wait_for(FIRST.format("scan"))


def sort_search_and_save(tmux):
    tmux.press("s")
    screen = tmux.wait_for(r"\*TOTAL")
    assert screen.index(" serve\n") < screen.index(" parse\n") < screen.index(" render\n")
    tmux.press("s", "/", "REx", "BSpace", "N")
    tmux.wait_for(r"\*SELF.*\n>.* render\n(\n|.*_\[k\]\n)+ Search: REN")
    tmux.press("Enter", "f")
    name = re.findall(r"Wrote (\S+)", tmux.wait_for(r"^ Wrote profile-.*\.html$"))[0]
    assert names_in(tmux.directory / name) & FUNCTIONS == {"render", "scan"}
    tmux.press("Escape")
    tmux.wait_for(FIRST.format("scan"))
    return name


def pause(tmux):
    tmux.press("Space")
    paused = tmux.wait_for("PAUSED")
    tmux.press("m")
    before = samples_since_start(tmux)
    wait_until(lambda: samples_since_start(tmux) > before, "another interval")
    tmux.press("m")
    assert tmux.wait_for("PAUSED") == paused
    tmux.press("p", "a", "a", "K")
    tmux.wait_for(r"\[no kernel\]", absent=r"PAUSED|intervals|_\[k\]")
    tmux.press("K")


def switch_to_wall_time(tmux):
    assert not workers(tmux, "visitor")
    tmux.press("w")
    screen = tmux.wait_for(r"Wall time(?s:.*)% +5% .*-db  idler$(?s:.*) other +pause$")
    assert 25 < share(screen, "pause") < 75 and workers(tmux, "visitor")
    tmux.press("i")
    tmux.wait_for(r"\[no idle\](?s:.*) scan$", absent=r" pause$")
    tmux.press("i", "w")
    tmux.wait_for(r"CPU time(?s:.*) scan$", absent=r" pause$")
    wait_until(lambda: not workers(tmux, "visitor"), "the visitor to end")


def resize(tmux):
    tmux.resize(140, 40)
    assert tmux.wait_for(r"█+\S* +moods +scan$(?s:.*)m messages").count("\n") == 40
    tmux.resize(24, 3)
    tmux.wait_for(r"\A.*\n.*SELF.*\n>.*% +scan$")
    tmux.resize(80, 24)
    tmux.wait_for(r"CONTAINER(?s:.*)\? help\n\Z")


def suspend(tmux):
    assert not tmux.is_restored()
    tmux.press("C-z")
    tmux.wait_for("Stopped")
    assert tmux.is_restored()
    tmux.enter("fg")
    tmux.wait_for("FUNCTION")


def test_every_key(tmux, sandbox, host, moods):
    web, db = unique("web"), unique("db")
    with twins_removed(sandbox):
        host.container(web).warm(moods)
        Limit(host.container(db), 0.05).start(host.spinner("idler"))
        tmux.start("--host-root", host.root, "--cgroup", host.top.path, *QUICK)

        choose_and_open(tmux, web, db)
        saved = sort_search_and_save(tmux)
        pause(tmux)
        switch_to_wall_time(tmux)
        resize(tmux)
        suspend(tmux)
        tmux.press("F1")
        tmux.wait_for(r"KEYS(?s:.*)THROTTLED")
        tmux.press("?", "q")

        assert tmux.wait_for_status() == 0
        assert tmux.is_restored() and f"\nWrote {saved}\n" in tmux.text()


def full(*values):
    return [pytest.param(value, marks=pytest.mark.full) for value in values]


@pytest.mark.parametrize(
    "name", ["SIGKILL", *full("SIGSEGV", "SIGABRT", "SIGQUIT", "SIGTERM", "SIGINT", "SIGHUP")]
)
def test_terminal_and_messages_outlast_a_signal(tmux, cgroup, name):
    tmux.start("--cgroup", cgroup.path, before="ulimit -c 0;")
    tmux.wait_for("FUNCTION")
    tmux.press("f")
    tmux.wait_for("Nothing was saved")
    (pid,), (keeper,) = tmux.processes("agent"), tmux.processes("top-keeper")
    if name != "SIGKILL":  # the only one that needs it
        os.kill(keeper, signal.SIGKILL)
    os.kill(pid, signal.Signals[name])

    tmux.wait_for("Nothing was saved", absent="FUNCTION")
    wait_until(lambda: not tmux.processes("top-keeper"), "the keeper to end")
    assert tmux.is_restored()
    tmux.press("Enter")
    is_asked = name in ("SIGTERM", "SIGINT", "SIGHUP")
    assert tmux.wait_for_status() == (0 if is_asked else 128 + signal.Signals[name])


@pytest.mark.full
def test_keys_work_while_a_refresh_waits_for_names(tmux, sandbox, cgroup, moods):
    program = cgroup.warm(moods)
    tmux.start("--cgroup", cgroup.path, *QUICK)
    tmux.wait_for(FIRST.format("scan"))
    # A namer that is stopped would be replaced. One that is frozen seems only slow.
    (namer,), freezer = workers(tmux, "namer"), sandbox.child("freezer")
    freezer.freeze()
    freezer.adopt(namer)
    program.send_signal(signal.SIGUSR1)
    cgroup.wait_for_cpu(0.5)

    tmux.press("?")
    tmux.wait_for("KEYS")
    tmux.press("?", "s")
    tmux.resize(100, 30)
    assert "compress" not in tmux.wait_for(r"\*TOTAL(?s:.*)a longer")
    assert freezer.pids() == [namer], "the keys waited until the namer had timed out"
    tmux.press("q")
    assert tmux.wait_for_status() == 0 and tmux.is_restored()


@pytest.mark.full
def test_shell_outlives_a_kill_of_the_keeper_too(tmux, cgroup):
    tmux.start("--cgroup", cgroup.path)
    tmux.wait_for("FUNCTION")
    for name in ("top-keeper", "agent"):
        os.kill(*tmux.processes(name), signal.SIGKILL)
    tmux.wait_for(r"^ready\$")
    tmux.enter("echo alive=$?")
    tmux.wait_for("alive=137")


@pytest.mark.full
def test_error_at_the_start_is_printed(tmux):
    (tmux.directory / "broken").write_text("#!/no/such/interpreter\n")
    (tmux.directory / "broken").chmod(0o755)
    tmux.start("--", "./broken")
    tmux.wait_for("^agent: cannot run ./broken")
    assert tmux.wait_for_status() == 1 and tmux.is_restored()


@pytest.mark.full
def test_command_keeps_off_the_screen_and_leaves_its_output_and_status(tmux, moods):
    script = f"cat; printf 'one \\033[5mblink\\n'; echo two >&2; {moods}; exit 7"
    tmux.start(*QUICK, "--", "sh", "-c", script)
    tmux.wait_for(FIRST.format("scan"), absent="blink")
    tmux.press("o")
    tmux.wait_for(r"^one \?\[5mblink\ntwo$")
    tmux.resize(100, 80)
    os.kill(*tmux.processes("moods"), signal.SIGKILL)

    assert tmux.wait_for_status() == 7 and tmux.is_restored()
    tmux.wait_for(r"^one blink\ntwo$(?s:.*)" + FIRST.format("scan"))


@pytest.mark.full
def test_page_of_output_follows_its_end_unless_it_was_scrolled_back(tmux):
    os.mkfifo(tmux.directory / "lines")
    tmux.start(*QUICK, "--", "cat", "lines")
    with open(tmux.directory / "lines", "w", buffering=1) as lines:
        tmux.wait_for("FUNCTION")
        tmux.press("o")
        tmux.wait_for("OUTPUT")
        lines.write("".join(f"line {number}\n" for number in range(100)))
        tmux.wait_for("^line 99$")
        tmux.press("Up")
        tmux.wait_for("^line 98$", absent="line 99")
        lines.write("last\n")
        tmux.press("Up")
        tmux.wait_for("^line 97$", absent="line 98")
        tmux.press("End")
        tmux.wait_for("^last$")


@pytest.mark.full
def test_warning_that_is_printed_at_the_end_cannot_reorder_its_line(tmux):
    (tmux.directory / "a\u202eb").write_text("#!/no/such/interpreter\n")
    (tmux.directory / "a\u202eb").chmod(0o755)
    tmux.enter(f"{AGENT} top -- ./a*b")
    tmux.wait_for(r"^agent: cannot run \./a\?b")


@pytest.mark.full
def test_in_the_background_it_leaves_the_terminal_alone(tmux, cgroup):
    tmux.start("--cgroup", cgroup.path, *QUICK)
    tmux.wait_for("FUNCTION")
    tmux.press("C-z")
    tmux.wait_for("Stopped")
    tmux.enter("bg; sleep 0.6; jobs")
    tmux.wait_for("Running")
    assert tmux.is_restored()
    tmux.enter("fg")
    tmux.wait_for("it is idle")
    tmux.press("C-c")
    assert tmux.wait_for_status() == 0 and tmux.is_restored()


@pytest.mark.full
def test_it_ends_with_its_terminal_even_under_nohup(tmux, cgroup):
    tmux.start("--cgroup", cgroup.path, before="trap '' HUP;")
    tmux.wait_for("FUNCTION")
    tmux.run("kill-server")
    wait_until(lambda: not tmux.processes("agent"), "the agent to end")


@pytest.mark.full
@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "日e\u0301"), ("C", "?e?")])
def test_names_stay_text(tmux, host, moods, locale, shown):
    name = unique("a\x1b]2;owned\x07\x9b2J\u202eb")
    host.container(name).warm(moods, "\x1b[7m\u2066日e\u0301")
    title = tmux.show("#{pane_title}")
    tmux.start("--host-root", host.root, "--cgroup", host.top.path, before=f"LC_ALL={locale}")
    tmux.resize(120, 24)
    screen = tmux.wait_for(r"-a\?\]2.owned\?\?2J\?b  " + re.escape(f"?[7m?{shown}") + "$")
    assert tmux.show("#{pane_title}") == title
    assert screen.isascii() == (locale == "C")


@pytest.mark.full
@pytest.mark.parametrize("variable, has_colors", [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_no_color(tmux, cgroup, moods, variable, has_colors):
    cgroup.warm(moods)
    tmux.start("--cgroup", cgroup.path, *QUICK, before=f"{variable} TERM=unheard-of")
    tmux.wait_for(CURSOR.format("scan"))
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", tmux.text("-e"))) == has_colors


@pytest.mark.full
def test_dumb_terminal_gets_plain_tables(tmux, cgroup, moods):
    cgroup.warm(moods)
    tmux.start("--cgroup", cgroup.path, *QUICK, "-n", 2, "--top", 1, before="TERM=dumb")
    tmux.wait_for(r"(?s)scan\n.*scan\n")
    assert tmux.wait_for_status() == 0
    assert "\x1b" not in tmux.text("-e")


@pytest.mark.full
def test_wall_time_can_be_begun_again_and_again_with_nothing_left_over(tmux, cgroup, moods):
    cgroup.warm(moods)
    tmux.start("--cgroup", cgroup.path, *QUICK)
    counts = []
    for _ in range(6):
        tmux.wait_for(r"CPU time(?s:.*) scan$")
        tmux.press("w")
        tmux.wait_for(r"Wall time(?s:.*) pause$")
        counts.append(len(os.listdir(f"/proc/{tmux.processes('agent')[0]}/fd")))
        tmux.press("w")
    assert min(counts[3:]) <= max(counts[:3]), counts


@pytest.mark.full
def test_event_that_is_no_clock_has_no_wall_time_and_says_so(tmux, cgroup):
    cgroup.warm("sh", "-c", "while :; do /bin/true; done")
    tmux.start("--cgroup", cgroup.path, "-e", "page-faults", "--interval", "200ms")
    tmux.wait_for(r"page-faults in the last(?s:.*)EVENTS/s.*\n.*[1-9]")
    tmux.press("w")
    tmux.wait_for(r"page-faults in the last(?s:.*)wall time measures")
