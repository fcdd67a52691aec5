"""Rules that remember, and calls for them."""

import uuid

from tests.support.gate import rule

DAY = 86_400


def cap(name="daily", level="review", **changes):
    """At most 500 a day for each customer. Keys of `over` and keys of the rule can both be changed."""
    over = {"sum": "args.amount", "per": ["args.customer"], "seconds": DAY, "max": 500}
    over |= {key: changes.pop(key) for key in [*over] if key in changes}
    return rule(name, level, over={key: value for key, value in over.items() if value is not None}, **changes)


def call(api, tool, run=None, *, claim=False, **arguments):
    """Each call differs from all others, so that the built-in rules on repeats stay out of it."""
    options = {"claim_id": "claim"} if claim else {}
    return api.submit(run or api.open_run(), tool, {"order": uuid.uuid4().hex[:8], **arguments}, **options)


def refund(tenant, amount, customer="dana", run=None, *, claim=False):
    return call(tenant.agent, "refund", run, claim=claim, amount=amount, customer=customer)


def finished(api, tool, run=None, outcome="succeeded", **arguments):
    request = api.receipt(call(api, tool, run, claim=True, **arguments), outcome)
    assert request.status == outcome
    return request


def used(tenant, customer="dana"):
    """The total, as a reviewer is told it for a call that is far over the cap, and is then withdrawn."""
    probe = refund(tenant, 10**9, customer)
    [reason] = tenant.bo.read(probe).remembered
    tenant.agent.act(probe, "cancel")
    return reason["used"]
