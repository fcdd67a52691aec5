"""A stand-in for one Slack app's Web API and Socket Mode, with the limits and errors of Slack's documentation."""

import hmac
import html
import itertools
import json
import queue
import threading
import time
from urllib.parse import urlencode

from websockets.sync.server import serve

from core import clock
from tests.support.telegram import JsonService

TOKEN, APP_TOKEN, SECRET, ROOM = "xoxb-stand-in", "xapp-stand-in", "stand-in-signing-secret", "C012AB3CD"
_LONGEST = {"header": 150, "section": 3000, "context": 3000, "actions": 75, "input": 2000}


class Slack(JsonService):
    def __init__(self):
        self.messages, self.whispers, self.views, self.refusals, self.failures = {}, [], [], [], []
        self.sockets, self.acks = queue.Queue(), queue.Queue()
        self._ids, self._posted_at, self._socket_server = itertools.count(1), 0, None
        self._updated_at = []
        self.open = threading.Event()  # while it is clear, the Web API hangs
        self.open.set()
        super().__init__()

    def answer(self, path, headers, body):
        method = path.removeprefix("/api/")
        self.open.wait(30)
        if self.failures:
            return self.failures.pop(0)
        if headers["Authorization"] != f"Bearer {APP_TOKEN if method == 'apps.connections.open' else TOKEN}":
            answer = "invalid_auth"
        elif body.get("channel", ROOM) != ROOM:
            answer = "channel_not_found"
        else:
            answer = _fault(body.get("view", body)) or getattr(self, "_" + method.replace(".", "_"))(**body)
        if isinstance(answer, dict):
            return 200, {}, {"ok": True, **answer}
        self.refusals.append(answer)
        return *((429, {"Retry-After": 1}) if answer == "ratelimited" else (200, {})), {"ok": False, "error": answer}

    def _chat_postMessage(self, **message):
        if (now := clock.now().timestamp()) - self._posted_at < 1:
            return "ratelimited"
        self._posted_at, ts = now, f"{int(now)}.{next(self._ids):06}"
        self.messages[ts] = {**message, "ts": ts}
        return {"channel": ROOM, "ts": ts}

    def _chat_update(self, ts, **message):
        if ts not in self.messages:
            return "message_not_found"
        if len(message["text"]) > 4000:
            return "msg_too_long"
        now = clock.now().timestamp()
        if sum(now - at < 60 for at in self._updated_at) >= 50:
            return "ratelimited"
        self._updated_at.append(now)
        self.messages[ts] |= message
        return {"ts": ts}

    def _chat_postEphemeral(self, user, **message):
        self.whispers.append((user, shown(message)))
        return {}

    def _views_open(self, trigger_id, view):
        if len(view["title"]["text"]) > 24 or len(view["private_metadata"]) > 3000 or "submit" not in view:
            return "invalid_arguments"
        self.views.append(view)
        return {}

    def _apps_connections_open(self):
        if not self._socket_server:
            self._socket_server = serve(self._connected, "127.0.0.1", 0)
            threading.Thread(target=self._socket_server.serve_forever, daemon=True).start()
        return {"url": f"ws://127.0.0.1:{self._socket_server.socket.getsockname()[1]}/link/?ticket=socket-ticket"}

    def _connected(self, socket):
        socket.send(json.dumps({"type": "hello", "num_connections": 1}))
        self.sockets.put(socket)
        for text in socket:
            self.acks.put(json.loads(text))

    def close(self):
        if self._socket_server:
            self._socket_server.shutdown()
        super().close()

    def card(self, request):
        return next((each for each in list(self.messages.values()) if request["url"] in json.dumps(each)), None)

    def pressed(self, user, button, *, room=ROOM):
        about = {"user": {"id": user}, "channel": {"id": room}, "trigger_id": f"trigger-{next(self._ids)}"}
        return {"type": "block_actions", "actions": [button], **about}


def signed(form, *, secret=SECRET, age=0):
    """The arguments of a POST from Slack."""
    body, at = urlencode(form), str(int(time.time()) - age)
    signature = "v0=" + hmac.digest(secret.encode(), f"v0:{at}:{body}".encode(), "sha256").hex()
    headers = {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": signature}
    return {"content": body, "headers": {**headers, "Content-Type": "application/x-www-form-urlencoded"}}


def texts(node):
    """Every object that holds text."""
    if isinstance(node, dict) and isinstance(node.get("text"), str) and "type" in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from texts(child)


def shown(message):
    return "\n".join(each["text"] for each in texts(message["blocks"]))


def live_text(message):
    """What Slack reads as mrkdwn."""
    return "\n".join(
        [message["text"], *(each["text"] for each in texts(message["blocks"]) if each["type"] == "mrkdwn")]
    )


def buttons(card):
    rows = [block["elements"] for block in card["blocks"] if block["type"] == "actions"]
    return {each["text"]["text"]: each for row in rows for each in row}


def _fault(message):
    blocks = message.get("blocks", [])
    sizes = [(block["type"], len(html.escape(each["text"], quote=False))) for block in blocks for each in texts(block)]
    if len(blocks) > 50 or any(not 1 <= size <= _LONGEST.get(kind, size) for kind, size in sizes):
        return "invalid_blocks"
    if any(len(each["value"]) > 2000 for each in buttons({"blocks": blocks}).values()):
        return "invalid_blocks"
    # Slack documents this error with no figure. It is reported at about 13,000 characters.
    return "msg_blocks_too_long" if sum(size for _, size in sizes) > 12_000 else None
