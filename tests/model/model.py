"""The API's contract as plain Python. It imports nothing from the server, and its time is a number of seconds.

An action returns the HTTP status of its answer, or raises `Refused`. Like the server, the model stores a deadline or a
loss of authority only when something next touches the run, so that the two can be compared without touching either.
"""

from dataclasses import astuple, dataclass, field
from itertools import product

from tests.model.policy import (
    CAP_SECONDS,
    ESCALATE_SECONDS,
    EXECUTION_SECONDS,
    PEOPLE,
    REPEAT_SECONDS,
    START_SECONDS,
    Need,
    Policy,
)

OPEN = ("pending", "approved", "running")
LAPSED = ("expired", "cancelled", "stale")
DAY = 86_400
FOR_EVER = float("inf")


class Refused(Exception):
    """Its arguments are the HTTP status and the code."""


@dataclass
class Run:
    deadline: float
    fails_on_denial: bool
    acts_for: str | None
    status: str = "running"
    attempt: int = 1
    restartable: bool = True


@dataclass
class Vote:
    held: set[str]  # the roles and teams that its voter has had ever since
    waited: float
    needs: set[Need] = field(default_factory=set)  # what it counted for when it was cast


@dataclass
class Standing:
    maker: str
    source: int
    any_order: bool
    seconds: int
    max_uses: int | None
    held: set[str]  # as for a vote
    made_at: float
    uses: int = 0
    ended: bool = False

    def is_live(self, now):
        return not self.ended and self.uses != self.max_uses and now < self.made_at + self.seconds


@dataclass
class Pause:
    maker: str
    scope: dict[str, str]
    is_lifted: bool = False

    @property
    def stops_the_agent(self):
        """Its calls are all to `refund`."""
        is_covered = self.scope.get("runner", "agent") == "agent" and self.scope.get("tool", "*") in ("*", "ref*")
        return is_covered and not self.is_lifted


@dataclass
class Request:
    run: int
    call_id: str
    attempt: int
    versions: list[dict]  # of the arguments
    verdict: tuple
    needs: set[Need]
    expires_at: float
    start_by: float
    created_at: float
    is_over_cap: bool
    waited_until: float | None = None
    is_extended: bool = False
    first_stage_took: float | None = None  # as on the record
    status: str = "pending"
    refusal: str | None = None
    denied_at: float | None = None  # by a person
    editors: list[str] = field(default_factory=list)
    votes: dict[str, Vote] = field(default_factory=dict)
    approvals: dict[str, set[Need]] = field(default_factory=dict)  # what the votes counted for when it was approved
    escalated: set[Need] = field(default_factory=set)  # on the record
    standing: int | None = None
    cover: Vote | None = None  # which stands in for the vote of that standing approval's maker
    deniers: list[str] = field(default_factory=list)
    holder: str | None = None
    claimed_at: float | None = None
    finish_by: float | None = None
    receipts: dict[str, object] = field(default_factory=dict)
    reconciled: bool = False
    result: object = None
    events: list[str] = field(default_factory=lambda: ["approval.requested"])

    @property
    def arguments(self):
        return self.versions[-1]

    @property
    def due(self):
        return {"pending": self.expires_at, "approved": self.start_by, "running": self.finish_by}.get(self.status)

    @property
    def every_vote(self):
        return dict.fromkeys(self.approvals, self.cover) if self.cover else self.votes

    def waited(self, now):
        return min(now if self.waited_until is None else self.waited_until, self.expires_at) - self.created_at

    @property
    def is_staged(self):
        return any(need.stage == 2 for need in self.needs)

    def open_for(self, need, waited):
        """How long the need's stage has been open, when the request has waited so long."""
        if waited == FOR_EVER:
            return waited
        took = waited if self.first_stage_took is None else self.first_stage_took
        return min(waited, took) if need.stage == 1 else waited - took

    def move(self, status, now):
        if self.status == "pending" or status == "denied":
            self.waited_until = now
        self.status = status
        self.events.append(f"approval.{status}")

    def cut_short(self, status, now):
        self.move("unknown" if self.status == "running" else status, now)


@dataclass
class Model:
    policy: Policy = field(default_factory=Policy)
    now: int = 0
    runs: list[Run] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    standings: list[Standing] = field(default_factory=list)
    pauses: list[Pause] = field(default_factory=list)

    def change(self, policy):
        """Whoever loses a role or a team loses what they did with it, at once and for good."""
        self.policy = policy
        for request in self.requests:
            for person, vote in request.every_vote.items():
                vote.held &= policy.held_by(person)
        for standing in self.standings:
            standing.held &= policy.held_by(standing.maker)

    def qualifies_for(self, request, person):
        return self._met(request, person, self.policy.held_by(person), request.waited(self.now))

    def could_count(self, request, person):
        """What an approval would count for, if this person gave it now."""
        counted, needs = self.counted(request), self.qualifies_for(request, person)
        turn = _turn(request.needs, counted)
        if (own := counted.get(person)) and _in_stage(own, 1) and turn == 2:
            return own
        return _in_stage(needs, turn) or _in_stage(needs, 1)

    def counted(self, request):
        met = {who: self._met(request, who, vote.held, vote.waited, vote.needs) for who, vote in request.votes.items()}
        turn = _turn(request.needs, met)
        return {who: needs for who, needs in met.items() if needs and all(need.stage <= turn for need in needs)}

    def can_ever_be_met(self, request, needs=None, counted=None):
        """With each person in one stage, and every escalation come."""
        counted = self.counted(request) if counted is None else counted
        people = []
        for person in PEOPLE:
            could = self._met(request, person, self.policy.held_by(person), FOR_EVER)
            people.append({need for need in could if all(need.stage == own.stage for own in counted.get(person, ()))})
        return _can_share_out(request.needs if needs is None else needs, people)

    def is_kept_for_later(self, request, person):
        counted, counts_for = self.counted(request), self.could_count(request, person)
        later = _in_stage(request.needs, 2)
        could_help = self._met(request, person, self.policy.held_by(person), FOR_EVER, _unmet(later, counted))
        if person in counted or not _in_stage(counts_for, 1) or not could_help:
            return False
        after = counted | {person: counts_for}
        spoils_it = self.can_ever_be_met(request) and not self.can_ever_be_met(request, counted=after)
        return spoils_it or not self.can_ever_be_met(request, later, after)

    def has_enough_people(self, request):
        if request.is_staged:
            open_needs = _in_stage(request.needs, _turn(request.needs, self.counted(request)))
            waited = min(request.open_for(need, request.waited(self.now)) for need in open_needs)
            return waited >= ESCALATE_SECONDS and self.can_ever_be_met(request)
        return not _unmet(request.needs, {person: self.could_count(request, person) for person in PEOPLE})

    def still_needed(self, request):
        counted = self.counted(request)
        unmet = _unmet(request.needs, counted)
        useful = {who for who in PEOPLE if unmet & self.could_count(request, who) - counted.get(who, set())}
        return {who for who in useful if not self.is_kept_for_later(request, who)}

    def find(self, run, call_id):
        """The number of the newest request with this call id."""
        found = [n for n, each in enumerate(self.requests) if (each.run, each.call_id) == (run, call_id)]
        return found[-1] if found else None

    def total(self, besides=None):
        """What counts against the cap."""
        counting = [each for each in self.requests if each is not besides and each.status not in ("denied", *LAPSED)]
        recent = [each for each in counting if each.claimed_at is None or each.claimed_at >= self.now - CAP_SECONDS]
        return sum(each.arguments["amount"] for each in recent)

    def submit(self, number, call_id, arguments, attempt, claim_id):
        run = self._settle(number)
        self._require_attempt(run, attempt)
        if (found := self.find(number, call_id)) is not None:
            known = self.requests[found]
            if known.attempt == attempt or known.status not in LAPSED:
                if known.versions[0] != arguments:
                    known.events.append("call.conflict")
                    raise Refused(409, "call_conflict")
                if known.status == "running" and known.holder == claim_id:
                    self._recheck(known, claiming=True)
                return 200
        if run.status != "running":
            raise Refused(409, "run_ended")
        self._require_unpaused()
        request = self._admit(number, call_id, arguments)
        if claim_id and request.status == "approved":
            self._start(request, claim_id)
        return 201

    def read(self, number):
        if self.requests[number].status in OPEN:
            self._touch(number)
        return 200

    def approve(self, number, person, version):
        request = self._for_reviewer(number, person)
        if person in request.votes and version == len(request.versions) - 1:
            says_no_more = self.counted(request).get(person) == self.could_count(request, person)
            if request.status != "pending" or says_no_more:
                return 200
        self._require_approver(request, person, version)
        counts_for = self.could_count(request, person)
        if not counts_for or self.is_kept_for_later(request, person):
            raise Refused(403, "forbidden")
        self._vote(request, person)
        return 200

    def extend(self, number, person, until):
        request = self._for_reviewer(number, person)
        self._require_a_say(request, person)
        if request.status != "pending":
            raise Refused(409, "not_pending")
        if request.is_extended and until == request.expires_at:
            return 200
        run_ends = self.runs[request.run].deadline
        if not request.expires_at < until <= min(request.created_at + 30 * DAY, run_ends):
            raise Refused(400, "invalid_request")
        request.start_by = min(request.start_by + until - request.expires_at, run_ends)
        request.expires_at, request.is_extended = until, True
        request.events.append("review.extended")
        return 200

    def stand(self, number, person, version, any_order, seconds, max_uses):
        request = self._for_reviewer(number, person, touches_first=True)
        terms = (person, number, any_order, seconds, max_uses)
        if any(astuple(each)[:5] == terms and each.is_live(self.now) for each in self.standings):
            return 200
        self._require_approver(request, person, version)
        held = self.policy.held_by(person)
        if not self._allows_standing(request) or not self._is_enough(request, person, held):
            raise Refused(403, "forbidden")
        self._vote(request, person)
        self.standings.append(Standing(*terms, held, self.now))
        request.events.append("standing.created")
        return 200

    def revoke(self, number):
        self._touch(self.standings[number].source)
        self.standings[number].ended = True
        for covered in [each for each in self.requests if each.standing == number and each.status == "approved"]:
            self._settle(covered.run)
            self._recheck(covered, claiming=True)
        return 200

    def deny(self, number, person):
        request = self._for_reviewer(number, person)
        if person in request.deniers:
            return 200
        self._require_a_say(request, person)
        if request.status not in ("pending", "approved"):
            raise Refused(409, "not_pending")
        request.votes.pop(person, None)
        request.deniers.append(person)
        request.events.append("vote.cast")
        request.refusal, request.denied_at = "approval_denied", self.now
        request.move("denied", self.now)
        if self.runs[request.run].fails_on_denial:
            self._end(request.run, "failed")
            self.runs[request.run].restartable = False
        return 200

    def edit(self, number, person, version, arguments):
        request = self._for_reviewer(number, person)
        if request.editors[version : version + 1] == [person] and request.versions[version + 1] == arguments:
            return 200
        self._require_approver(request, person, version)
        if request.verdict[0] != "review":
            raise Refused(409, "not_editable")
        is_over_cap = self._passes_cap(arguments, besides=request)
        level, needs = verdict = self.policy.verdict(arguments, is_over_cap)
        if level == "deny":
            raise Refused(400, "invalid_request")
        request.versions.append(arguments)
        request.editors.append(person)
        request.is_over_cap = is_over_cap
        request.verdict, request.needs, request.votes = verdict, request.needs | needs, {}
        request.events.append("call.edited")
        self._follow_stages(request)
        self._record_escalation(request)
        return 200

    def claim(self, number, claim_id, attempt, preconditions_hold):
        request = self._touch(number)
        self._require_attempt(self.runs[request.run], attempt)
        if request.status == "approved":
            self._require_unpaused()
        if request.status == "approved" or (request.status == "running" and request.holder == claim_id):
            self._recheck(request, claiming=True)
            if request.status in OPEN and not preconditions_hold:
                request.cut_short("stale", self.now)
            if request.status == "approved":
                self._start(request, claim_id)
            if request.status == "running":
                return 200
        raise Refused(409, "not_claimable")

    def receipt(self, number, claim_id, outcome, result):
        request = self._touch(number)
        if request.holder == claim_id:
            if request.receipts.get(outcome) == result and outcome in ("unknown", request.status):
                return 200
            if not request.receipts.keys() & {outcome, "succeeded", "failed"}:
                if request.status in ("running", "unknown", outcome):
                    request.receipts[outcome] = request.result = result
                    if request.status == outcome:
                        request.events.append("receipt.recorded")
                    else:
                        request.move(outcome, self.now)
                    return 200
                if outcome != "unknown":  # it contradicts a person, and is kept for them to see
                    request.receipts[outcome] = result
        request.events.append("receipt.conflict")
        raise Refused(409, "receipt_conflict")

    def reconcile(self, number, outcome):
        request = self._touch(number)
        if request.reconciled and request.status == outcome:
            return 200
        if request.status != "unknown":
            raise Refused(409, "not_unknown")
        if self.now < request.finish_by and not request.receipts:
            raise Refused(409, "still_running")
        request.reconciled, request.result = True, None
        request.move(outcome, self.now)
        return 200

    def cancel(self, number, who):
        request = self._touch(number)
        if who in PEOPLE:
            self._require_a_say(request, who)
        if request.status in OPEN:
            request.cut_short("cancelled", self.now)
        return 200

    def end_run(self, number, attempt):
        self._require_attempt(self._settle(number), attempt)
        self._end(number, "completed")
        return 200

    def restart_run(self, number, attempt):
        run = self._settle(number)
        if attempt == run.attempt:
            return 200
        if not run.restartable:
            raise Refused(409, "run_ended")
        if attempt != run.attempt + 1:
            raise Refused(409, "stale_attempt")
        for request in self._open(number):
            request.cut_short("stale", self.now)
        run.status, run.attempt = "running", attempt
        if run.deadline <= self.now:
            run.deadline = float("inf")
        return 200

    def pause(self, person, scope):
        if person not in self.policy.reviewers:
            raise Refused(403, "forbidden")
        if Pause(person, scope) not in self.pauses:
            self.pauses.append(Pause(person, scope))
        return 201

    def lift(self, number, person):
        if person != self.pauses[number].maker:
            raise Refused(403, "forbidden")
        self.pauses[number].is_lifted = True
        return 200

    def sweep(self):
        for number in range(len(self.runs)):
            self._settle(number)
            for request in self._open(number):
                self._recheck(request, claiming=request.status == "approved")
        for standing in self.standings:
            if standing.is_live(self.now):
                self._recheck_standing(standing)

    def _passes_cap(self, arguments, besides=None):
        if isinstance(amount := arguments["amount"], str):
            return True
        if self.total(besides) + amount > self.policy.cap:
            self._free_overdue_shares()
        return self.total(besides) + amount > self.policy.cap

    def _free_overdue_shares(self):
        """Touch each run that holds a share and has a call past its deadline."""
        for number in range(len(self.runs)):
            requests = self._open(number)
            if any(each.status != "running" for each in requests) and any(each.due <= self.now for each in requests):
                self._settle(number)

    def _admit(self, number, call_id, arguments):
        is_over_cap = self._passes_cap(arguments)
        run, (level, needs) = self.runs[number], self.policy.verdict(arguments, is_over_cap)
        review_by = self.now + self.policy.review_seconds
        times = min(review_by, run.deadline), min(review_by + START_SECONDS, run.deadline)
        request = Request(
            number, call_id, run.attempt, [arguments], (level, needs), set(), *times, self.now, is_over_cap
        )
        identical = [each for each in self.requests if arguments in (each.versions[0], each.arguments)]
        self.requests.append(request)
        if not self.policy.tool_allowed:
            request.refusal = "tool_not_allowed"
        elif level == "deny":
            request.refusal = "policy_denied"
        elif any(self._just_denied(each, number) for each in identical):
            request.refusal = "approval_denied"
        elif (in_doubt := any(self._in_doubt(each, number) for each in identical)) or level == "review":
            request.needs = set(needs or {Need()})
            if not in_doubt:
                self._cover(request)
            return request
        request.move("denied" if request.refusal else "approved", self.now)
        return request

    def _cover(self, request):
        for number, standing in enumerate(self.standings):
            source = self.requests[standing.source]
            free = {"order": None} if standing.any_order else {}
            is_alike = source.arguments.keys() == request.arguments.keys()
            if not (standing.is_live(self.now) and is_alike and source.arguments | free == request.arguments | free):
                continue
            self._recheck_standing(standing)
            if not (standing.ended or request.is_over_cap) and self._is_enough(request, standing.maker, standing.held):
                standing.uses += 1
                request.standing, request.approvals = number, {standing.maker: set(request.needs)}
                request.cover = Vote(self.policy.held_by(standing.maker), 0)
                request.events.append("standing.used")
                request.move("approved", self.now)
                return

    def _vote(self, request, person):
        counts_for = self.could_count(request, person)
        request.votes[person] = Vote(self.policy.held_by(person), request.waited(self.now), counts_for)
        request.events.append("vote.cast")
        if not _unmet(request.needs, counted := self.counted(request)):
            request.approvals = counted
            request.move("approved", self.now)
        self._follow_stages(request)

    def _follow_stages(self, request):
        if request.status != "pending":
            return
        turn = _turn(request.needs, self.counted(request))
        if turn == 2 and request.first_stage_took is None:
            request.first_stage_took = request.waited(self.now)
            request.events.append("review.stage_opened")
        elif turn == 1 and request.first_stage_took is not None:
            request.first_stage_took, request.escalated = None, _in_stage(request.escalated, 1)
            request.votes = {who: vote for who, vote in request.votes.items() if _in_stage(vote.needs, 1)}
            request.events.append("review.stage_reopened")
            self._record_escalation(request)

    def _just_denied(self, request, run):
        return request.run == run and request.denied_at is not None and self.now < request.denied_at + REPEAT_SECONDS

    def _in_doubt(self, request, run):
        if request.status == "running" and self.now < request.finish_by:
            return request.run == run
        return request.status in ("running", "unknown") and self.now < request.claimed_at + DAY

    def _start(self, request, claim_id):
        request.holder, request.claimed_at = claim_id, self.now
        request.finish_by = min(self.now + EXECUTION_SECONDS, self.runs[request.run].deadline)
        request.move("running", self.now)

    def _met(self, request, person, held, waited, needs=None):
        has_a_stake = person == self.runs[request.run].acts_for
        needs = (request.needs or {Need()}) if needs is None else needs
        asked = {need for need in needs if need.includes(held, request.open_for(need, waited))}
        return {need for need in asked if not (need.separate and has_a_stake)}

    def _is_enough(self, request, person, held):
        return not request.is_staged and not _unmet(request.needs, {person: self._met(request, person, held, 0)})

    def _allows_standing(self, request):
        return self.policy.standing and not request.is_over_cap and self._verdict(request)[0] == "review"

    def _verdict(self, request):
        """Whether it passed the cap was fixed at its submission or its last edit."""
        return self.policy.verdict(request.arguments, request.is_over_cap)

    def _require_a_say(self, request, person):
        held, waited = self.policy.held_by(person), request.waited(self.now)
        if not any(need.includes(held, request.open_for(need, waited)) for need in request.needs or {Need()}):
            raise Refused(403, "forbidden")

    def _require_approver(self, request, person, version):
        if not self.qualifies_for(request, person):
            raise Refused(403, "forbidden")
        if request.status != "pending":
            raise Refused(409, "not_pending")
        if version != len(request.versions) - 1:
            raise Refused(409, "digest_mismatch")

    def _require_unpaused(self):
        if any(each.stops_the_agent for each in self.pauses):
            raise Refused(423, "paused")

    def _require_attempt(self, run, attempt):
        if attempt != run.attempt:
            raise Refused(409, "stale_attempt")

    def _recheck(self, request, claiming=False):
        if request.status not in OPEN:
            return
        level, needs = verdict = self._verdict(request)
        holds = verdict == request.verdict
        if request.status == "running" and level != "deny":
            added = needs - request.needs
            still = self._still_met(request, added)
            holds = not _unmet(added, still)
            if added and _in_stage(needs, 2):
                holds = _can_share_out(needs, [met | still[who] for who, met in request.approvals.items()])
        if claiming:
            still = self._still_met(request, request.needs)
            holds &= all(met <= still[who] for who, met in request.approvals.items())
        if claiming and request.standing is not None and self.policy.tool_allowed:
            self._recheck_standing(standing := self.standings[request.standing])
            holds &= not standing.ended
        if holds and self.policy.tool_allowed:
            self._record_escalation(request)
            self._follow_stages(request)
        else:
            request.cut_short("stale", self.now)

    def _still_met(self, request, needs):
        votes, waited = request.every_vote, request.waited(self.now)
        return {who: self._met(request, who, votes[who].held, waited, needs) for who in request.approvals}

    def _recheck_standing(self, standing):
        source = self.requests[standing.source]
        same_rules = self._allows_standing(source) and self._verdict(source) == source.verdict
        standing.ended |= not (same_rules and self._is_enough(source, standing.maker, standing.held))

    def _record_escalation(self, request):
        waiting, waited = {need for need in request.needs if need.team} - request.escalated, request.waited(self.now)
        due = {need for need in waiting if request.open_for(need, waited) >= ESCALATE_SECONDS}
        if due and request.status == "pending":
            request.escalated |= due
            request.events.append("review.escalated")

    def _for_reviewer(self, number, person, touches_first=False):
        """The API refuses a viewer before it looks at the request."""
        if touches_first:
            self._touch(number)
        if person not in self.policy.reviewers:
            raise Refused(403, "forbidden")
        self._recheck(request := self._touch(number))
        return request

    def _touch(self, number):
        self._settle(self.requests[number].run)
        return self.requests[number]

    def _settle(self, number):
        run = self.runs[number]
        overdue = [request for request in self._open(number) if request.due <= self.now]
        expired = any(request.status != "running" and request.due < run.deadline for request in overdue)
        for request in overdue:
            request.cut_short("expired", self.now)
        if expired and run.fails_on_denial:
            self._end(number, "failed")
        elif run.deadline <= self.now:
            self._end(number, "abandoned")
        return run

    def _end(self, number, status):
        if self.runs[number].status == "running":
            self.runs[number].status = status
            for request in self._open(number):
                request.cut_short("cancelled", self.now)

    def _open(self, run):
        return [request for request in self.requests if request.run == run and request.status in OPEN]


def _in_stage(needs, stage):
    return {need for need in needs if need.stage == stage}


def _turn(needs, approvals):
    return 2 if _in_stage(needs, 2) and not _unmet(_in_stage(needs, 1), approvals) else 1


def _can_share_out(needs, people):
    """`people` are sets of the needs that each could meet."""
    ways = product((1, 2), repeat=len(people))
    return any(not _unmet(needs, dict(enumerate(map(_in_stage, people, stages)))) for stages in ways)


def _unmet(needs, approvals):
    return {need for need in needs if sum(need in met for met in approvals.values()) < need.quorum}
