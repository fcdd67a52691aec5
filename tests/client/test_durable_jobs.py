"""The Celery and DBOS examples, each on a worker that takes one job at a time."""

import sys

import pytest
import yaml
from celery import Celery

from tests.client.programs import EXAMPLES
from tests.support.installation import Installation
from tests.support.ports import eventually
from tests.support.workspace import Tenant

pytestmark = pytest.mark.once


@pytest.fixture
def support(server_url, programs):
    keys = yaml.safe_load((EXAMPLES / "workspaces/support-agent.yaml").read_text())
    tenant = Tenant(server_url, keys.pop("workspace"), **keys)
    programs.environ |= {"SECONDKEY_TOKEN": getattr(tenant, "support-agent").token, "POLL_SECONDS": "0.5"}
    return tenant


def read_until(process, *wanted):
    """The example's own lines, up to the last of those that are wanted."""
    lines = []
    while not set(wanted) <= set(lines):
        line = process.stdout.readline()
        assert line, process.stderr.read()
        if line.startswith(("Paying", "A-")):
            lines.append(line.strip())
    return lines


def check_jobs(support, worker):
    """A-1 and A-2 need review, and are queued before A-3, which does not."""
    assert read_until(worker, "A-3: succeeded") == ["Paying 20.0 for A-3", "A-3: succeeded"]
    eventually(lambda: len(support.you.pending()) == 2)
    by_order = {each["preview"]["arguments"]["order"]: each for each in map(support.you.read, support.you.pending())}
    return by_order["A-1"], by_order["A-2"]


def check_decisions(support, worker):
    lines = read_until(worker, "A-1: succeeded", "A-2: denied")
    assert [line for line in lines if line.startswith("Paying")] == ["Paying 120.0 for A-1"]
    assert support.event_names().count("approval.requested") == 3


def test_a_celery_task_frees_its_worker_while_it_waits(support, programs, redis):
    with Celery(broker=redis.url, set_as_current=False) as producer:
        for arguments in [("A-1", 120.0), ("A-2", 300.0), ("A-3", 20.0)]:
            producer.send_task("refunds.refund_order", arguments)
    command = ["-m", "celery", "--quiet", "--workdir", EXAMPLES / "celery", "--app", "refunds", "worker", "--pool=solo"]
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    worker = programs.start(sys.executable, "-P", *command, *options, CELERY_BROKER_URL=redis.url)
    first, second = check_jobs(support, worker)
    support.you.approve(first)
    support.you.deny(second)
    check_decisions(support, worker)


def test_a_dbos_workflow_frees_its_worker_while_it_waits_and_outlives_it(support, programs):
    command = [sys.executable, EXAMPLES / "dbos/refunds.py"]
    worker = programs.start(*command, "A-1=120", "A-2=300", "A-3=20")
    first, second = check_jobs(support, worker)
    Installation.kill(worker)
    support.you.approve(first)
    support.you.deny(second)
    check_decisions(support, programs.start(*command))
