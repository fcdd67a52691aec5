import pytest

from tests.support.receiver import Receiver
from tests.support.smtp import smtp  # noqa: F401


@pytest.fixture
def new_receiver(settings):
    """Starts a webhook's endpoint, at a host that the operator has allowed."""
    settings.PRIVATE_HOSTS, started = ["127.0.0.1"], []

    def start():
        started.append(Receiver())
        return started[-1]

    yield start
    for receiver in started:
        receiver.stop()


@pytest.fixture
def still_clock(clock):
    """A clock that moves only when it is told to, so that a slow machine cannot bring a retry due."""
    clock.stop()
    return clock
