from contextlib import nullcontext

import pytest

from tests.support.pooling import through_pgbouncer


@pytest.fixture(scope="module", params=["direct", "pooled"])
def either_route(request, postgres, django_db_setup):
    """Runs a test on direct connections, and again through PgBouncer."""
    with through_pgbouncer(postgres) if request.param == "pooled" else nullcontext():
        yield
