"""The server's short way to the API must answer as Django's own handler does, which `manage.py runserver` uses."""

import httpx2
import pytest
from django.conf import settings
from django.test import Client

pytestmark = pytest.mark.once
COMPARED = ("Content-Type", "Cache-Control", "X-Content-Type-Options", "Allow", "WWW-Authenticate")


def test_both_ways_give_the_same_status_headers_and_body(acme):
    request, token = acme.agent.ask(), acme.agent.token
    cases = [
        ("GET", f"approvals/{request.id}", token, 200),
        ("HEAD", f"approvals/{request.id}", token, 200),
        ("GET", f"approvals/{request.id}?wait=nan", token, 400),
        ("GET", f"approvals/{request.id}", "", 401),
        ("POST", f"approvals/{request.id}/decision", token, 403),
        ("GET", f"approvals/{request.id.upper()}", token, 404),
        ("GET", f"approvals/{request.id}/", token, 404),
        ("GET", f"approvals/{request.id}{request.id}", token, 404),
        ("GET", "approvals/<uuid:id>", token, 404),
        ("GET", f"approvals/{request.id}/claim", token, 405),
        ("OPTIONS", "runs", token, 405),
        ("DISPATCH", "runs", token, 405),
    ]
    with httpx2.Client(base_url=settings.PUBLIC_URL, trust_env=False, timeout=30) as server:
        for method, path, bearer, status in cases:
            headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
            replies = [Client().generic(method, f"/api/v1/{path}", headers=headers)]
            if method != "DISPATCH":  # the HTTP parser refuses it
                replies.append(server.request(method, f"/api/v1/{path}", headers=headers))
            seen = {(each.status_code, each.content, *map(each.headers.get, COMPARED)) for each in replies}
            assert [each[0] for each in seen] == [status], (method, path, seen)
            assert replies[-1].headers["Cache-Control"] == "no-store"
    assert replies[0].headers["Allow"] == "POST"
