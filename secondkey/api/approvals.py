"""Submitting and reading approval requests."""

from itertools import accumulate
from uuid import UUID

from django.db.models import F, prefetch_related_objects
from django.http import HttpRequest, HttpResponse

from approvals.actions.submit import Submission, submit
from approvals.content.calls import Context
from approvals.queries import current
from approvals.rules import access
from approvals.states import AWAITED, Status
from approvals.transaction import wakeups
from core import clock, limits
from secondkey.api import answers, inputs, paging
from secondkey.api.base import ApiView, answer
from secondkey.api.schema import APPROVAL, APPROVALS, route
from secondkey.web.waiting import waiter_of
from workspaces.models import Member, Principal


class Submit(ApiView):
    @route("submit", "Submit a call, or find its request", APPROVAL, body=inputs.Submit, creates=True)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        run = access.run_for(self.principal, id)
        runner, body = access.require_runner(self.principal), self.body(inputs.Submit)
        submission = Submission(
            inputs.call_in(body),
            Context(body["prompt"], body["reason"], body["changes"]),
            call_id=body.get("call_id"),
            attempt=body["attempt"],
            claim_id=body.get("claim_id"),
            twin_group=body.get("twin_group"),
            queued=body["queued"],
            host_seconds=body.get("host_seconds"),
        )
        done = submit(run, submission, by=runner)
        shown = answers.approval(done.request, runner, done.grant)
        if done.unscoped:
            shown["unscoped"] = True
        return answer(shown, status=201 if done.created else 200)


class OneApproval(ApiView):
    def authenticate(self, request: HttpRequest) -> Principal:
        # Subscribe before the first query, or a change just after it would wake nobody.
        if waiter := waiter_of(request):
            waiter.subscribe(wakeups.request_topic(self.kwargs["id"]))
        return super().authenticate(request)

    @route("get_approval", "Read a request, or wait for its status to change", APPROVAL, query=inputs.Wait)
    def get(self, request: HttpRequest, id: UUID) -> HttpResponse:
        wait, waiter = self.query(inputs.Wait)["wait"], waiter_of(request)
        found, due = current.watch(access.request_for(self.principal, id))
        should_wait = found.status in AWAITED
        unchanged = waiter and waiter.seen in (None, found.status)
        if waiter and should_wait and unchanged and waiter.park(found.status, wait=wait, due=due):
            return HttpResponse()
        return answer(answers.approval(found, self.principal))


class Approvals(ApiView):
    @route("list_approvals", "List requests, newest first", APPROVALS, query=inputs.ListApprovals)
    def get(self, request: HttpRequest) -> HttpResponse:
        visible, query = access.requests_for(self.principal), self.query(inputs.ListApprovals)
        visible = visible.filter(run=query["run"]) if "run" in query else visible
        current.settle_some(visible)  # of every tool: one call's expiry can end the run of another
        visible = visible.filter(tool=query["tool"]) if "tool" in query else visible
        now = clock.now()
        if "status" in query:
            visible = current.with_status(visible, Status(query["status"]), now)
        blob = "preview" if isinstance(self.principal, Member) else "result"
        in_order = paging.after(visible, query["cursor"], newest_first=True)
        rows = list(in_order.annotate(weight=F(f"{blob}__size"))[: query["limit"] + 1])
        # Previews and results can be megabytes each, so a page also ends when it is heavy.
        totals = accumulate(row.weight or 0 for row in rows[: query["limit"]])
        shown = rows[: max(1, sum(total <= limits.BODY_BYTES for total in totals))]
        prefetch_related_objects(shown, blob)
        results = [answers.approval_as_far_as_readable(current.as_of(row, now), self.principal) for row in shown]
        return answer(paging.page(request, rows, results))
