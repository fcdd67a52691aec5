import pytest
from anyio.from_thread import start_blocking_portal

from secondkey_client._base import timings
from tests.client.fault_proxy import FaultProxy
from tests.client.harness import RULES, Agent, Desk
from tests.client.programs import Programs


@pytest.fixture
def acme_keys():
    return {"rules": RULES}


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    """Keeps the client's files out of the real home folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(timings, "FIRST_BACKOFF", 0.01)
    monkeypatch.setattr(timings, "BATCH_POLL", 0.1)
    monkeypatch.setattr(timings, "RESUME_POLL", 0.05)


@pytest.fixture
def desk(acme):
    return Desk(acme.agent, acme.bo)


@pytest.fixture
def proxy(desk):
    with FaultProxy(desk.url) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture(params=["Client", "AsyncClient"])
def agent(request, desk, proxy):
    if request.param == "Client":
        yield Agent(proxy.url, desk.runner_token)
    else:
        with start_blocking_portal() as portal:
            yield Agent(proxy.url, desk.runner_token, portal)


@pytest.fixture
def programs(desk, tmp_path):
    made = Programs(tmp_path, desk.url, desk.runner_token)
    yield made
    made.close()
