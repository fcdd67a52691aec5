"""Generated requests, valid and not, against the OpenAPI description."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.internal.conjecture import providers
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.gate import approved, running

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
QUICK = settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
FRAMING = ("content-length", "transfer-encoding")
FOR_PEOPLE = ("/decision", "/edit", "/reconcile")


@pytest.fixture(autouse=True)
def same_cases_in_any_order(monkeypatch):
    """Even when seeded, Hypothesis draws on the literals of whichever modules the earlier tests have imported."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    monkeypatch.setattr(providers, "CONSTANTS_CACHE", {})


@pytest.mark.once
def test_generated_requests_get_no_5xx_and_only_answers_that_the_description_allows(acme):
    schema = schemathesis.openapi.from_url(f"{acme.url}/api/v1/openapi.json")
    statuses = set()

    def existing(path):
        """An id in the state where the route has work to do, as a made-up one only ever finds a 404."""
        if "/runs/" in path:
            return acme.agent.open_run().id
        if "/resumes/" in path:
            approved(acme, acme.agent.open_run(resumable=True))
            return acme.agent.get("/resumes").results[0]["id"]
        if path.endswith("/reconcile"):
            return acme.agent.receipt(running(acme), "unknown").id
        make = {"claim": approved, "receipt": running}.get(path.rpartition("/")[2])
        return (make(acme) if make else acme.agent.ask()).id

    def exercise(operation, mode):
        path = operation.path
        api = acme.au if "/audit/" in path else acme.bo if path.endswith(FOR_PEOPLE) else acme.agent
        target = existing(path) if "{id}" in path else None

        @QUICK
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            if target:
                case.path_parameters = {"id": target}
            if case.query:
                case.query.pop("wait", None)  # it would only make the test wait
            if case.headers:  # a made-up length breaks HTTP itself, and never reaches the API
                for name in [name for name in case.headers if name.lower() in FRAMING]:
                    del case.headers[name]
            response = case.call(base_url=acme.url, headers={"Authorization": f"Bearer {api.token}"})
            case.validate_response(response, checks=CHECKS)
            statuses.add(response.status_code)

        send()

    for operation in (each.ok() for each in schema.get_all_operations()):
        exercise(operation, GenerationMode.POSITIVE)
        if operation.body or len(operation.query):
            exercise(operation, GenerationMode.NEGATIVE)
    assert statuses >= {200, 201, 400, 409}
