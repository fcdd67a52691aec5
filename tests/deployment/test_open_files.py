"""1,100 callers wait on a real server whose limit on open files is the usual 1,024."""

import re
import resource
import select
import socket
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support.api import Api
from tests.support.ports import eventually

pytestmark = pytest.mark.usefixtures("migrated")
CALLERS = 1100
SERVE = """
import resource, sys
from secondkey.cli import main
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, int(sys.argv[1])))
main(["serve", "--port", sys.argv[2]])
"""


@pytest.fixture
def crowd(installation):
    """Starts the server under a hard limit. Gives a request, its reviewer, and a way to send the crowd to a path."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 4096), limits[1]))
    sockets = ExitStack()

    def start(hard_limit):
        agent, bo = installation.set_up("bo")
        server = installation.start("python", "-c", SERVE, hard_limit, installation.port)
        installation.wait_until_ready(server)

        def call(path):
            caller = sockets.enter_context(socket.create_connection(("127.0.0.1", installation.port), timeout=90))
            caller.sendall(
                f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {agent.token}\r\n\r\n".encode()
            )
            return caller

        return agent.ask(), bo, call

    with sockets:
        yield start
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def status_of(caller):
    return int(re.match(rb"HTTP/1.1 (\d+)", caller.recv(4096))[1])


def answered(callers):
    watch = select.poll()
    for caller in callers:
        watch.register(caller, select.POLLIN)
    return len(watch.poll(0))


def approve_on_a_new_connection(bo, request):
    with type(Api._http)(trust_env=False, timeout=90) as bo._http:
        return bo.approve(request).status


def test_the_server_raises_its_limit_and_serves_them_all(crowd):
    request, bo, call = crowd(hard_limit=4096)
    callers = [call(f"/api/v1/approvals/{request.id}?wait=60") for _ in range(CALLERS)]
    assert approve_on_a_new_connection(bo, request) == "approved"
    assert Counter(map(status_of, callers)) == {200: CALLERS}


def test_under_a_hard_limit_waiters_are_refused_and_idle_connections_closed_before_a_reviewer_is(crowd, installation):
    request, bo, call = crowd(hard_limit=1024)
    assert {status_of(call("/healthz")) for _ in range(CALLERS)} == {200}  # each then idles on its connection
    callers = [call(f"/api/v1/approvals/{request.id}?wait=60") for _ in range(CALLERS)]
    eventually(lambda: answered(callers) >= CALLERS - 800)
    assert approve_on_a_new_connection(bo, request) == "approved"
    statuses = Counter(map(status_of, callers))
    assert (set(statuses), statuses[200] > 750) == ({200, 503}, True)
    assert installation.log.read_text().count("may hold only 1024 open files") == 1
