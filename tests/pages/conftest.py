"""Headless Chromium, driven through the pipes of its DevTools protocol."""

import json
import os
import select
import shutil
import subprocess

import pytest

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1400,1000"""
PATIENCE = 120  # seconds, after which the browser is taken to have hung
# The protocol wants descriptors 3 and 4, which only a shell can name before `exec`.
LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._count:
            pass
        return answer["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self._heard("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        """Its value, once the page has drawn what it caused."""
        settled = (
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(value))))"
        )
        answer = self.call(
            "Runtime.evaluate",
            expression=f"((value) => {settled})({expression})",
            awaitPromise=True,
            returnByValue=True,
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((n) => n.textContent)"
        )

    def click(self, selector):
        self.evaluate(
            f"document.querySelector({json.dumps(selector)}).dispatchEvent(new MouseEvent('click'))"
        )

    def type(self, selector, text):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")
        self.call("Input.insertText", text=text)
        self.call("Input.dispatchKeyEvent", type="keyDown", key="Enter")

    def troubles(self):
        """Errors, dialogs, and requests for anything but the page."""
        requests = [each["request"]["url"] for each in self._heard("Network.requestWillBeSent")][1:]
        others = self._heard("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
        return [url for url in requests if not url.startswith("data:")] + others

    def _heard(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            more = self._process.stdout.read(1 << 16)
            assert more, "Chromium has exited"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    program = shutil.which("chromium") or pytest.skip("there is no chromium on the PATH")
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # it refuses to start as root without
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["sh", "-c", LAUNCH, "sh", program, *flags], **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert not chromium.troubles()


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"
