import signal

import pytest

from tests.support import stored
from tests.support.ports import eventually, is_listening

RULES = [{"name": "hurried", "tools": ["hurried"], "level": "review", "review_seconds": 1}]


@pytest.mark.usefixtures("migrated")
def test_the_server_sweeps_by_itself_and_answers_its_waiters_when_it_is_stopped(installation, threads):
    [agent] = installation.set_up(rules=RULES)
    server = installation.serve()

    unread = agent.ask("hurried")
    assert unread.status == "pending"
    eventually(lambda: stored.status(installation, unread) == "expired")

    request = agent.ask()
    for flags in (None, ["--workers", 2]):
        server = installation.serve(*flags) if flags else server
        waiting = stored.start_waiting(installation, threads, installation.api(runner="agent"), request)
        server.terminate()
        # A waiter that was not answered would be cut off when the grace period ends.
        assert (waiting.result().http, waiting.result().status) == (200, "pending")
        assert server.wait() in (0, -signal.SIGTERM)
        assert not is_listening(installation.port)
    assert installation.log.read_text() == f"Secondkey is at {installation.url}\n" * 2
