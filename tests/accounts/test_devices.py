"""The OAuth device flow, as a device and a signed-in person go through it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from audit.events import COMMAND_LINE
from tests.support.accounts import TOKENS
from tests.support.api import Api
from tests.support.personal import CODING, DEE, KEYS, LoginDevice, answer_login, members_with
from tests.support.portal import Html, Visitor
from workspaces import device_logins, tokens
from workspaces.models import DeviceLogin, Token


@pytest.fixture
def acme_keys():
    return KEYS


def test_a_login_gives_one_token_that_asks_under_the_persons_name_until_it_is_revoked(acme):
    device, dee = LoginDevice(acme, device_name="<b>laptop"), Visitor(acme, "dee")
    assert device.started["verification_uri"] == f"{acme.url}/device/"
    assert device.poll()["error"] == "authorization_pending"
    consent = dee.post("/device/", code=f" {device.code.lower().replace('-', ' ')} ")
    assert ("<b>laptop" in Html(consent).text, 'id="elsewhere"' in consent.text) == (True, False)
    for _ in range(2):
        allowed = dee.post(consent.url.path, answer="allow", runner=acme.workspace.runners.get(name="coding").pk)
        assert "Login allowed" in allowed.text
    with ThreadPoolExecutor(4) as threads:
        polls = sorted(threads.map(lambda _: device.poll(), range(4)), key=lambda each: each["http"])
    granted = polls[0]
    assert [each.get("error") for each in polls] == [None, *["invalid_grant"] * 3]
    assert [granted[name] for name in ("token_type", "person", "runner")] == ["Bearer", DEE, "coding"]
    [made] = [each for each in acme.events() if each["event"] == "token.created"]
    assert (made["actor"]["name"], made["data"]["person"]) == (DEE, DEE)
    stored = str(list(DeviceLogin.objects.values()))
    assert not [each for each in (device.started["device_code"], device.code.replace("-", "")) if each in stored]

    agent = Api(acme.url, granted["access_token"])
    request = agent.ask()
    assert (request.person, agent.approve(request).http) == (DEE, 403)
    assert "For your agents on the runner coding" in dee.get(TOKENS).text
    assert dee.post("/device/", code=device.code).status_code == 400
    assert [device.send("revoke", token=each)["http"] for each in (agent.token, agent.token, "unknown")] == [200] * 3
    assert (agent.open_run().http, acme.event_names().count("token.revoked")) == (401, 1)
    for other in (acme.agent, acme.bo):
        assert device.send("revoke", token=other.token)["error"] == "unsupported_token_type"
        assert other.get("/approvals").http == 200


@pytest.mark.once
def test_no_link_leads_to_the_button_and_a_login_from_elsewhere_is_called_out(acme):
    device, dee, eli = LoginDevice(acme, address="203.0.113.9"), Visitor(acme, "dee"), Visitor(acme, "eli")
    assert "verification_uri_complete" not in device.started
    assert device.code not in dee.get("/device/", params={"code": device.code, "user_code": device.code}).text
    assert dee.http.post("/device/", data={"code": device.code}).status_code == 403
    assert Visitor(acme).post("/device/", code=device.code).url.path == "/accounts/login/"
    consent = eli.post("/device/", code=device.code)
    assert all(words in consent.text for words in ("203.0.113.9", "another network"))
    fields = {"answer": "allow", "runner": acme.workspace.runners.get(name="coding").pk}
    assert dee.get(consent.url).status_code == dee.post(consent.url.path, **fields).status_code == 404
    eli.get(consent.url, params=fields)
    assert "Login denied" in eli.post(consent.url.path, answer="deny").text
    assert "Login denied" in eli.post(consent.url.path, **fields).text
    assert (device.poll()["error"], Token.objects.count()) == ("access_denied", 0)


@pytest.mark.once
def test_only_a_runner_that_the_device_asked_for_and_the_person_may_use_can_be_chosen(acme, globex):
    acme.apply(runners=[*KEYS["runners"], CODING | {"name": "second", "teams": []}])
    dee, bo = Visitor(acme, "dee"), Visitor(acme, "bo")
    assert "<select" in dee.post("/device/", code=LoginDevice(acme).code).text
    device = LoginDevice(acme, runner="coding")
    assert "is for the team eng" in bo.post("/device/", code=device.code).text
    for visitor, runner in [(bo, "coding"), (Visitor(globex, "gil"), "coding"), (dee, "second"), (dee, "agent")]:
        assert answer_login(visitor, acme, device.code, runner=runner).status_code == 400
    assert "None of your workspaces" in dee.post("/device/", code=LoginDevice(acme, workspace="globex").code).text
    assert not Token.objects.exists()


@pytest.mark.parametrize("change", ["denied", "revoked", "out of the team"])
def test_an_allowed_login_gives_no_token_once_that_is_taken_back(acme, change):
    device, dee = LoginDevice(acme), Visitor(acme, "dee")
    allowed = answer_login(dee, acme, device.code)
    if change == "denied":
        dee.post(allowed.url.path, answer="deny")
    elif change == "revoked":
        tokens.revoke(Token.objects.get(), by=COMMAND_LINE)
    else:
        acme.apply(members=members_with("dee", teams=[]))
    assert (device.poll()["error"], Token.objects.get().state != "active") == ("access_denied", True)


def test_an_eager_device_is_slowed_down_and_a_code_expires(acme, clock):
    clock.stop()
    device, late, dee = LoginDevice(acme), LoginDevice(acme), Visitor(acme, "dee")
    errors = []
    for pause in (0, 1, 6, 12, 12):
        clock.advance(pause)
        errors.append(device.poll()["error"].partition("_")[0])
    assert errors == ["authorization", "slow", "slow", "authorization", "authorization"]
    consent = dee.post("/device/", code=device.code).url.path
    answer_login(dee, acme, late.code)
    clock.advance(device.started["expires_in"])
    assert dee.post(consent, answer="allow", runner=acme.workspace.runners.get(name="coding").pk).status_code == 403
    assert ("has expired" in dee.get(consent).text, dee.post("/device/", code=device.code).status_code) == (True, 400)
    assert device.poll()["error"] == late.poll()["error"] == "expired_token"
    clock.advance(3600)
    LoginDevice(acme)
    assert (DeviceLogin.objects.count(), device.poll()["error"]) == (1, "invalid_grant")


@pytest.mark.once
def test_guesses_and_waiting_logins_are_limited(acme, monkeypatch):
    device, dee = LoginDevice(acme), Visitor(acme, "dee")
    assert {dee.post("/device/", code="AAAA-AAAA").status_code for _ in range(10)} == {400}
    assert dee.post("/device/", code=device.code).status_code == 429
    assert "Login allowed" in answer_login(Visitor(acme, "eli"), acme, device.code).text
    monkeypatch.setattr(device_logins, "MOST_PER_NETWORK", 2)
    addresses = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:1::1"]
    assert [LoginDevice(acme, address=each).started["http"] for each in addresses] == [200, 200, 429, 200]


@pytest.mark.once
def test_a_malformed_request_gets_an_oauth_error(acme):
    device = LoginDevice(acme)
    for wishes in ({"runner": "a\0b"}, {"device_name": "x" * 101}, {"runner": ["a", "b"]}, {"workspace": "\u202e"}):
        assert LoginDevice(acme, **wishes).started["error"] == "invalid_request"
    assert device.send("token", grant_type="password")["error"] == "unsupported_grant_type"
    assert device.send("token")["error"] == device.send("revoke")["error"] == "invalid_request"
    for answer in (Api._http.get(url := f"{acme.url}/api/v1/oauth/token"), Api._http.post(url, json={})):
        assert (answer.status_code, answer.json()["error"]) == (400, "invalid_request")
