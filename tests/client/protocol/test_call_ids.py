"""Derived call ids: a rerun finds its calls, and people cannot test a guess at the arguments."""

import hashlib
import json

import pytest

from approvals.models import ApprovalRequest
from audit.models import Event
from runs.models import Run
from secondkey.api import answers
from tests.client.harness import counting
from tests.support.admin import Admin, address

pytestmark = pytest.mark.once

CARD = {"card": {"number": "4242"}}


def plain_id(seed, number=1):
    """As a client derives it from the run's id."""
    digest = hashlib.sha256(json.dumps([seed, None, CARD, {}], sort_keys=True).encode()).hexdigest()
    return f"lookup:{digest[:20]}:{number}"


def run_with_plain_id(acme, run):
    request = acme.agent.submit(run, "lookup", CARD, call_id=plain_id(run.id), claim_id="claim")
    acme.agent.receipt(request, result="first")
    return request


def what_people_see(desk):
    run = Run.objects.get()
    ended = desk.api.post(f"/runs/{run.id}/end", status="cancelled").response.text
    events = [bytes(each.leaf).decode() for each in Event.objects.all()]
    return json.dumps([desk.requests(), ended, events, answers.run(run, run.runner)])


def test_a_derived_id_is_keyed_with_a_seed_that_people_never_see(agent, acme, desk):
    lookup = counting("lookup")
    first, again = agent.call(lookup, CARD), agent.call(lookup, CARD)
    run = acme.agent.open_run("job")
    seen = what_people_see(desk)
    assert (again.id, len(lookup.calls), first.call_id in seen) == (first.id, 1, True)
    assert plain_id(run.id).split(":")[1] not in seen
    assert run.call_id_seed not in seen


def test_the_seed_outlives_the_runs_row_and_differs_by_key_runner_and_workspace(acme, globex):
    lost = acme.agent.open_run("job")
    Run.objects.filter(id=lost.id).update(key="lost")
    runs = [
        acme.agent.open_run("job"),
        acme.agent.open_run("other"),
        acme.other.open_run("job"),
        globex.agent.open_run("job"),
    ]
    assert runs[0].id != lost.id
    assert [each.call_id_seed == lost.call_id_seed for each in runs] == [True, False, False, False]


@pytest.mark.parametrize("opened", ["before the upgrade", "after it"])
def test_a_rerun_finds_calls_with_plain_ids_which_people_see_blinded(agent, acme, desk, opened):
    run = acme.agent.open_run("job")
    earlier = run_with_plain_id(acme, run)
    if opened == "before the upgrade":
        Run.objects.update(call_id_scheme=None)
    lookup = counting("lookup", lambda card: "second")
    with agent.run() as rerun:
        outcomes = [rerun.call(lookup, CARD) for _ in range(2)]
    assert [(each.result, each.call_id) for each in outcomes] == [
        ("first", earlier.call_id),
        ("second", plain_id(run.id, 2)),
    ]
    assert earlier.call_id.split(":")[1] not in what_people_see(desk)


def test_no_page_shows_a_plain_id_and_no_search_confirms_one(acme):
    request = run_with_plain_id(acme, acme.agent.open_run("job"))
    ana, shown = Admin(acme, "ana"), acme.bo.read(request).call_id
    for page in (request.url, address(ApprovalRequest, request.id, "change")):
        assert (shown in ana.get(page).text, request.call_id in ana.get(page).text) == (True, False)
    for page in ("/history/", address(ApprovalRequest)):
        assert request.id in ana.get(page).text
        assert request.id not in ana.get(page, params={"q": request.call_id}).text


def test_a_client_that_derives_plain_ids_cannot_repeat_the_calls_of_a_run_with_keyed_ones(agent, acme, desk):
    with agent.run() as run:
        run.call(counting("lookup"), CARD)
        refused = acme.agent.submit({"id": run.id}, "lookup", CARD, call_id=plain_id(run.id))
    assert (refused.code, len(desk.requests())) == ("run_conflict", 1)


def test_an_open_call_does_not_lend_its_id_to_one_with_another_secret(agent):
    with agent.run(on_wait=None) as run:
        asked = [run.call(counting("refund"), {"page_token": token}, wait=0) for token in "aba"]
    assert asked[0].id == asked[2].id != asked[1].id
