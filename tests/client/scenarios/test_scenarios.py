"""The protocol, as both clients must follow it. Each scenario runs with Python and with TypeScript."""

import json

import pytest

from tests.client.fault_proxy import FOREVER, answer, cut_reply, lose_reply, lose_request, rewrite
from tests.client.puppets import Thrown
from tests.support.fake_tokens import NOT_TOKENS, TEMPLATES, fake_token
from tests.support.pauses import REASON, paused
from tests.support.ports import eventually

pytestmark = [pytest.mark.once, pytest.mark.timeout(600)]  # the first test may have to install the npm packages

REFUND = {"order": "A-1", "amount": 120}
AWKWARD = {
    "id": 2**63 + 1,
    "negative": [-(2**53) - 1, 2**53 - 1],
    "fractions": [0.1, 1e-7, 0.00002, 1.5e300],
    "text": 'é \U0001f600 \x7f " 12345678901234567890 \\',
    "\U0001f600": None,
    "\uff5e": {"__proto__": True, "10": 1, "9": 2},
    "password": "one",
}


def other(language):
    return "python" if language == "typescript" else "typescript"


def thrown(action, *arguments, **options):
    with pytest.raises(Thrown) as raised:
        action(*arguments, **options)
    return raised.value


def test_a_reviewed_call_runs_once_as_edited_and_then_replays(client, desk):
    waiting = client.start_call("refund", REFUND, callId="r1", scope={"shop": "eu"}, reason="It broke.")
    request = desk.await_pending()
    edited = REFUND | {"amount": 2**53 + 1}
    desk.edit(request, edited)
    assert client.ran == []
    desk.approve(request)
    first = client.reply(waiting)
    again = client.call("refund", REFUND, callId="r1", scope={"shop": "eu"})
    assert (first.ok, first.edited, first.replayed, first.result) == (True, True, False, edited)
    assert (again.ok, again.replayed, again.result, again.id) == (True, True, edited, request.id)
    assert (client.ran, len(client.seen("waits"))) == ([edited], 1)
    assert thrown(client.call, "refund", {"amount": 1}, callId="r1").code == "call_conflict"


def test_no_refusal_runs_the_tool(client, desk, clock):
    denied, cancelled, changed, expired = (client.call("refund", {"n": n}, wait=0) for n in range(4))
    assert {denied.status, expired.status} == {"pending"}
    desk.deny(denied, "Not \x1b[31mtoday.")
    desk.api.act({"id": cancelled.id}, "cancel")
    desk.api.act({"id": changed.id}, "decision", decision="deny", reason="Ask for less.", retry=True)
    stale = client.start_call("refund", {"n": 4}, readings=[{"hash": "a"}, {"hash": "b"}])
    eventually(lambda: len(client.seen("waits")) == 5)
    desk.approve(desk.get(client.seen("waits")[4]["id"]))
    assert client.reply(stale).status == "stale"
    clock.advance(31 * 86400)
    outcomes = [client.call("refund", {"n": n}) for n in range(4)]
    assert [each.id for each in outcomes] == [denied.id, cancelled.id, changed.id, expired.id]
    assert [each.status for each in outcomes] == ["denied", "cancelled", "denied", "expired"]
    assert "today" in outcomes[0].reason
    assert "\x1b" not in outcomes[0].reason + outcomes[0].message
    assert "Ask for less." in outcomes[2].message
    assert [each.retry for each in outcomes] == [False, False, True, False]
    assert client.ran == []


def test_a_script_that_is_run_again_in_the_other_language_replays_every_value_exactly(client, start, language):
    firsts = [client.call("lookup", AWKWARD) for _ in range(2)]
    assert client.ran == [AWKWARD, AWKWARD]
    assert len({each["idempotencyKey"] for each in client.seen("ran")}) == 2
    client.do("end", key="job")
    rerun = start(other(language))
    seconds = [rerun.call("lookup", AWKWARD) for _ in range(2)]
    assert [(each.id, each.replayed, each.result) for each in seconds] == [(each.id, True, AWKWARD) for each in firsts]
    assert (thrown(rerun.call, "lookup", AWKWARD).code, rerun.ran) == ("run_ended", [])
    # A renewed secret does not make it a new call.
    assert thrown(start(language).call, "lookup", AWKWARD | {"password": "two"}).code == "call_conflict"


def test_the_way_a_tool_ends_decides_its_receipt(client, desk):
    endings = {
        "throw": ({"text": "No: password=hunter2"}, "failed"),
        "time out": ({"n": 1}, "unknown"),
        "return": ({"exit_code": 2, "stderr": "token=hunter2"}, "failed"),
        "give no JSON": ({"n": 2}, "succeeded"),
    }
    for does, (args, status) in endings.items():
        first, again = (client.call("lookup", args, does=does, callId=does) for _ in range(2))
        assert (first.status, again.status, desk.get(first.id).status) == (status, status, status)
        assert (again.replayed, again.resultOmitted) == (True, does == "give no JSON")
        assert "hunter2" not in json.dumps([again.result, again.message, first.message])
    assert len(client.ran) == 4
    assert client.call("lookup", {"n": 1}, wait=0).status == "pending"  # it could be a retry of the call in doubt


def test_both_clients_mask_the_same_parts_of_an_error(start):
    clients = [start("python"), start("typescript")]
    texts = [f"sent {fake_token(kind)} twice" for kind in TEMPLATES] + [text[:1900] for text in NOT_TOKENS]
    report = {"isError": True, "lines": texts}
    stored = [
        [client.call("lookup", report, callId=str(number)) for _ in range(2)][1].result
        for number, client in enumerate(clients)
    ]
    assert stored[0] == stored[1] != report


def test_lost_requests_and_replies_at_every_step_still_run_the_tool_once(client, desk, proxy):
    for number, fault in enumerate([lose_request, lose_reply, cut_reply, answer(503)]):
        for step in ("submit", "wait", "claim", "receipt"):
            proxy.spoil(step, fault)
        polls = proxy.count("wait")
        waiting = client.start_call("refund", {"n": number})
        eventually(lambda polls=polls: proxy.count("wait") > polls)
        desk.approve(desk.await_pending())
        reviewed = client.reply(waiting)
        proxy.spoil("submit", fault)
        allowed = client.call("lookup", {"n": number})
        assert [(each.ok, each.recorded, each.replayed) for each in (reviewed, allowed)] == [(True, True, False)] * 2
    assert client.ran == [{"n": number} for number in range(4) for _ in range(2)]
    assert [each["status"] for each in desk.requests()] == ["succeeded"] * 8


def test_an_answer_that_is_not_the_grant_of_this_call_runs_nothing(client, proxy):
    forgeries = [
        answer(200),
        answer(302),
        answer(500),
        rewrite(lambda document: document.update(status="fine")),
        rewrite(lambda document: document.update(status="denied")),
        rewrite(lambda document: document.update(call_id="another")),
        rewrite(lambda document: document["grant"].update(arguments={"n": -1})),
        rewrite(lambda document: document["grant"].update(scope={"shop": "us"})),
        rewrite(lambda document: document["grant"].pop("seconds")),
    ]
    for number, forgery in enumerate(forgeries):
        proxy.spoil("submit", forgery)
        assert thrown(client.call, "lookup", {"n": number}).name == "UnexpectedAnswer"
    proxy.spoil("submit", rewrite(lambda document: document["grant"].update(seconds=0)))
    assert client.call("lookup", {}).status == "failed"
    assert (client.ran, proxy.seen[-1].body["not_run"]) == ([], True)


def test_after_an_outage_the_same_call_finds_its_request(start, language, desk, proxy):
    client = start(language, retrySeconds=0.01)
    proxy.spoil("wait", lose_request, times=FOREVER)
    assert thrown(client.call, "refund", REFUND).name == "Unavailable"
    proxy.heal()
    desk.approve(desk.await_pending())
    assert (client.call("refund", REFUND).ok, client.ran, len(desk.requests())) == (True, [REFUND], 1)


def test_a_receipt_that_could_not_be_sent_is_kept_and_either_client_sends_it(start, language, desk, proxy, state_home):
    proxy.spoil("receipt", lose_request, times=FOREVER)
    outcome = start(language, retrySeconds=0.01).call("lookup", AWKWARD)
    assert (outcome.ok, outcome.recorded, outcome.result) == (True, False, AWKWARD)
    [kept] = (state_home / "secondkey/receipts").iterdir()
    assert (kept.stat().st_mode & 0o777, desk.get(outcome.id).status) == (0o600, "running")
    proxy.heal()
    rerun = start(other(language))
    assert (rerun.call("lookup", AWKWARD).result, rerun.ran, kept.exists()) == (AWKWARD, [], False)


def test_a_kill_leaves_a_waiting_call_to_go_on_and_a_started_one_unknown(client, start, language, desk, clock):
    client.start_call("refund", REFUND)
    request = desk.await_pending()
    client.start_call("lookup", {"n": 1}, does="die")
    client.await_death()
    desk.approve(request)
    rerun = start(language)
    assert rerun.call("refund", REFUND).id == request.id
    assert rerun.call("lookup", {"n": 1}, wait=0).status == "running"
    clock.advance(86400)
    assert rerun.call("lookup", {"n": 1}).status == "unknown"
    assert (client.ran, rerun.ran) == ([{"n": 1}], [REFUND])


def test_of_six_callers_in_both_languages_who_race_for_a_claim_one_runs_the_tool(start, desk, proxy):
    clients = [start("python"), start("typescript")]
    racers = [(client, client.start_call("refund", REFUND, callId="r1")) for client in clients * 3]
    eventually(lambda: proxy.count("wait") >= 6)
    desk.approve(desk.await_pending())
    outcomes = [client.reply(call) for client, call in racers]
    assert sorted(each.replayed for each in outcomes) == [False] + [True] * 5
    assert [each.result for each in outcomes] == [REFUND] * 6
    assert clients[0].ran + clients[1].ran == [REFUND]


def test_identical_allowed_calls_all_run_until_a_caller_gives_up(client):
    twins = [client.start_call("lookup", {}, does="hold") for _ in range(3)]
    eventually(lambda: len(client.ran) == 3)
    client.do("abort", call=twins[0])
    assert thrown(client.reply, twins[0]).name == "AbortError"
    assert client.call("lookup", {}, callId="retry", wait=0).status == "pending"
    client.do("release")
    assert [client.reply(each).ok for each in twins[1:]] == [True, True]
    assert (client.call("lookup", {}).status, len(client.ran)) == ("unknown", 3)


def test_a_caller_that_stops_waiting_leaves_the_request_open(client, desk):
    waiting = client.start_call("refund", REFUND)
    eventually(lambda: client.seen("waits"))
    client.do("abort", call=waiting)
    assert thrown(client.reply, waiting).name == "AbortError"
    desk.approve(request := desk.await_pending())
    assert (client.call("refund", REFUND).id, client.ran) == (request.id, [REFUND])


def test_cancelling_a_running_request_stops_its_tool(client, desk):
    running = client.start_call("lookup", {}, does="hold")
    eventually(lambda: client.ran)
    desk.api.act(desk.requests()[0], "cancel")
    assert client.reply(running).status == "unknown"


def test_an_extended_deadline_is_waited_for(client, desk, clock):
    waiting = client.start_call("refund", REFUND)
    request = desk.await_pending()
    later = clock.now().replace(microsecond=0) + 2 * (clock.now().fromisoformat(request.expires_at) - clock.now())
    assert desk.api.act(request, "extend", expires_at=later.isoformat()).http == 200
    clock.advance((later - clock.now()).total_seconds() * 0.75)
    desk.approve(request)
    assert client.reply(waiting).ok


def test_a_pause_runs_nothing_and_the_approval_holds(client, acme, desk):
    desk.approve(asked := client.call("refund", REFUND, wait=0))
    with paused(acme):
        errors = [thrown(client.call, "refund", REFUND), thrown(client.call, "lookup", {})]
    assert [(each.name, each.code, REASON in each.message) for each in errors] == [("Paused", "paused", True)] * 2
    assert client.ran == []
    assert (client.call("refund", REFUND).id, client.call("lookup", {}).ok) == (asked.id, True)


def test_a_restart_fences_off_the_earlier_process(client, start, language, desk):
    desk.approve(asked := client.call("refund", REFUND, wait=0))
    successor = start(other(language))
    successor.do("restart", key="job")
    assert thrown(client.call, "lookup", {}).code == "stale_attempt"
    afresh = successor.call("refund", REFUND, wait=0)
    assert (desk.get(asked.id).status, afresh.status, client.ran, successor.ran) == ("stale", "pending", [], [])


def test_a_batch_runs_nothing_until_all_is_decided_and_then_runs_in_order(client, desk):
    calls = [{"tool": tool, "args": {"n": n}} for n, tool in enumerate(["refund", "lookup", "refund"])]
    invalid = thrown(client.do, "batch", key="job", calls=[*calls, {"tool": "no spaces", "args": {}}])
    assert (invalid.name, invalid.message[:8], desk.requests()) == ("InvalidCall", "calls[3]", [])
    asked = client.do("batch", key="job", calls=calls, wait=0)
    assert ([each.status for each in asked], client.ran) == (["pending", "approved", "pending"], [])
    desk.deny(asked[2])
    desk.approve(asked[0])
    outcomes = client.do("batch", key="job", calls=calls)
    assert [each.status for each in outcomes] == ["succeeded", "succeeded", "denied"]
    assert client.ran == [{"n": 0}, {"n": 1}]


def test_a_script_completes_its_run_only_when_nothing_is_open(client, desk):
    asked = client.call("refund", REFUND, wait=0)
    assert client.do("script", key="job", tool="lookup", args={"n": 1}).n == 1
    assert desk.run(client.run_id).status == "waiting"
    desk.deny(asked)
    assert thrown(client.do, "script", key="job", tool="banned", args={}).name == "OutcomeError"
    assert desk.run(client.run_id).status == "running"
    assert client.do("script", key="job", tool="lookup", args={"n": 1}).n == 1
    assert (desk.run(client.run_id).status, client.ran) == ("completed", [{"n": 1}])


def test_heartbeats_go_on_after_a_lost_one(start, language, proxy):
    proxy.spoil("heartbeat", lose_request)
    client = start(language, run={"heartbeatSeconds": 4})
    eventually(lambda: proxy.count("heartbeat") >= 2)
    client.do("end", key="job")


def test_the_resume_worker_acknowledges_only_what_it_has_delivered(start, language, desk, proxy):
    client = start(language, run={"resumable": True})
    for number in range(3):
        desk.deny(client.call("refund", {"n": number}, callId=f"r{number}", wait=0), "No.")
    proxy.page_size = 2
    assert client.do("resumes", fails=True) == []
    proxy.spoil("ack", lose_reply)
    told = [(each.runKey, each.callId, each.verdict, each.decidedBy) for each in client.do("resumes", fails=False)]
    assert told == [("job", f"r{number}", "deny", ["bo@example.com"]) for number in range(3)]
    assert client.do("resumes", fails=False) == []


def test_a_saved_login_is_used_only_for_its_server_and_only_while_private(start, language, desk, proxy, state_home):
    login = state_home / "secondkey/login/login.json"
    login.parent.mkdir(parents=True)
    login.write_text(json.dumps({"url": proxy.url, "token": desk.runner_token}))
    login.chmod(0o600)
    client = start(language, url=None, token=None)
    assert client.call("lookup", {}).ok

    def refusal(**settings):
        error = thrown(client.do, "connect", stateHome=str(state_home), **settings)
        assert (error.name, desk.runner_token in error.message) == ("ConfigurationError", False)
        return error.message

    assert "not sent to" in refusal(url=desk.url)
    assert "must be an address" in refusal(url=desk.runner_token, token=desk.runner_token)
    login.chmod(0o644)
    assert "Other users" in refusal()
    client.do("connect", stateHome=str(state_home), url=proxy.url, token="wrong")
    assert thrown(client.do, "open", key="job").code == "unauthenticated"
