"""Gives each request an id: in its answer's headers, in its log lines, and in the text of a 500."""

import json
import logging
import random
import time

from core import strict_json
from secondkey.api import problems
from secondkey.operations import logs
from secondkey.server.bridge import Answer, Message, Scope, Send

log = logging.getLogger("secondkey.access")
# An id is no secret, and `os.urandom` would hand the interpreter to another thread.
_random = random.Random()


class Trace:
    __slots__ = ("_scope", "_send", "_started", "id")

    def __init__(self, scope: Scope, send: Send) -> None:
        self.id, self._scope, self._send, self._started = _random.randbytes(8).hex(), scope, send, time.monotonic()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"].append((b"x-request-id", self.id.encode()))
            if log.isEnabledFor(logging.INFO):
                self._log(message["status"])
        await self._send(message)

    def quoted_in(self, answer: Answer) -> Answer:
        """For a problem document. A page quotes the id itself."""
        if ("Content-Type", problems.MEDIA_TYPE) not in answer.headers:
            return answer
        problem = json.loads(answer.body)
        problem["detail"] += f" Its request id is {self.id}."
        headers = [each for each in answer.headers if each[0] != "Content-Length"]
        return Answer(answer.status, headers, strict_json.dumps(problem))

    def _log(self, status: int) -> None:
        fields = {
            **logs.describe_path(self._scope["path"]),
            "request_id": self.id,
            "method": self._scope["method"],
            "status": status,
            "ms": round((time.monotonic() - self._started) * 1000, 1),
            "client": (self._scope.get("client") or [None])[0],
        }
        log.info("request", extra={"fields": fields})
