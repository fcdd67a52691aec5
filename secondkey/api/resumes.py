from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals.actions import resumes
from approvals.queries import current, poll
from approvals.rules import access
from approvals.transaction import wakeups
from secondkey.api import answers, inputs, paging
from secondkey.api.base import ApiView, answer
from secondkey.api.schema import RESUME, RESUMES, route
from secondkey.web.waiting import waiter_of


class Resumes(ApiView):
    @route("list_resumes", "List resume commands, oldest first, or wait for one", RESUMES, query=inputs.ListResumes)
    def get(self, request: HttpRequest) -> HttpResponse:
        runner, query = access.require_runner(self.principal), self.query(inputs.ListResumes)
        if waiter := query["wait"] and waiter_of(request):
            waiter.subscribe(wakeups.resumes_topic(runner.pk, runner.person))
        rows = list(paging.after(resumes.owed(runner), query["cursor"], newest_first=False)[: query["limit"] + 1])
        is_idle = not rows and not query["cursor"]
        if waiter and is_idle and waiter.park(poll.NOTHING_OWED, wait=query["wait"], due=resumes.next_expiry(runner)):
            return HttpResponse()
        statuses = current.run_statuses({row.request.run for row in rows})
        results = [answers.resume(row, statuses[row.request.run_id]) for row in rows[: query["limit"]]]
        return answer(paging.page(request, rows, results))


class Acknowledge(ApiView):
    @route("acknowledge_resume", "Take a resume command off the list", RESUME)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        command = access.find(access.resumes_for(self.principal).select_related("request__run"), id)
        runner = access.require_runner(self.principal)
        self.body()
        run = resumes.acknowledge(command, by=runner)
        return answer(answers.resume(command, current.run_status(run)))
