"""A stand-in for one Telegram bot's API, with the limits and errors of the Bot API's documentation."""

import itertools
import json
import math
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from core import clock

TOKEN = "1234567:stand-in-token"
GROUP = -100123
TOPICS = (70, 80)


class Refused(Exception):
    def __init__(self, code, description, **parameters):
        self.answer = {"ok": False, "error_code": code, "description": description, "parameters": parameters}


class JsonService:
    """A loopback server. `answer(path, headers, body)` gives (status, headers, JSON)."""

    def __init__(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])) or "{}")
                status, headers, answer = service.answer(self.path, self.headers, body)
                data = json.dumps(answer).encode()
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                with suppress(ConnectionError):  # a poller that was killed
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Telegram(JsonService):
    def __init__(self):
        self.messages, self.alerts, self.calls, self.refusals = {}, {}, [], []
        self.webhook, self.failures, self.conflicts = None, [], 0
        self._ids, self._updates, self._poll, self._cards_at = itertools.count(1), [], None, {}
        self._changed, self._group_times = threading.Condition(), []
        super().__init__()

    def answer(self, path, headers, body):
        token, _, method = path.removeprefix("/bot").partition("/")
        try:
            with self._changed:
                self.calls.append(method)
                if token != TOKEN:
                    raise Refused(401, "Unauthorized")
                if self.failures and method == "sendMessage":
                    raise self.failures.pop(0)
                if not getattr(self, f"_{method}", None):
                    raise Refused(404, "Not Found")
                return 200, {}, {"ok": True, "result": getattr(self, f"_{method}")(**body)}
        except Refused as refused:
            self.refusals.append(refused.answer["description"])
            return refused.answer["error_code"], {}, refused.answer

    def _sendMessage(self, chat_id, reply_parameters=None, message_thread_id=None, **content):
        if message_thread_id not in (None, *TOPICS):
            raise Refused(400, "Bad Request: message thread not found")
        now = clock.now().timestamp()
        recent = [at for chat, at in self._group_times if chat == chat_id and now - at < 60]
        if len(recent) >= 20:
            wait = math.ceil(recent[0] + 60 - now)
            raise Refused(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        # Telegram lets short bursts through, so answers to people are not held to the second.
        if "reply_markup" in content:
            if now - self._cards_at.get(chat_id, 0) < 1:
                raise Refused(429, "Too Many Requests: retry after 1", retry_after=1)
            self._cards_at[chat_id] = now
        message = {**self._envelope(chat_id), **_content(**content), "topic": message_thread_id}
        if chat_id < 0:
            self._group_times.append((chat_id, now))
        self.messages[message["message_id"]] = {**message, "parent": (reply_parameters or {}).get("message_id")}
        return message

    def _editMessageText(self, chat_id, message_id, **content):
        message, content = self.messages.get(message_id), _content(**content)
        if not message or message["chat"]["id"] != chat_id:
            raise Refused(400, "Bad Request: message to edit not found")
        if message | content == message:
            raise Refused(400, "Bad Request: message is not modified: specified new message content is the same")
        message |= content
        return message

    def _answerCallbackQuery(self, callback_query_id, text, show_alert):
        if len(text) > 200:
            raise Refused(400, "Bad Request: MESSAGE_TOO_LONG")
        self.alerts[callback_query_id] = text
        return True

    def _getMe(self):
        return {"id": 1234567, "is_bot": True, "username": "The_Bot"}

    def _setWebhook(self, url, secret_token, **_):
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret_token):
            raise Refused(400, "Bad Request: secret token contains unallowed characters")
        self.webhook = url, secret_token
        return True

    def _deleteWebhook(self):
        self.webhook = None
        return True

    def _getUpdates(self, offset, timeout, allowed_updates):
        if self.webhook:
            raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
        self.conflicts += self._poll is not None
        mine = self._poll = object()
        self._updates = [each for each in self._updates if each["update_id"] >= offset]
        self._changed.notify_all()
        self._changed.wait_for(lambda: self._updates or self._poll is not mine, min(timeout, 1))
        if self._poll is not mine:
            raise Refused(409, "Conflict: terminated by other getUpdates request")
        self._poll = None
        return list(self._updates)

    def _envelope(self, chat):
        kind = "private" if chat > 0 else "supergroup"
        return {"message_id": next(self._ids), "date": int(clock.now().timestamp()), "chat": {"id": chat, "type": kind}}

    def card(self, request):
        """The first message that links to this request."""
        return next((each for each in list(self.messages.values()) if request["url"] in each["text"]), None)

    def typed(self, user, text, *, to=None, chat=GROUP, **more):
        """An update in which a person writes."""
        message = {**self._envelope(chat), "from": {"id": user, "is_bot": False}, "text": text, **more}
        return {"update_id": next(self._ids), "message": message | ({"reply_to_message": to} if to else {})}

    def pressed(self, user, data, *, chat=GROUP):
        query = {"id": str(time.monotonic_ns()), "from": {"id": user}, "message": self._envelope(chat), "data": data}
        return {"update_id": next(self._ids), "callback_query": query}

    def queue(self, update):
        with self._changed:
            self._updates.append(update)
            self._changed.notify_all()
        return update

    def told(self, update):
        """What the bot answered."""
        if "callback_query" in update:
            return self.alerts.get(update["callback_query"]["id"])
        parent = update["message"]["message_id"]
        return next((each["text"] for each in list(self.messages.values()) if each["parent"] == parent), None)


def buttons(card):
    return {each["text"]: each["callback_data"] for row in card["reply_markup"]["inline_keyboard"] for each in row}


def live_text(card):
    """What is outside `pre`, where Telegram looks for links, mentions and commands."""
    units = bytearray(card["text"].encode("utf-16-le"))
    for each in reversed(card["entities"]):
        if each["type"] == "pre":
            del units[each["offset"] * 2 : (each["offset"] + each["length"]) * 2]
    return units.decode("utf-16-le")


def _content(text, entities, link_preview_options, reply_markup=None):
    length = len(text.encode("utf-16-le")) // 2
    if not text.strip() or length > 4096:
        raise Refused(400, "Bad Request: message is too long" if text.strip() else "Bad Request: message text is empty")
    if any(each["length"] < 1 or each["offset"] + each["length"] > length for each in entities):
        raise Refused(400, "Bad Request: can't parse entities")
    # Telegram is known to drop entities past the hundredth, which would leave their text live.
    content = {"text": text, "entities": entities[:100], "reply_markup": reply_markup or {"inline_keyboard": []}}
    if any(not 1 <= len(data.encode()) <= 64 for data in buttons(content).values()):
        raise Refused(400, "Bad Request: BUTTON_DATA_INVALID")
    return content | {"link_preview_options": link_preview_options}
