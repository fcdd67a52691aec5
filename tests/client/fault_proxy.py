"""A loopback proxy in front of the test server, which spoils chosen requests."""

import http.client
import json
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

FOREVER = 10**6


@dataclass
class Seen:
    step: str
    body: dict


class FaultProxy(ThreadingHTTPServer):
    """A fault takes a function that forwards the request, and returns (status, body), or None to hang up."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.page_size = None
        self._faults = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def spoil(self, step, fault, times=1):
        self._faults[step] = [fault, times]

    def heal(self):
        self._faults.clear()

    def count(self, step):
        return sum(seen.step == step for seen in self.seen)

    def fault_for(self, step):
        entry = self._faults.get(step)
        if not entry or entry[1] <= 0:
            return lambda forward: forward()
        entry[1] -= 1
        return entry[0]


def lose_request(forward):
    return None


def lose_reply(forward):
    forward()


def cut_reply(forward):
    status, body = forward()
    return status, body[: len(body) // 2], len(body)


def answer(status, body=b"<html>Not the API</html>"):
    return lambda forward: (status, body)


def delay_reply(seconds):
    def fault(forward):
        reply = forward()
        time.sleep(seconds)
        return reply

    return fault


def rewrite(change):
    def fault(forward):
        status, body = forward()
        document = json.loads(body)
        change(document)
        return status, json.dumps(document).encode()

    return fault


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        step = self._step()
        self.server.seen.append(Seen(step, json.loads(body or b"{}")))
        # Either side may hang up first.
        with suppress(ConnectionError):
            if reply := self.server.fault_for(step)(lambda: self._forward(body)):
                self._send(*reply)

    do_GET = do_POST

    def _step(self):
        last = urlsplit(self.path).path.rpartition("/")[2]
        if self.command == "GET":
            return "wait" if "wait=" in self.path else "read"
        return {"runs": "open", "approvals": "submit"}.get(last, last)

    def _forward(self, body):
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
        size = self.server.page_size
        path = f"{self.path}&limit={size}" if size and "?" in self.path else self.path
        with closing(http.client.HTTPConnection(self.server.upstream, timeout=40)) as connection:
            connection.request(self.command, path, body or None, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def _send(self, status, body, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
