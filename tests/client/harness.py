"""One blocking face for both clients, and the people on the other side of the gate."""

import inspect
from contextlib import contextmanager
from functools import partial, wraps

from secondkey_client import AsyncClient, Client
from tests.support.ports import eventually

RULES = [
    {"name": "lookups", "tools": ["lookup"], "level": "allow"},
    {"name": "banned", "tools": ["banned"], "level": "deny"},
    {"name": "refunds", "tools": ["refund"], "level": "review", "editable": True},
    {"name": "short-review", "tools": ["short_review"], "level": "review", "review_seconds": 1},
    {"name": "short-grant", "tools": ["short_grant"], "level": "review", "execution_seconds": 1},
    {"name": "slow", "tools": ["slow"], "level": "allow", "execution_seconds": 1},
]


class Desk:
    """A reviewer who acts on the client's outcomes, and fails the test if the server refuses."""

    def __init__(self, runner, reviewer):
        self.url, self.runner_token, self.api = runner.url, runner.token, reviewer
        self._runner = runner

    def get(self, request_id):
        return self.api.read({"id": request_id})

    def run(self, run_id):
        return self._runner.get(f"/runs/{run_id}")

    def requests(self):
        return self.api.get("/approvals").results

    def await_pending(self):
        return self.get(eventually(self.api.pending)[0]["id"])

    def approve(self, asked):
        assert self.api.approve(self.get(asked.id)).status == "approved"

    def deny(self, asked, reason="Not today."):
        assert self.api.deny(self.get(asked.id), reason).status == "denied"

    def send_back(self, asked, reason):
        assert self.api.send_back(self.get(asked.id), reason).status == "denied"

    def edit(self, asked, arguments):
        assert self.api.edit(self.get(asked.id), arguments).edited


class Agent:
    """Opens runs with `Client` or, given a portal to an event loop, with `AsyncClient`."""

    def __init__(self, url, token, portal=None):
        self._defaults = {"url": url, "token": token, "retry_seconds": 10}
        self._portal = portal

    @contextmanager
    def run(self, key="job", *, client=None, **options):
        settings = self._defaults | (client or {})
        settings |= {name: options.pop(name) for name in ("on_wait", "retry_seconds") if name in options}
        if self._portal is None:
            with Client(**settings).run(key, **options) as run:
                yield run
        else:
            opening = AsyncClient(**settings).run(key, **options)
            with self._portal.wrap_async_context_manager(opening) as run:
                yield _Awaited(run, self._portal)

    def call(self, function, arguments=None, *, on_wait=None, retry_seconds=10, **options):
        """A whole script of one call."""
        with self.run(on_wait=on_wait, retry_seconds=retry_seconds) as run:
            return run.call(function, arguments, **options)


class _Awaited:
    def __init__(self, run, portal):
        self._run = run
        self._portal = portal

    def __getattr__(self, name):
        member = getattr(self._run, name)
        if inspect.iscoroutinefunction(member):
            return lambda *args, **kwargs: self._portal.call(partial(member, *args, **kwargs))
        return member

    def call(self, function, *args, **kwargs):
        @wraps(function)
        async def tool(*args, **kwargs):
            return function(*args, **kwargs)

        return self._portal.call(partial(self._run.call, tool, *args, **kwargs))


def counting(name, does=lambda **arguments: {"did": arguments}):
    """A tool that keeps the arguments of each execution in `calls`."""

    def tool(**arguments):
        tool.calls.append(arguments)
        return does(**arguments)

    tool.__name__, tool.calls = name, []
    return tool


def raising(error):
    def does(**arguments):
        raise error

    return does
