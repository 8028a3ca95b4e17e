"""A server that is dead, slow or lying costs only names, and the ways that lead to a good one."""

import base64
import os
import pty
import signal
import time
from pathlib import Path

import pytest

from debuginfod.conftest import BRIEFLY
from debuginfod.servers import Handler, build_id
from fleet.certificates import Authority
from fleet.servers import NameServer
from lib import elf, reports
from lib.mounts import mount, private_mounts
from lib.wait import wait_until

DEAD = "http://127.0.0.1:1"
full = pytest.mark.full


def other_file(handler):
    files = handler.server.files.values()
    handler.send(200, next(file for file in files if file != handler.file))


def trickle(handler):
    handler.send(200, Content_Length=1 << 20)
    while True:
        handler.wfile.write(b"x")
        time.sleep(0.02)


def flood(pause_s):
    def answer(handler):
        handler.send(200, Content_Length=None)
        while True:
            handler.wfile.write(bytes(200_000))
            time.sleep(pause_s)

    return answer


def case(name, answer, expected, *marks, **variables):
    return pytest.param(answer, expected, variables, id=name, marks=marks)


MISBEHAVIOURS = [
    case("other file", other_file, "has another build ID"),
    case("silence", Handler.hang, "raise DEBUGINFOD_TIMEOUT", full, TIMEOUT="0.3"),
    case("trickle", trickle, "raise DEBUGINFOD_TIMEOUT", full, TIMEOUT="1"),
    case("flood", flood(0), "over the limit of 1048576 bytes", full, MAXSIZE="1M"),
    case("huge", lambda h: h.send(200, Content_Length=1 << 40), "over the limit", full),
    case("page", lambda h: h.send(200, b"<html>Log in</html>"), "is not ELF", full),
    case("empty", lambda h: h.send(200), "is not ELF", full),
    case("half", lambda h: h.send(200, (h.file or b"")[:-300] or b"x"), "what it sent", full),
    case("cut", lambda h: h.send(200, b"\x7fELF", Content_Length=99), "in mid-reply", full),
    case("no HTTP", lambda h: h.wfile.write(b"SSH-2.0\r\n"), "is not HTTP", full),
    case("401", lambda h: h.send(401), "DEBUGINFOD_HEADERS_FILE", full),
    case("503", lambda h: h.send(503), "status 503", full),
    case("circle", lambda h: h.send(302, Location=h.path), "more than 5 times", full),
    case("to a file", lambda h: h.send(302, Location="file:///bin/sh"), "other than http", full),
]


@pytest.mark.parametrize("answer, expected, variables", MISBEHAVIOURS)
def test_it_costs_only_names_and_one_warning(
    run, shipped, stand_in, cache, monkeypatch, answer, expected, variables
):
    server = stand_in(*shipped.debug_files)
    server.answer = answer
    for name, value in variables.items():
        monkeypatch.setenv(f"DEBUGINFOD_{name}", value)
    running, profile = run("--debuginfod", server.url)

    shipped.assert_unnamed(profile)
    (warning,) = running.warnings
    assert expected in warning
    assert not list(cache.glob("*/*"))


@full
def test_slow_floods_end_at_the_limit_on_one_file_and_then_on_the_whole_wait(
    capture, shipped, stand_in, cache, monkeypatch
):
    """The servers are asked in turn, so together they would take eight times the limit."""
    servers = [stand_in(*shipped.debug_files) for _ in range(8)]
    for server in servers:
        server.answer = flood(0.1)
    monkeypatch.setenv("DEBUGINFOD_MAXTIME", "1")
    urls = " ".join(server.url for server in servers)
    running = capture(
        "--debuginfod", urls, "--", "sh", "-c", '"$@"; sleep 2', "sh", *shipped.command, 0.1
    )

    shipped.assert_unnamed(running.finish())
    *of_servers, of_wait = running.warnings
    assert "the time for them is over; raise DEBUGINFOD_MAXTIME" in of_wait
    assert all("DEBUGINFOD_MAXTIME" in warning for warning in of_servers)
    assert 0 < len(set(of_servers)) == len(of_servers) < len(servers)
    assert not list(cache.glob("*/*"))


@full
def test_the_right_build_id_on_other_symbols_gives_no_wrong_name(run, shipped, stand_in, tmp_path):
    forged = elf.decoy(shipped.debug_files[1], tmp_path / "forged")
    server = stand_in(forged)
    running, profile = run("--debuginfod", server.url)

    shipped.assert_unnamed(profile)
    (warning,) = running.warnings
    assert "its CRC differs" in warning and server.count(shipped.library) == 1


@full
def test_servers_are_asked_in_turn_and_a_dead_one_makes_no_miss(run, shipped, stand_in, cache):
    first, second = stand_in(), stand_in(shipped.debug_files[1])
    running, profile = run("--debuginfod", f"{DEAD} {first.url}", "--debuginfod", second.url)

    assert profile.share(lambda stack: "spin" in stack.user) > 0.8
    (warning,) = running.warnings
    assert "no debug files come from 127.0.0.1:1: cannot connect" in warning
    assert first.count(shipped.library) == second.count(shipped.program) == 1
    assert not list((cache / build_id(shipped.program)).iterdir())


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def holders_of_tcp_sockets(pids):
    inodes = {f"socket:[{line.split()[9]}]" for line in open("/proc/thread-self/net/tcp")}
    return [p for p in pids if inodes & set(map(os.readlink, Path(f"/proc/{p}/fd").iterdir()))]


@full
def test_sampling_goes_on_beside_a_stuck_download_until_ctrl_c(
    capture, cgroup, shipped, stand_in, cache
):
    server = stand_in()
    server.answer = Handler.hang
    cgroup.warm(*shipped.command)
    running = capture("--cgroup", cgroup.path, "--debuginfod", server.url)
    wait_until(lambda: server.count(shipped.program) and server.count(shipped.library), "both")
    cgroup.wait_for_cpu(0.2)
    downloaders = [status_of(pid) for pid in holders_of_tcp_sockets(running.home.pids())]
    running.process.send_signal(signal.SIGINT)
    wait_until(lambda: "Fetching the debug file of" in running.stderr, "the wait")
    profile = running.stop()

    shipped.assert_unnamed(profile)
    assert profile.total > 100
    (warning,) = running.warnings
    assert "not fetched, as the agent was told to go on" in warning
    assert not list(cache.glob("*/*")) and not running.home.pids()
    assert len(downloaders) >= 2
    for status in downloaders:
        assert status["Uid"] == ["65534"] * 4 and status["Seccomp"] == ["2"]
        assert int(status["CapPrm"][0], 16) == 0


@full
def test_sigterm_waits_for_no_download(capture, cgroup, shipped, stand_in):
    server = stand_in()
    server.answer = Handler.hang
    cgroup.warm(*shipped.command)
    running = capture("--cgroup", cgroup.path, "--debuginfod", server.url)
    cgroup.wait_for_cpu(0.2)
    running.process.send_signal(signal.SIGTERM)

    shipped.assert_unnamed(running.finish())
    (warning,) = running.warnings
    assert "told to go on" in warning


@full
def test_the_daemon_writes_intervals_and_stops_beside_a_stuck_download(
    daemon, cgroup, shipped, stand_in
):
    server = stand_in()
    server.answer = Handler.hang
    cgroup.warm(*shipped.command)
    running = daemon("--cgroup", cgroup.path, "--debuginfod", server.url, *BRIEFLY)
    wait_until(lambda: server.count(shipped.library), "a request")
    running.wait_for_intervals(5)

    assert sum(each.total for each in running.stop()) > 0
    assert not running.warnings and server.count(shipped.library) == 1


@full
def test_a_terminal_shows_progress(agent, shipped, stand_in):
    server = stand_in()

    def send_a_part(handler):
        handler.send(200, bytes(150_000), Content_Length=5_000_000)
        handler.hang()

    server.answer = send_a_part
    ours, theirs = pty.openpty()
    arguments = "-F", 999, "--debuginfod", server.url, "--", *shipped.command, 0.1
    running = agent(*arguments, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal:
        while b": 0.1 of 5.0 MB" not in shown:
            shown += terminal.read(4096)
        running.process.send_signal(signal.SIGINT)
        running.wait()


@full
def test_redirects_are_followed_and_credentials_stay_with_their_server(
    run, shipped, stand_in, tmp_path, monkeypatch
):
    first, store = stand_in(), stand_in(*shipped.debug_files)
    signature = "s" * 3000

    def redirect(handler):
        is_new = handler.path.startswith("/base/")
        onward = f"{store.url}{handler.path}?signature={signature}"
        handler.send(302, Location=handler.path.replace("/base", "/moved") if is_new else onward)

    def send_in_chunks(handler):
        data = handler.file or b""
        pieces = [data[at : at + 999] for at in range(0, len(data), 999)] + [b""]
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
        handler.send(200 if data else 404, body, Content_Length=None, Transfer_Encoding="chunked")

    first.answer, store.answer = redirect, send_in_chunks
    (tmp_path / "headers").write_text("X-Key: hunter3\n\n")
    monkeypatch.setenv("DEBUGINFOD_HEADERS_FILE", str(tmp_path / "headers"))
    running, profile = run("--debuginfod", first.url.replace("//", "//me:hunter2@") + "/base/")

    shipped.assert_named(profile)
    user = "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert {(h["Authorization"], h["X-Key"]) for _, h in first.requests} == {(user, "hunter3")}
    assert all(path.endswith(signature) for path, _ in store.requests)
    assert not any({"Authorization", "X-Key"} & set(headers) for _, headers in store.requests)
    assert "hunter" not in running.stderr


@full
def test_https_needs_a_trusted_certificate_and_stays_https(
    run, shipped, stand_in, tmp_path, monkeypatch
):
    authority = Authority(tmp_path / "authority")
    server = stand_in(*shipped.debug_files, tls=authority.server("DNS:localhost"))
    url, plain = server.url.replace("127.0.0.1", "localhost"), stand_in(*shipped.debug_files)
    (warning,) = run("--debuginfod", url)[0].warnings
    assert "its certificate is refused" in warning and "SSL_CERT_FILE" in warning

    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
    server.answer = lambda handler: handler.send(302, Location=plain.url + handler.path)
    (warning,) = run("--debuginfod", url)[0].warnings
    assert "from https to http" in warning and not plain.requests

    server.answer = Handler.send_file
    shipped.assert_named(run("--debuginfod", url)[1])


@full
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_through_a_proxy(run, shipped, stand_in, tmp_path, monkeypatch, scheme):
    authority = Authority(tmp_path / "authority")
    server = stand_in(*shipped.debug_files, tls=authority.server("DNS:symbols.test"))
    proxy = stand_in(*shipped.debug_files)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
    monkeypatch.setenv(f"{scheme}_proxy", proxy.url.replace("//", "//me:secret@"))
    shipped.assert_named(run("--debuginfod", f"{scheme}://symbols.test:{server.server_port}")[1])

    assert all("symbols.test:" in path and "Proxy-Authorization" in h for path, h in proxy.requests)
    assert bool(server.requests) == (scheme == "https")
    assert not any("Proxy-Authorization" in headers for _, headers in server.requests)


@full
def test_a_name_is_looked_up_from_within_the_sandbox(run, shipped, stand_in, tmp_path):
    server, resolver = stand_in(*shipped.debug_files), tmp_path / "resolv.conf"
    with NameServer() as names, private_mounts():
        names.learn("symbols.test")
        resolver.write_text(f"nameserver 127.0.0.1:{names.port}\n")
        mount("--bind", resolver, "/etc/resolv.conf")
        shipped.assert_named(run("--debuginfod", f"symbols.test:{server.server_port}")[1])


def test_a_bad_url_is_an_error_as_an_option_and_a_warning_in_the_variable(monkeypatch):
    stacks = {"input": b"main 1\n"}
    refused = reports.run("report", "-", "--debuginfod", "ftp://me:secret@x", status=2, **stacks)
    assert "bad --debuginfod '@x': it is no URL" in refused.stderr

    monkeypatch.setenv("DEBUGINFOD_URLS", f"ftp://x ima:enforcing {DEAD} ima:ignore")
    first, second = reports.run("report", "-", **stacks).stderr.splitlines()
    assert "'ftp://x' in DEBUGINFOD_URLS is left out" in first and "ima:enforcing" in second
