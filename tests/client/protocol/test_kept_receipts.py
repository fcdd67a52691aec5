"""A receipt that the server is not there to take."""

import stat

import pytest

from secondkey_client import Client
from tests.client.fault_proxy import FOREVER, answer
from tests.client.harness import counting

pytestmark = pytest.mark.once


@pytest.fixture
def kept(state_home):
    return lambda: list((state_home / "secondkey" / "receipts").glob("*"))


@pytest.fixture
def lookup(proxy):
    """The server goes away while this tool runs for the first time."""
    tool = counting("lookup", lambda: (len(tool.calls) == 1 and proxy.spoil("receipt", answer(503), FOREVER)) or 7)
    return tool


def test_a_rerun_sends_the_kept_receipt_and_replays_its_result(agent, desk, proxy, clock, kept, lookup):
    first = agent.call(lookup, retry_seconds=0.1)
    assert (first.result, first.recorded, "will be sent later" in first.message) == (7, False, True)
    (file,) = kept()
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (0o600, 0o700)
    claim_id, before = proxy.seen[1].body["claim_id"], len(proxy.seen)

    proxy.heal()
    clock.advance(241)
    again = agent.call(lookup)
    assert (again.status, again.result, again.replayed, len(lookup.calls), kept()) == ("succeeded", 7, True, 1, [])
    assert [seen.step for seen in proxy.seen[before:] if seen.body.get("claim_id") == claim_id] == ["receipt"]


def test_the_next_call_sends_it_first_and_is_not_taken_for_a_retry(agent, desk, proxy, kept, lookup):
    with agent.run(retry_seconds=0.1) as run:
        first = run.call(lookup)
        proxy.heal()
        assert run.call(lookup, wait=0).ok
    assert (desk.get(first.id).status, len(lookup.calls), kept()) == ("succeeded", 2, [])


def test_it_is_on_disk_during_the_retries_and_gone_once_one_succeeds(agent, proxy, kept):
    seen = []
    proxy.spoil("receipt", lambda forward: seen.append(len(kept())), 2)
    assert agent.call(counting("lookup")).recorded
    assert (seen, kept()) == ([0, 1], [])


def test_another_runner_leaves_it_for_its_own(agent, desk, globex, proxy, kept, lookup):
    first = agent.call(lookup, retry_seconds=0.1)
    proxy.heal()
    for url in (proxy.url, desk.url):
        Client(url, globex.agent.token).run("other")
    assert (desk.get(first.id).status, len(kept())) == ("running", 1)
    Client(desk.url, desk.runner_token).run("other")
    assert (desk.get(first.id).status, kept()) == ("succeeded", [])


def test_one_that_contradicts_a_person_is_reported_and_dropped(agent, desk, proxy, clock, kept, lookup, caplog):
    first = agent.call(lookup, retry_seconds=0.1)
    clock.advance(241)
    assert desk.api.act({"id": first.id}, "reconcile", outcome="failed", note="Checked.").status == "failed"
    proxy.heal()
    assert (agent.call(lookup).status, kept()) == ("failed", [])
    assert "refused the kept receipt" in caplog.text


def test_a_state_folder_that_cannot_be_written_costs_the_caller_nothing(agent, state_home, lookup, caplog):
    state_home.touch()
    outcome = agent.call(lookup, retry_seconds=0.1)
    assert (outcome.result, outcome.recorded, "sent later" in outcome.message) == (7, False, False)
    assert "could not be kept" in caplog.text
