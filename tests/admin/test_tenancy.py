"""The tenancy rule, for whatever models the site has: a new one is covered by registering it."""

import pytest
from django.contrib.admin.models import LogEntry

from audit.events import COMMAND_LINE
from audit.models import Event
from secondkey.admin import tenancy
from secondkey.admin.parts import PartAdmin
from tests.support import store
from tests.support.admin import Admin, Form, address, errors_of, registered, text_of
from tests.support.furnished import furnish
from tests.support.workspace import MEMBERS
from workspaces import changes
from workspaces.models import Rule, Token, User

PAGES = registered()
GIL = {"email": "gil@example.com", "roles": ["admin"]}


def rows_of(page, tenant):
    return page.model.objects.filter(**{page.workspace_path: tenant.workspace.id}).order_by("pk")


def everything_of(tenant):
    return [list(rows_of(page, tenant).values()) for page in PAGES]


def assert_silent(response):
    assert response.status_code < 500, response.url
    for sign in ("globex", "gil@"):
        assert sign not in response.text, response.url


@pytest.fixture(scope="module")
def saved_neighbours():
    return []


@pytest.fixture
def neighbours(request, server_url, saved_neighbours):
    """acme and globex, each with one of everything. The first test furnishes them, and the others get a copy."""
    if not saved_neighbours:
        acme, globex = map(request.getfixturevalue, ("acme", "globex"))
        # Every role there but admin, and Django's own highest rank, must count for nothing.
        globex.apply(members=[GIL, {"email": "ana@example.com", "roles": ["viewer", "reviewer", "auditor"]}])
        User.objects.filter(email="ana@example.com").update(is_superuser=True)
        furnish(acme, "acme")
        furnish(globex, "globex")
        saved_neighbours.extend(map(store.snapshot_with, (acme, globex)))
    return [restore() for restore in saved_neighbours]


@pytest.mark.once
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.opts.model_name)
def test_an_admin_sees_and_changes_nothing_of_another_workspace(page, neighbours):
    acme, globex = neighbours
    ana, model = Admin(acme, "ana"), page.model
    assert isinstance(page, tenancy.TenantAdmin)
    own, foreign = rows_of(page, acme).last(), rows_of(page, globex).first()
    assert own, "tests.support.furnished must make one of each registered model"
    before = everything_of(globex)

    listing = ana.get(address(model))
    assert address(model, own.pk, "change") in listing.text
    assert address(model, foreign.pk, "change") not in listing.text
    own_page = ana.get(address(model, own.pk, "change"))
    assert own_page.status_code == 200
    for response in (listing, own_page, ana.get(address(model, "add")), ana.get(address(model, own.pk, "history"))):
        assert_silent(response)
    for query in ("q=globex", "workspace=globex", f"workspace__id__exact={globex.workspace.id}", "all=", "_facets=1"):
        found = ana.get(f"{address(model)}?{query}")
        assert found.status_code < 500
        assert address(model, foreign.pk, "change") not in found.text
        assert "globex-" not in found.text

    values = Form(own_page).values
    for view in ("change", "delete", "history", "export", "change/replay"):
        path = address(model, foreign.pk, view)
        assert_silent(ana.get(path))
        assert_silent(ana.post(path, **values, post="yes"))
    there = {"workspace": globex.workspace.id, "name": "intruder", "email": "new@example.com", "roles": "admin"}
    for holder in (f"runner-{globex.workspace.runners.first().pk}", f"member-{globex.member('ana').pk}"):
        assert_silent(ana.post(address(model, "add"), **values | there, holder=holder))
    assert_silent(ana.post(address(model, "add", "replay"), **values | there))
    for more in ({}, {"_saveasnew": "1"}):
        assert_silent(ana.post(address(model, own.pk, "change"), **values | there | more))
    for action in ("delete_selected", *(page.actions or ())):
        for across in (0, 1):
            chosen = {"action": action, "_selected_action": foreign.pk, "select_across": across, "post": "yes"}
            assert_silent(ana.post(address(model), **chosen, index=0))

    assert everything_of(globex) == before
    assert not LogEntry.objects.exists()


@pytest.mark.once
def test_the_sites_own_pages_say_nothing_of_another_workspace(acme, globex, ana):
    furnish(globex, "globex")
    assert_silent(ana.get("/admin/"))
    tried = ana.submit("/admin/try/", workspace=globex.workspace.id, tool="refund")
    assert list(errors_of(tried)) == ["workspace"]
    assert_silent(tried)
    for path in ("autocomplete/?app_label=workspaces&model_name=token&field_name=runner", "r/1/1/", "workspaces/user/"):
        assert ana.get(f"/admin/{path}").status_code == 404


def test_an_admin_of_two_workspaces_sees_both_and_can_narrow_to_one(acme, globex):
    globex.apply(members=[GIL, MEMBERS[0]], rules=[{"name": "theirs", "level": "deny"}])
    acme.apply(rules=[{"name": "home-rule", "level": "deny"}])
    ana = Admin(acme, "ana")
    assert all(ana.get(address(page.model)).status_code == 200 for page in PAGES)
    both, one = (text_of(ana.get(address(Rule) + query)) for query in ("", "?workspace=globex"))
    assert ("home-rule" in both, "theirs" in both, "home-rule" in one, "theirs" in one) == (True, True, False, True)
    assert list(errors_of(ana.add(Rule, name="where", tools="*", level="deny"))) == ["workspace"]
    ana.add(Rule, workspace=globex.workspace.id, name="home-rule", tools="*", level="deny")
    assert globex.workspace.rules.count() == 2


@pytest.mark.once
def test_only_an_active_admin_membership_opens_the_door(acme, ana):
    User.objects.filter(email="bo@example.com").update(is_superuser=True)
    stranger, superuser = Admin(acme), Admin(acme, "bo")
    acme.apply(members=[*MEMBERS[1:], {"email": "ana@example.com", "roles": ["reviewer"]}])
    for path in ("/admin/", "/admin/try/", *(address(page.model) for page in PAGES)):
        assert stranger.get(path, follow_redirects=False).headers["Location"] == f"/accounts/login/?next={path}"
        assert (superuser.get(path).status_code, ana.get(path).status_code) == (403, 403)
    email, password = acme.credentials("ad")
    assert stranger.post("/admin/login/", username=email, password=password).url.path == "/accounts/login/"
    removed = Admin(acme, "ad")
    changes.remove(acme.member("ad"), by=COMMAND_LINE)
    assert removed.get("/admin/").status_code == 403


@pytest.mark.parametrize("write", ["add", "change", "remove", "token"])
def test_an_admin_demoted_while_their_request_waits_for_the_lock_changes_nothing(write, acme, ana, monkeypatch):
    acme.apply(rules=[{"name": "kept", "level": "deny"}])
    rule, as_admin = Rule.objects.get(), changes.as_admin

    def demoted_first(user, workspace_id):
        acme.apply(members=[*MEMBERS[1:], {"email": "ana@example.com", "roles": ["viewer"]}])
        return as_admin(user, workspace_id)

    monkeypatch.setattr(changes, "as_admin", demoted_first)
    response = {
        "add": lambda: ana.add(Rule, name="new", tools="*", level="allow"),
        "change": lambda: ana.change(rule, level="allow"),
        "remove": lambda: ana.remove(rule),
        "token": lambda: ana.add(Token, holder=f"runner-{acme.workspace.runners.first().pk}"),
    }[write]()
    assert response.status_code == 403
    assert list(Rule.objects.values_list("name", "level")) == [("kept", "deny")]
    assert not Token.objects.exists()


@pytest.mark.once
def test_records_and_issued_secrets_cannot_be_edited_or_deleted(acme, ana):
    furnish(acme, "acme")
    before = everything_of(acme)
    for page in (page for page in PAGES if not isinstance(page, PartAdmin)):
        row = rows_of(page, acme).last()
        assert ana.post(address(page.model, row.pk, "change"), name="edited").status_code == 403
        assert ana.remove(row).status_code == 403
        assert ana.post(address(page.model, row.pk, "change"), _saveasnew="1").status_code in (200, 403)
    assert everything_of(acme) == before


def test_no_page_shows_a_calls_content_or_filters_on_a_hidden_column(acme, ana):
    planted = "ghp_" + "a1B2" * 9
    acme.apply(default="allow")
    run = acme.agent.open_run(title=f"Deploy with {planted}")
    acme.agent.execute(acme.agent.submit(run, "refund", {"note": planted}, prompt=planted), dict)
    for page in PAGES:
        for path in (address(page.model), *(address(page.model, row.pk, "change") for row in rows_of(page, acme))):
            response = ana.get(path)
            assert response.status_code == 200
            assert planted not in response.text
            assert Token.objects.get().hash not in response.text
    assert ana.get(address(Token) + "?hash__startswith=a").status_code == 400
    assert ana.get("/admin/runs/run/?title__contains=ghp_a").status_code == 400


def test_a_garbled_address_is_never_a_server_error(acme, ana):
    for tail in ("?q=%00", "?level__exact=%00", "?p=99", "?o=x", "?status=x", "%00/change/", "9" * 30 + "/change/"):
        for model in (Rule, Event, Token):
            assert ana.get(address(model) + tail).status_code < 500, (model, tail)
    for page in PAGES:  # each has a search and filters of its own, which the database must be able to run
        assert ana.get(address(page.model) + "?q=acme&_facets=1").status_code == 200, page.model
    assert ana.post(address(Token), action="revoke", _selected_action="nonsense").status_code == 400
