"""The steps that Hypothesis chooses from."""

import sys
from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from approvals import sweeps
from tests.model import promises
from tests.model.model import DAY, OPEN
from tests.model.policy import DIALS, ESCALATE_SECONDS, PEOPLE, STAGED
from tests.support.gate import stored
from workspaces.policy import snapshot


def mostly(usual, *rare, times=4):
    return st.sampled_from([usual] * times * len(rare) + list(rare))


picks = st.sampled_from(range(12))
people = st.sampled_from([*PEOPLE, "cy"])
claim_ids = mostly("first", "second", times=2)
faults = mostly(None, "the reply is lost", "the store fails", times=3)
behind = mostly(0, 1, times=7)
amounts = st.sampled_from([20, 20, 20, STAGED, STAGED, 500, 500, 700, 700, 5000, 5000, 5000, 5000, 99_000, "lots"])
calls = st.fixed_dictionaries({"amount": amounts, "order": st.sampled_from("ABC")})
runs = st.tuples(mostly(None, 110, times=3), mostly("continue", "fail", times=3), mostly(None, "bo"))


class Gate(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world, self.sweeping, self.submitted = world, False, 0

    @property
    def model(self):
        return self.world.model

    def request(self, pick, *statuses):
        """The number of a request, mostly in one of these statuses. If there is none, it tries to make one."""
        newest_first = range(len(self.model.requests))[::-1]
        if pick >= 10:
            return newest_first[pick % len(newest_first)]
        if fitting := [number for number in newest_first if self.model.requests[number].status in statuses]:
            return fitting[pick % len(fitting)]
        return self.make(statuses[0], 5000 if pick % 2 else 500)

    def make(self, status, amount):
        """Take a new call the straight way towards this status, so that few steps are spent on getting there."""
        self.new_call(self.going_run(0), {"amount": amount, "order": "A"}, None)
        number = len(self.model.requests) - 1
        if status != "pending" or amount > 1000:
            for person in self.model.policy.finance[: 1 if status == "pending" or amount <= 1000 else 2]:
                self.world.approve(number, person, 0)
        if status in ("running", "unknown"):
            self.world.claim(number, "first", self.attempt(number))
        if status == "unknown":
            self.world.receipt(number, "first", "unknown", 1)
        return number

    def going_run(self, pick):
        def is_going(number):
            run, requests = self.model.runs[number], (each for each in self.model.requests if each.run == number)
            dues = [each.due for each in requests if each.due and run.fails_on_denial]
            return run.status == "running" and self.model.now < min([run.deadline, *dues])

        if not (going := list(filter(is_going, range(len(self.model.runs))))):
            self.world.open_run(*self.usual_run)
        return going[pick % len(going)] if going else len(self.model.runs) - 1

    def new_call(self, run, arguments, claim_id):
        self.submitted += 1
        self.world.submit(run, f"call-{self.submitted}", arguments, self.model.runs[run].attempt, claim_id)
        if self.model.requests[-1].refusal == "policy_denied":
            self.world.seen.add(f"a denial of {self.model.requests[-1].arguments['amount']}")

    def attempt(self, number, behind=0):
        return max(1, self.model.runs[self.model.requests[number].run].attempt - behind)

    def version(self, number, behind=0):
        return max(0, len(self.model.requests[number].versions) - 1 - behind)

    def turn(self, dial):
        usual, other = DIALS[dial]
        changes = {"tool_allowed": True, dial: other if getattr(self.model.policy, dial) == usual else usual}
        self.world.change(replace(self.model.policy, **changes))

    def finish(self, number):
        """If enough people qualify and each of them approves, the request is approved, whatever came before."""
        request = self.model.requests[number]
        if request.status == "pending" and request.is_staged and self.model.can_ever_be_met(request):
            for wait in (0, ESCALATE_SECONDS, ESCALATE_SECONDS):
                if request.status == "pending":
                    self.model.now += wait
                for person in PEOPLE * 2:
                    if request.status == "pending":
                        self.world.approve(number, person, self.version(number))
            assert stored({"id": self.world.handles[number].id}) != ["pending"]
        elif request.status == "pending" and self.model.has_enough_people(request):
            for person in PEOPLE:
                if request.status == "pending" and self.model.could_count(request, person):
                    self.world.approve(number, person, self.version(number))
            # The first vote may find it overdue or stale.
            assert stored({"id": self.world.handles[number].id}) != ["pending"]

    def teardown(self):
        if self.submitted and not any(sys.exc_info()):
            for number in range(len(self.model.requests)):
                self.finish(number)
            promises.check(self.world)

    @initialize(run=runs, amount=st.sampled_from(["lots", 20, 99_000]))
    def begin(self, run, amount):
        self.usual_run = run
        self.new_call(self.going_run(0), {"amount": amount, "order": "A"}, None)
        self.make("pending", 5000)

    @invariant()
    def the_promises_hold(self):
        promises.check(self.world)
        if self.sweeping:
            sweeps.run_pass()
            self.model.sweep()
            promises.check(self.world)
        self.world.seen.update({each.status for each in [*self.model.requests, *self.model.runs]})

    @rule(run=runs, pick=picks, arguments=calls, claim_id=mostly(None, "first", times=1), fault=faults)
    def submit(self, run, pick, arguments, claim_id, fault):
        if pick >= 8:
            self.world.open_run(*run)
        number, self.world.fault = self.going_run(-1 if pick >= 8 else pick), fault
        self.new_call(number, arguments, claim_id)

    @rule(pick=picks, how=mostly("same", "new id", "other arguments", times=1), behind=behind, claim_id=claim_ids)
    def ask_again(self, pick, how, behind, claim_id):
        """As a restarted runner does, or a model that retries."""
        number = self.request(pick, "running", "denied", "unknown", "succeeded", "stale")
        request = self.model.requests[number]
        call_id = f"{request.call_id}-again" if how == "new id" else request.call_id
        arguments = {"amount": 7} if how == "other arguments" else request.versions[0]
        self.world.submit(request.run, call_id, arguments, self.attempt(number, behind), claim_id)

    @rule(pick=picks, person=people, behind=behind, fault=faults)
    def approve(self, pick, person, behind, fault):
        number, self.world.fault = self.request(pick, "pending"), fault
        self.world.approve(number, person, self.version(number, behind))

    @rule(pick=picks, person=people, fault=faults)
    def deny_under_a_claim(self, pick, person, fault):
        number, self.world.fault = self.request(pick, "approved", "pending"), fault
        self.world.deny(number, person)
        self.world.claim(number, "first", self.attempt(number))

    @rule(pick=picks, editor=people, arguments=calls, fault=faults, voter=mostly("cy", "bo", "ana", times=2))
    def edit_under_a_voter(self, pick, editor, arguments, fault, voter):
        """The voter approves the call as it was, and then as it is."""
        number, self.world.fault = self.request(pick, "pending"), fault
        version, others_voted = self.version(number), bool(self.model.requests[number].votes.keys() - {voter})
        self.world.edit(number, editor, version, arguments)
        self.world.approve(number, voter, version)
        if self.version(number) > version:
            self.world.approve(number, voter, version + 1)
            if others_voted and voter in self.model.policy.finance:
                self.world.seen.add("a vote after an edit cleared another")

    @rule(
        pick=picks,
        claim_id=claim_ids,
        behind=behind,
        hold=mostly(True, False, times=7),
        fault=faults,
        rival=st.booleans(),
    )
    def claim(self, pick, claim_id, behind, hold, fault, rival):
        number, self.world.fault = self.request(pick, "approved", "running"), fault
        self.world.claim(number, claim_id, self.attempt(number, behind), hold)
        if rival:
            self.world.claim(number, "rival", self.attempt(number))

    @rule(
        pick=picks,
        claim_id=mostly("first", "second"),
        outcome=st.sampled_from(["succeeded", "failed"] * 2 + ["unknown"]),
        result=st.sampled_from([1, {"refunded": True}]),
        fault=faults,
    )
    def receipt(self, pick, claim_id, outcome, result, fault):
        number, self.world.fault = self.request(pick, "running", "unknown"), fault
        self.world.receipt(number, claim_id, outcome, result)

    @rule(pick=picks, outcome=st.sampled_from(["failed", "succeeded"]), fault=faults)
    def reconcile(self, pick, outcome, fault):
        number, self.world.fault = self.request(pick, "unknown"), fault
        self.world.reconcile(number, outcome)

    @rule(pick=picks, who=st.sampled_from(["agent", "ana"]), fault=faults)
    def cancel(self, pick, who, fault):
        number, self.world.fault = self.request(pick, *OPEN), fault
        self.world.cancel(number, who)

    @rule(pick=picks, restart=mostly(True, False, times=2), behind=behind, fault=faults)
    def restart_or_end_a_run(self, pick, restart, behind, fault):
        run, self.world.fault = pick % len(self.model.runs), fault
        attempt = max(1, self.model.runs[run].attempt - behind)
        if restart:
            self.world.restart_run(run, attempt + 1)
        else:
            self.world.end_run(run, attempt)

    @rule(pick=picks)
    def deliver_an_old_request_again(self, pick):
        self.world.history[-1 - pick % len(self.world.history)]()

    @rule(dial=st.sampled_from(["finance", "reviewers"]), when=st.sampled_from(["between", "after", "approved"]))
    def remove_a_voter_and_add_them_again(self, dial, when):
        """Nothing reads or sweeps in between. The second vote comes `when`: meanwhile, afterwards, or before it all."""
        self.new_call(self.going_run(0), {"amount": 5000, "order": "B"}, None)
        number = len(self.model.requests) - 1
        request = self.model.requests[number]
        self.world.approve(number, "bo", 0)
        had_a_vote = "bo" in self.model.counted(request)
        for moment in ("approved", "between", "after"):
            if moment == when:
                self.world.approve(number, "cy", 0)
            if moment != "after":
                self.turn(dial)
        if had_a_vote and request.status in ("pending", "approved"):
            self.world.seen.add(f"a voter comes back, and the request is {request.status}")
        promises.check(self.world)
        self.finish(number)
        self.world.claim(number, "first", self.attempt(number))

    @rule(
        voter=mostly("ana", "bo", "cy"),
        amount=mostly(700, 5000),
        margin=mostly(0, -1),
        dial=mostly(None, "finance", "leads"),
    )
    def vote_before_and_after_an_escalation(self, voter, amount, margin, dial):
        self.new_call(self.going_run(0), {"amount": amount, "order": "B"}, None)
        number = len(self.model.requests) - 1
        request = self.model.requests[number]
        self.world.approve(number, voter, 0)
        if dial:
            self.turn(dial)
        self.model.now += ESCALATE_SECONDS + margin
        promises.check(self.world)
        waits_for_them = request.status == "pending" and voter in self.model.counted(request)
        self.world.approve(number, voter, 0)
        if waits_for_them and request.status == "approved":
            self.world.seen.add("an early voter approves with a further say")

    @rule(
        steps=st.lists(
            st.sampled_from([*PEOPLE * 3, "reviewers", "finance", "leads", "wait", "edit"]), min_size=2, max_size=7
        ),
        fault=faults,
    )
    def go_through_stages(self, steps, fault):
        """Each step is someone's approval, a turn of a dial, an escalation's time, or an edit."""
        self.new_call(self.going_run(0), {"amount": STAGED, "order": "B"}, None)
        number = len(self.model.requests) - 1
        request = self.model.requests[number]
        for step in steps:
            if step in PEOPLE:
                if request.status == "pending" and self.model.is_kept_for_later(request, step):
                    self.world.seen.add("a voter is kept for a later stage")
                self.world.fault = fault
                self.world.approve(number, step, self.version(number))
            elif step == "wait":
                self.model.now += ESCALATE_SECONDS
            elif step == "edit":
                self.world.edit(number, "cy", self.version(number), {"amount": 700, "order": "B"})
            else:
                self.turn(step)
            self.the_promises_hold()
        self.rush(True)
        if "review.stage_reopened" in request.events:
            self.world.seen.add(f"a stage reopens, and the request is {request.status}")

    @rule(pick=picks, person=people, more=mostly(40, 0, -5, 500, 30 * DAY), fault=faults, margin=mostly(0, -1, 40))
    def give_more_time(self, pick, person, more, fault, margin):
        """And then vote at about the deadline that it had."""
        number = self.request(pick, "pending")
        request, self.world.fault = self.model.requests[number], fault
        was = request.expires_at
        self.world.extend(number, person, was + more)
        self.model.now = max(self.model.now, was + margin)
        self.the_promises_hold()
        self.finish(number)
        self.rush(True)
        if request.is_extended:
            self.world.seen.add(f"a call with more time is {request.status}")

    @rule(
        pick=picks,
        maker=people,
        reach=st.tuples(st.booleans(), mostly(3600, 25), st.sampled_from([1, None, 2])),
        fault=faults,
        order=mostly("A", "C"),
        then=st.sampled_from(["standing", None, "revoke", "standing", "reviewers", "finance", "reviewers twice"]),
    )
    def allow_again(self, pick, maker, reach, fault, order, then):
        """Give a standing approval, ask for a call like it, change something, and claim."""
        self.model.now += 1
        number = self.request(pick, "pending") if pick >= 8 else self.make("pending", 700 if pick % 2 else 500)
        self.world.fault = fault
        self.world.stand(number, maker, *reach)
        self.new_call(self.going_run(pick), self.model.requests[number].arguments | {"order": order}, None)
        covered = self.model.requests[-1].standing
        if then == "revoke" and self.model.standings:
            self.world.revoke(len(self.model.standings) - 1)
        elif then and then != "revoke":
            for _ in then.split():
                self.turn(then.split()[0])
        self.rush(True)
        if covered is not None:
            self.world.seen.add(f"a covered call is {self.model.requests[-1].status} after {then or 'no change'}")

    @rule(dial=st.sampled_from([*DIALS, *["quorum", "finance"] * 4]), rush=mostly(True, False))
    def change_policy(self, dial, rush):
        if rush:
            number = self.make("approved", 5000)
            if self.model.requests[number].status == "approved":
                self.world.seen.add(f"a claim after a change of {dial}")
        self.turn(dial)
        self.rush(rush)

    @rule(
        pick=picks,
        margin=st.sampled_from([0, 0, -1, 1, -30, 90_000]),
        then=st.sampled_from(["rush", "rush", "read", None]),
    )
    def jump_to_a_deadline(self, pick, margin, then):
        number = self.request(pick, *(["approved"] if then == "rush" else OPEN))
        self.model.now = max(self.model.now + 1, (self.model.requests[number].due or 0) + margin)
        if then == "read":
            self.world.read(number)
        self.rush(then == "rush")

    def rush(self, wanted):
        """Claim whatever was approved, before a sweep can see what changed."""
        for number, request in enumerate(self.model.requests):
            if wanted and request.status == "approved":
                self.world.claim(number, "first", self.attempt(number))

    @rule(
        maker=people,
        scope=st.sampled_from([{}, {"runner": "agent"}, {"tool": "ref*"}, {"tool": "wire"}]),
        fault=faults,
        picks=st.tuples(picks, picks),
        wait=mostly(0, 30, 90_000),
    )
    def pause_for_a_while(self, maker, scope, fault, picks, wait):
        """Old requests arrive again, people decide, time passes and runners try, and then the pause is lifted."""
        started, ready, waiting = self.make("running", 700), self.make("approved", 5000), self.make("pending", 500)
        first, self.world.fault = len(self.model.pauses), fault
        self.world.pause(maker, scope)
        is_paused = any(each.stops_the_agent for each in self.model.pauses)
        released = sum(map(len, self.world.effects.values()))
        self.world.approve(waiting, "bo", 0)
        self.new_call(self.going_run(0), {"amount": 20, "order": "C"}, "first")
        self.world.claim(started, "first", self.attempt(started))
        for pick in picks:
            self.deliver_an_old_request_again(pick)
        self.rush(True)
        self.model.now += wait
        self.the_promises_hold()
        assert not is_paused or sum(map(len, self.world.effects.values())) == released
        for number in range(first, len(self.model.pauses)):
            self.world.lift(number, next(each for each in PEOPLE if each != maker))
            self.world.lift(number, maker)
        self.rush(True)
        if is_paused:
            self.world.seen.add(f"a paused call is {self.model.requests[ready].status} after the lifting")

    @rule(sweeping=st.booleans())
    def restart_the_server(self, sweeping):
        """Its copy of policy is all that a process remembers. The storm kills real ones."""
        snapshot._latest.clear()
        self.sweeping = sweeping
