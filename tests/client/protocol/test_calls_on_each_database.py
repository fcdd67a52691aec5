"""The calls whose outcome rests on the database: what it stores, whom it wakes and who wins a race."""

from concurrent.futures import ThreadPoolExecutor

from tests.client.harness import counting
from tests.support.ports import eventually

ORDER = {"order": "A-1", "amount": 120}


def test_an_approved_call_runs_once_and_the_scripts_second_run_replays_it(agent, desk):
    refund = counting("refund")
    first = agent.call(refund, ORDER, call_id="refund A/1%", on_wait=desk.approve)
    with agent.run() as run:
        assert run.status == "completed"
        second = run.call(refund, ORDER, call_id="refund A/1%")

    assert (first.status, first.code, first.replayed, first.recorded) == ("succeeded", None, False, True)
    assert (second.id, second.ok, second.replayed) == (first.id, True, True)
    assert first.result == second.result == {"did": ORDER}
    assert refund.calls == [ORDER]


def test_a_waiting_call_wakes_when_a_person_decides(agent, desk, proxy):
    refund = counting("refund")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.call, refund, ORDER)
        eventually(lambda: proxy.count("wait"))
        assert refund.calls == []
        desk.approve(desk.await_pending())
        assert waiting.result(20).ok
    assert (proxy.count("wait"), refund.calls) == (1, [ORDER])


def test_values_come_back_exactly(agent):
    values = {"big": 2**53 + 1, "huge": 10**40, "one": 1.0, "tiny": 1e-7, "text": "é\u2028😀", "none": None}
    lookup = counting("lookup", lambda **arguments: arguments)
    for replayed in (False, True):
        outcome = agent.call(lookup, values)
        assert outcome.replayed is replayed
        assert {k: repr(v) for k, v in outcome.result.items()} == {k: repr(v) for k, v in values.items()}


def test_of_five_executors_one_runs_and_all_get_its_result(agent, desk, proxy):
    refund = counting("refund")
    with agent.run() as run, ThreadPoolExecutor(5) as pool:
        waiting = [pool.submit(run.call, refund, ORDER, call_id="shared") for _ in range(5)]
        eventually(lambda: proxy.count("wait") >= 5)
        desk.approve(desk.await_pending())
        outcomes = [each.result(20) for each in waiting]
    assert [outcome.result for outcome in outcomes] == [{"did": ORDER}] * 5
    assert (sum(outcome.replayed for outcome in outcomes), len(refund.calls)) == (4, 1)


def test_a_denial_between_approval_and_claim_wins(agent, desk, proxy):
    asked, refund = [], counting("refund")
    proxy.spoil("claim", lambda forward: (desk.deny(asked[0]), forward())[1])
    outcome = agent.call(refund, ORDER, on_wait=lambda each: (asked.append(each), desk.approve(each)))
    assert (outcome.code, proxy.count("claim"), refund.calls) == ("approval_denied", 1, [])
