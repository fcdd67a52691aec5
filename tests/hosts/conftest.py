"""Real coding agents against a scripted model. Only `make test-hosts` collects these tests."""

import os
import socket

import pytest

collect_ignore_glob = [] if "TEST_HOSTS" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests run other makers' programs, and only without a network. Use `make test-hosts`.", 1)
