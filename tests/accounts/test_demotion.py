"""An open invitation must not give back what a member has lost."""

from importlib import import_module

import pytest
from django.apps import apps

from tests.support.accounts import invite
from tests.support.admin import Admin
from tests.support.portal import Visitor
from tests.support.workspace import MEMBERS
from workspaces.models import Invitation

BO = MEMBERS[1]
OTHERS = [each for each in MEMBERS if each != BO]
LOSSES = {
    "apply removes them": lambda acme: acme.apply(members=OTHERS),
    "apply takes a role": lambda acme: acme.apply(members=[*OTHERS, BO | {"roles": ["viewer"]}]),
    "apply takes a team": lambda acme: acme.apply(members=[*OTHERS, BO | {"teams": []}]),
    "an admin removes them": lambda acme: Admin(acme, "ad").remove(acme.member("bo")),
    "an admin takes a role": lambda acme: Admin(acme, "ad").change(acme.member("bo"), roles=["viewer"]),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_members_open_invitation_dies_when(acme, loss):
    link, unrelated = invite(acme, BO["email"], teams=["finance"]), invite(acme)
    bo = Visitor(acme, "bo")
    LOSSES[loss](acme)
    left = acme.workspace.members.values_list("active", "roles", "teams").filter(user__email=BO["email"])
    before = left.get()

    answer = bo.post(link)
    assert (answer.status_code, "was withdrawn" in answer.text, left.get()) == (404, True, before)
    assert acme.event_names().count("invitation.revoked") == 1
    assert Visitor(acme).get(unrelated).status_code == 200


def test_an_invitation_survives_a_promotion_and_one_made_after_a_removal_works(acme):
    link, bo = invite(acme, BO["email"]), Visitor(acme, "bo")
    acme.apply(members=[*OTHERS, BO | {"roles": ["reviewer", "auditor"]}])
    assert bo.get(link).status_code == 200
    acme.apply(members=OTHERS)
    link = invite(acme, BO["email"])
    acme.apply()
    bo.post(link)
    assert acme.member("bo").active


def test_a_demoted_admins_links_stay_dead_when_they_are_an_admin_again(acme):
    link = invite(acme, by="ana")
    acme.apply(members=[MEMBERS[0] | {"roles": ["reviewer"]}, *MEMBERS[1:]])
    acme.apply(members=MEMBERS)
    assert Visitor(acme).get(link).status_code == 404


def test_an_upgrade_ends_the_links_of_those_who_were_demoted_since_their_link_was_made(acme):
    demoted = [each | {"teams": []} if each["email"] == "cy@example.com" else each for each in MEMBERS]
    acme.apply(members=demoted)
    links = [invite(acme, f"{name}@example.com") for name in ("bo", "cy")]
    acme.apply(members=[each for each in demoted if each != BO])
    Invitation.objects.update(revoked_at=None)

    [migration] = import_module("workspaces.migrations.0008_member_grants").Migration.operations[-1:]
    migration.code(apps, None)
    assert [Visitor(acme).get(link).status_code for link in links] == [404, 200]
