"""The crash storm's short form, on the database of this pass. `make chaos` is the long one.

On PostgreSQL it goes through PgBouncer, and has a failover.
"""

import pickle
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest
from django.conf import settings

from benchmarks import stack
from benchmarks.chaos import checks
from benchmarks.chaos.fleet import Fleet
from benchmarks.chaos.report import report
from benchmarks.chaos.storm import Storm
from tests.support import services, store

# A slow machine makes the storm longer, and does not make it fail. `db` puts a test in both passes.
pytestmark = [pytest.mark.timeout(600), pytest.mark.usefixtures("db")]


@pytest.fixture(scope="module", autouse=True)
def _migrated_already():
    def copy_schema(fleet):
        if fleet.embedded:
            store.copy_schema(fleet.folder / "secondkey.sqlite3")
        else:
            store.load_schema(fleet.postgres, fleet.postgres.url())

    with mock.patch.object(Fleet, "migrate", copy_schema):
        yield


@pytest.fixture(scope="module")
def record():
    # A kill costs each of the 6 threads at most its one call, and a runner's death only 3 of them.
    storm = partial(Storm, runners=2, threads=3, grant_seconds=8)
    if settings.TEST_DATABASE == "sqlite":
        return storm(calls=250, kills=5, embedded=True).run()
    # By default, PgBouncer waits 15 s before it tries a server again.
    with mock.patch.object(stack, "PgBouncer", partial(services.PgBouncer, server_login_retry=1)):
        return storm(calls=250, kills=9, failovers=1, pooled=True).run()


def test_the_promises_hold_while_every_kind_of_process_is_killed(record):
    assert not checks.failures(record), report(record)
    others = set() if settings.TEST_DATABASE == "sqlite" else {"worker", "beat", "redis", "postgres"}
    assert {kill.kind for kill in record.kills} == {"runner", "web", *others}
    assert {request["status"] for request in record.requests} >= {"succeeded", "denied", "unknown"}
    # Runner 0 is in Python and runner 1 in TypeScript. Each was killed between an effect and its receipt.
    assert {kill.held[0] for kill in record.kills if kill.kind == "runner" and kill.held} == {"0", "1"}


@pytest.mark.once
def test_the_storm_fails_on_a_claim_that_forgets_its_holder():
    # The grant must still be running when the killed runner is back, however long that takes.
    record = Storm(calls=1, kills=1, runners=1, threads=1, grant_seconds=600, embedded=True, broken="claim").run()
    assert f"{record.kills[0].held} ran 2 times" in checks.failures(record)["no_effect_twice"]
    assert "FAILED  no effect twice" in report(record)


def succeeded(record):
    reviewed = (each for each in record.approved() if each["decision"]["by"])
    return next(each for each in reviewed if each["status"] == "succeeded")


def effect(record):
    return next(each for each in record.effects if each["call"] == succeeded(record)["call_id"])


def approval(record):
    return record.decided("approve")[succeeded(record)["call_id"]]


FORGERIES = {
    "ran 2 times": lambda record: record.effects.append(effect(record)),
    "ran before any approval": lambda record: record.decisions.remove(approval(record)),
    "ran, and was denied": lambda record: record.decisions.append(approval(record) | {"decision": "deny"}),
    "not the approved": lambda record: effect(record)["arguments"].update(amount=1),
    "the request": lambda record: record.requests.remove(succeeded(record)),
    "was succeeded": lambda record: succeeded(record).update(status="unknown"),
    "the decision to approve": lambda record: succeeded(record).update(decision=None),
    "was completed": lambda record: record.runs.update(dict.fromkeys(record.ended_runs, "running")),
    "a result that the tool did not give": lambda record: record.effects.remove(effect(record)),
    "lost its runner": lambda record: record.by_call()[record.kills[0].held].update(status="approved"),
    "its events are": lambda record: record.events.remove(
        next(each for each in record.events if each["event"] == "approval.running")
    ),
    "the total is": lambda record: setattr(record, "total", record.total + 1),
    "passed its cap": lambda record: [each.update(status="unknown") for each in record.requests],
    "HTTP 500": lambda record: record.replies.update([500]),
    "only 0.0% did": lambda record: [each.update(status="unknown") for each in record.approved()],
    "no reply was lost": lambda record: setattr(record, "replies_lost", 0),
}


@pytest.mark.once
@pytest.mark.parametrize("complaint", FORGERIES)
def test_the_checks_notice_a_forged_record(record, complaint):
    assert complaint in complaints(record, FORGERIES[complaint])


def complaints(record, forge):
    forge(forged := pickle.loads(pickle.dumps(record)))  # deepcopy is ten times slower
    return "\n".join(line for lines in checks.failures(forged).values() for line in lines)


def ran(record, known_as, times=1):
    """The last effect of a call that the survivor knew so."""
    effects = record.effects_by_call()
    return next(effects[call][-1] for call in record.rewound(known_as) if len(effects.get(call, ())) == times)


def lose_nothing(record):
    record.failovers = [replace(each, survivor=each.primary) for each in record.failovers]


@pytest.mark.postgresql
def test_the_checks_notice_a_forged_failover(record):
    forgeries = {
        "ran 2 times": lambda record: record.effects.append(ran(record, "approved")),
        f"{ran(record, 'claimed')['call']} ran 2 times": lambda record: record.effects.append(ran(record, "claimed")),
        "ran 3 times": lambda record: record.effects.append(ran(record, "nothing", times=2)),
        "ran under 2 keys": lambda record: ran(record, "nothing", times=2).update(key="another"),
        "was approved on the survivor": lambda record: record.by_call()[ran(record, "approved")["call"]].update(
            status="succeeded"
        ),
        "0 rewinds, after 1": lambda record: record.events.remove(
            next(each for each in record.events if each["event"] == "store.rewound")
        ),
        "no granted call that the survivor knew as claimed": lose_nothing,
    }
    for complaint, forge in forgeries.items():
        assert complaint in complaints(record, forge)
