"""Every address of the portal against every kind of visitor."""

from unittest.mock import Mock

import pytest
from django.db import DatabaseError, IntegrityError, InterfaceError, InternalError, OperationalError
from django.test import Client

from secondkey.portal import urls
from tests.portal.scene import RULES
from tests.support.passkeys import Signer
from tests.support.personal import KEYS, OWN, agent_of
from tests.support.portal import Visitor
from tests.support.workspace import MEMBERS

EVERYONE = {"bo", "vi", "au", "ad"}
# By the route's name: its method, and who gets past the door.
ROUTES = {
    "inbox": ("GET", EVERYONE),
    "unknown": ("GET", EVERYONE),
    "history": ("GET", EVERYONE),
    "next": ("GET", EVERYONE),
    "notifications": ("GET", EVERYONE),
    "standing": ("GET", EVERYONE),
    "insights": ("GET", EVERYONE),
    "request": ("GET", EVERYONE),
    "folded": ("GET", EVERYONE),
    "run": ("GET", EVERYONE),
    "edit": ("POST", {"bo"}),
    "passkey-options": ("GET", {"bo"}),
    "reveal": ("POST", {"bo"}),
    "result": ("POST", {"bo"}),
    "decide_several": ("POST", {"bo"}),
    "decide": ("POST", {"bo"}),
    "extend": ("POST", {"bo"}),
    "cancel": ("POST", {"bo", "ad"}),
    "lift": ("POST", {"bo"}),
    "reconcile": ("POST", {"bo"}),
    "cancel_run": ("POST", {"bo", "ad"}),
    "pauses": ("GET", EVERYONE),
    "pause-make": ("POST", {"bo", "ad"}),
    "pause-lift": ("POST", {"bo", "ad"}),  # bo made it
}
# These act on the workspace, so being a call's requester gives no right to them.
PAUSING = {"pause-make", "pause-lift"}
# These need a standing approval, which would cover the other routes' calls. test_standing.py tries their doors.
ELSEWHERE = {"standing-make", "standing-revoke"}
PATTERNS = {
    each.name: str(each.pattern)
    for each in urls.urlpatterns
    if getattr(each, "lookup_str", "").startswith(("secondkey.portal.views.", "secondkey.portal.pauses."))
}


def address(name, asked):
    pattern = PATTERNS[name]
    id = {"runs": asked.run, "pauses": asked.get("pause")}.get(pattern.partition("/")[0]) or asked.id
    return "/" + pattern.replace("<uuid:id>", id) + "?workspace=acme"


def visit(visitor, name, asked):
    if name == "passkey-options":
        return visitor.get(f"{address(name, asked)}&digest={asked.digest}")
    if name == "folded":
        return visitor.get(f"{address(name, asked)}&digest={asked.digest}&place=arguments&start=0")
    if ROUTES[name][0] == "GET":
        return visitor.get(address(name, asked))
    fields = {"decision": "approve", "digest": asked.digest, "pick": f"{asked.id}:{asked.digest}", "step": "save"}
    fields |= {"arguments": '{"amount": 1}', "address": "arguments.1:0", "outcome": "failed", "note": "Checked."}
    fields |= {"expires_at": asked.start_by}
    fields |= {"tool": "wire"}  # a pause of everything would refuse the later calls
    return visitor.post(address(name, asked), **fields)


def ask(acme):
    return acme.agent.ask(arguments={"amount": 7, "password": "hunter2"})


def test_the_table_lists_every_route():
    assert set(ROUTES) | ELSEWHERE == set(PATTERNS)


def test_each_route_admits_only_its_roles_and_a_refusal_changes_nothing(acme, globex):
    acme.apply(rules=RULES, members=[*MEMBERS, {"email": "ex@example.com", "roles": ["reviewer"]}])
    visitors = {name: Visitor(acme, name) for name in [*EVERYONE, "ex"]} | {"gil": Visitor(globex, "gil")}
    visitors["bo"] = Signer(acme, "bo")
    acme.apply(members=MEMBERS)
    stranger = Visitor(acme)
    for name, (_, admitted) in ROUTES.items():
        asked = ask(acme)
        if name == "pause-lift":
            asked["pause"] = acme.bo.post("/pauses", reason="Checking.", tool="wire").id
        events = acme.event_names()
        for who in sorted(set(visitors) - admitted):
            answer = visit(visitors[who], name, asked)
            assert answer.status_code == (403 if who in EVERYONE else 404), (name, who)
            assert "refund" not in answer.text
        assert visit(stranger, name, asked).url.path == "/accounts/login/", name
        assert acme.event_names() == events, name
        for who in admitted:
            assert visit(visitors[who], name, asked).status_code == 200, (name, who)


@pytest.mark.once
def test_each_route_against_the_requester_a_colleague_and_a_personal_runner_token(acme):
    acme.apply(**KEYS | {"rules": [OWN | {"editable": True}]})
    dees, dee, agent = agent_of(acme, "dee"), Signer(acme, "dee"), Visitor(acme)
    agent.http.headers["Authorization"] = f"Bearer {dees.token}"
    others = {name: Visitor(acme, name) for name in ("eli", "bo", "vi")}
    asked = dees.ask()
    asked["pause"] = acme.ad.post("/pauses", reason="Checking.", tool="wire").id
    for name in PAUSING:
        assert visit(dee, name, asked).status_code == 403, name
        assert visit(agent, name, asked).url.path == "/accounts/login/", name
    for name in sorted(ROUTES.keys() - PAUSING):
        asked = dees.ask("private_tool", {"amount": 7, "password": "hunter2"})
        events = acme.event_names()
        for who, visitor in others.items():
            answer = visit(visitor, name, asked)
            assert answer.status_code == (404 if "<uuid:id>" in PATTERNS[name] else 200), (name, who)
            assert "private_tool" not in answer.text, (name, who)
        assert visit(agent, name, asked).url.path == "/accounts/login/", name
        assert acme.event_names() == events, name
        assert visit(dee, name, asked).status_code == 200, name
    for path in ("/audit/", f"{asked.url}evidence/", "/admin/workspaces/rule/"):
        assert dee.get(path).status_code == 403, path


@pytest.mark.once
def test_no_get_changes_anything_and_no_post_works_without_its_csrf_token(acme):
    acme.apply(rules=RULES)
    asked, bo = ask(acme), Visitor(acme, "bo")
    events = acme.event_names()
    for name, (method, _) in ROUTES.items():
        bo.get(address(name, asked) + f"&decision=approve&digest={asked.digest}&step=approve")
        bo.http.head(address(name, asked))
        if method == "POST":
            forged = bo.http.post(address(name, asked), data={"decision": "deny"})
            assert (forged.status_code, "That was not recorded" in forged.text) == (403, True)
    assert acme.event_names() == events


def test_a_request_s_link_selects_its_workspace_and_a_poll_does_not(acme, globex):
    globex.apply(members=[{"email": "bo@example.com", "roles": ["viewer"]}])
    ours, theirs, bo = acme.agent.ask(), globex.agent.ask(), Visitor(acme, "bo")
    assert (ours.id in bo.get("/").text, theirs.id in bo.get("/").text) == (True, False)
    bo.get(theirs.url)
    assert ours.id in bo.get("/?workspace=acme&shown=", headers={"HX-Request": "true"}).text
    assert (ours.id in bo.get("/").text, theirs.id in bo.get("/").text) == (False, True)
    assert bo.post(f"{theirs.url}decide/", decision="deny").status_code == 403
    assert ours.id in bo.get("/?workspace=acme").text


@pytest.mark.once
@pytest.mark.parametrize("path", ["/", "/accounts/login/", "/admin/", "/nowhere", "/history/?status=x"])
def test_every_page_forbids_inline_code_and_framing(acme, path):
    answer = Visitor(acme, "ana").get(path) if "login" not in path else Visitor(acme).get(path)
    policy = dict(each.split(" ", 1) for each in answer.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["form-action"] == "'self'"


@pytest.mark.once
def test_error_pages_are_styled_and_show_no_traceback(acme, monkeypatch):
    bo = Visitor(acme, "bo")
    monkeypatch.setattr("approvals.queries.current.settle_some", lambda _: 1 / 0)
    answers = [Client().get("/", HTTP_HOST="elsewhere.example.com"), bo.get("/nowhere"), bo.get("/")]
    monkeypatch.setattr("approvals.queries.current.settle_some", Mock(side_effect=OperationalError("gone")))
    answers.append(bo.get("/"))
    assert [each.status_code for each in answers] == [400, 404, 500, 503]
    assert all("app.css" in each.text and "ZeroDivisionError" not in each.text for each in answers)


@pytest.mark.once
@pytest.mark.parametrize("place", ["approvals.queries.current.settle_some", "workspaces.sign_in_rules.totp_id"])
def test_a_lost_read_only_or_corrupt_store_gives_503_in_a_view_and_before_one(acme, monkeypatch, place):
    def answer(error):
        monkeypatch.setattr(place, Mock(side_effect=error))
        response = bo.get("/")
        return response.status_code, response.headers.get("Retry-After")

    bo = Visitor(acme, "bo")
    for error in (OperationalError, InterfaceError, InternalError, DatabaseError):
        assert answer(error) == (503, "1"), error
    assert answer(IntegrityError) == (500, None)
