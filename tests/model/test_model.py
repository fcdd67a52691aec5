"""Random histories through the API, held against a model. See docs/reference/reliability.md."""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from approvals.states import Status
from core import clock
from tests.model.machine import Gate
from tests.model.policy import Policy
from tests.model.world import EPOCH, World
from tests.support import store
from tests.support.workspace import Tenant

EXAMPLES = int(os.environ.get("MODEL_EXAMPLES", 0))
SEED = int(os.environ.get("MODEL_SEED", 1))
# Hypothesis draws on constants in the source, so a seed's histories change with the code. A round that misses one of
# these is followed by another.
ROUNDS = 10
MUST_REACH = {
    *Status.values,
    *("unavailable", "forbidden", "digest_mismatch", "not_pending", "not_claimable", "receipt_conflict"),
    "paused",
    *(f"claim: approved to {status}" for status in ("running", "stale", "expired")),
    "claim: running to running",
    "claim: denied to denied",
    "decision: approved to denied",
    "a denial of lots",
    "a call over the cap",
    "a claim after a change of quorum",
    "a claim after a change of finance",
    "a vote after an edit cleared another",
    "receipt: running to succeeded",
}


AGAIN = {"pick": 0, "maker": "bo", "reach": (True, 3600, 1), "fault": None, "order": "C"}
PAUSE = {"maker": "bo", "scope": {"tool": "ref*"}, "fault": "the reply is lost", "picks": (1, 5)}
MORE_TIME = {"pick": 0, "person": "bo", "more": 40, "fault": "the reply is lost"}
# Situations that take too many steps to count on chance for them: a rule of the machine, and its arguments.
SCRIPTED = {
    "a voter comes back, and the request is pending": (
        "remove_a_voter_and_add_them_again",
        {"dial": "finance", "when": "between"},
    ),
    "a voter comes back, and the request is approved": (
        "remove_a_voter_and_add_them_again",
        {"dial": "reviewers", "when": "approved"},
    ),
    "an early voter approves with a further say": (
        "vote_before_and_after_an_escalation",
        {"voter": "ana", "amount": 700, "margin": 0, "dial": None},
    ),
    "a paused call is running after the lifting": ("pause_for_a_while", PAUSE | {"wait": 0}),
    "a paused call is expired after the lifting": ("pause_for_a_while", PAUSE | {"wait": 90_000}),
    "a call with more time is running": ("give_more_time", MORE_TIME | {"margin": 0}),
    "a call with more time is expired": ("give_more_time", MORE_TIME | {"margin": 40}),
    "a voter is kept for a later stage": ("go_through_stages", {"steps": ["reviewers", "cy", "ana"], "fault": None}),
    "a stage reopens, and the request is running": (
        "go_through_stages",
        {"steps": ["bo", "cy", "reviewers", "reviewers", "ana", "bo", "wait", "cy"], "fault": "the reply is lost"},
    ),
    "a covered call is running after no change": ("allow_again", AGAIN | {"then": None}),
    "a covered call is stale after standing": ("allow_again", AGAIN | {"then": "standing"}),
    "a covered call is stale after revoke": ("allow_again", AGAIN | {"then": "revoke"}),
    "a covered call is stale after reviewers twice": ("allow_again", AGAIN | {"then": "reviewers twice"}),
}
# Histories that reach what a round often misses, so that a second round is seldom needed.
CLAIM = {"pick": 0, "claim_id": "first", "behind": 0, "fault": None, "rival": True}
RECEIPT = {"pick": 0, "claim_id": "first", "outcome": "succeeded", "result": 1, "fault": None}
APPROVE = {"pick": 0, "person": "cy", "behind": 0, "fault": None}
DENY = {"pick": 0, "person": "bo", "fault": None}
EDIT = {"pick": 0, "editor": "cy", "arguments": {"amount": 5000, "order": "B"}, "fault": None, "voter": "cy"}
OPENINGS = [
    [("change_policy", {"dial": "quorum", "rush": True})],
    [("change_policy", {"dial": "finance", "rush": True})],
    [("edit_under_a_voter", EDIT), ("deny_under_a_claim", DENY)],
    [("claim", CLAIM | {"hold": True}), ("receipt", RECEIPT | {"claim_id": "second"}), ("receipt", RECEIPT)],
    [("claim", CLAIM | {"hold": False}), ("jump_to_a_deadline", {"pick": 0, "margin": 0, "then": "rush"})],
    [("change_policy", {"dial": "cap", "rush": False}), ("pause_for_a_while", PAUSE | {"wait": 0})],
    [("approve", APPROVE | {"fault": "the store fails"}), ("approve", APPROVE), ("deny_under_a_claim", DENY)],
]


def play(machine, steps, *, amount=20):
    machine.begin(run=(None, "continue", None), amount=amount)
    for rule, arguments in steps:
        getattr(machine, rule)(**arguments)
        machine.the_promises_hold()
    machine.teardown()


@pytest.fixture
def seen():
    return set()


@pytest.fixture
def new_machine(server_url, monkeypatch, seen):
    monkeypatch.setattr(clock, "now", lambda: EPOCH)
    acme_again = store.snapshot_with(Tenant(server_url, "acme", **Policy().file()))

    def new_machine():
        world = World(acme_again(), seen)
        monkeypatch.setattr(clock, "now", world.now)
        return Gate(world)

    return new_machine


@pytest.mark.once
@pytest.mark.parametrize("situation", SCRIPTED)
def test_the_server_agrees_with_the_model_when(new_machine, seen, situation):
    play(new_machine(), [SCRIPTED[situation]])
    assert situation in seen


@pytest.mark.timeout(0 if EXAMPLES else 600)
def test_the_seven_promises_hold_after_every_step_of_random_histories(new_machine, seen):
    options = settings(
        max_examples=EXAMPLES or 20,
        stateful_step_count=16,
        # Shrinking takes minutes, so it is left to a run by hand.
        phases=[Phase.generate, Phase.shrink] if EXAMPLES else [Phase.generate],
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    for steps in OPENINGS:
        play(new_machine(), steps, amount="lots")
    for number in range(SEED, SEED + ROUNDS):
        run_state_machine_as_test(seed(number)(new_machine), settings=options)
        if seen >= MUST_REACH:
            break
    assert MUST_REACH - seen == set()
