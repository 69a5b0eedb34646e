"""Debian's Firefox, over WebDriver BiDi. Playwright drives only its own build."""

import itertools
import json
import re
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.browsers import installed
from tests.servers import wait_until

ENTER, RIGHT = "\ue007", "\ue014"
PREFERENCES = {
    "network.dns.disabled": True,  # The tests use addresses, so this stops only what Firefox would do by itself.
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._result("session.new", capabilities={})
        self._context = self._result("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        return json.loads(self._socket.recv(120))

    def _result(self, method, **params):
        answer = self._send(method, **params)
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self._result("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def back(self):
        self._result("browsingContext.traverseHistory", context=self._context, delta=-1)

    def value(self, expression):
        """None if it fails, as it does between two pages."""
        answer = self._send(
            "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=True
        )
        return answer.get("result", {}).get("result", {}).get("value")

    def text(self, selector):
        return self.value(f"document.readyState == 'complete' && document.querySelector({selector!r}).innerText") or ""

    def wait_for(self, selector, words):
        wait_until(lambda: words in self.text(selector), 120)

    def type(self, selector, keys):
        assert self.value(f"document.querySelector({selector!r}).focus(), true")
        strokes = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        self._result("input.performActions", context=self._context, actions=[keyboard])


@contextmanager
def firefox(profile):
    """Gives a tab. `profile` is an empty folder."""
    command = [installed("firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", profile]
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    log = profile / "output.log"
    with (
        log.open("wb") as output,
        subprocess.Popen([*command, "--remote-debugging-port=0"], stdout=output, stderr=output) as process,
    ):
        try:
            listening = wait_until(lambda: re.search(r"ws://127\.0\.0\.1:\d+(?=\s)", log.read_text()), 120)
            with connect(f"{listening[0]}/session", proxy=None, open_timeout=120, ping_interval=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
