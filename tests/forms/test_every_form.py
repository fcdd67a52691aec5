"""Every form in the product, sent twice at once and then once more. A route that takes a POST must have a case here."""

import re
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.test import RequestFactory
from django.urls import get_resolver, resolve

from approvals.models import StandingApproval
from audit.events import COMMAND_LINE
from core import clock
from secondkey.accounts import operator_links
from secondkey.forms import once
from tests.support import furnished
from tests.support.accounts import (
    ACTIVATE,
    CHOSEN,
    CODE,
    LOGIN,
    RESET,
    TOKENS,
    code,
    enrol,
    invite,
    join,
    new_token,
    shown,
)
from tests.support.admin import address, registered, text_of
from tests.support.forms import Filled
from tests.support.passkeys import PASSKEYS, SIGN_IN, Device, Signer
from tests.support.personal import CODING, LoginDevice
from tests.support.portal import Visitor
from tests.support.workspace import MEMBERS, PASSWORD
from workspaces import chat_links
from workspaces.models import Channel, Example, Invitation, Member, Rule, Runner, Token, Tool, Workspace

pytestmark = pytest.mark.once

GENERATE, CHAT = "/accounts/2fa/recovery-codes/generate/", "/accounts/chat/"
NEW_PASSWORD = {"password1": CHOSEN, "password2": CHOSEN}
# These take a POST as they take a GET, and change nothing.
FORMLESS = {
    "healthz",
    "readyz",
    "metrics",
    "totals",
    "workspaces_workspace_export",
    "account",
    "account_set_password",
    "mfa_index",
    "index",
    "login",
    "logout",
    "jsi18n",
    "app_list",
}
CASES = {}


def case(route, event, words):
    """`event` must be recorded exactly once, and every answer must say `words`."""

    def register(fill):
        CASES[f"{route}: {fill.__name__}"] = SimpleNamespace(route=route, event=event, words=words, fill=fill)
        return fill

    return register


@pytest.fixture
def acme_keys():
    return {
        "rules": [{"name": "all", "level": "review", "editable": True, "standing": True}],
        "tools": [{"name": "refund"}],
        "examples": [{"tool": "refund", "level": "review"}],
        "channels": [{"name": "mail", "kind": "email"}],
    }


# The portal


def on_request(acme, asked, route, **fields):
    return Filled(Visitor(acme, "bo"), asked.url, f"{asked.url}{route}/", digest=asked.digest, **fields)


@case("decide", "vote.cast", "Your approval is recorded")
def approve(acme, use):
    return on_request(acme, acme.agent.ask(), "decide", decision="approve")


@case("decide", "approval.denied", "Your denial is recorded")
def deny(acme, use):
    return on_request(acme, acme.agent.ask(), "decide", decision="deny", reason="No.")


@case("decide_several", "approval.denied", "1 of 1")
def deny_selected(acme, use):
    asked = acme.agent.ask()
    return Filled(Visitor(acme, "bo"), "/", "/decide/", decision="deny", pick=f"{asked.id}:{asked.digest}")


@case("edit", "call.edited", "Your edit is saved. Your approval is recorded")
def save_and_approve(acme, use):
    return on_request(acme, acme.agent.ask(), "edit", step="approve", arguments='{"amount": 7}')


@case("reveal", "value.revealed", "hunter2hunter2")
def reveal(acme, use):
    asked = acme.agent.ask("refund", {"password": "hunter2hunter2"})
    mask = re.search(r'name="address" value="([^"]*)"', Visitor(acme, "bo").get(asked.url).text)[1]
    return on_request(acme, asked, "reveal", address=mask)


@case("decide", "vote.cast", "You have asked for changes")
def ask_for_changes(acme, use):
    return on_request(acme, acme.agent.ask(), "decide", decision="changes", reason="Less.")


@case("extend", "review.extended", "The deadline is moved")
def extend(acme, use):
    asked = acme.agent.ask()
    return on_request(acme, asked, "extend", expires_at=asked.start_by)


@case("result", "result.opened", "The card was declined")
def open_error(acme, use):
    acme.cy.approve(asked := acme.agent.ask())
    acme.agent.receipt(acme.agent.claim(asked), "failed", result={"error": "The card was declined."})
    return on_request(acme, asked, "result")


@case("cancel", "approval.cancelled", "The request is cancelled")
def cancel(acme, use):
    return on_request(acme, acme.agent.ask(), "cancel")


@case("lift", "hold.lifted", "The hold is lifted")
def lift(acme, use):
    acme.cy.deny(asked := acme.agent.ask())
    return on_request(acme, asked, "lift")


@case("reconcile", "approval.failed", "Your finding is recorded")
def reconcile(acme, use):
    acme.cy.approve(asked := acme.agent.ask())
    acme.agent.claim(asked)
    acme.agent.receipt(asked, "unknown")
    return on_request(acme, asked, "reconcile", outcome="failed", note="The ledger has no such refund.")


@case("standing-make", "standing.created", "for 1 hour")
def allow_again(acme, use):
    return on_request(acme, acme.agent.ask(), "standing", seconds=3600)


@case("standing-revoke", "standing.revoked", "Revoked")
def revoke_standing(acme, use):
    allow_again(acme, use).send()
    return Filled(Visitor(acme, "bo"), "/standing/", f"/standing/{StandingApproval.objects.get().pk}/revoke/")


@case("pause-make", "pause.created", "You paused all calls")
def pause(acme, use):
    return Filled(Visitor(acme, "bo"), "/pauses/", "/pauses/new/", reason="Checking.")


@case("pause-lift", "pause.lifted", "is lifted")
def lift_pause(acme, use):
    made = acme.bo.post("/pauses", reason="Checking.")
    return Filled(Visitor(acme, "bo"), "/pauses/", f"/pauses/{made.id}/lift/")


@case("cancel_run", "run.cancelled", "The run is cancelled")
def cancel_run(acme, use):
    page = f"/runs/{acme.agent.open_run().id}/"
    return Filled(Visitor(acme, "bo"), page, f"{page}cancel/")


# Accounts


def with_app(acme):
    bo = Visitor(acme, "bo")
    return bo, *enrol(bo)


@case("account_login", "account.signed_in", "Inbox")
def sign_in(acme, use):
    return Filled(Visitor(acme), LOGIN, login=acme.credentials("bo")[0], password=PASSWORD)


@case("account_login", "account.sign_in_failed", "not correct")
def wrong_password(acme, use):
    return Filled(Visitor(acme), LOGIN, login=acme.credentials("bo")[0], password="a typo")


@case("mfa_authenticate", "recovery_code.used", "Inbox")
def sign_in_with_a_code(acme, use):
    codes, visitor = with_app(acme)[2], Visitor(acme)
    visitor.post(LOGIN, login="bo@example.com", password=PASSWORD)
    return Filled(visitor, CODE, code=codes[0])


@case("account_logout", "account.signed_out", "Sign in")
def sign_out(acme, use):
    return Filled(Visitor(acme, "bo"), "/", "/accounts/logout/")


@case("account_reauthenticate", "recovery_codes.replaced", "Save them now")
def confirm_the_password_for_a_waiting_form(acme, use):
    bo = with_app(acme)[0]
    use("clock").advance(600)
    assert bo.post(GENERATE).url.path == "/accounts/reauthenticate/"
    return Filled(bo, "/accounts/reauthenticate/", password=PASSWORD, next=GENERATE)


@case("mfa_reauthenticate", "recovery_code.used", "Your account")
def confirm_with_a_code(acme, use):
    bo, _, codes = with_app(acme)
    return Filled(bo, "/accounts/2fa/reauthenticate/", code=codes[0], next="/accounts/")


@case("invitation", "invitation.accepted", "Inbox")
def join_with_a_password(acme, use):
    return Filled(Visitor(acme), invite(acme), **NEW_PASSWORD)


@case("invitation", "invitation.accepted", "Inbox")
def join_when_signed_in(acme, use):
    return Filled(Visitor(use("globex"), "gil"), invite(acme, "gil@example.com"))


@case("account_invitations", "invitation.accepted", "Inbox")
def join_without_the_link(acme, use):
    gil = Visitor(use("globex"), "gil")
    invite(acme, "gil@example.com")
    return Filled(gil, "/accounts/invitations/", join=str(Invitation.objects.get().pk))


@case("account_link", "account.signed_in", "Inbox")
def use_the_operators_link(acme, use):
    return Filled(Visitor(acme), operator_links.create(acme.member("bo").user, by=COMMAND_LINE))


@case("account_change_password", "password.set", "Password successfully changed")
def change_password(acme, use):
    return Filled(Visitor(acme, "bo"), "/accounts/password/change/", oldpassword=PASSWORD, **NEW_PASSWORD)


@case("account_reset_password", "mail", "mail")
def ask_for_a_reset(acme, use):
    return Filled(Visitor(acme), RESET, email="bo@example.com")


@case("account_reset_password_from_key", "password.set", "Password successfully changed")
def set_password(acme, use):
    visitor = Visitor(acme)
    visitor.post(RESET, email="bo@example.com")
    return Filled(visitor, use("smtp").link(), **NEW_PASSWORD)


@case("mfa_activate_totp", "totp.enabled", "Save them now")
def turn_on(acme, use):
    bo = Visitor(acme, "bo")
    return Filled(bo, ACTIVATE, code=code(shown(bo.get(ACTIVATE), "key")))


@case("mfa_deactivate_totp", "totp.disabled", "Your account")
def turn_off(acme, use):
    return Filled(with_app(acme)[0], "/accounts/2fa/totp/deactivate/")


@case("mfa_generate_recovery_codes", "recovery_codes.replaced", "Save them now")
def new_recovery_codes(acme, use):
    return Filled(with_app(acme)[0], GENERATE)


@case("sso_confirm", "address.proven", "Your address is now proven")
def continue_single_sign_on(acme, use):
    use("sso")
    new_token(join(acme, invite(acme)))
    visitor = Visitor(acme)
    visitor.http.post(visitor.get("/accounts/sso/").url, data={"sub": "new"})
    return Filled(visitor, "/accounts/sso/confirm/")


@case("account_chats", "chat code", "/link ")
def link_chat(acme, use):
    chat = {"name": "chat", "kind": "telegram", "chat_id": -1, "token_env": "BOT_TOKEN"}
    acme.apply(furnished.ENVIRON, channels=[chat])
    return Filled(Visitor(acme, "bo"), CHAT, link="telegram")


@case("account_chats", "member.changed", "is unlinked")
def unlink_chat(acme, use):
    acme.apply(members=[each | {"telegram_id": place + 1} for place, each in enumerate(MEMBERS)])
    return Filled(Visitor(acme, "bo"), CHAT, unlink="telegram")


@case("account_tokens", "token.created", "Copy your token now")
def create_token(acme, use):
    return Filled(Visitor(acme, "bo"), TOKENS, name="laptop", days=30)


@case("account_revoke_token", "token.revoked", "The token is revoked")
def revoke_token(acme, use):
    new_token(bo := Visitor(acme, "bo"))
    return Filled(bo, TOKENS, f"{TOKENS}{Token.objects.get().pk}/revoke/")


@case("account_passkeys", "passkey.enrolled", "The passkey is added")
def add_passkey(acme, use):
    bo = Visitor(acme, "bo")
    return Filled(bo, PASSKEYS, name="Phone", **Device(acme).create(bo.get(f"{PASSKEYS}options/").json()))


@case("account_vouch_passkey", "passkey.confirmed", "The passkey is confirmed")
def vouch_for_passkey(acme, use):
    bo, new = Signer(acme, "bo"), Device(acme)
    new.add(bo)
    action = f"{PASSKEYS}{new.stored.pk}/confirm/"
    return Filled(bo, PASSKEYS, action, **bo.device.get(bo.get(f"{action}options/").json()))


@case("account_remove_passkey", "passkey.removed", "The passkey is removed")
def remove_passkey(acme, use):
    bo = Signer(acme, "bo")
    return Filled(bo, PASSKEYS, f"{PASSKEYS}{bo.device.stored.pk}/remove/")


@case("mfa_login_webauthn", "account.signed_in", "Inbox")
def sign_in_with_a_passkey(acme, use):
    visitor = Visitor(acme)
    return Filled(visitor, LOGIN, SIGN_IN, **Signer(acme, "bo").device.get(visitor.get(SIGN_IN).json()))


@case("device", None, "Allow this login?")
def enter_device_code(acme, use):
    acme.apply(runners=[CODING | {"teams": []}])
    return Filled(Visitor(acme, "bo"), "/device/", code=LoginDevice(acme).code)


@case("device_consent", "token.created", "Login allowed")
def allow_device(acme, use):
    code_form = enter_device_code(acme, use)
    runner = acme.workspace.runners.get(name="coding")
    return Filled(code_form.visitor, code_form.send().url.path, answer="allow", runner=runner.pk)


# Admin


@case("passkeys", "passkey.revoked", "no longer approves")
def revoke_passkey(acme, use):
    fields = {"member": acme.member("bo").pk, "passkey": Signer(acme, "bo").device.fingerprint}
    return Filled(Visitor(acme, "ana"), "/admin/passkeys/", action="revoke", **fields)


def in_admin(acme, page, to=None, **fields):
    return Filled(Visitor(acme, "ana"), page, to, prefilled=True, **fields)


def act_on(acme, row, action):
    return Filled(Visitor(acme, "ana"), address(type(row)), action=action, _selected_action=str(row.pk))


def register_part(model, new, changed):
    name = model._meta.model_name

    def page(acme, step):
        row = acme.member("vi") if model is Member else model.objects.first()
        return address(model, row.pk, step)

    def add(acme, use):
        return in_admin(acme, address(model, "add"), **new)

    def change(acme, use):
        return in_admin(acme, page(acme, "change"), **changed)

    def delete(acme, use):
        return in_admin(acme, page(acme, "delete"), post="yes")

    case(f"workspaces_{name}_change", f"{name}.changed", "was changed successfully")(change)
    if new:
        case(f"workspaces_{name}_add", f"{name}.created", "was added successfully")(add)
    if model not in (Workspace, Runner):
        case(f"workspaces_{name}_delete", f"{name}.removed", "was deleted successfully")(delete)


register_part(Rule, {"name": "small", "tools": "refund", "level": "allow"}, {"quorum": 2})
register_part(Tool, {"name": "wire"}, {"secrets": "card"})
register_part(Runner, {"name": "third", "tools": "*"}, {"tools": "refund"})
register_part(Example, {"name": "wires", "tool": "wire", "level": "review"}, {"tool": "wire"})
register_part(Channel, {"name": "more-mail", "kind": "email"}, {"tools": "refund"})
register_part(Member, None, {"teams": "ops"})
register_part(Workspace, None, {"review_seconds": 1234})


@case("workspaces_token_add", "token.created", "Copy it now")
def add_token(acme, use):
    return in_admin(acme, address(Token, "add"), holder=f"runner-{Runner.objects.first().pk}")


@case("workspaces_invitation_add", "invitation.created", "Copy it now")
def add_invitation(acme, use):
    return in_admin(acme, address(Invitation, "add"), email="di@example.com", roles="viewer")


@case("workspaces_token_changelist", "token.revoked", "Revoked 1 token")
def revoke_any_token(acme, use):
    acme.agent.open_run()
    return act_on(acme, Token.objects.get(), "revoke")


@case("workspaces_invitation_changelist", "invitation.revoked", "Revoked 1 invitation")
def revoke_invitation(acme, use):
    invite(acme)
    return act_on(acme, Invitation.objects.get(), "revoke")


@case("workspaces_channel_changelist", "channel.tested", "The test goes out")
def send_a_test(acme, use):
    return act_on(acme, Channel.objects.get(), "send_test")


@case("channels_delivery_changelist", "delivery.retried", "1 will be tried again")
def retry_delivery(acme, use):
    times = dict.fromkeys(("created_at", "finished_at"), clock.now())
    deliveries = Channel.objects.get().deliveries
    failed = deliveries.create(workspace=acme.workspace, purpose="test", state="failed", error="550", **times)
    return act_on(acme, failed, "retry")


@case("try", None, "review")
def try_a_call(acme, use):
    return in_admin(acme, "/admin/try/", tool="refund")


def register_replay(model, event, **fields):
    def of_a_new_one(acme, use):
        return in_admin(acme, address(model, "add"), address(model, "add", "replay"), name="new", **fields)

    def of_a_change(acme, use):
        page = address(model, model.objects.first().pk, "change")
        return in_admin(acme, page, f"{page}replay/", **fields)

    start = address(model).removeprefix("/")
    case(f"{start}<path:object_id>/change/replay/", event, "Replay")(of_a_change)
    if model is not Workspace:
        case(f"{start}add/replay/", event, "Replay")(of_a_new_one)


register_replay(Rule, "policy.replayed", tools="refund", when="args.amount < 5", level="review")
register_replay(Tool, "policy.replayed", schema='{"type": "object"}')
register_replay(Runner, None, tools="refund")
register_replay(Workspace, None)
FORMLESS.add("admin/workspaces/workspace/add/replay/")  # no page adds a workspace


@pytest.fixture
def effects(acme, smtp, monkeypatch):
    """Counts what has happened so far: audit events, and the two effects that leave none."""
    codes, new_code = [], chat_links.new_code
    monkeypatch.setattr(once, "DOUBLE_CLICK", timedelta(minutes=1))  # however slow the machine is
    monkeypatch.setattr(chat_links, "new_code", lambda *given: codes.append(given) or new_code(*given))
    return lambda: Counter(acme.event_names()) + Counter({"mail": len(smtp.messages), "chat code": len(codes)})


@pytest.mark.parametrize("name", CASES)
def test_a_form_sent_three_times_has_one_effect_and_three_true_answers(acme, effects, request, name):
    expected = CASES[name]
    form = expected.fill(acme, request.getfixturevalue)
    match = resolve(re.sub(r"^http://[^/]+|\?.*", "", form.action))
    assert expected.route == (match.url_name or match.route)

    before = effects()
    answers = [*form.race(), form.send()]
    happened = effects() - before

    assert set(happened.values()) <= {1}, happened
    assert expected.event in happened if expected.event else not happened, happened
    for answer in answers:
        assert (answer.status_code, answer.request.method, answer.url) == (200, "GET", answers[0].url)
        assert expected.words in text_of(answer)
    secrets = [re.findall(r'<pre [^>]*id="(?:secret|token|codes|command)">([^<]+)', each.text) for each in answers]
    assert secrets == [secrets[0]] * 3


def routes(patterns, start=""):
    for each in patterns:
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, start + str(each.pattern))
        else:
            yield each.name, start + str(each.pattern)


def admin_routes(user):
    """(all routes that Django makes for the models, those of them that write)"""
    request, every, writing = RequestFactory().get("/"), set(), set()
    request.user = user
    for pages in registered():
        model = pages.model
        allowed = {
            "add": pages.has_add_permission(request) and model is not Member,  # it leads to the invitation's form
            "change": pages.has_change_permission(request),
            "delete": pages.has_delete_permission(request),
            "changelist": pages.get_actions(request),
            "history": False,
        }
        names = {f"{model._meta.app_label}_{model._meta.model_name}_{page}": may for page, may in allowed.items()}
        every |= names.keys()
        writing |= {name for name, may in names.items() if may}
    return every, writing


def test_every_route_that_takes_a_form_has_a_case(acme):
    acme.apply(members=[{"email": "ana@example.com", "roles": ["admin", "reviewer", "auditor"]}])
    ana, covered = Visitor(acme, "ana"), {each.route for each in CASES.values()}
    generated, missing = admin_routes(acme.member("ana").user)
    for name, route in routes(get_resolver().url_patterns):
        if route.startswith(("api/", "channels/")) or (name or route) in covered | generated | FORMLESS:
            continue
        if not name and route.endswith(("<path:object_id>/", "(?P<url>.*)$")):  # Django's redirects
            continue
        path = re.sub(r"<\w+:\w+>", lambda part: "1" if "int:" in part[0] else str(uuid4()), route)
        if ana.post(f"/{path}").status_code != 405:
            missing.add(name or route)
    assert sorted(missing - covered) == []
