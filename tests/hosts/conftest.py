"""Real coding agents against a scripted model. Only `make test-hosts` collects these tests."""

import os
import socket
import threading

import pytest

collect_ignore_glob = [] if "TEST_HOSTS" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests run other makers' programs, and only without a network. Use `make test-hosts`.", 1)


class Reviewer(threading.Thread):
    """Passes each waiting request to `decide`, which approves unless a test replaces it."""

    def __init__(self, api):
        super().__init__(daemon=True)
        self.api, self.decide, self.asked, self.done = api, api.approve, [], threading.Event()

    def run(self):
        while not self.done.wait(0.1):
            for request in map(self.api.read, self.api.pending()):
                self.asked.append(request)
                self.decide(request)


@pytest.fixture(autouse=True)
def reviewer(acme):
    made = Reviewer(acme.bo)
    made.start()
    yield made
    made.done.set()
    made.join()
