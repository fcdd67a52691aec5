"""A run that is shared with forked processes."""

import json
import sys
from pathlib import Path

import pytest

from tests.client.programs import ended

pytestmark = pytest.mark.once


@pytest.fixture
def workers(programs):
    def workers(*arguments):
        status, output, _ = ended(
            programs.start(sys.executable, Path(__file__).with_name("forking_script.py"), *arguments)
        )
        assert status == 0
        return json.loads(output)

    return workers


@pytest.mark.parametrize("kind", ["Client", "AsyncClient"])
def test_each_forked_worker_gets_its_own_result(workers, desk, kind):
    assert workers(kind, "different") == [True] * 4
    assert [each["status"] for each in desk.requests()] == ["succeeded"] * 6


def test_forked_workers_that_make_the_same_call_are_refused_after_the_first(workers, desk):
    first, *others = sorted(workers("Client", "same"), key=lambda each: each is not True)
    assert (first, len(desk.requests())) == (True, 3)
    assert ["Give each call its own call_id" in each for each in others] == [True] * 3


def test_forked_workers_may_make_the_same_call_of_an_idempotent_tool_under_their_own_ids(workers, acme):
    acme.apply(tools=[{"name": "lookup", "idempotent": True}])
    assert workers("Client", "named") == [True] * 4
