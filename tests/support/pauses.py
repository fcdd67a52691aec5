from contextlib import contextmanager

REASON = "The ledger is wrong"


@contextmanager
def paused(tenant, **scope):
    made = tenant.bo.post("/pauses", reason=REASON, **scope)
    assert made.http == 201, made
    try:
        yield made
    finally:
        assert tenant.bo.post(f"/pauses/{made.id}/lift").http == 200
