import sys
from pathlib import Path

import pytest

from tests.client.puppets import Puppet
from tests.support import typescript


class Client(Puppet):
    """A process of either client, with the run `job` open."""

    def call(self, tool, args, **options):
        return self.reply(self.start_call(tool, args, **options))

    def start_call(self, tool, args, **options):
        return self.start("call", key="job", tool=tool, args=args, **options)


@pytest.fixture(scope="module")
def processes():
    """Kept from test to test, since a start costs more than a scenario."""
    started = {"python": [], "typescript": []}
    yield started
    for client in (*started["python"], *started["typescript"]):
        client.close()


@pytest.fixture(params=["python", "typescript"])
def language(request):
    return request.param


@pytest.fixture
def start(processes, desk, proxy, state_home):
    """Gives a process that this test has not used yet, connected through the proxy."""
    used = []

    def start(language, *, run=None, **settings):
        idle = [each for each in processes[language] if each not in used and each.process.poll() is None]
        if not idle:
            python = [sys.executable, Path(__file__).with_name("puppet.py")]
            idle = [Client(python if language == "python" else typescript.program("test/puppet"))]
            processes[language] += idle
        client = idle[0]
        used.append(client)
        settings = {"url": proxy.url, "token": desk.runner_token, "retrySeconds": 30} | settings
        client.do("connect", stateHome=str(state_home), **{name: each for name, each in settings.items() if each})
        client.events.clear()
        client.run_id = client.do("open", key="job", **run or {})
        return client

    return start


@pytest.fixture
def client(start, language):
    return start(language)
