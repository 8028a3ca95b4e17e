"""--otlp-headers-file, and which of two servers gets which secret."""

import pytest

from fleet import otlp
from fleet.servers import Answer, Receiver
from fleet.written import many_containers, write_interval

PYROSCOPE = "--push http://127.0.0.1:1"


@pytest.fixture
def headers(history, tmp_path):
    write_interval(history, 1, many_containers(1))
    return tmp_path / "headers"


def test_each_server_gets_only_its_own_credentials(pusher, receiver, serve, headers, tmp_path):
    def answer(request):
        if request.headers["X-Key"] == "new":
            return Answer()
        return Answer(403, body=otlp.status("bad 0ld-s3cret for team 1"))

    pyroscope = serve(Receiver())
    (tmp_path / "token").write_text("for-pyroscope")
    headers.write_text("X-Key: Key 0ld-s3cret\nX-Team: 1")
    receiver.answer = answer
    own = "--push", pyroscope.url, "--push-token-file", tmp_path / "token", "--push-tenant", "a"
    running = pusher(receiver.url, "--otlp-headers-file", headers, *own, by="otlp")
    running.wait_for_failure("credentials")
    (tmp_path / "next").write_text("\N{BYTE ORDER MARK}# a key\r\n\r\nX-Key:\tnew \r\n")
    (tmp_path / "next").rename(headers)
    running.wait_until_pushed()
    running.wait_until_pushed("push")

    first, (pushed,) = receiver.requests[0].headers, pyroscope.requests
    assert (first["X-Key"], first["X-Team"]) == ("Key 0ld-s3cret", "1") and receiver.exported
    assert not any({"Authorization", "X-Scope-OrgID"} & set(r.headers) for r in receiver.requests)
    assert pushed.headers["Authorization"] == "Bearer for-pyroscope"
    assert pushed.headers["X-Scope-OrgID"] == "a" and "X-Key" not in pushed.headers
    assert "with bad ********** for team 1;" in running.warnings[0]
    assert "--otlp-headers-file" in running.warnings[0] and "s3cret" not in running.stderr


@pytest.mark.full
@pytest.mark.parametrize("text", ["X-Key: hush\n", ""])
def test_headers_pass_a_proxy_with_a_warning(pusher, receiver, headers, text):
    headers.write_text(text)
    url, variables = "http://collector.test", {"http_proxy": receiver.url}
    running = pusher(url, "--otlp-headers-file", headers, variables=variables, by="otlp")
    running.wait_until_pushed()

    (request,) = receiver.requests
    assert request.line == f"POST {url}{otlp.PATH}" and receiver.exported
    assert ("X-Key" in request.headers) == ("in the clear" in running.stderr) == bool(text)


@pytest.mark.parametrize(
    "text, arguments, words",
    [
        ("A: b\nhush", "", "line 2 of"),
        ("X-Key=hush", "", "lines of `Name: value`"),
        ("X-Key:", "", "line 1 of"),
        ("X-Key: hush\rHost: other", "", "line 1 of"),
        ("X-Key: hush\0more", "", "line 1 of"),
        ("content-length: 0", "", "content-length is up to the agent"),
        ("Authorization: hush", "--push-token-file headers", "Authorization is up to"),
        ("X-Scope-OrgID: hush", "--push-tenant a", "X-Scope-OrgID is up to"),
    ],
)
def test_bad_header_is_refused_and_not_quoted(pusher, receiver, headers, text, arguments, words):
    headers.write_text(text)
    more = [headers if word == "headers" else word for word in arguments.split()]
    running = pusher(receiver.url, "--otlp-headers-file", headers, *more, by="otlp")
    running.wait(1)

    assert words in running.stderr.splitlines()[-1]
    assert "hush" not in running.stderr and not receiver.requests


@pytest.mark.parametrize(
    "by, arguments, words",
    [
        ("otlp", f"{PYROSCOPE} --push-token-file a", "--push-token-file goes only to"),
        ("otlp", f"{PYROSCOPE} --push-user a --push-password-file b", "-password-file goes only"),
        ("push", "--otlp-headers-file a", "without --otlp"),
    ],
)
def test_secret_with_no_clear_recipient_is_refused(pusher, receiver, by, arguments, words):
    running = pusher(receiver.url, *arguments.split(), by=by)
    running.wait(2)

    (line,) = running.stderr.splitlines()
    assert words in line
