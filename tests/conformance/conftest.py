"""MCP's conformance suite against the gateway. Only `make test-conformance` collects these tests."""

import os

from tests.client.gateway.conftest import rig  # noqa: F401

collect_ignore_glob = [] if "TEST_CONFORMANCE" in os.environ else ["test_*.py"]
