"""Every route against every kind of caller."""

import uuid
from types import SimpleNamespace

import pytest

from audit.events import COMMAND_LINE
from secondkey.api.urls import urlpatterns
from tests.support.api import Api, Reply
from tests.support.gate import approved, rule, running
from tests.support.personal import KEYS, OWN, agent_of
from tests.support.workspace import MEMBERS, RUNNERS
from workspaces import tokens

ROLES = {"viewer": "vi", "reviewer": "bo", "auditor": "au", "admin": "ad"}
RUNNER, REVIEWER, EVERYONE = {"runner"}, {"reviewer"}, {"runner", *ROLES}


# Each of these makes something to act on, and returns its id and a body that the route takes.
def nothing(**body):
    return lambda acme: (None, body)


def a_run(**body):
    return lambda acme: (acme.agent.open_run().id, body)


def a_request(make=lambda acme: acme.agent.ask(), **body):
    return lambda acme: (make(acme).id, body)


def a_review(**body):
    return lambda acme: ((request := acme.agent.ask()).id, {"digest": request.digest, **body})


def more_time(acme):
    request = acme.agent.ask()
    return request.id, {"expires_at": request.start_by}


def an_unknown(acme):
    return acme.agent.receipt(running(acme), "unknown")


def a_failure(acme):
    return acme.agent.receipt(running(acme), "failed", result={"error": "Declined."})


def a_resume(acme):
    approved(acme, acme.agent.open_run(resumable=True))
    return acme.agent.get("/resumes").results[-1]["id"], {}


def a_pause(acme):
    return acme.bo.post("/pauses", reason="Checking.", tool="wire").id, {}


ID = "<uuid:id>"
TABLE = {
    ("POST", "runs"): (RUNNER, nothing(key="k")),
    ("GET", f"runs/{ID}"): (RUNNER, a_run()),
    ("POST", f"runs/{ID}/heartbeat"): (RUNNER, a_run()),
    ("POST", f"runs/{ID}/end"): ({"runner", "reviewer", "admin"}, a_run(status="cancelled")),
    ("POST", f"runs/{ID}/restart"): (RUNNER, a_run(attempt=2)),
    ("POST", f"runs/{ID}/approvals"): (RUNNER, a_run(tool="refund", arguments={})),
    ("POST", f"runs/{ID}/check"): (RUNNER, a_run(tool="refund", arguments={})),
    ("GET", "approvals"): (EVERYONE, nothing()),
    ("GET", f"approvals/{ID}"): (EVERYONE, a_request()),
    ("POST", f"approvals/{ID}/decision"): (REVIEWER, a_review(decision="approve")),
    ("POST", f"approvals/{ID}/edit"): (REVIEWER, a_review(arguments={})),
    ("POST", f"approvals/{ID}/extend"): (REVIEWER, more_time),
    ("POST", f"approvals/{ID}/claim"): (RUNNER, a_request(approved, claim_id="claim")),
    ("POST", f"approvals/{ID}/continue"): (RUNNER, a_request(running, claim_id="claim", question=1, answer_digest="d")),
    ("POST", f"approvals/{ID}/receipt"): (RUNNER, a_request(running, claim_id="claim", outcome="failed")),
    ("POST", f"approvals/{ID}/cancel"): (RUNNER | REVIEWER | {"admin"}, a_request()),
    ("POST", f"approvals/{ID}/reconcile"): (REVIEWER, a_request(an_unknown, outcome="failed", note="Checked.")),
    ("POST", f"approvals/{ID}/result"): (REVIEWER, a_request(a_failure)),
    **{
        ("GET", f"audit/{name}"): ({"auditor"}, nothing())
        for name in ("key", "keys", "checkpoint", "events.jsonl", "events.csv")
    },
    ("GET", f"audit/evidence/{ID}"): ({"auditor"}, a_request()),
    ("GET", "pauses"): (set(ROLES), nothing()),
    ("POST", "pauses"): ({"reviewer", "admin"}, nothing(reason="Checking.")),
    ("POST", f"pauses/{ID}/lift"): ({"reviewer", "admin"}, a_pause),  # this reviewer made it
    ("GET", "resumes"): (RUNNER, nothing()),
    ("POST", f"resumes/{ID}/ack"): (RUNNER, a_resume),
}
# The description, and the answer for paths that name no route.
PUBLIC = {"openapi.json", ""}


def routes(patterns, prefix=""):
    for each in patterns:
        path = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, path)
        elif path not in PUBLIC:
            methods = ("get", "post", "put", "patch", "delete")
            yield from ((method.upper(), path) for method in methods if hasattr(each.callback.cls, method))


@pytest.mark.once
def test_every_route_has_a_row():
    assert set(routes(urlpatterns)) == set(TABLE)


def revoked(acme, holder):
    token, text = tokens.create(holder, by=COMMAND_LINE)
    tokens.revoke(token, by=COMMAND_LINE)
    return Api(acme.url, text)


@pytest.mark.parametrize(("method", "route"), TABLE)
def test_a_route_serves_only_those_it_is_for(acme, globex, method, route):
    acme.apply(members=[*MEMBERS, {"email": "no@example.com", "roles": []}], rules=[rule(editable=True)])
    allowed, prepare = TABLE[method, route]
    target, body = prepare(acme)
    path = "/" + route.replace(ID, str(target))
    callers = {"runner": acme.agent} | {role: getattr(acme, name) for role, name in ROLES.items()}
    expected = {name: (403, "forbidden") for name in callers if name not in allowed}
    strangers = {
        "no role": (acme.no, (403, "forbidden")),
        "unknown token": (Api(acme.url, "secondkey_unknown"), (401, "unauthenticated")),
        "revoked runner": (revoked(acme, acme.workspace.runners.get(name="agent")), (401, "unauthenticated")),
        "revoked person": (revoked(acme, acme.member("ana")), (401, "unauthenticated")),
    }
    if target:
        foreign = {"foreign runner": acme.other, "foreign workspace": globex.agent, "foreign person": globex.gil}
        strangers |= {name: (api, (404, "not_found")) for name, api in foreign.items()}
    if route.startswith("pauses"):  # they belong to no runner
        strangers["foreign runner"] = (acme.other, (403, "forbidden"))
    for name, (api, answer) in strangers.items():
        callers[name], expected[name] = api, answer

    def call(api, path=path):
        return api.request(method, path, json=body if method == "POST" else None)

    before = acme.events()
    assert {name: call(callers[name]).problem for name in expected} == expected
    bare = Reply(Api._http.request(method, f"{acme.url}/api/v1{path}", json=body))
    assert (bare.problem, bare.response.headers["www-authenticate"]) == ((401, "unauthenticated"), "Bearer")
    assert acme.events() == before
    for name in sorted(allowed):
        token = {"Authorization": f"Bearer {callers[name].token}"}  # without `call`, as not every answer is JSON
        answer = Api._http.request(method, bare.response.url, json=body if method == "POST" else None, headers=token)
        assert answer.status_code in (200, 201), name
    if target:
        assert call(acme.agent, path.replace(target, str(uuid.uuid4()))) == call(
            globex.agent if prepare is a_pause else acme.other
        )


# What the person may do about their own agent's calls, with no role.
REQUESTER = {"approvals", f"runs/{ID}/end", f"approvals/{ID}"} | {
    f"approvals/{ID}/{action}" for action in ("decision", "edit", "extend", "cancel", "reconcile", "result")
}


@pytest.mark.once
def test_each_route_against_the_requester_a_colleague_and_personal_runner_tokens(acme):
    acme.apply(**KEYS | {"rules": [OWN | {"editable": True}]})
    dees, elis = agent_of(acme, "dee"), agent_of(acme, "eli")
    # The table's helpers then make Dee's calls, and Dee approves them.
    scene = SimpleNamespace(agent=dees, bo=acme.dee, ana=acme.dee)
    for (method, route), (allowed, prepare) in TABLE.items():
        is_shared_route = method == "GET" and allowed >= set(ROLES) and ID not in route
        admitted = {dees: "runner" in allowed, acme.dee: route in REQUESTER or is_shared_route}
        for api, is_admitted in admitted.items():
            target, body = prepare(acme if prepare is a_pause else scene)
            path, body = "/" + route.replace(ID, str(target)), body if method == "POST" else None
            before = acme.events()
            if target and prepare is not a_pause:  # every member sees a pause
                for colleague in (elis, acme.eli, acme.coding, acme.bo, acme.vi):
                    assert colleague.request(method, path, json=body).problem == (404, "not_found"), route
            if is_admitted:
                assert api.request(method, path, json=body).http in (200, 201), route
            else:
                assert api.request(method, path, json=body).problem == (403, "forbidden"), route
                assert acme.events() == before
    assert elis.get("/approvals").results == acme.eli.get("/approvals").results == elis.get("/resumes").results == []


def test_lists_hold_nothing_of_another_runner_or_workspace(acme, globex):
    request = approved(acme, acme.agent.open_run(resumable=True))
    assert len(acme.agent.get("/resumes").results) == len(acme.vi.get("/approvals", run=request.run).results) == 1
    for api in (acme.other, globex.agent, globex.gil):
        assert api.get("/approvals").results == api.get("/approvals", run=request.run).results == []
    assert acme.other.get("/resumes").results == globex.agent.get("/resumes").results == []


def test_a_disabled_runner_and_a_removed_member_are_unauthenticated(acme):
    gone = [acme.agent, acme.other, acme.cy]
    members = [member for member in MEMBERS if member["email"] != "cy@example.com"]
    acme.apply(runners=[{**RUNNERS[0], "enabled": False}], members=members)
    assert [api.get("/approvals").problem for api in gone] == [(401, "unauthenticated")] * 3


def test_a_token_belongs_to_one_workspace_though_its_holder_is_in_two(acme, globex):
    globex.apply(members=MEMBERS)
    assert globex.bo.approve(acme.agent.ask()).problem == (404, "not_found")
