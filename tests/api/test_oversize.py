"""A field that is over its limit is refused before the work that grows with it."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from approvals import previews
from core import json_size, limits, strict_json
from secondkey.api import fields
from tests.support.gate import rule
from tests.support.portal import Visitor

pytestmark = pytest.mark.once

ROWS = b"[" + b'{"id": 1, "tags": []}, ' * 400_000


@pytest.fixture
def longest(monkeypatch):
    """The length of the longest text that has been parsed strictly, or masked by itself."""
    lengths = [0]
    for module, name in ((strict_json, "loads"), (previews, "mask_text")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda text, f=real, **named: lengths.append(len(text)) or f(text, **named))
    return lambda: max(lengths)


def test_a_field_of_too_many_rows_is_refused_unparsed(acme, longest):
    acme.apply(rules=[rule("all", "review", editable=True)])
    run = acme.agent.open_run()
    request = acme.agent.submit(run)
    submit, act = f"/runs/{run.id}/approvals", f"/approvals/{request.id}"
    for sender, path, name, end, status in [
        (acme.agent, f"{act}/receipt", "result", b"0]", 413),
        (acme.agent, f"{act}/receipt", "result", b'NaN, "\\ud83d"]', 413),
        (acme.agent, f"{act}/receipt", "reslut", b"0]", 400),
        (acme.agent, f"{act}/claim", "preconditions", b"0]", 413),
        (acme.agent, submit, "arguments", b"0]", 413),
        (acme.agent, submit, "scope", b"0]", 413),
        (acme.bo, f"{act}/edit", "arguments", b"0]", 413),
        (acme.bo, f"{act}/decision", "reason", b"0]", 413),
    ]:
        refused = sender.request("POST", path, content=b'\xef\xbb\xbf{"%s": %s}' % (name.encode(), ROWS + end))
        assert (refused.http, refused.detail.partition(":")[0]) == (status, name)
    typed = '{"a": [' + "[]," * 400_000 + "0]}"
    page = Visitor(acme, "bo").post(
        f"/requests/{request.id}/edit/", step="save", digest=request.digest, arguments=typed
    )
    assert "larger than the limit" in page.text
    assert acme.agent.post("/runs", **{"k" * 2_000_000: 1}).field == "(a key of 2000000 characters)"
    assert longest() < 1000


def test_layout_and_long_spellings_do_not_count_towards_a_limit(acme):
    entry = b'\n        "\\u004a\\/", 1.00000000E+0,'
    body = b'{"tool": "t", "arguments": {"a": [%s 0]}}' % (entry * 40_000)
    assert len(body) > limits.ARGUMENTS_BYTES
    assert acme.agent.request("POST", f"/runs/{acme.agent.open_run().id}/approvals", content=body).http == 201


def test_a_list_that_is_too_long_is_refused_before_its_entries_are_checked(acme, monkeypatch):
    run = acme.agent.open_run()
    monkeypatch.setattr(fields.Side, "to_internal_value", None)
    refused = acme.agent.submit(run, changes=[{"path": "a", "after": "b"}] * 1001)
    assert (refused.http, refused.field, "1000" in refused.detail) == (400, "changes", True)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(VALUES)
@example([1e-05] * 9)
@example([1e-07, 1e16, -0.0, "\\u/"])
def test_the_shortcuts_agree_with_writing_the_value_out(value):
    size = len(strict_json.dumps(value))
    assert json_size.at_least(json.dumps(value, indent=2).encode()) <= size
    assert (json_size.exceeds(value, size), json_size.exceeds(value, size - 1)) == (False, True)
    assert strict_json.canonical(value) == strict_json.dumps(strict_json._normal(value))
