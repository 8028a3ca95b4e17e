"""Certificates, credentials, proxies and names."""

import base64
import os
import re

import pytest

from fleet.certificates import Authority
from fleet.pushing import with_files
from fleet.servers import Answer, NameServer, Receiver
from fleet.written import large_containers, many_containers, write_interval

NAME = "pyroscope.test"


@pytest.fixture(autouse=True)
def backlog(history):
    write_interval(history, 1, many_containers(1))


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def names(serve):
    return serve(NameServer())


@pytest.fixture
def hosts(tmp_path):
    (tmp_path / "hosts").write_text("")
    return tmp_path / "hosts"


@pytest.fixture
def pusher(pusher, names, hosts, tmp_path):
    """It knows only `hosts` and `names`, and `files` stand in for others of the machine's."""
    resolver = tmp_path / "resolv.conf"
    resolver.write_text(f"nameserver 127.0.0.1:{names.port}\nsearch test\n")

    def start(*arguments, files={}, **options):
        enter = with_files({"/etc/hosts": hosts, "/etc/resolv.conf": resolver, **files})
        return pusher(*arguments, preexec_fn=enter, **options)

    return start


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def test_untrusted_certificate_gets_nothing_until_it_is_trusted(pusher, serve, authority, tmp_path):
    receiver = serve(Receiver(authority.server("IP:127.0.0.1")))
    trusted = Authority(tmp_path / "another").certificate
    running = pusher(receiver.url, "--ca-file", trusted)
    running.wait_for_failure("tls")
    assert not receiver.requests and "--ca-file" in running.warnings[0]
    authority.certificate.rename(trusted)
    running.wait_until_pushed()

    assert receiver.totals() == {"app0": 1}


@pytest.mark.parametrize(
    "host, certified", [(NAME, "DNS:other.test"), ("127.0.0.1", "IP:127.0.0.2")]
)
def test_certificate_of_another_host_is_refused(pusher, serve, authority, names, host, certified):
    names.learn(NAME)
    receiver = serve(Receiver(authority.server(certified)))
    running = pusher(f"https://{host}:{receiver.port}", "--ca-file", authority.certificate)
    running.wait_for_failure("tls")

    assert not receiver.requests and "mismatch; give --push a name" in running.warnings[0]


@pytest.mark.parametrize("way", ["bundle", "SSL_CERT_FILE", "neither"])
def test_system_certificates_are_the_default(pusher, serve, authority, hosts, way):
    # Nothing listens at the first address.
    hosts.write_text(f"127.0.0.2 {NAME}\n127.0.0.1 {NAME}\n")
    tls, asked_for = authority.server(f"DNS:{NAME}"), []
    tls.sni_callback = lambda connection, name, context: asked_for.append(name)
    receiver = serve(Receiver(tls))
    files = {"/etc/ssl/certs/ca-certificates.crt": authority.certificate} if way == "bundle" else {}
    running = pusher(
        f"https://{NAME}:{receiver.port}", files=files, variables={way: authority.certificate}
    )
    running.wait_for_failure("tls") if way == "neither" else running.wait_until_pushed()

    assert len(receiver.stored) == (way != "neither") and asked_for[0] == NAME


@pytest.mark.full
def test_large_requests_pass_through_tls(pusher, history, serve, authority):
    write_interval(history, 2, large_containers())
    receiver = serve(Receiver(authority.server("IP:127.0.0.1")))
    pusher(receiver.url, "--ca-file", authority.certificate).wait_until_pushed()

    assert receiver.totals()["wordy"] == 10_000
    assert len({each.client_port for each in receiver.requests}) == 1


def test_name_is_looked_up_until_it_exists(pusher, receiver, names):
    names.is_mute = True
    running = pusher(f"http://pyroscope:{receiver.port}", "--push-timeout", "300ms")
    running.wait_for_failure("dns")
    names.learn(NAME)
    names.is_mute = False
    running.wait_until_pushed()

    assert "no name server answers" in running.warnings[0]
    assert receiver.requests[0].headers["Host"] == f"pyroscope:{receiver.port}"


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--push-token-file"], "Bearer n3w:é"),
        (["--push-user", "42", "--push-password-file"], basic("42:n3w:é")),
    ],
    ids=["bearer", "basic"],
)
def test_secret_is_read_anew(pusher, receiver, tmp_path, options, expected):
    secret = tmp_path / "secret"
    secret.write_text("0ld-s3cret\n")

    def answer(request):
        offered = request.headers["Authorization"]
        if offered == expected.encode().decode("latin-1"):
            return Answer()
        return Answer(401, body=f"bad 0ld-s3cret in {offered}")

    receiver.answer = answer
    running = pusher(receiver.url, *options, secret, "--push-tenant", "team-a")
    running.wait_for_failure("credentials")
    secret.write_text("\N{BYTE ORDER MARK}n3w:é\r\n")
    running.wait_until_pushed()

    assert receiver.totals() == {"app0": 1}
    assert {each.headers["X-Scope-OrgID"] for each in receiver.requests} == {"team-a"}
    assert re.search(r"with bad \*+ in (Bearer|Basic) \*+;", running.warnings[0])
    assert "s3cret" not in running.stderr and "in the clear" not in running.stderr


def test_secret_in_a_pipe_is_refused(pusher, receiver):
    """As from <(COMMAND). It could be read only once."""
    output, feed = os.pipe()
    os.write(feed, b"token\n")
    os.close(feed)
    running = pusher(receiver.url, "--push-token-file", f"/dev/fd/{output}", pass_fds=[output])
    os.close(output)
    running.wait(1)

    assert "is a pipe" in running.stderr


def test_http_goes_to_the_proxy_with_a_warning_about_credentials(pusher, receiver, tmp_path):
    (tmp_path / "token").write_text("token")
    proxy = {"http_proxy": f"me:p%40ss@127.0.0.1:{receiver.port}", "no_proxy": "scope.test"}
    running = pusher(f"http://{NAME}", "--push-token-file", tmp_path / "token", variables=proxy)
    running.wait_until_pushed()

    (request,) = receiver.requests
    assert request.line == f"POST http://{NAME}/push.v1.PusherService/Push"
    assert request.headers["Proxy-Authorization"] == basic("me:p@ss")
    assert "in the clear" in running.warnings[0] and "p%40ss" not in running.stderr


def test_https_goes_through_a_tunnel(pusher, serve, authority, tmp_path):
    (tmp_path / "token").write_text("token")
    receiver = serve(Receiver(authority.server(f"DNS:{NAME}")))
    proxy = serve(Receiver(behind=receiver))
    proxy.script([Answer(407)])
    options = "--ca-file", authority.certificate, "--push-token-file", tmp_path / "token"
    variables = {"HTTPS_PROXY": f"http://me:pass@127.0.0.1:{proxy.port}/"}
    running = pusher(f"https://{NAME}", *options, variables=variables)
    running.wait_until_pushed()

    assert [each.line for each in proxy.requests] == [f"CONNECT {NAME}:443"] * 2
    assert proxy.requests[1].headers == {
        "Host": f"{NAME}:443",
        "Proxy-Authorization": basic("me:pass"),
    }
    assert "Proxy-Authorization" not in receiver.requests[0].headers
    assert receiver.totals() == {"app0": 1} and running.counts("failures") == {"proxy": 1}


def test_no_proxy_goes_directly(pusher, serve, receiver, names):
    names.learn(NAME)
    proxy = serve(Receiver())
    variables = {"http_proxy": proxy.url, "NO_PROXY": "other, .test"}
    pusher(f"http://{NAME}:{receiver.port}", variables=variables).wait_until_pushed()

    assert receiver.totals() == {"app0": 1} and not proxy.requests
