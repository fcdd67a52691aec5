"""What one caller can make a web process hold or compute."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core import limits, strict_json
from core.errors import InvalidRequest
from tests.support.gate import rule
from tests.support.portal import Visitor
from tests.support.ports import eventually
from workspaces.policy import sandbox

pytestmark = pytest.mark.once

CHUNK = b"%x\r\n%s\r\n" % (limits.MIB, b" " * limits.MIB)


def first_line(port, path, headers, body=b""):
    """The answer to a body that never ends."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as link:
        link.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode() + body)
        return link.makefile("rb").readline()


def test_a_strangers_large_body_is_refused_before_it_has_arrived(acme, settings):
    claims = ("Accept: */*", "Authorization: Bearer made-up", "Cookie: secondkey_session=madeupmadeupmadeup")
    for path in ("/api/v1/runs", "/accounts/login/"):
        for claim in claims:
            assert b" 401 " in first_line(settings.TEST_SERVER_PORT, path, f"{claim}\r\nContent-Length: 16000000")
        assert b" 401 " in first_line(settings.TEST_SERVER_PORT, path, "Transfer-Encoding: chunked", CHUNK)
    assert acme.agent.request("POST", "/runs", content=b'{"key": "k"}' + b" " * limits.MIB).http == 201
    assert Visitor(acme, "bo").post("/accounts/logout/", filler="x" * limits.MIB).status_code == 200


def test_a_chunked_body_is_refused_once_it_passes_the_limit_though_it_has_not_ended(acme, settings):
    headers = f"Authorization: Bearer {acme.agent.token}\r\nTransfer-Encoding: chunked"
    body = CHUNK * (limits.BODY_BYTES // limits.MIB + 1)
    assert b" 413 " in first_line(settings.TEST_SERVER_PORT, "/api/v1/runs", headers, body)


def test_a_long_and_deep_body_is_refused_without_being_parsed(monkeypatch):
    monkeypatch.setattr(strict_json, "_DECODER", None)
    with pytest.raises(InvalidRequest, match="nested deeper"):
        strict_json.loads(b"[" + b"{}," * 50_000 + b"[" * 64 + b"]" * 65)


TRICKY = st.text('[]{}"\\é', max_size=6)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.recursive(TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=8))
def test_the_scan_for_depth_is_not_misled_by_strings(value):
    def depth(item):
        inside = item.values() if isinstance(item, dict) else item
        return 0 if isinstance(item, str) else 1 + max(map(depth, inside), default=0)

    text = json.dumps(value) + " " * 70_000
    assert strict_json.loads(text, depth=depth(value)) == value
    assert not depth(value) or strict_json._deeper(text.encode(), depth(value) - 1)


def test_a_token_at_its_cap_of_waiters_is_told_to_repeat_and_others_still_wait(acme, application, settings):
    def parked(count):
        eventually(lambda: sum(each.park_seconds > 0 for each in application.hub.waiters()) == count)

    settings.WAITERS_PER_TOKEN = 2
    request, agent, viewer = acme.agent.ask(), acme.agent, acme.vi
    with ThreadPoolExecutor() as threads:
        waits = [threads.submit(api.read, request, wait=60) for api in (agent, agent, viewer)]
        parked(3)
        over = eventually(lambda: (reply := agent.read(request, wait=1)).http != 200 and reply)
        assert (over.problem, "WAITERS_PER_TOKEN" in over.detail) == ((503, "unavailable"), True)
        assert agent.read(request).status == "pending"
        acme.bo.deny(request)
        assert [each.result().status for each in waits] == ["denied"] * 3
    assert agent.read(agent.ask(), wait=1).status == "pending"


def test_a_costly_condition_or_schema_is_cut_off_and_counts_against_the_call(acme):
    branch = {"properties": {"a": {"$ref": "#"}}, "required": ["never"]}
    acme.apply(
        rules=[
            rule("scan", "allow", ["scan"], when="args.items.all(each, !args.text.matches('(a|b)*c'))"),
            rule("rest", "allow", ["look", "nest"]),
        ],
        tools=[
            {"name": "look", "schema": {"properties": {"text": {"pattern": "(?=.*x)a"}}}},
            {"name": "nest", "schema": {"anyOf": [branch, {**branch, "minProperties": 1}]}},
        ],
    )
    scan = acme.agent.ask("scan", {"items": [1] * 9000, "text": "a" * 900_000})
    assert scan.status == "pending"
    assert acme.workspace.requests.get(pk=scan.id).rules[0]["error"] == "it takes too much time or memory"
    for tool, arguments in (("look", {"text": "a" * 900_000}), ("nest", json.loads('{"a":' * 50 + "{}" + "}" * 50))):
        refused = acme.agent.ask(tool, arguments)
        assert (refused.code, "too much time or memory" in refused.message) == ("invalid_arguments", True)
    assert acme.agent.ask("scan", {"items": [1], "text": "ab"}).status == "approved"
    assert acme.agent.ask("look", {"text": "ax"}).status == "approved"
    sandbox._idle[-1].kill()
    sandbox._idle[-1].wait()
    assert acme.agent.ask("look", {"text": "ax"}).status == "approved"
    assert "does not match" in acme.agent.ask("look", {"text": "a"}).message
