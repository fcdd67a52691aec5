from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import runtime
from tests.support.installation import Installation


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor()
    yield pool
    pool.shutdown(wait=False)  # a failed test's waiter ends when its server does


@pytest.fixture
def installation(tmp_path, tmp_path_factory):
    """Runs from the packages that the Dockerfile installs."""
    made = Installation(tmp_path, bin=runtime.programs(tmp_path_factory))
    yield made
    made.close()
