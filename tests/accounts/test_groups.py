import pytest

from audit.events import COMMAND_LINE
from tests.support.accounts import invite, is_signed_in, join, new_token, through_provider
from tests.support.admin import Admin, address, text_of
from tests.support.api import Api
from tests.support.personal import KEYS, agent_of
from tests.support.portal import Visitor
from workspaces.file import applying, exporting, reading
from workspaces.file.nodes import FileError
from workspaces.models import Member, User

AUDIT = {"/audit/EU": {"roles": ["auditor"]}}
GROUPS = {"platform-eng": {"roles": ["reviewer"], "teams": ["eng"]}, **AUDIT}


@pytest.fixture
def acme_keys():
    return KEYS | {"groups": GROUPS}


def held(tenant, name="new"):
    member = tenant.member(name)
    return (member.roles, member.teams) if member.active else None


def apply_export(tenant, **options):
    document = reading.read(exporting.export(tenant.workspace).encode())
    return applying.apply(document, by=COMMAND_LINE, environ={}, **options).changes


def test_groups_make_a_member_who_survives_apply_and_follows_each_sign_in(acme, globex, sso):
    first, page = through_provider(acme, "new in both")
    assert (page.url.path, held(acme)) == ("/", (["auditor", "reviewer"], ["eng"]))
    assert (acme.apply().changes, apply_export(acme, prune=True), globex.workspace.members.count()) == ([], [], 1)
    agent, own = agent_of(acme, "new"), acme.new
    request = agent.ask()

    through_provider(acme, "new in audit")
    assert held(acme) == (["auditor"], [])
    assert (agent.read(request).http, acme.au.read(request).status) == (401, "cancelled")

    visitor, page = through_provider(acme, "new")
    assert (page.status_code, is_signed_in(visitor), held(acme)) == (403, False, None)
    assert (own.get("/approvals").http, first.get("/").status_code) == (401, 403)
    changes = [each["event"] for each in acme.events() if each["actor"]["name"] == "single sign-on"]
    assert [each for each in changes if "member" in each] == ["member.created", "member.changed", "member.removed"]

    through_provider(acme, "new in eng")
    assert (held(acme), agent.open_run().http) == ((["reviewer"], ["eng"]), 401)


@pytest.mark.once
def test_groups_take_away_only_what_they_gave(acme, sso):
    through_provider(acme, "bo in eng")
    assert (acme.apply().changes, apply_export(acme), held(acme, "bo")) == ([], [], (["reviewer"], ["eng", "finance"]))
    through_provider(acme, "bo")
    assert held(acme, "bo") == (["reviewer"], ["finance"])

    visitor, _ = through_provider(acme, "new in both")
    visitor.post(invite(acme, roles=["auditor"]))
    assert (is_signed_in(through_provider(acme, "new")[0]), acme.apply().changes) == (True, [])
    assert held(acme) == (["auditor"], [])


@pytest.mark.once
def test_a_changed_mapping_applies_at_once(acme, sso):
    through_provider(acme, "bo in eng")
    through_provider(acme, "new in eng")
    agent = agent_of(acme, "new")
    acme.apply(groups={"platform-eng": {"roles": ["viewer"], "teams": ["eng"]}})
    assert (held(acme), agent.open_run().http) == ((["viewer"], ["eng"]), 201)
    acme.apply(groups=AUDIT)
    assert (held(acme), held(acme, "bo"), agent.open_run().http) == (None, (["reviewer"], ["finance"]), 401)


@pytest.mark.once
def test_whoever_held_an_unproven_account_never_gets_its_owners_roles(acme, sso):
    holder = Api(acme.url, new_token(join(acme, invite(acme, roles=["viewer"]))))
    owner, page = through_provider(acme, "new in eng")
    assert held(acme) == (["viewer"], [])
    owner.post(page.url.path)
    assert (held(acme), holder.get("/approvals").http) == ((["reviewer", "viewer"], ["eng"]), 401)


@pytest.mark.once
def test_entra_ids_groups_come_from_the_id_token_and_too_many_are_not_taken_for_none(acme, id_token_claims):
    id_token_claims.update(groups=[7, None, {"platform-eng": 1}, "Platform-Eng"])
    assert through_provider(acme, "new")[1].status_code == 403
    assert not User.objects.filter(email="new@example.com").exists()
    id_token_claims.update(groups=["platform-eng"])
    through_provider(acme, "new")
    id_token_claims.clear()
    id_token_claims.update(_claim_names={"groups": "src1"})
    assert "too many groups" in through_provider(acme, "new")[1].text
    assert (held(acme), is_signed_in(through_provider(acme, "bo")[0])) == ((["reviewer"], ["eng"]), True)


@pytest.mark.once
def test_the_scope_groups_is_asked_only_of_a_provider_that_has_it(acme, sso, monkeypatch):
    def scopes(*offered):
        config = {"authorization_endpoint": f"{acme.url}/", "token_endpoint": "", "scopes_supported": offered}
        monkeypatch.setattr("secondkey.accounts.sso._Client.openid_config", config)
        return set(Visitor(acme).get("/accounts/sso/", follow_redirects=False).next_request.url.params["scope"].split())

    assert (scopes("openid"), scopes("groups", "phone")) == ({"openid", "email"}, {"openid", "email", "groups"})
    acme.apply(groups={})
    assert scopes("groups") == {"openid", "email"}


@pytest.mark.once
def test_admin_shows_what_groups_gave_and_cannot_map_one(acme, sso):
    through_provider(acme, "new in eng")
    ana, member = Admin(acme, "ana"), acme.member("new")
    assert "the group platform-eng" in text_of(ana.get(address(Member)))
    assert "Their groups give them eng" in text_of(ana.get(address(Member, member.pk, "change")))
    assert "adds them again" in text_of(ana.get(address(Member, member.pk, "delete")))
    ana.change(acme.workspace, groups='{"staff": {"roles": ["admin"]}}', review_seconds=77)
    acme.workspace.refresh_from_db()
    assert (acme.workspace.groups, acme.workspace.review_seconds) == (GROUPS, 77)


@pytest.mark.once
def test_a_faulty_mapping_is_refused_with_its_cause(acme):
    faults = [
        (["eng"], "key: value"),
        ({"eng": {"role": ["admin"]}}, "roles"),
        ({"eng": {"roles": ["root"]}}, "'root' is not known"),
        ({"eng": {"teams": ["a/b"]}}, "is not a name"),
        ({" ": {}}, "is not a group"),
    ]
    for groups, cause in faults:
        with pytest.raises(FileError, match=cause):
            acme.apply(groups=groups)
