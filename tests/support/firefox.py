"""Debian's Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import contextlib
import itertools
import json
import os
import signal
import subprocess

from websockets.sync.client import connect

from tests.support import services
from tests.support.ports import eventually, free_port

ENTER, ESCAPE = "\ue007", "\ue00c"
# With no name resolution, it reaches only the address that a test gives it.
_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "network.connectivity-service.enabled": False}


class ProtocolError(Exception):
    pass


@contextlib.contextmanager
def firefox(folder):
    settings = "".join(f"user_pref({json.dumps(name)}, {json.dumps(to)});\n" for name, to in _PREFERENCES.items())
    (folder / "user.js").write_text(settings)
    port, log = free_port(), folder / "firefox.log"
    command = [services.program("firefox-esr", "firefox"), "--headless", "--profile", folder]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--remote-debugging-port", str(port)],
            env=os.environ | {"HOME": str(folder)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        eventually(lambda: "WebDriver BiDi listening" in log.read_text())
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=60) as socket:
            yield Tab(socket)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Tab:
    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, itertools.count(), []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def go(self, steps):
        self._send("browsingContext.traverseHistory", context=self._context, delta=steps)

    def evaluate(self, expression):
        answer = self._send(
            "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=True
        )
        return answer.get("result", {})

    def find(self, selector, text=""):
        """Wait for an element that holds this text and is enabled."""
        usable = json.dumps(f":is({selector}):not([aria-disabled])")
        expression = f"""document.readyState === "complete" &&
            [...document.querySelectorAll({usable})].find((each) => each.innerText.includes({json.dumps(text)}))"""

        def found():
            with contextlib.suppress(ProtocolError):  # between two documents
                return self.evaluate(expression).get("sharedId")

        return eventually(found)

    def click(self, selector, text=""):
        origin = {"type": "element", "element": {"sharedId": self.find(selector, text)}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._perform("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, keys):
        self._perform("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=60))).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        if message["type"] == "error":
            raise ProtocolError(message["message"])
        return message["result"]
