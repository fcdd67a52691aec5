from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals.actions import runs, submit
from approvals.queries import current
from approvals.rules import access
from core.errors import Forbidden
from core.text import storable
from runs.models import Run, RunStatus
from runs.opening import Opening
from secondkey.api import answers, inputs
from secondkey.api.base import ApiView, answer
from secondkey.api.schema import RUN, route
from workspaces.models import Member, Role, Runner

TITLE_CHARS = 500


class RunView(ApiView):
    def find(self, id: UUID) -> Run:
        return access.run_for(self.principal, id)

    @property
    def runner(self) -> Runner:
        return access.require_runner(self.principal)


class Runs(RunView):
    @route("open_run", "Open a run, or find it by its key", RUN, body=inputs.OpenRun, creates=True)
    def post(self, request: HttpRequest) -> HttpResponse:
        runner, body = self.runner, self.body(inputs.OpenRun)
        body["title"] = storable(body.get("title", ""), TITLE_CHARS)
        run, created = runs.start_run(Opening(**body), by=runner)
        return answer(answers.run_for_its_runner(run, runner, is_new=created), status=201 if created else 200)


class OneRun(RunView):
    @route("get_run", "Read a run", RUN)
    def get(self, request: HttpRequest, id: UUID) -> HttpResponse:
        run, runner = self.find(id), self.runner
        return answer(answers.run_for_its_runner(current.settled_run(run), runner))


class Heartbeat(RunView):
    @route("heartbeat", "Show that a run is alive", RUN, body=inputs.Heartbeat)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        run, runner = self.find(id), self.runner
        return answer(answers.run_for_its_runner(runs.heartbeat(run, **self.body(inputs.Heartbeat)), runner))


class Check(RunView):
    @route("check", "Check that a call is valid and its id free, without submitting it", RUN, body=inputs.Submit)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        run, runner = self.find(id), self.runner
        body = self.body(inputs.Submit)
        call = inputs.call_in(body)
        run = submit.check(run, call, call_id=body.get("call_id"), attempt=body["attempt"], by=runner)
        return answer(answers.run_for_its_runner(run, runner))


class End(RunView):
    @route("end_run", "End a run and close its open requests", RUN, body=inputs.EndRun)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        run, principal = self.find(id), self.principal
        if isinstance(principal, Member):
            access.require_own_or_role(principal, run, Role.REVIEWER, Role.ADMIN)
            if self.body(inputs.EndRun)["status"] != RunStatus.CANCELLED:
                raise Forbidden("A person can only cancel a run. Its runner says whether it completed or failed.")
            return answer(answers.run(runs.cancel_run(run, by=principal), run.runner))
        body = self.body(inputs.EndRun)
        run = runs.end_run(run, RunStatus(body["status"]), by=principal, attempt=body["attempt"])
        return answer(answers.run_for_its_runner(run, principal))


class Restart(RunView):
    @route("restart_run", "Start a run over as a new attempt", RUN, body=inputs.RestartRun)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        run, runner = self.find(id), self.runner
        return answer(
            answers.run_for_its_runner(runs.restart_run(run, by=runner, **self.body(inputs.RestartRun)), runner)
        )
