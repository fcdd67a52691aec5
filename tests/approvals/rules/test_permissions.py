"""The portal offers what the API allows, and nothing else."""

import pytest

from tests.support.gate import rule, running
from tests.support.portal import Html, Visitor

pytestmark = pytest.mark.once

EDITABLE = rule(team="finance", editable=True)


def controls(acme, who, request):
    return set(Html(Visitor(acme, who).get(request.url)).values("id"))


@pytest.mark.parametrize(("who", "allowed"), [("bo", True), ("ad", True), ("lee", False), ("vi", False)])
def test_cancelling_is_for_those_who_may_deny_and_for_admins(acme, who, allowed):
    roles = {"bo": "reviewer", "lee": "reviewer", "ad": "admin", "vi": "viewer"}
    members = [
        {"email": f"{name}@example.com", "roles": [role], "teams": ["finance"] * (name in ("bo", "vi"))}
        for name, role in roles.items()
    ]
    acme.apply(members=members, rules=[EDITABLE])
    by_api, by_portal = (acme.agent.ask("refund", {"amount": amount}) for amount in (1, 2))
    started = running(acme)

    assert ("cancel" in controls(acme, who, by_portal)) == allowed
    answers = [getattr(acme, who).act(each, "cancel").http for each in (by_api, started)]
    answers.append(Visitor(acme, who).post(f"{by_portal.url}cancel/").status_code)
    assert answers == [200 if allowed else 403] * 3
    statuses = [acme.agent.read(each).status for each in (by_api, by_portal, started)]
    assert statuses == (["cancelled", "cancelled", "unknown"] if allowed else ["pending", "pending", "running"])


@pytest.mark.parametrize(
    ("asked_under", "now", "allowed"),
    [
        ([], [rule(editable=True)], True),
        (
            [rule("old"), rule("new", editable=True, tools=["other"])],
            [rule("old", tools=["other"]), rule("new", editable=True)],
            True,
        ),
        ([rule("old", editable=True)], [rule("renamed")], False),
    ],
)
def test_the_portal_offers_edit_exactly_where_the_api_allows_it(acme, asked_under, now, allowed):
    acme.apply(rules=asked_under)
    request = acme.agent.ask()
    acme.apply(rules=now)
    assert ("edit" in controls(acme, "bo", request)) == allowed
    assert acme.bo.edit(request, {"amount": 1}).code == ("approval_pending" if allowed else "not_editable")
