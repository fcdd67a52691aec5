"""Steers a client in another process, whatever its language. Commands and replies are lines of JSON."""

import itertools
import json
import subprocess
import threading
from types import SimpleNamespace

from tests.support.installation import clean_environ
from tests.support.ports import eventually


class Thrown(Exception):
    """What the client raised: `name`, `code` and `message`."""

    def __init__(self, error):
        super().__init__(error.get("stack") or error["message"])
        self.name, self.code, self.message = error["name"], error.get("code"), error["message"]


class Puppet:
    def __init__(self, command):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=clean_environ(), encoding="utf-8", **streams)
        self.events, self._replies, self._ids = [], {}, itertools.count()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def start(self, command, **details):
        """Gives the command's id, for `reply`. Commands run concurrently."""
        number = next(self._ids)
        self.process.stdin.write(json.dumps({"id": number, "command": command, "details": tagged(details)}) + "\n")
        self.process.stdin.flush()
        return number

    def reply(self, number):
        eventually(lambda: number in self._replies or not self._reader.is_alive())
        reply = self._replies.pop(number)
        if "error" in reply:
            raise Thrown(reply["error"])
        value = reply["value"]
        return [_record(each) for each in value] if isinstance(value, list) else _record(value)

    def do(self, command, **details):
        return self.reply(self.start(command, **details))

    def seen(self, event):
        return [each for each in self.events if each["event"] == event]

    @property
    def ran(self):
        """The arguments of each execution of a tool."""
        return [each["args"] for each in self.seen("ran")]

    def await_death(self):
        self._reader.join(60)
        assert self.process.wait(60) == -9

    def close(self):
        self.process.kill()
        self._reader.join()
        self.process.__exit__(None, None, None)

    def _read(self):
        for line in self.process.stdout:
            message = json.loads(line, object_hook=untagged)
            if "event" in message:
                self.events.append(message)
            else:
                self._replies[message["reply"]] = message


def tagged(value):
    """An integer that JavaScript's own parser would round travels as `{"$int": "123"}`."""
    if isinstance(value, dict):
        return {key: tagged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [tagged(item) for item in value]
    return {"$int": str(value)} if isinstance(value, int) and abs(value) >= 2**53 else value


def untagged(document):
    return int(document["$int"]) if "$int" in document else document


def _record(value):
    return SimpleNamespace(**value) if isinstance(value, dict) else value
