"""An error that quotes a call's keys masks them as a preview would."""

import json
import logging
import re

import pytest

from tests.support.admin import Admin, errors_of, text_of
from tests.support.gate import rule
from tests.support.portal import Visitor

pytestmark = pytest.mark.once

SECRET = "Zq8" * 12
KEYS = ["ghp_" + SECRET, f"Authorization: Bearer {SECRET}", "x " * 230 + "ghp_" + SECRET]
SCHEMAS = {
    "closed": {"properties": {"amount": {}}, "additionalProperties": False},
    "unevaluated": {"properties": {"amount": {}}, "unevaluatedProperties": False},
    "names": {"propertyNames": {"maxLength": 8}},
    "typed": {"properties": {"amount": {}}, "additionalProperties": {"type": "string"}},
}


def test_a_token_used_as_a_key_is_masked_wherever_a_schema_refuses_it(acme, caplog):
    caplog.set_level(logging.DEBUG)
    acme.apply(
        tools=[{"name": name, "schema": each} for name, each in SCHEMAS.items()],
        rules=[rule(tools=["*"], editable=True)],
    )
    ana, bo = Admin(acme, "ana"), Visitor(acme, "bo")
    for tool in SCHEMAS:
        waiting = acme.agent.ask(tool, {"amount": 1})
        for key in KEYS:
            edit, submitted = acme.bo.edit(waiting, {key: 1}), acme.agent.ask(tool, {key: 1})
            tried = ana.submit("/admin/try/", tool=tool, arguments=json.dumps({key: 1}))
            assert (edit.problem, submitted.code) == ((400, "invalid_request"), "invalid_arguments")
            checked = bo.post(
                f"{waiting.url}edit/", digest=waiting.digest, arguments=json.dumps({key: 1}), step="compare"
            )
            # The pages also repeat what was typed, in the form.
            pages = text_of(tried).partition("deny from")[2], re.search("do not fit.*", checked.text)[0]
            for said in (edit.response.text, submitted.message, *pages):
                assert "⟦" in said or "(a key of 500 characters)" in said, (tool, key, said)
                assert SECRET[:6] not in said, (tool, key)
    assert SECRET[:6] not in caplog.text + str(acme.events())
    assert "'amonut' was unexpected" in acme.agent.ask("closed", {"amonut": 1}).message
    assert "password: the value is not of type" in acme.agent.ask("typed", {"password": 1}).message


def test_a_token_used_as_a_key_is_masked_in_an_error_about_the_json_itself(acme):
    run, ana = acme.agent.open_run(), Admin(acme, "ana")
    for key in map(json.dumps, [*KEYS, "x " * 85 + "ghp_" + SECRET]):
        twice = f"{{{key}: 1, {key}: 2}}"
        for field in (f'"arguments": {twice}', f'"arguments": {{{key}: [NaN]}}', f'"scope": {{{key}: 1}}', f"{key}: 1"):
            arguments = "" if "arguments" in field else '"arguments": {}, '
            body = f'{{"tool": "refund", {arguments}{field}}}'
            reply = acme.agent.request("POST", f"/runs/{run.id}/approvals", content=body)
            assert reply.problem == (400, "invalid_request")
            assert SECRET[:6] not in reply.response.text, field
        assert SECRET[:6] not in errors_of(ana.submit("/admin/try/", tool="x", arguments=twice))["arguments"]
