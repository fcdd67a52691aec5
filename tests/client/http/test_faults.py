"""Lost replies, outages and nonsense, at each step."""

import socket

import pytest

from secondkey_client import ConfigurationError, SecondkeyError, Unavailable, UnexpectedAnswer
from tests.client.fault_proxy import (
    FOREVER,
    answer,
    cut_reply,
    delay_reply,
    lose_reply,
    lose_request,
    rewrite,
)
from tests.client.harness import counting

pytestmark = pytest.mark.once

STEPS = ["open", "submit", "wait", "claim", "receipt", "end"]
PASSING = {
    "lost request": lose_request,
    "lost reply": lose_reply,
    "cut reply": cut_reply,
    "502": answer(502),
    "503": answer(503, b'{"code": "unavailable"}'),
    "504": answer(504),
}
NONSENSE = [
    answer(200),
    answer(200, b'{"status": "approved"}'),
    answer(200, b"[]"),
    answer(204, b""),
    answer(302),
    answer(404),
    answer(500),
]


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_at_every_step_costs_nothing(agent, desk, proxy, fault):
    for step in STEPS:
        proxy.spoil(step, PASSING[fault])
    refund = counting("refund")
    with agent.run(on_wait=desk.approve) as run:
        outcome = run.call(refund, {"amount": 1})

    assert (outcome.ok, outcome.recorded, outcome.replayed, run.status) == (True, True, False, "completed")
    assert (len(refund.calls), len(desk.requests())) == (1, 1)
    assert [proxy.count(step) for step in STEPS] == [2] * len(STEPS)


def test_a_grant_lost_with_its_submission_is_given_again_and_then_only_receipts_carry_the_claim(agent, proxy):
    proxy.spoil("submit", lose_reply)
    proxy.spoil("receipt", lose_reply)
    lookup = counting("lookup", lambda: len(proxy.seen))
    started = agent.call(lookup).result
    assert (len(lookup.calls), proxy.count("submit")) == (1, 2)
    assert [seen.step for seen in proxy.seen[started:] if "claim_id" in seen.body] == ["receipt", "receipt"]


@pytest.mark.parametrize("step", ["open", "submit", "wait", "claim"])
def test_nonsense_before_the_tool_is_a_refusal_that_loses_nothing(agent, desk, proxy, step):
    refund = counting("refund")
    for fault in NONSENSE:
        proxy.spoil(step, fault)
        with pytest.raises(UnexpectedAnswer, match="SECONDKEY_URL"):
            agent.call(refund, on_wait=desk.approve if step == "claim" else None)
    assert refund.calls == []
    assert agent.call(refund, on_wait=desk.approve).ok
    assert (len(refund.calls), len(desk.requests())) == (1, 1)


def test_a_grant_that_does_not_match_the_call_is_refused(agent, desk, proxy):
    changes = [
        lambda request: request.update(grant=None),
        lambda request: request.update(status="approved"),
        lambda request: request.update(status="released"),
        lambda request: request.update(tool="other"),
        lambda request: request.update(id=request["run"]),
        lambda request: request["grant"].update(arguments={"amount": 9000}),
        lambda request: request["grant"].update(scope={"group": "other"}),
        lambda request: request["grant"].update(seconds="240"),
        lambda request: request["grant"].update(seconds=float("inf")),
    ]
    refund = counting("refund")
    with agent.run(on_wait=desk.approve) as run:
        for amount, change in enumerate(changes):
            proxy.spoil("claim", rewrite(change))
            with pytest.raises(UnexpectedAnswer):
                run.call(refund, {"amount": amount})
    assert refund.calls == []


def test_a_grant_that_arrives_after_its_time_is_not_used(agent, desk, proxy):
    proxy.spoil("claim", delay_reply(1.05))
    tool = counting("short_grant")
    outcome = agent.call(tool, on_wait=desk.approve)
    assert (outcome.status, outcome.recorded, tool.calls) == ("failed", True, [])
    assert outcome.message.startswith("This call did not run")
    assert outcome.message.endswith("The tool was not run: its grant ran out before it could start.")
    assert desk.get(outcome.id).message.startswith("This call did not run")

    def passes_it_on():
        raise outcome.error

    with agent.run("other") as run:
        assert desk.get(run.call(passes_it_on, tool="lookup").id).message.startswith("This call ran and failed")


def test_a_wait_that_returns_early_is_repeated_at_a_measured_pace(agent, desk, proxy):
    with agent.run() as run:
        pending = run.call(counting("refund"), wait=0)
        proxy.spoil("wait", answer(200, desk.get(pending.id).response.content), FOREVER)
        assert run.call(counting("refund"), wait=1.5).status == "pending"
    assert 2 <= proxy.count("wait") <= 8


def test_a_long_outage_is_an_error_and_the_retry_meets_the_same_request(agent, desk, proxy):
    refund = counting("refund")
    with agent.run(retry_seconds=0.2, on_wait=desk.approve) as run:
        proxy.spoil("submit", lose_reply, FOREVER)
        with pytest.raises(Unavailable, match=proxy.url):
            run.call(refund)
        proxy.heal()
        assert run.call(refund).ok
    assert (len(refund.calls), len(desk.requests())) == (1, 1)


@pytest.mark.parametrize("fault", [answer(200), answer(500)], ids=["nonsense", "500"])
def test_a_receipt_is_repeated_after_nonsense(agent, desk, proxy, fault):
    proxy.spoil("receipt", fault)
    outcome = agent.call(counting("lookup"))
    assert (outcome.recorded, desk.get(outcome.id)["status"]) == (True, "succeeded")


def test_a_result_too_large_for_a_proxy_is_left_out(agent, proxy):
    proxy.spoil("receipt", answer(413))
    outcome = agent.call(counting("lookup", lambda: 7))
    assert (outcome.result, outcome.result_omitted, outcome.recorded) == (7, True, True)


@pytest.mark.parametrize(
    "fault",
    [answer(503), answer(200), answer(401, b'{"code": "unauthenticated"}')],
    ids=["503", "html", "401"],
)
def test_a_receipt_that_cannot_be_stored_still_gives_the_result_and_says_so(agent, desk, proxy, caplog, fault):
    proxy.spoil("receipt", fault, FOREVER)
    lookup = counting("lookup", lambda: 7)
    with agent.run(retry_seconds=0.2) as run:
        outcome = run.call(lookup)
    assert (outcome.status, outcome.result, outcome.recorded) == ("succeeded", 7, False)
    assert "has not confirmed" in outcome.message
    assert outcome.message in caplog.text
    assert (desk.get(outcome.id)["status"], run.status, len(lookup.calls)) == ("running", "running", 1)


def test_an_outage_on_leaving_the_block_does_not_cost_the_result(agent, proxy, caplog):
    proxy.spoil("end", answer(503), FOREVER)
    assert agent.call(counting("lookup", lambda: 7), retry_seconds=0.1).result == 7
    assert "was not ended" in caplog.text


def test_the_servers_text_cannot_drive_the_terminal(agent, proxy, capsys):
    proxy.spoil("submit", rewrite(lambda request: request.update(url="http://example.com/\x1b]0;x\x07\nApproved")))
    with agent.run() as run:
        run.call(counting("refund"), wait=0)
        proxy.spoil("submit", answer(409, b'{"code": "a\\u001b", "detail": "b\\u001b[2J"}'))
        with pytest.raises(SecondkeyError) as raised:
            run.call(counting("refund"))
    lines = [*capsys.readouterr().err.splitlines(), str(raised.value)]
    assert [line.isprintable() for line in lines] == [True] * 3


def test_a_wrong_token_is_named_at_once(agent, proxy):
    with (
        pytest.raises(ConfigurationError, match="SECONDKEY_TOKEN") as raised,
        agent.run(client={"token": "no"}),
    ):
        pass
    assert (raised.value.code, len(proxy.seen)) == ("unauthenticated", 1)


def test_a_wrong_path_or_scheme_is_named(agent, desk):
    with pytest.raises(SecondkeyError, match="SECONDKEY_URL"), agent.run(client={"url": f"{desk.url}/gate"}):
        pass
    with pytest.raises(ConfigurationError, match="TLS"), agent.run(client={"url": "https" + desk.url[4:]}):
        pass


def test_an_address_where_nothing_listens_is_named(agent):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(Unavailable, match=url), agent.run(client={"url": url}, retry_seconds=0.1):
            pass
