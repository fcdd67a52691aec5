"""The rows go back in time under the suite's own server. `tests/operations/test_failover.py` swaps real servers."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings

from approvals import sweeps
from approvals.actions import standing
from approvals.models import ApprovalRequest
from approvals.transaction import high_water, lock, rewinds
from secondkey.operations import doctor
from tests.support import store
from tests.support.gate import rule
from tests.support.portal import Html, Visitor


def rewinds_in_log(acme):
    return [each["data"] for each in acme.events() if each["event"] == "store.rewound"]


def doctors_problems():
    return [finding.text for subject, finding in doctor.examine() if (subject, finding.level) == ("store", "problem")]


def test_a_call_that_ran_or_was_denied_in_the_lost_time_does_not_run(acme, tool):
    ran, denied = (acme.bo.approve(acme.agent.ask(arguments={"n": n})) for n in range(2))
    go_back = store.dump()
    acme.agent.execute(ran, tool)
    acme.bo.deny(denied)
    go_back()
    for each in (ran, denied):
        refusal = acme.agent.execute(each, tool)
        assert (refusal.code, acme.agent.read(each).status) == ("not_claimable", "unknown")
    assert len(tool.calls) == 1
    assert [each["unknown"] for each in rewinds_in_log(acme)] == [2]


def between(monkeypatch, name, event):
    """Let `event` happen just before the next call of this function of `rewinds`, as it can behind a pooler."""
    real = getattr(rewinds, name)

    def interrupted(*arguments):
        monkeypatch.setattr(rewinds, name, real)
        event()
        return real(*arguments)

    monkeypatch.setattr(rewinds, name, interrupted)


@pytest.mark.postgresql
def test_a_request_whose_rows_vanish_under_it_gets_503_and_then_the_truth(acme, monkeypatch):
    agent, bo, visitor, old_run = acme.agent, acme.bo, Visitor(acme, "bo"), acme.agent.open_run()
    for ask in (agent.ask, lambda: agent.submit(old_run)):
        go_back = store.dump()
        request = bo.approve(ask())
        between(monkeypatch, "marks", go_back)
        assert [agent.claim(request).http for _ in range(2)] == [503, 404]
        sweeps.run_pass()
    go_back = store.dump()
    request = agent.ask()
    between(monkeypatch, "marks", go_back)
    assert visitor.post(f"/requests/{request.id}/decide/", decision="approve", digest=request.digest).status_code == 503


def test_a_sweep_that_straddles_a_rewind_does_not_report_it_a_second_time(acme, monkeypatch):
    acme.agent.ask()
    go_back = store.dump()
    acme.agent.ask()
    between(monkeypatch, "inspect", lambda: (go_back(), lock.check_for_rewind()))
    for _ in range(2):
        lock.check_for_rewind()
    assert len(rewinds_in_log(acme)) == 1


def test_only_what_could_run_unseen_is_ended(acme, tool):
    acme.apply(rules=[rule("two", tools=["wire"], quorum=2), rule("one", tools=["refund"], standing=True)])
    run = acme.agent.open_run()
    waiting, running = acme.agent.submit(run, "wire"), acme.agent.submit(run)
    acme.bo.approve(waiting)
    standing.make(ApprovalRequest.objects.get(pk=running.id), by=acme.member("bo"), digest=running.digest, seconds=600)
    acme.agent.claim(running)
    _ = acme.cy  # a token that is made after the copy would be lost
    go_back = store.dump()
    acme.cy.deny(waiting)
    go_back()

    assert acme.cy.approve(waiting).status == "pending"
    assert "may already have run or been denied" in acme.agent.read(waiting).message
    assert "may already have run or been denied" in Html(Visitor(acme, "bo").get(waiting.url)).text
    assert acme.agent.receipt(running).status == "succeeded"
    assert acme.agent.submit(run).status == "pending"
    acme.bo.approve(waiting)
    assert "may already" not in acme.agent.execute(waiting, tool).message
    assert len(tool.calls) == 1
    [noticed] = rewinds_in_log(acme)
    assert (noticed["unknown"], noticed["reset"], noticed["standing"]) == (0, 1, 1)


def test_an_approval_that_has_lapsed_meanwhile_is_not_reported_as_never_run(acme, tool, clock):
    request = acme.bo.approve(acme.agent.ask())
    go_back = store.dump()
    acme.agent.execute(request, tool)
    go_back()
    clock.advance(86_400)
    assert acme.agent.read(request).status == "unknown"


def test_new_work_does_not_cover_up_the_loss(acme, tool):
    request = acme.bo.approve(acme.agent.ask())
    go_back = store.dump()
    acme.agent.execute(request, tool)
    go_back()
    for _ in range(10):
        acme.agent.open_run()
    assert (acme.agent.execute(request, tool).code, len(tool.calls)) == ("not_claimable", 1)


def test_many_who_notice_at_once_void_once_and_a_second_rewind_is_noticed_too(acme, tool):
    for count in (1, 2):
        requests = [acme.bo.approve(acme.agent.ask(arguments={"n": n})) for n in range(6)]
        go_back = store.dump()
        acme.agent.execute(requests[0], tool)
        go_back()
        with ThreadPoolExecutor() as threads:
            answers = list(threads.map(lambda each: acme.agent.execute(each, tool).code, requests))
        assert (set(answers), len(tool.calls), len(rewinds_in_log(acme))) == ({"not_claimable"}, count, count)


def test_a_process_that_notices_late_leaves_later_approvals_alone(acme, tool):
    first = acme.bo.approve(acme.agent.ask())
    go_back = store.dump()
    acme.agent.execute(first, tool)
    late = high_water.read()[0]
    go_back()
    later = acme.bo.approve(acme.agent.ask(arguments={"n": 2}))
    high_water.advance(late)
    assert (acme.agent.execute(later, tool).status, len(rewinds_in_log(acme))) == ("succeeded", 1)


def test_the_sweeps_notice_a_lost_revocation_and_everyone_is_warned_until_it_is_dismissed(acme, installation):
    acme.agent.ask()
    go_back = store.dump()
    acme.apply(runners=[])
    sweeps.run_pass()
    assert doctors_problems() == []
    go_back()
    assert "revocations" in doctors_problems()[0]
    assert rewinds_in_log(acme) == []
    sweeps.run_pass()
    assert (len(rewinds_in_log(acme)), "revocations" in doctors_problems()[0]) == (1, True)
    visitor = Visitor(acme, "vi")
    assert "Later revocations" in Html(visitor.get("/")).text

    installation.run("doctor", "--dismiss-rewind", check=False, **own_settings())
    assert (doctors_problems(), acme.event_names()[-1]) == ([], "store.rewind_dismissed")
    assert "Later revocations" not in Html(visitor.get("/")).text


def own_settings():
    return {name: value for name, value in os.environ.items() if name.startswith("SECONDKEY_")}


@pytest.mark.parametrize("content", [b"", b"\0" * 160, b"12 half a record", b"\xff\xfe"])
def test_a_damaged_mark_is_no_sign_of_anything(acme, tool, content):
    request = acme.bo.approve(acme.agent.ask())
    (settings.DATA_DIR / high_water.FILE_NAME).write_bytes(content)
    assert (acme.agent.execute(request, tool).status, rewinds_in_log(acme)) == ("succeeded", [])


def test_the_mark_of_another_database_in_the_same_data_folder_is_ignored(acme, tool, clock):
    request = acme.bo.approve(acme.agent.ask())
    high_water.advance(high_water.Mark(uuid.uuid4(), 0, uuid.uuid4(), clock.now()))
    assert (acme.agent.execute(request, tool).status, rewinds_in_log(acme)) == ("succeeded", [])


def test_a_call_that_the_database_lost_meets_its_idempotency_key_again(acme):
    def key(runner="agent", run="job", call_id="1", amount=1):
        api = getattr(acme, runner)
        granted = api.submit(api.open_run(run), arguments={"amount": amount}, call_id=call_id, claim_id="claim")
        go_back()
        return granted.grant["idempotency_key"]

    acme.apply(default="allow")
    _ = acme.agent, acme.other
    go_back = store.dump()
    assert key() == key() == str(uuid.UUID(key()))
    others = [key(runner="other"), key(run="b"), key(call_id="2"), key(amount=2), key(call_id=None), key(call_id=None)]
    assert len({key(), *others}) == 7


def test_an_edit_keeps_the_idempotency_key_of_the_call_that_was_submitted(acme):
    def key(edit):
        request = acme.agent.submit(acme.agent.open_run("job"), call_id="1")
        request = acme.bo.edit(request, {"amount": 5}) if edit else request
        return acme.agent.claim(acme.bo.approve(request)).grant["idempotency_key"]

    acme.apply(rules=[rule("edit", editable=True)])
    _ = acme.agent, acme.bo
    go_back = store.dump()
    edited = key(edit=True)
    go_back()
    assert key(edit=False) == edited
