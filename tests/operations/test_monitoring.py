"""Logs, metrics, the doctor and the portal's warning."""

import asyncio
import io
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from approvals import sweeps
from audit.models import Event
from secondkey.channels.models import State
from secondkey.operations import doctor, logs
from secondkey.server import background
from tests.support.api import Api
from tests.support.gate import running
from tests.support.portal import Visitor
from tests.support.ports import eventually

TOKEN = "a-token-for-the-metrics"
PLANTED = "planted" + "-secret"


@pytest.fixture
def written(caplog, monkeypatch):
    """What the configured handler writes, at the most talkative level."""
    caplog.set_level(logging.DEBUG)
    (handler,) = [each for each in logging.getLogger().handlers if isinstance(each.formatter, logs.Formatter)]
    monkeypatch.setattr(handler, "stream", stream := io.StringIO())
    return stream


@pytest.mark.once
def test_a_fault_is_found_by_its_request_id_and_no_line_holds_a_secret(acme, written, monkeypatch):
    def fail(*_, **__):
        raise KeyError(PLANTED)

    fine, stranger = acme.agent.ask(arguments={"password": PLANTED}), Visitor(acme)
    stranger.get(f"/accounts/password/reset/key/1-{PLANTED}/?next={PLANTED}")
    stranger.get(f"/nowhere/{PLANTED}")
    stranger.http.post(f"/accounts/invitations/{PLANTED}/")  # Django logs the failed CSRF check
    monkeypatch.setattr("secondkey.api.approvals.submit", fail)
    monkeypatch.setattr("secondkey.accounts.middleware.AccountGuard.process_exception", fail)
    monkeypatch.setattr("django.contrib.sessions.middleware.SessionMiddleware.process_request", fail)
    call, page = acme.agent.ask(), stranger.get(f"/accounts/invitations/{PLANTED}/")
    logging.getLogger("secondkey").error("At redis://:%s@localhost with %s", PLANTED, acme.agent.token)

    assert PLANTED not in written.getvalue()
    assert acme.agent.token not in written.getvalue()
    lines = [json.loads(line) for line in written.getvalue().splitlines()]
    for response in (call.response, page):
        its_id = response.headers["X-Request-ID"]
        assert (response.status_code, its_id in response.text) == (500, True)
        fault, *_, access = [line for line in lines if line.get("request_id") == its_id]
        assert (fault["level"], fault["exception"].endswith("KeyError"), access["status"]) == ("error", True, 500)
    (line,) = [line for line in lines if line.get("request_id") == fine.response.headers["X-Request-ID"]]
    assert (line["route"], line["id"], line["status"]) == ("/api/v1/runs/<uuid:id>/approvals", fine.run, 201)


def test_metrics_need_their_token_and_tell_how_the_database_stands(acme, globex, settings, clock):
    def scrape(token=TOKEN):
        return Api._http.get(f"{acme.url}/metrics", headers={"Authorization": f"Bearer {token}", "Host": "10.0.0.7"})

    def values(workspace="acme"):
        samples = [each for family in text_string_to_metric_families(scrape().text) for each in family.samples]
        ours = [each for each in samples if each.labels.get("workspace", workspace) == workspace]
        return {each.name.removeprefix("secondkey_"): each.value for each in ours}

    assert scrape().status_code == 404
    settings.METRICS_TOKEN = TOKEN
    assert scrape(acme.ana.token).status_code == 401
    assert values()["sweep_lag_seconds"] == float("inf")
    acme.apply(channels=[{"name": "mail", "kind": "email"}], execution_seconds=60, review_seconds=600)
    running(acme, None, "lapses")
    sweeps.run_pass()
    sealed = Event.objects.count()
    acme.agent.ask()
    clock.advance(100)
    acme.agent.ask()
    ours = {"workspace": acme.workspace, "purpose": "test", "created_at": clock.now(), "error": "Refused."}
    deliveries = acme.workspace.channels.get().deliveries
    deliveries.create(**ours, state=State.FAILED, finished_at=clock.now())
    for error in ("Busy.", "Busy.", ""):
        deliveries.create(**ours | {"error": error}, due_at=clock.now())
    now = values()
    assert 100 <= now.pop("oldest_pending_seconds") <= now.pop("sweep_lag_seconds") < 160
    assert now == {
        "pending_requests": 2,
        "unknown_requests": 1,
        "unsealed_events": Event.objects.count() - sealed,
        "failed_deliveries": 1,
        "retrying_deliveries": 2,
    }
    assert values("globex")["pending_requests"] == 0


@pytest.mark.once
def test_the_portal_warns_members_while_the_sweeper_is_stopped(acme, clock, settings):
    def warns(visitor):
        return "The sweeps have stopped" in visitor.get("/").text

    bo = Visitor(acme, "bo")
    settings.REDIS_URL = "redis://127.0.0.1"  # beat was never started; no page connects to it
    assert warns(bo)
    settings.REDIS_URL = ""
    sweeps.run_pass()
    assert not warns(bo)
    clock.advance(61)
    assert (warns(bo), warns(Visitor(acme))) == (True, False)


@pytest.mark.once
def test_expired_sessions_are_purged(db):
    for key, days in (("expired", -1), ("current", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))

    async def briefly(threads):
        purging = asyncio.create_task(background.purge_sessions(threads))
        await asyncio.to_thread(eventually, lambda: Session.objects.count() < 2)
        purging.cancel()

    with ThreadPoolExecutor(1) as threads:
        asyncio.run(briefly(threads))
    assert Session.objects.get().session_key == "current"


def test_the_doctor_names_stopped_sweeps_and_failing_channels(acme, settings, clock):
    def problems():
        return [f"{subject} {each.text} {each.fix}" for subject, each in doctor.examine() if each.level == "problem"]

    sweeps.run_pass()
    assert problems() == []
    acme.apply(channels=[{"name": "mail", "kind": "email"}])
    clock.advance(90)
    stopped, undelivered, unset = problems()
    assert stopped.startswith("sweeps They last passed")
    assert ("Start `secondkey serve`" in undelivered, "SECONDKEY_EMAIL_URL" in unset) == (True, True)
    settings.EMAIL_HOST, now = "mail.example.com", clock.now()
    failed = {"state": State.FAILED, "attempts": 1, "error": "Refused.", "created_at": now, "finished_at": now}
    acme.workspace.channels.get().deliveries.create(workspace=acme.workspace, purpose="test", **failed)
    assert "acme/mail: its latest message failed. Refused." in problems()[-1]
