"""Drives headless Firefox by WebDriver BiDi, over a WebSocket on loopback."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import websocket  # type: ignore[import]

from lib.browser import ALT, CONTROL, SHIFT, Page, PageWasLeft, Point
from lib.wait import PATIENCE_S, wait_until

# It reaches nothing but the addresses that a test gives it.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.viewableInternally.enabledTypes": "",
}
# WebDriver's codes.
KEYS = {
    "Backspace": "\ue003",
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Escape": "\ue00c",
    "PageDown": "\ue00f",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
MODIFIERS = {SHIFT: "\ue008", CONTROL: "\ue009", ALT: "\ue00a"}
BUTTONS = {"left": 0, "right": 2}
PAGE_WAS_LEFT = "no such frame", "destroyed", "discarded"
REPORT_BREACHES = """addEventListener('securitypolicyviolation',
    event => reportError(`${event.violatedDirective} refused ${event.blockedURI}`))"""


def find_firefox() -> str:
    for name in (os.environ.get("FIREFOX"), "firefox-esr", "firefox"):
        if name and (path := shutil.which(name)):
            return path
    raise RuntimeError("no firefox-esr on the PATH: run `sudo make setup`, or set FIREFOX")


class Firefox:
    """One process, which ends with its `with` block."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self._last_id = 0
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        home = Path(self._home.name)
        lines = (
            f'user_pref("{key}", {json.dumps(value)});\n' for key, value in PREFERENCES.items()
        )
        (home / "user.js").write_text("".join(lines))
        # The colour scheme is a preference, which only the browser's own window may set.
        remote = "--remote-debugging-port", "0", "--remote-allow-system-access"
        self._process = subprocess.Popen(
            [find_firefox(), "--headless", "--no-remote", "--profile", home, *remote],
            env={**os.environ, "HOME": str(home), "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            self._connect(home / "WebDriverBiDiServer.json")
        except BaseException:
            self.__exit__()
            raise

    def _connect(self, address: Path) -> None:
        wait_until(lambda: address.exists() and "}" in address.read_text(), "Firefox to listen")
        url = f"ws://127.0.0.1:{json.loads(address.read_text())['ws_port']}/session"
        self._socket = websocket.create_connection(
            url, PATIENCE_S, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])

    def __enter__(self) -> "Firefox":
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._home.cleanup()

    def call(self, method: str, /, **parameters: object) -> Any:
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv())).get("id") != self._last_id:
            entry = message.get("params", {})
            if entry.get("type") == "javascript" and entry["level"] == "error":
                self.errors.append(entry["text"])
        if "error" in message:
            problem = f"{method}: {message['error']}: {message['message']}"
            was_left = any(words in problem for words in PAGE_WAS_LEFT)
            raise (PageWasLeft if was_left else RuntimeError)(problem)
        return message["result"]

    def evaluate(self, context: str, script: str) -> Any:
        """As JSON, since BiDi's own form of a value is far from plain."""
        wrapped = f"Promise.resolve(({script})).then(value => JSON.stringify(value ?? null))"
        reply = self.call(
            "script.evaluate", expression=wrapped, target={"context": context}, awaitPromise=True
        )
        assert reply["type"] == "success", f"{script}: {reply['exceptionDetails']['text']}"
        return json.loads(reply["result"]["value"])

    def set_preference(self, name: str, value: int) -> None:
        window = self.call("browsingContext.getTree", **{"moz:scope": "chrome"})["contexts"][0]
        self.evaluate(window["context"], f"Services.prefs.setIntPref('{name}', {value})")

    @contextlib.contextmanager
    def page(self, width: int = 1280, height: int = 720, dark: bool = False) -> Iterator[Page]:
        context = self.call("browsingContext.create", type="tab")["context"]
        page = FirefoxPage(self, context)
        try:
            page.before_each_load(REPORT_BREACHES)
            page.resize(width, height)
            page.set_dark(dark)
            yield page
        finally:
            self.call("browsingContext.close", context=context)
            errors, self.errors = self.errors, []
            assert not errors, errors


class FirefoxPage(Page):
    def __init__(self, browser: Firefox, context: str) -> None:
        self._browser = browser
        self._context = context

    def _call(self, method: str, /, **parameters: object) -> Any:
        return self._browser.call(method, context=self._context, **parameters)

    def evaluate(self, script: str) -> Any:
        return self._browser.evaluate(self._context, script)

    def before_each_load(self, script: str) -> None:
        source = f"() => {{ {script} }}"
        self._browser.call(
            "script.addPreloadScript", functionDeclaration=source, contexts=[self._context]
        )

    def resize(self, width: int, height: int) -> None:
        self._call("browsingContext.setViewport", viewport={"width": width, "height": height})

    def set_dark(self, dark: bool) -> None:
        self._browser.set_preference("layout.css.prefers-color-scheme.content-override", 1 - dark)

    def set_zone(self, zone: str) -> None:
        self._browser.call("emulation.setTimezoneOverride", timezone=zone, contexts=[self._context])

    def forget_cookies(self) -> None:
        self._browser.call("storage.deleteCookies")

    def download_to(self, directory: Path) -> None:
        behavior = {"type": "allowed", "destinationFolder": str(directory)}
        self._browser.call("browser.setDownloadBehavior", downloadBehavior=behavior)

    def _navigate(self, url: str) -> None:
        self._call("browsingContext.navigate", url=url, wait="complete")

    def _perform(self, kind: str, actions: list[dict[str, object]], modifiers: int = 0) -> None:
        """Sources act side by side, so the modifiers go down first and stay so."""
        held = [
            {"type": "keyDown", "value": key} for bit, key in MODIFIERS.items() if bit & modifiers
        ]
        if kind == "key":
            sources = [{"type": kind, "id": "keys", "actions": [*held, *actions]}]
        else:
            pauses = [{"type": "pause"}] * len(held)
            sources = [
                {"type": "key", "id": "keys", "actions": held},
                {"type": kind, "id": "mouse", "actions": [*pauses, *actions]},
            ]
        self._call("input.performActions", actions=sources)
        # This also keeps two clicks in a row from being a double click.
        self._call("input.releaseActions")

    def _move(self, at: Point) -> None:
        self._perform("pointer", [_move_to(at)])

    def _click(self, start: Point, end: Point, button: str, modifiers: int, times: int) -> None:
        down, up = ({"type": f"pointer{way}", "button": BUTTONS[button]} for way in ("Down", "Up"))
        click = [down, up] if end == start else [down, _move_to(end), up]
        self._perform("pointer", [_move_to(start), *click * times], modifiers)

    def _press(self, key: str, modifiers: int) -> None:
        self._perform("key", _strokes(KEYS.get(key, key)), modifiers)

    def _insert(self, text: str) -> None:
        self._perform("key", _strokes(text))

    def _capture(self) -> str:
        return str(self._call("browsingContext.captureScreenshot")["data"])


def _move_to(at: Point) -> dict[str, object]:
    return {"type": "pointerMove", "x": at[0], "y": at[1]}


def _strokes(text: str) -> list[dict[str, object]]:
    return [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
